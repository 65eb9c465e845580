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
from scanseg.sparse.cpu_arrays import as_array, as_tensor, empty_like
from scanseg.sparse.cpu_numbers import load, store

RUN = 8
CHUNK = 2048  # rows that one thread sums in float32; fixed, so that the number of threads does not change a sum


def fixed_terms(weight: Tensor, bias: Tensor, mean: Tensor, variance: Tensor, epsilon: float) -> np.ndarray:
    """What the kernels take for given statistics."""
    return _repeated(as_array(mean), as_array(weight) / np.sqrt(as_array(variance) + epsilon), as_array(bias))


def apply_terms(x: Tensor, terms: np.ndarray) -> Tensor:
    """Without a gradient."""
    y = empty_like(x)
    in_parallel(scale_shift_relu, len(x), as_array(x), terms, y, grain=CHUNK)
    return as_tensor(y)


class NormaliseRelu(torch.autograd.Function):
    """Each group of consecutive rows by its own statistics. Also returns the (groups, 2, C) mean and variance."""

    @staticmethod
    def forward(
        context: Any, x: Tensor, weight: Tensor, bias: Tensor, epsilon: float, sizes: Sequence[int]
    ) -> tuple[Tensor, Tensor]:
        rows, y, context.groups, moments = as_array(x), empty_like(x), [], []
        for group in (slice(*ends) for ends in pairwise(accumulate(sizes, initial=0)) if ends[0] < ends[1]):
            # Moments about the first row, which keeps a large mean from cancelling the variance away.
            part, first = rows[group], as_array(x[group.start].float())
            offset, square = _column_means(_moments, part, _repeated(first))
            mean, variance = first + offset, np.maximum(square - offset**2, 0)
            inverse_spread = 1 / np.sqrt(variance + np.float32(epsilon))
            terms = _repeated(mean, as_array(weight) * inverse_spread, as_array(bias))
            in_parallel(scale_shift_relu, len(part), part, terms, y[group], grain=CHUNK)
            context.groups.append((group, terms, inverse_spread))
            moments.append((mean, variance))
        context.save_for_backward(x)
        context.mark_non_differentiable(statistics := torch.from_numpy(np.array(moments, np.float32)))
        return as_tensor(y), statistics

    @staticmethod
    def backward(context: Any, y_gradient: Tensor, _: Tensor) -> tuple[Tensor | None, ...]:
        x, gradient = as_array(*context.saved_tensors), as_array(y_gradient)
        x_gradient, (for_weight, for_bias) = empty_like(y_gradient), np.zeros((2, x.shape[1]), np.float32)
        for group, terms, inverse_spread in context.groups:
            count, operands = group.stop - group.start, (x[group], gradient[group], terms)
            level, slope = _column_means(_gradient_moments, *operands)
            trend = _repeated(level, slope * inverse_spread**2)
            in_parallel(_input_gradient, count, *operands, trend, x_gradient[group], grain=CHUNK)
            for_weight += slope * inverse_spread * count
            for_bias += level * count
        return *map(as_tensor, (x_gradient, for_weight, for_bias)), None, None


def _repeated(*columns: np.ndarray) -> np.ndarray:
    return np.array(columns, np.float32)[:, None].repeat(RUN, 1).reshape(len(columns), -1)


def _column_means(sum_chunks: Any, x: np.ndarray, *others: np.ndarray) -> np.ndarray:
    sums = np.zeros((2, -(-len(x) // CHUNK), RUN * x.shape[1]), np.float32)
    in_parallel(sum_chunks, len(x), x, *others, sums, grain=CHUNK)
    return (sums.reshape(2, -1, x.shape[1]).sum(1, np.float64) / len(x)).astype(np.float32)


@kernel
def _moments(start: int, stop: int, x: np.ndarray, centre: np.ndarray, sums: np.ndarray) -> None:
    for chunk in range(start, stop, CHUNK):
        total, squares, end = sums[0, chunk // CHUNK], sums[1, chunk // CHUNK], min(chunk + CHUNK, stop) * x.shape[1]
        for first in range(chunk * x.shape[1], end, len(total)):
            for place in range(min(len(total), end - first)):
                deviation = load(x, first + place) - centre[0, place]
                total[place] += deviation
                squares[place] += deviation * deviation


@kernel
def scale_shift_relu(start: int, stop: int, x: np.ndarray, terms: np.ndarray, y: np.ndarray) -> None:
    mean, scale, bias, end = terms[0], terms[1], terms[2], stop * x.shape[1]
    for first in range(start * x.shape[1], end, len(mean)):
        for place in range(min(len(mean), end - first)):
            value = (load(x, first + place) - mean[place]) * scale[place] + bias[place]
            store(y, first + place, np.float32(0) if value < 0 else value)


@kernel
def _gradient_moments(
    start: int, stop: int, x: np.ndarray, gradient: np.ndarray, terms: np.ndarray, sums: np.ndarray
) -> None:
    mean, scale, bias = terms[0], terms[1], terms[2]
    for chunk in range(start, stop, CHUNK):
        level, slope, end = sums[0, chunk // CHUNK], sums[1, chunk // CHUNK], min(chunk + CHUNK, stop) * x.shape[1]
        for first in range(chunk * x.shape[1], end, len(mean)):
            for place in range(min(len(mean), end - first)):
                centred = load(x, first + place) - mean[place]
                passed = load(gradient, first + place) * np.float32(centred * scale[place] + bias[place] > 0)
                level[place] += passed
                slope[place] += passed * centred


@kernel
def _input_gradient(
    start: int, stop: int, x: np.ndarray, gradient: np.ndarray, terms: np.ndarray, trend: np.ndarray, out: np.ndarray
) -> None:
    mean, scale, bias, level, slope, end = terms[0], terms[1], terms[2], trend[0], trend[1], stop * x.shape[1]
    for first in range(start * x.shape[1], end, len(mean)):
        for place in range(min(len(mean), end - first)):
            centred = load(x, first + place) - mean[place]
            passed = load(gradient, first + place) * np.float32(centred * scale[place] + bias[place] > 0)
            store(out, first + place, scale[place] * (passed - level[place] - centred * slope[place]))
