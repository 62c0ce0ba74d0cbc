"""Bundle adjustment of a rig, in which any unknown of any camera can be free, held, or shared with other cameras.

That is what tells a tripod from a walk and a zoom from a fixed lens; solve/bundle.py frees whole poses and lenses only.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import spsolve
from scipy.spatial.transform import Rotation

from ..core.values import Array
from .rig import CAMERA_TERMS, LENS, PLACE, TURN, Rig, Sightings, unit

SOFTNESS = 2.5  # in expected errors: beyond it a sighting counts for less and less
GAIN = 1e-3
_RETURN_DAMPING = 1e-4
_POINTS_AT_ONCE = 256  # that were born about together, and so involve few cameras


@dataclass(frozen=True)
class Freedom:
    columns: Array  # (cameras, 14): equal numbers are one unknown, and -1 is held
    guesses: Array  # (cameras, 8) lens terms
    leeway: Array  # (8,) how far each term is expected to be from its guess
    nearness: float | None  # the points' usual one, which weakly holds them and the scale; None holds the points


def losses(rig: Rig, seen: Sightings, softness: float = SOFTNESS) -> Array:
    """Cauchy's, for each sighting."""
    return _losses(rig.linearised(seen), seen, softness)


def adjust(
    rig: Rig, seen: Sightings, freedom: Freedom, steps: int, softness: float = SOFTNESS, gain: float = GAIN
) -> Rig:
    """Levenberg-Marquardt, until a step gains less than that share of the cost."""
    if not len(seen.xy):
        return rig
    problem, damping = _Problem(seen, freedom, softness), 1e-5
    cost = problem.cost(rig, rows := rig.linearised(seen))
    for _ in range(steps):
        trial = problem.stepped(rig, rows, damping)
        new_cost = problem.cost(trial, new_rows := trial.linearised(seen))
        if new_cost > 1.001 * cost:  # a long step leaves a curved valley, and the next one returns to it
            trial = problem.stepped(trial, new_rows, max(damping, _RETURN_DAMPING))
            new_cost = problem.cost(trial, new_rows := trial.linearised(seen))
        settled = abs(cost - new_cost) < gain * cost
        if new_cost < cost:
            rig, rows, cost, damping = trial, new_rows, new_cost, max(damping / 10, 1e-9)
        else:
            damping *= 30
        if settled:
            break
    return rig


def _losses(rows: Array, seen: Sightings, softness: float) -> Array:
    return softness**2 * np.log1p((rows[:, :, -1] ** 2).sum(axis=1) * (seen.weight / softness) ** 2)


class _Problem:
    def __init__(self, seen: Sightings, freedom: Freedom, softness: float) -> None:
        self.seen, self.freedom, self.softness = seen, freedom, softness
        self.points, self.point = np.unique(seen.point, return_inverse=True)
        self.free = (freedom.columns >= 0) & np.isin(freedom.columns, freedom.columns[np.unique(seen.camera)])
        self.columns = np.zeros_like(freedom.columns)
        _, self.owners, self.columns[self.free] = np.unique(
            freedom.columns[self.free], return_index=True, return_inverse=True
        )
        self.terms = np.flatnonzero(self.free.any(axis=0))
        self.stiffness = self._of_unknowns(np.broadcast_to(freedom.leeway**-2.0, freedom.guesses.shape))

    def cost(self, rig: Rig, rows: Array) -> float:
        cost = _losses(rows, self.seen, self.softness).sum() + self.stiffness @ self._strayed(rig) ** 2
        usual = self.freedom.nearness
        return float(cost + (((rig.nearness[self.points] / usual - 1) ** 2).sum() / 16 if usual else 0))

    def stepped(self, rig: Rig, rows: Array, damping: float) -> Rig:
        seen, usual, new = self.seen, self.freedom.nearness, rig.copy()
        soft = seen.weight / np.sqrt(1 + (rows[:, :, -1] ** 2).sum(axis=1) * (seen.weight / self.softness) ** 2)
        misses = (rows[:, :, -1] * soft[:, None]).ravel()
        used = self.free[:, self.terms][seen.camera] * soft[:, None]
        by_camera = _matrix(
            rows[:, :, self.terms] * used[:, None], self.columns[:, self.terms][seen.camera], len(self.owners)
        )
        normal = by_camera.T @ by_camera
        normal += sparse.diags_array(normal.diagonal() * damping + self.stiffness + 1e-9)
        gradient = by_camera.T @ misses + self.stiffness * self._strayed(rig)
        if usual:
            by_point, roots, pull = self._whitened(rows[:, :, CAMERA_TERMS:-1] * soft[:, None, None], rig, damping)
            coupling, pull = by_point.T.tocsr() @ by_camera, pull + by_point.T @ misses
            normal, gradient = normal - _gram(coupling), gradient - coupling.T @ pull
        step = -spsolve(normal.tocsc(), gradient) if len(gradient) else gradient
        moves = np.zeros(self.free.shape)
        moves[self.free] = step[self.columns[self.free]]
        turned = np.flatnonzero(self.free[:, 0])
        if len(turned):
            new.rotations[turned] = Rotation.from_rotvec(moves[turned, TURN]).as_matrix() @ rig.rotations[turned]
        new.centres += moves[:, PLACE]
        new.lenses += moves[:, LENS:]
        if usual:
            shifts = -np.einsum("pij,pj->pi", roots, (pull + coupling @ step).reshape(-1, 3))
            aside = np.einsum("pi,pij->pj", shifts[:, :2], rig.tangents()[self.points])
            new.directions[self.points] = unit(rig.directions[self.points] + aside)
            new.nearness[self.points] += shifts[:, 2]
        return new

    def _whitened(self, slopes: Array, rig: Rig, damping: float) -> tuple[sparse.csr_array, Array, Array]:
        """Where unknowns make a point's normal matrix the identity: the Jacobian, the way back, a prior's pull."""
        usual, count = self.freedom.nearness or 1, len(self.points)
        blocks = np.empty((count, 3, 3))
        for a, b in zip(*np.tril_indices(3), strict=True):
            products = slopes[:, 0, a] * slopes[:, 0, b] + slopes[:, 1, a] * slopes[:, 1, b]
            blocks[:, a, b] = blocks[:, b, a] = np.bincount(self.point, products) * (1 + damping * (a == b))
        blocks += np.diag([1e-3, 1e-3, stiffness := 1 / (4 * usual) ** 2])
        roots = np.linalg.inv(np.linalg.cholesky(blocks)).swapaxes(1, 2)
        pull = roots[:, 2] * (stiffness * (rig.nearness[self.points] - usual))[:, None]
        return (
            _matrix(slopes @ roots[self.point], 3 * self.point[:, None] + np.arange(3), 3 * count),
            roots,
            pull.ravel(),
        )

    def _strayed(self, rig: Rig) -> Array:
        return self._of_unknowns(rig.lenses - self.freedom.guesses)

    def _of_unknowns(self, by_lens_term: Array) -> Array:
        return np.pad(by_lens_term, [(0, 0), (LENS, 0)])[self.free][self.owners]


def _matrix(values: Array, columns: Array, width: int) -> sparse.csr_array:
    """Two rows for each sighting, from (n, 2, k) values in (n, k) columns."""
    count, _, per_row = values.shape
    starts = np.arange(2 * count + 1) * per_row
    return sparse.csr_array((values.ravel(), columns.repeat(2, axis=0).ravel(), starts), (2 * count, width))


def _gram(matrix: sparse.csr_array) -> sparse.csr_array:
    """matrix.T @ matrix, as dense products over the few columns that each run of rows has."""
    total = sparse.csr_array((matrix.shape[1],) * 2)
    for start in range(0, matrix.shape[0], 3 * _POINTS_AT_ONCE):
        run = matrix[start : start + 3 * _POINTS_AT_ONCE]
        columns = np.flatnonzero(np.bincount(run.indices))
        dense = run[:, columns].toarray()
        places = columns.repeat(len(columns)), np.tile(columns, len(columns))
        total += sparse.csr_array(((dense.T @ dense).ravel(), places), total.shape)
    return total
