"""ArUco and AprilTag markers in pictures, with their corners to a fraction of a pixel."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import cv2
import numpy as np
from cv2 import aruco
from scipy.ndimage import map_coordinates

from ...core.arrays import Bools, Float64, Int64, UInt8, unit
from ...core.threads import each
from ...core.values import Photo
from ...errors import InputError
from ...ingest.photos import read_mask, read_pixels
from ..bundle.observations import Table

LONG_SIDE = 2400  # pixels, at which a marker a hundredth of the frame wide can still be read

_FAMILIES = (
    aruco.DICT_4X4_250, aruco.DICT_5X5_1000, aruco.DICT_6X6_1000, aruco.DICT_7X7_1000, aruco.DICT_ARUCO_ORIGINAL,
    aruco.DICT_APRILTAG_36h11,
)  # fmt: skip
_CONVINCING = 12  # markers found of one family, after which the others are no longer looked for
_ALONG = np.linspace(0.15, 0.85, 24)  # where an edge is measured, clear of its rounded corners
_ACROSS = np.linspace(-1, 1, 17)
_REACH = 1 / 20  # of a side, each way across an edge: under half of the black border
_NONE_FOUND = (
    "--marker-size was given, but no marker was found in two or more pictures. ArUco and AprilTag 36h11 markers must "
    "be sharp, at least 30 pixels wide, and have a white margin, and no two may be alike."
)

_Row = tuple[int, int, Float64]  # of `Markers`
Picture = tuple[int, UInt8, Bools | None, tuple[int, int]]  # its photo's index, grey, what is masked, and its full size


@dataclass(frozen=True)
class Markers(Table):
    """A row for each time that a photo shows one."""

    photo: Int64  # (n,)
    marker: Int64  # (n,) its number
    corners: Float64  # (n, 4, 2) in the photo's own pixels, clockwise from the marker's top left


def pictures_of(photos: Iterable[Photo], first: int = 0) -> Iterator[Picture]:
    def read(numbered: tuple[int, Photo]) -> Picture:
        index, photo = numbered
        grey = cv2.cvtColor(read_pixels(photo, LONG_SIDE), cv2.COLOR_RGB2GRAY)
        return index, grey, read_mask(photo, LONG_SIDE), (photo.width, photo.height)

    return each(read, list(enumerate(photos, first)))


def find_markers(pictures: Iterable[Picture]) -> Markers:
    """Those of the commonest family. Raises InputError if no two pictures show the same one."""
    found: dict[int, list[_Row]] = {family: [] for family in _FAMILIES}
    for photo, grey, masked, size in pictures:
        for family, rows in found.items():
            rows += [(photo, number, shares * size) for number, shares in _detect(grey, masked, family)]
        best = max(found, key=lambda family: len(found[family]))
        found = {best: found[best]} if len(found[best]) >= _CONVINCING else found
    if not _repeats(rows := max(map(_without_twins, found.values()), key=_repeats)):
        raise InputError(_NONE_FOUND)
    return Markers(*map(np.array, zip(*rows, strict=True)))


def _without_twins(rows: list[_Row]) -> list[_Row]:
    """A number that one photo shows twice names no one place."""
    twins = {number for (_, number), count in Counter(row[:2] for row in rows).items() if count > 1}
    return [row for row in rows if row[1] not in twins]


def _repeats(rows: list[_Row]) -> int:
    return len(rows) - len({number for _, number, _ in rows})


def _detect(grey: UInt8, masked: Bools | None, family: int) -> Iterator[tuple[int, Float64]]:
    """Each marker's number, and its corners in shares of the picture's width and height."""
    quads, numbers, _ = aruco.ArucoDetector(aruco.getPredefinedDictionary(family)).detectMarkers(grey)
    for index, quad in enumerate(quads):
        shares = (_refined(grey, _refined(grey, quad[0].astype(float))) + 0.5) / grey.shape[::-1]
        if not ((shares > 0) & (shares < 1)).all():
            continue
        if masked is None or not masked[tuple((shares[:, ::-1] * masked.shape).astype(int).T)].any():
            yield int(numbers.flat[index]), shares


def _refined(grey: UInt8, corners: Float64) -> Float64:
    """Where lines fitted to the four edges meet. Blur moves a corner inwards, and so would shrink the marker."""
    sides = np.roll(corners, -1, axis=0) - corners
    outwards = unit(sides) @ [[0, -1], [1, 0]]
    offsets = _ACROSS * max(2.0, _REACH * float(np.linalg.norm(sides, axis=1).min()))
    on_edges = corners[:, None] + _ALONG[:, None] * sides[:, None]
    places = on_edges[:, :, None] + offsets[:, None] * outwards[:, None, None]
    values = map_coordinates(grey, [places[..., 1], places[..., 0]], np.float64, order=1, mode="nearest")
    rises = np.diff(values).clip(1e-3) ** 2
    on_edges += (rises @ (offsets[1:] + offsets[:-1]) / 2 / rises.sum(axis=2))[..., None] * outwards[:, None]
    middles = on_edges.mean(axis=1)
    normals = np.linalg.svd(on_edges - middles[:, None], full_matrices=False)[2][:, 1]
    lines = np.column_stack([normals, -(normals * middles).sum(axis=1)])
    crossings = np.cross(np.roll(lines, 1, axis=0), lines)
    return crossings[:, :2] / crossings[:, 2:] if np.abs(crossings[:, 2]).min() > 1e-3 else corners
