"""Sets a scene up to render objects into a camera's plate."""

from __future__ import annotations

from typing import cast

import bpy
from bpy.types import CompositorNodeImage, Node, NodeTree, Object, Scene

from ...backend.setpiece.errors import InputError
from . import cameras, optics, shots, viewport
from .imports import lit_switch, parts, plate_of, show
from .nodes import COLUMN_WIDTH, ROW_HEIGHT, Socket, Tree, configure
from .settings import settings_of

PLATE, FRAME, OVER = "Setpiece Plate", "Setpiece Frame", "Setpiece Over"  # nodes
IN_A_GROUP = bpy.app.version >= (5, 0, 0)  # before that, a scene holds its own tree


def set_up_shot(scene: Scene, root: Object, camera: Object) -> None:
    if not (plate := plate_of(camera)):
        raise InputError(f"{camera.name} has lost its plate, which was its background image.")
    if plate.image_user.frame_offset > shots.LAST_FRAME:
        raise InputError(f"Blender's compositor cannot read frames numbered over {shots.LAST_FRAME:,}. Renumber them.")
    if not hasattr(scene, "cycles"):
        raise InputError("Shadow catchers need Cycles. Enable it in Preferences > Add-ons.")
    cameras.activate(scene, camera)
    if settings_of(camera).fps:
        shots.use_timing(scene, settings_of(camera).frames, settings_of(camera).fps)
    render = scene.render
    render.engine = "CYCLES"  # type: ignore[assignment]
    render.film_transparent = render.use_compositing = True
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


def follow(scene: Scene, camera: Object) -> None:
    """If the shot has been set up, give the compositor this camera's plate."""
    tree, plate = _tree(scene), plate_of(camera)
    if tree and plate and PLATE in tree.nodes:
        node = cast(CompositorNodeImage, tree.nodes[PLATE])
        node.image = plate.image
        shots.play_as(node, plate)
        if FRAME in tree.nodes:
            _crop_overscan(tree.nodes[FRAME], camera)


def _crop_overscan(crop: Node, camera: Object) -> None:
    width, height = settings_of(camera).resolution
    x, y = optics.hidden_margin(camera)
    crop.mute = not (x or y)
    if "Width" in crop.inputs:  # from Blender 4.5
        configure(crop, X=x, Y=y, Width=width, Height=height, Alpha_Crop=False)
    else:
        configure(crop, use_crop_size=True, min_x=x, max_x=x + width, min_y=y + height, max_y=y)


def _has_plate(tree: NodeTree) -> bool:
    return all(name in tree.nodes and tree.nodes[name].outputs[0].is_linked for name in (PLATE, OVER))


def _tree(scene: Scene, create: bool = False) -> NodeTree | None:
    if not IN_A_GROUP:
        scene.use_nodes = scene.use_nodes or create
        return scene.node_tree  # type: ignore[attr-defined]
    group = scene.compositing_node_group
    if create and not group:
        scene.compositing_node_group = bpy.data.node_groups.new("Compositor", "CompositorNodeTree")
    elif create and (group.library or group.users > 1 + group.use_fake_user):  # other scenes keep theirs
        scene.compositing_node_group = group.copy()
    return scene.compositing_node_group


def _lay_over_plate(scene: Scene, data: NodeTree) -> None:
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

    x, y = output.location[:]
    places = {plate: (-2, -2), scaled: (-1, -2), over: (0, -1), render: (-2, 0)}
    for socket, (column, row) in places.items():
        if socket.node not in theirs:
            socket.node.location = x + column * COLUMN_WIDTH, y + row * ROW_HEIGHT
    output.location.x += COLUMN_WIDTH


def _fit_to_render(data: NodeTree) -> None:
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
            configure(scale, Type="Render Size", Frame_Type="Crop", Extension_X="Extend", Extension_Y="Extend")
        else:
            configure(scale, space="RENDER_SIZE", frame_method="CROP")


def _output(data: NodeTree) -> Node:
    kind = "NodeGroupOutput" if IN_A_GROUP else "CompositorNodeComposite"
    if IN_A_GROUP and not any(getattr(item, "in_out", "") == "OUTPUT" for item in data.interface.items_tree):
        data.interface.new_socket("Image", in_out="OUTPUT", socket_type="NodeSocketColor")  # type: ignore[arg-type]
    outputs = [node for node in data.nodes if node.bl_idname == kind] or [data.nodes.new(kind)]
    return max(outputs, key=lambda node: (getattr(node, "is_active_output", True), node.inputs[0].is_linked))
