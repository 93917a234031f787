"""Making node trees."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import bpy

Step = tuple[str, dict]  # A geometry node's type, with its inputs and, in lower case, its settings.


def add_node(tree: Any, kind: str, inputs: dict, **settings: Any) -> Any:
    node = tree.nodes.new(kind)
    node.location = 200 * len(tree.nodes), 0
    for name, value in settings.items():
        setattr(node, name, value)
    for name, value in inputs.items():
        if isinstance(value, bpy.types.NodeSocket):
            tree.links.new(value, node.inputs[name])
        else:
            node.inputs[name].default_value = value
    return node


def calculate(tree: Any, operation: str, *operands: Any) -> Any:
    return add_node(tree, "ShaderNodeMath", dict(enumerate(operands)), operation=operation).outputs[0]


def scaled(tree: Any, vector: Any, gain: Any) -> Any:
    return add_node(tree, "ShaderNodeVectorMath", {0: vector, "Scale": gain}, operation="SCALE").outputs[0]


def stored(tree: Any, name: str, kind: str = "FLOAT_VECTOR") -> Any:
    return add_node(tree, "GeometryNodeInputNamedAttribute", {"Name": name}, data_type=kind).outputs[0]


def storing(name: str, value: Any) -> Step:
    kind = "FLOAT_VECTOR" if value.type == "VECTOR" else "FLOAT"
    return "GeometryNodeStoreNamedAttribute", {"Name": name, "Value": value, "data_type": kind}


def add_modifier(item: Any) -> tuple[Any, Any]:
    """Give an object geometry nodes, and return their tree and its input. `end_with` completes them."""
    tree = item.modifiers.new("Vitriol", "NODES").node_group = bpy.data.node_groups.new(item.name, "GeometryNodeTree")
    for way in ("INPUT", "OUTPUT"):
        tree.interface.new_socket("Geometry", in_out=way, socket_type="NodeSocketGeometry")
    return tree, add_node(tree, "NodeGroupInput", {}).outputs[0]


def chain_nodes(tree: Any, geometry: Any, steps: Sequence[Step]) -> Any:
    """Return geometry that has passed through each step."""
    for kind, values in steps:
        inputs = {name: value for name, value in values.items() if not name.islower()}
        settings = {name: value for name, value in values.items() if name.islower()}
        geometry = add_node(tree, kind, {0: geometry, **inputs}, **settings).outputs[0]
    return geometry


def end_with(tree: Any, geometry: Any, steps: Sequence[Step]) -> None:
    add_node(tree, "NodeGroupOutput", {0: chain_nodes(tree, geometry, steps)})


def add_described(tree: Any, nodes: list[dict], folder: Path) -> list[Any]:
    """Add the nodes of a `ShaderGraph`, in columns by their distance from the inputs, and return them."""
    made: list[Any] = []
    columns: list[int] = []
    for described in nodes:
        node, column = tree.nodes.new(described["type"]), 0
        for name, value in described["settings"].items():
            if name == "keys":
                for frame, node.outputs[0].default_value in value:
                    node.outputs[0].keyframe_insert("default_value", frame=frame)
            elif name == "image":
                node.image = image_of(folder, **value)
            else:
                setattr(node, name, value)
        for name, value in described["inputs"]:
            socket = node.inputs[name]
            if isinstance(value, dict):
                tree.links.new(made[value["node"]].outputs[value["output"]], socket)
                column = max(column, columns[value["node"]] + 1)
            elif socket.type in ("VECTOR", "RGBA"):
                three = value if isinstance(value, list) else [value] * 3
                socket.default_value = [*three, 1.0] if socket.type == "RGBA" else three
            else:
                socket.default_value = value
        node.location = 220 * column, -260 * columns.count(column)
        made.append(node)
        columns.append(column)
    return made


def image_of(folder: Path, file: str, srgb: bool | None = None, tiles: Sequence[int] = ()) -> Any:
    """Load an image, in the colour space that the file states unless `srgb` is given."""
    if (image := bpy.data.images.get(name := f"{Path(file).name[-48:]} {srgb}")) is not None:
        return image
    image = bpy.data.images.load(str(folder / file.replace("<UDIM>", str(tiles[0] if tiles else ""))))
    if "<UDIM>" in file:
        image.source = "TILED"  # Blender finds the other tiles.
    if srgb is not None:
        image.colorspace_settings.name, image.alpha_mode = "sRGB" if srgb else "Non-Color", "CHANNEL_PACKED"
    image.name = name
    return image
