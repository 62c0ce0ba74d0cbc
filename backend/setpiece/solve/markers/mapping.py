"""Cameras from markers alone. Each marker is a rigid square, so that even one can place a photo.

The bundle adjuster's points are free of each other, which would throw that rigidity away.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np
from scipy import sparse
from scipy.sparse.linalg import splu
from scipy.spatial.transform import Rotation

from ...camera.lens import USUAL_FOCAL, to_pixels, to_rays
from ...core.arrays import Bools, Float64, Int64
from ...core.values import Photo, Placed, Solve
from ...schema import Lens
from .detection import Markers
from .measuring import SQUARE, fitting

_LOSS_SCALE = 2.0  # pixels
_LEAST_NOISE = 0.2  # pixels, of a corner
_FOCAL_SIGMA, _EXIF_SIGMA = 0.5, 0.02  # of the focal length's logarithm, before the markers are seen
_LENS_SIGMAS = (0.03, 0.005, 0.005)  # of k1, and of the principal point in widths
_LOOSEST_FOCAL = 0.03  # its sigma afterwards; markers seen only from straight ahead leave it open
_LOOSEST_TURN = np.radians(1)  # a camera's sigma
_SAME_POSE, _RIVAL_COST = np.radians(15), 4.0  # a lone marker's other pose must be so near, or so many pixels² worse
_ON_TABLE, _ABOVE_TABLE = np.cos(np.radians(10)), 0.5  # a marker's lean, and its height in sides
_FLAT_SIGMAS = (0.01, 0.01, np.inf, np.inf, np.inf, 0.01)  # of the pose of paper on a table
_FLAT_COST = 9.0  # in variances, that laying a marker flat may add: three for each of the three unknowns that it loses
_HELD = 1e-9  # as a sigma
_SUGGESTIONS = 8  # photos that suggest the pose of a marker
_STEP = 1e-6  # of the finite differences
_ITERATIONS, _SETTLED = 30, 1e-4
_CAMERA, _MARKER, _LENS = range(3)


@dataclass(frozen=True)
class _Map:
    """Its unknowns are rows of six: a rotation vector and a shift, or what `lens` adds to a lens.

    They are NaN for a camera or a marker that is not placed yet.
    """

    unknowns: Float64  # (photos + markers + lenses, 6)
    sigmas: Float64  # the same shape: how far each may stray from `start`
    start: Float64
    lenses: dict[int, Lens]  # by their row, as they start
    seen: Markers
    rows: Int64  # (n, 3): the camera, the marker and the lens of each that is seen

    @property
    def known(self) -> Bools:
        return np.isfinite(self.unknowns[:, 0])

    def only(self, which: Bools) -> _Map:
        return replace(self, seen=self.seen.rows(which), rows=self.rows[which])

    def solved(self) -> _Map:
        return self.only(self.known[self.rows].all(axis=1))

    def lens(self, row: int, terms: Float64) -> Lens:
        lens, factor, (k1, across, down) = self.lenses[row], float(np.exp(terms[0])), terms[1:4].tolist()
        cx, cy = lens.cx + across * lens.width, lens.cy + down * lens.width
        return replace(lens, fx=lens.fx * factor, fy=lens.fy * factor, cx=cx, cy=cy, k1=lens.k1 + k1)

    def offsets(self, nudge: Float64 | None = None) -> Float64:
        """(n, 4, 2) reprojection errors, with `nudge` (3, 6) added to every camera, marker and lens."""
        nudge = np.zeros((3, 6)) if nudge is None else nudge
        own = self.unknowns[self.rows] + nudge
        local, pixels = _apply(own[:, _CAMERA], _apply(own[:, _MARKER], SQUARE)), np.empty_like(self.seen.corners)
        for row in np.unique(self.rows[:, _LENS]):
            its = self.rows[:, _LENS] == row
            pixels[its] = to_pixels(self.lens(row, self.unknowns[row] + nudge[_LENS]), local[its])
        return np.nan_to_num(pixels - self.seen.corners, nan=1e4)

    def variance(self) -> float:
        """Of a corner's place, in pixels², by what the fit leaves."""
        spare = 8 * len(self.rows) - 6 * len(np.unique(self.rows[:, [_CAMERA, _MARKER]]))
        return max(self.cost() / max(spare, 1), _LEAST_NOISE**2)

    def cost(self) -> float:
        fit = _LOSS_SCALE**2 * np.log1p((self.offsets() / _LOSS_SCALE) ** 2).sum()
        return float(fit + np.nansum(((self.unknowns - self.start) / self.sigmas) ** 2))


def placed_by_markers(photos: Sequence[Photo], seen: Markers, held: Solve | None) -> Solve:
    """`held`, in whose frame a marker's side is 1, with the photos that markers place. These have no tie points."""
    found = _begun(photos, seen, held)
    while True:
        found = _adjusted(_with_markers(found))
        if not _add_cameras(found):
            break
    found = found.solved()
    found = _adjusted(found.only(fitting(found.seen, found.offsets())))
    found = found if held or not len(found.rows) else _laid_flat(found)
    solve = held or Solve((), (), (), np.zeros((0, 3)), np.zeros((0, 3), np.uint8))
    placed, lenses = {one.photo: one for one in solve.placed}, {row: row for row in range(len(solve.lenses))}
    made, first_lens = list(solve.lenses), min(found.lenses)
    for photo, row in _sure_cameras(found).items():
        if photo not in placed:
            if (lens := lenses.setdefault(row - first_lens, len(made))) == len(made):
                made.append(found.lens(row, found.unknowns[row] * (found.sigmas[row] > _HELD)))
            turn, shift = found.unknowns[photo].reshape(2, 3)
            pose = np.column_stack([Rotation.from_rotvec(turn).as_matrix(), shift])
            placed[photo] = Placed(photo, lens, pose, None, np.zeros(0, np.int32), np.zeros((0, 2), np.float32))
    return replace(solve, lenses=tuple(made), placed=tuple(placed[photo] for photo in sorted(placed)))


def _begun(photos: Sequence[Photo], seen: Markers, held: Solve | None) -> _Map:
    """With the held cameras, or else with the photo that shares most markers."""
    numbers, marker = np.unique(seen.marker, return_inverse=True)
    lenses, poses = list(held.lenses if held else ()), {one.photo: one for one in (held.placed if held else ())}
    by_hint, lens_sigmas = {photos[photo].lens_hint: one.lens for photo, one in poses.items()}, []
    for photo in photos:
        if by_hint.setdefault(photo.lens_hint, len(lenses)) == len(lenses):
            focal = photo.focal_px or USUAL_FOCAL * float(np.hypot(photo.width, photo.height))
            lenses.append(Lens(photo.width, photo.height, focal, focal, photo.width / 2, photo.height / 2))
            lens_sigmas.append(_HELD if photo.focal_locked else _EXIF_SIGMA if photo.focal_px else _FOCAL_SIGMA)
    first_lens = len(photos) + len(numbers)
    start = np.full((first_lens + len(lenses), 6), np.nan)
    sigmas = np.full(start.shape, np.inf)
    start[first_lens:], sigmas[first_lens:] = 0, _HELD
    for row, sigma in enumerate(lens_sigmas, len(start) - len(lens_sigmas)):
        sigmas[row, :4] = sigma, *_LENS_SIGMAS
    for index, one in poses.items():
        start[index] = *Rotation.from_matrix(one.world_to_camera[:, :3]).as_rotvec(), *one.world_to_camera[:, 3]
    if not poses:
        start[np.bincount(seen.photo, np.bincount(marker)[marker] - 1).argmax()] = 0
    sigmas[: len(photos)][np.isfinite(start[: len(photos)])] = _HELD
    lens = [poses[index].lens if index in poses else by_hint[photos[index].lens_hint] for index in seen.photo]
    rows = np.column_stack([seen.photo, len(photos) + marker, first_lens + np.array(lens)])
    return _Map(start.copy(), sigmas, start, dict(enumerate(lenses, first_lens)), seen, rows)


def _apply(poses: Float64, points: Float64) -> Float64:
    """(n, 6) poses to (n, 4, 3) or (4, 3) points."""
    return points @ Rotation.from_rotvec(poses[:, :3]).as_matrix().swapaxes(1, 2) + poses[:, None, 3:]


def _after(second: Float64, first: Float64) -> Float64:
    """One (6,) pose that does what the two do."""
    turn = Rotation.from_rotvec(second[:3])
    return np.append((turn * Rotation.from_rotvec(first[:3])).as_rotvec(), turn.apply(first[3:]) + second[3:])


def _inverse(pose: Float64) -> Float64:
    return -np.append(pose[:3], Rotation.from_rotvec(-pose[:3]).apply(pose[3:]))


def _costs(found: _Map, row: int, poses: list[Float64]) -> Float64:
    """With each of the poses in that row of the unknowns."""
    there = np.arange(len(found.unknowns))[:, None] == row
    return np.array([replace(found, unknowns=np.where(there, pose, found.unknowns)).cost() for pose in poses])


def _poses_of_square(found: _Map, row: int) -> list[Float64]:
    """The two that fit one marker in one photo."""
    return _resected(found, found.rows[row, _LENS], SQUARE, found.seen.corners[row], cv2.SOLVEPNP_IPPE)


def _resected(found: _Map, lens: int, points: Float64, pixels: Float64, method: cv2.SolvePnPMethod) -> list[Float64]:
    """The poses (6,) that take points to a camera which sees them at these pixels."""
    rays = to_rays(found.lens(lens, found.unknowns[lens]), pixels.reshape(-1, 2))[0]
    flat = rays[:, :2] / rays[:, 2:].clip(1e-3)
    _, turns, shifts, _ = cv2.solvePnPGeneric(points.reshape(-1, 3), flat, np.eye(3), np.zeros(4), flags=method)
    return [pose for pose in map(np.append, turns, shifts) if np.isfinite(pose).all()]


def _with_markers(found: _Map) -> _Map:
    """Each marker at the best of the poses that its placed photos suggest, which mends one that was found flipped."""
    found = replace(found, unknowns=found.unknowns.copy())
    in_placed = found.known[found.rows[:, _CAMERA]]
    for marker in np.unique(found.rows[in_placed, _MARKER]):
        its = found.only(in_placed & (found.rows[:, _MARKER] == marker))
        poses = [found.unknowns[marker].copy()] if found.known[marker] else []
        for row in range(0, len(its.rows), 1 + len(its.rows) // _SUGGESTIONS):
            poses += [
                _after(_inverse(found.unknowns[its.rows[row, _CAMERA]]), pose) for pose in _poses_of_square(its, row)
            ]
        if poses:
            found.unknowns[marker] = poses[_costs(its, marker, poses).argmin()]
    return found


def _add_cameras(found: _Map) -> bool:
    """Those that see several placed markers, or else those that one places. Says whether there were any."""
    usable = found.known[found.rows[:, _MARKER]] & ~found.known[found.rows[:, _CAMERA]]
    counts, before = np.bincount(found.seen.photo[usable], minlength=1), found.known.sum()
    several = counts.max() > 1
    for photo in np.flatnonzero(counts > several):
        its = found.only(usable & (found.seen.photo == photo))
        marker, lens = found.unknowns[its.rows[:, _MARKER]], its.rows[0, _LENS]
        if several:
            poses = _resected(found, lens, _apply(marker, SQUARE), its.seen.corners, cv2.SOLVEPNP_SQPNP)[:1]
        else:
            poses = [_after(pose, _inverse(marker[0])) for pose in _poses_of_square(its, 0)]
        costs = _costs(its, photo, poses)
        if poses:
            turns = Rotation.from_rotvec(np.array(poses)[:, :3])
            rivals = (turns * turns[costs.argmin()].inv()).magnitude() > _SAME_POSE
            found.unknowns[photo] = (
                np.nan if (costs[rivals] < costs.min() + _RIVAL_COST).any() else poses[costs.argmin()]
            )
    return bool(found.known.sum() > before)


def _laid_flat(found: _Map) -> _Map:
    """With the markers that seem to share a table held on it, if that fits about as well. It stiffens the map."""
    cameras, (markers, views) = np.unique(found.rows[:, _CAMERA]), np.unique(found.rows[:, _MARKER], return_counts=True)
    table, unknowns = found.unknowns[anchor := markers[views.argmax()]], found.unknowns.copy()
    unknowns[cameras] = [_after(pose, table) for pose in unknowns[cameras]]
    unknowns[markers] = [_after(_inverse(table), pose) for pose in unknowns[markers]]
    normals = Rotation.from_rotvec(unknowns[markers, :3]).as_matrix()[:, 2, 2]
    flat = markers[(normals > _ON_TABLE) & (np.abs(unknowns[markers, 5]) < _ABOVE_TABLE)]
    start, sigmas = found.start.copy(), found.sigmas.copy()
    start[flat], sigmas[cameras], sigmas[flat] = 0, np.inf, _FLAT_SIGMAS
    sigmas[anchor, 2:5] = _HELD
    laid = _adjusted(replace(found, unknowns=unknowns, start=start, sigmas=sigmas))
    return laid if len(flat) > 1 and laid.cost() - found.cost() < _FLAT_COST * len(flat) * found.variance() else found


def _normal_equations(found: _Map) -> tuple[sparse.csc_array, Float64]:
    offsets, nudges = found.offsets().reshape(-1, 8), _STEP * np.eye(18).reshape(18, 3, 6)
    weights = 1 / np.hypot(1, offsets / _LOSS_SCALE)
    slopes = np.stack([(found.offsets(nudge).reshape(-1, 8) - offsets) * weights / _STEP for nudge in nudges], axis=2)
    columns = np.broadcast_to((6 * found.rows[..., None] + np.arange(6)).reshape(-1, 1, 18), slopes.shape)
    entries = slopes.ravel(), (np.arange(offsets.size).repeat(18), columns.ravel())
    jacobian, prior = sparse.csr_array(entries, (offsets.size, found.unknowns.size)), found.sigmas.ravel() ** -2.0
    gradient = jacobian.T @ (offsets * weights).ravel() + prior * np.nan_to_num(found.unknowns - found.start).ravel()
    return sparse.csc_array(jacobian.T @ jacobian + sparse.diags_array(prior + _STEP)), gradient


def _adjusted(whole: _Map) -> _Map:
    """By Levenberg-Marquardt."""
    found, damping = whole.solved(), 1e-4
    for _ in range(_ITERATIONS if len(found.rows) else 0):
        (normal, gradient), cost = _normal_equations(found), found.cost()
        step = splu(sparse.csc_array(normal + sparse.diags_array(damping * normal.diagonal()))).solve(gradient)
        trial = replace(found, unknowns=found.unknowns - step.reshape(-1, 6))
        gain = 1 - trial.cost() / max(cost, _STEP)
        found, damping = (trial, damping / 10) if gain > 0 else (found, damping * 30)
        if 0 <= gain < _SETTLED:
            break
    return replace(whole, unknowns=found.unknowns)


def _sure_cameras(found: _Map) -> dict[int, int]:
    """The photos whose turn and focal length the markers fix, with the rows of their lenses."""
    if not len(found.rows):
        return {}
    inverse, variance = splu(_normal_equations(found)[0]), found.variance()

    def sigma(row: int, terms: int) -> float:
        picked = np.eye(terms, found.unknowns.size, 6 * row)
        return float(np.sqrt(variance * np.linalg.eigvalsh(picked @ inverse.solve(picked.T))[-1]))

    lens_of = dict(found.rows[:, [_CAMERA, _LENS]].tolist())
    return {
        photo: row
        for photo, row in lens_of.items()
        if sigma(photo, 3) < _LOOSEST_TURN and sigma(row, 1) < _LOOSEST_FOCAL
    }
