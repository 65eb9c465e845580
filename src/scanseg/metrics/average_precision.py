"""ScanNet's average precision, with each of its official script's rules."""

from collections.abc import Sequence

import numpy as np

from scanseg.metrics.overlaps import FEWEST_POINTS, Overlaps

# Made as the official script makes them, since an IoU can equal a threshold to the last bit.
THRESHOLDS = np.append(np.arange(0.5, 0.95, 0.05), 0.25)
MAP, AP50, AP25 = slice(0, 9), slice(0, 1), slice(9, 10)


def average_precision(scans: Sequence[Overlaps], class_count: int) -> tuple[np.ndarray, np.ndarray]:
    """(C, thresholds) AP and recall. A class without a true object that counts is NaN."""
    ap, recall = np.full((2, class_count, len(THRESHOLDS)), np.nan)
    counted = np.zeros(class_count, np.int64)
    for scan in scans:
        counted += np.bincount(scan.true_classes[scan.true_sizes >= FEWEST_POINTS], minlength=class_count)
    for column, threshold in enumerate(THRESHOLDS):
        classes, scores, correct = (
            np.concatenate(part) for part in zip(*(_records(scan, threshold) for scan in scans))
        )
        for label in np.flatnonzero(counted):
            mine = classes == label
            ap[label, column], recall[label, column] = _area(scores[mine], correct[mine], counted[label])
    return ap, recall


def _records(scan: Overlaps, threshold: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The class, score and truth of each true and false positive."""
    valid = (scan.sizes >= FEWEST_POINTS) & (scan.classes >= 0)
    alike, small = (scan.classes[:, None] == scan.true_classes) & valid[:, None], scan.true_sizes < FEWEST_POINTS
    passes = alike & (scan.iou > threshold)
    # A prediction that lies mostly on unlabelled points or small objects of its class is ignored.
    excused = scan.sizes - scan.shared.sum(1) + (scan.shared * (alike & small)).sum(1)
    rows = np.flatnonzero(valid & ~passes.any(1) & (excused / scan.sizes.clip(1) <= threshold)).tolist()
    correct, unclaimed = [False] * len(rows), np.ones(len(valid), bool)
    for true in np.flatnonzero(~small & passes.any(0)):
        if found := np.flatnonzero(passes[:, true] & unclaimed).tolist():
            unclaimed[found[0]] = False  # the first supplied is claimed, but the best score is credited
            rows += sorted(found, key=lambda row: -scan.scores[row])
            correct += [True] + [False] * (len(found) - 1)
    return scan.classes[rows], scan.scores[rows], np.array(correct, bool)


def _area(scores: np.ndarray, correct: np.ndarray, true_count: int) -> tuple[float, float]:
    """The trapezoid rule, with no envelope. Tied scores enter together."""
    order = np.argsort(-scores, kind="stable")
    ends = np.flatnonzero(np.diff(scores[order], append=-np.inf))
    hits = np.cumsum(correct[order])[ends]
    precision, recall = np.append(1, hits / (ends + 1)), np.append(0, hits / true_count)
    return float(np.trapezoid(precision, recall)), float(recall[-1])
