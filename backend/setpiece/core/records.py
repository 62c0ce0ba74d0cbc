"""Frozen dataclasses from their JSON form, which is `dataclasses.asdict`. Standard library only."""

from __future__ import annotations

import dataclasses
import functools
import types
import typing
from pathlib import Path
from typing import Any, TypeVar

T = TypeVar("T")

_LARGEST = 2**31 - 1  # as Blender counts
_hints = functools.cache(typing.get_type_hints)


def rebuild(kind: type[T], data: Any) -> T:
    """Build `kind` from plain data. Unknown keys are passed over; a missing one raises TypeError."""
    return typing.cast(T, _rebuild(kind, data))


def check_types(kind: Any, value: Any, name: str) -> None:
    """Raise ValueError unless what `rebuild` gave has its declared types throughout, and only finite numbers."""
    origin, arguments = typing.get_origin(kind), typing.get_args(kind)
    if origin is types.UnionType:
        return None if value is None else check_types(arguments[0], value, name)
    fits = type(value) in ((int, float) if kind is float else (origin or kind,))
    if not fits or (kind in (int, float) and not abs(value) < _LARGEST):
        raise ValueError(f"{name} cannot be {value!r:.40}")
    if kind is str:
        value.encode()  # JSON can spell half of a character
    for item in value if origin is tuple else value.values() if origin is dict else ():
        check_types(arguments[origin is dict], item, name)
    for field, hint in _hints(kind).items() if dataclasses.is_dataclass(value) else ():
        check_types(hint, getattr(value, field), field)


def _rebuild(kind: Any, data: Any) -> Any:
    origin, arguments = typing.get_origin(kind), typing.get_args(kind)
    if origin is types.UnionType:  # always `X | None`
        return None if data is None else _rebuild(arguments[0], data)
    if origin is tuple:  # always of one item type; a list holds plain data, and stays as it is
        return tuple(_rebuild(arguments[0], item) for item in data)
    if isinstance(kind, type) and dataclasses.is_dataclass(kind):
        return kind(**{name: _rebuild(hint, data[name]) for name, hint in _hints(kind).items() if name in data})
    return Path(data) if kind is Path else data
