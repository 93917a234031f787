"""All that programs can rely on, a line each. `python tests/api/surface.py` writes it to surface.txt."""

import importlib
import inspect
import pkgutil
import runpy
from pathlib import Path
from types import SimpleNamespace

import vitriol as vt
from vitriol import recipes
from vitriol.cli.app import app

PINNED = Path(__file__).with_suffix(".txt")
reference = SimpleNamespace(**runpy.run_path(str(Path(__file__).parents[2] / "docs/reference.py")))


def names():
    for name in vt.__all__:
        value = getattr(vt, name)
        yield f"vt.{name}{reference.signature(value) if reference.is_constructed(value) else ''}"
        for key, member in reference.members(value).items() if inspect.isclass(value) else ():
            if key not in ("pace", "longest_step"):
                yield f"vt.{name}.{key}{reference.signature(member) if callable(member) else ''}"


def flags(command=app, words=("vitriol",)):
    if command.default_command:
        arguments = command.assemble_argument_collection(default_parameter=app.default_parameter)
        yield from (" ".join((*words, name)) for each in arguments for name in each.names if name != "*")
    for name in sorted(name for name in command if not name.startswith("-")):
        yield from flags(command[name], (*words, name))


def parameters():
    for name in sorted(each.name for each in pkgutil.iter_modules(recipes.__path__)):
        shot = importlib.import_module(f"vitriol.recipes.{name}").shot
        yield from (f"vitriol run {name} --set {each}" for each in list(inspect.signature(shot).parameters)[1:])


def lines():
    return [*names(), *flags(), *parameters()]


if __name__ == "__main__":
    PINNED.write_text("\n".join(lines()) + "\n", encoding="utf-8")
