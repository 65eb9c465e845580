"""MAFT's contextual relative position encoding."""

import numpy as np
import torch
from torch import Tensor, nn

from scanseg.compiled import in_parallel, kernel
from scanseg.models.transformer import DecoderConfig, widened
from scanseg.sparse.cpu_arrays import suits_kernels
from scanseg.sparse.cpu_numbers import add_octet

HEADS = 8  # the published number, which the kernels are written for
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
        offsets = query_xyz.detach().mT[..., None] - key_xyz.mT[:, :, None]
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
    logits, binned = logits.float().contiguous(), torch.zeros(logits.shape[2], query_terms.shape[3], HEADS)
    terms = [part[0].permute(1, 2, 0).contiguous().float().numpy() for part in (query_terms, key_terms)]
    places, mask = bins[0].to(torch.uint16).contiguous().numpy(), allowed[0, 0].expand_as(logits[0, 0]).contiguous()
    in_parallel(_add_terms, len(binned), places, mask.numpy(), *terms, logits[0].numpy(), grain=64)
    attention = logits.softmax(3)
    in_parallel(_sum_in_bins, len(binned), places, attention[0].numpy(), binned.numpy(), grain=64)
    return attention, binned.permute(2, 0, 1)[None]


@kernel
def _add_terms(
    start: int, stop: int, bins: np.ndarray, allowed: np.ndarray,
    query_terms: np.ndarray, key_terms: np.ndarray, logits: np.ndarray,
) -> None:  # fmt: skip
    """In the order of `_attend`, since a last digit can move a later mask across its threshold."""
    sums, bin_count = np.empty(KEYS_AT_ONCE * HEADS, np.float32), key_terms.shape[1]
    for first in range(0, logits.shape[2], KEYS_AT_ONCE):
        count = min(KEYS_AT_ONCE, logits.shape[2] - first)
        for query in range(start, stop):
            for head in range(HEADS):
                for key in range(count):
                    column = np.uint64(first + key)
                    sums[key * HEADS + head] = logits[head, query, column] if allowed[query, column] else -np.inf
            for axis in range(3):
                for key in range(count):
                    place = bins[axis, query, np.uint64(first + key)]
                    add_octet(sums, key * HEADS, query_terms, (query * bin_count + place) * HEADS)
                    add_octet(sums, key * HEADS, key_terms, ((first + key) * bin_count + place) * HEADS)
            for head in range(HEADS):
                for key in range(count):
                    logits[head, query, np.uint64(first + key)] = sums[key * HEADS + head]


@kernel
def _sum_in_bins(start: int, stop: int, bins: np.ndarray, attention: np.ndarray, binned: np.ndarray) -> None:
    shares = np.empty((attention.shape[2], HEADS), np.float32)
    for query in range(start, stop):
        for key in range(len(shares)):
            for head in range(HEADS):
                shares[key, head] = attention[head, query, key]
        for key in range(len(shares)):
            for axis in range(3):
                add_octet(binned, (query * binned.shape[1] + bins[axis, query, key]) * HEADS, shares, key * HEADS)
