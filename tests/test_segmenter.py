import os
import subprocess
import sys

import numpy as np
import pytest
import torch
import trimesh
from reference import golden
from samples import SHARED, matched_share, needs_shared

import scanseg


def test_objects_are_disjoint_ranked_and_tied_to_the_input(room, result):
    assert result.instance_ids.shape == (len(room),) and result.face_ids is None
    assert [obj.score for obj in result.objects] == sorted((obj.score for obj in result.objects), reverse=True)
    for index, obj in enumerate(result.objects):
        assert obj.indices.tolist() == np.flatnonzero(result.instance_ids == index).tolist()
        assert obj.box.centre.dtype == np.float64 and obj.box.rotation[2, 2] > 0.99
    assert result._repr_png_().startswith(b"\x89PNG")


def test_the_bundled_model_finds_a_simulated_rooms_objects_and_surfaces(room, result):
    assert matched_share(room.fields["instance"], result.instance_ids, 0.5) > 0.6
    floor = room.fields["surface"] == scanseg.SURFACES.index("floor")
    assert (result.surface_ids[floor] == scanseg.SURFACES.index("floor")).mean() > 0.85
    assert not result.surface_ids[result.instance_ids >= 0].any()


def test_the_order_of_the_points_hardly_matters(model, room, result):
    order = np.random.default_rng(0).permutation(len(room))
    assert matched_share(model.segment(room.take(order)).instance_ids, result.instance_ids[order]) > 0.85


def test_colour_is_optional(model, room, result):
    assert matched_share(model.segment(room.xyz).instance_ids, result.instance_ids, 0.5) > 0.6


def test_exposure_hardly_matters(model, room, result):
    assert matched_share(model.segment(scanseg.Scan(room.xyz, room.rgb // 3)).instance_ids, result.instance_ids) > 0.8


def test_score_and_classes_only_remove_objects(model, room, result):
    def described(objects):
        return [(obj.label, obj.indices.tolist()) for obj in objects]

    middle = result.objects[len(result.objects) // 2].score
    assert described(model.segment(room, min_score=middle - 1e-6).objects) == described(
        obj for obj in result.objects if obj.score >= middle
    )
    chairs = model.segment(room, classes=["Chair"]).objects
    assert chairs and described(chairs) == described(obj for obj in result.objects if obj.label == "chair")


def test_propose_gives_ranked_candidates(model, room):
    candidates = model.propose(room)
    assert 5 < len(candidates) <= 100 and {found.label for found in candidates} <= set(model.classes)
    assert (np.diff([found.score for found in candidates]) <= 0).all()
    assert 20 < len(candidates[0].indices) < len(room) / 2


def test_a_coarse_mesh_gets_ids_on_its_faces(model):
    parts = [([5, 5, 0.02], [0, 0, 0]), ([5, 0.02, 2.5], [0, 2.5, 1.25]), ([0.02, 5, 2.5], [2.5, 0, 1.25])]
    parts += [([1.4, 0.8, 0.04], [0, 0, 0.73])]
    parts += [([0.05, 0.05, 0.72], [x, y, 0.36]) for x in (-0.65, 0.65) for y in (-0.35, 0.35)]
    mesh = trimesh.util.concatenate([trimesh.creation.box(size).apply_translation(at) for size, at in parts])
    found = model.segment(mesh, up="z")
    assert len(found.instance_ids) == len(mesh.vertices) and len(found.face_ids) == len(mesh.faces)
    table = found.objects[np.median(found.face_ids[36:48]).astype(int)]
    assert table.label in ("table", "desk")
    np.testing.assert_allclose(table.box.size[:2], [1.4, 0.8], atol=0.06)


def test_arrays_tensors_and_trimesh_clouds_give_the_same(model, room, result):
    table = np.c_[room.xyz, room.rgb].astype(np.float32)
    for source in (table, torch.from_numpy(table), trimesh.PointCloud(room.xyz, room.rgb)):
        assert matched_share(model.segment(source).instance_ids, result.instance_ids) > 0.95


@pytest.mark.parametrize("xyz", [[[0, 0, 0]], np.zeros((500, 3)), np.linspace(0, [3, 0, 0], 500)], ids=len)
def test_finding_nothing_is_a_result(model, xyz, tmp_path):
    found = model.segment(xyz)
    assert found.objects == [] and (found.instance_ids == -1).all()
    assert scanseg.read_result(found.save(tmp_path, extras=["csv", "glb", "objects"])[0]).objects == []


@pytest.mark.parametrize(
    ("scan", "settings", "message"),
    [
        (np.full((9, 3), np.nan), {}, "no point with finite"),
        (np.empty((0, 3)), {}, "no point"),
        (np.zeros((9, 2)), {}, "rows of x, y and z"),
        ({"x": 1}, {}, "got dict"),
        (np.eye(3), {"classes": ["chiar"]}, "nearest .* 'chair'"),
        (np.eye(3), {"min_score": 30}, "from 0 to 1"),
        (np.eye(3), {"up": "sky"}, "up must be"),
        (np.eye(3), {"units": "yards"}, "units must be"),
        (np.random.default_rng(0).random((999, 3)) * 1e4, {"units": "m"}, "past the limit"),
    ],
)
def test_bad_arguments_are_named(model, scan, settings, message):
    with pytest.raises(scanseg.ScanError, match=message):
        model.segment(scan, **settings)


def test_precisions_and_thread_counts_agree(room):
    before, results = torch.get_num_threads(), []
    for precision, threads in ("float32", 1), ("float32", 3), ("bfloat16", 2):
        torch.set_num_threads(threads)
        results.append(scanseg.load(precision=precision).segment(room).instance_ids)
    torch.set_num_threads(before)
    assert np.array_equal(results[0], results[1])
    assert matched_share(results[0], results[2]) > 0.85


def test_a_second_run_compiles_nothing(tmp_path):
    np.savez(tmp_path / "mesh.npz", **{name: golden("scene")[name] for name in ("xyz", "rgb", "faces")})
    for run in ("first", "second"):
        command = [sys.executable, "-m", "scanseg", "segment", tmp_path / "mesh.npz", "-o", tmp_path / run]
        done = subprocess.run(command, env=os.environ | {"NUMBA_DEBUG_CACHE": "1"}, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
    assert "data loaded" in done.stdout and "data saved" not in done.stdout and done.stderr == ""


@needs_shared
def test_the_phone_scan_has_a_sofa_and_a_table(model):
    assert {"sofa", "table"} <= {obj.label for obj in model.segment(SHARED / "rooms/open/polycam_room.glb").objects}
