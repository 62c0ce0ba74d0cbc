"""The add-on's kinds of array. A comment or a docstring gives each one's shape."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Float32s = NDArray[np.float32]
Float64s = NDArray[np.float64]
Floats = NDArray[np.floating[Any]]  # of either width: Blender's data has 32 bits, and matrices have 64
Bytes = NDArray[np.uint8]
Integers = NDArray[np.integer[Any]]
Flags = NDArray[np.bool_]
Records = NDArray[np.void]  # with named fields


def fields_of(records: Records) -> dict[str, NDArray[Any]]:
    """Each field has a dtype of its own."""
    return {name: records[name] for name in records.dtype.names or ()}
