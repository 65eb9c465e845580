"""Choosing and encoding the positions of queries."""

import math

import numpy as np
import torch
from torch import Tensor, nn

from scanseg.compiled import in_parallel, kernel
from scanseg.models.transformer import DecoderConfig, widened


def farthest_points(points: Tensor, weights: Tensor, count: int, reach: float = 1e6) -> Tensor:
    """(B, count) indices into (B, M, D) points: each the furthest from those before it, times its (B, M) weight.

    Distances beyond `reach` count as equal. A negative weight marks padding.
    """
    novelty, chosen, by_coordinate = weights * reach, [], points.mT.contiguous()
    for _ in range(count):
        chosen.append(novelty.argmax(1, keepdim=True))
        distance = (by_coordinate - by_coordinate.take_along_dim(chosen[-1][:, None], 2)).square_().sum(1).sqrt_()
        novelty = torch.minimum(novelty, weights * distance)
    return torch.cat(chosen, 1)


class FourierEncoding(nn.Module):
    frequencies: Tensor

    def __init__(self, width: int) -> None:
        super().__init__()
        self.register_buffer("frequencies", torch.randn(3, width // 2))

    def forward(self, unit_xyz: Tensor) -> Tensor:
        with torch.autocast(unit_xyz.device.type, enabled=False):
            angles = 2 * math.pi * unit_xyz.detach() @ self.frequencies
        return torch.cat([angles.sin(), angles.cos()], -1)


class RelativeTables(nn.Module):
    """Contextual relative position encoding: learned vectors for each binned offset along each axis.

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
        bins = (offsets / self.bin_size).floor_().clamp_(-self.reach, self.reach - 1).nan_to_num_().long()
        bins += torch.arange(self.reach, 6 * self.reach, 2 * self.reach, device=bins.device)[:, None, None]
        by_axis = [bins[:, axis, None].expand_as(logits) for axis in range(3)]
        query_terms, key_terms = q @ self.query, k @ self.key
        if logits.is_cpu and not torch.is_grad_enabled():
            logits, allowed = widened(logits).contiguous(), allowed[:, 0].expand_as(logits[:, 0])
            operands = (logits, widened(query_terms), widened(key_terms), bins.to(torch.uint16), allowed)
            in_parallel(_add_terms, len(logits) * logits.shape[1], *(x.contiguous().numpy() for x in operands))
        else:
            for axis_bins in by_axis:
                logits += query_terms.gather(3, axis_bins)
                logits += key_terms.mT.gather(2, axis_bins)
            logits.masked_fill_(~allowed, -torch.inf)
        attention = widened(logits).softmax(3)
        binned = attention.new_zeros(query_terms.shape)
        for axis_bins in by_axis:
            binned.scatter_add_(3, axis_bins, attention)
        return attention @ v + binned @ self.value.mT


@kernel
def _add_terms(
    start: int,
    stop: int,
    logits: np.ndarray,
    query_terms: np.ndarray,
    key_terms: np.ndarray,
    bins: np.ndarray,
    allowed: np.ndarray,
) -> None:
    """The gathers and the mask in one pass, over a few keys at a time so that their terms stay in cache."""
    for task in range(start, stop):
        scene, head = divmod(task, logits.shape[1])
        out, of_query, of_key = logits[scene, head], query_terms[scene, head], key_terms[scene, head]
        for first in range(0, out.shape[1], 32):
            for query in range(out.shape[0]):
                for key in range(np.uint64(first), np.uint64(min(first + 32, out.shape[1]))):
                    total = out[query, key] if allowed[scene, query, key] else out.dtype.type(-np.inf)
                    for axis in range(3):
                        place = bins[scene, axis, query, key]
                        total = total + of_query[query, place] + of_key[key, place]
                    out[query, key] = total
