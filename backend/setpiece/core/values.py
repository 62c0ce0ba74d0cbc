"""What the stages hand to each other.

Cameras have OpenCV's axes and map world to camera. Pixel (0, 0) is the top-left corner. World Z is up.
"""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

from ..schema import ARBITRARY, Frame, LeftOut, Lens
from .arrays import Bools, Float32, Float64, Floats, Int32, Ints, UInt8


@dataclass(frozen=True)
class Photo:
    path: Path
    name: str  # the path from the inputs' common folder, with forward slashes
    width: int  # upright
    height: int
    digest: str  # of the file's bytes, and its mask's
    lens_hint: str  # equal for photos whose EXIF and size suggest one lens
    focal_px: float | None  # from EXIF, or from the user
    focal_locked: bool = False  # the user gave it
    mask: Path | None = None  # a mask file, or the photo itself if its alpha is one
    is_sphere: bool = False  # it is tagged as a 360° photo
    is_frame: bool = False  # a shot's key frame
    on_one_spot: bool = False  # with the shot's other key frames, or so nearly that they tell no depth
    up: tuple[float, ...] | None = None  # in its camera's axes, as its gimbal or its phone measured it
    has_gps: bool = False  # the coordinates stay in the file, since photos are stored in the cache


@dataclass(frozen=True)
class Placed:
    """A photo's camera."""

    photo: int  # an index into the photos that were solved
    lens: int  # an index into Solve.lenses
    world_to_camera: Float64  # (3, 4) float64
    error_px: float | None
    seen: Int32  # (n,) int32: the tie points that it sees
    pixels: Float32  # (n, 2) float32: where it sees them, in the upright photo at its full size, distortion included
    checked: bool = True  # as `schema.Camera` has it


@dataclass(frozen=True)
class Solve:
    lenses: tuple[Lens, ...]
    placed: tuple[Placed, ...]  # in the photos' order
    left_out: tuple[LeftOut, ...]
    points: Float64  # (n, 3) float64 tie points
    colours: UInt8  # (n, 3) uint8
    doubts: tuple[str, ...] = ()  # why none of its cameras is checked, with the remedy
    scale: str = ARBITRARY  # or one of schema.SCALES


@dataclass(frozen=True)
class Solution:
    """What the solve stage leaves."""

    solve: Solve  # of a shot's key frames and then the photos; its lenses are those of all frames too
    notices: tuple[str, ...] = ()
    frames: tuple[Frame, ...] = ()
    keys: tuple[int, ...] = ()  # indices into `frames`
    parallax: bool = True
    readout: tuple[float, float] = (0.0, 0.0)
    stabilised: bool = False
    warps: Float64 | None = None  # that straighten each of `frames`, as camera/warp.py has them


@dataclass(frozen=True)
class Surface:
    vertices: Float32  # (n, 3)
    faces: Ints  # (m, 3) anticlockwise from outside
    inferred: Bools  # (m,) closes a gap between measured parts, or follows depth that no second photo confirms
    plates: tuple[int, ...]  # those that it was fused from; the others add nothing to its texture


@dataclass(frozen=True)
class Mesh:
    surface: Surface
    uvs: Float32  # (m, 3, 2) from 0 to 1, (0, 0) at the texture's top left
    texture: UInt8  # (h, w, 3) sRGB


@dataclass(frozen=True)
class Splats:
    positions: Floats  # (n, 3)
    scales: Floats  # (n, 3) standard deviations
    rotations: Floats  # (n, 4) unit quaternions, wxyz
    opacities: Floats  # (n,) from 0 to 1
    harmonics: Floats  # (n, (degree + 1)², 3) as 3DGS stores them
    shell: int = 0  # how many of the last rows are the distant shell
