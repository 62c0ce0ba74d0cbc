"""Events as progress bars and plain lines."""

from __future__ import annotations

import sys
from pathlib import Path

from tqdm import tqdm

from ..events import Event, Failed, Finished, Notice, Progress, Solved
from ..result import wording
from ..result.reading import read_scene
from ..schema import REPORT_FILE


def _say(*lines: str) -> None:
    for line in lines:
        tqdm.write(wording.printable(line), sys.stderr)


class Terminal:
    """A listener. It draws bars only on a terminal, so that logs stay clean."""

    def __init__(self, keep_bars: bool = True) -> None:
        self._bar: tqdm[None] | None = None
        self._keep_bars = keep_bars

    def say(self, *lines: str) -> None:
        self._close_bar()
        _say(*lines)

    def __call__(self, event: Event) -> None:
        match event:
            case Progress(stage, fraction, _, left):
                if fraction == 0:
                    self._close_bar()
                if self._bar is None:
                    form = "{desc:<18} {percentage:3.0f}% |{bar:30}| {elapsed}{postfix}"
                    self._bar = tqdm(total=1.0, desc=stage, bar_format=form, disable=None, leave=self._keep_bars)
                self._bar.n = fraction
                self._bar.set_postfix_str(f"about {tqdm.format_interval(left)} left" if left and fraction < 1 else "")
            case Solved(cameras, left_out, _, keys):
                if placed := len(cameras) - keys:
                    total = "" if keys else f" of {placed + len(left_out)}"  # a shot's frames may be left out too
                    self.say(f"Placed {placed}{total} photo{'s' if placed + len(left_out) > 1 else ''}.")
                self.say(*wording.left_out(left_out))
            case Notice(text):
                _say(text)
            case Failed(text):
                self.say(f"setpiece: {text}")
            case Finished(result):
                scene, report = read_scene(Path(result)), Path(result, REPORT_FILE)
                self.say(*wording.unchecked(scene), f"Wrote {result}: {wording.made(scene)}.")
                if report.exists():
                    self.say(f"Open {report} to check it.")

    def _close_bar(self) -> None:
        if self._bar is not None:
            self._bar.close()
            self._bar = None
