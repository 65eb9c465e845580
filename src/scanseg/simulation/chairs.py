"""Generated chairs for tables and desks, and benches."""

import numpy as np

from scanseg.simulation import colours
from scanseg.simulation.casework import legs
from scanseg.simulation.pieces import Piece, about, block, cushion, cylinder, group, sheet, weld

Random = np.random.Generator


def office_chair(rng: Random) -> Piece:
    sit, frame, spin = rng.uniform(0.43, 0.55), colours.grey(rng) * 0.5, rng.uniform(0, 2)
    spoke = block((0, rng.uniform(0.28, 0.34)), about(0.05), (0.03, 0.1), frame)
    base = [cylinder(0.035, (0.08, sit - 0.04), frame), *(spoke.turned(spin + i * 2 * np.pi / 5) for i in range(5))]
    top = _shell(rng, sit) if rng.random() < 0.12 else _padded_top(rng, sit, frame, 0.72)
    return weld("chair", [*base, top, _arms(rng, sit, top.size[0], frame) if rng.random() < 0.72 else None])


def side_chair(rng: Random) -> Piece:
    sit, frame, leg, style = rng.uniform(0.43, 0.49), colours.finish(rng), rng.uniform(0.02, 0.05), rng.random()
    base = legs(0.44, 0.44, sit - 0.03, leg, frame)
    if rng.random() < 0.35:  # runners or stretchers
        height = rng.choice([0.02, 0.2])
        base = base[::2] if height < 0.1 and rng.random() < 0.4 else base  # a cantilever has no back legs
        base += [block(about(leg, x), about(0.44), about(leg, height), frame) for x in about(0.42)]
    top = (
        _shell(rng, sit)
        if style < 0.22
        else _wooden_top(rng, sit, frame)
        if style < 0.5
        else _padded_top(rng, sit, frame, 0.6)
    )
    return weld("chair", [*base, top, _arms(rng, sit, top.size[0], frame) if rng.random() < 0.33 else None])


def with_tablet(rng: Random, chair: Piece) -> Piece:
    """A lecture room's chair."""
    width, depth, height = rng.uniform([0.25, 0.28, 0.68], [0.55, 0.45, 0.76])
    right, front, colour = chair.bounds[1, 0] + 0.03, chair.bounds[0, 1], colours.finish(rng)
    tablet = block((right - width, right), about(depth, front), about(0.025, height), colour)
    return weld("chair", [chair, tablet, block((right - 0.08, right), (front, 0.15), about(0.03, height), colour)])


def bench(rng: Random) -> Piece:
    (width, depth, height), colour = rng.uniform([0.9, 0.28, 0.4], [2.2, 0.5, 0.5]), colours.finish(rng)
    parts = [
        block(about(0.05, x), about(depth), (0, height - 0.04), colour) for x in about(width * rng.uniform(0.7, 0.97))
    ]
    pad = colours.fabric(rng) if rng.random() < 0.5 else colour
    parts.append(cushion(about(width), about(depth), (height - rng.uniform(0.04, 0.14), height), pad, 12))
    if rng.random() < 0.35:
        parts.append(block(about(width), about(0.04, depth / 2), (height + rng.uniform(0, 0.2), height + 0.4), colour))
    return weld("otherfurniture", parts)


def _padded_top(rng: Random, sit: float, frame: np.ndarray, tallest: float) -> Piece:
    colour, width, thickness = colours.fabric(rng), rng.uniform(0.4, 0.58), rng.uniform(0.025, 0.12)
    z = rng.choice([0, rng.uniform(0.05, 0.2)]), rng.uniform(0.36, tallest)
    back = cushion(about(width * 0.95), about(thickness * 0.8), z, colour, rng.uniform(3, 8))
    back.triangles[..., 0] *= 1 - rng.uniform(-0.1, 0.45) * back.triangles[..., 2]  # narrows at the shoulders
    back.triangles[..., 1] -= rng.uniform(0, 1.2) * back.triangles[..., 0] ** 2  # wraps round the sitter
    parts = [block(about(0.035, x), about(0.03), (-0.05, 0.3), frame) for x in about(width * rng.choice([0.1, 0.85]))]
    if z[1] > 0.58 and rng.random() < 0.3:
        parts.append(cushion(about(0.28), (-0.07, 0.02), (z[1], z[1] + 0.16), colour, 4))
    seat = cushion(about(width), about(0.47), (sit - thickness, sit), colour, rng.uniform(3, 8))
    return group([seat, group([back, *parts]).leaned(rng.uniform(0.03, 0.25)).moved(0, 0.22, sit)])


def _wooden_top(rng: Random, sit: float, wood: np.ndarray) -> Piece:
    """Two stiles with rails or spindles between them."""
    width, height, rail = rng.uniform([0.38, 0.33, 0.04], [0.5, 0.6, 0.16])
    back = [block(about(0.04, x), about(0.035), (0, height), wood) for x in about(width - 0.04)]
    for top in np.linspace(height, 0.1, rng.integers(1, 4), endpoint=False):
        back.append(block(about(width), about(0.025), (top - rail, top), wood))
    count = rng.choice([0, 0, 1, 3, 5])
    for x in np.linspace(*about(width), count + 2)[1:-1]:
        back.append(block(about(0.12 / count, x), about(0.02), (0, height), wood))
    seat = block(
        about(width), about(0.44), (sit - rng.uniform(0.03, 0.09), sit), rng.choice([wood, colours.fabric(rng)])
    )
    return group([seat, group(back).leaned(rng.uniform(0.03, 0.2)).moved(0, 0.2, sit)])


def _shell(rng: Random, sit: float) -> Piece:
    """Seat and back moulded in one."""
    width, height, lean, dish = rng.uniform([0.42, 0.32, 0.04, 0], [0.58, 0.5, 0.14, 0.13])
    y = np.array([-0.23, -0.18, 0, 0.14, 0.2, 0.21 + lean / 2, 0.21 + lean * 0.9, 0.21 + lean])[:, None]
    z = np.array([-0.02, 0, -0.02, -0.01, 0.07, height / 2, height * 0.9, height])[:, None]
    breadth = np.array([0.85, 1, 1, 0.95, rng.uniform(0.7, 1), 0.95, 0.85, 0.6])[:, None]
    across, upright = np.linspace(-1, 1, 9), (z / 0.1).clip(0, 1)
    curl = dish * across**2
    grid = np.stack([across * breadth * width / 2, y - curl * upright, sit + z + curl * (1 - upright)], 2)
    return sheet(grid, colours.anything(rng))


def _arms(rng: Random, sit: float, width: float, colour: np.ndarray) -> Piece:
    rest, bar = sit + rng.uniform(0.17, 0.24), rng.uniform(0.035, 0.08)
    posts = [rng.uniform(-0.16, 0.05), 0.17][: rng.integers(1, 3)]
    arm = [block(about(0.03), about(0.04, y), (sit - 0.05, rest), colour) for y in posts]
    arm.append(block(about(bar), (-0.17, rng.uniform(0.08, 0.24)), (rest - 0.035, rest), colour))
    return group(group(arm).moved(x) for x in about(width + 0.05))
