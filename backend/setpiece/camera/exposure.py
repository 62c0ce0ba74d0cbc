"""Gains that make photos agree where they show the same surface."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from ..core.arrays import Bools, Float32, Float64, Floats, Int64, UInt8
from ..core.threads import each
from .covisibility import Covisibility
from .view import Picture, resize

PIXELS = 2400  # in the thumbnails that are compared: blur this wide hides errors of depth
_ROUNDS = 25
_PAIRS, _FEWEST_PARTNERS = 2500, 8  # of photos that are compared in all, and with each one
_GAIN_OBSERVATIONS = 100_000  # that settle the gains of up to a hundred photos
_SMOOTHING = 2.0  # of the local gains, in thumbnail pixels
_TOE = 6  # added to 8-bit values, so that noise in the dark does not count as a large ratio


@dataclass(frozen=True)
class Exposure:
    gain: Float64  # (3,) for the whole photo
    local: Float32  # (h, w, 3) at the thumbnail's size: also evens out vignetting, gloss and tone curves
    agreement: Float32  # (h, w) from 0 to 1: low where the photo shows something that the others do not


def _observations(thumbnail: Picture, depth: Floats, points: Float32) -> tuple[Int64, Float32]:
    """Which of the points the picture shows, and their log colours there."""
    view = thumbnail.view
    pixels, distance = view.project(points)
    which = np.flatnonzero(view.shows(points))
    columns, rows = pixels[which].astype(int).T
    which = which[np.abs(depth[rows, columns] / distance[which] - 1) < 0.04]
    grid = np.resize(pixels[which] - 0.5, (len(which) // 1024 + 1, 1024, 2)).astype(
        np.float32
    )  # remap limits each side
    colours = cv2.remap(
        thumbnail.pixels.astype(np.float32), grid, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE
    )
    return which, np.log(colours.reshape(-1, 3)[: len(which)] + _TOE)


def _means(groups: Int64, values: Float64, weights: Float64, count: int) -> Float64:
    sums = np.column_stack([np.bincount(groups, column * weights, count) for column in values.T])
    return sums / (np.bincount(groups, weights, count)[:, None] + 1e-9)


def even_out(thumbnails: Sequence[Picture], depths: Sequence[Floats]) -> list[Exposure]:
    """Each picture's exposure, from thumbnails of about PIXELS pixels and their depth maps (0 for none)."""
    lifted = [picture.view.lift(depth)[depth > 0] for picture, depth in zip(thumbnails, depths, strict=True)]
    points = np.concatenate(lifted)
    starts, partners = np.cumsum([0, *map(len, lifted)]), _partners(thumbnails, lifted)

    def observations(index: int) -> tuple[Int64, Float32]:
        offered = np.concatenate(
            [np.arange(*starts[other : other + 2]) for other in np.flatnonzero(partners[:, index])]
        )
        which, colours = _observations(thumbnails[index], depths[index], points[offered])
        return offered[which], colours

    found = list(each(observations, range(len(depths))))
    point, colours = (np.concatenate(column) for column in zip(*found, strict=True))
    photo = np.repeat(np.arange(len(found)), [len(which) for which, _ in found])

    some = point % (stride := len(point) // (_GAIN_OBSERVATIONS * -(-len(found) // 100)) + 1) == 0
    gains = _whole_gains(point[some] // stride, photo[some], colours[some], len(found))
    colours, weights = colours + gains[photo], np.ones(len(point))
    for _ in range(3):
        consensus = _means(point, colours, weights, len(points))
        weights = _likeness(colours - consensus[point])
    shares = np.split(consensus, starts[1:-1])
    return [_exposure(*parts) for parts in zip(thumbnails, depths, gains, shares, strict=True)]


def _partners(thumbnails: Sequence[Picture], lifted: Sequence[Float32]) -> Bools:
    """(n, n) bool: for each photo those in which its points are looked up, itself included."""
    covisibility, partners = Covisibility([picture.view for picture in thumbnails]), np.eye(len(lifted), dtype=np.bool_)
    for index, points in enumerate(lifted):
        nearby = covisibility.nearby(index, points)
        partners[index, nearby[:: len(nearby) // (max(_FEWEST_PARTNERS, _PAIRS // len(lifted)) + 1) + 1]] = True
    return partners


def _likeness(difference: Floats) -> Floats:
    return 1 / (1 + np.einsum("...c,...c->...", difference, difference) / 0.25**2)


def _whole_gains(point: Int64, photo: Int64, colours: Float32, count: int) -> Float64:
    gains, weights = np.zeros((count, 3)), np.ones(len(point))
    for _ in range(_ROUNDS if len(point) else 0):
        misses = _means(point, colours + gains[photo], weights, point.max() + 1)[point] - colours - gains[photo]
        gains += 1.5 * _means(photo, misses, weights, count)  # overshooting speeds the way along a chain of photos
        weights = _likeness(misses)
    return gains - np.median(gains, axis=0)


def _exposure(thumbnail: Picture, depth: Floats, gain: Float64, consensus: Float64) -> Exposure:
    misses, known = np.zeros((*depth.shape, 3), np.float32), depth > 0
    misses[known] = consensus - np.log(thumbnail.pixels[known].astype(np.float32) + _TOE) - gain
    weights = (known * _likeness(misses))[..., None].astype(np.float32)
    blurred = cv2.GaussianBlur(np.dstack([misses * weights, weights]), (0, 0), _SMOOTHING)
    local = blurred[..., :3] / (blurred[..., 3:] + 0.02)
    return Exposure(
        np.exp(gain), np.exp(gain + local).astype(np.float32), _likeness((misses - local) * known[..., None])
    )


def corrected(pixels: UInt8, gains: Float32) -> UInt8:
    """8-bit pixels times a smaller map of gains."""
    fixed = resize((gains * 4096).clip(0, 65535).astype(np.uint16), *pixels.shape[1::-1])
    return cv2.multiply(pixels, fixed, scale=1 / 4096, dtype=cv2.CV_8U)
