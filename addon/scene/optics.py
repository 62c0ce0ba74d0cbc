"""A Blender camera's lens as a pinhole, with or without its plate's overscan."""

from __future__ import annotations

from bpy.types import Object

from ...backend.setpiece.schema import Pinhole
from .imports import plate_of
from .settings import settings_of


def fit(camera: Object, plate: Pinhole, sensor_mm: float, margin: tuple[int, int] = (0, 0)) -> None:
    """Frame the plate less its margin, whose long side then covers `sensor_mm`."""
    own, data = settings_of(camera), camera.data
    own.resolution, own.margin = (plate.width - 2 * margin[0], plate.height - 2 * margin[1]), margin
    long_side = max(own.resolution)
    data.sensor_fit = "HORIZONTAL" if own.resolution[0] == long_side else "VERTICAL"
    data.sensor_width, data.sensor_height = (sensor_mm * side / long_side for side in own.resolution)
    data.lens = plate.focal * sensor_mm / long_side
    data.shift_x, data.shift_y = (plate.width / 2 - plate.cx) / long_side, (plate.cy - plate.height / 2) / long_side
    _line_up_plate(camera)


def set_overscan(camera: Object, on: bool) -> None:
    """Widen the sensor and the resolution to the whole plate, or narrow them again. Every pixel keeps its ray."""
    own, data = settings_of(camera), camera.data
    if on == own.overscanned:
        return
    pitch, side = millimetres_per_pixel(camera), _fitted_side(camera)
    own.resolution = [size + (2 if on else -2) * more for size, more in zip(own.resolution, own.margin, strict=True)]
    own.overscanned = on
    data.sensor_width, data.sensor_height = (round(pitch * size, 5) for size in own.resolution)
    data.shift_x, data.shift_y = (shift * side / _fitted_side(camera) for shift in (data.shift_x, data.shift_y))
    _line_up_plate(camera)


def millimetres_per_pixel(camera: Object) -> float:
    data = camera.data
    return float(data.sensor_height if data.sensor_fit == "VERTICAL" else data.sensor_width) / _fitted_side(camera)


def pinhole(camera: Object, lens_mm: float, whole_plate: bool = False) -> Pinhole:
    """What the camera renders at this focal length, or else its whole plate."""
    width, height = plate_size(camera) if whole_plate else settings_of(camera).resolution
    data, side = camera.data, _fitted_side(camera)
    centre = width / 2 - data.shift_x * side, height / 2 + data.shift_y * side
    return Pinhole(width, height, lens_mm / millimetres_per_pixel(camera), *centre)


def plate_size(camera: Object) -> tuple[int, int]:
    (width, height), (across, down) = settings_of(camera).resolution, hidden_margin(camera)
    return width + 2 * across, height + 2 * down


def hidden_margin(camera: Object) -> tuple[int, int]:
    """The pixels of the plate that lie outside the camera's frame, on each side."""
    return (0, 0) if settings_of(camera).overscanned else settings_of(camera).margin[:]


def _fitted_side(camera: Object) -> int:
    """The side of the picture, in pixels, that Blender measures the sensor and the shifts along."""
    width, height = settings_of(camera).resolution
    return int({"HORIZONTAL": width, "VERTICAL": height, "AUTO": max(width, height)}[camera.data.sensor_fit])


def _line_up_plate(camera: Object) -> None:
    if background := plate_of(camera):
        sides = zip(plate_size(camera), settings_of(camera).resolution, strict=True)
        background.frame_method, background.scale = "FIT", max(plate / frame for plate, frame in sides)
