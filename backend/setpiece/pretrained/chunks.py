"""Asks the model for cameras a chunk at a time. Each chunk holds some photos that are known, and is joined by them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from ..camera.view import resize
from ..core.arrays import Float32, Float64, Floats
from ..core.threads import each
from ..core.values import Photo, Placed, Solve
from ..events import Advance
from ..ingest.photos import read_mask, read_pixels
from .corrections import depth_at, explains
from .interface import Geometer, Guess
from .proposals import Proposal
from .similarity import Similarity, fit_similarity

PICTURE_SIDE = 1024  # twice what the models take
LARGEST_CHUNK = 16  # a call's time grows with the square of its photos

_SMALLEST_CHUNK = 4
_MEMORY_SHARE = 0.8
_SKETCH_SIDE = 64
_MASK_MARGIN = 25  # a patch is about this many times smaller than the picture, and keeps clear of a mask
_FEWEST_TIES = 8  # to tell a photo's scale
_MISS = 0.07  # between two readings of one depth
_SURE = 0.3  # a confidence; where most of a picture is under twice this, half of its median will do


@dataclass(frozen=True)
class _Known:
    """A photo with a camera, and its depth's logarithm at some places."""

    pose: Float64
    shares: Float64
    levels: Float64


def chunk_size(model: Geometer, free_bytes: int) -> int:
    """The most photos for one call. It is `LARGEST_CHUNK` wherever that fits, so that results can be repeated."""
    sizes = range(LARGEST_CHUNK, _SMALLEST_CHUNK, -1)
    return next((size for size in sizes if model.bytes_for(size) <= _MEMORY_SHARE * free_bytes), _SMALLEST_CHUNK)


def sure_depth(guess: Guess) -> Float32:
    """NaN where the model is unsure, as it is of the sky."""
    valid = np.isfinite(guess.depth) & (guess.depth > 0)
    least = min(_SURE, np.median(guess.confidence[valid]) / 2) if valid.any() else _SURE
    return np.where(valid & (guess.confidence >= least), guess.depth, np.float32(np.nan))


def ties_of(solve: Solve, placed: Placed) -> tuple[Float64, Float64]:
    """Where a photo sees its tie points, as shares of its sides, and the logarithms of their depths."""
    lens, axis = solve.lenses[placed.lens], placed.world_to_camera[2]
    depths = solve.points[placed.seen] @ axis[:3] + axis[3]
    return (placed.pixels / [lens.width, lens.height])[depths > 0], np.log(depths[depths > 0])


def grid(across: int, down: int) -> Float64:
    """(across * down, 2) the centres of a picture's cells, as shares of its sides."""
    return np.dstack(np.meshgrid(*((np.arange(count) + 0.5) / count for count in (across, down)))).reshape(-1, 2)


def propose(
    model: Geometer, photos: Sequence[Photo], held: Solve | None, size: int, advance: Advance
) -> tuple[Proposal, ...]:
    """For the photos that `held` lacks and those that join them to it, in its frame. A call takes `size` photos.

    A chunk that gets its known photos wrong proposes nothing.
    """
    known = {
        placed.photo: _Known(placed.world_to_camera, *ties_of(held, placed))
        for placed in (held.placed if held else ())
        if held and len(placed.seen) >= _FEWEST_TIES
    }
    waiting = sorted(set(range(len(photos))) - {placed.photo for placed in (held.placed if held else ())})
    looks = np.array(list(each(_look, photos))) if len(photos) > size else np.zeros((len(photos), 1))
    proposals, total = dict[int, Proposal](), len(waiting)
    while waiting and (known or not held):
        new = _next(waiting, list(known), size - min(len(known), max(2, size // 4)))
        old = _likeliest(new, list(known), looks, size - len(new))
        waiting, chunk = [photo for photo in waiting if photo not in new], sorted(old + new)
        pictures = list(each(lambda photo: read_pixels(photos[photo], PICTURE_SIDE), chunk))
        guesses = dict(zip(chunk, model.predict(pictures), strict=True))
        move = _join({photo: known[photo] for photo in old}, guesses) if old else Similarity(1, np.eye(3), np.zeros(3))
        for photo in chunk:
            if move and photo not in proposals and (found := _proposal(photo, photos[photo], guesses[photo], move)):
                proposals[photo], shares = found, grid(16, 16)
                levels = depth_at(found.depth, shares) + np.log(found.scale)
                known.setdefault(photo, _Known(found.world_to_camera, shares, levels))
        advance(1 - len(waiting) / total)
    return tuple(proposals[photo] for photo in sorted(proposals))


def _look(photo: Photo) -> Floats:
    """A unit vector that is alike for photos of like colours."""
    colours = cv2.calcHist([read_pixels(photo, _SKETCH_SIDE)], [0, 1, 2], None, [6] * 3, [0, 256] * 3).ravel()
    return np.sqrt(colours / colours.sum())


def _next(waiting: list[int], known: list[int], count: int) -> list[int]:
    """A run of the waiting photos, from the first that is nearest in order to a known one."""
    first = waiting[np.abs(np.subtract.outer(waiting, known)).min(axis=1).argmin()] if known else waiting[0]
    return sorted(waiting, key=lambda photo: abs(photo - first))[:count]


def _likeliest(new: list[int], known: list[int], looks: Float64, count: int) -> list[int]:
    """The known photos that are the new ones' neighbours in order, or else look most like them."""
    steps = np.abs(np.subtract.outer(known, new))
    worth = (looks[known] @ looks[new].T + 2 / steps).max(axis=1)
    return [known[index] for index in np.argsort(-worth, kind="stable")[:count]]


def _join(known: dict[int, _Known], guesses: dict[int, Guess]) -> Similarity | None:
    misses = [one.levels - depth_at(sure_depth(guesses[photo]), one.shares) for photo, one in known.items()]
    poses = np.array([guesses[photo].view.world_to_camera for photo in known])
    if not (np.isfinite(poses).all() and explains([one.levels for one in known.values()], misses, _MISS)):
        return None
    distance = np.exp(np.nanmedian(np.concatenate([k.levels for k in known.values()])))
    scale = np.exp(np.nanmedian(np.concatenate(misses)))
    return fit_similarity(poses, np.array([one.pose for one in known.values()]), scale, distance)


def _proposal(index: int, photo: Photo, guess: Guess, move: Similarity) -> Proposal | None:
    """None for a guess that is no camera."""
    depth, view = sure_depth(guess), guess.view
    if (ignored := read_mask(photo, max(depth.shape))) is not None:
        ignored = resize(ignored * np.uint8(255), *depth.shape[::-1])
        depth[cv2.dilate(ignored, np.ones((max(depth.shape) // _MASK_MARGIN,) * 2, np.uint8)) > 0] = np.nan
    if np.isnan(depth).all() or not (np.isfinite(view.projection).all() and (view.lens[:2] > 0).all()):
        return None
    middle, focal = float(np.nanmedian(depth)), view.resized(photo.width, photo.height).focal
    depth = (depth / middle).clip(1e-3, 1e3).astype(np.float16)
    return Proposal(index, move.moved(view.world_to_camera), focal, depth, middle * move.scale)
