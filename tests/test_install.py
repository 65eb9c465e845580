"""A wheel, built by pip from a git URL, runs the main job from outside the checkout."""

import os
import shutil
import subprocess
import sys

import pytest
from samples import ROOT

PIP = [sys.executable, "-m", "pip", "--quiet", "--disable-pip-version-check"]
OFFLINE = ["--no-deps", "--no-build-isolation", "--no-index"]


@pytest.mark.skipif(not (ROOT / ".git").exists(), reason="needs a git checkout")
def test_installed_copies_are_whole_and_segment_a_scan(tmp_path):
    subprocess.run([*PIP, "wheel", *OFFLINE, "-w", tmp_path, f"git+{ROOT.as_uri()}"], check=True)
    subprocess.run([*PIP, "install", *OFFLINE, "--target", tmp_path / "site", *tmp_path.glob("*.whl")], check=True)
    tracked = subprocess.check_output(["git", "ls-tree", "-r", "--name-only", "HEAD:src"], cwd=ROOT, text=True).split()
    assert [name for name in tracked if not (tmp_path / "site" / name).is_file()] == []

    shutil.copy(ROOT / "examples/simulated_room.ply", tmp_path)
    variables = os.environ | {"PYTHONPATH": str(tmp_path / "site")}
    command = [sys.executable, tmp_path / "site/bin/scanseg", "segment", "simulated_room.ply", "-o", "out"]
    done = subprocess.run(command, cwd=tmp_path, env=variables, capture_output=True, text=True)
    assert "chair" in done.stdout and "Compiling kernels" in done.stderr
    assert list((tmp_path / "site").rglob("*.nbi"))  # it was the installed copy that ran
