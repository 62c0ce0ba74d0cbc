"""Rates a model on photos whose true cameras are known, to show that its weights and our code work together."""

from __future__ import annotations

import itertools
import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image
from scipy.spatial.transform import Rotation

from ..camera.view import View
from ..core.arrays import Float64, UInt8
from ..errors import InputError
from .interface import Geometer, Guess

_AUC_DEGREES = 30
_SHARE_OF_PUBLISHED = 0.8  # the published figure is a mean over other scenes, and a fault costs far more than this
_DEPTH_TOLERANCE, _LEAST_AGREEING = 0.05, 50  # occlusion and the picture's edge take some of the rest


@dataclass(frozen=True)
class Figure:
    label: str
    value: float
    least: float

    @property
    def passes(self) -> bool:
        return self.value >= self.least

    def __str__(self) -> str:
        return f"{self.label}: {self.value:.1f} ({'passes' if self.passes else 'FAILS'}; needs {self.least:.0f})"


def read_sample(sample: Path) -> tuple[list[UInt8], list[View]]:
    pictures, views = [], []
    try:
        for name, true in json.loads((sample / "truth.json").read_text(encoding="utf-8"))["cameras"].items():
            with Image.open(sample / "photos" / name) as photo:
                pictures.append(np.asarray(photo.convert("RGB")))
            lens = np.array([true[key] for key in ("fx", "fy", "cx", "cy")])
            views.append(View(true["width"], true["height"], lens, np.array(true["world_to_camera"])[:3]))
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise InputError(f"{sample} needs photos/ and truth.json, as in samples/courtyard ({error}).") from None
    if len(views) < 2:
        raise InputError(f"{sample} needs two or more cameras in its truth.json.")
    return pictures, views


def rate(geometer: Geometer, pictures: Sequence[UInt8], views: Sequence[View], published_auc: float) -> list[Figure]:
    """One pass without the true cameras rates the poses, and one with them rates the depth."""
    errors = _pair_errors([guess.view for guess in geometer.predict(pictures)], views)
    auc = 100 * np.clip(1 - errors / _AUC_DEGREES, 0, 1).mean()
    agreeing = 100 * np.mean([_agreement(*pair) for pair in itertools.pairwise(geometer.predict(pictures, views))])
    poses = f"median pose error {np.median(errors):.1f} degrees, AUC@{_AUC_DEGREES} (published {published_auc})"
    depth = f"percent of depth that the next photo confirms within {_DEPTH_TOLERANCE:.0%}"
    return [Figure(poses, auc, _SHARE_OF_PUBLISHED * published_auc), Figure(depth, float(agreeing), _LEAST_AGREEING)]


def _pair_errors(found: Sequence[View], true: Sequence[View]) -> Float64:
    """For each pair, the worse of its rotation's and its baseline's error, in degrees."""
    errors = list[Any]()
    for i, j in itertools.combinations(range(len(true)), 2):
        turns = [views[i].rotation @ views[j].rotation.T for views in (found, true)]
        a, b = (views[i].rotation @ (views[j].centre - views[i].centre) for views in (found, true))
        direction = np.arctan2(np.linalg.norm(np.cross(a, b)), a @ b) if a.any() else np.pi
        errors.append(max(Rotation.from_matrix(turns[0] @ turns[1].T).magnitude(), direction))
    return np.degrees(errors)


def _agreement(one: Guess, other: Guess) -> float:
    points = one.view.lift(one.depth).reshape(-1, 3)
    pixels, depth = other.view.project(points[other.view.shows(points)])
    there = other.depth[pixels[:, 1].astype(int), pixels[:, 0].astype(int)]
    return float(np.mean(np.abs(there / depth - 1) < _DEPTH_TOLERANCE)) if len(depth) else 0.0
