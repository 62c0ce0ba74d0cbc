"""Rendered 1080p shots with known cameras: how far the set slides, and time and memory beside COLMAP.

Run it from the checkout, on a quiet machine, as `python -m benchmarks.shots`.
"""

from __future__ import annotations

import argparse
import shutil
from collections.abc import Iterator
from pathlib import Path

import av
import numpy as np
from PIL import Image

from setpiece.result.reading import read_scene
from setpiece.schema import Scene
from training.footage import KINDS, Take, slides, write_video

from .measuring import Cost, measured

_LONG, _REPEATS = 240, 4  # frames of the timed walk; and how many times longer the shot is that tests the memory
_COLMAP = (
    "import pathlib, sys; from benchmarks import peers; peers.colmap(*map(pathlib.Path, sys.argv[1:]), sequential=True)"
)


def clip(take: Take, folder: Path) -> Path:
    """Renders it, unless the folder has it."""
    if not (path := folder / f"{take.kind}-{take.seed}-{take.frames}.mp4").exists():
        write_video(folder / "unfinished.mp4", take.pictures()).rename(path)
    return path


def decoded(video: Path) -> Iterator[np.ndarray]:
    with av.open(video) as file:
        yield from (frame.to_ndarray(format="rgb24") for frame in file.decode(video=0))


def solved(video: Path) -> tuple[Scene, Cost]:
    shutil.rmtree(result := video.with_suffix(""), ignore_errors=True)
    cost = measured("-m", "setpiece", "reconstruct", "--json", "--only=cameras", video, "-o", result)
    return read_scene(result), cost


def accuracy(takes: list[Take], folder: Path) -> None:
    print(
        "| Shot | Solved | Slide, px RMS | Worst frame | Largest jump | Focal error, % | Seconds |\n" + "|---" * 7 + "|"
    )
    for take in takes:
        scene, cost = solved(clip(take, folder))
        assert scene.shot
        frames = scene.shot.frames
        cameras = [(scene.lenses[frame.lens], np.array(frame.world_to_camera)) for frame in frames]
        if len(frames) < take.frames:
            print(f"| {take.kind} | {len(frames)} of {take.frames} |")
            continue
        misses = slides(take, cameras, scene.shot.parallax)
        each, jumps = (np.sqrt(np.nanmean((one**2).sum(axis=2), axis=1)) for one in (misses, np.diff(misses, axis=0)))
        focal = max(abs(frame.focal / take.camera(time)[0].fx - 1) for time, frame in enumerate(frames))
        print(
            f"| {take.kind} | all {take.frames} | {np.sqrt(np.mean(each**2)):.3f} | {each.max():.3f} "
            f"| {jumps.max():.3f} | {100 * focal:.2f} | {cost.seconds:.1f} |",
            flush=True,
        )


def speed(take: Take, folder: Path, patience: float) -> None:
    video, (photos, long) = clip(take, folder), (folder / "frames", folder / "there and back.mp4")
    for stale in (photos, folder / "colmap"):
        shutil.rmtree(stale, ignore_errors=True)
    photos.mkdir()
    for number, picture in enumerate(decoded(video)):
        Image.fromarray(picture).save(photos / f"{number:06}.jpg", quality=96)
    paths = sorted(photos.iterdir())
    write_video(long, (np.asarray(Image.open(path)) for path in (paths + paths[::-1]) * (_REPEATS // 2)))

    print("| Program | Frames | Seconds | Peak, GB |\n" + "|---" * 4 + "|")
    rows = [("Setpiece", take.frames, ours := solved(video)[1]), ("Setpiece", _REPEATS * take.frames, solved(long)[1])]
    theirs = measured("-c", _COLMAP, photos, folder / "colmap", patience=patience * ours.seconds)
    for program, frames, cost in [*rows, ("COLMAP" if theirs.finished else "COLMAP, stopped", take.frames, theirs)]:
        print(f"| {program} | {frames} | {cost.seconds:.1f} | {cost.gigabytes:.2f} |")
    print(f"Times faster: {'' if theirs.finished else 'over '}{theirs.seconds / ours.seconds:.1f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("table", choices=["accuracy", "speed"])
    parser.add_argument("--kinds", nargs="+", choices=KINDS, default=list(KINDS), help="for the accuracy")
    parser.add_argument("--frames", type=int, default=72, help="for the accuracy")
    parser.add_argument("--seed", type=int, default=21)
    parser.add_argument("--patience", type=float, default=np.inf, help="stop COLMAP at so many times Setpiece's time")
    parser.add_argument("--folder", type=Path, default=Path("out", "shots"), help="keeps the clips and the results")
    given = parser.parse_args()
    given.folder.mkdir(parents=True, exist_ok=True)
    if given.table == "accuracy":
        accuracy([Take(kind, given.seed, given.frames) for kind in given.kinds], given.folder)
    else:
        speed(Take("walk", given.seed, _LONG), given.folder, given.patience)


if __name__ == "__main__":
    main()
