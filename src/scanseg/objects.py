"""What is found in a scan, and what is known to be in it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

SURFACES = ("other", "wall", "floor", "ceiling")  # what a point outside every object can be


@dataclass(frozen=True, eq=False)
class Box:
    """An upright box in the input's frame and units. Its corners are centre + rotation @ (±size / 2)."""

    centre: np.ndarray  # (3,) float64
    size: np.ndarray  # (3,) length, width, height
    rotation: np.ndarray  # (3, 3); the columns are the directions of length, width and height

    def corners(self) -> np.ndarray:
        signs = np.array(list(np.ndindex(2, 2, 2))) - 0.5
        return self.centre + (signs * self.size) @ self.rotation.T


@dataclass(frozen=True, eq=False)
class Object:
    label: str
    score: float
    indices: np.ndarray  # rising indices of the scan's points
    box: Box

    def __repr__(self) -> str:
        return f"Object({self.label!r}, score={self.score:.2f}, {len(self.indices):,} points)"


@dataclass(frozen=True, eq=False)
class Candidate:
    """One ranked guess. Candidates may overlap, and hold their points as superpoints until asked."""

    label: str
    score: float
    mask: np.ndarray  # (M,) bool
    point_superpoint: np.ndarray  # (N,) shared by a scan's candidates; -1 for a point in no superpoint

    @cached_property
    def indices(self) -> np.ndarray:
        return np.flatnonzero(np.append(self.mask, False)[self.point_superpoint])

    def __repr__(self) -> str:
        return f"Candidate({self.label!r}, score={self.score:.2f})"


@dataclass(frozen=True, eq=False)
class Labels:
    """The true objects of a scan. Walls, clutter and unlabelled points are in none."""

    point_object: np.ndarray  # (N,) index into object_class, or -1
    object_class: np.ndarray  # (G,) index into the data set's classes
    point_surface: np.ndarray | None = None  # (N,) index into SURFACES

    @classmethod
    def from_points(cls, instance: np.ndarray, classes: np.ndarray, surface: np.ndarray | None = None) -> "Labels":
        """From (N,) ids, negative for none. Each pair of instance and class is an object, in rising order."""
        inside = (instance >= 0) & (classes >= 0)
        span = int(classes.max(initial=0)) + 1
        keys = instance[inside].astype(np.int64) * span + classes[inside]
        pairs, point_object = np.unique(keys), np.full(len(instance), -1, np.int32)
        point_object[inside] = np.searchsorted(pairs, keys)
        return cls(point_object, pairs % span, surface)

    @property
    def point_class(self) -> np.ndarray:
        return np.append(self.object_class, -1)[self.point_object]

    def take(self, rows: np.ndarray) -> "Labels":
        """The labels of some points. Objects left without points are dropped."""
        point_object = self.point_object[rows]
        present = np.bincount(point_object + 1, minlength=len(self.object_class) + 1)[1:] > 0
        renumbered = np.append(np.cumsum(present) - 1, -1).astype(np.int32)
        surface = None if self.point_surface is None else self.point_surface[rows]
        return Labels(renumbered[point_object], self.object_class[present], surface)

    def with_classes(self, new_class: np.ndarray) -> "Labels":
        """Class c becomes new_class[c]; objects whose new class is -1 are dropped."""
        return Labels.from_points(self.point_object, np.append(new_class, -1)[self.point_class], self.point_surface)
