"""One picture file of any format, as upright pixels. A format's library is imported when its first file is met."""

from __future__ import annotations

import contextlib
import re
import struct
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

import numpy as np
from PIL import Image, UnidentifiedImageError

from ..core.arrays import Bools, UInt8
from . import colour, profiles
from .exif import Exif
from .limits import MAX_MEGAPIXELS, TOO_LARGE, Unusable, check_size

Image.MAX_IMAGE_PIXELS = MAX_MEGAPIXELS * 10**6  # or Pillow warns about photos that we accept

FORMAT_NAMES = "JPEG, PNG, HEIC, AVIF, WebP, TIFF, EXR or DPX"
_SIGNATURES = {
    "JPEG": rb"\xff\xd8\xff",
    "PNG": rb"\x89PNG",
    "WEBP": rb"RIFF....WEBP",
    "TIFF": rb"II[*+]\0|MM\0[*+]",
    "AVIF": rb"....ftyp(....){0,8}?avi[fs]",
    "HEIF": rb"....ftyp(hei|hev|mif|msf)",
    "EXR": rb"v/1\x01",
    "DPX": rb"SDPX|XPDS",
}
_HEAD = 2**16  # bytes, which hold an AVIF's list of properties, and a PNG's chunks of colour
_DAMAGE = (OSError, ValueError, SyntaxError, EOFError, RuntimeError, TypeError, OverflowError, struct.error)


@dataclass(frozen=True)
class PictureFile:
    image: Image.Image  # as it is stored, and perhaps not yet decoded
    exif: Exif
    size: tuple[int, int]  # as it is stored
    to_srgb: colour.ToSrgb

    @property
    def is_sphere(self) -> bool:
        """By Google's XMP tags, which all 360° cameras write. Part of a sphere has them too, but another shape."""
        tagged = re.search(rb"ProjectionType\W+equirectangular", self.image.info.get("xmp") or b"")
        return bool(tagged) and abs(self.size[0] - 2 * self.size[1]) <= 2

    def check(self) -> None:
        """Only decoding shows that a file is cut short."""
        self._decode((1, 1))

    def pixels(self, long_side: int | None = None) -> UInt8:
        """(h, w, 3) uint8, upright and in sRGB; shrunk, never enlarged, to `long_side` if that is given."""
        size = shrunk(self.size, long_side)
        box = self._decode(size)
        image = _eight_bits(self.image).resize(size, Image.Resampling.BICUBIC, box)
        if self.exif.turn is not None:
            image = image.transpose(self.exif.turn)
        if image.mode != "RGB" and (profile := self.image.info.get("icc_profile")):
            return np.array(profiles.in_srgb(image, profile))
        return self.to_srgb(np.array(image if image.mode == "RGB" else image.convert("RGB")))

    def transparent(self) -> Bools | None:
        """(h, w) bool, upright. None if nothing is, or everything: that alpha is an empty channel, and no mask."""
        if not self.image.has_transparency_data:
            return None
        alpha = self.image.convert("RGBA").getchannel("A")
        hidden = np.asarray(alpha if self.exif.turn is None else alpha.transpose(self.exif.turn)) < 128
        return hidden if hidden.any() and not hidden.all() else None

    def _decode(self, size: tuple[int, int]) -> tuple[float, float, float, float] | None:
        """A JPEG decodes at down to an eighth of its size. The box then says how much of the last pixel is picture."""
        draft = self.image.draft(None, size) if self.image.format in ("JPEG", "MPO") else None
        self.image.load()
        return draft[1] if draft else None


@contextlib.contextmanager
def opened(path: Path) -> Iterator[PictureFile]:
    """Whatever is wrong with the file, found now or in decoding, is raised as Unusable."""
    try:
        if not path.is_file():
            raise Unusable("It is not a plain file." if path.exists() else "It does not exist.")
        with path.open("rb") as file:
            yield _open(file)
    except Image.DecompressionBombError:
        raise Unusable(TOO_LARGE) from None
    except PermissionError:
        raise Unusable("There is no permission to read it.") from None
    except _DAMAGE as error:
        raise Unusable("The file is damaged or cut short.") from error


def shrunk(size: tuple[int, int], long_side: int | None) -> tuple[int, int]:
    shrink = min(1.0, long_side / max(size)) if long_side else 1.0
    return max(1, round(size[0] * shrink)), max(1, round(size[1] * shrink))


def _open(file: BinaryIO) -> PictureFile:
    head = file.read(_HEAD)
    file.seek(0)
    kind = next((kind for kind, signature in _SIGNATURES.items() if re.match(signature, head, re.DOTALL)), None)
    if kind is None:
        raise Unusable(f"It is not a {FORMAT_NAMES} picture." if head else "The file is empty.")
    image = _from_exr(file) if kind == "EXR" else _from_dpx(file) if kind == "DPX" else _from_pillow(file, kind)
    check_size(*image.size)
    if kind == "PNG":  # its EXIF may follow its pixels, whose damage must not pass for the EXIF's
        image.load()
    exif = Exif.of(image)
    if kind == "TIFF":  # its size is sure only once it is decoded and turned
        image.load()
    return PictureFile(image, exif, image.size, _to_srgb(image, exif, head))


def _to_srgb(image: Image.Image, exif: Exif, head: bytes) -> colour.ToSrgb:
    """By the first of the file's marks of colour. Pillow tells neither a PNG's codes nor an AVIF's."""
    if image.format == "PNG" and (codes := re.search(rb"\0\0\0\x04cICP(..)", head.partition(b"IDAT")[0], re.DOTALL)):
        return colour.coded(*codes[1])
    if profile := image.info.get("icc_profile"):
        return profiles.described_by(profile) if profile[16:20] == b"RGB " else colour.unchanged
    if exif.adobe_rgb:
        return colour.from_adobe
    if nclx := image.info.get("nclx_profile"):
        return colour.coded(nclx["color_primaries"], nclx["transfer_characteristics"])
    if image.format == "AVIF" and (codes := re.search(rb"colrnclx\0(.)\0(.)", head, re.DOTALL)):
        return colour.coded(*codes[1], *codes[2])
    return colour.unchanged


def _from_pillow(file: BinaryIO, kind: str) -> Image.Image:
    if kind == "HEIF":
        import pillow_heif

        pillow_heif.register_heif_opener()
    try:
        return Image.open(file, formats=[kind])
    except UnidentifiedImageError:
        if kind == "TIFF":
            raise Unusable("It is a damaged TIFF, or a floating-point one. Save it in 16 bits or as EXR.") from None
        raise


def _from_exr(file: BinaryIO) -> Image.Image:
    from . import exr

    stored = exr.decode(file)
    image = Image.fromarray(colour.viewable(stored.values, stored.colour_space, colour.gain_for(stored.values)))
    if stored.values.shape[2] == 4:
        image.putalpha(Image.fromarray(~(stored.values[..., 3] < 0.5)))
    return image


def _from_dpx(file: BinaryIO) -> Image.Image:
    from . import dpx

    return Image.fromarray(colour.eight_bits(dpx.decode(file.read())))


def _eight_bits(image: Image.Image) -> Image.Image:
    """In a mode that Pillow can filter and that the file's profile describes: L, RGB or CMYK."""
    if image.mode.startswith("I"):  # 16-bit grey, which `convert` would clip
        return Image.fromarray((np.asarray(image) >> 8).clip(0, 255).astype(np.uint8))
    if image.mode == "F":
        return Image.fromarray(colour.viewable(np.dstack([np.asarray(image)] * 3), colour.LINEAR))
    if image.mode in ("L", "RGB", "CMYK"):
        return image
    return image.convert("L") if image.mode in ("1", "LA") else image.convert("RGBA").convert("RGB")
