"""The stages after the solve, each from the files of the last to files of its own."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from .core import store
from .core.camera import View
from .core.device import choose_device, with_fallback
from .core.effort import EFFORTS, Effort
from .core.frames import DepthMap, Plate, load_maps, save_maps
from .core.raster import rasterise
from .core.values import Solve
from .errors import InputError
from .events import Advance, within
from .export.glb import write_glb
from .export.ply import write_ply
from .guided.asking import ask
from .guided.depth import Filling, unsure, without_partner
from .located import ABOUT_FILE
from .mesh.surface import Box, fuse
from .mesh.texture import paint
from .options import Options
from .placing import model_in_use
from .predict.depth_maps import predict
from .schema import Camera, MeshFile, SplatFile
from .splats.build import build_splats

_BUNDLED_SHARE = 0.6  # of the predict stage's time, where a pretrained model may follow


def wake() -> None:
    """numba sets itself up on a process's first call to a kernel."""
    rasterise(np.eye(3), np.arange(3)[None], View(1, 1, np.ones(4), np.eye(3, 4)))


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
        """By the bundled network, and then by a pretrained model for the plates of which that is unsure."""
        model, plates, device = model_in_use(self.options), self.plates, choose_device(self.options.device)
        first, rest = within(advance, 0, _BUNDLED_SHARE if model else 1), within(advance, _BUNDLED_SHARE, 1)
        alone = without_partner(plates, self.solve) if model else []
        maps: Sequence[DepthMap] = ()
        if len(alone) < len(plates):
            maps = with_fallback(lambda on: predict(plates, self.solve, self.effort, on, first), device, self.tell)
        if model and (wanted := sorted({*alone, *unsure(maps)})):
            filling = Filling(plates, self.solve, maps, wanted, self.effort.depth_pixels)
            maps = ask(model, self.options.device, partial(filling.run, advance=rest), self.tell)
        if not maps:
            raise InputError(
                "No two photos show one surface from two places, and the pretrained model's depth does not fit them. "
                "Try --only cameras."
            )
        save_maps(maps, work)

    def mesh(self, predicted: Path, work: Path, advance: Advance) -> None:
        effort, box = self.effort, Box(self.options.box) if self.options.box else None
        budget = self.options.triangles or effort.triangles
        maps, plates = load_maps(predicted), self.plates
        surface = fuse(maps, plates, effort, budget, box, within(advance, 0, 0.5))
        plates = [plates[depth_map.plate] for depth_map in maps]  # the others add nothing
        del maps  # the texture needs their memory
        mesh = paint(plates, surface, effort, within(advance, 0.5, 1))
        write_glb(mesh, work / (name := "mesh.glb"), effort.lossless)
        store.save(MeshFile(name, len(mesh.faces)), work / ABOUT_FILE)

    def splats(self, predicted: Path, work: Path, advance: Advance) -> None:
        inputs = self.plates, load_maps(predicted), self.effort, self.options.splats or self.effort.splats
        device = choose_device(self.options.device)
        splats = build_splats(*inputs, device, advance, self.tell)
        write_ply(splats, work / (name := "splats.ply"))
        store.save(SplatFile(name, len(splats.positions), splats.shell), work / ABOUT_FILE)
