"""Unpacks wheels. pip would write every file in them, and some of PyTorch's make paths too long for Windows."""

from __future__ import annotations

import hashlib
import re
import zipfile
from pathlib import Path

from ..errors import InputError
from .locks import Wheel

LONGEST_NAME = 116  # of any file among the libraries, with Python's and numba's caches. A test holds the locks to it
_UNUSED = re.compile(r"torch/include/|[^/]+\.dist-info/licenses/[^/]+/")  # C++ headers, and a source tree's licences
_DATA = re.compile(r"[^/]+\.data/(?:(?:pure|plat)lib/(.+)|data/Scripts/(.+\.dll)|.*)")  # the DLLs are the C++ runtime


def installed_name(member: str) -> str | None:
    """Where a wheel's file goes among the libraries, if the engine has a use for it."""
    if member.endswith("/") or _UNUSED.match(member):
        return None
    return (data[1] or data[2]) if (data := _DATA.fullmatch(member)) else member


def check_room(libraries: Path) -> None:
    """Only a try tells whether Windows has long paths on, both for the system and for this Python."""
    libraries.mkdir(exist_ok=True)
    longest = libraries / ("x" * LONGEST_NAME)
    try:
        longest.touch()
    except FileNotFoundError as error:
        raise InputError(
            f"The engine needs paths of {len(str(longest))} characters in {libraries.parent}, and Windows allows 259. "
            "Turn on its LongPathsEnabled setting, or set BLENDER_USER_EXTENSIONS to a folder with a shorter path."
        ) from error
    longest.unlink()


def check_hash(wheel: Wheel, path: Path) -> None:
    with path.open("rb") as file:
        if wheel.sha256 and hashlib.file_digest(file, "sha256").hexdigest() != wheel.sha256:
            raise InputError(f"{path} is damaged. Delete it, and set up the engine again.")


def unpack(path: Path, libraries: Path) -> None:
    with zipfile.ZipFile(path) as archive:
        for member in archive.infolist():
            if name := installed_name(member.filename):
                member.filename = name
                written = Path(archive.extract(member, libraries))
                if member.external_attr >> 16 & 0o111:  # zipfile drops the right to run a file
                    written.chmod(0o755)
