"""The frame of a solve: Z up, the floor near Z = 0, the subject over the origin and a few units from the cameras."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import cv2
import numpy as np

from ..camera.lens import to_rays
from ..camera.view import centres_of
from ..core.arrays import Float64, unit
from ..core.threads import each
from ..core.values import Photo, Placed, Solve
from ..ingest.photos import read_pixels
from ..schema import Lens

SUBJECT_DISTANCE = 4.0

_LINE_PHOTOS, _LINE_SIDE = 8, 512  # enough lines for a tenth of a degree, at 15 ms a photo
_SHORTEST_LINE = 16  # pixels; shorter ones are texture
_LINES_A_PHOTO = 100
_LINE_SLACK = 0.02  # radians between a vertical line's plane and the vertical
_ROLL_SLACK = 0.12  # radians; how level people hold a camera
_LOOK_DOWN = 0.3  # photos look down more often than up, by about this slope
_PITCH_WEIGHT = 0.5  # small, so that this habit decides only what lines and the cameras' roll leave open
_LINE_WEIGHT = 3.0  # a tenth of all line length then outweighs 35 degrees of unexpected pitch
_FLOOR_PERCENTILES = np.arange(2, 16)  # of the tie points' heights; the lowest are strays and reflections
_FULLER = 2.5
_FLOOR_LAYER = 0.02  # half the thickness of a floor's points, in subject distances


def stand_upright(photos: Sequence[Photo], solve: Solve) -> Solve:
    rotations = np.array([placed.world_to_camera[:, :3] for placed in solve.placed])
    some = solve.placed[:: -(-len(rotations) // _LINE_PHOTOS)]
    lines = np.concatenate(list(each(lambda p: _line_planes(photos[p.photo], solve.lenses[p.lens], p), some)))
    return stand_on(find_up(rotations, lines), solve)


def stand_on(up: Float64, solve: Solve) -> Solve:
    """`stand_upright` for a vertical that is known."""
    poses = np.array([placed.world_to_camera for placed in solve.placed])
    rotation = level_axes(up, poses[:, :, :3])
    looks = np.array([_look(placed, solve.points) for placed in solve.placed if len(placed.seen)])
    distance = float(np.median(looks[:, 3]))
    origin = np.median(looks[:, :3] @ rotation.T, axis=0)
    points = solve.points @ rotation.T
    near = np.linalg.norm(points - origin, axis=1)
    floor = _floor(points[near <= max(1.5 * distance, np.median(near)), 2], _FLOOR_LAYER * distance)
    eyes = centres_of(poses) @ rotation[2]
    origin[2] = min(floor, eyes.min() - _FLOOR_LAYER * distance)  # a plain lawn has no tie points
    scale = SUBJECT_DISTANCE / distance

    def moved(placed: Placed) -> Placed:
        turned = placed.world_to_camera[:, :3] @ rotation.T
        shift = scale * (placed.world_to_camera[:, 3] + turned @ origin)
        return replace(placed, world_to_camera=np.column_stack([turned, shift]))

    return replace(solve, placed=tuple(map(moved, solve.placed)), points=(points - origin) * scale)


def find_up(rotations: Float64, lines: Float64) -> Float64:
    """The vertical, from (n, 3, 3) world-to-camera rotations and (m, 4) lines as their planes' normals and lengths."""
    habit = -(rotations[:, 1] + _LOOK_DOWN * rotations[:, 2]).mean(axis=0)
    shares = lines[:, 3] / max(lines[:, 3].sum(), 1)
    up, reach = habit / np.linalg.norm(habit), 1.0
    for steps in (51, 21, 21):
        candidates = _around(up, reach, steps)
        level = np.mean(1 / (1 + (candidates @ rotations[:, 0].T / _ROLL_SLACK) ** 2), axis=1)
        slack = max(_LINE_SLACK, reach / steps)  # or a coarse grid would step over the peak
        off = (candidates.astype(np.float32) @ (lines[:, :3].T / slack).astype(np.float32)) ** 2
        vertical = np.maximum(1 - off / 2, 0) @ shares.astype(np.float32)
        up = candidates[np.argmax(level + _LINE_WEIGHT * vertical + _PITCH_WEIGHT * candidates @ habit)]
        reach *= 3 / (steps - 1)
    return up


def _around(direction: Float64, reach: float, steps: int) -> Float64:
    """A grid of unit vectors up to about `reach` radians from one."""
    grid = np.tan(np.linspace(-reach, reach, steps))
    sideways = np.linalg.svd(direction[None])[2][1:]
    return unit(direction + np.stack(np.meshgrid(grid, grid), axis=-1).reshape(-1, 2) @ sideways)


def straight_edges(photo: Photo, side: int, count: int) -> tuple[Float64, Float64]:
    """(n, 2, 2) the ends of the longest in the photo's pixels, and their lengths at a long side of `side`."""
    grey = cv2.cvtColor(read_pixels(photo, side), cv2.COLOR_RGB2GRAY)
    found = cv2.createLineSegmentDetector(cv2.LSD_REFINE_NONE).detect(grey)[0]
    ends = np.zeros((0, 2, 2)) if found is None else found.reshape(-1, 2, 2).astype(float) + 0.5
    lengths = np.linalg.norm(ends[:, 0] - ends[:, 1], axis=1)
    longest = np.argsort(-lengths, kind="stable")[: min(count, int((lengths > _SHORTEST_LINE).sum()))]
    return ends[longest] * photo.width / grey.shape[1], lengths[longest]


def _line_planes(photo: Photo, lens: Lens, placed: Placed) -> Float64:
    """(n, 4): for the longest straight edges, the normal of the plane through each and the camera, and its length."""
    ends, lengths = straight_edges(photo, _LINE_SIDE, _LINES_A_PHOTO)
    rays = to_rays(lens, ends)[0]
    normals = np.cross(rays[:, 0], rays[:, 1]) @ placed.world_to_camera[:, :3]
    return np.column_stack([unit(normals), lengths])


def level_axes(up: Float64, rotations: Float64) -> Float64:
    """Rows X, Y and Z, such that the middle photo has X to its right, as Blender's front view does."""
    right, _, forward = rotations[len(rotations) // 2]
    away = np.cross(up, right) if abs(up @ right) < 0.7 else forward - (forward @ up) * up
    away /= np.linalg.norm(away)
    return np.array([np.cross(away, up), away, up])


def _look(placed: Placed, points: Float64) -> Float64:
    """The point on a camera's axis at the depth of what is in the middle of its frame, and that depth."""
    rotation, shift = placed.world_to_camera[:, :3], placed.world_to_camera[:, 3]
    local = points[placed.seen] @ rotation.T + shift
    off_axis = np.linalg.norm(local[:, :2], axis=1) / local[:, 2]
    depth = np.median(local[off_axis <= np.quantile(off_axis, 0.25), 2])
    return np.append(rotation.T @ ([0, 0, depth] - shift), depth)


def _floor(heights: Float64, layer: float) -> float:
    """The middle of the lowest layer of points, or of a far fuller one a little above it."""
    low = np.percentile(heights, _FLOOR_PERCENTILES, method="nearest")
    counts = (np.abs(heights - low[:, None]) <= layer).sum(axis=1)
    floor = low[np.argmax(counts)] if counts.max() > _FULLER * counts[0] else low[0]
    for _ in range(5):
        floor = np.median(heights[np.abs(heights - floor) <= layer])
    return float(floor)
