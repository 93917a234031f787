"""Small scenes with tags, as USD text."""

import contextlib
import json
from pathlib import Path

from vitriol.effects.tags.tagged import TaggedScene
from vitriol.shot.planning import planned
from vitriol.shot.progress import Silence
from vitriol.shot.take import Take
from vitriol.shot.workers.settings import RunSettings

ACID = 'string vitriol:effect = "acid"\nrel vitriol:at = </World/crate>'
WOOD = 'string vitriol:substance = "wood"'


def prim(kind, name, body="", at=None):
    place = f'double3 xformOp:translate = {at}\nuniform token[] xformOpOrder = ["xformOp:translate"]' if at else ""
    size = "double size = 1" * (kind == "Cube")
    return f'def {kind} "{name}" {{\n{size}\n{place}\n{body}\n}}\n'


def write_set(folder, mouth=ACID, crate=WOOD, more="", header='metersPerUnit = 1\nupAxis = "Y"', name="set.usda"):
    """Write a crate a metre wide, a locator beside it and `more` prims, under /World."""
    prims = prim("Cube", "crate", crate, (0, 0.5, 0)) + prim("Xform", "mouth", mouth, (0, 1, 2)) + more
    file = Path(folder, name)
    file.write_text(f"#usda 1.0\n(\n{header}\n)\n" + prim("Xform", "World", prims))
    return file


def write_gltf(folder, nodes):
    file = Path(folder, "set.gltf")
    scenes = [{"nodes": list(range(len(nodes)))}]
    file.write_text(json.dumps({"asset": {"version": "2.0"}, "scenes": scenes, "nodes": nodes}))
    return file


def requests(file, given=None, take=None):
    """Return each effect that a file asks for, as its name, its own settings, and each prim's kind and settings."""
    return [
        (each.name, each.settings, {p.path: (p.source and p.source.__name__, p.settings) for p in each.prims})
        for each in TaggedScene.read(file, take or Take(), given or {}).requests
    ]


@contextlib.contextmanager
def plan_of(shot, parameters=None, **settings):
    with planned(RunSettings(shot, parameters or {}, device="cpu", **settings), Silence()) as plan:
        yield plan


def keys(shot, parameters=None):
    """Return the keys of a shot's passes, which cover all that they are made from."""
    with plan_of(shot, parameters) as plan:
        return plan.settings.keys
