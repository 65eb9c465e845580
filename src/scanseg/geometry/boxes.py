"""The upright box round an object."""

import numpy as np

from scanseg.geometry.frame import Frame, turn_about_z
from scanseg.objects import Box

MOST_POINTS = 1500  # that the heading is fitted to; the size always comes from all of them


def fit_box(xyz: np.ndarray, frame: Frame) -> Box:
    """The box of least area in plan round (n, 3) points in the scan's own coordinates."""
    local = frame.rotation @ (xyz - frame.origin).T
    plan, heading = local[:2, :: 1 + len(xyz) // MOST_POINTS].astype(np.float32), 0.0
    for step in np.radians([3, 0.2]):
        angles = heading + step * np.arange(-15, 15)
        cos, sin = np.cos(angles, dtype=np.float32)[:, None], np.sin(angles, dtype=np.float32)[:, None]
        heading = angles[
            (np.ptp(cos * plan[0] + sin * plan[1], axis=1) * np.ptp(cos * plan[1] - sin * plan[0], axis=1)).argmin()
        ]
    axes = turn_about_z(heading)
    if np.less(*np.ptp(axes.T[:2, :2] @ local[:2], axis=1)):
        axes = turn_about_z(heading + np.pi / 2)
    along = axes.T @ local
    low, high, rotation = along.min(1), along.max(1), frame.rotation.T @ axes
    return Box(frame.origin + rotation @ (low + high) / 2, high - low, rotation)
