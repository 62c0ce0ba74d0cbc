"""Muon (Jordan et al. 2024) for convolutions. torch's own takes only matrices, in bfloat16, which CPUs run slowly."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor

MOMENTUM, DECAY = 0.9, 0.02


def _orthogonalised(matrix: Tensor) -> Tensor:
    """The matrix with all of its singular values near one, by the published Newton-Schulz iteration."""
    matrix = matrix / (matrix.norm() + 1e-12)
    for _ in range(5):
        gram = matrix @ matrix.T
        matrix = 3.4445 * matrix + (2.0315 * gram @ gram - 4.775 * gram) @ matrix
    return matrix


class Muon(torch.optim.Optimizer):
    def __init__(self, parameters: Iterable[Tensor], lr: float) -> None:
        super().__init__(parameters, {"lr": lr})

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        for group in self.param_groups:
            for weight in group["params"]:
                velocity = self.state[weight].setdefault("velocity", torch.zeros_like(weight))
                velocity.lerp_(weight.grad, 1 - MOMENTUM)
                direction = _orthogonalised(weight.grad.lerp(velocity, MOMENTUM).flatten(1))
                weight.mul_(1 - DECAY * group["lr"]).sub_(direction.view(weight.shape), alpha=group["lr"])
