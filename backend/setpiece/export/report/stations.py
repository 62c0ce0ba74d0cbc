"""Photos' cameras and a shot's frames in one form."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from ...camera.view import View
from ...ingest.sequences import numbered
from ...schema import Camera, Pinhole, Shot


@dataclass(frozen=True)
class Station:
    label: str
    place: int  # along the plot: a frame's number, or a photo's rank
    error_px: float | None
    plate: str
    pinhole: Pinhole
    world_to_camera: tuple[tuple[float, ...], ...]
    checked: bool = True

    @property
    def view(self) -> View:
        return View.of(self.pinhole, np.array(self.world_to_camera))


def of_photos(cameras: tuple[Camera, ...]) -> list[Station]:
    return [
        Station(one.name, rank, one.error_px, one.plate, one.pinhole, one.world_to_camera, one.checked)
        for rank, one in enumerate(cameras, 1)
    ]


def of_shot(shot: Shot) -> list[Station]:
    pinholes = {focal: replace(shot.pinhole, focal=focal) for focal in {frame.focal for frame in shot.frames}}
    return [
        Station(f"Frame {one.number}", one.number, one.error_px, shot.plate, pinholes[one.focal], one.world_to_camera)
        for one in shot.frames
    ]


def worst(stations: list[Station]) -> Station:
    return max(stations, key=lambda station: station.error_px or 0)


def spaced(stations: list[Station], count: int) -> list[Station]:
    """At most `count`, evenly from the first to the last."""
    return [stations[round(index)] for index in np.linspace(0, len(stations) - 1, min(count, len(stations)))]


def to_show(frames: list[Station], photos: list[Station], count: int) -> list[Station]:
    """A few that are spread out, with the one of the largest error in place of its neighbour."""
    frame_count = count - min(len(photos), count // 2)
    frames = _with_worst(frames, frame_count)
    shown = [replace(frame, plate=numbered(frame.plate, frame.place)) for frame in frames]
    return shown + _with_worst(photos, count - len(shown))


def _with_worst(stations: list[Station], count: int) -> list[Station]:
    if chosen := spaced(stations, count):
        largest = worst(stations)
        chosen[int(np.argmin([abs(station.place - largest.place) for station in chosen]))] = largest
    return chosen
