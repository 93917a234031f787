"""Sharing the frames of a pass or a preview between a run and its workers.

The cache is their only meeting place. Workers put frames in it, the run notices them there, and whatever they fail to
make, the run makes itself.
"""

import contextlib
import dataclasses
import math
import time
import uuid
from collections.abc import Iterator
from concurrent.futures import FIRST_COMPLETED, Future, wait
from typing import Protocol

from vitriol.core.compute.device import current_device
from vitriol.core.compute.memory import available_memory, peak_memory
from vitriol.core.compute.stopwatch import part
from vitriol.core.errors import VitriolError, check_whole
from vitriol.shot.cache.frame_locks import WAITING
from vitriol.shot.progress import Notices
from vitriol.shot.workers.pools import DESERTED, PATIENCE, DaskPool, LocalPool, WorkerPool, failure_of
from vitriol.shot.workers.settings import RunSettings, Task

_WORTH_SECONDS = 10.0  # Of work left, beyond what a worker must repeat, below which none is started.
_MOST_WORKERS = 16
_BATCHES_EACH = 4
_POLL_SECONDS = 0.25


class Work(Protocol):
    """Frames that can be made in any order."""

    def make(self, frame: int, wait: bool = True) -> bool:
        """Make a frame unless it is stored. Return False if another process is making it and `wait` is off."""

    def collect(self, frames: list[int]) -> list[int]:
        """Return which of these frames other processes have stored."""


class Scheduler:
    """A run's workers: those of a `cluster`, or `workers` processes here, counting the run's own, or as many as pay.

    planning: the seconds that loading the shot took, which each worker spends again.
    """

    def __init__(
        self, settings: RunSettings, workers: int | None, cluster: DaskPool | None, notices: Notices, planning: float
    ) -> None:
        self.settings, self._cluster, self._notices, self._planning = settings, cluster, notices, planning
        self._workers = workers
        if not settings.is_portable or settings.keys is None:
            self._workers, self._cluster = 1, None
        self._job = uuid.uuid4().hex

    def share(self, work: Work, frames: list[int], task: Task, starting: float = 0) -> Iterator[int]:
        """Have the frames made, and yield each when it is. `starting` is the seconds that the work took to set up."""
        left = list(frames)
        if left and (cluster := self._cluster):
            if not cluster.size:
                self._notices.say(f"The Dask cluster has no workers yet. Waiting up to {PATIENCE:g} s for some.")
            busy = self._submit(cluster, left, task, cluster.size)
            while busy and left:
                with part(WAITING):
                    busy = self._warn_of_failures(wait(busy, _POLL_SECONDS, FIRST_COMPLETED).not_done, busy)
                yield from _remove_made(left, work.collect(left))
                if cluster.is_deserted():
                    self._notices.warn(DESERTED)
                    self._cluster, self._workers, busy = None, 1, set()
        with contextlib.ExitStack() as stack:
            busy, helped, wall, cpu = set[Future[str]](), bool(self._cluster), 0.0, 0.0
            while left:
                timed = len(frames) - len(left) > 1  # The first frame's time is mostly compiling.
                if not helped and (helpers := self._count_helpers(len(left), timed, wall, cpu, starting)):
                    pool = stack.enter_context(contextlib.closing(LocalPool(helpers)))
                    busy, helped = self._submit(pool, left, task, helpers + 1, from_the_end=True), True
                wall, cpu = time.perf_counter(), time.process_time()
                own = next((frame for frame in left if work.make(frame, wait=False)), None)
                if own is None:
                    work.make(own := left[0])
                wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
                if len(left) == len(frames):
                    starting += wall  # A worker may have to compile the same kernels.
                yield from _remove_made(left, [own])
                if helped:
                    busy = self._warn_of_failures({each for each in busy if not each.done()}, busy)
                    yield from _remove_made(left, work.collect(left))

    def _count_helpers(self, left: int, timed: bool, wall: float, cpu: float, starting: float) -> int:
        """Return how many processes to start, given what the last frame took."""
        if self._workers is not None:
            return min(self._workers, left) - 1
        device = current_device()
        if not timed or device.is_gpu or wall * left < _WORTH_SECONDS + 2 * (self._planning + starting):
            return 0
        # Kernels use every core already, so workers are for those that the Python between them leaves idle.
        idle = math.ceil(device.threads * wall / max(cpu, wall) - 1.2)
        return max(min(idle, left // 2, _MOST_WORKERS, int(available_memory() / 2 / peak_memory()) - 1), 0)

    def _submit(
        self, pool: WorkerPool, frames: list[int], task: Task, processes: int, from_the_end: bool = False
    ) -> set[Future[str]]:
        """Hand frames out in runs, since a pass is often quickest on the frame after its last."""
        size = math.ceil(len(frames) / (_BATCHES_EACH * max(processes, 1)))
        batches = [frames[first : first + size] for first in range(0, len(frames), size)]
        return {
            pool.submit(dataclasses.replace(task, frames=batch, job=self._job))
            for batch in (reversed(batches) if from_the_end else batches)
        }

    def _warn_of_failures(self, busy: set[Future[str]], before: set[Future[str]]) -> set[Future[str]]:
        for future in before - busy:
            if failure := failure_of(future):
                self._notices.warn(f"A worker failed, so its frames are made here. {failure}")
        return busy


def check_workers(settings: RunSettings, workers: int | None, scheduler: str | None) -> None:
    """Refuse a number of workers or a scheduler that cannot be used."""
    if workers is not None:
        check_whole("workers", workers, 1, 1024)
    if workers is not None and scheduler is not None:
        raise VitriolError("--workers is for this machine, and --scheduler for a cluster. Leave one out.")
    if not settings.is_portable and (scheduler is not None or (workers or 1) > 1):
        raise VitriolError(
            "Other processes cannot load a shot that is a function. Put it in a file, and give its path."
        )


def _remove_made(left: list[int], made: list[int]) -> list[int]:
    left[:] = [frame for frame in left if frame not in made]
    return made
