"""The network against semi-global aggregation of the same costs, with true cameras, on photos with measured depth.

Both are rated on every pixel that has a true depth, straight from each photo's own pass: nothing is fused or dropped.
"""

from __future__ import annotations

import argparse
import tempfile
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np

from setpiece.camera.maps import Plate
from setpiece.core.effort import EFFORTS
from setpiece.options import Options
from setpiece.pipeline.requests import load_solution
from setpiece.pipeline.running import reconstruct
from setpiece.predict import semiglobal
from setpiece.predict.depth_maps import depth_map, make_plans, stereo_sets
from setpiece.predict.network import Network


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("photos", type=Path, help="without distortion")
    parser.add_argument("cameras", type=Path, help="their true cameras, as a COLMAP model")
    parser.add_argument("depths", type=Path, help="a folder with PHOTO.npz, whose `depth` is in the cameras' units")
    given = parser.parse_args()
    network, errors, options = Network.load(), defaultdict(list), Options(only=("cameras",), cameras=given.cameras)
    with tempfile.TemporaryDirectory() as name:
        cameras = reconstruct([given.photos], Path(name), options).cameras
        solve = load_solution(next(Path(name).glob("cache/solve-*"))).solve
        plates = [Plate.of(camera, Path(name)) for camera in cameras]
        effort = replace(EFFORTS["standard"], overlap=np.inf)
        sets = stereo_sets(plates, make_plans(plates, solve, effort), effort)
    for index, fetch in sets.items():
        if (path := given.depths / Path(cameras[index].name).with_suffix(".npz")).exists():
            truth, stereo = np.load(path)["depth"], fetch()
            found = {"Network": 1 / depth_map(network, index, stereo, plates[index]).depth}
            for size, level in (("half", stereo.level(1)), ("full", stereo.level(2))):
                found[f"Semi-global, {size} size"] = semiglobal.sweep(level)[0] / level.unit
            for method, inverse in found.items():
                depth = 1 / cv2.resize(inverse, truth.shape[::-1]).clip(1e-9)
                errors[method].append(np.abs(depth[truth > 0] / truth[truth > 0] - 1))
    for method, parts in errors.items():
        print(
            method,
            *(f"{100 * (np.concatenate(parts) < limit / 100).mean():.1f}% within {limit}%" for limit in (1, 3)),
            sep="; ",
        )


if __name__ == "__main__":
    main()
