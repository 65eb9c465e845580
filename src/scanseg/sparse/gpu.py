"""The Triton back end: implicit GEMM over the neighbour table. plain.py says what each function computes.

Output rows are sorted by which neighbours they have, so that a tile of them can skip the offsets that none has.
Where tiles are too few to fill the card, the work is split and the parts are added afterwards, without atomics.
"""

import weakref
from dataclasses import dataclass

import torch
import triton
import triton.language as tl
from torch import Tensor

from scanseg.sparse.table import Table

TILE = 64  # output rows
ENOUGH_PROGRAMS = 512
# Warps and pipeline stages to try. Tuning is keyed on channel counts and types, never on the number of voxels.
LAUNCHES = [triton.Config({}, num_warps=warps, num_stages=stages) for warps, stages in ((4, 2), (4, 3), (8, 3))]
_tuned = triton.autotune(LAUNCHES[:1] if triton.knobs.runtime.interpret else LAUNCHES, key=["IN", "OUT", "OFFSETS"])


@dataclass(frozen=True, eq=False)
class _Tiles:
    targets: Tensor  # (tiles * TILE,) int32 output rows in sorted order, padded with -1
    sources: Tensor  # (K, tiles * TILE) int32
    used: Tensor  # (K, tiles) int8, whether any row of the tile has that neighbour


_tiles_of: weakref.WeakKeyDictionary[Table, _Tiles] = weakref.WeakKeyDictionary()


def block_shape(in_width: int, out_width: int, operands: torch.dtype) -> dict[str, int | str]:
    """The constants that both kernels are compiled for."""

    def block(width: int, most: int) -> int:
        return next(size for size in (64, 32, 16) if size <= most and (width % size == 0 or size == 16))

    full = operands == torch.float32
    # Three TF32 products give float32's accuracy on tensor cores.
    precision = "tf32x3" if full and torch.get_float32_matmul_precision() == "highest" else "tf32"
    blocks = {"BLOCK_IN": block(in_width, 32 if full else 64), "BLOCK_OUT": block(out_width, 64), "TILE": TILE}
    return {"IN": in_width, "OUT": out_width, **blocks, "PRECISION": precision}


def convolve(x: Tensor, weight: Tensor, table: Table, operands: torch.dtype, onto: Tensor | None = None) -> Tensor:
    offsets, in_width, out_width = weight.shape
    if not table.outputs or not table.inputs:
        return weight.new_zeros(table.outputs, out_width) if onto is None else onto.clone()
    tiles, shape = _sorted_tiles(table), block_shape(in_width, out_width, operands)
    grid = (tiles.used.shape[1], triton.cdiv(out_width, shape["BLOCK_OUT"]))
    splits = max(1, min(offsets // 3, ENOUGH_PROGRAMS // (grid[0] * grid[1])))
    parts = weight.new_empty(splits, table.outputs, out_width)
    x, weight = (tensor.to(operands).contiguous() for tensor in (x, weight))
    start = parts if onto is None else onto.contiguous()
    with torch.cuda.device_of(x):
        _convolve[(*grid, splits)](
            x,
            weight,
            start,
            parts,
            tiles.sources,
            tiles.targets,
            tiles.used,
            table.outputs,
            int(onto is not None),
            OFFSETS=offsets,
            **shape,
        )
    return parts[0] if splits == 1 else parts.sum(0)


def weight_gradient(x: Tensor, y_gradient: Tensor, table: Table, operands: torch.dtype) -> Tensor:
    offsets, in_width, out_width = len(table.rows), x.shape[1], y_gradient.shape[1]
    if not table.outputs or not table.inputs:
        return y_gradient.new_zeros(offsets, in_width, out_width)
    tiles, shape = _sorted_tiles(table), block_shape(in_width, out_width, operands)
    blocks = triton.cdiv(in_width, shape["BLOCK_IN"]) * triton.cdiv(out_width, shape["BLOCK_OUT"])
    splits = max(1, min(tiles.used.shape[1] // 4, 2 * ENOUGH_PROGRAMS // (offsets * blocks)))
    parts = y_gradient.new_empty(splits, offsets, in_width, out_width)
    x, gradient = (tensor.to(operands).contiguous() for tensor in (x, y_gradient))
    with torch.cuda.device_of(x):
        _weight_gradient[(offsets, blocks, splits)](
            x, gradient, parts, tiles.sources, tiles.targets, tiles.used, tiles.used.shape[1], OFFSETS=offsets, **shape
        )
    return parts.sum(0)


def _sorted_tiles(table: Table) -> _Tiles:
    if table not in _tiles_of:
        present = table.rows[:63] >= 0
        order = (
            (present.long() << torch.arange(len(present), device=present.device)[:, None]).sum(0).argsort(stable=True)
        )
        padding = (0, -table.outputs % TILE)
        targets, sources = (
            torch.nn.functional.pad(rows, padding, value=-1) for rows in (order.int(), table.rows[:, order])
        )
        _tiles_of[table] = _Tiles(
            targets, sources.contiguous(), (sources >= 0).unflatten(1, (-1, TILE)).any(2).to(torch.int8).contiguous()
        )
    return _tiles_of[table]


@triton.jit
def _gather(matrix, rows, columns, WIDTH: tl.constexpr):
    """matrix[rows][:, columns], with zeros for row -1 and for columns past the edge. Offsets are 64-bit."""
    inside = (rows >= 0)[:, None] & (columns < WIDTH)[None, :]
    return tl.load(matrix + rows.to(tl.int64)[:, None] * WIDTH + columns[None, :], mask=inside, other=0.0)


@_tuned
@triton.jit(do_not_specialize=["outputs", "has_start"])
def _convolve(
    x, weight, start, parts, sources, targets, used, outputs, has_start,
    OFFSETS: tl.constexpr, IN: tl.constexpr, OUT: tl.constexpr,
    BLOCK_IN: tl.constexpr, BLOCK_OUT: tl.constexpr, TILE: tl.constexpr, PRECISION: tl.constexpr,
):  # fmt: skip
    tile, tiles, split = tl.program_id(0), tl.num_programs(0).to(tl.int64), tl.program_id(2)
    places, columns = tile * TILE + tl.arange(0, TILE), tl.program_id(1) * BLOCK_OUT + tl.arange(0, BLOCK_OUT)
    sums = tl.zeros((TILE, BLOCK_OUT), tl.float32)
    offset = split
    while offset < OFFSETS:
        if tl.load(used + offset * tiles + tile) != 0:
            rows = tl.load(sources + offset * tiles * TILE + places)
            for first in range(0, IN, BLOCK_IN):
                depth = first + tl.arange(0, BLOCK_IN)
                matrix = _gather(weight, tl.where(depth < IN, offset * IN + depth, -1), columns, OUT)
                sums = tl.dot(_gather(x, rows, depth, IN), matrix, sums, input_precision=PRECISION)
        offset += tl.num_programs(2)
    written = tl.load(targets + places)
    if (has_start != 0) & (split == 0):
        sums += _gather(start, written, columns, OUT)
    at = (split.to(tl.int64) * outputs + written)[:, None] * OUT + columns[None, :]
    tl.store(parts + at, sums, mask=(written >= 0)[:, None] & (columns < OUT)[None, :])


@_tuned
@triton.jit(do_not_specialize=["tiles"])
def _weight_gradient(
    x, gradient, parts, sources, targets, used, tiles,
    OFFSETS: tl.constexpr, IN: tl.constexpr, OUT: tl.constexpr,
    BLOCK_IN: tl.constexpr, BLOCK_OUT: tl.constexpr, TILE: tl.constexpr, PRECISION: tl.constexpr,
):  # fmt: skip
    offset, block, split = tl.program_id(0).to(tl.int64), tl.program_id(1), tl.program_id(2)
    depth = block // tl.cdiv(OUT, BLOCK_OUT) * BLOCK_IN + tl.arange(0, BLOCK_IN)
    columns = block % tl.cdiv(OUT, BLOCK_OUT) * BLOCK_OUT + tl.arange(0, BLOCK_OUT)
    sums = tl.zeros((BLOCK_IN, BLOCK_OUT), tl.float32)
    tile = split
    while tile < tiles:
        if tl.load(used + offset * tiles + tile) != 0:
            places = tile * TILE + tl.arange(0, TILE)
            rows = tl.load(sources + offset * tiles * TILE + places)
            products = _gather(gradient, tl.where(rows >= 0, tl.load(targets + places), -1), columns, OUT)
            sums = tl.dot(tl.trans(_gather(x, rows, depth, IN)), products, sums, input_precision=PRECISION)
        tile += tl.num_programs(2)
    at = ((split * OFFSETS + offset) * IN + depth)[:, None] * OUT + columns[None, :]
    tl.store(parts + at, sums, mask=(depth < IN)[:, None] & (columns < OUT)[None, :])
