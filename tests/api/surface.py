"""All that programs can rely on, a line each. `python tests/api/surface.py` writes it to surface.txt."""

import importlib
import inspect
import runpy
import typing
from pathlib import Path
from types import SimpleNamespace

from vitriol.cli.commands import app
from vitriol.effects.tags import scene_shot
from vitriol.shot.loading import recipes

PINNED = Path(__file__).with_suffix(".txt")
reference = SimpleNamespace(**runpy.run_path(str(Path(__file__).parents[2] / "docs/reference.py")))
# What programs read from objects, beside their constructors' arguments and their classes' members.
ATTRIBUTES = {
    "fx.Build": "clips setups",
    "fx.Scene": "parts locators curves",
    "Clock": "time dt memory",
    "Field": "cell origin",
    "FrameReport": "substeps ledger notes operators",
    "Instances": "showing frames parts length",
    "Liquid": "particles",
    "Ptex": "alpha borders metadata tangent_vectors",
    "Rendering": "out pictures movie exrs blend",
    "Run": "out name take report clips delivery partial unstored",
    "Solid": "field original",
    "Swarm": "particles",
    "Wedge": "out runs",
    "World": "origin",
}


def spelled(name):
    return name if name.startswith("fx.") else f"vt.{name}"


def attributes():
    for name, listed in ATTRIBUTES.items():
        cls = reference.value_of(name)
        held = {*inspect.get_annotations(cls), *cls.__init__.__code__.co_names}
        yield from (f"{spelled(name)}.{each}" for each in listed.split() if each in held)


def names():
    for listed in reference.MODULES:
        name, value = spelled(listed), reference.value_of(listed)
        yield f"{name}{reference.signature(value) if reference.is_constructed(value) else ''}"
        for key, member in reference.members(value).items() if inspect.isclass(value) else ():
            if key not in ("pace", "longest_step"):
                yield f"{name}.{key}{reference.signature(member) if callable(member) else ''}"


def flags(command=app, words=("vitriol",)):
    if command.default_command:
        arguments = command.assemble_argument_collection(default_parameter=app.default_parameter)
        for each in arguments:
            default = "" if each.field_info.default is each.field_info.empty else f"={each.field_info.default}"
            for name in sorted(set(each.names) - {"*"}):
                yield from (" ".join((*words, name + value)) for value in (default, *choices(each.hint)))
    for name in sorted(name for name in command if not name.startswith("-")):
        yield from flags(command[name], (*words, name))


def parameters():
    for name, each in scene_shot.PARAMETERS.items():
        yield from (f"vitriol run SCENE --set {name}{value}" for value in ("", *choices(each.kind)))
    for name in recipes():
        shot = importlib.import_module(f"vitriol.recipes.{name}").shot
        for each in list(inspect.signature(shot).parameters.values())[1:]:
            yield from (f"vitriol run {name} --set {each.name}{value}" for value in ("", *choices(each.annotation)))


def choices(hint):
    """Return a line's end for each value that a type allows, so that one can be added but not dropped."""
    if typing.get_origin(hint) is typing.Literal:
        return [f" {value}" for value in typing.get_args(hint)]
    return [value for part in typing.get_args(hint) for value in choices(part)]


def lines():
    return [*names(), *attributes(), *flags(), *parameters()]


if __name__ == "__main__":
    PINNED.write_text("\n".join(lines()) + "\n", encoding="utf-8")
