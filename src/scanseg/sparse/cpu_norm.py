"""Normalisation and ReLU in Numba, each direction in two passes over the rows. plain.normalise_relu is its twin.

A single row is too short for a vector loop, so the kernels take RUN rows as one, with each column's terms repeated.
"""

from collections.abc import Sequence
from itertools import accumulate, pairwise
from typing import Any

import numpy as np
import torch
from torch import Tensor

from scanseg.compiled import in_parallel, kernel
from scanseg.sparse.cpu_arrays import as_array, empty, round_pairs

RUN = 16
CHUNK = 2048  # rows that one thread sums in float32; fixed, so that the number of threads does not change a sum


def scale_shift_relu(x: Tensor, weight: Tensor, bias: Tensor, mean: Tensor, variance: Tensor, epsilon: float) -> Tensor:
    """With given statistics, and without a gradient."""
    scale, y = as_array(weight) / np.sqrt(as_array(variance) + epsilon), _output(x)
    in_parallel(
        _scale_shift_relu, len(x), as_array(x), _repeated(as_array(mean), scale, as_array(bias)), y, grain=CHUNK
    )
    return _as_tensor(y, x)


class NormaliseRelu(torch.autograd.Function):
    """Each group of consecutive rows by its own statistics. Also returns the (groups, 2, C) mean and variance."""

    @staticmethod
    def forward(
        context: Any, x: Tensor, weight: Tensor, bias: Tensor, epsilon: float, sizes: Sequence[int]
    ) -> tuple[Tensor, Tensor]:
        rows, y, context.groups, moments = as_array(x), _output(x), [], []
        for group in (slice(*ends) for ends in pairwise(accumulate(sizes, initial=0)) if ends[0] < ends[1]):
            # Moments about the first row, which keeps a large mean from cancelling the variance away.
            part, first = rows[group], rows[group.start]
            offset, square = _column_means(_moments, part, _repeated(first))
            mean, variance = first + offset, np.maximum(square - offset**2, 0)
            inverse_spread = 1 / np.sqrt(variance + np.float32(epsilon))
            terms = _repeated(mean, as_array(weight) * inverse_spread, as_array(bias))
            in_parallel(_scale_shift_relu, len(part), part, terms, y[group], grain=CHUNK)
            context.groups.append((group, terms, inverse_spread))
            moments.append((mean, variance))
        context.save_for_backward(x)
        context.mark_non_differentiable(statistics := torch.from_numpy(np.array(moments, np.float32)))
        return _as_tensor(y, x), statistics

    @staticmethod
    def backward(context: Any, y_gradient: Tensor, _: Tensor) -> tuple[Tensor | None, ...]:
        x, gradient = as_array(*context.saved_tensors), as_array(y_gradient)
        x_gradient, (for_weight, for_bias) = empty(*x.shape), np.zeros((2, x.shape[1]), np.float32)
        for group, terms, inverse_spread in context.groups:
            count, operands = group.stop - group.start, (x[group], gradient[group], terms)
            level, slope = _column_means(_gradient_moments, *operands)
            trend = _repeated(level, slope * inverse_spread**2)
            in_parallel(_input_gradient, count, *operands, trend, x_gradient[group], grain=CHUNK)
            for_weight += slope * inverse_spread * count
            for_bias += level * count
        return *map(torch.from_numpy, (x_gradient, for_weight, for_bias)), None, None


def _output(x: Tensor) -> np.ndarray:
    """Half as wide where it can hold the bfloat16 that a convolution would round it to, which saves that a pass."""
    lowered = torch.is_autocast_enabled("cpu") and torch.get_autocast_dtype("cpu") == torch.bfloat16
    return empty(len(x), x.shape[1] >> (lowered and not x.requires_grad and x.shape[1] % 2 == 0))


def _as_tensor(y: np.ndarray, x: Tensor) -> Tensor:
    return torch.from_numpy(y).view(torch.bfloat16 if y.shape[1] < x.shape[1] else torch.float32)


def _repeated(*columns: np.ndarray) -> np.ndarray:
    return np.array(columns, np.float32)[:, None].repeat(RUN, 1).reshape(len(columns), -1)


def _column_means(sum_chunks: Any, x: np.ndarray, *others: np.ndarray) -> np.ndarray:
    sums = np.zeros((2, -(-len(x) // CHUNK), RUN * x.shape[1]), np.float32)
    in_parallel(sum_chunks, len(x), x, *others, sums, grain=CHUNK)
    return (sums.reshape(2, -1, x.shape[1]).sum(1, np.float64) / len(x)).astype(np.float32)


@kernel
def _run(rows: np.ndarray, first: int) -> np.ndarray:
    return rows[first : first + RUN].ravel()


@kernel
def _moments(start: int, stop: int, x: np.ndarray, centre: np.ndarray, sums: np.ndarray) -> None:
    for row in range(start, stop, RUN):
        values, total, squares = _run(x, row), sums[0, row // CHUNK], sums[1, row // CHUNK]
        for place in range(len(values)):
            deviation = values[place] - centre[0, place]
            total[place] += deviation
            squares[place] += deviation * deviation


@kernel
def _scale_shift_relu(start: int, stop: int, x: np.ndarray, terms: np.ndarray, y: np.ndarray) -> None:
    rounded, unrounded, mean, scale, bias = (
        y.shape[1] < x.shape[1],
        np.empty_like(terms[0]),
        terms[0],
        terms[1],
        terms[2],
    )
    for row in range(start, stop, RUN):
        values, out = _run(x, row), _run(y, row)
        results = unrounded if rounded else out
        for place in range(len(values)):
            value = (values[place] - mean[place]) * scale[place] + bias[place]
            results[place] = np.float32(0) if value < 0 else value
        if rounded:
            round_pairs(0, len(out), results.view(np.uint32), out.view(np.uint32))


@kernel
def _gradient_moments(
    start: int, stop: int, x: np.ndarray, gradient: np.ndarray, terms: np.ndarray, sums: np.ndarray
) -> None:
    mean, scale, bias = terms[0], terms[1], terms[2]
    for row in range(start, stop, RUN):
        values, given, level, slope = _run(x, row), _run(gradient, row), sums[0, row // CHUNK], sums[1, row // CHUNK]
        for place in range(len(values)):
            centred = values[place] - mean[place]
            passed = given[place] * np.float32(centred * scale[place] + bias[place] > 0)
            level[place] += passed
            slope[place] += passed * centred


@kernel
def _input_gradient(
    start: int, stop: int, x: np.ndarray, gradient: np.ndarray, terms: np.ndarray, trend: np.ndarray, out: np.ndarray
) -> None:
    mean, scale, bias, level, slope = terms[0], terms[1], terms[2], trend[0], trend[1]
    for row in range(start, stop, RUN):
        values, given, results = _run(x, row), _run(gradient, row), _run(out, row)
        for place in range(len(values)):
            centred = values[place] - mean[place]
            passed = given[place] * np.float32(centred * scale[place] + bias[place] > 0)
            results[place] = scale[place] * (passed - level[place] - centred * slope[place])
