"""Runs of fitted kitchen units, islands and bars."""

import numpy as np

from scanseg.simulation import appliances, casework, colours
from scanseg.simulation.arrangements import Arranger
from scanseg.simulation.pieces import Piece, about, block, group, merged


def run(make: Arranger, length: float, with_sink: bool) -> Piece:
    rng, fitting = make.rng, make.fitting
    fridge = make.need("refrigerator") if rng.random() < 0.5 else None
    stove = make.need("stove") if rng.random() < 0.45 else None
    width = max(0.9, length - sum(piece.size[0] for piece in (fridge, stove) if piece))
    spare = rng.uniform(0.4, width * 0.4) if stove and width > 1.6 else 0
    main = casework.worktop_unit(rng, width - spare, fitting, with_sink)
    if not with_sink and not stove and rng.random() < 0.5:
        hob = appliances.hob(rng, 0.6, 0.6).moved(rng.uniform(*about(width - 0.7)), 0, fitting.top)
        main = group([main, hob])
    main = _in_use(make, main)
    for side in (-1, 1)[: rng.choice(3, p=[0.62, 0.32, 0.06]) if not stove else rng.integers(2)]:  # it turns a corner
        wing = _in_use(make, casework.worktop_unit(rng, rng.uniform(0.85, 1.8), fitting, False)).turned(np.pi / 2)
        wing = wing.moved(-(width - spare) / 2, -0.6 - wing.bounds[1, 1]).scaled(-side, 1, 1)
        main = merged(group([main, wing]), "counter", *["cabinet"] * rng.integers(2))
    beyond = _in_use(make, casework.worktop_unit(rng, spare, fitting, False)) if spare else None
    units = make.row([main, stove and make.littered(stove, 2), beyond], 0.005)
    if rng.random() < 0.8:
        above = casework.wall_cabinets(rng, units.size[0] * rng.choice([1, rng.uniform(0.4, 1)]), fitting.colour)
        units = group([units, above.moved(units.bounds[0, 0] - above.bounds[0, 0], units.bounds[1, 1])])
    end = _topped(make, fridge) if fridge else _larder(make) if rng.random() < 0.25 else None
    return make.row([units, end], rng.uniform(0.01, 0.06)).scaled(rng.choice([-1, 1]), 1, 1)


def _in_use(make: Arranger, unit: Piece) -> Piece:
    return make.littered(unit, make.rng.uniform(3, 9), 2.5)


def _topped(make: Arranger, fridge: Piece) -> Piece:
    rng = make.rng
    if fridge.size[2] > 1.9 or rng.random() < 0.55:
        return make.littered(fridge, 4)
    size = (fridge.size[0], fridge.size[1] * rng.uniform(0.5, 0.9), rng.uniform(0.3, 0.42))
    over = casework.carcass(rng, "cabinet", size, make.fitting.colour, plinth=0)
    return group([fridge, over.moved(0, fridge.bounds[1, 1], fridge.size[2] + 0.04)])


def _larder(make: Arranger) -> Piece:
    size = make.rng.uniform([0.45, 0.58, 1.9], [1.3, 0.64, 2.3])
    return casework.carcass(make.rng, "cabinet", size, make.fitting.colour, int(make.rng.integers(1, 4)))


def peninsula(make: Arranger) -> Piece:
    """A worktop that stands free, often against a low wall with a bar on it."""
    rng, width = make.rng, make.rng.uniform(1.3, 2.8)
    unit = _in_use(make, casework.worktop_unit(rng, width, make.fitting, rng.random() < 0.4, rng.uniform(0.6, 0.9)))
    if rng.random() < 0.5:
        return unit
    height, depth = rng.uniform([1.02, 0.25], [1.2, 0.5])
    top = block(about(width), (-0.04, depth), (height - 0.05, height), colours.finish(rng), "counter")
    low_wall = block(about(width), (0, 0.12), (0, height - 0.05), colours.paint(rng), "wall")
    return group([unit, low_wall, make.littered(top)])


def bar(make: Arranger) -> Piece:
    rng, counter, stool = make.rng, make.need("bar_counter"), make.pick("stool")
    places = np.arange(counter.bounds[0, 0] + 0.3, counter.bounds[1, 0] - 0.2, 0.55)
    stools = [stool.moved(x, counter.bounds[0, 1] - rng.uniform(0, 0.2)) for x in places] if stool else []
    return group([make.littered(counter, 2), *stools[: rng.integers(6)]])
