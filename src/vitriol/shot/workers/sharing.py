"""A worker's part in a run: it makes whichever frames are ready, until all are there or the run has gone."""

import contextlib
import time
import uuid
from pathlib import Path

from vitriol.shot.cache.frame_locks import FileLock
from vitriol.shot.cache.read_hooks import unrecorded
from vitriol.shot.cache.reuse import Reused
from vitriol.shot.files import read_json, write_json
from vitriol.shot.output.names import PLAN
from vitriol.shot.output.preview_stage import PreviewStage
from vitriol.shot.output.previewing import Previewer
from vitriol.shot.output.showing import earlier_journals
from vitriol.shot.planning import Plan, planned
from vitriol.shot.progress import Progress
from vitriol.shot.workers.scheduler import Scheduler
from vitriol.shot.workers.settings import Task
from vitriol.shot.workers.stages import Stage, pass_stages


def share(task: Task) -> None:
    """Work at a run, as long as that holds the task's lease."""
    assert task.lease is not None
    lease, relay = FileLock(task.lease), _Relay()
    if not lease.is_taken():
        return
    with (
        planned(task.order, relay, task.passes) as plan,
        plan.context.folder.explaining_errors(),
        contextlib.closing(Scheduler(task.simulations, task.in_step)) as scheduler,
    ):
        stages, relay.folder = _stages(plan, task), task.lease.parent
        while lease.is_taken():
            for stage in stages:
                stage.look()
            if not (stages := [each for each in stages if not each.is_done]):
                return
            scheduler.step(stages, stages[0])


def _stages(plan: Plan, task: Task) -> list[Stage]:
    for runner in plan.runners.values():
        runner.reused = Reused()  # The run has seen to that.
    passes, context = pass_stages(list(plan.runners.values())), plan.context
    if task.camera is None:
        return [*passes]
    # It only reads them, so as to draw no picture that a take has.
    context.staging.journal.read()
    context.staging.earlier = earlier_journals(context.folder, read_json(context.folder.path / PLAN).get("id", ""))
    return [*passes, PreviewStage(Previewer(plan, task.camera), passes, plan, task.first_look)]


class _Relay(Progress):
    """Leaves what the passes say in the run's `folder`. What planning says, the run has said itself."""

    folder: Path | None = None

    def say(self, text: str) -> None:
        self._leave(line=text)

    def warn(self, text: str) -> None:
        self._leave(warning=text)

    def _leave(self, **heard: str) -> None:
        if self.folder is not None:
            with unrecorded(), contextlib.suppress(OSError):  # The run may have ended.
                write_json(self.folder / f"{time.time_ns()}-{uuid.uuid4().hex}.json", heard)
