"""Whole furnished rooms of several kinds, some with a second room behind a door."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from scanseg.simulation import clutter, fittings, upholstery
from scanseg.simulation.arrangements import Arranger
from scanseg.simulation.furniture import Furniture
from scanseg.simulation.pieces import Piece, about, group, weld
from scanseg.simulation.room import Room, Wall, outline


def _living(room: Room, make: Arranger) -> None:
    for _ in range(1 + (room.rng.random() < 0.25)):
        for _ in range(3):
            seats = make.sofa_corner()
            if (room.rng.random() < 0.7 and room.put_at_wall(seats, 0)) or room.put_anywhere(seats, 0.9):
                break
    room.put_at_wall(make.television())
    if room.rng.random() < 0.45:
        room.put_at_wall(make.workplace(), 0)
    for _ in range(room.rng.integers(3)):
        room.put_anywhere(make.lived_on(make.need("armchair"), 2), 0.3)


def _bedroom(room: Room, make: Arranger) -> None:
    for _ in range(1 + (room.rng.random() < 0.25)):
        bed = make.bed_corner() if room.rng.random() < 0.7 else make.lived_on(make.need("bed")).turned(np.pi / 2)
        if not room.put_at_wall(bed, 0):
            room.put_at_wall(make.need("bed"), 0)
        if room.rng.random() < 0.75 and not room.put_at_wall(make.workplace(), 0):
            room.put_at_wall(make.workplace(), 0)


def _kitchen(room: Room, make: Arranger) -> None:
    for with_sink in (True, False)[: room.rng.integers(1, 3)]:
        for length in room.rng.uniform(2.4, 4.4) * np.array([1, 0.75, 0.55]):
            if room.put_at_wall(make.kitchen_run(length, with_sink), 0.6, 0.01):
                break
    if room.rng.random() < 0.5:
        room.put_at_wall(make.littered(make.need("refrigerator"), 3))
    island = make.bar() if room.rng.random() < 0.5 else make.peninsula()
    if room.rng.random() < 0.55 and not (room.rng.random() < 0.6 and room.put_at_wall(island.turned(np.pi / 2), 0, 0)):
        room.put_anywhere(island, 1)
    if room.rng.random() < 0.6:
        _dining(room, make)


def _dining(room: Room, make: Arranger) -> None:
    for _ in range(3):
        dinette = make.table_with_chairs("dining_table", "dining_chair")
        if room.rng.random() < 0.12 and room.put_at_wall(make.dining_nook(), 0):
            break
        if (
            (room.rng.random() < 0.3 and room.put_touching(dinette))
            or room.put_anywhere(dinette)
            or room.put_at_wall(dinette, 0)
        ):
            break


def _office(room: Room, make: Arranger) -> None:
    desk, chair = weld("desk", [make.need("desk", "desk", "desk", "dining_table")]), make.need("office_chair")
    for _ in range(1 + int(room.area / room.rng.uniform(4, 10))):
        desks = make.row([make.workplace(desk, chair) for _ in range(room.rng.choice([1, 1, 2]))], 0.02)
        if room.rng.random() < 0.75 and room.put_at_wall(desks, 0):
            continue
        facing = desks.turned(np.pi).moved(0, 2 * desks.bounds[1, 1] + 0.02)
        if not room.put_anywhere(group([desks, facing]) if room.rng.random() < 0.4 else desks, 1):
            room.put_at_wall(make.workplace(None, chair), 0)
    for _ in range(room.rng.integers(3)):
        room.put_anywhere(chair, 0)


def _meeting(room: Room, make: Arranger) -> None:
    chairs = room.rng.choice(["office_chair", "dining_chair"])
    for tables in ["meeting_table"] * 2 + ["dining_table"] * 5:
        if room.put_anywhere(make.table_with_chairs(tables, chairs), 0.95):
            break
    room.put_at_wall(make.row_of_chairs(), 0.1, 0.2)
    for _ in range(room.rng.poisson(0.25)):
        room.put_at_wall(make.stack_of_chairs(), 0, 0.15)


def _classroom(room: Room, make: Arranger) -> None:
    table, chair = make.need("dining_table", "dining_table", "desk"), make.need("dining_chair", "office_chair")
    width, depth, _ = table.size
    for x in np.arange(room.corners[:, 0].min() + 1.2, room.corners[:, 0].max(), width + room.rng.uniform(0.1, 0.9)):
        for y in np.arange(
            room.corners[:, 1].min() + 1.3, room.corners[:, 1].max(), depth + room.rng.uniform(0.9, 1.4)
        ):
            chairs = [make.seated(chair, seat, -depth / 2) for seat in (about(width / 2) if width > 1.2 else [0])]
            room.put(group([make.littered(table, 0.5), *chairs]), np.array([x, y]), room.rng.normal(0, 0.03))


def _lounge(room: Room, make: Arranger) -> None:
    for _ in range(room.rng.integers(1, 4)):
        room.put_at_wall(make.row_of_chairs() if room.rng.random() < 0.6 else make.sofa_corner(), 0.1, 0.2)
        room.put_anywhere(make.table_with_chairs("dining_table", room.rng.choice(["dining_chair", "armchair"])), 0.5)
    for _ in range(room.rng.integers(3)):
        room.put_at_wall(make.need("bookshelf"))


def _library(room: Room, make: Arranger) -> None:
    for _ in range(room.rng.integers(2, 5)):
        case = make.need("bookshelf")
        stack = weld("bookshelf", [make.row([case] * room.rng.integers(1, 4), 0)])
        if room.rng.random() < 0.5:
            room.put_at_wall(stack, 0.5)
        else:
            room.put_anywhere(weld("bookshelf", [stack, stack.turned(np.pi).moved(0, stack.size[1])]), 1)


def _bathroom(room: Room, make: Arranger) -> None:
    if room.rng.random() < 0.7:
        room.put_at_wall(make.bath(), 0.2, 0.01)
    room.put_at_wall(make.pick("toilet"), 0.3, 0.04)
    room.put_at_wall(make.vanity(), 0.3, 0.01)
    for _ in range(room.rng.integers(4)):
        room.put_at_wall(upholstery.hanging_cloth(room.rng), 0, 0)


@dataclass(frozen=True)
class Kind:
    share: float
    sides: tuple[float, float]  # the shortest and longest that a side can be
    uses: tuple[Callable[[Room, Arranger], None], ...]
    most_doors: int = 2
    storage: float = 1.0  # how readily it gets cabinets and shelves


KINDS = {
    "living room": Kind(3, (3.2, 5.8), (_living,)),
    "living and dining room": Kind(2, (4.2, 6.8), (_living, _dining), 3),
    "bedroom": Kind(3, (3.0, 5.4), (_bedroom,), 1),
    "kitchen": Kind(3, (2.8, 5.6), (_kitchen,), storage=0.4),
    "studio": Kind(1.5, (5.0, 7.5), (_bedroom, _kitchen, _living), 3),
    "office": Kind(3, (2.6, 6.0), (_office,), 1),
    "meeting room": Kind(2, (2.9, 6.2), (_meeting,), 1, 0.4),
    "classroom": Kind(0.6, (4.5, 7.0), (_classroom,), storage=0.4),
    "lounge": Kind(1.2, (3.5, 6.5), (_lounge,), storage=0.5),
    "library": Kind(0.6, (3.5, 6.5), (_library, _dining), storage=0.2),
    "bathroom": Kind(2, (1.7, 3.2), (_bathroom,), 1, 0.2),
    "hall": Kind(0.8, (1.5, 6.0), (), 5, 0.6),
}


def furnish(rng: np.random.Generator, furniture: Furniture, kind_name: str | None = None) -> list[Room]:
    """A furnished room, and perhaps a second one behind its first door."""
    shares = np.array([kind.share for kind in KINDS.values()])
    kind = KINDS[kind_name or rng.choice(list(KINDS), p=shares / shares.sum())]
    width, depth = rng.uniform(*kind.sides, 2)
    room = Room(rng, outline(rng, width, depth, min(width, depth) > 2.8), rng.uniform(2.35, rng.choice([2.8, 3.5])))
    rooms, make = [room], Arranger(rng, furniture)
    if rng.random() < 0.4 and (annex := _add_annex(room, make)):
        rooms.append(annex)
    _fill(room, make, kind, kind.most_doors - len(rooms) + 1)
    return rooms


def _add_annex(room: Room, make: Arranger) -> Room | None:
    rng = room.rng
    outer = [
        w for w in room.walls if w.length > 1.6 and ((room.corners - w.start) @ (w.spot(0, 1) - w.start) > -1e-6).all()
    ]
    if not outer:
        return None
    wall, kind = outer[rng.integers(len(outer))], KINDS[rng.choice(["bathroom", "bathroom", "hall", "hall", "bedroom"])]
    door_width, height = rng.uniform(0.7, 1.0), rng.uniform(1.95, 2.15)
    along = rng.uniform(0.7, wall.length - 0.7)
    width, depth = rng.uniform(kind.sides[0], min(kind.sides[1], 3.6), 2)
    left = along - rng.uniform(0.6, width - 0.6)
    near, far = -room.thickness, -room.thickness - depth
    corners = [wall.spot(left + width, near), wall.spot(left, near), wall.spot(left, far), wall.spot(left + width, far)]
    annex = Room(rng, np.array(corners), room.height)
    annex.thickness = room.thickness
    for side, its_wall, middle in (room, wall, along), (annex, annex.walls[0], left + width - along):
        its_wall.openings.append((about(door_width, middle), (0, height)))
        side.keep_clear(its_wall, about(door_width, middle), 0.7, (0, height))
    swing = None if rng.random() < 0.3 else rng.choice([-1, 1]) * rng.uniform(1.1, 1.7)
    room.pieces.append(wall.mount(fittings.door(rng, door_width, height, room.thickness, swing), along))
    _fill(annex, make, kind, min(2, kind.most_doors - 1))
    return annex


def _fill(room: Room, make: Arranger, kind: Kind, most_doors: int) -> None:
    rng, roominess = room.rng, room.area / 15
    for _ in range(rng.integers(1, most_doors + 1) if most_doors else 0):
        _add_door(room, make)
    for _ in range(rng.poisson(min(1.6, 0.5 + roominess * 0.7))):
        _add_window(room, make)
    own = make.furniture.own_classes
    for name in rng.choice(own, rng.integers(2, 4 + min(len(own), 4) + int(roominess))) if own else []:
        piece = make.pick(f"own {name}")
        if not ((rng.random() < 0.4 or (piece and piece.bounds[0, 2] > 0.1)) and room.put_at_wall(piece)):
            room.put_anywhere(piece, 0.4)
    for _ in range(rng.poisson(0.35 * roominess)):
        room.put_at_wall(make.pier(room.height), 0, 0)
    for use in kind.uses:
        use(room, make)
    for _ in range(rng.poisson(kind.storage * (1 + roominess))):
        role = rng.choice(
            ["cabinet", "bookshelf", "wall_unit", "other_furniture", "side_table"], p=[0.36, 0.2, 0.22, 0.14, 0.08]
        )
        if piece := make.pick(role):
            piece, way = make.littered(piece, 5), rng.random()
            if not ((way < 0.12 and room.put_across_corner(piece)) or (way > 0.6 and room.put_touching(piece))):
                room.put_at_wall(piece, 0.3, 0.03)
    if rng.random() < 0.05 * kind.storage:
        room.put_at_wall(make.littered(make.need("refrigerator"), 4))
    for _ in range(rng.poisson(0.12 * roominess)):
        room.put_at_wall(make.wall_table(), 0.2)
    if rng.random() < 0.15 * kind.storage:
        room.put_touching(make.bar())
    for _ in range(rng.poisson(0.45)):
        room.put_at_wall(make.pick("hung_cabinet") if rng.random() < 0.5 else clutter.wall_shelf(rng), 0, 0)
    for _ in range(rng.poisson(0.85)):
        bins = make.row([make.pick("bin") for _ in range(rng.choice([1, 1, 2, 2, 3]))], rng.uniform(0, 0.06))
        if not (rng.random() < 0.5 and room.put_touching(bins)):
            room.put_at_wall(bins, 0, 0.1)
    for _ in range(rng.poisson(0.5 * roominess)):
        room.put_touching(make.pick("dining_chair", "office_chair", "ottoman", "side_table", "night_stand"))
    for _ in range(rng.poisson(0.6 + 0.3 * roominess)):
        room.put_at_wall(make.pictures(), 0, 0)
    for _ in range(rng.poisson(1 + roominess)):
        room.put_at_wall(upholstery.hanging_cloth(rng) if rng.random() < 0.2 else make.pick("wall_thing"), 0, 0)
    for _ in range(rng.poisson((2 + 3 * roominess) * make.untidiness)):
        thing = upholstery.heap(rng) if rng.random() < 0.3 else make.pick("floor_thing", "floor_thing", "small_thing")
        if not (
            (rng.random() < 0.55 and room.put_touching(thing))
            or (rng.random() < 0.75 and room.put_at_wall(thing, 0, 0.15))
        ):
            room.put_anywhere(thing, 0)
    if lamp := make.pick("ceiling_thing"):
        room.put_anywhere(lamp.moved(z=room.height - lamp.bounds[1, 2]))
    rug = upholstery.rug(rng)
    if rng.random() < 0.35 and (rug.size[:2] < np.ptp(room.corners, axis=0) * 0.7).all():
        room.pieces.append(rug.moved(*room.corners.mean(0)))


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


def _add_door(room: Room, make: Arranger) -> None:
    rng = room.rng
    width, height = rng.uniform(0.68, 1.0) if rng.random() < 0.85 else rng.uniform(1.2, 1.9), rng.uniform(1.95, 2.2)
    if place := _cut_opening(room, width, (0, height), 0.4):
        wall, along = place
        swing = [0.0, None, min(1.57, rng.uniform(0.1, 2.4)), -rng.uniform(0.1, 1.6)][
            rng.choice(4, p=[0.58, 0.1, 0.24, 0.08])
        ]
        style, step = rng.integers(1 << 32), rng.choice([-1, 1]) * (width + rng.uniform(0.13, 0.3))
        model = make.pick("door_leaf")
        while True:  # closets and corridors have rows of like doors
            leaf = fittings.door(np.random.default_rng(style), width, height, room.thickness, swing, model)
            room.pieces.append(wall.mount(leaf, along))
            room.keep_clear(wall, about(width + 0.15, along), 0.7 if swing else 0.3, (0, height))
            along, swing = along + step, 0.0
            if rng.random() > 0.3 or not wall.has_room_for(about(width, along)):
                break
            wall.openings.append((about(width, along), (0, height)))


def _add_window(room: Room, make: Arranger) -> None:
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
    if rng.random() < 0.36:
        span = min(width + rng.uniform(0.3, 1.6), 2 * along, 2 * (wall.length - along))
        drop = (rng.choice([0.04, max(0.04, sill - 0.15)]), min(room.height - 0.03, z[1] + 0.2))
        drawn = rng.random() < 0.55
        panel = span if drawn else span * rng.uniform(0.15, 0.35)
        cloth = upholstery.curtain(rng, panel, *drop)
        parts += [cloth.moved(x, -0.16) for x in ([0] if drawn else about(span - panel))]
        room.keep_clear(wall, about(span, along), 0.2, (max(drop[0], 1.0), drop[1]))
    elif rng.random() < 0.18:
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
