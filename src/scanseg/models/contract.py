"""What every decoder takes and gives. Matching, losses, ranking and metrics know only these."""

from dataclasses import dataclass

import torch
from torch import Tensor


@dataclass(frozen=True, eq=False)
class Superpoints:
    """One scale of B scenes, padded to M."""

    features: Tensor  # (B, M, width)
    xyz: Tensor  # (B, M, 3) mean position
    sizes: Tensor  # (B, M) number of sites; 0 marks padding
    own_features: Tensor | None = None  # (B, M, width) where these are the voxels of a coarser backbone level

    @property
    def padding(self) -> Tensor:
        return self.sizes == 0


@dataclass(frozen=True, eq=False)
class Prediction:
    """What Q queries say after one layer."""

    class_logits: Tensor  # (B, Q, C + 1); the last column is "no object"
    mask_logits: Tensor  # (B, Q, M) over the first scale; values at padding mean nothing
    scores: Tensor | None = None  # (B, Q) estimated mask IoU, unbounded
    centres: Tensor | None = None  # (B, Q, 3)
    boxes: Tensor | None = None  # (B, Q, 6) lowest and highest corner
    box_scores: Tensor | None = None  # (B, Q) estimated box IoU, unbounded

    def of_queries(self, rows: Tensor) -> "Prediction":
        """Only the (B, K) queries."""
        scenes = torch.arange(len(rows), device=rows.device)[:, None]
        return Prediction(**{name: part[scenes, rows] for name, part in vars(self).items() if part is not None})


@dataclass(frozen=True, eq=False)
class Votes:
    """What each superpoint says by itself."""

    class_logits: Tensor  # (B, M, C + len(SURFACES))
    boxes: Tensor | None = None  # (B, M, 6) of the object that it is part of
    offsets: Tensor | None = None  # (B, M, 3) to that object's centre


@dataclass(frozen=True, eq=False)
class Decoded:
    layers: list[Prediction]  # first to last
    votes: Votes | None = None
    seeds: Tensor | None = None  # (B, Q) the superpoint that each query began at, whose object it must find
