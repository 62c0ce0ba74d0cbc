"""From a model's name to something that predicts."""

from __future__ import annotations

import torch

from .catalogue import CATALOGUE, choose
from .interface import Geometer


def load(name: str, device: torch.device) -> Geometer:
    """The installed model of this name. Nothing is downloaded."""
    from .da3.geometer import DepthAnything3

    choose(name)
    return DepthAnything3(name, CATALOGUE[name].path, device)
