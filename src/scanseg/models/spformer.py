"""SPFormer (Sun et al., 2023): learned queries that attend to superpoints inside their own masks."""

from collections.abc import Sequence
from typing import Literal

import torch
from torch import nn

from scanseg.models.contract import Decoded, Prediction, Superpoints
from scanseg.models.transformer import DecoderConfig, Heads, TwinLayer, allowed_by_mask, key_projection, mlp, widened


class SpformerConfig(DecoderConfig):
    kind: Literal["spformer"] = "spformer"
    cross_norm: bool = False  # the paper normalises after cross-attention; the release discards the result


class SpformerDecoder(nn.Module):
    def __init__(self, config: SpformerConfig, in_widths: Sequence[int], class_count: int) -> None:
        super().__init__()
        width = config.width
        self.queries = nn.Parameter(torch.randn(config.queries, width))
        self.keys, self.mask_features = key_projection(in_widths[0], width), mlp(in_widths[0], width, width)
        self.layers = nn.ModuleList(TwinLayer(config, False, config.cross_norm) for _ in range(config.layers))
        self.out_norm, self.heads = nn.LayerNorm(width), Heads(width, class_count)

    def forward(self, scales: Sequence[Superpoints], every_layer: bool = True) -> Decoded:
        superpoints = scales[0]
        keys, mask_features = self.keys(superpoints.features), self.mask_features(superpoints.features)
        x = self.queries.expand(len(keys), -1, -1)
        predictions = []
        for layer in [*self.layers, None]:
            embedding = self.out_norm(x)
            mask_logits = embedding @ mask_features.mT
            if every_layer or layer is None:
                class_logits, scores = self.heads(embedding)
                predictions.append(Prediction(class_logits, widened(mask_logits), scores))
            if layer is not None:
                x = layer(x, [keys], [allowed_by_mask(mask_logits, superpoints.padding)])
        return Decoded(predictions)
