"""A DPX's picture. FFmpeg unpacks it, and leaves its orientation and its curve to us."""

from __future__ import annotations

import struct

import av

from ..core.arrays import Ints
from .colour import from_cineon
from .frames import rgb_of, turned
from .limits import Unusable, check_size

_IMAGE_HEADER = 768  # where it starts
_LOGARITHMIC = (1, 3)  # "printing density" and "logarithmic". Programs write "linear" for any picture that is not


def decode(data: bytes) -> Ints:
    """(h, w, 3) upright sRGB: uint8, or uint16 if the file has over 8 bits. Raises Unusable."""
    try:
        order = ">" if data.startswith(b"SDPX") else "<"
        orientation, width, height, transfer = struct.unpack_from(order + "H2xII21xB", data, _IMAGE_HEADER)
        check_size(width, height)
        (frame,) = av.VideoCodecContext.create("dpx", "r").decode(av.Packet(data))
    except (av.FFmpegError, ValueError, struct.error) as error:
        raise Unusable("The file is damaged or cut short, or is a rare kind of DPX. Save it as RGB.") from error
    assert isinstance(frame, av.VideoFrame)
    values = rgb_of(frame)
    if transfer in _LOGARITHMIC:
        values = from_cineon(values)
    return turned(values, *(bool(orientation & bit) for bit in (4, 1, 2))) if orientation < 8 else values
