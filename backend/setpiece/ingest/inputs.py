"""A job's inputs, sorted into photos and a shot."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from ..core.values import Photo
from ..errors import InputError
from ..schema import LeftOut
from .folders import without_companions
from .footage.base import Footage
from .photos import find_photos
from .sequences import as_meant, is_footage


@dataclass(frozen=True)
class Inputs:
    photos: tuple[Photo, ...]
    unusable: tuple[LeftOut, ...]
    footage: Footage | None = None


def open_inputs(paths: Sequence[Path], masks: Path | None) -> Inputs:
    meant = list(dict.fromkeys(as_meant(path.absolute()) for path in paths))
    shots = [path for path in without_companions(meant) if is_footage(path)]
    stills = [path for path in meant if not is_footage(path)]
    if len(shots) > 1:
        raise InputError(f"{shots[0].name} and {shots[1].name} are both shots. A job takes one; a batch takes many.")
    if not shots:
        return Inputs(*find_photos(stills, masks))
    from .footage.reading import open_footage  # its libraries take a tenth of a second to load

    footage = open_footage(shots[0])
    return Inputs(*find_photos(stills, masks, masks_fit_elsewhere=True), footage) if stills else Inputs((), (), footage)
