"""The textured mesh, and its material's switch between unlit and lit."""

from __future__ import annotations

from typing import cast

import bpy
import numpy as np
from bpy.types import Object

from ..formats.arrays import Floats
from ..formats.glb import Surface
from . import attributes
from .imports import LIT_SWITCH
from .nodes import Socket, Tree, material_tree
from .textures import exporters_shader

INFERRED = "inferred"  # the face attribute
ROUGHNESS = 0.8  # the photos already hold the highlights


def mesh_object(surface: Surface, name: str) -> Object:
    mesh = bpy.data.meshes.new(name)
    corners = surface.triangles.size
    mesh.vertices.add(len(surface.vertices))
    mesh.loops.add(corners)
    mesh.polygons.add(len(surface.triangles))
    attributes.put(mesh, "position", "FLOAT_VECTOR", surface.vertices)
    cast(bpy.types.IntAttribute, mesh.attributes[".corner_vert"]).data.foreach_set("value", surface.triangles.ravel())
    mesh.polygons.foreach_set("loop_start", np.arange(0, corners, 3, dtype=np.int32))
    mesh.uv_layers.new(name="UVMap", do_init=False)
    attributes.put(mesh, "UVMap", "FLOAT2", surface.uvs, "CORNER")
    inferred = cast(bpy.types.BoolAttribute, mesh.attributes.new(INFERRED, "BOOLEAN", "FACE"))
    inferred.data.foreach_set("value", surface.inferred)
    mesh.update(calc_edges=True)
    mesh.materials.append(_material(surface, name))
    return bpy.data.objects.new(name, mesh)


def packed_image(picture: bytes, name: str) -> bpy.types.Image:
    """From the bytes of a picture file."""
    image = bpy.data.images.new(name, 1, 1)
    image.pack(data=picture, data_len=len(picture))
    image.source = "FILE"
    return image


def _material(surface: Surface, name: str) -> bpy.types.Material:
    tree, material = material_tree(name)
    colour = tree.node("ShaderNodeTexImage", image=packed_image(surface.texture, name), extension="EXTEND")
    exported = exporters_shader(tree, colour, ROUGHNESS, surface.folder)
    finish_unlit(tree, colour)
    tree.finish("ShaderNodeOutputMaterial", exported, label="Output for FBX and OBJ")  # the first stays active
    return material


def finish_unlit(tree: Tree, colour: Socket) -> None:
    unlit = tree.node("ShaderNodeEmission", colour)
    lit = tree.node("ShaderNodeBsdfPrincipled", Base_Color=colour, Roughness=ROUGHNESS)
    mix = tree.node("ShaderNodeMixShader", 0.0, unlit, lit, name=LIT_SWITCH, label=LIT_SWITCH)
    tree.finish("ShaderNodeOutputMaterial", mix)


def points_object(positions: Floats, name: str) -> Object:
    """Loose vertices, which Blender draws as dots and can snap to."""
    mesh = bpy.data.meshes.new(name)
    mesh.vertices.add(len(positions))
    attributes.put(mesh, "position", "FLOAT_VECTOR", positions)
    return bpy.data.objects.new(name, mesh)
