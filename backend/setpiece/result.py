"""A result folder: its cache of finished stages, and how they become the result."""

from __future__ import annotations

import contextlib
import hashlib
import json
import os
import shutil
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import filelock

from . import __version__
from .errors import InputError
from .events import Listener, Notice
from .guards import CACHE, LOCK, PUBLISHED, TAG, TAG_TEXT, refuse_foreign
from .schema import ENTRIES, SCENE_FILE, Scene, read_scene
from .seal import check_room, published_files, seal, sealed_notices, stamps
from .swap import SCRATCH, finish_swap, scratch_name, swap

_KEY_DIGITS = 16
_ANY_KEY = "[0-9a-f]" * _KEY_DIGITS


@dataclass(frozen=True)
class ResultFolder:
    path: Path
    earlier: Path | None  # another result, whose stages may be copied
    listen: Listener
    notices: list[str] = field(default_factory=list)
    _in_use: dict[Path, list[int]] = field(default_factory=dict)

    def tell(self, text: str) -> None:
        """A notice that is given while a stage is made is given again whenever that stage comes from the cache."""
        self.notices.append(text)
        self.listen(Notice(text))

    def stage(self, name: str, inputs: object, make: Callable[[Path], object]) -> Path:
        """The folder that `make` filled for these inputs, now or in an earlier run. It appears whole or not at all."""
        key = hashlib.sha256(repr((__version__, inputs)).encode()).hexdigest()[:_KEY_DIGITS]
        folder = self.path / CACHE / f"{name}-{key}"
        if (notices := sealed_notices(folder)) is None:
            with self._scratch() as work:
                lent = self.earlier / CACHE / folder.name if self.earlier else None
                if lent and (notices := sealed_notices(lent)) is not None:
                    shutil.copytree(lent, work, dirs_exist_ok=True)  # links would carry an edit to the other result
                else:
                    self._make(make, work)
                for outdated in folder.parent.glob(f"{name}-{_ANY_KEY}"):
                    shutil.rmtree(outdated.rename(scratch_name(self.path / CACHE)))
                work.rename(folder)
        for text in notices or ():
            self.tell(text)
        self._in_use[folder] = stamps(folder)
        return folder

    def scene(self) -> Scene | None:
        """The finished result that is there now, less a mesh or splats whose file was deleted."""
        if not (self.path / SCENE_FILE).exists():
            return None
        scene = read_scene(self.path)
        there = {entry for entry in ENTRIES if (self.path / entry).is_file()}
        mesh = scene.mesh if scene.mesh and scene.mesh.file in there else None
        return replace(scene, mesh=mesh, splats=scene.splats if scene.splats and scene.splats.file in there else None)

    def publish(self, scene: Scene, stages: Sequence[Path]) -> None:
        """Replace the result with the stages' files. Of two with one name, the later stage's counts."""
        refuse_foreign(self.path)
        sources = {part.file: self.path for part in (scene.mesh, scene.splats) if part}  # unless a stage has them anew
        sources |= {name: stage for stage in stages for name in published_files(stage)}
        with self._scratch() as work:
            for name, folder in sources.items():
                _link(folder / name, work / name)
            (work / SCENE_FILE).write_text(scene.text(), encoding="utf-8")
            (work / PUBLISHED).write_text(json.dumps([*sources, *published_files(self.path)]))
            (work / PUBLISHED).replace(self.path / CACHE / PUBLISHED)
            swap(self.path, work, (*ENTRIES, SCENE_FILE))

    def _make(self, make: Callable[[Path], object], work: Path) -> None:
        told = len(self.notices)
        try:
            make(work)
        finally:
            check_room(work)
        if any(stage.exists() and stamps(stage) != then for stage, then in self._in_use.items()):
            raise InputError(f"A file in {self.path} was edited while this job was reading it. Run the job again.")
        seal(work, self.notices[told:])

    @contextlib.contextmanager
    def _scratch(self) -> Iterator[Path]:
        (work := scratch_name(self.path / CACHE)).mkdir()
        try:
            yield work
        except OSError as error:
            if error.strerror:
                error.filename = error.filename or str(self.path)  # a failed write does not say where
            raise
        finally:
            shutil.rmtree(work, ignore_errors=True)


def _link(source: Path, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    try:
        os.link(source, target)
    except OSError:  # exFAT and some network drives have no hard links
        shutil.copyfile(source, target)


@contextlib.contextmanager
def open_result(path: Path, earlier: Path | None, listen: Listener = lambda event: None) -> Iterator[ResultFolder]:
    """Hold the folder for one job. If the job finishes no stage, a folder made for it is removed."""
    new, cache = not path.exists(), path / CACHE
    lock = filelock.FileLock(cache / LOCK)
    try:
        path.mkdir(parents=True, exist_ok=True)
        refuse_foreign(path)
        cache.mkdir(exist_ok=True)
        lock.acquire(blocking=False)
    except filelock.Timeout:
        raise InputError(f"Another job is writing to {path}.") from None
    except OSError as error:
        raise InputError(f"{path} cannot be used as a result folder: {error.strerror}.") from error
    try:
        for left_by_a_kill in cache.glob(f"{SCRATCH}*"):
            shutil.rmtree(left_by_a_kill, ignore_errors=True)
        finish_swap(path, (*ENTRIES, SCENE_FILE))
        if not (cache / TAG).exists() or (cache / TAG).read_bytes() != TAG_TEXT:
            (cache / TAG).write_bytes(TAG_TEXT)
        yield ResultFolder(path, earlier, listen)
    finally:
        unused = new and not any(cache.glob(f"*-{_ANY_KEY}"))
        lock.release()
        if unused:
            with contextlib.suppress(OSError):  # whatever else has come into it meanwhile stays
                for name in (TAG, LOCK):
                    (cache / name).unlink(missing_ok=True)
                cache.rmdir()
                path.rmdir()
