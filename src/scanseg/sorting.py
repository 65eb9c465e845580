"""Stable sorts by counting. On keys in which few bits vary, they are several times faster than NumPy's sorts."""

import numpy as np

from scanseg.compiled import kernel

DIGIT_BITS = 11


@kernel
def rising_order(keys: np.ndarray) -> np.ndarray:
    """(N,) int32 stable argsort of integer keys that are not negative."""
    varying, order = 0, np.arange(len(keys)).astype(np.int32)
    for key in keys:
        varying |= key ^ keys[0]
    keys, next_keys, next_order = keys.copy(), np.empty_like(keys), np.empty_like(order)
    mask, shift = np.uint64((1 << DIGIT_BITS) - 1), 0
    while shift < 8 * keys.itemsize and varying >> shift:
        while not varying >> shift & 1:
            shift += 1
        next_free = np.zeros(1 << DIGIT_BITS, np.uint32)
        for key in keys:
            next_free[np.uint64(key >> shift) & mask] += 1
        total = 0
        for digit in range(len(next_free)):
            next_free[digit], total = total, total + next_free[digit]
        for row in range(len(keys)):
            bucket = np.uint64(keys[row] >> shift) & mask
            place = next_free[bucket]
            next_keys[place], next_order[place], next_free[bucket] = keys[row], order[row], place + 1
        keys, next_keys, order, next_order, shift = next_keys, keys, next_order, order, shift + DIGIT_BITS
    return order


@kernel
def counting_sort(groups: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """The rows of (N,) int32 groups in order of group, without those of group -1, and where each group stops."""
    next_free = np.zeros(count + 1, np.int64)
    for group in groups:
        if group >= 0:
            next_free[group + 1] += 1
    for group in range(count):
        next_free[group + 1] += next_free[group]
    order = np.empty(next_free[count], np.int32)
    for row in range(len(groups)):
        if groups[row] >= 0:
            order[next_free[groups[row]]] = row
            next_free[groups[row]] += 1
    return order, next_free[:count]
