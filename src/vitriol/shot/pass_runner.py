"""Making a pass's frames in any order, and resuming its simulation, as an unbroken run would have made them."""

import time
from collections.abc import Mapping, Sequence
from typing import Any

from vitriol.core.compute.device import gpu_in_use
from vitriol.core.compute.stopwatch import part, stage
from vitriol.core.errors import VitriolError
from vitriol.core.stepping import FrameReport, Historied, NaNError, Stepper
from vitriol.shot.cache.drafts import Draft
from vitriol.shot.cache.frame_locks import wait_until
from vitriol.shot.cache.pass_cache import FrameDependency, PassCache
from vitriol.shot.cache.prefix import Prefixes
from vitriol.shot.cache.read_hooks import unrecorded
from vitriol.shot.cache.reuse import Reused, reuse_frames
from vitriol.shot.cache.state import State
from vitriol.shot.clips import Frame, kind_of
from vitriol.shot.context import RunContext
from vitriol.shot.graph import PassNode
from vitriol.shot.pass_code import PassCode, ProcessMemory

_LONG_SECONDS = 60.0


class ChangedGlobals(VitriolError):
    """A pass must go back to its first frame, but has changed what only loading the shot again restores."""


class PassRunner:
    """Serves one pass's frames from its cache, and runs its code to make those that are missing or damaged.

    A pass is stateful if a frame changes anything that its code holds, apart from a simulation's world. No checkpoint
    has that, so its frames are run in order from the first, stored or not.
    upstream: the caches of the passes that it reads.
    seconds: the time spent on it, by all processes.
    was_missing: the frames that were missing when its turn came.
    reused: what it has taken from its other entries, once it has looked there.
    read_only: it makes no frame, as after the run or when the pass is only being sized.
    stays_ready: more frames are to come, so it is not released after making one that another pass reads ahead.
    """

    def __init__(
        self, node: PassNode, context: RunContext, memory: ProcessMemory, upstream: Sequence[PassCache]
    ) -> None:
        self.node, self.stage, self.frame_duration = node, f"pass {node.name}", context.take.frame_duration
        self.cache = PassCache(context.folder.cache / node.folder_name, context.length, node.frozen)
        self.seconds, self.was_missing, self.read_only = 0.0, set[int](), False
        self.reused: Reused | None = None
        self.stays_ready = False
        self._context, self._memory, self.upstream = context, memory, upstream
        self._code = PassCode(node, context, memory)
        self._work: Any = None  # What the pass function returned.
        self._prefixes = Prefixes(self.cache, upstream, node.inputs.root)
        self._state = State(None)  # That of the work when it was set up.
        self._world_frame: int | None = None
        self._run_to: int | None = None  # Since it was set up, just the frames from 1 to this have run, in order.
        self._set_up_reach = 0
        self._trusted: set[str] = set()  # Other set-ups' states, whose frames have proved the same as this one's.
        self._kind, self._complete_to = node.call.declared_kind, (0, self.cache.is_stateful)

    @property
    def simulates(self) -> bool:
        """Whether it is prepared, and the pass has proved to be a simulation."""
        return isinstance(self._work, Stepper)

    @property
    def may_simulate(self) -> bool:
        """Whether it is not known to be a function of the frame. A simulation stores its frame 0 first."""
        if self._kind is not None:
            return self._kind == "simulation"
        return not self.cache.header(1) or bool(self.cache.header(0))

    def complete_to(self) -> int:
        """Return how many frames, from the first on, are stored now. None of them can turn out to lack state."""
        cache, (count, was_stateful) = self.cache, self._complete_to
        cache.refresh()
        count = count if cache.is_stateful == was_stateful else 0
        while count < cache.length and cache.header(count + 1):
            count += 1
        self._complete_to = count, cache.is_stateful
        cache.refresh()  # A pass is marked as stateful before the frame that showed it is stored.
        return count if cache.is_stateful == self._complete_to[1] else self.complete_to()

    def length(self) -> int:
        self._memory.depend_on(FrameDependency(length=self.cache.length))
        return self.cache.length

    def read(self, frame: int) -> Frame:
        if not 0 <= frame <= self.cache.length:  # A pass that catches the error has learnt the length.
            raise IndexError(f"'{self.node.name}' has frames 0 to {self.length()}; there is no frame {frame}.")
        with unrecorded():
            size = header.size if (header := self.cache.header(frame)) else 0
            found = self._memory.recent.get((self.node, frame), size, lambda: self._fetch(frame))
        self._memory.depend_on(FrameDependency(frame, spans={self.cache: (frame, frame)}))
        if not self.node.frozen:
            self._memory.depend_on(self.cache.dependency(frame))
        return found

    def prepare(self, frame: int) -> None:
        """Set the pass up if it has not been, or say why the frame cannot be made."""
        self._check_can_make(frame)
        if self._work is None:
            self._set_up()
        if self.reused is None:
            self.reused = self._reuse()

    def forget_reads_beyond(self, frame: int) -> None:
        """Before going back to a frame, drop a set-up that has read further. An edit there would count for it too."""
        if self._code.dependency.furthest > max(frame, self._set_up_reach) and not self.cache.is_stateful:
            self.release()

    def make(self, frame: int, wait: bool = True) -> bool:
        """Make a frame unless it is stored. If another process is at it, wait for that frame, or else return False."""
        if self.cache.header(frame) or self._make_unless_held(frame):
            return True
        if wait:
            wait_until(lambda: self._make_unless_held(frame))
        return wait

    def check_repeatable(self) -> None:
        """Refuse stored frames that another set-up made, from the time or some other chance, unlike this one's."""
        if self._work is None:
            self._start()
        for state, frame in self.cache.set_ups().items():
            if state not in (self._state.digest, *self._trusted) and not gpu_in_use():
                self._run(frame, check=True)
                self._trusted.add(state)

    def release(self) -> None:
        """Let go of the pass's simulation or function, and of the lock on its frames."""
        if self.simulates and self._world_frame is not None:
            self.cache.pause(self._world_frame, self._work.world)
        self._work = self._world_frame = None
        self._prefixes = Prefixes(self.cache, self.upstream, self.node.inputs.root)
        self.cache.locks[None].release()

    def _check_can_make(self, frame: int) -> None:
        name, number = self.node.name, self._context.take.number(frame)
        if self.node.frozen:
            raise VitriolError(f"The pinned take of '{name}' has no sound frame {number}. Leave out --pin {name}.")
        if self.read_only:
            raise VitriolError(f"Frame {frame} of '{name}' is not in the cache, or is damaged. Run the shot again.")

    def _make_unless_held(self, frame: int) -> bool:
        """A pass whose frames come in order stays locked, as long as this process keeps it set up."""
        self._check_can_make(frame)
        if not self.may_simulate:
            self.prepare(frame)
        with self.cache.locks.held(None if self.may_simulate or self.cache.is_stateful else frame, wait=False) as ours:
            self.cache.refresh()
            if ours and self.cache.header(frame) is None:
                self.prepare(frame)
                self._begin_simulation()
                if self.cache.header(frame) is None:
                    self.check_repeatable()
                if self.cache.header(frame) is None:
                    self._run(frame)
        if not (self.simulates or self.cache.is_stateful):
            self.cache.locks[None].release()
        return self.cache.header(frame) is not None

    def _load(self, frame: int, exact: bool = False) -> Frame | None:
        value = self.cache.read(frame, exact) if self.cache.header(frame) else None
        if self.cache.damaged and not (self.read_only or self.node.frozen):
            self._context.notices.warn(f"Damaged frames of '{self.node.name}' were found, and are made again.")
        return value

    def _fetch(self, frame: int) -> Frame:
        # A frame that was made out of order is in doubt while any before it may turn out to leave state behind.
        is_sure = (header := self.cache.header(frame)) and header.facts.get("in_order", True)
        if is_sure or self.read_only or self.node.frozen or frame <= self.complete_to():
            if (value := self._load(frame)) is not None:
                return value
        try:
            with stage(self.stage):
                while (made := self.complete_to()) < frame:
                    self.make(made + 1)
                self.make(frame)
        except BaseException:
            self.release()  # Its world may be half way through a frame.
            raise
        if not self.stays_ready:
            self.release()
        if (value := self._load(frame)) is None:
            raise VitriolError(f"Frame {frame} in {self.cache.folder} cannot be read back. Check the disk.")
        return value

    def _start(self) -> None:
        self._set_up()
        self._begin_simulation()

    def _set_up(self) -> None:
        self._code, self._world_frame, self._run_to = PassCode(self.node, self._context, self._memory), None, 0
        self._began: float | None = time.perf_counter()
        with part("setting up"):
            call, self._prefixes = self.node.call, Prefixes(self.cache, self.upstream, self.node.inputs.root)
            is_simulation = call.declared_kind == "simulation"
            given = None if is_simulation else self._prefixes.digest((call.function, call.arguments))
            with self._code.setting_up():
                self._work = call.start()
            self._kind = kind_of(self._work)
            self._state, self._set_up_reach = State(self._work), self._code.dependency.furthest
            self._describe(given)

    def _describe(self, given: str | None) -> None:
        """Say what its frames are made from: a simulation itself, or the code and arguments `given` to a function."""
        code, prefixes = self._code, self._prefixes
        common = self.node.settings, code.seed, list(code.notes)
        if self.simulates and isinstance(self._work, Historied):
            with code.making(0):
                self._work.prepare_steps(self.frame_duration)
            if (history := self._work.history(prefixes.digest)) is not None:
                prefixes.describe(common, history, self.frame_duration)
        elif given and not self.simulates:
            prefixes.describe((*common, given, self._state.digest), None, self.frame_duration)

    def _reuse(self) -> Reused:
        if self.cache.is_stateful or self.node.unreadable or self._state.unreadable:
            return Reused()
        with part("checking the cache"):
            set_up = self._code.dependency, self._state.digest
            return reuse_frames(self.cache, self.node.inputs, self._prefixes, *set_up, self.simulates)

    def _begin_simulation(self) -> None:
        """Once for each set-up of a simulation, see that it has its first world."""
        cache, take, began, self._began = self.cache, self._context.take, self._began, None
        if began is None or not self.simulates:
            return
        if cache.header(0) is None or cache.is_stateful:
            with part("setting up"), self._code.making(0):
                report = getattr(self._work, "begin", lambda *_: FrameReport())(take.frame_duration, take.seed)
            self._world_frame = 0
            self._note_state()
            self._store(0, self._work.world, report, began)
        elif not getattr(self._work, "preroll", 0):  # A pre-roll is read back, and not run again.
            self._world_frame = 0

    def _run(self, target: int, check: bool = False) -> None:
        """Make a frame, after any that it needs. With `check`, it must come out as the stored one did."""
        while True:
            first = self._go_back(target)
            was_stateful = self.cache.is_stateful
            stored = [frame for frame in range(first, target + check) if self.cache.header(frame)]
            if stored and was_stateful:
                self._say_replaying()
            elif stored and self.simulates:
                self._say_repeating(stored)
            for frame in range(first, target + 1):
                began = time.perf_counter()
                value, report = self._advance(frame)
                if self.cache.is_stateful and self._run_to is None and not self.simulates and frame:
                    break  # It has only now shown that it needs the frames before.
                if frame in stored[-1:] and (check or was_stateful):
                    self._compare(frame, value)
                elif frame in stored[-1:] and self.simulates:
                    self._rejoin(frame)
                self._store(frame, value, report, began)
            else:
                return

    def _go_back(self, target: int) -> int:
        """Get ready to run on to a frame, and return the first that must run."""
        if self.cache.is_stateful:
            if self._run_to is None or (self._run_to >= target and self._run_to):
                if not (self.node.unreadable or self.node.digests() == self.node.keyed):
                    raise ChangedGlobals(
                        f"'{self.node.name}' changes a global or an argument, and must go back to its first frame. "
                        "Run it again in a new process."
                    )
                self._start()
            return min((self._run_to or 0) + 1, target)
        if not self.simulates:
            before = self.cache.header(target - 1) if target > 1 else None
            if before and before.facts.get("in_order"):
                self._run_to = target - 1  # The frames so far changed nothing, so they have as good as run here.
            return target
        return self._resume(target)

    def _resume(self, target: int) -> int:
        """Put the world at the last checkpoint before a frame, unless it is nearer, and return the frame after."""
        for frame in reversed(range(target)):
            if frame == self._world_frame:
                return frame + 1
            if (world := self._load(frame, exact=True)) is not None:
                self._work.world, self._world_frame, self._run_to = world, frame, None
                self._code.dependency.include(self.cache.dependency(frame))
                return frame + 1
        self._start()
        return 1

    def _advance(self, frame: int) -> tuple[Any, FrameReport]:
        if self.simulates:
            report = self._step(frame)
            value, self._world_frame = self._work.world, frame
        else:
            with self._code.making(frame), part("its function"):
                value, report = self._work(frame), FrameReport()
        self._run_to = frame if self._run_to == frame - 1 else None
        self._note_state()
        if self.cache.is_stateful and frame == self.cache.length:
            self._code.warn_of_passes_elsewhere()
        return value, report

    def _step(self, frame: int) -> FrameReport:
        take, self._world_frame = self._context.take, None
        try:
            with self._code.making(frame):
                return self._work.advance(take.frame_duration, take.seed)
        except NaNError:
            first, self._world_frame = self._resume(frame), None
            for each in range(first, frame + 1):
                self._work.careful = each == frame
                with self._code.making(each):
                    self._work.advance(take.frame_duration, take.seed)
            raise

    def _rejoin(self, frame: int) -> None:
        """Having stepped on from a checkpoint to a stored frame, see that the next will follow on from that."""
        if (stored := self._load(frame)) is not None and not _is_stored_as(self._work.world, stored):
            self._work.world = stored
            self._context.notices.warn(
                f"'{self.node.name}' did not repeat its frames since its last checkpoint, so it goes on from frame "
                f"{self._context.take.number(frame)} as that was stored, rounded. It may use the time or an unseeded "
                "generator, or have begun on another kind of processor."
            )

    def _note_state(self) -> None:
        with part("looking for state"):
            if not self.cache.is_stateful and State(self._work).differs(self._state):
                self.cache.mark_stateful()
                if self.simulates:
                    self._run_to = self._world_frame  # Until now, a checkpoint was all of its state.

    def _say_replaying(self) -> None:
        name = self.node.name
        if self.simulates and gpu_in_use():
            self.node.inputs.retire("state that was not saved")
            raise VitriolError(
                f"'{name}' keeps state outside its world, and a GPU cannot repeat its frames to restore that. Keep it "
                "in the world or in clock.memory. The next run starts the pass afresh."
            )
        self._context.notices.say(f"'{name}' keeps state that no frame stores, so it runs again from its first frame.")

    def _say_repeating(self, stored: Sequence[int]) -> None:
        """No bar moves meanwhile. The first frame's time is mostly compiling."""
        seconds = sum(header.facts["seconds"] for n in stored if n > 1 and (header := self.cache.header(n)))
        if seconds > _LONG_SECONDS:
            self._context.notices.say(
                f"'{self.node.name}' first repeats its frames from {self._context.take.number(stored[0])}, after its "
                f"last checkpoint. They took {seconds:.0f} s."
            )

    def _compare(self, frame: int, value: Any) -> None:
        stored = None if gpu_in_use() else self._load(frame)
        if stored is not None and not _is_stored_as(value, stored):
            self.node.inputs.retire("something that it does not repeat")
            raise VitriolError(
                f"'{self.node.name}' gives another frame {self._context.take.number(frame)} each time that it is set "
                "up, so its frames would not match. It may use the time, qd.random or an unseeded generator. "
                "Mend that, or run it again unbroken with --workers 1: it will start afresh."
            )

    def _store(self, frame: int, value: Any, report: FrameReport, began: float) -> None:
        if self.cache.header(frame) is None:
            if self.simulates and gpu_in_use() and not self.cache.locks[None].is_ours:  # The two would not match.
                raise VitriolError(
                    f"Another process took '{self.node.name}' over while this one stalled. Run it again."
                )
            with self._code.naming_errors(frame):
                self._write(frame, value, report, began)
        if frame:
            self._code.notes.clear()

    def _write(self, frame: int, value: Any, report: FrameReport, began: float) -> None:
        if not isinstance(value, Mapping) or not all(isinstance(name, str) for name in value):
            raise VitriolError(
                f'A frame is a {type(value).__name__}. Return a dictionary of named elements, as in {{"rock": mesh}}.'
            )
        with self._context.notices.collecting(self._code.notes):
            for note in report.notes:
                self._context.notices.warn(note)
        facts = {
            "seconds": time.perf_counter() - began,
            "substeps": int(report.substeps),
            "ledger": {name: {item: float(row[item]) for item in row} for name, row in report.ledger.items()},
            "operators": dict(report.operators),
            "notes": list(self._code.notes),
            "names": [name for name in value if name not in getattr(value, "borrowed", ())],  # Those are not stored.
            "classes": {name: type(element).__name__ for name, element in value.items()},
            "set_up": self._state.digest,
            "in_order": self.simulates or not frame or self._run_to == frame,
            "reads": self._prefixes.reads(self._code.dependency),
        }
        with part("storing frames"):
            facts["prefix"] = None if self.cache.is_stateful else self._prefixes.of(frame, self._code.dependency)
        self.cache.write(frame, value, facts, self._code.dependency, self.simulates)


def _is_stored_as(value: Frame, stored: Frame) -> bool:
    return State(Draft(value, rounding=True).view()).digest == State(stored).digest
