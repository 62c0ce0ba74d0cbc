"""What the solver's process can be asked. A request's type says which solver answers it."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

from ..core import store
from ..core.values import Photo, Solution
from ..pretrained.proposals import GuidedRequest, Proposal
from ..solve.shot.request import ShotRequest

SOLUTION_FILE = "solve.npz"


@dataclass(frozen=True)
class PhotosRequest:
    photos: tuple[Photo, ...]
    cameras: Path | None
    marker_size: float = 0.0  # metres


@dataclass(frozen=True)
class SingleRequest:
    photo: Photo
    proposal: Proposal | None


Request = PhotosRequest | SingleRequest | GuidedRequest | ShotRequest


def load_solution(folder: Path) -> Solution:
    return store.load(Solution, folder / SOLUTION_FILE)
