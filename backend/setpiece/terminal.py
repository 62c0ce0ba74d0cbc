"""Events as progress bars and plain lines."""

from __future__ import annotations

import sys
from pathlib import Path

from tqdm import tqdm

from .events import Event, Failed, Finished, Notice, Progress, Solved
from .schema import read_scene


def _say(text: str) -> None:
    """File names can hold a terminal's control codes."""
    tqdm.write("".join(c if c.isprintable() else repr(c)[1:-1] for c in text), sys.stderr)


class Terminal:
    """A listener. It draws bars only on a terminal, so that logs stay clean."""

    def __init__(self) -> None:
        self._bar: tqdm[None] | None = None

    def __call__(self, event: Event) -> None:
        if self._bar is not None and (not isinstance(event, Progress | Notice) or getattr(event, "fraction", 1) == 0):
            self._bar.close()
            self._bar = None
        match event:
            case Progress(stage, fraction, _, left):
                if self._bar is None:
                    form = "{desc:<18} {percentage:3.0f}% |{bar:30}| {elapsed}{postfix}"
                    self._bar = tqdm(total=1.0, desc=stage, bar_format=form, disable=None)
                self._bar.n = fraction
                self._bar.set_postfix_str(f"about {tqdm.format_interval(left)} left" if left and fraction < 1 else "")
            case Solved(cameras, left_out, _):
                _say(f"Placed {len(cameras)} of {len(cameras) + len(left_out)} photos.")
                for photo in left_out:
                    _say(f"Left out {photo.name}: {photo.reason}")
            case Notice(text):
                _say(text)
            case Failed(text):
                _say(f"setpiece: {text}")
            case Finished(result):
                scene = read_scene(Path(result))
                made = [f"{len(scene.cameras)} cameras"]
                made += [f"{scene.mesh.triangles:,} triangles"] if scene.mesh else []
                made += [f"{scene.splats.count:,} splats"] if scene.splats else []
                _say(f"Wrote {result}: {', '.join(made)}.")
