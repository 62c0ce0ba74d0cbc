"""Which pretrained models there are, and where they are kept. Standard library only."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum
from pathlib import Path
from typing import TYPE_CHECKING

from ..errors import InputError

if TYPE_CHECKING:
    import torch

    from .interface import Geometer

FOLDER_VARIABLE = "SETPIECE_MODELS"


class Task(Enum):
    """What a model is for, in the panel's words."""

    GEOMETRY = "A model adds depth to a single photo, and places photos that are far apart."


@dataclass(frozen=True)
class Model:
    name: str  # as --model takes it
    title: str
    task: Task
    loader: Callable[[Model, torch.device], Geometer]  # imports its libraries only when it is called
    hub_id: str
    revision: str
    size: int  # bytes
    sha256: str
    licence: str
    published_auc: float  # of poses, up to 30 degrees, as its makers report it

    @property
    def path(self) -> Path:
        return folder() / f"{self.name}.safetensors"

    @property
    def installed(self) -> bool:
        """A file that is still being copied has another size. The hash is checked when a model is installed."""
        try:
            return self.path.stat().st_size == self.size
        except OSError:
            return False

    @property
    def terms(self) -> str:
        """What to know before a download."""
        return f"{self.size / 1e6:.0f} MB, {self.licence}"

    @property
    def how_to_get(self) -> str:
        return f"Download it ({self.terms}) in the Setpiece panel, or with: setpiece models download {self.name}"


def _depth_anything(model: Model, device: torch.device) -> Geometer:
    from .da3.geometer import DepthAnything3

    return DepthAnything3(model.name, model.path, device)


_BY_QUALITY = (
    Model(
        "da3-small",
        "Depth Anything 3 Small",
        Task.GEOMETRY,
        _depth_anything,
        "depth-anything/DA3-SMALL",
        "e08cab65ca0ec38e7826075418411ab90cab4da3",
        137_248_940,
        "364492e38a3a06d221ac75da7f6621ada3f2361cd24fde11ba79091e9f40efcf",
        "Apache-2.0",
        75.8,
    ),
    Model(
        "da3-base",
        "Depth Anything 3 Base",
        Task.GEOMETRY,
        _depth_anything,
        "depth-anything/DA3-BASE",
        "f4a6c9b3c95e41c82048423d3493a81ec3fa810e",
        541_518_028,
        "e01067dc1659613083d9145a9a2547ccdbe6ccbbf83c4fe7b3e8a4e2bdae78b5",
        "Apache-2.0",
        84.0,
    ),
)
CATALOGUE = {model.name: model for model in _BY_QUALITY}


def folder() -> Path:
    """Where models are kept: one place for the command line and every version of Blender."""
    if chosen := os.environ.get(FOLDER_VARIABLE):
        return Path(chosen).expanduser().absolute()
    if sys.platform == "win32":
        data = os.environ.get("LOCALAPPDATA") or Path.home() / "AppData" / "Local"
    elif sys.platform == "darwin":
        data = Path.home() / "Library" / "Application Support"
    else:
        data = os.environ.get("XDG_DATA_HOME") or Path.home() / ".local" / "share"
    return Path(data, "setpiece", "models")


def models_for(task: Task) -> list[Model]:
    """The best comes last."""
    return [model for model in CATALOGUE.values() if model.task is task]


def installed() -> list[Model]:
    return [model for model in CATALOGUE.values() if model.installed]


def choose(option: str) -> str | None:
    """The name of the model that a value of --model stands for; None for the bundled network alone."""
    if option == "bundled":
        return None
    if option == "auto":
        return next((model.name for model in reversed(models_for(Task.GEOMETRY)) if model.installed), None)
    model = CATALOGUE[option]
    if not model.installed:
        state = f"is incomplete at {model.path}" if os.path.lexists(model.path) else f"is not installed in {folder()}"
        raise InputError(f"{model.title} {state}. {model.how_to_get}")
    return model.name
