"""The objects that show in place of those that an effect has damaged or moved."""

from pathlib import Path
from typing import Any

import bpy

from ...cycles.inside.building import material_of
from ...cycles.inside.trees import Step, add_modifier, add_node, end_with, stored, storing
from .materials import AT_REST, marks_group, texture_space, with_marks
from .tags import curves_of

_RAYS = [f"visible_{ray}" for ray in ("camera", "diffuse", "glossy", "transmission", "volume_scatter", "shadow")]
_SHARED = ("is_holdout", "is_shadow_catcher", "pass_index", "color", "lightgroup")


class StandIns:
    """Dresses imported objects as the artist's own. `looks` are the node graphs of a take, by number."""

    def __init__(self, looks: list[list[dict]], folder: Path) -> None:
        self._looks, self._folder, self._made = looks, folder, dict[tuple, Any]()

    def dress(self, item: Any, prim: dict, owner: Any) -> None:
        """Give an object the materials and settings of the one that it stands for, which is `owner` or in it."""
        source = owner if prim["source"] == owner.name else bpy.data.objects.get(prim["source"])
        item.name, item.vitriol_original = f"{prim['source']} (Vitriol)", owner
        for name in _SHARED:
            setattr(item, name, getattr(source or owner, name))
        for name in _RAYS:
            setattr(item, name, getattr(owner, name) and getattr(source or owner, name))
        if theirs := [each for each in owner.users_collection if each.is_editable and not each.override_library]:
            for collection in item.users_collection:  # So that view layers and light linking treat the two alike.
                collection.objects.unlink(item)
            for collection in theirs:
                collection.objects.link(item)
        if _is_keyed(owner, "hide_render"):
            variable = (driver := item.driver_add("hide_render").driver).variables.new()
            driver.type, variable.targets[0].id, variable.targets[0].data_path = "SUM", owner, "hide_render"
        if item.type == "LIGHT" and source:
            item.data = source.data
        elif item.type == "MESH":
            self._shade(item, prim, source)

    def _shade(self, item: Any, prim: dict, source: Any) -> None:
        own = [slot.material for slot in source.material_slots] if source and prim["is_own"] else []
        item.data.materials.clear()
        for slot, described in enumerate(prim["materials"]):
            material = own[slot] if slot < len(own) else bpy.data.materials.get(described["name"])
            look = prim["looks"][slot] if "looks" in prim else None
            item.data.materials.append(
                material if look is None else self._marked(material, look, texture_space(source))
            )
        tree, geometry = add_modifier(item)
        steps: list[Step] = [("GeometryNodeSetMaterialIndex", {"Material Index": stored(tree, "blender_slot", "INT")})]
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


def hide(owner: Any, changes: Any) -> None:
    """Hide an original. If its own switches are keyed, they would show it again, so no ray is left to see it."""
    if _is_keyed(owner, "hide_render"):
        for name in _RAYS:
            changes.set(owner, name, False)
    else:
        changes.set(owner, "hide_render", True)
    if _is_keyed(owner, "hide_viewport"):
        changes.set(owner, "display_type", "BOUNDS")
    else:
        changes.set(owner, "hide_viewport", True)


def _is_keyed(item: Any, path: str) -> bool:
    drivers = item.animation_data.drivers if item.animation_data else ()
    return any(curve.data_path == path for curve in (*curves_of(item), *drivers))
