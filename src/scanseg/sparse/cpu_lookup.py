"""Finding each voxel's neighbours on a CPU. plain.find_shifted is the twin."""

import numpy as np
import torch
from torch import Tensor

from scanseg.compiled import in_parallel, kernel
from scanseg.sorting import rising_order


def find_shifted(keys: Tensor, shifts: Tensor) -> Tensor:
    """For rising shifts that are symmetric about the middle one, so that each hit fills two places."""
    rows, order = np.full((len(shifts), len(keys)), -1, np.int32), rising_order(keys.numpy())
    rising = keys.numpy().take(order)
    in_parallel(_merge, len(shifts) // 2, rising, order, shifts.numpy(), rows, grain=1 + (1 << 15) // (len(keys) + 1))
    rows[len(shifts) // 2] = np.arange(len(keys))
    return torch.from_numpy(rows)


@kernel
def _merge(start: int, stop: int, keys: np.ndarray, order: np.ndarray, shifts: np.ndarray, rows: np.ndarray) -> None:
    """Walk the rising keys beside a shifted copy. It has no branch, since a CPU could not predict one."""
    sources, targets = np.empty(len(keys), np.int32), np.empty(len(keys), np.int32)
    for offset in range(start, stop):
        here = there = hits = np.uint64(0)
        while here < len(keys):  # the shift is negative, so `there` stays behind
            gap = keys[there] - (keys[here] + shifts[offset])
            sources[hits], targets[hits] = there, here
            hits, here, there = hits + np.uint64(gap == 0), here + np.uint64(gap >= 0), there + np.uint64(gap <= 0)
        for hit in range(hits):
            source, target = order[np.uint64(sources[hit])], order[np.uint64(targets[hit])]
            rows[offset, target], rows[len(shifts) - 1 - offset, source] = source, target
