import hashlib
import http.server
import json
import os
import subprocess
import sys
import threading
from pathlib import Path

import pytest
import safetensors.torch
import torch
from reference import PAPERS, authors_state, golden

import scanseg
from scanseg.classes import SCANNET200_CLASSES, SCANNET_CLASSES
from scanseg.models.network import Network
from scanseg.training.recipe import load_recipe
from scanseg.training.transfer import start_from

LAYOUTS = {"spconv 1": (1, 2, 3, 4, 0), "spconv 2.1": (1, 2, 3, 0, 4)}


def saved(folder, content):
    torch.save(content, folder / "model.pth")
    return folder / "model.pth"


def in_layout(state, axes):
    def kernel(weight):
        turned = weight.permute(axes).contiguous()
        return weight.reshape(turned.shape) if weight.shape[1] == 1 else turned  # a 1³ kernel's numbers never move

    return {f"module.{key}": kernel(value) if value.ndim == 5 else value for key, value in state.items()}


@pytest.mark.parametrize("paper", PAPERS)
def test_each_weight_layout_and_container_gives_the_same_model(paper, tmp_path):
    model = scanseg.load(saved(tmp_path, {"model": authors_state(paper)}))
    assert (model.config.decoder.kind, model.classes) == (paper, SCANNET_CLASSES)
    first, second = (in_layout(authors_state(paper), axes) for axes in LAYOUTS.values())
    for content in ({"state_dict": first}, second):
        other = scanseg.load(saved(tmp_path, content))
        torch.testing.assert_close(other.network.state_dict(), model.network.state_dict(), rtol=0, atol=0)


@pytest.mark.parametrize("paper", PAPERS)
def test_198_classes_are_scannet200s(paper, tmp_path):
    state = {
        key: value.repeat(11, *[1] * (value.ndim - 1))[:199] if "out_cls.2" in key else value
        for key, value in authors_state(paper).items()
    }
    assert scanseg.load(saved(tmp_path, {"model": state})).classes == SCANNET200_CLASSES


def test_a_published_model_proposes_the_authors_instances_and_survives_saving(tmp_path):
    room, model = golden("scene"), scanseg.load(saved(tmp_path, authors_state("msta3d")), precision="float32")
    model.save(tmp_path / "model.safetensors")
    scan = scanseg.Scan(room["xyz"], room["rgb"], room["faces"])
    ours = scanseg.load(tmp_path / "model.safetensors", precision="float32").propose(scan)
    expected = golden("msta3d")
    assert len(ours) == pytest.approx(len(expected["final_score"]), abs=5)
    assert ours[0].label == SCANNET_CLASSES[expected["final_label"][0] - 1]
    assert ours[0].score == pytest.approx(expected["final_score"][0], rel=0.05)
    assert len(model.segment(scan).face_ids) == len(room["faces"])


def test_sstnets_backbone_starts_a_run_but_finds_nothing(tmp_path):
    state = {key: value for key, value in authors_state("maft").items() if not key.startswith(("decoder", "criterion"))}
    path = saved(tmp_path, {"model": state | {"semantic_linear.0.weight": torch.ones(20, 32)}})
    with pytest.raises(scanseg.ScanError, match="train --init"):
        scanseg.load(path)
    network = Network(load_recipe("msta3d-scannet", ["model.classes=[chair]"]).model)
    assert start_from(network, path) is False
    assert torch.equal(network.backbone.out_norm.norm.weight, state["output_layer.0.weight"])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"decoder.out_norm.bias": None}, "decoder.out_norm.bias is missing"),
        ({"decoder.surplus": torch.ones(1)}, "decoder.surplus is unexpected"),
        ({"decoder.out_norm.bias": torch.ones(5)}, r"is \(5,\), not \(256,\)"),
        ({"decoder.out_norm.bias": torch.full((256,), torch.nan)}, "not finite"),
    ],
)
def test_loading_is_strict(tmp_path, change, message):
    state = {key: value for key, value in (authors_state("spformer") | change).items() if value is not None}
    with pytest.raises(scanseg.ScanError, match=message):
        scanseg.load(saved(tmp_path, state))


def test_a_checkpoint_cannot_run_code(tmp_path):
    class Trap:
        def __reduce__(self):
            return Path.touch, (tmp_path / "sprung",)

    with pytest.raises(scanseg.ScanError, match="could run code"):
        scanseg.load(saved(tmp_path, {"model": Trap()}))
    assert not (tmp_path / "sprung").exists()


def test_damaged_foreign_and_newer_model_files_are_refused(model, tmp_path):
    path, newer = tmp_path / "model.safetensors", {"scanseg": json.dumps({"format": 2, "config": {}})}
    contents = {
        model.path.read_bytes()[:-9]: "is damaged",
        safetensors.torch.save({"a": torch.ones(1)}): "not a scanseg model",
        safetensors.torch.save({}, newer): "upgrade scanseg",
    }
    for content, message in contents.items():
        path.write_bytes(content)
        with pytest.raises(scanseg.ScanError, match=message):
            scanseg.load(path)
    with pytest.raises(scanseg.ScanError, match="loaded from"):
        model.save(model.path)


def test_a_published_name_is_downloaded_once_and_offline_says_what_to_do(tmp_path):
    content = saved(tmp_path, {"model": authors_state("msta3d")}).read_bytes()

    class Hub(http.server.BaseHTTPRequestHandler):
        def do_HEAD(self):
            self.send_response(200 if self.path == "/TDTDuc/MSTA3D/resolve/main/msta3d_scannet.pth" else 404)
            self.send_header("ETag", hashlib.sha256(content).hexdigest())
            self.send_header("X-Repo-Commit", "0" * 40)
            self.send_header("Content-Length", str(len(content)))
            self.end_headers()

        def do_GET(self):
            self.do_HEAD()
            self.wfile.write(content)

    script = """
import huggingface_hub, scanseg
from scanseg.cli import main
print(scanseg.load("msta3d-scannet").config.decoder.kind)
huggingface_hub.constants.HF_HUB_OFFLINE = True
print(scanseg.load("msta3d-scannet").name)
main(["segment", "room.ply", "-o", "out", "--model", "msta3d-scannet200"])
"""
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        variables = {key: value for key, value in os.environ.items() if not key.startswith("HF_")}
        variables |= {"HF_ENDPOINT": f"http://127.0.0.1:{server.server_port}", "HF_HOME": str(tmp_path / "hub")}
        variables |= {"NO_PROXY": "127.0.0.1", "no_proxy": "127.0.0.1"}
        done = subprocess.run(
            [sys.executable, "-c", script], env=variables, cwd=tmp_path, capture_output=True, text=True
        )
        server.shutdown()
    assert done.stdout.split() == ["msta3d", "msta3d-scannet"], done.stderr
    assert done.returncode == 1 and "Traceback" not in done.stderr
    assert "its own terms of use" in done.stderr and "If you are offline, fetch msta3d_scannet200.pth" in done.stderr
