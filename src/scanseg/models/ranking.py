"""From one scene's prediction to ranked candidates."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from scanseg.models.config import Ranking
from scanseg.models.contract import Prediction


@dataclass(frozen=True, eq=False)
class Ranked:
    """Candidates by falling score."""

    classes: np.ndarray  # (K,)
    scores: np.ndarray  # (K,)
    mask_logits: np.ndarray  # (K, M)
    queries: np.ndarray  # (K,)

    @property
    def masks(self) -> np.ndarray:
        return self.mask_logits > 0

    def above(self, min_score: float) -> "Ranked":
        count = int((self.scores >= min_score).sum())
        return Ranked(self.classes[:count], self.scores[:count], self.mask_logits[:count], self.queries[:count])


def rank(prediction: Prediction, points: Tensor, ranking: Ranking) -> Ranked:
    """Rank the first scene of a prediction. `points` (M,) counts the scan's points in each superpoint."""
    utility = prediction.class_logits[0].softmax(1)[:, :-1]
    for factor in (prediction.scores, prediction.box_scores):
        utility = utility if factor is None else utility * factor[0, :, None]
    logits = prediction.mask_logits[0]
    masks = (logits > 0).to(logits.dtype)
    certainty = (logits.sigmoid() * masks).sum(1) / (masks.sum(1) + 1e-6)
    sizes = masks @ points.to(masks)
    if ranking.duplicate_iou is not None:
        shared = masks * points.to(masks) @ masks.T
        duplicates = shared > ranking.duplicate_iou * (sizes[:, None] + sizes - shared)
        utility = utility * _first_of_each(duplicates, utility.amax(1) * certainty)[:, None]

    # The papers pick the best before they weigh in the mask's certainty.
    best, places = utility.flatten().topk(min(ranking.candidates, utility.numel()))
    queries, classes = places // utility.shape[1], places % utility.shape[1]
    scores, order = (best * certainty[queries]).sort(descending=True, stable=True)
    kept = (scores > 0) & (sizes[queries[order]] > ranking.more_points_than)
    order = order[kept]
    return Ranked(
        *(values.cpu().numpy() for values in (classes[order], scores[kept], logits[queries[order]], queries[order]))
    )


def _first_of_each(duplicates: Tensor, scores: Tensor) -> Tensor:
    """(Q,) mask of the queries that greedy non-maximum suppression keeps."""
    pairs, kept, open_to_keep = duplicates.cpu().numpy(), np.zeros(len(scores), bool), np.ones(len(scores), bool)
    for query in scores.argsort(descending=True, stable=True).tolist():
        if open_to_keep[query]:
            kept[query] = True
            open_to_keep &= ~pairs[query]
    return torch.from_numpy(kept).to(scores.device)
