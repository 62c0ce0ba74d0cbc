"""What `scene.json` holds; docs/result.md describes it. Standard library only."""

from __future__ import annotations

import json
from collections.abc import Iterable
from dataclasses import asdict, dataclass

FORMAT = 2  # the newest
SCENE_FILE = "scene.json"
REPORT_FILE = "report.html"
MANIFEST_FILE = "setpiece-manifest.json"
ENTRIES = ("colmap", "plates", "shot", "mesh.glb", "splats.ply", REPORT_FILE)  # what stages make for a result
SWAPPED = (*ENTRIES, MANIFEST_FILE, SCENE_FILE)  # what a job replaces
FULL_FRAME_MM = 36.0
ARBITRARY = "arbitrary"
SCALES = {"gps": "from GPS", "markers": "from markers"}  # what can make a unit a metre


@dataclass(frozen=True)
class Pinhole:
    """A camera with square pixels and no distortion. Pixel (0, 0) is the top-left corner."""

    width: int
    height: int
    focal: float
    cx: float
    cy: float


@dataclass(frozen=True)
class Lens:
    """One of COLMAP's models, for the upright photo at its full size."""

    width: int
    height: int
    fx: float
    fy: float
    cx: float
    cy: float
    k1: float = 0.0
    k2: float = 0.0
    p1: float = 0.0
    p2: float = 0.0
    model: str = "OPENCV"
    distortion: tuple[float, ...] = ()  # the terms of any other model, in COLMAP's order; the four above are then 0

    @staticmethod
    def of(model: str, width: int, height: int, fx: float, fy: float, cx: float, cy: float, *terms: float) -> Lens:
        if model != Lens.model:
            return Lens(width, height, fx, fy, cx, cy, model=model, distortion=terms)
        k1, k2, p1, p2, *_ = terms
        return Lens(width, height, fx, fy, cx, cy, k1, k2, p1, p2)

    @property
    def terms(self) -> tuple[float, ...]:
        return (self.k1, self.k2, self.p1, self.p2) if self.model == Lens.model else self.distortion


@dataclass(frozen=True)
class Camera:
    """A photo that was placed."""

    name: str  # the photo's path from the inputs' common folder, with forward slashes
    lens: int  # an index into Scene.lenses
    world_to_camera: tuple[tuple[float, ...], ...]  # 3x4; x right, y down, z forward
    error_px: float | None  # mean reprojection error of its tie points; None if it has none
    plate: str  # the upright, undistorted picture, from the result folder
    pinhole: Pinhole  # the camera of the plate
    sensor_mm: float = FULL_FRAME_MM  # along the photo's long side
    checked: bool = True  # false where the photos cannot confirm it, as for a pretrained model's proposal
    sides: tuple[Camera, ...] = ()  # the further plates of a fisheye or 360° photo, each with a camera of its own


@dataclass(frozen=True)
class Frame:
    """The camera of one frame of a shot."""

    number: int  # on the timeline
    name: str  # in colmap/
    lens: int  # an index into Scene.lenses; the frames of a zoom each have their own
    world_to_camera: tuple[tuple[float, ...], ...]
    error_px: float | None
    focal: float  # of its undistorted plate, in pixels


@dataclass(frozen=True)
class Shot:
    """A video or a numbered sequence. In the paths, which are from the result folder, #### is a frame's number."""

    name: str
    fps: float
    frames: tuple[Frame, ...]  # in order; a frame that is missing or could not be solved is not among them
    pinhole: Pinhole  # the camera of the first undistorted plate, overscan included
    overscan: tuple[int, int]  # the pixels that the undistorted plates add on each side, across and down
    plate: str  # undistorted, with overscan
    colour_space: str  # of the plates: "sRGB", "Linear Rec.709", "Linear Rec.2020", "ACEScg", "ACES2065-1" and so on
    undistort: str  # the ST map that makes a plate from the footage; only a zoom's has a ####
    redistort: str  # the ST map that takes a render with overscan back to the footage
    parallax: bool  # false for a camera that only turned, which tells nothing of depth
    sensor_mm: float = FULL_FRAME_MM  # along the footage's long side, without overscan


@dataclass(frozen=True)
class LeftOut:
    """A photo that was not placed."""

    name: str
    reason: str


@dataclass(frozen=True)
class MeshFile:
    file: str
    triangles: int


@dataclass(frozen=True)
class SplatFile:
    file: str
    count: int
    shell: int  # how many of the last rows are the distant shell


@dataclass(frozen=True)
class Scene:
    format: int
    setpiece: str  # the version that wrote it
    quality: str
    lenses: tuple[Lens, ...]
    cameras: tuple[Camera, ...]
    left_out: tuple[LeftOut, ...]
    mesh: MeshFile | None
    splats: SplatFile | None
    notices: tuple[str, ...]
    seconds: dict[str, float]
    shot: Shot | None = None
    scale: str = ARBITRARY  # or one of SCALES

    def text(self) -> str:
        return json.dumps(asdict(self), indent=1, allow_nan=False) + "\n"


def with_sides(cameras: Iterable[Camera]) -> list[Camera]:
    """One for each plate."""
    return [one for camera in cameras for one in (camera, *camera.sides)]


def format_for(lenses: Iterable[Lens]) -> int:
    """The oldest that holds them, so that as many releases as can will open the result."""
    return 1 if all(lens.model == Lens.model for lens in lenses) else 2
