"""Splats in Niantic's SPZ format, version 3. Its axes are right, up and back."""

from __future__ import annotations

import gzip
import struct

import numpy as np

from .splats import SMALLEST_SCALE, Array, Splats

VERSION = 3  # the last to use gzip, and so the one that most viewers read
COLOUR_SCALE = 0.15
USUAL_FRACTION_BITS = 12
POSITION_LIMIT = 2**23 - 1


@np.errstate(over="ignore")  # what overflows is clipped
def spz_bytes(splats: Splats) -> bytes:
    reach = max(float(np.abs(splats.positions).max()), 1.0)
    fraction_bits = int(np.clip(np.log2(POSITION_LIMIT / reach), 0, USUAL_FRACTION_BITS))  # a far shell must fit
    positions = np.rint(splats.positions * 2.0**fraction_bits).clip(-POSITION_LIMIT, POSITION_LIMIT)
    streams = [
        np.ascontiguousarray(positions, "<i4").view(np.uint8).reshape(-1, 4)[:, :3],
        _bytes(splats.opacities * 255),
        _bytes((splats.harmonics[:, 0] * COLOUR_SCALE + 0.5) * 255),
        _bytes((np.log(np.maximum(splats.scales, SMALLEST_SCALE)) + 10) * 16),
        _smallest_three(splats.rotations[:, [1, 2, 3, 0]]),
        _bytes(splats.harmonics[:, 1:] * 128 + 128),
    ]
    header = struct.pack("<4sIIBBxx", b"NGSP", VERSION, len(splats), splats.degree, fraction_bits)
    return gzip.compress(header + b"".join(stream.tobytes() for stream in streams), compresslevel=6, mtime=0)


def _bytes(values: Array) -> Array:
    return np.rint(values).clip(0, 255).astype(np.uint8)


def _smallest_three(xyzw: Array) -> Array:
    """32 bits each: which component is largest, then a sign and nine bits for each of the others."""
    largest = np.abs(xyzw).argmax(1)[:, None]
    positive = xyzw * np.sign(np.take_along_axis(xyzw, largest, 1))
    others = positive[np.arange(4) != largest].reshape(-1, 3)
    codes = (others < 0) << 9 | np.rint(np.abs(others) * 2**0.5 * 511).clip(0, 511).astype(np.int64)
    return (largest[:, 0] << 30 | codes[:, 0] << 20 | codes[:, 1] << 10 | codes[:, 2]).astype("<u4")
