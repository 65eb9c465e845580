"""Pieces: labelled triangles, and the solids that generated furniture is made of.

A piece stands with z up and its front towards -y, in metres.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from scanseg.geometry.frame import turn_about_z
from scanseg.geometry.noise import ripple

CLUTTER = "clutter"  # for things without a name. Any label that is not one of the stock's classes is background
Colour = Sequence[float] | np.ndarray
Span = tuple[float, float]

# Corner i of a cube has the bits (x, y, z); two triangles a side.
_CUBE = np.array(list(np.ndindex(2, 2, 2)), np.float32)[
    [[0, 1, 3], [0, 3, 2], [4, 6, 7], [4, 7, 5], [0, 4, 5], [0, 5, 1],
     [2, 3, 7], [2, 7, 6], [0, 2, 6], [0, 6, 4], [1, 5, 7], [1, 7, 3]]
]  # fmt: skip


@dataclass(frozen=True, eq=False)
class Piece:
    triangles: np.ndarray  # (F, 3, 3)
    rgba: np.ndarray  # (F, 4) uint8; alpha is the share of the surface that a scanner gets returns from
    part: np.ndarray  # (F,) index into labels; each part is one object
    labels: tuple[str, ...]

    @classmethod
    def of(cls, triangles: np.ndarray, colour: Colour, label: str = CLUTTER) -> "Piece":
        """One object, in one colour or one a triangle, with or without alpha."""
        rgba, colour = np.full((len(triangles), 4), 255, np.uint8), np.clip(colour, 0, 255)
        rgba[:, : colour.shape[-1]] = colour
        return cls(triangles.astype(np.float32), rgba, np.zeros(len(triangles), np.int32), (label,))

    @cached_property
    def bounds(self) -> np.ndarray:
        """(2, 3) lowest and highest corner."""
        by_axis = np.ascontiguousarray(self.triangles.reshape(-1, 3).T)
        return np.stack([by_axis.min(1), by_axis.max(1)]).astype(np.float64)

    @property
    def size(self) -> np.ndarray:
        return self.bounds[1] - self.bounds[0]

    def moved(self, x: float = 0, y: float = 0, z: float = 0) -> "Piece":
        return replace(self, triangles=self.triangles + np.array([x, y, z], np.float32))

    def transformed(self, matrix: np.ndarray) -> "Piece":
        return replace(self, triangles=(self.triangles.reshape(-1, 3) @ matrix.T.astype(np.float32)).reshape(-1, 3, 3))

    def turned(self, angle: float) -> "Piece":
        return self.transformed(turn_about_z(angle))

    def leaned(self, angle: float) -> "Piece":
        """Tipped backwards about the x axis."""
        return self.transformed(turn_about_z(-angle)[[2, 0, 1]][:, [2, 0, 1]])

    def scaled(self, x: float, y: float, z: float) -> "Piece":
        return self.transformed(np.diag([x, y, z]))

    def centred(self) -> "Piece":
        """Centred in plan, at the same height."""
        return self.moved(*-self.bounds.mean(0)[:2])

    def grounded(self) -> "Piece":
        return self.centred().moved(z=-self.bounds[0, 2])

    def height_at(self, x: float, y: float) -> float | None:
        """Where something dropped at (x, y) lands, or None if it misses."""
        dx, dy = self.triangles[..., 0] - x, self.triangles[..., 1] - y
        weights = dx[:, [1, 2, 0]] * dy[:, [2, 0, 1]] - dx[:, [2, 0, 1]] * dy[:, [1, 2, 0]]
        total = weights.sum(1)
        hit = (np.abs(total) > 1e-9) & (weights * total[:, None] >= 0).all(1)
        return float(((weights * self.triangles[..., 2]).sum(1)[hit] / total[hit]).max()) if hit.any() else None


def group(pieces: Iterable[Piece | None]) -> Piece:
    """Pieces that move together but stay separate objects."""
    present = [piece for piece in pieces if piece is not None]
    firsts = np.cumsum([0, *(len(piece.labels) for piece in present)])
    return Piece(
        np.concatenate([piece.triangles for piece in present]),
        np.concatenate([piece.rgba for piece in present]),
        np.concatenate([piece.part + first for piece, first in zip(present, firsts)]),
        tuple(label for piece in present for label in piece.labels),
    )


def weld(label: str, pieces: Iterable[Piece | None]) -> Piece:
    """One object from several pieces."""
    whole = group(pieces)
    return replace(whole, part=np.zeros_like(whole.part), labels=(label,))


def grown(piece: Piece, part: int, additions: Iterable[Piece]) -> Piece:
    """With the additions made one object with that part."""
    whole = group([piece, *additions])
    return replace(whole, part=np.where(whole.part < len(piece.labels), whole.part, part), labels=piece.labels)


def merged(piece: Piece, *labels: str) -> Piece:
    """With all parts that have one of these labels made one object, a label each."""
    first = [piece.labels.index(label) if label in labels else part for part, label in enumerate(piece.labels)]
    return replace(piece, part=np.array(first, np.int32)[piece.part])


def about(width: float, middle: float = 0) -> Span:
    return middle - width / 2, middle + width / 2


def block(x: Span, y: Span, z: Span, colour: Colour, label: str = CLUTTER) -> Piece:
    low, high = np.array([x, y, z]).T
    return Piece.of(low + _CUBE * (high - low), colour, label)


def sheet(grid: np.ndarray, colour: Colour, label: str = CLUTTER) -> Piece:
    """The surface through a (rows, columns, 3) grid of points. `colour` may hold one colour a cell."""
    a, b, c, d = grid[:-1, :-1], grid[1:, :-1], grid[1:, 1:], grid[:-1, 1:]
    colour = np.asarray(colour)
    if colour.ndim == 3:
        colour = np.repeat(colour.reshape(-1, colour.shape[-1]), 2, axis=0)
    return Piece.of(np.stack([a, b, c, a, c, d], 2).reshape(-1, 3, 3), colour, label)


def lathe(profile: Sequence[tuple[float, float]], colour: Colour, squareness: float = 2) -> Piece:
    """Spin (radius, height) points about z. A squareness above 2 bends the circle towards a square."""
    angles = np.linspace(0, 2 * np.pi, 25)
    ring = np.stack([np.cos(angles), np.sin(angles)], 1)
    ring /= np.linalg.norm(ring, squareness, axis=1, keepdims=True)
    return sheet(np.array([np.c_[radius * ring, np.full(len(ring), z)] for radius, z in profile]), colour)


def cylinder(radius: float, z: Span, colour: Colour) -> Piece:
    return lathe([(0, z[0]), (radius, z[0]), (radius, z[1]), (0, z[1])], colour)


def cushion(x: Span, y: Span, z: Span, colour: Colour, squareness: float = 6) -> Piece:
    """A block with rounded edges."""
    angles = np.linspace(-np.pi / 2, np.pi / 2, 11)
    profile = np.stack([np.cos(angles), np.sin(angles)], 1)
    profile /= np.linalg.norm(profile, squareness, axis=1, keepdims=True)
    low, high = np.array([x, y, z]).T
    return lathe(profile.tolist(), colour, squareness).scaled(*(high - low) / 2).moved(*(high + low) / 2)


def reproportioned(rng: np.random.Generator, piece: Piece) -> Piece:
    """The same size, but with its inner parts moved: a higher seat, thicker arms, a deeper apron."""
    unit, knots = (piece.triangles - piece.bounds[0]) / piece.size.clip(1e-6), np.linspace(0, 1, 6)
    for axis in range(3):
        steps = rng.uniform(0.7, 1.3, 5)
        steps = steps + steps[::-1] if axis == 0 else steps  # left and right stay alike
        unit[..., axis] = np.interp(unit[..., axis], knots, np.cumsum([0, *steps]) / steps.sum())
    return replace(piece, triangles=(unit * piece.size + piece.bounds[0]).astype(np.float32))


def spliced(base: Piece, top: Piece, height: float) -> Piece:
    """One piece below a height, and another above it."""
    whole = weld(base.labels[0], [base, top])
    kept = np.append(base.triangles[..., 2].min(1) < height, top.triangles[..., 2].max(1) > height)
    return replace(whole, triangles=whole.triangles[kept], rgba=whole.rgba[kept], part=whole.part[kept])


def crumpled(rng: np.random.Generator, piece: Piece, depth: float, wavelength: float = 0.35) -> Piece:
    return replace(piece, triangles=piece.triangles + np.float32(depth) * ripple(rng, piece.triangles, wavelength, 3))
