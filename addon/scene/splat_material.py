"""The material of the quads that stand for splats before Blender 5.3."""

from __future__ import annotations

import bpy
import numpy as np
from bpy.types import Image, Material

from .nodes import Socket, material_tree

NAME = "Setpiece Splats"
COLOUR = "splat_colour"  # linear, with the opacity as alpha
OFFSET = "splat_offset"  # from the centre, in standard deviations
MOST_OPAQUE = 0.99  # as in 3DGS
# Solid mode shows either textures or colour attributes. So that splats and mesh have colour at once, each quad's
# UV points at its colour in a palette: TILES x TILES squares of red against green, one for each level of blue.
TILES = 8
LEVELS = TILES * TILES
SIDE = TILES * LEVELS


def splat_material() -> Material:
    if NAME in bpy.data.materials:
        return bpy.data.materials[NAME]
    tree, material = material_tree(NAME)
    colour, offset = (tree.node("ShaderNodeAttribute", attribute_name=name) for name in (COLOUR, OFFSET))
    falloff = (offset["Vector"].dot(offset["Vector"]) * -0.5).math("EXPONENT")
    alpha = (falloff * colour["Alpha"]).math("MINIMUM", MOST_OPAQUE)
    clear, glow = tree.node("ShaderNodeBsdfTransparent"), tree.node("ShaderNodeEmission", colour)
    palette = tree.node("ShaderNodeTexImage", image=_palette(), interpolation="Closest", label="Solid Mode Colours")
    tree.data.nodes.active = palette.output.node
    tree.finish("ShaderNodeOutputMaterial", tree.node("ShaderNodeMixShader", alpha, clear, glow))
    return material


def palette_uv(srgb: Socket) -> Socket:
    red, green, blue = (srgb.math("MAXIMUM", 0).math("MINIMUM", 1) * (LEVELS - 1) + 0.5).math("FLOOR").xyz()
    column, row = blue.math("MODULO", TILES), (blue / TILES).math("FLOOR")
    return (srgb.tree.vector(column * LEVELS + red, row * LEVELS + green, 0) + 0.5) / SIDE


def _palette() -> Image:
    y, x = np.mgrid[:SIDE, :SIDE]
    levels = [x % LEVELS, y % LEVELS, y // LEVELS * TILES + x // LEVELS, np.full_like(x, LEVELS - 1)]
    image = bpy.data.images.new("Setpiece Palette", SIDE, SIDE)
    image.pixels.foreach_set((np.stack(levels, axis=2) / (LEVELS - 1)).astype(np.float32).ravel())
    image.pack()
    return image
