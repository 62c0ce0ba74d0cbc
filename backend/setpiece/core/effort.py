"""What each quality spends."""

from __future__ import annotations

from dataclasses import dataclass, field


@dataclass(frozen=True)
class SplatEffort:
    most: int  # the scene's detail sets the number of splats, up to this
    loss: float  # the summed squared colour error up to which a square of a depth map's pixels becomes one splat
    steps: int = 0  # of the fine-tuning, for a small scene
    growth: float = 1  # by which it multiplies the number of splats
    # Numbers of pixels at which it takes the photos, and each one's share of the steps. Viewers widen every splat by a
    # part of a pixel, so splats look best at the sizes that they were fitted at. Most steps are at about a viewport's.
    sizes: dict[int, int] = field(default_factory=dict)


_DRAFT_SPLATS = SplatEffort(200_000, 0.012)
_STANDARD_SPLATS = SplatEffort(600_000, 0.08, 300, 1.75, {225_000: 0, 450_000: 12, 900_000: 1, 1_800_000: 1})
_HIGH_SPLATS = SplatEffort(2_000_000, 0.08, 1000, 2, {225_000: 1, 450_000: 24, 900_000: 2, 1_800_000: 2, 7_200_000: 1})


@dataclass(frozen=True)
class Effort:
    depth_pixels: int  # in a depth map
    match_pixels: int  # at which the photos are matched again, and the mesh is refined; 0 for neither
    overlap: float  # how many depth maps of each spot are enough
    cell_pixels: float  # the mesh's cells on the subject, in depth map pixels
    triangles: int
    plate_pixels: int  # at which the texture takes the photos
    texture_side: int
    lossless: bool  # the texture is a PNG
    splats: SplatEffort


EFFORTS = {
    "draft": Effort(90_000, 0, 1.5, 1.8, 80_000, 700_000, 2048, False, _DRAFT_SPLATS),
    "standard": Effort(400_000, 1_700_000, 6, 1.7, 300_000, 13_000_000, 6144, False, _STANDARD_SPLATS),
    "high": Effort(1_700_000, 7_000_000, 10, 1.8, 1_000_000, 50_000_000, 8192, True, _HIGH_SPLATS),
}
