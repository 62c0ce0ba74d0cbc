"""One shot of a batch: do what an earlier run left undone, and never raise."""

from __future__ import annotations

import contextlib
import hashlib
import json
import time
import traceback
from dataclasses import asdict, dataclass, replace
from pathlib import Path

import filelock

from .. import __version__
from ..api import Engine, paths_in
from ..core.records import rebuild
from ..errors import InputError
from ..events import Listener
from ..ingest.sequences import PHOTO_SUFFIXES, VIDEO_SUFFIXES, frames_of, is_pattern
from ..process.faults import is_expected, message
from ..result.guards import CACHE, LOCK
from ..result.manifest import digest, is_blank, is_clutter, published_files, recorded
from ..result.reading import read_scene
from ..result.swap import write_whole
from ..result.wording import diverted, left_out, made, unchecked
from ..schema import SCENE_FILE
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
    untouched: tuple[str, ...] = ()  # from Setpiece 0.1.0, whose .blend files do not hold their digests: those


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
    if blend and (not record.blend or is_blank(result / record.blend)):
        if (usual := result / f"{result.name}.blend").exists() and digest(usual) in record.untouched:
            usual.unlink()
        notices = diverted(usual, saved := engine.save_blend(result, usual))
        record = _write_record(result, replace(record, blend=saved.name))
    scene = read_scene(result)
    file = result / record.blend if blend else None
    said = (*scene.notices, *unchecked(scene), *left_out(scene.left_out), *notices)
    return Outcome(job.name, "skipped" if record is before else "done", None, result, file, made(scene), said)


def _fingerprint(job: Job) -> str:
    """Sizes and times stand for contents, so that a skip reads nothing. Without full paths, a project may move."""
    files = [[_stamp(file, file.name) for file in _files(path)] for path in job.inputs]
    folders = {
        option: [_stamp(file, file.relative_to(path).as_posix()) for file in _files_below(path)]
        for option, path in paths_in(job.options).items()
        if option != "reuse"
    }
    options = asdict(job.options) | {"device": None, "reuse": None} | folders
    if not job.options.marker_size:  # so that a shot which was finished before that option came is still skipped
        del options["marker_size"]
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
    names, files = published_files(result), recorded(result)
    if any(is_blank(result / name) and digest(result / name) != files.get(name) for name in names):
        return "damaged"
    return hashlib.sha256(json.dumps([digest(result / SCENE_FILE), names]).encode()).hexdigest()


def _read_record(result: Path) -> Record:
    try:
        return rebuild(Record, json.loads((result / RECORD).read_bytes()))
    except (OSError, ValueError, TypeError):
        return Record()


def _write_record(result: Path, record: Record) -> Record:
    write_whole(result / RECORD, json.dumps(asdict(record), indent=1).encode())
    return record
