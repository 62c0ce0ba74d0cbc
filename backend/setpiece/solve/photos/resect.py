"""Placing one more photo against those that are placed."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pycolmap
from scipy.linalg import rq

from ...camera.intrinsics import CX, CY, FOCAL, centred
from ...core.arrays import Bools, Float64
from ..bundle.reconstruction import Reconstruction
from ..features.graph import Graph
from ..features.matching import ransac
from .adjusting import adjuster
from .triangulate import triangulate
from .twoview import epipolar_errors, pixel_angle, relative_pose

TOLERANCE = 3.0  # working pixels, while the model grows
SURE_POINTS = 30  # a pose that fits so many known points, and most of those on offer, needs no second opinion
FEWEST_POINTS = 4  # the matches of two photos fix all but the distance, and four points that agree on it are no chance

_SEARCH_TOLERANCE = 6.0  # known points at the model's rim are less exact than they will be
_SURE_SHARE = 0.6  # of the known points on offer
_DOUBTFUL_SHARE = 0.5  # the same for a pose that its matches also bear out
_MATCH_SHARE = 0.8  # of its matches with placed photos; a look-alike, such as a building's other side, fits fewer
_FEWEST_MATCHES = 20  # a pair at `MIN_MATCHES` may be chance
_LINEAR_ERROR = 0.8  # of a photo's median error, the most that a linear solution may leave
_OWN_FOCAL_GAIN = 1.5  # times as many points must fit before a photo leaves its lens group


def place_surely(recon: Reconstruction, photo: int) -> bool:
    """From known points alone, where they leave no doubt."""
    xy, points = _known(recon, photo)
    alone = not (recon.placed & (recon.lens_of == recon.lens_of[photo])).any()
    pose, focal, fitting = _absolute_pose(recon, photo, xy, points, alone and not _from_exif(recon, photo))
    enough = max(SURE_POINTS, _SURE_SHARE * len(xy))
    if fitting < enough and len(xy) >= SURE_POINTS and not recon.locked[recon.lens_of[photo]]:  # zoomed, or false EXIF
        shared = fitting
        pose, focal, fitting = _absolute_pose(recon, photo, xy, points, True)
        if fitting < max(enough, _OWN_FOCAL_GAIN * shared):
            return False
        if not alone:
            recon.give_own_lens(photo)
    if fitting < enough:
        return False
    recon.poses[photo], recon.placed[photo], recon.lenses[recon.lens_of[photo], FOCAL] = pose, True, focal
    return True


def place_carefully(recon: Reconstruction, graph: Graph, photo: int) -> Reconstruction | None:
    """Tries several poses in full, and returns the model with the best if both points and matches bear it out."""
    xy, points = _known(recon, photo)
    partners = [other for other in graph.neighbours(photo) if recon.placed[other]]
    moving = np.arange(len(recon.placed)) == photo
    seen, known = recon.tracks.seen_by(moving), recon.support > 0
    best, most = None, 0
    for pose in _proposals(recon, graph, photo, partners, xy, points):
        trial = recon.copy()
        trial.poses[photo], trial.placed[photo] = pose, True
        for tolerance in (3 * TOLERANCE, TOLERANCE):
            triangulate(trial, tolerance, seen)
            adjuster(trial, moving=moving).adjust(8, 1e-2)
        triangulate(trial, TOLERANCE, seen)
        rows = trial.tracks.of_camera(photo)
        anchors = int((trial.inlier[rows] & (known & (trial.support > 2))[trial.tracks.point[rows]]).sum())
        fits = np.concatenate([matches_fit(trial, graph, photo, other) for other in partners])
        anchored = anchors >= max(FEWEST_POINTS, _DOUBTFUL_SHARE * len(xy))
        if anchored and fits.sum() >= max(_FEWEST_MATCHES, _MATCH_SHARE * len(fits)) and fits.sum() + anchors > most:
            best, most = trial, fits.sum() + anchors
    return best


def resect_linearly(recon: Reconstruction, photo: int) -> None:
    """Gives a photo that has a lens to itself the pose and lens of a direct linear transform, if they fit far better.

    The wrong distortion can stand in for a crop well enough that no adjustment finds the way out.
    """
    rows = recon.tracks.of_camera(photo)
    if len(seen := recon.tracks.rows(rows[recon.inlier[rows]])) < SURE_POINTS or recon.is_wide[photo]:
        return
    middle, size = np.median(recon.points[seen.point], axis=0), recon.sizes[photo].max()
    points = np.column_stack([recon.points[seen.point] - middle, np.ones(len(seen))])
    equations = np.einsum("nab,nc->nabc", np.dstack([np.tile(np.eye(2), (len(seen), 1, 1)), -seen.xy / size]), points)
    equations, weights = equations.reshape(-1, 12), np.ones((2 * len(seen), 1))
    for _ in range(4):  # each time with less weight on what fits badly
        projection = np.linalg.eigh((equations * weights).T @ equations)[1][:, 0]
        misses = (equations @ projection)[:, None] ** 2
        weights = 1 / (misses + np.median(misses) + 1e-30)
    projection = projection.reshape(3, 4) * np.sign(np.linalg.det(projection.reshape(3, 4)[:, :3]))
    calibration, rotation = rq(projection[:, :3])
    calibration, rotation = calibration * (signs := np.sign(calibration.diagonal())), rotation * signs[:, None]
    if not calibration.diagonal().min() > 0:
        return
    (fx, _, cx), (_, fy, cy), _ = calibration / calibration[2, 2] * size
    trial = replace(recon, poses=recon.poses.copy(), lenses=recon.lenses.copy())
    trial.lenses[recon.lens_of[photo]] = centred(np.sqrt(fx * fy), 2 * cx, 2 * cy)
    trial.pose(np.array([photo]), rotation, middle - np.linalg.solve(projection[:, :3], projection[:, 3]))
    if np.median(trial.errors(seen)) < _LINEAR_ERROR * np.median(recon.errors(seen)):
        recon.poses, recon.lenses = trial.poses, trial.lenses


def matches_fit(recon: Reconstruction, graph: Graph, photo: int, other: int) -> Bools:
    """Which matches of two placed photos agree with their cameras."""
    here, there = graph.shared(photo, other)
    errors = epipolar_errors(recon.poses[photo], recon.rays(photo, here), recon.poses[other], recon.rays(other, there))
    return errors < TOLERANCE * pixel_angle(recon, photo)


def _from_exif(recon: Reconstruction, photo: int) -> bool:
    return recon.priors[recon.lens_of[photo]].from_exif


def _known(recon: Reconstruction, photo: int) -> tuple[Float64, Float64]:
    """A photo's observations of known points, and those points."""
    rows = recon.tracks.of_camera(photo)
    rows = rows[recon.support[recon.tracks.point[rows]] > 0]
    return recon.tracks.xy[rows], recon.points[recon.tracks.point[rows]]


def _absolute_pose(
    recon: Reconstruction, photo: int, xy: Float64, points: Float64, free_focal: bool
) -> tuple[Float64, float, int]:
    """The pose, the lens's FOCAL term and how many points fit them."""
    lens = recon.lenses[recon.lens_of[photo]]
    width, height = (round(side) for side in recon.priors[recon.lens_of[photo]].size)
    focal, centre, rays = np.exp(lens[FOCAL]), lens[[CX, CY]], recon.rays(photo, xy)
    camera = pycolmap.Camera(model="SIMPLE_PINHOLE", width=width, height=height, params=[focal, *centre])
    options = pycolmap.AbsolutePoseEstimationOptions()
    options.ransac = ransac(_SEARCH_TOLERANCE, 1000)
    if wide := recon.is_wide[photo]:  # a sphere has a pixel for each of its rays
        width, height = round(2 * np.pi * focal), round(np.pi * focal)
        camera = pycolmap.Camera(model="EQUIRECTANGULAR", width=width, height=height, params=[width, height])
        xy = np.asarray(camera.img_from_cam(rays))
    else:
        ahead, options.estimate_focal_length = rays[:, 2] > 0, free_focal
        xy, points = rays[ahead, :2] / rays[ahead, 2:] * focal + centre, points[ahead]
    found = pycolmap.estimate_absolute_pose(xy, points, camera, options)
    if found is None or (not wide and camera.has_bogus_params(0.1, 50, np.inf)):
        return np.eye(3, 4), lens[FOCAL], 0
    return found["cam_from_world"].matrix(), lens[FOCAL] if wide else np.log(camera.focal_length), found["num_inliers"]


def _proposals(
    recon: Reconstruction, graph: Graph, photo: int, partners: list[int], xy: Float64, points: Float64
) -> Iterator[Float64]:
    if not partners:
        return
    pose, _, fitting = _absolute_pose(recon, photo, xy, points, False)
    if fitting >= FEWEST_POINTS:
        yield pose
    for other in partners[:2]:
        here, there = graph.shared(photo, other)
        relative = relative_pose(recon.rays(other, there), recon.rays(photo, here), pixel_angle(recon, photo))
        if relative is not None:
            pose = relative[:, :3] @ recon.poses[other]
            directions, local = recon.rays(photo, xy), points @ pose[:, :3].T + pose[:, 3]
            slides, misses = np.cross(directions, relative[:, 3]), np.cross(directions, local)
            pose[:, 3] += relative[:, 3] * np.median(-(slides * misses).sum(axis=1) / (slides**2).sum(axis=1))
            yield pose
