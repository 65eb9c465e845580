"""The colour that a scanned point gets: its material's pattern, the light, and shadows."""

from typing import Any

import numpy as np

from scanseg.geometry.neighbours import neighbour_mean
from scanseg.geometry.noise import ripple
from scanseg.simulation.pieces import Piece


def patterned(rng: np.random.Generator, xyz: np.ndarray, world: Piece, triangle: np.ndarray) -> np.ndarray:
    """(N, 3) albedo. Some things are plain; others have grain, prints or wear, each to its own degree."""
    part, strengths = world.part[triangle], rng.exponential(rng.uniform(0.02, 0.16), (len(world.labels), 3))
    strengths[np.isin(world.labels, ["wall", "ceiling"])] *= 0.4
    apart = xyz + part[:, None].astype(np.float32)  # so that no pattern runs on from one object to the next
    waves = np.concatenate([ripple(rng, apart, wavelength) for wavelength in (0.1, 0.3, 0.8)], 1)
    shade = np.einsum("ij,ij->i", waves, strengths.clip(max=0.35).astype(np.float32)[part])[:, None]
    tint = np.float32(0.3) * strengths[part, :1].astype(np.float32) * ripple(rng, apart, 0.4, 3)
    return world.rgba[triangle, :3] * np.exp(shade + tint)


def lit(rng: np.random.Generator, xyz: np.ndarray, albedo: np.ndarray, facing: np.ndarray) -> np.ndarray:
    lamp = (rng.normal(0, 0.08, 3) + np.array([0, 0, 0.1])).astype(np.float32)
    light = (
        0.9 + (facing @ lamp)[:, None] + 0.1 * ripple(rng, xyz, 2.5) + rng.uniform(0.01, 0.07) * ripple(rng, xyz, 0.25)
    )
    cast = np.exp(
        rng.normal(-0.1, 0.2) + rng.normal(0.04, 0.08) * np.array([1, 0, -1.5])
    )  # exposure; warm or cold light
    return albedo * light.astype(np.float32) * cast.astype(np.float32)


def shade(
    rng: np.random.Generator, caster: Any, xyz: np.ndarray, facing: np.ndarray, neighbours: np.ndarray
) -> np.ndarray:
    """(N, 1) the share of light that is left under tables, inside shelves and in corners. One ray a point, smoothed."""
    directions = (
        facing + np.array([0, 0, 0.6], np.float32) + np.float32(0.5) * rng.standard_normal(xyz.shape, np.float32)
    )
    directions /= np.linalg.norm(directions, axis=1, keepdims=True)
    free = caster.run((xyz + 0.03 * facing).astype(np.float32), directions, output=True)["tfar"]
    blocked = np.exp(-free[:, None] / np.float32(rng.uniform(0.3, 0.8)))
    for _ in range(3):
        blocked = neighbour_mean(blocked, neighbours)
    return np.float32(1.1) - np.float32(rng.uniform(0.1, 0.9)) * blocked
