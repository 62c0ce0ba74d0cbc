"""Placing one more photo against those that are placed."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
import pycolmap

from ..core.values import Array
from .bundle import Bundle
from .graph import Graph
from .lenses import basic_leeway
from .matching import ransac
from .model import Model
from .optics import CX, CY, FOCAL, K1
from .triangulate import triangulate
from .twoview import epipolar_errors, pixel_angle, rays, relative_pose

TOLERANCE = 3.0  # working pixels, while the model grows
SOFTNESS = 1.0  # working pixels; three times SIFT's usual error
SURE_POINTS = 30  # a pose that fits so many known points, and most of those on offer, needs no second opinion
FEWEST_POINTS = 4  # the matches of two photos fix all but the distance, and four points that agree on it are no chance

_SEARCH_TOLERANCE = 6.0  # known points at the model's rim are less exact than they will be
_SURE_SHARE = 0.6  # of the known points on offer
_DOUBTFUL_SHARE = 0.5  # the same for a pose that its matches also bear out
_MATCH_SHARE = 0.8  # of its matches with placed photos; a look-alike, such as a building's other side, fits fewer
_FEWEST_MATCHES = 20  # a pair at `MIN_MATCHES` may be chance
_OWN_FOCAL_GAIN = 1.5  # times as many points must fit before a photo leaves its lens group


def place_surely(model: Model, photo: int) -> bool:
    """From known points alone, where they leave no doubt."""
    xy, points = _known(model, photo)
    alone = not (model.placed & (model.lens_of == model.lens_of[photo])).any()
    pose, focal, fitting = _absolute_pose(model, photo, xy, points, alone and not _from_exif(model, photo))
    enough = max(SURE_POINTS, _SURE_SHARE * len(xy))
    if fitting < enough and len(xy) >= SURE_POINTS and not model.locked[model.lens_of[photo]]:  # zoomed, or false EXIF
        shared = fitting
        pose, focal, fitting = _absolute_pose(model, photo, xy, points, True)
        if fitting < max(enough, _OWN_FOCAL_GAIN * shared):
            return False
        if not alone:
            model.give_own_lens(photo)
    if fitting < enough:
        return False
    model.poses[photo], model.placed[photo], model.lenses[model.lens_of[photo], FOCAL] = pose, True, focal
    return True


def place_carefully(model: Model, graph: Graph, photo: int) -> Model | None:
    """Tries several poses in full, and returns the model with the best if both points and matches bear it out."""
    xy, points = _known(model, photo)
    partners = [other for other in graph.neighbours(photo) if model.placed[other]]
    moving = np.arange(len(model.placed)) == photo
    seen, known = model.seen_by(moving), model.support > 0
    best, most = None, 0
    for pose in _proposals(model, graph, photo, partners, xy, points):
        trial = model.copy()
        trial.poses[photo], trial.placed[photo] = pose, True
        for tolerance in (3 * TOLERANCE, TOLERANCE):
            triangulate(trial, tolerance, seen)
            Bundle(trial, basic_leeway(trial, moving), SOFTNESS, moving).adjust(8, 1e-2)
        triangulate(trial, TOLERANCE, seen)
        tracks = trial.tracks
        anchors = int((trial.inlier & (tracks.photo == photo) & (known & (trial.support > 2))[tracks.track]).sum())
        fits = np.concatenate([matches_fit(trial, graph, photo, other) for other in partners])
        anchored = anchors >= max(FEWEST_POINTS, _DOUBTFUL_SHARE * len(xy))
        if anchored and fits.sum() >= max(_FEWEST_MATCHES, _MATCH_SHARE * len(fits)) and fits.sum() + anchors > most:
            best, most = trial, fits.sum() + anchors
    return best


def matches_fit(model: Model, graph: Graph, photo: int, other: int) -> Array:
    """Which matches of two placed photos agree with their cameras."""
    here, there = graph.shared(photo, other)
    errors = epipolar_errors(
        model.poses[photo], rays(model, photo, here), model.poses[other], rays(model, other, there)
    )
    return errors < TOLERANCE * pixel_angle(model, photo)


def _from_exif(model: Model, photo: int) -> bool:
    return model.guesses[model.lens_of[photo]].from_exif


def _known(model: Model, photo: int) -> tuple[Array, Array]:
    """A photo's sightings of known points, and those points."""
    rows = np.flatnonzero(model.tracks.photo == photo)
    rows = rows[model.support[model.tracks.track[rows]] > 0]
    return model.tracks.xy[rows], model.points[model.tracks.track[rows]]


def _absolute_pose(model: Model, photo: int, xy: Array, points: Array, free_focal: bool) -> tuple[Array, float, int]:
    """The pose, the lens's FOCAL term and how many points fit them."""
    lens = model.lenses[model.lens_of[photo]]
    width, height = (round(side) for side in model.guesses[model.lens_of[photo]].size)
    params = [np.exp(lens[FOCAL]), *lens[[CX, CY, K1]]]
    camera = pycolmap.Camera(model="SIMPLE_RADIAL", width=width, height=height, params=params)
    options = pycolmap.AbsolutePoseEstimationOptions()
    options.estimate_focal_length, options.ransac = free_focal, ransac(_SEARCH_TOLERANCE, 1000)
    found = pycolmap.estimate_absolute_pose(xy, points, camera, options)
    if found is None or camera.has_bogus_params(0.1, 50, np.inf):
        return np.eye(3, 4), lens[FOCAL], 0
    return found["cam_from_world"].matrix(), np.log(camera.focal_length), found["num_inliers"]


def _proposals(
    model: Model, graph: Graph, photo: int, partners: list[int], xy: Array, points: Array
) -> Iterator[Array]:
    if not partners:
        return
    pose, _, fitting = _absolute_pose(model, photo, xy, points, False)
    if fitting >= FEWEST_POINTS:
        yield pose
    for other in partners[:2]:
        here, there = graph.shared(photo, other)
        relative = relative_pose(rays(model, other, there), rays(model, photo, here), pixel_angle(model, photo))
        if relative is not None:
            pose = relative[:, :3] @ model.poses[other]
            directions, local = rays(model, photo, xy), points @ pose[:, :3].T + pose[:, 3]
            slides, misses = np.cross(directions, relative[:, 3]), np.cross(directions, local)
            pose[:, 3] += relative[:, 3] * np.median(-(slides * misses).sum(axis=1) / (slides**2).sum(axis=1))
            yield pose
