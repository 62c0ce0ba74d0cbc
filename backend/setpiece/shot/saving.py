"""Writing a frame's values as they are."""

from __future__ import annotations

import io
import zlib
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import OpenEXR
from PIL import Image, PngImagePlugin

from ..core.values import Array

_PNG_HEADER = 33  # bytes of the signature and IHDR, which come before any other chunk


def save_floats(channels: dict[str, Array], path: Path, header: dict[str, Any], compact: bool = False) -> None:
    """An EXR of half or float planes, without loss unless it is `compact`."""
    compression = OpenEXR.PXR24_COMPRESSION if compact else OpenEXR.ZIP_COMPRESSION
    header = header | {"compression": compression, "type": OpenEXR.scanlineimage}
    data = io.BytesIO()  # so that a full disk is an OSError, and any path will do
    OpenEXR.File(header, {name: np.ascontiguousarray(plane) for name, plane in channels.items()}).write(data)
    path.write_bytes(data.getbuffer())


def save_integers(values: Array, path: Path, profile: bytes | None = None) -> None:
    """RGB or RGBA, as JPEG or PNG. Pillow cannot write 16-bit colour, and OpenCV cannot write a profile."""
    if values.dtype == np.uint8:
        Image.fromarray(values).save(path, quality=96, subsampling=0, compress_level=1, icc_profile=profile)
        return
    data = cv2.imencode(".png", values[..., [2, 1, 0, 3][: values.shape[2]]])[1].tobytes()
    with path.open("wb") as file:
        file.write(data[:_PNG_HEADER])
        if profile:
            PngImagePlugin.putchunk(file, b"iCCP", b"ICC profile\0\0" + zlib.compress(profile))
        file.write(data[_PNG_HEADER:])
