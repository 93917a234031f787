"""Making again the frames that a pinned take has lost, since the shot as it is now would make others."""

import contextlib
import dataclasses
from typing import Any

from vitriol.core.camera import Camera
from vitriol.core.errors import VitriolError
from vitriol.core.text import counted
from vitriol.shot.cache.references import has_lost_arrays, take_back_entry
from vitriol.shot.output.takes import SavedTake
from vitriol.shot.planning import LostFrames, planned, reloading
from vitriol.shot.progress import Progress, Silence
from vitriol.shot.workers.settings import RunSettings

_RECORDED = ("frames", "quality", "fps", "start", "time_scale", "seed", "guide", "detail", "camera")


def restore(lost: LostFrames, settings: RunSettings, progress: Progress) -> None:
    """Find the frames in the edited files, or else make them with the settings of a take that had them, if any can."""
    with lost.folder.opened():
        take_back_entry(lost.entry)
        for take in reversed(lost.folder.takes.saved()):
            had_them = take.plan.get("passes", {}).get(lost.name) == {"folder": lost.entry.name, "pinned": False}
            if had_them and has_lost_arrays(lost.entry):
                _make_again(lost, _settings_of(take, settings), progress)


def _settings_of(take: SavedTake, now: RunSettings) -> RunSettings:
    facts = take.facts.get("take", {})
    then: dict[str, Any] = {"camera": now.camera if isinstance(now.camera, Camera) else None}
    then |= {name: facts[name] for name in _RECORDED if name in facts}
    parameters, pins = take.facts.get("parameters", {}), tuple(facts.get("pinned", ()))
    return dataclasses.replace(now, parameters=parameters, pins=pins, pinned=None, keys=None, **then)


def _make_again(lost: LostFrames, then: RunSettings, progress: Progress) -> None:
    def make() -> None:
        with contextlib.ExitStack() as stack:
            try:
                runner = stack.enter_context(planned(then, Silence(), [lost.name])).runner(lost.name)
            except VitriolError:  # The shot no longer takes those settings.
                return
            if runner.node.folder_name == lost.entry.name:
                count = counted(len(lost.frames), "frame")
                progress.say(f"Making {count} of the pinned '{lost.name}' again, as delivered files were overwritten.")
                runner.stays_ready = True
                for frame in lost.frames:
                    if frame <= runner.cache.length:
                        runner.read(frame)

    reloading(then, make)
