"""Furniture as it stands together: a table with its chairs, a desk in use, a bath with its curtain."""

import numpy as np

from scanseg.simulation import alcoves, appliances, casework, chairs, colours, tables, upholstery
from scanseg.simulation.furniture import Furniture
from scanseg.simulation.pieces import Piece, about, block, group, grown, weld


class Arranger:
    def __init__(self, rng: np.random.Generator, furniture: Furniture) -> None:
        self.rng, self.furniture = rng, furniture
        self.untidiness, self.fitting = rng.uniform(0.2, 2.6), casework.Fitting.random(rng)
        self.overlooked_height = rng.uniform(0.05, 0.22)  # annotators take lower things for part of what they lie on

    def pick(self, *roles: str) -> Piece | None:
        return self.furniture.pick(self.rng, roles[self.rng.integers(len(roles))])

    def need(self, *roles: str) -> Piece:
        """A piece for roles that have a generator, which the stock can always fill."""
        piece = self.pick(*roles)
        assert piece is not None
        return piece

    def littered(self, piece: Piece, per_square_metre: float = 3, backwards: float = 1) -> Piece:
        """The piece with things dropped on it. The higher `backwards`, the more they gather at its back."""
        rng, things, (low, high) = self.rng, [], piece.bounds[:, :2]
        host = piece.labels.index("counter") if "counter" in piece.labels else 0
        for _ in range(min(18, rng.poisson(per_square_metre * self.untidiness * np.prod(high - low)))):
            thing = self.need("small_thing").grounded()
            slack = (high - low - thing.size[:2] * 0.7) / 2
            if slack.min() > 0:
                x, y = (low + high) / 2 + slack * (2 * rng.random(2) ** [1, 1 / backwards] - 1)
                if (z := piece.height_at(x, y)) is not None and 0.25 < z < 2.1:
                    things.append(thing.turned(rng.normal(0, 0.35)).moved(x, y, z))
        if host or len(piece.labels) == 1:
            piece = grown(piece, host, [thing for thing in things if thing.size[2] < self.overlooked_height])
            things = [thing for thing in things if thing.size[2] >= self.overlooked_height]
        return group([piece, *things])

    def with_things_under(self, table: Piece) -> Piece:
        (left, _, _), (right, back, _) = table.bounds
        things = []
        for _ in range(self.rng.poisson(0.6 * self.untidiness)):
            thing = self.need("bin", "floor_thing", "floor_thing").grounded()
            if table.labels[0] == "desk" and self.rng.random() < 0.35:
                thing = appliances.computer(self.rng)
            if thing.size.max() < 0.65:
                x = self.rng.choice([left + thing.size[0] / 2 + 0.06, right - thing.size[0] / 2 - 0.06])
                things.append(thing.moved(x, back - thing.size[1] / 2 - self.rng.uniform(0.05, 0.3)))
        return group([table, *things[:2]])

    def lived_on(self, piece: Piece, most: int = 4) -> Piece:
        """A sofa or bed with pillows and clothes on it."""
        rng, things, (low, high) = self.rng, [], piece.bounds[:, :2]
        for _ in range(rng.integers(most)):
            x, y = low + (high - low) * rng.uniform([0.15, 0.3], [0.85, 0.8])
            if (z := piece.height_at(x, y)) is not None and z < 0.85:
                thing = (
                    upholstery.pillow(rng).leaned(-rng.uniform(0, 1.2)) if rng.random() < 0.7 else upholstery.heap(rng)
                )
                things.append(thing.grounded().turned(rng.normal(0, 0.4)).moved(x, y, z - 0.03))
        return group([piece, *things])

    def seated(self, chair: Piece, x: float, edge: float) -> Piece:
        """A chair that faces +y at a table's edge, anywhere from tucked in to pushed away."""
        rng = self.rng
        pulled = rng.uniform(-0.22, 0.1) if rng.random() < 0.7 else rng.uniform(0.1, 0.45)
        turn = rng.normal(0, 0.1 if pulled < 0.1 else 0.55)
        if rng.random() < 0.08:  # a coat over its back
            coat = upholstery.hanging_cloth(rng).grounded().scaled(0.9, 1, 0.7)
            coat = coat.moved(0, chair.bounds[1, 1] - 0.06, chair.size[2] + 0.02 - coat.size[2])
            chair = weld("chair", [chair, coat])
        elif rng.random() < 0.1:
            chair = self.lived_on(chair, 2)
        return chair.turned(np.pi + turn).moved(x + rng.normal(0, 0.025), edge - pulled - 0.05 * (chair.size[1] > 0.6))

    def table_with_chairs(self, table_role: str, chair_role: str) -> Piece:
        table, chair = self.need(table_role), self.need(chair_role)
        pitch, presence, seats = chair.size[0] + self.rng.uniform(0.03, 0.25), self.rng.uniform(0.6, 1), []
        empty_side = self.rng.integers(10)
        for side in set(range(4)) - {empty_side}:
            length, across = table.size[:2] if side % 2 == 0 else table.size[1::-1]
            count = max(1, int(length / pitch))
            for x in (np.arange(count) - (count - 1) / 2) * pitch:
                if self.rng.random() < presence * (1 if side % 2 == 0 else 0.7):
                    seats.append(self.seated(chair, x, -across / 2).turned(side * np.pi / 2))
        return group([self.littered(table, self.rng.choice([0.3, 2.5])), *seats])

    def workplace(self, desk: Piece | None = None, chair: Piece | None = None) -> Piece:
        desk, chair = desk or self.need("desk"), chair or self.need("office_chair", "office_chair", "dining_chair")
        (_, front, _), (_, back, _) = desk.bounds
        x, parts = self.rng.uniform(-0.2, 0.2), [self.with_things_under(self.littered(desk, 4.5, 2))]
        for shift in self.rng.uniform(-0.35, 0.35, self.rng.integers(3)):
            if z := desk.height_at(shift, back - 0.2):
                parts.append(self.need("screen").grounded().turned(self.rng.normal(0, 0.2)).moved(shift, back - 0.2, z))
        if self.rng.random() < 0.65:
            parts.append(self.seated(chair, x, max(front, back - 0.8)))
        if self.rng.random() < 0.3:
            beside = self.littered(self.need("cabinet", "night_stand", "floor_thing", "bin"), 5).grounded()
            parts.append(beside.moved(desk.bounds[1, 0] + 0.02 - beside.bounds[0, 0], back - beside.bounds[1, 1]))
        if self.rng.random() < 0.1:  # a cubicle's screen
            top = self.rng.uniform(1.1, 1.7)
            parts.append(
                block(tuple(desk.bounds[:, 0]), (back, back + 0.05), (0, top), colours.fabric(self.rng), "wall")
            )
        return group(parts).scaled(self.rng.choice([-1, 1]), 1, 1)

    def row(self, pieces: list[Piece | None], gap: float) -> Piece:
        """Side by side, backs in line."""
        placed, x = [], 0.0
        for piece in filter(None, pieces):
            placed.append(piece.moved(x - piece.bounds[0, 0], -piece.bounds[1, 1]))
            x += piece.size[0] + gap
        return group(placed).centred()

    def row_of_chairs(self) -> Piece:
        chair = self.need("dining_chair", "dining_chair", "armchair", "office_chair")
        return self.row(
            [chair.turned(self.rng.normal(0, 0.08)) for _ in range(self.rng.integers(2, 6))],
            self.rng.uniform(-0.02, 0.12),
        )

    def pictures(self) -> Piece:
        """One, or a few side by side."""
        count = self.rng.choice([1, 1, 1, 2, 3])
        return self.row([self.need("picture") for _ in range(count)], self.rng.uniform(0.08, 0.4))

    def stack_of_chairs(self) -> Piece:
        """One object, as ScanNet labels it."""
        chair, step = chairs.side_chair(self.rng), self.rng.uniform(0.06, 0.11)
        return weld("chair", [chair.moved(0, -0.025 * i, step * i) for i in range(self.rng.integers(2, 7))])

    def sofa_corner(self) -> Piece:
        rng, sofa = self.rng, self.need("sofa", "sofa", "corner_sofa")
        (_, front, _), (right, back, _) = sofa.bounds
        parts = [self.lived_on(sofa)]
        if rng.random() < 0.8:
            table = self.need(*["coffee_table"] * 6, "ottoman")
            for y in np.arange(back - 1.0, front - 1.5, -0.1):
                spot = (rng.uniform(-0.3, 0.3), y - rng.uniform(-0.05, 0.3) - table.size[1] / 2)
                reach = [(spot[0] + dx * table.size[0] / 2, spot[1] + table.size[1] / 2 + 0.1) for dx in (-1, 0, 1)]
                if all(sofa.height_at(*point) is None for point in reach):
                    parts.append(self.littered(table, rng.choice([0.3, 3])).turned(rng.normal(0, 0.06)).moved(*spot))
                    break
        if rng.random() < 0.4:
            side = self.littered(self.need("side_table"), 5)
            parts.append(side.moved(right + 0.05 - side.bounds[0, 0], back - side.bounds[1, 1]))
        return group(parts)

    def dining_nook(self) -> Piece:
        """A table drawn up to a sofa, with chairs on its other side."""
        sofa, table, chair = self.need("sofa", "corner_sofa"), self.need("dining_table"), self.need("dining_chair")
        places = about(chair.size[0] + 0.04) if table.size[0] > 0.95 else [0]
        seats = group([table, *(self.seated(chair, x, table.bounds[0, 1]) for x in places)])
        return group([sofa, seats.moved(0, sofa.bounds[1, 1] - 0.8 - table.bounds[1, 1])])

    def wall_table(self) -> Piece:
        """A table that is used as a shelf."""
        table = tables.table(self.rng, *self.rng.uniform([0.7, 0.35, 0.38], [2.4, 0.8, 1.05]))
        return self.with_things_under(self.littered(table, 4, 2))

    def bed_corner(self) -> Piece:
        stand = self.need("night_stand", "night_stand", "side_table")
        left, right = (self.littered(stand, 6) if self.rng.random() < 0.5 else None for _ in range(2))
        return self.row([left, self.lived_on(self.need("bed")), right], self.rng.uniform(0.01, 0.12))

    def television(self) -> Piece:
        stand = self.need("tv_stand", "cabinet", "coffee_table")
        screen = self.need("screen").grounded().scaled(1.4, 1, 1.4).moved(z=stand.bounds[1, 2])
        return group([self.littered(stand), screen if stand.size[2] < 1.2 else None])

    def bath(self, ceiling: float) -> Piece:
        rng, tub = self.rng, self.need("bathtub")
        if rng.random() < 0.75:
            tub = group([tub, alcoves.shower_curtain(rng, tub.size[0]).moved(0, tub.bounds[0, 1] + 0.04)])
        return alcoves.between_walls(rng, tub, ceiling) if rng.random() < 0.3 else tub

    def vanity(self) -> Piece | None:
        if self.rng.random() < 0.45:
            return self.pick("sink")
        hung = self.rng.random() < 0.2
        unit = casework.worktop_unit(self.rng, self.rng.uniform(0.55, 1.7), self.fitting, True, 0.52, hung)
        return self.littered(unit, 3, 3)

    def pier(self, height: float) -> Piece:
        """A column or stub of wall, which must not be taken for a cabinet."""
        width, depth = self.rng.uniform([0.12, 0.12], [0.9, 0.7])
        if self.rng.random() < 0.25:  # a ledge
            width, depth, height = self.rng.uniform([1.2, 0.1, 0.5], [3, 0.3, 1.2])
        return self.littered(block((0, width), (0, depth), (0, height), colours.paint(self.rng), "wall"))
