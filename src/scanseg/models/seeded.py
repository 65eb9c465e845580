"""MSTA3D with seeded queries.

Each superpoint votes for the box of its object. Queries begin at superpoints whose votes are far apart, and refine
that box layer by layer as MAFT refines a centre. Twin attention and the masks lean towards superpoints that lie in the
query's box and voted for a like one. A query learns the object of its own seed, so no matching is needed.
"""

from collections.abc import Sequence
from typing import Literal

import numpy as np
import torch
from pydantic import Field
from torch import Tensor, nn
from torch.nn import functional

from scanseg.models.contract import Decoded, Prediction, Superpoints, Votes
from scanseg.models.positions import distances_beyond, farthest_points
from scanseg.models.transformer import DecoderConfig, Heads, TwinLayer, key_projection, mlp, widened
from scanseg.objects import SURFACES

FAR = 4.0  # metres; distances are capped, so that a large scene looks like a small one
SEED_REACH = 0.8  # votes further apart than this are equally new


class SeededConfig(DecoderConfig):
    kind: Literal["seeded"] = "seeded"
    # Queries have no weights of their own, so training can use fewer.
    training_queries: int = Field(400, ge=1, le=10_000)
    superpoints_per_query: int = Field(16, ge=1)  # so a crowded scene gets more than `queries`
    rotary: bool = False  # cross-attention also sees where a superpoint lies from the middle of the query's box


class SeededDecoder(nn.Module):
    def __init__(self, config: SeededConfig, in_widths: Sequence[int], class_count: int) -> None:
        super().__init__()
        width, self.config, self.class_count = config.width, config, class_count
        self.keys, self.size_embedding = key_projection(in_widths[0], width), nn.Linear(1, in_widths[0])
        self.vote_classes, self.vote_box = mlp(width, width, class_count + len(SURFACES)), mlp(width, width, 6)
        self.mask_features = mlp(width, width, width)
        self.start = nn.Linear(width, width)
        self.box_embedding = mlp(6, width, width)
        self.layers = nn.ModuleList(TwinLayer(config, talking=False, cross_norm=True) for _ in range(config.layers))
        self.heads, self.mask_query = Heads(width, class_count), nn.Linear(width, width)
        self.box_step, self.mask_slopes = mlp(width, width, 6), nn.Linear(width, 3)
        self.head_slopes = nn.Parameter(torch.tensor([np.linspace(-1, 3, config.heads).tolist()] * config.layers))
        for parameter in (*self.box_step[-1].parameters(), *self.mask_slopes.parameters()):
            nn.init.zeros_(parameter)

    def forward(self, scales: Sequence[Superpoints], every_layer: bool = True) -> Decoded:
        fine = scales[0]
        keys = [self._keys(scale) for scale in scales]
        offset, extent = widened(self.vote_box(keys[0])).chunk(2, 2)
        centre, half = fine.xyz + offset, functional.softplus(extent - 1)
        votes = Votes(widened(self.vote_classes(keys[0])), torch.cat([centre - half, centre + half], 2))
        assert votes.boxes is not None
        voted, mask_features = votes.boxes.detach(), self.mask_features(keys[0])

        in_object = votes.class_logits.detach().softmax(2)[..., : self.class_count].sum(2)
        count = (
            self.config.training_queries
            if self.training
            else max(self.config.queries, voted.shape[1] // self.config.superpoints_per_query)
        )
        seeds = farthest_points(voted, torch.where(fine.padding, -1, in_object + 0.03), count, SEED_REACH)
        boxes, seed_xyz = (values.take_along_dim(seeds[..., None], 1) for values in (voted, fine.xyz))
        x, predictions = self.start(keys[0].take_along_dim(seeds[..., None], 1)), []
        outside, disagreement = _distance_outside(boxes, fine.xyz), _box_distance(boxes, voted)
        barriers = [1e6 * scale.padding[:, None].to(voted) for scale in scales]
        for layer, slopes in zip(self.layers, -functional.softplus(self.head_slopes)):
            x = x + self.box_embedding(boxes - seed_xyz.repeat(1, 1, 2))
            distances = [outside + disagreement, *(2 * _distance_outside(boxes, scale.xyz) for scale in scales[1:])]
            leaning = [distance.add_(barrier)[:, None] for distance, barrier in zip(distances, barriers)]
            places = [((boxes[..., :3] + boxes[..., 3:]) / 2, scale.xyz) for scale in scales if self.config.rotary]
            x = layer(x, keys, leaning, 0.5 * _box_distance(boxes, boxes)[:, None], slopes, places)

            refined = boxes + widened(self.box_step(x))
            boxes = refined.detach()
            outside, disagreement = _distance_outside(boxes, fine.xyz), _box_distance(boxes, voted)
            if not every_layer and layer is not self.layers[-1]:
                continue
            level, outside_slope, vote_slope = widened(self.mask_slopes(x))[..., None].unbind(2)
            likeness = widened(self.mask_query(x) * self.config.width**-0.5 @ mask_features.mT)
            mask_logits = (likeness + (level + 1)).addcmul_(-6 * functional.softplus(outside_slope), outside)
            mask_logits.addcmul_(-3 * functional.softplus(vote_slope), disagreement)
            class_logits, scores = self.heads(x)
            predictions.append(Prediction(class_logits, mask_logits, scores, boxes=refined))
        return Decoded(predictions, votes, seeds)

    def _keys(self, scale: Superpoints) -> Tensor:
        return self.keys(scale.features + self.size_embedding((scale.sizes[..., None].to(scale.xyz).log1p() - 3) / 4))


def _box_distance(boxes: Tensor, others: Tensor) -> Tensor:
    """(B, Q, M) root mean square distance between corners, for (B, Q, 6) and (B, M, 6) boxes."""
    return distances_beyond(boxes, torch.zeros_like(boxes), others, 2).mul_(0.5**0.5).clamp_(max=FAR)


def _distance_outside(boxes: Tensor, xyz: Tensor) -> Tensor:
    """(B, Q, M) how far, summed over the axes, each of the (B, M, 3) points lies outside each box."""
    low, high = boxes.chunk(2, 2)
    return distances_beyond((low + high) / 2, (high - low) / 2, xyz, 1).clamp_(max=FAR)
