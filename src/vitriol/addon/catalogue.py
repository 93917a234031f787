"""The tags as the extension's panels draw them, from the settings of the effects themselves."""

import inspect
import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal, get_args, get_origin

from vitriol.core.tracks import Track
from vitriol.effects.settings import COLOR, Point, Setting
from vitriol.effects.sources.settings import Jet, Pool
from vitriol.effects.tags.names import EFFECTS, PRIM_TAGS, SCENE_TAGS, is_poured, tags_of
from vitriol.effects.tags.tagged import READING
from vitriol.effects.tags.values import can_be_tagged, plain_kind

_WORDS = {
    "`": "", "A path, a pattern or a point": "An object", "a prim": "an object", "A prim": "An object",
    "a locator": "an empty",
}  # fmt: skip


def catalogue() -> dict[str, Any]:
    """Return JSON data: "groups" of settings by their names, and the "effects", each of which has a group."""
    scene = {name: each for name, each in SCENE_TAGS.items() if name not in (*READING, "camera")}  # The export's own.
    groups = {"object": PRIM_TAGS, "scene": scene, "jet": tags_of(Jet), "pool": tags_of(Pool)}
    groups |= {name: _own_first(cls) for name, cls in EFFECTS.items()}
    effects = {
        name: {
            "description": (inspect.getdoc(cls) or "").splitlines()[0].replace("`", ""),
            "is_poured": is_poured(name),
        }
        for name, cls in EFFECTS.items()
    }
    return {"groups": {name: _group(settings) for name, settings in groups.items()}, "effects": effects}


def _own_first(cls: type) -> dict[str, Setting]:
    """Return an effect's tags with those that it inherits last, so that acid begins with its bite and not its fire."""
    tags, fields = tags_of(cls), [name for each in cls.__mro__ for name in inspect.get_annotations(each)]
    return dict(sorted(tags.items(), key=lambda tag: fields.index(_switch_of(*tag) or tag[0])))


def _switch_of(name: str, setting: Setting) -> str:
    """Return the tag that turns on a setting's group, as `collapse` does for `collapse_delay`, if it is in one."""
    return name.removesuffix(setting.name).removesuffix("_")


def _group(settings: Mapping[str, Setting]) -> dict[str, Any]:
    return {name: _entry(name, each) for name, each in settings.items() if can_be_tagged(each) or list in each.kinds}


def _entry(name: str, setting: Setting) -> dict[str, Any]:
    widget, default = _widget(setting), setting.default
    plain = plain_kind(setting)
    return {
        "name": name,
        "switch": _switch_of(name, setting),
        "widget": widget,
        "description": _in_blenders_words(setting.description),
        "unit": setting.unit,
        "default": None if default in ((), math.inf) else default,
        "limits": [end if math.isfinite(end) else None for end in (setting.limits.low, setting.limits.high)],
        "choices": [True, False] if plain is bool else list(get_args(plain)) if widget == "choice" else [],
        "is_keyable": Track in setting.kinds,
    }


def _in_blenders_words(text: str) -> str:
    for usd, blender in _WORDS.items():
        text = text.replace(usd, blender)
    return text


def _widget(setting: Setting) -> str:
    plain = plain_kind(setting)
    if get_origin(plain) is Literal or (plain is bool and setting.default is None):
        return "choice"
    if str in setting.kinds:
        return "object"
    if Point in setting.kinds:
        return "color" if setting.measure == COLOR else "vector"
    if plain is float and (setting.is_instant or setting.unit == "s"):
        return "instant" if setting.is_instant else "duration"
    return {bool: "switch", int: "count", float: "number", Path: "file", None: "text"}[plain]
