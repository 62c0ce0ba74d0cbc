"""What an adjustment may change, and how a step changes it.

A camera's unknowns have numbered slots: a turn in its own axes, its centre, its lens, and its depth map's corrections.
A point has three: its position, or two turns of its direction and its inverse depth.
"""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
from scipy.spatial.transform import Rotation

from ...camera.intrinsics import FOCAL, PARAMETERS
from ...camera.view import centres_of
from ...core.arrays import Float64, Int64, Ints, unit
from .reconstruction import Reconstruction

TURN, CENTRE, POSE = slice(0, 3), slice(3, 6), slice(0, 6)
LENS = slice(6, 6 + PARAMETERS)
CORRECTIONS = slice(LENS.stop, None)
FREE = np.inf


@dataclass
class Unknowns:
    sigmas: Float64  # (cameras, slots) of each one's prior. 0 holds it, and FREE has no prior
    means: Float64  # (cameras, slots) of the priors. NaN is wherever it stands, which only limits each step
    groups: Int64  # (cameras, slots): cameras with one number in a slot share that unknown
    points: bool = True  # whether they move
    pivots: Float64 | None = None  # (cameras,) the depth of the spot that each turns about, if not its centre

    @staticmethod
    def none(reconstruction: Reconstruction) -> Unknowns:
        """Every camera is held. Once they are set free, cameras share their lenses, whose means are their priors'."""
        lens_of = reconstruction.lens_of
        shape = len(lens_of), LENS.stop + reconstruction.corrections.shape[1]
        means, groups = np.full(shape, np.nan), np.indices(shape)[0]
        means[:, LENS] = np.array([prior.intrinsics for prior in reconstruction.priors])[lens_of, :PARAMETERS]
        groups[:, LENS] = lens_of[:, None]
        return Unknowns(np.zeros(shape), means, groups)

    @property
    def names(self) -> Int64:
        """(cameras, slots) one number for each unknown; -1 for what is held."""
        return np.where(self.sigmas > 0, self.groups * self.groups.shape[1] + np.arange(self.groups.shape[1]), -1)


def camera_values(reconstruction: Reconstruction, cameras: Ints) -> Float64:
    """(n, slots). A turn counts from where its camera stands."""
    centres, lenses = centres_of(reconstruction.poses[cameras]), reconstruction.lenses[reconstruction.lens_of[cameras]]
    return np.hstack([0 * centres, centres, lenses[:, :PARAMETERS], reconstruction.corrections[cameras]])


def point_values(reconstruction: Reconstruction, points: Ints) -> Float64:
    """(n, 3). A direction's turns count from where it stands."""
    if len(reconstruction.anchors):
        return np.outer(reconstruction.inverse_depths[points], [0, 0, 1])
    return reconstruction.points[points]


def stepped(
    old: Reconstruction, moves: Float64, points: Ints, shifts: Float64, pivots: Float64 | None = None
) -> Reconstruction:
    """After the cameras' (cameras, slots) `moves`, and the (n, 3) `shifts` of some points.

    With a long lens, the least certain moves are to circle the subject and to back away while zooming in. Turning each
    camera about its subject, and changing the focal length linearly, keeps both exact over long steps.
    """
    new = replace(old, poses=old.poses.copy(), lenses=old.lenses.copy(), points=old.points.copy())
    if len(posed := np.flatnonzero(moves[:, POSE].any(axis=1))):
        before, turns = old.rotations[posed], moves[posed, TURN]
        after, centres = Rotation.from_rotvec(turns).as_matrix() @ before, centres_of(old.poses[posed])
        if pivots is not None:  # the pivot moves in the camera's axes as the linear step has it
            pivot = np.outer(pivots[posed], [0, 0, 1])
            seen = pivot + np.cross(turns, pivot) - np.einsum("nij,nj->ni", before, moves[posed, CENTRE])
            centres += pivots[posed, None] * before[:, 2] - np.einsum("nij,ni->nj", after, seen)
        new.pose(posed, after, centres if pivots is not None else centres + moves[posed, CENTRE])
    changes = moves[changed := np.flatnonzero(moves[:, LENS].any(axis=1)), LENS]
    if pivots is not None:
        changes[:, FOCAL] = np.log1p(changes[:, FOCAL].clip(-0.9))
    new.lenses[old.lens_of[changed], :PARAMETERS] += changes
    new.corrections = old.corrections + moves[:, CORRECTIONS]
    if len(old.anchors) and len(points):
        new.points[points] = unit(old.points[points] + np.einsum("pi,pij->pj", shifts[:, :2], old.tangents[points]))
        new.inverse_depths = old.inverse_depths + np.bincount(points, shifts[:, 2], len(old.anchors))
    else:
        new.points[points] += shifts
    return new
