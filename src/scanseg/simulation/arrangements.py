"""Furniture as it stands together: a table with its chairs, a desk in use, a kitchen run."""

import numpy as np

from scanseg.simulation import casework, colours, upholstery
from scanseg.simulation.furniture import Furniture
from scanseg.simulation.pieces import Piece, about, block, group, weld


class Arranger:
    def __init__(self, rng: np.random.Generator, furniture: Furniture) -> None:
        self.rng, self.furniture = rng, furniture
        self.untidiness = rng.uniform(0.2, 2.2)

    def pick(self, *roles: str) -> Piece | None:
        return self.furniture.pick(self.rng, roles[self.rng.integers(len(roles))])

    def need(self, *roles: str) -> Piece:
        """A piece for roles that have a generator, which the stock can always fill."""
        piece = self.pick(*roles)
        assert piece is not None
        return piece

    def littered(self, piece: Piece, per_square_metre: float = 3, *roles: str) -> Piece:
        """The piece with things dropped on it."""
        rng, things, (low, high) = self.rng, [], piece.bounds[:, :2]
        for _ in range(min(12, rng.poisson(per_square_metre * self.untidiness * np.prod(high - low)))):
            thing = self.need(*roles or ["small_thing"]).grounded()
            slack = (high - low - thing.size[:2] * 0.8) / 2
            if slack.min() > 0:
                x, y = (low + high) / 2 + rng.uniform(-slack, slack)
                if (z := piece.height_at(x, y)) is not None and 0.25 < z < 2.0:
                    things.append(thing.turned(rng.normal(0, 0.35)).moved(x, y, z))
        return group([piece, *things])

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
        pulled = rng.uniform(-0.18, 0.1) if rng.random() < 0.65 else rng.uniform(0.1, 0.45)
        turn = rng.normal(0, 0.1 if pulled < 0.1 else 0.55)
        return chair.turned(np.pi + turn).moved(x + rng.normal(0, 0.025), edge - pulled - 0.05 * (chair.size[1] > 0.6))

    def table_with_chairs(self, table_role: str, chair_role: str) -> Piece:
        table, chair = self.need(table_role), self.need(chair_role)
        pitch, presence, chairs = chair.size[0] + self.rng.uniform(0.03, 0.25), self.rng.uniform(0.6, 1), []
        empty_side = self.rng.integers(10)
        for side in set(range(4)) - {empty_side}:
            length, across = table.size[:2] if side % 2 == 0 else table.size[1::-1]
            count = max(1, int(length / pitch))
            for x in (np.arange(count) - (count - 1) / 2) * pitch:
                if self.rng.random() < presence * (1 if side % 2 == 0 else 0.7):
                    chairs.append(self.seated(chair, x, -across / 2).turned(side * np.pi / 2))
        return group([self.littered(table, 1.5), *chairs])

    def workplace(self, desk: Piece | None = None, chair: Piece | None = None) -> Piece:
        desk, chair = desk or self.need("desk"), chair or self.need("office_chair", "office_chair", "dining_chair")
        (_, front, _), (_, back, _) = desk.bounds
        x, parts = self.rng.uniform(-0.2, 0.2), [self.littered(desk, 4)]
        for shift in self.rng.uniform(-0.35, 0.35, self.rng.integers(3)):
            if z := desk.height_at(shift, back - 0.2):
                parts.append(self.need("screen").grounded().turned(self.rng.normal(0, 0.2)).moved(shift, back - 0.2, z))
        if self.rng.random() < 0.88:
            parts.append(self.seated(chair, x, max(front, back - 0.8)))
        return group(parts)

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

    def stack_of_chairs(self) -> Piece:
        """One object, as ScanNet labels it."""
        chair, step = upholstery.side_chair(self.rng), self.rng.uniform(0.06, 0.11)
        return weld("chair", [chair.moved(0, -0.025 * i, step * i) for i in range(self.rng.integers(2, 7))])

    def sofa_corner(self) -> Piece:
        rng, sofa = self.rng, self.need("sofa", "sofa", "corner_sofa")
        (_, front, _), (right, back, _) = sofa.bounds
        parts = [self.lived_on(sofa)]
        if rng.random() < 0.8:
            table = self.need("coffee_table", "coffee_table", "coffee_table", "ottoman")
            for y in np.arange(back - 1.0, front - 1.5, -0.1):
                spot = (rng.uniform(-0.3, 0.3), y - rng.uniform(-0.05, 0.3) - table.size[1] / 2)
                reach = [(spot[0] + dx * table.size[0] / 2, spot[1] + table.size[1] / 2 + 0.1) for dx in (-1, 0, 1)]
                if all(sofa.height_at(*point) is None for point in reach):
                    parts.append(self.littered(table).turned(rng.normal(0, 0.06)).moved(*spot))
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

    def bed_corner(self) -> Piece:
        stand = self.need("night_stand", "night_stand", "side_table")
        left, right = (self.littered(stand, 6) if self.rng.random() < 0.5 else None for _ in range(2))
        return self.row([left, self.lived_on(self.need("bed")), right], self.rng.uniform(0.01, 0.12))

    def television(self) -> Piece:
        stand = self.need("tv_stand", "tv_stand", "cabinet")
        screen = self.need("screen").grounded().scaled(1.4, 1, 1.4).moved(z=stand.bounds[1, 2])
        return group([self.littered(stand), screen if stand.size[2] < 1.2 else None])

    def kitchen_run(self, length: float, with_sink: bool) -> Piece:
        rng, colour = self.rng, colours.finish(self.rng)
        fridge = self.need("refrigerator") if rng.random() < 0.5 else None
        stove = self.pick("stove") if rng.random() < 0.5 else None
        width = max(0.7, length - sum(piece.size[0] for piece in (fridge, stove) if piece))
        spare = rng.uniform(0.4, width * 0.4) if stove and width > 1.6 else 0
        units: list[Piece | None] = [casework.worktop_unit(rng, width - spare, colour, with_sink)]
        units += [stove, casework.worktop_unit(rng, spare, colour, False)] if spare else [stove]
        run = self.row([unit and self.littered(unit, 3) for unit in units], 0.005)
        if rng.random() < 0.8:
            above = casework.wall_cabinets(rng, run.size[0] * rng.choice([1, rng.uniform(0.5, 1)]), colour)
            run = group([run, above.moved(run.bounds[0, 0] - above.bounds[0, 0], run.bounds[1, 1])])
        if fridge and fridge.size[2] < 1.9 and rng.random() < 0.45:
            size = (fridge.size[0], fridge.size[1] * rng.uniform(0.5, 0.9), rng.uniform(0.3, 0.42))
            over = casework.carcass(rng, "cabinet", size, colour, plinth=0)
            fridge = group([fridge, over.moved(0, fridge.bounds[1, 1], fridge.size[2] + 0.04)])
        return self.row([run, fridge], 0.03).scaled(rng.choice([-1, 1]), 1, 1)

    def bar(self) -> Piece:
        counter, stool = self.need("bar_counter"), self.pick("stool")
        places = np.arange(counter.bounds[0, 0] + 0.3, counter.bounds[1, 0] - 0.2, 0.55)
        stools = [stool.moved(x, counter.bounds[0, 1] - self.rng.uniform(0, 0.2)) for x in places] if stool else []
        return group([self.littered(counter, 2), *stools[: self.rng.integers(6)]])

    def bath(self) -> Piece | None:
        tub = self.pick("bathtub")
        if tub is None or self.rng.random() < 0.3:
            return tub
        width = tub.size[0] * self.rng.uniform(0.25, 1)
        curtain = upholstery.curtain(self.rng, width, self.rng.uniform(0.15, 0.5), 1.95, "shower curtain")
        return group([tub, curtain.moved((tub.size[0] - width) / 2, tub.bounds[0, 1])])

    def vanity(self) -> Piece | None:
        if self.rng.random() < 0.45:
            return self.pick("sink")
        width = self.rng.uniform(0.55, 1.5)
        return self.littered(casework.worktop_unit(self.rng, width, colours.finish(self.rng), True, 0.52), 2)

    def pier(self, height: float) -> Piece:
        """A column or stub of wall, which must not be taken for a cabinet."""
        width, depth = self.rng.uniform([0.12, 0.12], [0.9, 0.7])
        return block((0, width), (0, depth), (0, height), colours.paint(self.rng), "wall")
