"""Which files are photos, videos and sequences, which are given as `plate.####.exr`. Standard library only."""

from __future__ import annotations

import re
from pathlib import Path

PHOTO_SUFFIXES = (".jpg", ".jpeg", ".png", ".heic", ".heif", ".hif", ".avif", ".webp", ".tif", ".tiff", ".exr", ".dpx")
_TRANSPORT_STREAMS = (".mts", ".m2ts", ".m2t", ".ts")
VIDEO_SUFFIXES = (".mp4", ".mov", ".m4v", ".3gp", ".mkv", ".webm", ".avi", ".mxf", ".mpg", ".mpeg", *_TRANSPORT_STREAMS)

_PLACE = re.compile(r"(#+|%0?\d?d)(?=\.\w+$)")  # as Nuke and ffmpeg write it, just before the suffix
_NUMBER = re.compile(r"\d+(?=\.\w+$)")
PIPELINE_FRAME = re.compile(r"\.\d{3,}\.\w+$|\d\.(exr|dpx)$", re.IGNORECASE)  # plate.1001.png, 0001.exr
_FEWEST_FRAMES = 24  # in a folder that is taken for a sequence without being asked


def is_pattern(path: Path) -> bool:
    return path.suffix.lower() in PHOTO_SUFFIXES and bool(_PLACE.search(path.name)) and not path.exists()


def is_footage(path: Path) -> bool:
    return is_pattern(path) or (path.suffix.lower() in VIDEO_SUFFIXES and not path.is_dir())


def pattern_of(frame: Path) -> Path:
    """The pattern of the sequence that this file belongs to, or the file itself if it has no number."""
    return frame.with_name(_NUMBER.sub(lambda number: "#" * len(number[0]), frame.name))


def frames_of(pattern: Path) -> dict[int, Path]:
    """The files that fit a pattern, by their numbers, in order."""
    before, _, after = _PLACE.split(pattern.name)
    fits = re.compile(re.escape(before) + r"(\d+)" + re.escape(after))
    files = pattern.parent.iterdir() if pattern.parent.is_dir() else ()
    return dict(sorted((int(found[1]), file) for file in files if (found := fits.fullmatch(file.name))))


def as_meant(path: Path) -> Path:
    """A folder whose pictures are all named as the frames of one plate means that sequence. Other paths stay."""
    pictures = [file for file in path.glob("[!.]*") if file.suffix.lower() in PHOTO_SUFFIXES]
    if len(pictures) < _FEWEST_FRAMES or not all(PIPELINE_FRAME.search(file.name) for file in pictures):
        return path
    pattern = pattern_of(pictures[0])
    frames = frames_of(pattern)
    return pattern if len(pictures) == len(frames) == max(frames) - min(frames) + 1 else path


def numbered(pattern: str, number: int) -> str:
    """One frame's name."""
    return _PLACE.sub(lambda place: f"{number:0{len(place[0])}}", pattern)
