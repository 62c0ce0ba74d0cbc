"""Takes one call's cameras into another frame, by the photos that both have."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy.spatial.transform import Rotation

from ..camera.view import centres_of
from ..core.arrays import Float64

# Two readings of one camera agree within these. A good model errs by a third as much.
_TURN = np.radians(15)
_SHIFT = 0.3  # of the subject's distance


@dataclass(frozen=True)
class Similarity:
    """x becomes scale * rotation @ x + shift."""

    scale: float
    rotation: Float64
    shift: Float64

    def moved(self, poses: Float64) -> Float64:
        """(..., 3, 4) world-to-camera poses."""
        turned = poses[..., :3] @ self.rotation.T
        return np.concatenate([turned, (self.scale * poses[..., 3] - turned @ self.shift)[..., None]], axis=-1)


def fit_similarity(poses: Float64, targets: Float64, scale: float, distance: float) -> Similarity | None:
    """From (n, 3, 4) poses to their targets, or None unless most of them agree on one.

    The turn comes from the cameras' axes and `scale` from their depth, since centres on a line tell neither well.
    `distance` is the subject's, in the targets' frame.
    """
    turns = Rotation.from_matrix(targets[:, :, :3].transpose(0, 2, 1) @ poses[:, :, :3])
    alike = np.array([(turns * turn.inv()).magnitude() < _TURN for turn in turns])
    agree = alike[alike.sum(axis=1).argmax()]
    rotation = turns[agree].mean().as_matrix()
    shifts = centres_of(targets) - scale * centres_of(poses) @ rotation.T
    agree &= np.linalg.norm(shifts - np.median(shifts[agree], axis=0), axis=1) < _SHIFT * distance
    return Similarity(scale, rotation, shifts[agree].mean(axis=0)) if agree.mean() > 0.5 else None
