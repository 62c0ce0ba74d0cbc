"""`setpiece doctor`: versions, the device, and what is wrong."""

from __future__ import annotations

import importlib.metadata
import os
import platform
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from .. import __version__
from ..core.system import NO_WINDOW
from ..errors import InputError
from ..export.blend import find_blender
from ..pretrained import catalogue
from ..process.worker import PYTHON

# Each line of code runs in a process of its own: a broken library can crash, and torch and pycolmap may not mix.
CHECKS = {
    "PyTorch": "import torch; print(torch.__version__)",
    "pycolmap": "import pycolmap; print(pycolmap.__version__)",
    "numba": "import numba; numba.njit(lambda: 1)(); print(numba.__version__)",
    "OpenCV": "import cv2; print(cv2.__version__)",
    "Video": "from setpiece.cli.doctor import try_video; print(try_video())",
    "Device": "import setpiece.pipeline.running, setpiece.cli.doctor as doctor; print(doctor.try_device())",
}
_RUNTIME = "Install Microsoft's newest Visual C++ Redistributable, from https://aka.ms/vs/17/release/vc_redist.x64.exe"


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


def try_video() -> str:
    """Write a grey clip, and read its frame as a job would."""
    import av
    import numpy as np

    from ..ingest.footage.reading import open_footage, read_footage

    with tempfile.TemporaryDirectory() as folder:
        with av.open(clip := Path(folder, "grey.mp4"), "w") as video:
            stream = video.add_stream("mpeg4", 24, width=64, height=64)
            video.mux(stream.encode(av.VideoFrame.from_ndarray(np.full((64, 64, 3), 128, np.uint8))) + stream.encode())
        (picture,) = (still.viewable() for still in read_footage(open_footage(clip), print))
    if abs(picture.mean() - 128) > 4:
        raise RuntimeError(f"a frame of level 128 was read as {picture.mean():.0f}")
    return f"PyAV {av.__version__} decodes a frame"


def try_device() -> str:
    """Run a convolution where the network would run, and describe the place."""
    import torch

    from ..core.device import choose_device, why_card_is_idle

    device = choose_device("auto")
    ones = torch.ones(1, 1, 3, 3, device=device)
    torch.nn.functional.conv2d(ones, ones).item()
    if device.type == "cuda":
        return torch.cuda.get_device_name(device)
    return "Apple GPU" if device.type == "mps" else f"CPU. {why_card_is_idle()}".rstrip(". ")


def _problems() -> Iterator[str]:
    for name, code in CHECKS.items():
        done = subprocess.run(
            [*PYTHON, "-c", code], capture_output=True, encoding="utf-8", errors="replace", creationflags=NO_WINDOW
        )
        if done.returncode:
            said = done.stderr.strip() or f"it crashed with code {done.returncode}"
            remedy = f" {_RUNTIME}" if "DLL" in said.upper() else ""
            yield f"The check of {name} failed: {said.splitlines()[-1]}{remedy}"
        else:
            print(f"{name}: {done.stdout.strip()}", flush=True)
    if not any(Path(__file__).parents[1].rglob("*.safetensors")):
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
