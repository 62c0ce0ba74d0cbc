"""An import's floor and walls as clean planes."""

from __future__ import annotations

from collections.abc import Sequence

import bpy
import numpy as np
from bpy.types import Object

from ...backend.setpiece.errors import InputError
from ..formats.arrays import Floats
from . import attributes, layout
from .box import kept
from .imports import adopt, parts, world_matrix
from .plane_search import floor_and_walls

SAMPLES = 5000
CLIMB = 0.2  # of the points' distance; cameras whose heights spread more have flown over ground that lies on its side


def add_planes(root: Object) -> list[Object]:
    """In place of those found before. They are drawn as outlines, and not rendered."""
    rectangles, to_root = _find(root), np.array(world_matrix(root).inverted_safe())
    for earlier in parts(root, "PLANE"):
        bpy.data.objects.remove(earlier)
    planes = []
    for number, rectangle in enumerate(rectangles):
        corners = transformed(rectangle, to_root)
        mesh = bpy.data.meshes.new(f"{root.name} {f'Wall {number}' if number else 'Floor'}")
        mesh.from_pydata((corners - corners.mean(0)).tolist(), [], [(0, 1, 2, 3)])
        plane = adopt(root, bpy.data.objects.new(mesh.name, mesh), "PLANE")
        plane.location, plane.display_type, plane.show_in_front, plane.hide_render = corners.mean(0), "WIRE", True, True
        planes.append(plane)
    return planes


def level(root: Object) -> None:
    """Stand the import on its floor, and turn it the short way until its largest wall runs along an axis."""
    floor, *walls = _find(root)
    before = world_matrix(root).copy()
    layout.set_floor(root, floor.tolist())
    if walls:
        first, second = transformed(walls[0][:2], np.array(root.matrix_world @ before.inverted()))
        way = second - first
        along = int(abs(way[1]) > abs(way[0]))
        layout.set_axis(root, first, second, ("-" if way[along] < 0 else "") + "XY"[along])


def transformed(points: Floats, matrix: Floats) -> Floats:
    return points @ matrix[:3, :3].T + matrix[:3, 3]


def _find(root: Object) -> list[Floats]:
    sources = parts(root, "MESH") or parts(root, "POINTS") or parts(root, "SPLATS")
    if not sources:
        raise InputError("This import has no mesh and no points to find a floor in.")
    eyes = [world_matrix(camera).translation[:] for camera in parts(root, "CAMERA")]
    points = _samples(sources[0], eyes)
    eye = np.median(eyes, axis=0) if eyes else np.percentile(points, [50, 50, 99], axis=0).diagonal()
    upright = all(world_matrix(camera)[2][1] > 0 for camera in parts(root, "CAMERA"))
    if eyes and np.std(eyes, axis=0)[2] > CLIMB * np.median(np.linalg.norm(points - eye, axis=1)):
        upright = False
    if not (rectangles := floor_and_walls(points, eye, upright)):
        raise InputError("No flat floor was found. Pick three points on it instead.")
    return rectangles


def _samples(obj: Object, eyes: Sequence[layout.Point]) -> Floats:
    """World points inside the box. A mesh is sampled by how large its faces look from the cameras."""
    positions, to_world = attributes.get(obj, "position"), np.array(world_matrix(obj), float)
    weights = np.ones(len(positions))
    if faces := len(getattr(obj.data, "polygons", ())):
        positions, areas = np.empty((faces, 3), np.float32), np.empty(faces, np.float32)
        obj.data.polygons.foreach_get("center", positions.ravel())
        obj.data.polygons.foreach_get("area", areas)
        weights = areas.astype(float)
        if eyes:
            weights /= ((transformed(positions, to_world) - np.median(eyes, axis=0)) ** 2).sum(1)
    weights *= kept(obj, positions)
    if not weights.any():
        raise InputError("Nothing is left inside the box to find a floor in.")
    chosen = np.random.default_rng(0).choice(len(weights), SAMPLES, p=weights / weights.sum())
    return transformed(positions[chosen if faces else np.unique(chosen)], to_world)
