"""Finding the photos among the inputs, and reading their pixels."""

from __future__ import annotations

import hashlib
import io
import os
import re
from pathlib import Path

import numpy as np
from PIL import Image, ImageCms, ImageFile, UnidentifiedImageError

from ..core.threads import each
from ..core.values import Array, Photo
from ..errors import InputError
from ..schema import LeftOut
from . import exif

MAX_PHOTOS = 1000  # the bundle adjustment keeps a dense matrix over all cameras
MAX_MEGAPIXELS = 160  # above the largest medium-format backs
MIN_SIDE = 64  # anything smaller is an icon

Image.MAX_IMAGE_PIXELS = MAX_MEGAPIXELS * 10**6  # or Pillow warns about photos that we accept

_FORMATS = ("JPEG", "PNG")
_SUFFIXES = {".jpg", ".jpeg", ".png"}
_OTHER_PICTURES = {".avif", ".bmp", ".exr", ".heic", ".heif", ".tif", ".tiff", ".webp"}  # named, not passed over
_DAMAGE = (OSError, ValueError, SyntaxError, EOFError)  # what Pillow's decoders raise
_TOO_LARGE = f"It has more than {MAX_MEGAPIXELS} megapixels."


def find_photos(inputs: list[Path]) -> tuple[tuple[Photo, ...], tuple[LeftOut, ...]]:
    """The usable photos among files and folders, in natural order, and the pictures that are not usable."""
    if not inputs:
        raise InputError("No photos were given.")
    paths = {path for given in inputs for path in _files(Path(os.path.normpath(given.absolute())))}
    if len(paths) > MAX_PHOTOS:
        raise InputError(f"{len(paths)} photos were given, and the limit is {MAX_PHOTOS}.")
    names = _names(paths)
    photos: dict[str, Photo] = {}
    left_out = []
    for found in each(lambda path: _inspect(path, names[path]), sorted(paths, key=lambda p: _natural(names[p]))):
        if isinstance(found, LeftOut):
            left_out.append(found)
        elif (first := photos.setdefault(found.digest, found)) is not found:
            left_out.append(LeftOut(found.name, f"It is a copy of {first.name}."))
    if not photos:
        raise InputError(f"No photo could be read. {left_out[0].name}: {left_out[0].reason}")
    return tuple(photos.values()), tuple(left_out)


def read_pixels(photo: Photo, long_side: int | None = None) -> Array:
    """(h, w, 3) uint8, upright and in sRGB; shrunk, never enlarged, to `long_side` if that is given."""
    try:
        with Image.open(photo.path, formats=_FORMATS) as file:
            turn = exif.turn(file)
            shrink = min(1.0, long_side / max(file.size)) if long_side else 1.0
            size = (max(1, round(file.width * shrink)), max(1, round(file.height * shrink)))
            draft = file.draft(None, size)  # its box says how much of the last, partial pixel is picture
            image = _eight_bits(file).resize(size, Image.Resampling.BICUBIC, draft[1] if draft else None)
            image = _to_srgb(image, file.info.get("icc_profile"))
    except _DAMAGE as error:
        raise InputError(f"{photo.path} can no longer be read: {error}.") from error
    return np.array(image if turn is None else image.transpose(turn))


def _files(given: Path) -> list[Path]:
    try:
        if not given.is_dir():
            given.stat()
            return [given]
        visible = [path for path in given.iterdir() if not path.name.startswith(".")]
    except FileNotFoundError:
        raise InputError(f"{given} does not exist.") from None
    except OSError as error:
        raise InputError(f"{given} cannot be read: {error.strerror}.") from error
    pictures = [path for path in visible if path.suffix.lower() in _SUFFIXES | _OTHER_PICTURES and not path.is_dir()]
    if not pictures:
        raise InputError(f"{given} holds no JPEG or PNG photos. Folders inside it are not searched.")
    return pictures


def _names(paths: set[Path]) -> dict[Path, str]:
    if len({path.anchor for path in paths}) > 1:  # several Windows drives have no common folder
        return {path: path.as_posix().replace(":", "").lstrip("/") for path in paths}
    common = os.path.commonpath([path.parent for path in paths])
    return {path: path.relative_to(common).as_posix() for path in paths}


def _natural(name: str) -> tuple[list[str | int], str]:
    parts = re.split(r"(\d+)", name.casefold())
    return [int(part) if index % 2 else part for index, part in enumerate(parts)], name


def _inspect(path: Path, name: str) -> Photo | LeftOut:
    if not path.is_file():
        return LeftOut(name, "It is not a plain file.")
    try:
        with Image.open(path, formats=_FORMATS) as image:
            if image.width * image.height > MAX_MEGAPIXELS * 1e6:
                return LeftOut(name, _TOO_LARGE)
            if min(image.size) < MIN_SIDE:
                return LeftOut(name, f"It is under {MIN_SIDE} pixels wide or high.")
            size, hint, focal = exif.upright_size(image), exif.lens_hint(image), exif.focal_px(image)
            _decode_cheaply(image)
        with path.open("rb") as file:
            return Photo(path, name, *size, hashlib.file_digest(file, "sha256").hexdigest(), hint, focal)
    except Image.DecompressionBombError:
        return LeftOut(name, _TOO_LARGE)
    except UnidentifiedImageError:
        return LeftOut(name, "It is not a JPEG or PNG picture." if path.stat().st_size else "The file is empty.")
    except PermissionError:
        return LeftOut(name, "There is no permission to read it.")
    except _DAMAGE as error:
        return LeftOut(name, f"The file is damaged or cut short: {error}.")


def _decode_cheaply(image: ImageFile.ImageFile) -> None:
    """Only decoding shows that a file is cut short. A JPEG allows it at an eighth of the size."""
    image.draft(None, (1, 1))
    image.load()


def _eight_bits(image: Image.Image) -> Image.Image:
    """In a mode that Pillow can filter and that the file's profile describes: L, RGB or CMYK."""
    if image.mode.startswith("I"):  # 16-bit grey, which `convert` would clip
        return Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
    if image.mode in ("L", "RGB", "CMYK"):
        return image
    return image.convert("L") if image.mode in ("1", "LA") else image.convert("RGBA").convert("RGB")


def _to_srgb(image: Image.Image, profile: bytes | None) -> Image.Image:
    if profile:
        try:
            source = ImageCms.ImageCmsProfile(io.BytesIO(profile))
            if not (source.profile.profile_description or "").startswith("sRGB"):
                image = (
                    ImageCms.profileToProfile(image, source, ImageCms.createProfile("sRGB"), outputMode="RGB") or image
                )
        except (OSError, ImageCms.PyCMSError):
            pass  # viewers too show a picture with a broken profile as sRGB
    return image if image.mode == "RGB" else image.convert("RGB")
