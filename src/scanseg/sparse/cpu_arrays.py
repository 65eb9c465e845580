"""Tensors as the CPU kernels take them: padded, rounded to pairs of bfloat16, or cut into panels."""

import math
from typing import Any

import numpy as np
import torch
from numpy.typing import DTypeLike
from torch import Tensor

from scanseg.compiled import in_parallel, kernel
from scanseg.sparse.blocks import COLUMNS, LANES
from scanseg.sparse.cpu_numbers import convert, load, store

CACHE_LINE = 64  # bytes

# glibc keeps freed memory up to twice the largest block freed so far, if that was under 32 MiB (see mallopt(3)).
# Freeing this untouched one spares each room thousands of page faults.
np.empty(31 << 20, np.uint8)


def suits_kernels(tensor: Tensor) -> bool:
    return tensor.is_cpu and tensor.dtype in (torch.float32, torch.bfloat16)


def empty(*shape: int, dtype: DTypeLike = np.float32) -> np.ndarray:
    """Beginning on a cache line. NumPy, unlike torch, asks for huge pages, which saves page faults."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    spare = np.empty(size + CACHE_LINE, np.uint8)
    return np.ndarray(shape, dtype, spare, -spare.ctypes.data % CACHE_LINE)


def empty_like(tensor: Tensor, *shape: int) -> np.ndarray:
    """For numbers of the tensor's type, in its shape unless another is given."""
    return empty(*shape or tensor.shape, dtype=np.uint16 if tensor.dtype == torch.bfloat16 else np.float32)


def as_array(tensor: Tensor, width_multiple: int = 1) -> np.ndarray:
    """A contiguous view, or a copy whose last axis is padded with zeros."""
    array = (tensor.view(torch.uint16) if tensor.dtype == torch.bfloat16 else tensor).numpy(force=True)
    if padding := -array.shape[-1] % width_multiple:
        padded = empty(*array.shape[:-1], array.shape[-1] + padding, dtype=array.dtype)
        padded[..., :-padding], padded[..., -padding:] = array, 0
        return padded
    return np.ascontiguousarray(array)


def as_tensor(array: np.ndarray) -> Tensor:
    return torch.from_numpy(array).view(torch.bfloat16) if array.dtype == np.uint16 else torch.from_numpy(array)


def as_operand(tensor: Tensor, width_multiple: int, paired: bool) -> np.ndarray:
    """Words of float32. If `paired`, half as many: each holds two channels as bfloat16."""
    array = as_array(tensor, width_multiple)
    if paired != (array.dtype == np.uint16):
        source, array = array, empty(*array.shape, dtype=np.uint16 if paired else np.float32)
        in_parallel(convert, len(array), source, array, grain=2048)
    return array.view(np.float32)


class SideBySide(torch.autograd.Function):
    """torch.cat of two matrices along their columns. After torch's own, its threads would keep spinning."""

    @staticmethod
    def forward(context: Any, left: Tensor, right: Tensor) -> Tensor:
        parts, context.split = (as_array(left), as_array(right)), left.shape[1]
        out = empty_like(left, len(left), left.shape[1] + right.shape[1])
        in_parallel(_join, len(out), *parts, out, grain=4096)
        return as_tensor(out)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, Tensor]:
        return gradient[:, : context.split], gradient[:, context.split :]


def pack_panels(weight: Tensor, paired: bool) -> np.ndarray:
    """(K, panels, depth, COLUMNS), from (K, in, out)."""
    (offsets, depth, width), flipped = weight.shape, weight.stride(1) < weight.stride(2)
    panels = empty(offsets, -(-width // COLUMNS), (depth + paired) >> paired, COLUMNS)
    stored = as_array(weight.mT if flipped else weight)
    in_parallel(_pack, offsets, stored, flipped, paired, panels, grain=1 + (1 << 17) // panels[0].size)
    return panels


@kernel
def aligned_zeros(rows: int, width: int) -> np.ndarray:
    spare = np.zeros(rows * width + LANES, np.float32)
    return spare[-address(spare) // 4 % LANES :][: rows * width].reshape(rows, width)


@kernel
def address(array: np.ndarray) -> np.intp:
    return np.intp(array.ctypes.data)


@kernel
def keep_alive(arrays: tuple[np.ndarray, ...]) -> None:
    """Numba frees an array after its last use by name, and a use by address does not count."""


@kernel
def _join(start: int, stop: int, left: np.ndarray, right: np.ndarray, out: np.ndarray) -> None:
    split = np.uint64(left.shape[1])
    for row in range(np.uint64(start), np.uint64(stop)):
        for column in range(split):
            out[row, column] = left[row, column]
        for column in range(np.uint64(right.shape[1])):
            out[row, split + column] = right[row, column]


@kernel
def _pack(start: int, stop: int, weight: np.ndarray, flipped: bool, paired: bool, panels: np.ndarray) -> None:
    """Cut each (in, out) matrix, stored as (out, in) if `flipped`, into contiguous panels of COLUMNS columns."""
    depth, width = (weight.shape[2], weight.shape[1]) if flipped else (weight.shape[1], weight.shape[2])
    halves, spare = panels.view(np.uint16), np.zeros((1, depth + 1, COLUMNS), weight.dtype)
    for offset in range(start, stop):
        for panel in range(panels.shape[1]):
            first, lanes = np.uint64(panel * COLUMNS), min(COLUMNS, width - panel * COLUMNS)
            source, corner, stride = weight, offset * depth * width + panel * COLUMNS, width
            if flipped or lanes < COLUMNS or depth % 2:
                source, corner, stride = spare, 0, COLUMNS
                if lanes < COLUMNS:
                    spare[:] = 0
                matrix = weight[offset]
                for lane in range(np.uint64(lanes)):
                    for row in range(np.uint64(depth)):
                        spare[0, row, lane] = matrix[first + lane, row] if flipped else matrix[row, first + lane]
            for step in range(panels.shape[2]):
                out = ((offset * panels.shape[1] + panel) * panels.shape[2] + step) * COLUMNS
                row_start = corner + (step << paired) * stride
                if paired:
                    for lane in range(COLUMNS):
                        store(halves, 2 * (out + lane), load(source, row_start + lane))
                        store(halves, 2 * (out + lane) + 1, load(source, row_start + stride + lane))
                else:
                    for lane in range(COLUMNS):
                        store(panels, out + lane, load(source, row_start + lane))
