"""Where a path that was given as cameras has them. Standard library only."""

from __future__ import annotations

from pathlib import Path

from ...errors import InputError
from ...schema import SCENE_FILE

# Where COLMAP, nerfstudio and the original 3DGS code leave a model. Each may also hold numbered ones.
_PLACES = ("", "sparse", "colmap", "colmap/sparse", "distorted/sparse", "dense/sparse", "dense/0/sparse")
_SUFFIXES = (".bin", ".txt", ".json")


def find_models(path: Path) -> list[Path]:
    """COLMAP models' folders and transforms files, the likeliest first."""
    if path.is_file() and path.suffix.lower() == ".json" and path.name != SCENE_FILE:
        return [path]
    home = path.parent if path.is_file() else path
    folders = [one for place in _PLACES for one in (home / place, *sorted((home / place).glob("[0-9]*")))]
    found = [one for one in folders if (one / "images.bin").is_file() or (one / "images.txt").is_file()]
    if not (found := [*sorted(home.glob("transforms*.json")), *found]):
        raise InputError(
            f"{path} is not a COLMAP model or a result: it has no images.bin, images.txt or transforms.json."
        )
    return found


def model_files(path: Path) -> list[Path]:
    """All that the cameras are read from."""
    return [
        file for one in find_models(path) for file in (one, *sorted(one.glob("*"))) if file.suffix.lower() in _SUFFIXES
    ]
