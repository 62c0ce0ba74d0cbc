"""Deinterlacing. Cameras flag whole pictures as fields, and editors drop the flag, so the pictures decide."""

from __future__ import annotations

import contextlib
import itertools
import statistics
from collections import deque
from collections.abc import Iterable, Iterator

import av
import av.filter
import cv2
from av.video.reformatter import VideoReformatter

from ...core.arrays import Numbers, UInt8

_WHOLE, _TOP_FIRST, _BOTTOM_FIRST, _AS_FLAGGED = "whole", "tff", "bff", "auto"  # the last three are bwdif's words
_TALLEST = 1088  # no standard has fields in a taller picture
_COLUMNS = 96  # that are looked at
_CLEARLY = 1.2  # times as combed. Noise and coding leave a still picture's weaves within a few percent
_VOTES = 6  # that are remembered: more than the five frames in which pulldown repeats


def deinterlaced(frames: Iterable[av.VideoFrame]) -> Iterator[av.VideoFrame]:
    """A frame for each frame: that of its earlier field."""
    for (order, *_), run in itertools.groupby(
        _with_orders(frames), lambda pair: (pair[0], pair[1].width, pair[1].height, pair[1].format.name)
    ):
        alike = (frame for _, frame in run)
        yield from alike if order == _WHOLE else _filtered(alike, order)


def _with_orders(frames: Iterable[av.VideoFrame]) -> Iterator[tuple[str, av.VideoFrame]]:
    """Only motion shows fields. Until something moves the flag holds, and through a pause the last votes do."""
    votes, reformatter = deque[str](maxlen=_VOTES), VideoReformatter()

    def sampled(frame: av.VideoFrame) -> tuple[av.VideoFrame, Numbers | None]:
        if frame.height > _TALLEST and not frame.interlaced_frame:
            return frame, None
        columns = reformatter.reformat(frame, _COLUMNS, format="gray", interpolation="POINT", threads=1)
        return frame, columns.to_ndarray()[: frame.height // 2 * 2]

    for (frame, now), (_, then) in itertools.pairwise(itertools.chain(map(sampled, frames), [(None, None)])):
        assert frame
        if now is not None and then is not None and (vote := _vote(now, then, frame.interlaced_frame)):
            votes.append(vote)
        if orders := [vote for vote in votes if vote != _WHOLE]:
            yield statistics.mode(orders), frame
        else:
            yield _AS_FLAGGED if frame.interlaced_frame and not votes else _WHOLE, frame


def _vote(now: UInt8, then: UInt8, flagged: bool) -> str | None:
    """Two fields comb the more, the farther apart in time they are.

    Weave a field of each frame, in both ways. Whole pictures comb alike, and more than each does alone. Of interlaced
    frames one weave is half a frame apart, like their own, and the other is three halves apart.
    """
    if now.shape != then.shape:
        return None
    own = (_combing(now[::2], now[1::2]) + _combing(then[::2], then[1::2])) / 2
    if_top_first, if_bottom_first = _combing(then[::2], now[1::2]), _combing(now[::2], then[1::2])
    near, far = sorted([if_top_first, if_bottom_first])
    if far > _CLEARLY * near and near < _CLEARLY * own:
        plainly_combed = cv2.norm(now[1:-1], now[2:], cv2.NORM_L1) > cv2.norm(now[:-2], now[2:], cv2.NORM_L1)
        return (_TOP_FIRST if near == if_top_first else _BOTTOM_FIRST) if flagged or plainly_combed else None
    return _WHOLE if near > _CLEARLY * own else None


def _combing(top: UInt8, bottom: UInt8) -> float:
    """How far the bottom field's rows are from the mean of the top field's above and below them."""
    return cv2.norm(cv2.addWeighted(top[:-1], 0.5, top[1:], 0.5, 0), bottom[:-1], cv2.NORM_L1)


def _filtered(frames: Iterator[av.VideoFrame], order: str) -> Iterator[av.VideoFrame]:
    first, graph = next(frames), av.filter.Graph()
    source = f"video_size={first.width}x{first.height}:pix_fmt={first.format.name}:time_base={first.time_base}"
    graph.link_nodes(
        graph.add("buffer", f"{source}:colorspace={first.colorspace}:range={first.color_range}"),
        graph.add("bwdif", f"mode=send_frame:parity={order}"),
        graph.add("buffersink"),
    ).configure()
    for frame in itertools.chain([first], frames, [None]):
        graph.vpush(frame)
        with contextlib.suppress(av.BlockingIOError, av.EOFError):
            while True:
                yield graph.vpull()
