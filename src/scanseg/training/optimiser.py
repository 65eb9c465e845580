"""AdamW, Muon for the matrices, and the learning rate's schedules."""

import math
from collections.abc import Callable
from typing import Any, Literal

import torch
from pydantic import Field, NonNegativeFloat, PositiveFloat
from torch import Tensor, nn

from scanseg.settings import Settings


class OptimiserConfig(Settings):
    kind: Literal["adamw", "muon"] = "adamw"  # with "muon", vectors and thin matrices still use AdamW
    learning_rate: PositiveFloat = 1e-4
    decoder_rate_factor: PositiveFloat = 1.0
    weight_decay: NonNegativeFloat = 0.05
    gradient_limit: PositiveFloat | None = None
    schedule: Literal["poly", "one-cycle", "hold-decay"] = "poly"
    warm_up_steps: int = Field(0, ge=0)

    def rate_factor(self, step: int, progress: float, epochs: float) -> float:
        """`progress` runs from 0 to 1 over a run of `epochs`."""
        if self.schedule == "poly":  # the papers step it once an epoch
            factor = (1 - math.floor(progress * epochs + 1e-9) / epochs) ** 0.9
        elif self.schedule == "one-cycle":  # torch's OneCycleLR with its defaults
            start, phase = (1 / 25, 1 - progress / 0.3) if progress < 0.3 else (1 / 25e4, (progress - 0.3) / 0.7)
            factor = start + (1 - start) * (1 + math.cos(math.pi * phase)) / 2
        else:
            factor = min(1.0, 0.01 + (1 - progress) / 0.6)
        return factor * min(1.0, (step + 1) / (self.warm_up_steps + 1))


def make_optimiser(network: nn.Module, config: OptimiserConfig) -> torch.optim.Optimizer:
    groups: dict[tuple[bool, bool], list[Tensor]] = {}
    for name, parameter in network.named_parameters():
        is_matrix = name.endswith("weight") and parameter.ndim > 1 and min(_as_matrix(parameter).shape) >= 32
        groups.setdefault((config.kind == "muon" and is_matrix, name.startswith("decoder.")), []).append(parameter)
    settings = [
        {
            "params": parameters,
            "muon": muon,
            "peak": config.learning_rate * (config.decoder_rate_factor if decoder else 1),
        }
        for (muon, decoder), parameters in groups.items()
    ]
    return MuonAdamW(settings, config.learning_rate, weight_decay=config.weight_decay, fused=True)


class MuonAdamW(torch.optim.AdamW):
    """AdamW, but Muon (Jordan et al., 2024) for groups marked "muon", scaled to take steps of AdamW's size.

    torch's own Muon takes no convolution kernels and works in bfloat16, which most CPUs only emulate.
    """

    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        loss = closure() if closure else None
        with torch.no_grad():
            for group in self.param_groups:
                for parameter in group["params"] if group["muon"] else ():
                    if parameter.grad is not None:
                        self._muon_step(parameter, parameter.grad, group["lr"], group["weight_decay"])
                        parameter.grad = None  # so that AdamW passes it over
        super().step()
        return loss

    def _muon_step(self, parameter: Tensor, gradient: Tensor, rate: float, decay: float) -> None:
        state = self.state[parameter]
        if not state:
            state.update(step=torch.zeros(()), momentum=torch.zeros_like(parameter))  # AdamW's loader expects a step
        direction = _as_matrix(gradient.lerp_(state["momentum"].lerp_(gradient, 0.05), 0.95))
        matrix = _as_matrix(parameter)
        if len(matrix) < matrix.shape[1]:
            matrix, direction = matrix.T, direction.T
        matrix.addmm_(
            direction,
            _whitening(direction.T @ direction),
            beta=1 - rate * decay,
            alpha=-0.2 * rate * len(matrix) ** 0.5,
        )


def _as_matrix(tensor: Tensor) -> Tensor:
    return tensor.flatten(0, -2)


def _whitening(gram: Tensor) -> Tensor:
    """W such that X @ W is nearly orthogonal, from XᵀX. Newton-Schulz on the small side costs two passes over X."""
    scale = torch.linalg.matrix_norm(gram).clamp(min=1e-30)
    gram, whitening = gram / scale, None
    for remaining in reversed(range(4)):
        factor = torch.addmm(gram, gram, gram, beta=-4.775, alpha=2.0315)
        factor.diagonal().add_(3.4445)
        whitening = factor if whitening is None else whitening @ factor
        if remaining:
            gram = factor @ gram @ factor
    return whitening * scale.rsqrt()
