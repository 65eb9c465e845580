"""The upright box round an object."""

from collections.abc import Callable

import numpy as np

from scanseg.geometry.frame import Frame, turn_about_z
from scanseg.objects import Box

MOST_POINTS = 1500  # that the heading is fitted to; the size always comes from all of them
CHUNK = 1 << 18


def fit_box(rows: np.ndarray, places: Callable[[np.ndarray], np.ndarray], frame: Frame) -> Box:
    """The box of least area in plan round some rows, whose (n, 3) `places` are in the scan's own coordinates."""
    sample = places(rows[:: 1 + len(rows) // MOST_POINTS])
    plan, heading = (frame.rotation[:2] @ (sample - frame.origin).T).astype(np.float32), 0.0
    for step in np.radians([3, 0.2]):
        angles = heading + step * np.arange(-15, 15)
        sides = np.append(angles, angles + np.pi / 2)
        widths = np.ptp(np.stack([np.cos(sides), np.sin(sides)], 1, dtype=np.float32) @ plan, axis=1)
        heading = angles[widths.reshape(2, -1).prod(0).argmin()]
    rotation, low, high = frame.rotation.T @ turn_about_z(heading), np.full(3, np.inf), np.full(3, -np.inf)
    for start in range(0, len(rows), CHUNK):
        along = rotation.T @ (places(rows[start : start + CHUNK]) - frame.origin).T
        low, high = np.minimum(low, along.min(1)), np.maximum(high, along.max(1))
    centre, size = frame.origin + rotation @ (low + high) / 2, high - low
    if size[0] < size[1]:
        return Box(centre, size[[1, 0, 2]], rotation[:, [1, 0, 2]] * [1, -1, 1])
    return Box(centre, size, rotation)
