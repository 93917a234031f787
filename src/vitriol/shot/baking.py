"""Making a pass's frames, resuming it, and serving them to the passes downstream."""

import contextlib
import time
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from vitriol.core.compute.stopwatch import part, stage
from vitriol.core.errors import VitriolError
from vitriol.core.stepping import FrameReport, Stepper, Unsound
from vitriol.formats.opening import watching_files
from vitriol.shot.cache.shelf import Reach, Shelf
from vitriol.shot.cache.store import Header, UnusableFrame
from vitriol.shot.clips import Frame
from vitriol.shot.graph import Node
from vitriol.shot.output.folder import OutputFolder
from vitriol.shot.progress import Notices, Progress
from vitriol.shot.take import Take
from vitriol.shot.workers.crew import Crew
from vitriol.shot.workers.orders import Task

_RECENT_FRAMES = 4
_RECENT_BYTES = 64 << 20


@dataclass
class Bakery:
    """What the passes of one run share.

    working: the passes whose code is running, innermost last.
    recent: the frames read last, oldest first, with their sizes.
    """

    folder: OutputFolder
    take: Take
    length: int
    progress: Progress
    notices: Notices
    is_open: bool = True
    working: list["Bake"] = field(default_factory=list)
    recent: dict[tuple["Bake", int], tuple[Frame, int]] = field(default_factory=dict)

    def make_room(self, size: int) -> None:
        """Forget frames until one of `size` bytes fits among the recent ones."""
        while self.recent and (
            len(self.recent) >= _RECENT_FRAMES or size + sum(held for _, held in self.recent.values()) > _RECENT_BYTES
        ):
            del self.recent[next(iter(self.recent))]


class Bake:
    """One pass in one run. A frame that is found missing or damaged when it is read is made then.

    lacked, made: the frames that were missing when its turn came, and those that this process stored.
    """

    def __init__(self, node: Node, bakery: Bakery) -> None:
        self.node, self.stage = node, f"pass {node.name}"
        self.shelf = Shelf(bakery.folder.cache / node.folder_name, bakery.length, node.frozen)
        self.seconds = 0.0
        self.made: set[int] = set()
        self.lacked: set[int] = set()
        self._collected = False
        self._bakery = bakery
        self._headers: dict[int, Header | None] = {}
        self._maker: Any = None  # What the pass function returned.
        self._world_frame: int | None = None
        self._reach = Reach()
        self._notes: list[str] = []
        self._damaged: set[int] = set()  # Frames whose headers look sound, and whose arrays are not.
        self._claim = contextlib.ExitStack()

    @property
    def frame_duration(self) -> float:
        return self._bakery.take.frame_duration

    @property
    def headers(self) -> dict[int, Header]:
        """The headers of the delivered frames that are stored."""
        return {frame: header for frame in range(1, self._bakery.length + 1) if (header := self.header(frame))}

    def length(self) -> int:
        self._charge_reader(Reach(length=self._bakery.length))
        return self._bakery.length

    def header(self, frame: int) -> Header | None:
        """Return the header of a frame, if it is stored and right for this run's length."""
        if frame not in self._headers:
            with part("checking the cache"):
                self._headers[frame] = self.shelf.header(frame)
        return self._headers[frame]

    def missing(self) -> list[int]:
        return [frame for frame in range(1, self._bakery.length + 1) if self.header(frame) is None]

    def complete(self, crew: Crew) -> None:
        """Make every frame that is not stored."""
        bakery, began = self._bakery, time.perf_counter()
        self.look_again()
        missing = self.missing()
        self.lacked.update(missing)
        bakery.progress.begin(self.node.name, bakery.length, bakery.length - len(missing))
        self._repeat_notes()
        try:
            for _ in self._making(missing, crew):
                bakery.progress.advance(self.node.name)
        finally:
            self.release()
            self.seconds += time.perf_counter() - began
        self._repeat_notes()
        bakery.progress.end(self.node.name, self.seconds)

    def make_first(self, frames: int) -> None:
        """Make the first frames ahead of the rest, and stay ready to go on."""
        began = time.perf_counter()
        for frame in range(1, frames + 1):
            self.make(frame)
        self.seconds += time.perf_counter() - began

    def make_some(self, frames: Iterable[int]) -> None:
        """Make a worker's share of the frames."""
        for frame in frames:
            self.make(frame)
        if isinstance(self._maker, Stepper):
            self.release()

    def make(self, frame: int, wait: bool = True) -> bool:
        """Make a frame unless it is stored. Return False if another process is making it and `wait` is off."""
        return self.header(frame) is not None or self._make(frame, wait)

    def collect(self, frames: list[int]) -> list[int]:
        """Return which of these frames other processes have stored."""
        self.look_again()
        listed = self.shelf.listed()
        found = [frame for frame in frames if frame in listed and self.header(frame)]
        self._collected |= bool(found)
        return found

    def look_again(self) -> None:
        """Forget which frames were missing, since another process may have made them."""
        self._headers = {frame: header for frame, header in self._headers.items() if header or frame in self._damaged}

    def release(self) -> None:
        """Let go of the pass's simulation or function, and of the claim on its frames."""
        self._maker = self._world_frame = None
        self._claim.close()

    def _repeat_notes(self) -> None:
        """Give the warnings of the frames that an earlier run or a worker made."""
        for _, header in sorted(self._headers.items()):
            for note in header.facts["notes"] if header else ():
                self._bakery.notices.warn(note)

    def _making(self, missing: list[int], crew: Crew) -> Iterator[int]:
        if not missing:
            return
        self.shelf.sweep()
        began, free = time.perf_counter(), self._bakery.folder.free_bytes()
        self._prepare(missing[0])
        if isinstance(self._maker, Stepper):
            frames: Iterable[int] = filter(self.make, missing)
        else:
            frames = crew.share(
                self, missing, lambda order: Task(order, "pass", self.node.name), time.perf_counter() - began
            )
        for count, frame in enumerate(frames, 1):
            if count == 2:  # The first frame also stores the arrays that never change.
                self._check_room(free, self._stored(frame).size, len(missing) - count)
            free = self._bakery.folder.free_bytes()
            yield frame

    def read(self, frame: int) -> Frame:
        bakery = self._bakery
        if not 0 <= frame <= bakery.length:
            self.length()  # A pass that catches the error has learnt the length.
            raise IndexError(f"'{self.node.name}' has frames 0 to {bakery.length}; there is no frame {frame}.")
        found = bakery.recent.pop((self, frame), None)
        if found is None:
            value = self._load(frame)
            if value is None:
                try:
                    with stage(self.stage):
                        self._make(frame)
                finally:
                    self.release()
                if (value := self._load(frame)) is None:
                    raise VitriolError(f"Frame {frame} in {self.shelf.folder} cannot be read back. Check the disk.")
            found = value, self._stored(frame).size
        bakery.recent[self, frame] = found
        self._charge_reader(Reach(frame))
        if not self.node.frozen:
            self._charge_reader(Reach(*self._stored(frame).facts["reach"]))
        return found[0]

    def report(self) -> dict[str, Any]:
        """Return this pass's part of report.json."""
        frames = [
            {"frame": self._bakery.take.number(frame)}
            | {name: header.facts[name] for name in ("seconds", "substeps", "ledger", "operators")}
            for frame, header in self.headers.items()
        ]
        cached = not (self.made or self._collected) and len(frames) == self._bakery.length
        return {"cached": cached, "seconds": self.seconds, "key": self.node.key, "frames": frames}

    def _stored(self, frame: int) -> Header:
        header = self._headers[frame]
        assert header is not None
        return header

    def _charge_reader(self, reach: Reach) -> None:
        if self._bakery.working:
            self._bakery.working[-1]._reach.include(reach)

    def _load(self, frame: int) -> Frame | None:
        if (header := self.header(frame)) is None:
            return None
        self._bakery.make_room(header.size)
        try:
            with part("reading frames"):
                return self.shelf.read(frame)
        except UnusableFrame:
            self._headers[frame] = None
            self._damaged.add(frame)
            if self._bakery.is_open and not self.node.frozen:
                self._bakery.notices.warn(f"Damaged frames of '{self.node.name}' were found, and are made again.")
            return None

    @contextlib.contextmanager
    def _working(self, frame: int | None) -> Iterator[None]:
        bakery = self._bakery
        # Frames are read afresh for each one made, so a pass that alters what it read cannot affect its next frame.
        bakery.recent.clear()
        bakery.working.append(self)
        try:
            with bakery.notices.collecting(self._notes), watching_files(self._check_keyed):
                yield
        except Exception as error:
            where = f", frame {bakery.take.number(frame)}" if frame else ""
            error.add_note(f"In the pass '{self.node.name}'{where}.")
            raise
        finally:
            bakery.working.pop()

    def _check_keyed(self, file: Path) -> None:
        if (file := file.resolve()) not in self.node.files:
            self._bakery.notices.warn(
                f"'{self.node.name}' works out the name of a file in {file.parent} as it runs, so editing that file "
                "will not run it again. Give the file, or a folder of such files, as a Path argument."
            )

    def _prepare(self, frame: int) -> None:
        name, number = self.node.name, self._bakery.take.number(frame)
        if self.node.frozen:
            raise VitriolError(f"The pinned take of '{name}' has no sound frame {number}. Leave out --pin {name}.")
        if not self._bakery.is_open:
            raise VitriolError(f"Frame {frame} of '{name}' is not in the cache, or is damaged. Run the shot again.")
        if self._maker is None:
            self._start()

    def _make(self, frame: int, wait: bool = True) -> bool:
        self._prepare(frame)
        if isinstance(self._maker, Stepper):
            self._simulate_to(frame)
            return True
        with self.shelf.claims.held(frame, wait) as ours:
            self.look_again()
            if ours and self.header(frame) is None:
                began = time.perf_counter()
                with self._working(frame), part("its function"):
                    self._store(frame, self._maker(frame), FrameReport(), began)
        return ours

    def _start(self) -> None:
        self.release()
        self._reach, began = Reach(), time.perf_counter()
        with self._working(None), part("setting up"):
            self._maker = self.node.call.start()
            if isinstance(self._maker, Stepper):
                self._claim.enter_context(self.shelf.claims.held(None))  # One process at a time runs a simulation.
                self.look_again()
                begin = getattr(self._maker, "begin", lambda *_: FrameReport())
                if self.header(0) is None:
                    report = begin(self.frame_duration, self._bakery.take.seed)
                    self._store(0, self._maker.world, report, began)
                    self._world_frame = 0
                elif not getattr(self._maker, "preroll", 0):  # A pre-roll is read back, and not run again.
                    self._world_frame = 0
            elif not callable(self._maker):
                raise VitriolError(
                    f"A pass returned a {type(self._maker).__name__}. Return a Simulation, or a function of the frame."
                )

    def _simulate_to(self, target: int) -> None:
        if self.header(target) is not None:
            return
        for frame in reversed(range(target)):
            if frame == self._world_frame:
                break
            if (world := self._load(frame)) is not None:
                self._maker.world, self._world_frame = world, frame
                self._reach.include(Reach(*self._stored(frame).facts["reach"]))
                break
        else:
            self._start()
        assert self._world_frame is not None
        for frame in range(self._world_frame + 1, target + 1):
            began = time.perf_counter()
            with self._working(frame):
                report = self._advance(frame)
                self._world_frame = frame
                self._store(frame, self._maker.world, report, began)

    def _advance(self, frame: int) -> FrameReport:
        try:
            return self._maker.advance(self.frame_duration, self._bakery.take.seed)
        except Unsound:
            if (world := self._load(frame - 1)) is not None:
                self._maker.world, self._maker.careful = world, True
                self._maker.advance(self.frame_duration, self._bakery.take.seed)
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
        with part("storing frames"):
            self._headers[frame] = self.shelf.write(frame, value, facts, self._reach)
        self.made.add(frame)
        if frame:
            self._notes.clear()

    def _check_room(self, free_before: int, size: int, frames_left: int) -> None:
        free = self._bakery.folder.free_bytes()
        needed = min(free_before - free, size) * frames_left
        if needed > free:
            self._bakery.notices.warn(
                f"'{self.node.name}' needs about {needed / 1e9:.1f} GB more, and the disk has {free / 1e9:.1f} GB. "
                "If it fills up, the run stops, and can be resumed."
            )
