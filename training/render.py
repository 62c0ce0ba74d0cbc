"""Shades a procedural scene: two patterns a material, a lamp with shadows and gloss, uneven ambient light."""

from __future__ import annotations

import numpy as np

from setpiece.camera.view import View, resize
from setpiece.core.kernels import bilinear, inline, kernel, project
from setpiece.core.raster import rasterise
from setpiece.core.values import Array
from setpiece.core.vectors import Vector, dot, plus, row

from .scenes import Scene
from .textures import BLURS, SIDE, bank

OVERSAMPLING = 1.5


def render(scene: Scene, oversampling: float = OVERSAMPLING) -> list[Array]:
    """Each view's linear light, (h, w, 3) float32."""
    shadows = rasterise(scene.vertices, scene.faces, scene.lamp)[0]
    surfaces = scene.vertices[scene.faces], scene.normals, scene.face_materials, scene.materials, bank()
    lights = scene.lamp.centre, scene.lamp.projection, shadows, scene.ambient, scene.backdrop
    images = []
    for view in scene.views:
        fine = view.resized(round(view.width * oversampling), round(view.height * oversampling))
        inverse_depth, index = rasterise(scene.vertices, scene.faces, fine)
        to_ray = np.ascontiguousarray(fine.rotation.T @ np.linalg.inv(fine.calibration))
        image = _shade(inverse_depth, index, fine.centre, to_ray, fine.focal, *surfaces, *lights)
        images.append(resize(image, view.width, view.height))
    return images


def true_normals(scene: Scene, view: View, index: Array) -> Array:
    """(h, w, 3) unit normals of the faces at `index`, in camera axes and towards the camera."""
    normals = scene.normals.sum(1) @ view.rotation.T
    normals = (normals / (np.linalg.norm(normals, axis=1, keepdims=True) + 1e-20)).astype(np.float32)[index]
    return normals * -np.sign(np.einsum("yxk,yxk->yx", normals, view.rays()))[..., None]


@inline
def _unit(a: Vector, sign: float = 1.0) -> Vector:
    return plus((0.0, 0.0, 0.0), sign / np.sqrt(dot(a, a) + 1e-30), a)


@inline
def _normal(corners: Array, normals: Array, face: int, point: Vector) -> Vector:
    origin = row(corners[face], 0)
    a, b = plus(row(corners[face], 1), -1.0, origin), plus(row(corners[face], 2), -1.0, origin)
    p = plus(point, -1.0, origin)
    area = dot(a, a) * dot(b, b) - dot(a, b) ** 2 + 1e-30
    u = (dot(p, a) * dot(b, b) - dot(p, b) * dot(a, b)) / area
    v = (dot(p, b) * dot(a, a) - dot(p, a) * dot(a, b)) / area
    first = plus((0.0, 0.0, 0.0), 1 - u - v, row(normals[face], 0))
    return _unit(plus(plus(first, u, row(normals[face], 1)), v, row(normals[face], 2)))


@inline
def _pattern(patterns: Array, number: int, u: float, v: float, repeat: float, footprint: float) -> float:
    blur, reach = 0, footprint * repeat * SIDE
    while reach > 1.6 and blur < BLURS - 1:
        blur, reach = blur + 1, reach / 2
    u, v = u * repeat, v * repeat
    return bilinear(patterns[number * BLURS + blur], (u - np.floor(u)) * SIDE, (v - np.floor(v)) * SIDE) / 255


@inline
def _unshadowed(projection: Array, shadows: Array, point: Vector) -> float:
    column, line, depth = project(projection, point[0], point[1], point[2])
    if not (depth > 0 and 0 < column < shadows.shape[1] and 0 < line < shadows.shape[0]):
        return 1.0
    return min(max((1.12 - bilinear(shadows, column, line) * depth) / 0.07, 0.0), 1.0)


@kernel
def _shade(
    inverse_depth: Array, index: Array, eye: Array, to_ray: Array, focal: float,
    corners: Array, normals: Array, face_materials: Array, materials: Array, patterns: Array,
    lamp: Array, lamp_projection: Array, shadows: Array, ambient: float, backdrop: Array,
) -> Array:  # fmt: skip
    image = np.empty((*index.shape, 3), np.float32)
    for y in range(index.shape[0]):
        for x in range(index.shape[1]):
            ray = plus((to_ray[0, 2], to_ray[1, 2], to_ray[2, 2]), x + 0.5, (to_ray[0, 0], to_ray[1, 0], to_ray[2, 0]))
            ray = plus(ray, y + 0.5, (to_ray[0, 1], to_ray[1, 1], to_ray[2, 1]))
            sight, face = _unit(ray), index[y, x]
            if face < 0:
                up = abs(sight[2])
                cloud = min(max(4 * _pattern(patterns, 0, sight[0], 2 * up, 1.0, 0.0) - 2, 0.0), 1.0)
                for c in range(3):
                    image[y, x, c] = (backdrop[0, c] * (1 - up) + backdrop[1, c] * up) * (1 - cloud) + backdrop[
                        2, c
                    ] * cloud
                continue
            point = plus((eye[0], eye[1], eye[2]), 1 / inverse_depth[y, x], ray)
            normal, material = _normal(corners, normals, face, point), materials[face_materials[face]]
            facing = -dot(normal, sight)
            normal, footprint = (
                _unit(normal, np.sign(facing)),
                1 / (inverse_depth[y, x] * focal * np.sqrt(abs(facing) + 0.02)),
            )
            u, v = (point[0] if abs(normal[0]) < abs(normal[1]) else point[1]), point[2]
            if abs(normal[2]) > 0.75:
                u, v = point[0], point[1]
            mix = _pattern(patterns, material.pattern, u, v, material.repeat, footprint)
            grain = 1 + material.grain_depth * (
                _pattern(patterns, material.grain, v, u, material.grain_repeat, footprint) - 0.5
            )
            to_lamp = _unit(plus((lamp[0], lamp[1], lamp[2]), -1.0, point))
            direct = (1 - ambient) * _unshadowed(lamp_projection, shadows, point) * max(dot(normal, to_lamp), 0.0)
            uneven = 0.7 + 0.6 * _pattern(patterns, 0, point[0] + 0.6 * point[2], point[1] - 0.7 * point[2], 0.04, 1.0)
            light = grain * (1.5 * direct + ambient * uneven * (0.8 + 0.25 * normal[2] + 0.15 * normal[0]))
            shine = material.gloss * max(dot(normal, _unit(plus(to_lamp, -1.0, sight))), 0.0) ** 32
            for c in range(3):
                image[y, x, c] = light * (material.dark[c] + (material.light[c] - material.dark[c]) * mix) + shine
    return image
