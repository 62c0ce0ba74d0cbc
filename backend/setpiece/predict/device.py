"""Which device the network runs on."""

from __future__ import annotations

import torch

from ..errors import InputError


def choose_device(name: str) -> torch.device:
    present = {"cuda": torch.cuda.is_available(), "mps": torch.backends.mps.is_available(), "cpu": True}
    if name == "auto":
        return torch.device(next(kind for kind, there in present.items() if there))
    if not present[name]:
        raise InputError(f"PyTorch {torch.__version__} finds no {name} device here. Use --device auto or cpu.")
    return torch.device(name)
