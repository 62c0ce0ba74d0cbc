"""Attributes of meshes and point clouds, as arrays."""

from __future__ import annotations

from typing import Literal, cast

import numpy as np
from bpy.types import FloatVectorAttribute, Mesh, Object, PointCloud

from ..formats.arrays import Float32s, Floats

Kind = Literal["FLOAT2", "FLOAT_VECTOR", "FLOAT4", "FLOAT_COLOR", "QUATERNION"]
_Filled = FloatVectorAttribute  # stands for every subclass of Attribute, which alone have `data`
_FIELDS = {
    "FLOAT2": ("vector", 2),
    "FLOAT_VECTOR": ("vector", 3),
    "FLOAT4": ("vector", 4),
    "FLOAT_COLOR": ("color", 4),
    "QUATERNION": ("value", 4),
}


def put(
    data: Mesh | PointCloud, name: str, kind: Kind, values: Floats, domain: Literal["POINT", "CORNER"] = "POINT"
) -> None:
    attribute = data.attributes.get(name) or data.attributes.new(name, kind, domain)
    attribute.data.foreach_set(_FIELDS[kind][0], np.ascontiguousarray(values, np.float32).ravel())


def get(obj: Object, name: str) -> Float32s:
    attribute = cast(_Filled, obj.data.attributes[name])
    field, width = _FIELDS[attribute.data_type]
    values = np.empty((len(attribute.data), width), np.float32)
    attribute.data.foreach_get(field, values.ravel())
    return values
