"""How a run tells its user what it is doing."""

import contextlib
import time
import warnings
from collections.abc import Iterator
from itertools import pairwise
from typing import Any

from vitriol.core.errors import Assumption, VitriolWarning
from vitriol.core.text import printable

_PACE_FRAMES = 8
_AT_ONCE = 0.005  # Seconds.


class Progress:
    """Hears from a run. This one prints lines and warnings; a subclass can show the stages too.

    A stage is a pass, "delivery", "fx.usda" or "preview". With workers, several are under way at once.
    """

    def say(self, text: str) -> None:
        print(printable(text))

    def warn(self, text: str) -> None:
        print(f"Warning: {printable(text)}")

    def begin(self, stage: str, frames: int, cached: int) -> None:
        """A stage starts, with `cached` of its frames already made."""

    def advance(self, stage: str) -> None:
        """One more frame is made and stored."""

    def end(self, stage: str, seconds: float) -> None:
        """A stage is complete."""


class Silence(Progress):
    """Hears a worker, whose warnings reach the user through the frames that it stores."""

    def say(self, text: str) -> None:
        pass

    def warn(self, text: str) -> None:
        pass


class StageCount:
    """How far a stage has got, and at what pace."""

    def __init__(self, frames: int, cached: int) -> None:
        self.frames, self.cached, self.done = frames, cached, cached
        self._marks = [(time.monotonic(), cached)]

    @property
    def moved_at(self) -> float:
        return self._marks[-1][0]

    def advance(self) -> None:
        now, self.done = time.monotonic(), self.done + 1
        if len(self._marks) > 1 and now - self.moved_at < _AT_ONCE:  # Workers' frames are noticed several at a time.
            now = self._marks.pop()[0]
        self._marks = [*self._marks[-_PACE_FRAMES:], (now, self.done)]

    def left(self) -> float:
        """Return the seconds that the rest should take. It must have advanced."""
        steps = sorted((later[0] - earlier[0], later[1] - earlier[1]) for earlier, later in pairwise(self._marks))
        # The slowest step is left out, since kernels compile on the first frame and when a new operator begins.
        seconds, frames = map(sum, zip(*(steps[:-1] or steps), strict=True))
        return seconds / frames * (self.frames - self.done)


class Notices:
    """Passes each warning of a run on once, and keeps what was said for the report."""

    def __init__(self, progress: Progress) -> None:
        self.progress = progress
        self.lines: list[str] = []
        self.warnings: list[str] = []
        self._collectors: list[list[str]] = []

    def say(self, text: str) -> None:
        self.lines.append(str(text))
        self.progress.say(str(text))

    def warn(self, text: str) -> None:
        if self._collectors and text not in self._collectors[-1]:
            self._collectors[-1].append(text)
        if text not in self.warnings:
            self.warnings.append(text)
            self.progress.warn(text)

    @contextlib.contextmanager
    def collecting(self, into: list[str]) -> Iterator[None]:
        """Also put the warnings given within in a list, so that a cached frame can give them again."""
        self._collectors.append(into)
        try:
            yield
        finally:
            self._collectors.pop()

    @contextlib.contextmanager
    def catching(self) -> Iterator[None]:
        """Turn each `VitriolWarning` raised within into a notice."""
        with warnings.catch_warnings():
            show_other = warnings.showwarning

            def show(message: Warning | str, category: type[Warning], *place: Any, **more: Any) -> None:
                if issubclass(category, VitriolWarning):
                    self.warn(str(message))
                elif issubclass(category, Assumption):
                    if str(message) not in self.lines:
                        self.say(str(message))
                else:
                    show_other(message, category, *place, **more)

            warnings.simplefilter("always", VitriolWarning)
            warnings.simplefilter("always", Assumption)
            warnings.showwarning = show
            yield
