"""Events as lines of JSON. Standard library only."""

from __future__ import annotations

import json
from dataclasses import asdict
from typing import get_args

from ..core.records import rebuild
from ..events import Event

_KINDS = {kind.__name__.lower(): kind for kind in get_args(Event)}


def to_line(event: Event) -> str:
    return json.dumps({"event": type(event).__name__.lower()} | asdict(event))


def from_line(line: str) -> Event | None:
    """The event on a line; None for anything else that a library printed."""
    try:
        data = json.loads(line)
        return rebuild(_KINDS[data["event"]], data)
    except (ValueError, KeyError, TypeError):
        return None
