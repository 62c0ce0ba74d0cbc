"""What each quality spends."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True)
class Effort:
    sweep_pixels: int  # in the full plane sweep
    doublings: int  # of the depth maps' sides after it
    overlap: float  # how many depth maps of each spot are enough
    cell_pixels: float  # the mesh's cells, in depth map pixels
    triangles: int
    plate_pixels: int  # at which the texture takes the photos
    texture_side: int
    splats: int
    splat_pixels: int  # at which the polish ends
    polish_steps: int


EFFORTS = {
    "draft": Effort(60_000, 0, 2.5, 1.6, 100_000, 1_000_000, 4096, 200_000, 250_000, 0),
    "standard": Effort(100_000, 1, 5, 2.4, 300_000, 13_000_000, 6144, 300_000, 450_000, 300),
    "high": Effort(100_000, 2, 12, 2.2, 1_000_000, 50_000_000, 8192, 800_000, 1_000_000, 1200),
}
