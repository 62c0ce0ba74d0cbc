"""What `scene.json` holds; docs/result.md describes it. Standard library only."""

from __future__ import annotations

import json
from dataclasses import asdict, dataclass
from pathlib import Path, PureWindowsPath

from .errors import InputError
from .records import check_types, rebuild
from .swap import finish_swap

FORMAT = 1
SCENE_FILE = "scene.json"
REPORT_FILE = "report.html"
MANIFEST_FILE = "setpiece-manifest.json"
ENTRIES = ("colmap", "plates", "shot", "mesh.glb", "splats.ply", REPORT_FILE)  # what stages make for a result
SWAPPED = (*ENTRIES, MANIFEST_FILE, SCENE_FILE)  # what a job replaces
FULL_FRAME_MM = 36.0


class Damaged(InputError):
    """A scene.json that cannot be understood. In a folder of ours, a job writes it anew."""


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
    """COLMAP's OPENCV model, for the upright photo at its full size."""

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
    checked: bool = True  # false for a pretrained model's proposal that no match could check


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

    def text(self) -> str:
        return json.dumps(asdict(self), indent=1, allow_nan=False) + "\n"


def read_scene(result: Path) -> Scene:
    """The scene of a result folder, or an InputError that says why it has none."""
    path = result / SCENE_FILE
    try:
        if not path.exists():
            finish_swap(result, SWAPPED)
        data = json.loads(path.read_bytes())
        if data["format"] > FORMAT:
            raise InputError(f"{result} was made by a newer Setpiece ({data['setpiece']}). Update to open it.")
        check_types(Scene, scene := rebuild(Scene, data), "the scene")
        _check_values(scene)
        return scene
    except OSError as error:
        raise InputError(f"{result} is not a Setpiece result: {SCENE_FILE}: {error.strerror}.") from error
    except (ValueError, KeyError, TypeError, RecursionError) as error:
        raise Damaged(f"{path} is damaged or was not written by Setpiece: {error}.") from error


def _check_values(scene: Scene) -> None:
    shots = [scene.shot] if scene.shot else []
    posed: list[Camera | Frame] = [*scene.cameras, *(frame for shot in shots for frame in shot.frames)]
    framed: list[Camera | Shot] = [*scene.cameras, *shots]
    for camera in posed:
        if list(map(len, camera.world_to_camera)) != [4] * 3 or camera.lens not in range(len(scene.lenses)):
            raise ValueError(f"the camera of {camera.name!r:.80} is incomplete")
    sizes = [min(one.pinhole.width, one.pinhole.height, one.pinhole.focal, one.sensor_mm) for one in framed]
    for shot in shots:
        (across, down), plate = shot.overscan, shot.pinhole
        sizes += [shot.fps, plate.width - 2 * across, plate.height - 2 * down, across + 1, down + 1]
        sizes += [min(frame.focal, frame.number + 1) for frame in shot.frames]
    if min(sizes, default=1) <= 0 or (scene.splats and not 0 <= scene.splats.shell <= scene.splats.count):
        raise ValueError("a size in it is impossible")
    files = [one.plate for one in framed] + [part.file for part in (scene.mesh, scene.splats) if part]
    for file in files + [name for shot in shots for name in (shot.undistort, shot.redistort)]:
        if PureWindowsPath(file).anchor or ".." in PureWindowsPath(file).parts or "\0" in file:
            raise ValueError(f"{file!r:.80} is not inside the result")
