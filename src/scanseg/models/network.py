"""The whole network: voxels through the backbone, pooled over superpoints, through a decoder."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from scanseg.inputs import Scene
from scanseg.models.batch import Batch, Grouping
from scanseg.models.config import ModelConfig
from scanseg.models.contract import Decoded, Superpoints
from scanseg.models.maft import MaftDecoder
from scanseg.models.msta3d import Msta3dDecoder
from scanseg.models.pretraining import PretrainingHeads
from scanseg.models.res16unet import Res16UNet
from scanseg.models.seeded import SeededDecoder
from scanseg.models.spformer import SpformerDecoder
from scanseg.models.transformer import mlp, widened
from scanseg.models.unet import UNet, UNetConfig
from scanseg.sparse.grid import Grid

DECODERS: dict[str, type[nn.Module]] = {
    "msta3d": Msta3dDecoder,
    "maft": MaftDecoder,
    "spformer": SpformerDecoder,
    "seeded": SeededDecoder,
    "pretraining": PretrainingHeads,
}


class Network(nn.Module):
    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        self.config, backbone, in_width = config, config.backbone, config.preparation.feature_width
        self.backbone = UNet(backbone, in_width) if isinstance(backbone, UNetConfig) else Res16UNet(backbone, in_width)
        widths = self.backbone.widths
        in_widths = widths if config.attends_to_voxel_levels else [sum(widths[: self.backbone.pooled_levels])]
        self.pooling_logit = nn.Linear(widths[0], 1, bias=False) if config.weighted_pooling else None
        self.input_embedding = mlp(in_width, 64, in_widths[0]) if config.pools_inputs else None
        for parameter in self.input_embedding[-1].parameters() if self.input_embedding else ():
            nn.init.zeros_(parameter)
        self.decoder = DECODERS[config.decoder.kind](config.decoder, in_widths, len(config.classes))

    def batch(self, scenes: Sequence[Scene]) -> Batch:
        """The scenes on this network's device."""
        weight = next(self.parameters())
        return Batch.of(scenes, weight.device, weight.dtype, self.backbone.least_grid)

    def forward(self, batch: Batch, every_layer: bool = True) -> tuple[Decoded, Superpoints]:
        """The decoder's output, of every layer or only the last, and the superpoints that its masks are over."""
        scales = self.pool(batch)
        return self.decoder(scales, every_layer), scales[0]

    def pool(self, batch: Batch) -> list[Superpoints]:
        grids = batch.grid.levels(len(self.backbone.widths))
        levels, site_rows = self.backbone(batch.voxel_features, batch.grid), [batch.site_voxel]
        for grid in grids[: -1 if self.config.attends_to_voxel_levels else self.backbone.pooled_levels - 1]:
            site_rows.append(grid.halved.parent[site_rows[-1]])

        def pooled(groups: Grouping, own_features: Tensor | None = None) -> Superpoints:
            coarser = map(groups.mean, levels[1 : self.backbone.pooled_levels], site_rows[1:])
            features = torch.cat([self._finest_features(groups, levels[0], site_rows[0]), *coarser], 2)
            if self.input_embedding:
                features = features + self.input_embedding(groups.mean(batch.site_features))
            return Superpoints(features, groups.mean(batch.site_xyz), groups.sizes, own_features)

        if not self.config.attends_to_voxel_levels:
            return [pooled(groups) for groups in batch.superpoints]
        voxels = [_voxel_groups(grid, rows, batch.site_scene) for grid, rows in zip(grids[1:], site_rows[1:])]
        own = [
            nn.utils.rnn.pad_sequence(level.split(grid.scene_sizes), True) for level, grid in zip(levels[1:], grids[1:])
        ]
        return [pooled(batch.superpoints[0]), *map(pooled, voxels, own)]

    def _finest_features(self, groups: Grouping, voxels: Tensor, site_row: Tensor) -> Tensor:
        if self.pooling_logit is None:
            return groups.mean(voxels, site_row)
        weights = widened(self.pooling_logit(voxels)).clamp(-8, 8).exp()
        return groups.mean(voxels * weights, site_row) / groups.mean(weights, site_row).clamp(min=1e-6)


def _voxel_groups(grid: Grid, site_row: Tensor, site_scene: Tensor) -> Grouping:
    sizes = site_row.new_tensor(grid.scene_sizes)
    return Grouping.of(site_row - (sizes.cumsum(0) - sizes)[site_scene], site_scene, grid.scenes)
