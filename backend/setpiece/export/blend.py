"""Saves a result as a .blend, by running the add-on in a Blender process.

The file holds its own digest, so wherever it lies, it tells whether anyone has saved it since. It reads its plates from
a copy that no job changes, as does every file that the user saves from it.
"""

from __future__ import annotations

import contextlib
import hashlib
import importlib.util
import itertools
import os
import re
import shutil
from dataclasses import replace
from pathlib import Path

from ..errors import InputError
from ..process.faults import KEPT, message
from ..process.worker import PYTHON, Worker
from ..result.guards import KEPT_FOLDER, keep
from ..result.manifest import digests, is_blank, published_files
from ..result.reading import read_scene
from ..result.swap import link, write_whole
from ..result.wording import without_home
from ..schema import REPORT_FILE, SCENE_FILE

PACKAGE = Path(__file__).parents[1]
Blender = list[str]  # a command that ends where a script's path goes
_UNSIGNED = b"setpiece-sha256:" + b"0" * 64  # Blender saves this text, and the file's digest then replaces its zeros
_SIGNATURE = re.compile(rb"setpiece-sha256:[0-9a-f]{64}")
_NAME_LENGTH = 24  # of a result's name in that of its copy, which Windows' limit on paths has to fit


def find_blender(path: Path | None) -> Blender:
    """The Blender at `path`; else the one on PATH; else this Python, if it has bpy."""
    if path and path.suffix == ".app":
        path = path / "Contents/MacOS/Blender"
    if program := shutil.which(path.absolute() if path and path.exists() else path or "blender"):
        return [program, "--background", "--factory-startup", "--python-exit-code", "1", "--python"]
    if path:
        raise InputError(f"--blender: {path} is not a program.")
    if importlib.util.find_spec("bpy"):
        return list(PYTHON)
    raise InputError("Saving a .blend needs Blender 4.2 or later. Put it on PATH, or name it with --blender.")


def check_target(target: Path) -> None:
    if target.suffix.lower() != ".blend" or target.is_dir():
        raise InputError(f"--blend takes the name of a .blend file, not {target}.")


class BlendSaver:
    """One Blender, which starts with the first file and saves all that follow."""

    def __init__(self, blender: Blender) -> None:
        addon = PACKAGE / "addon" if (PACKAGE / "addon").exists() else PACKAGE.parents[1] / "addon"  # wheel or checkout
        self._program = blender[0]
        self._worker = Worker("Blender", [*blender, addon / "save_blend.py", "--", PACKAGE.parent])

    def save(self, result: Path, target: Path) -> Path:
        """Give the file: `target`, or if that may hold someone's work, NAME.2.blend or the next that does not."""
        real = target.resolve()
        others = (real.with_stem(f"{real.stem}.{count}") for count in itertools.count(2))
        draft = real.with_name(f".{os.urandom(4).hex()}.blend")
        try:
            plates = _lasting_copy(result.resolve(), draft.parent)
            self._worker.ask([result.resolve(), draft, plates, _UNSIGNED.decode()])
            free = next(filter(_is_free, itertools.chain([target], others)))
            write_whole(free.resolve(), _signed(draft.read_bytes()))
        except Exception as error:
            said = " ".join(message(error).removesuffix(KEPT).split()).removeprefix("RuntimeError: ")
            raise InputError(f"The result is in {result}, but {self._program} did not save {target}: {said}") from error
        finally:
            with contextlib.suppress(OSError):
                draft.unlink()
        return free

    def close(self) -> None:
        self._worker.close()


def _signed(blend: bytes) -> bytes:
    unsigned = _SIGNATURE.sub(_UNSIGNED, blend)
    return unsigned.replace(_UNSIGNED, _UNSIGNED[:-64] + hashlib.sha256(unsigned).hexdigest().encode())


def _is_free(path: Path) -> bool:
    if is_blank(path):
        return True
    return bool(_SIGNATURE.search(blend := path.read_bytes())) and blend == _signed(blend)


def _lasting_copy(result: Path, blend_folder: Path) -> Path:
    """The result less its mesh and splats, which the .blend holds itself.

    It lies in the result, unless that is read-only, or the way there from the .blend would spell out the home folder.
    """
    scene = replace(read_scene(result), mesh=None, splats=None, notices=(), seconds={}).text()
    result_at_home, blend_at_home = (without_home(str(path)).startswith("~") for path in (result, blend_folder))
    inside = os.access(result, os.W_OK) and (blend_at_home or not result_at_home)
    stem = (result / KEPT_FOLDER if inside else blend_folder / "setpiece") / (result.name[:_NAME_LENGTH] or "result")
    copy = keep(result, digests(result, [name for name in published_files(result) if "/" in name]), stem, scene)
    if (result / REPORT_FILE).exists():
        link(result / REPORT_FILE, copy / REPORT_FILE)
    write_whole(copy / SCENE_FILE, scene.encode())
    return copy
