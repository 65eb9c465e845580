"""Nearest neighbours within a cloud of roughly known spacing. Buckets are several times faster than a k-d tree here."""

import numpy as np

from scanseg.compiled import in_parallel, kernel
from scanseg.geometry.cells import AXIS_BITS
from scanseg.sorting import rising_order

DOUBLINGS = 3
PADDING = 32  # candidates come in whole vectors


def nearest_neighbours(xyz: np.ndarray, count: int, radius: float) -> np.ndarray:
    """(N, count) int32 nearest other points, nearest first.

    `radius` should usually hold them. Where it does not, it is doubled up to DOUBLINGS times; places that are
    still empty hold the point itself.
    """
    xyz = np.ascontiguousarray(xyz, np.float32)
    found = np.repeat(np.arange(len(xyz), dtype=np.int32), count).reshape(-1, count)
    pending = np.ones(len(xyz), np.bool_)
    for reach in radius * 2.0 ** np.arange(DOUBLINGS + 1):
        keys = bucket_keys(xyz, 1 / reach)
        order = rising_order(keys)
        in_parallel(_search, len(xyz), xyz.take(order, 0), keys.take(order), order, reach, pending, found, grain=4096)
        if not pending.any():
            break
    return found


@kernel
def bucket_keys(xyz: np.ndarray, buckets_per_unit: float) -> np.ndarray:
    """Buckets count from 1 along each axis, so that few bits vary and each has a neighbour before it."""
    keys = np.zeros(len(xyz), np.int64)
    for axis in range(3 if len(xyz) else 0):
        lowest = xyz[:, axis].min()
        for point in range(len(xyz)):
            bucket = int((xyz[point, axis] - lowest) * buckets_per_unit) + 1
            keys[point] = keys[point] << AXIS_BITS | bucket & ((1 << AXIS_BITS - 1) - 1)
    return keys


@kernel
def _search(
    start: int,
    stop: int,
    xyz: np.ndarray,
    keys: np.ndarray,
    order: np.ndarray,
    reach: float,
    pending: np.ndarray,
    found: np.ndarray,
) -> None:
    """Points are sorted by bucket, so the 27 buckets round one are nine runs, which only ever move forward."""
    run_start, run_stop, run_shift = np.empty(9, np.int64), np.empty(9, np.int64), np.empty(9, np.int64)
    for run in range(9):
        run_shift[run] = (run // 3 - 1 << 2 * AXIS_BITS) + (run % 3 - 1 << AXIS_BITS)
        run_start[run] = run_stop[run] = np.searchsorted(keys, keys[min(start, len(keys) - 1)] + run_shift[run] - 1)
    widest = 9 * _longest_run(keys) + PADDING
    near_x, near_y, near_z = np.empty(widest, np.float32), np.empty(widest, np.float32), np.empty(widest, np.float32)
    rows, ranks = np.empty(widest, np.int32), np.empty(widest, np.uint32)
    size, place_bits, gathered_key = np.int64(0), np.uint32(0), -1
    limit = np.float32(reach * reach).view(np.uint32)
    for point in range(start, stop):
        if not pending[order[point]]:
            continue
        if keys[point] != gathered_key:  # the points of a bucket share their candidates
            gathered_key, filled = keys[point], np.uint64(0)
            for run in range(9):
                low, high, middle = np.uint64(run_start[run]), np.uint64(run_stop[run]), gathered_key + run_shift[run]
                while low < len(keys) and keys[low] < middle - 1:
                    low += np.uint64(1)
                high = max(low, high)
                while high < len(keys) and keys[high] <= middle + 1:
                    high += np.uint64(1)
                run_start[run], run_stop[run] = low, high
                for other in range(low, high):
                    near_x[filled], near_y[filled], near_z[filled] = xyz[other, 0], xyz[other, 1], xyz[other, 2]
                    rows[filled] = order[other]
                    filled += np.uint64(1)
            for place in range(np.uint64(PADDING)):
                near_x[filled + place] = 1e15
                near_y[filled + place] = near_z[filled + place] = 0
            size, place_bits = -(-np.int64(filled) // PADDING) * PADDING, np.uint32(PADDING - 1)
            while place_bits < size - 1:
                place_bits = np.uint32(2 * place_bits + 1)

        # A rank is the squared distance's bits with the place in the lowest, so one vector minimum finds both.
        x, y, z = xyz[point, 0], xyz[point, 1], xyz[point, 2]
        for place in range(size):
            dx, dy, dz = near_x[place] - x, near_y[place] - y, near_z[place] - z
            ranks[place] = np.float32(dx * dx + dy * dy + dz * dz).view(np.uint32) & ~place_bits | np.uint32(place)
        floor, count, own = np.uint32(0), np.uint64(0), np.uint64(order[point])
        while count < found.shape[1]:
            least = np.uint32(limit - floor)
            for place in range(size):
                least = min(least, np.uint32(ranks[place] - floor))  # those already taken wrap round
            if floor + least >= limit:
                break
            nearest = rows[(floor + least) & place_bits]
            found[own, count] = nearest
            count += np.uint64(nearest != order[point])
            floor = np.uint32(floor + least + 1)
        pending[own] = count < found.shape[1]


@kernel
def _longest_run(keys: np.ndarray) -> int:
    """The most points in three buckets above each other."""
    longest = 1
    for point in range(len(keys)):
        while point + longest < len(keys) and keys[point + longest] <= keys[point] + 2:
            longest += 1
    return longest


def neighbour_mean(values: np.ndarray, neighbours: np.ndarray) -> np.ndarray:
    return values.take(neighbours.T, 0).mean(0)
