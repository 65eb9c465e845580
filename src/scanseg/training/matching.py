"""Which true object each query should find."""

from collections.abc import Sequence

import numpy as np
import torch
from pydantic import NonNegativeFloat
from scipy.optimize import linear_sum_assignment
from torch import Tensor
from torch.nn import functional

from scanseg.models.contract import Decoded, Prediction
from scanseg.settings import Settings
from scanseg.training.targets import Targets


class Costs(Settings):
    classes: NonNegativeFloat = 0.5
    bce: NonNegativeFloat = 1.0
    dice: NonNegativeFloat = 1.0
    centre: NonNegativeFloat = 0.5  # for decoders that predict centres


@torch.no_grad()
def match(decoded: Decoded, targets: Targets, weights: Tensor, costs: Costs) -> Sequence[Tensor]:
    """For each layer, the (B, Q) object of each query, or -1. `weights` (B, M) is 0 at padding."""
    if decoded.seeds is not None:
        return [targets.superpoint_object.gather(1, decoded.seeds)] * len(decoded.layers)
    if not decoded.layers:
        return []
    objects = torch.arange(targets.classes.shape[1], device=weights.device)
    masks = (targets.superpoint_object[:, None] == objects[:, None]) * weights[:, None]
    # All layers and scenes cross to the host together.
    stacked = torch.stack([_cost(layer, targets, masks, weights, costs) for layer in decoded.layers])
    cost = torch.where(targets.classes[:, None] < 0, torch.inf, stacked.nan_to_num(1e6, 1e6, -1e6)).cpu().numpy()
    matched = np.full(cost.shape[:3], -1)
    for layer, scene in np.ndindex(cost.shape[:2]):
        present = cost[layer, scene][:, np.isfinite(cost[layer, scene, 0])]
        queries, found = linear_sum_assignment(present)
        matched[layer, scene, queries] = found
    return torch.from_numpy(matched).to(weights.device).unbind()


def dice_loss(shared: Tensor, total: Tensor) -> Tensor:
    return 1 - (2 * shared + 1) / (total + 1)


def _cost(prediction: Prediction, targets: Targets, masks: Tensor, weights: Tensor, costs: Costs) -> Tensor:
    """(B, Q, G), from (B, G, M) weighted masks."""
    logits, column = prediction.mask_logits, weights[..., None]
    inside = logits.sigmoid()
    bce = (functional.softplus(logits) @ column - logits @ masks.mT) / weights.sum(1)[:, None, None]
    dice = dice_loss(inside @ masks.mT, inside @ column + masks.sum(2)[:, None])
    likelihood = prediction.class_logits.softmax(2).take_along_dim(targets.classes.clamp(min=0)[:, None], 2)
    cost = costs.bce * bce + costs.dice * dice - costs.classes * likelihood
    if prediction.centres is not None:
        cost += costs.centre * (prediction.centres[:, :, None] - targets.centres[:, None]).abs().sum(3)
    return cost
