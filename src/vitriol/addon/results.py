"""What the extension is told of a take, or of a run that is under way: all that it needs to show it."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from vitriol.addon.exports import Export
from vitriol.cycles.marks import marks_group
from vitriol.cycles.shaders import DeliveredPrim, Times, firelight_shader, shader_of
from vitriol.cycles.signals import own_name
from vitriol.cycles.stage import DeliveredStage
from vitriol.formats.scene_link import SceneLink
from vitriol.formats.usd_modules import Usd, UsdGeom
from vitriol.formats.usd_out.names import ROOT, prim_paths
from vitriol.formats.usd_out.primvars import map_gain
from vitriol.formats.usd_paths import usd_path
from vitriol.shading.materials import Material
from vitriol.shot.output.names import FX, SCENE, STAGING
from vitriol.shot.reading import Run
from vitriol.shot.take import Delivery


def describe_take(run: Run, export: Export) -> dict[str, Any]:
    """Return JSON data of a saved take.

    "prims" and "shaders" are the new elements', as Cycles' back end has them, and "elements" their topmost prims.
    "replaced" names the objects to hide, and "stand_ins" has the prims that show in their place, with their "looks".
    "left_behind" names those that are in a free body and have nothing to draw, such as a camera.
    """
    link, report = _link(run.delivery), run.report["delivery"]
    delivered, root = DeliveredStage(run, link.space.metres), report["scene"]["root"]
    shaders, prims = delivered.shade(left_out={*link.prims, *run.delivery.hidden})
    drawn = [
        path for name, path in report["prims"].items() if name not in link.prims and name not in run.delivery.hidden
    ]
    touched, hidden, moved = (report["scene"].get(each, []) for each in ("touched", "hidden", "moved"))
    bodies, shown = tuple(f"{body}/" for body in moved), {path: p for path, p in export.prims.items() if p["is_drawn"]}
    carried = [path for path in export.prims if f"{path}/".startswith(bodies)]
    replaced = {shown[path]["owner"] for path in (*touched, *hidden, *carried) if path in shown}
    replaced |= {prim["owner"] for prim in export.prims.values() if prim["source"] in replaced}  # Hidden there too.
    stand_ins = {path: prim for path, prim in shown.items() if prim["owner"] in replaced and path not in hidden}
    looks = _Looks(run, link, delivered.times)
    for path in touched:
        stand_ins[path] = stand_ins[path] | looks.of(path, stand_ins[path]["materials"])
    return {
        "stage": usd_path(run.out / SCENE),
        "elements": [root + path.removeprefix(ROOT) for path in drawn],
        "prims": {root + path.removeprefix(ROOT): prim for path, prim in prims.items()},
        "shaders": shaders,
        "colours": {name: _colour(each) for name, each in run.delivery.materials.items() if name in shaders},
        "firelight": firelight_shader(),
        "fps": float(run.take.fps),
        "time_scale": float(run.take.time_scale),
        "replaced": sorted(replaced),
        "left_behind": sorted({export.prims[path]["owner"] for path in carried} - replaced),
        "stand_ins": stand_ins,
        "looks": looks.graphs,
    }


def describe_run(run: Run, export: Export) -> dict[str, Any]:
    """Return JSON data with which to show a run's frames as they are delivered, with a colour for each prim."""
    delivery, link = run.delivery, _link(run.delivery)
    moving = {*link.changed, *(name for body in link.bodies for name in body.elements)} - delivery.still.keys()
    names = [name for name in delivery.materials if name not in link.prims or name in moving]
    paths = prim_paths([*delivery.still, *(name for name in names if name not in delivery.still)])
    gone = (*(link.prims[name] for name in moving), *link.hidden)
    replaced = {owner for path in gone if (owner := export.owner(path))}
    return {
        "folder": str(run.out / STAGING / "frames"),
        "start": run.take.start,
        "to_scene": np.linalg.inv(link.space.to_world).tolist(),
        "colours": {
            paths[name]: _colour(delivery.materials[name])
            for name in names
            if name not in delivery.hidden and delivery.materials[name].kind != "film"
        },
        "replaced": sorted(replaced),
    }


def _colour(material: Any) -> list[float]:
    return map_gain(material.stand_in("mesh"), "color").tolist()


def _link(delivery: Delivery) -> SceneLink:
    assert delivery.scene is not None
    return delivery.scene


class _Looks:
    """The shading of the user's damaged prims. `graphs` has each distinct list of nodes."""

    def __init__(self, run: Run, link: SceneLink, times: Times) -> None:
        self._materials, self._link, self._times = run.delivery.materials, link, times
        self._stage, self._zero = Usd.Stage.Open(usd_path(run.out / SCENE)), run.take.start - 1
        self._layer = next(each for each in self._stage.GetLayerStack() if each.identifier.endswith(f"/{FX}"))
        self._elements: dict[str, list[str]] = {}
        for name in link.changed:
            self._elements.setdefault(link.prims[name], []).append(name)
        self.graphs: list[list[dict[str, Any]]] = []

    def of(self, path: str, slots: list[Mapping[str, Any]]) -> dict[str, Any]:
        """Return a prim's "copies" of primvars, the "rest" matrix that puts those places in the world, and its "looks".

        Each slot has one of those: a whole "shader" for when it is empty, and the "marks" to lay over its material.
        """
        labels, widths = {}, {}
        for spec in self._layer.GetPrimAtPath(path).attributes:
            if (label := spec.name.removeprefix("primvars:")) != spec.name:
                name = label.removeprefix("fx_")
                if name != label or name not in labels:  # If the user has one of that name, ours is the other.
                    labels[name], widths[name] = label, 3 if "3" in str(spec.typeName) else 1
        prim = DeliveredPrim(path, "Mesh", widths, unit=self._link.space.metres, is_users=True)
        elements = self._elements[path]
        by_material = {self._link.materials.get(name): name for name in elements}
        looks = []
        for slot in slots:
            material = self._materials[by_material.get(slot["path"], elements[0])]
            material = material if isinstance(material, Material) else material.stand_in("mesh")
            kind, translate = ("marks", marks_group) if slot["name"] else ("shader", shader_of)
            looks.append({kind: self._number(translate(material, prim, self._times))})
        read = {
            node["settings"].get("attribute_name") for look in looks for n in look.values() for node in self.graphs[n]
        }
        placed = np.array(UsdGeom.Xformable(self._stage.GetPrimAtPath(path)).ComputeLocalToWorldTransform(self._zero)).T
        return {
            "looks": looks,
            "copies": [[labels[name], own_name(name), widths[name]] for name in widths if own_name(name) in read],
            "rest": [labels["rest"], (self._link.space.to_world @ placed[:3]).tolist()],
        }

    def _number(self, nodes: list[dict[str, Any]]) -> int:
        if nodes not in self.graphs:
            self.graphs.append(nodes)
        return self.graphs.index(nodes)
