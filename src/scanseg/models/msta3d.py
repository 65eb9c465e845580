"""MSTA3D (Tran, Kang and Lee, 2024): twin attention over two scales, box queries and a box regulariser."""

from collections.abc import Sequence
from typing import Literal, Self

import torch
from pydantic import Field, model_validator
from torch import Tensor, nn

from scanseg.models.contract import Decoded, Prediction, Superpoints
from scanseg.models.transformer import DecoderConfig, Heads, TwinLayer, allowed_by_mask, key_projection, mlp, widened

BOX_WIDTH = 6


class Msta3dConfig(DecoderConfig):
    kind: Literal["msta3d"] = "msta3d"
    queries: int = Field(300, ge=1, le=10_000)
    box: bool = True
    box_score: bool = True
    box_regulariser: bool = True
    # The release's behaviour is the default; the paper describes the opposite of each.
    masks_coarse_attention: bool = True
    talking_heads: bool = True
    cross_norm: bool = False

    @model_validator(mode="after")
    def _box_parts_need_the_box(self) -> Self:
        if not self.box and (self.box_score or self.box_regulariser):
            raise ValueError("box_score and box_regulariser need box; turn them off too")
        return self


class Msta3dDecoder(nn.Module):
    def __init__(self, config: Msta3dConfig, in_widths: Sequence[int], class_count: int) -> None:
        super().__init__()
        width, in_width, mask_width = config.width, in_widths[0], config.width - BOX_WIDTH
        self.config = config
        self.queries = nn.Parameter(nn.init.xavier_normal_(torch.empty(config.queries, width)))
        self.keys, self.mask_features = key_projection(in_width, width), mlp(in_width, mask_width, mask_width)
        self.layers = nn.ModuleList(
            TwinLayer(config, config.talking_heads, config.cross_norm) for _ in range(config.layers)
        )
        self.out_norm, self.heads = nn.LayerNorm(width), Heads(width, class_count)
        self.box = mlp(width, width, BOX_WIDTH) if config.box else None
        self.box_score = mlp(width, width, 1) if config.box_score else None
        if config.box_regulariser:
            self.box_features, self.regulariser = mlp(in_width, width, BOX_WIDTH), nn.Linear(width, width)

    def forward(self, scales: Sequence[Superpoints], every_layer: bool = True) -> Decoded:
        fine = scales[0]
        keys = [self.keys(scale.features) for scale in scales]
        mask_features = [self.mask_features(scale.features) for scale in scales]
        if self.config.box_regulariser:
            mask_features[0] = torch.cat([mask_features[0], -self.box_features(fine.features)], 2)

        x, predictions = self.queries.expand(len(fine.features), -1, -1), []
        for layer in self.layers:
            embedding = self.out_norm(x)
            mask_logits, boxes = self._masks_and_boxes(embedding, mask_features[0])
            if every_layer:
                predictions.append(self._predict(embedding, mask_logits, boxes))
            allowed = [allowed_by_mask(mask_logits, fine.padding)]
            for coarse, features in zip(scales[1:], mask_features[1:]):
                if self.config.masks_coarse_attention:
                    allowed.append(allowed_by_mask(embedding[..., :-BOX_WIDTH] @ features.mT, coarse.padding))
                else:
                    allowed.append(~coarse.padding[:, None, None])
            x = layer(x, keys, allowed)
        embedding = self.out_norm(x)
        return Decoded([*predictions, self._predict(embedding, *self._masks_and_boxes(embedding, mask_features[0]))])

    def _masks_and_boxes(self, embedding: Tensor, mask_features: Tensor) -> tuple[Tensor, Tensor | None]:
        boxes = None if self.box is None else widened(self.box(embedding))
        if not self.config.box_regulariser or boxes is None:
            return embedding[..., :-BOX_WIDTH] @ mask_features.mT, boxes
        # Eq. 4 is linear in [mask features, box - box features], so its layer moves to the query's side and
        # the (Q, M, width) tensor is never built. The query's own box then adds one number to all its logits.
        pulled = embedding @ self.regulariser.weight
        shift = (pulled[..., -BOX_WIDTH:] * boxes).sum(2) + embedding @ self.regulariser.bias
        return pulled @ mask_features.mT + shift[..., None], boxes

    def _predict(self, embedding: Tensor, mask_logits: Tensor, boxes: Tensor | None) -> Prediction:
        class_logits, scores = self.heads(embedding)
        box_scores = None if self.box_score is None else widened(self.box_score(embedding))[..., 0]
        return Prediction(class_logits, widened(mask_logits), scores, boxes=boxes, box_scores=box_scores)
