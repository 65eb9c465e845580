"""Scans, folders and comparisons that several tests use."""

import functools
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from scanseg.classes import SCANNET_CLASSES, write_classes
from scanseg.formats.ply import write_ply
from scanseg.geometry.cells import cell_groups
from scanseg.simulation.furniture import Furniture
from scanseg.simulation.simulate import simulate_scan

ROOT = Path(__file__).parents[1]
SHARED = ROOT.parent / "shared"
needs_shared = pytest.mark.skipif(not SHARED.is_dir(), reason="needs the sample files in ../shared")

TINY = [
    "model.preparation.voxel_size=0.1",
    "model.backbone.widths=[16,16,16]",
    "model.backbone.blocks=1",
    "model.decoder.width=32",
    "model.decoder.heads=2",
    "model.decoder.hidden_width=32",
    "model.decoder.layers=2",
    "model.decoder.queries=24",
]


@functools.cache
def simulated(kind, number=0):
    return simulate_scan(Furniture(None), 5, number, kind)


def thinned(scan, spacing):
    return scan.take(cell_groups(scan.xyz, spacing)[1])


def labelled_folder(folder, count):
    write_classes(folder, SCANNET_CLASSES)
    for number in range(count):
        write_ply(folder / f"room{number}.ply", thinned(simulated("office", number), 0.05))
    return folder


def moved(scan, matrix=None, shift=0):
    return replace(scan, xyz=scan.xyz.astype(float) @ (np.eye(3) if matrix is None else np.transpose(matrix)) + shift)


def matched_share(first, second, iou=0.7):
    """The share of the objects in two (N,) arrays of ids that have a twin in the other."""
    shared = np.zeros((first.max() + 2, second.max() + 2))
    np.add.at(shared, (first, second), 1)
    overlap = (shared / (shared.sum(1, keepdims=True) + shared.sum(0) - shared).clip(1))[:-1, :-1]
    return 2 * (overlap > iou).sum() / sum(overlap.shape)


def options(name, values):
    return [word for value in values for word in (name, value)]
