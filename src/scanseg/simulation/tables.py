"""Generated tables and desks."""

import numpy as np

from scanseg.simulation import colours
from scanseg.simulation.casework import carcass, legs, shelves
from scanseg.simulation.pieces import CLUTTER, Colour, Piece, about, block, cushion, cylinder, lathe, weld

Random = np.random.Generator


def table(rng: Random, width: float, depth: float, height: float) -> Piece:
    colour, thickness = colours.finish(rng), rng.uniform(0.02, 0.07)
    frame, under = colour if rng.random() < 0.5 else colours.grey(rng), height - thickness
    rounded, low = rng.random() < (0.45 if width < 1.3 * depth else 0.15), height < 0.62
    if rng.random() < 0.22:  # as a smoothed mesh shows a top
        slab = (height - rng.uniform(0.05, 0.13), height)
        parts = [cushion(about(width), about(depth), slab, colour, rng.uniform(4, 10))]
    elif rounded:
        parts = [cylinder(0.5, (under, height), colour).scaled(width, depth if width > 1.3 * depth else width, 1)]
    else:
        parts = [block(about(width), about(depth), (under, height), colour)]
    inset = 0.7 if rounded else rng.uniform(0.8, 1)
    plan = about(width * inset), about(depth * inset)
    if rng.random() < (0.25 if low else 0.05):  # a chest or plinth
        body = block(*plan, (rng.choice([0, 0.08]), under), frame)
        along, across = rng.uniform(0.7, 1.3, 2).clip(max=1 / inset)
        parts.append(body.scaled(along, across, 1))
    elif rng.random() < (0.55 if rounded else 0.1):
        foot = lathe([(0.28, 0), (0.25, 0.03), (0.05, 0.07), (0.05, under)], frame)
        parts += [foot.moved(x) for x in ([0] if width < 1.5 else about(width * 0.55))]
    else:
        end = _end(rng, depth * inset, under, frame, 0.2)
        parts += [end.moved(x) for x in about(width * inset - 0.06)]
    if not rounded and rng.random() < 0.4:
        parts.append(block(*plan, (under - rng.uniform(0.05, 0.14), under), frame))
    if not rounded and rng.random() < 0.1:
        cloth = about(width + 0.03), about(depth + 0.03), (height * rng.uniform(0.2, 0.8), height + 0.005)
        parts.append(block(*cloth, colours.fabric(rng)))
    if rng.random() < (0.4 if low else 0.06):
        z = height * rng.uniform(0.15, 0.5)
        parts.append(block(*plan, (z - 0.025, z), colour))
        for x in rng.uniform(*about(width * inset - 0.25), rng.integers(4)):
            stack = (z, z + (under - z) * rng.uniform(0.1, 0.8))
            parts.append(block(about(0.25, x), about(depth * rng.uniform(0.4, 0.9)), stack, colours.anything(rng)))
    return weld("table", parts)


def _end(rng: Random, depth: float, height: float, colour: Colour, panel_chance: float) -> Piece:
    """What holds up one end of a top: a panel, a post on a foot, a loop, or two legs."""
    bar, style = rng.uniform(0.03, 0.08), rng.random()
    if rng.random() < panel_chance:
        return block(about(0.04), about(depth), (0, height), colour)
    foot, post = block(about(bar), about(depth), (0, bar), colour), block(about(bar), about(0.1), (0, height), colour)
    pair = legs(bar, depth, height, bar, colour)[:2]
    return weld(CLUTTER, [foot, post] if style < 0.15 else [foot, *pair] if style < 0.3 else pair)


def dining_table(rng: Random) -> Piece:
    depth, height = rng.uniform(0.6, 1.2), rng.uniform(0.68, 0.8) if rng.random() < 0.9 else rng.uniform(0.85, 1.1)
    return table(rng, depth * rng.choice([1, rng.uniform(1.3, 2.4)]), depth, height)


def meeting_table(rng: Random) -> Piece:
    return table(rng, *rng.uniform([1.6, 0.8, 0.71], [4.0, 1.5, 0.77]))


def coffee_table(rng: Random) -> Piece:
    return table(rng, *rng.uniform([0.6, 0.4, 0.28], [1.4, 0.85, 0.56]))


def side_table(rng: Random) -> Piece:
    return table(rng, *rng.uniform([0.38, 0.35, 0.42], [0.75, 0.65, 0.72]))


def desk(rng: Random) -> Piece:
    width, depth, height = rng.uniform([0.85, 0.48, 0.68], [rng.choice([1.4, 2.1]), 0.85, 0.84])
    colour, under = colours.finish(rng), height - rng.uniform(0.025, 0.07)
    frame = colour if rng.random() < 0.7 else colours.grey(rng)
    top, end = block(about(width), about(depth), (under, height), colour), _end(rng, depth - 0.04, under, frame, 0.55)
    parts = [top, *(end.moved(x) for x in about(width - rng.uniform(0.04, 0.15)))]
    for side in (-1, 1)[: rng.choice(3, p=[0.4, 0.45, 0.15] if width > 1.3 else [0.5, 0.5, 0])]:
        lift = rng.choice([0, 0, rng.uniform(0.1, 0.45)])
        size = (rng.uniform(0.28, 0.48), depth - 0.03, under - lift)
        pedestal = shelves(rng, size, colour, 0.5) if rng.random() < 0.3 else carcass(rng, CLUTTER, size, colour, 3)
        parts.append(pedestal.moved(side * (width - size[0] - 0.02) / 2, depth / 2, lift))
    if rng.random() < 0.45:
        parts.append(block(about(width), about(0.02, depth * 0.42), (rng.uniform(0, 0.45), under), colour))
    if rng.random() < 0.45:  # a drawer or keyboard tray
        tray = about(width * rng.uniform(0.5, 0.95)), (-depth / 2 - rng.choice([0, rng.uniform(0, 0.2)]), 0)
        parts.append(block(*tray, (height - rng.uniform(0.11, 0.18), height - rng.choice([0.02, 0.09])), colour))
    if rise := rng.choice([0, rng.uniform(0.08, 0.3), rng.uniform(0.45, 0.9)], p=[0.65, 0.2, 0.15]):
        parts.append(_hutch(rng, (width, rng.uniform(0.12, 0.32), rise), colour).moved(0, depth / 2, height))
    if width > 1.3 and rng.random() < 0.3:
        length, breadth = rng.uniform([0.6, 0.45], [1.3, 0.7])
        wing = [block(about(breadth), (-length, 0), (under, height), colour)]
        wing.append(_end(rng, breadth, under, frame, 0.6).turned(np.pi / 2).moved(0, 0.04 - length))
        parts.append(weld(CLUTTER, wing).moved((width - breadth) / 2, -depth / 2))
    return weld("desk", parts)


def _hutch(rng: Random, size: Colour, colour: Colour) -> Piece:
    """A board on two cheeks, a plain upstand, or shelves."""
    (width, depth, height), style = size, rng.random()
    if style < 0.4:
        return shelves(rng, size, colour, 0.4)
    cheeks = [block(about(0.03, x), (-depth, 0), (0, height), colour) for x in about(width - 0.03)]
    back = block(about(width), (-0.025, 0), (0, height), colour)
    board = block(about(width), (-depth, 0), about(0.03, height), colour)
    return weld(CLUTTER, [*cheeks, back if style < 0.8 else None, board if style > 0.55 else None])
