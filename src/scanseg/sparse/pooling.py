"""Sums of rows over groups, without a copy of each member's row."""

from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from scanseg.compiled import kernel
from scanseg.sparse.cpu_arrays import as_array, suits_kernels
from scanseg.sparse.cpu_numbers import load


def sum_rows(values: Tensor, rows: Tensor, groups: Tensor, count: int) -> Tensor:
    """(count, D) sums of at least float32, in which each member i adds values[rows[i]] to row groups[i]."""
    return _SumRows.apply(values, rows, groups, count)


class _SumRows(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, values: Tensor, rows: Tensor, groups: Tensor, count: int) -> Tensor:
        context.transposed = (groups, rows, len(values))
        if suits_kernels(values):
            # Over a floor's thousands of points, float32 would lose digits that MAFT's position bins notice.
            sums = np.zeros((count, values.shape[1]), np.float64 if len(rows) > 8 * count else np.float32)
            _add_rows(as_array(values), rows.numpy(), groups.numpy(), sums)
            return torch.from_numpy(sums.astype(np.float32, copy=False))
        sorted_groups, order = groups.sort(stable=True)
        starts = torch.searchsorted(sorted_groups, torch.arange(count, device=groups.device))
        return functional.embedding_bag(
            rows[order], values.to(torch.promote_types(values.dtype, torch.float32)), starts, mode="sum"
        )

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None, None, None]:
        return sum_rows(gradient, *context.transposed), None, None, None


@kernel
def _add_rows(values: np.ndarray, rows: np.ndarray, groups: np.ndarray, sums: np.ndarray) -> None:
    for member in range(len(rows)):
        first, group = rows[member] * values.shape[1], np.uint64(groups[member])
        for column in range(values.shape[1]):
            sums[group, column] += load(values, first + column)
