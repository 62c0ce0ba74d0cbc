"""Which device torch runs on."""

from __future__ import annotations

from collections.abc import Callable
from typing import TypeVar

import torch

from ..errors import InputError

T = TypeVar("T")


def choose_device(name: str) -> torch.device:
    present = {"cuda": torch.cuda.is_available(), "mps": torch.backends.mps.is_available(), "cpu": True}
    if name == "auto":
        return torch.device(next(kind for kind, there in present.items() if there))
    if not present[name]:
        raise InputError(f"PyTorch {torch.__version__} finds no {name} device here. Use --device auto or cpu.")
    return torch.device(name)


def with_fallback(work: Callable[[torch.device], T], device: torch.device, tell: Callable[[str], None]) -> T:
    """Do the work on `device`; if that is a GPU and it fails or runs out of memory, say so and use the CPU."""
    if device.type != "cpu":
        try:
            return work(device)
        except RuntimeError as error:  # torch's errors of memory, drivers and missing kernels all derive from it
            tell(f"The GPU ({device.type}) failed, so the CPU took over: {str(error).partition(chr(10))[0]}")
    return work(torch.device("cpu"))
