"""Generated furniture made of boards: cabinets, fitted units and shelves."""

from dataclasses import dataclass

import numpy as np

from scanseg.simulation import colours
from scanseg.simulation.clutter import oddment
from scanseg.simulation.pieces import CLUTTER, Colour, Piece, about, block, cushion, cylinder, group, lathe, weld

Random = np.random.Generator


def carcass(rng: Random, label: str, size: Colour, colour: Colour, rows: int = 1, plinth: float = 0.08) -> Piece:
    """A closed unit with doors or `rows` of drawers, its back on y = 0."""
    width, depth, height = size
    boards = [block(about(width), (-depth + 0.02, 0), (plinth, height), colour)]
    if plinth and rng.random() < 0.75:
        boards.append(block(about(width), (-depth + 0.08, 0), (0, plinth), np.multiply(colour, rng.uniform(0.3, 1))))
    elif plinth:
        boards += legs(width, depth, plinth, 0.04, colour, -depth / 2)
    columns = max(1, round(width / rng.uniform(0.4, 0.7)))
    handle, gap, reach = colours.grey(rng), rng.uniform(0.005, 0.04), rng.uniform(0, 0.035)
    for column, row in np.ndindex(columns, rows):
        x, z = width * ((column + 0.5) / columns - 0.5), plinth + (height - plinth) * (row + 0.5) / rows
        front = about(width / columns - gap, x), (-depth, -depth + 0.02), about((height - plinth) / rows - gap, z)
        boards.append(block(*front, np.multiply(colour, rng.uniform(0.94, 1.06))))
        boards.append(block(about(0.1, x), (-depth - reach, -depth), about(0.025, z + 0.05), handle))
    return weld(label, boards)


def cabinet(rng: Random) -> Piece:
    sizes = [
        ((0.38, 0.9), (0.45, 0.7), (0.6, 1.4)),  # filing
        ((0.8, 2.2), (0.35, 0.55), (0.7, 1.1)),  # sideboard
        ((0.6, 1.7), (0.35, 0.7), (1.3, 2.2)),  # cupboard
    ]
    size, colour = rng.uniform(*np.array(sizes[rng.integers(3)]).T), colours.finish(rng)
    (width, depth, height), plinth = size, rng.choice([0, 0.08, rng.uniform(0.1, 0.25)])
    parts = [carcass(rng, CLUTTER, size, colour, int(rng.integers(1, 5)), plinth)]
    if rng.random() < 0.4:
        lip = rng.uniform(0.015, 0.05)
        parts.append(
            block(about(width + 2 * lip), (-depth - lip, 0), (height, height + rng.uniform(0.02, 0.08)), colour)
        )
    if height < 1.1 < width and rng.random() < 0.25:  # a dresser's top, open or glazed
        rack = (width, depth * rng.uniform(0.55, 1), rng.uniform(0.6, 1.2))
        above = shelves(rng, rack, colour, 0.3) if rng.random() < 0.6 else carcass(rng, CLUTTER, rack, colour, plinth=0)
        parts.append(above.moved(z=height))
    elif rng.random() < 0.12:  # a door left open
        leaf = block((0, min(width, 0.5)), about(0.02), (plinth, height), colour)
        parts.append(leaf.turned(-rng.uniform(0.3, 1.8)).moved(-width / 2, -depth))
    return weld("cabinet", parts)


def night_stand(rng: Random) -> Piece:
    return carcass(rng, CLUTTER, rng.uniform([0.35, 0.33, 0.45], [0.6, 0.45, 0.68]), colours.finish(rng), 2)


def hung_cabinet(rng: Random) -> Piece:
    size = rng.uniform([0.4, 0.14, 0.45], [1.8, 0.4, 0.85])
    return carcass(rng, "cabinet", size, colours.finish(rng), plinth=0).moved(z=rng.uniform(1.15, 1.5))


def wall_unit(rng: Random) -> Piece:
    """Fitted cupboards and open shelves along much of a wall, all one cabinet."""
    colour, height, depth = colours.finish(rng), rng.uniform(1.7, 2.5), rng.uniform(0.15, 0.65)
    bays, x, closed_share, upper = [], 0.0, rng.random() ** 0.7, depth * rng.choice([0.95, rng.uniform(0.5, 0.9)])
    for width in rng.uniform(0.6, 1.2, rng.integers(1, 5)):
        low = height if rng.random() < closed_share else rng.uniform(0.5, 1.0)
        bays.append(carcass(rng, CLUTTER, (width, depth, low), colour, int(rng.integers(1, 4))).moved(x + width / 2))
        if low < height:
            niche = height - low if rng.random() < 0.4 else rng.uniform(0.35, 0.8)
            bays.append(shelves(rng, (width, upper, niche), colour, rng.uniform(0, 0.6)).moved(x + width / 2, 0, low))
            if niche < height - low:
                above = carcass(rng, CLUTTER, (width, upper, height - low - niche), colour, plinth=0)
                bays.append(above.moved(x + width / 2, 0, low + niche))
        x += width
    return weld("cabinet", bays)


def shelves(rng: Random, size: Colour, colour: Colour, fullness: float) -> Piece:
    """Open shelves with runs of books and boxes, the back on y = 0."""
    width, depth, height = size
    levels = np.linspace(0.04, height - 0.02, max(2, round(height / rng.uniform(0.28, 0.42)) + 1))
    uprights = np.linspace(-width / 2, width / 2, max(1, round(width / rng.uniform(0.4, 1.1))) + 1)
    boards = [block(about(width), (-depth, 0), (z, z + 0.025), colour) for z in levels]
    boards += [block(about(0.025, x), (-depth, 0), (0, height), colour) for x in uprights]
    if rng.random() < 0.7:
        boards.append(block(about(width), (-0.015, 0), (0, height), colour))
    for z in levels[:-1]:
        x = -width / 2
        while (end := x + rng.uniform(0.05, 0.3)) < width / 2:
            if rng.random() < fullness:
                top = z + (levels[1] - levels[0]) * rng.uniform(0.4, 0.92)
                solid = cushion if rng.random() < 0.2 else block
                boards.append(solid((x, end), (-depth * rng.uniform(0.55, 1.05), 0), (z, top), colours.fabric(rng)))
            x = end
    return weld(CLUTTER, boards)


def bookshelf(rng: Random) -> Piece:
    size = rng.uniform([0.55, 0.25, 0.8], [rng.choice([1.1, 2.8]), 0.42, 2.25])
    return weld("bookshelf", [shelves(rng, size, colours.finish(rng), rng.uniform(0.35, 1))])


def hung_bookshelf(rng: Random) -> Piece:
    size = rng.uniform([0.8, 0.22, 0.5], [2.6, 0.34, 1.1])
    books = shelves(rng, size, colours.finish(rng), rng.uniform(0.6, 1))
    return weld("bookshelf", [books]).moved(z=rng.uniform(1.0, 1.25))


def rack(rng: Random) -> Piece:
    """Deep shelves of boxes and bags, which ScanNet does not count as a bookshelf."""
    width, depth, height = rng.uniform([0.6, 0.35, 0.8], [1.9, 0.6, 2.1])
    colour, levels = colours.finish(rng), np.linspace(0.1, height, max(2, round(height / rng.uniform(0.38, 0.6)) + 1))
    parts = legs(width, depth, height, 0.04, colour)
    for z in levels:
        parts.append(block(about(width), about(depth), (z - 0.03, z), colour))
        for x in rng.uniform(*about(width - 0.3), rng.poisson(2 * width)):
            parts.append(oddment(rng, rng.uniform(0.15, [0.45, depth, 0.33])).moved(x, 0, z))
    return weld("shelf", parts)


def tv_stand(rng: Random) -> Piece:
    size, colour = rng.uniform([0.9, 0.35, 0.4], [1.9, 0.5, 0.75]), colours.finish(rng)
    body = shelves(rng, size, colour, 0.4) if rng.random() < 0.6 else carcass(rng, CLUTTER, size, colour)
    return weld("otherfurniture", [body])


@dataclass(frozen=True, eq=False)
class Fitting:
    """What the fitted units of one room share."""

    colour: np.ndarray
    stone: np.ndarray
    height: float
    thickness: float

    @property
    def top(self) -> float:
        return self.height + self.thickness

    @classmethod
    def random(cls, rng: Random) -> "Fitting":
        return cls(colours.finish(rng), colours.finish(rng), rng.uniform(0.76, 0.92), rng.uniform(0.03, 0.1))


def worktop_unit(
    rng: Random, width: float, fitting: Fitting, with_sink: bool, depth: float = 0.6, hung: bool = False
) -> Piece:
    """Base cabinets, a counter and perhaps a sink: separate objects, as ScanNet labels them. If `hung`, no cabinets."""
    colour, stone, height = fitting.colour, fitting.stone, fitting.height
    top, front = (height, fitting.top), -depth - rng.uniform(0.01, 0.05)
    # Only the front and sides reach the counter, so that the basin has room.
    body = [carcass(rng, CLUTTER, (width, depth, height - 0.2), colour, int(rng.integers(1, 3)))]
    body.append(block(about(width), (-depth, -depth + 0.02), (height - 0.19, height), colour))
    body += [block(about(0.02, x), (-depth, 0), (height - 0.2, height), colour) for x in about(width - 0.02)]
    slabs, sink = [block(about(width), (front, 0), top, stone)], None
    if with_sink:
        basin = min(rng.uniform(0.4, 0.8), width - 0.1)
        middle = rng.uniform(-1, 1) * (width - basin - 0.1) / 2
        left, right = about(basin, middle)
        slabs = [block((-width / 2, left), (front, 0), top, stone), block((right, width / 2), (front, 0), top, stone)]
        slabs += [block((left, right), y, top, stone) for y in ((front, -depth + 0.06), (-0.1, 0))]
        steel = colours.paint(rng) * rng.uniform(0.5, 1)
        bottom, bowls = -rng.uniform(0.08, 0.18), 2 if basin > 0.65 and rng.random() < 0.6 else 1
        bowl = lathe([(0, bottom), (0.75, bottom + 0.01), (0.95, 0.005), (1.12, 0.005)], steel, rng.uniform(3, 12))
        bowl = bowl.scaled(basin / 2 / bowls, (depth - 0.16) / 2, 1).moved(0, -depth / 2 - 0.02)
        bowl = group(bowl.moved(x) for x in (about(basin / 2) if bowls == 2 else [0]))
        tap = cylinder(0.02, (0, rng.uniform(0.1, 0.28)), steel).moved(0, -0.07)
        sink = weld("sink", [bowl, tap]).moved(middle, 0, top[1])
    if rng.random() < 0.5:
        slabs.append(block(about(width), (-0.025, 0), (top[1], top[1] + 0.1), stone))
    if hung:
        return group([weld("counter", body[1:] + slabs), sink])
    if width < 0.8 and not with_sink:
        return weld("cabinet", body + slabs)
    return group([weld("cabinet", body), weld("counter" if width > 0.8 else CLUTTER, slabs), sink])


def wall_cabinets(rng: Random, width: float, colour: Colour) -> Piece:
    size, bottom = (width, rng.uniform(0.3, 0.38), rng.uniform(0.55, 0.85)), rng.uniform(1.3, 1.48)
    cabinets = carcass(rng, "cabinet", size, colour, plinth=0).moved(z=bottom)
    if width > 1.8 and rng.random() < 0.4:  # shorter over a hood or a sink
        gap, left = rng.uniform(0.6, 0.9), rng.uniform(0.4, width - 1.3)
        drops = [(0, left, 0), (left, left + gap, size[2] * rng.uniform(0.3, 0.5)), (left + gap, width, 0)]
        bays = [
            carcass(rng, CLUTTER, (end - start, size[1], size[2] - lift), colour, plinth=0).moved(
                (start + end) / 2, 0, lift
            )
            for start, end, lift in drops
        ]
        hood = block(
            (left, left + gap), (-0.48, 0), (drops[1][2] - rng.uniform(0.1, 0.35), drops[1][2]), colours.enamel(rng)
        )
        cabinets = group([weld("cabinet", bays), hood if rng.random() < 0.7 else None]).moved(-width / 2, 0, bottom)
    bulkhead = block(about(width), (-size[1] - 0.02, 0), (bottom + size[2], 2.35), colours.paint(rng), "wall")
    return group([cabinets, bulkhead if rng.random() < 0.35 else None])


def bar_counter(rng: Random) -> Piece:
    width, depth, height = rng.uniform([1.2, 0.4, 0.9], [3.0, 0.8, 1.15])
    top = block(about(width), about(depth), (height - rng.uniform(0.04, 0.08), height), colours.finish(rng), "counter")
    if rng.random() < 0.65:
        support = block(
            about(width - 0.1), (depth / 2 - 0.2, depth / 2 - 0.05), (0, height - 0.04), colours.finish(rng), "wall"
        )
        return group([top, support]) if rng.random() < 0.4 else weld("counter", [top, support])
    return group(
        [top, carcass(rng, "cabinet", (width - 0.1, depth - 0.12, height - 0.05), colours.finish(rng)).centred()]
    )


def legs(width: float, depth: float, height: float, thickness: float, colour: Colour, middle: float = 0) -> list[Piece]:
    corners = [(x, y) for x in about(width - thickness) for y in about(depth - thickness, middle)]
    return [block(about(thickness, x), about(thickness, y), (0, height), colour) for x, y in corners]
