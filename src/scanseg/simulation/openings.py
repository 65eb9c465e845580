"""Cutting doors and windows into a room's walls, with what hangs and stands at them."""

import numpy as np

from scanseg.simulation import clutter, fittings, upholstery
from scanseg.simulation.arrangements import Arranger
from scanseg.simulation.pieces import Piece, about, group, weld
from scanseg.simulation.room import Room, Wall


def _cut_opening(room: Room, width: float, z: tuple[float, float], cornered: float = 0) -> tuple[Wall, float] | None:
    """The higher `cornered`, the likelier the opening is at a wall's end."""
    for _ in range(10):
        if wall := room.random_wall(width + 0.25):
            share = np.clip(room.rng.uniform(-cornered, 1 + cornered), 0, 1)
            along = width / 2 + 0.1 + (wall.length - width - 0.2) * share
            if wall.has_room_for(about(width, along)):
                wall.openings.append((about(width, along), z))
                return wall, along
    return None


def add_door(room: Room, make: Arranger) -> None:
    rng = room.rng
    width, height = rng.uniform(0.68, 1.0) if rng.random() < 0.85 else rng.uniform(1.2, 1.9), rng.uniform(1.92, 2.25)
    if place := _cut_opening(room, width, (0, height), 0.4):
        wall, along = place
        swing = [0.0, None, min(1.57, rng.uniform(0.1, 2.4)), -rng.uniform(0.1, 1.6)][
            rng.choice(4, p=[0.52, 0.13, 0.24, 0.11])
        ]
        style, step = rng.integers(1 << 32), rng.choice([-1, 1]) * (width + rng.uniform(0.13, 0.3))
        model = make.pick("door_leaf")
        while True:  # closets and corridors have rows of like doors
            leaf = fittings.door(np.random.default_rng(style), width, height, room.thickness, swing, model)
            coat = upholstery.hanging_cloth(rng) if swing == 0 and rng.random() < 0.1 else None
            room.pieces.append(wall.mount(group([leaf, coat]), along))
            room.keep_clear(wall, about(width + 0.15, along), 0.7 if swing else 0.3, (0, height))
            along, swing = along + step, 0.0
            if rng.random() > 0.3 or not wall.has_room_for(about(width, along)):
                break
            wall.openings.append((about(width, along), (0, height)))


def add_window(room: Room, make: Arranger) -> None:
    rng = room.rng
    width = rng.uniform(0.5, rng.choice([1.5, 3.2]))
    sill = rng.choice([rng.uniform(0.7, 1.15), rng.uniform(0.1, 0.6), rng.uniform(1.3, 1.7)], p=[0.75, 0.13, 0.12])
    z = (sill, min(room.height - 0.1, rng.uniform(max(1.85, sill + 0.45), 2.6)))
    if not (place := _cut_opening(room, width, z)):
        return
    wall, along = place
    parts: list[Piece] = [fittings.window(rng, width, z, room.thickness, make.pick("window_frame"))]
    for x in rng.uniform(*about(width - 0.2), rng.poisson(width * make.untidiness) * (rng.random() < 0.4)):
        thing = clutter.plant(rng, rng.uniform(0.25, 0.6)) if rng.random() < 0.4 else clutter.small_thing(rng)
        parts.append(thing.moved(x, -0.03, sill))
    if rng.random() < 0.26:
        span = min(width + rng.uniform(0.3, 1.6), 2 * along, 2 * (wall.length - along))
        drop = (rng.choice([0.04, max(0.04, sill - 0.15)]), min(room.height - 0.03, z[1] + 0.2))
        drawn = rng.random() < 0.55
        panel = span if drawn else span * rng.uniform(0.15, 0.35)
        cloth = upholstery.curtain(rng, panel, *drop)
        parts += [cloth.moved(x, -0.16) for x in ([0] if drawn else about(span - panel))]
        room.keep_clear(wall, about(span, along), 0.2, (max(drop[0], 1.0), drop[1]))
    elif rng.random() < 0.1:
        valance = upholstery.curtain(rng, width + 0.2, z[1] - rng.uniform(0.2, 0.5), min(room.height, z[1] + 0.12))
        parts.append(valance.moved(0, -0.12))
    if sill > 0.7 and rng.random() < 0.3:
        heater = weld("otherfurniture", [make.need("radiator")])
        room.put(heater, wall.spot(along, heater.size[1] / 2 + 0.03), wall.heading)
    room.keep_clear(wall, about(width + 0.1, along), 0.3, (max(sill, 0.9) + 0.15, z[1]))
    room.pieces.append(wall.mount(group(parts), along))
    step = rng.choice([-1, 1]) * (width + rng.uniform(0.2, 0.9))
    while len(parts) == 1 and rng.random() < 0.5 and wall.has_room_for(about(width, along := along + step)):
        wall.openings.append((about(width, along), z))
        room.keep_clear(wall, about(width + 0.1, along), 0.3, (max(sill, 0.9) + 0.15, z[1]))
        room.pieces.append(wall.mount(parts[0], along))
