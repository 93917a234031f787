"""Seeing that the kernels' threads get the cores."""

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path


def calm_blas() -> None:
    """Keep NumPy's linear algebra to one thread. Its idle threads spin, which can halve the kernels' speed."""
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # For SciPy's copy, which is loaded later.
    with contextlib.suppress(ImportError):
        import threadpoolctl

        threadpoolctl.threadpool_limits(1, "blas")


@contextlib.contextmanager
def spreading(count: int) -> Iterator[None]:
    """Give each of the last `count` threads that a block starts its own share of the allowed cores.

    Linux tends to wake them all on one core, and to part them only after longer than most kernels run.
    """
    before = _thread_ids()
    yield
    started = sorted(_thread_ids() - before)
    if 1 < count <= len(started) and count <= len(cores := sorted(os.sched_getaffinity(0))):
        with contextlib.suppress(OSError):
            for place, thread in enumerate(started[-count:]):
                os.sched_setaffinity(thread, cores[place::count])


def _thread_ids() -> set[int]:
    try:
        return {int(task.name) for task in Path("/proc/self/task").iterdir()}
    except OSError:
        return set()
