"""Precision and recall of disjoint objects."""

from collections.abc import Sequence

import numpy as np

from scanseg.metrics.overlaps import FEWEST_POINTS, Overlaps


def pooled_precision_recall(scans: Sequence[Overlaps]) -> tuple[float, float, float]:
    """Precision, recall and F1 over all scans and classes: the right class, and IoU above 0.5.

    Objects under 100 points are left out on both sides. Unlike in AP, an object made of wall or clutter is a mistake.
    """
    hits = predicted = true = 0
    for scan in scans:
        large, counts = (scan.sizes >= FEWEST_POINTS) & (scan.classes >= 0), scan.true_sizes >= FEWEST_POINTS
        right = (scan.classes[:, None] == scan.true_classes) & (scan.iou > 0.5) & large[:, None]
        hits += int(right[:, counts].any(0).sum())
        predicted += int((large & ~right[:, ~counts].any(1)).sum())
        true += int(counts.sum())
    return hits / max(predicted, 1), hits / max(true, 1), 2 * hits / max(predicted + true, 1)


def class_mean_precision_recall(scans: Sequence[Overlaps], class_count: int) -> tuple[float, float]:
    """S3DIS's mPrec and mRec: IoU of at least 0.5 and no size limit, averaged over the classes that occur."""
    hits, predicted, true = np.zeros((3, class_count))
    for scan in scans:
        right = ((scan.classes[:, None] == scan.true_classes) & (scan.iou >= 0.5)).any(1)
        hits += np.bincount(scan.classes[right], minlength=class_count)
        predicted += np.bincount(scan.classes[(scan.classes >= 0) & (scan.sizes > 0)], minlength=class_count)
        true += np.bincount(scan.true_classes, minlength=class_count)
    if not (occurs := true > 0).any():
        return 0.0, 0.0
    return float((hits / predicted.clip(1))[occurs].mean()), float((hits[occurs] / true[occurs]).mean())
