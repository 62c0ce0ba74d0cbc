"""The splat files that people exchange, told apart by their suffixes."""

from __future__ import annotations

from pathlib import Path

from .dot_splat import read_dot_splat
from .ply import is_compressed, read_ply
from .sog import META, Decoder, read_sog
from .splats import Splats
from .spz import read_spz


def read_splat_file(path: Path, decode: Decoder) -> tuple[Splats, str]:
    """The splats, and the axis that points up in such files. A folder stands for the SOG in it."""
    path = path / META if path.is_dir() else path
    match path.suffix.lower():
        case ".spz":
            return read_spz(path), "Y"
        case ".splat":
            return read_dot_splat(path), "-Y"
        case ".sog" | ".json" | ".zip":
            return read_sog(path, decode), "-Y"
        case _:
            return read_ply(path), "-Y" if is_compressed(path) else "Z"
