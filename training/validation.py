"""Rate weights on rendered scenes that training never meets, in the middle of the frame, where the subject is."""

from __future__ import annotations

import argparse
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch

from setpiece.core.arrays import Float64
from setpiece.predict.gaussians import normals
from setpiece.predict.layers import slopes
from setpiece.predict.network import Network
from setpiece.predict.stereo import WIDEST_STEP, Stereo

from .examples import make_stereo, usable_scene
from .lessons import Sheet
from .render import render

SCENES = {"props": 20, "stairs": 10, "woods": 5, "furniture": 8, "walks": 12}
FIRST = 10**9  # scene numbers that training does not reach
COLUMNS = "within 2 px", "within 6 px", "kept", "kept within 6 px", "normal", "depth's normal"


def held_out(kind: str, number: int) -> tuple[Stereo, Sheet]:
    """Twice as large as in training, which is about a depth map's size at `standard`."""
    rng, scene = np.random.default_rng([5, number]), usable_scene(kind, FIRST + number)
    scene = replace(scene, views=tuple(view.resized(2 * view.width, 2 * view.height) for view in scene.views))
    stereo, zoom = make_stereo(rng, scene, render(scene), 2, 0.3 * rng.random()), 2
    if stereo.sweep.step > 1.1 * WIDEST_STEP:
        stereo, zoom = replace(stereo, base=stereo.base.resized(stereo.base.width // 2, stereo.base.height // 2)), 4
    return stereo, Sheet.of(scene, stereo.level(zoom))


@torch.inference_mode()
def rate(network: Network, stereo: Stereo, sheet: Sheet) -> Float64:
    """The COLUMNS. Depth errors are in a pixel's width on the subject; angles, in degrees, where those are under 6."""
    view = sheet.level.picture.view
    detail = network(stereo, round(np.log2(view.width / stereo.base.width)))[1]
    middle = np.zeros(sheet.disparity.shape, bool)
    middle[view.height // 5 : -view.height // 5, view.width // 4 : -view.width // 4] = True
    middle &= sheet.disparity > 0
    error = np.abs(sheet.disparity / detail.disparity[0, 0].numpy().clip(1e-3) - 1)[middle] * view.focal
    kept, near = ((detail.opacity > 0) & (detail.background < 0))[0, 0].numpy()[middle], error < 6
    angles = [
        np.degrees(np.arccos((found[0].permute(1, 2, 0).numpy() * sheet.normal).sum(2)[middle].clip(-1, 1)))
        for found in (detail.normal, normals(view, detail.disparity, slopes(detail.disparity)))
    ]
    sums = [100 * (error < 2).sum(), 100 * near.sum(), 100 * kept.sum(), 100 * near[kept].sum()]
    counts = [error.size, error.size, error.size, kept.sum(), near.sum(), near.sum()]
    return np.array([[*sums, *(angle[near].sum() for angle in angles)], counts]) / max(error.size, 1)


def main() -> None:
    parser = argparse.ArgumentParser("python -m training.validation", description=__doc__)
    parser.add_argument("weights", type=Path, nargs="+")
    networks = {path: Network.load(path) for path in parser.parse_args().weights}
    print(*COLUMNS, sep="; ")
    for kind, count in SCENES.items():
        cases = [held_out(kind, number) for number in range(count)]
        for path, network in networks.items():
            sums, counts = np.sum([rate(network, *case) for case in cases], 0)
            print(f"{kind:10}", *(f"{figure:5.1f}" for figure in sums / counts), path)


if __name__ == "__main__":
    main()
