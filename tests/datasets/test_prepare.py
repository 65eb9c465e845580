import json
import zipfile

import numpy as np
import pytest
import torch
from reference import golden
from samples import TINY, options

import scanseg
from scanseg.classes import S3DIS_CLASSES, SCANNET200_CLASSES, SCANNET_CLASSES
from scanseg.datasets.opening import open_dataset
from scanseg.formats.ply import write_ply

ROOM = golden("scene")
SEGMENT = np.arange(len(ROOM["xyz"])) // 1000
# raw name, id, NYU40 id, segments
GROUPS = [("wall", 1, 1, [0, 1]), ("office chair", 10, 5, [2]), ("couch", 6, 6, [3, 4]), ("lamp", 28, 35, [5])]


def raw_scannet(folder, name, labelled=True):
    stem = folder / ("scans" if labelled else "scans_test") / name / name
    stem.parent.mkdir(parents=True)
    write_ply(stem.with_name(f"{name}_vh_clean_2.ply"), scanseg.Scan(ROOM["xyz"], ROOM["rgb"], ROOM["faces"]))
    table = ["id\traw_category\tnyu40id", *(f"{number}\t{raw}\t{nyu}" for raw, number, nyu, _ in GROUPS)]
    (folder / "scannetv2-labels.combined.tsv").write_text("\n".join(table))
    if labelled:
        groups = [{"id": i, "label": raw, "segments": segments} for i, (raw, _, _, segments) in enumerate(GROUPS)]
        stem.with_suffix(".aggregation.json").write_text(json.dumps({"segGroups": groups}))
        stem.with_name(f"{name}_vh_clean_2.0.010000.segs.json").write_text(json.dumps({"segIndices": SEGMENT.tolist()}))
        stem.with_suffix(".txt").write_text("axisAlignment = 0 -1 0 5 1 0 0 0 0 0 1 0 0 0 0 1\n")


@pytest.fixture
def scannet(tmp_path):
    for number in range(3):
        raw_scannet(tmp_path / "raw", f"scene000{number}_00", labelled=number < 2)
    (tmp_path / "lists").mkdir()
    for split, text in {
        "train": "scene0000_00\r\nscene0009_00\r\n",
        "val": "scene0001_00",
        "test": "scene0002_00",
    }.items():
        (tmp_path / f"lists/scannetv2_{split}.txt").write_text(text)
    return tmp_path / "raw"


def objects(dataset, name):
    labels = dataset.load(name).labels
    return [(dataset.classes[label], (labels.point_object == i).sum()) for i, label in enumerate(labels.object_class)]


def test_scannet_with_a_partial_download_and_an_unlabelled_split(cli, scannet, tmp_path):
    said = cli("prepare", "scannet", scannet, tmp_path / "set", "--splits", tmp_path / "lists").out
    assert "3 of 3 scans prepared" in said and "train: 1 of 2 listed" in said
    dataset = open_dataset(tmp_path / "set")
    assert (dataset.names, dataset.classes) == (["scene0001_00"], SCANNET_CLASSES)
    assert objects(dataset, "scene0001_00") == [("chair", 1000), ("sofa", 2000)]
    assert (dataset.load("scene0001_00").scan.superpoints.max(1) + 1).tolist() == [244, 85]

    assert "has no labels" in cli("evaluate", tmp_path / "set", "--split", "test", code=1).err
    cli("evaluate", tmp_path / "set", "--split", "test", "--submission", tmp_path / "test.zip")
    assert "scene0002_00.txt" in zipfile.ZipFile(tmp_path / "test.zip").namelist()
    changes = options("--set", [*TINY, "epochs=2"])
    assert "step 2: map" in cli("train", "msta3d-scannet", tmp_path / "set", "-o", tmp_path / "run", *changes).out
    assert json.loads((tmp_path / "run/run.json").read_text())["scans"] == ["scene0000_00"]


def test_scannet200_is_aligned_and_has_its_own_classes(cli, scannet, tmp_path):
    cli("prepare", "scannet200", scannet, tmp_path / "set", "--splits", tmp_path / "lists")
    dataset = open_dataset(tmp_path / "set")
    assert dataset.classes == SCANNET200_CLASSES
    assert objects(dataset, "scene0001_00") == [("office chair", 1000), ("couch", 2000), ("lamp", 1000)]
    np.testing.assert_allclose(dataset.load("scene0001_00").scan.xyz[:, 0], 5 - ROOM["xyz"][:, 1], atol=1e-5)


def test_an_unsplit_set_is_evaluated_but_refused_by_the_papers_recipes(cli, scannet, tmp_path):
    assert "not split" in cli("prepare", "scannet", scannet / "scans", tmp_path / "set").out
    assert json.loads(cli("evaluate", tmp_path / "set", "--json").out)["scans"] == 2
    assert "is not split" in cli("train", "maft-scannet", tmp_path / "set", "-o", tmp_path / "run", code=1).err


def test_a_damaged_scan_is_named_and_a_second_run_does_only_that(cli, scannet, tmp_path):
    groups = scannet / "scans/scene0001_00/scene0001_00.aggregation.json"
    whole = groups.read_text()
    groups.write_text(whole[:30])
    outcome = cli("prepare", "scannet", scannet, tmp_path / "set", "--workers", 2, code=1)
    assert "scene0001_00: its label files are damaged" in outcome.err and "2 of 3" in outcome.out
    finished = {path: path.stat().st_mtime_ns for path in (tmp_path / "set/scans").iterdir()}
    groups.write_text(whole)
    assert "3 of 3" in cli("prepare", "scannet", scannet, tmp_path / "set").out
    assert {path: path.stat().st_mtime_ns for path in finished} == finished
    assert "another kind" in cli("prepare", "scannet200", scannet, tmp_path / "set", code=1).err


def test_own_superpoints_replace_ours(cli, scannet, tmp_path):
    (tmp_path / "own").mkdir()
    for number in range(2):
        np.save(tmp_path / f"own/scene000{number}_00.npy", SEGMENT[: None if number else 9])
    outcome = cli("prepare", "scannet", scannet / "scans", tmp_path / "set", "--superpoints", tmp_path / "own", code=1)
    assert "scene0000_00.npy: must hold one superpoint id for each" in outcome.err
    assert np.array_equal(open_dataset(tmp_path / "set").load("scene0001_00").scan.superpoints, [SEGMENT])


def test_s3dis_with_its_stray_characters(cli, tmp_path):
    files = {
        "chair_1.txt": b"1 2 3 10 20 30\n1.5 2 3 185\x10187 182\n",
        "stairs_1.txt": b"0 0 0 1 2 3\r\n\xc2\xa00 1 0 1 2 3\r\n0 1.\x1a5 0 1 2 3\r\n",
        "wall_1.txt": b"4 5 6 7 8 9",
    }
    for area in (1, 5):
        (folder := tmp_path / f"raw/Area_{area}/office_1/Annotations").mkdir(parents=True)
        for name, content in files.items():
            (folder / name).write_bytes(content)
    cli("prepare", "s3dis", tmp_path / "raw", tmp_path / "set")
    dataset = open_dataset(tmp_path / "set")
    assert (dataset.names, dataset.classes) == (["Area_5_office_1"], S3DIS_CLASSES)
    assert objects(dataset, "Area_5_office_1") == [("chair", 2), ("clutter", 2), ("wall", 1)]
    assert dataset.load("Area_5_office_1").scan.rgb[1].tolist() == [185, 187, 182]


UNIT_COLOUR = ROOM["rgb"] / np.float32(127.5) - 1
LABELS = ROOM["semantic"].astype(float), ROOM["instance"].astype(float)
PTH = {
    "spformer-pth": (UNIT_COLOUR, ROOM["superpoints_high"], *LABELS),
    "msta3d-pth": (ROOM["rgb"].astype(np.float32), ROOM["superpoints_high"], ROOM["superpoints_low"], *LABELS),
    "softgroup-s3dis-pth": (UNIT_COLOUR, (LABELS[0] - 2) % 13, LABELS[1], 3, "Area_5_office_1"),
}


@pytest.mark.parametrize("layout", PTH)
def test_the_authors_pth_files(cli, tmp_path, layout):
    (tmp_path / "raw/val").mkdir(parents=True)
    torch.save((ROOM["xyz"], *PTH[layout]), tmp_path / "raw/val/Area_5_office_1_inst_nostuff.pth")
    cli("prepare", layout, tmp_path / "raw", tmp_path / "set")
    example = open_dataset(tmp_path / "set").load("Area_5_office_1")
    assert np.array_equal(example.scan.rgb, ROOM["rgb"])
    if "s3dis" not in layout:
        assert example.labels.object_class.tolist() == ROOM["gt_labels"].tolist()
        assert np.array_equal(example.scan.superpoints[0], ROOM["superpoints_high"])
    other = "maft-pth" if layout == "msta3d-pth" else "msta3d-pth"
    assert f"is not in the {other} layout" in cli("prepare", other, tmp_path / "raw", tmp_path / "other", code=1).err
