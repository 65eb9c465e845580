"""Smooth random fields, for simulated and augmented scans."""

import numpy as np


def ripple(rng: np.random.Generator, xyz: np.ndarray, wavelength: float, channels: int = 1) -> np.ndarray:
    """(..., channels) smooth noise of unit variance at (..., 3) points."""
    waves = rng.normal(0, 2 * np.pi / wavelength / np.sqrt(3), (3, 8)).astype(np.float32)
    phases = rng.uniform(0, 2 * np.pi, 8).astype(np.float32)
    return np.sin(xyz.astype(np.float32) @ waves + phases) @ rng.normal(0, 0.5, (8, channels)).astype(np.float32)
