"""Telling whether the artist has edited a material."""

import hashlib
from collections.abc import Iterator
from typing import Any

import bpy

from .blocks import animation_of

_OF_EVERY_NODE = {each.identifier for each in bpy.types.Node.bl_rna.properties} - {"mute"}


def digest(material: Any) -> str:
    """Return a digest of a material's nodes, which neither their layout nor the current frame changes."""
    return hashlib.sha256(repr(_contents(material.node_tree)).encode()).hexdigest()


def _contents(tree: Any) -> list[Any]:
    keys = {curve.data_path: [key.co[:] for key in curve.keyframe_points] for curve in animation_of(tree)}
    found = [
        (link.from_node.name, link.from_socket.identifier, link.to_node.name, link.to_socket.identifier)
        for link in tree.links
    ]
    for node in tree.nodes:
        sockets = [each for each in (*node.inputs, *node.outputs) if hasattr(each, "default_value")]
        values = [
            _plain(each.default_value) for each in sockets if not (keys and each.path_from_id("default_value") in keys)
        ]
        found.append((node.name, node.bl_idname, values, list(_settings(node, _OF_EVERY_NODE))))
    return [sorted(map(repr, found)), sorted(keys.items())]


def _settings(holder: Any, left_out: set[str]) -> Iterator[Any]:
    """Yield the values of a node, or of a part of one, such as a ramp."""
    for each in holder.bl_rna.properties:
        if each.identifier in left_out:
            continue
        value = getattr(holder, each.identifier)
        if isinstance(value, bpy.types.NodeTree):
            yield _contents(value)
        elif isinstance(value, bpy.types.ColorRamp | bpy.types.CurveMapping):
            yield list(_settings(value, {"rna_type"}))
        elif each.type == "COLLECTION":
            yield [list(_settings(part, {"rna_type", "select"})) for part in value]
        elif each.type != "POINTER" or isinstance(value, bpy.types.ID):
            yield _plain(value)


def _plain(value: Any) -> Any:
    if isinstance(value, bpy.types.ID):
        return value.name
    return tuple(value) if hasattr(value, "__len__") else value
