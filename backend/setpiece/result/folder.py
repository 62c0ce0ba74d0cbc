"""A result folder: its cache of finished stages, and how they become the result."""

from __future__ import annotations

import contextlib
import hashlib
import os
import shutil
import tempfile
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import filelock

from ..core.source import engine_digest
from ..errors import InputError
from ..events import Listener, Notice
from ..schema import MANIFEST_FILE, SCENE_FILE, SWAPPED, Scene
from .guards import CACHE, KEPT_FOLDER, LOCK, TAG, TAG_TEXT, keep, refuse_foreign
from .manifest import (
    UNKNOWN,
    Manifest,
    digest,
    digests,
    intact,
    is_blank,
    published_files,
    read_manifest,
    recorded,
    write_manifest,
)
from .reading import read_scene
from .swap import SCRATCH, drop_swap, link, patiently, scratch_name, swap, write_new
from .wording import listed, without_home

_KEY_DIGITS = 16
_ANY_KEY = "[0-9a-f]" * _KEY_DIGITS
_PROBE_BYTES = 1 << 16  # too large for a file system to keep beside the file's name


@dataclass(frozen=True)
class ResultFolder:
    path: Path
    earlier: Path | None  # another result, whose stages may be copied
    listen: Listener
    notices: list[str] = field(default_factory=list)
    _in_use: dict[Path, list[int]] = field(default_factory=dict)

    def tell(self, text: str) -> None:
        """A notice that is given while a stage is made is given again whenever that stage comes from the cache."""
        self.notices.append(text := without_home(text))
        self.listen(Notice(text))

    def stage(self, name: str, inputs: object, make: Callable[[Path], object]) -> Path:
        """The folder that `make` filled for these inputs, now or in an earlier run. It appears whole or not at all."""
        key = hashlib.sha256(repr((engine_digest(), inputs)).encode()).hexdigest()[:_KEY_DIGITS]
        folder = self.path / CACHE / f"{name}-{key}"
        if not (manifest := intact(folder)):
            with self._scratch() as work:
                lent = self.earlier / CACHE / folder.name if self.earlier else None
                told = len(self.notices)
                if lent and (manifest := intact(lent)):  # links would carry an edit to the other result
                    for file in manifest.files:
                        (work / file).parent.mkdir(parents=True, exist_ok=True)
                        shutil.copyfile(lent / file, work / file)
                else:
                    self._make(make, work)
                write_manifest(work, folder.name, manifest.notices if manifest else self.notices[told:])
                _settle(work, folder)
        for outdated in set(folder.parent.glob(f"{name}-{_ANY_KEY}")) - {folder}:
            shutil.rmtree(outdated, ignore_errors=True)
        for text in manifest.notices if manifest else ():
            self.tell(text)
        self._in_use[folder] = _stamps(folder)
        return folder

    def scene(self) -> Scene | None:
        """The finished result that is there now, less a mesh or splats whose file was deleted or emptied."""
        try:
            scene = read_scene(self.path)
        except InputError:
            return None
        mesh = scene.mesh if scene.mesh and not is_blank(self.path / scene.mesh.file) else None
        splats = scene.splats if scene.splats and not is_blank(self.path / scene.splats.file) else None
        return replace(scene, mesh=mesh, splats=splats)

    def is_edited(self, name: str) -> bool:
        """Whether the manifest shows that a file of the result has changed since a job wrote it."""
        return recorded(self.path).get(name, UNKNOWN) not in (UNKNOWN, digest(self.path / name))

    def publish(self, scene: Scene, stages: Sequence[Path]) -> Scene:
        """Replace the result with the stages' files, and give its scene. Of two with one name, the later one counts."""
        before = refuse_foreign(self.path)
        files = {part.file: before.get(part.file, UNKNOWN) for part in (scene.mesh, scene.splats) if part}
        sources = dict.fromkeys((*files, *published_files(self.path, clutter=True)), self.path)
        for stage in stages:
            made = read_manifest(stage)
            for name in published_files(stage):
                sources[name], files[name] = stage, made.files[name] if made else UNKNOWN
        if notice := self._keep_edits(sources, before, files):
            self.tell(notice)
            scene = replace(scene, notices=(*scene.notices, notice))
        with self._scratch() as work:
            for name, folder in sources.items():
                link(folder / name, work / name)
            write_new(work / SCENE_FILE, scene.text().encode())
            Manifest(files | digests(work, [SCENE_FILE])).write(work)
            swap(self.path, work, SWAPPED)
        return scene

    def _keep_edits(self, sources: dict[str, Path], before: dict[str, str], after: dict[str, str]) -> str:
        """Keep each file that is about to leave and is neither what a job wrote nor what this one brings. Say where."""
        there = (name for name in (*published_files(self.path), SCENE_FILE) if not is_blank(self.path / name))
        leaving = [
            name for name in there if not (name in sources and (sources[name] / name).samefile(self.path / name))
        ]
        now = digests(self.path, leaving)
        if not (edited := {name: now[name] for name in now if now[name] not in (before.get(name), after.get(name))}):
            return ""
        folder = keep(self.path, edited, self.path / KEPT_FOLDER / "edited")
        return f"Moved what may be your work to {KEPT_FOLDER}/{folder.name} in the result: {listed(list(edited))}."

    def _make(self, make: Callable[[Path], object], work: Path) -> None:
        try:
            make(work)
        finally:  # on a full disk, libraries write short files or fail in words of their own; this raises the system's
            with tempfile.TemporaryFile(dir=work) as probe:
                probe.write(os.urandom(_PROBE_BYTES))
        if any(stage.exists() and _stamps(stage) != then for stage, then in self._in_use.items()):
            raise InputError(f"A file in {self.path} was edited while this job was reading it. Run the job again.")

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
            _discard(work)


def _stamps(stage: Path) -> list[int]:
    """A quick sign of whether the files are still as they were a moment ago."""
    return [(stage / name).stat().st_mtime_ns for name in published_files(stage)]


def _discard(work: Path) -> Path | None:
    """Delete a scratch folder, unless it is a finished stage that has yet to get its name. Then give that name."""
    if (manifest := read_manifest(work)) and Path(manifest.stage).match(f"*-{_ANY_KEY}"):
        return work.with_name(Path(manifest.stage).name)
    shutil.rmtree(work, ignore_errors=True)
    return None


def _settle(work: Path, stage: Path) -> None:
    if stage.exists():  # it was edited or damaged
        patiently(shutil.rmtree, stage)
    patiently(work.rename, stage)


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
        if not (cache / TAG).exists() or (cache / TAG).read_bytes() != TAG_TEXT:
            write_new(cache / TAG, TAG_TEXT)
        drop_swap(path)
        for left_behind in list(cache.glob(f"{SCRATCH}*")):
            if stage := _discard(left_behind):
                _settle(left_behind, stage)
        yield ResultFolder(path, earlier, listen)
    finally:
        unused = new and not any(cache.glob(f"*/{MANIFEST_FILE}"))
        lock.release()
        if unused:
            with contextlib.suppress(OSError):  # whatever else has come into it meanwhile stays
                for name in (TAG, LOCK):
                    (cache / name).unlink(missing_ok=True)
                cache.rmdir()
                path.rmdir()
