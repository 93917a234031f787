"""Refusing work that cannot fit in memory before it starts, and reusing the memory of work that can."""

import contextlib
import ctypes
import functools
import os
import sys
from pathlib import Path

from vitriol.core.errors import VitriolError


@functools.cache
def available_memory() -> float:
    """Return the bytes that this process may use: the machine's memory, or its container's limit."""
    try:
        total = float(os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES"))
    except (AttributeError, ValueError, OSError):
        return 64e9  # Windows has no sysconf; this still catches a slipped digit.
    try:
        return min(total, float(Path("/sys/fs/cgroup/memory.max").read_text()))
    except (OSError, ValueError):
        return total


def peak_memory() -> float:
    """Return the most bytes that this process has held."""
    if sys.platform == "win32":
        return 1e9  # It has no `resource`; this is typical of a draft.
    import resource

    return float(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024))


def check_memory(what: str, needed: float, remedy: str = "Lower the resolution.") -> None:
    """Refuse `what` if it needs more bytes than there are."""
    if needed > (available := available_memory()):
        need, have = needed / 1e9, available / 1e9
        raise VitriolError(f"{what} needs about {need:,.0f} GB of memory, and this machine has {have:.0f} GB. {remedy}")


def keep_freed_memory() -> None:
    """Have glibc keep freed arrays for the next step. Mapping them afresh is a fifth of a gas's step."""
    if sys.platform == "linux":
        trim_threshold, mmap_threshold = -1, -3
        with contextlib.suppress(AttributeError, OSError):
            for option in (trim_threshold, mmap_threshold):
                ctypes.CDLL(None).mallopt(option, 512 << 20)
