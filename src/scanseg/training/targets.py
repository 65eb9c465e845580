"""What the network should say about a scene, and a batch of those padded to one size."""

from collections.abc import Sequence
from dataclasses import dataclass, fields

import numpy as np
import torch
from torch import Tensor

from scanseg.geometry.cells import group_bounds, group_means
from scanseg.inputs import Scene
from scanseg.objects import SURFACES, Labels

UNKNOWN_SURFACE = -1  # outside every object, in data that does not tell walls from floors


@dataclass(frozen=True, eq=False)
class Targets:
    """For B scenes with up to G objects and M superpoints. Padding is -1."""

    classes: Tensor  # (B, G)
    centres: Tensor  # (B, G, 3)
    boxes: Tensor  # (B, G, 6)
    superpoint_object: Tensor  # (B, M) the object that holds more than half of it, or -1
    superpoint_class: Tensor  # (B, M) its object's class, C + its surface, or UNKNOWN_SURFACE

    @classmethod
    def of(cls, scene: Scene, labels: Labels, class_count: int) -> "Targets":
        """A batch of one, from the labels of the scene's sites."""
        superpoint, count = scene.superpoints[0], len(labels.object_class)
        boxes = (group_bounds(scene.xyz, labels.point_object, count) * [1, 1, 1, -1, -1, -1]).astype(np.float32)
        owner, share = _commonest(superpoint, labels.point_object + 1, count + 1)
        owner = np.where(share > 0.5, owner - 1, -1)
        background = np.full(len(owner), UNKNOWN_SURFACE)
        if labels.point_surface is not None:
            background = class_count + _commonest(superpoint, labels.point_surface, len(SURFACES))[0]
        superpoint_class = np.where(owner >= 0, np.append(labels.object_class, 0)[owner], background)
        arrays = (
            labels.object_class,
            group_means(scene.xyz, labels.point_object, count),
            boxes,
            owner,
            superpoint_class,
        )
        return cls(*(torch.from_numpy(array)[None] for array in arrays))

    @classmethod
    def joined(cls, scenes: Sequence["Targets"], device: torch.device, dtype: torch.dtype) -> "Targets":
        """Every batch gets at least one place for an object, so that a batch without any needs no special case."""

        def padded(name: str) -> Tensor:
            rows = [getattr(scene, name)[0] for scene in scenes]
            spare = rows[0].new_zeros(1, *rows[0].shape[1:])
            batch = torch.nn.utils.rnn.pad_sequence([*rows, spare], batch_first=True, padding_value=-1)[:-1]
            return batch.to(device, dtype if batch.is_floating_point() else torch.int64)

        return cls(*(padded(field.name) for field in fields(cls)))


def _commonest(superpoint: np.ndarray, values: np.ndarray, value_count: int) -> tuple[np.ndarray, np.ndarray]:
    """Each superpoint's commonest value, and the share of its sites that have it."""
    cells = (int(superpoint.max()) + 1) * value_count
    counts = np.bincount(superpoint.astype(np.int64) * value_count + values, minlength=cells).reshape(-1, value_count)
    return counts.argmax(1), counts.max(1) / counts.sum(1)
