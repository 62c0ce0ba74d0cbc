"""Reading a video, frame by frame, with PyAV."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import av
import numpy as np

from ...camera.view import resize
from ...core.arrays import Ints, Numbers, UInt8
from ...errors import InputError
from ..colour import SRGB, coded, eight_bits
from ..frames import is_deep, rgb_of, turned
from .base import MAX_FRAMES, USUAL_FPS, Footage, digest_of
from .fields import deinterlaced
from .saving import save_integers

Turn = tuple[bool, bool, bool]  # as `turned` takes it

_USUAL_RATES = np.array([rate * slow for rate in (24, 25, 30, 48, 50, 60, 100, 120, 240) for slow in (1, 1000 / 1001)])
_SAME_RATE = 0.02
_TIMED_FRAMES = 12  # from which the rate is measured, where the file's own figures are in doubt
_UNEVEN = 1.4  # the longest time between frames over the shortest; rounded time stamps stay under it
_CONTAINERS = {"format_whitelist": "mov,matroska,avi,mxf,mpegts,mpeg"}  # a playlist could name files or addresses
# A title need not be UTF-8. PyAV 18 must be told to bear that; 19 always does, and has dropped the argument.
_ANY_TITLE: dict[str, Any] = {"metadata_errors": "replace"} if av.__version__.startswith("18.") else {}


@dataclass(frozen=True)
class VideoStill:
    index: int
    frame: av.VideoFrame
    turn: Turn
    footage: Footage

    @property
    def number(self) -> int:
        return self.index + 1

    @property
    def name(self) -> str:
        return f"{self.index:06}.jpg"

    def grey(self) -> UInt8:
        return self._upright(self.frame.to_ndarray(format="gray", threads=1))

    def viewable(self) -> UInt8:
        return eight_bits(self.values())

    def values(self) -> Ints:
        return self._upright(coded(self.frame.color_primaries, self.frame.color_trc)(rgb_of(self.frame)))

    def save_like(self, values: UInt8, path: Path) -> None:
        save_integers(values, path)

    def _upright(self, stored: Numbers) -> Numbers:
        pixels, size = turned(stored, *self.turn), (self.footage.width, self.footage.height)
        return pixels if pixels.shape[1::-1] == size else resize(pixels, *size)


@contextmanager
def _opened(path: Path) -> Iterator[tuple[av.VideoStream, av.VideoFrame, Iterator[av.VideoFrame]]]:
    """The stream, its first frame, and all its frames. FFmpeg leaves out those that an edit list hides."""
    try:
        with path.open("rb") as file, av.open(file, "r", container_options=_CONTAINERS, **_ANY_TITLE) as video:
            if not isinstance(stream := video.streams.best("video"), av.VideoStream) or not stream.codec_context:
                raise InputError(f"{path} holds no video that can be decoded. Give H.264, HEVC, ProRes or a sequence.")
            stream.codec_context.thread_type = "AUTO"
            frames = video.decode(stream)
            if (first := next(frames, None)) is None:
                raise InputError(f"{path} holds no frames.")
            yield stream, first, itertools.chain([first], frames)
    except av.FFmpegError as error:
        raise InputError(f"{path} is not a video, or is damaged or cut short: {error.strerror}.") from error
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}.") from error


def open_video(path: Path) -> Footage:
    with _opened(path) as (stream, first, frames):
        rate = _rate(stream, first, frames)
        seconds = (stream.container.duration or 0) / av.time_base  # type: ignore[attr-defined]
        count = min(filter(None, [stream.frames, round(seconds * rate)]), default=1)  # the first counts hidden frames
        size = round(first.width * float(stream.sample_aspect_ratio or 1)), first.height
    width, height = size[::-1] if _turn(first)[0] else size
    usual = _USUAL_RATES[np.abs(_USUAL_RATES - rate).argmin()]
    fps = float(usual) if abs(usual / rate - 1) < _SAME_RATE else rate
    return Footage(path, width, height, count, fps, SRGB, ".png" if is_deep(first) else ".jpg", digest_of(path))


def read_video(footage: Footage, tell: Callable[[str], None]) -> Iterator[VideoStill]:
    """Each coded frame is one frame of the shot, as in Nuke, whatever its time."""
    times = []

    def timed(frame: av.VideoFrame) -> av.VideoFrame:
        times.append(frame.pts or 0)
        return frame

    with _opened(footage.path) as (_, first, frames):
        turn = _turn(first)
        for index, frame in enumerate(deinterlaced(map(timed, frames))):
            if index == MAX_FRAMES:
                raise InputError(f"{footage.path} has more than {MAX_FRAMES} frames. Cut it into shots.")
            yield VideoStill(index, frame, turn, footage)
    if len(steps := np.diff(times)) and steps.max() > _UNEVEN * steps.min() > 0:
        tell("The video's frame rate varies. Each of its frames is one frame of the shot, so sound may drift.")


def _rate(stream: av.VideoStream, first: av.VideoFrame, frames: Iterator[av.VideoFrame]) -> float:
    """A file's average also counts what a trim hides, and FFmpeg's guess may count fields. The frames' times choose."""
    stated = [float(rate) for rate in (stream.guessed_rate, stream.average_rate) if rate] or [USUAL_FPS]
    if max(stated) / min(stated) < 1 + _SAME_RATE and not first.interlaced_frame:
        return stated[0]
    steps = np.diff(sorted({frame.time for frame in itertools.islice(frames, _TIMED_FRAMES) if frame.pts is not None}))
    if not len(steps):
        return stated[-1]
    step = float(np.median(steps))
    slack = _SAME_RATE * step + 0.001  # Matroska rounds times to milliseconds
    return next((rate for rate in stated if abs(1 / rate - step) < slack), 1 / step)


def _turn(frame: av.VideoFrame) -> Turn:
    """The display matrix shows the pixel (x, y) at (ax + cy, bx + dy)."""
    if (matrix := frame.side_data.get("DISPLAYMATRIX")) is None:
        return False, False, False
    a, b, _, c, d = np.frombuffer(bytes(matrix), np.int32)[:5].tolist()
    return (True, c < 0, b < 0) if abs(b) > abs(a) else (False, a < 0, d < 0)
