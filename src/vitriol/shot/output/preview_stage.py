"""The preview as a stage of a run: a frame behind its passes, and made into a movie as its pictures appear."""

import contextlib
import functools
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from vitriol.core.compute.stopwatch import part
from vitriol.formats.movie import read_picture, write_sheet, writing_movie
from vitriol.shot.output.names import MOVIE, SHEET
from vitriol.shot.output.previewing import DRAWING, Previewer
from vitriol.shot.output.showing import show_first_look
from vitriol.shot.output.shutters import frame_beside
from vitriol.shot.planning import Plan
from vitriol.shot.workers.stages import Stage

_ON_SHEET = 12
_EARLY = 8  # A shot with no first look of its own gets one after this part of its length.


class PreviewStage(Stage):
    """The pictures of some passes. That of the frame `first` is drawn, with all that it needs, before any other."""

    def __init__(self, previewer: Previewer, passes: Sequence[Stage], plan: Plan, first: int) -> None:
        super().__init__(("preview", DRAWING), plan.context.length, passes)
        self.previewer, self.locks, self._is_cold = previewer, previewer.store.locks, True
        self._plan = plan
        self._aim_at(first)

    @property
    def ready(self) -> int:
        ready = super().ready
        return ready if ready >= (self.length if self.previewer.needs_all else frame_beside(1, self.length)) else 0

    @property
    def is_urgent(self) -> bool:
        return self.made < self.first and not self.has(self.first)

    @property
    def wanted(self) -> int:
        return self.first if self.is_urgent else self.made + 1

    def has(self, frame: int) -> bool:
        return frame <= self.ready and self.previewer.has(frame)

    def make(self, frame: int) -> bool:
        self._is_cold = False
        return self.previewer.make(frame, wait=False)

    def warm_up(self) -> bool:
        was_cold, self._is_cold = self._is_cold, False
        if was_cold:
            self.previewer.warm_up()
        return was_cold

    def _aim_at(self, first: int) -> None:
        self.first, length = first, self.length
        for stage in self.inputs if first else ():
            stage.first = length if self.previewer.needs_all else max(first, frame_beside(first, length))
            stage.may_read_far = self._plan.delivery.first_look is None


class ReportedPreview(PreviewStage):
    """The preview in the run's own process, which puts each picture in the take.

    is_watched: someone is there to see a first look.
    facts: its part of report.json.
    """

    def __init__(self, previewer: Previewer, passes: Sequence[Stage], plan: Plan, is_watched: bool) -> None:
        super().__init__(previewer, passes, plan, _first_look(plan) if is_watched else 0)
        self._context, self._is_watched, self._has_begun, self._is_cold = plan.context, is_watched, False, False
        self.facts: dict[str, Any] = {"cached": True, "seconds": 0.0}
        self._files: list[Path] = []
        self._cached: set[int] = set()
        self._movie: _Encoder | None = None
        self._is_look_due, self._is_open = bool(self.first), False
        previewer.store.sweep()

    def look_early(self) -> None:
        is_late = self._has_begun or all(each.is_done for each in self.inputs)
        if self._is_watched and not (self.first or is_late) and (frame := self.length // _EARLY) > 1:
            self._aim_at(frame)
            self._is_look_due = True

    def hold(self) -> None:
        if not any(each.locks[None].is_ours for each in self.inputs):  # Or reused frames may yet bring pictures.
            self.open()

    def open(self) -> None:
        if not (self._has_begun or self._is_open):  # Later, the workers' pictures would count as cached.
            self._is_open = True
            self._cached = {frame for frame in range(1, self.ready + 1) if self.has(frame)}

    def make(self, frame: int) -> bool:
        self._begin()
        return super().make(frame)

    def report(self) -> None:
        context, began = self._context, time.perf_counter()
        if not self.is_urgent:
            self.show_first()
        for frame in range(len(self._files) + 1, self.made + 1):
            self._begin()
            self._files.append(context.staging.file(self.previewer.show(frame)))
            if frame not in self._cached:
                self.facts["seconds"] += self.previewer.seconds(frame)
                self.facts["cached"] = False
                self._movie = self._movie or _Encoder(self._plan)
                context.progress.advance("preview")
        if self._movie:
            self._movie.catch_up(self._files)
        if self.is_done:
            self._publish_movie()
            self.close()
        self.facts["seconds"] += time.perf_counter() - began
        if self.is_done:
            context.progress.end("preview", self.facts["seconds"])
            self.is_reported = True

    def show_first(self) -> None:
        """Tell the user of the first look, once."""
        if self._is_look_due:
            context, self._is_look_due = self._context, False
            self._begin()
            picture = show_first_look(context.folder, context.staging, self.previewer.show(self.first))
            context.notices.say(f"The first picture is {picture}.")

    def close(self) -> None:
        if self._movie:
            self._movie.discard()

    def _begin(self) -> None:
        if not self._has_begun:
            self._has_begun = True
            self._context.progress.begin("preview", self.length, len(self._cached))

    def _publish_movie(self) -> None:
        staging, take, stamp = self._context.staging, self._context.take, self.previewer.movie_stamp()

        def write(file: Path) -> None:
            self._movie = self._movie or _Encoder(self._plan)
            self._movie.catch_up(self._files)
            self._movie.save(file)

        staging.publish(MOVIE, write, stamp)
        chosen = np.linspace(1, self.length, min(_ON_SHEET, self.length)).round().astype(int).tolist()
        shown = {f"frame {take.number(n)}   {n * take.frame_duration:.2f} s": self._files[n - 1] for n in chosen}
        staging.publish(SHEET, functools.partial(_write_sheet, shown, self._plan.name), stamp)


class FirstLook(Stage):
    """Just the first look of a preview whose other pictures must wait."""

    is_shared = False

    def __init__(self, preview: ReportedPreview) -> None:
        super().__init__(preview.place, 1, ())
        self._preview, self.locks, self.first = preview, preview.locks, 1
        self.is_reported = not preview.first

    @property
    def ready(self) -> int:
        return int(self._preview.first <= self._preview.ready)

    def has(self, frame: int) -> bool:
        return self.is_reported

    def make(self, frame: int) -> bool:
        self._preview.show_first()
        self.is_reported = True
        return True


def _first_look(plan: Plan) -> int:
    """Return the frame to show early, so that a wrong aim or framing costs seconds and not the whole wait, or 0."""
    delivery, context = plan.delivery, plan.context
    if delivery.first_look is None:
        return 0
    frame = max(round(delivery.first_look / 24 / context.take.frame_duration), 1)
    if frame >= context.length or not any(runner.cache.missing() for runner in plan.runners.values()):
        return 0
    context.notices.say(f"Making frame {context.take.number(frame)} for a first look.")
    return frame


def _write_sheet(files: dict[str, Path], title: str, to: Path) -> None:
    write_sheet(to, {label: read_picture(file) for label, file in files.items()}, title)


class _Encoder:
    """Writes a movie from pictures as they come. In a thread, it could deadlock with USD as both load libraries."""

    def __init__(self, plan: Plan) -> None:
        self._draft, self._given, self._open = plan.context.staging.path / f".{MOVIE}", 0, contextlib.ExitStack()
        self._add = self._open.enter_context(writing_movie(self._draft, plan.context.take.fps, plan.finisher.display))

    def catch_up(self, files: Sequence[Path]) -> None:
        """Be given all the pictures so far."""
        with part("writing .mp4"):
            for file in files[self._given :]:
                self._add(read_picture(file))
                self._given += 1

    def save(self, file: Path) -> None:
        self._open.close()
        self._draft.replace(file)

    def discard(self) -> None:
        with contextlib.suppress(Exception):  # It may be why the run is stopping.
            self._open.close()
        self._draft.unlink(missing_ok=True)
