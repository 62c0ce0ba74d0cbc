"""What Setpiece makes of a stand-in's spoiled cameras and depth, on rendered scenes that matching fails on.

These figures rate the refinement. They say nothing of any pretrained model's accuracy.
Run it from the checkout as `python -m benchmarks.hard_photos`.
"""

from __future__ import annotations

import argparse
import tempfile
import time
from pathlib import Path

import numpy as np

from setpiece.errors import InputError
from setpiece.ingest.photos import find_photos
from setpiece.options import Options
from setpiece.pipeline.running import reconstruct
from setpiece.pretrained.chunks import LARGEST_CHUNK, propose
from setpiece.pretrained.proposals import GuidedRequest
from setpiece.solve.guided.solution import solve_guided
from tests.engine import hard_scenes as hard


def placed_by_matching(paths: list[Path], result: Path) -> int:
    try:
        return len(reconstruct(paths, result, Options(only=("cameras",), model="bundled")).cameras)
    except InputError:
        return 0


def few_photos(seeds: range, scratch: Path) -> None:
    print("| Scene | Photos | By matching | With the stand-in | Unchecked | Median error, ° | Worst, ° |")
    print("|---" * 7 + "|")
    pooled = []
    for make, seed in ((make, seed) for make in (hard.bare_room, hard.wide_ring) for seed in seeds):
        scene, folder = make(seed), scratch / f"{make.__name__} {seed}"
        paths = hard.photograph(scene, folder / "photos")
        if 2 * (matched := placed_by_matching(paths, folder / "matched")) > len(paths):
            continue
        with hard.installed(hard.Double(hard.truths(scene, paths))):
            result = reconstruct(paths, folder / "guided", Options(only=("cameras",)))
        pooled.append(errors := hard.pair_errors(*hard.poses_of(result, scene)))
        counts = len(paths), matched, len(result.cameras), sum(not camera.checked for camera in result.cameras)
        print(f"| {folder.name} | {' | '.join(map(str, counts))} | {np.median(errors):.2f} | {errors.max():.2f} |")
    print(f"The median of all pairs: {np.median(np.concatenate(pooled)):.2f}°", flush=True)


def in_chunks(seed: int, count: int, scratch: Path) -> None:
    """Every camera starts from the stand-in's, although matching could place these."""
    scene = hard.long_street(seed, count)
    paths = hard.photograph(scene, scratch / f"street {count}")
    photos, model, start = find_photos(paths, None)[0], hard.Double(hard.truths(scene, paths)), time.perf_counter()
    proposals = propose(model, photos, None, LARGEST_CHUNK, lambda done: None)
    solve = solve_guided(GuidedRequest(tuple(photos), proposals, None), lambda done: None)
    true = np.array([scene.views[one.photo].world_to_camera for one in solve.placed])
    drift = hard.drift(np.array([one.world_to_camera for one in solve.placed]), true)
    print(
        f"{count} photos in {len(model.calls)} chunks: {len(solve.placed)} placed, a drift of {100 * drift:.2f}%, "
        f"{time.perf_counter() - start:.0f} s",
        flush=True,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--seed", type=int, default=100, help="the first")
    parser.add_argument("--scenes", type=int, default=8, help="of each kind; those that matching can solve are skipped")
    parser.add_argument("--street", type=int, nargs="*", default=[50, 100], help="photos of each walk in chunks")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        if given.scenes:
            few_photos(range(given.seed, given.seed + given.scenes), Path(scratch))
        for count in given.street:
            in_chunks(given.seed, count, Path(scratch))


if __name__ == "__main__":
    main()
