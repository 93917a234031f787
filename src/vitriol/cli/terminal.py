"""Showing a run's progress: bars on a terminal, and plain lines in a log."""

import time
from collections.abc import Iterable
from pathlib import Path
from typing import Self

from rich import progress as bars

from vitriol.cli.printing import console, duration
from vitriol.core.text import counted, printable
from vitriol.shot.progress import Progress, StageCount

_LINE_EVERY = 5.0  # Seconds between lines in a log.


class _Count(StageCount):
    bar: bars.TaskID | None = None

    def time_left(self) -> str:
        return f"{duration(self.left())} left"


class Terminal(Progress):
    """The progress of one run. Each stage that is under way has a bar, or a part of each line in a log."""

    def __init__(self) -> None:
        self._console = console()
        self._bars: bars.Progress | None = None
        self._counts: dict[str, _Count] = {}
        self._printed_at = 0.0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self._close_bar()

    def say(self, text: str) -> None:
        self._console.print(text)

    def warn(self, text: str) -> None:
        self._console.print(f"Warning: {text}", style="yellow")

    def begin(self, stage: str, frames: int, cached: int) -> None:
        self._forget(stage)
        self._counts[stage] = count = _Count(frames, cached)
        self._printed_at = count.moved_at
        if cached == frames:
            return
        if not self._console.is_terminal or self._console.is_dumb_terminal:
            return self.say(f"{stage}: {cached}/{frames}" + (", resuming" if cached else ""))
        self._bars = self._bars or bars.Progress(
            bars.TextColumn("{task.description}", markup=False),
            bars.BarColumn(),
            bars.MofNCompleteColumn(),
            bars.TimeElapsedColumn(),
            bars.TextColumn("{task.fields[left]}"),
            console=self._console,
            transient=True,
            refresh_per_second=4,
        )
        count.bar = self._bars.add_task(printable(stage), total=frames, completed=cached, left="")
        self._bars.start()

    def advance(self, stage: str) -> None:
        (count := self._counts[stage]).advance()
        now, under_way = time.monotonic(), {name: n for name, n in self._counts.items() if n.done < n.frames}
        if self._bars and count.bar is not None:
            self._bars.update(count.bar, completed=count.done, left=count.time_left())
            for other in self._counts.values():
                if other.bar is not None and now - other.moved_at > _LINE_EVERY:  # It has been set aside.
                    self._bars.update(other.bar, left="")
        elif now - self._printed_at >= _LINE_EVERY and stage in under_way:
            moved = {name: each for name, each in under_way.items() if each.moved_at > self._printed_at}
            self._printed_at = now
            counts = "; ".join(f"{name}: {each.done}/{each.frames}" for name, each in moved.items())
            self.say(f"{counts}, {count.time_left()}" if len(moved) == 1 else counts)

    def end(self, stage: str, seconds: float) -> None:
        count = self._counts[stage]
        self._forget(stage)
        frames = counted(count.frames, "frame")
        if count.cached == count.frames:
            self.say(f"{stage}: {frames}, cached")
        else:
            self.say(f"{stage}: {frames} in {duration(seconds)}" + f" ({count.cached} cached)" * bool(count.cached))

    def list_files(self, heading: str, out: Path, names: Iterable[str]) -> None:
        shown = out.relative_to(Path.cwd()) if out.is_relative_to(Path.cwd()) else out
        self._console.print(heading, style="bold")
        for name in names:
            self.say(f"  {shown / name}")

    def _forget(self, stage: str) -> None:
        if (count := self._counts.pop(stage, None)) and self._bars and count.bar is not None:
            self._bars.remove_task(count.bar)
            if not self._bars.task_ids:
                self._close_bar()

    def _close_bar(self) -> None:
        if self._bars:
            self._bars.stop()
            self._bars = None
