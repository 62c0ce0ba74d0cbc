"""Writing a frame's values as they are."""

from __future__ import annotations

import io
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import OpenEXR
from PIL import Image

from ...core.arrays import Float32, Ints


def save_floats(channels: dict[str, Float32], path: Path, header: dict[str, Any], compact: bool = False) -> None:
    """An EXR of half or float planes, without loss unless it is `compact`."""
    compression = OpenEXR.PXR24_COMPRESSION if compact else OpenEXR.ZIP_COMPRESSION
    header = header | {"compression": compression, "type": OpenEXR.scanlineimage}
    data = io.BytesIO()  # so that a full disk is an OSError, and any path will do
    OpenEXR.File(header, {name: np.ascontiguousarray(plane) for name, plane in channels.items()}).write(data)
    path.write_bytes(data.getbuffer())


def save_integers(values: Ints, path: Path) -> None:
    """RGB or RGBA, as JPEG or PNG. Pillow cannot write 16-bit colour."""
    if values.dtype == np.uint8:
        Image.fromarray(values).save(path, quality=96, subsampling=0, compress_level=1)
    else:
        path.write_bytes(cv2.imencode(".png", values[..., [2, 1, 0, 3][: values.shape[2]]])[1].tobytes())
