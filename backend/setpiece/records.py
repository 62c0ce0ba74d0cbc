"""Frozen dataclasses from their JSON form, which is `dataclasses.asdict`. Standard library only."""

from __future__ import annotations

import dataclasses
import functools
import types
import typing
from pathlib import Path
from typing import Any, TypeVar

T = TypeVar("T")

_hints = functools.cache(typing.get_type_hints)


def rebuild(kind: type[T], data: Any) -> T:
    """Build `kind` from plain data. Unknown keys are passed over; a missing one raises TypeError."""
    return typing.cast(T, _rebuild(kind, data))


def _rebuild(kind: Any, data: Any) -> Any:
    origin, arguments = typing.get_origin(kind), typing.get_args(kind)
    if origin is types.UnionType:  # always `X | None`
        return None if data is None else _rebuild(arguments[0], data)
    if origin is tuple:  # always of one item type; a list holds plain data, and stays as it is
        return tuple(_rebuild(arguments[0], item) for item in data)
    if isinstance(kind, type) and dataclasses.is_dataclass(kind):
        return kind(**{name: _rebuild(hint, data[name]) for name, hint in _hints(kind).items() if name in data})
    return Path(data) if kind is Path else data
