"""A run's workers: how many it starts and for what, and what it hears from them."""

import dataclasses
import math
import shutil
import time
import uuid
from concurrent.futures import Future

from vitriol.core.camera import Camera
from vitriol.core.compute.memory import available_memory, peak_memory, spare_memory
from vitriol.core.errors import VitriolError, check_whole
from vitriol.shot.cache.frame_locks import FileLock
from vitriol.shot.files import read_json
from vitriol.shot.output.names import WORKERS
from vitriol.shot.planning import Plan
from vitriol.shot.workers.pools import DESERTED, PATIENCE, DaskPool, LocalPool, failure_of
from vitriol.shot.workers.settings import RunSettings, Task

_BYTES_EACH = {"draft": 1.5e9, "final": 4e9}  # What a process of a built-in effect may come to hold.
_MOST_PROCESSES = 24
_ANY_NUMBER = 1 << 20
_LEAST_SPARE = 0.15  # Of the memory. Below it, a run ends the workers that it started unasked.
_CHECK_SECONDS = 1.0


class Team:
    """The workers of a `cluster`, or `workers` processes here, counting the run's own, or as many as pay.

    passes: those that the run was asked for, if not all.
    planning: the seconds that loading the shot took, which each worker spends again.
    in_step: as for `Scheduler`.
    simulations_here: how many simulations the run's own process should take.
    """

    def __init__(
        self, plan: Plan, passes: list[str], workers: int | None, cluster: DaskPool | None, planning: float,
        in_step: bool = False,
    ) -> None:  # fmt: skip
        self.in_step = in_step
        self._plan, self._passes, self._workers, self._cluster = plan, passes, workers, cluster
        if not plan.settings.is_portable or plan.settings.keys is None:
            self._workers, self._cluster = 1, None
        self.planning, self.simulations_here, self._notices = planning, 0, plan.context.notices
        self._folder = plan.context.folder.path / WORKERS
        self._task: Task | None = None
        self._lease: FileLock | None = None
        self._pool: LocalPool | None = None
        self._busy: set[Future[str]] = set()
        self._called: set[str] = set()  # The cluster's workers that have been given the task.
        self._checked_at = -math.inf

    @property
    def can_start(self) -> bool:
        return self._task is None and (self.is_remote or self._processes(0) > 1)

    @property
    def is_asked_for(self) -> bool:
        return self.is_remote or self._workers is not None

    @property
    def is_remote(self) -> bool:
        return self._cluster is not None

    def start(self, simulations: int, camera: Camera | None, first_look: int) -> None:
        """Set workers to the passes, of which some are `simulations`, and with a camera to the preview."""
        shutil.rmtree(self._folder, ignore_errors=True)
        self._lease = FileLock(self._folder / uuid.uuid4().hex / "lease")
        self._lease.in_use = self._lease.take()
        self._task = Task(
            self._plan.settings, "share", camera=camera, lease=self._lease.path, passes=self._passes,
            simulations=simulations, first_look=first_look, in_step=self.in_step,
        )  # fmt: skip
        if self._cluster is None:
            self._start_here(self._task)
        elif not self._cluster.addresses():
            self._notices.say(f"The Dask cluster has no workers yet. Waiting up to {PATIENCE:g} s for some.")

    def is_at_work(self) -> bool:
        """Pass on what the workers have said, and say whether any is still at work."""
        if self._task is None:
            return False
        self._pass_on()
        for future in [each for each in self._busy if each.done()]:
            self._busy.remove(future)
            self.simulations_here = _ANY_NUMBER  # One also leaves its simulations if the run has long been silent.
            if failure := failure_of(future):  # The run must now meet any error of the shot's itself.
                self._notices.warn(f"A worker failed, so its frames are made here. {failure}")
                self._cluster = None
        if time.monotonic() - self._checked_at > _CHECK_SECONDS:
            self._checked_at = time.monotonic()
            if self._cluster is not None:
                self._call_roll(self._cluster, self._task)
            elif self._pool and self._workers is None and spare_memory() < _LEAST_SPARE * available_memory():
                self._notices.say("Memory is short, so the stages go on one after another, in one process.")
                self.close()
                self._workers = 1
        return bool(self._busy) or (self.is_remote and not self._called)

    def close(self) -> None:
        """End the workers. Those of a cluster stop at their next frame."""
        if self._lease is not None:
            self._lease.release()
            if self._pool is not None:
                self._pool.close()
            self._pass_on()
            shutil.rmtree(self._folder, ignore_errors=True)
        self._task = self._lease = self._pool = None
        self._busy, self._called, self._checked_at = set(), set(), -math.inf

    def _processes(self, simulations: int) -> int:
        """Return how many there should be: the run's own, one for each simulation, and a pool for the rest."""
        device = self._plan.device
        if self._workers is not None or device.is_gpu:
            return self._workers or 1
        room = available_memory() / 2 / max(_BYTES_EACH[self._plan.settings.quality], peak_memory())
        pool = max(2, device.threads // 4) if simulations else device.threads // 2 + 1
        return min(1 + simulations + pool, device.threads, int(room), _MOST_PROCESSES)

    def _start_here(self, task: Task) -> None:
        workers, device, simulations = self._processes(task.simulations) - 1, self._plan.device, task.simulations
        if device.is_gpu:
            self.simulations_here, shares = _ANY_NUMBER, [0] * workers
        elif workers > simulations > 0:  # The run is then free to deliver each frame as it appears.
            self.simulations_here, shares = 0, [int(n < simulations) for n in range(workers)]
        else:
            self.simulations_here = max(math.ceil(simulations / (workers + 1)), 1)
            shares = [self.simulations_here if simulations else 0] * workers
        few = dataclasses.replace(task.order, threads=min(max(device.threads // workers, 2), device.threads))
        self._pool = LocalPool(workers)
        tasks = (dataclasses.replace(task, simulations=share, order=task.order if share else few) for share in shares)
        self._busy = set(map(self._pool.submit, tasks))

    def _call_roll(self, cluster: DaskPool, task: Task) -> None:
        """Give the task to each of a cluster's workers, as they join."""
        addresses = cluster.addresses()
        for address in addresses - self._called:
            share = max(math.ceil(task.simulations / len(addresses)), 1)
            self._busy.add(cluster.submit(dataclasses.replace(task, simulations=share), address))
        self._called |= addresses
        if cluster.is_deserted():
            self._notices.warn(DESERTED)
            self._cluster, self._workers, self._busy = None, 1, set()

    def _pass_on(self) -> None:
        for file in sorted(self._lease.path.parent.glob("*.json")) if self._lease else ():
            heard = read_json(file)
            file.unlink()
            if heard.get("warning"):
                self._notices.warn(heard["warning"])
            elif heard.get("line") and heard["line"] not in self._notices.lines:
                self._notices.say(heard["line"])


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
