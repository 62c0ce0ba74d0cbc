"""How long the add-on holds Blender up: enabling it, a job's timer ticks, and importing a large result."""

import contextlib
import importlib
import os
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

sys.path.append(str(Path(__file__).parents[1] / "tests" / "blender"))

import extension  # isort: skip (it has to start bpy)
import bpy
import synthetic

PHOTOS = Path(__file__).parents[1] / "samples/courtyard/photos"


def clocks() -> tuple[float, float]:
    return time.perf_counter(), time.process_time()


def since(start: tuple[float, float]) -> list[float]:
    return [now - then for now, then in zip(clocks(), start, strict=True)]


def report(label: str, wall: float, processor: float) -> None:
    print(f"{label}: {1e3 * wall:.0f} ms ({1e3 * processor:.0f} ms CPU)")


@contextlib.contextmanager
def timed(label: str) -> Iterator[None]:
    start = clocks()
    yield
    report(label, *since(start))


def ticks(scratch: Path) -> None:
    jobs = sys.modules[f"{extension.MODULE}.addon.engine.jobs"]
    api = importlib.import_module(f"{extension.MODULE}.addon.api")
    os.environ.setdefault("SETPIECE_ENGINE", sys.executable)
    scene = extension.empty_scene()
    bpy.ops.setpiece.add_folder(directory=str(PHOTOS))
    inputs = [photo.path for photo in scene.setpiece.photos]
    job = api.start_reconstruction(inputs, api.Options(quality="draft"), results=scratch)
    spans = []
    while job.running:
        time.sleep(jobs.TICK_SECONDS)
        start = clocks()
        jobs.tick()
        spans.append(since(start))
    assert not job.failure, job.failure
    report(f"Longest of {len(spans) - 1} ticks while the engine ran", *map(max, zip(*spans[:-1], strict=True)))
    report("The tick after them, which imports the result", *spans[-1])


def large_import(scratch: Path) -> None:
    result = synthetic.write_result(scratch / "large", cameras=50, cells=500, splats=1_000_000, degree=3)
    scene = extension.empty_scene()
    with timed("Importing 50 cameras, 500,000 triangles and 1,000,000 splats of degree 3"):
        bpy.ops.setpiece.import_result(directory=str(result))
        bpy.context.view_layer.update()
    with timed("Then showing the splats"):
        scene.setpiece.root.setpiece.show_splats = True
        bpy.context.view_layer.update()


if __name__ == "__main__":
    print(f"Blender {bpy.app.version_string}")
    with timed("Enabling the add-on"):
        extension.enable()
    with tempfile.TemporaryDirectory() as folder:
        ticks(Path(folder))
        large_import(Path(folder))
