"""The canonical frame: metres, z up, near the origin. Also the heading of walls and the level of the floor."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from scanseg.compiled import in_parallel, kernel
from scanseg.errors import ScanError

METRES_PER_UNIT = {"m": 1.0, "cm": 0.01, "mm": 0.001, "ft": 0.3048, "us-ft": 1200 / 3937, "in": 0.0254}
Up = str | Sequence[float] | np.ndarray


@dataclass(frozen=True, eq=False)
class Frame:
    """How a scan's own coordinates relate to the canonical frame."""

    origin: np.ndarray  # (3,) in the scan's coordinates
    rotation: np.ndarray  # (3, 3); its rows are the canonical axes in the scan's coordinates
    units: str
    up_source: str = "given"  # "given", "file" or "geometry"
    units_source: str = "given"
    level_rotation: np.ndarray | None = None  # also takes out a tilt that is too slight to report

    @property
    def levelled(self) -> "Frame":
        """The frame that the network works in."""
        return self if self.level_rotation is None else replace(self, rotation=self.level_rotation)

    @property
    def metres_per_unit(self) -> float:
        return METRES_PER_UNIT[self.units]

    @property
    def up(self) -> np.ndarray:
        return self.rotation[2]

    @property
    def up_axis(self) -> str:
        """The axis nearest to up, such as "-y"."""
        axis = int(np.abs(self.up).argmax())
        return "-" * bool(self.up[axis] < 0) + "xyz"[axis]

    def to_canonical(self, xyz: np.ndarray, reach: float = 1e30) -> np.ndarray:
        """(N, 3) float32, NaN beyond `reach` metres on any axis. The work is in float64, for survey coordinates."""
        canonical, matrix = np.empty(xyz.shape, np.float32), self.rotation * self.metres_per_unit
        in_parallel(
            _transform, len(xyz), np.ascontiguousarray(xyz), self.origin, matrix, reach, canonical, grain=1 << 17
        )
        return canonical

    def brief(self) -> str:
        return f"{self.up_axis} up in {self.units}"

    def describe(self) -> str:
        tilt = np.degrees(np.arccos(min(1.0, np.abs(self.up).max())))
        up = self.up_axis + (f" tilted {tilt:.1f} degrees" if tilt >= 0.5 else "")
        said = {"given": "as given", "file": "from the file", "geometry": "from the geometry"}
        return f"up is {up} ({said[self.up_source]}), units are {self.units} ({said[self.units_source]})"


@kernel
def _transform(
    start: int, stop: int, xyz: np.ndarray, origin: np.ndarray, matrix: np.ndarray, reach: float, out: np.ndarray
) -> None:
    for point in range(start, stop):
        x, y, z, near = xyz[point, 0] - origin[0], xyz[point, 1] - origin[1], xyz[point, 2] - origin[2], True
        for axis in range(3):
            out[point, axis] = matrix[axis, 0] * x + matrix[axis, 1] * y + matrix[axis, 2] * z
            near &= abs(out[point, axis]) <= reach
        if not near:
            out[point, 0] = out[point, 1] = out[point, 2] = np.nan


def parse_up(up: Up) -> np.ndarray:
    """A unit vector from an axis such as "-y", or from three numbers."""
    try:
        if isinstance(up, str) and (axis := up.strip().lower().lstrip("+-")) in ("x", "y", "z"):
            return np.eye(3)["xyz".index(axis)] * (-1 if "-" in up else 1) + 0.0
        vector = np.array(up.replace(",", " ").split() if isinstance(up, str) else up, np.float64).reshape(3)
        if 0 < (length := np.linalg.norm(vector)) < np.inf:
            return vector / length
    except (ValueError, TypeError):
        pass
    raise ScanError(f"up must be auto, an axis such as z or -y, or three numbers such as 0,0,1; got {up!r}")


def parse_units(units: str) -> str:
    if (name := str(units).strip().lower()) not in METRES_PER_UNIT:
        raise ScanError(f"units must be auto or one of {', '.join(METRES_PER_UNIT)}; got {units!r}")
    return name


def turn_about_z(angle: float) -> np.ndarray:
    cos, sin = np.cos(angle), np.sin(angle)
    return np.array([[cos, -sin, 0], [sin, cos, 0], [0, 0, 1]])


def upright(up: np.ndarray) -> np.ndarray:
    """A (3, 3) rotation that takes the unit vector `up` to z, and leaves x as it is where it can."""
    x = np.eye(3)[0 if abs(up[0]) < 0.8 else 1]
    x = x - up * (x @ up)
    x /= np.linalg.norm(x)
    return np.stack([x, np.cross(up, x), up])


def wall_heading(normals: np.ndarray) -> float:
    """The angle in plan, within ±45 degrees, that most upright surfaces are square to. `normals` is (N, 3)."""
    sideways = normals[np.abs(normals[:, 2]) < 0.3]
    quadrupled = 4 * np.arctan2(sideways[:, 1], sideways[:, 0])  # makes the four walls of a room agree
    cos, sin = np.cos(quadrupled), np.sin(quadrupled)
    angle = np.arctan2(sin.sum(), cos.sum())
    for _ in range(3):  # from the mean to the nearest mode, which slanted furniture does not pull
        weights = np.exp(6 * (cos * np.float32(np.cos(angle)) + sin * np.float32(np.sin(angle)) - 1))
        angle = np.arctan2(weights @ sin, weights @ cos)
    return float(angle / 4)


def floor_level(heights: np.ndarray, normals: np.ndarray) -> float:
    """The height of the lowest sizeable level surface, or of the lowest points if no floor was scanned."""
    bottom = float(np.quantile(heights, 0.01))
    level = heights[(np.abs(normals[:, 2]) > 0.9) & (heights > bottom - 0.1) & (heights < bottom + 0.3)]
    return float(np.median(level)) if len(level) > 0.01 * len(heights) else bottom
