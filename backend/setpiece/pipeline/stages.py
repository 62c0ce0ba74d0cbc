"""The stages of a job, in order. A new stage is one row here, and one folder for its method."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from ..events import Advance
from ..options import Options
from ..predict import WEIGHTS
from ..result.manifest import digest
from . import dense
from .plates import write_all_plates
from .run import Run
from .solving import announce, solve, solve_settings, why_no_depth


@dataclass(frozen=True)
class Stage:
    """It is cached by the engine's code, its inputs and its settings."""

    name: str
    label: str  # for people
    make: Callable[[Run, Path, Advance], None]  # fills the folder that it is given
    inputs: tuple[str, ...]  # the stages whose folders it reads
    settings: Callable[[Run], object]  # the options, and all else that it depends on
    seconds: tuple[float, float, float]  # for twenty photos on two cores, at each quality: its share of the progress
    output: str = ""  # what it completes, of the option `only`
    frame_seconds: float = 0  # that each megapixel of footage adds
    obstacle: Callable[[Run], str | None] = lambda run: None  # why it cannot be made, nor any that needs it
    then: Callable[[Run], None] = lambda run: None  # also if it came from the cache


STAGES = (
    Stage("solve", "Solving cameras", solve, (), solve_settings, (7, 7, 7), frame_seconds=0.03, then=announce),
    Stage("plates", "Writing plates", write_all_plates, ("solve",), lambda run: (), (0.5, 0.5, 0.5), "cameras", 0.03),
    Stage(
        "predict", "Predicting depth", dense.predict, ("solve", "plates"),
        lambda run: (run.options.quality, run.model, digest(WEIGHTS)), (4, 17, 60), obstacle=why_no_depth,
    ),
    Stage(
        "mesh", "Building the mesh", dense.fuse, ("plates", "predict"),
        lambda run: (run.options.triangles, run.options.box), (1.5, 10, 30),
    ),
    Stage("texture", "Texturing the mesh", dense.texture, ("plates", "mesh"), lambda run: (), (1.5, 5, 15), "mesh"),
    Stage("fit", "Making splats", dense.fit, ("plates", "predict"), lambda run: run.options.splats, (2, 16, 100)),
    Stage("splats", "Backing the splats", dense.splats, ("plates", "mesh", "fit"), lambda run: (), (1, 2, 3), "splats"),
)  # fmt: skip


def stages_for(options: Options) -> list[Stage]:
    """Those of the outputs, and all that they need. Cameras always come."""
    needed = {stage.name for stage in STAGES if stage.output in ("cameras", *options.only)}
    for stage in reversed(STAGES):
        needed.update(stage.inputs if stage.name in needed else ())
    return [stage for stage in STAGES if stage.name in needed]
