"""Res16UNet34C, the backbone of MAFT on S3DIS."""

from typing import Annotated, Literal

from pydantic import Field
from torch import Tensor, nn

from scanseg.settings import Settings
from scanseg.sparse.grid import Grid
from scanseg.sparse.layers import Convolution, batch_norm, side_by_side
from scanseg.sparse.table import Table

Width = Annotated[int, Field(ge=1, le=4096)]
Count = Annotated[int, Field(ge=1, le=32)]


class Res16UNetConfig(Settings):
    kind: Literal["res16unet"] = "res16unet"
    stem_width: Width = 32
    down_widths: tuple[Width, Width, Width, Width] = (32, 64, 128, 256)
    down_blocks: tuple[Count, Count, Count, Count] = (2, 3, 4, 6)
    up_widths: tuple[Width, Width, Width, Width] = (256, 128, 96, 96)
    up_blocks: Count = 2


class Normed(nn.Module):
    """A convolution, then BatchNorm."""

    def __init__(self, in_width: int, out_width: int, size: int) -> None:
        super().__init__()
        self.convolution, self.norm = Convolution(in_width, out_width, size), nn.BatchNorm1d(out_width, momentum=0.02)

    def forward(self, x: Tensor, table: Table) -> Tensor:
        return batch_norm(self.norm, self.convolution(x, table))


class Block(nn.Module):
    def __init__(self, in_width: int, out_width: int) -> None:
        super().__init__()
        self.first, self.second = Normed(in_width, out_width, 3), Normed(out_width, out_width, 3)
        self.shortcut = Normed(in_width, out_width, 1) if in_width != out_width else None

    def forward(self, x: Tensor, grid: Grid) -> Tensor:
        shortcut = x if self.shortcut is None else self.shortcut(x, grid.window(1))
        return (self.second(self.first(x, grid.neighbours).relu_(), grid.neighbours) + shortcut).relu_()


class Stage(nn.Module):
    """A change of resolution, the skip connection if there is one, then blocks."""

    def __init__(self, in_width: int, moved_width: int, skip_width: int, width: int, blocks: int) -> None:
        super().__init__()
        self.move = Normed(in_width, moved_width, 2)
        self.blocks = nn.ModuleList(Block(width if i else moved_width + skip_width, width) for i in range(blocks))

    def forward(self, x: Tensor, table: Table, grid: Grid, skip: Tensor | None = None) -> Tensor:
        x = self.move(x, table).relu_()
        x = x if skip is None else side_by_side(x, skip)
        for block in self.blocks:
            x = block(x, grid)
        return x


class Res16UNet(nn.Module):
    least_grid, pooled_levels = None, 1

    def __init__(self, config: Res16UNetConfig, in_width: int) -> None:
        super().__init__()
        skips = (config.stem_width, *config.down_widths[:-1])
        self.widths = (*reversed(config.up_widths), config.down_widths[-1])
        self.stem = Normed(in_width, config.stem_width, 5)
        self.down = nn.ModuleList(
            Stage(skip, skip, 0, *rest) for skip, *rest in zip(skips, config.down_widths, config.down_blocks)
        )
        self.up = nn.ModuleList(
            Stage(coarse, width, skip, width, config.up_blocks)
            for coarse, width, skip in zip(self.widths[1:], self.widths, skips)
        )

    def forward(self, x: Tensor, grid: Grid) -> list[Tensor]:
        """Features at each level, finest first."""
        grids, levels = grid.levels(5), [self.stem(x, grid.window(5)).relu_()]
        for level, stage in enumerate(self.down):
            levels.append(stage(levels[-1], grids[level].halved.down, grids[level + 1]))
        for level in reversed(range(4)):
            levels[level] = self.up[level](levels[level + 1], grids[level].halved.up, grids[level], levels[level])
        return levels
