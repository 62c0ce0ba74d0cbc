"""What one run of the pipeline knows: its inputs, the folders of its finished stages, and the cameras in them."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from ..camera.maps import Plate
from ..camera.undistort import plate_camera
from ..core.effort import EFFORTS, Effort
from ..core.values import Solution, Solve
from ..events import Listener
from ..export.plates import cameras_of
from ..export.shot_plates import shot_of
from ..ingest.inputs import Inputs
from ..options import Options
from ..pretrained.catalogue import choose
from ..schema import Camera, LeftOut, Shot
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
        return [Plate.of(camera, self.folders["plates"]) for camera in self.views]
