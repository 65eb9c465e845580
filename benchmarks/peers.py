"""What scanseg is compared with: the same U-Net on spconv, and the CPU's multiply-add peak."""

import numba
import numpy as np
import torch
from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic
from torch import nn

from scanseg.compiled import in_parallel
from scanseg.sparse import blocks
from scanseg.sparse.layers import Convolution


def peer_unet(spconv, backbone, batch):
    """A module that has the weights of our U-Net, and a job that runs it on `batch`, tables included."""
    stem, levels = _layer(spconv.SubMConv3d, backbone.stem, 3, "same0"), _level(spconv, backbone.levels, 0)
    peer = spconv.SparseSequential(stem, levels, backbone.out_norm.norm, nn.ReLU()).to(batch.site_xyz.device)
    indices = torch.cat([batch.grid.scene[:, None], batch.grid.cells], 1).int()
    inputs = (batch.voxel_features, indices, list(batch.grid.shape), batch.grid.scenes)
    return peer, lambda: peer(spconv.SparseConvTensor(*inputs)).features


def _layer(kind, ours, size, key, **settings):
    layer = kind(*ours.weight.shape[1:], size, bias=False, indice_key=key, **settings)
    weight = ours.weight if size == 1 else ours.weight.permute(2, 0, 1)
    layer.weight.data = weight.detach().reshape(layer.weight.shape).clone()
    return layer


def _normed(spconv, norm, layer):
    return spconv.SparseSequential(norm.norm, nn.ReLU(), layer)


def _level(spconv, level, depth):
    class Residual(spconv.SparseModule):
        def __init__(self, block):
            super().__init__()
            self.shortcut = block.shortcut and _layer(spconv.SubMConv3d, block.shortcut, 1, None)
            pairs = (block.first_norm, block.first), (block.second_norm, block.second)
            layers = (_normed(spconv, norm, _layer(spconv.SubMConv3d, c, 3, f"same{depth}")) for norm, c in pairs)
            self.branch = spconv.SparseSequential(*layers)

        def forward(self, x):
            y = self.branch(x)
            return y.replace_feature(y.features + (self.shortcut(x) if self.shortcut else x).features)

    class Detour(spconv.SparseModule):
        def __init__(self):
            super().__init__()
            self.branch = spconv.SparseSequential(
                _normed(spconv, level.down_norm, _layer(spconv.SparseConv3d, level.down, 2, f"down{depth}", stride=2)),
                _level(spconv, level.inner, depth + 1),
                _normed(spconv, level.up_norm, _layer(spconv.SparseInverseConv3d, level.up, 2, f"down{depth}")),
            )

        def forward(self, x):
            return x.replace_feature(torch.cat([x.features, self.branch(x).features], 1))

    rest = [Detour(), *map(Residual, level.tail)] if level.inner else []
    return spconv.SparseSequential(*map(Residual, level.head), *rest)


def convolution_flops(network, job):
    """Multiplications and additions that `job` needs in the network's convolutions. Empty neighbours do not count."""
    counts = []

    def count(layer, arguments):
        counts.append(2 * int((arguments[1].rows >= 0).sum()) * layer.weight[0].numel())

    hooks = [layer.register_forward_pre_hook(count) for layer in network.modules() if isinstance(layer, Convolution)]
    job()
    for hook in hooks:
        hook.remove()
    return sum(counts)


def peak_job(precision):
    """A job of independent multiply-adds that never leave the registers, on all of torch's threads, and their count."""
    paired = precision == "bfloat16"
    add, chains, steps = (
        blocks._add_pair_products if paired else blocks._add_product,
        blocks.ROWS * blocks.VECTORS,
        10**6,
    )

    @intrinsic
    def spin(typing_context, address):
        def emit(context, builder, signature, arguments):
            pointer = builder.inttoptr(arguments[0], blocks._FLOATS.as_pointer())
            places = [builder.gep(pointer, [ir.IntType(64)(index)]) for index in range(chains + 1)]
            factor, *starts = (builder.load(place, align=4) for place in places)
            sums = [cgutils.alloca_once_value(builder, start) for start in starts]
            with cgutils.for_range(builder, ir.IntType(64)(steps)):
                for total in sums:
                    builder.store(add(builder, builder.load(total), factor, factor), total)
            for total, place in zip(sums, places):
                builder.store(builder.load(total), place, align=4)

        return numba.void(numba.intp), emit

    @numba.njit(nogil=True)
    def work(start, stop, numbers):
        for row in range(start, stop):
            spin(numbers[row].ctypes.data)

    numbers = np.zeros((32 * torch.get_num_threads(), (chains + 1) * blocks.LANES), np.float32)
    flops = len(numbers) * steps * chains * blocks.LANES * (4 if paired else 2)
    return lambda: in_parallel(work, len(numbers), numbers), flops
