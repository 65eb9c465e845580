"""Whole furnished rooms, some with a second room behind a door."""

import numpy as np

from scanseg.simulation import clutter, fittings, fixtures, kitchens, upholstery
from scanseg.simulation.arrangements import Arranger
from scanseg.simulation.furniture import Furniture
from scanseg.simulation.kinds import KINDS, Kind
from scanseg.simulation.openings import add_door, add_window
from scanseg.simulation.pieces import about
from scanseg.simulation.room import Room, outline

STORAGE = {
    "cabinet": 0.35,
    "bookshelf": 0.16,
    "wall_unit": 0.2,
    "other_furniture": 0.11,
    "side_table": 0.09,
    "rack": 0.09,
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


def _add_fixtures(room: Room) -> None:
    rng, roominess = room.rng, room.area / 15
    for _ in range(rng.poisson(0.3)):
        room.put_at_wall(fixtures.pipe(rng, room.height), 0)
    for _ in range(rng.poisson(0.1 * roominess)):
        room.put_at_wall(fixtures.partition(rng), 0, 0)
    for _ in range(rng.poisson(0.06 * roominess)):
        room.put_anywhere(fixtures.column(rng, room.height) if rng.random() < 0.7 else fixtures.railing(rng, 2), 1)


def _fill(room: Room, make: Arranger, kind: Kind, most_doors: int) -> None:
    rng, roominess = room.rng, room.area / 15
    for _ in range(rng.integers(1, most_doors + 1) if most_doors else 0):
        add_door(room, make)
    for _ in range(rng.poisson(min(1.6, 0.5 + roominess * 0.7))):
        add_window(room, make)
    own = make.furniture.own_classes
    for name in rng.choice(own, rng.integers(2, 4 + min(len(own), 4) + int(roominess))) if own else []:
        piece = make.pick(f"own {name}")
        if not ((rng.random() < 0.4 or (piece and piece.bounds[0, 2] > 0.1)) and room.put_at_wall(piece)):
            room.put_anywhere(piece, 0.4)
    for _ in range(rng.poisson(0.35 * roominess)):
        room.put_at_wall(make.pier(room.height), 0, 0)
    _add_fixtures(room)
    for use in kind.uses:
        use(room, make)
    crowding = rng.uniform(0.7, 2.2)
    for _ in range(rng.poisson(kind.storage * (1 + roominess) * crowding)):
        role = rng.choice(list(STORAGE), p=list(STORAGE.values()))
        if piece := make.pick(role):
            piece, way = make.littered(piece, 5), rng.random()
            if not ((way < 0.12 and room.put_across_corner(piece)) or (way > 0.6 and room.put_touching(piece))):
                room.put_at_wall(piece, 0.3, 0.03)
    if rng.random() < 0.05 * kind.storage:
        room.put_at_wall(make.littered(make.need("refrigerator"), 4))
    for _ in range(rng.poisson(0.25 * roominess * crowding)):
        room.put_at_wall(make.wall_table(), 0.2)
    if rng.random() < 0.15 * kind.storage:
        room.put_touching(kitchens.bar(make))
    for _ in range(rng.poisson(0.4 * crowding)):
        room.put_at_wall(make.pick("hung_cabinet") if rng.random() < 0.5 else clutter.wall_shelf(rng), 0, 0)
    for _ in range(rng.poisson(0.85)):
        bins = make.row([make.pick("bin") for _ in range(rng.choice([1, 1, 2, 2, 3]))], rng.uniform(0, 0.06))
        if not (rng.random() < 0.5 and room.put_touching(bins)):
            room.put_at_wall(bins, 0, 0.1)
    for _ in range(rng.poisson(0.6 * roominess * crowding)):
        room.put_touching(make.pick(*["dining_chair", "office_chair"] * 2, "ottoman", "side_table", "night_stand"))
    for _ in range(rng.poisson(0.4 + 0.25 * roominess)):
        room.put_at_wall(make.pictures(), 0, 0)
    for _ in range(rng.poisson((1 + roominess) * crowding)):
        room.put_at_wall(upholstery.hanging_cloth(rng) if rng.random() < 0.2 else make.pick("wall_thing"), 0, 0)
    for _ in range(rng.poisson(0.6)):
        room.put_at_wall(fittings.wall_fitting(rng), 0, 0)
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
