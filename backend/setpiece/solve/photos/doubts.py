"""Focal lengths that the photos leave open or contradict. Either turns the cameras, however well the points fit."""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np
from scipy.spatial.transform import Rotation

from ...camera.intrinsics import FOCAL, by_role
from ...camera.models.base import Role
from ..bundle.reconstruction import Reconstruction
from ..bundle.unknowns import LENS
from .adjusting import adjuster
from .calibration import FINE_LOSS_SCALE, fine_sigmas

_CENTRE_SIGMA = (
    10.0  # working pixels by which a real principal point is off; two photos mistake that for a focal length
)
_VAGUEST_FOCAL = 0.03  # standard deviation of its logarithm
_HARMLESS_TURN = math.radians(1)  # a lens's engraved focal length is some percent off, and may be locked all the same
_BETTER = 0.7  # of the cost


def doubts(recon: Reconstruction) -> tuple[str, ...]:
    """What the user is to know of a finished reconstruction, and do about it."""
    photos = np.flatnonzero(recon.placed)
    if (recon.locked[recon.lens_of] & ~recon.is_wide)[photos].any():
        return _contradicted(recon)
    if len(photos) == 2 and not all(recon.priors[lens].from_exif for lens in recon.lens_of[photos]):
        sigmas = fine_sigmas(recon) + by_role(recon.lenses, {Role.CENTRE: _CENTRE_SIGMA})
        covariance = adjuster(recon, sigmas, FINE_LOSS_SCALE).covariance(photos, np.array([LENS.start + FOCAL]))
        if covariance.max() > _VAGUEST_FOCAL**2:
            return (
                "Two photos without EXIF do not tell their focal length, so the scene may be stretched. "
                "Add a third photo, or give it with --focal.",
            )
    return ()


def _contradicted(recon: Reconstruction) -> tuple[str, ...]:
    locked = recon.copy()
    before = adjuster(locked, fine_sigmas(locked), FINE_LOSS_SCALE).adjust(3)
    freed = replace(recon.copy(), priors=tuple(replace(one, locked=False, from_exif=False) for one in recon.priors))
    after = adjuster(freed, fine_sigmas(freed), FINE_LOSS_SCALE).adjust(30)
    turns = Rotation.from_matrix(locked.rotations[recon.placed].swapaxes(1, 2) @ freed.rotations[recon.placed])
    if after > _BETTER * before or 2 * (turns * turns.mean().inv()).magnitude().max() < _HARMLESS_TURN:
        return ()
    factor = np.exp(np.median((freed.lenses - recon.lenses)[recon.lens_of[recon.placed], FOCAL]))
    return (
        f"The photos contradict the focal length that was given: they show about {factor:.0%} of it. "
        "Leave out --focal, or correct it or --sensor.",
    )
