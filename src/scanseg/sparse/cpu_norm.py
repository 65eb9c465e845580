"""Normalisation and ReLU in Numba, each direction in two passes over the rows. plain.normalise_relu is its twin."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from scanseg.compiled import in_parallel, kernel
from scanseg.sparse.cpu import as_array

CHUNK = 256  # rows summed in float32 before they join a float64 total; fixed, so that threads do not change a sum
GRAIN = 8 * CHUNK


def scale_shift_relu(x: Tensor, weight: Tensor, bias: Tensor, mean: Tensor, variance: Tensor, epsilon: float) -> Tensor:
    """With given statistics, and without a gradient."""
    return _apply(as_array(x), as_array(mean), as_array(weight) / np.sqrt(as_array(variance) + epsilon), bias)


class NormaliseRelu(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, x: Tensor, weight: Tensor, bias: Tensor, epsilon: float) -> Tensor:
        rows = as_array(x)
        # Moments about the first row, which keeps a large mean from cancelling the variance away.
        offset, square = _column_means(_moments, rows, rows[0])
        context.mean = rows[0] + offset
        context.inverse_spread = 1 / np.sqrt(np.maximum(square - offset**2, 0) + np.float32(epsilon))
        y = _apply(rows, context.mean, as_array(weight) * context.inverse_spread, bias)
        context.save_for_backward(x, y, weight)
        return y

    @staticmethod
    def backward(context: Any, y_gradient: Tensor) -> tuple[Tensor, Tensor, Tensor, None]:
        x, y, weight, gradient = (as_array(tensor) for tensor in (*context.saved_tensors, y_gradient))
        mean, inverse_spread = context.mean, context.inverse_spread
        level, slope = _column_means(_gradient_moments, x, mean, y, gradient)
        x_gradient = torch.empty(x.shape)
        terms = (mean, weight * inverse_spread, level, slope * inverse_spread**2)
        in_parallel(_input_gradient, len(x), x, y, gradient, *terms, x_gradient.numpy(), grain=GRAIN)
        return x_gradient, torch.from_numpy(slope * inverse_spread * len(x)), torch.from_numpy(level * len(x)), None


def _apply(x: np.ndarray, mean: np.ndarray, scale: np.ndarray, bias: Tensor) -> Tensor:
    y = torch.empty(x.shape)
    in_parallel(_scale_shift_relu, len(x), x, mean, scale, as_array(bias), y.numpy(), grain=GRAIN)
    return y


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
    for row in range(np.uint64(start), np.uint64(stop)):
        for column in range(x.shape[1]):
            value = (x[row, column] - mean[column]) * scale[column] + bias[column]
            y[row, column] = np.float32(0) if value < 0 else value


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
