"""Running a pass's code to make a frame, and resuming its simulation from the last that is stored."""

import contextlib
import time
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from vitriol.core.compute.stopwatch import part
from vitriol.core.errors import VitriolError
from vitriol.core.stepping import FrameReport, Stepper, Unsound
from vitriol.formats.opening import watching_files
from vitriol.shot.bakery import Bakery, Stock
from vitriol.shot.cache.shelf import Reach
from vitriol.shot.graph import Node


class Maker:
    """Makes one pass's frames in this process, and puts them in its stock."""

    def __init__(self, node: Node, stock: Stock, bakery: Bakery) -> None:
        self._node, self._stock, self._bakery = node, stock, bakery
        self._work: Any = None  # What the pass function returned.
        self._world_frame: int | None = None
        self._reach = Reach()
        self._notes: list[str] = []
        self._claim = contextlib.ExitStack()

    @property
    def simulates(self) -> bool:
        """Whether it is prepared, and the pass has proved to be a simulation."""
        return isinstance(self._work, Stepper)

    def prepare(self, frame: int) -> None:
        """Start the pass if it has not been, or say why the frame cannot be made."""
        name, number = self._node.name, self._bakery.take.number(frame)
        if self._node.frozen:
            raise VitriolError(f"The pinned take of '{name}' has no sound frame {number}. Leave out --pin {name}.")
        if not self._bakery.is_open:
            raise VitriolError(f"Frame {frame} of '{name}' is not in the cache, or is damaged. Run the shot again.")
        if self._work is None:
            self._start()

    def make(self, frame: int, wait: bool = True) -> bool:
        """Return False, with the frame not made, if another process is making it and `wait` is off."""
        self.prepare(frame)
        if self.simulates:
            self._simulate_to(frame)
            return True
        with self._stock.shelf.claims.held(frame, wait) as ours:
            self._stock.look_again()
            if ours and self._stock.header(frame) is None:
                began = time.perf_counter()
                with self._working(frame), part("its function"):
                    self._store(frame, self._work(frame), FrameReport(), began)
        return ours

    def release(self) -> None:
        """Let go of the pass's simulation or function, and of the claim on its frames."""
        self._work = self._world_frame = None
        self._claim.close()

    def _start(self) -> None:
        self.release()
        self._reach, began = Reach(), time.perf_counter()
        with self._working(None), part("setting up"):
            self._work = self._node.call.start()
            if self.simulates:
                self._begin_simulation(began)
            elif not callable(self._work):
                raise VitriolError(
                    f"A pass returned a {type(self._work).__name__}. Return a Simulation, or a function of the frame."
                )

    def _begin_simulation(self, began: float) -> None:
        self._claim.enter_context(self._stock.shelf.claims.held(None))  # One process at a time runs a simulation.
        self._stock.look_again()
        if self._stock.header(0) is None:
            begin, take = getattr(self._work, "begin", lambda *_: FrameReport()), self._bakery.take
            report = begin(take.frame_duration, take.seed)
            self._store(0, self._work.world, report, began)
            self._world_frame = 0
        elif not getattr(self._work, "preroll", 0):  # A pre-roll is read back, and not run again.
            self._world_frame = 0

    def _simulate_to(self, target: int) -> None:
        if self._stock.header(target) is not None:
            return
        for frame in reversed(range(target)):
            if frame == self._world_frame:
                break
            if (world := self._stock.load(frame)) is not None:
                self._work.world, self._world_frame = world, frame
                self._reach.include(self._stock.reach(frame))
                break
        else:
            self._start()
        assert self._world_frame is not None
        for frame in range(self._world_frame + 1, target + 1):
            began = time.perf_counter()
            with self._working(frame):
                report = self._advance(frame)
                self._world_frame = frame
                self._store(frame, self._work.world, report, began)

    def _advance(self, frame: int) -> FrameReport:
        take = self._bakery.take
        try:
            return self._work.advance(take.frame_duration, take.seed)
        except Unsound:
            if (world := self._stock.load(frame - 1)) is not None:
                self._work.world, self._work.careful = world, True
                self._work.advance(take.frame_duration, take.seed)
            raise

    def _store(self, frame: int, value: Any, report: FrameReport, began: float) -> None:
        if not isinstance(value, Mapping) or not all(isinstance(name, str) for name in value):
            raise VitriolError(
                f'A frame is a {type(value).__name__}. Return a dictionary of named elements, as in {{"rock": mesh}}.'
            )
        for note in report.notes:
            self._bakery.notices.warn(note)
        facts = {
            "seconds": time.perf_counter() - began,
            "substeps": int(report.substeps),
            "ledger": {name: {item: float(row[item]) for item in row} for name, row in report.ledger.items()},
            "operators": dict(report.operators),
            "notes": list(self._notes),
            "names": list(value),
            "classes": {name: type(element).__name__ for name, element in value.items()},
        }
        self._stock.store(frame, value, facts, self._reach)
        if frame:
            self._notes.clear()

    @contextlib.contextmanager
    def _working(self, frame: int | None) -> Iterator[None]:
        bakery = self._bakery
        # Frames are read afresh for each one made, so a pass that alters what it read cannot affect its next frame.
        bakery.recent.clear()
        bakery.working.append(self._reach)
        try:
            with bakery.notices.collecting(self._notes), watching_files(self._check_keyed):
                yield
        except Exception as error:
            where = f", frame {bakery.take.number(frame)}" if frame else ""
            error.add_note(f"In the pass '{self._node.name}'{where}.")
            raise
        finally:
            bakery.working.pop()

    def _check_keyed(self, file: Path) -> None:
        if (file := file.resolve()) not in self._node.files:
            self._bakery.notices.warn(
                f"'{self._node.name}' works out the name of a file in {file.parent} as it runs, so editing that file "
                "will not run it again. Give the file, or a folder of such files, as a Path argument."
            )
