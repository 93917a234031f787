"""Charging every moment of a run to one part of one stage, for `vitriol run --profile`."""

import collections
import contextlib
import time
from collections.abc import Iterator
from dataclasses import dataclass

from vitriol.core.compute.costs import KernelCosts, counting_costs
from vitriol.core.compute.memory import peak_since_last, return_freed_memory

REST = "the rest"
Place = tuple[str, str]


@dataclass
class PartTime:
    """A part's seconds, less those of the parts within it and of loading kernels, and its `KernelCosts` copies.

    in_kernels: how many of those seconds were spent in kernels.
    """

    seconds: float = 0.0
    in_kernels: float = 0.0
    uploads: int = 0
    downloads: int = 0
    copied: int = 0


class Stopwatch:
    """What each part of each stage has `spent`, and each stage's `peaks` of memory, in bytes."""

    def __init__(self, costs: KernelCosts, began: float, first: Place) -> None:
        self.costs = costs
        self.spent: dict[Place, PartTime] = collections.defaultdict(PartTime)
        self.peaks: dict[str, float] = collections.defaultdict(float)
        self.place, self._last = first, PartTime(began)
        self.move_to((REST, REST))

    def move_to(self, place: Place) -> None:
        """Charge what has been spent since the last move to the place that is left."""
        costs, last, spent = self.costs, self._last, self.spent[self.place]
        if place[0] != self.place[0]:
            self.peaks[self.place[0]] = max(self.peaks[self.place[0]], peak_since_last())
        seconds = time.perf_counter() - sum(costs.loading.values())
        now = PartTime(seconds, sum(costs.seconds.values()), costs.uploads, costs.downloads, costs.copied)
        for name, value in vars(now).items():
            vars(spent)[name] += value - vars(last)[name]
        self.place, self._last = place, now


_running: list[Stopwatch] = []


@contextlib.contextmanager
def timed(began: float, first: Place) -> Iterator[Stopwatch]:
    """Run a stopwatch within a `with` block. The time that has passed since `began` goes to the place `first`."""
    with counting_costs() as costs:
        _running.append(Stopwatch(costs, began, first))
        try:
            yield _running[-1]
        finally:
            _running.pop()


def stage(name: str, rest: str = REST) -> contextlib.AbstractContextManager[None]:
    """Charge a `with` block to a stage, and to its part `rest` where no other is named."""
    if _running and _running[-1].place[0] == REST:
        return_freed_memory()  # Or the last stage's leavings would count in this one's peak.
    return _within((name, rest)) if _running else contextlib.nullcontext()


def part(name: str) -> contextlib.AbstractContextManager[None]:
    """Charge a `with` block to a part of the stage that is running."""
    return _within((_running[-1].place[0], name)) if _running else contextlib.nullcontext()


@contextlib.contextmanager
def _within(place: Place) -> Iterator[None]:
    watch = _running[-1]
    outer = watch.place
    watch.move_to(place)
    try:
        yield
    finally:
        watch.move_to(outer)
