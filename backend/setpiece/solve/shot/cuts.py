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
_DISSOLVES = 3, 4, 6, 8, 11, 14, 18, 24, 32, 42, 56, 72, 96  # lengths that are tried, in frames
_UNMIXED = 0.33  # of the ends' difference, that a mix of them may leave. A wipe leaves about 0.4, and a move more
_FAINTEST = 0.3  # of the other end's contrast; a fade or a flash ends in less
_FROZEN = 3  # grey levels within which nine tenths of a slate's thumbnail stay
_OTHER = "This is another shot or a slate, and only the longest shot is solved. To solve it, give it as a clip of its own."
_MIXED = "One shot dissolves into another here."
_LOST = "Too little can be followed from the solved frames. It may be blurred, covered, or beyond a cut."


def shots(scan: Scan) -> list[range]:
    """The frames between cuts and dissolves."""
    details = _details(scan)
    joins = sorted([*_cuts(scan, details), *_dissolves(scan, details)])
    starts, lasts = [0, *(first for _, first in joins)], [*(last for last, _ in joins), len(details) - 1]
    return [range(start, last + 1) for start, last in zip(starts, lasts, strict=True) if start <= last]


def stretches(scan: Scan, frames: range) -> list[range]:
    """The parts of these frames that tracks hold together."""
    breaks = [frame for frame in frames[1:] if scan.reach[frame] == frame]
    return [range(*ends) for ends in pairwise([frames.start, *breaks, frames.stop])]


def worth(scan: Scan, frames: range) -> tuple[int, int]:
    """What shots are ranked by: their length, though a slate, colour bars or a title count as the shortest."""
    changes = np.ptp(scan.thumbnails[frames.start : frames.stop], axis=0)
    return min(len(frames), SHORTEST) if np.percentile(changes, 90) <= _FROZEN else len(frames), len(frames)


def name_others(scan: Scan, solved: Collection[int]) -> list[LeftOut]:
    """Each run of frames whose numbers are not among the `solved`, and why."""
    missing = np.isin(scan.numbers, list(solved), invert=True)
    reasons, mixed = dict[range, str](), missing.copy()
    for shot in shots(scan):
        mixed[shot], reason = False, _OTHER if missing[shot].all() else _LOST
        reasons |= dict.fromkeys(runs(frame for frame in shot if missing[frame]), reason)
    reasons |= dict.fromkeys(runs(np.flatnonzero(mixed)), _MIXED)
    ends = sorted((scan.numbers[run[0]], scan.numbers[run[-1]], reason) for run, reason in reasons.items())
    return [LeftOut(f"Frames {a} to {b}" if b > a else f"Frame {a}", reason) for a, b, reason in ends]


def runs(frames: Iterable[int]) -> list[range]:
    """Rising numbers as runs of consecutive ones."""
    numbers = np.fromiter(frames, int)
    return [range(run[0], run[-1] + 1) for run in np.split(numbers, np.flatnonzero(np.diff(numbers) > 1) + 1) if len(run)]


def _details(scan: Scan) -> Float32:
    """(frames, pixels) of the thumbnails, less their means."""
    pixels = np.array(scan.thumbnails, np.float32).reshape(len(scan.thumbnails), -1)
    return pixels - pixels.mean(axis=1, keepdims=True)


def _alike(first: Float32, second: Float32) -> Bools:
    return (first * second).sum(axis=-1) > _ALIKE * np.linalg.norm(first, axis=-1) * np.linalg.norm(second, axis=-1)


def _cuts(scan: Scan, details: Float32) -> list[tuple[int, int]]:
    """The frames before and after each. All tracks end at once, between two steady views that differ."""
    alike = _alike(details[:-1], details[1:]) | (np.diff(scan.numbers) > 1)
    return [
        (frame - 1, frame)
        for frame in range(_STEADY + 1, len(details) - _STEADY)
        if scan.reach[frame] == frame
        and scan.reach[frame - 1] < frame - _STEADY
        and scan.reach[frame + _STEADY] <= frame
        and alike[frame - 1 - _STEADY : frame + _STEADY].tolist() == [True] * _STEADY + [False] + [True] * _STEADY
    ]


def _dissolves(scan: Scan, details: Float32) -> list[tuple[int, int]]:
    """The frames before and after each. No track gets across, and the frames between are mixes of those two."""
    reach, contrast, fitting = np.array(scan.reach), np.linalg.norm(details, axis=1), []
    for length in _DISSOLVES:
        firsts = np.flatnonzero(reach[length:] > np.arange(len(reach[length:])))
        contrasts = np.sort([contrast[firsts], contrast[firsts + length]], axis=0)
        firsts = firsts[(contrasts[0] > _FAINTEST * contrasts[1]) & ~_alike(details[firsts], details[firsts + length])]
        before, change = details[firsts], details[firsts + length] - details[firsts]
        steps = np.unique(np.linspace(1, length - 1, 7).round().astype(int)).tolist()
        left = [((details[firsts + step] - before - step / length * change) ** 2).sum(axis=1) for step in steps]
        shares = np.sqrt(np.mean(left, axis=0) / (change**2).sum(axis=1))
        fitting += [(share, first, first + length) for share, first in zip(shares, firsts.tolist(), strict=True)]
    found = list[tuple[int, int]]()
    for share, first, last in sorted(fitting):
        if share < _UNMIXED and all(last <= start or first >= end for start, end in found):
            found.append((first, last))
    return found
