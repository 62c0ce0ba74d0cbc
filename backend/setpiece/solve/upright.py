"""The frame of a solve: Z up, the floor near Z = 0, the subject over the origin and a few units from the cameras."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import cv2
import numpy as np
from scipy.spatial import KDTree

from ..camera.lens import to_rays
from ..camera.view import centres_of
from ..core.arrays import Float32, Float64, unit
from ..core.planes import dominant_plane
from ..core.threads import each
from ..core.values import Photo, Placed, Solve
from ..ingest.photos import read_pixels
from ..pretrained.similarity import Similarity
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
_SOME_LINES, _PLAIN_LINES = 0.07, 0.15  # of all line length: more than chance gives, and far more
_FALL = np.radians(5)  # of a street or a yard, which vertical edges tell from level ground
_SENSOR_ERROR = np.radians(5)  # a hand that moves adds its own acceleration to gravity
_AGREEING = 0.7  # of the photos that measured a vertical
_SQUARE = 0.17  # the cosine between directions that are within ten degrees of a right angle
_GROUND_WEIGHT = 0.2  # outweighs the habit for a camera that looks down by up to 70 degrees; steeper may be a wall
_WALL_LINES = 0.6  # the most that lines count for a wall against a floor; the cameras' roll can outweigh it
_GROUND_POINTS = 2000
_AMPLE_LINES = 2500  # pixels in a photo; a building or a room has more
_CLIMB_WEIGHT = 0.5  # a camera travels along the ground more often than up a wall
_SWAY = 0.1  # of the points' distance; less travel has no direction to speak of
_ONE_SPOT = 1e-3  # of that distance, which is then made up
_FLOOR_PERCENTILES = np.arange(2, 16)  # of the tie points' heights; the lowest are strays and reflections
_FULLER = 2.5
_FLOOR_LAYER = 0.02  # half the thickness of a floor's points, in subject distances


def stand_upright(photos: Sequence[Photo], solve: Solve) -> Solve:
    rotations = np.array([placed.world_to_camera[:, :3] for placed in solve.placed])
    some = solve.placed[:: -(-len(rotations) // _LINE_PHOTOS)]
    lines = np.concatenate(list(each(lambda p: _line_planes(photos[p.photo], solve.lenses[p.lens], p), some)))
    readings = [placed.world_to_camera[:, :3].T @ own for placed in solve.placed if (own := photos[placed.photo].up)]
    up, gravity = find_up(rotations, lines), _agreed(np.reshape(readings, (-1, 3)))
    return stand_on(_or_ground(up, solve, lines) if gravity is None else _or_gravity(up, gravity, lines), solve)


def stand_on(up: Float64, solve: Solve) -> Solve:
    """`stand_upright` for a vertical that is known."""
    return moved(solve, standing(up, solve))


def standing(up: Float64, solve: Solve) -> Similarity:
    """What `stand_on` does to a solve."""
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
    return Similarity(scale, rotation, -scale * origin)


def moved(solve: Solve, change: Similarity) -> Solve:
    placed = tuple(replace(one, world_to_camera=change.moved(one.world_to_camera)) for one in solve.placed)
    return replace(solve, placed=placed, points=change.scale * solve.points @ change.rotation.T + change.shift)


def find_up(rotations: Float64, lines: Float64) -> Float64:
    """The vertical, from (n, 3, 3) world-to-camera rotations and (m, 4) lines as their planes' normals and lengths."""
    up, reach = unit(_habit(rotations)), 1.0
    for steps in (51, 21, 21):
        candidates = _around(up, reach, steps)
        slack = max(_LINE_SLACK, reach / steps)  # or a coarse grid would step over the peak
        up = candidates[np.argmax(_as_held(candidates, rotations) + _LINE_WEIGHT * _along(candidates, lines, slack))]
        reach *= 3 / (steps - 1)
    return up


def _or_gravity(up: Float64, gravity: Float64, lines: Float64) -> Float64:
    """Plain lines are more exact than a sensor, and can refute it. Those square to it are level ones, as on a floor."""
    on_up, on_gravity = _along(np.array([up, gravity]), lines, _LINE_SLACK)
    agree, askew = up @ gravity > np.cos(_SENSOR_ERROR), _SQUARE < up @ gravity < np.cos(2 * _SENSOR_ERROR)
    return up if on_up > max(_PLAIN_LINES, on_gravity) and (agree or askew) else gravity


def _or_ground(up: Float64, solve: Solve, lines: Float64) -> Float64:
    """The normal of a plane that holds most tie points, if that is likelier to be the ground than a wall or a slope."""
    poses = np.array([placed.world_to_camera for placed in solve.placed])
    centres, points = centres_of(poses), solve.points[:: 1 + len(solve.points) // _GROUND_POINTS]
    distance = float(np.median(KDTree(centres).query(points)[0]))
    if (travel := centres.var(axis=0).sum()) < (_ONE_SPOT * distance) ** 2:
        return up
    plane = dominant_plane(points, centres.mean(axis=0), distance)
    if not plane or ((centres - plane.centre) @ plane.normal <= 0).any():
        return up
    both = np.array([up, plane.normal])
    climb = (centres @ both.T).var(axis=0) / max(travel, (_SWAY * distance) ** 2)
    as_it_is, as_ground = _as_held(both, poses[:, :, :3]) - _CLIMB_WEIGHT * climb
    plenty = min(1, lines[:, 3].sum() / min(len(poses), _LINE_PHOTOS) / _AMPLE_LINES)
    on_up, on_normal = plenty * _along(both, lines, _LINE_SLACK)
    if on_up > _SOME_LINES and up @ plane.normal > np.cos(_FALL):
        return up
    by_lines = _LINE_WEIGHT * float(on_up - on_normal)
    if abs(up @ plane.normal) < _SQUARE:  # the lines then lie in the plane, and floors have such lines as walls do
        by_lines = min(by_lines, _WALL_LINES)
    return plane.normal if as_ground + _GROUND_WEIGHT > as_it_is + by_lines else up


def _habit(rotations: Float64) -> Float64:
    return -(rotations[:, 1] + _LOOK_DOWN * rotations[:, 2]).mean(axis=0)


def _as_held(ups: Float64, rotations: Float64) -> Float64:
    """How well each of (n, 3) verticals fits the way in which people hold a camera."""
    level = np.mean(1 / (1 + (ups @ rotations[:, 0].T / _ROLL_SLACK) ** 2), axis=1)
    return level + _PITCH_WEIGHT * ups @ _habit(rotations)


def _along(ups: Float64, lines: Float64, slack: float) -> Float32:
    """The share of the lines' length that runs along each of (n, 3) verticals."""
    off = (ups.astype(np.float32) @ (lines[:, :3].T / slack).astype(np.float32)) ** 2
    return np.maximum(1 - off / 2, 0) @ (lines[:, 3] / max(lines[:, 3].sum(), 1)).astype(np.float32)


def _agreed(readings: Float64) -> Float64 | None:
    """The mean of the (n, 3) verticals that agree, if most do. Wrong ones turn with their cameras, and so scatter."""
    alike = readings @ readings.T > np.cos(_SENSOR_ERROR)
    if alike.sum(axis=1).max(initial=0) < max(2, _AGREEING * len(readings)):
        return None
    return unit(readings[alike[alike.sum(axis=1).argmax()]].mean(axis=0))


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
    off_axis = np.arctan2(np.linalg.norm(local[:, :2], axis=1), local[:, 2])
    depth = np.median(np.abs(local[off_axis <= np.quantile(off_axis, 0.25), 2]))
    return np.append(rotation.T @ ([0, 0, depth] - shift), depth)


def _floor(heights: Float64, layer: float) -> float:
    """The middle of the lowest layer of points, or of a far fuller one a little above it."""
    low = np.percentile(heights, _FLOOR_PERCENTILES, method="nearest")
    counts = (np.abs(heights - low[:, None]) <= layer).sum(axis=1)
    floor = low[np.argmax(counts)] if counts.max() > _FULLER * counts[0] else low[0]
    for _ in range(5):
        floor = np.median(heights[np.abs(heights - floor) <= layer])
    return float(floor)
