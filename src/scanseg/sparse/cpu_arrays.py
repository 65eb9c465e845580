"""Tensors as the CPU kernels take them: padded, rounded to pairs of bfloat16, or cut into panels."""

import math
from typing import Any

import numpy as np
import torch
from torch import Tensor

from scanseg.compiled import in_parallel, kernel
from scanseg.sparse.blocks import COLUMNS, LANES


def empty(*shape: int) -> np.ndarray:
    """float32, beginning on a cache line. NumPy, unlike torch, asks for huge pages, which saves page faults."""
    spare = np.empty(math.prod(shape) + LANES, np.float32)
    return spare[-spare.ctypes.data // 4 % LANES :][: math.prod(shape)].reshape(shape)


def as_array(tensor: Tensor, width_multiple: int = 1) -> np.ndarray:
    """A contiguous view, or a copy whose last axis is padded with zeros."""
    array = tensor.detach().numpy()
    if padding := -array.shape[-1] % width_multiple:
        padded = empty(*array.shape[:-1], array.shape[-1] + padding)
        padded[..., :-padding], padded[..., -padding:] = array, 0
        return padded
    return np.ascontiguousarray(array)


def as_operand(tensor: Tensor, width_multiple: int, paired: bool) -> np.ndarray:
    """If `paired`, half as wide: each word holds two channels as bfloat16."""
    if paired:
        return as_array(rounded(tensor).view(torch.float32), width_multiple // 2)
    return as_array(tensor.float(), width_multiple)


def rounded(tensor: Tensor) -> Tensor:
    """(N, C) values as contiguous bfloat16, with a column of zeros added if C is odd."""
    if tensor.dtype == torch.bfloat16 and tensor.shape[1] % 2 == 0:
        return tensor.contiguous()
    array = as_array(tensor.float(), 2)
    words = empty(len(array), array.shape[1] // 2)
    in_parallel(round_pairs, words.size, array.view(np.uint32).ravel(), words.view(np.uint32).ravel(), grain=1 << 16)
    return torch.from_numpy(words).view(torch.bfloat16)


class SideBySide(torch.autograd.Function):
    """torch.cat of two float32 matrices along their columns. After torch's own, its threads would keep spinning."""

    @staticmethod
    def forward(context: Any, left: Tensor, right: Tensor) -> Tensor:
        parts, context.split = (as_array(left), as_array(right)), left.shape[1]
        out = empty(len(left), left.shape[1] + right.shape[1])

        def copy(start: int, stop: int) -> None:
            np.concatenate([part[start:stop] for part in parts], 1, out[start:stop])

        in_parallel(copy, len(out), grain=4096)
        return torch.from_numpy(out)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, Tensor]:
        return gradient[:, : context.split], gradient[:, context.split :]


def pack_panels(weight: Tensor, paired: bool) -> np.ndarray:
    """(K, panels, depth, COLUMNS), from (K, in, out)."""
    (offsets, depth, width), flipped = weight.shape, weight.mT.is_contiguous()
    panels = empty(offsets, -(-width // COLUMNS), (depth + paired) >> paired, COLUMNS)
    stored = as_array(weight.mT if flipped else weight).view(np.uint32)
    in_parallel(_pack, offsets, stored, flipped, paired, panels.view(np.uint32), grain=1 + (1 << 17) // panels[0].size)
    return panels


@kernel
def _to_pair(low: np.integer, high: np.integer) -> np.integer:
    """The bits of two float32 numbers, each rounded to the nearest even bfloat16, in one word."""
    low, high = np.int64(low), np.int64(high)
    return (low + 0x7FFF + (low >> 16 & 1)) >> 16 & 0xFFFF | (high + 0x7FFF + (high >> 16 & 1)) & 0xFFFF0000


@kernel
def round_pairs(start: int, stop: int, bits: np.ndarray, words: np.ndarray) -> None:
    bits, words = bits[2 * start : 2 * stop], words[start:stop]
    for word in range(len(words)):
        words[word] = _to_pair(bits[2 * word], bits[2 * word + 1])


@kernel
def _pack(start: int, stop: int, weight: np.ndarray, flipped: bool, paired: bool, panels: np.ndarray) -> None:
    """Cut each (in, out) matrix, stored as (out, in) if `flipped`, into contiguous panels of COLUMNS columns."""
    depth, width = (weight.shape[2], weight.shape[1]) if flipped else (weight.shape[1], weight.shape[2])
    matrix = np.zeros((depth + 1, panels.shape[1] * COLUMNS), np.uint32)
    for offset in range(start, stop):
        source = weight[offset]
        if flipped:
            for row in range(depth):
                for column in range(width):
                    matrix[row, column] = source[column, row]
            source = matrix
        elif width % COLUMNS or depth % 2:
            for row in range(depth):
                for column in range(width):
                    matrix[row, column] = source[row, column]
            source = matrix
        for step in range(panels.shape[2]):
            for panel in range(panels.shape[1]):
                first = np.uint64(panel * COLUMNS)
                if paired:
                    for lane in range(np.uint64(COLUMNS)):
                        pair = _to_pair(source[2 * step, first + lane], source[2 * step + 1, first + lane])
                        panels[offset, panel, step, lane] = pair
                else:
                    for lane in range(np.uint64(COLUMNS)):
                        panels[offset, panel, step, lane] = source[step, first + lane]
