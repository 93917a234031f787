"""Seeing that a pass has all its frames, with workers where they can share them, and reporting on that."""

import time
from collections.abc import Iterable, Iterator
from typing import Any

from vitriol.core.text import and_more
from vitriol.shot.cache.prefix import EARLIER, SET_UP
from vitriol.shot.cache.reuse import Reused, other_entries
from vitriol.shot.context import RunContext
from vitriol.shot.graph import key_of
from vitriol.shot.pass_runner import PassRunner
from vitriol.shot.workers.scheduler import Scheduler
from vitriol.shot.workers.settings import Task


def complete(runner: PassRunner, scheduler: Scheduler, context: RunContext) -> None:
    """Make every frame that is not stored."""
    name, cache, began = runner.node.name, runner.cache, time.perf_counter()
    cache.refresh()
    runner.was_missing.update(cache.missing())
    _start(runner, context)
    missing = cache.missing()
    context.progress.begin(name, context.length, context.length - len(missing))
    _repeat_notes(runner, context)
    try:
        if missing:
            for _ in _making(runner, missing, scheduler, context):
                context.progress.advance(name)
            cache.refresh()
            for frame in cache.missing():  # Workers made them out of order, before the pass showed that it keeps state.
                runner.make(frame)
            if len(cache.set_ups()) > 1:
                runner.check_repeatable()
    finally:
        runner.stays_ready = False
        runner.release()
        runner.seconds += time.perf_counter() - began
    _repeat_notes(runner, context)
    context.progress.end(name, runner.seconds)


def make_first(runner: PassRunner, frames: int, context: RunContext) -> None:
    """Make the first frames ahead of the rest, and stay ready to go on."""
    began, runner.stays_ready = time.perf_counter(), True
    _start(runner, context)
    for frame in range(1, frames + 1):
        runner.make(frame)
    runner.seconds += time.perf_counter() - began


def pass_report(runner: PassRunner, context: RunContext) -> dict[str, Any]:
    """Return a pass's part of report.json."""
    frames = [
        {"frame": context.take.number(frame)}
        | {name: header.facts[name] for name in ("seconds", "substeps", "ledger", "operators")}
        for frame, header in runner.cache.headers.items()
    ]
    cached = not (runner.cache.made or runner.was_missing) and len(frames) == context.length
    return {"cached": cached, "seconds": runner.seconds, "key": runner.node.key, "frames": frames}


def _start(runner: PassRunner, context: RunContext) -> None:
    """Have a pass take over the frames before an edit, and say from which one it starts."""
    if runner.reused is not None or not (missing := runner.cache.missing()) or not other_entries(runner.cache):
        return
    runner.was_missing.update(missing)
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


def _repeat_notes(runner: PassRunner, context: RunContext) -> None:
    """Give the warnings of the frames that an earlier run or a worker made."""
    for note in runner.cache.notes():
        context.notices.warn(note)


def _making(runner: PassRunner, missing: list[int], scheduler: Scheduler, context: RunContext) -> Iterator[int]:
    name, began, free = runner.node.name, time.perf_counter(), context.folder.free_bytes()
    runner.cache.sweep()
    runner.prepare(missing[0])
    if runner.simulates or runner.cache.is_stateful:
        frames: Iterable[int] = filter(runner.make, missing)
    else:
        frames = scheduler.share(runner, missing, Task(scheduler.settings, "pass", name), time.perf_counter() - began)
    for count, frame in enumerate(frames, 1):
        before, free = free, context.folder.free_bytes()
        if count == 2 and (header := runner.cache.header(frame)):  # The first also stores arrays that never change.
            if (needed := min(before - free, header.size) * (len(missing) - count)) > free:
                context.notices.warn(
                    f"'{name}' needs about {needed / 1e9:.1f} GB more, and the disk has {free / 1e9:.1f} GB. "
                    "If it fills up, the run stops, and can be resumed."
                )
        yield frame
