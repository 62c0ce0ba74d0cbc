"""Seeded grey patterns, each with a chain of blurred copies for distant surfaces."""

from __future__ import annotations

import functools

import cv2
import numpy as np
from numpy.random import Generator

from setpiece.core.arrays import Floats

SIDE, BLURS, COUNT = 256, 6, 160


def clouds(rng: Generator, roughness: float | None = None) -> Floats:
    """Tiling noise from 0 to 1 with a power-law spectrum, sometimes drawn out like wood or fabric."""
    across, down = np.meshgrid(np.fft.rfftfreq(SIDE) * rng.choice([1, 1, 1, 4, 15]), np.fft.fftfreq(SIDE))
    falloff = (np.hypot(across, down) + 1 / SIDE) ** -(roughness or rng.uniform(0.4, 1.7))
    noise = np.fft.irfft2(np.fft.rfft2(rng.normal(size=(SIDE, SIDE))) * falloff)
    return ((noise - noise.mean()) / (5 * noise.std()) + 0.5).clip(0, 1)


def stains(rng: Generator) -> Floats:
    return ((clouds(rng, rng.uniform(1.3, 2.2)) - rng.uniform(0.4, 0.75)) * rng.uniform(4, 30)).clip(0, 1)


def leaves(rng: Generator) -> Floats:
    """Overlapping shapes of all sizes, whose statistics are close to those of photos."""
    image = np.full((SIDE, SIDE), rng.integers(256), np.uint8)
    for _ in range(int(2 ** rng.uniform(3, 10))):
        corner, size = rng.integers(0, SIDE, 2), (2 / rng.uniform(0.03, 1) * rng.uniform(0.5, 2, 2)).astype(int)
        if rng.random() < 0.5:
            cv2.rectangle(image, corner.tolist(), (corner + 2 * size).tolist(), [int(rng.integers(256))], -1)
        else:
            turn = rng.uniform(0, 180)
            cv2.ellipse(image, corner.tolist(), size.tolist(), turn, 0, 360, [int(rng.integers(256))], -1, cv2.LINE_AA)
    return image / 255


def bricks(rng: Generator) -> Floats:
    """Bricks, tiles, planks or stripes: the repeats that mislead matching."""
    height, width = 2 ** rng.integers(3, 7), 2 ** rng.integers(4, 9)
    y, x = np.mgrid[:SIDE, :SIDE]
    x = (x + y // height * width // 2 * rng.integers(2)) % SIDE
    shades = 0.7 + rng.uniform(0, 0.3) * rng.uniform(-1, 1, (SIDE, SIDE))[y // height, x // width]
    joint = rng.integers(1, 5)
    return np.where((y % height < joint) | (x % width < joint), 0.1, shades)


def lettering(rng: Generator) -> Floats:
    image = np.zeros((SIDE, SIDE), np.uint8)
    for _ in range(rng.integers(2, 16)):
        word = "".join(map(chr, rng.integers(48, 122, 12)))
        place = rng.integers(-30, SIDE, 2).tolist()
        cv2.putText(image, word, place, int(rng.integers(5)), rng.uniform(0.3, 1.5), [255], int(rng.integers(1, 4)))
    return image / 255


@functools.cache
def bank() -> Floats:
    """(COUNT * BLURS, SIDE, SIDE) uint8. Each copy is blurred twice as far as the last; pattern 0 is smooth."""
    rng = np.random.default_rng(0)
    makers = [clouds, clouds, clouds, leaves, leaves, stains, bricks, lettering]
    patterns = [clouds(rng, 2.2), *(makers[index % len(makers)](rng) for index in range(COUNT - 1))]
    frequency = np.hypot(*np.meshgrid(np.fft.rfftfreq(SIDE), np.fft.fftfreq(SIDE)))
    blurs = np.exp(-2 * (np.pi * frequency * 0.35 * 2.0 ** np.arange(BLURS)[:, None, None]) ** 2)
    return np.concatenate(
        [(np.fft.irfft2(np.fft.rfft2(p) * blurs).clip(0, 1) * 255).astype(np.uint8) for p in patterns]
    )
