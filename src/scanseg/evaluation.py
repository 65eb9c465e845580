"""Scoring a model, or its saved predictions, on a data set."""

import zipfile
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
from torch import distributed

from scanseg.classes import SCANNET200_GROUPS, SCANNET200_IDS, SCANNET_IDS, match_classes
from scanseg.datasets.base import Dataset, Example
from scanseg.errors import ScanError
from scanseg.files import atomic
from scanseg.formats.predictions import Predictions, add_to_submission, read_predictions, write_predictions
from scanseg.geometry.cells import group_means
from scanseg.geometry.frame import turn_about_z
from scanseg.metrics.average_precision import AP25, AP50, MAP, average_precision
from scanseg.metrics.boxes import BoxMatches, box_average_precision
from scanseg.metrics.overlaps import FEWEST_POINTS, Overlaps
from scanseg.metrics.precision_recall import class_mean_precision_recall, pooled_precision_recall
from scanseg.objects import Labels
from scanseg.scan import Scan
from scanseg.segmenter import Inference, Segmenter

Progress = Callable[[Sequence[str]], Iterable[str]]
Report = dict[str, Any]
PAINTED_MIN_SCORE = 0.3  # for saved predictions, which do not say what their model's threshold is


@dataclass(frozen=True)
class Options:
    rotations: int = 0  # headings off the axes to average over; 0 takes the scans as they are
    bare: bool = False  # without faces, normals and given superpoints
    objects: bool = True  # also score what `segment` delivers
    by_layer: bool = False
    save_to: Path | None = None  # a folder for the predictions


@dataclass
class Scored:
    """One scan at one heading."""

    heading: int
    candidates: Overlaps
    painted: Overlaps
    boxes: BoxMatches
    objects: Overlaps | None = None
    found_by_layer: list[int] = field(default_factory=list)
    query_places: np.ndarray = field(default_factory=lambda: np.empty((0, 3)))  # query, x and y of each hit


def score_model(model: Segmenter, dataset: Dataset, options: Options, progress: Progress = iter) -> list[Scored]:
    """With several processes each takes a share of the scans, and all get every score."""
    if match_classes(model.classes, dataset.classes).max() < 0:
        raise ScanError(
            f"the model and the data share no class: the model has {', '.join(model.classes[:4])}, and so on"
        )
    count, scored = options.rotations, []
    angles = [
        np.pi / 2 * (4 * i // count + (i + 0.5) / count) for i in range(count)
    ]  # spread over and within quadrants
    for name in progress(_share(dataset.names)):
        example = dataset.load(name)
        if example.labels is None and options.save_to is None:
            raise ScanError(f"{name}: has no labels to score against; use --submission or --save-predictions")
        for heading, angle in enumerate(angles or [0.0]):
            scan = _turned(example.scan, angle, options.bare)
            inference = model.infer(scan, options.by_layer)
            predictions = _predictions(model, inference)
            if options.save_to and heading == 0:
                write_predictions(options.save_to, name, predictions)
            if (labels := example.labels) is None:
                break
            scored.append(_score(predictions, example, dataset.classes, heading, model.config.ranking.min_score))
            scored[-1].query_places = _query_places(
                scored[-1].candidates, model.rank(inference).queries, example.scan, labels
            )
            if options.by_layer:
                layers = [
                    _overlaps(_predictions(model, inference, i), labels, dataset.classes)
                    for i in range(len(inference.decoded.layers))
                ]
                scored[-1].found_by_layer = [int(_hits(layer).any(0).sum()) for layer in layers]
            if options.objects:
                result = model.segment(scan, up="z", units="m")
                names, scores = [obj.label for obj in result.objects], np.array([obj.score for obj in result.objects])
                delivered = Predictions(names, scores, np.eye(len(names), dtype=bool), result.instance_ids)
                scored[-1].objects = _overlaps(delivered, labels, dataset.classes)
    return _gathered(scored)


def score_saved(folder: Path, dataset: Dataset, progress: Progress = iter) -> list[Scored]:
    scored = []
    for name in progress(_share(dataset.names)):
        example = dataset.load(name)
        if example.labels is None:
            raise ScanError(f"{name}: has no labels to score against")
        predictions = read_predictions(
            folder, name, len(example.scan), benchmark_ids(dataset) or {c: i + 1 for i, c in enumerate(dataset.classes)}
        )
        scored.append(_score(predictions, example, dataset.classes, 0, PAINTED_MIN_SCORE))
    return _gathered(scored)


def summarise(scored: Sequence[Scored], classes: Sequence[str]) -> Report:
    """Every figure from 0 to 1, averaged over the headings. A class without true objects gets None."""
    by_heading = [
        [scan for scan in scored if scan.heading == heading] for heading in sorted({scan.heading for scan in scored})
    ]

    def averaged(metric: Callable[..., Any], part: str, *arguments: int) -> np.ndarray:
        return np.mean([metric([getattr(scan, part) for scan in scans], *arguments) for scans in by_heading], 0)

    def mean(values: np.ndarray) -> float | None:
        return None if np.isnan(values).all() else float(np.nanmean(values))

    def three(rows: np.ndarray) -> Report:
        return {"map": mean(rows[:, MAP]), "ap50": mean(rows[:, AP50]), "ap25": mean(rows[:, AP25])}

    (ap, recall) = averaged(average_precision, "candidates", len(classes))
    box_ap = averaged(box_average_precision, "boxes", len(classes))
    counted = np.concatenate(
        [scan.candidates.true_classes[scan.candidates.true_sizes >= FEWEST_POINTS] for scan in by_heading[0]]
    )
    if not len(counted):
        raise ScanError(
            f"the data holds no labelled object of {FEWEST_POINTS} points or more, so there is nothing to score"
        )
    report = three(ap) | {"recall50": mean(recall[:, AP50])}
    if scored[0].objects:
        report |= zip(("precision", "recall", "f1"), averaged(pooled_precision_recall, "objects").tolist())
    report |= zip(("mprec", "mrec"), averaged(class_mean_precision_recall, "painted", len(classes)).tolist())
    report |= {
        "box_ap25": mean(box_ap[:, 0]),
        "box_ap50": mean(box_ap[:, 1]),
        "scans": len(by_heading[0]),
        "headings": len(by_heading),
    }
    if tuple(classes) == tuple(SCANNET200_IDS):
        report["groups"] = {
            group: three(ap[match_classes(names, classes)]) for group, names in SCANNET200_GROUPS.items()
        }
    if scored[0].found_by_layer:
        report["recall_by_layer"] = (
            np.sum([scan.found_by_layer for scan in scored], 0) / len(counted) / len(by_heading)
        ).tolist()
    report["classes"] = {
        name: three(ap[[i]]) | {"objects": int((counted == i).sum())} for i, name in enumerate(classes)
    }
    return report | {"classes_without_truth": [name for i, name in enumerate(classes) if i not in counted]}


def benchmark_ids(dataset: Dataset) -> dict[str, int] | None:
    return next((ids for ids in (SCANNET_IDS, SCANNET200_IDS) if tuple(ids) == dataset.classes), None)


def write_submission(path: Path, folder: Path, dataset: Dataset, class_ids: dict[str, int]) -> None:
    """Pack the predictions saved in `folder` as the ScanNet benchmark wants them."""
    with atomic(path) as draft, zipfile.ZipFile(draft, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for name in dataset.names:
            add_to_submission(
                archive, name, read_predictions(folder, name, len(dataset.load(name).scan), class_ids), class_ids
            )


def _share(names: list[str]) -> list[str]:
    return names[distributed.get_rank() :: distributed.get_world_size()] if distributed.is_initialized() else names


def _gathered(scored: list[Scored]) -> list[Scored]:
    if not distributed.is_initialized():
        return scored
    shares: list[Any] = [None] * distributed.get_world_size()
    distributed.all_gather_object(shares, scored)
    return [scan for share in shares for scan in share]


def _turned(scan: Scan, angle: float, bare: bool) -> Scan:
    scan = Scan(scan.xyz, scan.rgb, path=scan.path) if bare else scan
    turn = turn_about_z(angle).T
    return (
        replace(scan, xyz=scan.xyz @ turn, normals=None if scan.normals is None else scan.normals @ turn)
        if angle
        else scan
    )


def _predictions(model: Segmenter, inference: Inference, layer: int = -1) -> Predictions:
    ranked = model.rank(inference, layer)
    return Predictions(
        [model.classes[label] for label in ranked.classes], ranked.scores, ranked.masks, inference.point_superpoint
    )


def _overlaps(found: Predictions, labels: Labels, classes: Sequence[str]) -> Overlaps:
    return Overlaps.of(match_classes(found.labels, classes), found.scores, found.masks, found.point_group, labels)


def _score(found: Predictions, example: Example, classes: Sequence[str], heading: int, min_score: float) -> Scored:
    assert example.labels is not None
    candidates = _overlaps(found, example.labels, classes)
    boxes = BoxMatches.of(
        candidates.classes, found.scores, found.masks, found.point_group, example.labels, example.scan.xyz
    )
    return Scored(heading, candidates, _overlaps(found.painted(min_score), example.labels, classes), boxes)


def _hits(overlaps: Overlaps) -> np.ndarray:
    """(K, G) where a candidate finds a true object that counts."""
    return (
        (overlaps.iou > 0.5)
        & (overlaps.classes[:, None] == overlaps.true_classes)
        & (overlaps.true_sizes >= FEWEST_POINTS)
    )


def _query_places(candidates: Overlaps, queries: np.ndarray, scan: Scan, labels: Labels) -> np.ndarray:
    rows, objects = _hits(candidates).nonzero()
    plan = scan.xyz[:, :2] - np.nanmin(scan.xyz[:, :2], 0)
    centres = group_means(plan, labels.point_object, len(labels.object_class)) / np.nanmax(plan, 0).clip(1e-6)
    return np.c_[queries[rows], centres[objects]]
