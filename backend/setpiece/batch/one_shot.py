"""One shot of a batch: do what an earlier run left undone, and never raise."""

from __future__ import annotations

import contextlib
import hashlib
import itertools
import json
import time
import traceback
from collections.abc import Iterator
from dataclasses import asdict, dataclass, replace
from pathlib import Path

import filelock

from .. import __version__
from ..api import Engine, paths_in
from ..errors import InputError
from ..events import Listener
from ..faults import is_expected, message
from ..guards import CACHE, LOCK, is_clutter
from ..options import PHOTO_SUFFIXES, VIDEO_SUFFIXES
from ..records import rebuild
from ..schema import SCENE_FILE, read_scene
from ..seal import digest, published_files
from ..sequences import frames_of, is_pattern
from ..wording import left_out, made, unchecked
from .values import Job, Outcome

RECORD = "batch.json"
LOCK_SECONDS = 30  # for a job whose worker was lost to notice that, and let go of the folder
_READ = (*PHOTO_SUFFIXES, *VIDEO_SUFFIXES)


@dataclass(frozen=True)
class Record:
    """What a batch last made in a result folder. It lies outside the cache, which users may delete."""

    job: str = ""  # a digest of the version, the options and the input files
    scene: str = ""  # a digest of scene.json and of the names of the result's files
    blend: str = ""  # the name of the .blend that shows this scene; empty until it is saved
    untouched: tuple[str, ...] = ()  # the digests of the .blend files as they were saved


def run_shot(engine: Engine, job: Job, result: Path, blend: bool, listen: Listener) -> Outcome:
    started = time.monotonic()
    try:
        outcome = _run(engine, job, result, blend, listen)
    except Exception as error:
        if not is_expected(error):
            traceback.print_exc()
        outcome = Outcome(job.name, "failed", message(error))
    return replace(outcome, seconds=round(time.monotonic() - started, 2))


def _run(engine: Engine, job: Job, result: Path, blend: bool, listen: Listener) -> Outcome:
    before = record = _read_record(result)
    wanted, notices = _fingerprint(job), []
    if record.job != wanted or record.scene != _state(result):
        if (result / CACHE / LOCK).exists():
            with contextlib.suppress(filelock.Timeout), filelock.FileLock(result / CACHE / LOCK, LOCK_SECONDS):
                pass
        engine.reconstruct(job.inputs, result, job.options, listen=listen)
        record = _write_record(result, Record(wanted, _state(result), "", record.untouched))
    if blend and not (record.blend and (result / record.blend).is_file()):
        target = next(path for path in _blend_names(result) if not path.exists() or digest(path) in record.untouched)
        engine.save_blend(result, target)
        untouched = (*record.untouched, digest(target))
        record = _write_record(result, replace(record, blend=target.name, untouched=untouched))
        if target != (usual := next(_blend_names(result))):
            notices.append(f"{usual.name} was edited, so it is left as it is. The new result is in {target.name}.")
    scene = read_scene(result)
    file = result / record.blend if blend else None
    said = (*scene.notices, *unchecked(scene), *left_out(scene.left_out), *notices)
    return Outcome(job.name, "skipped" if record is before else "done", None, result, file, made(scene), said)


def _blend_names(result: Path) -> Iterator[Path]:
    return (result / f"{result.name}{f'.{count}' if count > 1 else ''}.blend" for count in itertools.count(1))


def _fingerprint(job: Job) -> str:
    """Sizes and times stand for contents, so that a skip reads nothing. Without full paths, a project may move."""
    files = [[_stamp(file, file.name) for file in _files(path)] for path in job.inputs]
    folders = {
        option: [_stamp(file, file.relative_to(path).as_posix()) for file in _files_below(path)]
        for option, path in paths_in(job.options).items()
        if option != "reuse"
    }
    options = asdict(job.options) | {"device": None, "reuse": None} | folders
    return hashlib.sha256(json.dumps([__version__, files, options]).encode()).hexdigest()


def _files(path: Path) -> list[Path]:
    if is_pattern(path):
        return list(frames_of(path).values())
    if not path.is_dir():
        return [path]
    return sorted(file for file in path.glob("*") if file.suffix.lower() in _READ and not is_clutter(file))


def _files_below(folder: Path) -> list[Path]:
    if (folder / SCENE_FILE).exists():  # of a result, only the cameras count
        return _files_below(folder / "colmap")
    return sorted(file for file in folder.glob("**/*") if file.is_file() and not is_clutter(file))


def _stamp(file: Path, name: str) -> tuple[str, int, int]:
    try:
        status = file.stat()
    except OSError:  # the job names the cause
        return name, 0, 0
    return name, status.st_size, status.st_mtime_ns


def _state(result: Path) -> str:
    try:
        read_scene(result)
    except InputError:
        return "none"
    names = [name for name in published_files(result) if not is_clutter(Path(name))]
    return hashlib.sha256(json.dumps([digest(result / SCENE_FILE), names]).encode()).hexdigest()


def _read_record(result: Path) -> Record:
    try:
        return rebuild(Record, json.loads((result / RECORD).read_bytes()))
    except (OSError, ValueError, TypeError):
        return Record()


def _write_record(result: Path, record: Record) -> Record:
    write_whole(result / RECORD, json.dumps(asdict(record), indent=1))
    return record


def write_whole(path: Path, text: str) -> None:
    """A reader finds the old text or the new, also after a kill or on a full disk."""
    (part := path.with_name(f".{path.name}.part")).write_text(text + "\n", encoding="utf-8")
    part.replace(path)
