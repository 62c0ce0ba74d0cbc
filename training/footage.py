"""Procedural shots with known cameras, for tests and benchmarks: distorted, blurred by motion, noisy, and H.264."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property
from pathlib import Path

import av
import cv2
import numpy as np

from setpiece.camera.lens import to_pixels, to_rays
from setpiece.camera.undistort import in_plate
from setpiece.camera.view import View
from setpiece.core.arrays import Float64, UInt8
from setpiece.core.raster import rasterise
from setpiece.core.threads import few_at_a_time
from setpiece.schema import Lens, Pinhole

from .render import render
from .scenes import Builder, Scene, looking
from .shapes import BOX

# For each kind: the walk and the mover's drive in subject distances, the pan in radians, and the zoom's factor.
KINDS = {
    "walk": (0.6, 0.0, 0.0, 1.0),
    "pan": (0.0, 0.0, 0.9, 1.0),
    "zoom": (0.0, 0.0, 0.25, 2.0),
    "walking zoom": (0.25, 0.0, 0.0, 1.7),
    "mover": (0.3, 0.7, 0.0, 1.0),
    "pan and mover": (0.0, 0.7, 0.2, 1.0),
    "sway": (0.01, 0.0, 0.1, 1.0),
}
K1, FOCAL = -0.1, 0.78  # the focal length over the width: 28 mm on full frame
SHUTTER = np.linspace(-0.2, 0.2, 5)  # in frames; five samples of a 180 degree shutter
NOISE = 2.5  # of 255
_MARGIN = 1.12  # of the pinhole picture from which a frame is sampled
_REPEATABLE = {"x264-params": "cpu-independent=1:threads=1"}  # or the same pictures give another clip each time
_COARSE = 8  # pixels between the points at which motion is worked out


@dataclass(frozen=True)
class Take:
    kind: str
    seed: int
    frames: int
    width: int = 1920
    height: int = 1080
    readout: float = 0.0  # frames that a rolling shutter takes from top to bottom
    crop: float = 0.0  # of the width, by which a stabiliser moves its crop
    haste: float = 1.0  # of the hand's shake

    @cached_property
    def _set(self) -> tuple[Scene, View, float]:
        """A walled yard, the view that the shot passes through, and the distance of what that looks at."""
        builder = Builder(rng := np.random.default_rng(self.seed))
        builder.plainness = 0.2
        builder.add(BOX, [0, 0, -0.05], [60, 60, 0.1], builder.material(0, 3, 0.5))
        for x, y, angle in ((0, 6, 0), (-8, 0, 1.4), (8, 0, 1.7)):
            builder.wall(np.array([x, y, 0]), angle, 16, rng.uniform(3, 6), builder.material(0, 3, 0.7), 12)
        for _ in range(30):
            builder.thing(rng.uniform([-7, -1.5, 0], [7, 5, 0]), rng.uniform(0.5, 1.6))
        lamp, sky = looking(np.array([9, -14, 22]), np.zeros(3), 768, 768, 900), np.array([[0.6, 0.7, 0.9]] * 3)
        return builder.scene(lamp, 0.55, sky, ()), looking(np.array([0, -7, 1.6]), np.array([0, 0, 1]), 1, 1, 1), 8.0

    def camera(self, time: float) -> tuple[Lens, Float64]:
        """The lens and the (3, 4) pose at a time in frames."""
        (walk, _, pan, zoom), (_, middle, distance) = KINDS[self.kind], self._set
        along, (right, _, forward) = time / (self.frames - 1) - 0.5, middle.rotation
        rng = np.random.default_rng(self.seed)
        shake = np.sin(self.haste * time * rng.uniform(0.05, 0.5, (6, 4)) + rng.uniform(0, 7, (6, 4))).mean(axis=1) * (
            walk > 0
        )
        eye = middle.centre + distance * (walk * along * (right + 0.5 * forward) + 0.004 * shake[:3])
        turn = cv2.Rodrigues(np.array([0, 0, pan * np.sin(along * 2.4) / 1.9]))[0]
        target = middle.centre + distance * (turn @ forward + 0.015 * shake[3:] + [0, 0, 0.1 * pan * along])
        focal = FOCAL * self.width * zoom ** (0.5 + np.sin(np.pi * along) / 2)
        cx, cy = np.array([self.width, self.height]) / 2 + self.crop * self.width * np.sin(time * np.array([0.7, 0.5]))
        lens = Lens(self.width, self.height, focal, focal, cx, cy, K1)
        return lens, looking(eye, target, 1, 1, 1, 0.01 * shake[0]).world_to_camera

    def pictures(self) -> Iterator[UInt8]:
        return few_at_a_time(self._picture, range(self.frames))

    def set_photos(self, count: int) -> list[UInt8]:
        """From another camera, around where the shot passes."""
        scene, middle, distance = self._set
        target = middle.centre + distance * middle.rotation[2]
        eyes = middle.centre + np.linspace([-2, 0.5, 0.4], [2, 0, -0.2], count)
        views = tuple(looking(eye, target, self.width, self.width * 3 // 4, 0.9 * self.width) for eye in eyes)
        return [(np.sqrt(light) * 255).clip(0, 255).astype(np.uint8) for light in render(replace(scene, views=views))]

    def marks(self) -> Float64:
        """(n, 3) points fixed in the set, spread over what the shot shows."""
        views = [self._pinhole(time).resized(16, 9) for time in np.linspace(0, self.frames - 1, 5)]
        maps = [rasterise(self._set[0].vertices, self._set[0].faces, view)[0] for view in views]
        return np.vstack([view.lift(1 / near.clip(1e-9))[near > 0] for view, near in zip(views, maps, strict=True)])

    def _pinhole(self, time: float) -> View:
        lens, pose = self.camera(time)
        width, height = round(_MARGIN * self.width), round(_MARGIN * self.height)
        return View(width, height, np.array([lens.fx, lens.fy, width / 2, height / 2]), pose)

    def _drive(self, time: float) -> Float64:
        _, middle, distance = self._set
        along = KINDS[self.kind][1] * (0.5 - time / (self.frames - 1))
        return middle.centre + distance * ([along, 0.0, 0.45 + 0.2 * along] @ middle.rotation)

    @cached_property
    def _mover(self) -> Scene:
        """A patterned crate around the origin, which covers up to half of the frame."""
        builder, distance = Builder(np.random.default_rng(self.seed)), self._set[2]
        builder.add(BOX, [0, 0, 0], distance * np.array([0.3, 0.15, 0.2]), builder.material(0, distance / 6, 0.8))
        crate = builder.scene(self._set[0].lamp, 0.9, self._set[0].backdrop, ())
        crate.materials["pattern"], crate.materials["dark"] = 4, 0.05
        return crate

    def _picture(self, frame: int) -> UInt8:
        scene, view = self._set[0], self._pinhole(frame)
        light = render(replace(scene, views=(view,)), 1)[0]
        coarse = view.resized(view.width // _COARSE, view.height // _COARSE)
        inverse_depth = rasterise(scene.vertices, scene.faces, coarse)[0]
        if KINDS[self.kind][1]:
            place = np.vstack([np.column_stack([np.eye(3), self._drive(frame)]), [0, 0, 0, 1]])
            near = replace(view, world_to_camera=view.world_to_camera @ place)
            covered = rasterise(self._mover.vertices, self._mover.faces, near)[0] > 0
            light[covered] = render(replace(self._mover, views=(near,)), 1)[0][covered]
        points = coarse.lift(1 / inverse_depth.clip(1e-4)).astype(float)
        flow = self._pinhole(frame + 0.5).project(points)[0] - self._pinhole(frame - 0.5).project(points)[0]
        lens = self.camera(frame)[0]
        sources = in_plate(lens, Pinhole(view.width, view.height, view.focal, *view.lens[2:])) - np.float32(0.5)
        flow = cv2.remap(cv2.resize(flow.astype(np.float32), (view.width, view.height)), sources, None, 1)
        light = cv2.GaussianBlur(light, (3, 3), 0.5)
        late = self.readout * np.linspace(-0.5, 0.5, self.height, dtype=np.float32)[:, None, None]
        seen = sum(cv2.remap(light, sources + (float(time) - late) * flow, None, cv2.INTER_LINEAR) for time in SHUTTER)
        noise = np.random.default_rng(frame).standard_normal((self.height, self.width, 1), np.float32)
        return (np.sqrt(seen / len(SHUTTER)) * 255 + NOISE * noise).clip(0, 255).astype(np.uint8)


def write_video(
    path: Path, pictures: Iterable[UInt8], codec: str = "libx264", pixels: str = "yuv420p", rotation: int = 0
) -> Path:
    with av.open(path, "w") as file:
        stream = file.add_stream(codec, Fraction(24000, 1001), {"crf": "20", "preset": "veryfast"} | _REPEATABLE)
        assert isinstance(stream, av.VideoStream)
        for number, picture in enumerate(pictures):
            if number == 0:
                coder = stream.codec_context
                coder.height, coder.width, coder.pix_fmt = *picture.shape[:2], pixels
                stream.set_display_rotation(rotation)
            file.mux(stream.encode(av.VideoFrame.from_ndarray(picture, "rgb24")))
        file.mux(stream.encode())
    return path


def slides(take: Take, cameras: list[tuple[Lens, Float64]], parallax: bool = True) -> Float64:
    """(frames, marks, 2) pixels, NaN out of frame: how far each mark is from its place in the plate under `cameras`.

    Each mark is put where it fits best, as an artist's locator would be. Without parallax it only has a direction.
    """
    marks, truth = take.marks(), [take.camera(frame) for frame in range(take.frames)]
    local = np.array([marks @ pose[:, :3].T + pose[:, 3] for _, pose in truth])
    flat = local[..., :2] / local[..., 2:]
    pixels = np.array([to_pixels(lens, rays) for (lens, _), rays in zip(truth, local, strict=True)])
    shown = (
        (local[..., 2] > 0) & (np.abs(flat) < 1).all(2) & ((pixels > 0) & (pixels < [take.width, take.height])).all(2)
    )
    often = shown.sum(0) >= take.frames // 8 + 2
    pixels, shown = np.where(shown[..., None], pixels, 0)[:, often], shown[:, often]
    poses = np.array([pose for _, pose in cameras])[:, None, :, : 4 if parallax else 3]
    rays = np.array([to_rays(lens, seen)[0] for (lens, _), seen in zip(cameras, pixels, strict=True)])
    rows = (poses[:, :, :2] - (rays[..., :2] / rays[..., 2:])[..., None] * poses[:, :, 2:]) * shown[..., None, None]
    fitted = np.linalg.eigh(np.einsum("fmia,fmib->mab", rows, rows))[1][..., 0]
    local = np.einsum("fia,ma->fmi", poses[:, 0], fitted)
    found = [to_pixels(lens, seen / seen[:, 2:]) for (lens, _), seen in zip(cameras, local, strict=True)]
    return np.where(shown[..., None], found - pixels, np.nan)
