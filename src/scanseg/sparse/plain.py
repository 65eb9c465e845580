"""The plain torch back end. It runs on every device, and the fast back ends are tested against it."""

import torch
from torch import Tensor

from scanseg.sparse.table import Table


def convolve(x: Tensor, weight: Tensor, table: Table, operands: torch.dtype, onto: Tensor | None = None) -> Tensor:
    """(outputs, out) sums of x (inputs, in) times weight (K, in, out), multiplied as `operands`, added to `onto`."""
    y = weight.new_zeros(table.outputs, weight.shape[2]) if onto is None else onto.clone()
    x = x.to(operands)
    for matrix, (sources, targets) in zip(weight.to(operands), table.pairs):
        y.index_add_(0, targets, (x.index_select(0, sources) @ matrix).to(y.dtype))
    return y


def weight_gradient(x: Tensor, y_gradient: Tensor, table: Table, operands: torch.dtype) -> Tensor:
    """(K, in, out), from x (inputs, in) and y_gradient (outputs, out)."""
    x, gradient = x.to(operands), y_gradient.to(operands)
    products = [x.index_select(0, sources).T @ gradient.index_select(0, targets) for sources, targets in table.pairs]
    return torch.stack(products).to(y_gradient.dtype)


def find_shifted(keys: Tensor, shifts: Tensor) -> Tensor:
    """(K, V) int32 place of keys + shifts[k] among the (V,) distinct keys, or -1."""
    rising, order = keys.sort()
    wanted = keys + shifts[:, None]
    place = torch.searchsorted(rising, wanted).clamp_(max=len(keys) - 1)
    return torch.where(rising[place] == wanted, order[place], -1).int()


def normalise_relu(x: Tensor, weight: Tensor, bias: Tensor, epsilon: float, scene: Tensor, scenes: int) -> Tensor:
    """Standardise each column of x (V, channels) within each (V,) scene, scale and shift it, and clamp at 0."""
    member = (scene[:, None] == torch.arange(scenes, device=x.device)).to(x.dtype)
    mean = (member / member.sum(0).clamp(min=1)).T
    with torch.autocast(x.device.type, enabled=False):
        centred = x - member @ (mean @ x)
        scale = member @ (weight * torch.rsqrt(mean @ centred.square() + epsilon))
    return torch.addcmul(bias, centred, scale).relu_()
