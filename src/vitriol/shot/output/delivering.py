"""Writing a shot's delivered elements as a USD stage."""

import functools
import json
import time
from collections.abc import Collection, Iterable, Sequence
from typing import Any

import numpy as np

from vitriol.core.camera import Camera
from vitriol.core.errors import unknown
from vitriol.formats.spaces import Space
from vitriol.formats.usd_out.camera import camera_times
from vitriol.formats.usd_out.clips import manifest_file, manifests, write_manifest
from vitriol.formats.usd_out.look import StageLook
from vitriol.formats.usd_out.materials import element_kind
from vitriol.formats.usd_out.overlay import write_overlay
from vitriol.formats.usd_out.stage import StageLayout, merge_prims, write_stage
from vitriol.formats.usd_out.subsets import never_marked
from vitriol.shading.lights import Light
from vitriol.shading.materials import material_for
from vitriol.shot.context import RunContext
from vitriol.shot.output.elements import OutputElements
from vitriol.shot.output.frame_layers import STILL, Facts, FrameLayers, frame_file
from vitriol.shot.output.images import publish_dome, publish_textures
from vitriol.shot.output.names import STAGE
from vitriol.shot.output.scene_layers import deliver_scene
from vitriol.shot.output.stamps import stamp_of
from vitriol.shot.take import Delivery

MANIFEST = "frames/manifest.usda"
Columns = dict[str, dict[str, int]]  # For each element, how many numbers a point has in each attribute.


def overlay_file(space: Space) -> str:
    unit = space.unit if isinstance(space.unit, str) else f"{space.unit:g}m"
    return f"shot.{unit}-{space.up}.usda"


def lights_of(delivery: Delivery) -> tuple[Light, ...]:
    from vitriol.render.light.lighting import DEFAULT_LIGHTS

    return tuple(DEFAULT_LIGHTS if delivery.lights is None else delivery.lights)


def finish_delivery(
    delivery: Delivery, output: OutputElements, layers: FrameLayers, context: RunContext
) -> tuple[Camera, Columns, dict[str, Any]]:
    """Write the stage, once `layers` has published every frame. Return the camera, the attributes and a report."""
    folder, take, began = context.staging, context.take, time.perf_counter() - layers.seconds
    _check_names(delivery, output, layers, context)
    frames, still = layers.frames, layers.publish_still()
    paths, parts, libraries = layers.paths, layers.prototypes.prims, layers.prototypes.layers
    materials = {name: each for name, each in delivery.materials.items() if name in paths}
    materials |= {name: each for name, each in delivery.materials.items() if name in parts}
    textures, dome = publish_textures(materials, folder), publish_dome(delivery.sky, folder)

    moving = merge_prims(frames.values())
    resting = {path: prim for facts in (still, *libraries.values()) for path, prim in facts["prims"].items()}
    first_paths, written = paths | {name: prims[0] for name, prims in parts.items()}, {**resting, **moving}
    for name, material in materials.items():
        # It refuses a material that cannot shade the element.
        material_for(name, element_kind(written[first_paths[name]]["type"]), material)
    bounds = _bounds([still, *frames.values()])
    camera = delivery.camera or framing(bounds)
    look = StageLook(camera, lights_of(delivery), delivery.sky, materials, textures, dome)
    files, holds = {number: frame_file(number) for number in frames}, layers.history.holds()
    unmarked = never_marked(moving, map(folder.file, files.values()))
    layout = StageLayout(paths, files, MANIFEST, STILL, moving, resting, sorted(libraries), parts, unmarked, holds)
    staged = stamp_of(json.dumps(layout, default=vars), look, float(take.fps), float(take.time_scale))
    for number, types in enumerate(manifests(moving, holds, take.start)):
        folder.publish(manifest_file(MANIFEST, number), functools.partial(write_manifest, types=types), staged)
    folder.publish(STAGE, lambda file: write_stage(file, layout, look, take.fps, take.time_scale), staged)
    overlays = [_publish_overlay(space, camera, files, staged, context) for space in delivery.spaces]
    for space, name in zip(delivery.spaces, overlays, strict=True):
        if delivery.scene is None or space != delivery.scene.space:
            context.notices.say(
                f"{STAGE} is in {Space()}. To line up with your scene, which is in {space}, load {name}."
            )
    seconds = time.perf_counter() - began
    context.progress.end("delivery", seconds)

    report = {"cached": layers.were_current, "seconds": seconds, "prims": paths, "bounds": bounds}
    keyframes = [file for facts in frames.values() for file in facts["files"] if file.startswith("keyframes/")]
    report |= {name: listed for name, listed in (("overlays", overlays), ("keyframes", keyframes)) if listed}
    if delivery.scene is not None:
        report["scene"] = deliver_scene(delivery, output, layout, look, context)
    return camera, _columns([still, *libraries.values(), *frames.values()], output.libraries), report


def _check_names(delivery: Delivery, output: OutputElements, layers: FrameLayers, context: RunContext) -> None:
    layers.update_names()
    names = [*layers.paths, *layers.prototypes.parts]
    for name in delivery.hidden:
        if name not in names and name not in output.sidecars:
            raise unknown("element to hide", name, names)
    for name in delivery.materials.keys() - names:
        context.notices.warn(f"A material is not used. {unknown('element', name, names)}")


def _bounds(layers: Iterable[Facts]) -> list[list[float]]:
    corners = [corner for facts in layers for corner in facts["bounds"]]
    return [np.min(corners, 0).tolist(), np.max(corners, 0).tolist()] if corners else []


def _columns(layers: Iterable[Facts], left_out: Collection[str]) -> Columns:
    columns: Columns = {}
    for facts in layers:
        for name, widths in facts["columns"].items():
            if name not in left_out:
                columns.setdefault(name, {}).update(widths)
    return columns


def _publish_overlay(space: Space, camera: Camera, numbers: Collection[int], staged: str, context: RunContext) -> str:
    name, times = overlay_file(space), camera_times(numbers, context.take.frame_duration)
    fps, stamp = context.take.fps, stamp_of(staged, space)
    context.staging.publish(name, lambda file: write_overlay(file, STAGE, space, camera, times, fps), stamp)
    return name


def framing(points: Sequence[Sequence[float]]) -> Camera:
    """Return the camera for a shot that has none, which sees all of some points."""
    corners = np.array(points or [(0.0, 0.0, 0.0)])
    low, high = corners.min(0), corners.max(0)
    padding = 0.0 if (high - low).max() > 1e-9 else 0.5
    return Camera.framing(np.array([low - padding, high + padding]))
