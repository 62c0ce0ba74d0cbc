"""What the engine asks of a pretrained model. A new model is a class with these members."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

from ..camera.view import View
from ..core.arrays import Float32, UInt8


@dataclass(frozen=True)
class Guess:
    """One photo's camera and depth. The guesses of one call share a frame and a scale."""

    view: View  # covers the whole picture, at the size of `depth`
    depth: Float32  # (h, w) float32 along the camera's axis; NaN where the model did not look
    confidence: Float32  # (h, w) float32 from 0 to 1


class Geometer(Protocol):
    def bytes_for(self, count: int) -> int:
        """The memory that a call with so many pictures takes, on the model's device."""

    def predict(self, pictures: Sequence[UInt8], known: Sequence[View] | None = None) -> list[Guess]:
        """From upright (h, w, 3) uint8 sRGB pictures of any sizes. With `known` cameras, depth is in their frame."""
