"""Shares a network's work among the cores, in pieces that do not depend on how many there are."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import TypeVar

import torch

from ..core.threads import each

T = TypeVar("T")
R = TypeVar("R")


def share(work: Callable[[T], R], items: Iterable[T], device: torch.device) -> list[R]:
    """On the CPU each item has a thread to itself, so its data stay in one core's cache. A GPU takes them in turn."""
    if device.type != "cpu":
        return [work(item) for item in items]

    def alone(item: T) -> R:
        torch.set_num_threads(1)  # each thread has its own setting
        return work(item)

    threads = torch.get_num_threads()
    try:
        return list(each(alone, items))
    finally:
        torch.set_num_threads(threads)
