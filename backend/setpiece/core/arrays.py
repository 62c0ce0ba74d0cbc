"""Arrays by their dtype. A comment or a docstring gives the shape. NumPy only."""

from __future__ import annotations

from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

Bools = NDArray[np.bool_]
Int8 = NDArray[np.int8]
Int16 = NDArray[np.int16]
Int32 = NDArray[np.int32]
Int64 = NDArray[np.int64]
UInt8 = NDArray[np.uint8]
UInt16 = NDArray[np.uint16]
Float16 = NDArray[np.float16]
Float32 = NDArray[np.float32]
Float64 = NDArray[np.float64]
Ints = NDArray[np.integer[Any]]  # of any width
Floats = NDArray[np.floating[Any]]
Numbers = NDArray[Any]  # of any dtype, where one function serves several
Records = NDArray[Any]  # with named fields

Vectors = TypeVar("Vectors", bound=NDArray[Any])


def unit(vectors: Vectors) -> Vectors:
    """Along the last axis. A zero vector stays zero."""
    return vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-20)
