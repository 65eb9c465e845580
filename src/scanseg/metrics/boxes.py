"""Box AP from masks: axis-aligned boxes round both sides, scored as VoteNet does."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from scanseg.geometry.cells import group_bounds
from scanseg.objects import Labels

BOX_THRESHOLDS = (0.25, 0.5)


@dataclass(frozen=True, eq=False)
class BoxMatches:
    """For each prediction, the true box of its class that it overlaps most."""

    classes: np.ndarray  # (K,)
    scores: np.ndarray  # (K,)
    nearest: np.ndarray  # (K,)
    iou: np.ndarray  # (K,)
    true_classes: np.ndarray  # (G,)

    @classmethod
    def of(
        cls,
        classes: np.ndarray,
        scores: np.ndarray,
        masks: np.ndarray,
        point_group: np.ndarray,
        labels: Labels,
        xyz: np.ndarray,
    ) -> "BoxMatches":
        groups = group_bounds(xyz, point_group, masks.shape[1])
        true = group_bounds(xyz, labels.point_object, len(labels.object_class))
        found = np.array([groups[mask].min(0, initial=np.inf) for mask in masks]).reshape(-1, 6)
        shared = _volume(np.maximum(found[:, None], true))
        iou = shared / (_volume(found)[:, None] + _volume(true) - shared).clip(1e-12)
        iou = np.c_[iou * (classes[:, None] == labels.object_class), np.zeros(len(found))]
        return cls(classes, scores, iou.argmax(1), iou.max(1), labels.object_class)


def box_average_precision(scans: Sequence[BoxMatches], class_count: int) -> np.ndarray:
    """(C, 2) area under the precision envelope at BOX_THRESHOLDS. A class without true objects is NaN."""
    classes, scores, iou = (
        np.concatenate([getattr(scan, name) for scan in scans]) for name in ("classes", "scores", "iou")
    )
    target = np.concatenate([scan.nearest + (index << 32) for index, scan in enumerate(scans)])
    true_counts = np.bincount(np.concatenate([scan.true_classes for scan in scans]), minlength=class_count)
    order, ap = np.argsort(-scores, kind="stable"), np.full((class_count, len(BOX_THRESHOLDS)), np.nan)
    for label in np.flatnonzero(true_counts):
        rows = order[classes[order] == label]
        for column, threshold in enumerate(BOX_THRESHOLDS):
            passing, hit = np.flatnonzero(iou[rows] > threshold), np.zeros(len(rows), bool)
            hit[passing[np.unique(target[rows[passing]], return_index=True)[1]]] = True  # the first to reach each box
            envelope = np.maximum.accumulate((np.cumsum(hit) / np.arange(1, len(rows) + 1))[::-1])[::-1]
            ap[label, column] = envelope[hit].sum() / true_counts[label]
    return ap


def _volume(bounds: np.ndarray) -> np.ndarray:
    return (-bounds[..., 3:].astype(np.float64) - bounds[..., :3]).clip(0).prod(-1)
