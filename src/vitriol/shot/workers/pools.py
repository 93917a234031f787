"""Processes that take tasks: on this machine, or on a Dask cluster."""

import contextlib
import os
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, Protocol

from vitriol.core.compute.stopwatch import part
from vitriol.core.errors import VitriolError
from vitriol.core.extras import require
from vitriol.core.interrupts import block_ctrl_c
from vitriol.shot.cache.frame_locks import WAITING
from vitriol.shot.workers.settings import Task, as_json

PATIENCE = 120.0
"""The seconds for which a cluster may have no workers, as one that scales itself does at first."""
DESERTED = "The Dask cluster has no workers, so the work goes on here."
_CONNECT_SECONDS = 10
_WORKER = "vitriol.shot.workers.worker"


class WorkerPool(Protocol):
    """A task's future gives why it failed, or empty text."""

    def submit(self, task: Task) -> Future[str]: ...

    def is_deserted(self) -> bool:
        """Say whether it has had no workers for so long that waiting is no use."""

    def close(self) -> None:
        """Drop the tasks that have not finished. Frames appear whole, so that loses nothing that was made."""


class LocalPool:
    """Up to `size` Python processes, started when needed. Unlike `multiprocessing`, it never runs the user's script."""

    def __init__(self, size: int) -> None:
        self._threads, self._own = ThreadPoolExecutor(size, initializer=block_ctrl_c), threading.local()
        self._processes: list[subprocess.Popen[str]] = []
        self._busy: set[subprocess.Popen[str]] = set()
        self._lock, self._closed = threading.Lock(), False

    def submit(self, task: Task) -> Future[str]:
        return self._threads.submit(self._send, as_json(task))

    def is_deserted(self) -> bool:
        return False

    def close(self) -> None:
        with self._lock:
            self._closed = True
            for process in self._busy:  # The others end when their input does, and save the kernels they compiled.
                process.kill()
        self._threads.shutdown(cancel_futures=True)
        for process in self._processes:
            with contextlib.suppress(OSError), part(WAITING):
                process.communicate()

    def _send(self, text: str) -> str:
        with self._lock:
            if self._closed:
                return ""
            if (process := getattr(self._own, "process", None)) is None or process.poll() is not None:
                process = self._own.process = subprocess.Popen(
                    [sys.executable, "-P", "-m", _WORKER], stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                    encoding="utf-8", env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},
                )  # fmt: skip
                self._processes.append(process)
            self._busy.add(process)
        assert process.stdin and process.stdout
        with contextlib.suppress(OSError):
            print(text, file=process.stdin, flush=True)
            if answer := process.stdout.readline():
                with self._lock:
                    self._busy.discard(process)
                return answer.strip()
        return f"Its process ended with the status {process.wait()}."


class DaskPool:
    """The workers of a Dask scheduler, which must see the same files under the same paths."""

    def __init__(self, address: str) -> None:
        distributed = require("distributed", "dask", "--scheduler")
        try:
            self._client = distributed.Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError) as error:
            raise VitriolError(
                f"No Dask scheduler answers at {address} ({str(error)[:120]}). Start one with `dask scheduler`, and "
                "give its address, as in tcp://HOST:8786."
            ) from None
        self._executors: dict[str | None, Any] = {}
        self._staffed_at = time.monotonic()

    def addresses(self) -> set[str]:
        """Return those of the workers that it has now, which is none if the scheduler has gone."""
        try:
            return set(self._client.nthreads())
        except (OSError, RuntimeError):
            return set()

    def submit(self, task: Task, address: str | None = None) -> Future[str]:
        """Give a task to any worker, or to that with an address as long as it lives."""
        from vitriol.shot.workers.worker import serve_in_dask

        self._staffed_at = time.monotonic()
        if address not in self._executors:
            place = {"workers": [address], "allow_other_workers": True} if address else {}
            self._executors[address] = self._client.get_executor(pure=False, **place)
        return self._executors[address].submit(serve_in_dask, as_json(task))

    def is_deserted(self) -> bool:
        if self.addresses():
            self._staffed_at = time.monotonic()
        return time.monotonic() - self._staffed_at > PATIENCE

    def close(self) -> None:
        for executor in self._executors.values():
            executor.shutdown(wait=False)
        self._client.close()


def failure_of(future: Future[Any]) -> str:
    """Return why a finished task failed, or empty text."""
    if future.cancelled():
        return "It was cancelled."
    error = future.exception()
    return future.result() if error is None else f"{type(error).__name__}: {error}"


@contextlib.contextmanager
def cluster_at(scheduler: str | None) -> Iterator[DaskPool | None]:
    """Connect to a scheduler, if one is given."""
    with contextlib.nullcontext() if scheduler is None else contextlib.closing(DaskPool(scheduler)) as pool:
        yield pool
