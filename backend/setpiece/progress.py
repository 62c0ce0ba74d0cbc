"""Turns each stage's share done into the job's progress and time left."""

from __future__ import annotations

import time
from collections.abc import Iterator
from contextlib import contextmanager

from .events import Advance, Listener, Progress
from .options import Options

LABELS = {
    "solve": "Solving cameras",
    "plates": "Writing plates",
    "predict": "Predicting depth",
    "mesh": "Building the mesh",
    "splats": "Making splats",
}
# Typical seconds for twenty photos on two cores. Only their proportions matter.
_WEIGHTS = {
    "draft": {"solve": 7, "plates": 0.5, "predict": 4, "mesh": 3, "splats": 2},
    "standard": {"solve": 7, "plates": 0.5, "predict": 11, "mesh": 10, "splats": 35},
    "high": {"solve": 7, "plates": 0.5, "predict": 30, "mesh": 30, "splats": 250},
}
_FOOTAGE_PIXEL = 3e-8  # the seconds that each adds to tracking, and as many to the plates
_PAUSE = 0.1  # seconds between events


class Tracker:
    def __init__(self, options: Options, listen: Listener, footage_pixels: int = 0) -> None:
        dense = [name for name in ("mesh", "splats") if name in options.only]
        stages = ["solve", "plates", *(["predict", *dense] if dense else [])]
        self._weights = {name: _WEIGHTS[options.quality][name] for name in stages}
        for name in ("solve", "plates"):
            self._weights[name] += _FOOTAGE_PIXEL * footage_pixels
        self._listen, self._worked, self._told = listen, 0.0, 0.0
        self.seconds: dict[str, float] = {}

    @contextmanager
    def stage(self, name: str) -> Iterator[Advance]:
        """Stages that are passed over, having come from the cache, count as done and not towards the pace."""
        before = sum(list(self._weights.values())[: list(self._weights).index(name)])
        weight, whole, started = self._weights[name], sum(self._weights.values()), time.monotonic()

        def advance(fraction: float) -> None:
            now = time.monotonic()
            if now - self._told >= _PAUSE or fraction in (0, 1):
                done, worked = before + weight * fraction, self._worked + weight * fraction
                spent = sum(self.seconds.values()) + now - started
                left = spent / worked * (whole - done) if worked > 0.05 * whole else None
                self._listen(Progress(LABELS[name], fraction, done / whole, left))
                self._told = now

        advance(0)
        yield advance
        advance(1)
        self.seconds[name] = round(time.monotonic() - started, 2)
        self._worked += weight
