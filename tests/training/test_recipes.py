import csv
import itertools

import pytest
import torch
from samples import TINY, labelled_folder

import scanseg
from scanseg.classes import SCANNET_CLASSES
from scanseg.datasets.folder import LabelledFolder
from scanseg.models.network import Network
from scanseg.training import run
from scanseg.training.losses import compute_loss
from scanseg.training.recipe import load_recipe, recipe_names
from scanseg.training.samples import Samples
from scanseg.training.targets import Targets

SMALL_RES16 = ["stem_width=8", "down_widths=[8,8,8,8]", "down_blocks=[1,1,1,1]", "up_widths=[16,8,8,16]", "up_blocks=1"]


def scaled_down(name, *changes):
    """Only sizes change: the recipe keeps its losses, augmentation, optimiser and schedule."""
    model, sizes = load_recipe(name).model, TINY
    if model.backbone.kind == "res16unet":
        sizes = [size for size in sizes if "backbone" not in size] + [f"model.backbone.{size}" for size in SMALL_RES16]
    if model.decoder.kind == "pretraining":
        sizes = [size for size in sizes if "decoder" not in size]
    return load_recipe(name, [*sizes, "needs_split=false", "batch_size=1", *changes])


@pytest.fixture(scope="module")
def one_room(tmp_path_factory):
    return labelled_folder(tmp_path_factory.mktemp("one"), 1)


@pytest.mark.parametrize("name", recipe_names())
def test_every_recipe_learns(name, one_room, tmp_path, monkeypatch):
    losses = []

    def watched(*arguments):
        losses.append(compute_loss(*arguments))
        return losses[-1]

    monkeypatch.setattr("scanseg.training.module.compute_loss", watched)
    recipe = scaled_down(name, "steps=30", "optimiser.learning_rate=8e-3", "optimiser.warm_up_steps=0")
    run.train(recipe, run.Launch(one_room, tmp_path))
    totals = [loss.total.item() for loss in losses]
    assert len(totals) == 30 and sum(totals[-5:]) < 0.9 * sum(totals[:5])
    with (tmp_path / "logs/version_0/metrics.csv").open() as table:
        assert float(list(csv.DictReader(table))[-1]["loss"]) == pytest.approx(totals[-1])
    assert list(tmp_path.glob("logs/version_0/events.out.tfevents*"))


def decoder(*changes):
    return [f"model.decoder.{change}" for change in changes]


MAFT_SWITCHES = [
    *(decoder(change) for change in ("positions=farthest", "content=learned", "refines=false")),
    *(decoder(f"encoding={name}") for name in ("off", "absolute", "conditioned")),
    decoder("attention_threshold=0.5"),
    decoder("positions=farthest", "content=learned", "encoding=conditioned", "refines=false"),
    ["loss.costs.centre=0", "loss.weights.centre=0"],
]
BOX_PARTS = [
    decoder("box=false", "box_score=false", "box_regulariser=false"),
    *(decoder(f"box_score={a}", f"box_regulariser={b}") for a, b in itertools.product(["true", "false"], repeat=2)),
]
MSTA3D_SWITCHES = [
    *([*parts, f"model.preparation.scales={scales}"] for parts in BOX_PARTS for scales in ("[fine]", "[coarse]")),
    *BOX_PARTS[:1] + BOX_PARTS[2:],
    *(decoder(change) for change in ("masks_coarse_attention=false", "talking_heads=false", "cross_norm=true")),
    decoder("queries=9"),
]
SEEDED_SWITCHES = [
    decoder("rotary=true"),
    ["model.weighted_pooling=true"],
    ["model.pools_inputs=false"],
    ["model.preparation.scales=[fine,coarse]"],
]


def first_loss(folder, name, changes):
    recipe = scaled_down(name, f"model.classes={list(SCANNET_CLASSES)}", *changes)
    scene, truth = Samples(LabelledFolder(folder), recipe)[0]
    torch.manual_seed(0)
    network = Network(recipe.model)
    with torch.no_grad():  # some parts start at zero, which would hide them
        for parameter in network.parameters():
            parameter += 0.1 * torch.randn_like(parameter)
    decoded, superpoints = network(network.batch([scene]))
    loss = compute_loss(decoded, superpoints, Targets.joined([truth], "cpu", torch.float32), recipe.loss).total
    loss.backward()
    assert all(parameter.grad is None or parameter.grad.isfinite().all() for parameter in network.parameters())
    return loss.item()


@pytest.mark.parametrize(
    ("name", "switches"),
    [("maft-scannet", MAFT_SWITCHES), ("msta3d-scannet", MSTA3D_SWITCHES), ("compact", SEEDED_SWITCHES)],
)
def test_each_ablation_switch_changes_what_is_computed(one_room, name, switches):
    losses = [first_loss(one_room, name, changes) for changes in [[], *switches]]
    assert len(set(losses)) == len(losses)


def test_maft_can_attend_without_a_mask(one_room):
    masked, free = (first_loss(one_room, "maft-scannet", decoder(f"attention_threshold={t}")) for t in (0.5, "none"))
    assert masked != free


@pytest.mark.parametrize(
    ("name", "changes", "message"),
    [
        ("compact", ["optimiser.lerning_rate=1"], "nearest is 'learning_rate'"),
        ("compact", ["modle.decoder.layers=1"], "nearest is 'model'"),
        ("compact", ["steps"], "key=value"),
        ("compact", ["steps=many"], "steps: .*integer"),
        ("msta3d-scannet", ["model.decoder.box=false"], "need box"),
        ("maft-scanet", [], "nearest is 'maft-scannet'"),
    ],
)
def test_a_mistake_is_named(name, changes, message):
    with pytest.raises(scanseg.ScanError, match=message):
        load_recipe(name, changes)


def test_a_file_extends_a_recipe(tmp_path):
    (tmp_path / "mine.toml").write_text('\ufeffextends = "compact"\n[optimiser]\nlearning_rate = 0.5\n', "utf-8")
    recipe = load_recipe(str(tmp_path / "mine.toml"))
    assert (recipe.optimiser.learning_rate, recipe.optimiser.kind) == (0.5, "muon")
