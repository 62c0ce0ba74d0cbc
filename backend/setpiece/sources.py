"""A job's inputs, sorted into photos and a shot, each kind with its own way to cameras and plates."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Protocol

from .core import store
from .core.values import Photo, Solve
from .errors import InputError
from .events import Advance
from .export.plates import cameras_of, write_plates
from .ingest.folders import without_companions
from .ingest.photos import find_photos
from .located import Located
from .options import Options
from .placing import SOLVE_FILE, model_in_use, place, why_no_depth
from .schema import LeftOut
from .sequences import as_meant, is_footage


class Source(Protocol):
    @property
    def photos(self) -> Sequence[Photo]: ...

    @property
    def footage_pixels(self) -> int:
        """Of all frames together."""

    @property
    def depends_on(self) -> object:
        """What the solve depends on, besides the photos' bytes and any given cameras."""

    def solve(self, work: Path, advance: Advance, tell: Callable[[str], None]) -> None: ...

    def located(self, solved: Path) -> Located: ...


@dataclass(frozen=True)
class PhotoJob:
    photos: Sequence[Photo]
    options: Options
    footage_pixels: int = 0

    @property
    def depends_on(self) -> object:
        return model_in_use(self.options), [photo.focal_px for photo in self.photos if photo.focal_locked]

    def solve(self, work: Path, advance: Advance, tell: Callable[[str], None]) -> None:
        place(self.photos, self.options, work, advance, tell)

    def located(self, solved: Path) -> Located:
        solve = store.load(Solve, solved / SOLVE_FILE)
        cameras = cameras_of(self.photos, solve, self.options.sensor)

        def write(work: Path, advance: Advance) -> None:
            write_plates(self.photos, solve, cameras, work, advance)

        return Located(solve, cameras, cameras, None, why_no_depth(solve, self.options), write)


def open_inputs(inputs: Sequence[Path], options: Options) -> tuple[Source, tuple[LeftOut, ...]]:
    """And the pictures that cannot be used."""
    meant = list(dict.fromkeys(as_meant(path.absolute()) for path in inputs))
    shots = [path for path in without_companions(meant) if is_footage(path)]
    stills = [path for path in meant if not is_footage(path)]
    if len(shots) > 1:
        raise InputError(f"{shots[0].name} and {shots[1].name} are both shots. A job takes one; a batch takes many.")
    if not shots:
        photos, unusable = find_photos(stills, options.masks)
        return PhotoJob([_locked(photo, options) for photo in photos], options), unusable
    from .shot.reading import open_footage  # its libraries take a tenth of a second to load
    from .shot.stages import ShotJob

    footage = open_footage(shots[0])
    photos, unusable = find_photos(stills, options.masks, masks_fit_elsewhere=True) if stills else ((), ())
    return ShotJob(footage, photos, options), unusable


def _locked(photo: Photo, options: Options) -> Photo:
    if not (focal := options.focal_px(photo.width, photo.height)):
        return photo
    return replace(photo, focal_px=focal, focal_locked=True, lens_hint=f"{photo.width}x{photo.height}")
