"""The stock that rooms are furnished from: the user's meshes, and generated pieces where those are few."""

import csv
import functools
import zlib
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

import numpy as np

from scanseg.classes import SCANNET_CLASSES, class_key
from scanseg.errors import ScanError, naming
from scanseg.formats.models import MODEL_SUFFIXES, read_model
from scanseg.simulation import appliances, casework, chairs, clutter, colours, fittings, tables, upholstery
from scanseg.simulation.pieces import CLUTTER, Piece, reproportioned, spliced

Share = Literal["all", "train", "test"]
LARGEST_MESH, SMALLEST_MESH = 12.0, 0.005  # metres; outside this the units are surely wrong


@dataclass(frozen=True)
class Role:
    """What can play a part in a layout: meshes of a class, of certain catalogue kinds, or a generator."""

    label: str
    kinds: str = ""
    generate: Callable[[np.random.Generator], Piece] | None = None
    generated_share: float = 0.5


ROLES = {
    "dining_chair": Role("chair", "dining_chair folding_chair chair", chairs.side_chair, 0.5),
    "office_chair": Role("chair", "office_chair", chairs.office_chair, 0.6),
    "armchair": Role("chair", "armchair lounge_chair recliner_chair", upholstery.armchair, 0.5),
    "sofa": Role("sofa", "sofa", upholstery.sofa),
    "corner_sofa": Role("sofa", "corner_sofa", upholstery.corner_sofa, 0.65),
    "bed": Role("bed", "", upholstery.bed, 0.6),
    "dining_table": Role("table", "dining_table round_table table", tables.dining_table),
    "meeting_table": Role("table", "conference_table", tables.meeting_table, 0.85),
    "coffee_table": Role("table", "coffee_table", tables.coffee_table, 0.65),
    "side_table": Role("table", "side_table console_table", tables.side_table),
    "desk": Role("desk", "", tables.desk, 0.75),
    "cabinet": Role("cabinet", "cabinet file_cabinet sideboard media_center", casework.cabinet, 0.7),
    "wall_unit": Role("cabinet", "media_center", casework.wall_unit, 0.95),
    "bookshelf": Role("bookshelf", "", casework.bookshelf, 0.8),
    "refrigerator": Role("refrigerator", "", appliances.refrigerator, 0.65),
    "bar_counter": Role("counter", "reception_counter", casework.bar_counter, 0.92),
    "picture": Role("picture", "picture", fittings.picture, 0.95),
    "door_leaf": Role("door", "door"),
    "window_frame": Role("window"),
    "hung_cabinet": Role("cabinet", "wall_cabinet bathroom_cabinet", casework.hung_cabinet, 0.7),
    "toilet": Role("toilet", "toilet"),
    "sink": Role("sink", "pedestal_sink wall_sink"),
    "bathtub": Role("bathtub", "", fittings.bathtub, 0.45),
    "tv_stand": Role("otherfurniture", "tv_stand", casework.tv_stand),
    "bin": Role("otherfurniture", "trash_can recycling_bin", fittings.waste_bin, 0.8),
    "radiator": Role("otherfurniture", "radiator", fittings.radiator, 0.7),
    "ottoman": Role("otherfurniture", "ottoman bench piano_bench", upholstery.ottoman, 0.7),
    "bench": Role("otherfurniture", "bench", chairs.bench, 0.6),
    "other_furniture": Role("otherfurniture", "floor"),
    "night_stand": Role(CLUTTER, "night_stand", casework.night_stand),
    "stool": Role(CLUTTER, "stool"),
    "stove": Role(CLUTTER, "stove oven dishwasher", appliances.stove, 0.65),
    "washer": Role("otherfurniture", "washing_machine clothes_dryer", appliances.washer, 0.7),
    "rack": Role(CLUTTER, "shelf shoe_rack", casework.rack, 0.6),
    "screen": Role(CLUTTER, "monitor tv laptop", fittings.screen),
    "small_thing": Role(CLUTTER, "on_top", clutter.small_thing, 0.6),
    "floor_thing": Role(CLUTTER, "floor", clutter.floor_thing, 0.6),
    "wall_thing": Role(CLUTTER, "wall", fittings.wall_board, 0.55),
    "ceiling_thing": Role(CLUTTER, "ceiling"),
}


MIXED_ROLES = {"dining_chair", "office_chair", "armchair"}  # any back suits any base


@dataclass(frozen=True)
class Entry:
    path: Path
    label: str
    kind: str = ""
    placement: str = "floor"
    elevation: float = 0.0
    source: str = ""


class Furniture:
    """Meshes in folders named by class. A `clutter` folder holds things of no class; `catalogue.csv` is optional.

    Without a folder, rooms hold only generated pieces.
    """

    def __init__(self, folder: Path | None, share: Share = "all", up: str = "auto", units: str = "m") -> None:
        self.up, self.units = up, units
        entries = _list_meshes(folder) if folder else []
        labels = {entry.label for entry in entries} - {CLUTTER} if folder else set(SCANNET_CLASSES)
        if not labels:
            raise ScanError(f"{folder}: no meshes in folders named by class, such as chair/oak.obj")
        self.own_classes = sorted(labels - set(SCANNET_CLASSES))  # those that no layout has a place for
        self.classes = [name for name in SCANNET_CLASSES if name in labels] + self.own_classes
        self.entries = [e for e in entries if share == "all" or _is_held_out(e) == (share == "test")]
        self._roles = ROLES | {f"own {name}": Role(name) for name in self.own_classes}
        self._by_role = {name: self._by_source(role) for name, role in self._roles.items()}

    def pick(self, rng: np.random.Generator, role_name: str) -> Piece | None:
        """A varied piece for a role, centred in plan and at its usual height; None if the stock has none."""
        piece = self._any_of(rng, role_name)
        if (
            piece
            and piece.labels in (("table",), ("desk",), ("chair",))
            and role_name != "armchair"
            and rng.random() < 0.3
        ):
            # Scanners often miss thin legs, and leave a top or a seat afloat.
            below = 0.3 if piece.labels == ("chair",) else min(piece.size[2], 0.8) - 0.14
            rgba = piece.rgba.copy()
            rgba[piece.triangles[..., 2].min(1) < below, 3] = rng.choice([0, 0, 15])
            return replace(piece, rgba=rgba)
        return piece

    def _any_of(self, rng: np.random.Generator, role_name: str) -> Piece | None:
        role, sources = self._roles[role_name], self._by_role[role_name]
        if role.generate and (not sources or rng.random() < role.generated_share):
            return role.generate(rng).centred().scaled(rng.choice([-1, 1]), 1, 1)
        if not sources:
            return None
        # Meshes of one source resemble each other, so a large source gets less than its share.
        weights = np.sqrt([len(entries) for entries in sources])
        entries = sources[rng.choice(len(sources), p=weights / weights.sum())]
        entry = entries[rng.integers(len(entries))]
        piece = self.load(entry)
        if rng.random() < 0.4 or (piece.rgba == piece.rgba[0]).all():
            rgba = piece.rgba.copy()
            rgba[:, :3] = (colours.finish(rng) if rng.random() < 0.6 else colours.fabric(rng)).clip(0, 255)
            piece = replace(piece, rgba=rgba)
        if role_name in MIXED_ROLES and rng.random() < 0.25:
            piece = spliced(piece, self.load(entries[rng.integers(len(entries))]), rng.uniform(0.3, 0.55))
        if entry.label in SCANNET_CLASSES and rng.random() < 0.6:
            piece = reproportioned(rng, piece)
        stretch = rng.uniform(0.85, 1.15, 3) * [rng.choice([-1, 1]), 1, 1]
        return piece.scaled(*stretch).moved(z=entry.elevation)

    def load(self, entry: Entry) -> Piece:
        return _load(entry, self.up, self.units)

    def _by_source(self, role: Role) -> list[list[Entry]]:
        sources, kinds = defaultdict(list), set(role.kinds.split())
        for entry in self.entries:
            if entry.label == role.label and (not kinds or not entry.kind or {entry.kind, entry.placement} & kinds):
                sources[entry.source].append(entry)
        return list(sources.values())


def _list_meshes(folder: Path) -> list[Entry]:
    known, catalogue = {class_key(name): name for name in (*SCANNET_CLASSES, CLUTTER)}, {}
    with naming(folder):
        folders = sorted(child for child in folder.iterdir() if child.is_dir() and not child.name.startswith("."))
    if (listing := folder / "catalogue.csv").exists():
        with listing.open(encoding="utf-8-sig", errors="replace", newline="") as lines:
            catalogue = {row.get("file"): row for row in csv.DictReader(lines, restval="")}
    entries = []
    for class_folder in folders:
        label = known.get(class_key(class_folder.name), class_folder.name)
        for path in sorted(class_folder.rglob("[!.]*")):
            row = catalogue.get(path.relative_to(folder).as_posix(), {})
            if path.suffix.lower() not in MODEL_SUFFIXES or row.get("includes"):  # fused objects cannot be labelled
                continue
            placement = row.get("placement") or "floor"
            try:
                elevation = float(row.get("elevation_m") or 0) if placement in ("wall", "ceiling") else 0.0
            except ValueError:
                raise ScanError(f"{listing}: elevation_m of {path.name} is not a number") from None
            entries.append(Entry(path, label, row.get("kind", ""), placement, elevation, row.get("source", "")))
    return entries


def _is_held_out(entry: Entry) -> bool:
    return zlib.crc32(entry.path.name.encode(errors="replace")) % 8 == 0


@functools.lru_cache(2048)
def _load(entry: Entry, up: str, units: str) -> Piece:
    with naming(entry.path):
        piece = Piece.of(*read_model(entry.path, up, units), entry.label).grounded()
        if not SMALLEST_MESH < piece.size.max() < LARGEST_MESH:
            raise ScanError(f"would be {piece.size.max():.3g} m across; give the meshes' units with --units")
        return piece
