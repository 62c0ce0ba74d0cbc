"""Which device torch runs on."""

from __future__ import annotations

from collections.abc import Callable
from typing import TypeVar

import torch

from ..errors import InputError
from .nvidia import nvidia_card

T = TypeVar("T")


def choose_device(name: str, tell: Callable[[str], None] = lambda text: None) -> torch.device:
    """`tell` hears why, if `auto` comes to the CPU although there are a CUDA build and a card."""
    present = {"cuda": torch.cuda.is_available(), "mps": torch.backends.mps.is_available(), "cpu": True}
    if name == "auto":
        if torch.version.cuda and not present["cuda"] and (why := why_card_is_idle()):
            tell(f"The CPU is used. {why}")
        return torch.device(next(kind for kind, there in present.items() if there))
    if not present[name]:
        why = why_card_is_idle() if name == "cuda" else ""
        raise InputError(
            f"PyTorch {torch.__version__} finds no {name} device here. {why or 'Use --device auto or cpu.'}"
        )
    return torch.device(name)


def why_card_is_idle() -> str:
    """For a PyTorch that finds no CUDA device. Empty if there is no NVIDIA card."""
    if not (card := nvidia_card()):
        return ""
    if torch.version.cuda:
        return card.obstacle or f"PyTorch cannot start CUDA on the {card.name}. Check its driver."
    return card.obstacle or f"The {card.name} needs PyTorch's CUDA build, and this is the CPU build."


def with_fallback(work: Callable[[torch.device], T], device: torch.device, tell: Callable[[str], None]) -> T:
    """Do the work on `device`; if that is a GPU and it fails or runs out of memory, say so and use the CPU."""
    if device.type != "cpu":
        try:
            return work(device)
        except RuntimeError as error:  # torch's errors of memory, drivers and missing kernels all derive from it
            tell(f"The GPU ({device.type}) failed, so the CPU took over: {str(error).partition(chr(10))[0]}")
    return work(torch.device("cpu"))
