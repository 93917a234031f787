"""Gathering a shot's delivered elements, and writing them as a USD stage."""

import dataclasses
import functools
import hashlib
import json
import time
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any, get_args

import numpy as np

from vitriol.core.camera import Camera
from vitriol.core.compute.stopwatch import part
from vitriol.core.errors import VitriolError, unknown
from vitriol.core.instances import Instances
from vitriol.core.look.materials import Light, VolumeMaterial
from vitriol.core.look.paint import is_keyed
from vitriol.core.mesh import Mesh
from vitriol.core.particles import Particles
from vitriol.core.volume import Volume
from vitriol.formats.spaces import Space
from vitriol.shot.baking import Bake, Bakery
from vitriol.shot.cache.fingerprint import Fingerprint
from vitriol.shot.cache.provenance import engine_digest
from vitriol.shot.cache.store import Header
from vitriol.shot.clips import Call
from vitriol.shot.output.folder import OutputFolder
from vitriol.shot.output.prototypes import Prototypes
from vitriol.shot.output.sidecars import Sidecar, Sidecars
from vitriol.shot.take import Delivery, Take

STAGE = "shot.usda"
STILL = "still.usdc"
MANIFEST = "frames/manifest.usda"
Element = Mesh | Particles | Volume | Instances
Columns = dict[str, dict[str, int]]  # For each element, how many numbers a point has in each attribute.
_NOT_PLAIN = (None, *(kind.__name__ for kind in get_args(Sidecar | Instances)))


def frame_file(number: int) -> str:
    return f"frames/shot.{number:04d}.usdc"


def overlay_file(space: Space) -> str:
    unit = space.unit if isinstance(space.unit, str) else f"{space.unit:g}m"
    return f"shot.{unit}-{space.up}.usda"


def volume_file(prim: str, number: int) -> str:
    return f"volumes/{'-'.join(prim.split('/')[2:])}.{number:04d}.vdb"


def stamp_of(*parts: Any) -> str:
    """Return a digest of all that an output file is made from."""
    return hashlib.sha256(engine_digest(with_output=True).encode() + Fingerprint().of(parts)).hexdigest()[:24]


def lights_of(delivery: Delivery) -> tuple[Light, ...]:
    from vitriol.render.light.lighting import DEFAULT_LIGHTS

    return tuple(DEFAULT_LIGHTS if delivery.lights is None else delivery.lights)


class Footage:
    """The changing elements of a delivery, frame by frame, once its passes are complete.

    names: those that are prims. sidecars: the class of each of the others.
    libraries: the first instances of each prim that is some.
    """

    def __init__(self, delivery: Delivery, bakes: Mapping[Call, Bake], length: int) -> None:
        self._clips = [(clip, bakes[clip.call]) for clip in delivery.clips]
        self.frames = range(1, length + 1)
        self.sources = repr([(clip.selection, bake.node.key) for clip, bake in self._clips])
        self.names: list[str] = []
        self.sidecars: dict[str, type] = {}
        self.libraries: dict[str, Instances] = {}
        for clip, bake in self._clips:
            stored: dict[str, int] = {}  # The first frame of each element.
            for frame in self.frames:
                for name in header.facts["names"] if (header := bake.header(frame)) else ():
                    stored.setdefault(name, frame)
            for name in (clip.selection or {}).values():
                if name not in stored:
                    raise unknown(f"element of '{bake.node.name}':", name, stored)
            for name in clip.selection or stored:
                if name in self.names or name in self.sidecars or name in delivery.still:
                    raise VitriolError(f"Two delivered elements are named '{name}'. Rename one with clip.select.")
                source = clip.selection[name] if clip.selection else name
                first = None if _is_plain(bake.header(stored[source]), source) else clip[stored[source]][name]
                if isinstance(first, Sidecar):
                    self.sidecars[name] = type(first)
                else:
                    self.names.append(name)
                if isinstance(first, Instances):
                    self.libraries[name] = dataclasses.replace(first, frames={})

    def identity(self, frame: int) -> str:
        """Return text that differs whenever a frame's elements do, without reading them."""
        return repr([(clip.selection, getattr(bake.header(frame), "digest", None)) for clip, bake in self._clips])

    def elements(self, frame: int) -> dict[str, Element]:
        """Return a frame's prims, which are all that a picture can show."""
        return self.parts(frame)[0]

    def parts(self, frame: int) -> tuple[dict[str, Element], dict[str, Sidecar]]:
        """Return a frame's prims and its sidecars."""
        elements: dict[str, Element] = {}
        sidecars: dict[str, Sidecar] = {}
        for clip, bake in self._clips:
            for name, stored in clip[frame].items():
                element = getattr(stored, "delivered", stored)
                if self.sidecars.get(name) is not (type(element) if isinstance(element, Sidecar) else None):
                    raise VitriolError(f"'{name}' is a {type(element).__name__} on some frames only. Use two names.")
                if isinstance(element, Sidecar):
                    sidecars[name] = element
                    continue
                if not isinstance(element, Element):
                    raise VitriolError(
                        f"'{name}' of the pass '{bake.node.name}' is a {type(element).__name__}, and only meshes, "
                        "particles and volumes can be delivered, with instances, keyframes and Ptex textures. Mesh it "
                        "or put it in a Volume in another pass, or leave it out with clip.select."
                    )
                elements[name] = element
        return elements, sidecars


def _is_plain(header: Header | None, name: str) -> bool:
    """Tell from a frame's header, which is far quicker than reading it, that an element is no sidecar or instances."""
    classes = header.facts.get("classes") if header else None
    return isinstance(classes, dict) and classes.get(name) not in _NOT_PLAIN


def deliver(delivery: Delivery, footage: Footage, bakery: Bakery) -> tuple[Camera, Columns, dict[str, Any]]:
    """Write the stage and whichever of its files are out of date. Return the camera, the attributes and a report."""
    from vitriol.formats.usd_out import frames as usd_frames
    from vitriol.formats.usd_out import look as usd_look
    from vitriol.formats.usd_out import signals as usd_signals
    from vitriol.formats.usd_out import stage as usd_stage

    folder, take, began = bakery.folder, bakery.take, time.perf_counter()
    paths = usd_frames.prim_paths([*delivery.still, *footage.names])
    sidecars = Sidecars(footage.sidecars, paths, bakery)
    prototypes = Prototypes(footage.libraries, paths, delivery.materials, bakery, stamp_of)
    names = [*paths, *prototypes.parts]
    for name in delivery.hidden:
        if name not in names and name not in footage.sidecars:
            raise unknown("element to hide", name, names)
    for name in delivery.materials.keys() - names:
        bakery.notices.warn(f"A material is not used. {unknown('element', name, names)}")

    materials = {name: material for name, material in delivery.materials.items() if name in paths}
    painted = {name: material for name, material in materials.items() if usd_signals.is_painted(material)}
    # A still mesh whose paint changes needs a sample on every frame.
    repainted = {name: mesh for name, mesh in delivery.still.items() if is_keyed(materials.get(name))}
    fixed = {name: mesh for name, mesh in delivery.still.items() if name not in repainted}
    pace = take.frame_duration if any(map(is_keyed, painted.values())) else 0.0
    shared = stamp_of(repr((paths, footage.sidecars)), float(take.fps), float(take.time_scale), painted, repainted)

    def stamp(frame: int) -> str:
        return stamp_of(footage.identity(frame), shared, frame * pace)

    kept = {frame: _kept_frame(folder, take.number(frame), stamp(frame)) for frame in footage.frames}
    kept = {frame: facts if facts and prototypes.keep(facts["shown"]) else None for frame, facts in kept.items()}
    bakery.progress.begin("delivery", len(kept), sum(facts is not None for facts in kept.values()))
    frames: dict[int, tuple[str, Mapping[str, Any]]] = {}
    for frame, facts in kept.items():
        number = take.number(frame)
        if facts is None:
            elements, beside = footage.parts(frame)
            placed = sidecars.publish(beside, elements, number, stamp(frame))
            elements = repainted | elements
            with part("painting materials"):
                paints = usd_look.primvars_of(elements, painted, frame * take.frame_duration)
            shown = prototypes.publish(elements)
            facts = _publish_frame(folder, number, stamp(frame), elements, paints, placed, shown, paths, take)
            bakery.progress.advance("delivery")
        frames[number] = frame_file(number), facts
    bakery.recent.clear()

    still = folder.publish(
        STILL,
        lambda file: usd_frames.write_frame(file, fixed, paths, take.fps, paints=usd_look.primvars_of(fixed, painted)),
        stamp_of(fixed, repr(paths), float(take.fps), painted),
    )
    parts, textures = prototypes.prims, {}
    materials |= {name: material for name, material in delivery.materials.items() if name in parts}
    for name, material in materials.items():
        if (texture := getattr(material, "texture", None)) is not None:
            textures[name] = f"textures/{usd_look.texture_name(texture)}"
            folder.publish(textures[name], functools.partial(usd_look.write_texture, texture), textures[name])
    dome = None
    if delivery.sky.image is not None:
        dome = f"textures/{Path(usd_look.texture_name(delivery.sky.image)).stem}.exr"
        folder.publish(dome, functools.partial(usd_look.write_dome, delivery.sky.image), dome)

    moving = usd_stage.merged(contents for _, contents in frames.values())
    resting = {path: prim for each in (still, *prototypes.layers.values()) for path, prim in each["prims"].items()}
    _check_materials(materials, paths | {name: prims[0] for name, prims in parts.items()}, {**resting, **moving})
    corners = [corner for item in (still, *(facts for _, facts in frames.values())) for corner in item["bounds"]]
    bounds = [np.min(corners, 0).tolist(), np.max(corners, 0).tolist()] if corners else []
    camera = delivery.camera or framing(bounds)
    look = usd_look.Look(camera, lights_of(delivery), delivery.sky, materials, textures, dome)
    files = {number: name for number, (name, _) in frames.items()}
    layout = usd_stage.Layout(paths, files, MANIFEST, STILL, moving, resting, sorted(prototypes.layers), parts)
    staged = stamp_of(json.dumps(vars(layout)), look, float(take.fps), float(take.time_scale))
    folder.publish(MANIFEST, lambda file: usd_stage.write_manifest(file, moving), staged)
    folder.publish(STAGE, lambda file: usd_stage.write_stage(file, layout, look, take.fps, take.time_scale), staged)
    overlays = [_publish_overlay(space, camera, files, staged, bakery) for space in delivery.spaces]
    seconds = time.perf_counter() - began
    bakery.progress.end("delivery", seconds)
    columns: Columns = {}
    for contents in (still, *prototypes.layers.values(), *(contents for _, contents in frames.values())):
        for name, widths in contents["columns"].items():
            if name not in footage.libraries:
                columns.setdefault(name, {}).update(widths)
    report = {"cached": None not in kept.values(), "seconds": seconds, "prims": paths, "bounds": bounds}
    report |= {"overlays": overlays} if overlays else {}
    keyframes = [file for _, facts in frames.values() for file in facts["files"] if file.startswith("keyframes/")]
    return camera, columns, report | ({"keyframes": keyframes} if keyframes else {})


def _publish_overlay(space: Space, camera: Camera, numbers: Collection[int], staged: str, bakery: Bakery) -> str:
    from vitriol.formats.usd_out.camera import camera_times
    from vitriol.formats.usd_out.overlay import write_overlay

    name, times = overlay_file(space), camera_times(numbers, bakery.take.frame_duration)
    fps, stamp = bakery.take.fps, stamp_of(staged, space)
    bakery.folder.publish(name, lambda file: write_overlay(file, STAGE, space, camera, times, fps), stamp)
    bakery.notices.say(f"{STAGE} is in {Space()}. To line up with your scene, which is in {space}, load {name}.")
    return name


def _kept_frame(folder: OutputFolder, number: int, stamp: str) -> Mapping[str, Any] | None:
    """Return a frame's facts, if its layer and all its other files are current."""
    facts = folder.keep(frame_file(number), stamp)
    if facts is None or any(folder.keep(name, stamp) is None for name in facts["files"]):
        return None
    return facts


def _publish_frame(
    folder: OutputFolder,
    number: int,
    stamp: str,
    elements: Mapping[str, Element],
    paints: Mapping[str, Mapping[str, np.ndarray]],
    sidecars: tuple[list[str], Mapping[str, Mapping[str, str]]],
    shown: Mapping[str, list[int]],
    paths: Mapping[str, str],
    take: Take,
) -> Mapping[str, Any]:
    """Write a frame's volumes, and then the layer that refers to them and to its sidecars, which are written.

    shown: the frames of each library that it needs.
    """
    from vitriol.formats.usd_out.frames import VolumeFile, write_frame
    from vitriol.formats.vdb.writer import write_vdb

    contents: dict[str, Mesh | Particles | VolumeFile | Instances] = {}
    volumes = []
    for name, element in elements.items():
        if isinstance(element, Volume):
            volumes.append(volume_file(paths[name], number))
            try:
                write = functools.partial(write_vdb, volume=element, time_scale=take.time_scale)
                folder.publish(volumes[-1], write, stamp)
            except VitriolError as error:
                error.add_note(f"While delivering '{name}' on frame {number}.")
                raise
            contents[name] = VolumeFile(element, f"../{volumes[-1]}")
        else:
            contents[name] = element

    files, assets = volumes + sidecars[0], sidecars[1]

    def write_layer(file: Path) -> dict[str, Any]:
        facts = write_frame(file, contents, paths, take.fps, number, take.time_scale, paints, assets)
        return facts | {"files": files, "shown": shown}

    kept = folder.keep(frame_file(number), stamp)
    return folder.publish(frame_file(number), write_layer, stamp, afresh=kept is not None and kept["files"] != files)


def _check_materials(materials: Mapping[str, Any], paths: Mapping[str, str], prims: Mapping[str, Any]) -> None:
    for name, material in materials.items():
        is_volume = prims[paths[name]]["type"] == "Volume"
        if is_volume != isinstance(material, VolumeMaterial):
            wanted = "a VolumeMaterial" if is_volume else "a Material or a LiquidMaterial"
            raise VitriolError(f"'{name}' cannot take a {type(material).__name__}; give it {wanted}.")


def framing(points: Sequence[Sequence[float]]) -> Camera:
    """Return the camera for a shot that has none, which sees all of some points."""
    corners = np.array(points or [(0.0, 0.0, 0.0)])
    low, high = corners.min(0), corners.max(0)
    padding = 0.0 if (high - low).max() > 1e-9 else 0.5
    return Camera.framing(np.array([low - padding, high + padding]))
