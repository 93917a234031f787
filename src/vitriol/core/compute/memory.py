"""Refusing work that cannot fit in memory before it starts, and reusing the memory of work that can."""

import contextlib
import ctypes
import functools
import math
import os
import sys
from pathlib import Path

from vitriol.core.errors import VitriolError

_earlier_peak = 0.0  # From before the system's count was last reset.


def available_memory() -> float:
    """Return the bytes that this process may use: the machine's memory, its container's limit, or its own."""
    return min(_installed(), _allowed())


@functools.cache
def _installed() -> float:
    try:
        total = float(os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES"))
    except (AttributeError, ValueError, OSError):
        return 64e9  # Windows has no sysconf; this still catches a slipped digit.
    try:
        return min(total, float(Path("/sys/fs/cgroup/memory.max").read_text()))
    except (OSError, ValueError):
        return total


def _allowed() -> float:
    """Return what `ulimit -v` and `-d` leave. They count pages that are only reserved, as Quadrants' gigabyte is."""
    if sys.platform == "win32":
        return math.inf
    import resource

    caps = [resource.getrlimit(kind)[0] for kind in (resource.RLIMIT_AS, resource.RLIMIT_DATA)]
    if caps == [resource.RLIM_INFINITY] * 2:
        return math.inf
    try:
        mapped, held, shared, _, _, data, _ = map(int, Path("/proc/self/statm").read_text().split())
    except OSError:
        mapped = held = shared = data = 0
    idle = [max(pages - held + shared, 0) * resource.getpagesize() for pages in (mapped, data)]
    return float(min(cap - size for cap, size in zip(caps, idle, strict=True) if cap != resource.RLIM_INFINITY))


def spare_memory() -> float:
    """Return the bytes that no process holds, in the machine or its container. Only Linux can tell."""
    spare = _installed()
    with contextlib.suppress(OSError, IndexError):
        spare = min(spare, 1024.0 * int(Path("/proc/meminfo").read_text().split("MemAvailable:")[1].split()[0]))
        held = int(Path("/sys/fs/cgroup/memory.stat").read_text().split()[1])  # "anon", which cannot be paged out.
        spare = min(spare, _installed() - held)
    return spare


def peak_memory() -> float:
    """Return the most bytes that this process has held."""
    return max(_earlier_peak, _system_peak())


def peak_since_last() -> float:
    """Return the most bytes held since the last call. Only Linux can tell; elsewhere it is since the start."""
    global _earlier_peak
    peak = _system_peak()
    _earlier_peak = max(_earlier_peak, peak)
    with contextlib.suppress(OSError, IndexError):
        # The usual figure is never less than that of the process which started this one.
        peak = 1024.0 * int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0])
        Path("/proc/self/clear_refs").write_text("5")
    return peak


def _system_peak() -> float:
    if sys.platform == "win32":
        return 1e9  # It has no `resource`; this is typical of a draft.
    import resource

    return float(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024))


def check_memory(what: str, needed: float, remedy: str = "Lower the resolution.") -> None:
    """Refuse `what` if it needs more bytes than there are."""
    if needed > (available := available_memory()):
        need, have = (f"{size / 1e9:,.{int(size < 1e10)}f}" for size in (needed, available))
        raise VitriolError(f"{what} needs about {need} GB of memory, and this machine allows {have} GB. {remedy}")


def keep_freed_memory() -> None:
    """Have glibc keep freed arrays for the next step. Mapping them afresh is a fifth of a gas's step."""
    if sys.platform == "linux":
        trim_threshold, mmap_threshold = -1, -3
        with contextlib.suppress(AttributeError, OSError):
            for option in (trim_threshold, mmap_threshold):
                ctypes.CDLL(None).mallopt(option, 512 << 20)


def return_freed_memory() -> None:
    """Give the system back what `keep_freed_memory` has kept so far."""
    if sys.platform == "linux":
        with contextlib.suppress(AttributeError, OSError):
            ctypes.CDLL(None).malloc_trim(0)
