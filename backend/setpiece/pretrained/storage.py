"""Putting models into their folder, and taking them out. Only a file with the right hash gets a model's name."""

from __future__ import annotations

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout
from huggingface_hub import get_session, hf_hub_url

from .. import __version__
from ..errors import InputError
from ..events import Advance
from ..result.manifest import digest
from .catalogue import CATALOGUE, FOLDER_VARIABLE, Model, folder

HUB_FILE = "model.safetensors"
_PATIENCE = 30  # seconds of silence from the server
_OTHER_WAY = "A file from another computer can be added with: setpiece models install FILE"


def is_sound(model: Model, path: Path) -> bool:
    return path.is_file() and path.stat().st_size == model.size and digest(path) == model.sha256


def download(model: Model, advance: Advance) -> None:
    """Goes on from whatever an earlier attempt left, which `hf_hub_download` does not."""
    with _changing(model) as part:
        if part.exists() and part.stat().st_size > model.size:
            part.unlink()
        with part.open("ab") as file:
            while (start := file.tell()) < model.size:
                try:
                    for chunk in _chunks(model, start):
                        file.write(chunk)
                        file.flush()
                        advance(min(file.tell() / model.size, 1))
                except InputError:
                    if file.tell() == start:  # a line that drops is tried for as long as it brings something
                        raise
        _finish(model, part, "The download")


def find(source: Path) -> list[tuple[Model, Path]]:
    """The models that a file is, or that a folder and those below it hold, going by size."""
    if not source.exists():
        raise InputError(f"{source} does not exist.")
    files = sorted(path for path in source.rglob("*.safetensors") if path.is_file()) if source.is_dir() else [source]
    by_size = {path.stat().st_size: path for path in reversed(files)}
    if found := [(model, by_size[model.size]) for model in CATALOGUE.values() if model.size in by_size]:
        return found
    wanted = " or ".join(f"{model.hub_id} ({model.size:,} bytes)" for model in CATALOGUE.values())
    raise InputError(f"{source} holds no model. Setpiece takes the whole {HUB_FILE} of {wanted}.")


def install(model: Model, source: Path) -> None:
    if not is_sound(model, source):
        raise InputError(f"{source} is not {model.title} at revision {model.revision}: its SHA-256 differs.")
    with _changing(model) as part:
        shutil.copyfile(source, part)
        _finish(model, part, "The copy")


def remove(model: Model) -> bool:
    """The model and any unfinished download of it. Whether there was either."""
    there = [path for path in (model.path, _part(model)) if path.exists()]
    if there:
        with _changing(model):
            for path in there:
                path.unlink(missing_ok=True)
    return bool(there)


def _part(model: Model) -> Path:
    return model.path.with_suffix(".part")


@contextmanager
def _changing(model: Model) -> Iterator[Path]:
    """The sole right to change the model's files. Gives the path for an unfinished one."""
    try:
        folder().mkdir(parents=True, exist_ok=True)
        with FileLock(model.path.with_suffix(".lock"), timeout=0):
            yield _part(model)
    except Timeout:
        raise InputError(f"Another process is downloading or changing {model.name}. Let it finish first.") from None
    except OSError as error:
        raise InputError(
            f"Cannot write to {folder()}: {error.strerror or error}. {FOLDER_VARIABLE} can name another folder."
        ) from None


def _finish(model: Model, part: Path, what: str) -> None:
    if not is_sound(model, part):
        part.unlink()
        raise InputError(f"{what} of {model.title} has the wrong SHA-256, and was discarded. Try again.")
    part.replace(model.path)


def _chunks(model: Model, start: int) -> Iterator[bytes]:
    """The file from byte `start` on. The hub's usual headers are left out: they hold the user's token and telemetry."""
    url = hf_hub_url(model.hub_id, HUB_FILE, revision=model.revision)
    headers = {"User-Agent": f"setpiece/{__version__}", "Accept-Encoding": "identity", "Range": f"bytes={start}-"}
    try:
        with get_session().stream("GET", url, headers=headers, timeout=_PATIENCE) as reply:
            if not reply.is_success:
                raise ConnectionError(f"the server answered {reply.status_code}")
            at = start if reply.status_code == 206 else 0  # some proxies send the whole file regardless
            if int(reply.headers.get("Content-Length", model.size - at)) != model.size - at:
                raise ConnectionError("the server sent something else, such as a network's sign-in page")
            for chunk in reply.iter_bytes():
                yield chunk[max(0, start - at) :]
                if (at := at + len(chunk)) >= model.size:
                    return
            raise ConnectionError("the server stopped early")
    except Exception as error:  # the hub's HTTP library, and so its errors, differ from version to version
        reason = str(error).rstrip(".") or type(error).__name__
        raise InputError(
            f"Could not download {model.title}: {reason}. Another try goes on where this one stopped. {_OTHER_WAY}"
        ) from None
