"""Nearest neighbours within a cloud of roughly known spacing. Buckets are several times faster than a k-d tree here."""

import numpy as np

from scanseg.compiled import in_parallel, kernel
from scanseg.geometry.cells import AXIS_BITS

DOUBLINGS = 3


def nearest_neighbours(xyz: np.ndarray, count: int, radius: float) -> np.ndarray:
    """(N, count) int32 nearest other points, nearest first.

    `radius` should usually hold them. Where it does not, it is doubled up to DOUBLINGS times; places that are
    still empty hold the point itself.
    """
    xyz = np.ascontiguousarray(xyz, np.float32)
    found = np.repeat(np.arange(len(xyz), dtype=np.int32), count).reshape(-1, count)
    pending = np.ones(len(xyz), np.bool_)
    for reach in radius * 2.0 ** np.arange(DOUBLINGS + 1):
        keys = _bucket_keys(xyz, 1 / reach)
        order = np.argsort(keys)
        in_parallel(_search, len(xyz), xyz.take(order, 0), keys[order], order, reach, pending, found, grain=4096)
        if not pending.any():
            break
    return found


@kernel
def _bucket_keys(xyz: np.ndarray, buckets_per_unit: float) -> np.ndarray:
    keys = np.zeros(len(xyz), np.int64)
    for point in range(len(xyz)):
        for axis in range(3):
            bucket = int(np.floor(xyz[point, axis] * buckets_per_unit)) + (1 << AXIS_BITS - 2)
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
    count = found.shape[1]
    run_start, run_stop = np.empty(9, np.int64), np.empty(9, np.int64)
    run_shift = np.empty(9, np.int64)
    for run in range(9):
        run_shift[run] = (run // 3 - 1 << 2 * AXIS_BITS) + (run % 3 - 1 << AXIS_BITS)
        run_start[run] = run_stop[run] = np.searchsorted(keys, keys[min(start, len(keys) - 1)] + run_shift[run] - 1)
    # A rank packs the distance above the row, so that one integer comparison orders both.
    ranks = np.empty(256, np.int64)
    squared_reach = np.float32(reach * reach)
    rank_scale = np.float32(2.0**30) / squared_reach
    for point in range(start, stop):
        if not pending[order[point]]:
            continue
        near = 0
        for run in range(9):
            middle = keys[point] + run_shift[run]
            while run_start[run] < len(keys) and keys[run_start[run]] < middle - 1:
                run_start[run] += 1
            while run_stop[run] < len(keys) and keys[run_stop[run]] <= middle + 1:
                run_stop[run] += 1
            if near + run_stop[run] - run_start[run] >= len(ranks):
                ranks = np.concatenate((ranks, np.empty(len(ranks) + run_stop[run] - run_start[run], np.int64)))
            for other in range(run_start[run], run_stop[run]):
                dx, dy, dz = xyz[other, 0] - xyz[point, 0], xyz[other, 1] - xyz[point, 1], xyz[other, 2] - xyz[point, 2]
                squared = dx * dx + dy * dy + dz * dz
                ranks[near] = int(squared * rank_scale) << 32 | order[other]
                near += (squared < squared_reach) & (other != point)
        for place in range(min(count, near)):
            least = ranks[place]
            for other in range(place + 1, near):
                least, ranks[other] = min(least, ranks[other]), max(least, ranks[other])
            found[order[point], place] = least & 0xFFFFFFFF
        pending[order[point]] = near < count
