"""Delivering a shot as a layer over the user's own scene."""

import functools
import itertools
import json
import math
import os
import time
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from vitriol.core.boxes import bounds_of, corners_of, longest_side
from vitriol.core.compute.stopwatch import part
from vitriol.core.poses import Poses
from vitriol.formats.opening import USD_SUFFIXES, reading
from vitriol.formats.scene_link import SceneLink
from vitriol.formats.scenes import read_scene
from vitriol.formats.sequences import is_sequence
from vitriol.formats.usd_in.layers import layer_files
from vitriol.formats.usd_out.frames import write_frame
from vitriol.formats.usd_out.look import StageLook
from vitriol.formats.usd_out.names import ROOT
from vitriol.formats.usd_out.primvars import primvars_of
from vitriol.formats.usd_out.scene.clips import Described, merged, write_clip, write_clip_manifest
from vitriol.formats.usd_out.scene.copying import SceneCopy
from vitriol.formats.usd_out.scene.layer import LayerContents, TouchedPrim, root_of, write_layer, write_scene
from vitriol.formats.usd_out.scene.marks import Painter
from vitriol.formats.usd_out.scene.motion import MovedPrim
from vitriol.formats.usd_out.scene.overrides import Override, PrimOverrides
from vitriol.formats.usd_out.scene.retiming import write_retiming
from vitriol.formats.usd_out.scene.stage import UserStage
from vitriol.formats.usd_out.stage import StageLayout, write_stage
from vitriol.shot.context import RunContext
from vitriol.shot.files import file_crc
from vitriol.shot.output.elements import OutputElements
from vitriol.shot.output.images import publish_textures
from vitriol.shot.output.names import FX, SCENE, SCENE_ELSEWHERE, TAKES
from vitriol.shot.output.stamps import stamp_of
from vitriol.shot.take import Delivery

COPY = "scene.copy.usdc"
ELEMENTS = "fx.elements.usda"
STILL = "fx.still.usdc"
RETIMED = "scene.retimed.usdc"
ORIGINALS = "frames/fx.original.usdc"
MANIFEST = "frames/fx.manifest.usda"
_STILL = 1e-5  # Of its size, by which a free body may stir and not have moved.


def clip_file(number: int) -> str:
    return f"frames/fx.{number:04d}.usdc"


def scene_files(link: SceneLink, numbers: list[int]) -> list[str]:
    """Return the files that a run will write for a scene."""
    more = [COPY] * (not _is_usd(link)) + [RETIMED] * bool(link.retiming)
    return [FX, SCENE, ELEMENTS, STILL, ORIGINALS, MANIFEST, *map(clip_file, numbers), *more]


def deliver_scene(
    delivery: Delivery, output: OutputElements, layout: StageLayout, look: StageLook, context: RunContext
) -> dict[str, Any]:
    """Write the layer, and the stage that has it over the user's file. Return a report.

    layout, look: of the shot's own stage, whose frames hold the new elements.
    """
    link, folder, take = delivery.scene, context.staging, context.take
    assert link is not None
    numbers, began = list(layout.frames), time.perf_counter()
    user, source, link = _open_source(link, numbers, context)
    retimed = []
    if link.retiming:
        source = stamp_of(source, link.retiming)
        retime = functools.partial(write_retiming, user=user, retiming=link.retiming)
        if folder.publish(RETIMED, retime, source)["attributes"]:
            user, retimed = user.under(folder.file(RETIMED)), [f"./{RETIMED}"]
            context.notices.say(f"The animation of {link.file.name} is retimed too, by {RETIMED} in {SCENE}.")
    bodies = _Bodies(link, output, [user.zero, *numbers])
    parts = _Parts(replace(delivery, scene=link), output, layout.paths, user, source, bodies, context)
    touched = parts.publish()
    _publish_elements(delivery, layout, look, context)

    unseen = [layout.paths[name] for name in delivery.hidden if name in layout.paths and name not in link.prims]
    hidden, standing = list(link.hidden), list(dict.fromkeys(link.prims.values())) if link.bodies else []
    contents = LayerContents(touched, hidden, standing, MANIFEST, ELEMENTS, take.fps, unseen, numbers)

    def write_fx(file: Path) -> dict[str, Any]:
        write_layer(file, user, contents, bodies.moved)
        return {"moved": [body.identity for body in bodies.moved]}

    facts = folder.publish(FX, write_fx, stamp_of(source, json.dumps(contents, default=vars), bodies.stamp))
    top = context.folder.path
    for name, place in ((SCENE, top / TAKES / "0000"), (SCENE_ELSEWHERE, top)):
        layers = [f"./{FX}", *retimed, _way_to(link.file, place) if _is_usd(link) else f"./{COPY}"]
        write = functools.partial(write_scene, user=user, layers=layers, numbers=numbers)
        folder.publish(name, write, stamp_of(source, layers, numbers))
    if (root := root_of(user)) != ROOT:
        context.notices.say(f"{link.file.name} has a {ROOT} of its own, so {FX} has the new elements under {root}.")
    if abs(user.fps / take.fps - 1) > 0.01:
        context.notices.say(
            f"{SCENE} plays at {user.fps:g} fps, as {link.file.name} does, and the velocities under {root} are for "
            f"{take.fps:g} fps. For true motion blur, leave --fps out."
        )
    context.progress.end(FX, seconds := time.perf_counter() - began)
    report = {"seconds": seconds, "root": root, "touched": [prim.identity for prim in touched], "hidden": hidden}
    return report | dict(facts if link.bodies else {})


class _Bodies:
    """A scene's free bodies on the frames `numbers`, of which the first is at time zero."""

    def __init__(self, link: SceneLink, output: OutputElements, numbers: list[int]) -> None:
        self._link, self._output, self._numbers = link, output, numbers
        self._names = {body.elements[0] for body in link.bodies}
        self.stamp = stamp_of(repr(link.bodies), [output.digests(frame, self._names) for frame in output.frames])

    @functools.cached_property
    def moved(self) -> list[MovedPrim]:
        """Those that ever leave their place."""
        transforms, boxes = {name: [np.eye(4)] for name in self._names}, dict[str, np.ndarray]()
        for frame in self._output.frames if self._names else ():
            for name, mesh in self._output.meshes(frame, self._names).items():
                transforms[name].append(mesh.transform)
                if name not in boxes:
                    boxes[name] = bounds_of([mesh.points if len(mesh.points) else np.zeros((1, 3))])
        found = []
        for body in self._link.bodies:
            poses, box = np.array(transforms[body.elements[0]]), boxes[body.elements[0]]
            shifts = (poses - np.eye(4))[:, :3] @ np.column_stack([corners_of(box), np.ones(8)]).T
            if np.abs(shifts).max() > _STILL * longest_side(box):
                parts = list(dict.fromkeys(self._link.prims[name] for name in body.elements))
                sampled = Poses([body.path], np.array(self._numbers), poses[:, None], box.mean(0)[None])
                found.append(MovedPrim(body.identity, parts, sampled))
        return found

    @functools.cached_property
    def poses(self) -> dict[str, Poses]:
        """The motion of each part of those, by its identity."""
        return {identity: body.poses for body in self.moved for identity in body.parts}


class _Parts:
    """The clips of the parts that an effect may have changed.

    prims: each element's prim in the shot's own stage. The first of a part's is its path in the clips.
    source: the stamp of the user's stage.
    """

    def __init__(
        self, delivery: Delivery, output: OutputElements, prims: Mapping[str, str], user: UserStage, source: str,
        bodies: _Bodies, context: RunContext,
    ) -> None:  # fmt: skip
        link, self._output, self._user, self._context = delivery.scene, output, user, context
        assert link is not None
        self._bodies, groups = bodies, dict[str, list[str]]()
        for name in link.changed:
            groups.setdefault(link.prims[name], []).append(name)
        self._identities = {prims[names[0]]: identity for identity, names in groups.items()}
        self._elements = {prims[names[0]]: names for names in groups.values()}
        self._names = set(link.changed)
        self._still = {name: delivery.still[name] for name in link.changed if name in delivery.still}
        self._materials = {name: delivery.materials[name] for name in link.changed if name in delivery.materials}
        self._stamp = stamp_of(source, repr((self._identities, self._elements)), self._materials, self._still)
        self._stamp += bodies.stamp if link.bodies and link.changed else ""
        self._overrides: dict[str, PrimOverrides] = {}
        animated = {name for name, material in self._materials.items() if material.is_animated}
        self._repainted = {path for path, names in self._elements.items() if not animated.isdisjoint(names)}
        self._atlases: dict[Any, Any] = {}

    def publish(self) -> list[TouchedPrim]:
        """Write the clips that are out of date, and return the parts that are ever touched."""
        folder, frames = self._context.staging, self._publish_frames()
        found = {path: {n: each[path] for n, each in frames.items() if path in each} for path in self._elements}
        prims = {path: merged(described for _, described in own.values()) for path, own in found.items() if own}
        intact = {path: [self._user.zero, *(n for n in frames if n not in found[path])] for path in prims}
        stamp = stamp_of(self._stamp, json.dumps([prims, intact]))
        originals = folder.publish(ORIGINALS, lambda file: write_clip(file, self._originals(prims, intact)), stamp)
        prims = {path: merged([originals[path], prim]) for path, prim in prims.items()}
        folder.publish(MANIFEST, lambda file: write_clip_manifest(file, prims), stamp)
        touched = []
        for path, prim in prims.items():
            own = found[path]
            files = {n: clip_file(own[n][0]) if n in own else ORIGINALS for n in [self._user.zero, *frames]}
            extents = dict(zip(intact[path], itertools.cycle(originals[path]["extents"])))
            extents |= {n: described["extents"][0] for n, (_, described) in own.items()}
            touched.append(TouchedPrim(self._identities[path], path, files, prim, extents))
        return touched

    def _publish_frames(self) -> dict[int, dict[str, tuple[int, Described]]]:
        """Return, by each frame's number, the parts that are touched, each after the number of the clip that has it."""
        folder, take, progress = self._context.staging, self._context.take, self._context.progress
        stamps = {
            n: stamp_of(self._output.digests(n, self._names), repr(self._same(n)), self._stamp, n)
            for n in self._output.frames
        }
        kept = {frame: folder.keep(clip_file(take.number(frame)), stamp) for frame, stamp in stamps.items()}
        progress.begin(FX, len(kept), sum(facts is not None for facts in kept.values()))
        frames, last = {}, dict[str, tuple[int, Described]]()
        for frame, facts in kept.items():
            number = take.number(frame)
            if facts is None:
                facts = folder.publish(clip_file(number), functools.partial(self._write, frame), stamps[frame])
                progress.advance(FX)
            changed = set(facts["changed"])
            last = {path: each for path, each in last.items() if path not in changed}
            frames[number] = last = last | {path: (number, each) for path, each in facts["touched"].items()}
        return frames

    def _same(self, frame: int) -> list[str]:
        """Return the parts whose elements are as on the frame before."""
        if frame == 1:
            return []
        now, before = (self._output.digests(n, self._names) for n in (frame, frame - 1))
        return [path for path, names in self._elements.items() if all(now.get(n) == before.get(n) for n in names)]

    def _prim(self, path: str) -> PrimOverrides:
        if path not in self._overrides:
            identity = self._identities[path]
            self._overrides[path] = PrimOverrides(self._user, identity, self._bodies.poses.get(identity))
        return self._overrides[path]

    def _write(self, frame: int, file: Path) -> dict[str, Any]:
        """Write the touched parts among those that have "changed" since the frame before."""
        number = self._context.take.number(frame)
        held = {
            path
            for path in self._same(frame)
            if path not in self._repainted and self._prim(path).state(number) == self._prim(path).state(number - 1)
        }
        changed = [path for path in self._elements if path not in held]
        return {"touched": write_clip(file, self._damaged(frame, changed)), "changed": changed}

    def _damaged(self, frame: int, paths: list[str]) -> Iterator[tuple[str, float, Override]]:
        """Yield those of some parts that are touched on a frame."""
        take, names = self._context.take, {name for path in paths for name in self._elements[path]}
        number, painter = take.number(frame), Painter(self._materials, frame * take.frame_duration, self._atlases)
        meshes = self._still | self._output.meshes(frame, names)
        for path in paths:
            prim, own = self._prim(path), {name: meshes[name] for name in self._elements[path] if name in meshes}
            with part("restoring polygons"):
                override = prim.damaged(own, number, painter) if prim.is_touched(list(own.values()), number) else None
            if override is not None:
                yield path, self._user.code(number), override

    def _originals(
        self, prims: Mapping[str, Described], intact: Mapping[str, list[int]]
    ) -> Iterator[tuple[str, float, Override]]:
        for path, prim in prims.items():
            for number in intact[path][: None if self._prim(path).is_animated else 1]:
                yield path, self._user.code(number), self._prim(path).original(number, prim["marks"])


def _is_usd(link: SceneLink) -> bool:
    """Whether a stage can have the user's file as a layer. USD takes a backslash for a slash, and only UTF-8."""
    path = link.file.absolute().as_posix()
    is_nameable = "\\" not in path and path.encode(errors="replace").decode() == path
    return link.file.suffix.lower() in USD_SUFFIXES and not is_sequence(link.file) and is_nameable


def _open_source(link: SceneLink, numbers: list[int], context: RunContext) -> tuple[UserStage, str, SceneLink]:
    """Return the user's stage or a copy of their file as one, its stamp, and the link with its identities there."""
    take, folder = context.take, context.staging
    timing = link.space, float(take.fps), take.start, float(take.time_scale)
    if _is_usd(link):
        user = UserStage(link.file, link.space, take)
        files = filter(Path.is_file, layer_files(user.stage.GetRootLayer()))
        return user, stamp_of(sorted(map(file_crc, files)), timing), link
    if link.retiming:
        numbers = list(range(numbers[0], math.ceil(link.retiming[-1][1]) + 1))
    with reading(link.file):
        scene = replace(read_scene(link.file, playback=link.playback), space=link.space)
        copy = SceneCopy(scene, range(numbers[0] - 1, numbers[-1] + 2), take.fps)
        motion = copy.motion()
    stamp = stamp_of(link.file.is_file() and file_crc(link.file), list(copy.parts.values()), motion, timing, numbers)
    textures = publish_textures(copy.materials, folder)
    folder.publish(COPY, lambda file: copy.write(file, textures), stamp)
    link = replace(
        link, prims={name: copy.meshes[identity] for name, identity in link.prims.items()},
        hidden=[copy.meshes[identity] for identity in link.hidden],
        bodies=[replace(body, identity=copy.paths[body.path]) for body in link.bodies],
    )  # fmt: skip
    return UserStage(folder.file(COPY), link.space, take), stamp, link


def _publish_elements(delivery: Delivery, layout: StageLayout, look: StageLook, context: RunContext) -> None:
    """Write the shot's stage again without its camera, its lights and the user's parts."""
    folder, take, theirs = context.staging, context.take, delivery.scene.prims if delivery.scene else {}
    paths = {name: path for name, path in layout.paths.items() if name not in theirs}
    left_out = {layout.paths[name] for name in theirs if name in layout.paths}

    def ours(prims: Mapping[str, Any]) -> dict[str, Any]:
        return {path: prim for path, prim in prims.items() if left_out.isdisjoint((path, path.rpartition("/")[0]))}

    still = {name: mesh for name, mesh in delivery.still.items() if name in paths and paths[name] in layout.still}
    materials = {name: each for name, each in look.materials.items() if name not in theirs}
    folder.publish(
        STILL,
        lambda file: write_frame(file, still, paths, take.fps, primvars=primvars_of(still, materials)),
        stamp_of(still, repr(paths), float(take.fps), materials),
    )
    layout = replace(
        layout, paths=paths, still_file=STILL, moving=ours(layout.moving), still=ours(layout.still),
        unmarked=ours(layout.unmarked), holds=ours(layout.holds), is_whole=False,
    )  # fmt: skip
    look = StageLook(None, materials=materials, textures={n: look.textures[n] for n in materials if n in look.textures})
    stamp = stamp_of(json.dumps(layout, default=vars), look, float(take.fps), float(take.time_scale))
    folder.publish(ELEMENTS, lambda file: write_stage(file, layout, look, take.fps, take.time_scale), stamp)


def _way_to(file: Path, folder: Path) -> str:
    """Return a file's path from a folder, or its whole path if they share no folder in which they could be moved."""
    # USD follows ".." by the text of a path, so links are left as they are.
    file, folder = (Path(os.path.normpath(each.absolute())) for each in (file, folder))
    if file.parts[:2] != folder.parts[:2]:
        return file.as_posix()
    way = Path(os.path.relpath(file, folder)).as_posix()
    return way if way.startswith("../") else f"./{way}"
