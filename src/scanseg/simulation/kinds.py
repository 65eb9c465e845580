"""The kinds of room, and the furniture that makes each what it is."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from scanseg.simulation import alcoves, appliances, casework, chairs, fittings, fixtures, kitchens, upholstery
from scanseg.simulation.arrangements import Arranger
from scanseg.simulation.pieces import about, group, weld
from scanseg.simulation.room import Room


def _living(room: Room, make: Arranger) -> None:
    for _ in range(1 + (room.rng.random() < 0.25)):
        for _ in range(3):
            seats = make.sofa_corner()
            if (room.rng.random() < 0.7 and room.put_at_wall(seats, 0)) or room.put_anywhere(seats, 0.9):
                break
    if room.rng.random() < 0.7:
        room.put_at_wall(make.television())
    if room.rng.random() < 0.12:
        room.put_at_wall(make.littered(fixtures.fireplace(room.rng)), 0.3, 0)
    if room.rng.random() < 0.45:
        room.put_at_wall(make.workplace(), 0)
    for _ in range(room.rng.integers(3)):
        room.put_anywhere(make.lived_on(make.need("armchair"), 2), 0.3)


def _bedroom(room: Room, make: Arranger) -> None:
    for _ in range(1 + (room.rng.random() < 0.25)):
        bed = make.bed_corner() if room.rng.random() < 0.7 else make.lived_on(make.need("bed")).turned(np.pi / 2)
        if room.rng.random() < 0.2:
            bed = upholstery.tall_bed(room.rng).turned(np.pi / 2)
        if not room.put_at_wall(bed, 0):
            room.put_at_wall(make.need("bed"), 0)
        if room.rng.random() < 0.75 and not room.put_at_wall(make.workplace(), 0):
            room.put_at_wall(make.workplace(), 0)
    if room.rng.random() < 0.3:
        room.put_at_wall(alcoves.closet(room.rng, room.height), 0.4, 0)


def _kitchen(room: Room, make: Arranger) -> None:
    for with_sink in (True, False)[: room.rng.integers(1, 3)]:
        for length in room.rng.uniform(2.4, 4.4) * np.array([1, 0.75, 0.55]):
            if room.put_at_wall(kitchens.run(make, length, with_sink), 0.6, 0.01):
                break
    if room.rng.random() < 0.5:
        room.put_at_wall(make.littered(make.need("refrigerator"), 3))
    island = kitchens.bar(make) if room.rng.random() < 0.5 else kitchens.peninsula(make)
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
    if room.rng.random() < 0.2:
        room.put_at_wall(casework.hung_bookshelf(room.rng), 0, 0)


def _meeting(room: Room, make: Arranger) -> None:
    seats = room.rng.choice(["office_chair", "dining_chair"])
    for tables in ["meeting_table"] * 2 + ["dining_table"] * 5:
        if room.put_anywhere(make.table_with_chairs(tables, seats), 0.95):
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
            seats = [make.seated(chair, seat, -depth / 2) for seat in (about(width / 2) if width > 1.2 else [0])]
            room.put(group([make.littered(table, 0.5), *seats]), np.array([x, y]), room.rng.normal(0, 0.03))


def _lecture(room: Room, make: Arranger) -> None:
    rng, chair, (low, high) = room.rng, make.need("dining_chair", "office_chair"), np.sort(room.corners, 0)[[0, -1]]
    chair, disorder = chairs.with_tablet(rng, chair) if rng.random() < 0.6 else chair, rng.uniform(0, 0.3)
    pitch = chair.size[:2] + rng.uniform([0.02, 0.25], [0.4, 0.6])
    for x in np.arange(low[0] + 0.6, high[0], pitch[0]):
        for y in np.arange(low[1] + 1.8, high[1], pitch[1]):
            room.put(chair, np.array([x, y]) + rng.normal(0, disorder / 4, 2), rng.normal(0, disorder))
    room.put_at_wall(make.wall_table())


def _lounge(room: Room, make: Arranger) -> None:
    for _ in range(room.rng.integers(1, 4)):
        room.put_at_wall(make.row_of_chairs() if room.rng.random() < 0.6 else make.sofa_corner(), 0.1, 0.2)
        room.put_anywhere(make.table_with_chairs("dining_table", room.rng.choice(["dining_chair", "armchair"])), 0.5)
    for _ in range(room.rng.integers(3)):
        room.put_at_wall(make.need("bookshelf", "bookshelf", "bench"))
    for _ in range(room.rng.integers(3)):
        seat = make.need("armchair")
        room.put_touching(make.row([seat, make.pick("side_table") if room.rng.random() < 0.5 else None, seat], 0.04))


def _library(room: Room, make: Arranger) -> None:
    for _ in range(room.rng.integers(2, 5)):
        case = make.need("bookshelf")
        stack = weld("bookshelf", [make.row([case] * room.rng.integers(1, 4), 0)])
        if room.rng.random() < 0.5:
            room.put_at_wall(stack, 0.5)
        else:
            room.put_anywhere(weld("bookshelf", [stack, stack.turned(np.pi).moved(0, stack.size[1])]), 1)


def _bathroom(room: Room, make: Arranger) -> None:
    if room.rng.random() < 0.85 and not (
        room.rng.random() < 0.7 and room.put_at_wall(make.bath(room.height), 0.2, 0.01)
    ):
        room.put_at_wall(alcoves.shower(room.rng, room.height), 0.2, 0.01)
    room.put_at_wall(make.pick("toilet"), 0.3, 0.04)
    if not room.put_at_wall(make.vanity(), 0.3, 0.01):
        room.put_at_wall(make.pick("sink"), 0.2, 0.01)
    for make_thing in upholstery.hanging_cloth, fittings.wall_fitting:
        for _ in range(room.rng.integers(4)):
            room.put_at_wall(make_thing(room.rng), 0, 0)


def _washroom(room: Room, make: Arranger) -> None:
    rng, toilet, sink = room.rng, make.pick("toilet"), make.pick("sink")
    style = rng.integers(1 << 32)
    stalls = [fixtures.stall(np.random.default_rng(style), toilet) for _ in range(rng.integers(1, 4))]
    room.put_at_wall(make.row([*stalls], -0.03), 0.3, 0)
    if sink and rng.random() < 0.6:
        room.put_at_wall(make.row([sink] * rng.integers(1, 4), rng.uniform(0.1, 0.4)), 0.3, 0)
    else:
        room.put_at_wall(make.vanity(), 0.3, 0)


def _utility(room: Room, make: Arranger) -> None:
    rng = room.rng
    if rng.random() < 0.35:
        room.put_at_wall(make.row([make.need("washer")] * rng.integers(1, 5), rng.uniform(0.02, 0.08)))
    for _ in range(rng.poisson(0.8)):
        room.put_at_wall(appliances.copier(rng), 0.3, 0.15)
    if rng.random() < 0.5:
        room.put_at_wall(kitchens.run(make, rng.uniform(1.2, 3), rng.random() < 0.3), 0.5, 0.01)
    for _ in range(rng.poisson(1.2)):
        room.put_at_wall(make.need("rack") if rng.random() < 0.5 else make.wall_table(), 0.3)


def _stairs(room: Room, make: Arranger) -> None:
    if room.rng.random() < 0.35:
        room.put_at_wall(fixtures.stairs(room.rng, room.height).scaled(room.rng.choice([-1, 1]), 1, 1), 0, 0)
    elif room.rng.random() < 0.5:
        room.put_at_wall(
            make.need("bench") if room.rng.random() < 0.6 else alcoves.closet(room.rng, room.height), 0.3, 0
        )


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
    "kitchen": Kind(3.5, (2.5, 5.6), (_kitchen,), storage=0.4),
    "studio": Kind(1.5, (5.0, 7.5), (_bedroom, _kitchen, _living), 3),
    "office": Kind(3.5, (2.6, 6.0), (_office,), 1),
    "meeting room": Kind(2.3, (2.9, 6.2), (_meeting,), 1, 0.4),
    "classroom": Kind(0.6, (4.5, 7.0), (_classroom,), storage=0.4),
    "lecture room": Kind(0.3, (4.0, 6.0), (_lecture,), storage=0.2),
    "lounge": Kind(1.5, (3.5, 6.5), (_lounge,), storage=0.5),
    "library": Kind(0.6, (3.5, 6.5), (_library, _dining), storage=0.2),
    "bathroom": Kind(2.6, (1.7, 3.2), (_bathroom,), 1, 0.2),
    "washroom": Kind(0.4, (2.6, 4.5), (_washroom,), 1, 0.05),
    "utility room": Kind(0.9, (2.4, 5.0), (_utility,)),
    "hall": Kind(0.9, (1.5, 6.0), (_stairs,), 5, 0.6),
}
