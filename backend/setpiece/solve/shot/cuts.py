"""Where an edited clip changes from one shot to another. Ranges here count the scan's frames from 0."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from itertools import pairwise

import numpy as np

from ...core.arrays import Bools, Float32
from ...schema import LeftOut
from .scan import Scan

SHORTEST = 6  # frames; fewer are not worth a second solve

_STEADY = 3  # frames on each side of a cut that tracks run through; a whip pan or a flash has none
_ALIKE = 0.5  # correlation of two thumbnails, from which they show one view
_LONGEST = 48  # frames, of half a dissolve
_FADED = 0.8  # of each picture, that remains at most in the middle of a dissolve
_BOTH = 1.25  # those two shares add up to about 1, and to 1.4 or more in a fast, blurred move
_GHOST = 0.1  # of the other picture, that a frame may show and still count as its shot's
_HANDOVER = 4  # frames in which new tracks take over
_AMPLE = 30  # tracks, for such a share to mean something
_FROZEN = 3  # grey levels within which nine tenths of a slate's thumbnail stay
_OTHER = "This is a slate or another shot, and only the longest is solved. Give it as a clip of its own."
_MIXED = "One shot dissolves into another here."
_LOST = "Too little can be followed from the solved frames. It may be blurred, covered, or beyond a cut."


def find_shots(scan: Scan) -> list[range]:
    """The frames between cuts and dissolves."""
    details = _details(scan)
    cuts, whole = _cuts(scan, details), runs(np.flatnonzero(~_dissolving(scan, details)))
    return [part for run in whole for part in _split(run, cuts)]


def stretches(scan: Scan, frames: range) -> list[range]:
    """The parts of these frames that tracks hold together."""
    return _split(frames, [frame for frame in frames if scan.reach[frame] == frame])


def worth(scan: Scan, frames: range) -> tuple[int, int]:
    """What shots are ranked by: their length, though a slate, colour bars or a title count as the shortest."""
    changes = np.ptp(scan.thumbnails[frames.start : frames.stop], axis=0)
    return min(len(frames), SHORTEST) if np.percentile(changes, 90) <= _FROZEN else len(frames), len(frames)


def name_others(scan: Scan, shots: list[range], solved: Collection[int]) -> list[LeftOut]:
    """Each run of frames whose numbers are not among the `solved`, and why."""
    missing = np.isin(scan.numbers, list(solved), invert=True)
    reasons, mixed = dict[range, str](), missing.copy()
    for shot in shots:
        mixed[shot], reason = False, _OTHER if missing[shot].all() else _LOST
        reasons |= dict.fromkeys(runs(frame for frame in shot if missing[frame]), reason)
    reasons |= dict.fromkeys(runs(np.flatnonzero(mixed)), _MIXED)
    ends = sorted((scan.numbers[run[0]], scan.numbers[run[-1]], reason) for run, reason in reasons.items())
    return [LeftOut(f"Frames {a} to {b}" if b > a else f"Frame {a}", reason) for a, b, reason in ends]


def runs(frames: Iterable[int]) -> list[range]:
    """Rising numbers as runs of consecutive ones."""
    numbers = np.fromiter(frames, int)
    return [
        range(run[0], run[-1] + 1) for run in np.split(numbers, np.flatnonzero(np.diff(numbers) > 1) + 1) if len(run)
    ]


def _split(frames: range, starts: list[int]) -> list[range]:
    return [range(*ends) for ends in pairwise([frames.start, *(at for at in starts if at in frames[1:]), frames.stop])]


def _details(scan: Scan) -> Float32:
    """(frames, pixels) of the thumbnails, less their means."""
    pixels = np.array(scan.thumbnails, np.float32).reshape(len(scan.thumbnails), -1)
    return pixels - pixels.mean(axis=1, keepdims=True)


def _alike(first: Float32, second: Float32) -> Bools:
    return (first * second).sum(axis=-1) > _ALIKE * np.linalg.norm(first, axis=-1) * np.linalg.norm(second, axis=-1)


def _cuts(scan: Scan, details: Float32) -> list[int]:
    """The frame after each. All tracks end at once, between two steady views that differ."""
    alike = _alike(details[:-1], details[1:]) | (np.diff(scan.numbers) > 1)
    return [
        frame
        for frame in range(_STEADY + 1, len(details) - _STEADY)
        if scan.reach[frame] == frame
        and scan.reach[frame - 1] < frame - _STEADY
        and scan.reach[frame + _STEADY] <= frame
        and alike[frame - 1 - _STEADY : frame + _STEADY].tolist() == [True] * _STEADY + [False] + [True] * _STEADY
    ]


def _dissolving(scan: Scan, details: Float32) -> Bools:
    """(frames,) In the middle of a dissolve, the old tracks show half of their picture, and so do the new."""
    reach, frames = np.array(scan.reach), range(len(details))
    earliest = [max(reach[at], at - _LONGEST) for at in frames]
    latest = [at + int(np.flatnonzero(reach[at : at + _LONGEST] <= at)[-1]) for at in frames]
    old, new = (np.array([_remains(scan, at, pure[at]) for at in frames]) for pure in (earliest, latest))
    mixed = np.zeros(len(details), np.bool_)
    for fading in np.flatnonzero(old < _FADED).tolist():
        rising = fading + int(new[fading : fading + _HANDOVER].argmin())
        if new[rising] < _FADED and old[fading] + new[rising] < _BOTH:
            first, last = _last_whole(scan, fading, earliest[fading]), _last_whole(scan, rising, latest[rising])
            faint = int(_GHOST * (last - first))
            mixed[first + faint + 1 : last - faint] |= not _alike(details[first], details[last])
    return mixed


def _last_whole(scan: Scan, frame: int, pure: int) -> int:
    """Where the picture of `pure` starts to fade towards `frame`: the knee of the ramp that fits best."""
    frames = range(pure, frame + (way := 1 if frame > pure else -1), way)
    steps, shares = np.arange(len(frames)), np.array([_remains(scan, at, pure) for at in frames])
    ramps = (steps - steps[:-1, None]).clip(0)
    return frames[int(((ramps - ramps.mean(axis=1, keepdims=True)) @ shares / ramps.std(axis=1)).argmin())]


def _remains(scan: Scan, frame: int, other: int) -> float:
    """How much of another frame's picture a frame shows at their common tracks."""
    own, others = (scan.observations([index]).point for index in (frame, other))
    _, here, there = np.intersect1d(own, others, True, return_indices=True)
    if len(here) < _AMPLE:
        return 1
    covariance = np.cov(scan.shades[frame][here], scan.shades[other][there]) + 1  # a flat picture stays as it is
    return float(covariance[0, 1] / covariance[1, 1])
