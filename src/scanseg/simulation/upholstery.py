"""Generated soft things: sofas, chairs, beds, curtains and heaps."""

import numpy as np

from scanseg.simulation import colours
from scanseg.simulation.pieces import CLUTTER, Piece, about, block, crumpled, cushion, cylinder, group, sheet, weld

Random = np.random.Generator


def _settee(rng: Random, label: str, seats: int, corner: bool = False) -> Piece:
    colour, squareness = colours.fabric(rng), rng.uniform(3.5, 10)
    seat, depth, arm, sit, back = rng.uniform([0.5, 0.72, 0.08, 0.38, 0.68], [0.75, 1.0, 0.26, 0.5, 0.98])
    arm_height, lift, loose = rng.uniform(0.52, 0.7), rng.uniform(0, 0.14), rng.random() < 0.7

    def run(count: int, arm_sides: list[int]) -> Piece:
        width = count * seat
        parts = [cushion(about(width + 0.1), (-depth + 0.03, 0), (lift, sit - 0.08), colour, 12)]
        parts.append(cushion(about(width + arm), (-0.2, 0), (lift, back - 0.06 * loose), colour, squareness + 3))
        for x in (np.arange(count) - (count - 1) / 2) * seat:
            parts.append(cushion(about(seat * 1.05, x), (-depth, -0.15), (sit - 0.2, sit), colour, squareness))
            if loose:
                pad = cushion(about(seat * 1.03, x), about(0.2), (0, back - sit + 0.06), colour, squareness)
                parts.append(pad.leaned(0.22).moved(0, -0.3, sit - 0.04))
        for side in arm_sides:
            parts.append(
                cushion(about(arm, side * (width + arm) / 2), (-depth, 0), (lift, arm_height), colour, squareness)
            )
        return weld(label, parts)

    if not corner:
        return crumpled(rng, run(seats, [-1, 1] if rng.random() < 0.88 else []), 0.006)
    wing_seats = int(rng.integers(2, 5))
    wing = run(wing_seats, [1]).turned(-np.pi / 2).moved(seats * seat / 2 + 0.1, -wing_seats * seat / 2)
    if rng.random() < 0.35:
        wing = cushion(about(0.8, seats * seat / 2 - 0.35), (-1.6, -0.3), (lift, sit), colour, 10)
    return crumpled(rng, weld(label, [run(seats, [-1]), wing]), 0.006)


def sofa(rng: Random) -> Piece:
    return _settee(rng, "sofa", int(rng.integers(2, 4)))


def corner_sofa(rng: Random) -> Piece:
    return _settee(rng, "sofa", int(rng.integers(3, 6)), corner=True)


def armchair(rng: Random) -> Piece:
    if rng.random() < 0.55:
        return _settee(rng, "chair", 1)
    (radius, sit, back, lift), colour = rng.uniform([0.28, 0.4, 0.65, 0], [0.42, 0.48, 0.95, 0.3]), colours.fabric(rng)
    parts = [cushion(about(1.8 * radius), about(1.9 * radius), (lift, sit), colour, rng.uniform(3, 7))]
    for angle in np.linspace(-1, 1, 11) * rng.uniform(1.4, 2.2):  # a back that wraps round into arms
        top = back - (back - 0.6) * (angle / 2.2) ** 2
        parts.append(cushion(about(0.24), about(0.1, radius), (lift, top), colour, 8).turned(angle))
    parts += [
        block(about(0.04, x), about(0.04, y), (0, lift + 0.05), colour * 0.5) for x in about(0.45) for y in about(0.45)
    ]
    return weld("chair", parts)


def ottoman(rng: Random) -> Piece:
    width, depth, height = rng.uniform([0.4, 0.4, 0.33], [0.95, 0.7, 0.48])
    pad = cushion(about(width), about(depth), (0.02, height), colours.fabric(rng), rng.uniform(4, 12))
    return weld("otherfurniture", [pad])


def _chair_top(rng: Random, sit: float, frame: np.ndarray, tallest: float, arm_chance: float) -> list[Piece]:
    colour, width, thickness = colours.fabric(rng), rng.uniform(0.4, 0.58), rng.uniform(0.025, 0.12)
    gap = rng.choice([0, rng.uniform(0.05, 0.2)])
    back = cushion(
        about(width * 0.95), about(thickness * 0.8), (gap, rng.uniform(0.36, tallest)), colour, rng.uniform(3, 8)
    )
    back.triangles[..., 1] -= rng.uniform(0, 1.2) * back.triangles[..., 0] ** 2  # wraps round the sitter
    posts = [block(about(0.035, x), about(0.03), (-0.05, 0.3), frame) for x in about(width * rng.choice([0.1, 0.85]))]
    parts = [cushion(about(width), about(0.47), (sit - thickness, sit), colour, rng.uniform(3, 8))]
    parts.append(group([back, *posts]).leaned(rng.uniform(0.03, 0.25)).moved(0, 0.22, sit))
    if rng.random() < arm_chance:
        rest, post = sit + rng.uniform(0.17, 0.24), rng.uniform(-0.16, 0.05)
        for x in about(width + 0.05):
            parts.append(block(about(0.055, x), (-0.17, 0.2), (rest - 0.035, rest), frame))
            parts.append(block(about(0.03, x), about(0.04, post), (sit - 0.05, rest), frame))
    return parts


def office_chair(rng: Random) -> Piece:
    sit, frame, spin = rng.uniform(0.43, 0.55), colours.grey(rng) * 0.5, rng.uniform(0, 2)
    spoke = block((0, rng.uniform(0.28, 0.34)), about(0.05), (0.03, 0.1), frame)
    base = [cylinder(0.035, (0.08, sit - 0.04), frame), *(spoke.turned(spin + i * 2 * np.pi / 5) for i in range(5))]
    return weld("chair", base + _chair_top(rng, sit, frame, 0.72, 0.75))


def side_chair(rng: Random) -> Piece:
    sit, frame, leg = rng.uniform(0.43, 0.49), colours.finish(rng), rng.uniform(0.02, 0.045)
    legs = [block(about(leg, x), about(leg, y), (0, sit - 0.03), frame) for x in about(0.42) for y in about(0.42)]
    if rng.random() < 0.3:  # runners or stretchers
        legs += [block(about(leg, x), about(0.44), about(leg, rng.choice([0.02, 0.2])), frame) for x in about(0.42)]
    return weld("chair", legs + _chair_top(rng, sit, frame, 0.6, 0.35))


def bed(rng: Random) -> Piece:
    width, length, top = rng.choice([0.95, 1.0, 1.4, 1.6, 1.9]), rng.uniform(1.9, 2.15), rng.uniform(0.4, 0.8)
    frame, lift = colours.finish(rng), rng.choice([0, rng.uniform(0.1, top - 0.27)])
    parts = [block(about(width), (-length, 0), (lift, top - 0.2), frame)]
    parts.append(cushion(about(width), (-length, 0), (top - 0.27, top), colours.paint(rng), 10))
    for end, chance, rise in (0, 0.75, rng.uniform(0.15, 0.65)), (-length, 0.3, rng.uniform(-0.1, 0.25)):
        if rng.random() < chance:
            parts.append(block(about(width + 0.06), about(0.06, end), (0, top + rise), frame))
    hang = rng.uniform(0.1, top - 0.05)
    x, y = np.meshgrid(
        np.linspace(*about(width + 2 * hang), 30), np.linspace(-length - hang, rng.uniform(-0.7, -0.2), 30)
    )
    drop = np.hypot((np.abs(x) - width / 2).clip(0), (-y - length).clip(0))
    cover = np.stack([x.clip(*about(width + 0.08)), y.clip(-length - 0.04), (top + 0.05 - drop).clip(0.02)], 2)
    parts.append(crumpled(rng, sheet(cover, colours.fabric(rng)), rng.uniform(0.005, 0.05), rng.uniform(0.3, 0.8)))
    pillows = [pillow(rng).leaned(-rng.uniform(0, 0.9)).moved(x, -0.3, top) for x in about(width / 2 * (width > 1.2))]
    return group([weld("bed", parts), *pillows[: rng.integers(3)]])


def pillow(rng: Random) -> Piece:
    width, depth, height = rng.uniform([0.38, 0.35, 0.11], [0.65, 0.45, 0.2])
    return crumpled(rng, cushion(about(width), about(depth), (0, height), colours.fabric(rng), 3.2), 0.01)


def heap(rng: Random) -> Piece:
    """A bag, or clothes."""
    width, depth, height = rng.uniform([0.25, 0.2, 0.08], [0.6, 0.45, 0.45])
    lump = cushion(about(width), about(depth), (0, height), colours.fabric(rng), rng.uniform(2, 5))
    return crumpled(rng, lump, rng.uniform(0.01, 0.04), 0.3)


def hanging_cloth(rng: Random) -> Piece:
    """A towel or coat on a hook."""
    width, depth, length, top = rng.uniform([0.25, 0.05, 0.4, 1.2], [0.6, 0.22, 1.0, 1.85])
    return crumpled(rng, cushion(about(width), about(depth), (top - length, top), colours.fabric(rng), 4), 0.015)


def curtain(rng: Random, width: float, bottom: float, top: float, label: str = "curtain") -> Piece:
    x, z = np.meshgrid(np.linspace(*about(width), int(width / 0.025) + 2), np.linspace(bottom, top, 6))
    phase = np.cumsum(rng.uniform(0.3, 1.7, x.shape[1])) * 2 * np.pi * 0.025 / rng.uniform(0.12, 0.35)
    y = rng.uniform(0.015, 0.055) * np.sin(phase) * np.linspace(1, rng.uniform(0.4, 1), 6)[:, None]
    colour = colours.fabric(rng) if rng.random() < 0.65 else colours.paint(rng)
    shade = 1 + 0.12 * np.sin(phase[:-1])[None, :, None] * np.ones((5, 1, 1))
    return crumpled(rng, sheet(np.stack([x, y, z], 2), colour * shade, label), 0.012, 0.8)


def rug(rng: Random) -> Piece:
    width, depth = rng.uniform([0.8, 0.5], [2.8, 2.0])
    return block(about(width), about(depth), (0, rng.uniform(0.005, 0.02)), colours.fabric(rng), CLUTTER)
