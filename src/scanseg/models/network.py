"""The whole network: voxels through the backbone, pooled over superpoints, through a decoder."""

from collections.abc import Sequence

import torch
from torch import nn

from scanseg.inputs import Scene
from scanseg.models.batch import Batch
from scanseg.models.config import ModelConfig
from scanseg.models.contract import Decoded, Superpoints
from scanseg.models.msta3d import Msta3dDecoder
from scanseg.models.seeded import SeededDecoder
from scanseg.models.unet import UNet

DECODERS: dict[str, type[nn.Module]] = {"msta3d": Msta3dDecoder, "seeded": SeededDecoder}


class Network(nn.Module):
    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        self.config = config
        self.backbone = UNet(config.backbone, config.preparation.feature_width)
        in_widths = [sum(self.backbone.widths[: config.backbone.pooled_levels])]
        self.decoder = DECODERS[config.decoder.kind](config.decoder, in_widths, len(config.classes))

    def batch(self, scenes: Sequence[Scene]) -> Batch:
        """The scenes on this network's device."""
        weight = self.backbone.stem.weight
        return Batch.of(scenes, weight.device, weight.dtype, self.backbone.least_grid)

    def forward(self, batch: Batch) -> tuple[Decoded, Superpoints]:
        """The decoder's output, and the superpoints that its masks are over."""
        scales = self.pool(batch)
        return self.decoder(scales), scales[0]

    def pool(self, batch: Batch) -> list[Superpoints]:
        grids = batch.grid.levels(len(self.backbone.widths))
        levels = self.backbone(batch.voxel_features, batch.grid)[: self.config.backbone.pooled_levels]
        site_rows = [batch.site_voxel]
        for grid in grids[: len(levels) - 1]:
            site_rows.append(grid.halved.parent[site_rows[-1]])
        return [
            Superpoints(torch.cat(list(map(scale.mean, levels, site_rows)), 2), scale.mean(batch.site_xyz), scale.sizes)
            for scale in batch.superpoints
        ]
