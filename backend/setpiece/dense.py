"""The stages after the solve, each from the files of the last to files of its own."""

from __future__ import annotations

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from .core import store
from .core.camera import View
from .core.device import choose_device, with_fallback
from .core.effort import EFFORTS, Effort
from .core.frames import Plate, load_maps, save_maps
from .core.raster import rasterise
from .core.values import Solve
from .events import Advance
from .export.glb import write_glb
from .export.ply import write_ply
from .mesh.surface import Box, fuse
from .mesh.texture import paint
from .options import Options
from .predict.depth_maps import predict
from .predict.network import WEIGHTS
from .schema import Camera, MeshFile, SplatFile
from .splats.build import build_splats

_ABOUT = "about.npz"


def wake() -> None:
    """numba sets itself up on a process's first call to a kernel."""
    rasterise(np.eye(3), np.arange(3)[None], View(1, 1, np.ones(4), np.eye(3, 4)))


def weights_digest() -> str:
    return hashlib.sha256(WEIGHTS.read_bytes()).hexdigest()


def mesh_file(stage: Path) -> MeshFile:
    return store.load(MeshFile, stage / _ABOUT)


def splat_file(stage: Path) -> SplatFile:
    return store.load(SplatFile, stage / _ABOUT)


def _between(advance: Advance, start: float, stop: float) -> Advance:
    return lambda fraction: advance(start + (stop - start) * fraction)


@dataclass(frozen=True)
class Job:
    solve: Solve
    cameras: Sequence[Camera]
    plate_stage: Path
    options: Options
    tell: Callable[[str], None]

    @property
    def effort(self) -> Effort:
        return EFFORTS[self.options.quality]

    @property
    def plates(self) -> list[Plate]:
        return [
            Plate(View.of(c.pinhole, np.array(c.world_to_camera)), self.plate_stage / c.plate) for c in self.cameras
        ]

    def predict(self, work: Path, advance: Advance) -> None:
        device = choose_device(self.options.device)
        maps = with_fallback(lambda on: predict(self.plates, self.solve, self.effort, on, advance), device, self.tell)
        save_maps(maps, work)

    def mesh(self, predicted: Path, work: Path, advance: Advance) -> None:
        effort, box = self.effort, Box(self.options.box) if self.options.box else None
        budget = self.options.triangles or effort.triangles
        maps, plates = load_maps(predicted), self.plates
        surface = fuse(maps, effort.cell_pixels, budget, box, _between(advance, 0, 0.5))
        plates = [plates[depth_map.plate] for depth_map in maps]  # the others add nothing
        del maps  # the texture needs their memory
        mesh = paint(plates, *surface, effort, _between(advance, 0.5, 1))
        write_glb(mesh, work / (name := "mesh.glb"))
        store.save(MeshFile(name, len(mesh.faces)), work / _ABOUT)

    def splats(self, predicted: Path, work: Path, advance: Advance) -> None:
        inputs = self.plates, load_maps(predicted), self.effort, self.options.splats or self.effort.splats
        device = choose_device(self.options.device)
        splats = build_splats(*inputs, device, advance, self.tell)
        write_ply(splats, work / (name := "splats.ply"))
        store.save(SplatFile(name, len(splats.positions), splats.shell), work / _ABOUT)
