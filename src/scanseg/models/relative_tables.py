"""MAFT's contextual relative position encoding."""

import numpy as np
import torch
from torch import Tensor, nn

from scanseg.compiled import in_parallel, kernel
from scanseg.models.transformer import DecoderConfig, widened
from scanseg.sparse.cpu_arrays import address, as_array, keep_alive, suits_kernels
from scanseg.sparse.cpu_numbers import add_octets, load, store

HEADS = 8  # the published number, which the kernels are written for
OCTET = 4 * HEADS  # bytes in one number for each head
KEYS_AT_ONCE = 96  # their terms stay in a core's own cache


class RelativeTables(nn.Module):
    """Learned vectors for each binned offset along each axis.

    The (Q, M, width) tensor of those vectors is never built. Queries and keys are multiplied with the whole tables
    and the products gathered; attention is summed into the bins before it meets the value table.
    """

    def __init__(self, config: DecoderConfig, reach: int, bin_size: float) -> None:
        super().__init__()
        self.reach, self.bin_size, shape = reach, bin_size, (config.heads, config.width // config.heads, 6 * reach)
        self.query, self.key, self.value = (nn.Parameter(torch.zeros(shape)) for _ in range(3))

    def forward(
        self, logits: Tensor, q: Tensor, k: Tensor, v: Tensor, query_xyz: Tensor, key_xyz: Tensor, allowed: Tensor
    ) -> Tensor:
        """Attend, with the tables' terms added to the (B, heads, Q, M) logits, which may be overwritten."""
        offsets = query_xyz.detach().mT.contiguous()[..., None] - key_xyz.mT.contiguous()[:, :, None]
        bins = offsets.div_(self.bin_size).floor_().clamp_(-self.reach, self.reach - 1).nan_to_num_()
        bins += torch.arange(self.reach, 6 * self.reach, 2 * self.reach).to(bins)[:, None, None]
        compiled = suits_kernels(logits) and logits.shape[:2] == (1, HEADS) and not torch.is_grad_enabled()
        attend = _attend_in_numba if compiled else _attend
        attention, binned = attend(logits, q @ self.query, k @ self.key, bins, allowed)
        return attention @ v + binned @ self.value.mT


def _attend(
    logits: Tensor, query_terms: Tensor, key_terms: Tensor, bins: Tensor, allowed: Tensor
) -> tuple[Tensor, Tensor]:
    """(B, heads, Q, M) attention, and its (B, heads, Q, bins) sums over the (B, 3, Q, M) bins."""
    by_axis = [axis_bins[:, None].expand_as(logits) for axis_bins in bins.long().unbind(1)]
    for axis_bins in by_axis:
        logits += query_terms.gather(3, axis_bins)
        logits += key_terms.mT.gather(2, axis_bins)
    attention = widened(logits.masked_fill_(~allowed, -torch.inf)).softmax(3)
    binned = attention.new_zeros(query_terms.shape)
    for axis_bins in by_axis:
        binned.scatter_add_(3, axis_bins, attention)
    return attention, binned


def _attend_in_numba(
    logits: Tensor, query_terms: Tensor, key_terms: Tensor, bins: Tensor, allowed: Tensor
) -> tuple[Tensor, Tensor]:
    """The same for one scene and eight heads. These share a pair's bins, so their terms are added as one vector."""
    logits, binned = logits.contiguous(), torch.zeros(logits.shape[2], query_terms.shape[3], HEADS)
    terms = [as_array(part[0].permute(1, 2, 0).contiguous().float()) for part in (query_terms, key_terms)]
    places, mask = as_array(bins[0].int()).view(np.uint32), as_array(allowed[0, 0].expand_as(logits[0, 0]))
    in_parallel(_add_terms, len(binned), places, mask, *terms, as_array(logits[0]), grain=64)
    attention = logits.softmax(3)
    in_parallel(_sum_in_bins, len(binned), places, as_array(attention[0]), binned.numpy(), grain=64)
    return attention, binned.to(logits).permute(2, 0, 1)[None]


@kernel
def _add_terms(
    start: int, stop: int, bins: np.ndarray, allowed: np.ndarray,
    query_terms: np.ndarray, key_terms: np.ndarray, logits: np.ndarray,
) -> None:  # fmt: skip
    """In the order of `_attend`, since a last digit can move a later mask across its threshold."""
    sums, (_, queries, keys) = np.empty(KEYS_AT_ONCE * HEADS, np.float32), logits.shape
    for first in range(0, keys, KEYS_AT_ONCE):
        count = min(KEYS_AT_ONCE, keys - first)
        for query in range(start, stop):
            _gather_heads(logits, query * keys + first, count, sums)
            ours, sums_at, keys_at = address(query_terms[query]), address(sums), address(key_terms[first])
            for key in range(count):
                row, column, theirs = np.uint64(query), np.uint64(first + key), keys_at + key * key_terms.strides[0]
                x, y, z = OCTET * bins[0, row, column], OCTET * bins[1, row, column], OCTET * bins[2, row, column]
                add_octets(sums_at + key * OCTET, (ours + x, theirs + x, ours + y, theirs + y, ours + z, theirs + z))
            mask = allowed[query, first:]
            for head in range(HEADS):
                row = (head * queries + query) * keys + first
                for key in range(count):
                    total = load(sums, key * HEADS + head)
                    store(logits, row + key, total if mask[key] else np.float32(-np.inf))


@kernel
def _sum_in_bins(start: int, stop: int, bins: np.ndarray, attention: np.ndarray, binned: np.ndarray) -> None:
    keys = attention.shape[2]
    shares = np.empty(keys * HEADS, np.float32)
    for query in range(np.uint64(start), np.uint64(stop)):
        _gather_heads(attention, np.intp(query) * keys, keys, shares)
        bins_at, shares_at = address(binned[query]), address(shares)
        for key in range(keys):
            for axis in range(3):
                add_octets(bins_at + OCTET * bins[axis, query, key], (shares_at + OCTET * key,))
    keep_alive((shares,))


@kernel
def _gather_heads(values: np.ndarray, first: int, count: int, out: np.ndarray) -> None:
    """(count, heads) from (heads, Q, M) values, beginning at a flat place in the first head."""
    stride = values.shape[1] * values.shape[2]
    for key in range(count):
        for head in range(HEADS):
            store(out, key * HEADS + head, load(values, head * stride + first + key))
