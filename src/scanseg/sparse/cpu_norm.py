"""Normalisation and ReLU in Numba, each direction in two passes over the rows. plain.normalise_relu is its twin."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from scanseg.compiled import in_parallel, kernel
from scanseg.sparse.cpu_arrays import as_array, empty, round_pairs

CHUNK = 256  # rows summed in float32 before they join a float64 total; fixed, so that threads do not change a sum
GRAIN = 8 * CHUNK
RUN = 16  # rows that are taken as one, since a single row is too short for a vector loop


def scale_shift_relu(x: Tensor, weight: Tensor, bias: Tensor, mean: Tensor, variance: Tensor, epsilon: float) -> Tensor:
    """With given statistics, and without a gradient."""
    scale = as_array(weight) / np.sqrt(as_array(variance) + epsilon)
    return _apply(as_array(x), as_array(mean), scale, bias, rounded=torch.is_autocast_enabled("cpu"))


class NormaliseRelu(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, x: Tensor, weight: Tensor, bias: Tensor, epsilon: float) -> Tensor:
        rows = as_array(x)
        # Moments about the first row, which keeps a large mean from cancelling the variance away.
        offset, square = _column_means(_moments, rows, rows[0])
        context.mean = rows[0] + offset
        context.inverse_spread = 1 / np.sqrt(np.maximum(square - offset**2, 0) + np.float32(epsilon))
        rounded = torch.is_autocast_enabled("cpu") and not x.requires_grad
        y = _apply(rows, context.mean, as_array(weight) * context.inverse_spread, bias, rounded)
        context.save_for_backward(x, y, weight)
        return y

    @staticmethod
    def backward(context: Any, y_gradient: Tensor) -> tuple[Tensor | None, ...]:
        x, y, weight, gradient = (as_array(tensor) for tensor in (*context.saved_tensors, y_gradient))
        mean, inverse_spread = context.mean, context.inverse_spread
        level, slope = _column_means(_gradient_moments, x, mean, y, gradient)
        x_gradient = empty(*x.shape)
        terms = (mean, weight * inverse_spread, level, slope * inverse_spread**2)
        in_parallel(_input_gradient, len(x), x, y, gradient, *terms, x_gradient, grain=GRAIN)
        return *map(torch.from_numpy, (x_gradient, slope * inverse_spread * len(x), level * len(x))), None


def _apply(x: np.ndarray, mean: np.ndarray, scale: np.ndarray, bias: Tensor, rounded: bool) -> Tensor:
    """If `rounded`, as the bfloat16 that a convolution would turn it into, which saves that a pass."""
    rounded = rounded and x.shape[1] % 2 == 0 and torch.get_autocast_dtype("cpu") == torch.bfloat16
    y, terms = empty(len(x), x.shape[1] >> rounded), np.tile([mean, scale, as_array(bias)], RUN)
    in_parallel(_scale_shift_relu, len(x), x, *terms, y, grain=GRAIN)
    return torch.from_numpy(y).view(torch.bfloat16 if rounded else torch.float32)


def _column_means(sum_chunks: Any, x: np.ndarray, *others: np.ndarray) -> np.ndarray:
    sums = np.zeros((-(-len(x) // CHUNK), 2, x.shape[1]), np.float32)
    in_parallel(sum_chunks, len(x), x, *others, sums, grain=GRAIN)
    return (sums.sum(0, np.float64) / len(x)).astype(np.float32)


@kernel
def _moments(start: int, stop: int, x: np.ndarray, centre: np.ndarray, sums: np.ndarray) -> None:
    for row in range(np.uint64(start), np.uint64(stop)):
        chunk = row // np.uint64(CHUNK)
        for column in range(x.shape[1]):
            deviation = x[row, column] - centre[column]
            sums[chunk, 0, column] += deviation
            sums[chunk, 1, column] += deviation * deviation


@kernel
def _scale_shift_relu(
    start: int, stop: int, x: np.ndarray, mean: np.ndarray, scale: np.ndarray, bias: np.ndarray, y: np.ndarray
) -> None:
    rounded, unrounded = y.shape[1] < x.shape[1], np.empty_like(mean)
    for row in range(start, stop, RUN):
        values, out = x[row : min(row + RUN, stop)].ravel(), y[row : min(row + RUN, stop)].ravel()
        results = unrounded if rounded else out
        for place in range(len(values)):
            value = (values[place] - mean[place]) * scale[place] + bias[place]
            results[place] = np.float32(0) if value < 0 else value
        if rounded:
            round_pairs(0, len(out), results.view(np.uint32), out.view(np.uint32))


@kernel
def _gradient_moments(
    start: int, stop: int, x: np.ndarray, mean: np.ndarray, y: np.ndarray, gradient: np.ndarray, sums: np.ndarray
) -> None:
    for row in range(np.uint64(start), np.uint64(stop)):
        chunk = row // np.uint64(CHUNK)
        for column in range(x.shape[1]):
            passed = gradient[row, column] * np.float32(y[row, column] > 0)
            sums[chunk, 0, column] += passed
            sums[chunk, 1, column] += passed * (x[row, column] - mean[column])


@kernel
def _input_gradient(
    start: int,
    stop: int,
    x: np.ndarray,
    y: np.ndarray,
    gradient: np.ndarray,
    mean: np.ndarray,
    scale: np.ndarray,
    level: np.ndarray,
    slope: np.ndarray,
    out: np.ndarray,
) -> None:
    for row in range(np.uint64(start), np.uint64(stop)):
        for column in range(x.shape[1]):
            passed = gradient[row, column] * np.float32(y[row, column] > 0)
            out[row, column] = scale[column] * (
                passed - level[column] - (x[row, column] - mean[column]) * slope[column]
            )
