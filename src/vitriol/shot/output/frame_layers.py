"""Publishing a delivery's geometry a frame at a time, each with only what has changed since the last."""

import time
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from vitriol.core.compute.stopwatch import part
from vitriol.core.errors import VitriolError
from vitriol.core.mesh import Mesh
from vitriol.core.volume import Volume
from vitriol.formats.usd_out.frames import Sequel, Writable, write_frame
from vitriol.formats.usd_out.history import Delta, FrameHistory
from vitriol.formats.usd_out.names import prim_paths
from vitriol.formats.usd_out.primvars import primvars_of
from vitriol.formats.usd_out.signals import needs_primvars
from vitriol.shot.context import RunContext
from vitriol.shot.output.elements import Element, OutputElements
from vitriol.shot.output.prototypes import Prototypes, publish_volume
from vitriol.shot.output.sidecars import Sidecars
from vitriol.shot.output.stamps import stamp_of
from vitriol.shot.take import Delivery

STILL = "still.usdc"
Facts = Mapping[str, Any]  # What `write_frame` says of a layer.


def frame_file(number: int) -> str:
    return f"frames/shot.{number:04d}.usdc"


def volume_file(prim: str, number: int) -> str:
    return f"volumes/{'-'.join(prim.split('/')[2:])}.{number:04d}.vdb"


@dataclass(frozen=True)
class _Changes:
    """The names of a frame's elements and sidecars, by how they differ from the last frame's."""

    changed: list[str]
    moved: list[str]
    same: list[str]


class FrameLayers:
    """The layers that hold a delivery's geometry, and the files that they refer to.

    No frame depends on a later one, so each can be published as soon as `output` has it.
    paths: the prim of each element so far. frames: the facts of each published frame, by its number.
    were_current: whether none had to be written. seconds: the time that they took.
    """

    def __init__(self, delivery: Delivery, output: OutputElements, context: RunContext) -> None:
        self._delivery, self._output, self._context, take = delivery, output, context, context.take
        self._painted = {name: material for name, material in delivery.materials.items() if needs_primvars(material)}
        self._animated = {name for name, material in self._painted.items() if material.is_animated}
        self._placed = {name for name, material in self._painted.items() if material.reads_place}
        # A still mesh whose paint changes needs a sample on every frame.
        self._repainted = {name: mesh for name, mesh in delivery.still.items() if name in self._animated}
        self._pace = take.frame_duration if self._animated else 0.0
        self._shared = stamp_of(float(take.fps), float(take.time_scale), take.start, self._painted, self._repainted)
        self._atlases: dict[Any, Any] = {}
        self.frames: dict[int, Facts] = {}
        self.history, self.were_current, self.seconds = FrameHistory(), True, 0.0
        self._name_all()

    @property
    def is_behind(self) -> bool:
        """Whether `output` has a frame that is not published."""
        self.update_names()
        return len(self.frames) < len(self._output.frames)

    def update_names(self) -> None:
        """Take in the elements that `output` has gained. If one takes another's name, all frames are to do again."""
        if self._names is self._output.names:
            return
        places, libraries = self._places, self.prototypes.layers
        self._name_all()
        if places.items() <= self._places.items():
            self.prototypes.layers |= libraries
            return
        published = {frame_file(number): facts for number, facts in self.frames.items()} | libraries
        for name in {name for layer, facts in published.items() for name in (layer, *facts["files"])}:
            del self._context.staging.files[name]
        self.frames, self.history = {}, FrameHistory()

    def count_current(self) -> int:
        """Return how many frames are published, or have files that look up to date."""
        return len(self.frames) + sum(
            self._kept(frame) is not None for frame in self._output.frames[len(self.frames) :]
        )

    def publish_next(self) -> bool:
        """Publish the next frame, if it `is_behind`. Return whether that had to be written."""
        began = time.perf_counter()
        if not self.is_behind:
            return False
        frame = len(self.frames) + 1
        changes, number, facts = self._changes(frame), self._context.take.number(frame), self._kept(frame)
        if is_new := facts is None or not self._follows(facts, changes):
            facts, self.were_current = self._publish(frame, changes), False
        assert facts is not None
        self.history.add(number, facts["digests"], Delta(**facts["delta"]))
        self.frames[number] = facts
        self.seconds += time.perf_counter() - began
        return is_new

    def publish_still(self) -> Facts:
        still = {name: mesh for name, mesh in self._delivery.still.items() if name not in self._repainted}
        painted, fps = {name: self._painted[name] for name in still if name in self._painted}, self._context.take.fps
        paths = {name: self.paths[name] for name in still}
        return self._context.staging.publish(
            STILL,
            lambda file: write_frame(
                file, still, paths, fps, primvars=primvars_of(still, painted, atlases=self._atlases)
            ),
            stamp_of(still, repr(paths), float(fps), painted),
        )

    def _name_all(self) -> None:
        delivery, output = self._delivery, self._output
        self._names, self.paths = output.names, prim_paths([*delivery.still, *output.names])
        self._sidecars = Sidecars(output.sidecars, self.paths, self._context)
        self._places = self.paths | self._sidecars.patterns
        self.prototypes = Prototypes(output.libraries, self.paths, delivery.materials, self._context)

    def _changes(self, frame: int) -> _Changes:
        """Tell from the headers of a frame and the last which elements need not be read, painted or written."""
        now = self._output.digests(frame, self._places)
        before = self._output.digests(frame - 1, self._places) if frame > 1 else {}
        # A mesh names its Ptex files, of which each frame has its own.
        textured = {name.rpartition("/")[0] for name in self._output.sidecars if name in now or name in before}
        changes = _Changes([*self._repainted], [], [])
        for name, digest in now.items():
            last, path = before.get(name, ""), self._places[name]
            is_rigid = digest.partition(":")[0] == last.partition(":")[0] and name not in self._placed
            if name in self._animated or name in textured or not self.history.can_hold(path):
                changes.changed.append(name)
            elif digest == last:
                changes.same.append(name)
            elif is_rigid and self.history.can_move(path):
                changes.moved.append(name)
            else:
                changes.changed.append(name)
        return changes

    def _prims(self, names: list[str]) -> dict[str, None]:
        return {self.paths[name]: None for name in names if name in self.paths}

    def _stamp(self, frame: int) -> str:
        places = [self._places[name] for name in (*self._repainted, *self._output.digests(frame, self._places))]
        return stamp_of(self._output.identity(frame), repr(places), self._shared, frame * self._pace)

    def _kept(self, frame: int) -> Facts | None:
        """Return a frame's facts, if its layer and all that it refers to were made from its elements."""
        facts = self._context.staging.keep_with_files(frame_file(self._context.take.number(frame)), self._stamp(frame))
        return facts if facts and self.prototypes.keep(facts["shown"]) else None

    def _follows(self, facts: Facts, changes: _Changes) -> bool:
        """Say whether a layer leaves out just what it now would, since the frames before it may have changed."""
        delta = self.history.delta(facts["digests"], self._prims(changes.moved), self._prims(changes.same))
        return facts["digests"].keys() == self._prims(changes.changed).keys() and facts["delta"] == vars(delta)

    def _publish(self, frame: int, changes: _Changes) -> Facts:
        """Write a frame's sidecars, prototypes and volumes, and then the layer that refers to them."""
        folder, take = self._context.staging, self._context.take
        number, stamp = take.number(frame), self._stamp(frame)
        elements, beside = self._output.parts(frame, {*changes.changed, *changes.moved})
        sidecars, assets = self._sidecars.publish(beside, elements, number, stamp)
        moved = {name: mesh for name in changes.moved if isinstance(mesh := elements[name], Mesh)}
        elements = self._repainted | {name: each for name, each in elements.items() if name not in moved}
        with part("painting materials"):
            paints = primvars_of(elements, self._painted, frame * take.frame_duration, self._atlases)
        shown = self.prototypes.publish(elements)
        contents, volumes = self._publish_volumes(elements, number, stamp)
        sequel = Sequel(self.history, moved, self._prims(changes.same), lambda n: f"./{Path(frame_file(n)).name}")

        def write_layer(file: Path) -> dict[str, Any]:
            facts = write_frame(file, contents, self.paths, take.fps, number, take.time_scale, paints, assets, sequel)
            return facts | {"files": volumes + sidecars, "shown": shown}

        kept = folder.keep(frame_file(number), stamp)
        afresh = kept is not None and (kept["files"] != volumes + sidecars or not self._follows(kept, changes))
        return folder.publish(frame_file(number), write_layer, stamp, afresh)

    def _publish_volumes(
        self, elements: Mapping[str, Element], number: int, stamp: str
    ) -> tuple[dict[str, Writable], list[str]]:
        """Return the elements with a file in place of each volume, and those files."""
        contents: dict[str, Any] = dict(elements)
        files = []
        for name, element in elements.items():
            if isinstance(element, Volume):
                files.append(volume_file(self.paths[name], number))
                try:
                    contents[name] = publish_volume(element, files[-1], stamp, self._context)
                except VitriolError as error:
                    error.add_note(f"While delivering '{name}' on frame {number}.")
                    raise
        return contents, files
