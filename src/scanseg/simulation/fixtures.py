"""Generated parts of the building, which must not be taken for furniture. A wall's face is y = 0."""

import numpy as np

from scanseg.simulation import colours
from scanseg.simulation.pieces import CLUTTER, Piece, about, block, cylinder, group, weld

Random = np.random.Generator


def stairs(rng: Random, ceiling: float) -> Piece:
    """A flight that rises along x."""
    tread, rise, width = rng.uniform([0.25, 0.16, 0.8], [0.3, 0.2, 1.2])
    colour, solid, steps = colours.finish(rng), rng.random() < 0.6, []
    for step in range(min(int(rng.integers(3, 12)), int((ceiling - 1) / rise))):
        z = (0 if solid else (step + 0.7) * rise, (step + 1) * rise)
        steps.append(block((step * tread, (step + 1) * tread), (-width, 0), z, colour))
    slope = np.array([[1, 0, 0], [0, 1, 0], [rise / tread, 0, 1]])
    return weld("stairs", [*steps, railing(rng, len(steps) * tread).transformed(slope).moved(0, -width)])


def railing(rng: Random, length: float) -> Piece:
    colour, height = colours.finish(rng), rng.uniform(0.85, 1.1)
    places = np.linspace(0, length, int(length / rng.choice([0.13, 0.9])) + 2)
    posts = [block(about(0.03, x), about(0.03), (0, height), colour) for x in places]
    return weld("railing", [*posts, block((0, length), about(0.06), about(0.05, height), colour)])


def column(rng: Random, ceiling: float) -> Piece:
    width, colour = rng.uniform(0.2, 0.65), colours.paint(rng)
    square = block(about(width), about(width), (0, ceiling), colour)
    return weld("wall", [cylinder(width / 2, (0, ceiling), colour) if rng.random() < 0.5 else square])


def pipe(rng: Random, ceiling: float) -> Piece:
    """Upright, or along a wall as a duct or rail."""
    radius, colour = rng.uniform(0.02, 0.09), colours.enamel(rng)
    if rng.random() < 0.5:
        return cylinder(radius, (0, ceiling), colour)
    height = rng.choice([rng.uniform(0.1, 1.1), ceiling - 0.2])
    return cylinder(radius, (0, rng.uniform(0.6, 3)), colour).leaned(np.pi / 2).turned(np.pi / 2).moved(z=height)


def partition(rng: Random) -> Piece:
    """A stub of wall, a screen or a half wall, running out from y = 0."""
    length, thickness, height = rng.uniform([0.5, 0.04, 0.9], [1.8, 0.16, 2.3])
    colour = colours.paint(rng) if rng.random() < 0.6 else colours.fabric(rng)
    return block(about(thickness), (-length, 0), (0, height), colour, "wall")


def stall(rng: Random, toilet: Piece | None) -> Piece:
    width, depth, lift, top = rng.uniform([0.85, 1.35, 0.1, 1.75], [1.1, 1.65, 0.32, 2.05])
    colour = colours.finish(rng)
    sides = [block(about(0.03, x), (-depth, 0), (lift, top), colour) for x in about(width)]
    posts = [block(about(0.14, x), about(0.03, -depth), (0, top), colour) for x in about(width - 0.14)]
    door = block((0, width - 0.28), about(0.03), (lift, top), colour, "door").turned(rng.uniform(-1.5, 1.5))
    seat = toilet and toilet.moved(0, -toilet.bounds[1, 1])
    return group([weld(CLUTTER, sides + posts), door.moved(0.14 - width / 2, -depth), seat])


def fireplace(rng: Random) -> Piece:
    (width, depth, height), colour = rng.uniform([1.1, 0.12, 1.0], [1.8, 0.45, 1.4]), colours.finish(rng)
    parts = [block(about(width / 4, x), (-depth, 0), (0, height), colour) for x in about(width * 0.75)]
    parts.append(block(about(width), (-depth, 0), (height * 0.65, height), colour))
    parts.append(block(about(width / 2), (-0.02, 0), (0, height * 0.65), colours.grey(rng) * 0.2))
    parts.append(block(about(width + 0.15), (-depth - 0.08, 0), (height, height + 0.06), colours.finish(rng)))
    parts.append(block(about(width), (-depth - 0.35, 0), (0, rng.choice([0.02, 0.25])), colour))
    return weld("fireplace", parts)
