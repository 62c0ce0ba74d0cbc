"""Compiles and caches every kernel by running whole jobs on small made-up photos and frames."""

from __future__ import annotations

import tempfile
from dataclasses import replace
from functools import partial
from pathlib import Path

import cv2
import numpy as np
from PIL import Image
from scipy.spatial.transform import Rotation

from ..camera.view import View
from ..core.arrays import Float64, UInt8
from ..core.cubic import remap_rgb
from ..events import Event, Listener, Progress
from ..options import Options
from ..pipeline.running import reconstruct

_PHOTOS_SHARE = 0.85  # of the time
ROOM = 2.0  # the three walls are the planes on which one coordinate is zero, seen from this far along the others


def corner_views(count: int, width: int = 240, height: int = 176, arc: float = 46) -> list[View]:
    """Cameras on an arc that look into the corner of a room."""
    views = []
    for turn in np.linspace(112, 112 + arc, count):
        rotation = Rotation.from_euler("xz", [-118 + turn % 7, turn], degrees=True).as_matrix().T
        eye = 0.2 - 2 * ROOM * rotation[2]
        lens = np.array([1.1 * width, 1.1 * width, width / 2, height / 2])
        views.append(View(width, height, lens, np.column_stack([rotation, -rotation @ eye])))
    return views


def corner_photo(view: View) -> tuple[UInt8, Float64]:
    """The 8-bit picture and the depth of that room, whose walls are mottled."""
    rng = np.random.default_rng(0)
    paint = sum(
        cv2.resize(rng.random((n, n, 3), np.float32), (1024, 1024), interpolation=cv2.INTER_CUBIC)
        for n in (24, 96, 200)
    )
    rays = view.rays() @ view.rotation
    depth = (view.centre / np.maximum(-rays, 1e-9)).min(2)
    x, y, z = (view.centre + rays * depth[..., None]).transpose(2, 0, 1)
    grid = (np.dstack([x - y, (x + y) / 2 - 1.2 * z]) * 110 + 512).astype(np.float32)
    pixels = cv2.remap(paint, grid, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REFLECT)
    return (pixels * 130 - 67).clip(0, 255).astype(np.uint8), depth


def warm(listen: Listener) -> None:
    def relabel(start: float, stop: float, event: Event) -> None:
        if isinstance(event, Progress):
            done = start + (stop - start) * event.overall
            listen(Progress("Compiling kernels", done, done, None))

    remap_rgb(np.zeros((1, 1, 3), np.uint8), np.zeros((1, 1, 2), np.int16), np.zeros((1, 1), np.uint16))
    with tempfile.TemporaryDirectory() as name:
        for stem, views in (("photo", corner_views(4)), ("frame", corner_views(4, arc=0.5))):
            for number, view in enumerate(views):
                Image.fromarray(corner_photo(view)[0]).save(Path(name, f"{stem}.{number}.png"))
        options = Options(device="cpu", model="bundled", splats=1000, triangles=1000)
        photos, shot = sorted(Path(name).glob("photo.*")), Path(name, "frame.#.png")
        reconstruct(photos, Path(name, "of photos"), options, partial(relabel, 0, _PHOTOS_SHARE))
        cameras = replace(options, only=("cameras",))
        reconstruct([shot], Path(name, "of a shot"), cameras, partial(relabel, _PHOTOS_SHARE, 1))
