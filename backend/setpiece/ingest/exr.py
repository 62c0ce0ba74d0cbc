"""An EXR's picture as it is stored, and the name of its colour space."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import OpenEXR

from ..core.values import Array
from ..errors import InputError
from .colour import GAMUTS, LINEAR, SRGB
from .limits import Unusable, check_size

_INTEROP = {  # how a colorInteropID starts
    "lin_rec709": LINEAR,
    "lin_rec2020": "Linear Rec.2020",
    "lin_p3d65": "Linear DCI-P3 D65",
    "lin_ap1": "ACEScg",
    "lin_ap0": "ACES2065-1",
    "srgb_rec709": SRGB,
}
_COLOUR_ATTRIBUTES = ("chromaticities", "colorInteropID", "adoptedNeutral", "whiteLuminance")
_MAIN_LAYERS = ("", "combined", "composite", "rgba", "rgb", "beauty", "image")  # in the order of preference
_DAMAGED = "The file is damaged or cut short."


@dataclass(frozen=True)
class Exr:
    values: Array  # (h, w, 3 or 4) float16 or float32: RGB or RGBA over the display window, zero where it has no data
    colour_space: str  # in the words of Shot.colour_space
    colour_header: dict[str, Any]  # the attributes that say so, for a copy of the picture


def read_exr(path: Path) -> Exr:
    """Raises InputError with the file's name and the cause."""
    try:
        with path.open("rb") as file:
            return decode(file)
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}.") from error
    except Unusable as error:
        raise InputError(f"{path} cannot be used. {error}") from error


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
    return Exr(_displayed(planes, header), _colour_space(colour), colour)


def _main_layer(parts: list[Any]) -> tuple[dict[str, Any], list[Array]]:
    """The header and the R, G, B and perhaps A planes of the layer that a viewer would show."""
    layers = []
    for part in parts:
        by_layer: dict[str, dict[str, Array]] = {}
        for name, channel in part.channels.items():
            layer, _, letter = name.rpartition(".")
            if channel.pixels.dtype.kind == "f" and (channel.xSampling, channel.ySampling) == (1, 1):
                by_layer.setdefault(layer, {})[letter[:1].upper() if letter.islower() else letter] = channel.pixels
        for layer, planes in by_layer.items():
            coloured, last = {*"RGB"} <= planes.keys(), layer.rpartition(".")[2].lower()
            if coloured or (len(planes.keys() - {"A"}) <= 1 and (not layer or "Y" in planes)):
                grey = planes[min(planes, key=lambda letter: letter == "A")]
                chosen = [planes[letter] for letter in "RGB"] if coloured else [grey] * 3
                chosen += [planes["A"]] if "A" in planes and len(planes) > 1 else []
                layers.append(((not coloured, (*_MAIN_LAYERS, last).index(last)), part.header, chosen))
    if not layers:
        raise Unusable("It has no RGB or grey channels. Deep EXRs are not read.")
    return min(layers, key=lambda layer: layer[0])[1:]


def _displayed(planes: list[Array], header: dict[str, Any]) -> Array:
    (low, high), (first, last) = (np.array(header[window], int) for window in ("displayWindow", "dataWindow"))
    values = np.zeros((*(high - low + 1)[::-1], len(planes)), np.result_type(*planes))
    begin = np.maximum(low, first)
    end = np.maximum(np.minimum(high, last) + 1, begin)
    shown, stored = (tuple(map(slice, (begin - corner)[::-1], (end - corner)[::-1])) for corner in (low, first))
    for index, plane in enumerate(planes):
        values[..., index][shown] = plane[stored]
    return values


def _colour_space(header: dict[str, Any]) -> str:
    """A file that says nothing is linear Rec.709, as the format has it. An unknown gamut gets the nearest name."""
    if named := _INTEROP.get("_".join(str(header.get("colorInteropID")).split("_")[:2])):
        return named
    given = header.get("chromaticities")
    if not isinstance(given, tuple) or len(given) != len(GAMUTS[LINEAR]):
        return LINEAR
    return min(GAMUTS, key=lambda name: float(np.abs(np.subtract(GAMUTS[name], given)).sum()))
