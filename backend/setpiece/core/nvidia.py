"""The NVIDIA card, and whether PyTorch's CUDA 13 build can run on it."""

from __future__ import annotations

import functools
import re
import shutil
import subprocess
from typing import NamedTuple

from .system import NO_WINDOW

LEAST_CAPABILITY, LEAST_DRIVER = 7.5, 580


class Card(NamedTuple):
    name: str
    obstacle: str  # a sentence, if that build cannot run on it


@functools.cache
def nvidia_card() -> Card | None:
    """Of several, the newest."""
    if not (cards := _query("driver_version,name")):
        return None
    capabilities = [_number(text) for text in _query("compute_cap")]  # an old driver does not know this field
    capability, card = max(zip(capabilities or [0], cards, strict=False))
    driver, _, name = card.partition(", ")
    if 0 < capability < LEAST_CAPABILITY:
        return Card(name, f"The {name} is too old for CUDA 13, which needs a GeForce GTX 16 or RTX card, or the like.")
    if _number(driver.partition(".")[0]) < LEAST_DRIVER:
        return Card(name, f"To use the {name}, update its driver from {driver} to {LEAST_DRIVER} or later.")
    return Card(name, "")


def _query(fields: str) -> list[str]:
    """A line for each card; none if the driver cannot answer."""
    if not (program := shutil.which("nvidia-smi")):
        return []
    command = [program, f"--query-gpu={fields}", "--format=csv,noheader"]
    try:
        said = subprocess.check_output(command, text=True, errors="replace", timeout=5, creationflags=NO_WINDOW)
    except (OSError, subprocess.SubprocessError):
        return []
    return re.findall(r"^(?:\d|\[N/A).*", said, re.MULTILINE)  # less its warnings


def _number(text: str) -> float:
    return 0 if text.startswith("[N/A") else float(text)
