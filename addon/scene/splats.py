"""Splats as Blender objects: native from 5.3, and before that loose vertices with the same attributes."""

from __future__ import annotations

import bpy
import numpy as np
from bpy.types import Mesh, Object, PointCloud, Scene

from ..formats.harmonics import COUNTS
from ..formats.splats import Splats
from . import attributes
from .footprints import BASE, ROTATION, SCALE
from .native_nodes import footprint_group
from .nodes import add_modifier
from .splat_nodes import harmonic_name, quad_group

NATIVE = bpy.app.version >= (5, 3, 0)
# Cycles spends one transparent bounce on each quad that a ray crosses. Below these it shows black or noise.
CYCLES_NEEDS = {"transparent_max_bounces": ("max", 256), "min_transparent_bounces": ("min", 64)}


def splat_object(splats: Splats, name: str) -> Object:
    data: Mesh | PointCloud
    if NATIVE:
        data = bpy.data.pointclouds.new(name)
        data.resize(len(splats))
        data.type = "GAUSSIAN_SPLAT"
    else:
        data = bpy.data.meshes.new(name)
        data.vertices.add(len(splats))
    attributes.put(data, "position", "FLOAT_VECTOR", splats.positions)
    attributes.put(data, SCALE, "FLOAT_VECTOR", splats.scales)
    attributes.put(data, ROTATION, "QUATERNION", splats.rotations)
    base = np.column_stack([splats.harmonics[:, 0], splats.opacities])
    attributes.put(data, BASE, "FLOAT4" if NATIVE else "FLOAT_COLOR", base)
    for index in range(1, splats.harmonics.shape[1]):
        attributes.put(data, harmonic_name(index), "FLOAT_VECTOR", splats.harmonics[:, index])
    obj = bpy.data.objects.new(name, data)
    obj.visible_shadow = False  # the photos hold their own shadows, and a shell would shut out the sun
    add_modifier(obj, "Splats", footprint_group() if NATIVE else quad_group(splats.degree))
    return obj


def holds_splats(obj: Object) -> bool:
    return obj.type in ("MESH", "POINTCLOUD") and all(name in obj.data.attributes for name in (SCALE, ROTATION, BASE))


def read_splats(obj: Object) -> Splats:
    """What is left of the object's splats after the user's edits, in its own space."""
    data, base = obj.data, attributes.get(obj, BASE)
    count = max(count for count in COUNTS if count == 1 or harmonic_name(count - 1) in data.attributes)
    harmonics = [base[:, :3], *(attributes.get(obj, harmonic_name(index)) for index in range(1, count))]
    positions, scales, rotations = (attributes.get(obj, name) for name in ("position", SCALE, ROTATION))
    return Splats(positions, scales, rotations, base[:, 3], np.stack(harmonics, axis=1))


def prepare_to_render(scene: Scene) -> list[str]:
    """Raise the settings that quads need, and say which."""
    if NATIVE or not hasattr(scene, "cycles"):
        return []
    raised = []
    for name, (label, least) in CYCLES_NEEDS.items():
        if getattr(scene.cycles, name) < least:
            setattr(scene.cycles, name, least)
            raised.append(f"{label} {least}")
    return [f"Raised Cycles' transparent bounces for the splats: {', '.join(raised)}."] if raised else []
