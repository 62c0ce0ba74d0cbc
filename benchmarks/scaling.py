"""How a job's time and memory grow: a walk along a rendered street, and one along a street ten times as long.

Run it from the checkout, on a quiet machine, as `python -m benchmarks.scaling`. Other flags go to `reconstruct`.
"""

from __future__ import annotations

import argparse
import shutil
from pathlib import Path

import numpy as np
from PIL import Image
from scipy.spatial.transform import Rotation

from setpiece.core.threads import each
from setpiece.pretrained.similarity import centres_of
from setpiece.result.reading import read_scene
from setpiece.schema import Scene
from training.street import photograph, street, street_view

from .measuring import measured


def photos(folder: Path, count: int, width: int) -> list[Path]:
    """Renders those that the folder does not have yet."""

    def photo(number: int) -> Path:
        if not (path := folder / f"{number:04}.jpg").exists():
            view = street_view(number, width, width * 3 // 4)
            Image.fromarray(photograph(street(view), view, number)).save(path, quality=92)
        return path

    folder.mkdir(parents=True, exist_ok=True)
    return list(each(photo, range(count)))


def pose_errors(scene: Scene) -> tuple[float, float]:
    """After the best similarity: the worst camera's turn in degrees, and the worst shift as a share of the walk."""
    found = np.array([camera.world_to_camera for camera in scene.cameras])
    truth = np.array([street_view(int(Path(camera.name).stem), 4, 3).world_to_camera for camera in scene.cameras])
    turns = Rotation.from_matrix(truth[:, :, :3].transpose(0, 2, 1) @ found[:, :, :3])
    ours, theirs = centres_of(found), centres_of(truth)
    ours, theirs = turns.mean().apply(ours - ours.mean(0)), theirs - theirs.mean(0)
    shifts = np.linalg.norm(ours * np.vdot(ours, theirs) / np.vdot(ours, ours) - theirs, axis=1)
    return np.degrees((turns * turns.mean().inv()).magnitude().max()), shifts.max() / np.ptp(theirs[:, 0])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--counts", type=int, nargs="+", default=[50, 500], help="of photos, one job for each")
    parser.add_argument("--width", type=int, default=512, help="of the photos, which are 4:3")
    parser.add_argument("--folder", type=Path, default=Path("out", "scaling"), help="keeps the photos and the results")
    options, flags = parser.parse_known_args()
    paths, first = photos(options.folder / f"photos-{options.width}", max(options.counts), options.width), None
    print("| Photos | Placed | Seconds | Times the first | Peak, GB | Turn, ° | Drift, % | Stages |")
    print("|---" * 8 + "|")
    for count in options.counts:
        shutil.rmtree(result := options.folder / f"result-{count}", ignore_errors=True)
        job = "-m", "setpiece", "reconstruct", "--json", *paths[:count], "-o", result, *flags
        cost = measured(*job)
        scene, first = read_scene(result), first or cost.seconds
        (turn, drift), stages = pose_errors(scene), ", ".join(f"{name} {s:.1f}" for name, s in scene.seconds.items())
        print(
            f"| {count} | {len(scene.cameras)} | {cost.seconds:.1f} | {cost.seconds / first:.1f} "
            f"| {cost.gigabytes:.2f} | {turn:.2f} | {100 * drift:.3f} | {stages} |",
            flush=True,
        )


if __name__ == "__main__":
    main()
