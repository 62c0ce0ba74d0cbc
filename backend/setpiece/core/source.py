"""Digests of the engine's own code, on which its caches are keyed. Standard library only."""

from __future__ import annotations

import functools
import hashlib
import re
from collections.abc import Iterable
from pathlib import Path

_ENGINE = Path(__file__).parents[1]
_IMPORT = re.compile(r"^from (\.+)([\w.]*) import (\([^)]*\)|.*)", re.MULTILINE)


@functools.cache
def engine_digest() -> str:
    """Of every module but the add-on's, which the wheel carries along."""
    return _digest(path for path in _ENGINE.rglob("*.py") if not path.is_relative_to(_ENGINE / "addon"))


@functools.cache
def module_digest(path: Path) -> str:
    """Of a module, and of all that it imports from its own package, however indirectly."""
    found = [path]
    for module in found:
        found += [imported for imported in _imports(module) if imported not in found]
    return _digest(found)


@functools.cache
def _imports(path: Path) -> set[Path]:
    found = set[Path]()
    for dots, module, names in _IMPORT.findall(path.read_text(encoding="utf-8")):
        home = path.parents[len(dots) - 1].joinpath(*module.split("."))
        found |= {home.with_suffix(".py"), home / "__init__.py", *(home / f"{n}.py" for n in re.findall(r"\w+", names))}
    return set(filter(Path.is_file, found))


def _digest(paths: Iterable[Path]) -> str:
    return hashlib.sha256(b"".join(path.read_bytes() for path in sorted(paths))).hexdigest()
