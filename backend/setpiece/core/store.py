"""Dataclasses with arrays in one .npz file. No pickle: a cache from elsewhere must not be able to run code."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from .records import rebuild

T = TypeVar("T")


def save(value: object, path: Path) -> None:
    arrays: dict[str, Any] = {}

    def plain(item: Any) -> Any:
        if isinstance(item, np.ndarray):
            arrays[name := str(len(arrays))] = item
            return {"$array": name}
        if isinstance(item, np.generic):
            return item.item()
        return str(item) if isinstance(item, Path) else vars(item)

    tree = json.dumps(value, default=plain)
    with path.open("wb") as file:
        np.savez(file, tree=tree, **arrays)


def load(kind: type[T], path: Path) -> T:
    with np.load(path) as file:
        tree = json.loads(str(file["tree"]), object_hook=lambda d: file[d["$array"]] if "$array" in d else d)
    return rebuild(kind, tree)
