"""MAFT (Lai et al., 2023): queries with a position, which steers attention and moves towards an object's centre."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import torch
from pydantic import Field, PositiveFloat, PositiveInt
from torch import Tensor, nn

from scanseg.models.contract import Decoded, Prediction, Superpoints
from scanseg.models.positions import FourierEncoding, farthest_points
from scanseg.models.relative_tables import RelativeTables
from scanseg.models.transformer import (
    DecoderConfig,
    FeedForward,
    Heads,
    allowed_by_mask,
    attend,
    join_heads,
    key_projection,
    mlp,
    split_heads,
    widened,
)


class MaftConfig(DecoderConfig):
    kind: Literal["maft"] = "maft"
    positions: Literal["learned", "farthest"] = "learned"
    content: Literal["zero", "learned"] = "zero"
    # "relative" is Fourier absolute encoding plus the tables; "conditioned" scales the absolute one by the content.
    encoding: Literal["relative", "absolute", "conditioned", "off"] = "relative"
    refines: bool = True
    attention_threshold: float | None = Field(0.1, gt=0, lt=1)  # the release masks attention; the paper (None) does not
    table_reach: int = Field(24, ge=1, le=512)  # bins on each side
    bin_size: PositiveFloat = 0.1
    # The S3DIS form: layer i attends to voxel level i, coarsest first, and the layers run several rounds.
    voxel_levels: bool = False
    rounds: int = Field(1, ge=1, le=16)
    training_keys: tuple[PositiveInt, ...] = (200, 800, 3200, 12800)  # the most that training samples from each level


@dataclass(frozen=True, eq=False)
class _Keys:
    content: Tensor  # (B, M, width)
    encoding: Tensor  # (B, M, width)
    xyz: Tensor  # (B, M, 3)
    padding: Tensor  # (B, M)
    mask_features: Tensor  # (B, M, width)


class MaftLayer(nn.Module):
    def __init__(self, config: MaftConfig, is_first: bool) -> None:
        super().__init__()
        width, self.heads, self.encoded = config.width, config.heads, config.encoding != "off"

        def linears(*names: str) -> nn.ModuleDict:
            return nn.ModuleDict({name: nn.Linear(width, width) for name in names})

        self.among = linears("query", "query_position", "key", "key_position", "value", "out")
        positional = ["query_encoding", "key_encoding", *["query_position"] * is_first] if self.encoded else []
        self.cross = linears("query", "key", "value", "out", *positional)
        self.tables = (
            RelativeTables(config, config.table_reach, config.bin_size) if config.encoding == "relative" else None
        )
        self.among_norm, self.cross_norm = nn.LayerNorm(width), nn.LayerNorm(width)
        self.feed_forward = FeedForward(width, config.hidden_width)
        for parameter in self.parameters():
            if parameter.ndim > 1:
                nn.init.xavier_uniform_(parameter)
        for out in (self.among["out"], self.cross["out"]):
            nn.init.zeros_(out.get_parameter("bias"))

    def forward(
        self, x: Tensor, xyz: Tensor, encoding: Tensor, position: Tensor, keys: _Keys, allowed: Tensor
    ) -> Tensor:
        among, cross = self.among, self.cross
        q, k = among["query"](x) + among["query_position"](position), among["key"](x) + among["key_position"](position)
        q, k, v = self._heads(q, k, among["value"](x))
        x = self.among_norm(x + among["out"](join_heads(attend(q, k, v))))

        q, k, v = self._heads(cross["query"](x), cross["key"](keys.content), cross["value"](keys.content))
        full_q, full_k, scale = q, k, (2 * q.shape[3]) ** -0.5
        if self.encoded:
            q_encoding, k_encoding = self._heads(
                cross["query_encoding"](encoding), cross["key_encoding"](keys.encoding)
            )
            if "query_position" in cross:
                q, k = q + split_heads(cross["query_position"](position), self.heads), k + k_encoding
            full_q, full_k = torch.cat([q, q_encoding], 3), torch.cat([k, k_encoding], 3)
        logits = full_q * scale @ full_k.mT
        if self.tables is None:
            attended = logits.masked_fill_(~allowed, -torch.inf).softmax(3).to(v.dtype) @ v
        else:  # the release scales the query's term but not the key's
            attended = self.tables(logits, q * scale, k, v, xyz, keys.xyz, allowed)
        return self.feed_forward(self.cross_norm(x + cross["out"](join_heads(attended))))

    def _heads(self, *tensors: Tensor) -> list[Tensor]:
        return [split_heads(tensor, self.heads) for tensor in tensors]


class MaftDecoder(nn.Module):
    def __init__(self, config: MaftConfig, in_widths: Sequence[int], class_count: int) -> None:
        super().__init__()
        width, self.config = config.width, config
        if config.voxel_levels:
            self.level_keys = nn.ModuleList(nn.Linear(in_width, width) for in_width in in_widths[1:])
            self.mask_features: nn.Module = nn.Linear(in_widths[0], width)
            self.mask_query: nn.Module = mlp(width, width, width)
            self.classes = nn.Linear(width, class_count + 1)
        else:
            self.keys, self.mask_features = key_projection(in_widths[0], width), mlp(in_widths[0], width, width)
            self.mask_query, self.heads = nn.Identity(), Heads(width, class_count)
        self.positions = nn.Parameter(torch.randn(config.queries, 3)) if config.positions == "learned" else None
        self.queries = nn.Parameter(torch.randn(config.queries, width)) if config.content == "learned" else None
        self.key_encoding, self.query_encoding = FourierEncoding(width), FourierEncoding(width)
        self.position_embedding = mlp(width, width, width)
        self.conditioning = mlp(width, width, width) if config.encoding == "conditioned" else None
        self.layers = nn.ModuleList(MaftLayer(config, index == 0) for index in range(config.layers))
        self.out_norm, self.centre = nn.LayerNorm(width), mlp(width, width, 3)
        self.refinement = mlp(width, width, width, 3) if config.refines else None
        for name in ("0.weight", "2.weight"):
            nn.init.xavier_uniform_(self.position_embedding.get_parameter(name))
        for parameter in (
            *self.centre[-1].parameters(),
            *(self.refinement[-1].parameters() if self.refinement else ()),
        ):
            nn.init.zeros_(parameter)

    def forward(self, scales: Sequence[Superpoints], every_layer: bool = True) -> Decoded:
        config, fine = self.config, scales[0]
        low = fine.xyz.masked_fill(fine.padding[..., None], torch.inf).amin(1, keepdim=True)
        span = (fine.xyz.masked_fill(fine.padding[..., None], -torch.inf).amax(1, keepdim=True) - low).clamp(min=1e-6)
        mask_features = self.mask_features(fine.features)
        levels = (
            [self._level_keys(scales, level, low, span) for level in range(config.layers)]
            if config.voxel_levels
            else []
        )
        shared = levels or [
            _Keys(
                self.keys(fine.features),
                self.key_encoding((fine.xyz - low) / span),
                fine.xyz,
                fine.padding,
                mask_features,
            )
        ]

        if self.positions is None:
            chosen = farthest_points(fine.xyz, torch.where(fine.padding, -1.0, 1.0), config.queries)
            xyz = fine.xyz.take_along_dim(chosen[..., None], 1)
        else:
            xyz = self.positions.sigmoid() * span + low
        x = (
            xyz.new_zeros(*xyz.shape[:2], config.width)
            if self.queries is None
            else self.queries.expand(len(xyz), -1, -1)
        )
        anchor, mask_query, predictions, layers = xyz, None, [], [*self.layers] * config.rounds
        for step, layer in enumerate(layers):
            keys, encoding = shared[step % len(shared)], self.query_encoding((xyz - low) / span)
            allowed = ~keys.padding[:, None, None]
            if mask_query is not None and (threshold := config.attention_threshold):
                masks = mask_query.detach() @ keys.mask_features.detach().mT
                allowed = allowed_by_mask(widened(masks), keys.padding, math.log(threshold / (1 - threshold)))
            position = self.position_embedding(encoding)
            x = layer(
                x, xyz, encoding * self.conditioning(x) if self.conditioning else encoding, position, keys, allowed
            )

            embedding = self.out_norm(x)
            mask_query = self.mask_query(embedding)
            if every_layer or step == len(layers) - 1:
                class_logits, scores = (widened(self.classes(embedding)), None) if levels else self.heads(embedding)
                mask_logits = widened(mask_query @ mask_features.mT)
                predictions.append(Prediction(class_logits, mask_logits, scores, anchor + self.centre(embedding)))
            if self.refinement:
                # The next centre is built on the undetached position, which is all that trains the refinement.
                anchor = xyz + self.refinement(embedding)
                xyz = anchor.detach()
        return Decoded(predictions)

    def _level_keys(self, scales: Sequence[Superpoints], layer: int, low: Tensor, span: Tensor) -> _Keys:
        level = len(scales) - 1 - layer % (len(scales) - 1)
        scale = scales[level]
        assert scale.own_features is not None
        values = [scale.own_features, scale.features, scale.xyz, scale.padding[..., None]]
        most = self.config.training_keys[min(layer, len(self.config.training_keys) - 1)]
        if self.training and scale.xyz.shape[1] > most:
            chosen = (torch.rand_like(scale.xyz[..., :1]) + values[3]).topk(most, 1, largest=False).indices
            values = [value.take_along_dim(chosen, 1) for value in values]
        own, pooled, xyz, padding = values
        # The mask map is linear, so mapping pooled features gives the pooled mask.
        return _Keys(
            self.level_keys[level - 1](own),
            self.key_encoding((xyz - low) / span),
            xyz,
            padding[..., 0],
            self.mask_features(pooled),
        )
