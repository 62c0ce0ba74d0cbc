"""One pass over the footage: tracks go to a file, and sharp, well-spread key frames to a folder."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from ...camera.view import resize
from ...core.arrays import Bools, Records, UInt8
from ...core.values import Photo
from ...events import Advance
from ...ingest.footage.base import Footage, Still
from ...ingest.footage.prefetch import streamed
from ..bundle.observations import Observations
from .tracker import OBSERVATION, Tracker

_LENS = "footage"
_KEY_SHIFT = 0.09  # of the diagonal: a key frame is due when the tracks have moved so far
_KEY_LOSS = 0.5  # or when this share of them has ended
_FEWEST_KEYS = 10  # over a shot in which little changes
_EARLIEST = 0.6  # of the way to the next key frame; the sharpest frame from there on becomes it


@dataclass
class Scan:
    folder: Path
    numbers: list[int] = field(default_factory=list)
    names: list[str] = field(default_factory=list)
    keys: dict[int, Photo] = field(default_factory=dict)  # by their index among the frames, at the tracked size
    starts: list[int] = field(default_factory=lambda: [0])  # each frame's first row in the file

    def observations(self, frames: Iterable[int]) -> Observations:
        """Their cameras are frames, and their points are tracks."""
        frames = np.array(list(frames), np.int32)
        counts = np.diff(self.starts)[frames]
        with (self.folder / "tracks").open("rb") as file:
            rows: Records = np.zeros(0, OBSERVATION)
            for frame, count in zip(frames, counts, strict=True):
                file.seek(self.starts[frame] * OBSERVATION.itemsize)
                rows = np.append(rows, np.fromfile(file, OBSERVATION, count))
        return Observations(
            frames.repeat(counts), rows["track"], rows["xy"].astype(float), rows["weight"].astype(float)
        )


@dataclass(frozen=True)
class _Seen:
    index: int
    still: Still
    ignored: Bools | None
    observations: Records
    sharpness: float


def scan(
    footage: Footage, stills: Iterator[Still], mask_of: Callable[[Still], Bools | None], folder: Path, advance: Advance
) -> Scan:
    found, tracker, shrink = Scan(folder), Tracker(), footage.shrink
    width, height = footage.width // shrink, footage.height // shrink

    def small(picture: UInt8) -> UInt8:
        return resize(picture[: height * shrink, : width * shrink], width, height)

    def prepared(still: Still) -> tuple[Still, UInt8, Bools | None]:
        return still, small(still.grey()), mask_of(still)

    def tracked() -> Iterator[_Seen]:
        with (folder / "tracks").open("wb") as file:
            for index, (still, grey, ignored) in enumerate(streamed(prepared, stills)):
                file.write((observations := tracker.step(grey, ignored)).tobytes())
                found.numbers.append(still.number)
                found.names.append(still.name)
                found.starts.append(found.starts[-1] + len(observations))
                yield _Seen(index, still, ignored, observations, cv2.norm(cv2.Laplacian(grey, cv2.CV_16S), cv2.NORM_L2))
                advance(min(1, (index + 1) / footage.count))

    for key in _key_frames(tracked(), np.hypot(width, height), footage.count):
        Image.fromarray(small(key.still.viewable())).save(path := folder / f"{key.index}.jpg", quality=97)
        mask = None if key.ignored is None else folder / f"{key.index}.png"
        if mask and key.ignored is not None:
            Image.fromarray(~key.ignored).save(mask)
        found.keys[key.index] = Photo(path, key.still.name, width, height, "", _LENS, None, mask=mask, is_frame=True)
    return found


def _key_frames(frames: Iterator[_Seen], diagonal: float, count: int) -> Iterator[_Seen]:
    """The first frame, the last, and the frames on both sides of any jump are always among them."""

    def change(key: _Seen, frame: _Seen) -> float:
        _, there, here = np.intersect1d(
            key.observations["track"], frame.observations["track"], True, return_indices=True
        )
        if not len(here):
            return np.inf
        shift = (
            np.median(np.linalg.norm(key.observations["xy"][there] - frame.observations["xy"][here], axis=1)) / diagonal
        )
        lost, waited = 1 - len(here) / len(key.observations), (frame.index - key.index) / max(count / _FEWEST_KEYS, 2)
        return max(shift / _KEY_SHIFT, lost / _KEY_LOSS, waited)

    yield (key := next(frames))
    last, best = key, None
    for frame in frames:
        while key is not frame and change(key, frame) > 1:
            yield (key := best or (frame if last is key else last))
            best = None
        if key is not frame and change(key, frame) > _EARLIEST and (not best or frame.sharpness > best.sharpness):
            best = frame
        last = frame
    if last is not key:
        yield last
