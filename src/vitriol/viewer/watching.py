"""Following a run's folder: which frames are there, and what each one shows. It only reads."""

import contextlib
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from vitriol.core.errors import VitriolError
from vitriol.core.mesh import Mesh
from vitriol.core.particles import Particles
from vitriol.core.paths import user_path
from vitriol.core.volume import Volume
from vitriol.geometry.solids.solid import Solid
from vitriol.shading.materials import LIQUID, BaseMaterial, material_for
from vitriol.shot.output.names import BOOKKEEPING, DELIVERED, PLAN, TAKES, is_take, top_of
from vitriol.shot.output.previewing import parts_of
from vitriol.shot.output.settings import differing, settings_of
from vitriol.shot.output.takes import Takes
from vitriol.shot.reading import Run, open_run
from vitriol.sim.liquids.liquid import Liquid
from vitriol.viewer.activity import Activity, State

Drawable = Mesh | Particles | Volume | Solid
_KINDS: tuple[Any, ...] = (Particles, Volume, Mesh | Solid)


@dataclass(frozen=True)
class ViewerItem:
    """An element with its material, if it has one. `hidden` ones start switched off. `name` is the delivery's."""

    element: Drawable
    material: BaseMaterial | None = None
    hidden: bool = False
    still: bool = False
    name: str = ""


@dataclass
class FrameView:
    """What there is to see of one frame. `problem` says why it is only the still meshes."""

    items: dict[str, ViewerItem] = field(default_factory=dict)
    source: str | None = None  # The last pass that it comes from, or None for the delivery.
    problem: str = ""


class FolderWatcher:
    """A folder, and whichever run it holds now.

    made: how many of each pass's frames are there, from the first on.
    last_frames: the last frame of each pass, which lies beyond `made` if one on the way is damaged.
    newest: the frame that was made last, or 0 if none has come while watching.
    problem: why there is no run.
    state: whether that is going.
    """

    def __init__(self, folder: str | os.PathLike[str]) -> None:
        self.folder = user_path(folder).absolute()
        try:
            begun = (self.folder / BOOKKEEPING).is_dir() or not any(self.folder.iterdir())
        except OSError as error:
            remedy = "Give the folder that `vitriol run` writes, such as out/acid."
            raise VitriolError(f"Cannot read the folder {self.folder}: {error.strerror}. {remedy}") from None
        self.run: Run | None = None if begun else open_run(self.folder)
        self.made: dict[str, int] = {}
        self.last_frames: dict[str, int] = {}
        self.newest, self.problem, self._followed = 0, "", ""
        self.state: State = "Stopped"
        self._activity: Activity | None = None
        self.top = top_of(self.folder)
        self._takes: tuple[object, dict[str, Path]] = None, {}
        self.poll()

    def takes(self) -> dict[str, Path]:
        """Return the saved takes' folders, newest first, by their numbers and the settings in which they differ."""
        if (listed := sorted(filter(is_take, (self.top / TAKES).glob("*")))) != self._takes[0]:
            saved = Takes(self.top).saved()[::-1]
            settings = [settings_of(take.facts) for take in saved]
            labels = (
                " ".join([f"{t.number}", *differing(own, settings)]) for t, own in zip(saved, settings, strict=True)
            )
            self._takes = listed, {label: take.path for label, take in zip(labels, saved, strict=True)}
        return self._takes[1]

    def turn_to(self, folder: Path) -> None:
        """Follow one of the takes from the next `poll` on, or the `top` again."""
        if folder != self.folder:
            self.folder, self.run = folder, None

    @property
    def last(self) -> int:
        """The last frame that any pass has."""
        return max(self.last_frames.values(), default=len(self.run) if self.run else 0)

    def poll(self) -> None:
        """Look at the folder again."""
        if self.run is None or not self.run.is_current():
            self._reopen()
        if self.run is None or self._activity is None:
            return
        self.state = "Finished" if is_take(self.folder) else self._activity.state()
        before, self.made, length = self.made, self.run.made(), len(self.run)
        moved = []
        for name, count in self.made.items():
            self.last_frames[name] = max(count, self.last_frames.get(name, 0))
            if self.last_frames[name] < length:
                with contextlib.suppress(VitriolError):
                    self.run.clips[name][length]
                    self.last_frames[name] = length
            if count > before.get(name, 0) and (before or self.last_frames[name] < length):
                moved.append(name)
        # Several passes may move at once. It keeps to the first until that ends, or the frame shown would jump about.
        going = (name for name in self.made if name in moved or (name == self._followed and before.get(name) != length))
        self._followed = next(going, "")
        if self._followed in moved:
            self.newest = self.made[self._followed]

    def passes_shown(self, frame: int, source: str | None = None) -> tuple[str, ...] | None:
        """Return the passes that `frame_view` has a frame from, the last first, or None if it is the delivery's."""
        if (run := self.run) is None:
            return ()
        needed = [name for name, own in run.clips.items() if any(c.call is own.call for c in run.delivery.clips)]
        if source is None and not run.partial and all(self.last_frames[name] >= frame for name in needed):
            return None
        return tuple(n for n in reversed(run.clips) if self.last_frames[n] >= frame and source in (None, n))

    def frame_view(self, frame: int, source: str | None = None) -> FrameView:
        """Return a frame of one pass. By default, the delivery's, or until then what the passes have made of it."""
        if (run := self.run) is None:
            return FrameView()
        try:
            if (passes := self.passes_shown(frame, source)) is None:
                return FrameView(_delivered_items(run, run.frame(frame)))
            if passes:
                items = _latest_items(run, passes, frame)
                problem = "" if items else f"The pass '{passes[0]}' holds nothing that can be drawn."
                return FrameView(_delivered_items(run, run.delivery.still) | items, passes[0], problem)
            why = "is no longer in the cache. Run the shot again" if self.state == "Finished" else "is not made yet"
            problem = f"Frame {run.take.number(frame)} {why}."
        except VitriolError as error:
            problem = f"Frame {run.take.number(frame)} cannot be shown. {error}"
        return FrameView(_delivered_items(run, run.delivery.still), source, problem)

    def _reopen(self) -> None:
        self.run, self.made, self.last_frames, self.newest, self.problem = None, {}, {}, 0, ""
        try:
            self.run = open_run(self.folder)
            self._activity = Activity(self.run)
        except VitriolError as error:
            planned = any((self.folder / name).exists() for name in (PLAN, DELIVERED))
            self.problem = str(error) if planned else f"{self.folder} holds no run yet. Waiting for one."


def _delivered_items(run: Run, elements: Mapping[str, Any]) -> dict[str, ViewerItem]:
    look, items = run.delivery, {}
    for name, element in elements.items():
        for label, part in _parts(name, element).items():
            hidden = name in look.hidden or label in look.hidden
            items[label] = ViewerItem(part, look.materials.get(label), hidden, look.still.get(name) is element, label)
    return items


def _latest_items(run: Run, passes: Sequence[str], frame: int) -> dict[str, ViewerItem]:
    """Return particles, volumes and surfaces, each kind from the first pass to have it, so that no take shows twice."""
    found: dict[str, ViewerItem] = {}
    for name in passes:
        if missing := tuple(kind for kind in _KINDS if not any(isinstance(i.element, kind) for i in found.values())):
            found |= {
                key: item for key, item in _pass_items(run, name, frame).items() if isinstance(item.element, missing)
            }
    return found


def _pass_items(run: Run, source: str, frame: int) -> dict[str, ViewerItem]:
    """Return all that a pass holds. Nothing is hidden, since the surface that would cover it may not be made yet."""
    clip, materials, items = run.clips[source], run.delivery.materials, {}
    selections = [each.selection or {} for each in run.delivery.clips if each.call is clip.call]
    renamed = {stored: name for selection in selections for name, stored in selection.items()}
    liquid = own if (own := materials.get(LIQUID)) and own.kind == "liquid" else material_for(LIQUID, "mesh")
    if "fire" in materials:
        renamed.setdefault("gas", "fire")  # The effects' fires, before a later pass has joined them.
    for name, element in (held := clip[frame]).items():
        default = liquid if isinstance(element, Liquid) else None
        for label, part in _parts(name, getattr(element, "delivered", element)).items():
            delivered = renamed.get(name, name) + label[len(name) :]
            shown = label if renamed.get(name) in held else delivered
            items[f"{source}: {shown}"] = ViewerItem(part, materials.get(delivered) or default, name=delivered)
    return items


def _parts(name: str, element: Any) -> dict[str, Drawable]:
    return {label: part for label, part in parts_of(name, element).items() if isinstance(part, Drawable)}
