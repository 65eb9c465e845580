"""Making a scan from named columns, and triangles from polygons: what several formats have in common."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from scanseg.errors import ScanError
from scanseg.scan import Scan

MOST_POINTS = 500_000_000
COLOUR_NAMES = (
    ("red", "green", "blue"),
    ("r", "g", "b"),
    ("diffuse_red", "diffuse_green", "diffuse_blue"),
    ("rf", "gf", "bf"),
)
NORMAL_NAMES = (("nx", "ny", "nz"), ("normal_x", "normal_y", "normal_z"))
SPLAT_COLOUR_NAMES = ("f_dc_0", "f_dc_1", "f_dc_2")
_HARMONIC_0 = 0.28209479177387814  # a splat's base colour is 0.5 + this * f_dc


def check_count(count: int) -> None:
    if count > MOST_POINTS:
        raise ScanError(f"declares {count:,} points, past the limit of {MOST_POINTS:,}")


def scan_from_columns(columns: Mapping[str, np.ndarray], **others: Any) -> Scan:
    """Coordinates, colour and normals are known by name, in any letter case. The rest become fields."""
    fields, spelling = dict(columns), {name.lower(): name for name in reversed(list(columns))}

    def take(*choices: tuple[str, ...]) -> np.ndarray | None:
        for names in choices:
            if all(name in spelling for name in names):
                return np.stack([fields.pop(spelling[name]) for name in names], 1)
        return None

    xyz = take(("x", "y", "z"), ("easting", "northing", "elevation"), ("east", "north", "height"))
    rgb = take(*COLOUR_NAMES)
    if xyz is None:
        raise ScanError(f"has no x, y and z among its values ({', '.join(map(repr, list(columns)[:8]))})")
    if rgb is None and all(name in fields for name in SPLAT_COLOUR_NAMES):
        rgb = (0.5 + _HARMONIC_0 * np.stack([fields[name] for name in SPLAT_COLOUR_NAMES], 1)).clip(0, 1)
    normals = take(*NORMAL_NAMES)
    return Scan(xyz, rgb, normals=normals, fields=fields, **others)


def fan_corners(corner_counts: np.ndarray) -> np.ndarray:
    """(F, 3) places, in the polygons' corners laid end to end, of the triangles that fan out over each polygon."""
    counts = corner_counts.astype(np.int64)
    if (counts == 3).all():
        return np.arange(3 * len(counts)).reshape(-1, 3)
    triangles = (counts - 2).clip(0)
    first = np.repeat(np.cumsum(counts) - counts, triangles)
    turn = np.arange(len(first)) - np.repeat(np.cumsum(triangles) - triangles, triangles)
    return np.stack([first, first + turn + 1, first + turn + 2], 1)
