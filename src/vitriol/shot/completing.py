"""A pass in the run's own process, which tells the user how it is getting on, whoever makes its frames."""

import contextlib
import time
from collections.abc import Iterator, Sequence
from typing import Any

from vitriol.core.text import and_more
from vitriol.shot.cache.prefix import EARLIER, SET_UP
from vitriol.shot.cache.reuse import Reused, other_entries
from vitriol.shot.context import RunContext
from vitriol.shot.graph import key_of
from vitriol.shot.pass_runner import PassRunner
from vitriol.shot.workers.stages import PassStage, Stage


class ReportedPass(PassStage):
    """Gives a pass's progress and warnings as its frames appear."""

    def __init__(self, runner: PassRunner, inputs: Sequence[Stage], context: RunContext) -> None:
        super().__init__(runner, inputs)
        self._context, self._name, self._has_begun = context, runner.node.name, False
        self._awaited: list[int] | None = None  # The frames yet to be reported, last first.
        self._free: list[int] = []  # The disk's room, after each of the first frames.

    def hold(self) -> None:
        if not self.is_done and other_entries(self.runner.cache):
            self.locks[None].take()
        else:
            self.open()  # Or the frames that a quick worker made would count as cached.

    def open(self) -> None:
        if self._awaited is None:
            cache = self.runner.cache
            cache.refresh()
            self.runner.was_missing.update(cache.missing())
            if self.runner.was_missing:
                cache.sweep()
            with self._timed():
                _reuse_earlier_take(self.runner, self._context)
            self._awaited = cache.missing()[::-1]
            if not any(cache.made):
                self.locks[None].release()

    def make(self, frame: int) -> bool:
        self._begin()
        with self._timed():
            return super().make(frame)

    def report(self) -> None:
        self.open()
        runner, awaited, progress = self.runner, self._awaited or [], self._context.progress
        while awaited and awaited[-1] <= self.made:
            self._begin()
            if header := runner.cache.header(frame := awaited.pop()):
                runner.seconds += 0 if frame in runner.cache.made else header.facts["seconds"]
                self._warn(header.facts["notes"])
                self._check_room(header.size, len(awaited))
            progress.advance(self._name)
        if self.is_done and not self.is_reported:
            self._begin()
            if runner.was_missing and len(runner.cache.set_ups()) > 1:
                with self._timed():
                    runner.check_repeatable()
                runner.release()
            self._warn(runner.cache.notes())
            progress.end(self._name, runner.seconds)
            self._context.folder.remember_key(self._name, runner.node.parts)
            self.is_reported = True

    def _begin(self) -> None:
        if not self._has_begun:
            self._has_begun = True
            self._context.progress.begin(self._name, self.length, self.length - len(self._awaited or ()))
            self._warn(self.runner.cache.notes())

    def _warn(self, notes: Sequence[str]) -> None:
        for note in notes:
            self._context.notices.warn(note)

    def _check_room(self, size: int, left: int) -> None:
        if len(self._free) < 2:  # The first frame also stores arrays that never change.
            self._free.append(free := self._context.folder.free_bytes())
            if (needed := min(self._free[0] - free, size) * left) > free:
                self._context.notices.warn(
                    f"'{self._name}' needs about {needed / 1e9:.1f} GB more, and the disk has {free / 1e9:.1f} GB. "
                    "If it fills up, the run stops, and can be resumed."
                )

    @contextlib.contextmanager
    def _timed(self) -> Iterator[None]:
        began = time.perf_counter()
        try:
            yield
        finally:
            self.runner.seconds += time.perf_counter() - began


def pass_report(runner: PassRunner, context: RunContext) -> dict[str, Any]:
    """Return a pass's part of report.json."""
    frames = [
        {"frame": context.take.number(frame)}
        | {name: header.facts[name] for name in ("seconds", "substeps", "ledger", "operators")}
        for frame, header in runner.cache.headers.items()
    ]
    cached = not (runner.cache.made or runner.was_missing) and len(frames) == context.length
    return {"cached": cached, "seconds": runner.seconds, "key": runner.node.key, "frames": frames}


def _reuse_earlier_take(runner: PassRunner, context: RunContext) -> None:
    """Have a pass take over the frames before an edit, and say from which one it starts."""
    if runner.reused is not None or not (missing := runner.cache.missing()) or not other_entries(runner.cache):
        return
    runner.prepare(missing[0])
    node, reused, missing = runner.node, runner.reused or Reused(), runner.cache.missing()
    last = context.folder.last_keys().get(node.name)
    parted, labels = reused.parted.get(key_of(last), (0, [])) if last else (0, [])
    if any(reused.frames) and not missing:
        context.notices.say(f"{node.name} reuses every frame of an earlier take.")
    elif any(reused.frames) or (runner.simulates and labels and SET_UP not in labels):
        labels = [label for label in labels if label != EARLIER and max(parted, 1) == missing[0]]
        changed = " and ".join(labels) if len(labels) <= 3 else and_more(labels)
        why = f", where a change in {changed} first counts" if labels and runner.simulates else ""
        context.notices.say(f"{node.name} starts from frame {context.take.number(missing[0])}{why}.")
