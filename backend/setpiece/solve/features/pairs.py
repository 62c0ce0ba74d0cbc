"""Which photos are worth matching."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

import numpy as np

from ...core.arrays import Bools, Float32, Int64, unit
from ...core.threads import each
from .detect import Features
from .sift import DESCRIPTOR_LENGTH

Pair = tuple[int, int]  # the lower index first

_WORDS = 64
_TRAINING_FEATURES = 8000


def sample_descriptors(features: Sequence[Features]) -> Float32:
    step = 1 + sum(len(one.xy) for one in features) // _TRAINING_FEATURES
    return np.concatenate([one.descriptors[::step] for one in features]).astype(np.float32)


def rank_partners(features: Sequence[Features], sample: Float32, is_frame: Bools) -> Int64:
    """(n, n - 1): for each photo the others, its two neighbours in order first and then the most alike.

    A shot's frames are all more like each other than like any set photo, so the two kinds take turns.
    """
    words = _vocabulary(sample)
    summaries = np.array(list(each(lambda one: _summary(one, words), features)))
    likeness = summaries @ summaries.T
    steps = np.abs(np.subtract.outer(*[np.arange(len(features))] * 2))
    likeness[steps == 1] += 2
    likeness[steps == 0] = -np.inf
    order = np.argsort(-likeness, axis=1, kind="stable")[:, :-1]
    kin = is_frame[order] == is_frame[:, None]
    turns = np.where(kin, kin.cumsum(axis=1), (~kin).cumsum(axis=1) + 0.5)
    return np.take_along_axis(order, turns.argsort(axis=1, kind="stable"), axis=1)


def pairs_of(photos: Iterable[int], partners: Int64) -> set[Pair]:
    return {(min(photo, other), max(photo, other)) for photo in map(int, photos) for other in partners[photo].tolist()}


def _vocabulary(sample: Float32) -> Float32:
    """Unit vectors, from a few rounds of k-means over these photos' own descriptors."""
    words = unit(np.vstack([np.ones((1, 128), np.float32), sample[:: 1 + len(sample) // _WORDS]]))
    for _ in range(4):
        words = unit(_members(sample, words) @ sample)
    return words


def _summary(features: Features, words: Float32) -> Float32:
    """VLAD: how the descriptors nearest to each word differ from it."""
    descriptors = features.descriptors.astype(np.float32) / DESCRIPTOR_LENGTH
    sums = _members(descriptors, words) @ descriptors
    return unit(unit(sums - (sums * words).sum(axis=1, keepdims=True) * words).ravel())


def _members(descriptors: Float32, words: Float32) -> Float32:
    return (np.argmax(descriptors @ words.T, axis=1) == np.arange(len(words))[:, None]).astype(np.float32)
