import json
import runpy
import shutil
import subprocess
import sys
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import safetensors.torch
import torch
from samples import TINY, labelled_folder, options

import scanseg
from scanseg.classes import write_classes
from scanseg.formats.ply import write_ply
from scanseg.models.files import read_network, save_network
from scanseg.training import losses
from scanseg.training.module import Training

SMALL = options("--set", [*TINY, "batch_size=1"])


def weights(run):
    return safetensors.torch.load_file(run / "last.safetensors")


def relabelled(source, folder, classes, change):
    write_classes(folder, classes)
    for path in sorted(source.glob("*.ply")):
        scan = scanseg.read(path)
        write_ply(folder / path.name, replace(scan, fields=change(path.stem, dict(scan.fields))))
    return folder


def test_a_killed_run_resumes_to_the_weights_of_an_unbroken_one(cli, labelled, tmp_path):
    command = ["train", "compact", labelled, *SMALL, "--set", "steps=40", "--set", "save_every=7", "-o"]
    process = subprocess.Popen([sys.executable, "-m", "scanseg", *command, tmp_path / "killed"])
    while not (tmp_path / "killed/last.safetensors").exists():
        assert process.poll() is None
        time.sleep(0.01)
    process.kill()
    process.wait()
    assert "Resuming at step" in cli(*command, tmp_path / "killed").out
    cli(*command, tmp_path / "unbroken")
    torch.testing.assert_close(weights(tmp_path / "killed"), weights(tmp_path / "unbroken"), rtol=0, atol=0)
    assert "The run is finished" in cli(*command, tmp_path / "killed").out


@pytest.mark.parametrize("recipe", ["maft-scannet", "compact"])
def test_two_processes_give_the_gradients_of_one(labelled, tmp_path, monkeypatch, recipe):
    script = str(Path(__file__).with_name("step_gradients.py"))
    changes = [*TINY, "steps=1", "batch_size=4", "needs_split=false", "precision=float32"]
    changes += ["model.backbone.statistics=scene", "model.backbone.drops_odd_slices=false"]
    launcher = ["-m", "torch.distributed.run", "--nproc-per-node=2"] if recipe == "compact" else []
    subprocess.run([sys.executable, *launcher, script, labelled, tmp_path / "two", recipe, "2", *changes], check=True)
    monkeypatch.setattr(Training, "on_before_optimizer_step", None)  # so that the script's own is undone
    monkeypatch.setattr(sys, "argv", [script, str(labelled), str(tmp_path / "one"), recipe, "1", *changes])
    runpy.run_path(script)
    one = torch.load(tmp_path / "one/gradients0.pt")
    for rank in (0, 1):
        torch.testing.assert_close(torch.load(tmp_path / f"two/gradients{rank}.pt"), one, rtol=1e-3, atol=1e-4)


def test_best_and_last_are_kept_and_a_run_is_a_model(cli, labelled, room, tmp_path):
    changes = options("--set", ["steps=4", "validate_every=2"])
    said = cli("train", "compact", labelled, "--val", labelled, "-o", tmp_path, *SMALL, *changes).out
    assert "step 2: map" in said and "step 4: map" in said and f"The model is {tmp_path / 'best.safetensors'}" in said
    assert (tmp_path / "last.safetensors").exists() and json.loads((tmp_path / "run.json").read_text())["format"] == 1
    assert len(scanseg.load(tmp_path).segment(room).instance_ids) == len(room)
    other = cli("train", "compact", labelled, "-o", tmp_path, *SMALL, "--set", "seed=5", code=1)
    assert "differs in seed" in other.err


def test_a_time_limit_ends_the_run_with_a_model(cli, labelled, tmp_path):
    cli("train", "compact", labelled, "-o", tmp_path, *SMALL, "--time-limit", "0.3s")
    assert read_network(tmp_path / "last.safetensors").config.labels_surfaces


@pytest.mark.parametrize(
    ("recipe", "arguments", "message"),
    [
        ("compact", ["--devices", "3"], "change batch_size with --set, or --devices"),
        ("msta3d-scannet", [], "is not split"),
        ("compact", ["--time-limit", "soon"], "such as 90s"),
        ("compact", ["--init", "bundled", *SMALL], "its backbone differs"),
    ],
)
def test_refusals_come_before_any_file(cli, labelled, tmp_path, recipe, arguments, message):
    assert message in cli("train", recipe, labelled, "-o", tmp_path / "run", *arguments, code=1).err
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize("precision", ["float32", "bfloat16"])
@pytest.mark.parametrize("recipe", ["compact", "msta3d-scannet", "maft-scannet", "spformer-scannet"])
def test_batches_without_objects_train_and_evaluate_in_each_precision(cli, labelled, tmp_path, recipe, precision):
    def clear(name, fields):
        return fields if name == "room0" else fields | {"instance": np.full_like(fields["instance"], -1)}

    data = relabelled(labelled, tmp_path / "data", scanseg.load().classes, clear)
    changes = options("--set", ["steps=2", "batch_size=2", "needs_split=false", f"precision={precision}"])
    cli("train", recipe, data, "--val", data, "-o", tmp_path / "run", *SMALL, *changes)
    state = torch.load(tmp_path / "run/state.ckpt")["optimizer_states"][0]["state"]
    assert max(entry["step"] for entry in state.values()) == 2  # neither step was skipped as not finite
    assert all(tensor.isfinite().all() for tensor in weights(tmp_path / "run").values())


def test_a_step_that_is_not_finite_is_undone_and_never_saved(cli, labelled, tmp_path, monkeypatch):
    calls = []

    def spoiled(*arguments):
        calls.append(loss := losses.compute_loss(*arguments))
        return replace(loss, total=loss.total * torch.nan) if len(calls) > 2 else loss

    monkeypatch.setattr("scanseg.training.module.compute_loss", spoiled)
    changes = options("--set", ["steps=99", "save_every=2", "needs_split=false"])
    assert (
        "no longer finite" in cli("train", "spformer-scannet", labelled, "-o", tmp_path, *SMALL, *changes, code=1).err
    )
    network = read_network(tmp_path / "last.safetensors")
    assert network.backbone.out_norm.norm.num_batches_tracked == 2
    network.backbone.stem.weight.data[0] = torch.nan
    with pytest.raises(scanseg.ScanError, match="not finite"):
        save_network(network, tmp_path / "last.safetensors")
    assert read_network(tmp_path / "last.safetensors").backbone.stem.weight.isfinite().all()


def test_own_classes_with_any_ids_keep_what_their_namesakes_learned(cli, labelled, model, tmp_path):
    def own(_, fields):
        classes = np.select([fields["class"] == model.classes.index(name) for name in ("door", "chair")], [0, 1], -1)
        return {"Scalar_Instance": np.where(classes < 0, np.nan, fields["instance"] * 1e10), "CLASS": classes * 1.0}

    data = relabelled(labelled, tmp_path / "data", ["hatch", "Chair", "robot"], own)
    changes = options("--set", ["steps=1", "optimiser.learning_rate=1e-9"])
    said = cli("train", "fine-tune", data, "--init", "bundled", "-o", tmp_path / "run", *changes).out
    assert "No training object for: robot" in said and "Starting from bundled" in said
    tuned = scanseg.load(tmp_path / "run")
    assert tuned.classes == ("hatch", "Chair", "robot")
    ours, theirs = (m.network.decoder.heads.classes[2].weight for m in (tuned, model))
    torch.testing.assert_close(ours[[1, -1]], theirs[[model.classes.index("chair"), -1]])
    report = json.loads(cli("evaluate", data, "--model", tmp_path / "run", "--json").out)
    assert report["classes_without_truth"] == ["robot"] and report["classes"]["Chair"]["ap50"] > 0.3


def test_bad_labels_are_named_by_file_before_training(cli, labelled, tmp_path):
    def spoil(name, fields):
        changes = {"room1": {"class": fields["class"] + 50}, "room2": {"instance": fields["instance"] + 0.5}}
        return {"class": fields["class"]} if name == "room3" else fields | changes.get(name, {})

    data = relabelled(labelled, tmp_path / "data", scanseg.load().classes, spoil)
    errors = cli("train", "compact", data, "-o", tmp_path / "run", code=1).errors
    causes = [
        "room1.ply: uses class",
        "room2.ply: has instance values that are not whole",
        "room3.ply: has no instance",
    ]
    assert len(errors) == 3 and all(cause in error for cause, error in zip(causes, errors))


def test_validation_data_of_other_classes_is_refused_before_training(cli, labelled, tmp_path):
    other = relabelled(labelled, tmp_path / "other", [f"part {n}" for n in range(18)], lambda _, fields: fields)
    assert "shares no class" in cli("train", "compact", labelled, "--val", other, "-o", tmp_path / "run", code=1).err
    assert not (tmp_path / "run").exists()


def test_a_pretrained_backbone_starts_a_papers_recipe(cli, tmp_path):
    data, sizes = labelled_folder(tmp_path / "data", 1), ["steps=1", "needs_split=false", "batch_size=1"]
    cli("train", "backbone-scannet", data, "-o", tmp_path / "first", *options("--set", TINY[:3] + sizes))
    assert "finds no objects" in cli("evaluate", data, "--model", tmp_path / "first", code=1).err
    arguments = ["--init", tmp_path / "first", "-o", tmp_path / "second", *options("--set", TINY + sizes)]
    assert "Starting from the backbone" in cli("train", "maft-scannet-normals", data, *arguments).out
    first, second = (weights(tmp_path / name)["backbone.stem.weight"] for name in ("first", "second"))
    torch.testing.assert_close(second[:, :6], first, atol=1e-3, rtol=0)


def test_a_folder_with_a_model_but_no_state_is_left_alone(cli, labelled, model, tmp_path):
    shutil.copy(model.path, tmp_path / "last.safetensors")
    assert "no state.ckpt" in cli("train", "compact", labelled, "-o", tmp_path, code=1).err
    assert (tmp_path / "last.safetensors").read_bytes() == model.path.read_bytes()
