"""The sparse U-Net that SPFormer, MAFT and MSTA3D share."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator
from torch import Tensor, nn

from scanseg.settings import Settings
from scanseg.sparse.grid import Grid
from scanseg.sparse.layers import Convolution, NormRelu, Statistics, lowered, side_by_side

Blocks = Annotated[int, Field(ge=1, le=16)]


class UNetConfig(Settings):
    kind: Literal["unet"] = "unet"
    widths: tuple[Annotated[int, Field(ge=1, le=4096)], ...] = Field((32, 64, 96, 128, 160), min_length=1, max_length=8)
    # On the way down and again on the way up. A list gives each level's, and its last serves the levels beyond it.
    blocks: Blocks | Annotated[tuple[Blocks, ...], Field(min_length=1)] = 2
    statistics: Statistics = "batch"
    drops_odd_slices: bool = True  # as spconv does, on a grid at least 128 wide; published weights need it
    pooled_levels: int = Field(1, ge=1)  # how many of the finest levels a superpoint's features come from

    @model_validator(mode="after")
    def _pooled_levels_hold_every_site(self) -> Self:
        if self.pooled_levels > (1 if self.drops_odd_slices else len(self.widths)):
            raise ValueError("pooled_levels above 1 needs as many widths, and drops_odd_slices off")
        return self


class Residual(nn.Module):
    def __init__(self, in_width: int, out_width: int, statistics: Statistics) -> None:
        super().__init__()
        self.shortcut = Convolution(in_width, out_width, 1) if in_width != out_width else None
        self.first_norm, self.first = NormRelu(in_width, statistics), Convolution(in_width, out_width, 3)
        self.second_norm, self.second = NormRelu(out_width, statistics), Convolution(out_width, out_width, 3)

    def forward(self, x: Tensor, grid: Grid) -> Tensor:
        shortcut = x if self.shortcut is None else self.shortcut(x, grid.window(1))
        x = self.first(self.first_norm(x, grid), grid.neighbours, then=(self.second_norm, grid))
        return self.second(x, grid.neighbours, onto=shortcut)


class Level(nn.Module):
    """One resolution, with all coarser ones inside it."""

    def __init__(self, widths: tuple[int, ...], counts: tuple[int, ...], statistics: Statistics) -> None:
        super().__init__()
        width, blocks, self.inner = widths[0], counts[0], None
        self.head = nn.ModuleList(Residual(width, width, statistics) for _ in range(blocks))
        if len(widths) > 1:
            self.down_norm, self.down = NormRelu(width, statistics), Convolution(width, widths[1], 2)
            self.inner = Level(widths[1:], counts[1:] or counts, statistics)
            self.up_norm, self.up = NormRelu(widths[1], statistics), Convolution(widths[1], width, 2)
            self.tail = nn.ModuleList(Residual(width * (1 if i else 2), width, statistics) for i in range(blocks))

    def forward(self, x: Tensor, grid: Grid) -> list[Tensor]:
        """This level's output, then each coarser level's, normalised."""
        for block in self.head:
            x = block(x, grid)
        if self.inner is None:
            return [x]
        halved = grid.halved
        coarse, *coarser = self.inner(self.down(self.down_norm(x, grid), halved.down), halved.coarser)
        coarse = self.up_norm(coarse, halved.coarser)
        x = side_by_side(x, self.up(coarse, halved.up))
        for block in self.tail:
            x = block(x, grid)
        return [x, coarse, *coarser]


class UNet(nn.Module):
    def __init__(self, config: UNetConfig, in_width: int) -> None:
        super().__init__()
        self.widths, self.least_grid = config.widths, 128 if config.drops_odd_slices else None
        self.pooled_levels = config.pooled_levels
        self.stem = Convolution(in_width, config.widths[0], 3)
        counts = (config.blocks,) if isinstance(config.blocks, int) else config.blocks
        self.levels = Level(config.widths, counts, config.statistics)
        self.out_norm = NormRelu(config.widths[0], config.statistics)

    def forward(self, x: Tensor, grid: Grid) -> list[Tensor]:
        """Features at each level, finest first, from (V, in_width) voxel features."""
        finest, *coarser = self.levels(self.stem(lowered(x), grid.neighbours), grid)
        return [self.out_norm(finest, grid), *coarser]
