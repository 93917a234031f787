"""Putting a scene and its effects together as one delivery."""

import functools
import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from vitriol.core.boxes import bounds_of, longest_side, overlaps
from vitriol.core.errors import VitriolError, unknown
from vitriol.core.mesh import Mesh
from vitriol.core.text import and_more, unused
from vitriol.effects.bodies.passes import posing
from vitriol.effects.build import Build, Moved, Output, renamed
from vitriol.effects.combining import combined_output
from vitriol.effects.damage import Damage, damaged
from vitriol.effects.effect import Effect
from vitriol.effects.framing import DUSK, View, shot_seconds, supplied_camera, supplied_lighting
from vitriol.effects.meetings.building import built
from vitriol.effects.scenes.own_camera import focused, sees
from vitriol.effects.scenes.own_lighting import own_lighting
from vitriol.effects.scenes.parts import ScenePart
from vitriol.effects.scenes.scene import Scene
from vitriol.effects.scenes.scenery import scenery
from vitriol.effects.wetness import WET, WetSurface, Wetted, film
from vitriol.formats.scene_link import BodyLink
from vitriol.shading.asset import Asset
from vitriol.shading.looks.substances import Substance
from vitriol.shading.materials import BaseMaterial, Material
from vitriol.shot.clips import Clip
from vitriol.shot.layout_items import DYNAMIC, LayoutItem, inert
from vitriol.shot.take import Delivery

_PLAIN = Material((0.32, 0.32, 0.33), roughness=0.6)
_LARGEST_LOOK = 2.0  # Metres. A wall that is larger has no coarser grain.


def assemble(
    scene: Scene, effects: Sequence[Effect | Build], clips: Sequence[Clip], still: Mapping[str, Mesh],
    materials: Mapping[str, BaseMaterial], names: Mapping[str, str], passes: Mapping[str, str],
    settings: Mapping[str, Any],
) -> Delivery:  # fmt: skip
    """Do as `Scene.deliver` does."""
    if not effects and not scene.bodies:
        raise VitriolError("The scene has no effect. Give deliver one, as in scene.deliver(fx.Acid(jet)).")
    build = built(scene, effects, is_whole=True)
    scene = scene.without(build.taken)
    outputs = build.outputs | _damaged(build.damage)
    changed, bodies = set(outputs), {path: parts for each in build.moved for path, parts in each.bodies.items()}
    outputs |= _posed(build.moved, changed)
    outputs |= _moving(scene, set(outputs))
    free = {part.path for parts in bodies.values() for part in parts}
    resting: dict[str, tuple[Mesh, BaseMaterial]] = {
        element(asset): (asset.mesh, look_of(part, asset))
        for part in scene.standing
        for asset in part.assets
        if element(asset) not in outputs
    }
    resting |= build.still
    extra = [mesh for name, mesh in still.items() if _can_be_wet(name, materials, settings)]
    for wetted in build.wetted:
        outputs |= _film(wetted, [*extra, *(mesh for mesh, _ in build.still.values())], [*outputs, *still])
    made = [*build.clips.values(), *(each.clip for each in outputs.values())]
    for call in {clip.call for clip in made}:
        call.name = passes.get(call.name, call.name)

    def named(name: str) -> str:
        return renamed(name, names)

    looks = {name: look for name, (_, look) in resting.items()}
    looks |= {name: output.material for name, output in outputs.items() if output.material} | build.materials
    selections: dict[Clip, dict[str, str]] = {}
    for name, output in outputs.items():
        selections.setdefault(output.clip, {})[named(name)] = output.stored
    parts: dict[str, Any] = {
        "clips": [*(clip.select(selection) for clip, selection in selections.items()), *clips],
        "still": {named(name): mesh for name, (mesh, _) in resting.items()} | dict(still),
        "materials": {named(name): look for name, look in looks.items()} | dict(materials),
        "hidden": [named(name) for name, output in outputs.items() if output.hidden],
        "layout": [*(_layout_item(p, p.path in free, names) for p in scene.standing), *inert(still), *build.layout],
    }
    if scene.link is not None:
        shown = [(element(asset), part) for part in scene.parts for asset in part.assets]
        prims = {named(name): part.identity for name, part in shown if name in outputs or name in resting}
        kept = set(prims.values())
        if gone := [part for part in scene.parts if part.identity not in kept]:
            scene.take.say(f"Hidden, as a source or a mask: {and_more([part.path for part in gone])}.")
        touched = [named(name) for name, _ in shown if name in changed]
        hidden, linked = [part.identity for part in gone], [_link(scene, *each, names) for each in bodies.items()]
        paths = {named(name): part.path for name, part in shown if named(name) in prims}
        animated = [named(name) for name, part in shown if name in changed and (part.poses or part.deforming)]
        bound = {named(element(asset)): asset.material_name for part in scene.parts for asset in part.assets}
        parts["scene"] = replace(
            scene.link, prims=prims, changed=touched, hidden=hidden, bodies=linked, paths=paths, animated=animated,
            materials={name: bound[name] for name in prims if bound[name]},
        )  # fmt: skip
    for name in settings.keys() - Delivery.__dataclass_fields__.keys():
        raise unknown("setting of deliver:", name, Delivery.__dataclass_fields__)
    return Delivery(**parts | _filming(scene, build.views, settings) | dict(settings))


def element(asset: Asset) -> str:
    """Return the name under which one of a scene's assets is delivered."""
    return f"solids/{asset.name}"


def look_of(part: ScenePart, asset: Asset) -> Material:
    """Return an asset's own material, or else its substance's."""
    if asset.material is None and part.substance is not None:
        size = np.clip(longest_side(part.bounds), 1e-6, _LARGEST_LOOK)
        return _natural_look(part.substance, round(2 * math.log2(size)))
    return asset.material or _PLAIN


@functools.lru_cache(256)
def _natural_look(substance: Substance, half_octaves: int) -> Material:
    """Return one material for all parts of about one size, which are then keyed, stored and shaded together."""
    return substance.material(0.25 * 2 ** (half_octaves / 2))


def _damaged(damage: Sequence[Damage]) -> dict[str, Output]:
    if not damage:
        return {}
    clip, outputs = damaged(damage), {}
    for each in sorted(damage, key=lambda each: each.marked is not None):  # A look that shows marks wins.
        looks: dict[tuple[Material, Substance | None, bool], Material] = {}
        for part in each.parts:
            for asset in part.assets:
                if (key := (look_of(part, asset), part.substance, part in each.buried)) not in looks:
                    looks[key] = each.look(part, key[0])
                outputs[element(asset)] = Output(clip, element(asset), looks[key], False)
    return outputs


def _posed(moved: Sequence[Moved], changed: Collection[str]) -> dict[str, Output]:
    """Return the free bodies that no effect changes, which are their own meshes under a transform."""
    whole = [each for each in moved if element(next(iter(each.bodies.values()))[0].assets[0]) not in changed]
    if not whole:
        return {}

    def meshes(each: Moved) -> dict[str, dict[str, Mesh]]:
        return {path: {element(a): a.mesh for p in parts for a in p.assets} for path, parts in each.bodies.items()}

    (clip := posing([(each.clip, each.solid, meshes(each)) for each in whole])).call.name = "bodies"
    parts = (part for each in whole for parts in each.bodies.values() for part in parts)
    return {element(a): Output(clip, element(a), look_of(part, a), False) for part in parts for a in part.assets}


def _can_be_wet(name: str, materials: Mapping[str, BaseMaterial], settings: Mapping[str, Any]) -> bool:
    return name not in settings.get("hidden", ()) and isinstance(materials.get(name, _PLAIN), Material)


def _film(regions: Sequence[Wetted], still: Sequence[Mesh], taken: Collection[str]) -> dict[str, Output]:
    """Return the film over what an effect wets: its parts, and those `still` meshes that lie on its colliders."""
    films, meshes = [], [mesh for mesh in still if isinstance(mesh, Mesh) and len(mesh.faces)]
    for wetted in regions:
        near = [mesh for mesh in meshes if wetted.has_still and overlaps(mesh.bounds, wetted.reach)]
        if surfaces := [*wetted.surfaces, *(WetSurface(WET, mesh) for mesh in near)]:
            films.append(Output(film(wetted.clip, surfaces), WET, wetted.look, False))
    return {(name := unused(WET, taken)): combined_output(name, films)} if films else {}


def _link(scene: Scene, path: str, parts: Sequence[ScenePart], names: Mapping[str, str]) -> BodyLink:
    """Tie a free body to its prim. The parts that are under that come first."""
    ranked = sorted(parts, key=lambda part: not f"{part.path}/".startswith((f"{path}/", f"{path}[")))
    return BodyLink(path, scene.identities[path], [renamed(element(a), names) for part in ranked for a in part.assets])


def _moving(scene: Scene, changed: Collection[str]) -> dict[str, Output]:
    parts = [p for p in scene.standing if (p.poses or p.deforming) and element(p.assets[0]) not in changed]
    if not parts:
        return {}
    rigid = {asset.name: (asset.mesh, part.poses) for part in parts if part.poses for asset in part.assets}
    deforming = {tuple(asset.name for asset in part.assets): part.deforming for part in parts if part.deforming}
    clip = scenery(rigid, deforming, scene.take.frame_duration)
    return {element(a): Output(clip, element(a), look_of(part, a), False) for part in parts for a in part.assets}


def _filming(scene: Scene, views: Sequence[View], settings: Mapping[str, Any]) -> dict[str, Any]:
    """Return the camera, lights and length: the scene's own where it has them."""
    camera = settings.get("camera") or scene.camera or supplied_camera(scene, views)
    subject, spots = bounds_of([view.subject for view in views]), np.concatenate([view.spots for view in views])
    if scene.has_own_camera and not settings.get("camera"):
        camera = focused(camera, subject.mean(0))
        if not sees(camera, bounds_of([subject, *(view.travel.swept() for view in views if view.travel)])):
            scene.take.say("The scene's camera does not see the action. `vitriol layout` shows both.")
    lighting = DUSK if any(view.lighting is DUSK for view in views) else views[0].lighting  # Flames must show.
    lights, sky = supplied_lighting(lighting, camera)
    if scene.lamps and "lights" not in settings:
        lights, sky = own_lighting(scene, subject, spots, sky) or (lights, sky)
    looks = [view.first_look for view in views if view.first_look is not None]
    return {
        "camera": camera,
        "lights": lights if scene.lights is None else scene.lights,
        "sky": scene.sky or sky,
        "frames": scene.frames or max(round(24 * shot_seconds(views)), 1),
        "first_look": max(round(24 * min(looks)), 1) if len(looks) == len(views) else None,
    }


def _layout_item(part: ScenePart, is_free: bool, names: Mapping[str, str]) -> LayoutItem:
    name = part.substance.label if part.substance else ""
    label = f"{DYNAMIC} {name}".strip() if is_free else name
    return LayoutItem("substance", label, part.mesh, elements=[renamed(element(a), names) for a in part.assets])
