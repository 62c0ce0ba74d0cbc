"""`setpiece doctor`: versions, the device, and what is wrong."""

from __future__ import annotations

import importlib.metadata
import os
import platform
import shutil
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

from . import __version__
from .blend import find_blender
from .errors import InputError
from .install.children import NO_WINDOW
from .pretrained import catalogue

# Each line of code runs in a process of its own: a broken library can crash, and torch and pycolmap may not mix.
CHECKS = {
    "PyTorch": "import torch; print(torch.__version__)",
    "pycolmap": "import pycolmap; print(pycolmap.__version__)",
    "numba": "import numba; numba.njit(lambda: 1)(); print(numba.__version__)",
    "OpenCV": "import cv2; print(cv2.__version__)",
    "Device": "import setpiece.pipeline, setpiece.doctor; print(setpiece.doctor.try_device())",
}


def main() -> int:
    print(f"Setpiece {__version__}")
    print(f"Python {platform.python_version()} at {sys.executable}")
    print(f"{platform.system()} {platform.machine()}, {os.cpu_count()} processors")
    print(f"numpy: {_version('numpy')}")
    models = ", ".join(model.name for model in catalogue.installed())
    print(f"Pretrained models in {catalogue.folder()}: {models or 'none'}")
    print(f"Blender for --blend: {_blender()}", flush=True)
    problems = list(_problems())
    for problem in problems:
        print(f"Problem: {problem}")
    if not problems:
        print("No problems found.")
    return 1 if problems else 0


def try_device() -> str:
    """Run a convolution where the network would run, and describe the place."""
    import torch

    from .core.device import choose_device

    device = choose_device("auto")
    ones = torch.ones(1, 1, 3, 3, device=device)
    torch.nn.functional.conv2d(ones, ones).item()
    if device.type == "cuda":
        return torch.cuda.get_device_name(device)
    if device.type == "cpu" and shutil.which("nvidia-smi"):
        why = "its driver is too old for this PyTorch" if torch.version.cuda else "this is PyTorch's CPU build"
        return f"CPU. The NVIDIA card is not used: {why}."
    return {"cpu": "CPU", "mps": "Apple GPU"}[device.type]


def _problems() -> Iterator[str]:
    for name, code in CHECKS.items():
        command = [sys.executable, "-P", "-c", code]
        done = subprocess.run(command, capture_output=True, text=True, errors="replace", creationflags=NO_WINDOW)
        if done.returncode:
            said = done.stderr.strip() or f"it crashed with code {done.returncode}"
            yield f"The check of {name} failed: {said.splitlines()[-1]}"
        else:
            print(f"{name}: {done.stdout.strip()}", flush=True)
    if not any(Path(__file__).parent.rglob("*.safetensors")):
        yield "The network's weights are missing. Install Setpiece again."
    for model in catalogue.CATALOGUE.values():
        if model.path.exists() and not model.installed:
            yield f"{model.path} is incomplete. Replace it with: setpiece models download {model.name}"


def _version(distribution: str) -> str:
    try:
        return importlib.metadata.version(distribution)
    except importlib.metadata.PackageNotFoundError:
        return "not installed"


def _blender() -> str:
    try:
        program = find_blender(None)[0]
    except InputError:
        return "none found"
    return f"bpy {_version('bpy')}" if program == sys.executable else program
