"""Guards the files that are not as Setpiece wrote them: a job refuses to replace them, or keeps them aside."""

from __future__ import annotations

import hashlib
from collections.abc import Iterable, Mapping
from pathlib import Path

from ..errors import InputError
from ..schema import ENTRIES, SCENE_FILE, SWAPPED
from .manifest import digests, is_blank, is_clutter, published_files, read_manifest, recorded
from .reading import Damaged, read_scene
from .swap import finish_swap, flush_folders, link

KEPT_FOLDER = "kept"  # in a result; no job deletes or changes what is in it
CACHE = "cache"
LOCK = "lock"
# Backup programs pass over a folder with this file (bford.info/cachedir). It also tells our folders from others.
TAG = "CACHEDIR.TAG"
TAG_TEXT = b"Signature: 8a477f597d28d172789f06886806bc55\n# Setpiece's cache. Safe to delete.\n"


def is_tagged(folder: Path) -> bool:
    tag = folder / CACHE / TAG
    return tag.is_file() and (tag.read_bytes() == TAG_TEXT or is_blank(tag))


def refuse_foreign(path: Path) -> dict[str, str]:
    """Pass an empty folder, or one of ours in whose entries nothing came from elsewhere. Gives `recorded(path)`."""
    scene = path / SCENE_FILE
    ours = is_tagged(path) or read_manifest(path) or (scene.exists() and is_blank(scene) and (path / "colmap").is_dir())
    if scene.exists():
        try:
            read_scene(path)
        except Damaged:
            if not ours:
                raise
    elif ours:
        finish_swap(path, SWAPPED)
    elif not _is_bare(path):
        raise InputError(f"{path} holds files that are not a Setpiece result. Choose a new or empty folder.")
    files = recorded(path)
    for name in published_files(path):
        if name not in files:
            raise InputError(f"Setpiece did not write {path / name}, and this job would delete it. Move it out.")
    return files


def keep(result: Path, files: Mapping[str, str], stem: Path, key: str = "") -> Path:
    """A folder beside `stem` with these files of the result, given with their digests. The same files get the same one.

    What is missing or blank in it is mended. If a file was edited there, it stays, and another folder is taken.
    """
    key = hashlib.sha256(repr((key, sorted(files.items()))).encode()).hexdigest()[:8]
    folder = stem.with_name(f"{stem.name}-{key}")
    there = digests(folder, [name for name in files if not is_blank(folder / name)])
    if not there.items() <= files.items():
        return keep(result, files, stem, key)
    for name in files.keys() - there.keys():
        link(result / name, folder / name)
    flush_folders(*folder.glob("**"), folder.parent)
    return folder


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
    return found <= {path / CACHE, path / CACHE / LOCK}
