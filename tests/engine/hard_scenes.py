"""Rendered scenes that defeat plain matching, and a stand-in for a pretrained model that knows their truth."""

import contextlib
import itertools
from dataclasses import dataclass, replace
from unittest import mock

import cv2
import numpy as np
from PIL import Image
from scipy.spatial.transform import Rotation

from setpiece.camera.view import View, resize
from setpiece.core.raster import rasterise
from setpiece.pretrained import catalogue, loading
from setpiece.pretrained.interface import Guess
from setpiece.pretrained.similarity import Similarity, centres_of
from training.render import render
from training.scenes import Builder, looking
from training.shapes import BOX

SIZE, FOCAL = (640, 480), 520.0


def _room(builder, half, fittings, plain):
    paint = builder.material(1, 2, 0.7)
    builder.add(BOX, [0, 0, -0.05], [12, 12, 0.1], builder.material(plain, 2, 0.3))
    builder.add(BOX, [0, 0, 2.7], [12, 12, 0.1], builder.material(1, 2, 0.8))
    for side, outward in enumerate(np.array([[0, 1], [1, 0], [0, -1], [-1, 0]])):
        builder.wall(np.append(outward * half, 0), side * np.pi / 2, 2 * half[side % 2], 2.7, paint, fittings)


def _ring(chance, count, sweep):
    turns = chance.uniform(0, 7) + np.radians(sweep) * (np.arange(count) + chance.normal(0, 0.1, count)) / count
    return np.column_stack([np.cos(turns), np.sin(turns), np.zeros(count)])


def _finished(builder, eyes, targets, lamp, size=SIZE):
    focal, rolls = FOCAL * size[0] / SIZE[0], builder.rng.normal(0, 0.03, len(eyes))
    views = tuple(looking(*pair, *size, focal, roll) for *pair, roll in zip(eyes, targets, rolls, strict=True))
    return builder.scene(looking(np.array(lamp), np.zeros(3), 384, 384, 110), 0.6, np.full((3, 3), 0.8), views)


def bare_room(seed, count=10, sweep=360):
    """Plain walls and a few plain things, photographed across the room from all round."""
    builder = Builder(chance := np.random.default_rng([11, seed]))
    material = builder.material
    builder.material = lambda plain=None, size=1.0, brightness=None: material(1, size, brightness)
    _room(builder, half := chance.uniform(2.2, 3, 2), 3, 1)
    for side in _ring(chance, 5, 360):
        builder.thing(side * [*half, 0] * 0.85, chance.uniform(0.5, 0.9))
    ring = _ring(chance, count, sweep) * [*half, 0]
    eyes, targets = (ring * reach + chance.normal([0, 0, up], 0.12, ring.shape) for reach, up in ((-0.5, 1.5), (1, 1)))
    return _finished(builder, eyes, targets, [0.3, -0.2, 2.5])


def wide_ring(seed, count=6, sweep=360):
    """Things on a patterned floor, photographed from all round, 60 degrees apart."""
    builder = Builder(chance := np.random.default_rng([12, seed]))
    builder.plainness = 0.3
    _room(builder, np.array([4.5, 4.5]), 4, 0.5)
    for _ in range(9):
        builder.thing(np.append(chance.normal(0, 0.7, 2), 0), chance.uniform(0.4, 1))
    ring = _ring(chance, count, sweep) * chance.uniform(3, 3.8, (count, 1))
    eyes, targets = ring + chance.normal([0, 0, 1.6], 0.2, ring.shape), chance.normal([0, 0, 0.4], 0.15, ring.shape)
    return _finished(builder, eyes, targets, [0.8, -0.6, 2.5])


def long_street(seed, count=100, size=(480, 360)):
    """A walk along a row of fronts that never comes back."""
    builder = Builder(chance := np.random.default_rng([13, seed]))
    builder.add(BOX, [0, 0, -0.05], [4 * count, 40, 0.1], builder.material(0, 4, 0.4))
    for along in np.arange(-8, count + 8, 4.0):
        middle = np.array([along, chance.uniform(4.5, 5.5), 0])
        builder.wall(middle, chance.normal(0, 0.1), 4.4, 5, builder.material(0.5, 3, chance.uniform(0.3, 0.9)), 5)
        builder.thing(middle + chance.normal([0, -1.5, 0], [1, 0.3, 0]), chance.uniform(0.6, 1.4))
    eyes = chance.normal([0, 0, 1.6], 0.15, (count, 3)) + np.outer(np.arange(count), [1, 0, 0])
    return _finished(builder, eyes, eyes + chance.normal([0, 5, -0.6], 0.3, eyes.shape), [9, -30, 30], size)


def photograph(scene, folder, prefix=""):
    """Writes a JPEG for each view, with noise and a changing exposure, and returns their paths."""
    chance, paths = np.random.default_rng(0), []
    folder.mkdir(parents=True, exist_ok=True)
    for number, view in enumerate(scene.views):
        (light,) = render(replace(scene, views=(view,)))
        light *= np.float32(chance.uniform(0.6, 0.9) / np.quantile(light[::8, ::8], 0.98))
        pixels = 255 * light.clip(0) ** (1 / 2.2) + 1.5 * chance.standard_normal(light.shape, np.float32)
        paths.append(folder / f"{prefix}{number:03}.jpg")
        Image.fromarray(pixels.clip(0, 255).astype(np.uint8)).save(paths[-1], quality=92)
    return paths


def true_depth(scene, view):
    """Infinite for the sky."""
    with np.errstate(divide="ignore"):
        return 1 / rasterise(scene.vertices, scene.faces, view)[0]


@dataclass
class Truth:
    """What a picture shows, and where the double says that it was taken."""

    path: object
    scene: object
    view: View


def truths(scene, paths):
    return [Truth(path, scene, view) for path, view in zip(paths, scene.views, strict=True)]


class Double:
    """True geometry, spoiled anew for each photo of each call, in a frame and a scale of the call's own.

    A camera is turned by 3 degrees, and moved by as much as seen from its subject. The focal length is 5% off. Depth
    is warped smoothly by 5%, and its edges are blurred.
    """

    def __init__(self, known, seed=0):
        self.truths, self.chance, self.calls = known, np.random.default_rng(seed), []
        self.sketches = np.array([self._sketch(np.asarray(Image.open(truth.path))) for truth in known])

    def bytes_for(self, count):
        return count * 10**6

    def predict(self, pictures, known=None):
        self.calls.append((len(pictures), known is not None))
        shown = [self.truths[np.abs(self.sketches - self._sketch(one)).sum(1).argmin()] for one in pictures]
        chance = self.chance
        frame = Similarity(np.exp(chance.normal()), Rotation.random(None, chance).as_matrix(), chance.normal(0, 5, 3))
        guesses = [self._spoiled(truth, frame) for truth in shown]
        if known is None:
            return guesses
        given, true = (np.std([view.centre for view in views], 0) for views in (known, [t.view for t in shown]))
        scale = np.float32(np.linalg.norm(given) / np.linalg.norm(true) / frame.scale)
        return [
            Guess(view.resized(*guess.depth.shape[::-1]), guess.depth * scale, guess.confidence)
            for guess, view in zip(guesses, known, strict=True)
        ]

    @staticmethod
    def _sketch(pixels):
        return resize(pixels, 16, 12).astype(float).ravel()

    def _spoiled(self, truth, frame):
        chance, shrink = self.chance, 504 / max(truth.view.width, truth.view.height)
        view = truth.view.resized(*(round(side * shrink / 14) * 14 for side in (truth.view.width, truth.view.height)))
        depth = true_depth(truth.scene, view)
        solid = np.isfinite(depth)
        distance = np.median(depth[solid])
        warp = cv2.resize(chance.normal(size=(3, 4)), depth.shape[::-1], interpolation=cv2.INTER_CUBIC)
        level = cv2.GaussianBlur(np.log(depth.clip(max=30 * distance)), (0, 0), 0.8)
        depth = frame.scale * np.exp(level + 0.05 * warp / np.sqrt(np.mean(warp**2)))
        axis, away = (np.radians(3) * one / np.linalg.norm(one) for one in chance.normal(size=(2, 3)))
        rotation = Rotation.from_rotvec(axis).as_matrix() @ view.rotation
        pose = frame.moved(np.column_stack([rotation, -rotation @ (view.centre + away * distance)]))
        lens = view.lens * np.repeat([1 + chance.choice([-0.05, 0.05]), 1], 2)
        confidence = np.where(solid, 0.8, 0.02).astype(np.float32)
        return Guess(View(view.width, view.height, lens, pose), depth.astype(np.float32), confidence)


@contextlib.contextmanager
def installed(model):
    """Jobs in this process take `model` for an installed one."""
    with mock.patch.object(catalogue.Model, "installed", True), mock.patch.object(loading, "load", lambda *_: model):
        yield model


def poses_of(result, scene):
    """Those of a result's cameras, whose photos `photograph` wrote, and the true ones."""
    true = [scene.views[int(camera.name[-7:-4])].world_to_camera for camera in result.cameras]
    return np.array([camera.world_to_camera for camera in result.cameras]), np.array(true)


def pair_errors(poses, true):
    """Degrees for each pair of cameras: the worse of the turn between them and the direction from one to the other."""

    def relative(of):
        first, second = np.array(list(itertools.combinations(of, 2))).swapaxes(0, 1)
        steps = np.einsum("nij,nj->ni", first[..., :3], centres_of(second) - centres_of(first))
        turns = Rotation.from_matrix(first[..., :3] @ second[..., :3].swapaxes(1, 2))
        return turns, steps / np.linalg.norm(steps, axis=1, keepdims=True)

    (turns, steps), (true_turns, true_steps) = relative(poses), relative(true)
    apart = 2 * np.arcsin(np.linalg.norm(steps - true_steps, axis=1) / 2)
    return np.degrees(np.maximum((turns * true_turns.inv()).magnitude(), apart))


def drift(poses, true):
    """The worst camera's distance from its true place over the path's span, with the first ten laid on theirs."""
    turn = Rotation.from_matrix(true[:10, :, :3].swapaxes(1, 2) @ poses[:10, :, :3]).mean()
    ours, theirs = (centres - centres[:10].mean(0) for centres in (turn.apply(centres_of(poses)), centres_of(true)))
    scale = np.linalg.norm(theirs[:10]) / np.linalg.norm(ours[:10])
    return np.linalg.norm(scale * ours - theirs, axis=1).max() / np.linalg.norm(np.ptp(theirs, axis=0))
