"""The losses of every decoder.

Each term is a sum over this process's scenes and a count. Counts are added over all processes before dividing,
so the loss does not depend on how a batch is shared among them.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import torch
from pydantic import Field, NonNegativeFloat
from torch import Tensor, distributed
from torch.nn import functional

from scanseg.models.contract import Decoded, Prediction, Superpoints, Votes
from scanseg.objects import SURFACES
from scanseg.settings import Settings
from scanseg.training.matching import Costs, dice_loss, match
from scanseg.training.targets import Targets


class LossWeights(Settings):
    """A term applies if the decoder predicts what it needs."""

    classes: NonNegativeFloat = 0.5
    bce: NonNegativeFloat = 1.0
    dice: NonNegativeFloat = 1.0
    score: NonNegativeFloat = 0.5
    centre: NonNegativeFloat = 0.5
    box: NonNegativeFloat = 1.0
    box_score: NonNegativeFloat = 0.5
    vote_classes: NonNegativeFloat = 1.0
    vote_dice: NonNegativeFloat = 0.0
    vote_box: NonNegativeFloat = 1.0
    vote_offset: NonNegativeFloat = 1.0
    vote_direction: NonNegativeFloat = 1.0


class LossConfig(Settings):
    weights: LossWeights = LossWeights()
    costs: Costs = Costs()
    no_object_weight: float = Field(0.1, gt=0)
    scores_learn_above: float = 0.5  # the IoU that a pair needs before its score is trained
    size_exponent: float = Field(0.0, ge=0, le=1)  # a superpoint weighs its size to this power
    sums_last_dice: bool = False  # over the batch, as the SPFormer and MAFT releases do


@dataclass(frozen=True, eq=False)
class Loss:
    total: Tensor
    terms: dict[str, Tensor]  # unweighted, one value a layer
    matches: list[Tensor]


Term = tuple[str, Tensor, Tensor]  # name, sum, count


def compute_loss(decoded: Decoded, superpoints: Superpoints, targets: Targets, config: LossConfig) -> Loss:
    """On several processes, the mean of their results is the whole batch's loss."""
    weights = torch.where(superpoints.padding, 0, superpoints.sizes.to(targets.boxes) ** config.size_exponent)
    weights = weights * (~superpoints.padding).sum(1, keepdim=True) / weights.sum(1, keepdim=True)
    matches = list(match(decoded, targets, weights, config.costs))
    processes = distributed.get_world_size() if distributed.is_initialized() else 1

    terms: list[Term] = []
    for prediction, matched in zip(decoded.layers, matches):
        for name, total, count in _query_terms(prediction, matched, targets, weights, config):
            summed = name == "dice" and config.sums_last_dice and prediction is decoded.layers[-1]
            terms.append((name, total, torch.full_like(count, 1 / processes) if summed else count))
    if decoded.votes is not None:
        terms += _vote_terms(decoded.votes, superpoints.xyz, targets, weights)

    names, totals, counts = zip(*terms)
    count = torch.stack(counts)
    if processes > 1:
        distributed.all_reduce(count)
    values = torch.stack(totals) * processes / count.clamp(min=1e-12)
    by_name = {
        name: values.detach()[[i for i, other in enumerate(names) if other == name]] for name in dict.fromkeys(names)
    }
    return Loss(values @ values.new_tensor([getattr(config.weights, name) for name in names]), by_name, matches)


def _query_terms(
    prediction: Prediction, matched: Tensor, targets: Targets, weights: Tensor, config: LossConfig
) -> Iterator[Term]:
    paired, found, scenes = matched >= 0, matched.clamp(min=0), weights.new_tensor(len(weights))

    def scene_means(name: str, values: Tensor, counted: Tensor) -> Term:
        return name, (torch.where(counted, values, 0).sum(1) / counted.sum(1).clamp(min=1)).sum(), scenes

    def score_term(name: str, scores: Tensor, iou: Tensor) -> Term:
        return scene_means(name, (scores - iou.detach()) ** 2, paired & (iou > config.scores_learn_above))

    classes = torch.where(paired, targets.classes.gather(1, found), prediction.class_logits.shape[2] - 1)
    entropy = -prediction.class_logits.log_softmax(2).gather(2, classes[..., None])[..., 0]
    importance = torch.full_like(entropy, config.no_object_weight).masked_fill_(paired, 1)
    yield "classes", (entropy * importance).sum(), importance.sum()

    # Only paired queries have the other terms, and most are not paired.
    rows = paired.int().argsort(dim=1, descending=True, stable=True)[:, : int(paired.sum(1).max().clamp(min=1))]
    prediction, paired, found = prediction.of_queries(rows), paired.gather(1, rows), found.gather(1, rows)
    logits, column = prediction.mask_logits, weights[..., None]
    truth = (targets.superpoint_object[:, None] == found[..., None]).to(logits.dtype)
    inside, true_size = logits.sigmoid(), (truth @ column)[..., 0]
    bce = functional.binary_cross_entropy_with_logits(logits, truth, reduction="none")
    yield scene_means("bce", (bce @ column)[..., 0] / weights.sum(1, keepdim=True), paired)
    yield scene_means(
        "dice", dice_loss((inside * truth @ column)[..., 0], (inside @ column)[..., 0] + true_size), paired
    )
    if prediction.scores is not None:
        on = (logits >= 0).to(logits.dtype)
        shared = (on * truth @ column)[..., 0]
        yield score_term("score", prediction.scores, shared / ((on @ column)[..., 0] + true_size - shared + 1e-6))

    if prediction.centres is not None:
        miss = (prediction.centres - targets.centres.take_along_dim(found[..., None], 1)).abs().sum(2)
        yield "centre", (miss * paired).sum(), paired.sum().to(miss)
    if prediction.boxes is not None:
        boxes = targets.boxes.take_along_dim(found[..., None], 1)
        yield scene_means("box", (prediction.boxes - boxes).abs().mean(2), paired)
        if prediction.box_scores is not None:
            yield score_term("box_score", prediction.box_scores, _box_iou(prediction.boxes, boxes))


def _vote_terms(votes: Votes, xyz: Tensor, targets: Targets, weights: Tensor) -> Iterator[Term]:
    log_chances, classes = votes.class_logits.log_softmax(2), targets.superpoint_class
    any_surface = log_chances[..., -len(SURFACES) :].logsumexp(2)
    entropy = -torch.where(classes >= 0, log_chances.gather(2, classes.clamp(min=0)[..., None])[..., 0], any_surface)
    found, in_object = targets.superpoint_object.clamp(min=0), targets.superpoint_object >= 0
    # Floors and walls would otherwise drown the objects, and large objects the small ones.
    importance = weights * torch.where(in_object, 1, 0.4)
    yield "vote_classes", (entropy * importance).sum(), importance.sum()
    truth = (classes[..., None] == torch.arange(log_chances.shape[2], device=xyz.device)) * weights[..., None]
    chances = log_chances.exp() * (classes >= 0)[..., None]
    dice = dice_loss((chances * truth).sum(1), (chances * weights[..., None] + truth).sum(1))
    occurs = truth.sum(1) > 0
    yield "vote_dice", (dice * occurs).sum(), occurs.sum().to(dice)

    object_size = torch.zeros_like(targets.centres[..., 0]).scatter_add_(1, found, weights * in_object)
    importance = weights * in_object / object_size.gather(1, found).clamp(min=1e-6).sqrt()
    if votes.boxes is not None:
        miss = (votes.boxes - targets.boxes.take_along_dim(found[..., None], 1)).abs().mean(2)
        yield "vote_box", (miss * importance).sum(), importance.sum()
    if votes.offsets is not None:
        offsets = targets.centres.take_along_dim(found[..., None], 1) - xyz
        yield "vote_offset", ((votes.offsets - offsets).abs().sum(2) * importance).sum(), importance.sum()
        yield (
            "vote_direction",
            -(functional.cosine_similarity(votes.offsets, offsets, 2) * importance).sum(),
            importance.sum(),
        )


def _box_iou(first: Tensor, second: Tensor) -> Tensor:
    def volume(low: Tensor, high: Tensor) -> Tensor:
        return (high - low).clamp(min=0).prod(-1)

    (low, high), (other_low, other_high) = first.chunk(2, -1), second.chunk(2, -1)
    shared = volume(torch.maximum(low, other_low), torch.minimum(high, other_high))
    return shared / (volume(low, high) + volume(other_low, other_high) - shared + 1e-6)
