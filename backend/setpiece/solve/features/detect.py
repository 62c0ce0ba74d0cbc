"""SIFT features, plain or as seen from a slant.

The solver measures in working pixels: those of the photo shrunk to `WORKING_PIXELS`. Its thresholds then mean the
same for every size of photo.
"""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

import cv2
import numpy as np

from ...camera.view import resize
from ...core.arrays import Bools, Float32, Float64, Int32, Ints, Numbers, UInt8
from ...core.kernels import kernel
from ...core.threads import each
from ...core.values import Photo
from ...ingest.photos import read_mask, read_pixels
from .sift import sift

WORKING_PIXELS = 450_000  # features only have to match; align.py measures them again in the larger picture
REACH = 2.0  # of a feature's blob and of its patch, in its diameters

_CLEARANCE_STEP = 2  # working pixels
_LARGEST_SIDE = 2000  # half of a 12-megapixel photo, which a JPEG decodes quickly
_SPHERE = 3  # times as many working pixels, as it shows as much as several photos
_ALL_PIXELS = 600e6  # of the grey pictures together, which stay in memory
_THUMBNAIL_SHRINK = 3
_SEARCH_PIXELS = 800_000  # of the picture in which blobs are found; a small photo is enlarged, at most twofold
_FEATURES = 2000  # at the full working size; matching takes time in proportion to its square
_FEWEST_FEATURES = 900  # for a small photo
_AMPLE_PHOTOS = 40  # fewer overlap less and leave time to spare, so more pixels of each are searched
_MOST_EFFORT = 2.25
_SLANTED_SHARE = 0.4  # of that count, for each direction
_SLANT = 2.0  # the foreshortening of a surface at 60 degrees
_SLANT_DIRECTIONS = (0, 45, 90, 135)
_BRIGHT = 99.5  # the percentile that becomes white, so that a dark photo has as many features as a bright one


@dataclass(frozen=True)
class WorkingImage:
    grey: UInt8  # (h, w) uint8, at least as large as the working size
    thumbnail: UInt8  # (h, w, 3) uint8
    size: tuple[float, float]  # width and height in working pixels
    effort: float  # a factor on the pixels that are searched
    clearance: Float32 | None = None  # (h, w) float32 at any size: working pixels to the nearest that is to be ignored

    def is_clear(self, xy: Float64, reach: Float64 | float) -> Bools:
        """Which of the (n, 2) places have no ignored pixel within `reach`. Both are in working pixels."""
        if self.clearance is None:
            return np.ones(len(xy), np.bool_)
        return self.at(self.clearance, xy) > reach

    def at(self, image: Numbers, xy: Float64) -> Numbers:
        """The pixels of an image of any size that covers the picture."""
        size = np.array(image.shape[1::-1])
        column, row = (xy / self.size * size).astype(int).clip(0, size - 1).T
        return image[row, column]


@dataclass(frozen=True)
class Features:
    xy: Float64  # (n, 2) working pixels
    frames: Float64  # (n, 2, 2): from a descriptor's own axes, in diameters, to working pixels
    descriptors: UInt8  # (n, 128) uint8 RootSIFT of length `sift.DESCRIPTOR_LENGTH`
    sites: Ints  # (n,) int32: the first feature at the same spot; tracks join these

    @property
    def diameters(self) -> Float64:
        return np.sqrt(np.abs(np.linalg.det(self.frames)))


def working_pixel(photo: Photo) -> float:
    """Its size in the photo's own pixels."""
    return max(1.0, math.sqrt(photo.width * photo.height / (WORKING_PIXELS * (_SPHERE if photo.is_sphere else 1))))


def read_picture(photo: Photo, photo_count: int) -> WorkingImage:
    unit, side = working_pixel(photo), max(photo.width, photo.height)
    affordable = side * math.sqrt(_ALL_PIXELS / photo_count / (photo.width * photo.height))
    pixels = read_pixels(photo, round(max(side / unit, min(_LARGEST_SIDE * (2 if photo.is_sphere else 1), affordable))))
    size, clearance = (photo.width / unit, photo.height / unit), None
    if (ignored := read_mask(photo, max(pixels.shape))) is not None:
        ignored = resize(ignored * np.uint8(255), *pixels.shape[1::-1]) > 0
        mean = np.array(cv2.mean(pixels, (~ignored).view(np.uint8))[:3]).astype(np.uint8)
        pixels = np.where(ignored[..., None], mean, pixels)
        clearance = clearance_of(ignored, size)
    shrink = 1 / _THUMBNAIL_SHRINK
    thumbnail = cv2.resize(pixels, None, fx=shrink, fy=shrink, interpolation=cv2.INTER_NEAREST_EXACT)
    grey, effort = cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY), min(max(_AMPLE_PHOTOS / photo_count, 1), _MOST_EFFORT)
    return WorkingImage(grey, thumbnail, size, effort, clearance)


def clearance_of(ignored: Bools, size: tuple[float, float]) -> Float32:
    """For `WorkingImage`, from (h, w) bool at any size."""
    coarse = resize(ignored.astype(np.float32), *(math.ceil(side / _CLEARANCE_STEP) for side in size))
    return (cv2.distanceTransform((coarse <= 0).view(np.uint8), cv2.DIST_L2, 5) - 1) * _CLEARANCE_STEP


def detect(picture: WorkingImage) -> Features:
    image, to_working = _search_image(picture)
    return _joined(picture, [_sift(image, to_working, _count(picture))])


def without(picture: WorkingImage, features: Features, places: Float64) -> tuple[WorkingImage, Features]:
    """Both with the surroundings of (n, 2) places ignored."""
    ignored = np.zeros((math.ceil(picture.size[1]), math.ceil(picture.size[0])), np.bool_)
    ignored[tuple(places.astype(int).T[::-1])] = True
    clearance = clearance_of(ignored, picture.size)
    picture = replace(
        picture, clearance=clearance if picture.clearance is None else clearance.clip(max=picture.clearance)
    )
    return picture, _joined(picture, [(features.xy, features.frames, features.descriptors)])


def with_slants(picture: WorkingImage, plain: Features) -> Features:
    """Adds the features of squeezed copies, which match across far wider baselines. The plain ones keep their place."""
    image, to_working = _search_image(picture)
    count = round(_SLANTED_SHARE * _count(picture))
    slanted = each(lambda degrees: _slanted(image, to_working, degrees, count), _SLANT_DIRECTIONS)
    return _joined(picture, [(plain.xy, plain.frames, plain.descriptors), *slanted])


def _count(picture: WorkingImage) -> int:
    return round(max(_FEWEST_FEATURES, _FEATURES * math.prod(picture.size) / WORKING_PIXELS) * picture.effort**0.5)


def _search_image(picture: WorkingImage) -> tuple[Float32, Float64]:
    """And the (3, 3) map from its pixels to working pixels."""
    zoom = min(2, math.sqrt(picture.effort * _SEARCH_PIXELS / math.prod(picture.size)))
    size = (round(picture.size[0] * zoom), round(picture.size[1] * zoom))
    how = cv2.INTER_AREA if size[0] < picture.grey.shape[1] else cv2.INTER_LINEAR
    gain = np.float32(255 / max(np.percentile(picture.grey[::8, ::8], _BRIGHT), 32))
    image = cv2.resize(picture.grey * gain, size, interpolation=how)
    return image, np.diag([picture.size[0] / size[0], picture.size[1] / size[1], 1])


def _slanted(image: Float32, to_working: Float64, degrees: float, count: int) -> tuple[Float64, Float64, UInt8]:
    turn = np.vstack([cv2.getRotationMatrix2D((0, 0), degrees, 1), [0, 0, 1]])
    corners = np.array([[0, 0], [1, 0], [0, 1], [1, 1]]) * image.shape[::-1] @ turn[:2, :2].T
    turn[:2, 2] = -corners.min(axis=0)
    width, height = (int(side) for side in np.ceil(np.ptp(corners, axis=0)))
    between_centres = turn[:2].copy()
    between_centres[:, 2] += turn[:2, :2] @ [0.5, 0.5] - 0.5
    turned = cv2.warpAffine(image, between_centres, (width, height), borderMode=cv2.BORDER_REPLICATE)
    squeezed = cv2.resize(turned, (round(width / _SLANT), height), interpolation=cv2.INTER_AREA)
    back = to_working @ np.linalg.inv(turn) @ np.diag([width / squeezed.shape[1], 1, 1])
    return _sift(squeezed, back, count)


def _sift(image: Float32, to_working: Float64, count: int) -> tuple[Float64, Float64, UInt8]:
    xy, frames, descriptors = sift(image, count)
    return xy @ to_working[:2, :2].T + to_working[:2, 2], to_working[:2, :2] @ frames, descriptors


def _joined(picture: WorkingImage, parts: list[tuple[Float64, Float64, UInt8]]) -> Features:
    xy, frames, descriptors = (np.concatenate(column) for column in zip(*parts, strict=True))
    inside = ((xy > 0) & (xy < picture.size)).all(axis=1)
    inside &= picture.is_clear(xy, REACH * np.sqrt(np.abs(np.linalg.det(frames))))
    owners = np.full((int(picture.size[1]) + 3, int(picture.size[0]) + 3), -1, np.int32)
    sites = np.empty(inside.sum(), np.int32)
    _find_sites(xy[inside], owners, sites)
    return Features(xy[inside], frames[inside], descriptors[inside], sites)


@kernel
def _find_sites(xy: Float64, owners: Int32, sites: Int32) -> None:
    """Each feature joins an earlier one that is within about a pixel, or else claims the 3x3 pixels around it."""
    for feature in range(len(xy)):
        row, column = int(xy[feature, 1]) + 1, int(xy[feature, 0]) + 1
        if owners[row, column] < 0:
            for y in range(row - 1, row + 2):
                for x in range(column - 1, column + 2):
                    if owners[y, x] < 0:
                        owners[y, x] = feature
        sites[feature] = owners[row, column]
