"""What earlier releases stored still opens whole."""

import json
import shutil
from pathlib import Path

import pytest

import scanseg


@pytest.fixture(params=sorted(Path(__file__).with_name("stored").iterdir()), ids=lambda path: path.name)
def stored(request, tmp_path):
    return shutil.copytree(request.param, tmp_path / "stored")


def test_a_result(stored):
    result = scanseg.read_result(stored / "result/office.json")
    assert (len(result.scan), len(result.objects), result.frame.brief()) == (10977, 12, "z up in m")
    assert (result.objects[0].label, len(result.objects[0].indices)) == ("chair", 207)


def test_a_prepared_set_and_predictions(cli, stored):
    report = json.loads(cli("evaluate", stored / "set", "--predictions", stored / "predictions", "--json").out)
    assert (report["map"], report["ap25"]) == pytest.approx((0.2449074, 0.875))


def test_a_run_and_its_model(cli, stored):
    assert scanseg.load(stored / "run").config.decoder.width == 8
    said = cli("train", stored / "run/run.json", stored / "set", "-o", stored / "run", "--set", "steps=3").out
    assert "Resuming at step 2" in said


@pytest.mark.parametrize("file", ["set/prepared.json", "run/run.json"])
def test_a_newer_format_is_refused(cli, stored, file):
    (stored / file).write_text(json.dumps(json.loads((stored / file).read_text()) | {"format": 99}))
    assert "upgrade scanseg" in cli("train", "compact", stored / "set", "-o", stored / "run", code=1).err
