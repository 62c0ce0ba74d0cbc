"""Inputs that make whole jobs take a second, and ways to watch their processes."""

import contextlib
import functools
import sys
import time

import numpy as np
import psutil
from PIL import Image

from setpiece.cli.warm import corner_photo, corner_views

DRAFT = ["--quality=draft", "--splats=1000", "--triangles=1000"]


def command(*words):
    return [sys.executable, "-m", "setpiece", *map(str, words)]


@functools.cache
def _pictures():
    return [Image.fromarray(corner_photo(view)[0]) for view in corner_views(4)]


def write_photos(folder):
    folder.mkdir(parents=True, exist_ok=True)
    for number, picture in enumerate(_pictures()):
        picture.save(folder / f"{number}.png")
    return folder


def write_strangers(folder):
    folder.mkdir(exist_ok=True)
    for seed in range(3):
        noise = np.random.default_rng(seed).integers(0, 256, (40, 50, 3), np.uint8)
        Image.fromarray(noise).resize((300, 240), Image.Resampling.BICUBIC).save(folder / f"{seed}.jpg")


def contents(result):
    """Every file but the cache's."""
    files = (path for path in result.rglob("*") if path.is_file())
    named = {path.relative_to(result).as_posix(): path for path in files}
    return {name: path.read_bytes() for name, path in named.items() if not name.startswith("cache/")}


def wait_for(find):
    deadline = time.monotonic() + 180  # a first job compiles the kernels
    while time.monotonic() < deadline:
        with contextlib.suppress(psutil.NoSuchProcess):
            if found := find():
                return found
        time.sleep(0.02)
    raise TimeoutError


def descendant(pid, word):
    """Waits for a process below `pid` that has `word` on its command line."""
    below = psutil.Process(pid).children
    return wait_for(lambda: next((child for child in below(recursive=True) if word in " ".join(child.cmdline())), None))


def have_ended(processes):
    def is_alive(process):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE

    return wait_for(lambda: not any(map(is_alive, processes)))
