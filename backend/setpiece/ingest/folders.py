"""Which files among the inputs may be photos, and what they are called."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from ..errors import InputError
from .pictures import FORMAT_NAMES
from .sequences import PHOTO_SUFFIXES, VIDEO_SUFFIXES

_RAW = {".3fr", ".arw", ".cr2", ".cr3", ".crw", ".dng", ".erf", ".fff", ".gpr", ".iiq", ".mos", ".nef", ".nrw", ".orf"}
_RAW |= {".pef", ".raf", ".raw", ".rw2", ".rwl", ".sr2", ".srf", ".srw", ".x3f"}
_OTHER_PICTURES = {".bmp", ".cin", ".gif", ".hdr", ".jp2", ".jxl", ".psd", ".tga"}  # named, not passed over
_SIDECARS = {".aae", ".db", ".dop", ".ini", ".json", ".lrv", ".pp3", ".thm", ".txt", ".xml", ".xmp"}
_LIVE_PHOTO_BYTES = 20e6  # they last three seconds. A larger video is a shot, and its namesake a still from it
_WORTH_A_WORD = {*PHOTO_SUFFIXES, *VIDEO_SUFFIXES, *_RAW, *_OTHER_PICTURES}


def named_files(inputs: Sequence[Path]) -> dict[str, Path]:
    """The files given, and the pictures in the folders given, by their names in natural order."""
    paths = {path for given in inputs for path in _files(Path(os.path.normpath(given.absolute())))}
    paths = set(without_companions(paths))
    if not paths:
        raise InputError("No photos were given.")
    if len({path.anchor for path in paths}) > 1:  # several Windows drives have no common folder
        names = {as_text(path.as_posix().replace(":", "").lstrip("/")): path for path in paths}
    else:
        common = os.path.commonpath([path.parent for path in paths])
        names = {as_text(path.relative_to(common).as_posix()): path for path in paths}
    return {name: names[name] for name in sorted(names, key=_natural)}


def without_companions(paths: Iterable[Path]) -> list[Path]:
    """Less the sidecars, and the RAW files and Live Photo videos that go with a photo among them."""
    paths = list(paths)
    photos = {stem_of(path) for path in paths if path.suffix.lower() in PHOTO_SUFFIXES}

    def companion(path: Path) -> bool:
        if (suffix := path.suffix.lower()) in _SIDECARS or path.name.startswith(("._", ".DS_Store")):
            return True
        live = suffix in (".mov", ".mp4") and path.is_file() and path.stat().st_size < _LIVE_PHOTO_BYTES
        return (live or suffix in _RAW) and stem_of(path) in photos

    return [path for path in paths if not companion(path) or path.is_dir()]


def why_no_photo(path: Path) -> str | None:
    """What the suffix alone tells. A RAW file would pass for a TIFF of its thumbnail."""
    if path.suffix.lower() in _RAW:
        return "It is a camera RAW file. Develop it to JPEG or TIFF first."
    if path.suffix.lower() in VIDEO_SUFFIXES:
        return "It is a video. To solve it as a shot, give the video itself and not its folder."
    return None


def visible_files(folder: Path) -> list[Path]:
    try:
        return sorted(path for path in folder.iterdir() if not path.name.startswith(".") and not path.is_dir())
    except OSError as error:
        raise InputError(f"{folder} cannot be read: {error.strerror}.") from error


def stem_of(path: Path) -> tuple[Path, str]:
    """Equal for files that differ in their suffix alone."""
    return path.parent, path.stem.casefold()


def as_text(name: str) -> str:
    """A file's name as valid Unicode: a byte that is not UTF-8 becomes, for example, %E9."""
    return re.sub("[\ud800-\udfff]", lambda byte: f"%{ord(byte[0]) & 0xFF:02X}", name)


def _files(given: Path) -> list[Path]:
    try:
        given.stat()
    except FileNotFoundError:
        raise InputError(f"{given} does not exist.") from None
    except OSError as error:
        raise InputError(f"{given} cannot be read: {error.strerror}.") from error
    if not given.is_dir():
        return [given]
    pictures = [path for path in visible_files(given) if path.suffix.lower() in _WORTH_A_WORD]
    if not pictures:
        raise InputError(f"{given} holds no {FORMAT_NAMES} photos. Folders inside it are not searched.")
    return pictures


def _natural(name: str) -> tuple[list[str | int], str]:
    parts = re.split(r"(\d+)", name.casefold())
    return [int(part) if index % 2 else part for index, part in enumerate(parts)], name
