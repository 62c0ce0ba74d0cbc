"""What each quality spends."""

from __future__ import annotations

from dataclasses import dataclass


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
    splats: int
    splat_pixels: int  # at which the fine-tuning takes them
    fine_tune_steps: int


EFFORTS = {
    "draft": Effort(90_000, 0, 1.5, 1.8, 80_000, 700_000, 2048, False, 200_000, 250_000, 0),
    "standard": Effort(400_000, 1_700_000, 6, 1.7, 300_000, 13_000_000, 6144, False, 200_000, 450_000, 300),
    "high": Effort(1_700_000, 7_000_000, 10, 1.8, 1_000_000, 50_000_000, 8192, True, 400_000, 800_000, 700),
}
