"""Choosing a process's next frame, from all the stages of a run.

Every process chooses for itself, from what it finds in the cache, so no process waits for another to hand out work.
"""

import contextlib
import itertools
from collections.abc import Iterable, Iterator, Sequence

from vitriol.core.compute import stopwatch
from vitriol.shot.cache.frame_locks import FileLock, pause
from vitriol.shot.workers.stages import Order, Stage

_RUN = 6  # The frames left to a process that is at a stage already, since each is quickest after the one before.
_TURN = 4


class Scheduler:
    """One process's choices. It keeps a simulation to the end once it has begun it, and may have several.

    simulations: how many it takes, as long as it has other work. With 0 it takes none.
    in_step: the stage that is furthest behind comes first, so that frames are delivered throughout a run.
    """

    def __init__(self, simulations: int, in_step: bool = False) -> None:
        self.simulations, self.in_step = simulations, in_step
        self._last: dict[Stage, int] = {}
        self._reserved: FileLock | None = None
        self._charged: Stage | None = None
        self._charging = contextlib.ExitStack()

    def step(self, stages: Sequence[Stage], awaited: Stage) -> None:
        """Make the most pressing frame whose inputs are stored, or else wait a moment, at the cost of `awaited`."""
        stages = [each for each in stages if not each.is_done]
        for stage in stages:
            if stage.order is Order.ANY:  # It may have been taken for a simulation, before it had a frame.
                stage.locks[None].release()
        for stage, frame in self._choices(stages):
            if self._make(stage, frame):
                return
        if self.simulations and not _owned(stages):  # Or one process would take each as it became ready.
            any(each.locks[None].take() for each in stages if each.order is Order.SIMULATION)
        if not any(each.warm_up() for each in stages):
            self._wait(awaited)

    def step_alone(self, stage: Stage) -> None:
        """Make a frame of one stage, and whatever that reads. Other runs may share the cache."""
        missing = (frame for frame in range(stage.made + 1, stage.length + 1) if not stage.has(frame))
        frames: Iterable[int] = [stage.wanted] if stage.is_urgent or stage.order is not Order.ANY else missing
        self._reserve(None)
        if not stage.is_done and not any(map(stage.make, frames)):
            pause()

    def charge(self, stage: Stage) -> None:
        """Have a profile charge a stage, until the next is."""
        if stage is not self._charged:
            self._charging.close()
            self._charging.enter_context(stopwatch.stage(*stage.place))
            self._charged = stage

    def close(self) -> None:
        self._charged = None
        self._charging.close()
        self._reserve(None)

    def _choices(self, stages: Sequence[Stage]) -> Iterator[tuple[Stage, int]]:
        """Yield frames that could be made now, the most pressing first."""
        owned, ready = _owned(stages), [each for each in stages if each.wanted <= each.ready]
        ours = [each for each in ready if each.order is not Order.SIMULATION or each in owned]
        more = [each for each in ready if each not in ours and self.simulations]
        ours = [each for each in ready if each in ours or (each in more and len(owned) < self.simulations)]
        yield from ((each, each.wanted) for each in ours if each.is_urgent and _is_open(each, each.wanted))
        for stage in laggards(ours) if self.in_step else ():
            if _is_open(stage, stage.made + 1):
                yield stage, stage.made + 1
        for order in (Order.SIMULATION, Order.SEQUENCE):
            yield from ((each, each.made + 1) for each in ours if each.order is order)
        free = [each for each in stages if each.order is Order.ANY and each.made < each.ready]
        for stage in reversed([each for each in self._last if each in free]):
            if self._last[stage] > stage.made + 2 * _RUN and _is_open(stage, stage.made + 1):
                yield stage, stage.made + 1  # The process that was there has left, and later stages wait for it.
            if _is_open(stage, self._last[stage] + 1):
                yield stage, self._last[stage] + 1
        yield from ((each, each.made + 1) for each in free if _is_open(each, each.made + 1))
        yield from ((each, each.made + 1) for each in more)
        # Until a stage has a frame, a second process would only compile the same kernels.
        yield from ((each, frame) for each in free if each.made for frame in _beside_others(each))

    def _make(self, stage: Stage, frame: int) -> bool:
        # A process that has set a pass up may know it for no simulation, and lock only the frame.
        if stage.order is not Order.ANY and (stage.locks[None].is_taken() or stage.locks[frame].is_taken()):
            return False
        if self._reserved is not _reservation(stage, frame):
            self._reserve(None)
        self.charge(stage)
        is_ahead = stage.is_urgent and frame > stage.made + 1
        if not stage.make(frame):
            return False
        frame = stage.made if is_ahead else frame  # After the first look, the pictures before it come next.
        self._last.pop(stage, None)
        self._last[stage] = frame
        is_followed = stage.order is Order.ANY and frame < stage.length and not stage.has(frame + 1)
        self._reserve(_reservation(stage, frame + 1) if is_followed else None)
        return True

    def _reserve(self, following: FileLock | None) -> None:
        """Keep the next frame from the other processes, as long as this one has nothing else to do."""
        if self._reserved:
            self._reserved.release()
        self._reserved = following if following and following.take() else None

    def _wait(self, stage: Stage) -> None:
        self.charge(stage)
        pause()


def laggards(stages: Sequence[Stage]) -> list[Stage]:
    """Return the stages that can go on, from the furthest behind. Each keeps its turn for a few frames."""
    return sorted((each for each in stages if each.is_done or each.made < each.ready), key=lambda s: s.made // _TURN)


def _reservation(stage: Stage, frame: int) -> FileLock:
    """It is not the frame's own lock, so that a pass which reads that frame does not wait for an idle process."""
    return stage.locks[f"next-{frame}"]


def _is_claimed(stage: Stage, frame: int) -> bool:
    return stage.locks[frame].is_taken() or _reservation(stage, frame).is_taken()


def _owned(stages: Sequence[Stage]) -> list[Stage]:
    return [each for each in stages if each.order is Order.SIMULATION and each.locks[None].is_ours]


def _is_open(stage: Stage, frame: int) -> bool:
    return frame <= stage.ready and not (stage.has(frame) or _is_claimed(stage, frame) or stage.locks[None].is_taken())


def _beside_others(stage: Stage) -> Iterator[int]:
    """Yield where a run of frames could begin, in a stage that other processes are at."""
    frames, least = range(stage.made + 1, stage.ready + 1), 2 if stage.ready == stage.length else _RUN
    for is_open, group in itertools.groupby(frames, lambda frame: _is_open(stage, frame)):
        if is_open and (gap := list(itertools.islice(group, 2 * _RUN))):
            if not _is_claimed(stage, gap[0] - 1):
                yield gap[0]
            elif len(gap) >= least:
                yield gap[len(gap) // 2]
