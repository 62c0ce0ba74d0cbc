"""An EXR's picture as RGB, in a colour space that Blender has a name for."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO

import cv2
import numpy as np
import OpenEXR

from ..core.arrays import Float64, Floats
from ..errors import InputError
from .colour import ADOBE, GAMUTS, LINEAR, SRGB, XYZ, Gamut, finite, to_rec709, to_xyz
from .limits import Unusable, check_size, refused

_INTEROP = {  # how a colorInteropID starts
    "lin_rec709": GAMUTS[LINEAR],
    "lin_rec2020": GAMUTS["Linear Rec.2020"],
    "lin_p3d65": GAMUTS["Linear DCI-P3 D65"],
    "lin_ap1": GAMUTS["ACEScg"],
    "lin_ap0": GAMUTS["ACES2065-1"],
    "lin_adobergb": ADOBE,
    "lin_ciexyzd65": XYZ,
}
_SAME_GAMUT = 0.002  # in x and y, which programs round to three places
_COLOUR_ATTRIBUTES = ("chromaticities", "colorInteropID", "adoptedNeutral", "whiteLuminance")
_CHROMA = ("RY", "BY")
_MAIN_LAYERS = ("", "combined", "composite", "rgba", "rgb", "beauty", "image")  # in the order of preference
_DAMAGED = "The file is damaged or cut short."


@dataclass(frozen=True)
class Exr:
    values: Floats  # (h, w, 3 or 4) float16 or float32: RGB or RGBA over the display window, zero where it has no data
    colour_space: str  # in the words of Shot.colour_space
    colour_header: dict[str, Any]  # the attributes that say so, for a copy of the picture


def read_exr(path: Path) -> Exr:
    """Raises InputError with the file's name and the cause."""
    try:
        with refused(f"{path} cannot be used."), path.open("rb") as file:
            return decode(file)
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}.") from error


def decode(file: BinaryIO) -> Exr:
    """Raises Unusable."""
    try:
        start = file.tell()
        headers = [part.header for part in OpenEXR.File(file, header_only=True).parts]
        for header in headers:
            for low, high in (header["displayWindow"], header["dataWindow"]):
                check_size(*(int(end) - int(begin) + 1 for begin, end in zip(low, high, strict=True)))
        file.seek(start)
        parts = OpenEXR.File(file, separate_channels=True).parts
    except (RuntimeError, ValueError, TypeError) as error:
        raise Unusable(_DAMAGED) from error
    if len(parts) < len(headers):  # the library passes over a part that it cannot read
        raise Unusable(_DAMAGED)
    header, planes = _main_layer(parts)
    attributes = parts[0].header | header
    colour = {name: attributes[name] for name in _COLOUR_ATTRIBUTES if name in attributes}
    if attributes.get("acesImageContainerFlag") == 1:  # it also vouches for a layout, which a copy may not keep
        colour = {"chromaticities": GAMUTS["ACES2065-1"]}
    gamut = _gamut(colour)
    alpha = [planes.pop("A")] if "A" in planes and len(planes) > 1 else []
    if len(planes) == 1:
        rgb = [*planes.values()] * 3
    else:
        rgb = _from_chroma(planes, gamut) if "RY" in planes else [planes[letter] for letter in "RGB"]
    if str(colour.get("colorInteropID")).startswith("srgb_rec709"):
        return Exr(_displayed(rgb + alpha, header), SRGB, colour)
    name = next((name for name, known in GAMUTS.items() if np.allclose(gamut, known, atol=_SAME_GAMUT)), None)
    if name is None and len(planes) > 1:
        rgb = _mixed(rgb, to_rec709(gamut), rgb[0].dtype)
    return Exr(_displayed(rgb + alpha, header), name or LINEAR, colour if name else {})


def _main_layer(parts: list[Any]) -> tuple[dict[str, Any], dict[str, Floats]]:
    """The header and planes of the layer that a viewer would show: RGB, luminance and chroma, or grey, and any A."""
    layers = []
    for part in parts:
        by_layer: dict[str, dict[str, Floats]] = {}
        for name, channel in part.channels.items():
            layer, _, letter = name.rpartition(".")
            whole = (channel.xSampling, channel.ySampling) == (1, 1)
            if channel.pixels.dtype.kind == "f" and (whole or letter in _CHROMA):
                by_layer.setdefault(layer, {})[letter[:1].upper() if letter.islower() else letter] = channel.pixels
        for layer, planes in by_layer.items():
            colours = next((names for names in ({*"RGB"}, {"Y", *_CHROMA}) if names <= planes.keys()), None)
            if colours or (len(planes.keys() - {"A"}) <= 1 and (not layer or "Y" in planes)):
                chosen = {name: planes[name] for name in planes if not colours or name in {*colours, "A"}}
                last = layer.rpartition(".")[2].lower()
                layers.append(((not colours, (*_MAIN_LAYERS, last).index(last)), part.header, chosen))
    if not layers:
        raise Unusable("It has no RGB or grey channels. Deep EXRs are not read.")
    return min(layers, key=lambda layer: layer[0])[1:]


def _from_chroma(planes: dict[str, Floats], gamut: Gamut) -> list[Floats]:
    """RY is (R - Y) / Y, and BY likewise. Each of their samples lies on the first of the pixels that it serves."""
    luminance = finite(planes["Y"])

    def primary(chroma: Floats) -> Floats:
        down, across = np.divide(luminance.shape, chroma.shape)
        spread, size = np.diag([across, down, 1])[:2], luminance.shape[::-1]
        return luminance * (1 + cv2.warpAffine(finite(chroma), spread, size, borderMode=cv2.BORDER_REPLICATE))

    to_red_luminance_blue = np.array([[1, 0, 0], to_xyz(gamut)[1], [0, 0, 1]])
    known = [primary(planes["RY"]), luminance, primary(planes["BY"])]
    return _mixed(known, np.linalg.pinv(to_red_luminance_blue), planes["Y"].dtype)


def _mixed(planes: list[Floats], matrix: Float64, depth: np.dtype) -> list[Floats]:
    most = np.finfo(depth).max
    return list(cv2.transform(finite(np.dstack(planes)), matrix).clip(-most, most).astype(depth).transpose(2, 0, 1))


def _displayed(planes: list[Floats], header: dict[str, Any]) -> Floats:
    (low, high), (first, last) = (np.array(header[window], int) for window in ("displayWindow", "dataWindow"))
    values = np.zeros((*(high - low + 1)[::-1], len(planes)), np.result_type(*planes))
    begin = np.maximum(low, first)
    end = np.maximum(np.minimum(high, last) + 1, begin)
    shown, stored = (tuple(map(slice, (begin - corner)[::-1], (end - corner)[::-1])) for corner in (low, first))
    for index, plane in enumerate(planes):
        values[..., index][shown] = plane[stored]
    return values


def _gamut(header: dict[str, Any]) -> Gamut:
    """A file that says nothing, or nothing possible, is Rec.709, as the format has it."""
    named = _INTEROP.get("_".join(str(header.get("colorInteropID")).split("_")[:2]))
    gamut = named or header.get("chromaticities", ())
    try:
        with np.errstate(all="ignore"):
            return gamut if np.abs(to_rec709(gamut)).max() < 100 else GAMUTS[LINEAR]
    except (ValueError, TypeError):
        return GAMUTS[LINEAR]
