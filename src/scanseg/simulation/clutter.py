"""Generated things of no class, so varied that a model cannot learn them by heart."""

from itertools import pairwise

import numpy as np

from scanseg.simulation import colours
from scanseg.simulation.pieces import CLUTTER, Piece, about, block, crumpled, cushion, cylinder, lathe, weld

Random = np.random.Generator


def oddment(rng: Random, size: np.ndarray) -> Piece:
    """A few solids stuck together, about `size` across."""
    solids, colour = [], colours.anything(rng)
    for index in range(rng.integers(1, 5)):
        width, depth, height = size * (rng.uniform(0.25, 0.9, 3) if index else [1, 1, rng.uniform(0.3, 1)])
        colour, shape = colours.anything(rng) if rng.random() < 0.4 else colour, rng.random()
        if shape < 0.45:
            solid = block(about(width), about(depth), (0, height), colour)
        elif shape < 0.7:
            solid = crumpled(rng, cushion(about(width), about(depth), (0, height), colour, rng.uniform(2, 5)), 0.012)
        else:
            profile = [(0, 0), *zip(rng.uniform(0.15, 0.5, 4), np.linspace(0, height, 4)), (0, height * 0.9)]
            solid = lathe(profile, colour).scaled(width, width, 1)
        place = rng.uniform([-0.3, -0.3, 0], [0.3, 0.3, 0.6]) * size * (index > 0)
        solids.append(solid.leaned(rng.normal(0, 0.25) * (index > 0)).turned(rng.normal(0, 0.3)).moved(*place))
    return weld(CLUTTER, solids).grounded()


def plant(rng: Random, height: float) -> Piece:
    radius, count = 0.06 + 0.09 * height, int(60 + 120 * height)
    crown = np.array([0.12 + 0.16 * height] * 2 + [0.35 * height])
    middles = rng.normal(0, 0.5, (count, 1, 3)).clip(-1, 1) * crown + [0, 0, 0.65 * height]
    leaves = middles + rng.normal(0, rng.uniform(0.025, 0.05), (count, 3, 3))
    green = rng.uniform(40, 130) * np.array([0.7, 1, 0.5]) * rng.uniform(0.7, 1.3, (count, 1))
    return weld("plant", [cylinder(radius, (0, 0.3 * height), colours.anything(rng)), Piece.of(leaves, green)])


def small_thing(rng: Random) -> Piece:
    kind = rng.random()
    if kind < 0.08:
        return plant(rng, rng.uniform(0.2, 0.55))
    if kind < 0.3:  # papers, books or a keyboard
        return oddment(rng, rng.uniform([0.18, 0.14, 0.01], [0.45, 0.3, 0.07]))
    return oddment(rng, rng.uniform([0.08, 0.08, 0.08], [0.42, 0.34, 0.4]))


def floor_thing(rng: Random) -> Piece:
    kind = rng.random()
    if kind < 0.12:
        return plant(rng, rng.uniform(0.6, 1.6))
    if kind < 0.3:  # a stack of cartons
        heights, boxes = np.cumsum([0, *rng.uniform(0.15, 0.4, rng.integers(1, 4))]), []
        for bottom, top in pairwise(heights):
            width, depth = rng.uniform([0.28, 0.25], [0.6, 0.45])
            boxes.append(
                block(about(width), about(depth), (bottom, top), colours.finish(rng)).turned(rng.normal(0, 0.15))
            )
        return weld(CLUTTER, boxes)
    if kind < 0.45:  # something that leans on a wall
        return oddment(rng, rng.uniform([0.2, 0.06, 0.6], [0.8, 0.2, 1.5])).leaned(rng.uniform(0, 0.2)).grounded()
    return oddment(rng, rng.uniform([0.15, 0.15, 0.12], [0.7, 0.55, rng.choice([0.5, 1.3])]))


def wall_shelf(rng: Random) -> Piece:
    """A board or two, with things on them."""
    width, depth, height = rng.uniform([0.5, 0.15, 1.05], [1.8, 0.32, 1.7])
    colour, parts = colours.finish(rng), []
    for z in height + 0.35 * np.arange(rng.integers(1, 3)):
        parts.append(block(about(width), (-depth, 0), (z - 0.03, z), colour))
        for x in rng.uniform(*about(width - 0.2), rng.poisson(3 * width)):
            parts.append(oddment(rng, rng.uniform(0.08, [0.3, depth, 0.3])).moved(x, -depth / 2, z))
    return weld(CLUTTER, parts)
