"""Colours as files have them, to the sRGB that is matched, shown and put on the mesh."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import DTypeLike

from ..core.arrays import Float32, Float64, Floats, Ints, Numbers, UInt8

Gamut = tuple[float, ...]  # x and y of red, green, blue and white
ToSrgb = Callable[[Numbers], Numbers]  # from (h, w, 3) uint8 or uint16, at the same depth

SRGB, LINEAR = "sRGB", "Linear Rec.709"
_D65, _ACES_WHITE = (0.3127, 0.3290), (0.32168, 0.33767)
_REC2020, _P3 = (0.708, 0.292, 0.170, 0.797, 0.131, 0.046, *_D65), (0.680, 0.320, 0.265, 0.690, 0.150, 0.060, *_D65)
GAMUTS: dict[str, Gamut] = {  # under Blender's names
    LINEAR: (0.64, 0.33, 0.30, 0.60, 0.15, 0.06, *_D65),
    "Linear Rec.2020": _REC2020,
    "Linear DCI-P3 D65": _P3,
    "ACEScg": (0.713, 0.293, 0.165, 0.830, 0.128, 0.044, *_ACES_WHITE),
    "ACES2065-1": (0.7347, 0.2653, 0.0, 1.0, 0.0001, -0.077, *_ACES_WHITE),
}
ADOBE = (0.64, 0.33, 0.21, 0.71, 0.15, 0.06, *_D65)
XYZ = (1.0, 0.0, 0.0, 1.0, 0.0, 0.0, 1 / 3, 1 / 3)
_CODED_GAMUTS = {9: _REC2020, 11: (*_P3[:6], 0.314, 0.351), 12: _P3}  # by their numbers in ITU-T H.273
_CODED_709, _CODED_LINEAR, _PQ, _HLG = 1, 8, 16, 18  # a gamut and three transfer curves, likewise
_WHITE_NITS = 203  # HDR's reference white, in ITU-R BT.2408
_HLG_NITS, _HLG_GAMMA = 1000, 1.2  # its reference display, in ITU-R BT.2100
_KNEE = 0.3  # of white. Tone mapping leaves what is darker as it is, which takes in mid grey
_BRADFORD = np.array([[0.8951, 0.2664, -0.1614], [-0.7502, 1.7135, 0.0367], [0.0389, -0.0685, 1.0296]])
_TOP = 2**16 - 1  # the last index of a table
_BAND = 2**15  # pixels at a time, which stay in the processor's cache
_MID_GREY = 0.18


@dataclass(frozen=True, eq=False)
class Encoding:
    """What a picture's integers mean. It is a ToSrgb, which tone-maps if the curve goes beyond white."""

    gamut: Gamut
    curve: Callable[[Float64], Float64]  # from a signal of 0 to 1 to linear light, in which white is 1
    gamma: float = 1.0  # that the display then applies to luminance

    def __call__(self, values: Ints) -> Ints:
        return _encode(values, to_rec709(self.gamut), values.dtype, self._light, float(self._table[-1]) ** self.gamma)

    @functools.cached_property
    def _table(self) -> Float32:
        return self.curve(np.linspace(0, 1, _TOP + 1)).astype(np.float32)

    @functools.cached_property
    def _weights(self) -> Float64:
        return to_xyz(self.gamut)[1:2]

    def _light(self, band: Ints) -> Float32:
        light = cv2.LUT(band, self._table[::257].copy()) if band.dtype == np.uint8 else self._table.take(band)
        if self.gamma != 1:
            luminance = cv2.transform(light, self._weights)
            light *= cv2.merge([cv2.pow(luminance, self.gamma - 1)] * 3)
        return light


def unchanged(values: Numbers) -> Numbers:
    return values


def srgb_curve(signal: Float64) -> Float64:
    return np.where(signal <= 0.04045, signal / 12.92, ((signal + 0.055) / 1.055) ** 2.4)


def _pq_curve(signal: Float64) -> Float64:
    power = signal ** (32 / 2523)
    nits = 10000 * (np.maximum(power - 107 / 128, 0) / (2413 / 128 - 2392 / 128 * power)) ** (8192 / 1305)
    return nits / _WHITE_NITS


def _hlg_curve(signal: Float64) -> Float64:
    scene = np.where(signal < 0.5, signal**2 / 3, (np.exp((signal - 0.55991) / 0.178833) + 0.284669) / 12)
    return scene * (_HLG_NITS / _WHITE_NITS) ** (1 / _HLG_GAMMA)


def _cineon_curve(signal: Float64) -> Float64:
    """Kodak's: black is 95 and white 685 of 1023, and 300 steps are a factor of ten."""
    black = 10 ** ((95 - 685) / 300)
    return (10 ** ((signal * 1023 - 685) / 300) - black) / (1 - black)


from_adobe = Encoding(ADOBE, lambda signal: signal ** (563 / 256))
from_cineon = Encoding(GAMUTS[LINEAR], _cineon_curve)


@functools.cache
def coded(primaries: int, transfer: int) -> ToSrgb:
    """For a gamut and a curve as video, HEIC, AVIF and PNG number them. SDR video's curves count as sRGB's."""
    usual = _REC2020 if transfer in (_PQ, _HLG) and primaries != _CODED_709 else GAMUTS[LINEAR]
    curve = {_CODED_LINEAR: unchanged, _PQ: _pq_curve, _HLG: _hlg_curve}.get(transfer, srgb_curve)
    if primaries not in _CODED_GAMUTS and curve is srgb_curve:
        return unchanged
    return Encoding(_CODED_GAMUTS.get(primaries, usual), curve, _HLG_GAMMA if transfer == _HLG else 1.0)


def eight_bits(values: Ints) -> UInt8:
    """From uint8 or uint16."""
    return values.view(np.uint8) if values.dtype == np.uint8 else cv2.convertScaleAbs(values, alpha=255 / _TOP)


def viewable(values: Floats, colour_space: str, gain: float = 1.0) -> UInt8:
    """(h, w, 3) uint8 sRGB from half or float (h, w, 3 or 4), as Blender's Standard view shows it: clipped at 1."""
    if colour_space == SRGB:
        return np.rint(finite(values[..., :3]).clip(0, 1) * 255).astype(np.uint8)
    matrix = np.pad(to_rec709(GAMUTS[colour_space]) * gain, ((0, 0), (0, values.shape[2] - 3)))
    return _encode(values, matrix, np.uint8, finite)


def gain_for(values: Floats) -> float:
    """1, unless linear values are in such units that they would show as white or black. One gain serves a shot."""
    step = max(1, len(values) // 64)
    middle, bright = np.percentile(finite(values[::step, ::step, 1]), [50, 99])
    if middle > 1:
        return 2.0 ** round(math.log2(_MID_GREY / float(middle)))
    return 2.0 ** round(-math.log2(bright)) if 1e-9 < bright < 0.02 else 1.0


def finite(values: Floats) -> Float32:
    """A float32 copy that sums cannot overflow, with 0 for NaN."""
    with np.errstate(invalid="ignore"):
        return cv2.patchNaNs(values.astype(np.float32, order="C")).clip(-1e18, 1e18)


def to_rec709(gamut: Gamut) -> Float64:
    """(3, 3), between linear values. White stays white, except in XYZ, whose values are the colours themselves."""
    matrix = to_xyz(gamut)
    if not np.allclose(gamut, XYZ, atol=1e-3):
        white, daylight = _BRADFORD @ matrix.sum(1), _BRADFORD @ to_xyz(GAMUTS[LINEAR]).sum(1)
        matrix = np.linalg.solve(_BRADFORD, np.diag(daylight / white) @ _BRADFORD @ matrix)
    return np.linalg.solve(to_xyz(GAMUTS[LINEAR]), matrix)


def to_xyz(gamut: Gamut) -> Float64:
    """(3, 3), from linear RGB to XYZ under the gamut's own white."""
    x, y = np.reshape(gamut, (4, 2)).T
    colours = np.array([x, y, 1 - x - y])
    return colours[:, :3] * np.linalg.solve(colours[:, :3], colours[:, 3] / y[3])


def _encode(
    values: Numbers, matrix: Float64, depth: DTypeLike, light: Callable[[Numbers], Float32], peak: float = 1
) -> Numbers:
    """sRGB from values whose `light` is float32, and is linear Rec.709 after `matrix`."""
    pixels = np.empty((*values.shape[:2], 3), depth)
    table, matrix = _srgb_table(pixels.dtype, peak), matrix * _TOP**2 / peak
    rows = _BAND // values.shape[1] + 1
    for top in range(0, len(values), rows):
        squares = cv2.transform(light(values[top : top + rows]), matrix).clip(0, _TOP**2)
        table.take(cv2.sqrt(squares).astype(np.int32), out=pixels[top : top + rows], mode="clip")
    return pixels


@functools.lru_cache(8)
def _srgb_table(depth: np.dtype, peak: float) -> Ints:
    """By the square root of light, so that shadows have fine steps. Reinhard's curve bends `peak` down to white."""
    light = peak * ((np.arange(_TOP + 1) + 0.5) / _TOP) ** 2
    over, most = np.maximum(light - _KNEE, 0) / (1 - _KNEE), (peak - _KNEE) / (1 - _KNEE)
    shown = np.minimum(light, _KNEE) + (1 - _KNEE) * over * (1 + over / most**2) / (1 + over)
    signal = np.where(shown < 0.0031308, shown * 12.92, 1.055 * shown ** (1 / 2.4) - 0.055)
    return np.rint(signal.clip(0, 1) * np.iinfo(depth).max).astype(depth)
