"""Finding each voxel's neighbours on a CPU. plain.find_shifted is the twin."""

import numpy as np
import torch
from torch import Tensor

from scanseg.compiled import in_parallel, kernel
from scanseg.sorting import rising_order


def find_shifted(keys: Tensor, shifts: Tensor) -> Tensor:
    """For the rising shifts of a cube. They are symmetric about the middle one, so each hit fills two places."""
    rows, order = np.empty((len(shifts), len(keys)), np.int32), rising_order(keys.numpy())
    rising, size = keys.numpy().take(order), round(len(shifts) ** (1 / 3))
    columns = shifts.numpy()[: len(shifts) // 2 : size].copy()
    in_parallel(_merge, len(columns), rising, order, columns, size, rows, grain=1 + (1 << 14) // (len(keys) + 1))
    rows[len(shifts) // 2] = np.arange(len(keys))
    return torch.from_numpy(rows)


@kernel
def _merge(
    start: int, stop: int, keys: np.ndarray, order: np.ndarray, columns: np.ndarray, size: int, rows: np.ndarray
) -> None:
    """Walk the rising keys beside a shifted copy, once for each column of `size` consecutive shifts.

    The walk has no branch, since a CPU could not predict one.
    """
    count, last_offset = np.uint64(len(keys)), len(rows) - 1
    firsts, (sources, targets) = np.empty(count, np.uint32), np.empty((2, count + np.uint64(1)), np.uint32)
    for column in range(start, stop):
        here = there = np.uint64(0)
        while here < count:  # the shift is negative, so `there` stays behind
            firsts[here], reached = there, keys[there] >= keys[here] + columns[column]
            here, there = here + np.uint64(reached), there + np.uint64(not reached)
        for offset in range(column * size, min((column + 1) * size, last_offset // 2)):
            hits, shift = np.uint64(0), columns[column] + offset % size
            for row in range(count):
                sources[hits], targets[hits] = firsts[row], row
                found = np.uint32(keys[firsts[row]] == keys[row] + shift)
                hits, firsts[row] = hits + found, firsts[row] + found
            forth, back = rows[offset], rows[last_offset - offset]
            forth[:] = back[:] = -1
            for hit in range(hits):
                source, target = order[sources[hit]], order[targets[hit]]
                forth[np.uint32(target)], back[np.uint32(source)] = source, target
