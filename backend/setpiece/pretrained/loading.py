"""Opens a pretrained model for a job. This side has torch, and never pycolmap."""

from __future__ import annotations

from collections.abc import Callable
from typing import TypeVar

import psutil
import torch

from ..core.device import choose_device, with_fallback
from .catalogue import CATALOGUE, choose
from .chunks import chunk_size
from .interface import Geometer

T = TypeVar("T")


def load(name: str, device: torch.device) -> Geometer:
    """The installed model of this name. Nothing is downloaded."""
    choose(name)
    return CATALOGUE[name].loader(CATALOGUE[name], device)


def ask(name: str, device: str, work: Callable[[Geometer, int], T], tell: Callable[[str], None]) -> T:
    """`work(model, photos a call)`. The model's memory is free again afterwards."""

    def attempt(on: torch.device) -> T:
        model = load(name, on)
        free = torch.cuda.mem_get_info(on)[0] if on.type == "cuda" else psutil.virtual_memory().available
        return work(model, chunk_size(model, free))

    return with_fallback(attempt, choose_device(device), tell)
