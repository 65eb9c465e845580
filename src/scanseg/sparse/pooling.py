"""Sums of rows over groups, without a copy of each member's row."""

from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from scanseg.compiled import in_parallel, kernel
from scanseg.sorting import counting_sort
from scanseg.sparse.cpu_arrays import as_array, as_tensor, empty_like, suits_kernels
from scanseg.sparse.cpu_numbers import load, store


def sum_rows(values: Tensor, rows: Tensor, groups: Tensor, count: int) -> Tensor:
    """(count, D) sums of at least float32, in which each member i adds values[rows[i]] to row groups[i]."""
    return _SumRows.apply(values, rows, groups, count, torch.promote_types(values.dtype, torch.float32))


class _SumRows(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, values: Tensor, rows: Tensor, groups: Tensor, count: int, dtype: torch.dtype) -> Tensor:
        context.transposed = (groups, rows, len(values), values.dtype)
        if suits_kernels(values):
            members, stops = counting_sort(groups.numpy().astype(np.int32), count)
            sums = empty_like(values.new_empty(0, dtype=dtype), count, values.shape[1])
            grain = 1 + (count << 19) // (1 + len(rows) * (16 + values.shape[1]))
            # Over a floor's thousands of points, float32 would lose digits that MAFT's position bins notice.
            zeros = np.zeros(values.shape[1], np.float64 if len(rows) > 8 * count else np.float32)
            operands = as_array(values), rows.numpy().take(members), stops, zeros
            in_parallel(_sum_members, count, *operands, sums, grain=grain)
            return as_tensor(sums)
        sorted_groups, order = groups.sort(stable=True)
        starts = torch.searchsorted(sorted_groups, torch.arange(count, device=groups.device))
        wide = values.to(torch.promote_types(values.dtype, torch.float32))
        return functional.embedding_bag(rows[order], wide, starts, mode="sum").to(dtype)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        return _SumRows.apply(gradient, *context.transposed), None, None, None, None


@kernel
def _sum_members(
    start: int, stop: int, values: np.ndarray, rows: np.ndarray, stops: np.ndarray, zeros: np.ndarray, sums: np.ndarray
) -> None:
    width, total = len(zeros), zeros.copy()
    for group in range(start, stop):
        for member in range(np.uint64(stops[group - 1] if group else 0), np.uint64(stops[group])):
            first = rows[member] * width
            for column in range(width):
                total[column] += load(values, first + column)
        for column in range(width):
            store(sums, group * width + column, total[column])
            total[column] = 0
