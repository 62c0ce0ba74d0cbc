"""Colours as files have them, to the 8-bit sRGB that is matched, shown and put on the mesh."""

from __future__ import annotations

import functools
import io
import math

import cv2
import numpy as np
from PIL import Image, ImageCms

from ..core.values import Array

SRGB, LINEAR = "sRGB", "Linear Rec.709"
_D65, _ACES_WHITE = (0.3127, 0.3290), (0.32168, 0.33767)
GAMUTS = {  # x and y of red, green, blue and white, under Blender's names
    LINEAR: (0.64, 0.33, 0.30, 0.60, 0.15, 0.06, *_D65),
    "Linear Rec.2020": (0.708, 0.292, 0.170, 0.797, 0.131, 0.046, *_D65),
    "Linear DCI-P3 D65": (0.680, 0.320, 0.265, 0.690, 0.150, 0.060, *_D65),
    "ACEScg": (0.713, 0.293, 0.165, 0.830, 0.128, 0.044, *_ACES_WHITE),
    "ACES2065-1": (0.7347, 0.2653, 0.0, 1.0, 0.0001, -0.077, *_ACES_WHITE),
}
_ADOBE = (0.64, 0.33, 0.21, 0.71, 0.15, 0.06, *_D65)
_ADOBE_GAMMA = 563 / 256
_CODED_GAMUTS = {9: "Linear Rec.2020", 12: "Linear DCI-P3 D65"}  # by their numbers in ITU-T H.273
_PQ, _HLG = 16, 18  # transfer curves, likewise
_BRADFORD = np.array([[0.8951, 0.2664, -0.1614], [-0.7502, 1.7135, 0.0367], [0.0389, -0.0685, 1.0296]])
_STEPS = 16383  # of the table from linear to sRGB: five to a level where the curve is steepest
_BAND = 2**16  # pixels at a time, which stay in the processor's cache
_MID_GREY = 0.18
_LEVELS = np.arange(256) / 255


def viewable(values: Array, colour_space: str, gain: float = 1.0) -> Array:
    """(h, w, 3) uint8 sRGB from half or float (h, w, 3 or 4), as Blender's Standard view shows it: clipped at 1."""
    if colour_space == SRGB:
        return np.rint(np.nan_to_num(values[..., :3].astype(np.float32)).clip(0, 1) * 255).astype(np.uint8)
    return _encode(values, GAMUTS[colour_space], gain)


def gain_for(values: Array) -> float:
    """1, unless linear values are in such units that they would show as white or black. One gain serves a shot."""
    step = max(1, len(values) // 64)
    middle, bright = np.percentile(np.nan_to_num(values[::step, ::step, 1].astype(np.float32)), [50, 99])
    if middle > 1:
        return 2.0 ** round(math.log2(_MID_GREY / float(middle)))
    return 2.0 ** round(-math.log2(bright)) if 1e-9 < bright < 0.02 else 1.0


def from_profile(image: Image.Image, profile: bytes) -> Image.Image:
    """RGB in sRGB, from L, RGB or CMYK and its ICC profile."""
    try:
        source = ImageCms.ImageCmsProfile(io.BytesIO(profile))
        description = source.profile.profile_description or ""
        if not description.startswith("sRGB") or "linear" in description.lower():
            return ImageCms.profileToProfile(image, source, ImageCms.createProfile("sRGB"), outputMode="RGB") or image
    except (OSError, ImageCms.PyCMSError):
        pass  # viewers too show a picture with a broken profile as sRGB
    return image.convert("RGB")


def from_adobe(pixels: Array) -> Array:
    """sRGB from 8-bit Adobe RGB."""
    return _encode(pixels, _ADOBE, 1.0, _LEVELS**_ADOBE_GAMMA)


def from_codes(pixels: Array, primaries: int, transfer: int) -> Array:
    """sRGB from 8-bit RGB whose gamut and curve are given as in HEIC, AVIF and video. HDR is clipped at paper white."""
    if transfer == _PQ:
        power = _LEVELS ** (32 / 2523)
        curve = (np.maximum(power - 107 / 128, 0) / (2413 / 128 - 2392 / 128 * power)) ** (8192 / 1305) * 10000 / 203
    elif transfer == _HLG:
        curve = np.where(_LEVELS < 0.5, _LEVELS**2 / 3, (np.exp((_LEVELS - 0.55991) / 0.178833) + 0.284669) / 12)
        curve = (curve / 0.26496) ** 1.2
    elif primaries in _CODED_GAMUTS:
        curve = np.where(_LEVELS <= 0.04045, _LEVELS / 12.92, ((_LEVELS + 0.055) / 1.055) ** 2.4)
    else:
        return pixels
    return _encode(pixels, GAMUTS[_CODED_GAMUTS.get(primaries, LINEAR)], 1.0, curve)


def _encode(values: Array, gamut: tuple[float, ...], gain: float, curve: Array | None = None) -> Array:
    """From linear values, or from 8-bit ones and the `curve` that makes them linear."""
    matrix = np.linalg.solve(_to_xyz(GAMUTS[LINEAR]), _to_xyz(gamut)) * gain * _STEPS
    matrix = np.pad(matrix, ((0, 0), (0, values.shape[2] - 3)))
    pixels = np.empty((*values.shape[:2], 3), np.uint8)
    rows = _BAND // values.shape[1] + 1
    for top in range(0, len(values), rows):
        band = np.ascontiguousarray(values[top : top + rows])
        band = band.astype(np.float32) if curve is None else cv2.LUT(band, curve.astype(np.float32))
        steps = cv2.transform(cv2.patchNaNs(band).clip(-1e20, 1e20), matrix).clip(0, _STEPS)
        _srgb_table().take(steps.astype(np.int32), out=pixels[top : top + rows], mode="clip")
    return pixels


@functools.cache
def _srgb_table() -> Array:
    linear = (np.arange(_STEPS + 1) + 0.5) / _STEPS
    encoded = np.where(linear < 0.0031308, linear * 12.92, 1.055 * linear ** (1 / 2.4) - 0.055)
    return np.rint(encoded * 255).astype(np.uint8)


def _to_xyz(gamut: tuple[float, ...]) -> Array:
    """(3, 3), from linear RGB to XYZ under a D65 white."""
    x, y = np.reshape([*gamut, *_D65], (5, 2)).T
    colours = np.array([x, y, 1 - x - y])
    primaries, white, daylight = colours[:, :3], colours[:, 3] / y[3], colours[:, 4] / y[4]
    adapt = np.linalg.solve(_BRADFORD, np.diag(_BRADFORD @ daylight / (_BRADFORD @ white)) @ _BRADFORD)
    return adapt @ (primaries * np.linalg.solve(primaries, white))
