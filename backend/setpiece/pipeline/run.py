"""What one run of the pipeline knows: its inputs, the folders of its finished stages, and the cameras in them."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from ..camera.maps import Plate
from ..camera.undistort import plate_camera
from ..camera.view import View
from ..core.effort import EFFORTS, Effort
from ..core.values import Solution, Solve
from ..events import Listener
from ..export.plates import cameras_of
from ..export.shot_plates import shot_of
from ..ingest.inputs import Inputs
from ..options import Options
from ..pretrained.catalogue import choose
from ..result.reading import read_scene
from ..schema import ARBITRARY, SCENE_FILE, Camera, LeftOut, Shot, with_sides
from .requests import load_solution


@dataclass
class Run:
    inputs: Inputs
    options: Options
    listen: Listener
    tell: Callable[[str], None]
    folders: dict[str, Path] = field(default_factory=dict)  # by their stage's name

    @property
    def effort(self) -> Effort:
        return EFFORTS[self.options.quality]

    @cached_property
    def model(self) -> str | None:
        """The pretrained model that it may call on."""
        return choose(self.options.model)

    @cached_property
    def solution(self) -> Solution:
        return load_solution(self.folders["solve"])

    @property
    def scale(self) -> str:
        """Where it came from. The cameras of another result bring theirs along."""
        if not (given := self.options.cameras):
            return self.solution.solve.scale
        result = given.parent if given.name == SCENE_FILE else given
        return read_scene(result).scale if (result / SCENE_FILE).is_file() else ARBITRARY

    @property
    def left_out(self) -> tuple[LeftOut, ...]:
        return *self.inputs.unusable, *self.solution.solve.left_out

    @property
    def photo_solve(self) -> Solve:
        """Without a shot's key frames."""
        solve, keys = self.solution.solve, len(self.solution.keys)
        return replace(solve, placed=tuple(replace(one, photo=one.photo - keys) for one in solve.placed[keys:]))

    @cached_property
    def cameras(self) -> tuple[Camera, ...]:
        """The photos'."""
        return cameras_of(self.inputs.photos, self.photo_solve, Options.sensor if self.shot else self.options.sensor)

    @cached_property
    def shot(self) -> Shot | None:
        footage = self.inputs.footage
        return shot_of(footage, self.solution, self.options.fps, self.options.sensor) if footage else None

    @cached_property
    def keys(self) -> dict[int, Camera]:
        """The key frames' cameras, by their numbers."""
        lenses, frames = self.solution.solve.lenses, [self.solution.frames[index] for index in self.solution.keys]
        plates = [(f"keys/frame {frame.number}.jpg", plate_camera(lenses[frame.lens])) for frame in frames]
        return {
            frame.number: Camera(frame.name, frame.lens, frame.world_to_camera, frame.error_px, *plate)
            for frame, plate in zip(frames, plates, strict=True)
        }

    @property
    def views(self) -> tuple[Camera, ...]:
        """One for each that the solve placed."""
        return *self.keys.values(), *self.cameras

    @property
    def plates(self) -> Sequence[Plate]:
        return [Plate.of(camera, self.folders["plates"]) for camera in with_sides(self.views)]

    @property
    def plate_solve(self) -> Solve:
        """With a camera for each plate. A side has those of its photo's tie points that it shows."""
        solve, placed = self.solution.solve, []
        for one, camera in zip(solve.placed, self.views, strict=True):
            for side in with_sides([camera]):
                view = View.of(side.pinhole, np.array(side.world_to_camera))
                shown = view.shows(solve.points[one.seen]) | (not camera.sides)
                placed.append(
                    replace(one, world_to_camera=view.world_to_camera, seen=one.seen[shown], pixels=one.pixels[shown])
                )
        return replace(solve, placed=tuple(placed))
