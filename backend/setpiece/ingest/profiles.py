"""ICC profiles. Little CMS applies them, but Pillow gives it only 8 bits, so deeper pictures go by their tags."""

from __future__ import annotations

import functools
import io
import struct

import numpy as np
from PIL import Image, ImageCms

from ..core.arrays import Float64, Ints
from .colour import Encoding, ToSrgb, coded, eight_bits, unchanged

_TAG_TABLE = 132  # where it starts, after its count
_ONE = 2**16  # in a profile's fixed-point numbers


def in_srgb(image: Image.Image, profile: bytes) -> Image.Image:
    """RGB, from L, RGB or CMYK."""
    try:
        source = ImageCms.ImageCmsProfile(io.BytesIO(profile))
        return ImageCms.profileToProfile(image, source, ImageCms.createProfile("sRGB"), outputMode="RGB") or image
    except (OSError, ImageCms.PyCMSError):
        return image.convert("RGB")


@functools.lru_cache(8)
def described_by(profile: bytes) -> ToSrgb:
    """For RGB. A broken profile is passed over, as viewers do."""
    try:
        name = ImageCms.ImageCmsProfile(io.BytesIO(profile)).profile.profile_description or ""
        table = profile[_TAG_TABLE:][: 12 * int.from_bytes(profile[_TAG_TABLE - 4 : _TAG_TABLE])]
        tags = {tag: profile[start : start + size] for tag, start, size in struct.iter_unpack(">4sII", table)}
        if b"cicp" in tags:  # HDR's profiles have it
            return coded(*struct.unpack_from("BB", tags[b"cicp"], 8))
    except (OSError, ImageCms.PyCMSError, struct.error):
        return unchanged
    if name.startswith("sRGB") and "linear" not in name.lower():
        return unchanged
    deep = _encoding(tags)

    def to_srgb(values: Ints) -> Ints:
        if deep and values.dtype == np.uint16:
            return deep(values)
        pixels = np.array(in_srgb(Image.fromarray(eight_bits(values)), profile))
        return pixels if values.dtype == np.uint8 else pixels * np.uint16(257)

    return to_srgb


def _encoding(tags: dict[bytes, bytes]) -> Encoding | None:
    """None unless the profile is three colorants and a curve, as those of working spaces and displays are."""
    try:
        with np.errstate(all="raise", under="ignore"):
            colorants = np.array([np.frombuffer(tags[tag], ">i4", 3, 8) / _ONE for tag in (b"rXYZ", b"gXYZ", b"bXYZ")])
            colours = np.vstack([colorants, colorants.sum(0)])
            gamut = colours[:, :2] / colours.sum(1, keepdims=True)
            encoding = Encoding(tuple(gamut.flat), lambda signal: _curve(tags[b"gTRC"], signal).clip(0, 1))
            encoding(np.zeros((1, 1, 3), np.uint16))  # so that what is wrong with it shows here
    except (KeyError, ValueError, ArithmeticError):
        return None
    return encoding


def _curve(tag: bytes, signal: Float64) -> Float64:
    """A `curv` is a table or a gamma. A `para` has the formula below, with up to seven of its terms."""
    if tag.startswith(b"curv"):
        table = np.frombuffer(tag, ">u2", int.from_bytes(tag[8:12]), 12)
        if len(table) > 1:
            return np.interp(signal, np.linspace(0, 1, len(table)), table / (_ONE - 1))
        return signal ** (table[0] / 256 if len(table) else 1)
    terms = np.frombuffer(tag, ">i4", {0: 1, 1: 3, 2: 4, 3: 5, 4: 7}[int.from_bytes(tag[8:10])], 12) / _ONE
    if len(terms) == 4:  # its last term lifts the whole curve
        terms = np.insert(terms, 3, [0, 0])
    gamma, a, b, c, d, e, f = np.append(terms, [1, 1, 0, 0, 0, 0, 0][len(terms) :])
    return np.where(signal >= d, np.maximum(a * signal + b, 0) ** gamma + e, c * signal + f)
