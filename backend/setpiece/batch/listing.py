"""The shots in a TOML list."""

from __future__ import annotations

import contextlib
import difflib
import os
import re
import tomllib
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path, PureWindowsPath
from typing import Any

from ..api import DEFAULTS, PATH_OPTIONS
from ..errors import InputError
from ..ingest.sequences import is_footage
from ..options import ABOUT, Options
from .values import Job, check_names

_BACKSLASHES = "Write paths with forward slashes, or in single quotes such as 'shots\\new'."


def name_of(path: Path) -> str:
    """A shot's name from its input: a folder's name, a video's stem, or what stands before a sequence's number."""
    if not is_footage(path):
        return path.name
    return re.sub(r"[._ -]*(#+|%\d*d)$", "", path.stem) or path.parent.name


def read_list(file: Path, options: Mapping[str, Any]) -> list[Job]:
    """A shot's own options go before `options`, and those before the list's defaults."""
    with _place(str(file)):
        data = _parse(file)
        _check_keys(data, ("defaults", "shot"))
        defaults, shots = data.get("defaults", {}), data.get("shot", [])
        if not isinstance(defaults, dict):
            raise InputError("The defaults go under one heading [defaults], in single brackets.")
        if not (shots and isinstance(shots, list) and all(isinstance(shot, dict) for shot in shots)):
            raise InputError("Each shot goes under a heading [[shot]] of its own, in double brackets.")
        with _place("[defaults]"):
            _check_keys(defaults, ABOUT)
            Options(**(shared := _options(defaults, file.parent)))
        jobs = []
        for number, shot in enumerate(shots, 1):
            with _place(f"shot {number}" + (f" ({shot['name']})" if "name" in shot else "")):
                jobs.append(_job(shot, shared | dict(options), file.parent))
        check_names(jobs)
        return jobs


@contextlib.contextmanager
def _place(name: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"{name}: {str(error).removeprefix('--')}") from None


def _parse(file: Path) -> dict[str, Any]:
    try:
        text = file.read_text(encoding="utf-8-sig")
        return tomllib.loads(text)
    except UnicodeDecodeError:
        raise InputError("It is not saved as UTF-8, which TOML has to be. Save it again in that encoding.") from None
    except tomllib.TOMLDecodeError as error:
        number = re.search(r"line (\d+)", str(error))
        line = text.split("\n")[int(number[1]) - 1 if number else -1].strip()
        hint = _BACKSLASHES if "\\" in line else "Use straight quotes." if re.search("[\u2018-\u201e]", line) else ""
        raise InputError(f"It is not valid TOML. {error}: {line[:200]}{'. ' if hint else ''}{hint}") from None


def _check_keys(table: Mapping[str, Any], known: Collection[str]) -> None:
    for key in table:
        if key not in known:
            near = difflib.get_close_matches(key.lower(), list(known), 1)
            hint = f"Did you mean {near[0]!r}?" if near else f"The keys here are {', '.join(known)}."
            raise InputError(f"{key!r} is not a known key. {hint}")


def _job(shot: dict[str, Any], shared: dict[str, Any], folder: Path) -> Job:
    _check_keys(shot, ("name", "inputs", *ABOUT))
    if not (given := shot.get("inputs")):
        raise InputError("inputs is missing or empty. Give a folder, a video, a sequence or a list of photos.")
    inputs = tuple(_path("inputs", text, folder) for text in (given if isinstance(given, list) else [given]))
    name = _typed("name", shot.get("name", name_of(inputs[0])), str, "text in quotes")
    return Job(name, inputs, Options(**shared | _options(shot, folder)))


def _options(table: Mapping[str, Any], folder: Path) -> dict[str, Any]:
    return {key: _option(key, value, folder) for key, value in table.items() if key in ABOUT}


def _option(key: str, value: Any, folder: Path) -> Any:
    default = getattr(DEFAULTS, key)
    if key in PATH_OPTIONS:
        return _path(key, value, folder)
    if key == "box":
        return tuple(_number(key, number) for number in _typed(key, value, list, "a list of nine numbers"))
    if isinstance(default, tuple):
        words = value.split(",") if isinstance(value, str) else _typed(key, value, list, "a list of words")
        return tuple(_typed(key, word, str, "words in quotes").strip() for word in words)
    if isinstance(default, float):
        return _number(key, value)
    about = {int: "a whole number without quotes", bool: "true or false"}.get(type(default), "a word in quotes")
    return _typed(key, value, type(default), about)


def _typed(key: str, value: Any, kind: type, about: str) -> Any:
    if type(value) is not kind:  # a bool would pass for an int
        raise InputError(f"{key} takes {about}, not {value!r}.")
    return value


def _number(key: str, value: Any) -> float:
    if type(value) not in (int, float) or not abs(value) < 1e300:
        raise InputError(f"{key} takes a number without quotes, not {value!r}.")
    return float(value)


def _path(key: str, value: Any, folder: Path) -> Path:
    text = _typed(key, value, str, "a path in quotes")
    if not text.strip():
        raise InputError(f"{key} holds an empty path.")
    if re.search(r"[\x00-\x1f]", text):  # "shots\new" is valid TOML, with a line break in it
        raise InputError(f"In {text!r}, a backslash and the letter after it became one code. {_BACKSLASHES}")
    if os.name != "nt" and PureWindowsPath(text).drive and not text.startswith("//"):
        raise InputError(f"{text} is a Windows path, which this system does not have. Write it from the list's folder.")
    return Path(os.path.normpath(folder / os.path.expanduser(text.replace("\\", "/"))))  # noqa: PTH111
