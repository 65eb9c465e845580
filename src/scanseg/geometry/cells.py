"""Grouping points: by the grid cell that they fall in, and means over groups."""

import numpy as np

from scanseg.compiled import kernel
from scanseg.sorting import counting_sort

AXIS_BITS = 21  # a cell's three indices share one int64; the grid repeats after 2**21 cells


def cell_groups(xyz: np.ndarray, size: float | np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Number the occupied cells in order of appearance.

    Returns the (N,) cell of each point, -1 where it is not finite, and the (cells,) first point of each cell.
    """
    return _cell_groups(np.ascontiguousarray(xyz), np.ones(3) / size)


def group_means(values: np.ndarray, groups: np.ndarray, count: int) -> np.ndarray:
    """(count, D) float32 means of the (N, D) values. Group -1 is skipped."""
    return _group_means(np.ascontiguousarray(values), groups.astype(np.int32, copy=False), count)


def group_bounds(xyz: np.ndarray, groups: np.ndarray, count: int) -> np.ndarray:
    """(count, 6) lowest corner and negated highest, so that the minimum of rows bounds their union."""
    return _group_bounds(np.ascontiguousarray(xyz), groups.astype(np.int32, copy=False), count)


def group_members(groups: np.ndarray, count: int) -> list[np.ndarray]:
    """The rising indices of each group's members. Group -1 is skipped."""
    order, stops = counting_sort(groups.astype(np.int32, copy=False), count)
    return np.split(order, stops[:-1]) if count else []


@kernel
def _find_slot(table: np.ndarray, keys: np.ndarray, key: int) -> np.uint64:
    """Where the cell with this key is, or belongs, in an open-addressed table of a power-of-two size; -1 is free."""
    mask = np.uint64(len(table) - 1)
    slot = np.uint64((key ^ (key >> 29)) * 0x5851F42D4C957F2D >> 32) & mask
    while table[slot] != -1 and keys[np.uint32(table[slot])] != key:
        slot = (slot + np.uint64(1)) & mask
    return slot


@kernel
def _cell_groups(xyz: np.ndarray, cells_per_unit: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    groups, first, keys = np.empty(len(xyz), np.int32), np.empty(len(xyz), np.int32), np.empty(len(xyz), np.int64)
    # A room's cells fit without growing it, and with the keys kept apart it fits in a core's cache.
    table = np.full(1 << int(np.log2(4 * min(len(xyz), 1 << 16) + 4)), -1, np.int32)
    count = 0
    for point in range(len(xyz)):
        if not np.isfinite(xyz[point, 0] + xyz[point, 1] + xyz[point, 2]):
            groups[point] = -1
            continue
        key = 0
        for axis in range(3):
            key = key << AXIS_BITS | int(np.floor(xyz[point, axis] * cells_per_unit[axis])) & ((1 << AXIS_BITS) - 1)
        slot = _find_slot(table, keys, key)
        if table[slot] == -1:
            table[slot], keys[count], first[count] = count, key, point
            count += 1
        groups[point] = table[slot]
        if 2 * count > len(table):
            table = np.full(2 * len(table), -1, np.int32)
            for cell in range(count):
                table[_find_slot(table, keys, keys[cell])] = cell
    return groups, first[:count].copy()


@kernel
def _group_means(values: np.ndarray, groups: np.ndarray, count: int) -> np.ndarray:
    sums, sizes = np.zeros((count, values.shape[1])), np.zeros(count)
    for row in range(len(values)):
        if groups[row] >= 0:
            sizes[groups[row]] += 1
            for column in range(values.shape[1]):
                sums[groups[row], column] += values[row, column]
    means = np.empty(sums.shape, np.float32)
    for group in range(count):
        for column in range(values.shape[1]):
            means[group, column] = sums[group, column] / max(sizes[group], 1)
    return means


@kernel
def _group_bounds(xyz: np.ndarray, groups: np.ndarray, count: int) -> np.ndarray:
    bounds = np.full((count, 6), np.inf)
    for point, group in enumerate(groups):
        for axis in range(3 if group >= 0 else 0):
            bounds[group, axis] = min(bounds[group, axis], xyz[point, axis])
            bounds[group, 3 + axis] = min(bounds[group, 3 + axis], -xyz[point, axis])
    return bounds
