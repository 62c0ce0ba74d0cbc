"""Sets a scene up to render objects into a camera's plate."""

from __future__ import annotations

from typing import Any

import bpy

from ...backend.setpiece.errors import InputError
from . import cameras, optics, shots, viewport
from .imports import lit_switch, parts, plate_of, show
from .nodes import COLUMN_WIDTH, ROW_HEIGHT, Socket, Tree

PLATE, FRAME, OVER = "Setpiece Plate", "Setpiece Frame", "Setpiece Over"  # nodes
IN_A_GROUP = bpy.app.version >= (5, 0, 0)  # before that, a scene holds its own tree


def set_up_shot(scene: Any, root: Any, camera: Any) -> None:
    if not (plate := plate_of(camera)):
        raise InputError(f"{camera.name} has lost its plate, which was its background image.")
    if plate.image_user.frame_offset > shots.LAST_FRAME:
        raise InputError(f"Blender's compositor cannot read frames numbered over {shots.LAST_FRAME:,}. Renumber them.")
    if not hasattr(scene, "cycles"):
        raise InputError("Shadow catchers need Cycles. Enable it in Preferences > Add-ons.")
    cameras.activate(scene, camera)
    if camera.setpiece.fps:
        shots.use_timing(scene, camera.setpiece.frames, camera.setpiece.fps)
    render = scene.render
    render.engine, render.film_transparent, render.use_compositing = "CYCLES", True, True
    render.resolution_percentage = 100
    if plate.image.colorspace_settings.name == "sRGB":  # any other transform would change the plate's colours
        viewport.use_photo_colours(scene, None)

    for obj in parts(root, "MESH") or parts(root, "PLANE"):
        show(obj, True)
        obj.is_shadow_catcher = True  # which also cuts out what is behind it
        if switch := lit_switch(obj):
            switch.default_value = 1  # an unlit surface takes no shadows
    for obj in parts(root, "SPLATS", "SHELL"):
        show(obj, False)

    tree = _tree(scene, create=True)
    if not _has_plate(tree):
        _lay_over_plate(scene, tree)
    if FRAME not in tree.nodes:
        _fit_to_render(tree)
    follow(scene, camera)


def follow(scene: Any, camera: Any) -> None:
    """If the shot has been set up, give the compositor this camera's plate."""
    tree, plate = _tree(scene), plate_of(camera)
    if tree and plate and PLATE in tree.nodes:
        tree.nodes[PLATE].image = plate.image
        shots.play_as(tree.nodes[PLATE], plate)
        if FRAME in tree.nodes:
            _crop_overscan(tree.nodes[FRAME], camera)


def _crop_overscan(crop: Any, camera: Any) -> None:
    width, height = camera.setpiece.resolution
    x, y = optics.hidden_margin(camera)
    crop.mute = not (x or y)
    if "Width" in crop.inputs:  # from Blender 4.5
        for name, value in {"X": x, "Y": y, "Width": width, "Height": height, "Alpha Crop": False}.items():
            crop.inputs[name].default_value = value
    else:
        crop.use_crop_size, crop.min_x, crop.max_x, crop.min_y, crop.max_y = True, x, x + width, y + height, y


def _has_plate(tree: Any) -> bool:
    return all(name in tree.nodes and tree.nodes[name].outputs[0].is_linked for name in (PLATE, OVER))


def _tree(scene: Any, create: bool = False) -> Any:
    if not IN_A_GROUP:
        scene.use_nodes = scene.use_nodes or create
        return scene.node_tree
    group = scene.compositing_node_group
    if create and not group:
        scene.compositing_node_group = bpy.data.node_groups.new("Compositor", "CompositorNodeTree")
    elif create and (group.library or group.users > 1 + group.use_fake_user):  # other scenes keep theirs
        scene.compositing_node_group = group.copy()
    return scene.compositing_node_group


def _lay_over_plate(scene: Any, data: Any) -> None:
    """Insert the plate just before the output. Whatever fed the output is the foreground, and no node is removed."""
    for name in (PLATE, FRAME, OVER):  # what is left of an earlier set-up that the user took apart
        if name in data.nodes:
            data.nodes[name].name += " (old)"
    tree, theirs, output = Tree(data, clear=False), set(data.nodes), _output(data)
    if output.inputs[0].is_linked:
        render = Socket(tree, output.inputs[0].links[0].from_socket)
    else:
        render = tree.node("CompositorNodeRLayers", scene=scene)
    plate = tree.node("CompositorNodeImage", name=PLATE, label="Plate")
    scaled = tree.node("CompositorNodeScale", plate)
    over = tree.node("CompositorNodeAlphaOver", *(() if IN_A_GROUP else (1.0,)), scaled, render, name=OVER)
    data.links.new(over.output, output.inputs[0])

    x, y = output.location
    places = {plate: (-2, -2), scaled: (-1, -2), over: (0, -1), render: (-2, 0)}
    for socket, (column, row) in places.items():
        if socket.output.node not in theirs:
            socket.output.node.location = x + column * COLUMN_WIDTH, y + row * ROW_HEIGHT
    output.location.x += COLUMN_WIDTH


def _fit_to_render(data: Any) -> None:
    """Crop the plate to the camera's frame, and scale that to the render's own size.

    Scaling by the percentage rounds the size differently, which shifts the plate and can leave an edge unfilled.
    """
    plate = data.nodes[PLATE]
    for scale in [link.to_node for link in plate.outputs[0].links if link.to_node.type == "SCALE"][:1]:
        crop = data.nodes.new("CompositorNodeCrop")
        crop.name, crop.label, crop.location = FRAME, "Frame", plate.location
        plate.location.x -= COLUMN_WIDTH
        data.links.new(plate.outputs[0], crop.inputs[0])
        data.links.new(crop.outputs[0], scale.inputs[0])
        if IN_A_GROUP:
            settings = {"Type": "Render Size", "Frame Type": "Crop", "Extension X": "Extend", "Extension Y": "Extend"}
            for name, value in settings.items():
                scale.inputs[name].default_value = value
        else:
            scale.space, scale.frame_method = "RENDER_SIZE", "CROP"


def _output(data: Any) -> Any:
    kind = "NodeGroupOutput" if IN_A_GROUP else "CompositorNodeComposite"
    if IN_A_GROUP and not any(getattr(item, "in_out", "") == "OUTPUT" for item in data.interface.items_tree):
        data.interface.new_socket("Image", in_out="OUTPUT", socket_type="NodeSocketColor")
    outputs = [node for node in data.nodes if node.bl_idname == kind] or [data.nodes.new(kind)]
    return max(outputs, key=lambda node: (getattr(node, "is_active_output", True), node.inputs[0].is_linked))
