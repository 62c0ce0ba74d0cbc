"""A COLMAP model or a transforms.json as pycolmap's reconstruction."""

from __future__ import annotations

import json
import math
import re
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import pycolmap

from ...core.arrays import Float64
from ...errors import InputError

_IMAGE_LINE = rb"\d+(?: +\S+){8} +[^\n]*\.[A-Za-z]\w*[ \t\r]*"
_WITHOUT_POINTS_LINE = re.compile(rb"^(%s)(?:\n(?=%s$)|\n?\Z)" % (_IMAGE_LINE, _IMAGE_LINE), re.MULTILINE)


def open_model(path: Path, size: tuple[int, int]) -> pycolmap.Reconstruction:
    """`size` is that of the photos, for a file that does not say."""
    try:
        if path.is_file():
            return _read_transforms(json.loads(path.read_bytes()), size)
        return pycolmap.Reconstruction(path) if (path / "images.bin").is_file() else _read_text(path)
    except KeyError as error:
        raise InputError(f"The cameras in {path} are damaged or incomplete: {error} is missing.") from error
    except (ValueError, TypeError, RuntimeError, IndexError, ArithmeticError, MemoryError) as error:
        raise InputError(f"The cameras in {path} are damaged or incomplete: {error}") from error


def _read_text(folder: Path) -> pycolmap.Reconstruction:
    """Editors and scripts drop an image's empty line of points, and COLMAP then drops an image without a word."""
    with tempfile.TemporaryDirectory() as mended:
        for path in folder.glob("*.txt"):
            text = path.read_bytes().removeprefix(b"\xef\xbb\xbf")
            text = _WITHOUT_POINTS_LINE.sub(rb"\1\n\n", text) if path.name == "images.txt" else text
            Path(mended, path.name).write_bytes(text)
        return pycolmap.Reconstruction(mended)


def _read_transforms(data: dict[str, Any], size: tuple[int, int]) -> pycolmap.Reconstruction:
    """As NeRF, Instant NGP and nerfstudio write it. A frame's own keys go before the file's."""
    model = pycolmap.Reconstruction()
    for number, frame in enumerate(data["frames"], start=1):
        model.add_camera_with_trivial_rig(_camera(data | frame, size, number))
        image = pycolmap.Image(name=frame["file_path"], camera_id=number, image_id=number)
        model.add_image_with_trivial_frame(image, pycolmap.Rigid3d(_pose(np.array(frame["transform_matrix"], float))))
    return model


def _camera(keys: dict[str, Any], size: tuple[int, int], number: int) -> pycolmap.Camera:
    width, height = (round(float(keys.get(key, side))) for key, side in zip("wh", size, strict=True))
    fx = float(keys["fl_x"]) if "fl_x" in keys else width / 2 / math.tan(float(keys["camera_angle_x"]) / 2)
    fy = height / 2 / math.tan(float(keys["camera_angle_y"]) / 2) if "camera_angle_y" in keys else fx
    kind = "OPENCV_FISHEYE" if keys.get("is_fisheye") else str(keys.get("camera_model", "OPENCV"))
    if not re.fullmatch("(SIMPLE_)?(PINHOLE|RADIAL)|(FULL_)?OPENCV|OPENCV_FISHEYE", kind):
        raise InputError(
            f"The camera of {keys['file_path']} is {kind:.40}. Only pinholes and OPENCV_FISHEYE can be used."
        )
    if keys.get("k4") and kind not in ("OPENCV_FISHEYE", "FULL_OPENCV"):
        raise InputError(f"The camera of {keys['file_path']} has a k4, which none of COLMAP's {kind} lenses has.")
    kind = kind if kind == "OPENCV_FISHEYE" else "FULL_OPENCV"
    camera = pycolmap.Camera.create_from_model_name(number, kind, fx, width, height)
    values = {"fx": fx, "fy": keys.get("fl_y", fy), "cx": width / 2, "cy": height / 2} | keys
    camera.params = [float(values.get(name, 0)) for name in camera.params_info.split(", ")]
    return camera


def _pose(camera_to_world: Float64) -> Float64:
    """From OpenGL's camera axes. An exporter may leave its object's scale in the matrix."""
    left, scales, right = np.linalg.svd(camera_to_world[:3, :3] * [1, -1, -1])
    if not (np.linalg.det(rotation := (left @ right).T) > 0 and scales[2] > 0.99 * scales[0]):
        raise ValueError("a transform_matrix is mirrored or skewed.")
    return np.column_stack([rotation, -rotation @ camera_to_world[:3, 3]])
