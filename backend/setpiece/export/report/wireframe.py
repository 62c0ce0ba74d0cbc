"""The mesh's edges, few enough to read, without those that the mesh itself hides."""

from __future__ import annotations

from pathlib import Path

import cv2
import numpy as np

from ...camera.view import View
from ...core.arrays import Bools, Float32, Float64, Int32, Ints
from ...core.raster import rasterise
from ...mesh.simplify import simplify
from ...mesh.topology import compact
from ..glb import read_glb_surface
from .overlays import SIDE, Cover

_TRIANGLES = 3000  # in the average view, which makes their sides about 20 pixels long
_MERGED_PX = 6  # vertices this close are merged first, which is far quicker than collapsing their edges
_FINER = 2  # lines are drawn at this many times the size, and shrunk
_STRENGTH = 1.4  # which leaves them half a pixel wide, and too faint as they are


def wireframe(mesh: Path, views: list[View]) -> Cover:
    """One coarse mesh for all the views, so that its edges can be followed from one to the next."""
    vertices, faces = read_glb_surface(mesh)
    views = [view.resized(*(side * SIDE // max(view.width, view.height) for side in _size(view))) for view in views]
    pixel = np.min([np.linalg.norm(vertices - view.centre, axis=1) / view.focal for view in views], axis=0) + 1e-12
    shown = np.array([_in_frame(vertices, faces, view) for view in views])
    vertices, pixel, faces = _merged(vertices, pixel, faces[shown.any(0)])
    if len(faces) > _TRIANGLES:
        budget = int(_TRIANGLES * shown.any(0).sum() / shown.sum(1).mean())
        vertices, faces = simplify(vertices, pixel * _MERGED_PX, faces, budget)
    faces = np.unique(np.sort(faces), axis=0)  # two faces in one place would speckle each other

    def cover(view: View) -> Float32:
        face = rasterise(vertices, faces, view.resized(view.width * _FINER, view.height * _FINER))[1]
        edges = np.zeros(face.shape, np.bool_)
        edges[:, 1:] = face[:, 1:] != face[:, :-1]
        edges[1:] |= face[1:] != face[:-1]
        lines = cv2.resize(edges * np.uint8(255), _size(view), interpolation=cv2.INTER_AREA)
        return np.minimum(lines * np.float32(_STRENGTH / 255), 1)

    return cover


def _in_frame(vertices: Float64, faces: Ints, view: View) -> Bools:
    """False for a face whose corners all lie beyond one side of the frame."""
    x, y, depth = view.projection[:, :3] @ vertices.T + view.projection[:, 3:]
    a, b, c = np.packbits([x < 0, y < 0, x > view.width * depth, y > view.height * depth], axis=0)[0][faces.T]
    return a & b & c == 0


def _merged(vertices: Float64, pixel: Float64, faces: Ints) -> tuple[Float64, Float64, Int32]:
    """One vertex, with the size of a pixel there, for each cell of a grid that is coarser far from the cameras."""
    faces, vertices, pixel = compact(faces, vertices, pixel)
    level = np.round(np.log2(pixel * _MERGED_PX))[:, None]
    cells = np.hstack([level, np.floor(vertices / 2**level)]).astype(np.int16)  # only far-apart cells wrap around
    _, first, cell = np.unique(cells.view(np.int64)[:, 0], return_index=True, return_inverse=True)
    faces = cell[faces].astype(np.int32)
    return vertices[first], pixel[first], faces[(faces != np.roll(faces, 1, axis=1)).all(1)]


def _size(view: View) -> tuple[int, int]:
    return view.width, view.height
