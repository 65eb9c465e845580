"""Which way is up and what the units are, judged from a scan's geometry.

Every step turns and scales with the scan, so the network sees the same numbers however a room was saved.
"""

from dataclasses import dataclass

import numpy as np

from scanseg.errors import ScanError
from scanseg.geometry.cells import cell_groups, group_means
from scanseg.geometry.frame import (
    METRES_PER_UNIT,
    Frame,
    Up,
    parse_units,
    parse_up,
    turn_about_z,
    upright,
    wall_heading,
)
from scanseg.geometry.neighbours import nearest_neighbours
from scanseg.geometry.normals import face_area_vectors, point_normals
from scanseg.geometry.sampling import sample_faces, spread_rows, without_outliers
from scanseg.scan import Scan

SIFTED_POINTS, SAMPLE_POINTS, SKETCH_CELLS = 2_000_000, 40_000, 9_000
FEWEST_CELLS = 200  # with fewer there is nothing to judge by
LEAST_TILT = np.radians(1.5)  # with less, boxes stay square to the file's axes
LEVEL_SPREAD = np.radians(3.5)  # of the normals of a level or plumb surface
AXIS_HABIT = {"z": 2.0, "y": 1.0, "-y": 0.3, "-z": 0.0, "x": -1.0, "-x": -1.0}  # how usual each is, as log odds
# Log odds for: a level floor, things low down, things high up, more tops low than high, a wide plan, slanted surfaces.
# Fitted by logistic regression over the six axis directions of 400 simulated rooms.
CUE_WEIGHTS = np.array([5.6, 1.6, -0.6, 1.9, 4.1, -2.8])
TILT_COST = 5.0  # log odds for each radian off its axis
CLEAR_LEAD = 3.0  # in log odds
HEIGHTS = (1.2, 40.0)  # metres, from a scan cut off above the furniture to a tall building


@dataclass(frozen=True, eq=False)
class _Sketch:
    """A room-sized part of a scan, thinned evenly, with its centre at 0."""

    origin: np.ndarray
    xyz: np.ndarray
    normals: np.ndarray
    cell: float


def plausible_frames(scan: Scan, up: Up = "auto", units: str = "auto") -> list[Frame]:
    """The frames that the arguments, the file and the geometry leave open, likeliest first."""
    up_source = "given" if not (isinstance(up, str) and up == "auto") else "file" if scan.up else "geometry"
    units_source = "given" if units != "auto" else "file" if scan.units else "geometry"
    known_units = None if units_source == "geometry" else [parse_units(units if units != "auto" else str(scan.units))]
    ups = [parse_up(up if up_source == "given" else scan.up or "z")]
    sketch = _sketch(scan)
    if up_source != "given" and len(sketch.xyz) >= FEWEST_CELLS:
        ups = [_levelled(sketch, ups[0], 10)] if scan.up else _plausible_ups(sketch)
    frames = []
    for direction in ups:
        level = _settled(sketch, direction, 16)
        level = level if level @ direction > np.cos(LEAST_TILT) else direction
        rotation, levelled = _squared(sketch, direction), _squared(sketch, level)
        names = known_units or _plausible_units(sketch, direction)
        frames += [Frame(sketch.origin, rotation, name, up_source, units_source, levelled) for name in names]
    return frames


def _sketch(scan: Scan) -> _Sketch:
    sample = _sample(scan)
    origin = np.ones(len(sample)) @ sample / len(sample)
    xyz = sample - origin
    distance = np.sqrt(np.einsum("ij,ij->i", xyz, xyz))
    scale = float(distance.max()) or 1.0
    axes = np.linalg.eigh((xyz / scale).T @ (xyz / scale))[1]
    extent = np.ptp(axes.T @ xyz.T, axis=1)
    if extent.max() > 5 * extent.min():  # a whole storey: keep what lies round its middle
        distance = np.linalg.norm(xyz - xyz[distance.argmin()], axis=1)
        xyz = xyz[distance <= max(2 * extent.min(), np.quantile(distance, 0.1))]
        extent = np.minimum(extent, np.ptp(axes.T @ xyz.T, axis=1).max())
    cell = max(np.sqrt(2 * (extent / scale) @ np.roll(extent / scale, 1) / SKETCH_CELLS), 1e-3) * scale
    xyz, back = xyz @ (axes / cell), axes.T.astype(np.float32)
    groups, first = cell_groups(xyz, 1)
    xyz = group_means(xyz, groups, len(first))
    return _Sketch(origin, xyz @ back, point_normals(xyz, nearest_neighbours(xyz, 8, 2.2)) @ back, cell)


def _sample(scan: Scan) -> np.ndarray:
    """(n, 3) float64 points, spread over the surface of a coarse mesh. Outliers do not change which are chosen."""
    for candidates in (scan.xyz.take(spread_rows(len(scan), SIFTED_POINTS), 0), scan.xyz):
        if len(xyz := candidates.compress(np.abs(candidates) @ np.ones(3) < 1e15, 0).astype(np.float64)):
            break
    else:
        raise ScanError("has no point with finite coordinates")
    if scan.faces is not None and len(scan.faces) < 2 * SAMPLE_POINTS:
        with np.errstate(all="ignore"):
            local = (scan.xyz - xyz[0]).astype(np.float32)
            area = np.nansum(np.linalg.norm(face_area_vectors(local, scan.faces), axis=1), dtype=np.float64)
        if 0 < area < np.inf:
            xyz = sample_faces(local, Scan(local, faces=scan.faces), np.sqrt(area / SAMPLE_POINTS)).xyz + xyz[0]
    rows = np.flatnonzero(without_outliers(xyz - np.median(xyz[spread_rows(len(xyz), 2000)], 0)))
    return xyz.take(rows[spread_rows(len(rows), SAMPLE_POINTS)], 0)


def _levelled(sketch: _Sketch, axis: np.ndarray, most_degrees: float) -> np.ndarray:
    """The direction near `axis` that most normals are parallel or square to."""
    normals = sketch.normals.astype(np.float64)
    near = normals[np.abs(normals @ axis) > np.cos(np.radians(most_degrees))]
    if len(near) < 0.02 * len(normals):
        return axis
    trials = near[:: 1 + len(near) // 100]
    direction = _settled(sketch, trials[(np.abs(trials @ near.T) > np.cos(np.radians(5))).sum(1).argmax()], 4)
    direction = direction * np.sign(direction @ axis)
    return axis if direction @ axis > np.cos(LEAST_TILT) else direction


def _settled(sketch: _Sketch, direction: np.ndarray, rounds: int) -> np.ndarray:
    """Move `direction` towards the normals of level surfaces, and away from those of plumb ones."""
    normals = np.ascontiguousarray(sketch.normals.T, np.float64)
    for _ in range(rounds):
        along = np.square(direction @ normals, dtype=np.float32)
        level, plumb = (np.exp(np.maximum(-off / np.float32(2 * LEVEL_SPREAD**2), -30)) for off in (1 - along, along))
        moments = normals * (level - 0.5 * plumb) @ normals.T + np.outer(direction, direction)
        settled = np.linalg.eigh(moments)[1][:, 2]
        direction = settled * np.sign(settled @ direction)
    return direction


def _plausible_ups(sketch: _Sketch) -> list[np.ndarray]:
    odds, directions = dict[str, float](), dict[str, np.ndarray]()
    for name in "xyz":
        direction = _levelled(sketch, parse_up(name), 40)
        for sign, evidence in zip(("", "-"), _upright_cues(sketch, direction) @ CUE_WEIGHTS):
            odds[sign + name] = (
                evidence + AXIS_HABIT[sign + name] - TILT_COST * np.arccos(np.abs(direction).max().clip(0, 1))
            )
            directions[sign + name] = -direction + 0.0 if sign else direction
    if camera_up := _camera_up(sketch):  # one view sees a wall as squarely as a scan sees a floor
        odds[camera_up] = max(odds.values()) + 1
    likeliest = sorted(odds, key=odds.__getitem__, reverse=True)
    return [directions[name] for name in likeliest[:4] if odds[name] > odds[likeliest[0]] - CLEAR_LEAD]


def _camera_up(sketch: _Sketch) -> str | None:
    """The usual up of a depth camera's frame, if the points fill a view from the origin along z."""
    x, y, z = (sketch.xyz * sketch.cell + sketch.origin).T
    if z.min() * z.max() <= 0:
        return None
    view = np.stack([x / z, y / z])
    fills_view = np.abs(view).max() < 1.3 and view.min(1).max() < -0.2 and view.max(1).min() > 0.2
    return ("-y" if z[0] > 0 else "y") if fills_view else None


def _upright_cues(sketch: _Sketch, direction: np.ndarray) -> np.ndarray:
    """(2, cues) signs that `direction` is up, and that its opposite is."""
    x, y, z = (_squared(sketch, direction) @ sketch.xyz.T).astype(np.float32)
    along = np.abs(sketch.normals @ direction)
    low, high = np.quantile(z, [0.005, 0.995])
    height, level = (z - low) / max(high - low, 1), along > 0.9
    column, first = cell_groups(np.stack([x, y, np.zeros_like(x)], 1), 2.5)
    flatness = np.log(np.sqrt(len(first)) * 2.5 / max(high - low, 1)).clip(-1, 0.7)
    askew = np.mean((along > 0.25) & (along < 0.9))  # walls and furniture turn about the up axis, not across it

    def cover(chosen: np.ndarray) -> float:
        return np.count_nonzero(np.bincount(column[chosen])) / len(first)

    def one_way(height: np.ndarray) -> list[float]:
        low_band, high_band = (height > 0.1) & (height < 0.42), (height > 0.55) & (height < 0.87)
        tops = np.log((cover(level & low_band) + 0.02) / (cover(level & high_band) + 0.02))
        return [cover(level & (height < 0.08)), cover(low_band), cover(high_band), tops, flatness, askew]

    return np.array([one_way(height), one_way(1 - height)])


def _plausible_units(sketch: _Sketch, up: np.ndarray) -> list[str]:
    """Those that make the scan's height that of a room or a building, nearest to one storey first."""
    if len(sketch.xyz) < FEWEST_CELLS:
        height = float(np.ptp(sketch.xyz, axis=0).max()) * sketch.cell
    else:
        height = float(np.ptp(np.quantile(sketch.xyz @ up, [0.005, 0.995]))) * sketch.cell
    metres = {name: height * METRES_PER_UNIT[name] for name in ("m", "mm", "cm", "ft")}
    if metres["m"] < HEIGHTS[0]:  # a single object or a bare floor, so its breadth must tell
        breadth = float(np.ptp(sketch.xyz, axis=0).max()) * sketch.cell
        return ["m" if breadth < 200 else "mm"]
    names = [name for name, size in metres.items() if (0.4 if name == "mm" else HEIGHTS[0]) <= size <= HEIGHTS[1]]
    return sorted(names, key=lambda name: abs(np.log(metres[name] / 2.6)) + 0.5 * (name == "ft")) or ["mm"]


def _squared(sketch: _Sketch, up: np.ndarray) -> np.ndarray:
    """A rotation with walls along x and y. The scan's shape picks one of the four, so its heading does not matter."""
    rotation = upright(up)
    rotation = turn_about_z(-wall_heading(sketch.normals @ rotation.T.astype(np.float32))) @ rotation
    plan = rotation[:2] @ sketch.xyz.T
    plan -= plan.mean(1, keepdims=True)
    skew = (plan * plan * plan).mean(1)
    return turn_about_z(-np.pi / 2 * int(np.argmax([*skew, *-skew]))) @ rotation
