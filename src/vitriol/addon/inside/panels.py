"""The Vitriol tab of the 3D viewport's sidebar."""

import itertools
import math
import time
from collections.abc import Iterable
from typing import Any

import bpy

from . import engine
from .arcs import LAYOUT
from .baking import Job
from .blocks import PREFIX, tags_of
from .folders import is_missing, stopped_bake, takes_of
from .operators import default_of, subject
from .tags import GROUPS, KINDS, TIMES, as_shown, control_name, effect_of, label_of, source_of, strays
from .wrapping import draw_lines, width_of

_LABELS = 0.48  # Their share of a row.
# In pixels: what the sidebar's tabs and a panel's edges take of its width, and then what a box with an icon takes.
_MARGINS, _BOX = 60, 36
_SHAPELESS = ("CAMERA", "LIGHT", "LIGHT_PROBE", "SPEAKER")


class _Panel(bpy.types.Panel):
    bl_space_type, bl_region_type, bl_category = "VIEW_3D", "UI", "Vitriol"


class VITRIOL_PT_bake(_Panel):
    bl_label = "Bake"

    def draw(self, context: Any) -> None:
        layout, scene, state = self.layout, context.scene, context.scene.vitriol
        if Job.current is not None:
            _draw_job(layout, context, Job.current)
            return
        if engine.HAS_USD:
            row = layout.row(align=True)
            row.scale_y = 1.4
            row.operator("vitriol.bake", text="Bake Draft", icon="PLAY").quality = "draft"
            row.operator("vitriol.bake", text="Bake Final", icon="RENDER_ANIMATION").quality = "final"
        else:
            _draw_text(layout, context, f"{engine.NO_USD}.", "ERROR")
        if stopped := stopped_bake(scene):
            layout.operator("vitriol.resume", text=f"Resume the {stopped['quality'].title()}", icon="FRAME_NEXT")
        _draw_messages(layout, context)
        if is_missing(scene):
            _draw_text(layout, context, "The files of this take are gone. Click it in Takes to get them back.", "ERROR")
        if state.take and scene.render.engine != "CYCLES":
            box = _draw_text(layout, context, "The result's shaders are made for Cycles.", "INFO")
            box.prop(scene.render, "engine", text="")
        if scene.vitriol_result.made:
            layout.operator("vitriol.restore", icon="LOOP_BACK")


def _draw_messages(layout: Any, context: Any) -> None:
    """Draw what the last bake said, and any other fault that the arcs have found in the scene as it is now."""
    state, set_up = context.scene.vitriol, LAYOUT.of(context.scene)
    for error, culprit in {set_up.get("error"): set_up.get("culprit"), state.error: state.culprit}.items():
        if error:
            box = _draw_text(layout, context, error, "ERROR")
            box.active = not (LAYOUT.is_stale and error == set_up.get("error"))  # Gone, it would move what is dragged.
            if culprit:
                box.operator("vitriol.select", text=culprit, icon="RESTRICT_SELECT_OFF", translate=False).name = culprit
    for warning in state.warnings.splitlines():
        _draw_text(layout, context, warning, "INFO")
    if state.warnings or state.error not in ("", set_up.get("error")):
        layout.operator("vitriol.dismiss", icon="X")


def _draw_job(layout: Any, context: Any, job: Job) -> None:
    heard = job.child.heard
    if job.is_waiting:
        _draw_text(layout, context, "The take is ready, and loads when its scene is in Object Mode.", "INFO")
        return
    row = layout.row()
    row.label(text="Stopping" if job.child.is_cancelled else heard.get("doing", "Starting"))
    row.operator("vitriol.cancel", icon="CANCEL")
    layout.prop(context.scene.vitriol, "follows")
    column, stages = layout.column(align=True), heard.get("stages", ())
    for name, done, frames, left in stages:
        if done < frames:
            time_left = "" if left is None else ", {}:{:02d} left".format(*divmod(math.ceil(left), 60))
            column.progress(factor=done / frames, text=f"{name}: {done}/{frames}{time_left}", translate=False)
    if finished := [name for name, done, frames, _ in stages if done == frames]:
        _draw_text(layout, context, f"Done: {', '.join(finished)}", "CHECKMARK")
    for warning in heard.get("warnings", ()):
        _draw_text(layout, context, warning, "INFO")


def _draw_text(layout: Any, context: Any, text: str, icon: str) -> Any:
    """Draw text in a box, and return the box."""
    column = (box := layout.box()).column()
    column.alert = icon == "ERROR"
    draw_lines(column, context, text, _room(context) - _BOX, icon)
    return box


def _room(context: Any) -> float:
    return (context.region.width if context.region else 300) / (context.preferences.system.ui_scale or 1) - _MARGINS


class VITRIOL_PT_object(_Panel):
    bl_label = "Object"

    def draw(self, context: Any) -> None:
        layout, item = self.layout, subject(context)
        layout.operator_menu_enum("vitriol.add_source", "effect", icon="ADD")
        if item is None or (item.type in _SHAPELESS and not tags_of(item)):
            layout.label(text="Select one of your meshes or empties.")
            return
        layout = layout.column()
        layout.enabled = item.is_editable
        layout.label(text=item.name, icon="OBJECT_DATA", translate=False)
        effect, source, tags = effect_of(item), source_of(item), {key.removeprefix(PREFIX) for key in tags_of(item)}
        _draw_settings(layout, context, item, "object", ["effect"] if source and "substance" not in tags else KINDS)
        body = [name for name in GROUPS["object"] if name not in (*KINDS, *GROUPS.get(effect or "", ()))]
        sections = {group: list(GROUPS[group]) for group in (source, effect) if group}
        for group, names in (sections if source else {"object": body} | sections).items():
            header, inside = layout.panel(f"vitriol_{group}", default_closed=group != source)
            count = len(tags.intersection(names))
            header.label(text=("Body" if group == "object" else group.title()) + f" ({count} set)" * bool(count))
            if group == "jet" and LAYOUT.is_stale and context.scene.vitriol.shows_arcs and Job.current is None:
                header.label(text="Aiming", icon="TIME")
            if inside is not None:
                _draw_settings(inside, context, item, group, names)
        for name in [*strays(item), *(name for name in body if source and name in tags)]:
            box = _draw_text(layout, context, f'"{name}" is no setting of this object.', "ERROR")
            _draw_reset(box, "object", name, text="Remove")


def _draw_settings(layout: Any, context: Any, block: Any, group: str, names: Iterable[str]) -> None:
    """Those of a switch show in a box, while that is on or they are set."""
    column, settings = layout.column(), GROUPS[group]
    for switch, run in itertools.groupby(names, lambda name: settings[name]["switch"]):
        is_on = not switch or getattr(block.vitriol_tags, f"{group}_{switch}")
        shown = [settings[name] for name in run if is_on or PREFIX + name in block]
        rows = column.box().column() if switch and shown else column
        for setting in shown:
            if width_of(context, label := label_of(setting)) > _LABELS * _room(context) - 4:
                rows.label(text=label)
                label = ""
            split = rows.split(factor=_LABELS)
            heading = split.row()
            heading.alignment = "RIGHT"
            heading.label(text=label)
            _draw_value(split.row(align=True), context.scene, block, group, setting)


def _draw_value(row: Any, scene: Any, block: Any, group: str, setting: dict) -> None:
    name, widget, control = setting["name"], setting["widget"], control_name(group, setting)
    is_set, path = PREFIX + name in block, f'["{PREFIX}{name}"]'
    if not is_set and (control is None or widget in TIMES):
        row.active = False
        button = row.operator("vitriol.set_tag", text=_default_text(scene, block, setting))
        button.group, button.name = group, name
    elif control is None:
        (row.column(align=True) if widget == "vector" else row).prop(block, path, text="")
        if setting["is_keyable"]:
            row.column(align=True).prop_decorator(block, path)
    elif widget == "object":
        row.prop_search(block.vitriol_tags, control, scene, "objects", text="", results_are_suggestions=True)
    else:
        row.prop(block.vitriol_tags, control, text="")
    if is_set and widget not in ("choice", "object"):
        _draw_reset(row, group, name)


def _draw_reset(row: Any, group: str, name: str, text: str = "") -> None:
    button = row.operator("vitriol.remove_tag", text=text, icon="X")
    button.group, button.name = group, name


def _default_text(scene: Any, block: Any, setting: dict) -> str:
    if (value := default_of(scene, block, setting)) is None:
        return "Auto"
    values = value if isinstance(value, list) else [as_shown(scene, setting, value)]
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
