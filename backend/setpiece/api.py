"""Setpiece from Python; docs/python.md describes it. The work is done in a process of its own."""

from __future__ import annotations

import os
from collections.abc import Iterable
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any, Self, get_type_hints

from .events import Listener, Notice
from .export.blend import BlendSaver, check_target, find_blender
from .options import Options
from .process.worker import Worker, python
from .result import reading
from .result.guards import refuse_inside
from .result.wording import diverted
from .schema import Scene

AnyPath = str | os.PathLike[str]
DEFAULTS = Options()
PATH_OPTIONS = tuple(name for name, kind in get_type_hints(Options).items() if kind == Path | None)


def absolute(path: AnyPath) -> Path:
    return Path(path).expanduser().absolute()


def paths_in(options: Options) -> dict[str, Path]:
    return {name: Path(value) for name in PATH_OPTIONS if (value := getattr(options, name))}


def located(options: Options) -> Options:
    """With full paths, which mean the same in any process."""
    paths: dict[str, Any] = {name: absolute(path) for name, path in paths_in(options).items()}
    return replace(options, **paths)


def check_job(inputs: Iterable[Path], result: Path, options: Options, blend: Path | None) -> None:
    """What can be refused before anything is read."""
    refuse_inside(result, [*inputs, *filter(None, (options.masks, blend))])
    if blend:
        check_target(blend)


class Engine:
    """Runs one job after another, and loads torch, the kernels, the solver and Blender once for all of them.

    After a crash, the next job starts what is needed again. One engine serves one thread.
    """

    _keeps_solver = True

    def __init__(self, blender: AnyPath | None = None) -> None:
        self._worker = Worker("The engine", python(f"{__package__}.pipeline.engine_process"))
        self._blender = Path(blender) if blender else None
        self._saver: BlendSaver | None = None

    def reconstruct(
        self,
        inputs: AnyPath | Iterable[AnyPath],
        result: AnyPath,
        options: Options = DEFAULTS,
        *,
        blend: AnyPath | None = None,
        listen: Listener = lambda event: None,
    ) -> Scene:
        """Turn photos, folders, a video or a sequence into the result folder, and give its scene."""
        paths = [absolute(path) for path in ([inputs] if isinstance(inputs, str | os.PathLike) else inputs)]
        folder, target = absolute(result), absolute(blend) if blend else None
        options = located(options)
        check_job(paths, folder, options, target)
        if target:
            self._blend_saver()
        request = {"inputs": paths, "result": folder, "options": asdict(options)}
        self._worker.ask(request | {"keep_solver": self._keeps_solver}, listen)
        notices = diverted(target, self.save_blend(folder, target)) if target else []
        for text in notices:
            listen(Notice(text))
        return replace(scene := read_scene(folder), notices=(*scene.notices, *notices))

    def save_blend(self, result: AnyPath, blend: AnyPath) -> Path:
        """Save a finished result as a new .blend, and give its path: NAME.2.blend if NAME.blend was worked in."""
        check_job([], absolute(result), DEFAULTS, absolute(blend))
        return self._blend_saver().save(absolute(result), absolute(blend))

    def _blend_saver(self) -> BlendSaver:
        """Raises InputError if there is none."""
        self._saver = self._saver or BlendSaver(find_blender(self._blender))
        return self._saver

    def close(self) -> None:
        self._worker.close()
        if self._saver:
            self._saver.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()


def reconstruct(
    inputs: AnyPath | Iterable[AnyPath],
    result: AnyPath,
    options: Options = DEFAULTS,
    *,
    blend: AnyPath | None = None,
    blender: AnyPath | None = None,
    listen: Listener = lambda event: None,
) -> Scene:
    """Turn photos, folders, a video or a sequence into the result folder, and give its scene."""
    with Engine(blender) as engine:
        engine._keeps_solver = False  # the mesh and the splats can use its memory
        return engine.reconstruct(inputs, result, options, blend=blend, listen=listen)


def read_scene(result: AnyPath) -> Scene:
    """The scene of a result folder, or an InputError that says why it has none."""
    return reading.read_scene(absolute(result))
