"""The objects that show in place of those that an effect has damaged or moved."""

from pathlib import Path
from typing import Any

import bpy

from ...cycles.inside.building import material_of
from ...cycles.inside.trees import Step, add_modifier, add_node, end_with, stored, storing
from .blocks import SLOT, is_keyed
from .materials import AT_REST, marks_group, texture_space, with_marks

_RAYS = [f"visible_{ray}" for ray in ("camera", "diffuse", "glossy", "transmission", "volume_scatter", "shadow")]
_SHARED = ("is_holdout", "is_shadow_catcher", "pass_index", "color", "lightgroup", "shadow_terminator_geometry_offset")
_IN_CYCLES = ("use_motion_blur", "shadow_terminator_offset", "is_caustics_caster", "is_caustics_receiver")
_WIDENED = {"BYTE_COLOR": "FLOAT_COLOR", "INT8": "INT", "FLOAT2": "FLOAT_VECTOR"}  # As Named Attribute reads them.


def by_full_name(blocks: Any) -> dict[str, Any]:
    return {block.name_full: block for block in blocks}


class StandIns:
    """Dresses imported objects as the artist's own. `looks` are the node graphs of a take, by number."""

    def __init__(self, looks: list[list[dict]], folder: Path) -> None:
        self._looks, self._folder, self._made = looks, folder, dict[tuple, Any]()
        self._objects, self._materials = by_full_name(bpy.data.objects), by_full_name(bpy.data.materials)

    def dress(self, item: Any, prim: dict, owner: Any) -> None:
        """Give an object the materials and settings of the one that it stands for, which is `owner` or in it."""
        source = self._objects.get(prim["source"])
        item.name, item.vitriol_original = f"{(source or owner).name} (Vitriol)", owner
        _copy_settings(item, source or owner, owner)
        if theirs := [each for each in owner.users_collection if each.is_editable and not each.override_library]:
            for collection in item.users_collection:  # So that view layers and light linking treat the two alike.
                collection.objects.unlink(item)
            for collection in theirs:
                collection.objects.link(item)
        if item.type == "MESH":
            self._shade(item, prim, source)
        elif source and item.type == source.type == "LIGHT":
            item.data = source.data
        elif source and item.type != "LIGHT":
            for slot in source.material_slots:
                item.data.materials.append(slot.material)

    def _shade(self, item: Any, prim: dict, source: Any) -> None:
        own = [slot.material for slot in source.material_slots] if source and prim["is_own"] else []
        item.data.materials.clear()
        for slot, described in enumerate(prim["materials"]):
            material = own[slot] if slot < len(own) else self._materials.get(described["name"])
            look = prim["looks"][slot] if "looks" in prim else None
            item.data.materials.append(
                material if look is None else self._marked(material, look, texture_space(source))
            )
        if source:
            _copy_defaults(item.data, source.data, {name: label for label, name, _, _ in prim["renamed"]})
        tree, geometry = add_modifier(item)
        steps: list[Step] = [("GeometryNodeSetMaterialIndex", {"Material Index": stored(tree, SLOT, "INT")})]
        for label, name, kind, domain in prim["renamed"]:
            value = stored(tree, label, _WIDENED.get(kind, kind))
            inputs = {"Name": name, "Value": value, "data_type": kind, "domain": domain}
            steps.append(("GeometryNodeStoreNamedAttribute", inputs))
        if "looks" in prim:
            label, rows = prim["rest"]
            at_rest = stored(tree, label)
            matrix = {4 * column + row: rows[row][column] for row in range(3) for column in range(4)}
            placed = {0: at_rest, 1: add_node(tree, "FunctionNodeCombineMatrix", matrix).outputs[0]}
            in_world = add_node(tree, "FunctionNodeTransformPoint", placed).outputs[0]
            steps.append(storing(AT_REST, at_rest))
            for old, new, width in prim["copies"]:
                steps.append(
                    storing(
                        new, in_world if old == label else stored(tree, old, "FLOAT" if width == 1 else "FLOAT_VECTOR")
                    )
                )
        end_with(tree, geometry, steps)

    def _marked(self, material: Any, look: dict, space: tuple) -> Any:
        """Return a slot's material with its marks. An empty slot gets the look of its substance."""
        if "shader" in look and material is None:
            return self._once(
                ("shader", look["shader"]),
                lambda: material_of("Vitriol surface", self._looks[look["shader"]], self._folder),
            )
        if material is None or "marks" not in look:  # The slot has been filled or emptied since the bake.
            return material
        marks = self._once(("marks", look["marks"]), lambda: marks_group(self._looks[look["marks"]], self._folder))
        return self._once((material, marks, space), lambda: with_marks(material, marks, space))

    def _once(self, key: tuple, make: Any) -> Any:
        if key not in self._made:
            self._made[key] = make()
        return self._made[key]


def _copy_settings(item: Any, source: Any, owner: Any) -> None:
    for name in _SHARED:
        setattr(item, name, getattr(source, name))
    for name in _RAYS:
        setattr(item, name, getattr(owner, name) and getattr(source, name))
    for name in _IN_CYCLES if hasattr(item, "cycles") else ():
        setattr(item.cycles, name, getattr(source.cycles, name))
    for key, value in (*owner.items(), *source.items()):  # A material may read them.
        if not key.lower().startswith("vitriol"):
            item[key] = value
    keyed = [each for each in {owner, source} if is_keyed(each, "hide_render")]
    item.hide_render = any(each.hide_render for each in {owner, source}.difference(keyed))
    for each in keyed if not item.hide_render else ():
        variable = (driver := item.driver_add("hide_render").driver).variables.new()
        driver.type, variable.targets[0].id, variable.targets[0].data_path = "MAX", each, "hide_render"


def _copy_defaults(mesh: Any, given: Any, labels: dict[str, str]) -> None:
    """Give a mesh the texture space and the UV map that nodes use if they name none. `labels` are USD's names."""
    if hasattr(given, "texspace_size"):
        mesh.use_auto_texspace = False
        mesh.texspace_location, mesh.texspace_size = given.texspace_location, given.texspace_size
    if isinstance(given, bpy.types.Mesh):
        for name in (labels.get(each.name, each.name) for each in given.uv_layers if each.active_render):
            if name in mesh.uv_layers:
                mesh.uv_layers[name].active_render = True


def hide(owner: Any, changes: Any, has_stand_in: bool) -> None:
    """Hide an original. If its own switches are keyed, they would show it again, so no ray is left to see it.

    One with no stand-in, such as a pool's shape, stays in the viewport as wires, so that it can be selected.
    """
    if is_keyed(owner, "hide_render"):
        for name in _RAYS:
            changes.set(owner, name, False)
    else:
        changes.set(owner, "hide_render", True)
    if not has_stand_in:
        changes.set(owner, "display_type", "WIRE")
    elif is_keyed(owner, "hide_viewport"):
        changes.set(owner, "display_type", "BOUNDS")
    else:
        changes.set(owner, "hide_viewport", True)
