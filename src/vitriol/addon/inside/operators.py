"""The buttons."""

import math
from typing import Any

import bpy
from mathutils import Matrix, Vector

from . import engine, result
from .arcs import LAYOUT
from .baking import Job, select, set_messages
from .changes import with_properties
from .folders import stopped_bake, takes_of
from .tags import (
    CATALOGUE,
    GROUPS,
    as_shown,
    as_stored,
    label_of,
    limits_of,
    remove_tag,
    set_effect,
    set_tag,
    tooltip_of,
)
from .wrapping import draw_lines

_HIDDEN = {"HIDDEN", "SKIP_SAVE"}
_TAG = {"group": bpy.props.StringProperty(options=_HIDDEN), "name": bpy.props.StringProperty(options=_HIDDEN)}
_WAIT = bpy.props.BoolProperty(name="Wait", description="Return only when it has ended", options=_HIDDEN)


def subject(context: Any) -> Any:
    """Return the object whose tags the panels show, which for a stand-in is its original."""
    item = context.active_object
    if item is None or item.vitriol_original:
        return None if item is None else item.vitriol_original
    return None if item in context.scene.vitriol_result.blocks(bpy.types.Object) else item


class _EngineOperator(bpy.types.Operator):
    """One that gives the engine a job. With `wait`, an error is raised, as a script needs."""

    @classmethod
    def poll(cls, context: Any) -> bool:
        cls.poll_message_set("Vitriol is at work" if engine.HAS_USD else engine.NO_USD)
        return engine.HAS_USD and Job.current is None

    def run(self, context: Any, kind: str, **asked: Any) -> set[str]:
        job = Job(context.scene, kind, **asked)
        if not self.wait:
            job.start()
            return {"FINISHED"}
        job.wait()
        for warning in context.scene.vitriol.warnings.splitlines():
            self.report({"WARNING"}, warning)
        if context.scene.vitriol.error:
            self.report({"ERROR"}, context.scene.vitriol.error)
        return {"CANCELLED" if context.scene.vitriol.error else "FINISHED"}


@with_properties(
    quality=bpy.props.EnumProperty(items=[("draft", "Draft", ""), ("final", "Final", "")], options=_HIDDEN), wait=_WAIT
)
class VITRIOL_OT_bake(_EngineOperator):
    bl_idname, bl_label = "vitriol.bake", "Bake"

    @classmethod
    def description(cls, context: Any, properties: Any) -> str:
        if properties.quality == "final":
            return "Simulate the scene finely, keeping to its draft"
        return "Simulate the scene quickly. Only what has changed since an earlier take is done again"

    def execute(self, context: Any) -> set[str]:
        return self.run(context, "bake", quality=self.quality)


@with_properties(wait=_WAIT)
class VITRIOL_OT_resume(_EngineOperator):
    """Go on with the bake that was stopped, of the scene as it was then"""

    bl_idname, bl_label = "vitriol.resume", "Resume"

    @classmethod
    def poll(cls, context: Any) -> bool:
        return engine.HAS_USD and Job.current is None and bool(stopped_bake(context.scene))

    def execute(self, context: Any) -> set[str]:
        return self.run(context, "resume")


class VITRIOL_OT_cancel(bpy.types.Operator):
    """Stop the bake. Its finished frames are kept for Resume"""

    bl_idname, bl_label = "vitriol.cancel", "Cancel"

    @classmethod
    def poll(cls, context: Any) -> bool:
        return Job.current is not None and not Job.current.child.is_cancelled

    def execute(self, context: Any) -> set[str]:
        assert Job.current is not None
        Job.current.child.cancel()
        return {"FINISHED"}


@with_properties(take=bpy.props.IntProperty(options=_HIDDEN), wait=_WAIT)
class VITRIOL_OT_show_take(_EngineOperator):
    """Put this take in the scene, with your materials as they are now"""

    bl_idname, bl_label = "vitriol.show_take", "Show Take"

    def execute(self, context: Any) -> set[str]:
        if str(self.take) not in takes_of(context.scene):
            self.report({"ERROR"}, f"There is no take {self.take}. The Takes panel lists them.")
            return {"CANCELLED"}
        return self.run(context, "show", take=self.take)


@with_properties(wait=_WAIT)
class VITRIOL_OT_approve(_EngineOperator):
    """Keep the take that is shown whole and for good"""

    bl_idname, bl_label = "vitriol.approve", "Approve"

    def execute(self, context: Any) -> set[str]:
        return self.run(context, "approve", take=context.scene.vitriol.take)


@with_properties(wait=_WAIT)
class VITRIOL_OT_prune(_EngineOperator):
    """Free disk space: delete every take but the last that was made and those that are approved, finals too"""

    bl_idname, bl_label = "vitriol.prune", "Delete Old Takes"

    def invoke(self, context: Any, event: Any) -> set[str]:
        message = "Only the last take made and the approved ones stay. This cannot be undone."
        return context.window_manager.invoke_confirm(self, event, message=message, confirm_text="Delete")

    def execute(self, context: Any) -> set[str]:
        return self.run(context, "prune", take=context.scene.vitriol.take)


class VITRIOL_OT_restore(bpy.types.Operator):
    """Take the result out, and leave your scene as it was. The takes stay on disk"""

    bl_idname, bl_label, bl_options = "vitriol.restore", "Restore Scene", {"UNDO"}

    @classmethod
    def poll(cls, context: Any) -> bool:
        cls.poll_message_set("It needs Object Mode, and no bake under way")
        return Job.current is None and context.mode == "OBJECT"

    def execute(self, context: Any) -> set[str]:
        if kept := result.restore(context.scene):
            self.report({"INFO"}, f"The materials that you edited stay in the file: {', '.join(kept)}")
        set_messages(context.scene)
        return {"FINISHED"}


class VITRIOL_OT_dismiss(bpy.types.Operator):
    """Clear the last bake's messages"""

    bl_idname, bl_label, bl_options = "vitriol.dismiss", "Dismiss", {"UNDO", "INTERNAL"}

    def execute(self, context: Any) -> set[str]:
        set_messages(context.scene)
        return {"FINISHED"}


@with_properties(name=bpy.props.StringProperty(options=_HIDDEN))
class VITRIOL_OT_select(bpy.types.Operator):
    """Select the object at fault"""

    bl_idname, bl_label, bl_options = "vitriol.select", "Select", {"UNDO", "INTERNAL"}

    def execute(self, context: Any) -> set[str]:
        select(context.scene, self.name)
        return {"FINISHED"}


@with_properties(
    effect=bpy.props.EnumProperty(
        name="Effect",
        items=[
            (name, name.title(), effect["description"].removesuffix("."))
            for name, effect in CATALOGUE["effects"].items()
            if effect["is_poured"] or name == "fire"
        ],
    )
)
class VITRIOL_OT_add_source(bpy.types.Operator):
    """Add an empty that is aimed at the selected object, or with none selected, one at the 3D cursor"""

    bl_idname, bl_label, bl_options = "vitriol.add_source", "Add Source", {"REGISTER", "UNDO"}

    @classmethod
    def poll(cls, context: Any) -> bool:
        cls.poll_message_set("It needs Object Mode")
        return context.mode == "OBJECT"

    def execute(self, context: Any) -> set[str]:
        target = subject(context) if context.active_object in context.selected_objects else None
        item = bpy.data.objects.new(self.effect.title(), None)
        item.location, item.empty_display_type = context.scene.cursor.location, "SPHERE"
        item.empty_display_size = 0.1 / context.scene.unit_settings.scale_length
        set_effect(item, self.effect)
        if target is not None and (corners := _corners(context, target)):
            low, high = (Vector([extreme(axis) for axis in zip(*corners, strict=True)]) for extreme in (min, max))
            middle, size = (low + high) / 2, max(high - low)
            item.empty_display_size = 0.08 * size
            if self.effect == "fire":
                item.location = middle.x, low.y, low.z + 0.2 * (high.z - low.z)
            else:
                item.location = middle + 1.8 * size * _from_the_side(context.scene, middle)
                item.location.z = high.z + 0.3 * size
                set_tag(item, GROUPS["jet"]["at"], target)
        (context.collection if context.collection.is_editable else context.scene.collection).objects.link(item)
        context.view_layer.update()
        select(context.scene, item.name)
        return {"FINISHED"}


def _from_the_side(scene: Any, target: Vector) -> Vector:
    """Return a level direction from a target, from which a jet shows its length and lands where the camera sees it."""
    toward = (scene.camera.matrix_world.translation - target).xy if scene.camera else Vector((0, 0))
    return (
        Matrix.Rotation(math.radians(50), 3, "Z") @ (toward.normalized() if toward.length else Vector((0, -1))).to_3d()
    )


def _corners(context: Any, target: Any) -> list[Vector]:
    """Return those of the boxes of the meshes in, under or standing in for an object."""
    family = {target, *target.children_recursive}
    return [
        each.matrix_world @ Vector(corner)
        for each in context.evaluated_depsgraph_get().object_instances
        if each.object.type == "MESH"
        if not family.isdisjoint((owner := (each.parent or each.object).original, owner.vitriol_original))
        for corner in each.object.bound_box
    ]


@with_properties(**_TAG, value=bpy.props.FloatProperty(precision=3, options={"SKIP_SAVE"}))
class VITRIOL_OT_set_tag(bpy.types.Operator):
    """Give a setting its default as a tag. Where that is not known, a number is asked for and not made up."""

    bl_idname, bl_label, bl_options = "vitriol.set_tag", "Set", {"UNDO", "INTERNAL"}

    @classmethod
    def description(cls, context: Any, properties: Any) -> str:
        return f"{tooltip_of(GROUPS[properties.group][properties.name])}.\nClick to give it a value of your own"

    def invoke(self, context: Any, event: Any) -> set[str]:
        setting = GROUPS[self.group][self.name]
        if self._first_value(context) is not None:
            return self.execute(context)
        return context.window_manager.invoke_props_dialog(self, title=label_of(setting), confirm_text="Set")

    def draw(self, context: Any) -> None:
        draw_lines(self.layout, context, f"{tooltip_of(GROUPS[self.group][self.name])}.", 280)
        self.layout.activate_init = True
        self.layout.prop(self, "value", text="")

    def execute(self, context: Any) -> set[str]:
        setting = GROUPS[self.group][self.name]
        if (value := self._first_value(context)) is None:
            value, (low, high) = float(f"{self.value:.7g}"), limits_of(setting)  # As it was typed, not as a float32.
            if not low <= (value := as_stored(context.scene, setting, value)) <= high:
                low, high = (as_shown(context.scene, setting, end) for end in (low, high))
                self.report({"ERROR"}, f"{label_of(setting)} must be from {low:g} to {high:g}.")
                return {"CANCELLED"}
        set_tag(_holder(context, self.group), setting, value)
        return {"FINISHED"}

    def _first_value(self, context: Any) -> Any:
        setting = GROUPS[self.group][self.name]
        if (value := default_of(context.scene, _holder(context, self.group), setting)) is not None:
            return value
        return {"vector": (0, 0, 0) if setting["unit"] else (0, 0, -1), "color": (1, 1, 1)}.get(setting["widget"])


def _holder(context: Any, group: str) -> Any:
    return context.scene if group == "scene" else subject(context)


def default_of(scene: Any, block: Any, setting: dict) -> Any:
    """Return the value of a setting that is left out, if it is fixed or the engine has said what it chose."""
    chosen = LAYOUT.of(scene).get("chosen", {}).get(block.name, {}) if block != scene else {}
    return chosen.get(setting["name"]) if setting["default"] is None else setting["default"]


@with_properties(**_TAG)
class VITRIOL_OT_remove_tag(bpy.types.Operator):
    """Go back to the default, and delete any keys"""

    bl_idname, bl_label, bl_options = "vitriol.remove_tag", "Reset", {"UNDO", "INTERNAL"}

    def execute(self, context: Any) -> set[str]:
        remove_tag(_holder(context, self.group), self.name)
        return {"FINISHED"}


CLASSES = [value for name, value in list(vars().items()) if name.startswith("VITRIOL_OT_")]
