"""Looking through the training data before any time is spent on it."""

from dataclasses import dataclass

import numpy as np

from scanseg.datasets.base import Dataset
from scanseg.errors import ScanError

MOST_PROBLEMS = 10


@dataclass(frozen=True, eq=False)
class Census:
    objects: np.ndarray  # (C,) how many of each class
    has_surfaces: bool


def check_labels(dataset: Dataset) -> Census:
    """Raise one error that names each bad file."""
    objects, has_surfaces, problems = np.zeros(len(dataset.classes), np.int64), False, []
    for name in dataset.names:
        try:
            if (labels := dataset.load(name).labels) is None:
                raise ScanError(f"{name}: has no labels")
            objects += np.bincount(labels.object_class, minlength=len(objects))
            has_surfaces |= labels.point_surface is not None
        except ScanError as error:
            problems.append(str(error))
    if problems:
        rest = [f"and {len(problems) - MOST_PROBLEMS} more"] * (len(problems) > MOST_PROBLEMS)
        raise ScanError("\n".join(problems[:MOST_PROBLEMS] + rest))
    if not objects.any():
        raise ScanError("no scan has a labelled object: each needs points whose instance and class are both 0 or more")
    return Census(objects, has_surfaces)
