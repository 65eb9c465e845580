"""Choosing, comparing and encoding the positions of queries."""

import math
from typing import Literal

import numpy as np
import torch
from torch import Tensor, nn

from scanseg.compiled import kernel, loose_kernel
from scanseg.sparse.cpu_arrays import as_array, empty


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
        for axis in range(len(by_coordinate)):
            values, own = by_coordinate[axis], by_coordinate[axis, chosen[turn]]
            for point in range(len(values)):
                squares[point] += (values[point] - own) * (values[point] - own)
        for point in range(len(weights)):
            novelty[point] = min(novelty[point], weights[point] * np.sqrt(squares[point]))
    return chosen


def distances_beyond(middles: Tensor, halves: Tensor, points: Tensor, order: Literal[1, 2]) -> Tensor:
    """(B, Q, M) norms of how far (B, M, D) points lie outside (B, Q, D) boxes. They have no gradient."""
    by_coordinate = points.detach().mT.contiguous()
    if points.is_cpu and points.dtype == torch.float32:
        out = empty(*middles.shape[:2], points.shape[1])
        for scene in zip(as_array(middles), as_array(halves), by_coordinate.numpy(), out):
            _distances_beyond(*scene, order == 2)
        return torch.from_numpy(out)
    total = points.new_zeros(*middles.shape[:2], points.shape[1])
    for axis, values in enumerate(by_coordinate[:, :, None].unbind(1)):  # one at a time, to save memory
        total += (values - middles[..., axis, None]).abs_().sub_(halves[..., axis, None]).clamp_(min=0).pow_(order)
    return total.pow_(1 / order).detach()


@loose_kernel
def _distances_beyond(
    middles: np.ndarray, halves: np.ndarray, by_coordinate: np.ndarray, out: np.ndarray, euclidean: bool
) -> None:
    for box in range(len(out)):
        total = out[box]
        for axis in range(len(by_coordinate)):
            values, middle, half = by_coordinate[axis], middles[box, axis], halves[box, axis]
            for point in range(len(total)):
                gap = max(abs(values[point] - middle) - half, np.float32(0))
                total[point] = (total[point] if axis else np.float32(0)) + (gap * gap if euclidean else gap)
        for point in range(len(total) if euclidean else 0):
            total[point] = np.sqrt(total[point])


class FourierEncoding(nn.Module):
    frequencies: Tensor

    def __init__(self, width: int) -> None:
        super().__init__()
        self.register_buffer("frequencies", torch.randn(3, width // 2))

    def forward(self, unit_xyz: Tensor) -> Tensor:
        with torch.autocast(unit_xyz.device.type, enabled=False):
            angles = 2 * math.pi * unit_xyz.detach() @ self.frequencies
        return torch.cat([angles.sin(), angles.cos()], -1)
