"""What the readers of splat files share: their refusals, their limit and their ways of packing numbers."""

from __future__ import annotations

import struct
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from ...backend.setpiece.errors import InputError
from .arrays import Float32s, Floats, Integers
from .harmonics import CONSTANT, COUNTS
from .splats import Splats

MOST_SPLATS = 50_000_000  # 12 GB at degree 3. A small compressed file can claim any number
STORED_COUNTS = (*COUNTS, 25)  # files hold harmonics up to degree 4, which Blender cannot draw


@contextmanager
def refusing(path: Path) -> Iterator[None]:
    """Around a reader, which raises ValueError with the rest of a sentence, and may meet any number at all."""
    try:
        with np.errstate(all="ignore"):
            yield
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error
    except ValueError as error:
        raise InputError(f"Cannot read splats from {path.name}: {error!s:.200}.") from error
    except struct.error as error:
        raise InputError(f"Cannot read splats from {path.name}: it is cut short.") from error
    except MemoryError as error:
        raise InputError(f"Cannot read splats from {path.name}: they do not fit in memory.") from error


def check_count(count: int) -> None:
    if count < 1:
        raise ValueError("it holds none")
    if count > MOST_SPLATS:
        raise ValueError(f"it holds more than {MOST_SPLATS:,}, or is damaged")


def sound(splats: Splats) -> Splats:
    """With unit rotations, opacities up to 1 and harmonics up to degree 3, less any whose numbers are not finite."""
    lengths = np.linalg.norm(splats.rotations, axis=1, keepdims=True)
    rotations, harmonics = splats.rotations / lengths, splats.harmonics[:, : COUNTS[-1]]
    splats = replace(splats, rotations=rotations, opacities=splats.opacities.clip(0, 1), harmonics=harmonics)
    parts = (*vars(splats).values(), lengths, lengths**-2)
    finite = np.isfinite(sum(np.einsum("ij->i", part.reshape(len(splats), -1)) for part in parts))
    if not finite.any():
        raise ValueError("none of them has finite numbers")
    return splats if finite.all() else splats[finite]


def shares(codes: Integers, most: ArrayLike) -> Float32s:
    """Whole numbers from 0 to `most`, as numbers from 0 to 1."""
    return codes.astype(np.float32) / np.asarray(most, np.float32)


def bit_fields(words: Integers, *widths: int) -> Integers:
    """(n, fields) from (n,) 32-bit words. The first field has the highest bits."""
    shifts, masks = 32 - np.cumsum(widths), 2 ** np.array(widths) - 1
    return words[:, None] >> shifts.astype(np.uint32) & masks.astype(np.uint32)


def from_smallest_three(others: Floats, largest: Integers) -> Float32s:
    """(n, 4) unit quaternions, from (n, 3) components times √2 and the place of the fourth, which is positive."""
    omitted = np.arange(4) == largest[:, None]
    quaternions = np.empty(omitted.shape, np.float32)
    quaternions[~omitted] = others.ravel() / 2**0.5
    quaternions[omitted] = np.sqrt(np.maximum(0, 1 - np.einsum("ij,ij->i", others, others) / 2))
    return quaternions


def constant_harmonic(colours: Floats) -> Floats:
    """(n, 1, 3) from (n, 3) sRGB."""
    return (colours[:, None] - 0.5) / CONSTANT
