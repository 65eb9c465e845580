"""Cutting a large scan into storeys and overlapping tiles of about the size that models train on."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from scanseg.geometry.cells import cell_groups
from scanseg.sorting import counting_sort

CELL = np.array([0.25, 0.25, 0.1])  # tiles are made of these, so planning does not grow with a scan's density
WHOLE, CORE, MARGIN = 10.0, 7.0, 1.25  # metres: the widest scan left whole; a tile without its overlap; the overlap
GAP = 1.5  # no object spans this much empty space
FEWEST_CELLS = 4
ONE_STOREY, LOWEST_STOREY = 4.5, 1.2  # metres; a scan may end just above the furniture


@dataclass(frozen=True, eq=False)
class Tile:
    cells: np.ndarray
    core: np.ndarray  # (2, 2) lowest and highest x and y that it answers for; infinite where no tile adjoins

    def depth(self, xy: np.ndarray) -> np.ndarray:
        """How far inside the core each of (n, 2) points is. In the overlap that is negative, down to -MARGIN."""
        if np.isinf(self.core).all():
            return np.full(len(xy), np.inf)
        return np.minimum(xy - self.core[0], self.core[1] - xy).min(1)


class Tiling:
    """Of (N, 3) points in metres with z up. Points that are not finite, and far specks, are in no tile."""

    def __init__(self, xyz: np.ndarray) -> None:
        self._point_cell, first = cell_groups(xyz, CELL)
        self._centres = (np.floor(xyz[first] / CELL) + 0.5) * CELL
        self._all_finite = self._point_cell.min() >= 0
        self._order: np.ndarray | None = None
        islands = self._islands(np.arange(len(first)))
        self.tiles = [
            Tile(storey, tile.core)
            for cells in islands
            for tile in self._in_plan(cells)
            for storey in self._storeys(tile.cells)
        ]

    def rows(self, tile: Tile) -> np.ndarray | slice:
        """The tile's points, rising."""
        if len(tile.cells) == len(self._centres) and self._all_finite:
            return slice(None)
        if self._order is None:
            self._order, self._stops = counting_sort(self._point_cell, len(self._centres))
            del self._point_cell  # 200 MB for 50 million points
        starts = np.where(tile.cells, self._stops[tile.cells - 1], 0)
        rows = np.concatenate([self._order[start:stop] for start, stop in zip(starts, self._stops[tile.cells])])
        rows.sort()
        return rows

    def _islands(self, everything: np.ndarray) -> Iterator[np.ndarray]:
        pending = [everything]
        while pending:
            if len(cells := pending.pop()) < FEWEST_CELLS:
                continue
            for coordinate in self._centres[cells].T:
                taken = np.unique(coordinate)
                if len(cuts := taken[1:][np.diff(taken) > GAP]):
                    part = np.searchsorted(cuts, coordinate, "right")
                    pending += np.split(cells[np.argsort(part, kind="stable")], np.cumsum(np.bincount(part))[:-1])
                    break
            else:
                yield cells

    def _in_plan(self, cells: np.ndarray) -> Iterator[Tile]:
        for strip, x in self._strips(cells, 0):
            for part, y in self._strips(strip, 1):
                yield Tile(part, np.stack([x, y], 1))

    def _strips(self, cells: np.ndarray, axis: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        cells = cells[np.argsort(self._centres[cells, axis], kind="stable")]
        along = self._centres[cells, axis]
        length = along[-1] - along[0]
        edges = np.linspace(along[0], along[-1], 2 if length <= WHOLE else int(np.ceil((length - MARGIN) / CORE)) + 1)
        edges[[0, -1]] = -np.inf, np.inf
        for low, high in zip(edges[:-1], edges[1:]):  # noqa: RUF007
            start, stop = np.searchsorted(along, [low - MARGIN, high + MARGIN])
            if stop - start >= FEWEST_CELLS:
                yield cells[start:stop], np.array([low, high])

    def _storeys(self, cells: np.ndarray) -> Iterator[np.ndarray]:
        """From the top down: a floor is a slab that covers most of the plan and has headroom above it."""
        z, cuts = self._centres[cells, 2], []
        if np.ptp(z) > ONE_STOREY:
            column, first = cell_groups(self._centres[cells] * [1, 1, 0], CELL)
            top, bottom = np.quantile(z, [0.995, 0.005])
            levels = np.unique(z)[::-1]
            slabs = (np.abs(z - level - CELL[2] / 2) < CELL[2] for level in levels)  # a floor may straddle two slices
            cover = np.array([len(np.unique(column[slab])) for slab in slabs]) / len(first)
            for index in np.flatnonzero((cover > 0.6) & (levels > bottom + ONE_STOREY / 2)):
                if levels[index] < top - LOWEST_STOREY and not _is_furniture(levels[index:], cover[index:]):
                    top = levels[index] - 1.5 * CELL[2]
                    cuts.append(top)
        storey = np.searchsorted(cuts[::-1], z)
        return (cells[storey == index] for index in range(len(cuts) + 1))


def _is_furniture(levels: np.ndarray, cover: np.ndarray) -> bool:
    """Whether the first of these falling levels stands on a fuller one. A ceiling is cut off by its hollow slab."""
    drop = levels[0] - levels
    joined = np.logical_and.accumulate((cover > 0.05) & (np.diff(drop, prepend=0) < 1.5 * CELL[2]))
    return bool((cover[joined & (drop > 0.35) & (drop < LOWEST_STOREY)] > 1.15 * cover[0]).any())
