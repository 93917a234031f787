"""Write docs/reference.md from the docstrings of the public API: `python docs/reference.py`."""

import ast
import dataclasses
import importlib
import inspect
import math
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Literal, get_args, get_origin

import vitriol as vt
from vitriol.core.internal import internal_members
from vitriol.core.lazy_api import homes
from vitriol.effects.settings import Setting, Settings, settings_of

PAGE = Path(__file__).with_suffix(".md")
HEAD = """# Reference

Everything that `import vitriol as vt` and `from vitriol import effects as fx` offer. Lengths are in metres, times in
seconds and temperatures in kelvin. Y is up, and colours are linear Rec. 709.
`python docs/reference.py` writes this page from the docstrings.

These parameters mean the same throughout, unless an entry says otherwise:

| Parameter | Meaning |
|---|---|
{common}

A parameter of an operator that is marked `~` takes a `Track` too, as does a keyable setting.
What is not on this page, such as any module inside `vitriol`, is internal and may change in any release.
"""
COMMON = {
    ("liquid", "gas", "swarm", "solid", "marks"): "The name of an element of that kind in the world",
    ("element",): "The name of a liquid or a swarm",
    ("by", "into"): "The name of the other element of a coupling",
    ("solids",): "The names of solids, characters and walls; all of the world's if left out",
    ("where",): "A [weight](#weights) from 0 to 1 for each particle; 1 if left out",
    ("seed",): "Another whole number gives another random pattern",
    ("path",): "A file",
    ("take",): "The `Take` that the shot was given",
    ("poses",): "The `Poses`, of one piece, that move something in a scene from where it is at time zero",
    ("unit", "up"): 'What a file\'s numbers mean: "m", "cm", "mm" or "in", and "y" or "z"',
}
# A name of `vt` goes in the first section that lists it, or else in the first that lists a start of its module's name.
SECTIONS = {
    "Effects": "",
    "Shots and runs": "shot. effects. rendering. Guide Library Replay Space use_device VitriolError VitriolWarning",
    "Worlds": "World Simulation FrameReport Clock Operator Liquid Swarm Gas Fuel FUELS Solid RigidBody Walls Marks "
    "Particles",
    "Weights": "sim.where sim.masks Paths",
    "Sources and forces": "sim.particles",
    "Liquid operators": "sim.liquids",
    "Solid operators": "sim.solids",
    "Gas operators": "sim.gases",
    "Swarm operators": "sim.swarms sim.whitewater",
    "Meshes, shapes and motion": (
        "core.mesh Asset core.tracks core.deforming core.remeshed core.poses core.field core.volume geometry.shapes "
        "geometry.meshes refined lettering"
    ),
    "Files": "formats. post.models",
    "After the simulation": "post. numerics. core.instances Hits",
    "Looks": "core.camera shading.",
    "Props": "props.",
}
# An operator's own part in a step, and what every signal shares.
_PROTOCOLS = {"pace", "longest_step", "at", "__call__"}
MODULES = {
    prefix + name: module.removeprefix("vitriol.")
    for prefix, package in (("", "vitriol"), ("fx.", "vitriol.effects"))
    for name, module in sorted(homes(package).items())
}
"""The module of each public name, such as "Flip" or "fx.Acid"."""


def value_of(name: str) -> Any:
    """Return what one of `MODULES`' names stands for."""
    return getattr(importlib.import_module(f"vitriol.{MODULES[name]}"), name.removeprefix("fx."))


def is_settings(value: Any) -> bool:
    return inspect.isclass(value) and issubclass(value, Settings)


def signature(called: Any, marked: bool = False) -> str:
    """Return the parameters in brackets with their defaults, and if `marked` a ~ after each that takes a track."""
    parts: list[str] = []
    for each in inspect.signature(called).parameters.values():
        if each.kind is each.KEYWORD_ONLY and not any(part.startswith("*") for part in parts):
            parts.append("*")
        stars = {"VAR_POSITIONAL": "*", "VAR_KEYWORD": "**"}.get(each.kind.name, "")
        keyed = "~" if marked and re.search(r"\bTrack\b", str(each.annotation)) else ""
        if each.name not in ("self", "progress", "next_id"):  # The last two are internal.
            parts.append(
                f"{stars}{each.name}{keyed}" + ("" if each.default is each.empty else f"={_shown(each.default)}")
            )
    return f"({', '.join(parts)})"


def members(cls: type) -> dict[str, Any]:
    """Return a class's public methods and properties, other than its fields and those from Python's own bases."""
    fields = {each.name for each in dataclasses.fields(cls)} if dataclasses.is_dataclass(cls) else set()
    own = [base for base in cls.__mro__ if base.__module__.startswith("vitriol.")]
    names = {name for base in own for name in vars(base) if name == "__call__" or not name.startswith("_")}
    return {name: getattr(cls, name) for name in sorted(names - fields - internal_members(cls))}


def is_constructed(value: Any) -> bool:
    """Say whether users call it, as they do not those classes that only Vitriol makes, or bases."""
    made_for_users = "Build Clip Clock Field FrameReport Instances Neighborhoods Ptex Rendering Run Wedge".split()
    if inspect.isclass(value):
        return not (inspect.isabstract(value) or issubclass(value, Exception) or value.__name__ in made_for_users)
    return inspect.isfunction(value)


def page() -> str:
    """Return the whole page."""
    common = "\n".join(f"| {', '.join(f'`{n}`' for n in names)} | {text} |" for names, text in COMMON.items())
    sections = {title: [name for name in MODULES if _section(name) == title] for title in SECTIONS}
    lines = [HEAD.format(common=common), "| Section | Names |", "|---|---|"]
    lines += [f"| [{title}](#{_anchor(title)}) | {', '.join(names)} |" for title, names in sections.items()]
    for title, names in sections.items():
        lines += ["", f"## {title}"]
        for name in names:
            lines += ["", f"### {name}", "", *_entry(name)]
    return "\n".join(lines) + "\n"


def _shown(default: Any) -> str:
    if default is vt.touching or default is print:
        return "touching" if default is vt.touching else "print"
    if isinstance(default, float) and default != round(default, 4):
        return f"{default:.4g}"
    return repr(default).replace("<factory>", "...")


def _anchor(title: str) -> str:
    return re.sub(r"[^\w-]", "", title.lower().replace(" ", "-"))


def _section(name: str) -> str:
    if name.startswith("fx."):
        return "Effects"
    listed = [(title, entry) for title, entries in SECTIONS.items() for entry in entries.split()]
    by_module = [title for title, entry in listed if "." in entry and MODULES[name].startswith(entry)]
    return ([title for title, entry in listed if entry == name] + by_module)[0]


def _entry(name: str) -> Iterator[str]:
    value = value_of(name)
    if is_constructed(value):
        call = signature(value, MODULES[name].startswith("sim."))
        shown_call = re.sub(r"\*, .*", "**settings)", call) if is_settings(value) else call
        yield f"`{name}{shown_call}`\n"
    yield _markdown(inspect.getdoc(value) or "" if inspect.isclass(value) or inspect.isfunction(value) else _note(name))
    if is_settings(value):
        yield "\n| Setting | Default | Limits | Keyable | Meaning |\n|---|---|---|---|---|"
        own = inspect.get_annotations(value)  # What all effects share comes last.
        given = [each.name for each in dataclasses.fields(value) if not each.kw_only]
        for key in sorted(settings_of(value), key=lambda key: (key not in given, key not in own)):
            yield _setting_row(settings_of(value)[key])
    if inspect.isclass(value):
        follows = hasattr(value, "__call__") and (issubclass(value, vt.Signal | vt.Where) or _is_operator(value))  # noqa: B004
        skipped = _PROTOCOLS if follows and not inspect.isabstract(value) else set()
        shown = {key: each for key, each in members(value).items() if key not in skipped}
        if shown:
            yield "\n| Member | Does |\n|---|---|"
        for key, each in shown.items():
            call = ("" if key == "__call__" else f".{key}") + (signature(each) if callable(each) else "")
            text = " ".join((inspect.getdoc(each) or "").split()).replace("|", "\\|")
            yield f"| `{call}` | {text} |"


def _setting_row(setting: Setting) -> str:
    default = "Required" if setting.default is dataclasses.MISSING else f"`{_shown(setting.default)}`"
    choices = [f"`{each!r}`" for kind in setting.kinds if get_origin(kind) is Literal for each in get_args(kind)]
    low, high = setting.limits.low, setting.limits.high
    limits = ", ".join(choices)
    if math.isfinite(low):
        limits = f"{low:g} to {high:g}" if math.isfinite(high) else f"{low:g} or more"
    elif math.isfinite(high):
        limits = f"{high:g} or less"
    keyable, meaning = "Yes" if vt.Track in setting.kinds else "", setting.description.replace("|", "\\|")
    return f"| `{setting.name}` | {default} | {limits} | {keyable} | {meaning} |"


def _is_operator(cls: type) -> bool:
    return "__call__" in members(cls) and signature(cls.__call__) == "(world, clock)"


def _note(name: str) -> str:
    """Return the string that follows a constant's assignment in its module."""
    file = Path(vt.__file__).parent.joinpath(*MODULES[name].split(".")).with_suffix(".py")
    body = ast.parse(file.read_text(encoding="utf-8")).body
    at = next(n for n, line in enumerate(body) if re.match(rf"{name.removeprefix('fx.')}\b", ast.unparse(line)))
    return inspect.cleandoc(ast.literal_eval(ast.unparse(body[at + 1])))


def _markdown(text: str) -> str:
    """Return a docstring with each "name: meaning" line as an item of a list."""
    lines: list[str] = []
    for line in text.partition("\n\nInternal, and free to change")[0].splitlines():
        if line.startswith("progress: internal"):
            continue
        listing = bool(lines) and lines[-1].startswith(("- ", "  "))
        if item := re.match(r"([a-z_*]+(?:, [a-z_]+)*): (.*)", line):
            names = ", ".join(f"`{name}`" for name in item[1].split(", "))
            lines += [""] * (not listing and bool(lines[-1])) + [f"- {names}: {item[2]}"]
        elif line.startswith(" "):
            lines.append(f"  {line.strip()}")
        else:
            lines += [""] * (listing and bool(line)) + [line]
    return "\n".join(lines)


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
