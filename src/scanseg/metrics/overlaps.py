"""How one scan's predictions overlap its true objects: all that the mask metrics need."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from scanseg.objects import Labels

FEWEST_POINTS = 100  # smaller predictions are discarded, and smaller true objects do not count


@dataclass(frozen=True, eq=False)
class Overlaps:
    classes: np.ndarray  # (K,) of the predictions; -1 for a class that is not evaluated
    scores: np.ndarray  # (K,)
    sizes: np.ndarray  # (K,) points
    true_classes: np.ndarray  # (G,)
    true_sizes: np.ndarray  # (G,)
    shared: np.ndarray  # (K, G) points

    @classmethod
    def of(
        cls, classes: np.ndarray, scores: np.ndarray, masks: np.ndarray, point_group: np.ndarray, labels: Labels
    ) -> "Overlaps":
        """From (K, M) masks over groups of points, and the (N,) group of each point, or -1."""
        shape = (masks.shape[1] + 1, len(labels.object_class) + 1)  # the first row and column are for "none"
        pairs = (point_group.astype(np.int64) + 1) * shape[1] + labels.point_object + 1
        counts = np.bincount(pairs, minlength=shape[0] * shape[1]).reshape(shape).astype(np.float64)
        shared = masks.astype(np.float64) @ counts[1:]
        return cls(classes, scores, shared.sum(1), labels.object_class, counts.sum(0)[1:], shared[:, 1:])

    @cached_property
    def iou(self) -> np.ndarray:
        return self.shared / (self.sizes[:, None] + self.true_sizes - self.shared)
