"""The golden fixtures, and checkpoints in the authors' layout built from their manifests."""

import functools
import json
import zlib
from pathlib import Path

import numpy as np
import torch

from scanseg.geometry.cells import group_means
from scanseg.inputs import Scene
from scanseg.objects import Labels

GOLDEN = Path(__file__).with_name("golden")
PAPERS = ["msta3d", "maft", "spformer"]


@functools.cache
def golden(name):
    return dict(np.load(GOLDEN / f"{name}.npz"))


@functools.cache
def manifest(model):
    return json.loads((GOLDEN / f"{model}.manifest.json").read_text())


@functools.cache
def authors_state(model):
    state = {}
    for entry in manifest(model)["tensors"]:
        if "value" in entry:
            values = np.broadcast_to(entry["value"], entry["shape"])
        else:
            noise = (
                2 * np.random.Generator(np.random.PCG64(zlib.crc32(entry["key"].encode()))).random(entry["shape"]) - 1
            )
            if entry.get("paired"):
                noise[:, 1::2] = -noise[:, ::2]
            values = entry["centre"] + entry["spread"] * noise
        state[entry["key"]] = torch.from_numpy(np.array(values, entry["dtype"]))
    return state


def golden_scene(scales, second=False):
    """The exact network input of the fixtures, and its labels."""
    room, prefix = golden("scene"), "second_" * second
    kept = room["second_keep"] if second else np.ones(len(room["xyz"]), bool)
    superpoints = [np.unique(room[f"superpoints_{name}"][kept], return_inverse=True)[1] for name in ("high", "low")]
    features, rows = room[f"{prefix}features"], np.arange(kept.sum())
    scene = Scene(
        features[:, 3:].copy(),
        features,
        room[f"{prefix}point_voxel"].astype(np.int64),
        np.stack(superpoints[:scales]),
        rows,
        rows,
    )
    labels = Labels.from_points(room["instance"][kept], room["semantic"][kept] - 2)
    # After a crop the authors number objects in another order.
    centres = group_means(scene.xyz, labels.point_object, len(labels.object_class))
    their_number = np.abs(centres[:, None] - room[f"{prefix}gt_centres"]).sum(2).argmin(1)
    return scene, Labels.from_points(np.append(their_number, -1)[labels.point_object], labels.point_class)


def assert_close(actual, expected, tolerance=1e-8):
    actual = actual.detach().numpy() if isinstance(actual, torch.Tensor) else actual
    np.testing.assert_allclose(actual, expected, rtol=0, atol=tolerance)
