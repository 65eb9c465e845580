"""The layers that networks use. They choose a back end, so that models need not know of any."""

import importlib
import os
from types import ModuleType
from typing import Any, Literal

import numpy as np
import torch
from torch import Tensor, nn

from scanseg.sparse import cpu, cpu_arrays, cpu_norm, plain
from scanseg.sparse.blocks import COLUMNS
from scanseg.sparse.grid import Grid
from scanseg.sparse.table import Table

TRITON_SWITCH = "SCANSEG_TRITON"
Statistics = Literal["batch", "scene"]


def convolve(
    x: Tensor, weight: Tensor, table: Table, onto: Tensor | None = None, then: "tuple[NormRelu, Grid] | None" = None
) -> Tensor:
    """y[v] = onto[v] + Σₖ x[table.rows[k, v]] @ weight[k], for x (inputs, in) and weight (K, in, out); `then` a norm.

    Under autocast the products are in the lower precision; sums keep the weight's, and the result has x's.
    """
    device = x.device.type
    autocast = torch.is_autocast_enabled(device) and weight.dtype == torch.float32
    operands = torch.get_autocast_dtype(device) if autocast else weight.dtype
    x = x if x.dtype == operands else x.to(weight.dtype)
    if back_end(weight, operands) is cpu and not torch.is_grad_enabled():  # the wrappers take a fifth of a millisecond
        if then and weight.shape[2] % COLUMNS == 0 and (terms := then[0].fixed_terms()) is not None:
            return cpu.convolve(x, weight, table, operands, onto, terms)
        y = cpu.convolve(x, weight, table, operands, onto)
    else:
        with torch.autocast(device, enabled=False):
            y = _Convolve.apply(x, weight, table, operands, onto)
    return then[0](y, then[1]) if then else y


def back_end(weight: Tensor, operands: torch.dtype) -> ModuleType:
    if weight.dtype != torch.float32:
        return plain
    # Opt-in until its tests have passed on a real card.
    if weight.is_cuda and os.environ.get(TRITON_SWITCH) == "1":
        return importlib.import_module("scanseg.sparse.gpu")
    return cpu if weight.is_cpu and operands != torch.float16 else plain


class _Convolve(torch.autograd.Function):
    @staticmethod
    def forward(
        context: Any, x: Tensor, weight: Tensor, table: Table, operands: torch.dtype, onto: Tensor | None
    ) -> Tensor:
        context.save_for_backward(x, weight)
        context.table, context.operands = table, operands
        return back_end(weight, operands).convolve(x, weight, table, operands, onto).to(x.dtype)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        (x, weight), table, operands = context.saved_tensors, context.table, context.operands
        kernels, (for_x, for_weight, _, _, for_onto) = back_end(weight, operands), context.needs_input_grad
        x_gradient = kernels.convolve(gradient, weight.mT, table.transposed, operands) if for_x else None
        weight_gradient = kernels.weight_gradient(x, gradient, table, operands) if for_weight else None
        return x_gradient, weight_gradient, None, None, gradient if for_onto else None


def lowered(x: Tensor) -> Tensor:
    """As bfloat16 under a CPU's autocast. The layers keep a type, so half as many bytes then pass between them."""
    wanted = x.is_cpu and torch.is_autocast_enabled("cpu") and torch.get_autocast_dtype("cpu") == torch.bfloat16
    return x.bfloat16() if wanted and x.dtype == torch.float32 else x


def side_by_side(left: Tensor, right: Tensor) -> Tensor:
    compiled = cpu_arrays.suits_kernels(left) and left.dtype == right.dtype
    return cpu_arrays.SideBySide.apply(left, right) if compiled else torch.cat([left, right], 1)


class Convolution(nn.Module):
    """A size³ kernel without bias. The table makes it a submanifold, down or up layer."""

    def __init__(self, in_width: int, out_width: int, size: int) -> None:
        super().__init__()
        bound = (in_width * size**3) ** -0.5
        self.weight = nn.Parameter(torch.empty(size**3, in_width, out_width).uniform_(-bound, bound))

    def forward(
        self, x: Tensor, table: Table, onto: Tensor | None = None, then: "tuple[NormRelu, Grid] | None" = None
    ) -> Tensor:
        return convolve(x, self.weight, table, onto, then)


class NormRelu(nn.Module):
    """BatchNorm and ReLU. With "scene" statistics each scene is normalised by its own, at inference too."""

    def __init__(self, width: int, statistics: Statistics, epsilon: float = 1e-4, momentum: float = 0.1) -> None:
        super().__init__()
        # A child module, so that Lightning can swap in SyncBatchNorm; with scene statistics it only holds parameters.
        self.norm = nn.BatchNorm1d(width, epsilon, momentum, track_running_stats=statistics == "batch")

    def forward(self, x: Tensor, grid: Grid) -> Tensor:
        norm, compiled = self.norm, cpu_arrays.suits_kernels(x)
        terms, mean, variance = (norm.weight, norm.bias, norm.eps), norm.running_mean, norm.running_var
        if mean is None or variance is None:
            if not compiled:
                return plain.normalise_relu(x, *terms, grid.scene, grid.scenes)
            return cpu_norm.NormaliseRelu.apply(x, *terms, grid.scene_sizes)[0]
        if compiled and self.training and len(x) > 1:
            y, ((batch_mean, batch_variance),) = cpu_norm.NormaliseRelu.apply(x, *terms, [len(x)])
            assert norm.momentum is not None and norm.num_batches_tracked is not None
            mean.lerp_(batch_mean, norm.momentum)
            variance.lerp_(batch_variance * (len(x) / (len(x) - 1)), norm.momentum)
            norm.num_batches_tracked += 1
            return y
        if compiled and not torch.is_grad_enabled() and (fixed := self.fixed_terms()) is not None:
            return cpu_norm.apply_terms(x, fixed)
        return batch_norm(norm, x).relu_()

    def fixed_terms(self) -> np.ndarray | None:
        """For the CPU kernels, unless the statistics come from the input."""
        norm = self.norm
        if self.training or norm.running_mean is None or norm.running_var is None:
            return None
        return cpu_norm.fixed_terms(norm.weight, norm.bias, norm.running_mean, norm.running_var, norm.eps)


def batch_norm(norm: nn.Module, x: Tensor) -> Tensor:
    """torch refuses to train on a single row, which a small crop can leave at the deepest level."""
    return norm(x.repeat(2, 1))[:1].clone() if norm.training and len(x) == 1 else norm(x)
