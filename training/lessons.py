"""Stereo sets with their sweeps and their truth. Making one costs more than learning from it, so each is kept for
several passes, well apart, and varied for each.
"""

from __future__ import annotations

import pickle
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from numpy.random import Generator

from setpiece.camera.view import Picture, View
from setpiece.core.arrays import Float16, Float32, Numbers
from setpiece.core.raster import rasterise
from setpiece.predict import semiglobal
from setpiece.predict.network import Sweep
from setpiece.predict.stereo import Level

from .examples import make_stereo, usable_scene
from .render import render, true_normals
from .scenes import VIEWS, Scene

SHARES = {"walks": 0.36, "props": 0.34, "stairs": 0.12, "woods": 0.06, "furniture": 0.12}
PER_SCENE = 3  # lessons, each with another reference photo
USES, APART = 6, 40  # passes over each lesson, and the new lessons between two of them


def _mirrored(image: Numbers) -> Numbers:
    return np.ascontiguousarray(image[:, ::-1])


@dataclass(frozen=True)
class Sheet:
    """A level with its truth."""

    level: Level
    disparity: Float32  # (h, w) float32, 0 for the background
    normal: Float16  # (h, w, 3) float16

    @staticmethod
    def of(scene: Scene, level: Level) -> Sheet:
        inverse_depth, index = rasterise(scene.vertices, scene.faces, level.picture.view)
        normal = true_normals(scene, level.picture.view, index).astype(np.float16)
        return Sheet(level, inverse_depth * np.float32(level.unit), normal)

    def cropped(self, left: int, top: int, side: int) -> Sheet:
        window, level = np.s_[top : top + side, left : left + side], self.level
        warps, view = level.warps.copy(), level.picture.view
        warps[:, :, 2] += left * warps[:, :, 0] + top * warps[:, :, 1]
        view = View(side, side, view.lens - [0, 0, left, top], view.world_to_camera)
        picture, grey = Picture(view, level.picture.pixels[window]), np.ascontiguousarray(level.grey[window])
        level = replace(level, picture=picture, grey=grey, warps=warps)
        return Sheet(level, self.disparity[window], self.normal[window])

    def mirrored(self) -> Sheet:
        """Left for right. The sources stay as they are, since the warps lead to them."""
        level = self.level
        warps, view = level.warps.copy(), level.picture.view
        warps[:, :, 2] += view.width * warps[:, :, 0]
        warps[:, :, 0] *= -1
        view = replace(view, lens=view.lens * [1, 1, -1, 1] + [0, 0, view.width, 0])
        picture, normal = Picture(view, level.picture.pixels[:, ::-1]), _mirrored(self.normal)
        np.negative(normal[..., 0], normal[..., 0])
        level = replace(level, picture=picture, grey=_mirrored(level.grey), warps=warps)
        return Sheet(level, _mirrored(self.disparity), normal)


@dataclass(frozen=True)
class Lesson:
    sweeps: tuple[Sweep, Sweep]  # at half the base size and at the base size
    half: Float32  # the true disparity at half the base size
    base: Sheet
    doubled: Sheet

    def varied(self, rng: Generator) -> Lesson:
        if rng.random() < 0.5:
            return self
        coarse, fine = ((_mirrored(disparity), _mirrored(cues)) for disparity, cues in self.sweeps)
        return Lesson((coarse, fine), _mirrored(self.half), self.base.mirrored(), self.doubled.mirrored())


def make_lessons(number: int) -> list[Lesson]:
    """Those of one scene. The same number gives the same lessons."""
    rng = np.random.default_rng([2, number])
    kind = str(rng.choice(list(SHARES), p=list(SHARES.values())))
    scene, lessons = usable_scene(kind, number), []
    images = render(scene)
    # A walk is often a rough video. The rest are photos, of which the middle ones have sources on each side.
    for reference in rng.permutation(VIEWS)[:PER_SCENE] if kind == "walks" else (1, 2, rng.choice([0, 3, 3, 4])):
        stereo = make_stereo(rng, scene, images, reference, rng.random() ** (1.2 if kind == "walks" else 2.2))
        half, base, doubled = (Sheet.of(scene, stereo.level(zoom)) for zoom in (0.5, 1, 2))
        sweeps = semiglobal.sweep(half.level), semiglobal.sweep(base.level)
        lessons.append(Lesson(sweeps, half.disparity, base, doubled))
    return lessons


def lesson_for(turn: int, folder: Path) -> Lesson:
    """The lesson of the pass with this number. `folder` keeps the lessons that will come up again."""
    oldest, uses_left = divmod(turn, USES)
    scene, which = divmod(oldest + uses_left * APART, PER_SCENE)
    paths = [folder / f"{scene}-{index}.pickle" for index in range(PER_SCENE)]
    if not paths[which].exists():
        folder.mkdir(exist_ok=True)
        for path, lesson in zip(paths, make_lessons(scene), strict=True):
            path.with_suffix(".part").write_bytes(pickle.dumps(lesson, 5))
            path.with_suffix(".part").replace(path)
    lesson = pickle.loads(paths[which].read_bytes())
    if not uses_left:
        paths[which].unlink()
    return lesson
