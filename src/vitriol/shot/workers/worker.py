"""Doing a task in a process other than the run's own. As a program, it reads tasks and writes answers, a line each."""

import atexit
import contextlib
import functools
import os
import queue
import signal
import sys
import threading
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from vitriol.core.camera import Camera
from vitriol.core.errors import VitriolError, check_range
from vitriol.core.interrupts import STOP_SIGNALS
from vitriol.shot.output.previewing import Previewer
from vitriol.shot.pass_runner import PassRunner
from vitriol.shot.planning import Plan, planned, reloading
from vitriol.shot.progress import Progress, Silence
from vitriol.shot.workers.settings import Task, as_json, from_json
from vitriol.shot.workers.sharing import share


class Worker:
    """Keeps the last task's shot loaded and its pass started, since the next is most often more of the same."""

    def __init__(self, progress: Progress, workers: int | None = 1) -> None:
        self._progress, self._workers, self._open = progress, workers, contextlib.ExitStack()
        self._plan: tuple[str, Plan] | None = None
        self._previewer: tuple[Camera, Previewer] | None = None

    def do(self, task: Task) -> None:
        with contextlib.chdir(task.order.directory):
            if task.stage in ("delivery", "run"):
                from vitriol.shot.runner import RunOptions, execute  # Most workers never need the USD that it loads.

                self.close()
                progress = self._progress if task.lease is None else _Leased(task.lease)
                execute(task.order, progress, RunOptions.unattended(task.stage, self._workers))
            elif task.stage == "share":
                self.close()
                reloading(task.order, lambda: share(task))
            else:
                reloading(task.order, lambda: self._make_frames(task), unload=self.close)

    def _make_frames(self, task: Task) -> None:
        plan = self._planned(task)
        frames = task.frames or range(1, plan.context.length + 1)
        check_range("The last frame", max(frames), 1, plan.context.length)
        with plan.context.folder.explaining_errors():
            for runner in plan.runners.values():
                runner.cache.refresh()
            if task.name is not None:
                _make_share(plan.runner(task.name), frames)
            elif camera := task.camera or plan.delivery.camera:
                for frame in frames:
                    self._preview(plan, camera).make(frame)

    def close(self) -> None:
        self._plan = self._previewer = None
        self._open.close()

    def _planned(self, task: Task) -> Plan:
        identity = as_json(task.order) + (task.name or "")
        if self._plan is None or self._plan[0] != identity:
            self.close()
            passes = [] if task.name is None else [task.name]
            self._plan = identity, self._open.enter_context(planned(task.order, self._progress, passes))
        return self._plan[1]

    def _preview(self, plan: Plan, camera: Camera) -> Previewer:
        if self._previewer is None or self._previewer[0] != camera:
            self._previewer = camera, Previewer(plan, camera)
        return self._previewer[1]


def _make_share(runner: PassRunner, frames: Sequence[int]) -> None:
    """A farm also splits passes whose kind it could not know. A simulation then falls to the task with frame 1."""
    if not runner.simulates:
        runner.forget_reads_beyond(max(frames))
    if missing := runner.cache.missing():
        runner.prepare(missing[0])
    for frame in frames if not runner.simulates else missing if 1 in frames else ():
        runner.make(frame)
    if runner.simulates:
        runner.release()


class _Leased(Silence):
    """Stops a run at its next frame once the wedge that asked for it has gone."""

    def __init__(self, lease: Path) -> None:
        self._lease = lease

    def advance(self, stage: str) -> None:
        if not self._lease.exists():
            raise VitriolError("The wedge was stopped.")


@functools.cache
def _worker() -> Worker:
    worker = Worker(Silence())
    atexit.register(worker.close)
    return worker


def serve(text: str) -> str:
    """Do a task, and return why it failed, on one line. The run then meets the error itself, and reports it in full."""
    try:
        _worker().do(from_json(text))
    except Exception as error:
        _worker().close()
        return " ".join(f"{type(error).__name__}: {error}".split()).encode(errors="replace").decode()
    return ""


# Quadrants belongs to the thread that started it, and a Dask worker may have many.
_ONE_THREAD = ThreadPoolExecutor(1)


def serve_in_dask(text: str) -> str:
    return _ONE_THREAD.submit(serve, text).result()


def _main() -> None:
    for number in STOP_SIGNALS:  # The run hears them, and ends its workers.
        signal.signal(number, signal.SIG_IGN)
    answers = os.fdopen(os.dup(sys.stdout.fileno()), "w", encoding="utf-8")
    asked = os.fdopen(os.dup(sys.stdin.fileno()), encoding="utf-8")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # A shot may print.
    sys.stdout = sys.stderr  # That is written line by line, so nothing is lost when the run ends this process.
    # A debugger, or a process that the shot starts, would otherwise wait on the run's pipe for ever.
    os.dup2(nothing := os.open(os.devnull, os.O_RDWR), sys.stdin.fileno())
    if sys.platform != "win32":  # The run learns of this process's end when the pipe closes, so no fork may keep it.
        os.register_at_fork(after_in_child=lambda: os.dup2(nothing, answers.fileno()))
        # A shot's own `multiprocessing.Pool` ends its processes by this signal, and then waits for them.
        os.register_at_fork(after_in_child=lambda: signal.signal(signal.SIGTERM, signal.SIG_DFL))
    tasks: queue.Queue[str] = queue.Queue()

    def listen() -> None:
        for line in asked:
            tasks.put(line)
        if tasks.unfinished_tasks:
            os._exit(0)  # The run has gone, and its work must not outlive it.
        tasks.put("")

    threading.Thread(target=listen, daemon=True).start()
    while text := tasks.get():
        answer = serve(text)
        tasks.task_done()
        print(answer, file=answers, flush=True)


if __name__ == "__main__":
    _main()
