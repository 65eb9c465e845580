"""Whole networks on a card, with each back end, against the CPU."""

import copy
import json

import pytest
import torch
from reference import PAPERS, authors_state, golden_scene
from samples import TINY, matched_share, options

import scanseg
from scanseg.sparse.layers import TRITON_SWITCH
from scanseg.training.losses import LossConfig, compute_loss
from scanseg.training.targets import Targets

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
DEVICE = "cuda"


@pytest.fixture(params=["plain", "triton"], autouse=True)
def back_end(request, monkeypatch):
    monkeypatch.setenv(TRITON_SWITCH, str(int(request.param == "triton")))


@pytest.mark.parametrize(("precision", "share"), [("float32", 0.95), ("bfloat16", 0.85)])
def test_the_same_objects_as_on_the_cpu(room, precision, share):
    expected = scanseg.load(device="cpu", precision="float32").segment(room)
    found = scanseg.load(device=DEVICE, precision=precision).segment(room)
    assert matched_share(found.instance_ids, expected.instance_ids) >= share


@pytest.mark.parametrize("paper", PAPERS)
def test_the_same_loss_and_gradients_as_on_the_cpu(paper, tmp_path):
    torch.save(authors_state(paper), tmp_path / "model.pth")
    original, results = scanseg.load(tmp_path / "model.pth", device="cpu").network.train(), []
    scenes, labels = zip(*(golden_scene(len(original.config.preparation.scales), second) for second in (False, True)))
    for device in ("cpu", DEVICE):
        network = copy.deepcopy(original).to(device)
        decoded, superpoints = network(network.batch(scenes))
        targets = Targets.joined(list(map(Targets.of, scenes, labels, [18, 18])), device, torch.float32)
        (loss := compute_loss(decoded, superpoints, targets, LossConfig()).total).backward()
        results.append([loss.item(), network.backbone.stem.weight.grad.norm().item()])
    assert results[1] == pytest.approx(results[0], rel=0.05)


def test_training_then_evaluating(cli, labelled, tmp_path):
    changes = options("--set", [*TINY, "steps=3"])
    cli("train", "compact", labelled, "-o", tmp_path, "--device", DEVICE, "--workers", 2, *changes)
    assert json.loads(cli("evaluate", labelled, "--model", tmp_path, "--device", DEVICE, "--json").out)["scans"] == 4
