"""Set up .venv and run the tests. With --all: also ruff, mypy, the slow tests, and two more Blenders."""

import argparse
import os
import shutil
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from environment import ROOT, add_reference, development, newest_blender, oldest_blender, run

SOURCES = ("backend/setpiece", "training", "scripts")
FOLDERS = ("engine", "blender", "packaging")
QUICK = ("-m", "not slow")


def check_types(python: Path) -> None:
    with tempfile.TemporaryDirectory() as scratch:  # mypy takes a package's name from its folder's
        extension = Path(scratch, "extension")
        for part in ("addon", "backend"):
            shutil.copytree(ROOT / part, extension / part)
        run(python, "-m", "mypy", "-p", "extension.addon", MYPYPATH=scratch)
    run(python, "-m", "mypy", "--explicit-package-bases", *SOURCES, MYPYPATH=f"backend{os.pathsep}scripts")


def test(python: Path, folder: str, *options: str, **variables: str) -> None:
    """A process for each folder, as in the product: bpy never meets torch."""
    run(python, "-m", "pytest", "-q", f"tests/{folder}", *options, **variables)


def check_all(python: Path) -> None:
    with ThreadPoolExecutor(1) as beside:  # downloads and most Blender tests leave a core idle
        oldest, newest = beside.submit(oldest_blender), beside.submit(newest_blender)
        run(python, "-m", "ruff", "check")
        run(python, "-m", "ruff", "format", "--check")
        check_types(python)
        for folder in FOLDERS:
            test(python, folder)
        engine = {"SETPIECE_TEST_ENGINE": str(python)}  # of the quick tests, one reads an export with its pycolmap
        in_oldest = beside.submit(test, oldest.result(), "blender", *QUICK, **engine)
        test(newest.result(), "blender", **engine)
        in_oldest.result()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--all", action="store_true", help="everything that CI runs")
    everything = parser.parse_args().all
    python = development("tools")
    add_reference(python)
    if everything:
        check_all(python)
    else:
        for folder in FOLDERS:
            test(python, folder, *QUICK)


if __name__ == "__main__":
    main()
