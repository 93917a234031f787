"""Gathering the elements that a shot delivers from the frames of its passes."""

import dataclasses
from collections.abc import Collection
from typing import get_args

from vitriol.core.errors import VitriolError, unknown
from vitriol.core.instances import Instances
from vitriol.core.mesh import Mesh
from vitriol.core.particles import Particles
from vitriol.core.volume import Volume
from vitriol.shot.cache.store import FrameHeader
from vitriol.shot.clips import Clip
from vitriol.shot.output.sidecars import Sidecar
from vitriol.shot.pass_runner import PassRunner
from vitriol.shot.planning import Plan

Element = Mesh | Particles | Volume | Instances
_NOT_PLAIN = (None, *(kind.__name__ for kind in get_args(Sidecar | Instances)))


class OutputElements:
    """The changing elements of a delivery on its first `length` frames, which its passes have made.

    names: those that are prims. sidecars: the class of each of the others.
    libraries: the first instances of each prim that is some.
    All three grow with `extend`, which replaces them when it finds an element, and otherwise leaves them.
    """

    def __init__(self, plan: Plan, length: int) -> None:
        self._clips = [(clip, plan.runners[clip.call]) for clip in plan.delivery.clips]
        self._still, self._shot_length = plan.delivery.still, plan.context.length
        self.frames = range(1, 1)
        self.sources = repr([(clip.selection, runner.node.key) for clip, runner in self._clips])
        self._digests: dict[tuple[PassRunner, int], dict[str, str]] = {}
        self._firsts: list[dict[str, int]] = [{} for _ in self._clips]  # The first frame of each stored element.
        self.names: list[str] = []
        self.sidecars: dict[str, type] = {}
        self.libraries: dict[str, Instances] = {}
        if length:
            self.extend(length)
            self._check_selections()

    def extend(self, length: int) -> None:
        """Take in the frames up to `length`, once the passes have made them."""
        known = sum(map(len, self._firsts))
        for (_, runner), firsts in zip(self._clips, self._firsts, strict=True):
            for frame in range(len(self.frames) + 1, length + 1):
                for name in header.facts["names"] if (header := runner.cache.header(frame)) else ():
                    firsts.setdefault(name, frame)
        self.frames = range(1, max(length, len(self.frames)) + 1)
        if length == self._shot_length:
            self._check_selections()
        if sum(map(len, self._firsts)) > known:
            self._list_elements()

    def _check_selections(self) -> None:
        for (clip, runner), firsts in zip(self._clips, self._firsts, strict=True):
            selected = (clip.selection or {}).values()
            for name in selected:  # A mesh that is empty throughout has no Ptex and no keyframe.
                mesh = name.removeprefix("keyframes/") if name.startswith("keyframes/") else name.rpartition("/")[0]
                if name not in firsts and mesh not in selected:
                    raise unknown(f"element of '{runner.node.name}':", name, firsts)

    def _list_elements(self) -> None:
        prims, sidecars, libraries = dict[str, None](), dict[str, type](), dict(self.libraries)
        listed = {*self.names, *self.sidecars}
        for (clip, runner), firsts in zip(self._clips, self._firsts, strict=True):
            for name, source in (clip.selection or {name: name for name in firsts}).items():
                if source not in firsts:
                    continue
                if name in prims or name in sidecars or name in self._still:
                    raise VitriolError(f"Two delivered elements are named '{name}'. Rename one with clip.select.")
                is_known = name in listed or _is_plain(runner.cache.header(firsts[source]), source)
                first = None if is_known else clip[firsts[source]][name]
                if name in self.sidecars or isinstance(first, Sidecar):
                    sidecars[name] = self.sidecars.get(name, type(first))
                else:
                    prims[name] = None
                if isinstance(first, Instances):
                    libraries[name] = dataclasses.replace(first, frames={})
        self.names, self.sidecars = list(prims), sidecars
        self.libraries = {name: libraries[name] for name in prims if name in libraries}

    def identity(self, frame: int) -> str:
        """Return text that differs whenever a frame's elements do, without reading them."""
        return repr(
            [(clip.selection, getattr(runner.cache.header(frame), "digest", None)) for clip, runner in self._clips]
        )

    def digests(self, frame: int, names: Collection[str]) -> dict[str, str]:
        """Return text for each of some elements that a frame has, which differs whenever that element does.

        Up to a colon, it differs only if more than a transform does.
        """
        found: dict[str, str] = {}
        for clip, runner in self._holding(names):
            if (runner, frame) not in self._digests:
                if runner.cache.header(frame) is None:
                    clip[frame]  # Reading a frame that has been lost makes it again, or says why not.
                header = runner.cache.header(frame)
                # A world's elements have no digests of their own, and count as changing with it.
                whole = dict.fromkeys(header.facts["names"], header.digest) if header else {}
                self._digests[runner, frame] = whole | runner.cache.element_digests(frame)
            stored = self._digests[runner, frame]
            sources = clip.selection or {name: name for name in stored}
            found |= {name: stored[source] for name, source in sources.items() if name in names and source in stored}
        return found

    def meshes(self, frame: int, names: Collection[str]) -> dict[str, Mesh]:
        """Return those of a frame's meshes that have some names, without reading the other passes."""
        found = {name: each for clip, _ in self._holding(names) for name, each in clip[frame].items()}
        return {name: each for name, each in found.items() if name in names and isinstance(each, Mesh)}

    def _holding(self, names: Collection[str]) -> list[tuple[Clip, PassRunner]]:
        pairs = zip(self._clips, self._firsts, strict=True)
        return [pair for pair, firsts in pairs if any(name in names for name in pair[0].selection or firsts)]

    def parts(self, frame: int, names: Collection[str] | None = None) -> tuple[dict[str, Element], dict[str, Sidecar]]:
        """Return a frame's prims and its sidecars, or only those with some `names`."""
        elements: dict[str, Element] = {}
        sidecars: dict[str, Sidecar] = {}
        for clip, runner in self._clips if names is None else self._holding(names):
            for name, stored in clip[frame].items():
                if names is not None and name not in names:
                    continue
                element = getattr(stored, "delivered", stored)
                if self.sidecars.get(name) is not (type(element) if isinstance(element, Sidecar) else None):
                    raise VitriolError(f"'{name}' is a {type(element).__name__} on some frames only. Use two names.")
                if isinstance(element, Sidecar):
                    sidecars[name] = element
                    continue
                if not isinstance(element, Element):
                    raise VitriolError(
                        f"'{name}' of the pass '{runner.node.name}' is a {type(element).__name__}, and only meshes, "
                        "particles and volumes can be delivered, with instances, keyframes and Ptex textures. Mesh it "
                        "or put it in a Volume in another pass, or leave it out with clip.select."
                    )
                elements[name] = element
        return elements, sidecars


def _is_plain(header: FrameHeader | None, name: str) -> bool:
    """Tell from a frame's header, which is far quicker than reading it, that an element is no sidecar or instances."""
    classes = header.facts.get("classes") if header else None
    return isinstance(classes, dict) and classes.get(name) not in _NOT_PLAIN
