"""Tags as custom properties, with a control for each one that a custom property cannot show as it should."""

import json
import math
from pathlib import Path
from typing import Any

import bpy
from bpy_extras.anim_utils import action_get_channelbag_for_slot

from .blocks import PREFIX, tags_of
from .changes import with_properties

CATALOGUE = json.loads(Path(__file__).with_name("catalogue.json").read_bytes())
GROUPS: dict[str, dict[str, dict]] = CATALOGUE["groups"]
TIMES = ("instant", "duration")
KINDS = ("substance", "effect")  # The tags that say what an object is.
_UNSET = "UNSET"
_LARGEST = 1e9


def label_of(setting: dict) -> str:
    unit = {"instant": "frame", "duration": "frames"}.get(setting["widget"], setting["unit"])
    return setting["name"].removeprefix(setting["switch"]).replace("_", " ").strip().title() + f" ({unit})" * bool(unit)


def tooltip_of(setting: dict) -> str:
    """Blender adds the last full stop."""
    text = setting["description"]
    if setting["widget"] in TIMES:
        text = text.replace(", in seconds from the shot's time zero", "").replace(", likewise", "")
        text = text.replace("seconds", "frames").replace("time zero", "the first frame")
    return text.removesuffix(".")


def effect_of(item: Any) -> str | None:
    effect = str(item.get(f"{PREFIX}effect", "")).strip().lower()
    return effect if effect in CATALOGUE["effects"] else None


def source_of(item: Any) -> str | None:
    """Return the group of an object's settings as a source, if it is one."""
    if not ((effect := effect_of(item)) and CATALOGUE["effects"][effect]["is_poured"]):
        return None
    return "jet" if item.type in ("EMPTY", "CURVE", "CURVES") and not item.instance_collection else "pool"


def strays(item: Any) -> list[str]:
    """Return the names of an object's tags that its panels do not have."""
    groups = filter(None, ("object", source_of(item), effect_of(item)))
    known = {name for group in groups for name in GROUPS[group]}
    return [name for key in tags_of(item) if (name := key.removeprefix(PREFIX)) not in known]


def as_shown(scene: Any, setting: dict, value: float) -> float:
    """Return a tag's number as the panel has it: seconds become frames."""
    return value * _rate(scene) + _zero(scene, setting) if setting["widget"] in TIMES else value


def as_stored(scene: Any, setting: dict, value: float) -> float:
    return (value - _zero(scene, setting)) / _rate(scene) if setting["widget"] in TIMES else value


def _rate(scene: Any) -> float:
    return scene.render.fps / scene.render.fps_base


def _zero(scene: Any, setting: dict) -> int:
    return scene.frame_start - 1 if setting["widget"] == "instant" else 0


def limits_of(setting: dict) -> tuple[float, float]:
    low, high = setting["limits"]
    return -_LARGEST if low is None else low, _LARGEST if high is None else high


def set_tag(block: Any, setting: dict, value: Any) -> None:
    """Give an object or a scene a tag, with its limits and tooltip. None removes it, and its keys."""
    key, widget = PREFIX + setting["name"], setting["widget"]
    if value is None:
        return remove_tag(block, setting["name"])
    if widget in ("number", "count", *TIMES):
        kind = int if widget == "count" else float
        low, high = map(kind, limits_of(setting))
        block[key] = value = kind(min(max(value, low), high))
        step = 10.0 ** math.floor(math.log10(abs(value) or 1))  # In hundredths, so that a drag suits its size.
        dragging = {} if kind is int else {"precision": 3, "step": step}
        block.id_properties_ui(key).update(min=low, max=high, default=value, **dragging)
    elif widget in ("vector", "color"):
        block[key] = [float(each) for each in value]
        block.id_properties_ui(key).update(**({"subtype": "COLOR", "min": 0.0} if widget == "color" else {}))
    else:
        block[key] = value
    block.id_properties_ui(key).update(description=setting["description"].removesuffix("."))
    block.update_tag()


def remove_tag(block: Any, name: str) -> None:
    curves = curves_of(block)
    for curve in [each for each in curves if each.data_path == f'["{PREFIX}{name}"]']:
        curves.remove(curve)
    block.pop(PREFIX + name, None)
    block.update_tag()


def curves_of(block: Any) -> Any:
    """Return the F-curves of a data-block's action."""
    data = block.animation_data
    bag = data and data.action and action_get_channelbag_for_slot(data.action, data.action_slot)
    return bag.fcurves if bag else ()


def set_effect(item: Any, effect: str | None) -> None:
    """Give an object another effect, and drop the settings that only the last one had."""
    before = set(strays(item))
    set_tag(item, GROUPS["object"]["effect"], effect)
    for name in set(strays(item)) - before:
        remove_tag(item, name)


def _control(setting: dict) -> Any:
    """Return a property that stores nothing, and reads and writes a tag."""
    key, widget, choices = PREFIX + setting["name"], setting["widget"], setting["choices"]
    words = {"name": label_of(setting), "description": tooltip_of(setting), "options": set()}

    def get(self: Any) -> Any:
        value = self.id_data.get(key, setting["default"])
        if widget == "choice":
            spellings = [str(each).lower() for each in choices]
            return spellings.index(text) + 1 if key in self.id_data and (text := _spelled(value)) in spellings else 0
        if widget in TIMES:
            return as_shown(bpy.context.scene, setting, value) if isinstance(value, int | float) else 0.0
        if widget == "switch":
            return _spelled(value) in ("true", "1")
        return "" if value is None else value.name if isinstance(value, bpy.types.ID) else _as_text(value)

    def put(self: Any, value: Any) -> None:
        if widget == "choice":
            value = choices[value - 1] if value else None
        elif widget in TIMES:
            value = as_stored(bpy.context.scene, setting, value)
        elif widget != "switch":
            value = (widget == "object" and bpy.context.scene.objects.get(value)) or value or None
        if setting["name"] == "effect":
            set_effect(self.id_data, value)
        else:
            set_tag(self.id_data, setting, value)

    if widget == "choice":
        default = "Auto" if setting["default"] is None else f"Auto ({_choice_label(setting['default'])})"
        items = [(_UNSET, "Not Set" if setting["name"] in KINDS else default, "", 0)]
        for number, each in enumerate(choices, 1):
            about = CATALOGUE["effects"].get(each, {}) if setting["name"] == "effect" else {}
            items.append((str(each), _choice_label(each), about.get("description", "").removesuffix("."), number))
        return bpy.props.EnumProperty(items=items, get=get, set=put, **words)
    if widget in TIMES:
        return bpy.props.FloatProperty(precision=1, step=100, get=get, set=put, **words)
    if widget == "switch":
        return bpy.props.BoolProperty(get=get, set=put, **words)
    return bpy.props.StringProperty(subtype="FILE_PATH" if widget == "file" else "NONE", get=get, set=put, **words)


def _spelled(value: Any) -> str:
    return str(value).strip().lower()


def _as_text(value: Any) -> str:
    return ", ".join(f"{each:g}" for each in value.to_list()) if hasattr(value, "to_list") else str(value)


def _choice_label(choice: Any) -> str:
    if isinstance(choice, bool):
        return "Yes" if choice else "No"
    return "Off" if choice == "none" else str(choice).title()


def control_name(group: str, setting: dict) -> str | None:
    """Return a setting's control in `vitriol_tags`, or None if its custom property is drawn as it is."""
    return None if setting["widget"] in ("number", "count", "vector", "color") else f"{group}_{setting['name']}"


@with_properties(
    **{
        name: _control(setting)
        for group, settings in GROUPS.items()
        for setting in settings.values()
        if (name := control_name(group, setting))
    }
)
class VitriolTags(bpy.types.PropertyGroup):
    pass


def register() -> None:
    bpy.utils.register_class(VitriolTags)
    bpy.types.Object.vitriol_tags = bpy.props.PointerProperty(type=VitriolTags)
    bpy.types.Scene.vitriol_tags = bpy.props.PointerProperty(type=VitriolTags)


def unregister() -> None:
    del bpy.types.Object.vitriol_tags, bpy.types.Scene.vitriol_tags
    bpy.utils.unregister_class(VitriolTags)
