"""Writes node trees as expressions."""

from __future__ import annotations

from dataclasses import dataclass
from typing import cast

import bpy
from bpy.types import Node, NodeInputs, NodeOutputs, NodeSocket, NodeTree, Object

COLUMN_WIDTH, ROW_HEIGHT = 220, 240


@dataclass(frozen=True)
class Socket:
    """A node's output. Arithmetic on it adds Math nodes, or Vector Math nodes if either side is a vector."""

    tree: Tree
    output: NodeSocket

    @property
    def node(self) -> Node:
        return self.output.node

    def __getitem__(self, name: str) -> Socket:
        """Another output of the same node."""
        return Socket(self.tree, _available(self.node.outputs, name))

    def __add__(self, other: Operand) -> Socket:
        return self.math("ADD", other)

    def __sub__(self, other: Operand) -> Socket:
        return self.math("SUBTRACT", other)

    def __mul__(self, other: Operand) -> Socket:
        return self.math("MULTIPLY", other)

    def __truediv__(self, other: Operand) -> Socket:
        return self.math("DIVIDE", other)

    def math(self, operation: str, *others: Operand) -> Socket:
        operands = (self, *others)
        if not any(isinstance(operand, Socket) and operand.output.type in ("VECTOR", "RGBA") for operand in operands):
            return self.tree.node("ShaderNodeMath", *operands, operation=operation)
        vectors = [(operand,) * 3 if isinstance(operand, int | float) else operand for operand in operands]
        return self.tree.node("ShaderNodeVectorMath", *vectors, operation=operation)

    def dot(self, other: Socket) -> Socket:
        return self.math("DOT_PRODUCT", other)

    def xyz(self) -> tuple[Socket, Socket, Socket]:
        parts = self.tree.node("ShaderNodeSeparateXYZ", self)
        return parts["X"], parts["Y"], parts["Z"]

    def choose(self, if_true: object, if_false: object, kind: str = "VECTOR") -> Socket:
        return self.tree.node("GeometryNodeSwitch", self, if_false, if_true, input_type=kind)


Operand = Socket | float


class Tree:
    def __init__(self, data: NodeTree, clear: bool = True) -> None:
        self.data = data
        if clear:
            data.nodes.clear()

    def node(self, kind: str, /, *inputs: object, **settings: object) -> Socket:
        """Add a node and give its first output. It takes what `configure` does."""
        node = self.data.nodes.new(kind)
        configure(node, *inputs, **settings)
        return Socket(self, _available(node.outputs, 0) if node.outputs else None)

    def vector(self, x: Operand, y: Operand, z: Operand) -> Socket:
        return self.node("ShaderNodeCombineXYZ", x, y, z)

    def attribute(self, name: str, kind: str = "FLOAT_VECTOR") -> Socket:
        return self.node("GeometryNodeInputNamedAttribute", name, data_type=kind)

    def store(self, geometry: Socket, name: str, value: Socket, kind: str, domain: str = "POINT") -> Socket:
        node = "GeometryNodeStoreNamedAttribute"
        return self.node(node, geometry, Name=name, Value=value, data_type=kind, domain=domain)

    def driven(self, label: str, expression: str, owner: Object | None = None, /, **paths: str) -> Socket:
        """A number that follows properties of an object, or else of the active scene. It needs no Python to run."""
        value = self.node("ShaderNodeValue", label=label)
        driver = value.output.driver_add("default_value").driver
        for name, path in paths.items():
            variable = driver.variables.new()
            variable.name, variable.type = name, "SINGLE_PROP" if owner else "CONTEXT_PROP"
            target = variable.targets[0]
            target.id, target.context_property, target.data_path = owner, "ACTIVE_SCENE", path
            target.use_fallback_value, target.fallback_value = True, 1  # a scene may have no camera
        driver.expression = expression
        return value

    def finish(self, kind: str, result: Socket, label: str = "") -> None:
        """Add the output node, and lay the nodes out in columns by how far they are from it."""
        self.node(kind, result, label=label)
        depths = dict.fromkeys(self.data.nodes, 0)
        for link in reversed(list(self.data.links)):  # a node's inputs were linked before its outputs
            depths[link.from_node] = max(depths[link.from_node], depths[link.to_node] + 1)
        rows: dict[int, int] = {}
        for node, depth in depths.items():
            rows[depth] = rows.get(depth, -1) + 1
            node.location = (-depth * COLUMN_WIDTH, -rows[depth] * ROW_HEIGHT)


def modifier_tree(name: str) -> tuple[Tree, Socket]:
    """A new geometry-node group, and the geometry that enters it."""
    group = cast(bpy.types.GeometryNodeTree, bpy.data.node_groups.new(name, "GeometryNodeTree"))
    group.is_modifier = True
    for side in ("INPUT", "OUTPUT"):
        group.interface.new_socket("Geometry", in_out=side, socket_type="NodeSocketGeometry")  # type: ignore[arg-type]
    tree = Tree(group)
    return tree, tree.node("NodeGroupInput")


def add_modifier(obj: Object, name: str, group: NodeTree) -> None:
    cast(bpy.types.NodesModifier, obj.modifiers.new(name, "NODES")).node_group = group


def material_tree(name: str) -> tuple[Tree, bpy.types.Material]:
    material = bpy.data.materials.new(name)
    if material.node_tree is None:  # before Blender 5
        material.use_nodes = True
    if hasattr(material, "cycles"):
        material.cycles.emission_sampling = "NONE"  # or every triangle would be a lamp
    return Tree(material.node_tree), material


def configure(node: Node, /, *inputs: object, **settings: object) -> None:
    """Link or set its inputs. Capitalised settings name inputs; the others are properties."""
    named = {name.replace("_", " "): settings.pop(name) for name in list(settings) if name[0].isupper()}
    for name, value in settings.items():
        setattr(node, name, value)
    for key, value in (dict(enumerate(inputs)) | named).items():
        if isinstance(value, Socket):
            value.tree.data.links.new(value.output, _available(node.inputs, key))
        else:
            _available(node.inputs, key).default_value = value  # type: ignore[attr-defined]


def _available(sockets: NodeInputs | NodeOutputs, key: int | str) -> NodeSocket:
    shown = [socket for socket in sockets if socket.enabled]
    return shown[key] if isinstance(key, int) else next(socket for socket in shown if socket.name == key)
