"""Merges per-pixel Gaussians into one set: a large one for a plain, flat square of pixels, small ones for detail."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

from ..camera.maps import DepthMap
from ..camera.view import resize
from ..core.arrays import Bools, Float32, Floats, Int64, UInt8
from ..core.threads import each
from ..core.values import Splats
from ..errors import InputError
from .table import DC

LEVELS = 5  # squares of 1 to 16 pixels
LEAST_LOSS = 0.012  # a square's summed squared colour error, below which it holds only noise
SPREAD = 0.6  # a splat's standard deviation over its square's side: neighbours overlap enough to be opaque
THICKNESS = 0.15  # of its width
UNSURE_OPACITY, SURE_OPACITY = 0.6, 0.95  # a splat's, by the chance that its depth is right
_BENDING = 30.0  # weighs a square's departure from a plane, as a share of its depth, against colour


@dataclass(frozen=True)
class _Squares:
    """A depth map's owned pixels in squares of one size. Each array has an entry for each square."""

    share: Float32  # of its pixels that are owned
    means: Float32  # (h, w, 9) over those: colour, inverse depth, normal, stretch and opacity
    loss: Float32  # of drawing it as one splat; never less than that of a square inside it


def _halved(image: Float32) -> Float32:
    return resize(image, image.shape[1] // 2, image.shape[0] // 2)


def _doubled(image: Bools) -> Bools:
    return image.repeat(2, 0).repeat(2, 1)


def _pyramid(depth_map: DepthMap, colours: Float32, owned: Bools) -> Iterator[_Squares]:
    """From single pixels up."""
    padding = [(0, -side % 2 ** (LEVELS - 1)) for side in owned.shape]
    columns = colours, 1 / depth_map.depth, depth_map.normal, depth_map.stretch, depth_map.opacity
    means = np.pad(np.dstack(columns), [*padding, (0, 0)], mode="edge")
    share = np.pad(owned, padding).astype(np.float32)
    inverse = np.ascontiguousarray(means[..., 3])
    bend = _BENDING * (cv2.blur(inverse, (3, 3)) / inverse - 1)
    squares = (np.einsum("yxc,yxc->yx", means[..., :3], means[..., :3]) + bend * bend) * share
    sums, loss = means * share[..., None], np.zeros_like(share)
    for level in range(1, LEVELS + 1):
        yield _Squares(share, means, loss)
        if level < LEVELS:
            share, sums, squares = _halved(share), _halved(sums), _halved(squares)
            means = sums / np.maximum(share, 1e-6)[..., None]
            error = (squares - share * np.einsum("yxc,yxc->yx", means[..., :3], means[..., :3])) * 4**level
            ragged = LEAST_LOSS * 0.3 * 4**level * share * (1 - share)
            loss = np.maximum(error + ragged, cv2.dilate(loss, np.ones((2, 2), np.uint8))[1::2, 1::2])


def _splats(depth_map: DepthMap, side: int, rows: Int64, columns: Int64, means: Float32) -> tuple[Floats, ...]:
    """The Gaussians of squares of this side, as the columns of Splats."""
    view, (fx, fy, cx, cy) = depth_map.view, depth_map.view.lens
    rays = np.column_stack([((columns + 0.5) * side - cx) / fx, ((rows + 0.5) * side - cy) / fy, np.ones(len(rows))])
    depth, stretch, opacity = 1 / means[:, 3], means[:, 7] / 32, means[:, 8] / 255
    # The long axis runs down the surface's slope. Where depth is in doubt so is the slope, and splats face the eye.
    sight = rays / np.linalg.norm(rays, axis=1, keepdims=True)
    normal = means[:, 4:7] / 127 * opacity[:, None] - 0.1 * sight
    normal /= np.linalg.norm(normal, axis=1, keepdims=True) + 1e-12
    level = np.cross(normal, sight + 1e-4)
    level /= np.linalg.norm(level, axis=1, keepdims=True) + 1e-20
    axes = view.rotation.T @ np.stack([level, np.cross(normal, level), normal], 2)
    width = SPREAD * side * depth / view.focal
    scales = np.column_stack([width, width * stretch, width * THICKNESS])
    rotations = np.roll(Rotation.from_matrix(axes).as_quat(), 1, 1)
    positions = (rays * depth[:, None]) @ view.rotation + view.centre
    return (
        positions,
        scales,
        rotations,
        np.interp(opacity, [0, 1], [UNSURE_OPACITY, SURE_OPACITY]),
        (means[:, None, :3] - 0.5) / DC,
    )


def _cut(depth_map: DepthMap, pyramid: Sequence[_Squares], limit: float) -> Iterator[tuple[Floats, ...]]:
    """The largest squares whose loss is within the limit."""
    reached = np.ones(pyramid[-1].share.shape, bool)
    for level in reversed(range(LEVELS)):
        squares = pyramid[level]
        rows, columns = np.nonzero(reached & (squares.loss <= limit) & (squares.share > 0.2))
        if len(rows):
            yield _splats(depth_map, 2**level, rows, columns, squares.means[rows, columns])
        reached = _doubled(reached & (squares.loss > limit))


def _limit(losses: Float32, gains: Float32, spare: int) -> float:
    """The least loss at which splitting every worse square adds no more than `spare` splats."""
    order = np.argsort(-losses)
    over = np.flatnonzero(np.cumsum(gains[order]) > spare)
    return float(losses[order[over[0]]]) if len(over) else 0.0


def merge(
    maps: Sequence[DepthMap], colours: Sequence[UInt8], owned: Sequence[Bools], loss: float, budget: int
) -> Splats:
    """Splats from the maps' owned pixels and 8-bit pictures: squares are split down to `loss`, as far as `budget` goes.

    Neighbours follow each other in the rows, so a view touches few of a table's blocks.
    """

    def pyramid(index: int) -> list[_Squares]:
        return list(_pyramid(maps[index], colours[index] / np.float32(255), owned[index]))

    def splits(index: int) -> tuple[Float32, Float32, int]:
        levels, losses, gains = pyramid(index), [], []
        for fine, coarse in itertools.pairwise(levels):
            worth = coarse.loss > loss
            losses.append(coarse.loss[worth])
            gains.append((4 * _halved((fine.share > 0.2) * np.float32(1)) - (coarse.share > 0.2))[worth])
        return np.concatenate(losses), np.concatenate(gains), int((levels[-1].share > 0.2).sum())

    losses, gains, roots = zip(*each(splits, range(len(maps))), strict=True)
    limit = max(loss, _limit(np.concatenate(losses), np.concatenate(gains), budget - sum(roots)))
    parts = [
        part for found in each(lambda i: list(_cut(maps[i], pyramid(i), limit)), range(len(maps))) for part in found
    ]
    if not parts:
        raise InputError("The photos show no surface to put splats on. Try --only cameras.")
    columns = [np.concatenate(column, dtype=np.float32) for column in zip(*parts, strict=True)]
    count, order = len(columns[0]), KDTree(columns[0], compact_nodes=False).indices
    kept = order[np.linspace(0, count - 1, min(count, budget)).astype(int)]  # a budget can be below the largest squares
    positions, scales, rotations, opacities, harmonics = (column[kept] for column in columns)
    return Splats(positions, scales * (count / len(kept)) ** 0.5, rotations, opacities, harmonics)
