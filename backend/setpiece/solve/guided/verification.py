"""Which of the refined cameras to keep."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

import cv2
import numpy as np

from ...core.arrays import Bools, Float32, Float64
from ..features.pairs import Pair
from .cameras import DepthCameras
from .layers import COARSE
from .pairing import CLOSE, FEWEST, SHARE, Matcher, PairEvidence

CONTRADICTED = "The pretrained model proposed a camera for it, which the other photos contradict."
UNSUPPORTED = "The pretrained model proposed a camera for it that sees too little of what the other photos show."

_PINNED = 12  # matches that hold in the weakest direction, for a camera to count as checked
_PROBES = 16  # of 81 a photo, that an unchecked one must share with a neighbour
_MEETING = 0.6  # of them whose depth agrees; the rest may be hidden
# As logarithms of 8-bit values, between two photos of one surface: exposure, white balance, and what those leave.
_EXPOSURE, _TINT, _REST = 0.4, 0.08, 0.06


@dataclass(frozen=True)
class Verification:
    checked: Bools  # (cameras,) bool: matches tie it to the others
    kept: Bools  # those, and the cameras that nothing speaks against
    contradicted: Bools


def judge(matcher: Matcher, recon: DepthCameras, seen: Mapping[Pair, PairEvidence]) -> Verification:
    """Grows from the held cameras, or else keeps the largest group that holds together."""
    groups, left = [_grown(recon.held, seen)], ~recon.held.any() & np.ones_like(recon.held)
    while left.any():
        groups.append(_grown(np.arange(len(left)) == left.argmax(), seen))
        left &= ~groups[-1]
    checked = max(groups, key=np.sum)
    kept, contradicted = checked.copy(), np.zeros_like(checked)
    while checked.sum() > 1 or recon.held.any():
        before = kept.sum()
        for camera in np.flatnonzero(~kept).tolist():
            pairs = _between(camera, kept, seen)
            ways = [way for pair in pairs for way in (pair, pair[::-1])]  # a close-up is a small part of a wide photo
            looks = [alike for way in ways if (alike := _look_alike(matcher, recon, way)) is not None]
            confirmed, expected = _totals([seen[pair] for pair in pairs])
            contradicted[camera] = confirmed < SHARE * (expected - FEWEST) or 2 * sum(looks) < len(looks)
            kept[camera] = any(looks) and not contradicted[camera]
        if kept.sum() == before:
            break
    return Verification(checked, kept, contradicted)


def _between(camera: int, others: Bools, seen: Mapping[Pair, PairEvidence]) -> list[Pair]:
    return [pair for pair in seen if camera in pair and others[sum(pair) - camera]]


def _totals(evidence: list[PairEvidence]) -> tuple[int, float]:
    return sum(one.confirmed for one in evidence), sum(one.expected for one in evidence)


def _grown(start: Bools, seen: Mapping[Pair, PairEvidence]) -> Bools:
    """With every camera that enough matches, in enough directions, tie to the group."""
    group, waiting = start.copy(), np.flatnonzero(start).tolist()
    while waiting:
        member = waiting.pop()
        for camera in [sum(pair) - member for pair in _between(member, ~group, seen) if seen[pair].agrees]:
            evidence = [seen[pair] for pair in _between(camera, group, seen)]
            confirmed, expected = _totals(evidence)
            pinned = sum(one.pinned for one in evidence if one.agrees)
            if np.linalg.eigvalsh(pinned)[0] >= _PINNED and confirmed >= 0.75 * SHARE * expected:
                group[camera] = True
                waiting.append(camera)
    return group


def _look_alike(matcher: Matcher, recon: DepthCameras, pair: Pair) -> bool | None:
    """Whether two photos have one depth and colour where they overlap; None if that is too little to tell."""
    source, target = pair
    here, surface = matcher.probes[source]
    there, levels = recon.project(target, recon.lift(source, here, surface[:, 0]))
    behind = recon.behind(target, there, levels)
    if (meet := np.abs(behind) < 2 * CLOSE).sum() < _PROBES:
        return None
    ratios = _colours(matcher, source, here[meet]) - _colours(matcher, target, there[meet])
    gain = np.median(ratios, axis=0)
    return bool(
        meet.sum() > _MEETING * np.isfinite(behind).sum()
        and abs(gain.mean()) < _EXPOSURE
        and np.abs(gain - gain.mean()).max() < _TINT
        and np.median(np.abs(ratios - gain).max(axis=1)) < _REST
    )


def _colours(matcher: Matcher, camera: int, xy: Float64) -> Float32:
    layer = matcher.layers(camera)[COARSE]
    column, row = (xy * layer.zoom).astype(int).T
    return np.log(cv2.blur(layer.pixels, (5, 5))[row, column] + 16)
