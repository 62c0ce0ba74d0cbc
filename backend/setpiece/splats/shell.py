"""The distant shell: a sphere of large splats for what the photos show and depth cannot place."""

from __future__ import annotations

from collections.abc import Sequence

import cv2
import numpy as np
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

from ..camera.view import resize
from ..core.arrays import Float32, Float64
from ..core.threads import each
from ..core.values import Splats
from .loss import BACKGROUND, IGNORED
from .render import Render, grey_table
from .table import DC
from .targets import Target

DISTANCE = 3.0  # times the reach of the splats and the cameras: far enough to shift little from photo to photo
PIXELS = 20_000
_BLEED_STEPS = 60
_LAYERING = 6  # how much farther a colour bleeds sideways than up or down: sky, scenery and ground lie in bands
RIM = 0.12  # radians by which it reaches past the photos' frames, so that a view beside them shows no black


def _directions(count: int) -> Float64:
    """Evenly spread over the sphere, along a golden-angle spiral."""
    height, turn = 1 - (2 * np.arange(count) + 1) / count, np.arange(count) * np.pi * (3 - 5**0.5)
    return np.column_stack([np.sqrt(1 - height**2) * np.cos(turn), np.sqrt(1 - height**2) * np.sin(turn), height])


def _sample(farness: Float32, target: Target, points: Float64) -> Float64:
    """(n, 4): a photo's weighted colour towards each point, and the weight. Background counts most, then distance."""
    level = target.levels[-1]
    view, kinds = level.view.within(PIXELS), level.planes[3]
    distance, _, _, clear = Render(farness, view).image
    *channels, background, ignored = (
        resize(plane.astype(np.float32), view.width, view.height)
        for plane in (*level.planes[:3], kinds == BACKGROUND, kinds == IGNORED)
    )
    weight = (0.1 * distance**10 + (2 * clear - 1).clip(0) * (0.01 + 3 * background) + 1e-9) * (ignored == 0)
    colour = np.dstack(channels) * (target.gain / 255).astype(np.float32)
    weighted = cv2.blur(np.dstack([colour * weight[..., None], weight]), (3, 3))
    shown, sums = view.shows(points), np.zeros((len(points), 4))
    columns, rows = view.project(points[shown])[0].astype(int).T
    sums[shown] = weighted[rows, columns]
    return sums


def _bled(sums: Float64, directions: Float64) -> Float64:
    """Let well-seen directions lend their colour to hidden ones, so that a disocclusion shows its surroundings."""
    directions = directions * [1, 1, _LAYERING]
    around, spread = KDTree(directions).query(directions, min(7, len(directions)))[1].reshape(len(sums), -1), sums
    for _ in range(_BLEED_STEPS):
        spread = spread[around].mean(1)
        sums = sums + spread * (0.1 / _BLEED_STEPS)
    return sums


def with_shell(splats: Splats, targets: Sequence[Target], count: int) -> Splats:
    """The splats, followed by at most `count` more."""
    views = [target.levels[-1].view for target in targets]
    eyes = np.array([view.centre for view in views])
    centre = eyes.mean(0)
    radius = DISTANCE * max(np.quantile(np.linalg.norm(p - centre, axis=1), 0.995) for p in (splats.positions, eyes))
    rough = centre + radius * _directions(2000)
    in_sight = np.any([view.shows(rough) for view in views], 0).mean()
    directions = _directions(round(count / min(1, 1.5 * in_sight + 0.03)))
    points = centre + radius * directions

    farness = grey_table(splats, np.minimum(np.linalg.norm(splats.positions - centre, axis=1) * DISTANCE / radius, 1))
    sums = sum(each(lambda target: _sample(farness, target, points), targets), np.zeros(4))
    if not (seen := sums[:, 3] > 0).any():
        return splats
    gap, nearest = KDTree(directions[seen]).query(directions, distance_upper_bound=RIM)
    kept = np.argsort(gap, kind="stable")[: min(count, int(np.isfinite(gap).sum()))]
    colours = _bled(sums[seen][nearest[kept]], directions[kept])

    harmonics = np.zeros((len(kept), *splats.harmonics.shape[1:]))
    harmonics[:, 0] = (colours[:, :3] / colours[:, 3:] - 0.5) / DC
    width = 0.8 * radius * np.sqrt(4 * np.pi / len(directions))
    x, y, z = directions[kept].T
    facing = np.roll(Rotation.from_euler("yz", np.column_stack([np.arccos(z), np.arctan2(y, x)])).as_quat(), 1, 1)
    shell = (
        points[kept],
        np.tile([width, width, width / 10], (len(kept), 1)),
        facing,
        np.full(len(kept), 0.98),
        harmonics,
    )
    columns = splats.positions, splats.scales, splats.rotations, splats.opacities, splats.harmonics
    positions, scales, rotations, opacities, all_harmonics = (
        np.concatenate(pair, dtype=np.float32) for pair in zip(columns, shell, strict=True)
    )
    return Splats(positions, scales, rotations, opacities, all_harmonics, len(kept))
