"""Bundle adjustment: Levenberg-Marquardt with Cauchy's loss, and a prior on each lens term that is free."""

from __future__ import annotations

from dataclasses import replace
from itertools import pairwise

import cv2
import numpy as np
from scipy.linalg import LinAlgError, cho_factor, cho_solve, cholesky, solve_triangular

from ..core.threads import each
from ..core.values import Array
from .model import Model
from .optics import FOCAL, TERMS
from .schur import JACOBIAN_SHAPE, POSE, reduce, step_points
from .tracks import Tracks

_MIN_DAMPING = 1e-9  # keeps the seven free directions of the world frame solvable
_FIRST_DAMPING = 1e-6  # models start close to their minimum
_RETURN_DAMPING = 1e-4  # enough to keep a step across a valley from also running along it
_PIECES = 4  # each sums a matrix of its own, and they are added in one order
_PIECE_SIGHTINGS = 2000  # fewer are not worth a thread
_ENTRIES_A_SIGHTING = 25  # or of a matrix, when clearing and adding it takes longer than its sightings


class Bundle:
    """The inliers of a model as a least-squares problem.

    `leeway` (lenses, 8) is how far each term is expected to be from its guess, for an error of one in a weighted
    sighting; 0 holds it. `softness` is the weighted error beyond which a sighting counts for less and less.
    `moving` limits the problem to some photos and the points that they see.
    """

    def __init__(self, model: Model, leeway: Array, softness: float, moving: Array | None = None) -> None:
        self.model, self.softness = model, softness
        if model.fixed:
            moving, leeway = model.free if moving is None else moving, leeway.copy()
            leeway[model.lens_of[list(model.fixed)]] = 0
        rows = model.inlier if moving is None else model.inlier & model.seen_by(moving)[model.tracks.track]
        self.tracks = model.tracks.rows(np.flatnonzero(rows))
        self.photos = np.flatnonzero(model.placed if moving is None else moving)
        self.depths = _subject_depths(model, self.tracks)[self.photos]
        used = np.unique(model.lens_of[self.photos])
        self.lenses = used[leeway[used].any(axis=1)]
        self.terms = int(np.flatnonzero(leeway[used].any(axis=0)).max(initial=-1)) + 1
        self.first_lens = POSE * len(self.photos)
        self.columns = np.full((len(model.placed), 2), -1)
        self.columns[self.photos, 0] = POSE * np.arange(len(self.photos))
        for index, lens in enumerate(self.lenses):
            self.columns[model.lens_of == lens, 1] = self.first_lens + self.terms * index
        allowed = leeway[self.lenses, : self.terms].ravel()
        self.stiffness = np.divide(1, allowed**2, out=np.zeros(len(allowed)), where=allowed > 0)
        self.held = self.first_lens + np.flatnonzero(allowed == 0)
        self.guesses = np.array([guess.terms for guess in model.guesses])
        self.jacobians = np.empty((len(self.tracks.track), *JACOBIAN_SHAPE))
        self.inverses = np.empty((self.tracks.count, 3, 3))

    def adjust(self, steps: int, gain: float = 1e-3) -> float:
        """Improves the model in place until a step gains less than that share of the cost, which it returns."""
        model, cost, damping = self.model, self.cost(self.model), _FIRST_DAMPING
        for _ in range(steps):
            trial, new_cost = self._stepped(model, damping)
            if cost * (1 + gain) < new_cost < np.inf:  # a long step leaves a curved valley, and the next one returns
                trial, new_cost = self._stepped(trial, max(damping, _RETURN_DAMPING))
            settled = abs(cost - new_cost) < gain * cost
            if new_cost < cost:
                model.poses, model.lenses, model.points = trial.poses, trial.lenses, trial.points
                cost, damping = new_cost, max(damping / 10, _MIN_DAMPING)
            else:
                damping *= 30
            if settled:
                break
        return cost

    def losses(self, model: Model) -> Array:
        """For each of `self.tracks`' sightings."""
        return self.softness**2 * np.log1p((model.errors(self.tracks) * self.tracks.weight / self.softness) ** 2)

    def cost(self, model: Model) -> float:
        return float(self.losses(model).sum() + self.stiffness @ self._strayed(model) ** 2)

    def lens_deviations(self) -> Array:
        """(lenses, 8) standard deviations, for an error of one in a weighted sighting; 0 for held terms."""
        root = self._root()[self.first_lens :, self.first_lens :]
        variances = (np.linalg.inv(root) ** 2).sum(axis=0) * (self.stiffness > 0)
        deviations = np.zeros((len(self.guesses), TERMS))
        deviations[self.lenses, : self.terms] = np.sqrt(variances).reshape(len(self.lenses), self.terms)
        return deviations

    def turn_deviations(self) -> Array:
        """(photos, photos) for `self.photos`: the standard deviation of the turn between two cameras, in radians.

        The diagonal has each one's turn against the world, which means something only where cameras are fixed.
        """
        root, count = self._root(), len(self.photos)
        to_world = np.zeros((len(root), count, 3))
        for index, photo in enumerate(self.photos):
            to_world[POSE * index : POSE * index + 3, index] = self.model.poses[photo, :, :3]
        spread = solve_triangular(root, to_world.reshape(len(root), -1), lower=True, check_finite=False)
        spread = spread.reshape(-1, count, 3).transpose(1, 0, 2).reshape(count, -1)
        own = (shared := spread @ spread.T).diagonal()
        return np.sqrt(np.maximum(own + own[:, None] - 2 * shared, 0) + np.diag(own))

    def _root(self, damping: float = _MIN_DAMPING) -> Array:
        """The lower Cholesky factor of the normal matrix, with no more damping than rounding errors call for."""
        try:
            return cholesky(self._normal_equations(self.model, damping)[0], True, overwrite_a=True, check_finite=False)
        except LinAlgError:
            return self._root(100 * damping)

    def _strayed(self, model: Model) -> Array:
        return (model.lenses - self.guesses)[self.lenses, : self.terms].ravel()

    def _normal_equations(self, model: Model, damping: float) -> tuple[Array, Array]:
        tracks, size = self.tracks, self.first_lens + len(self.stiffness)
        state = (model.poses, model.optics, model.points, self.columns, self.terms)
        problem = (*state, tracks.starts, tracks.photo, tracks.xy, tracks.weight, self.softness, damping)

        def piece(span: tuple[int, int]) -> tuple[Array, Array]:
            normal, gradient = np.zeros((size, size)), np.zeros(size)
            reduce(span[0], span[1], *problem, self.jacobians, self.inverses, normal, gradient)
            return normal, gradient

        count = max(1, min(_PIECES, len(tracks.track) // max(_PIECE_SIGHTINGS, size**2 // _ENTRIES_A_SIGHTING)))
        cuts = np.searchsorted(tracks.starts, np.linspace(0, len(tracks.track), count + 1)).tolist()
        pieces = each(piece, pairwise(cuts)) if count > 1 else iter([piece((0, tracks.count))])
        normal, gradient = next(pieces)
        for more_normal, more_gradient in pieces:
            normal += more_normal
            gradient += more_gradient
        diagonal = normal.diagonal() * (1 + damping) + _MIN_DAMPING
        diagonal[self.first_lens :] += self.stiffness
        gradient[self.first_lens :] += self.stiffness * self._strayed(model)
        normal += cv2.transpose(normal)
        normal[self.held], normal[:, self.held], gradient[self.held], diagonal[self.held] = 0, 0, 0, 1
        np.fill_diagonal(normal, diagonal)
        return normal.T, gradient  # the same matrix, in the order that LAPACK works in

    def _stepped(self, model: Model, damping: float) -> tuple[Model, float]:
        """One step further, and the cost there.

        With a long lens, the least certain moves are to circle the subject and to back away while zooming in. Turning
        each camera about its subject, and changing the focal length linearly, keeps both exact over long steps.
        """
        normal, gradient = self._normal_equations(model, damping)
        try:
            step = -cho_solve(cho_factor(normal, overwrite_a=True, check_finite=False), gradient, check_finite=False)
        except LinAlgError:
            return model, np.inf
        tracks, poses, lenses, points = self.tracks, model.poses.copy(), model.lenses.copy(), model.points.copy()
        moves = step[: self.first_lens].reshape(-1, POSE)
        turns = np.array([cv2.Rodrigues(move[:3])[0] for move in moves])
        poses[self.photos, 2, 3] -= self.depths
        poses[self.photos] = turns @ poses[self.photos]
        subjects = np.outer(self.depths, [0, 0, 1])
        poses[self.photos, :, 3] += subjects + np.cross(moves[:, :3], subjects) + moves[:, 3:]
        changes = np.zeros((len(self.lenses), TERMS))
        changes[:, : self.terms] = step[self.first_lens :].reshape(len(self.lenses), self.terms)
        changes[:, FOCAL] = np.log1p(changes[:, FOCAL].clip(-0.9))
        lenses[self.lenses] += changes
        step_points(self.columns, self.terms, tracks.starts, tracks.photo, self.jacobians, self.inverses, step, points)
        trial = replace(model, poses=poses, lenses=lenses, points=points)
        return trial, self.cost(trial)


def _subject_depths(model: Model, tracks: Tracks) -> Array:
    """(photos,) the harmonic mean depth of the points that each sees, which far ones do not sway."""
    axes = model.poses[tracks.photo, 2]
    depths = np.einsum("ni,ni->n", axes[:, :3], model.points[tracks.track]) + axes[:, 3]
    counts, sums = (np.bincount(tracks.photo, weights, len(model.placed)) for weights in (None, 1 / np.abs(depths)))
    return counts / np.maximum(sums, 1e-12)
