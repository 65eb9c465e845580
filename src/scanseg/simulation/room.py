"""An empty room: its walls and openings, and the space that is still free as it is furnished."""

from dataclasses import dataclass, field

import numpy as np

from scanseg.geometry.frame import turn_about_z
from scanseg.simulation import colours
from scanseg.simulation.pieces import Piece, Span, about, block, group, weld

CELL, SLICE = 0.05, 0.1  # the occupancy grid's pitch in plan, and the height that one of a cell's bits stands for
FULL = np.int64(-1)


@dataclass
class Wall:
    """Seen from inside the room, a wall runs from `start` to the right."""

    start: np.ndarray  # (2,)
    end: np.ndarray
    openings: list[tuple[Span, Span]] = field(default_factory=list)  # along the wall, and in height

    @property
    def length(self) -> float:
        return float(np.linalg.norm(self.end - self.start))

    @property
    def heading(self) -> float:
        return float(np.arctan2(*(self.end - self.start)[::-1]))

    def spot(self, along: float, out: float = 0) -> np.ndarray:
        """The (2,) point that lies `along` the wall and `out` into the room."""
        cos, sin = (self.end - self.start) / self.length
        return self.start + np.array([along * cos + out * sin, along * sin - out * cos])

    def mount(self, piece: Piece, along: float) -> Piece:
        """Move a piece whose y = 0 is the wall's face."""
        return piece.turned(self.heading).moved(*self.spot(along))

    def has_room_for(self, span: Span) -> bool:
        clear = all(span[1] < left - 0.12 or span[0] > right + 0.12 for (left, right), _ in self.openings)
        return clear and span[0] > 0.08 and span[1] < self.length - 0.08


def outline(rng: np.random.Generator, width: float, depth: float, irregular: bool) -> np.ndarray:
    """(n, 2) clockwise corners of a rectangle whose corners may be notched or cut."""
    corners, result = np.array([(0, 0), (0, depth), (width, depth), (width, 0)], float), []
    for index, corner in enumerate(corners):
        back, on = corners[index - 1] - corner, corners[(index + 1) % 4] - corner
        style = rng.random() if irregular else 1
        back, on = back * rng.uniform(0.05, 0.4), on * rng.uniform(0.05, 0.4)
        if style < 0.25:
            result += [corner + back, corner + back + on, corner + on]
        elif style < 0.3:
            result += [corner + back, corner + on]
        else:
            result.append(corner)
    return np.array(result)


class Room:
    def __init__(self, rng: np.random.Generator, corners: np.ndarray, height: float) -> None:
        self.rng, self.corners, self.height = rng, corners, height
        self.thickness = rng.uniform(0.1, 0.25)
        self.walls = [Wall(start, end) for start, end in zip(corners, np.roll(corners, -1, 0))]
        self.pieces: list[Piece] = []
        self._standing: list[
            tuple[np.ndarray, np.ndarray, float]
        ] = []  # bounds, spot and heading of what is on the floor
        self._origin = corners.min(0) - CELL
        shape = ((np.ptp(corners, axis=0) / CELL) + 3).astype(int)
        self._centres = self._origin + (np.moveaxis(np.indices(shape), 0, 2) + 0.5) * CELL
        inside = np.zeros(shape, bool)
        x, y = self._centres[..., 0], self._centres[..., 1]
        for (x0, y0), (x1, y1) in ((wall.start, wall.end) for wall in self.walls if wall.start[1] != wall.end[1]):
            inside ^= ((y0 > y) != (y1 > y)) & (x < x0 + (y - y0) * (x1 - x0) / (y1 - y0))
        self.area = float(inside.sum() * CELL**2)
        self._taken = np.where(inside, np.int64(0), FULL)
        self._kept_clear = np.zeros_like(self._taken)

    def random_wall(self, at_least: float = 0) -> Wall | None:
        lengths = np.array([wall.length * (wall.length >= at_least) for wall in self.walls])
        return self.walls[self.rng.choice(len(lengths), p=lengths / lengths.sum())] if lengths.any() else None

    def standing_spots(self) -> np.ndarray:
        """(n, 2) places where a scanner can be held."""
        return self._centres[self._taken & _height_bits((1.0, 1.8)) == 0]

    def keep_clear(self, wall: Wall, along: Span, out: float, z: Span) -> None:
        self._kept_clear[self._cells(np.array([[along[0], -out], [along[1], 0]]), wall.start, wall.heading)] |= (
            _height_bits(z)
        )

    def put(self, piece: Piece, spot: np.ndarray, heading: float, front_space: float = 0) -> bool:
        """Add a piece if its bounding box is free, and keep `front_space` before it clear."""
        cells, bits = self._cells(piece.bounds[:, :2], spot, heading), _height_bits(tuple(piece.bounds[:, 2]))
        if piece.bounds[1, 2] > self.height + 0.02 or ((self._taken[cells] | self._kept_clear[cells]) & bits).any():
            return False
        if front_space:
            (left, front, _), (right, _, _) = piece.bounds
            before = self._cells(np.array([[left + 0.1, front - front_space], [right - 0.1, front]]), spot, heading)
            if (self._taken[before] & bits).astype(bool).mean() > 0.35:
                return False
            self._kept_clear[before] |= bits & ~_height_bits((0, 0.5))
        self._taken[cells] |= bits
        self.pieces.append(piece.turned(heading).moved(*spot))
        if piece.bounds[0, 2] < 0.2:
            self._standing.append((piece.bounds, spot, heading))
        return True

    def put_touching(self, piece: Piece | None) -> bool:
        """Try places right beside or behind something that already stands in the room."""
        if piece is None or not self._standing:
            return False
        piece = piece.centred()
        half_width, half_depth = piece.size[:2] / 2 + self.rng.uniform(-0.01, 0.03)
        for _ in range(12):
            ((left, _, _), (right, back, _)), spot, heading = self._standing[self.rng.integers(len(self._standing))]
            beside = [(left - half_width, back - half_depth, 0), (right + half_width, back - half_depth, 0)]
            x, y, turn = [*beside, (self.rng.uniform(left, right), back + half_depth, np.pi)][self.rng.integers(3)]
            if self.put(piece, spot + turn_about_z(heading)[:2, :2] @ (x, y), heading + turn):
                return True
        return False

    def put_across_corner(self, piece: Piece) -> bool:
        piece, wall = piece.centred(), self.walls[self.rng.integers(len(self.walls))]
        reach = (piece.size[0] + piece.size[1]) / 8**0.5 + 0.04
        return self.put(piece, wall.spot(reach, reach), wall.heading + np.pi / 4)

    def put_at_wall(self, piece: Piece | None, front_space: float = 0.4, gap: float = 0.08) -> bool:
        """Try places with the piece's back to a wall, corners more often than the rest."""
        if piece is None:
            return False
        piece = piece.centred()
        width, depth, _ = piece.size
        for _ in range(25):
            if (wall := self.random_wall(width)) is None:
                break
            along = width / 2 + (wall.length - width) * np.clip(self.rng.uniform(-0.2, 1.2), 0, 1)
            if self.put(piece, wall.spot(along, depth / 2 + self.rng.uniform(0, gap)), wall.heading, front_space):
                return True
        return False

    def put_anywhere(self, piece: Piece | None, square_chance: float = 0.75) -> bool:
        if piece is None:
            return False
        piece, free = piece.centred(), self._centres[self._taken & 1 == 0]
        for spot in free[self.rng.integers(len(free), size=40)] if len(free) else []:
            square = self.rng.integers(4) * np.pi / 2 + self.rng.normal(0, 0.04)
            if self.put(piece, spot, square if self.rng.random() < square_chance else self.rng.uniform(0, 2 * np.pi)):
                return True
        return False

    def shell(self) -> Piece:
        """The walls round their openings, the floor and the ceiling."""
        rng, (low, high) = self.rng, (self.corners.min(0) - self.thickness, self.corners.max(0) + self.thickness)
        plan, paint, trim = ((low[0], high[0]), (low[1], high[1])), colours.paint(rng), colours.finish(rng)
        skirting, dado = rng.choice([0, 0.08, 0.14]), rng.uniform(0.8, 1.4) * (rng.random() < 0.15)
        parts = [block(*plan, (-0.1, rng.uniform(0, 0.002)), colours.finish(rng), "floor")]
        parts.append(block(*plan, (self.height, self.height + 0.1), colours.paint(rng), "ceiling"))
        for wall in self.walls:
            colour, depth = paint if rng.random() < 0.85 else colours.fabric(rng), (0, self.thickness / 2)
            edges = [0, *(edge for span, _ in sorted(wall.openings) for edge in span), wall.length]
            slabs = []
            for span in zip(edges[::2], edges[1::2]):
                slabs.append(block(span, depth, (0, self.height), colour))
                slabs += [
                    block(span, (-out, 0), (0, top), trim) for top, out in ((skirting, 0.015), (dado, 0.008)) if top
                ]
            for span, (bottom, top) in wall.openings:
                slabs += [block(span, depth, z, colour) for z in ((0, bottom), (top, self.height)) if z[1] > z[0]]
            if rng.random() < 0.1:
                beam = (self.height - rng.uniform(0.15, 0.35), self.height)
                slabs.append(block(about(wall.length, wall.length / 2), (-rng.uniform(0.2, 0.5), 0), beam, colour))
            parts.append(wall.mount(weld("wall", slabs), 0))
        return group(parts)

    def _cells(self, bounds: np.ndarray, spot: np.ndarray, heading: float) -> tuple[np.ndarray, np.ndarray]:
        """The cells under a turned rectangle, less a margin that lets pieces touch."""
        margin = np.minimum(0.03, (bounds[1] - bounds[0]) / 2)
        low, high = bounds[0] + margin, bounds[1] - margin
        if high[1] - low[1] < CELL:  # thin things on walls must not be judged by the cell that the wall cuts
            low[1] = high[1] = high[1] - CELL / 2
        x, y = (np.linspace(a, b, int(abs(b - a) / CELL * 1.4) + 2) for a, b in zip(low, high))
        cos, sin = np.cos(heading), np.sin(heading)
        at = (spot[0] + cos * x[:, None] - sin * y, spot[1] + sin * x[:, None] + cos * y)
        i, j = (((at[a] - self._origin[a]) / CELL).astype(int).clip(0, self._taken.shape[a] - 1) for a in range(2))
        return i, j


def _height_bits(z: Span) -> np.int64:
    low, high = (int(np.clip(value / SLICE, 0, 61)) for value in z)
    return np.int64((1 << high + 1) - (1 << low))
