"""Finding the photos among the inputs, and reading their pixels and masks."""

from __future__ import annotations

import hashlib
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from ..core.arrays import Bools, UInt8
from ..core.threads import each
from ..core.values import Photo
from ..errors import InputError
from ..result.manifest import digest
from ..schema import LeftOut
from .folders import as_text, named_files, stem_of, why_no_photo
from .limits import MAX_PHOTOS, MIN_SIDE, Unusable, refused
from .masks import hidden_by, masks_for, resized
from .pictures import opened, shrunk
from .sensors import Position, measured_up, position

_THUMBNAIL = 48  # pixels on the long side, at which two formats of one photo are compared
_SAME_PICTURE = 0.98  # their correlation, which bears another tone curve


def find_photos(
    inputs: Sequence[Path], masks: Path | None = None, *, masks_fit_elsewhere: bool = False
) -> tuple[tuple[Photo, ...], tuple[LeftOut, ...]]:
    """The usable photos among files and folders, in natural order, and the pictures that are not usable.

    A folder of masks must fit some photo, unless it is known to fit something else, such as a shot.
    """
    paths = named_files(inputs)
    if len(paths) > MAX_PHOTOS:
        raise InputError(f"{len(paths)} photos were given, and the limit is {MAX_PHOTOS}.")
    mask_of = masks_for(paths, masks) if masks else {}
    if masks and not mask_of and not masks_fit_elsewhere:
        first = next(iter(paths))
        raise InputError(f"{masks} holds no mask for these photos. That of {first} would be {Path(first).stem}.png.")
    if masks and masks.resolve() in {path.parent.resolve() for path in paths.values()}:
        raise InputError(f"{masks} holds the photos. Masks need a folder of their own.")
    found = _without_copies(list(each(lambda name: inspect(paths[name], name), paths)))
    found = list(each(lambda one: _with_mask(one, mask_of.get(one.name)), found))
    photos = tuple(one for one in found if isinstance(one, Photo))
    left_out = tuple(one for one in found if isinstance(one, LeftOut))
    if not photos:
        raise InputError(f"No photo could be read. {left_out[0].name}: {left_out[0].reason}")
    return photos, left_out


def inspect(path: Path, name: str, mask: Path | None = None) -> Photo | LeftOut:
    """One file as a photo, or the reason why it is none."""
    if reason := why_no_photo(path):
        return LeftOut(name, reason)
    try:
        with opened(path) as file:
            if min(size := file.exif.upright(file.size)) < MIN_SIDE:
                return LeftOut(name, f"It is under {MIN_SIDE} pixels wide or high.")
            file.check()
            own_mask = None if file.transparent() is None else path
            hint, focal = file.exif.lens_hint(size), file.exif.focal_px(size)
            up, has_gps = measured_up(file), position(file) is not None
            photo = Photo(path, name, *size, digest(path), hint, focal, mask=own_mask, up=up, has_gps=has_gps)
            photo = replace(photo, is_sphere=file.is_sphere)
    except Unusable as error:
        return LeftOut(name, str(error))
    return _with_mask(photo, mask)


def read_pixels(photo: Photo, long_side: int | None = None) -> UInt8:
    """(h, w, 3) uint8, upright and in sRGB; shrunk, never enlarged, to `long_side` if that is given."""
    with refused(f"{photo.path} can no longer be read."), opened(photo.path) as file:
        return file.pixels(long_side)


def read_position(photo: Photo) -> Position | None:
    """Where it was taken. This must never be stored or printed."""
    with refused(f"{photo.path} can no longer be read."), opened(photo.path) as file:
        return position(file)


def read_mask(photo: Photo, long_side: int | None = None) -> Bools | None:
    """(h, w) bool at the size of `read_pixels`, True where the mask file or the photo's alpha says to ignore it."""
    with refused(f"The mask {photo.mask} can no longer be read."):
        return _hidden(photo, long_side) if photo.mask else None


def _hidden(photo: Photo, long_side: int | None) -> Bools:
    with opened(photo.path) as file:
        transparent, turn = file.transparent(), file.exif.turn
    size = shrunk((photo.width, photo.height), long_side)
    hidden = np.zeros(size[::-1], np.bool_) if transparent is None else resized(transparent, size)
    if photo.mask and photo.mask != photo.path:
        hidden |= resized(hidden_by(photo.mask, (photo.width, photo.height), turn), size)
    return hidden


def _with_mask(photo: Photo | LeftOut, mask: Path | None) -> Photo | LeftOut:
    if mask is None or isinstance(photo, LeftOut):
        return photo
    photo = replace(photo, mask=mask.absolute())
    try:
        if _hidden(photo, None).all():
            raise Unusable("It is black or transparent all over.")
    except Unusable as error:
        return LeftOut(photo.name, f"Its mask {as_text(mask.name)} cannot be used. {error}")
    return replace(photo, digest=hashlib.sha256(f"{photo.digest}{digest(mask)}".encode()).hexdigest())


def _without_copies(found: list[Photo | LeftOut]) -> list[Photo | LeftOut]:
    """Of equal files the first stays. Of one picture in several formats the best stays, or else the quickest."""
    photos = [one for one in found if isinstance(one, Photo)]
    by_digest: dict[str, Photo] = {}
    by_stem: dict[object, list[Photo]] = {}
    for photo in photos:
        if by_digest.setdefault(photo.digest, photo) is photo:
            by_stem.setdefault(stem_of(photo.path), []).append(photo)

    def score(photo: Photo) -> tuple[object, ...]:
        return bool(photo.mask), photo.width, bool(photo.focal_px), photo.path.suffix.lower() in (".jpg", ".jpeg")

    def original(photo: Photo) -> Photo:
        first = by_digest[photo.digest]
        best = max(by_stem[stem_of(first.path)], key=score)
        return best if best is first or _alike(first, best) else first

    kept = dict(zip(photos, each(original, photos), strict=True))
    return [
        one if isinstance(one, LeftOut) or kept[one] is one else LeftOut(one.name, f"It is a copy of {kept[one].name}.")
        for one in found
    ]


def _alike(*photos: Photo) -> bool:
    first, second = (read_pixels(photo, _THUMBNAIL).mean(2) for photo in photos)
    if first.shape != second.shape:
        return False
    first, second = first - first.mean(), second - second.mean()
    return bool((first * second).sum() >= _SAME_PICTURE * np.linalg.norm(first) * np.linalg.norm(second))
