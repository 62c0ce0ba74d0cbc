"""Fisheye and 360° lenses, told from how they bend epipolar lines.

Through the right lens, the rays of two photos' matches fit one bilinear form, as the pixels of pinholes do.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ...camera.intrinsics import centred, linear, sphere
from ...camera.kernels import rays_of
from ...camera.lens import USUAL_FOCAL
from ...camera.models import opencv_fisheye
from ...core.arrays import Bools, Float64

Shared = tuple[Float64, Float64, Bools]  # (n, 2) pixels in each of two photos, and which fit them as pinholes

_SAMPLE = 100  # matches of each pair that judge a lens
_FEWEST = 200  # matches in all; a few dozen on one wall fit any lens by chance
_LOSS_SCALES = (8.0, 4.0, 2.0, 1.0)  # working pixels, as the fit reaches out from the matches that pinholes fit
# Radians from the axis to the frame's corner. A barrel as strong as an ordinary lens can have passes for up to 0.65.
_FIRST_CORNERS, _CORNERS, _NARROWEST = (1.0, 2.0), np.arange(0.4, 2.95, 0.1), 0.75
_GAIN = 0.2  # of the pinhole's cost


def pinhole(size: tuple[float, float]) -> Float64:
    return centred(USUAL_FOCAL * np.hypot(*size), *size)


def wide_lens(size: tuple[float, float], pairs: Sequence[Shared]) -> Float64 | None:
    """The intrinsics of a fisheye or a sphere, if pairs through one lens fit that far better than a pinhole."""
    if sum(len(fits) for *_, fits in pairs) < _FEWEST:
        return None
    steps = [slice(None, None, 1 + len(fits) // _SAMPLE) for *_, fits in pairs]
    some = [(first[step], second[step], fits[step]) for (first, second, fits), step in zip(pairs, steps, strict=True)]

    def cost(lens: Float64) -> float:
        return sum(
            float(np.log1p(epipolar_errors(lens, lens, pair).clip(max=_LOSS_SCALES[0]) ** 2).sum()) for pair in some
        )

    def fisheye(corner: float) -> Float64:
        return centred(np.hypot(*size) / 2 / corner, *size, opencv_fisheye.NAME)

    spheres, plain = [sphere(*size)] * bool(np.isclose(size[0], 2 * size[1], rtol=0.002)), cost(pinhole(size))
    if min(map(cost, [*map(fisheye, _FIRST_CORNERS), *spheres])) >= plain:
        return None
    corner = min(_CORNERS, key=lambda corner: cost(fisheye(corner)))
    best = min([*spheres, *[fisheye(corner)] * bool(corner > _NARROWEST)], key=cost, default=None)
    return best if best is not None and cost(best) < (1 - _GAIN) * plain else None


def epipolar_errors(first_lens: Float64, second_lens: Float64, shared: Shared) -> Float64:
    """(n,) Sampson's distances in pixels, from the bilinear form that the rays fit best."""
    (first, first_slopes), (second, second_slopes) = _rays(first_lens, shared[0]), _rays(second_lens, shared[1])
    rows, weights = (second[:, :, None] * first[:, None]).reshape(-1, 9), shared[2].astype(float)
    for scale in _LOSS_SCALES:
        form = np.linalg.eigh((rows.T * weights) @ rows)[1][:, 0].reshape(3, 3)
        slopes = np.hstack([first_slopes @ (second @ form)[..., None], second_slopes @ (first @ form.T)[..., None]])
        variances = (slopes**2).sum(axis=(1, 2)) + 1e-20
        errors = np.abs(rows @ form.ravel()) / np.sqrt(variances)
        weights = 1 / ((variances + 0.05 * np.median(variances)) * (1 + (errors / scale) ** 2) ** 2)
    return errors


def _rays(lens: Float64, xy: Float64) -> tuple[Float64, Float64]:
    """(n, 3), and (n, 2, 3) how they change with a pixel across and down."""
    places = (xy[:, None] + [[0, 0], [0.1, 0], [0, 0.1]]).reshape(-1, 2)
    rays = rays_of(linear(lens[None]), np.zeros(len(places), np.int32), places)[0].reshape(-1, 3, 3)
    return rays[:, 0], (rays[:, 1:] - rays[:, :1]) / 0.1
