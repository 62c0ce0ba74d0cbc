"""Attributes of meshes and point clouds, as arrays."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..formats.splats import Array

_FIELDS = {
    "FLOAT2": ("vector", 2),
    "FLOAT_VECTOR": ("vector", 3),
    "FLOAT4": ("vector", 4),
    "FLOAT_COLOR": ("color", 4),
    "QUATERNION": ("value", 4),
}


def put(data: Any, name: str, kind: str, values: Array, domain: str = "POINT") -> None:
    attribute = data.attributes.get(name) or data.attributes.new(name, kind, domain)
    attribute.data.foreach_set(_FIELDS[kind][0], np.ascontiguousarray(values, np.float32).ravel())


def get(data: Any, name: str) -> Array:
    attribute = data.attributes[name]
    field, width = _FIELDS[attribute.data_type]
    values = np.empty((len(attribute.data), width), np.float32)
    attribute.data.foreach_get(field, values.ravel())
    return values
