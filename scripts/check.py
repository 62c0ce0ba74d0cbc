"""Set up .venv and run the tests. With --all: also ruff, mypy, the slow tests and the newest Blender."""

import argparse
import os
import shutil
import tempfile
from pathlib import Path

from environment import ROOT, add_reference, development, newest_blender, run

SOURCES = ("backend/setpiece", "training", "scripts")


def check_types(python: Path) -> None:
    with tempfile.TemporaryDirectory() as scratch:  # mypy takes a package's name from its folder's
        extension = Path(scratch, "extension")
        for part in ("addon", "backend"):
            shutil.copytree(ROOT / part, extension / part)
        run(python, "-m", "mypy", "-p", "extension.addon", MYPYPATH=scratch)
    run(python, "-m", "mypy", "--explicit-package-bases", *SOURCES, MYPYPATH=f"backend{os.pathsep}scripts")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--all", action="store_true", help="everything that CI runs")
    everything = parser.parse_args().all
    python = development("tools")
    add_reference(python)
    if everything:
        run(python, "-m", "ruff", "check")
        run(python, "-m", "ruff", "format", "--check")
        check_types(python)
    for folder in ("engine", "blender", "packaging"):  # a process each, as in the product: bpy never meets torch
        run(python, "-m", "pytest", "-q", f"tests/{folder}", *(() if everything else ("-m", "not slow")))
    if everything:
        run(newest_blender(), "-m", "pytest", "-q", "tests/blender", SETPIECE_TEST_ENGINE=str(python))


if __name__ == "__main__":
    main()
