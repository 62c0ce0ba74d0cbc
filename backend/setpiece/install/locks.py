"""The lock files in wheels/: pip requirements, each with its wheel's name and size as a comment."""

from __future__ import annotations

import platform
import re
import sys
from dataclasses import dataclass
from pathlib import Path

PLATFORMS = {("Linux", "x86_64"): "linux-x64", ("Windows", "AMD64"): "windows-x64", ("Darwin", "arm64"): "macos-arm64"}
INSTALLER = "installer.txt"  # pip itself, which every zip carries: not every Blender's Python has it
TORCH_INDEX = "https://download.pytorch.org/whl/"
_LINE = re.compile(r"(\S+)==(\S+)(?: --hash=sha256:(\w+))?  # (\S+) (\d+)")


@dataclass(frozen=True)
class Wheel:
    name: str
    version: str
    sha256: str | None  # None, with an estimated size, if the lock was made without reach of PyTorch's index
    file: str
    size: int

    @property
    def hash_option(self) -> str:
        return f" --hash=sha256:{self.sha256}" if self.sha256 else ""

    def line(self) -> str:
        return f"{self.name}=={self.version}{self.hash_option}  # {self.file} {self.size}\n"

    def index_arguments(self) -> list[str]:
        """For pip. Builds such as 2.13.0+cpu are only on PyTorch's own index."""
        _, _, build = self.version.partition("+")
        return ["--index-url", TORCH_INDEX + build] if build else []


def lock_name(system: str, python: str, torch: str) -> str:
    return f"{system}-py{python.replace('.', '')}-{torch}.txt"


def this_lock_name(torch: str) -> str:
    system = platform.system(), platform.machine()
    python = f"{sys.version_info.major}.{sys.version_info.minor}"
    return lock_name(PLATFORMS.get(system, "-".join(system)), python, torch)


def read_lock(path: Path) -> list[Wheel]:
    rows = _LINE.findall(path.read_text(encoding="utf-8"))
    return [Wheel(name, version, sha256 or None, file, int(size)) for name, version, sha256, file, size in rows]
