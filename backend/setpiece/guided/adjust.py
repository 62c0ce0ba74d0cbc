"""Bundle adjustment with depth maps: poses, lenses, points, and a smooth correction of each map.

Unlike `solve.bundle`, a sighting has a third row, its depth against the map, and may hold in one direction only. That
lets edges and blank walls place a camera. Points are eliminated one source photo at a time and the rest is sparse, so
time and memory grow with the number of photos.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import splu
from scipy.spatial.transform import Rotation

from ..core.kernels import kernel
from ..core.values import Array
from ..solve.optics import TERMS, linear, to_camera
from ..solve.schur import JACOBIAN_SHAPE, POSE, jacobian
from .relief import BEND_LEEWAY, BENDS, basis
from .rig import LENS_TERMS, Rig
from .search import Links

Linked = Mapping[tuple[int, int], Links]  # by source and target

SOFTNESS = 2.0  # expected errors, beyond which a miss counts for less and less
_SOURCE_ERROR = 0.1  # working pixels; a spot is where it was picked
_DEPTH_ERROR = 0.015  # what a smooth correction leaves of a model's error
_STRIDE = 0.3  # radians, or shares of the subject's distance: damps the moves that nothing else holds
_BEND = POSE + LENS_TERMS  # a camera's unknowns are its pose, its lens and its bends
_WIDTH = _BEND + BENDS


@dataclass
class Bunch:
    """The points of one source photo. Rows are sightings: first its own, one for each point, then by target."""

    cameras: list[int]
    starts: Array  # (cameras + 1,) each camera's first row
    point: Array  # (n,)
    xy: Array
    surface: Array
    roots: Array
    points: Array  # (points, 3)

    @staticmethod
    def of(rig: Rig, source: int, targets: Mapping[int, Links]) -> Bunch:
        links = Links.joined(list(targets.values()))
        _, first, point = np.unique(links.names, return_index=True, return_inverse=True)
        return Bunch(
            [source, *targets],
            np.cumsum([0, len(first), *(len(one.names) for one in targets.values())]),
            np.concatenate([np.arange(len(first)), point]),
            np.concatenate([links.here[first], links.there]),
            np.concatenate([links.here_surface[first], links.there_surface]),
            np.concatenate([np.tile(np.eye(2) / _SOURCE_ERROR, (len(first), 1, 1)), links.roots]),
            rig.lift(source, links.here[first], links.here_surface[first, 0]),
        )

    @property
    def camera(self) -> Array:
        return np.repeat(self.cameras, np.diff(self.starts))

    def rows(self, rig: Rig) -> Array:
        """(n, 3, _WIDTH + 4) in expected errors: the derivatives by camera and by point, and the miss."""
        rows, camera = np.zeros((len(self.xy), 3, _WIDTH + 4)), self.camera
        seen, lenses = self.xy.copy(), linear(rig.lenses)[rig.lens_of]
        _rows(rig.poses, lenses, camera, self.points[self.point], self.surface, self.roots, seen, rows)
        terms = basis(seen / rig.sizes[camera]) * (rows[:, 2, POSE - 1 : POSE] != 0) / _DEPTH_ERROR
        rows[:, 2, _BEND:_WIDTH] = -terms
        rows[:, 2, -1] -= np.einsum("nk,nk->n", terms, rig.bends[camera])
        return rows

    def summed(self, values: Array) -> Array:
        """Over each point's sightings."""
        count = len(self.point)
        adder = sparse.csc_matrix((np.ones(count), self.point, np.arange(count + 1)))
        return (adder @ values.reshape(count, -1)).reshape(-1, *values.shape[1:])


def adjust(rig: Rig, linked: Linked, steps: int) -> tuple[Rig, list[Bunch]]:
    """Gauss-Newton under Cauchy's loss, which starts as soft as the misses are large."""
    targets: dict[int, dict[int, Links]] = defaultdict(dict)
    for (source, target), links in sorted(linked.items()):
        if len(links.names):
            targets[source][target] = links
    bunches = [Bunch.of(rig, source, own) for source, own in targets.items()]
    if not bunches:
        return rig, []
    misses = np.concatenate([np.linalg.norm(b.rows(rig)[b.starts[1] :, :2, -1], axis=1) for b in bunches])
    for softness in np.geomspace(max(np.quantile(misses, 0.8), SOFTNESS), SOFTNESS, steps):
        blocks: dict[tuple[int, int], Array] = {}
        gradient = np.zeros((len(rig.poses), _WIDTH))
        followers = [_reduce(rig, bunch, softness, blocks, gradient) for bunch in bunches]
        step = _solve(rig, blocks, gradient)
        for bunch, (whiten, coupling, pull) in zip(bunches, followers, strict=True):
            pull = pull + bunch.summed(np.einsum("nkw,nw->nk", coupling, step[bunch.camera]))
            bunch.points -= np.einsum("nkj,nk->nj", whiten, pull)
        rig = _stepped(rig, step)
    return rig, bunches


@kernel
def _rows(
    poses: Array, lenses: Array, camera: Array, points: Array, surface: Array, roots: Array, xy: Array, rows: Array
) -> None:
    """Fills `rows` but for the bends, and moves `xy` to where the points are seen now."""
    plain, point = np.zeros(JACOBIAN_SHAPE), POSE + TERMS
    for row in range(len(camera)):
        x, y, z = to_camera(poses, camera[row], points[row, 0], points[row, 1], points[row, 2])
        if not z > 0.2 * (abs(x) + abs(y)):
            continue
        jacobian(poses, lenses, camera[row], points[row], xy[row, 0], xy[row, 1], plain)
        xy[row, 0], xy[row, 1] = xy[row, 0] + plain[0, -1], xy[row, 1] + plain[1, -1]
        has_depth = not np.isnan(surface[row, 0] + surface[row, 1] + surface[row, 2])
        for column in range(_BEND + 4):
            old, new = (column, column) if column < _BEND else (column - _BEND + point, column + BENDS)
            for axis in range(2):
                rows[row, axis, new] = roots[row, axis, 0] * plain[0, old] + roots[row, axis, 1] * plain[1, old]
            if has_depth:  # the map is a plane around the sighting, along which the point may slide
                rows[row, 2, new] = -(surface[row, 1] * plain[0, old] + surface[row, 2] * plain[1, old]) / _DEPTH_ERROR
        if has_depth:
            weight = 1 / (z * _DEPTH_ERROR)
            rows[row, 2, 0] += y * weight
            rows[row, 2, 1] -= x * weight
            rows[row, 2, POSE - 1] += weight
            for axis in range(3):
                rows[row, 2, _WIDTH + axis] += poses[camera[row], 2, axis] * weight
            rows[row, 2, -1] += (np.log(z) - surface[row, 0]) / _DEPTH_ERROR


def _reduce(
    rig: Rig, bunch: Bunch, softness: float, blocks: dict[tuple[int, int], Array], gradient: Array
) -> tuple[Array, Array, Array]:
    """Adds a bunch to the cameras' normal equations. Returns what its points need to follow their step."""
    rows, own = bunch.rows(rig), bunch.starts[1]
    squares = rows[..., -1] ** 2
    squares[:, :2] = squares[:, :2].sum(axis=1, keepdims=True) / softness**2
    squares[:, 2] /= min(softness, 3 * SOFTNESS) ** 2
    squares[:own, :2] = 0
    rows /= np.sqrt(1 + squares)[..., None]
    products = rows[..., _WIDTH:-1].swapaxes(1, 2) @ rows
    sums = bunch.summed(products[..., _WIDTH:])
    damping = np.eye(3) / (_STRIDE * np.exp(rig.bends[bunch.cameras[0], 0])) ** 2
    whiten = np.linalg.inv(np.linalg.cholesky(sums[..., :3] + damping))
    coupling, pull = whiten[bunch.point] @ products[..., :_WIDTH], np.einsum("nkj,nj->nk", whiten, sums[..., 3])
    dense = np.zeros((own, 3, len(bunch.cameras), _WIDTH))
    dense[bunch.point, :, np.repeat(np.arange(len(bunch.cameras)), np.diff(bunch.starts))] = coupling
    dense = dense.reshape(3 * own, -1)
    normal = -(dense.T @ dense).reshape(len(bunch.cameras), _WIDTH, -1, _WIDTH)
    gradient[bunch.cameras] -= (pull.ravel() @ dense).reshape(-1, _WIDTH)
    for slot, camera in enumerate(bunch.cameras):
        seen = rows[bunch.starts[slot] : bunch.starts[slot + 1]].reshape(-1, _WIDTH + 4)
        square = seen.T @ seen
        normal[slot, :, slot] += square[:_WIDTH, :_WIDTH]
        gradient[camera] += square[:_WIDTH, -1]
        for other_slot, other in enumerate(bunch.cameras):
            blocks[camera, other] = normal[slot, :, other_slot] + blocks.get((camera, other), 0)
    return whiten, coupling.astype(np.float32), pull


def _solve(rig: Rig, blocks: dict[tuple[int, int], Array], gradient: Array) -> Array:
    """(cameras, _WIDTH) the step. Cameras that share a lens share its unknowns, and what is held has none."""
    pairs = sorted(blocks)
    cameras, (rows, columns) = np.unique(pairs), np.searchsorted(np.unique(pairs), pairs).T
    starts = np.searchsorted(rows, np.arange(len(cameras) + 1))
    normal = sparse.bsr_matrix((np.array([blocks[pair] for pair in pairs]), columns, starts))
    lens_of = rig.lens_of[cameras]
    leeway, strayed = np.full((len(cameras), _WIDTH), _STRIDE), np.zeros((len(cameras), _WIDTH))
    leeway[:, 3:POSE] *= np.exp(rig.bends[cameras, :1])
    leeway[rig.held[cameras]] = 0
    leeway[:, POSE:_BEND], leeway[:, _BEND + 1 :] = rig.lens_leeway[lens_of], BEND_LEEWAY[1:]
    strayed[:, POSE:_BEND] = (rig.lenses[:, :LENS_TERMS] - rig.lens_guesses)[lens_of]
    strayed[:, _BEND + 1 :] = rig.bends[cameras, 1:]
    names = np.arange(leeway.size).reshape(leeway.shape)
    names[:, POSE:_BEND] = leeway.size + LENS_TERMS * lens_of[:, None] + np.arange(LENS_TERMS)
    free = np.flatnonzero(leeway)
    _, first, unknown = np.unique(names.flat[free], return_index=True, return_inverse=True)
    spread = sparse.csr_matrix((leeway.flat[free], (free, unknown)), (leeway.size, len(first)))
    system = spread.T @ normal.tocsr() @ spread + sparse.identity(len(first))
    pull = spread.T @ gradient[cameras].ravel() + strayed.flat[free[first]] / leeway.flat[free[first]]
    factor = splu(system.tocsc(), "MMD_AT_PLUS_A", diag_pivot_thresh=0, options={"SymmetricMode": True})
    step = np.zeros_like(gradient)
    step[cameras] = -(spread @ factor.solve(pull)).reshape(leeway.shape)
    return step


def _stepped(rig: Rig, step: Array) -> Rig:
    poses, lenses = Rotation.from_rotvec(step[:, :3]).as_matrix() @ rig.poses, rig.lenses.copy()
    poses[:, :, 3] += step[:, 3:POSE]
    moved = step[:, POSE:_BEND].any(axis=1)
    lenses[rig.lens_of[moved], :LENS_TERMS] += step[moved, POSE:_BEND].clip(-0.1, 0.1)
    return replace(rig, poses=poses, lenses=lenses, bends=rig.bends + step[:, _BEND:])
