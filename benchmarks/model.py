"""Our Depth Anything 3 beside its makers' code: seconds and peak memory, from 8 photo files to cameras and depth.

Both get the same random weights and a process of their own. Run scripts/check.py once first: it installs their code.
"""

from __future__ import annotations

import argparse
import multiprocessing
import os
import resource
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

os.environ["OPENBLAS_NUM_THREADS"] = "1"  # as the command line sets it
ROOT = Path(__file__).resolve().parents[1]
sys.path.append(str(ROOT / "tests" / "engine"))

from setpiece.pretrained.catalogue import CATALOGUE, FOLDER_VARIABLE  # noqa: E402

PHOTOS = sorted(map(str, (ROOT / "samples" / "courtyard" / "photos").iterdir()))[:8]
_TRIAL_SIDE = 168  # large enough to tell the precisions apart, and small enough for those that the CPU emulates


def measure(work: Callable[[], object]) -> tuple[float, float, float]:
    """Seconds, CPU seconds and the process's peak megabytes."""
    wall, cpu = time.perf_counter(), time.process_time()
    work()
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (1e6 if sys.platform == "darwin" else 1e6 / 1024)
    return time.perf_counter() - wall, time.process_time() - cpu, peak


def install(name: str) -> None:
    import random_weights

    random_weights.install(name)


def ours(name: str) -> tuple[str, float, float, float]:
    import numpy as np
    import torch
    from PIL import Image

    from setpiece.pretrained.loading import load

    model = load(name, torch.device("cpu"))
    model.predict([np.zeros((14, 504, 3), np.uint8)])
    return "torch.float32", *measure(lambda: model.predict([np.asarray(Image.open(photo)) for photo in PHOTOS]))


def theirs(name: str) -> tuple[str, float, float, float]:
    import makers
    import torch

    model = makers.load(name, CATALOGUE[name].path)

    def trial(precision: torch.dtype) -> float:
        model.precision = precision
        return min(measure(lambda: model.inference(PHOTOS[:1], process_res=_TRIAL_SIDE))[1] for _ in range(2))

    model.precision = min((torch.float32, torch.bfloat16, torch.float16), key=trial)
    return str(model.precision), *measure(lambda: model.inference(PHOTOS))


def apart(function: Callable[[str], Any], name: str) -> Any:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, name).result()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", choices=CATALOGUE, action="append", help="default: all")
    names = parser.parse_args().model or CATALOGUE
    print("| Model | Code | Precision | Seconds | CPU seconds | Peak MB |\n|---|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as scratch:
        os.environ[FOLDER_VARIABLE] = scratch
        for name in names:
            apart(install, name)
            rows = {"makers'": apart(theirs, name), "ours": apart(ours, name)}
            for code, (precision, wall, cpu, peak) in rows.items():
                print(f"| {name} | {code} | {precision} | {wall:.1f} | {cpu:.1f} | {peak:.0f} |")
            ratios = (f"{a / b:.2f}" for a, b in zip(rows["makers'"][1:], rows["ours"][1:], strict=True))
            print(f"| {name} | theirs / ours | | {' | '.join(ratios)} |", flush=True)


if __name__ == "__main__":
    main()
