"""A street of any length, and photos from a walk along it, for tests and benchmarks."""

from __future__ import annotations

import functools
from dataclasses import replace

import numpy as np

from setpiece.camera.view import View
from setpiece.core.values import Array

from .render import render
from .scenes import Builder, Scene, looking
from .shapes import BOX

BAY, STRIDE = 5.0, 0.5  # metres of each house, and between two photos
CAR = np.array([2.2, 1.0, 1.5])
CAR_COLOUR = np.array([0.9, 0.01, 0.8])
_IN_SIGHT = 4  # houses on each side of the camera
_NOISE = 1.5  # of 255


def street_view(number: int, width: int, height: int) -> View:
    """Hand-held, six metres from the houses, through a 28 mm lens."""
    rng = np.random.default_rng([2, number])
    eye = np.array([STRIDE * number, -6, 1.7]) + rng.normal(0, [0.08, 0.2, 0.15])
    target = np.array([STRIDE * number, 0, 1]) + rng.normal(0, [0.6, 0, 0.3])
    return looking(eye, target, width, height, 0.78 * width, rng.normal(0, 0.03))


@functools.lru_cache(4 * _IN_SIGHT)
def _house(bay: int) -> Builder:
    builder = Builder(rng := np.random.default_rng([3, bay + _IN_SIGHT]))
    builder.plainness, middle = 0.2, np.array([BAY * bay, 0, 0])
    builder.add(BOX, middle - [0, 2, 0.05], [BAY, 12, 0.1], builder.material(0, 4, 0.4))
    builder.wall(np.add(middle, [0, rng.uniform(0, 1), 0]), 0, BAY, rng.uniform(3, 6), builder.material(0, 4, 0.7), 8)
    for _ in range(5):
        builder.thing(middle + rng.uniform([-BAY / 2, -1.8, 0], [BAY / 2, 0, 0]), rng.uniform(0.5, 1.2))
    return builder


def street(view: View, car: Array | None = None) -> Scene:
    """What a view can see of the street, with a patterned car that stands on the point `car`."""
    whole, bay = Builder(np.random.default_rng(0)), round(view.centre[0] / BAY)
    for house in map(_house, range(bay - _IN_SIGHT, bay + _IN_SIGHT + 1)):
        whole.parts += [(v, f + whole.vertex_count, n, m + len(whole.materials)) for v, f, n, m in house.parts]
        whole.materials += house.materials
        whole.vertex_count += house.vertex_count
    if car is not None:
        whole.materials.append((0.25 * CAR_COLOUR, CAR_COLOUR, 4, 0.5, 1, 1, 0.2, 0))
        whole.add(BOX, car + CAR * [0, 0, 0.5], CAR, len(whole.materials) - 1)
    sun = looking(np.array([4e3, -8e3, 9e3]), np.zeros(3), 8, 8, 1)
    return whole.scene(sun, 0.55, np.array([[0.6, 0.7, 0.9]] * 3), (view,))


def photograph(scene: Scene, view: View, seed: int) -> Array:
    """8-bit pixels, each photo with an exposure and noise of its own."""
    rng, (light,) = np.random.default_rng([4, seed]), render(replace(scene, views=(view,)))
    noise = _NOISE * rng.standard_normal((view.height, view.width, 1), np.float32)
    return (np.sqrt(light * rng.uniform(0.8, 1.1)) * 255 + noise).clip(0, 255).astype(np.uint8)
