"""From one scene's prediction to ranked candidates."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from scanseg.compiled import kernel
from scanseg.models.config import Ranking
from scanseg.models.contract import Prediction
from scanseg.sparse.cpu_arrays import as_array

SAME_OBJECT = 0.5  # IoU


@dataclass(frozen=True, eq=False)
class Ranked:
    """Candidates by falling score."""

    classes: np.ndarray  # (K,)
    scores: np.ndarray  # (K,)
    masks: np.ndarray  # (K, M) bool
    queries: np.ndarray  # (K,)

    def above(self, min_score: float) -> "Ranked":
        count = int((self.scores >= min_score).sum())
        return Ranked(self.classes[:count], self.scores[:count], self.masks[:count], self.queries[:count])


def rank(prediction: Prediction, points: Tensor, ranking: Ranking) -> Ranked:
    """Rank the first scene of a prediction. `points` (M,) counts the scan's points in each superpoint."""
    chances, inside = prediction.class_logits[0].softmax(1)[:, :-1], prediction.mask_logits[0].sigmoid()
    points, quality = points.to(inside), torch.ones_like(chances[:, :1])
    for factor in (prediction.scores, prediction.box_scores):
        quality = quality if factor is None else quality * factor[0, :, None]
    masks = prediction.mask_logits[0] > 0
    if ranking.blends_duplicates:
        iou = _iou(masks, points)
        say = (iou * (iou > SAME_OBJECT) * chances.sum(1) * quality[:, 0].clamp(min=0.01)).add_(
            1e-6 * torch.eye(len(iou), device=iou.device)
        )
        say /= say.sum(1, keepdim=True)
        chances, inside = say @ chances, _sparse_product(say, inside)
        masks = inside > 0.5
    utility, sizes = chances * quality, masks.to(points) @ points
    certainty = (inside * masks).sum(1) / (masks.sum(1, dtype=inside.dtype) + 1e-6)
    if ranking.duplicate_iou is not None:
        duplicates = _iou(masks, points) > ranking.duplicate_iou
        utility = utility * _first_of_each(duplicates, utility.amax(1) * certainty)[:, None]

    # The papers pick the best before they weigh in the mask's certainty.
    best, places = utility.flatten().topk(min(ranking.candidates, utility.numel()))
    queries, classes = places // utility.shape[1], places % utility.shape[1]
    scores, order = (best * certainty[queries]).sort(descending=True, stable=True)
    kept = (scores > 0) & (sizes[queries[order]] > ranking.more_points_than)
    order = order[kept]
    return Ranked(
        *(values.cpu().numpy() for values in (classes[order], scores[kept], masks[queries[order]], queries[order]))
    )


def _iou(masks: Tensor, points: Tensor) -> Tensor:
    """(Q, Q), of (Q, M) masks."""
    shared = _sparse_product(masks * points, masks.T)
    sizes = shared.diagonal()
    return shared / (sizes[:, None] + sizes - shared).clamp(min=1)


def _sparse_product(left: Tensor, right: Tensor) -> Tensor:
    """left @ right, where most of `left` is 0: a mask holds few superpoints, and a query has few duplicates."""
    if not left.is_cpu:
        return left @ right.to(left)
    out = left.new_zeros(len(left), right.shape[1])
    _add_scaled_rows(as_array(left), as_array(right), out.numpy())
    return out


@kernel
def _add_scaled_rows(factors: np.ndarray, rows: np.ndarray, out: np.ndarray) -> None:
    for target in range(len(out)):
        for source in range(len(rows)):
            factor = factors[target, source]
            if factor != 0:
                for column in range(out.shape[1]):
                    out[target, column] += factor * rows[source, column]


def _first_of_each(duplicates: Tensor, scores: Tensor) -> Tensor:
    """(Q,) mask of the queries that greedy non-maximum suppression keeps."""
    pairs, kept, open_to_keep = duplicates.cpu().numpy(), np.zeros(len(scores), bool), np.ones(len(scores), bool)
    for query in scores.argsort(descending=True, stable=True).tolist():
        if open_to_keep[query]:
            kept[query] = True
            open_to_keep &= ~pairs[query]
    return torch.from_numpy(kept).to(scores.device)
