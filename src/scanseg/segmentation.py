"""A scan with its objects: the plain values of a result, which outputs and viewers work from."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from scanseg.geometry.frame import Frame
from scanseg.objects import Object
from scanseg.scan import Scan


@dataclass(frozen=True, eq=False, repr=False)
class Segmentation:
    scan: Scan
    objects: list[Object]  # disjoint, by falling score
    instance_ids: np.ndarray  # (N,) index into objects, or -1
    face_ids: np.ndarray | None  # (F,) likewise, for a mesh
    surface_ids: np.ndarray | None  # (N,) index into SURFACES; 0 inside objects; None if the model has not learned them
    frame: Frame
    classes: tuple[str, ...]
    model: dict[str, Any]
    settings: dict[str, Any]

    @property
    def class_ids(self) -> np.ndarray:
        """(N,) index into classes, or -1."""
        return np.array([*(self.classes.index(obj.label) for obj in self.objects), -1], np.int16)[self.instance_ids]
