"""The manifest: a stage's or a result's record of its files, by which a job tells its own from edited or damaged ones.

A stage's files are published as hard links, so an edit in the result reaches them too.
"""

from __future__ import annotations

import hashlib
import json
from collections.abc import Iterable
from dataclasses import asdict, dataclass
from fnmatch import fnmatchcase
from pathlib import Path

from ..core.records import check_types, rebuild
from ..core.threads import each
from ..errors import InputError
from ..schema import ENTRIES, MANIFEST_FILE, REPORT_FILE, SCENE_FILE, with_sides
from .reading import read_scene
from .swap import flush, flush_folders, write_new

UNKNOWN = ""  # the digest of a file of ours that no manifest has; it counts as edited
_MADE = ("mesh.glb", "splats.ply", *(f"colmap/{x}.bin" for x in ("cameras", "frames", "images", "points3D", "rigs")))


@dataclass(frozen=True)
class Manifest:
    files: dict[str, str]  # the digest of each, by its path from the folder
    stage: str = ""  # its name in the cache
    notices: tuple[str, ...] = ()  # what the stage had to say when it was made

    def write(self, folder: Path) -> None:
        write_new(folder / MANIFEST_FILE, json.dumps(asdict(self), indent=1).encode())


def read_manifest(folder: Path) -> Manifest | None:
    try:
        manifest = rebuild(Manifest, json.loads((folder / MANIFEST_FILE).read_bytes()))
        check_types(Manifest, manifest, "the manifest")
        return manifest
    except (OSError, ValueError, TypeError):
        return None


def is_clutter(path: Path) -> bool:
    """What a file browser leaves behind."""
    return path.name.startswith(".") or path.name.lower() in ("thumbs.db", "desktop.ini")


def is_blank(path: Path) -> bool:
    """Missing, or as a power cut leaves a file: empty, or all zeros. Such a file holds nobody's work."""
    if not path.exists():
        return True
    with path.open("rb") as file:
        return not any(block.strip(b"\0") for block in iter(lambda: file.read(4096), b""))


def published_files(folder: Path, clutter: bool = False) -> list[str]:
    """The files in the entries of a stage or a result, as paths from it; with `clutter`, only the clutter."""
    found = (path for entry in ENTRIES for path in (folder / entry, *(folder / entry).glob("**/*")))
    files = (path for path in found if path.is_file() and is_clutter(path) == clutter)
    return sorted(path.relative_to(folder).as_posix() for path in files)


def digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def digests(folder: Path, names: Iterable[str]) -> dict[str, str]:
    return dict(each(lambda name: (name, digest(folder / name)), names))


def write_manifest(work: Path, stage: str, notices: Iterable[str]) -> None:
    """Force a stage's files to the disk, and then give it the manifest that makes it finished."""
    list(each(flush, [work / name for name in _stage_files(work)]))
    Manifest(digests(work, _stage_files(work)), stage, tuple(notices)).write(work)
    flush_folders(*work.glob("**"))


def intact(stage: Path) -> Manifest | None:
    """The stage's manifest; None if it is missing, or if a file has changed since."""
    manifest = read_manifest(stage)
    return manifest if manifest and manifest.files == digests(stage, _stage_files(stage)) else None


def recorded(result: Path) -> dict[str, str]:
    """The files that jobs wrote into a result, with their digests then. Without a manifest, its scene names them."""
    manifest, there = read_manifest(result), published_files(result)
    try:
        scene = read_scene(result)
    except InputError:
        return manifest.files if manifest else dict.fromkeys(there, UNKNOWN)
    patterns = (scene.shot.plate, scene.shot.undistort, scene.shot.redistort) if scene.shot else ()
    named = [name for name in there for pattern in patterns if fnmatchcase(name, pattern.replace("####", "[0-9]*"))]
    named += [camera.plate for camera in with_sides(scene.cameras)]
    if manifest:
        return dict.fromkeys(named, UNKNOWN) | manifest.files
    return dict.fromkeys((*named, *_MADE), UNKNOWN) | digests(result, {SCENE_FILE, *{REPORT_FILE} & set(there)})


def _stage_files(stage: Path) -> list[str]:
    files = (path for path in stage.glob("**/*") if path.is_file() and not is_clutter(path))
    return sorted(path.relative_to(stage).as_posix() for path in files if path.name != MANIFEST_FILE)
