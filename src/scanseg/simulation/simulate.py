"""Making labelled scans of generated rooms."""

import functools
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from scanseg.classes import CLASSES_FILE, match_classes, write_classes
from scanseg.errors import ScanError
from scanseg.files import atomic
from scanseg.formats.ply import write_ply
from scanseg.objects import SURFACES
from scanseg.scan import Scan
from scanseg.simulation import colours
from scanseg.simulation.furniture import Furniture
from scanseg.simulation.layouts import furnish
from scanseg.simulation.pieces import Piece, group
from scanseg.simulation.scanner import scan_rooms
from scanseg.workers import map_in_processes

FEWEST_ROOM_POINTS = 3000
FEWEST_OBJECT_POINTS = 25  # a glimpse smaller than this is left unlabelled


def simulate_scan(furniture: Furniture, seed: int, number: int = 0, kind: str | None = None) -> Scan:
    """One scan in metres with z up, with the fields `instance`, `class` and `surface`."""
    rng = np.random.default_rng([seed, number])
    xyz = np.empty((0, 3))
    while len(xyz) < FEWEST_ROOM_POINTS:
        rooms = furnish(rng, furniture, kind)
        world = group([piece for room in rooms for piece in (room.shell(), *room.pieces)])
        xyz, rgb, part = scan_rooms(rng, rooms, _matching(rng, world) if rng.random() < 0.6 else world)
    classes = match_classes(world.labels, furniture.classes)
    classes[np.bincount(part, minlength=len(classes)) < FEWEST_OBJECT_POINTS] = -1
    surfaces = np.array([SURFACES.index(name) if name in SURFACES else 0 for name in world.labels], np.uint8)
    instances = np.where(classes >= 0, np.cumsum(classes >= 0) - 1, -1)
    fields: dict[str, np.ndarray] = {
        "instance": instances.astype(np.int16),
        "class": classes.astype(np.int16),
        "surface": surfaces,
    }
    return Scan(xyz, rgb, fields={name: of_part[part] for name, of_part in fields.items()})


def _matching(rng: np.random.Generator, world: Piece) -> Piece:
    """Real rooms repeat one wood or paint, so colour alone does not tell their objects apart."""
    pull = ((rng.random(len(world.labels)) < rng.uniform(0.3, 0.9)) * rng.uniform(0.6, 1))[world.part, None]
    rgba = world.rgba.copy()
    rgba[:, :3] = (rgba[:, :3] * (1 - pull) + colours.finish(rng) * pull).clip(0, 255)
    return replace(world, rgba=rgba)


def simulate_folder(furniture: Furniture, folder: Path, count: int, seed: int, workers: int | None) -> Iterator[Path]:
    """Write a labelled folder, yielding each scan's path when it is done. Scans that exist are kept."""
    if (folder / CLASSES_FILE).resolve().parent in {entry.path.resolve().parent for entry in furniture.entries}:
        raise ScanError(f"{folder}: holds furniture; choose another folder for the scans")
    write_classes(folder, furniture.classes)
    yield from map_in_processes(functools.partial(_write_scan, furniture, folder, seed), range(count), workers)


def _write_scan(furniture: Furniture, folder: Path, seed: int, number: int) -> Path:
    path = folder / f"simulated_{seed}_{number:05}.ply"
    if not path.exists():
        with atomic(path) as draft:
            write_ply(draft, simulate_scan(furniture, seed, number))
    return path
