"""The Numba back end, for float32 tensors. plain.py says what each function computes.

Every output row is summed by one thread in a fixed order, so results do not depend on the number of threads.
No torch operation runs between kernels, because torch's threads keep spinning on the cores after one.
"""

import numba
import numpy as np
import torch
from torch import Tensor

from scanseg.compiled import in_parallel, kernel
from scanseg.geometry.cells import find_slot
from scanseg.sparse import blocks
from scanseg.sparse.blocks import COLUMNS, GRADIENT_ROWS, LANES, ROWS
from scanseg.sparse.table import Table

TILE_FLOATS = 80_000  # a tile's input and output rows stay in a core's own cache
GRADIENT_PAIRS = 96  # their rows stay in the first-level cache while every block of the product is summed


def as_array(tensor: Tensor, width_multiple: int = 1) -> np.ndarray:
    """A contiguous view, or a copy whose last axis is padded with zeros."""
    array = tensor.detach().numpy()
    if padding := -array.shape[-1] % width_multiple:
        padded = np.zeros((*array.shape[:-1], array.shape[-1] + padding), array.dtype)
        padded[..., :-padding] = array
        return padded
    return np.ascontiguousarray(array)


def convolve(x: Tensor, weight: Tensor, table: Table, operands: torch.dtype, onto: Tensor | None = None) -> Tensor:
    paired, (offsets, _, width) = operands == torch.bfloat16, weight.shape
    inputs = _operand(x, 1 + paired, paired)
    panels = torch.empty(offsets, -(-width // COLUMNS), inputs.shape[1], COLUMNS).numpy()
    weights = weight.detach().contiguous() if not weight.mT.is_contiguous() else weight.detach()
    flipped = not weights.is_contiguous()
    stored = (weights.mT if flipped else weights).numpy().view(np.uint32)
    in_parallel(_pack, offsets, stored, flipped, paired, panels.view(np.uint32), grain=1 + (1 << 17) // panels[0].size)
    y = torch.empty(table.outputs, panels.shape[1] * COLUMNS)
    start = np.empty((0, 0), np.float32) if onto is None else as_array(onto, COLUMNS)
    in_parallel(_convolve, len(y), inputs, panels, table.rows.numpy(), paired, start, y.numpy(), grain=128)
    return y if y.shape[1] == width else y[:, :width].contiguous()


def weight_gradient(x: Tensor, y_gradient: Tensor, table: Table, operands: torch.dtype) -> Tensor:
    paired = operands == torch.bfloat16
    inputs, gradient = _operand(x, LANES if paired else GRADIENT_ROWS, paired), _operand(y_gradient, COLUMNS, paired)
    out = torch.empty(len(table.rows), inputs.shape[1] << paired, gradient.shape[1] << paired)
    in_parallel(_weight_gradient, len(out), inputs, gradient, table.rows.numpy(), paired, out.numpy(), grain=1)
    return out[:, : x.shape[1], : y_gradient.shape[1]]


def find_shifted(keys: Tensor, shifts: Tensor) -> Tensor:
    """For shifts that are symmetric about the middle one, so that each hit fills two places."""
    rows = np.full((len(shifts), len(keys)), -1, np.int32)
    in_parallel(_find_shifted, len(keys), keys.numpy(), shifts.numpy(), *_hash(keys.numpy()), rows, grain=2048)
    return torch.from_numpy(rows)


def _operand(tensor: Tensor, width_multiple: int, paired: bool) -> np.ndarray:
    """If `paired`, half as wide: each word holds two channels as bfloat16."""
    array = as_array(tensor, width_multiple)
    if not paired:
        return array
    words = torch.empty(len(array), array.shape[1] // 2).numpy()
    in_parallel(_round_pairs, words.size, array.view(np.uint32).ravel(), words.view(np.uint32).ravel(), grain=1 << 16)
    return words


@kernel
def _to_pair(low: int, high: int) -> int:
    """The bits of two float32 numbers, each rounded to the nearest even bfloat16, in one word."""
    low, high = numba.int64(low), numba.int64(high)
    return (low + 0x7FFF + (low >> 16 & 1)) >> 16 & 0xFFFF | (high + 0x7FFF + (high >> 16 & 1)) & 0xFFFF0000


@kernel
def _round_pairs(start: int, stop: int, bits: np.ndarray, words: np.ndarray) -> None:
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


@kernel
def _list_pairs(rows: np.ndarray, first: int, sources: np.ndarray, targets: np.ndarray) -> int:
    count = np.uint64(0)
    for place in range(len(rows)):
        sources[count], targets[count] = max(rows[place], 0), first + place
        count += np.uint64(rows[place] >= 0)
    return numba.int64(count)


@kernel
def _convolve(
    start: int,
    stop: int,
    x: np.ndarray,
    panels: np.ndarray,
    rows: np.ndarray,
    paired: bool,
    onto: np.ndarray,
    y: np.ndarray,
) -> None:
    depth, width = x.shape[1], y.shape[1]
    tiles = -(-(stop - start) // max(256, TILE_FLOATS // (depth + width)))
    tile = -(-(stop - start) // max(tiles, 1))
    sources, targets = np.zeros(tile + ROWS, np.int32), np.zeros(tile + ROWS, np.int32)
    x_at, sources_at, targets_at = _at(x), _at(sources), _at(targets)
    for first in range(start, stop, max(tile, 1)):
        last = min(first + tile, stop)
        sums = y[first:last].ravel()
        if len(onto):
            residual = onto[first:last].ravel()
            for place in range(len(sums)):
                sums[place] = residual[place]
        else:
            sums[:] = 0
        for offset in range(len(rows)):
            count = _list_pairs(rows[offset, first:last], first, sources, targets)
            for panel in range(panels.shape[1]):
                panel_at = _at(panels) + 4 * (offset * panels.shape[1] + panel) * depth * COLUMNS
                y_at = _at(y) + 4 * panel * COLUMNS
                for pair in range(0, count, ROWS):
                    block = (
                        x_at,
                        depth,
                        panel_at,
                        y_at,
                        width,
                        sources_at + 4 * pair,
                        targets_at + 4 * pair,
                        count - pair,
                    )
                    if paired:
                        blocks.paired_forward_block(block)
                    else:
                        blocks.forward_block(block)
    _keep_alive((sources, targets))


@kernel
def _weight_gradient(
    start: int, stop: int, x: np.ndarray, g: np.ndarray, rows: np.ndarray, paired: bool, out: np.ndarray
) -> None:
    depth, width, chunk = out.shape[1], out.shape[2], GRADIENT_PAIRS << paired
    tile = max(512, TILE_FLOATS // (x.shape[1] + g.shape[1]))
    sources, targets = np.zeros(tile, np.int32), np.zeros(tile, np.int32)
    x_words, g_words = np.zeros((GRADIENT_PAIRS, depth), np.float32), np.zeros((GRADIENT_PAIRS, width), np.float32)
    in_order, zeros = np.arange(GRADIENT_PAIRS).astype(np.int32), np.zeros(max(depth, width), np.float32)
    out[start:stop].ravel()[:] = 0
    for first in range(0, len(g), tile):
        for offset in range(start, stop):
            count = _list_pairs(rows[offset, first : first + tile], first, sources, targets)
            for pair in range(0, count, chunk):
                steps = min(chunk, count - pair)
                x_at, g_at, pairs = _at(x), _at(g), (_at(sources) + 4 * pair, _at(targets) + 4 * pair, steps)
                if paired:  # the sum runs over rows here, so two rows must share a word
                    _interleave(x, sources[pair : pair + steps], zeros, x_words)
                    _interleave(g, targets[pair : pair + steps], zeros, g_words)
                    x_at, g_at, pairs = _at(x_words), _at(g_words), (_at(in_order), _at(in_order), (steps + 1) // 2)
                for column in range(0, width, COLUMNS):
                    for row in range(0, depth, GRADIENT_ROWS):
                        out_at = _at(out) + 4 * ((offset * depth + row) * width + column)
                        block = (x_at + 4 * row, depth, g_at + 4 * column, width, out_at, *pairs)
                        if paired:
                            blocks.paired_gradient_block(block)
                        else:
                            blocks.gradient_block(block)
    _keep_alive((sources, targets, x_words, g_words, in_order))


@kernel
def _interleave(words: np.ndarray, rows: np.ndarray, zeros: np.ndarray, out: np.ndarray) -> None:
    width = out.shape[1]
    for place in range(0, len(rows), 2):
        second = _at(words) + 2 * width * rows[place + 1] if place + 1 < len(rows) else _at(zeros)
        blocks.interleave_rows(
            (_at(words) + 2 * width * rows[place], second, _at(out) + 2 * width * place, width // LANES)
        )


@kernel
def _at(array: np.ndarray) -> int:
    return numba.intp(array.ctypes.data)


@kernel
def _keep_alive(arrays: tuple[np.ndarray, ...]) -> None:
    """Numba frees an array after its last use by name, and a use by address does not count."""


@kernel
def _hash(keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    size = 4
    while size < 3 * len(keys):
        size *= 2
    slots, slot_row = np.full(size, -1, np.int64), np.full(size, -1, np.int32)
    for row in range(len(keys)):
        slot = find_slot(slots, keys[row])
        slots[slot], slot_row[slot] = keys[row], row
    return slots, slot_row


@kernel
def _find_shifted(
    start: int,
    stop: int,
    keys: np.ndarray,
    shifts: np.ndarray,
    slots: np.ndarray,
    slot_row: np.ndarray,
    rows: np.ndarray,
) -> None:
    middle = len(shifts) // 2
    for row in range(start, stop):
        rows[middle, row] = row
        for offset in range(middle):
            other = slot_row[find_slot(slots, keys[row] + shifts[offset])]
            if other >= 0:
                rows[offset, row], rows[2 * middle - offset, other] = other, row
