"""Generated showers and closets: stubs of wall with something between them. The wall behind is y = 0."""

import numpy as np

from scanseg.simulation import clutter, colours, upholstery
from scanseg.simulation.pieces import Piece, about, block, crumpled, cushion, group, weld

Random = np.random.Generator


def between_walls(rng: Random, inside: Piece, height: float) -> Piece:
    """With a wall at one side or both."""
    (left, front, _), (right, back, _) = inside.bounds
    paint, sides = colours.paint(rng), [(left - 0.1, left), (right, right + 0.1)][: rng.integers(1, 3)]
    walls = [block(x, (front + 0.04, back), (0, height), paint, "wall") for x in sides]
    return group([inside, *walls]).scaled(rng.choice([-1, 1]), 1, 1)


def shower(rng: Random, ceiling: float) -> Piece:
    width, depth, kerb = rng.uniform([0.75, 0.72, 0.03], [1.4, 1.0, 0.18])
    enamel, front = colours.paint(rng), about(0.08, 0.04 - depth)
    parts = [
        block(about(width), (-depth, 0), (0, 0.02), enamel, "floor"),
        block(about(width), front, (0, kerb), enamel),
    ]
    parts.append(block(about(0.08), (-0.25, 0), about(0.08, 1.95), colours.grey(rng)))
    if rng.random() < 0.7:
        parts.append(shower_curtain(rng, width).moved(0, -depth))
    else:
        bars = [block(about(0.04, x), front, (kerb, 1.9), enamel) for x in about(width - 0.04)]
        pane = block(about(width), about(0.008, 0.04 - depth), (kerb, 1.9), colours.glass(rng))
        parts.append(weld("door", [pane, block(about(width), front, (1.86, 1.9), enamel), *bars]))
    return between_walls(rng, group(parts), ceiling)


def shower_curtain(rng: Random, span: float) -> Piece:
    """Drawn part of the way along its rod."""
    width, top = span * min(1, rng.uniform(0.2, 1.2)), rng.uniform(1.8, 2.05)
    cloth = upholstery.curtain(rng, width, rng.uniform(0.1, 0.5), top, "shower curtain").moved((span - width) / 2)
    return group([cloth, block(about(span), about(0.03), about(0.03, top + 0.02), colours.grey(rng))])


def closet(rng: Random, ceiling: float) -> Piece:
    width, depth, rail = rng.uniform([0.8, 0.55, 1.5], [2.2, 0.75, 1.8])
    paint, fullness = colours.paint(rng), rng.random()
    parts = [block(about(width), (-0.4, 0), about(0.03, rail + 0.08), paint, "shelf")]
    for x in np.arange(0.1 - width / 2, width / 2 - 0.1, 0.09):
        if rng.random() < fullness:
            coat = cushion(about(0.09, x), (-0.52, -0.04), (rail - rng.uniform(0.6, 1.2), rail), colours.fabric(rng), 4)
            parts.append(crumpled(rng, coat, 0.015))
    for z in 0, rail + 0.1:
        for x in rng.uniform(*about(width - 0.4), rng.poisson(2 * width * fullness)):
            parts.append(clutter.oddment(rng, rng.uniform(0.15, [0.4, 0.35, 0.25])).moved(x, -0.22, z))
    parts.append(block(about(width), (-depth, 0.1 - depth), (2.05, ceiling), paint, "wall"))
    if rng.random() < 0.55:  # a sliding door
        leaf = (-width / 2, width * rng.uniform(-0.1, 0.45)), about(0.04, 0.03 - depth), (0.02, 2.05)
        parts.append(block(*leaf, colours.finish(rng), "door"))
    return between_walls(rng, group(parts), ceiling)
