"""Reading a run back from its folder, finished or not, without its shot."""

import dataclasses
import hashlib
import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from vitriol.core.camera import Camera
from vitriol.core.errors import VitriolError
from vitriol.core.internal import internal
from vitriol.core.paths import user_path
from vitriol.core.record import encode
from vitriol.formats.scene_link import SceneLink
from vitriol.formats.spaces import Space
from vitriol.shot.cache.pass_cache import PassCache
from vitriol.shot.cache.store import FrameHeader, FrameStore, UnusableFrame
from vitriol.shot.clips import Call, Clip, Frame
from vitriol.shot.files import json_text, read_json, write_atomically, write_json
from vitriol.shot.layout_items import batched
from vitriol.shot.output.delivering import framing, lights_of
from vitriol.shot.output.elements import Element
from vitriol.shot.output.names import DELIVERED, PLAN, REPORT, SHEET, is_take, top_of
from vitriol.shot.output.stamps import stamp_of
from vitriol.shot.planning import Plan
from vitriol.shot.take import Delivery, Take

USERS = "users"
"""The folder in a cache with a file for each run that shares it, which holds the way to that run."""
_VERSION = 1
_TAKE = ("quality", "fps", "start", "time_scale", "seed")


@internal("headers", "identity", "is_current", "pass_folders", "read_report")
class Run:
    """A run's folder, as it was planned when this was opened. Frames are counted from 1, whatever `start` is.

    out: the folder.
    name: the shot's.
    take: its settings. `take.frames` is its length.
    report: the contents of its report.json, which has only its settings until it ends.
    clips: each pass's frames, by name.
    delivery: its still meshes, materials, camera, lights, sky and hidden names. The camera may be None.
    partial: whether only some passes were asked for, so that it has no delivered frames.
    unstored: the elements whose materials hold a signal of the user's own, and are missing from `delivery`.
    """

    def __init__(self, out: Path, plan: Mapping[str, Any], file: Path) -> None:
        self._file = file
        self.out, self.name, self.take = out, str(plan["shot"]), Take(**plan["take"])
        self.partial: bool = plan["partial"]
        self.unstored: list[str] = plan["unstored"]
        self._plan, cache = plan, top_of(out) / plan["cache"]
        self._passes = {name: _StoredPass(name, cache, self.take, **each) for name, each in plan["passes"].items()}
        self.clips = {name: Clip(Call.stored(name, source)) for name, source in self._passes.items()}
        clips = [Clip(self.clips[name].call, selection) for name, selection in plan["clips"]]
        look = FrameStore(cache / plan["look"]).read(0)
        if shared := look.pop("material_of", None):
            look["materials"] = {name: look["materials"][owner] for name, owner in shared.items()}
        look["spaces"] = [Space(*each) for each in look.get("spaces", ())]
        look["scene"] = SceneLink.from_plain(look["scene"]) if look.get("scene") else None
        self.delivery, self.cache_folder = Delivery.stored(clips=clips, **look), cache
        self.report: dict[str, Any] = {}
        self.read_report()

    def __len__(self) -> int:
        return int(self.take.frames or 0)

    def __repr__(self) -> str:
        return f"<Run of {self.name} in {self.out}: {len(self)} frames>"

    def frame(self, frame: int) -> dict[str, Element]:
        """Return a frame's delivered meshes, particles and volumes by name, with the still meshes."""
        if self.partial:
            raise VitriolError(f"The last run in {self.out} made only some passes. Read those in `clips`.")
        found: dict[str, Any] = dict(self.delivery.still)
        for clip in self.delivery.clips:
            found |= {name: getattr(element, "delivered", element) for name, element in clip[frame].items()}
        return {name: element for name, element in found.items() if isinstance(element, Element)}

    @property
    def identity(self) -> str:
        """Text that differs whenever the run's frames or look do."""
        return json.dumps(self._plan)

    @property
    def pass_folders(self) -> list[Path]:
        """Where its passes' frames and their locks are."""
        return [source.cache.folder for source in self._passes.values()]

    def read_report(self) -> None:
        """Bring `report` up to date."""
        report, plan = read_json(self.out / REPORT), self._plan
        self.report = report if report.get("plan") == plan["id"] else dict(plan.get("report", {}))

    def made(self) -> dict[str, int]:
        """Return how many of each pass's frames, from the first on, are on disk now."""
        return {name: source.made() for name, source in self._passes.items()}

    def headers(self, clip: Clip) -> list[FrameHeader | None]:
        """Return the header of each of a clip's frames, or None for one that is not in the cache."""
        return [self._passes[clip.call.name].cache.header(frame) for frame in range(1, len(self) + 1)]

    def is_current(self) -> bool:
        """Say whether the folder still holds this run, and no later one with other settings."""
        return read_json(self._file) == self._plan

    def _repr_png_(self) -> bytes | None:
        """Show the contact sheet in a notebook."""
        sheet = self.out / SHEET
        return sheet.read_bytes() if sheet.is_file() else None


def open_run(out: str | os.PathLike[str]) -> Run:
    """Return the run in the folder `out`, which may be a take's, or still going. It runs no code and makes no frame."""
    folder = user_path(out).absolute()
    if_missing = f"{folder} holds no run. Give the folder that `vitriol run` wrote, such as out/acid."
    return _opened(folder, DELIVERED if is_take(folder) else PLAN, if_missing)


def open_delivery(run: Run | str | os.PathLike[str]) -> Run:
    """Return the run that a folder's delivered files show, even if passes have been run there since."""
    folder = run.out if isinstance(run, Run) else user_path(run).absolute()
    if not (folder / DELIVERED).is_file():
        open_run(folder)  # It explains a folder that holds no run at all.
    return _opened(folder, DELIVERED, f"The run in {folder} has not delivered yet. Finish it with `vitriol run`.")


def camera_of(run: Run) -> Camera:
    """Return a delivered run's camera: the shot's, or else the one that framed it."""
    return run.delivery.camera or framing(run.report["delivery"]["bounds"])


def _opened(folder: Path, name: str, if_missing: str) -> Run:
    if not (plan := read_json(folder / name)):
        raise VitriolError(if_missing)
    if plan.get("version") != _VERSION:
        raise VitriolError(f"{folder} was written by a later Vitriol. Upgrade to read it.")
    try:
        return Run(folder, plan, folder / name)
    except (UnusableFrame, AttributeError, LookupError, TypeError, ValueError):
        raise VitriolError(f"The cache of {folder} is missing or damaged. Run the shot again.") from None


def record_plan(plan: Plan) -> str:
    """Write what `open_run` needs, before any frame is made, and return the plan's digest."""
    delivery, runners, context, folder = plan.delivery, plan.runners, plan.context, plan.context.folder
    firsts: dict[int, str] = {}  # A set may have thousands of parts, and few materials.
    owners = {name: firsts.setdefault(id(each), name) for name, each in delivery.materials.items()}
    distinct = {name: delivery.materials[name] for name in firsts.values()}
    materials = {name: each.with_absolute_paths() for name, each in distinct.items() if _is_storable(each)}
    shared = {name: owner for name, owner in owners.items() if owner in materials}
    sky = delivery.sky
    look = {
        "still": dict(delivery.still),
        "materials": materials,
        "material_of": shared,
        "camera": delivery.camera,
        "lights": lights_of(delivery),
        "sky": dataclasses.replace(sky, image=sky.image.absolute()) if isinstance(sky.image, Path) else sky,
        "hidden": list(delivery.hidden),
        "layout": batched(delivery.layout),
        "spaces": [(space.unit, space.up) for space in delivery.spaces],
        "scene": delivery.scene and delivery.scene.as_plain(),
    }
    entry = FrameStore(folder.cache / f"look-{stamp_of(look)}")
    try:
        entry.read(0)
    except UnusableFrame:
        entry.write(0, look, {})
    stored: dict[str, Any] = {
        "version": _VERSION,
        "shot": plan.name,
        "take": {key: getattr(context.take, key) for key in _TAKE} | {"frames": context.length},
        "cache": os.path.relpath(folder.cache.resolve(), folder.path.resolve()),
        "look": entry.folder.name,
        "props": plan.props.names,
        "passes": {r.node.name: {"folder": r.node.folder_name, "pinned": r.node.frozen} for r in runners.values()},
        "clips": [[runners[clip.call].node.name, clip.selection] for clip in delivery.clips if clip.call in runners],
        "partial": any(clip.call not in runners for clip in delivery.clips),
        "unstored": sorted(delivery.materials.keys() - shared.keys()),
    }
    stored["id"] = hashlib.sha256(json_text(stored).encode()).hexdigest()[:24]
    write_json(folder.path / PLAN, stored)
    way = os.fsencode(os.path.relpath(folder.path.resolve(), folder.cache.resolve()))
    (folder.cache / USERS).mkdir(exist_ok=True)
    write_atomically(folder.cache / USERS / hashlib.sha256(way).hexdigest()[:16], [way])
    return stored["id"]


def plans_in(folder: Path) -> list[dict[str, Any]]:
    """Return the plans of a folder's last run and of its delivery, where it has them."""
    return [plan for name in (PLAN, DELIVERED) if (plan := read_json(folder / name))]


class _StoredPass:
    def __init__(self, name: str, cache: Path, take: Take, folder: str, pinned: bool) -> None:
        self.frame_duration = take.frame_duration
        self._name, self._length, self._made = name, int(take.frames or 0), 0
        self.cache = PassCache(cache / folder, self._length, pinned)

    def length(self) -> int:
        return self._length

    def made(self) -> int:
        self.cache.refresh()
        while self._made < self._length and self.cache.header(self._made + 1):
            self._made += 1
        return self._made

    def read(self, frame: int) -> Frame:
        if not 0 <= frame <= self._length:
            raise IndexError(f"'{self._name}' has frames 0 to {self._length}; there is no frame {frame}.")
        if (value := self.cache.read(frame)) is not None:
            return value
        if frame == 0 and self.made():
            raise VitriolError(f"'{self._name}' has no frame 0 in the cache. Count frames from 1.")
        raise VitriolError(f"Frame {frame} of '{self._name}' is not in the cache, or is damaged. Run the shot again.")


def _is_storable(value: Any) -> bool:
    try:
        encode(value, lambda _: 0)
    except VitriolError:
        return False
    return True
