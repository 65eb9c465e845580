"""Choosing and encoding the positions of queries."""

import math

import numpy as np
import torch
from torch import Tensor, nn

from scanseg.compiled import kernel


def farthest_points(points: Tensor, weights: Tensor, count: int, reach: float = 1e6) -> Tensor:
    """(B, count) indices into (B, M, D) points: each the furthest from those before it, times its (B, M) weight.

    Distances beyond `reach` count as equal. A negative weight marks padding.
    """
    by_coordinate, factors = (values.contiguous().numpy(force=True) for values in (points.mT, weights.to(points)))
    chosen = [_farthest(*scene, count, reach) for scene in zip(by_coordinate, factors)]
    return torch.from_numpy(np.stack(chosen)).to(points.device)


@kernel
def _farthest(by_coordinate: np.ndarray, weights: np.ndarray, count: int, reach: float) -> np.ndarray:
    """On the CPU for every device: each choice waits for the one before, so a GPU would only launch kernels."""
    novelty, squares, chosen = weights * weights.dtype.type(reach), np.empty_like(weights), np.empty(count, np.int64)
    for turn in range(count):
        chosen[turn], squares[:] = novelty.argmax(), 0
        for values in by_coordinate:
            own = values[chosen[turn]]
            for point in range(len(values)):
                squares[point] += (values[point] - own) * (values[point] - own)
        for point in range(len(weights)):
            novelty[point] = min(novelty[point], weights[point] * np.sqrt(squares[point]))
    return chosen


class FourierEncoding(nn.Module):
    frequencies: Tensor

    def __init__(self, width: int) -> None:
        super().__init__()
        self.register_buffer("frequencies", torch.randn(3, width // 2))

    def forward(self, unit_xyz: Tensor) -> Tensor:
        with torch.autocast(unit_xyz.device.type, enabled=False):
            angles = 2 * math.pi * unit_xyz.detach() @ self.frequencies
        return torch.cat([angles.sin(), angles.cos()], -1)
