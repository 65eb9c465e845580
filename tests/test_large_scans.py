import numpy as np
import pytest
from samples import matched_share, simulated

import scanseg
from scanseg.geometry.tiles import CORE, MARGIN, WHOLE, Tiling
from scanseg.seams import Sighting, join_sightings


def copies(room, shifts):
    return scanseg.Scan(np.vstack([room.xyz + shift for shift in shifts]), np.vstack([room.rgb] * len(shifts)))


def test_rooms_side_by_side_each_get_their_objects_once(model, room, result):
    pitch = np.ptp(room.xyz, axis=0) + 0.1
    scan = copies(room, [pitch * [i, j, 0] for i in range(3) for j in range(2)])
    seen = []
    found = model.segment(scan, progress=lambda tiles: seen.extend(tiles) or tiles)
    assert len(seen) > 2
    assert 0.75 < len(found.objects) / (6 * len(result.objects)) < 1.25
    each = np.concatenate([np.where(result.instance_ids < 0, -1, result.instance_ids + 999 * i) for i in range(6)])
    assert matched_share(np.unique(each, return_inverse=True)[1] - 1, found.instance_ids, 0.5) > 0.7


@pytest.mark.parametrize("kind", ["meeting room", "office"])  # one is cut off low; in the other, tables fill the plan
def test_storeys_are_segmented_apart(model, kind):
    room = simulated(kind)
    scan = copies(room, [[0, 0, (np.ptp(room.xyz[:, 2]).clip(2.6) + 0.3) * storey] for storey in range(3)])
    alone, stacked = model.segment(room), model.segment(scan)
    assert stacked.frame.brief() == "z up in m"
    assert 0.75 < len(stacked.objects) / (3 * len(alone.objects)) < 1.25


def test_a_dense_cloud_is_thinned_and_every_point_labelled(model, room, result):
    noise = np.random.default_rng(0).normal(0, 0.001, (10, len(room), 3))
    ids = model.segment(copies(room, noise)).instance_ids.reshape(10, -1)
    assert matched_share(result.instance_ids, ids[9], 0.5) > 0.75


def test_every_point_is_in_the_core_of_one_tile():
    xyz = np.random.default_rng(0).random((200_000, 3), np.float32) * np.float32([40, 23, 2])
    tiling, answered = Tiling(xyz), np.zeros(len(xyz), int)
    for tile in tiling.tiles:
        rows = tiling.rows(tile)
        assert np.ptp(xyz[rows], axis=0).max() < max(WHOLE, CORE + 2 * MARGIN) + 0.5
        answered[rows] += tile.depth(xyz[rows, :2]) > 0
    assert answered.max() == 1 and answered.mean() > 0.9999


def test_an_object_cut_by_seams_comes_out_whole_and_once():
    cut = [Sighting(np.arange(start, start + 50), 3, 0.9 - start / 1000, True) for start in (0, 60, 30)]
    whole = [Sighting(np.arange(200, 240), 1, 0.5, False), Sighting(np.arange(202, 241), 1, 0.4, False)]
    ids, objects = join_sightings(cut + whole, 300)
    assert [obj.label for obj in objects] == [3, 1]
    assert ids.tolist() == [0] * 110 + [-1] * 90 + [1] * 40 + [-1] * 60
