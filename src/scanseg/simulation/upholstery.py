"""Generated soft things: sofas, armchairs, beds, curtains and heaps."""

import numpy as np

from scanseg.simulation import colours
from scanseg.simulation.pieces import CLUTTER, Piece, about, block, crumpled, cushion, group, sheet, weld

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


def _framed_settee(rng: Random, label: str, seats: int) -> Piece:
    """Cushions between wooden or steel ends, as waiting rooms and halls of residence have."""
    seat, depth, sit, back, arm = rng.uniform([0.52, 0.6, 0.4, 0.7, 0.54], [0.66, 0.85, 0.48, 0.9, 0.68])
    colour, wood, bar, pad = colours.fabric(rng), colours.finish(rng), rng.uniform(0.03, 0.09), rng.uniform(0.08, 0.2)
    end = [block(about(bar), about(bar, y), (0, arm), wood) for y in (bar / 2 - depth, -bar / 2)]
    end.append(block(about(bar), (-depth, 0), (rng.choice([arm - 0.04, arm - 0.04, 0.08]), arm), wood))
    parts = [group(end).moved(x) for x in about(seats * seat + bar)]
    parts.append(block(about(seats * seat), (-depth, 0), (sit - pad - 0.07, sit - pad), wood))
    for x in (np.arange(seats) - (seats - 1) / 2) * seat:
        parts.append(cushion(about(seat, x), (-depth, -0.08), (sit - pad, sit), colour, 8))
        rest = cushion(about(seat, x), about(pad), (0, back - sit + 0.04), colour, 8)
        parts.append(rest.leaned(0.2).moved(0, -0.08 - pad / 2, sit - 0.04))
    return weld(label, parts)


def sofa(rng: Random) -> Piece:
    return (_framed_settee if rng.random() < 0.25 else _settee)(rng, "sofa", int(rng.integers(2, 4)))


def corner_sofa(rng: Random) -> Piece:
    return _settee(rng, "sofa", int(rng.integers(3, 6)), corner=True)


def armchair(rng: Random) -> Piece:
    if rng.random() < 0.7:
        return (_framed_settee if rng.random() < 0.4 else _settee)(rng, "chair", 1)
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


def tall_bed(rng: Random) -> Piece:
    """A narrow bed on posts: raised over storage, or bunks."""
    (width, length), wood = rng.uniform([0.9, 1.95], [1.05, 2.15]), colours.finish(rng)
    levels = [rng.uniform(0.6, 1.0)] if rng.random() < 0.65 else [rng.uniform(0.35, 0.5), rng.uniform(1.3, 1.6)]
    top = levels[-1] + rng.uniform(0.05, 0.35)
    parts = [block(about(0.06, x), about(0.06, y), (0, top), wood) for x in about(width) for y in (-length, 0)]
    for z in np.linspace(0.25, top - 0.05, rng.integers(2, 6)):
        parts += [block(about(width), about(0.03, y), about(0.1, z), wood) for y in (-length, 0)]
    for z in levels:
        bedding = cushion(about(width + 0.04), (-length, 0), (z - rng.uniform(0.2, 0.35), z), colours.fabric(rng), 8)
        parts.append(crumpled(rng, bedding, rng.uniform(0.005, 0.03), 0.5))
    stored = [heap(rng).moved(rng.uniform(-0.3, 0.3), -y) for y in rng.uniform(0.3, 1.7, rng.integers(4))]
    return group([weld("bed", parts), *stored * (len(levels) == 1)])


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
