"""Each feature's seconds through the command line, a script outside Blender, a script inside it, and the button.

Run it from the checkout, on a quiet machine, as `python -m benchmarks.interfaces`. It renders its own inputs.
"""

from __future__ import annotations

import argparse
import importlib
import os
import shutil
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from PIL import Image

from setpiece import Options, reconstruct
from training.footage import Take
from training.street import photograph, street, street_view

from .measuring import measured, seconds
from .shots import clip

_FIRST = 2000  # of the street's photos; no other benchmark walks so far
_RENDERED = 1600  # pixels across; larger photos are enlarged


def photos(folder: Path, count: int, width: int) -> Path:
    folder.mkdir(parents=True, exist_ok=True)
    for number in range(_FIRST + len(list(folder.iterdir())), _FIRST + count):
        view = street_view(number, side := min(width, _RENDERED), side * 3 // 4)
        picture = Image.fromarray(photograph(street(view), view, number))
        picture.resize((width, width * 3 // 4), Image.Resampling.LANCZOS).save(folder / f"{number}.jpg", quality=92)
    return folder


def inputs(folder: Path) -> dict[str, Path]:
    return {
        "6 photos, 1 MP": photos(folder / "few", 6, 1152),
        "40 photos, 12 MP": photos(folder / "many", 40, 4000),
        "48 frames, 720p": clip(Take("walk", 31, 48, 1280, 720), folder),
        "120 frames, 1080p, zooming": clip(Take("walking zoom", 32, 120), folder),
    }


def in_blender(source: Path, results: Path) -> dict[str, float]:
    sys.path.append(str(Path(__file__).parents[1] / "tests" / "blender"))
    extension = importlib.import_module("extension")  # it starts bpy
    extension.enable()
    bpy: Any = sys.modules["bpy"]
    api, jobs = (importlib.import_module(f"{extension.MODULE}.addon.{name}") for name in ("api", "engine.jobs"))
    os.environ["SETPIECE_ENGINE"], options = sys.executable, api.Options(quality="draft")

    def button() -> None:
        job = api.start_reconstruction([source], options, results=results)
        while job.running:
            time.sleep(jobs.TICK_SECONDS)
            jobs.tick()

    extension.empty_scene()
    taken = {"Reconstruct: script in Blender": seconds(lambda: api.reconstruct([source], options, results=results))}
    scene = extension.empty_scene()
    taken["Reconstruct: button"], root = seconds(button), scene.setpiece.root
    ops, mesh = bpy.ops.setpiece, api.parts(root, "MESH")
    tools: dict[str, Callable[[], object]] = {
        "Level": ops.level,
        "Find Planes": ops.find_planes,
        "Set Up Shot": ops.set_up_shot,
        "Project Plate": lambda: api.project(api.camera_of(root), mesh),
        "Export": lambda: ops.export(directory=str(results)),
        "Export SPZ": lambda: ops.export_spz(filepath=str(results / "splats.spz")),
        "Nothing changed: button": button,
    }
    taken |= {name: seconds(tool) for name, tool in tools.items()}
    extension.disable()
    return taken


def timings(source: Path, work: Path) -> dict[str, float]:
    shutil.rmtree(work, ignore_errors=True)
    job = "-m", "setpiece", "reconstruct", "--json", "--quality=draft", source, "-o", work / "command"
    return {
        "Reconstruct: command line": measured(*job).seconds,
        "Reconstruct: script": seconds(lambda: reconstruct(source, work / "script", Options("draft"))),
        "Nothing changed: command line": measured(*job).seconds,
        "The same, with --blend": measured(*job, "--blend", work / "scene.blend").seconds,
    } | in_blender(source, work)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--folder", type=Path, default=Path("out", "interfaces"), help="keeps the inputs")
    folder = parser.parse_args().folder.absolute()
    sources = inputs(folder)
    columns = [timings(source, folder / "work") for source in sources.values()]
    print(f"| | {' | '.join(sources)} |\n" + "|---" * (1 + len(sources)) + "|")
    for feature in columns[0]:
        print(f"| {feature} | {' | '.join(f'{column[feature]:.1f}' for column in columns)} |")


if __name__ == "__main__":
    main()
