import json
import shutil
import subprocess
import sys

import pytest
from samples import ROOT


@pytest.fixture
def scans(labelled, tmp_path):
    return shutil.copytree(labelled, tmp_path / "scans")


def names(folder, ending="json"):
    return sorted(path.stem for path in folder.glob(f"*.{ending}"))


def test_the_readmes_example(cli, tmp_path):
    said = cli("segment", ROOT / "examples/simulated_room.ply", "-o", tmp_path).out
    assert "up is z (from the geometry), units are m (from the geometry)" in said
    found = json.loads((tmp_path / "simulated_room.json").read_text())["objects"]
    assert {"chair", "table", "sofa"} <= {obj["class"] for obj in found}
    assert all(obj["class"] in said and obj["points"] > 0 and len(obj["box"]["size"]) == 3 for obj in found)


def test_one_bad_file_does_not_stop_the_rest(cli, scans, tmp_path):
    (scans / "room1.ply").write_bytes((scans / "room1.ply").read_bytes()[:5000])
    (scans / "._room0.ply").write_bytes(b"left by macOS")
    errors = cli("segment", scans, tmp_path / "absent.ply", tmp_path / "*.las", "-o", tmp_path / "out", code=1).errors
    causes = ["*.las: no scans found", "room1.ply: is cut off", "absent.ply: No such file"]
    assert len(errors) == 3 and all(cause in error for cause, error in zip(causes, errors))
    assert names(tmp_path / "out") == ["room0", "room2", "room3"]


def test_a_rerun_does_only_what_changed(cli, scans, tmp_path):
    command = ["segment", scans / "room[01].ply", "-o", tmp_path / "out"]
    assert cli(*command).out.count("wrote") == 2
    assert cli(*command).out.count("already done") == 2
    shutil.copy(scans / "room3.ply", scans / "room0.ply")
    assert cli(*command).out.count("already done") == 1
    assert "already done" not in cli(*command, "--min-score", "0.8", "--classes", "chair, shower_curtain").out
    assert names(tmp_path / "out") == ["room0", "room1"]
    record = json.loads((tmp_path / "out/room0.json").read_text())
    assert record["settings"]["classes"] == ["chair", "shower curtain"]


def test_equal_stems_do_not_collide(cli, scans, tmp_path):
    (scans / "other").mkdir()
    shutil.copy(scans / "room1.ply", scans / "other/room0.ply")
    cli("segment", scans / "room0.ply", scans / "other/room0.ply", "-o", tmp_path / "out")
    assert names(tmp_path / "out") == ["room0", "room0-2"]
    assert "already done, in " in cli("segment", scans / "other", "-o", tmp_path / "out").out


def test_ranks_share_the_files(cli, scans, tmp_path, monkeypatch):
    monkeypatch.setenv("WORLD_SIZE", "2")
    for rank, done in (1, ["room1", "room3"]), (0, ["room0", "room1", "room2", "room3"]):
        monkeypatch.setenv("RANK", str(rank))
        assert cli("segment", scans, "-o", tmp_path / "out").out.count("wrote") == 2
        assert names(tmp_path / "out") == done


def test_an_output_folder_that_holds_an_input_is_refused(cli, scans, tmp_path):
    before = {path: path.read_bytes() for path in scans.iterdir()}
    (tmp_path / "link").symlink_to(scans)
    for output in (scans, tmp_path / "link"):
        assert "is an input" in cli("segment", scans, "-o", output, code=1).err
    assert {path: path.read_bytes() for path in scans.iterdir()} == before


def test_its_output_is_a_labelled_folder(cli, scans, tmp_path):
    cli("segment", scans / "room0.ply", "-o", tmp_path / "out")
    assert json.loads(cli("evaluate", tmp_path / "out", "--json").out)["f1"] > 0.8


def test_a_name_cannot_steer_the_terminal(cli, tmp_path):
    assert "\x1b" not in cli("segment", tmp_path / "\x1b[2Jroom.ply", "-o", tmp_path / "out", code=1).err


def test_a_missing_extra_is_named(cli, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "laspy", None)
    (tmp_path / "room.laz").write_bytes(b"data")
    assert 'install the "formats" extra' in cli("segment", tmp_path / "room.laz", "-o", tmp_path / "out", code=1).err


def test_help_imports_nothing_heavy():
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "scanseg", "--help"], capture_output=True, text=True
    )
    assert "segment" in done.stdout and not {"torch", "numba", "numpy"} & set(done.stderr.split())
