"""Cuts and dissolves, and what only looks like one."""

from types import SimpleNamespace

import cv2
import numpy as np
import pytest

from setpiece.solve.shot.cuts import find_shots, name_others
from setpiece.solve.shot.scan import scan

WIDTH, HEIGHT = 256, 144


def drift(seed, places):
    """Frames of a mottled wall, from so many pixels along it."""
    rng = np.random.default_rng(seed)
    wall = sum(
        cv2.resize(rng.random((n, 6 * n)), (6 * HEIGHT, HEIGHT), interpolation=cv2.INTER_CUBIC) for n in (6, 14, 40)
    )
    return [wall[:, place : place + WIDTH] * 85 for place in places]


def scanned(frames, folder):
    def still(number, frame):
        grey = frame.clip(0, 255).astype(np.uint8)
        return SimpleNamespace(number=number, name="", grey=lambda: grey, viewable=lambda: np.dstack([grey] * 3))

    footage = SimpleNamespace(width=WIDTH, height=HEIGHT, shrink=1, count=len(frames))
    return scan(footage, map(still, range(1, 999), frames), lambda still: None, folder, lambda done: None)


@pytest.mark.parametrize(("seed", "length"), [(0, 0), (1, 6), (2, 12), (3, 24)])
def test_a_cut_or_a_dissolve_is_found_and_named(tmp_path, seed, length):
    first, second = drift(seed, range(12 + length)), drift(seed + 10, range(0, 2 * (8 + length), 2))
    shares = np.linspace(0, 1, length + 2)[1:-1]
    mixed = [(1 - share) * first[12 + step] + share * second[step] for step, share in enumerate(shares)]
    clip = scanned([*first[:12], *mixed, *second[length:]], tmp_path)
    before, after = shots = find_shots(clip)
    assert (before.start, after.stop) == (0, 20 + length)
    np.testing.assert_allclose([before.stop, after.start], [12, 12 + length], atol=length / 6)
    named = name_others(clip, shots, [number + 1 for number in before])
    assert named[-1].name == f"Frames {after.start + 1} to {20 + length}"
    assert ["dissolves" in lost.reason for lost in named] == [True] * bool(length) + [False]


@pytest.mark.parametrize("trouble", ["flash", "dip", "focus", "passer-by", "whip pan"])
def test_what_happens_within_a_shot_is_no_cut(tmp_path, trouble):
    swell = np.exp(-(((np.arange(30) - 15) / 3) ** 2))
    speeds = 1 + (70 * swell).astype(int) * (trouble == "whip pan")
    frames = drift(0, speeds.cumsum())
    for step, (frame, amount) in enumerate(zip(frames, swell, strict=True)):
        passer_by = np.abs(np.arange(WIDTH) - WIDTH / 2 - 60 * (step - 15)) < 0.7 * WIDTH
        frames[step] = {
            "flash": frame + 250 * amount**4,
            "dip": frame * (1 - 0.9 * amount),
            "focus": cv2.GaussianBlur(frame, (0, 0), 0.1 + 8 * amount),
            "passer-by": np.where(passer_by, drift(1, [600 - 20 * step])[0], frame),
            "whip pan": cv2.blur(frame, (1 + speeds[step] // 2, 1)),
        }[trouble]
    assert find_shots(scanned(frames, tmp_path)) == [range(30)]
