"""Occupied voxels of a batch of scenes, in Morton order so that neighbours lie close in memory."""

from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor

from scanseg.errors import ScanError
from scanseg.sparse import cpu_lookup, plain
from scanseg.sparse.table import Table

AXIS_BITS = 18
SCENE_SHIFT = 3 * AXIS_BITS
MOST_SCENES = 1 << 63 - SCENE_SHIFT
WIDEST = (1 << AXIS_BITS) - 8  # cells along one axis, leaving room for a kernel's reach


@dataclass(frozen=True, eq=False)
class Grid:
    keys: Tensor  # (V,) rising: the scene, then the interleaved bits of the cell
    cells: Tensor  # (V, 3) int64, not negative
    scenes: int
    shape: tuple[int, ...] | None = None  # if set, halving drops an odd last slice, as spconv does

    @classmethod
    def of_points(
        cls, cells: Tensor, scene: Tensor, scenes: int, least_shape: int | None = None
    ) -> tuple["Grid", Tensor]:
        """The grid of (N, 3) cells in (N,) scenes, and the (N,) voxel of each point."""
        extent = (cells.amax(0) + 1).tolist()
        if max(extent) > WIDEST or scenes > MOST_SCENES:
            raise ScanError(f"a batch may hold {MOST_SCENES} scenes, each up to {WIDEST:,} voxels wide")
        x, y, z = _spread_bits(torch.arange(max(extent), device=cells.device)).take(cells).unbind(1)
        keys, point_voxel = torch.unique(scene << SCENE_SHIFT | x << 2 | y << 1 | z, return_inverse=True)
        shape = None if least_shape is None else tuple(max(least_shape, size) for size in extent)
        return cls(keys, _one_of_each(cells, point_voxel, len(keys)), scenes, shape), point_voxel

    def __len__(self) -> int:
        return len(self.keys)

    @cached_property
    def scene(self) -> Tensor:
        return self.keys >> SCENE_SHIFT

    @cached_property
    def scene_sizes(self) -> list[int]:
        return [len(self)] if self.scenes == 1 else torch.bincount(self.scene, minlength=self.scenes).tolist()

    def window(self, size: int) -> Table:
        """The table of a submanifold convolution with a size³ kernel."""
        if size == 1:
            return Table(torch.arange(len(self), dtype=torch.int32, device=self.keys.device)[None], len(self), True)
        stride = 1 << AXIS_BITS
        x, y, z = (self.cells + size // 2).unbind(1)
        reach = torch.arange(size, device=x.device) - size // 2
        shifts = ((reach[:, None, None] * stride + reach[:, None]) * stride + reach).flatten()
        find = cpu_lookup.find_shifted if x.is_cpu else plain.find_shifted
        return Table(find(((self.scene * stride + x) * stride + y) * stride + z, shifts), len(self), symmetric=True)

    @cached_property
    def neighbours(self) -> Table:
        return self.window(3)

    @cached_property
    def halved(self) -> "Halving":
        shape = self.shape and tuple(size // 2 for size in self.shape)
        keys = self.scene << SCENE_SHIFT | (self.keys & (1 << SCENE_SHIFT) - 1) >> 3
        keys, parent = torch.unique_consecutive(keys, return_inverse=True)
        cells, corner = _one_of_each(self.cells, parent, len(keys)) >> 1, (self.keys & 7)[None]
        down = torch.full((8, len(keys)), -1, dtype=torch.int32, device=keys.device)
        down.put_(corner * len(keys) + parent, torch.arange(len(self), dtype=torch.int32, device=keys.device))
        if shape and not (kept := (cells < cells.new_tensor(shape)).all(1)).all():
            rows = kept.nonzero()[:, 0]
            keys, cells, down = keys.index_select(0, rows), cells.index_select(0, rows), down.index_select(1, rows)
            parent = torch.where(kept, kept.cumsum(0) - 1, -1).index_select(0, parent)
        up = down.new_full((8, len(self)), -1).scatter_(0, corner, parent.int()[None])
        return Halving(Grid(keys, cells, self.scenes, shape), Table(down, len(self)), Table(up, len(keys)), parent)

    def levels(self, count: int) -> list["Grid"]:
        """This grid and its halvings, with all their tables built."""
        grids = [self]
        while len(grids) < count:
            grids.append(grids[-1].halved.coarser)
        for grid in grids:
            _ = grid.neighbours, grid.scene_sizes
        return grids


@dataclass(frozen=True, eq=False)
class Halving:
    coarser: Grid
    down: Table
    up: Table
    parent: Tensor  # (V,) row in the coarser grid, or -1 if it was dropped


def _spread_bits(values: Tensor) -> Tensor:
    """Put two zero bits after each bit."""
    bits = torch.arange(AXIS_BITS, device=values.device)
    return ((values[:, None] >> bits & 1) << 3 * bits).sum(1)


def _one_of_each(cells: Tensor, group: Tensor, count: int) -> Tensor:
    return cells.index_select(
        0, group.new_empty(count).scatter_(0, group, torch.arange(len(group), device=group.device))
    )
