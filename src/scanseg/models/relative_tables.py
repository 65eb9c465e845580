"""MAFT's contextual relative position encoding."""

import numpy as np
import torch
from torch import Tensor, nn

from scanseg.compiled import in_parallel, kernel
from scanseg.models.transformer import DecoderConfig, widened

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
        attend = _attend_in_numba if logits.is_cpu and not torch.is_grad_enabled() else _attend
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
    """The same. All heads share a pair's bins, so the kernels take them together."""
    logits, binned = widened(logits).contiguous(), widened(torch.zeros_like(query_terms)).contiguous()
    terms = [part.permute(0, 2, 3, 1).to(logits.dtype).contiguous().numpy() for part in (query_terms, key_terms)]
    pairs = bins.to(torch.uint16).contiguous().numpy(), allowed[:, 0].expand_as(logits[:, 0]).contiguous().numpy()
    for scene in range(len(logits)):
        operands = (array[scene] for array in (*pairs, *terms, logits.numpy()))
        in_parallel(_add_terms, logits.shape[2], *operands, grain=64)
    attention = logits.softmax(3)
    for scene in range(len(logits)):
        operands = (array[scene] for array in (*pairs, attention.numpy(), binned.numpy()))
        in_parallel(_sum_in_bins, logits.shape[2], *operands, grain=64)
    return attention, binned


@kernel
def _add_terms(
    start: int, stop: int, bins: np.ndarray, allowed: np.ndarray,
    query_terms: np.ndarray, key_terms: np.ndarray, logits: np.ndarray,
) -> None:  # fmt: skip
    heads, _, keys = logits.shape
    for first in range(0, keys, KEYS_AT_ONCE):
        for query in range(np.uint64(start), np.uint64(stop)):
            for key in range(np.uint64(first), np.uint64(min(first + KEYS_AT_ONCE, keys))):
                x, y, z = bins[0, query, key], bins[1, query, key], bins[2, query, key]
                barrier = logits.dtype.type(0 if allowed[query, key] else -np.inf)
                for head in range(np.uint64(heads)):
                    total = logits[head, query, key] + barrier
                    total = total + query_terms[query, x, head] + key_terms[key, x, head]
                    total = total + query_terms[query, y, head] + key_terms[key, y, head]
                    logits[head, query, key] = total + query_terms[query, z, head] + key_terms[key, z, head]


@kernel
def _sum_in_bins(
    start: int, stop: int, bins: np.ndarray, allowed: np.ndarray, attention: np.ndarray, binned: np.ndarray
) -> None:
    for query in range(np.uint64(start), np.uint64(stop)):
        for key in range(np.uint64(attention.shape[2])):
            if allowed[query, key]:
                x, y, z = bins[0, query, key], bins[1, query, key], bins[2, query, key]
                for head in range(np.uint64(len(attention))):
                    share = attention[head, query, key]
                    for place in x, y, z:
                        binned[head, query, place] += share
