"""The Numba back end, for float32 weights. plain.py says what each function computes.

Every output row is summed by one thread in a fixed order, so results do not depend on the number of threads.
No torch operation runs between kernels, because torch's threads keep spinning on the cores after one.
"""

import math
import weakref

import numpy as np
import torch
from torch import Tensor

from scanseg.compiled import in_parallel, kernel
from scanseg.sparse import blocks
from scanseg.sparse.blocks import COLUMNS, GRADIENT_ROWS, LANES, ROWS
from scanseg.sparse.cpu_arrays import (
    address,
    aligned_zeros,
    as_array,
    as_operand,
    as_tensor,
    empty,
    empty_like,
    pack_panels,
)
from scanseg.sparse.cpu_norm import scale_shift_relu
from scanseg.sparse.cpu_numbers import convert
from scanseg.sparse.table import Table

TILE_FLOATS = 80_000  # a tile's input and output rows stay in a core's own cache
GRADIENT_PAIRS = 96  # their rows stay in the first-level cache while every block of the product is summed
STRIDE = 64  # tiles begin at multiples of this many output rows
MOST_SLABS = 8
NO_NORM = np.empty((0, 0), np.float32)

# For each of K offsets: its input rows, its output rows, and how many pairs come before each stride.
Pairs = tuple[np.ndarray, np.ndarray, np.ndarray]
_pairs_of: weakref.WeakKeyDictionary[Table, Pairs] = weakref.WeakKeyDictionary()


def convolve(
    x: Tensor,
    weight: Tensor,
    table: Table,
    operands: torch.dtype,
    onto: Tensor | None = None,
    then: np.ndarray = NO_NORM,
) -> Tensor:
    """`then` holds the terms of a norm and ReLU, which each tile takes while it is in cache. It needs whole panels."""
    paired, width = operands == torch.bfloat16, weight.shape[2]
    inputs, panels = as_operand(x, 1 + paired, paired), pack_panels(weight, paired)
    y = empty_like(x, table.outputs, width)
    start = y[:0] if onto is None else as_array(onto)
    in_parallel(_convolve, len(y), inputs, panels, *_pairs(table), paired, start, then, y, grain=2 * STRIDE)
    return as_tensor(y)


def weight_gradient(x: Tensor, y_gradient: Tensor, table: Table, operands: torch.dtype) -> Tensor:
    paired = operands == torch.bfloat16
    inputs = as_operand(x, LANES if paired else GRADIENT_ROWS, paired)
    gradient = as_operand(y_gradient, COLUMNS, paired)
    shape = len(table.rows), inputs.shape[1] << paired, gradient.shape[1] << paired
    # Where the rows outweigh the result, threads share them by slabs, so that each row is read once.
    slabs = min(MOST_SLABS, 1 + (inputs.size + gradient.size) // (5 * math.prod(shape) + TILE_FLOATS))
    parts = empty(slabs, *shape)
    in_parallel(_weight_gradient, slabs * len(table.rows), inputs, gradient, *_pairs(table), paired, parts)
    return torch.from_numpy((parts.sum(0) if slabs > 1 else parts[0])[:, : x.shape[1], : y_gradient.shape[1]])


def _pairs(table: Table) -> Pairs:
    if table not in _pairs_of:
        rows = table.rows.numpy()
        sources, targets = np.empty((2, len(rows), table.outputs + ROWS), np.int32)
        _pairs_of[table] = sources, targets, np.zeros((len(rows), -(-table.outputs // STRIDE) + 1), np.int64)
        in_parallel(_list_pairs, len(rows), rows, *_pairs_of[table], grain=1 + (1 << 16) // (table.outputs + 1))
    return _pairs_of[table]


@kernel
def _list_pairs(
    start: int, stop: int, rows: np.ndarray, sources: np.ndarray, targets: np.ndarray, before: np.ndarray
) -> None:
    for offset in range(start, stop):
        count, its_rows, its_sources, its_targets = np.uint64(0), rows[offset], sources[offset], targets[offset]
        for stride in range(before.shape[1] - 1):
            for row in range(np.uint64(stride * STRIDE), np.uint64(min((stride + 1) * STRIDE, len(its_rows)))):
                its_sources[count], its_targets[count] = its_rows[row], row
                count += np.uint64(its_rows[row] >= 0)
            before[offset, stride + 1] = count
        its_sources[count : count + np.uint64(ROWS)] = 0  # the last block reads past the end


@kernel
def _convolve(
    start: int, stop: int, x: np.ndarray, panels: np.ndarray,
    sources: np.ndarray, targets: np.ndarray, before: np.ndarray, paired: bool,
    onto: np.ndarray, then: np.ndarray, y: np.ndarray,
) -> None:  # fmt: skip
    depth, width = x.shape[1], panels.shape[1] * COLUMNS
    tiles = max(1, -(-(stop - start) // max(256, TILE_FLOATS // (depth + width))))
    tile = ((stop - start) // (tiles * STRIDE) + 1) * STRIDE
    sums = aligned_zeros(tile, width)
    for first in range(start, stop, tile):
        last, sums_at = min(first + tile, stop), address(sums) - 4 * first * width
        if len(onto):
            convert(0, last - first, onto[first:last], sums)
        elif first > start:
            sums.ravel()[:] = 0
        for offset in range(len(before)):
            low, high = before[offset, first // STRIDE], before[offset, -(-last // STRIDE)]
            sources_at, targets_at = address(sources[offset]), address(targets[offset])
            for panel in range(panels.shape[1]):
                operands = (address(x), depth, address(panels[offset, panel]), sums_at + 4 * panel * COLUMNS, width)
                for pair in range(low, high, ROWS):
                    block = (*operands, sources_at + 4 * pair, targets_at + 4 * pair, high - pair)
                    if paired:
                        blocks.paired_forward_block(block)
                    else:
                        blocks.forward_block(block)
        if len(then):
            scale_shift_relu(0, last - first, sums, then, y[first:last])
        else:
            convert(0, last - first, sums, y[first:last])


@kernel
def _weight_gradient(
    start: int, stop: int, x: np.ndarray, g: np.ndarray,
    sources: np.ndarray, targets: np.ndarray, before: np.ndarray, paired: bool, parts: np.ndarray,
) -> None:  # fmt: skip
    """`start` and `stop` count the matrices of the (slabs, K, in, out) parts."""
    (slabs, offsets, depth, width), strides = parts.shape, before.shape[1] - 1
    chunk, tile = GRADIENT_PAIRS << paired, max(512, TILE_FLOATS // (x.shape[1] + g.shape[1])) // STRIDE
    x_words, g_words = aligned_zeros(GRADIENT_PAIRS, depth), aligned_zeros(GRADIENT_PAIRS, width)
    in_order, zeros = np.arange(GRADIENT_PAIRS).astype(np.int32), np.zeros(max(depth, width), np.float32)
    parts.ravel()[start * depth * width : stop * depth * width] = 0
    for slab in range(start // offsets, -(-stop // offsets)):
        slab_stop = (slab + 1) * strides // slabs
        for first in range(slab * strides // slabs, slab_stop, tile):
            last = min(first + tile, slab_stop)
            for offset in range(max(0, start - slab * offsets), min(offsets, stop - slab * offsets)):
                out, low, high = parts[slab, offset], before[offset, first], before[offset, last]
                for pair in range(low, high, chunk):
                    steps = min(chunk, high - pair)
                    x_rows, g_rows = sources[offset, pair : pair + steps], targets[offset, pair : pair + steps]
                    if paired:  # the sum runs over rows here, so two rows must share a word
                        _interleave(x, x_rows, zeros, x_words)
                        _interleave(g, g_rows, zeros, g_words)
                        x_rows = g_rows = in_order[: (steps + 1) // 2]
                    _add_outer_products(x_words if paired else x, g_words if paired else g, x_rows, g_rows, paired, out)


@kernel
def _add_outer_products(
    x: np.ndarray, g: np.ndarray, x_rows: np.ndarray, g_rows: np.ndarray, paired: bool, out: np.ndarray
) -> None:
    (depth, width), pairs = out.shape, (address(x_rows), address(g_rows), len(x_rows))
    for column in range(0, width, COLUMNS):
        for row in range(0, depth, GRADIENT_ROWS):
            out_at = address(out) + 4 * (row * width + column)
            block = (address(x) + 4 * row, depth, address(g) + 4 * column, width, out_at, *pairs)
            if paired:
                blocks.paired_gradient_block(block)
            else:
                blocks.gradient_block(block)


@kernel
def _interleave(words: np.ndarray, rows: np.ndarray, zeros: np.ndarray, out: np.ndarray) -> None:
    row_bytes, vectors, words_at = 2 * out.shape[1], out.shape[1] // LANES, address(words)
    for place in range(0, len(rows), 2):
        second = words_at + row_bytes * rows[place + 1] if place + 1 < len(rows) else address(zeros)
        blocks.interleave_rows((words_at + row_bytes * rows[place], second, address(out) + row_bytes * place, vectors))
