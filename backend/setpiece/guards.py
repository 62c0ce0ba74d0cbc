"""Refuses a job that would replace files which are not Setpiece's own."""

from __future__ import annotations

import json
from collections.abc import Iterable
from pathlib import Path

from .errors import InputError
from .schema import ENTRIES, SCENE_FILE, read_scene
from .seal import published_files
from .swap import finish_swap

CACHE = "cache"
LOCK = "lock"
PUBLISHED = "published.json"  # in the cache: the files that a job may replace
# Backup programs pass over a folder with this file (bford.info/cachedir). It also tells our folders from others.
TAG = "CACHEDIR.TAG"
TAG_TEXT = b"Signature: 8a477f597d28d172789f06886806bc55\n# Setpiece's cache. Safe to delete.\n"


def is_clutter(path: Path) -> bool:
    """What a file browser leaves behind."""
    return path.name.startswith(".") or path.name.lower() in ("thumbs.db", "desktop.ini")


def is_tagged(folder: Path) -> bool:
    tag = folder / CACHE / TAG
    return tag.is_file() and tag.read_bytes() == TAG_TEXT


def refuse_foreign(path: Path) -> None:
    """Pass an empty folder, or one of ours in which a job would replace nothing that came from elsewhere."""
    if is_tagged(path) and not (path / SCENE_FILE).exists():
        finish_swap(path, (*ENTRIES, SCENE_FILE))
    if finished := (path / SCENE_FILE).exists():
        read_scene(path)
    elif not is_tagged(path) and not _is_bare(path):
        raise InputError(f"{path} holds files that are not a Setpiece result. Choose a new or empty folder.")
    try:
        ours = set(json.loads((path / CACHE / PUBLISHED).read_bytes()))
    except (FileNotFoundError, ValueError):  # the cache was deleted, or nothing is published yet
        ours = set(published_files(path)) if finished else set()
    for name in published_files(path):
        if name not in ours and not is_clutter(Path(name)):
            raise InputError(f"Setpiece did not write {path / name}, and this job would delete it. Move it out.")


def refuse_inside(result: Path, paths: Iterable[Path]) -> None:
    """Refuse inputs and other files of the user's that lie, or link to, where a job replaces everything."""
    replaced = {result.resolve() / entry for entry in (*ENTRIES, CACHE)}
    for given in paths:
        for path in (given, *filter(Path.is_symlink, given.glob("*"))):
            if not replaced.isdisjoint((real := path.resolve(), *real.parents)):
                raise InputError(f"{path} lies in a part of {result} that this job replaces. Choose another folder.")


def _is_bare(path: Path) -> bool:
    """Empty, or as a job leaves it that was stopped before it could write the tag."""
    found = {entry for entry in (*path.iterdir(), *(path / CACHE).glob("*")) if not is_clutter(entry)}
    return found <= {path / CACHE, path / CACHE / LOCK, path / CACHE / TAG}
