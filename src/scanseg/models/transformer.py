"""The parts that the decoders share."""

from collections.abc import Sequence
from itertools import pairwise, zip_longest
from typing import Self

import torch
from pydantic import Field, model_validator
from torch import Tensor, nn
from torch.nn import functional

from scanseg.models import cpu_attention
from scanseg.settings import Settings

ROTARY_CELL, ROTARY_BASE = 0.05, 100.0  # as in AQ3D (Moenck and Schüppstuhl, 2026)
MOST_LOGITS = 1 << 23  # beyond this, attention is not held in memory whole
Places = tuple[Tensor, Tensor]  # of the queries, and of the keys


class DecoderConfig(Settings):
    queries: int = Field(400, ge=1, le=10_000)
    layers: int = Field(6, ge=1, le=48)
    width: int = Field(256, ge=8, le=4096)
    heads: int = Field(8, ge=1)
    hidden_width: int = Field(1024, ge=1, le=16384)

    @model_validator(mode="after")
    def _heads_divide_width(self) -> Self:
        if self.width % (2 * self.heads):
            raise ValueError(f"width {self.width} must be a multiple of twice the {self.heads} heads")
        return self


def mlp(*widths: int) -> nn.Sequential:
    """Linear layers with ReLU between them."""
    layers = [layer for pair in pairwise(widths) for layer in (nn.Linear(*pair), nn.ReLU())]
    return nn.Sequential(*layers[:-1])


def key_projection(in_width: int, width: int) -> nn.Sequential:
    return nn.Sequential(nn.Linear(in_width, width), nn.LayerNorm(width), nn.ReLU())


def split_heads(x: Tensor, heads: int) -> Tensor:
    """(B, n, width) to (B, heads, n, width / heads)."""
    return x.unflatten(2, (heads, -1)).transpose(1, 2)


def join_heads(x: Tensor) -> Tensor:
    return x.transpose(1, 2).flatten(2)


def widened(x: Tensor) -> Tensor:
    """At least float32, for what leaves a decoder or measures distance."""
    return x.to(torch.promote_types(x.dtype, torch.float32))


def rotated(x: Tensor, xyz: Tensor) -> Tensor:
    """Rotary encoding of (B, heads, n, width) vectors at (B, n, 3) places: products then depend on their offset."""
    count = x.shape[3] // 6
    rates = ROTARY_BASE ** -(torch.arange(count, device=x.device) / count) / ROTARY_CELL
    angles = (xyz[:, None, :, :, None] * rates).flatten(3)
    first, second, rest = x.split([3 * count, 3 * count, x.shape[3] - 6 * count], 3)
    cos, sin = angles.cos().to(x.dtype), angles.sin().to(x.dtype)
    return torch.cat([first * cos - second * sin, first * sin + second * cos, rest], 3)


def allowed_by_mask(mask_logits: Tensor, padding: Tensor, least_logit: float = 0.0) -> Tensor:
    """(B, 1, Q, M) where each query may attend: inside its mask, or everywhere if that is empty."""
    present = ~padding[:, None]
    inside = (mask_logits >= least_logit) & present
    return (inside | (present & ~inside.any(2, keepdim=True)))[:, None]


def attend(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    bias: Tensor | None = None,
    slopes: Tensor | None = None,
    talk: Tensor | None = None,
) -> Tensor:
    """Scaled dot-product attention of (B, heads, n, width) vectors.

    The (B, 1, Q, M) `bias` is a mask, or adds to each head's logits times its slope. `talk` then mixes heads.
    """
    # On a CPU torch's fused kernel does not gain from bfloat16, and ours and its matrix products do.
    narrow = q.is_cpu and q.dtype == torch.bfloat16
    if narrow and len(q) == 1 and not torch.is_grad_enabled():
        bias = None if bias is None else bias[0, 0].expand(q.shape[2], -1)
        return cpu_attention.attend(q[0], k[0], v[0], bias, slopes, talk).transpose(0, 1)[None]
    if bias is not None:
        bias = bias if bias.is_floating_point() else torch.where(bias, 0.0, -torch.inf)
        bias = (bias if slopes is None else slopes[:, None, None] * bias).to(q.dtype)
    if talk is None and not (narrow and q.shape[:3].numel() * k.shape[2] < MOST_LOGITS):
        return functional.scaled_dot_product_attention(q, k, v, bias)
    logits = q * q.shape[3] ** -0.5 @ k.mT
    logits = logits if bias is None else logits.add_(bias)
    if talk is not None:
        logits = talk.expand(len(q), -1, -1).bmm(logits.flatten(2)).view_as(logits)
    return logits.softmax(3) @ v


class Attention(nn.Module):
    """Multi-head attention. Talking heads mix their logits before the softmax."""

    def __init__(self, width: int, heads: int, talking: bool = False) -> None:
        super().__init__()
        self.heads, self.project, self.out = heads, nn.Linear(width, 3 * width), nn.Linear(width, width)
        self.talk = nn.Linear(heads, heads, bias=False) if talking else None  # a bias would cancel in the softmax
        nn.init.xavier_uniform_(self.project.weight)
        nn.init.zeros_(self.project.bias)
        nn.init.zeros_(self.out.bias)

    def forward(
        self, x: Tensor, keys: Tensor | None, bias: Tensor | None, slopes: Tensor | None, places: Places | None = None
    ) -> Tensor:
        """x (B, Q, width) attends to keys (B, M, width), or to itself."""
        if keys is None:
            projected = self.project(x).chunk(3, 2)
        else:
            widths = [x.shape[2], 2 * x.shape[2]]
            weights, biases = self.project.weight.split(widths), self.project.bias.split(widths)
            projected = (
                functional.linear(x, weights[0], biases[0]),
                *functional.linear(keys, weights[1], biases[1]).chunk(2, 2),
            )
        q, k, v = (split_heads(part, self.heads) for part in projected)
        if places is not None:
            q, k = rotated(q, places[0]), rotated(k, places[1])
        return self.out(join_heads(attend(q, k, v, bias, slopes, self.talk.weight if self.talk else None)))


class FeedForward(nn.Module):
    def __init__(self, width: int, hidden_width: int) -> None:
        super().__init__()
        self.expand, self.contract = nn.Linear(width, hidden_width), nn.Linear(hidden_width, width)
        self.norm = nn.LayerNorm(width)

    def forward(self, x: Tensor) -> Tensor:
        return self.norm(x + self.contract(functional.gelu(self.expand(x))))


class TwinLayer(nn.Module):
    """Cross-attention and self-attention once a scale with shared weights, the results multiplied, then feed-forward.

    With one scale and no talking heads this is SPFormer's layer.
    """

    def __init__(self, config: DecoderConfig, talking: bool, cross_norm: bool) -> None:
        super().__init__()
        self.cross = Attention(config.width, config.heads)
        self.cross_norm = nn.LayerNorm(config.width) if cross_norm else nn.Identity()
        self.among, self.among_norm = Attention(config.width, config.heads, talking), nn.LayerNorm(config.width)
        self.feed_forward = FeedForward(config.width, config.hidden_width)
        nn.init.xavier_uniform_(self.cross.out.weight)

    def forward(
        self,
        x: Tensor,
        keys: Sequence[Tensor],
        biases: Sequence[Tensor],
        among_bias: Tensor | None = None,
        slopes: Tensor | None = None,
        places: Sequence[Places] = (),
    ) -> Tensor:
        product = None
        for scale_keys, bias, scale_places in zip_longest(keys, biases, places):
            y = self.cross_norm(x + self.cross(x, scale_keys, bias, slopes, scale_places))
            z = self.among_norm(y + self.among(y, None, among_bias, slopes))
            product = z if product is None else product * z
        return self.feed_forward(product)


class Heads(nn.Module):
    """A query's class and its estimate of its own mask's IoU."""

    def __init__(self, width: int, class_count: int) -> None:
        super().__init__()
        self.classes, self.score = mlp(width, width, class_count + 1), mlp(width, width, 1)

    def forward(self, embedding: Tensor) -> tuple[Tensor, Tensor]:
        return widened(self.classes(embedding)), widened(self.score(embedding))[..., 0]
