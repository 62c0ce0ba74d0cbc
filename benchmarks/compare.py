"""Time Setpiece beside the peers that are installed, and print a table. Run it on a quiet machine.

A scene is a folder with its photos in photos/ or images/. A scorer is a Python script that takes `split SCENE FOLDER`,
to copy the photos that programs may see, and `rate SCENE RESULT`, to print figures as one JSON object.
"""

from __future__ import annotations

import argparse
import json
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import pycolmap
from measuring import seconds
from peers import PEERS

SAMPLE = Path(__file__).parents[1] / "samples" / "courtyard"
Figures = dict[str, float]


def python(*words: object) -> str:
    return subprocess.run([sys.executable, *map(str, words)], check=True, stdout=subprocess.PIPE, text=True).stdout


def figures(scene: Path, result: Path, scorer: Path | None) -> Figures:
    if not (result / "colmap").exists():
        return {"placed": 0}
    if scorer:
        return dict(json.loads(python(scorer, "rate", scene, result)))
    model = pycolmap.Reconstruction(result / "colmap")
    return {"placed": model.num_reg_images(), "error_px": round(model.compute_mean_reprojection_error(), 3)}


def rows(
    scene: Path, work: Path, options: argparse.Namespace
) -> Iterator[tuple[str, str, float, float | None, Figures]]:
    """The output, the program, its seconds, how many times faster than the peer it is, and its figures."""
    if options.scorer:
        python(options.scorer, "split", scene, photos := work / "photos")
    else:
        photos = scene / "photos" if (scene / "photos").is_dir() else scene / "images"
    solving = None if options.alone else seconds(partial(PEERS["cameras"][2], photos, work / "colmap"))
    for output in options.only.split(","):
        (name, program, run), theirs, result = PEERS[output], None, work / f"peer-{output}"
        if solving and (not program or (shutil.which(program) and (work / "colmap" / "colmap").exists())):
            shutil.copytree(work / "colmap", result)
            theirs = solving + (seconds(partial(run, photos, result)) if program else 0)
            yield output, name, theirs, None, figures(scene, result, options.scorer)
        for quality in options.quality.split(",")[: 1 if output == "cameras" else None]:
            job = photos, "-o", (result := work / f"{output}-{quality}"), "--only", output, "--quality", quality
            ours = seconds(partial(python, "-m", "setpiece", "reconstruct", "--json", *job))
            yield output, f"Setpiece, {quality}", ours, theirs and theirs / ours, figures(scene, result, options.scorer)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("scenes", nargs="*", type=Path, default=[SAMPLE], help="scenes, or folders of them")
    parser.add_argument("--only", default=",".join(PEERS))
    parser.add_argument("--quality", default="standard", help="one, or a comma list")
    parser.add_argument("--scorer", type=Path)
    parser.add_argument("--alone", action="store_true", help="run no peer")
    parser.add_argument("--keep", type=Path, help="a new folder in which to keep the results")
    options = parser.parse_args()
    scenes = [
        path.parent
        for given in options.scenes
        for path in sorted(given.glob("**/"))
        if path.name in ("photos", "images")
    ]

    print("| Scene | Output | Program | Seconds | Times faster | Figures |\n|---|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as temporary:
        for scene in scenes:
            work = (options.keep or Path(temporary)).absolute() / scene.name
            for output, name, taken, ratio, found in rows(scene, work, options):
                listed = ", ".join(f"{key} {value:g}" for key, value in found.items())
                faster = f"{ratio:.1f}" if ratio else ""
                print(
                    f"| {scene.name} | {output} | {name} | {taken:.1f} | {faster} | {listed} |",
                    flush=True,
                )


if __name__ == "__main__":
    main()
