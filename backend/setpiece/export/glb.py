"""The mesh as binary glTF."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import numpy as np
import trimesh
from PIL import Image

from ..core.arrays import Floats, Ints
from ..core.values import Mesh

_UNLIT = "KHR_materials_unlit"
_LOSSY, _LOSSLESS = ("JPEG", {"quality": 95, "subsampling": 0}), ("PNG", {"compress_level": 1})


def _unlit(tree: dict[str, Any]) -> None:
    tree["materials"][0]["extensions"] = {_UNLIT: {}}
    tree["extensionsUsed"] = [_UNLIT]


def write_glb(mesh: Mesh, path: Path, lossless: bool = False) -> None:
    """glTF has Y up and only vertices have attributes, so they are split along seams and around inferred faces."""
    vertex, uvs = (
        2 * mesh.surface.faces.ravel() + mesh.surface.inferred.repeat(3),
        np.ascontiguousarray(mesh.uvs.reshape(-1, 2)),
    )
    order = np.lexsort((uv := uvs.view(np.int64)[:, 0], vertex))
    new = np.append(True, (np.diff(vertex[order]) != 0) | (np.diff(uv[order]) != 0))
    faces = np.empty_like(vertex)
    faces[order] = np.cumsum(new) - 1
    texture: Any = Image.fromarray(mesh.texture)
    texture.format, texture.encoderinfo = _LOSSLESS if lossless else _LOSSY  # trimesh saves it with these
    material = trimesh.visual.material.PBRMaterial(
        "Setpiece", baseColorTexture=texture, metallicFactor=0.0, roughnessFactor=1.0, doubleSided=True
    )
    visual = trimesh.visual.TextureVisuals(uvs[order[new]] * [1, -1] + [0, 1], material)  # trimesh counts v upwards
    vertex, inferred = np.divmod(vertex[order[new]], 2)
    vertices, marks = (
        mesh.surface.vertices[vertex][:, [0, 2, 1]] * [1, 1, -1],
        {"_INFERRED": inferred.astype(np.float32)},
    )
    shape = trimesh.Trimesh(vertices, faces.reshape(-1, 3), visual=visual, vertex_attributes=marks, process=False)
    scene = trimesh.Scene(shape)
    path.write_bytes(trimesh.exchange.gltf.export_glb(scene, include_normals=False, tree_postprocessor=_unlit))


def read_glb_surface(path: Path) -> tuple[Floats, Ints]:
    """Vertices with Z up, still split along the UV map's seams, and faces."""
    with path.open("rb") as file:
        (mesh,) = trimesh.exchange.gltf.load_glb(file, skip_materials=True)["geometry"].values()
    return mesh["vertices"][:, [0, 2, 1]] * [1, -1, 1], mesh["faces"]
