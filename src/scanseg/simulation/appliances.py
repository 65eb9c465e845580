"""Generated machines. Most are boxes of a cabinet's size, and must be told from one by their details."""

import numpy as np

from scanseg.simulation import colours
from scanseg.simulation.pieces import CLUTTER, Piece, about, block, cushion, cylinder, lathe, weld

Random = np.random.Generator


def refrigerator(rng: Random) -> Piece:
    small = rng.random() < 0.25
    low, high = ([0.45, 0.45, 0.6], [0.58, 0.58, 0.9]) if small else ([0.58, 0.62, 1.5], [0.92, 0.8, 1.95])
    width, depth, height = rng.uniform(low, high)
    colour = colours.enamel(rng)
    split = height * (0.98 if small else rng.choice([0.35, 0.68]))
    parts = [block(about(width), (-depth + 0.06, 0), (0.02, height), colour)]
    for door in (0.06, split - 0.01), (split + 0.01, height):
        parts.append(block(about(width), (-depth, -depth + 0.055), door, colour))
    handle = about(0.03, rng.choice([-0.42, 0, 0.42]) * width), (-depth - rng.uniform(0, 0.06), -depth)
    parts.append(block(*handle, about(height * 0.4, height * 0.6), colours.grey(rng)))
    for x, z in rng.uniform([-0.3, 0.5], [0.3, 0.9], (rng.integers(5), 2)) * [width, height]:
        parts.append(block(about(0.14, x), (-depth - 0.003, -depth), about(0.16, z), colours.fabric(rng)))
    return weld("refrigerator", parts)


def stove(rng: Random) -> Piece:
    width, depth, height = rng.uniform([0.52, 0.58, 0.86], [0.8, 0.68, 0.94])
    colour, dark = colours.enamel(rng), colours.grey(rng) * 0.25
    parts = [block(about(width), (-depth, 0), (0.03, height), colour), hob(rng, width, depth).moved(z=height)]
    parts.append(block(about(width * 0.7), (-depth - 0.004, -depth), (0.35, 0.62), dark))
    parts.append(block(about(width * 0.85), (-depth - 0.05, -depth), about(0.03, height - 0.17), colour))
    if rng.random() < 0.6:
        parts.append(block(about(width), (-0.08, 0), (height, height + rng.uniform(0.1, 0.28)), colour))
    return weld("stove", parts)


def hob(rng: Random, width: float, depth: float) -> Piece:
    ring = cylinder(rng.uniform(0.07, 0.11), (0, rng.uniform(0.004, 0.04)), colours.grey(rng) * 0.2)
    return weld(CLUTTER, [ring.moved(x, y) for x in about(width / 2) for y in about(depth * 0.45, -depth / 2)])


def washer(rng: Random) -> Piece:
    (width, depth, height), colour = rng.uniform([0.58, 0.56, 0.84], [0.72, 0.74, 1.05]), colours.enamel(rng)
    parts = [cushion(about(width), (-depth, 0), (0, height), colour, 30)]
    if rng.random() < 0.6:
        port = lathe([(0.24, 0), (0.23, 0.05), (0.16, 0.05), (0, 0.01)], colours.grey(rng) * 0.5)
        parts.append(port.leaned(-np.pi / 2).moved(0, -depth, height * 0.55))
    else:
        parts.append(block(about(width), (-0.15, 0), (height, height + 0.15), colour))
    return weld("otherfurniture", parts)


def copier(rng: Random) -> Piece:
    """Tiers of trays, a bay for the output, and a lid."""
    (width, depth), colour, parts, z = rng.uniform([0.5, 0.5], [0.95, 0.75]), colours.enamel(rng), [], 0.04
    for height, share in zip(rng.uniform([0.45, 0.1, 0.1, 0.04], [0.8, 0.22, 0.18, 0.14]), (1, 0.4, 1, 0.7)):
        right = -width / 2 + width * share * rng.uniform(0.9, 1.1)
        parts.append(block((-width / 2, right), (-depth, 0), (z, z + height), colour * rng.uniform(0.4, 1)))
        z += height
    parts.append(block(about(0.3, rng.uniform(-0.2, 0.2)), (-depth - 0.12, -depth), about(0.05, z - 0.15), colour / 3))
    return weld("copier", parts)


def computer(rng: Random) -> Piece:
    width, depth, height = rng.uniform([0.15, 0.35, 0.33], [0.23, 0.5, 0.52])
    return block(about(width), about(depth), (0, height), colours.grey(rng) * rng.choice([0.25, 1]))
