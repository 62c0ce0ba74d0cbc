"""Set up .venv and run the tests. With --all: also ruff, mypy, the slow tests, and two more Blenders."""

import argparse
import contextlib
import os
import shutil
import tempfile
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from environment import ROOT, add_reference, development, newest_blender, oldest_blender, run

SOURCES = ("backend/setpiece", "training", "scripts")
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


@contextlib.contextmanager
def engine_tests_beside(python: Path, *options: str) -> Iterator[None]:
    """Most tests leave a core idle."""
    with ThreadPoolExecutor(1) as beside:
        running = beside.submit(test, python, "engine", *options)
        yield
        running.result()


def check_all(python: Path) -> None:
    run(python, "-m", "ruff", "check")
    run(python, "-m", "ruff", "format", "--check")
    with engine_tests_beside(python):
        check_types(python)
        test(python, "packaging")
        test(python, "blender")
        engine = {"SETPIECE_TEST_ENGINE": str(python)}  # of the quick tests, one reads an export with its pycolmap
        test(newest_blender(), "blender", **engine)
        test(oldest_blender(), "blender", *QUICK, **engine)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--all", action="store_true", help="everything that CI runs")
    everything = parser.parse_args().all
    python = development("tools")
    add_reference(python)
    if everything:
        check_all(python)
    else:
        with engine_tests_beside(python, *QUICK, "--ignore-glob=*/test_[n-z]*.py"):  # the two sides take equally long
            test(python, "blender", *QUICK)
            test(python, "packaging", *QUICK)
            test(python, "engine", *QUICK, "--ignore-glob=*/test_[!n-z]*.py")


if __name__ == "__main__":
    main()
