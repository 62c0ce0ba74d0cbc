"""Makes the checkout's virtual environments. Standard library only."""

from __future__ import annotations

import hashlib
import os
import shutil
import subprocess
import sys
from pathlib import Path

if sys.version_info < (3, 11):  # noqa: UP036
    sys.exit("Setpiece needs Python 3.11 or 3.13.")

import tomllib

ROOT = Path(__file__).resolve().parents[1]
PROJECT = ROOT / "pyproject.toml"
PINS = ROOT / "wheels" / "development.txt"
PINNED = ("--constraint", str(PINS))
PYTHONS = ("3.11", "3.13")  # Blender's: bpy exists for no others
# The makers' Depth Anything 3 and the little that it needs to predict. Its other dependencies would replace PyTorch.
REFERENCE = ("depth-anything-3==0.1.1", "addict==2.4.0", "einops==0.8.2", "evo==1.38.1", "omegaconf==2.4.0")


def run(*command: str | Path, **variables: str) -> None:
    """Run in the checkout, and stop if it fails: it has said why."""
    cached = {"PYTHONDONTWRITEBYTECODE": ""}  # packages are installed uncompiled, and each process would compile them
    if code := subprocess.run(command, cwd=ROOT, env=os.environ | cached | variables).returncode:
        sys.exit(code)


def development(*groups: str) -> Path:
    """The Python of .venv, which has the engine, bpy and these dependency groups."""
    return _environment(".venv", PYTHONS, [*PINNED, "--editable", str(ROOT), *_requirements("blender", *groups)])


def add_reference(python: Path) -> None:
    """Put what the tests compare the pretrained models with in the environment's reference/, off its import path."""
    folder = python.parents[1] / "reference"
    stamp = folder / f"{hashlib.sha256(' '.join(REFERENCE).encode()).hexdigest()[:16]}.stamp"
    if not stamp.exists():
        shutil.rmtree(folder, ignore_errors=True)
        run(python, "-m", "pip", "install", "--quiet", "--no-compile", "--no-deps", "--target", folder, *REFERENCE)
        stamp.touch()


def newest_blender() -> Path:
    """A Python that has the newest bpy, and no engine."""
    return _environment(".venv-newest", PYTHONS[-1:], [*PINNED, *_requirements("blender")])


def oldest_blender() -> Path:
    """A Python that has the oldest bpy that Setpiece runs in, and no engine. The pins would give it another."""
    return _environment(".venv-oldest", PYTHONS[:1], _requirements("oldest-blender"))


def _requirements(*groups: str) -> list[str]:
    defined = tomllib.loads(PROJECT.read_text(encoding="utf-8"))["dependency-groups"]
    return [requirement for group in groups for requirement in defined[group]]


def _environment(name: str, versions: tuple[str, ...], requirements: list[str]) -> Path:
    folder = ROOT / name
    python = folder / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
    digest = hashlib.sha256(PROJECT.read_bytes() + PINS.read_bytes() + " ".join(requirements).encode())
    stamp = folder / f"{digest.hexdigest()[:16]}.stamp"
    if not stamp.exists():
        print(f"Setting up {name}. The first time takes a few minutes.", flush=True)
        if not python.with_name("pip.exe" if os.name == "nt" else "pip").exists():
            run(*_interpreter(versions), "-m", "venv", folder)
        run(python, "-m", "pip", "install", "--quiet", "--no-compile", *requirements)
        stamp.touch()
    return python


def _interpreter(versions: tuple[str, ...]) -> list[str]:
    if f"{sys.version_info.major}.{sys.version_info.minor}" in versions:
        return [sys.executable]
    for version in versions:
        for command in ([f"python{version}"], ["py", f"-{version}"]):
            if shutil.which(command[0]) and not subprocess.run([*command, "-V"], capture_output=True).returncode:
                return command
    sys.exit(
        f"This needs Python {' or '.join(versions)}, as Blender's bpy module does. Install one and run this again."
    )
