"""The engine as the extension's child process: `python -m vitriol.addon.child JOB.json`.

It does one job, and prints what the panel shows as marked lines of JSON. It stops cleanly when its input closes, which
is how Blender cancels it, and what happens if Blender ends.
"""

import contextlib
import json
import os
import signal
import sys
import threading
import time
from pathlib import Path
from typing import Any

import numpy as np

from vitriol.addon.exports import Export, ObjectError, export
from vitriol.addon.packing import stamp
from vitriol.addon.results import describe_run, describe_take
from vitriol.core.errors import VitriolError
from vitriol.core.interrupts import stopping_cleanly
from vitriol.core.tracks import keyed_values
from vitriol.cycles.blender import MARK
from vitriol.shot.cache import pruning
from vitriol.shot.files import json_text, read_json, write_json
from vitriol.shot.output import approving
from vitriol.shot.output.takes import Takes
from vitriol.shot.planning import planned
from vitriol.shot.progress import Progress, StageCount
from vitriol.shot.reading import open_run
from vitriol.shot.runner import RunOptions, execute
from vitriol.shot.workers.settings import RunSettings

_IDLE = 5.0  # The seconds after which a stage that has not moved has been set aside.


def tell(**message: Any) -> None:
    print(f"\n{MARK}{json_text(message)}", flush=True)


class EngineJob(Progress):
    """What the extension asks for, in its run's folder. The extension's own files are in `blender` there.

    takes.json lists the takes with their exports, and stopped.json is the bake that has begun and not ended.
    """

    def __init__(self, asked: dict[str, Any], work: Path) -> None:
        self._asked, self._work, self._out = asked, work, Path(asked["folder"])
        self._own, self._export = self._out / "blender", Export(Path("scene.usdc"), {})
        self._counts: dict[str, StageCount] = {}
        self._notes: list[str] = []

    def do(self) -> None:
        try:
            if self._asked["stamp"] != stamp():
                raise VitriolError("This extension is for another Vitriol. Run `vitriol addon` and install its zip.")
            getattr(self, self._asked["kind"])()
        except ObjectError as error:
            tell(error=str(error), culprit=error.culprit)
        except VitriolError as error:
            text, culprit = self._export.in_blenders_words(str(error)) if self._export.prims else (str(error), None)
            tell(error=text, culprit=culprit)
        except MemoryError:
            tell(error="Out of memory. Finished frames are kept; raise the voxel size.")

    def bake(self) -> None:
        self._export_to(self._own / "scenes")
        self._run({"scene": self._export.file.name, "quality": self._asked["quality"]})

    def resume(self) -> None:
        self._run(read_json(self._own / "stopped.json"))

    def show(self) -> None:
        """Describe a take. A draft that has been trimmed is delivered again from the cache."""
        number = self._asked["take"]
        if any(take.number == number and take.is_whole for take in Takes(self._out).saved()):
            self._describe(number)
        else:
            self._run(self._listed()[str(number)], is_new=False)

    def approve(self) -> None:
        approving.approve(approving.folder_of_takes(self._out), self._asked["take"])
        self._list_takes()

    def prune(self) -> None:
        """Delete the old takes, their passes and their exports, and show the newest in place of one that has gone."""
        gone, _ = approving.prune(approving.folder_of_takes(self._out))
        pruning.prune(self._out)
        self._list_takes()
        if self._asked["take"] in [take.number for take in gone] and (current := Takes(self._out).current()):
            self._describe(current.number)

    def layout(self) -> None:
        """Give each jet's arcs in Blender's units, and the values that its settings ended with."""
        self._export_to(self._work)
        with planned(RunSettings(self._export.file, out=self._work / "out", device="cpu"), self) as plan:
            items, link = plan.delivery.layout, plan.delivery.scene
        assert link is not None
        to_scene, chosen = np.linalg.inv(link.space.to_world), dict[str, dict[str, float]]()
        for label, value in (pair for item in items for pair in item.chosen.items()):
            path, _, name = label.rpartition(".")
            if (owner := self._export.owner(path)) and np.isfinite(largest := max(keyed_values(value))):
                chosen.setdefault(owner, {})[name] = largest
        tell(arcs=[np.asarray(item.shape) @ to_scene.T for item in items if item.kind == "arc"], chosen=chosen)

    def say(self, text: str) -> None:
        print(text)

    def warn(self, text: str) -> None:
        self._notes.append(self._export.in_blenders_words(text)[0])
        tell(warnings=self._notes)

    def begin(self, stage: str, frames: int, cached: int) -> None:
        self._counts[stage] = StageCount(frames, cached)
        if stage == "delivery":
            tell(live=describe_run(open_run(self._out), self._export))
        self._tell_stages()

    def advance(self, stage: str) -> None:
        self._counts[stage].advance()
        self._tell_stages()

    def end(self, stage: str, seconds: float) -> None:
        self._counts[stage].done = self._counts[stage].frames
        self._tell_stages()

    def _tell_stages(self) -> None:
        now, rows = time.monotonic(), []
        for name, count in self._counts.items():
            is_moving = count.cached < count.done < count.frames and now - count.moved_at < _IDLE
            rows.append([name, count.done, count.frames, count.left() if is_moving else None])
        tell(stages=rows, made=self._counts["delivery"].done if "delivery" in self._counts else 0)

    def _export_to(self, folder: Path) -> None:
        tell(doing="Exporting the scene")
        self._export, warnings = export(self._asked, folder, self._work)
        for text in warnings:
            self.warn(text)

    def _run(self, bake: dict[str, Any], is_new: bool = True) -> None:
        self._export, stopped = Export.open(self._own / "scenes" / bake["scene"]), self._own / "stopped.json"
        tell(doing=f"Baking a {bake['quality']}" if is_new else "Bringing the take back")
        if is_new:
            write_json(stopped, bake)
        settings = RunSettings(self._export.file, out=self._out, quality=bake["quality"])
        try:
            number = execute(settings, self, RunOptions(preview=False, in_step=True)).report["delivery"]["take"]
        except VitriolError:
            if is_new and not self._counts:  # It was refused, so there is nothing to resume.
                stopped.unlink()
            raise
        if is_new:
            stopped.unlink()
        self._list_takes({str(number): bake})
        self._describe(number)

    def _describe(self, number: int) -> None:
        self._export = Export.open(self._own / "scenes" / self._listed()[str(number)]["scene"])
        tell(result=describe_take(open_run(Takes(self._out).path_of(number)), self._export) | {"take": number})

    def _listed(self) -> dict[str, Any]:
        return read_json(self._own / "takes.json")

    def _list_takes(self, more: dict[str, Any] | None = None) -> None:
        """Bring the list up to date, and delete the exports that nothing in it needs."""
        known = self._listed() | (more or {})
        listed = {
            str(take.number): known[str(take.number)] | {"made": take.made, "is_approved": take.is_approved}
            for take in Takes(self._out).saved()
            if str(take.number) in known
        }
        write_json(self._own / "takes.json", listed)
        needed = {
            Path(each.get("scene", "")).stem for each in (*listed.values(), read_json(self._own / "stopped.json"))
        }
        for file in (self._own / "scenes").glob("scene-*"):
            if file.stem not in needed:
                file.unlink()


def _stop_when_input_closes() -> None:
    os.read(sys.stdin.fileno(), 1)
    os.kill(os.getpid(), signal.SIGTERM)


def main(file: Path) -> None:
    with contextlib.suppress(KeyboardInterrupt), stopping_cleanly():
        threading.Thread(target=_stop_when_input_closes, daemon=True).start()
        EngineJob(json.loads(file.read_bytes()), file.parent).do()


if __name__ == "__main__":
    main(Path(sys.argv[1]))
