"""Turns each stage's share done into the job's progress and time left."""

from __future__ import annotations

import time
from collections.abc import Sequence
from pathlib import Path

from ..events import Listener, Progress
from ..ingest.footage.base import Footage
from ..options import QUALITIES
from .run import Run
from .stages import Stage

_PAUSE = 0.1  # seconds between events


class ProgressMeter:
    def __init__(self, stages: Sequence[Stage], quality: str, footage: Footage | None, listen: Listener) -> None:
        megapixels = footage.count * footage.width * footage.height / 1e6 if footage else 0
        column = list(QUALITIES).index(quality)
        self._weights = {stage.name: stage.seconds[column] + stage.frame_seconds * megapixels for stage in stages}
        self._listen, self._worked, self._told = listen, 0.0, 0.0
        self.seconds: dict[str, float] = {}

    def run(self, stage: Stage, run: Run, work: Path) -> None:
        """Stages that are passed over, having come from the cache, count as done and not towards the pace."""
        before = sum(list(self._weights.values())[: list(self._weights).index(stage.name)])
        weight, whole, started = self._weights[stage.name], sum(self._weights.values()), time.monotonic()

        def advance(fraction: float) -> None:
            now = time.monotonic()
            if now - self._told >= _PAUSE or fraction in (0, 1):
                done, worked = before + weight * fraction, self._worked + weight * fraction
                spent = sum(self.seconds.values()) + now - started
                left = spent / worked * (whole - done) if worked > 0.05 * whole else None
                self._listen(Progress(stage.label, fraction, done / whole, left))
                self._told = now

        advance(0)
        stage.make(run, work, advance)
        advance(1)
        self.seconds[stage.name] = round(time.monotonic() - started, 2)
        self._worked += weight
