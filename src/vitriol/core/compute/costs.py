"""Counting what kernels cost, for `vitriol run --profile` and the benchmarks."""

import collections
import contextlib
from collections.abc import Iterator
from dataclasses import dataclass, field


@dataclass
class KernelCosts:
    """By kernel: its `launches`, their `seconds`, and the seconds of `loading`, which is compiling on a first run.

    uploads, downloads: the copies to and from a GPU, and `copied` their bytes. Each download waits for the device.
    fetched: the bytes of the downloads alone.
    """

    launches: collections.Counter[str] = field(default_factory=collections.Counter)
    seconds: dict[str, float] = field(default_factory=lambda: collections.defaultdict(float))
    loading: dict[str, float] = field(default_factory=lambda: collections.defaultdict(float))
    uploads: int = 0
    downloads: int = 0
    copied: int = 0
    fetched: int = 0


open_counts: list[KernelCosts] = []


@contextlib.contextmanager
def counting_costs() -> Iterator[KernelCosts]:
    """Count the launches and copies within a `with` block. A GPU then finishes each kernel before the next."""
    open_counts.append(KernelCosts())
    try:
        yield open_counts[-1]
    finally:
        open_counts.pop()


def count_copy(size: int, to_host: bool) -> None:
    for costs in open_counts:
        costs.downloads += to_host
        costs.uploads += not to_host
        costs.copied += size
        costs.fetched += size * to_host
