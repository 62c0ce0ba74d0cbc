"""Cameras that each carry a model's depth map, while they are being made exact. Pixels are working pixels."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..core.camera import to_pixels, to_rays
from ..core.values import Array, Photo
from ..schema import Lens
from ..solve.features import working_pixel
from ..solve.optics import CX, CY, FOCAL, TERMS, to_lens, to_terms
from .chunks import ties_of
from .proposals import Proposal, Request
from .relief import BENDS, basis, depth_at, fit_bends, surface_at

LENS_TERMS = 2  # the focal length and k1 are adjusted
_LEEWAY, _EXIF_LEEWAY, _LOCKED_LEEWAY = (0.07, 0.03), (0.03, 0.03), (0.0, 0.03)
_OTHER_LENS = 0.25  # a proposed focal length this far from its group's means a zoom, or false EXIF
_TIE_ERROR = 0.03


@dataclass(frozen=True)
class Rig:
    """A camera's number is its place in these arrays. The last three are what `adjust` changes."""

    photos: tuple[Photo, ...]
    depths: tuple[Array, ...]
    sizes: Array  # (n, 2)
    held: Array  # (n,) bool: its pose and its depth's scale stay
    lens_of: Array  # (n,)
    lens_guesses: Array  # (lenses, LENS_TERMS)
    lens_leeway: Array  # (lenses, LENS_TERMS) standard deviations from the guess; 0 holds a term
    lenses: Array  # (lenses, 8) see solve/optics.py
    poses: Array  # (n, 3, 4)
    bends: Array  # (n, BENDS) added to the logarithm of the model's depth

    def lens(self, camera: int) -> Lens:
        return to_lens(self.lenses[self.lens_of[camera]], 0, 0, 1.0)

    def surface(self, camera: int, xy: Array) -> Array:
        """(n, 3) the logarithm of the model's own depth, and its slopes by the pixel."""
        return surface_at(self.depths[camera], xy / self.sizes[camera]) / [1, *self.sizes[camera]]

    def bend(self, camera: int, xy: Array) -> Array:
        return basis(xy / self.sizes[camera]) @ self.bends[camera]

    def lift(self, camera: int, xy: Array, levels: Array) -> Array:
        """(..., 3) world points of (..., 2) pixels, at the corrected depth for the model's `levels`."""
        rays, pose = to_rays(self.lens(camera), xy), self.poses[camera]
        rays = np.concatenate([rays, np.ones_like(rays[..., :1])], axis=-1)
        return (rays * np.exp(levels + self.bend(camera, xy))[..., None] - pose[:, 3]) @ pose[:, :3]

    def project(self, camera: int, points: Array) -> tuple[Array, Array]:
        """Pixels and the depths' logarithms. Points behind it or far to its side are NaN."""
        local = points @ self.poses[camera, :, :3].T + self.poses[camera, :, 3]
        lens = self.lens(camera)
        ahead = np.hypot(local[..., 0], local[..., 1]) * lens.fx < self.sizes[camera].max() * local[..., 2]
        depths = np.where(ahead, local[..., 2], np.nan)
        return to_pixels(lens, local[..., :2] / depths[..., None]), np.log(depths)

    def behind(self, camera: int, xy: Array, levels: Array) -> Array:
        """(n,) how far projected points lie behind what the camera sees there; NaN outside its frame."""
        return levels - depth_at(self.depths[camera], xy / self.sizes[camera]) - self.bend(camera, xy)


def rig_of(request: Request) -> Rig:
    """A camera for each proposal. Those that are held have their own pose and lens, and depth that fits their ties."""
    proposals, solve = request.proposals, request.held
    photos = tuple(request.photos[proposal.photo] for proposal in proposals)
    sizes = np.array([np.divide([photo.width, photo.height], working_pixel(photo)) for photo in photos])
    poses, bends = np.array([p.world_to_camera for p in proposals]), np.zeros((len(proposals), BENDS))
    bends[:, 0] = np.log([proposal.scale for proposal in proposals])
    held, lens_of = np.zeros(len(photos), np.bool_), np.zeros(len(photos), int)
    placed = {one.photo: one for one in solve.placed} if solve else {}
    users = {one.lens: request.photos[one.photo] for one in placed.values()}
    lenses = [
        _Lens(to_terms(lens, working_pixel(users[index])), (0, 0), users[index].lens_hint)
        for index, lens in enumerate(solve.lenses if solve else ())
    ]
    for camera, proposal in enumerate(proposals):
        if solve and (one := placed.get(proposal.photo)):
            held[camera], poses[camera], lens_of[camera] = True, one.world_to_camera, one.lens
            shares, levels = ties_of(solve, one)
            if (known := np.isfinite(misses := levels - depth_at(proposal.depth, shares))).any():
                bends[camera] = fit_bends(shares[known], misses[known], _TIE_ERROR)
        else:
            lens_of[camera] = _lens_for(camera, photos, proposals, lenses)
    terms, leeway = np.array([lens.terms for lens in lenses]), np.array([lens.leeway for lens in lenses], float)
    depths = tuple(proposal.depth for proposal in proposals)
    return Rig(photos, depths, sizes, held, lens_of, terms[:, :LENS_TERMS], leeway, terms, poses, bends)


@dataclass(frozen=True)
class _Lens:
    terms: Array
    leeway: tuple[float, float]
    hint: str


def _lens_for(camera: int, photos: Sequence[Photo], proposals: Sequence[Proposal], lenses: list[_Lens]) -> int:
    """The index of the lens that a photo shares with others, which is added to `lenses` if it is new."""
    photo, unit = photos[camera], working_pixel(photos[camera])
    focals = np.log([proposal.focal / unit for proposal in proposals])
    alike = [other.lens_hint == photo.lens_hint for other in photos]
    focal = np.median(focals[alike & (np.abs(focals - focals[camera]) < _OTHER_LENS)])
    for index, lens in enumerate(lenses):
        if lens.hint == photo.lens_hint and (photo.focal_locked or abs(lens.terms[FOCAL] - focal) < _OTHER_LENS):
            return index
    terms, leeway = np.zeros(TERMS), _LEEWAY
    terms[[FOCAL, CX, CY]] = focal, photo.width / unit / 2, photo.height / unit / 2
    if photo.focal_px and (photo.focal_locked or abs(np.log(photo.focal_px / unit) - focal) < _OTHER_LENS):
        terms[FOCAL], leeway = np.log(photo.focal_px / unit), _LOCKED_LEEWAY if photo.focal_locked else _EXIF_LEEWAY
    lenses.append(_Lens(terms, leeway, photo.lens_hint))
    return len(lenses) - 1
