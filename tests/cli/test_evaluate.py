import json
import subprocess
import sys
import zipfile
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image
from samples import moved

import scanseg
from scanseg.classes import SCANNET200_CLASSES, SCANNET_IDS, match_classes, write_classes
from scanseg.formats.ply import write_ply


def report(cli, *arguments):
    return json.loads(cli("evaluate", *arguments, "--json").out)


def test_the_report_has_every_figure(cli, labelled, tmp_path):
    scores = report(cli, labelled, "--rotations", 2, "--by-layer", "--query-plot", tmp_path / "queries.png")
    assert (scores["scans"], scores["headings"], len(scores["recall_by_layer"])) == (4, 2, 3)
    assert 0.3 < scores["map"] < scores["ap50"] <= scores["ap25"] <= 1
    assert all(0.3 < scores[name] <= 1 for name in ("precision", "recall", "f1", "mprec", "mrec", "box_ap50"))
    assert scores["classes"]["bathtub"]["ap50"] is None and "bathtub" in scores["classes_without_truth"]
    assert len(Image.open(tmp_path / "queries.png").getcolors(1 << 16)) > 5


def test_saved_predictions_and_a_submission_score_as_the_model_does(cli, labelled, model, tmp_path):
    scores = report(cli, labelled, "--save-predictions", tmp_path / "kept", "--submission", tmp_path / "upload.zip")
    with zipfile.ZipFile(tmp_path / "upload.zip") as archive:
        assert [name for name in archive.namelist() if "/" not in name] == [f"room{i}.txt" for i in range(4)]
        archive.extractall(tmp_path / "unpacked")
    mask, number, score = (tmp_path / "unpacked/room0.txt").read_text().splitlines()[0].split(" ")
    best = model.propose(labelled / "room0.ply")[0]
    assert (int(number), float(score)) == (SCANNET_IDS[best.label], pytest.approx(best.score))
    assert np.array_equal(np.flatnonzero(np.loadtxt(tmp_path / "unpacked" / mask)), best.indices)
    for folder in ("kept", "unpacked"):
        saved = report(cli, labelled, "--predictions", tmp_path / folder)
        assert all(saved[name] == pytest.approx(scores[name]) for name in ("map", "ap50", "ap25", "box_ap50"))


def test_two_processes_score_as_one(cli, labelled):
    launcher = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2", "-m", "scanseg"]
    shared = json.loads(subprocess.check_output([*launcher, "evaluate", labelled, "--json", "--precision", "float32"]))
    alone = report(cli, labelled, "--precision", "float32")
    assert shared["scans"] == 4 and all(shared[name] == pytest.approx(alone[name]) for name in ("map", "ap50", "f1"))


def test_scannet200_is_scored_by_group(cli, room, model, tmp_path):
    classes = np.append(match_classes(model.classes, SCANNET200_CLASSES), -1)[room.fields["class"]]
    write_classes(tmp_path, SCANNET200_CLASSES)
    write_ply(tmp_path / "room.ply", replace(room, fields=room.fields | {"class": classes}))
    assert report(cli, tmp_path)["groups"]["head"]["ap50"] > 0.3
    assert all(word in cli("evaluate", tmp_path).out for word in ("chair", "head", "common", "tail", "F1"))


def test_a_folder_in_millimetres_is_refused_until_it_is_prepared(cli, room, model, tmp_path):
    write_classes(tmp_path / "mm", model.classes)
    write_ply(tmp_path / "mm/room.ply", moved(room, 1000 * np.eye(3)))
    assert "seem to have z up in mm" in cli("evaluate", tmp_path / "mm", code=1).err
    cli("prepare", "folder", tmp_path / "mm", tmp_path / "set", "--units", "mm")
    assert report(cli, tmp_path / "set")["ap50"] > 0.4


def test_data_that_cannot_be_scored_says_why(cli, labelled, tmp_path):
    assert "neither a labelled folder" in cli("evaluate", tmp_path, code=1).err
    assert "has no splits" in cli("evaluate", labelled, "--split", "val", code=1).err
    assert "room0.predictions.safetensors" in cli("evaluate", labelled, "--predictions", tmp_path, code=1).err
    write_classes(tmp_path, [f"part {number}" for number in range(18)])
    write_ply(tmp_path / "room.ply", scanseg.read(labelled / "room0.ply"))
    assert "share no class" in cli("evaluate", tmp_path, code=1).err
