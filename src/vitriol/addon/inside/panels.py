"""The Vitriol tab of the 3D viewport's sidebar."""

import textwrap
import time
from collections.abc import Iterable
from typing import Any

import bpy

from .arcs import LAYOUT
from .baking import Job
from .folders import is_missing, stopped_bake, takes_of
from .operators import default_of, subject
from .tags import GROUPS, PREFIX, TIMES, as_frames, control_name, effect_of, label_of, source_of, strays

_ALWAYS = ("effect", "substance")
_LETTER = 6.6  # Its width in pixels.


class _Panel(bpy.types.Panel):
    bl_space_type, bl_region_type, bl_category = "VIEW_3D", "UI", "Vitriol"


class VITRIOL_PT_bake(_Panel):
    bl_label = "Bake"

    def draw(self, context: Any) -> None:
        layout, scene, state = self.layout, context.scene, context.scene.vitriol
        if Job.current is not None:
            _draw_job(layout, context, Job.current)
            return
        row = layout.row(align=True)
        row.scale_y = 1.4
        row.operator("vitriol.bake", text="Bake Draft", icon="PLAY").quality = "draft"
        row.operator("vitriol.bake", text="Bake Final", icon="RENDER_ANIMATION").quality = "final"
        if stopped := stopped_bake(scene):
            layout.operator("vitriol.resume", text=f"Resume the {stopped['quality'].title()}", icon="FRAME_NEXT")
        set_up = {} if LAYOUT.is_stale else LAYOUT.of(scene)
        for error, culprit in dict.fromkeys(
            [(state.error, state.culprit), (set_up.get("error"), set_up.get("culprit") or "")]
        ):
            if error:
                box = _draw_text(layout, context, error, "ERROR", is_alert=True)
                if culprit:
                    box.operator(
                        "vitriol.select", text=culprit, icon="RESTRICT_SELECT_OFF", translate=False
                    ).name = culprit
        for warning in state.warnings.splitlines():
            _draw_text(layout, context, warning, "INFO")
        if is_missing(scene):
            _draw_text(
                layout, context, "The files of this take are gone. Click it in Takes to bring them back.", "ERROR", True
            )
        if state.take and scene.render.engine != "CYCLES":
            _draw_text(layout, context, "The result's shaders are made for Cycles.", "INFO").prop(
                scene.render, "engine", text=""
            )
        if scene.vitriol_result.made or scene.vitriol_live.made:
            layout.operator("vitriol.restore", icon="LOOP_BACK")


def _draw_job(layout: Any, context: Any, job: Job) -> None:
    heard = job.child.heard
    if job.is_waiting:
        _draw_text(layout, context, "The take is ready, and loads when its scene is in Object Mode.", "INFO")
        return
    row = layout.row()
    row.label(text="Stopping" if job.child.is_cancelled else heard.get("doing", "Starting"))
    row.operator("vitriol.cancel", icon="CANCEL")
    column, stages = layout.column(align=True), heard.get("stages", ())
    for name, done, frames, left in stages:
        if done < frames:
            time_left = "" if left is None else f", {int(left // 60)}:{int(left % 60):02d} left"
            column.progress(factor=done / frames, text=f"{name}: {done}/{frames}{time_left}", translate=False)
    if finished := [name for name, done, frames, _ in stages if done == frames]:
        _draw_text(layout, context, f"Done: {', '.join(finished)}", "CHECKMARK")
    layout.prop(context.scene.vitriol, "follows")
    for warning in heard.get("warnings", ()):
        _draw_text(layout, context, warning, "INFO")


def _draw_text(layout: Any, context: Any, text: str, icon: str, is_alert: bool = False) -> Any:
    """Draw text in a box, in lines that fit the sidebar, and return the box."""
    pixels = (context.region.width if context.region else 300) / (context.preferences.system.ui_scale or 1)
    column = (box := layout.box()).column(align=True)
    column.alert, column.scale_y = is_alert, 0.8
    for number, line in enumerate(textwrap.wrap(text, max(int((pixels - 70) / _LETTER), 16))):
        column.label(text=line, icon="BLANK1" if number else icon, translate=False)
    return box


class VITRIOL_PT_object(_Panel):
    bl_label = "Object"

    def draw(self, context: Any) -> None:
        layout, item = self.layout, subject(context)
        layout.operator_menu_enum("vitriol.add_source", "effect", icon="ADD")
        if item is None:
            layout.label(text="Select one of your objects.")
            return
        layout.label(text=item.name, icon="OBJECT_DATA", translate=False)
        effect, source, own = effect_of(item), source_of(item), GROUPS["object"]
        _draw_settings(layout, context, item, "object", ["effect"] if source else ["substance", "effect"])
        taken = {*_ALWAYS, *GROUPS.get(effect or "", ())}
        sections = {"Body": ("object", [name for name in own if name not in taken])} if not source else {}
        sections |= {source.title(): (source, list(GROUPS[source]))} if source else {}
        sections |= {effect.title(): (effect, list(GROUPS[effect]))} if effect else {}
        for title, (group, names) in sections.items():
            header, body = layout.panel(f"vitriol_{group}", default_closed=group != source)
            count = sum(PREFIX + name in item for name in names)
            header.label(text=title + f" ({count} set)" * bool(count))
            if body is not None:
                _draw_settings(body, context, item, group, names)
        for name in [*strays(item), *(name for name in own if source and name not in taken and PREFIX + name in item)]:
            row = layout.row()
            row.label(text=f"{name} is no setting of this", icon="ERROR", translate=False)
            _draw_reset(row, "object", name)


def _draw_settings(layout: Any, context: Any, block: Any, group: str, names: Iterable[str]) -> None:
    column = layout.column()
    for name in names:
        setting, key = GROUPS[group][name], PREFIX + name
        split = column.split(factor=0.45)
        heading, row, control = split.row(), split.row(align=True), control_name(group, setting)
        heading.alignment = "RIGHT"
        heading.label(text=label_of(setting))
        if key not in block and (control is None or setting["widget"] in TIMES):
            row.active = False
            button = row.operator("vitriol.set_tag", text=_default_text(context.scene, block, setting))
            button.group, button.name = group, name
        elif control is None:
            (row.column() if setting["widget"] == "vector" else row).prop(block, f'["{key}"]', text="")
        elif setting["widget"] == "object":
            row.prop_search(
                block.vitriol_tags, control, context.scene, "objects", text="", results_are_suggestions=True
            )
        else:
            row.prop(block.vitriol_tags, control, text="")
        if key in block and setting["is_keyable"] and control is None:
            row.prop_decorator(block, f'["{key}"]', index=-1 if setting["widget"] == "number" else 0)
        if key in block and setting["widget"] not in ("choice", "object"):
            _draw_reset(row, group, name)


def _draw_reset(row: Any, group: str, name: str) -> None:
    button = row.operator("vitriol.remove_tag", text="", icon="X")
    button.group, button.name = group, name


def _default_text(scene: Any, block: Any, setting: dict) -> str:
    if (value := default_of(scene, block, setting)) is None:
        return "Auto"
    values = (
        value
        if isinstance(value, list)
        else [as_frames(scene, setting, value) if setting["widget"] in TIMES else value]
    )
    text = ", ".join(f"{each:.{6 if abs(each) >= 100 else 3}g}" for each in values)
    return f"Auto ({text})" if setting["default"] is None else text


class VITRIOL_PT_takes(_Panel):
    bl_label = "Takes"

    @classmethod
    def poll(cls, context: Any) -> bool:
        return bool(takes_of(context.scene))

    def draw(self, context: Any) -> None:
        takes, shown, column = takes_of(context.scene), context.scene.vitriol.take, self.layout.column(align=True)
        for number in sorted(map(int, takes), reverse=True):
            take = takes[str(number)]
            text = f"{number}: {take['quality']}, {time.strftime('%d %b %H:%M', time.localtime(take['made']))}"
            icon = "CHECKMARK" if take["is_approved"] else "BLANK1"
            column.operator("vitriol.show_take", text=text, icon=icon, depress=number == shown).take = number
        row = self.layout.row()
        if str(shown) in takes and not takes[str(shown)]["is_approved"]:
            row.operator("vitriol.approve")
        row.operator("vitriol.prune")


class VITRIOL_PT_scene(_Panel):
    bl_label, bl_options = "Scene", {"DEFAULT_CLOSED"}

    def draw(self, context: Any) -> None:
        _draw_settings(self.layout, context, context.scene, "scene", GROUPS["scene"])
        self.layout.prop(context.scene.vitriol, "shows_arcs")
        row = self.layout.row()
        row.enabled = Job.current is None
        row.prop(context.scene.vitriol, "folder")


CLASSES = [VITRIOL_PT_bake, VITRIOL_PT_object, VITRIOL_PT_takes, VITRIOL_PT_scene]
