"""The shots in a folder."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from dataclasses import replace
from pathlib import Path
from typing import Any

from ..api import AnyPath, absolute
from ..errors import InputError
from ..events import Listener, Notice
from ..ingest.sequences import PHOTO_SUFFIXES, PIPELINE_FRAME, VIDEO_SUFFIXES, frames_of, pattern_of
from ..options import Options
from ..result.guards import is_tagged
from ..result.manifest import is_clutter
from ..schema import SCENE_FILE
from .listing import name_of, read_list
from .values import SUMMARY_JSON, Job, folded

_FROM_A_CAMERA = re.compile(r"[A-Z_][A-Z0-9_]{3}\d{4}")  # IMG_0001, DSC01234, P1000001


def find_jobs(source: AnyPath, listen: Listener = lambda event: None, **options: Any) -> list[Job]:
    """The shots of a folder or a TOML list. The keywords are Options' fields, and go before the list's defaults."""
    path, defaults = absolute(source), Options(**options)
    try:
        if path.is_dir():
            return [replace(job, options=defaults) for job in _in_folder(path, listen)]
        path.stat()
        if path.suffix.lower() != ".toml":
            raise InputError(f"{path} is neither a folder of shots nor a .toml list.")
        return read_list(path, options)
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}.") from error


def _in_folder(source: Path, listen: Listener) -> list[Job]:
    entries = _visible(source)
    jobs = [Job(path.name, _inputs_in(path)) for path in entries if _is_shot_folder(path)]
    footage, photos = _sort_out(entries, in_shot_folder=False)
    names = Counter(folded(name) for name in (*(job.name for job in jobs), *map(name_of, footage)))
    jobs += [Job(path.name if names[folded(name_of(path))] > 1 else name_of(path), (path,)) for path in footage]
    if not jobs:
        hint = " For the photos of one scene, use `setpiece reconstruct`." if photos else ""
        raise InputError(f"{source} holds no folders of photos, videos or numbered sequences.{hint}")
    if photos:
        more = f" and {len(photos) - 1} more" if len(photos) > 1 else ""
        listen(Notice(f"Passed over {photos[0].name}{more}: photos need a folder for each shot."))
    return sorted(jobs, key=lambda job: re.sub(r"\d+", lambda number: number[0].zfill(20), folded(job.name)))


def _visible(folder: Path) -> list[Path]:
    return sorted(path for path in folder.iterdir() if not is_clutter(path) and path.name != "__MACOSX")


def _is_shot_folder(path: Path) -> bool:
    try:
        is_ours = (path / SUMMARY_JSON).exists() or is_tagged(path) or (path / SCENE_FILE).exists()
        return path.is_dir() and not (is_ours and not any(_sort_out(_visible(path), in_shot_folder=True)))
    except PermissionError:  # its job will fail with the reason
        return True


def _inputs_in(folder: Path) -> tuple[Path, ...]:
    try:
        footage, photos = _sort_out(_visible(folder), in_shot_folder=True)
    except PermissionError:
        return (folder,)
    return (*footage, *photos) if footage else (folder,)


def _sort_out(entries: list[Path], in_shot_folder: bool) -> tuple[list[Path], list[Path]]:
    """The videos and the patterns of sequences, and the photos that are left.

    Photos are often numbered too, so in a shot's own folder only the names that pipelines use count as frames.
    """
    files = [path for path in entries if not path.is_dir()]
    photos = [path for path in files if path.suffix.lower() in PHOTO_SUFFIXES]
    stills = {photo.stem for photo in photos if in_shot_folder}  # a phone saves a short clip beside each live photo
    videos = [path for path in files if path.suffix.lower() in VIDEO_SUFFIXES and path.stem not in stills]
    runs = defaultdict(list)
    for photo in photos:
        if not _FROM_A_CAMERA.fullmatch(photo.stem) and (not in_shot_folder or PIPELINE_FRAME.search(photo.name)):
            runs[re.sub("#+", "#", pattern_of(photo).name)].append(photo)
    patterns = [
        pattern_of(min(frames, key=lambda frame: len(frame.name))) for frames in runs.values() if len(frames) > 1
    ]
    frames = {frame for pattern in patterns for frame in frames_of(pattern).values()}
    return videos + patterns, [photo for photo in photos if photo not in frames]
