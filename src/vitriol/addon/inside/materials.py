"""Laying an effect's marks over a copy of one of the artist's materials."""

from pathlib import Path
from typing import Any

import bpy

from ...cycles.inside.trees import add_described, add_node, calculate, scaled

AT_REST = "vitriol_at_rest"
"""A stand-in's attribute with each point's first place, in its object's space."""
_DIM = 0.01  # Cycles goes by strength alone, and at 1 would spend shadow rays on a mesh that is nearly all dark.
_COLOURS = ("Base Color", "Color")
_HIDDEN_BY_MARKS = ("Transmission Weight", "Subsurface Weight", "Coat Weight", "Sheen Weight", "Emission Strength")
_GENERATED = [f"TEX_{kind}" for kind in ("NOISE", "VORONOI", "WAVE", "MAGIC", "CHECKER", "BRICK", "GRADIENT", "GABOR")]


def marks_group(nodes: list[dict], folder: Path) -> Any:
    """Return the node group that `cycles.marks` describes."""
    tree = bpy.data.node_groups.new("Vitriol marks", "ShaderNodeTree")
    ports = [node for node in add_described(tree, nodes, folder) if node.label]
    entering, leaving = add_node(tree, "NodeGroupInput", {}), add_node(tree, "NodeGroupOutput", {})
    for node in ports:
        way, name = node.label.split()
        kind = "NodeSocketColor" if node.type == "VECT_MATH" else "NodeSocketFloat"
        tree.interface.new_socket(name, in_out=f"{way.upper()}PUT", socket_type=kind)
        ends = (entering.outputs[name], node.inputs[0]) if way == "in" else (node.outputs[0], leaving.inputs[name])
        tree.links.new(*ends)
    return tree


def texture_space(source: Any) -> tuple:
    """Return what a material's patterns depend on in its object: the texture space, and its default UVs and colours."""
    data = source.data if source else None
    uv = next((layer.name for layer in getattr(data, "uv_layers", ()) if layer.active_render), "")
    colours = data.attributes.default_color_name if isinstance(data, bpy.types.Mesh) else ""
    middle, size = getattr(data, "texspace_location", (0, 0, 0)), getattr(data, "texspace_size", (1, 1, 1))
    return tuple(middle), tuple(size), uv, colours


def with_marks(material: Any, marks: Any, space: tuple) -> Any:
    """Return a copy of a material whose shaders pass through a group of `marks`, and whose patterns keep to the matter.

    space: its object's `texture_space`.
    """
    made = material.copy()
    made.name, made.use_fake_user = f"{material.name} (Vitriol)", False
    made.asset_clear()
    tree = made.node_tree
    _rework(tree, marks, space, {})
    for output in [node for node in tree.nodes if node.type == "OUTPUT_MATERIAL"]:
        if (surface := output.inputs["Surface"]).is_linked:
            glow = add_node(tree, "ShaderNodeGroup", {}, node_tree=marks).outputs["Emission"]
            light = add_node(tree, "ShaderNodeEmission", {"Color": scaled(tree, glow, 1 / _DIM), "Strength": _DIM})
            both = add_node(tree, "ShaderNodeAddShader", {0: surface.links[0].from_socket, 1: light.outputs[0]})
            tree.links.new(both.outputs[0], surface)
    return made


def _rework(tree: Any, marks: Any, space: tuple, copies: dict[Any, Any]) -> None:
    for node in list(tree.nodes):
        if node.type == "GROUP" and node.node_tree:
            if node.node_tree not in copies:
                copies[node.node_tree] = copy = node.node_tree.copy()
                copy.name, copy.use_fake_user = f"{node.node_tree.name} (Vitriol)", False
                copy.asset_clear()
                _rework(copy, marks, space, copies)
            node.node_tree = copies[node.node_tree]
        elif node.type.startswith(("BSDF_", "SUBSURFACE", "EMISSION")) and node.type != "BSDF_TRANSPARENT":
            _mark(tree, node, marks)
        else:
            _keep_to_matter(tree, node, *space)


def _mark(tree: Any, shader: Any, marks: Any) -> None:
    sockets = {socket.name: socket for socket in shader.inputs if socket.enabled}
    group = add_node(tree, "ShaderNodeGroup", {}, node_tree=marks)
    colour = next((sockets[name] for name in _COLOURS if name in sockets), None)
    for name, socket in {
        "Color": colour,
        "Roughness": sockets.get("Roughness"),
        "Metallic": sockets.get("Metallic"),
    }.items():
        if socket is not None:
            _feed(tree, _value(socket), group.inputs[name])
            tree.links.new(group.outputs[name], socket)
    for socket in (sockets[name] for name in _HIDDEN_BY_MARKS if name in sockets):
        if socket.is_linked or socket.default_value:
            tree.links.new(calculate(tree, "MULTIPLY", _value(socket), group.outputs["Left"]), socket)
    if (normal := sockets.get("Normal")) is not None:
        inputs = {"Height": group.outputs["Height"], "Distance": 1.0}
        inputs |= {"Normal": _value(normal)} if normal.is_linked else {}
        tree.links.new(add_node(tree, "ShaderNodeBump", inputs).outputs[0], normal)


def _keep_to_matter(tree: Any, node: Any, middle: tuple, size: tuple, uv: str, colours: str) -> None:
    """Give a node the coordinates that it had. A stand-in's own change as it is eaten, melts or falls apart."""

    def coordinates(kind: str) -> Any:
        if kind == "UV":
            return add_node(tree, "ShaderNodeUVMap", {}, uv_map=uv).outputs[0]
        rest = add_node(tree, "ShaderNodeAttribute", {}, attribute_name=AT_REST).outputs["Vector"]
        gain = [0.5 / (each or 1.0) for each in size]
        inputs = {0: rest, 1: gain, 2: [0.5 - at * each for at, each in zip(middle, gain, strict=True)]}
        return (
            rest
            if kind == "Object"
            else add_node(tree, "ShaderNodeVectorMath", inputs, operation="MULTIPLY_ADD").outputs[0]
        )

    if node.type == "TEX_COORD":
        for kind in ("Generated", "UV", *["Object"] * (node.object is None)):
            for link in node.outputs[kind].links:
                tree.links.new(coordinates(kind), link.to_socket)
    elif node.type in (*_GENERATED, "TEX_IMAGE"):
        if (vector := node.inputs.get("Vector")) and not vector.is_linked:
            tree.links.new(coordinates("UV" if node.type == "TEX_IMAGE" else "Generated"), vector)
    elif getattr(node, "uv_map", None) == "":
        node.uv_map = uv
    elif node.type == "VERTEX_COLOR" and not node.layer_name:
        node.layer_name = colours


def _value(socket: Any) -> Any:
    return socket.links[0].from_socket if socket.is_linked else socket.default_value


def _feed(tree: Any, value: Any, socket: Any) -> None:
    if isinstance(value, bpy.types.NodeSocket):
        tree.links.new(value, socket)
    else:
        socket.default_value = value
