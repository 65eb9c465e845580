"""Attention in Numba, for one scene in bfloat16 and without a gradient. transformer.attend is its twin.

A few queries at a time go from logits to result, so the (heads, Q, M) logits never leave a core's cache.
"""

import numpy as np
from torch import Tensor

from scanseg.compiled import in_parallel, kernel, loose_kernel
from scanseg.sparse import blocks
from scanseg.sparse.blocks import COLUMNS, ROWS
from scanseg.sparse.cpu_arrays import (
    address,
    aligned_zeros,
    as_array,
    as_operand,
    as_tensor,
    empty_like,
    keep_alive,
    pack_panels,
)
from scanseg.sparse.cpu_numbers import load, store

LOG2_E = np.float32(1 / np.log(2))
# 2 ** x is 1 + x + (x * x - x) * (BEND + SKEW * x) within 0.0002, for x from 0 to 1.
BEND, SKEW = np.float32(0.3043), np.float32(0.0782)


def attend(q: Tensor, k: Tensor, v: Tensor, bias: Tensor | None, slopes: Tensor | None, talk: Tensor | None) -> Tensor:
    """(Q, heads, width), from (heads, Q, width) queries, (heads, M, width) keys and values, and a (Q, M) bias."""
    (heads, count, width), nothing = q.shape, np.empty((0, 0), np.float32)
    operands = as_operand(q * width**-0.5, 2, True), pack_panels(k.mT, True), pack_panels(v, True)
    terms = (
        nothing if bias is None else as_array(bias.float() if bias.is_floating_point() else bias),
        np.ones(heads, np.float32) if slopes is None else as_array(slopes.float()),
        nothing if talk is None else as_array(talk.float()),
    )
    out = empty_like(v, count, heads, v.shape[2])
    in_parallel(_attend, count, *operands, k.shape[1], *terms, out, grain=2 * ROWS)
    return as_tensor(out)


@kernel
def _attend(
    start: int, stop: int, q: np.ndarray, keys: np.ndarray, values: np.ndarray, key_count: int,
    bias: np.ndarray, slopes: np.ndarray, talk: np.ndarray, out: np.ndarray,
) -> None:  # fmt: skip
    heads, width = out.shape[1:]
    logits, sums = aligned_zeros(ROWS, keys.shape[1] * COLUMNS), aligned_zeros(ROWS, values.shape[1] * COLUMNS)
    unmixed, shares = aligned_zeros(len(talk) * ROWS, logits.shape[1]), aligned_zeros(ROWS, values.shape[2])
    halves, scales = shares.view(np.uint16), np.empty(ROWS, np.float32)
    for first in range(start, stop, ROWS):
        count = min(ROWS, stop - first)
        for head in range(len(talk)):
            _fill_logits(q[head], keys[head], bias, slopes[head], first, count, unmixed[head * ROWS :])
        for head in range(heads):
            if len(talk):
                _mix(talk[head], unmixed, logits)
            else:
                _fill_logits(q[head], keys[head], bias, slopes[head], first, count, logits)
            for row in range(count):
                scales[row] = 1 / _exponentials(logits[row], key_count, halves[row])
                for column in range(sums.shape[1]):
                    sums[row, column] = 0
            _add_products(shares, values[head], count, sums)
            for row in range(count):
                for column in range(width):
                    store(out, ((first + row) * heads + head) * width + column, sums[row, column] * scales[row])


@kernel
def _fill_logits(
    q: np.ndarray, keys: np.ndarray, bias: np.ndarray, slope: np.float32, first: int, count: int, logits: np.ndarray
) -> None:
    for row in range(np.uint64(count)):
        for key in range(bias.shape[1]):
            term = bias[np.uint64(first) + row, key]
            logits[row, key] = slope * np.float32(term) if bias.itemsize > 1 else np.float32(0 if term else -np.inf)
        for key in range(np.uint64(bias.shape[1]), np.uint64(logits.shape[1])):
            logits[row, key] = 0
    _add_products(q[first:], keys, count, logits)


@kernel
def _add_products(x: np.ndarray, panels: np.ndarray, count: int, sums: np.ndarray) -> None:
    """sums[:count] += x[:count] @ the packed matrix."""
    rows = np.empty(ROWS, np.int32)
    for row in range(ROWS):
        rows[row] = min(row, count - 1)
    left, pairs = (address(x), x.shape[1]), (address(rows), address(rows), count)
    for panel in range(len(panels)):
        right = address(panels) + panel * panels.strides[0]
        blocks.paired_forward_block((*left, right, address(sums) + 4 * panel * COLUMNS, sums.shape[1], *pairs))
    keep_alive((rows,))


@loose_kernel
def _mix(weights: np.ndarray, unmixed: np.ndarray, logits: np.ndarray) -> None:
    size = logits.size
    for head in range(len(weights)):
        weight = weights[head]
        for place in range(size):
            so_far = load(logits, place) if head else np.float32(0)
            store(logits, place, so_far + weight * load(unmixed, head * size + place))


@loose_kernel
def _exponentials(logits: np.ndarray, count: int, shares: np.ndarray) -> np.float32:
    """Write the bfloat16 bits of a softmax's numerators, and return their sum.

    np.exp and a maximum of floats would not become vector instructions.
    """
    words, greatest, total = logits.view(np.int32), np.int32(-(1 << 31)), np.float32(0)
    for key in range(count):
        greatest = max(greatest, _ordered(words[key]))
    shift = np.int32(_ordered(greatest)).view(np.float32)
    for key in range(count):
        exponent = max((logits[key] - shift) * LOG2_E + np.float32(127), np.float32(0))
        part = exponent - np.floor(exponent)
        bits = np.int32((exponent + (part * part - part) * (BEND + SKEW * part)) * np.float32(128) + np.float32(0.5))
        shares[key] = bits
        total += np.int32(bits << 16).view(np.float32)
    return total


@kernel
def _ordered(word: np.int32) -> np.int32:
    """A float's bits as an integer that sorts as the float does, or the reverse."""
    return np.int32(word ^ (word >> 31 & 0x7FFFFFFF))
