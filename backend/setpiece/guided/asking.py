"""Opens the pretrained model for a job. This side has torch, and never pycolmap."""

from __future__ import annotations

from collections.abc import Callable
from typing import TypeVar

import psutil
import torch

from ..core.device import choose_device, with_fallback
from ..pretrained import loading
from ..pretrained.interface import Geometer
from .chunks import chunk_size

T = TypeVar("T")


def ask(name: str, device: str, work: Callable[[Geometer, int], T], tell: Callable[[str], None]) -> T:
    """`work(model, photos a call)`. The model's memory is free again afterwards."""

    def attempt(on: torch.device) -> T:
        model = loading.load(name, on)
        free = torch.cuda.mem_get_info(on)[0] if on.type == "cuda" else psutil.virtual_memory().available
        return work(model, chunk_size(model, free))

    return with_fallback(attempt, choose_device(device), tell)
