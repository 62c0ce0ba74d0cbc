"""Reading a video, frame by frame, with PyAV."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import av
import cv2
import numpy as np
from av.video.reformatter import Colorspace, ColorTrc, Interpolation

from ..core.camera import resize
from ..core.values import Array
from ..errors import InputError
from ..ingest.colour import SRGB, from_codes
from .footage import MAX_FRAMES, Footage, digest_of
from .saving import save_integers

_USUAL_RATES = np.array([rate * slow for rate in (24, 25, 30, 48, 50, 60, 100, 120, 240) for slow in (1, 1000 / 1001)])
_TRANSFERS = {ColorTrc.ARIB_STD_B67: "Rec.2100-HLG", ColorTrc.SMPTE2084: "Rec.2100-PQ"}
_UNTAGGED = 2
_EXACT = Interpolation.BILINEAR | Interpolation.ACCURATE_RND | Interpolation.FULL_CHR_H_INT
_UNEVEN = 1.4  # the longest time between frames over the shortest; rounded time stamps stay under it
_CONTAINERS = {"format_whitelist": "mov,matroska,avi,mxf,mpegts"}  # a playlist could name other files, or addresses
# A title need not be UTF-8. PyAV 18 must be told to bear that; 19 always does, and has dropped the argument.
_ANY_TITLE: dict[str, Any] = {"metadata_errors": "replace"} if av.__version__.startswith("18.") else {}


@dataclass(frozen=True)
class VideoStill:
    index: int
    frame: av.VideoFrame
    footage: Footage

    @property
    def number(self) -> int:
        return self.index + 1

    @property
    def name(self) -> str:
        return f"{self.index:06}.jpg"

    def grey(self) -> Array:
        return self._as("gray")

    def viewable(self) -> Array:
        return from_codes(self._as("rgb24"), self.frame.color_primaries, self.frame.color_trc)

    def values(self) -> Array:
        return self._as("gbrp16le" if _is_deep(self.frame) else "rgb24")  # with _EXACT, rgb48 overflows

    def save_like(self, values: Array, path: Path) -> None:
        save_integers(values, path)

    def _as(self, pixel_format: str) -> Array:
        frame = self.frame
        matrix = Colorspace.ITU709 if frame.colorspace == _UNTAGGED and frame.height > 576 else None  # as players do
        how = None if pixel_format == "gray" else _EXACT
        pixels: Array = frame.to_ndarray(format=pixel_format, src_colorspace=matrix, interpolation=how, threads=1)
        if turns := round(frame.rotation / 90) % 4:
            pixels = cv2.rotate(
                pixels, (cv2.ROTATE_90_COUNTERCLOCKWISE, cv2.ROTATE_180, cv2.ROTATE_90_CLOCKWISE)[turns - 1]
            )
        size = self.footage.width, self.footage.height
        return pixels if pixels.shape[1::-1] == size else resize(pixels, *size)


def _is_deep(frame: av.VideoFrame) -> bool:
    return frame.format.components[0].bits > 8


@contextmanager
def _opened(path: Path) -> Iterator[av.VideoStream]:
    try:
        with path.open("rb") as file, av.open(file, container_options=_CONTAINERS, **_ANY_TITLE) as video:
            if not isinstance(stream := video.streams.best("video"), av.VideoStream) or not stream.codec_context:
                raise InputError(f"{path} holds no video that can be decoded. Give H.264, HEVC, ProRes or a sequence.")
            stream.thread_type = "AUTO"
            yield stream
    except av.FFmpegError as error:
        raise InputError(f"{path} is not a video, or is damaged or cut short: {error.strerror}.") from error


def open_video(path: Path) -> Footage:
    try:
        with _opened(path) as stream:
            first = next(stream.container.decode(stream), None)  # type: ignore[attr-defined]
            rate, seconds = float(stream.average_rate or stream.guessed_rate or 24), stream.container.duration  # type: ignore[attr-defined]
            count, squeeze = stream.frames or round((seconds or 0) / av.time_base * rate), stream.sample_aspect_ratio
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}.") from error
    if first is None:
        raise InputError(f"{path} holds no frames.")
    size = round(first.width * (squeeze or 1)), first.height
    width, height = size[::-1] if round(first.rotation / 90) % 2 else size
    usual = _USUAL_RATES[np.abs(_USUAL_RATES - rate).argmin()]
    fps = float(usual) if abs(usual / rate - 1) < 0.02 else rate
    space, suffix = _TRANSFERS.get(first.color_trc, SRGB), ".png" if _is_deep(first) else ".jpg"
    return Footage(path, width, height, max(count, 1), fps, space, suffix, digest_of(path))


def read_video(footage: Footage, tell: Callable[[str], None]) -> Iterator[VideoStill]:
    """Each coded frame is one frame of the shot, as in Nuke, whatever its time."""
    times = []
    with _opened(footage.path) as stream:
        for index, frame in enumerate(stream.container.decode(stream)):  # type: ignore[attr-defined]
            if index == MAX_FRAMES:
                raise InputError(f"{footage.path} has more than {MAX_FRAMES} frames. Cut it into shots.")
            times.append(frame.pts or 0)
            yield VideoStill(index, frame, footage)
    if len(steps := np.diff(times)) and steps.max() > _UNEVEN * steps.min() > 0:
        tell("The video's frame rate varies. Each of its frames is one frame of the shot, so sound may drift.")
