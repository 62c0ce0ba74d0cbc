"""The mesh's texture as Blender's FBX and OBJ exporters need it.

They look only at a Principled BSDF that feeds a material output, and name its image's file, which a packed image
lacks. So the material has a second output, which no renderer uses, fed from a copy of the texture in the result folder.
"""

from __future__ import annotations

import contextlib
import hashlib
from pathlib import Path, PureWindowsPath
from typing import cast

import bpy
from bpy.types import Image, Material, ShaderNodeTexImage

from ...backend.setpiece.schema import SCENE_FILE
from .imports import parts, plates, roots
from .nodes import Socket, Tree
from .paths import replace_path, stored

TEXTURE, FOR_EXPORT = "Texture", "Texture for FBX and OBJ"  # nodes
_PNG = b"\x89PNG"


def exporters_shader(tree: Tree, colour: Socket, roughness: float, result: Path) -> Socket:
    """For a tree that has only the image node of `colour` so far, and that shows it.

    OBJ takes its texture from a tree's first Principled BSDF, and USD from its first Principled or Diffuse BSDF. USD
    can write a packed image, so it gets that. So does glTF, which alone passes over a node that is muted.
    """
    colour.node.name = TEXTURE
    tree.node("ShaderNodeBsdfDiffuse", colour, roughness, label="Shader for USD")
    copy = tree.node("ShaderNodeTexImage", name=FOR_EXPORT, label=FOR_EXPORT, extension="EXTEND")
    _update(cast(ShaderNodeTexImage, colour.node), cast(ShaderNodeTexImage, copy.node), result, bpy.data.filepath)
    tree.data.nodes.active = colour.node  # which Solid mode shows, and Texture Paint changes
    label = "Shader for FBX and OBJ"
    return tree.node("ShaderNodeBsdfPrincipled", Base_Color=copy, Roughness=roughness, label=label, mute=True)


@bpy.app.handlers.persistent
def follow_plates(saved_as: str, *_: object) -> None:
    """Around a save and after a load: update each copy, with a relative path if its import's plates have one."""
    blend = bpy.data.filepath or saved_as
    for root in (root for root in roots(bpy.data) if not root.library and plates(root)):
        plate = plates(root)[0].image.filepath
        folders = Path(bpy.path.abspath(plate, start=str(Path(blend).parent))).resolve().parents
        result = next((folder for folder in folders if (folder / SCENE_FILE).is_file()), None)
        for material in (material for obj in parts(root, "MESH") for material in obj.data.materials):
            if nodes := _image_nodes(material):
                _update(*nodes, result, blend if plate.startswith("//") else "")


def _image_nodes(material: Material | None) -> tuple[ShaderNodeTexImage, ShaderNodeTexImage] | None:
    if material and material.node_tree and not material.library:
        shown, copy = (material.node_tree.nodes.get(name, None) for name in (TEXTURE, FOR_EXPORT))
        if isinstance(shown, ShaderNodeTexImage) and isinstance(copy, ShaderNodeTexImage):
            return shown, copy
    return None


def _update(shown: ShaderNodeTexImage, copy: ShaderNodeTexImage, result: Path | None, blend: str) -> None:
    """Where no copy can be written, the exporters get the packed image, which FBX can still embed."""
    image = shown.image
    if not (image and image.packed_file and result and (file := _written(image, result))):
        copy.image = image
        return
    if copy.image in (None, image) or PureWindowsPath(copy.image.filepath).name != file.name:
        copy.image = bpy.data.images.new(file.name, 1, 1)
        copy.image.source = "FILE"
    if copy.image.filepath != (path := stored(file, Path(blend)) if blend else str(file)):
        replace_path(copy.image, "filepath_raw", path)


def _written(image: Image, result: Path) -> Path | None:
    """The file is named by its contents, so that no later job or edit changes what an earlier export shows."""
    data = bytes(image.packed_file.data)
    suffix = ".png" if data.startswith(_PNG) else PureWindowsPath(image.filepath).suffix or ".jpg"
    file = result / f"texture-{hashlib.sha256(data).hexdigest()[:8]}{suffix}"
    with contextlib.suppress(OSError):
        if not (file.is_file() and file.stat().st_size == len(data)):
            file.write_bytes(data)
        return file
    return None
