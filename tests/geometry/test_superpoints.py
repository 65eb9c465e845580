import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from reference import golden
from scipy.spatial import cKDTree

from scanseg.geometry.cells import cell_groups, group_means, group_members
from scanseg.geometry.neighbours import nearest_neighbours
from scanseg.geometry.normals import point_normals
from scanseg.geometry.superpoints import mesh_superpoints
from scanseg.inputs import MESH_SCALES, Preparation, prepare_scene
from scanseg.scan import Scan


def test_a_mesh_gets_the_partitions_of_scannets_segmentator():
    room = golden("scene")
    for ours, name, count in zip(mesh_superpoints(room["xyz"], room["faces"], MESH_SCALES), ("high", "low"), (244, 85)):
        pairs = np.unique(np.stack([ours, room[f"superpoints_{name}"]]), axis=1)
        assert pairs.shape[1] == ours.max() + 1 == len(np.unique(pairs[1])) == count


def test_bare_points_get_two_scales_that_keep_objects_apart(room):
    fine, coarse = prepare_scene(Scan(room.xyz), Preparation()).superpoints
    assert 20 < coarse.max() < fine.max() / 2 < len(room) / 20
    votes = np.zeros((fine.max() + 1, room.fields["instance"].max() + 2))
    np.add.at(votes, (fine, room.fields["instance"]), 1)
    assert votes.max(1).sum() > 0.92 * len(room)


@given(st.integers(0, 99), st.sampled_from([9, 200, 3000]))
def test_neighbours_are_the_nearest(seed, count):
    xyz = np.random.default_rng(seed).random((count, 3), np.float32) - 0.5
    found = nearest_neighbours(xyz, 8, 0.25)
    distances = np.linalg.norm(xyz[found] - xyz[:, None], axis=2)
    np.testing.assert_allclose(distances, cKDTree(xyz).query(xyz, 9)[0][:, 1:], rtol=1e-3)


def test_a_lone_point_is_its_own_neighbour_and_has_no_normal():
    plane = np.c_[np.random.default_rng(0).random((500, 2)), np.zeros(500)] @ [[1, 0, 1], [0, 1, 0], [0, 0, 0]]
    xyz = np.vstack([plane, [50, 50, 50]])
    neighbours = nearest_neighbours(xyz, 8, 0.1)
    normals = point_normals(xyz, neighbours)
    assert (neighbours[-1] == 500).all() and not normals[-1].any()
    np.testing.assert_allclose(np.abs(normals[:-1] @ [1, 0, -1]), 2**0.5, atol=1e-3)


@given(st.integers(0, 99), st.sampled_from([0.01, 0.5, 40]))
def test_cells_group_as_numpy_does(seed, size):
    xyz = np.random.default_rng(seed).normal(0, 3, (400, 3))
    xyz[7] = np.nan
    groups, first = cell_groups(xyz, size)
    assert groups[7] == -1 and len(first) == len(np.unique(np.delete(xyz, 7, 0) // size, axis=0))
    for rows, mean in zip(group_members(groups, len(first)), group_means(xyz, groups, len(first))):
        assert (xyz[rows] // size == xyz[rows[0]] // size).all()
        assert np.abs(xyz[rows].mean(0) - mean).max() < 1e-5
