"""Which input row each output row reads, for each kernel offset."""

from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor


@dataclass(frozen=True, eq=False)
class Table:
    rows: Tensor  # (K, outputs) int32 input row, or -1 where that neighbour is empty
    inputs: int
    symmetric: bool = False  # submanifold: offset K - 1 - k undoes offset k

    @property
    def outputs(self) -> int:
        return self.rows.shape[1]

    @cached_property
    def transposed(self) -> "Table":
        """The same pairs with input and output swapped: the table of the input gradient."""
        if self.symmetric:
            return Table(torch.stack(self.rows.unbind()[::-1]), self.inputs, symmetric=True)  # faster than flip
        rows = self.rows.new_full((len(self.rows), self.inputs + 1), -1)  # the spare column takes the empty ones
        outputs = torch.arange(self.outputs, dtype=torch.int32, device=rows.device).expand_as(self.rows)
        rows.scatter_(1, torch.where(self.rows < 0, self.inputs, self.rows).long(), outputs)
        return Table(rows[:, :-1].contiguous(), self.outputs)

    @cached_property
    def pairs(self) -> list[tuple[Tensor, Tensor]]:
        """For each offset, its (input rows, output rows)."""
        filled = self.rows >= 0
        counts = filled.sum(1).tolist()
        return list(zip(self.rows[filled].long().split(counts), filled.nonzero()[:, 1].split(counts)))
