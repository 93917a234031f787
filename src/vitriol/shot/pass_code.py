"""Calling a pass's own code: seeded, with what it reads recorded, and with its errors and warnings placed."""

import contextlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from vitriol.shot.cache.inputs import Input
from vitriol.shot.cache.pass_cache import FrameDependency
from vitriol.shot.cache.read_hooks import recording
from vitriol.shot.cache.recent import RecentFrames
from vitriol.shot.cache.recorder import ReadRecorder
from vitriol.shot.context import RunContext
from vitriol.shot.graph import CODE, PassNode
from vitriol.shot.seeding import next_seed, seeded


@dataclass
class ProcessMemory:
    """What a run's passes leave in this process's memory, through which one could affect another.

    passes: all of the run's, whichever processes make them.
    running: the dependency of each pass whose code is running, innermost last.
    inputs: all that they have read.
    last_run: the pass whose code ran last.
    after_first: each one's code and globals, digested after its first frame here, by when it has loaded its files.
    """

    recent: RecentFrames = field(default_factory=RecentFrames)
    passes: Sequence[PassNode] = ()
    running: list[FrameDependency] = field(default_factory=list)
    inputs: dict[Input, str] = field(default_factory=dict)
    last_run: PassNode | None = None
    after_first: dict[PassNode, str] = field(default_factory=dict)

    def depend_on(self, dependency: FrameDependency) -> None:
        """Add to what the frames of the running pass depend on."""
        if self.running:
            self.running[-1].include(dependency)


class PassCode:
    """The surroundings of one pass's code, from its set-up through its frames.

    dependency: how what it has made depends on the shot's length, and on other passes.
    seed: what its frames' random numbers are drawn from.
    notes: the warnings that are yet to be stored with a frame.
    """

    def __init__(self, node: PassNode, context: RunContext, memory: ProcessMemory) -> None:
        self._node, self._context, self._memory = node, context, memory
        self._recorder = ReadRecorder(node.inputs.root, context.folder.cache)
        self.seed = f"{context.take.seed} {node.seed}"
        self.dependency = FrameDependency()
        self.notes: list[str] = []

    @contextlib.contextmanager
    def setting_up(self) -> Iterator[None]:
        self._node.fingerprint.clear_memos()  # They may hold what an earlier set-up read.
        self._recorder.expect(self._node.fingerprint)
        with self.making(None):
            yield
            self.seed = next_seed()

    @contextlib.contextmanager
    def making(self, frame: int | None) -> Iterator[None]:
        """Run the code of a frame, or with None of the set-up."""
        node, memory = self._node, self._memory
        with self.naming_errors(frame):
            # Frames are read afresh for each one made, so a pass that alters what it read cannot affect its next frame.
            memory.recent.clear()
            if memory.last_run is not node:
                self._inherit_reads()
            memory.running.append(self.dependency)
            try:
                with (
                    self._context.notices.collecting(self.notes),
                    seeded(f"{self.seed} {frame}"),
                    recording(self._recorder),
                ):
                    yield
            finally:
                memory.running.pop()
            memory.inputs |= self._recorder.maybe_read | self._recorder.read
            node.inputs.add(self._recorder)
            self._recorder.clear()
            if frame and node not in memory.after_first and not node.unreadable:
                memory.after_first[node] = node.digests()[CODE]

    @contextlib.contextmanager
    def naming_errors(self, frame: int | None) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            where = f", frame {self._context.take.number(frame)}" if frame else ""
            error.add_note(f"In the pass '{self._node.name}'{where}.")
            raise

    def warn_of_passes_elsewhere(self) -> None:
        """After the last frame, name the passes that have not run here, and so miss what it has left in a global."""
        node, memory = self._node, self._memory
        if node in memory.after_first and node.digests()[CODE] != memory.after_first[node]:
            for other in memory.passes:
                is_elsewhere = not (other in memory.after_first or other.unreadable or other.frozen)
                if is_elsewhere and other.digests()[CODE] != other.keyed[CODE]:
                    self._context.notices.warn(_shared_global(node, other))

    def _inherit_reads(self) -> None:
        """Allow for what other passes have read and left in memory, which this one would get with no read."""
        node, memory = self._node, self._memory
        node.fingerprint.clear_memos()
        if memory.last_run and (digests := node.digests()) != node.keyed:
            self._recorder.maybe_read |= memory.inputs
            if not node.unreadable and digests[CODE] != memory.after_first.get(node, node.keyed[CODE]):
                self._warn_of_shared_globals()
        memory.last_run = node

    def _warn_of_shared_globals(self) -> None:
        for other, digest in self._memory.after_first.items():
            if other is not self._node and other.digests()[CODE] != digest:
                with self._context.notices.collecting(self.notes):
                    self._context.notices.warn(_shared_global(other, self._node))


def _shared_global(changer: PassNode, user: PassNode) -> str:
    return (
        f"'{changer.name}' changes a global from frame to frame, which '{user.name}' may use. It will not when "
        f"'{changer.name}' is cached or in another process, so pass such results on in its frames."
    )
