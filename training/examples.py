"""Training examples: rendered scenes, spoiled the way that real photos and real camera solves are."""

from __future__ import annotations

import functools
from dataclasses import dataclass, replace

import cv2
import numpy as np
from numpy.random import Generator
from scipy.spatial.transform import Rotation

from setpiece.camera.view import Picture, View
from setpiece.core.raster import rasterise
from setpiece.core.values import Array
from setpiece.predict.stereo import Stereo

from .render import render
from .scenes import VIEWS, Scene, make_scene, spread

SCENES_AT_ONCE, USES = 24, 4  # a scene costs as much as a step, so each serves several examples, well apart


@dataclass(frozen=True)
class Example:
    scene: Scene
    stereo: Stereo


def _usable(scene: Scene) -> bool:
    """No camera is inside something or stares at nothing."""
    for view in scene.views:
        inverse_depth = rasterise(scene.vertices, scene.faces, view.resized(24, 24))[0]
        if (inverse_depth > 0).mean() < 0.08 or np.quantile(inverse_depth, 0.9) > 1 / 0.7:
            return False
    return True


@functools.lru_cache(SCENES_AT_ONCE)
def _rendered(number: int) -> tuple[Scene, list[Array]]:
    scene = next(filter(_usable, (make_scene(1000 * number + attempt) for attempt in range(1000))))
    return scene, render(scene)


def _photograph(rng: Generator, light: Array, exposure: float, black: float, roughness: float) -> Array:
    """8-bit pixels from linear light. `roughness` runs from 0 for a studio to 1 for a dim hand-held video.

    Many cameras crush the shadows: all below `black` is lost.
    """
    height, width = light.shape[:2]
    radius = np.add.outer(np.linspace(-1, 1, height) ** 2, np.linspace(-1, 1, width) ** 2).astype(np.float32)
    gain = exposure * np.exp(rng.normal(0, 0.45 * roughness) + rng.normal(0, 0.06 * roughness, 3))
    image = cv2.transform(light, np.diag(gain)) * (1 - rng.uniform(0, 0.2) * roughness * radius)[..., None]
    if rng.random() < 0.5 * roughness:
        streak, reach = np.zeros((9, 9), np.float32), rng.normal(0, 1.5, 2).clip(-4, 4)
        cv2.line(streak, np.round(4 - reach).astype(int).tolist(), np.round(4 + reach).astype(int).tolist(), [1])
        image = cv2.filter2D(image, -1, (streak + streak[::-1, ::-1]) / (2 * streak.sum()))
    image = cv2.pow(np.maximum(image, 0), 1 / rng.normal(2.2, 0.12 * roughness))
    image = (image - black) / (1 - black)
    noise = rng.standard_normal((height, width, 1), np.float32) * (0.001 + 0.012 * roughness * rng.random())
    image = cv2.GaussianBlur(image + noise, (0, 0), 0.3 + 0.6 * roughness * rng.random())
    pixels = cv2.convertScaleAbs(np.maximum(image, 0), alpha=255)
    if rng.random() < 0.7:
        quality = [cv2.IMWRITE_JPEG_QUALITY, int(rng.uniform(98 - 20 * roughness, 99))]
        pixels = np.asarray(cv2.imdecode(cv2.imencode(".jpg", pixels, quality)[1], cv2.IMREAD_COLOR))
    return pixels


def _misplaced(rng: Generator, view: View, pixels: float) -> View:
    turn = Rotation.from_rotvec(rng.normal(0, pixels / view.focal, 3)).as_matrix()
    skew = 1 + rng.normal(0, pixels / view.width, 4) * [2, 2, 0, 0]  # as a rolling shutter squeezes a frame
    return replace(view, lens=view.lens * skew, world_to_camera=turn @ view.world_to_camera)


def make_example(number: int) -> Example:
    """The same number gives the same example."""
    rng = np.random.default_rng([2, number])
    scene, images = _rendered(number // (SCENES_AT_ONCE * USES) * SCENES_AT_ONCE + number % SCENES_AT_ONCE)
    reference, *others = rng.permutation(VIEWS)[: 1 + rng.choice([1, 2, 3, 4], p=[0.2, 0.15, 0.25, 0.4])]
    view, roughness = scene.views[reference], rng.random() ** 1.3
    inverse_depth = rasterise(scene.vertices, scene.faces, small := view.resized(view.width // 8, view.height // 8))[0]
    exposure = spread(rng, 0.5, 1.1) / max(np.quantile(images[reference][4::8, 4::8][inverse_depth > 0], 0.95), 0.05)
    error, black = 1.0 * roughness * rng.random() ** 2, max(0, rng.uniform(-0.1, 0.16))
    sources = tuple(
        Picture(_misplaced(rng, scene.views[i], error), _photograph(rng, images[i], exposure, black, roughness))
        for i in others
    )
    picture = Picture(view, _photograph(rng, images[reference], exposure, black, roughness))
    ties = rng.choice(small.lift(1 / inverse_depth.clip(1e-9))[inverse_depth > 0], int(spread(rng, 20, 400)))
    return Example(scene, Stereo(picture, sources, view.resized(view.width // 2, view.height // 2), ties))
