"""The platforms and Pythons that the engine is packaged for, and fetching their wheels."""

from __future__ import annotations

import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

from environment import ROOT

from setpiece.install.locks import Wheel, lock_name

WHEELS = ROOT / "wheels"


@dataclass(frozen=True)
class System:
    triple: str  # uv's name for it
    tags: tuple[str, ...]  # pip's


_MANYLINUX = (*(f"manylinux_2_{glibc}_x86_64" for glibc in range(28, 17, -1)), "manylinux2014_x86_64")
SYSTEMS = {  # by Blender's names
    "linux-x64": System("x86_64-manylinux_2_28", _MANYLINUX),
    "windows-x64": System("x86_64-pc-windows-msvc", ("win_amd64",)),
    "macos-arm64": System("aarch64-apple-darwin", ("macosx_14_0_arm64",)),
}


@dataclass(frozen=True)
class Target:
    system: str
    python: str
    torch: str = "cpu"

    @property
    def name(self) -> str:
        return self.lock.stem.removesuffix("-cpu")

    @property
    def lock(self) -> Path:
        return WHEELS / lock_name(self.system, self.python, self.torch)


def download(target: Target, wheels: list[Wheel], folder: Path, torch_index: bool) -> bool:
    """Fetch wheels into the folder from pip's usual sources, checking their hashes. Say whether all were to be had."""
    platforms = [f"--platform={tag}" for tag in SYSTEMS[target.system].tags]
    pip = [sys.executable, "-m", "pip", "download", "-qq", "--no-deps", "--only-binary=:all:", *platforms]
    pip += [f"--python-version={target.python}", f"--dest={folder}", f"--find-links={folder}"]
    own_builds = [[wheel] for wheel in wheels if wheel.index_arguments()]
    with tempfile.TemporaryDirectory() as scratch:
        for batch in filter(None, (*own_builds, [wheel for wheel in wheels if [wheel] not in own_builds])):
            requirements = Path(scratch, "requirements.txt")
            requirements.write_text("".join(wheel.line() for wheel in batch), encoding="utf-8")
            index = batch[0].index_arguments() if torch_index else []
            if subprocess.run([*pip, *index, "-r", str(requirements)]).returncode:
                return False
    return True
