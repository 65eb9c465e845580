"""Scenes gathered on a device: their voxels, and their superpoints padded to one length."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from scanseg.inputs import Scene
from scanseg.sparse.grid import Grid
from scanseg.sparse.pooling import sum_rows


@dataclass(frozen=True, eq=False)
class Grouping:
    """Sites in groups, M places for each of B scenes."""

    site_slot: Tensor  # (sites,) scene * M + group
    shape: tuple[int, int]  # B, M

    @classmethod
    def of(cls, group: Tensor, scene: Tensor, scenes: int) -> "Grouping":
        """From each site's scene, and its group counted from 0 within that scene."""
        width = int(group.max()) + 1
        return cls(scene * width + group, (scenes, width))

    @cached_property
    def sizes(self) -> Tensor:
        """(B, M) sites in each group; 0 marks padding."""
        return torch.bincount(self.site_slot, minlength=self.shape[0] * self.shape[1]).view(self.shape)

    def mean(self, values: Tensor, site_row: Tensor | None = None) -> Tensor:
        """(B, M, D) means over sites, where a site's value is values[site_row], without a (sites, D) copy."""
        rows = torch.arange(len(values), device=values.device) if site_row is None else site_row
        sums = sum_rows(values, rows, self.site_slot, self.sizes.numel()).view(*self.shape, -1)
        return sums / self.sizes.clamp(min=1)[..., None]


@dataclass(frozen=True, eq=False)
class Batch:
    grid: Grid
    voxel_features: Tensor  # (V, feature_width)
    site_features: Tensor  # (sites, feature_width)
    site_voxel: Tensor  # (sites,)
    site_scene: Tensor  # (sites,)
    site_xyz: Tensor  # (sites, 3)
    superpoints: tuple[Grouping, ...]  # one a scale

    @classmethod
    def of(cls, scenes: Sequence[Scene], device: torch.device, dtype: torch.dtype, least_grid: int | None) -> "Batch":
        def joined(name: str, axis: int = 0) -> Tensor:
            arrays = [getattr(scene, name) for scene in scenes]
            return torch.from_numpy(np.concatenate(arrays, axis) if len(arrays) > 1 else arrays[0]).to(device)

        sizes = torch.tensor([len(scene.xyz) for scene in scenes], device=device)
        scene = torch.arange(len(scenes), device=device).repeat_interleave(sizes)
        grid, site_voxel = Grid.of_points(joined("cells"), scene, len(scenes), least_grid)
        site_features = joined("features").to(dtype)
        features = Grouping(site_voxel, (1, len(grid))).mean(site_features)[0]
        superpoints = tuple(Grouping.of(ids, scene, len(scenes)) for ids in joined("superpoints", 1))
        return cls(grid, features, site_features, site_voxel, scene, joined("xyz").to(dtype), superpoints)
