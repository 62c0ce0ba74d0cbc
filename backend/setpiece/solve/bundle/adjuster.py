"""Bundle adjustment: Levenberg-Marquardt over any residuals, with the points eliminated."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from itertools import pairwise

import numpy as np
from scipy.linalg import LinAlgError, cho_factor, cho_solve, cho_solve_banded, cholesky_banded

from ...core.arrays import Float64, Ints
from ...core.threads import each
from .layout import lay_out
from .prior import Prior
from .reconstruction import WORTH_A_THREAD, Reconstruction
from .residual import BY_CAMERA, Residual
from .schur import TINY, point_steps, reduce
from .unknowns import Unknowns, stepped

GAIN = 1e-3  # of the cost; a step that gains less is the last
_LEAST_DAMPING = 1e-9  # keeps the seven free directions of the world frame solvable
_FIRST_DAMPING = 1e-6  # reconstructions start close to their minimum
_RETURN_DAMPING = 1e-4  # enough to keep a step across a valley from also running along it
_EASING, _TIGHTENING = 3, 6  # after a good step and a bad one; larger factors jump over the damping that suits a valley
_PIECES = 4  # each sums a matrix of its own, and they are added in one order
_ENTRIES_A_ROW = 12  # of that matrix, beyond which clearing and adding it takes longer than the piece's rows


class Adjuster:
    """Changes a reconstruction in place. Only the cameras and points that the residuals name take part."""

    def __init__(self, reconstruction: Reconstruction, residuals: Sequence[Residual], unknowns: Unknowns) -> None:
        self.reconstruction, self._pivots, names = reconstruction, unknowns.pivots, unknowns.names
        named = np.zeros(len(names) + 1, np.bool_)  # the last stands for no camera
        named[np.concatenate([one.camera for one in residuals])] = True
        cameras = np.flatnonzero(named[:-1])
        self._residuals = [*residuals, Prior.on_cameras(unknowns, cameras)]
        camera = np.concatenate([one.camera.repeat(one.size) for one in self._residuals])
        point = np.concatenate([one.point.repeat(one.size) for one in self._residuals])
        point = point if unknowns.points else np.full_like(point, -1)
        self._slots = np.flatnonzero((names[cameras] >= 0).any(axis=0))
        own_names = names[cameras][:, self._slots]
        self._layout = layout = lay_out(own_names, np.append(named[:-1].cumsum() - 1, -1)[camera], point)
        numbers = np.full(names.max() + 2, -1)
        numbers[own_names] = layout.unknown[:-1]
        self._unknown = numbers[names]  # also for cameras that take no part, but share an unknown
        self._points = point[layout.rows[layout.starts[1:-1]]]
        self._jacobian = np.empty((len(point), BY_CAMERA + len(self._slots)), np.float32)
        self._inverses = np.empty((len(layout.starts) - 1, 3, 3))

    def adjust(self, steps: int, gain: float = GAIN) -> float:
        """Until a step gains less than that share of the cost, which it returns."""
        cost, damping = self._cost(self.reconstruction), _FIRST_DAMPING
        for _ in range(steps if cost else 0):
            trial, promised = self._stepped(self.reconstruction, damping)
            if cost * (1 + gain) < (new_cost := self._cost(trial)) and trial:
                # A long step leaves a curved valley, and the next one returns.
                new_cost = self._cost(trial := self._stepped(trial, max(damping, _RETURN_DAMPING))[0])
            settled = max(abs(cost - new_cost), promised) < gain * cost  # an overshoot can land as high as it started
            if new_cost < cost:
                vars(self.reconstruction).update(vars(trial))
                cost, damping = new_cost, max(damping / _EASING, _LEAST_DAMPING)
            else:
                damping *= _TIGHTENING
            if settled:
                break
        return cost

    def step(self) -> None:
        """One of Gauss-Newton, whatever it gains. Priors must keep it short."""
        vars(self.reconstruction).update(
            vars(self._stepped(self.reconstruction, _LEAST_DAMPING)[0] or self.reconstruction)
        )

    def covariance(self, cameras: Ints, slots: Ints, damping: float = _LEAST_DAMPING) -> Float64:
        """(cameras, slots, cameras, slots), for an error of one in each residual; 0 for what is held."""
        try:
            solve, gradient = self._factorised(self.reconstruction, damping)
        except LinAlgError:  # no more damping than rounding errors call for
            return self.covariance(cameras, slots, 100 * damping)
        picks = np.arange(len(gradient))[:, None] == (wanted := self._unknown[cameras][:, slots]).ravel()
        return np.pad(solve(picks.astype(float)), [(0, 1), (0, 0)])[wanted].reshape(wanted.shape * 2)

    def _cost(self, state: Reconstruction | None) -> float:
        return sum(float(one.losses(state).sum()) for one in self._residuals) if state else np.inf

    def _stepped(self, state: Reconstruction, damping: float) -> tuple[Reconstruction | None, float]:
        """And what the linear model promises that the cameras' step gains."""
        try:
            solve, gradient = self._factorised(state, damping)
        except LinAlgError:
            return None, np.inf
        step = np.append(-solve(gradient), 0)  # what is held has the number -1
        shifts = point_steps(self._layout, self._jacobian, self._inverses, step[self._layout.unknown])
        return stepped(state, step[self._unknown], self._points, shifts, self._pivots), -gradient @ step[:-1]

    def _factorised(self, state: Reconstruction, damping: float) -> tuple[Callable[[Float64], Float64], Float64]:
        """What solves the cameras' normal equations, and their gradient."""
        normal, gradient = self._reduced(state, damping)
        own, width = self._layout.own, self._layout.band
        band, border, corner = normal[:own, :width].T, normal[:own, width:], normal[own:, width:]
        band[0] += band[0] * damping + TINY
        corner += np.diag(corner.diagonal() * damping + TINY)
        root = cholesky_banded(band, lower=True, check_finite=False), True
        followers = cho_solve_banded(root, border, check_finite=False)
        shared_root = cho_factor(corner - border.T @ followers, check_finite=False)

        def solve(right: Float64) -> Float64:
            shared = cho_solve(shared_root, right[own:] - followers.T @ right[:own], check_finite=False)
            return np.concatenate(
                [cho_solve_banded(root, right[:own], check_finite=False) - followers @ shared, shared]
            )

        return solve, gradient

    def _reduced(self, state: Reconstruction, damping: float) -> tuple[Float64, Float64]:
        layout, jacobian, at = self._layout, self._jacobian, 0
        columns = np.concatenate([np.arange(BY_CAMERA), BY_CAMERA + self._slots])
        for one in self._residuals:
            rows = jacobian[at : (at := at + len(one.camera) * one.size)]
            one.linearise(state, columns, rows.reshape(-1, one.size, len(columns)))
        entries = (layout.own + layout.shared) * (layout.band + layout.shared)
        count = max(1, min(_PIECES, len(jacobian) // max(WORTH_A_THREAD, entries // _ENTRIES_A_ROW)))
        cuts = [*layout.starts.searchsorted(np.arange(count) * len(jacobian) // count).tolist(), len(layout.starts) - 1]
        apply = each if count > 1 else map
        pieces = apply(lambda span: reduce(span[0], span[1], layout, jacobian, damping, self._inverses), pairwise(cuts))
        normal, gradient = next(pieces)
        for more_normal, more_gradient in pieces:
            normal += more_normal
            gradient += more_gradient
        return normal, gradient
