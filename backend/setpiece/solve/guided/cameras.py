"""Cameras that each carry a model's depth map, while they are being made exact. Pixels are working pixels."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ...camera.intrinsics import FOCAL, by_role, centred, linear, to_intrinsics
from ...camera.kernels import pixels_of
from ...camera.models.base import Role
from ...core.arrays import Float64, Floats
from ...core.values import Photo
from ...pretrained.chunks import ties_of
from ...pretrained.corrections import CORRECTIONS, basis, depth_at, fit_corrections, surface_at
from ...pretrained.proposals import GuidedRequest, Proposal
from ..bundle.reconstruction import LensPrior, Reconstruction
from ..features.detect import working_pixel

_FOCAL_SIGMA, _EXIF_FOCAL_SIGMA, _RADIAL_SIGMA = 0.07, 0.03, 0.03
_OTHER_LENS = 0.25  # a proposed focal length this far from its group's means a zoom, or false EXIF
_TIE_ERROR = 0.03


@dataclass(kw_only=True)
class DepthCameras(Reconstruction):
    """A held camera keeps its depth's scale too, which is the first of its corrections."""

    photos: tuple[Photo, ...]
    depths: tuple[Floats, ...]
    given_lenses: int  # so many of the first are held

    @property
    def lens_sigmas(self) -> Float64:
        focal = [0 if one.locked else _EXIF_FOCAL_SIGMA if one.from_exif else _FOCAL_SIGMA for one in self.priors]
        sigmas = by_role(self.lenses, {Role.RADIAL: _RADIAL_SIGMA})
        sigmas[:, FOCAL] = focal
        sigmas[: self.given_lenses] = 0
        return sigmas

    def focal(self, camera: int) -> float:
        return float(np.exp(self.lenses[self.lens_of[camera], FOCAL]))

    def surface(self, camera: int, xy: Float64) -> Float64:
        """(n, 3) the logarithm of the model's own depth, and its slopes by the pixel."""
        return surface_at(self.depths[camera], xy / self.sizes[camera]) / [1, *self.sizes[camera]]

    def correction(self, camera: int, xy: Float64) -> Float64:
        return basis(xy / self.sizes[camera]) @ self.corrections[camera]

    def lift(self, camera: int, xy: Float64, levels: Float64) -> Float64:
        """(..., 3) world points of (..., 2) pixels, at the corrected depth for the model's `levels`."""
        rays, pose = self.rays(camera, xy.reshape(-1, 2)).reshape(*xy.shape[:-1], 3), self.poses[camera]
        depths = np.exp(levels + self.correction(camera, xy))
        return (rays * (depths / rays[..., 2])[..., None] - pose[:, 3]) @ pose[:, :3]

    def project(self, camera: int, points: Float64) -> tuple[Float64, Float64]:
        """Pixels and the depths' logarithms. Points behind it or far to its side are NaN."""
        local = points @ self.poses[camera, :, :3].T + self.poses[camera, :, 3]
        ahead = np.hypot(local[..., 0], local[..., 1]) * self.focal(camera) < self.sizes[camera].max() * local[..., 2]
        local[~ahead] = np.nan
        pixels = pixels_of(linear(self.lenses[self.lens_of[[camera]]]), local.reshape(-1, 3))
        return pixels.reshape(*local.shape[:-1], 2), np.log(local[..., 2])

    def behind(self, camera: int, xy: Float64, levels: Float64) -> Float64:
        """(n,) how far projected points lie behind what the camera sees there; NaN outside its frame."""
        return levels - depth_at(self.depths[camera], xy / self.sizes[camera]) - self.correction(camera, xy)


def proposed(request: GuidedRequest) -> DepthCameras:
    """A camera for each proposal. Those that are held have their own pose and lens, and depth that fits their ties."""
    proposals, solve = request.proposals, request.held
    photos = tuple(request.photos[proposal.photo] for proposal in proposals)
    placed = {one.photo: one for one in solve.placed} if solve else {}
    users = {one.lens: request.photos[one.photo] for one in placed.values()}
    lenses = [
        (users[index].lens_hint, LensPrior(to_intrinsics(lens, working_pixel(users[index])), _size(users[index]), True))
        for index, lens in enumerate(solve.lenses if solve else ())
    ]
    lens_of = [
        placed[one.photo].lens if one.photo in placed else _lens_for(camera, photos, proposals, lenses)
        for camera, one in enumerate(proposals)
    ]
    recon = Reconstruction.empty([prior for _, prior in lenses], np.array(lens_of))
    recon.corrections = np.pad(np.log([[proposal.scale] for proposal in proposals]), [(0, 0), (0, CORRECTIONS - 1)])
    for camera, proposal in enumerate(proposals):
        recon.poses[camera] = placed.get(proposal.photo, proposal).world_to_camera
        if solve and (one := placed.get(proposal.photo)):
            recon.held[camera], (shares, levels) = True, ties_of(solve, one)
            if (known := np.isfinite(misses := levels - depth_at(proposal.depth, shares))).any():
                recon.corrections[camera] = fit_corrections(shares[known], misses[known], _TIE_ERROR)
    depths = tuple(proposal.depth for proposal in proposals)
    return DepthCameras(**vars(recon), photos=photos, depths=depths, given_lenses=len(users))


def _size(photo: Photo) -> tuple[float, float]:
    return photo.width / working_pixel(photo), photo.height / working_pixel(photo)


def _lens_for(
    camera: int, photos: Sequence[Photo], proposals: Sequence[Proposal], lenses: list[tuple[str, LensPrior]]
) -> int:
    """The index of the lens that a photo shares with others, which is added to `lenses` with its hint if it is new."""
    photo, unit = photos[camera], working_pixel(photos[camera])
    focals = np.log([proposal.focal / unit for proposal in proposals])
    alike = [other.lens_hint == photo.lens_hint for other in photos]
    focal = np.median(focals[alike & (np.abs(focals - focals[camera]) < _OTHER_LENS)])
    for index, (hint, prior) in enumerate(lenses):
        if hint == photo.lens_hint and (photo.focal_locked or abs(prior.intrinsics[FOCAL] - focal) < _OTHER_LENS):
            return index
    claim = np.log(photo.focal_px / unit) if photo.focal_px else np.inf
    believed = bool(photo.focal_locked or abs(claim - focal) < _OTHER_LENS)
    intrinsics = centred(np.exp(claim if believed else focal), *_size(photo))
    lenses.append((photo.lens_hint, LensPrior(intrinsics, _size(photo), believed, photo.focal_locked)))
    return len(lenses) - 1
