"""Executing several runs over one cache. Its frame locks make the passes that they share run once."""

import time
import uuid
from collections.abc import Mapping, Sequence
from concurrent.futures import FIRST_COMPLETED, wait
from pathlib import Path
from typing import Literal

from vitriol.shot.cache.pass_cache import PassCache
from vitriol.shot.output.folder import OutputFolder
from vitriol.shot.output.names import BOOKKEEPING, STAGING
from vitriol.shot.progress import Notices
from vitriol.shot.reading import Run, open_run
from vitriol.shot.runner import RunOptions, execute
from vitriol.shot.workers.pools import DESERTED, WorkerPool, failure_of
from vitriol.shot.workers.settings import RunSettings, Task

Stage = Literal["delivery", "run"]


class Batch:
    """Executes runs on a pool, if there is one, and here whatever that could not do.

    caches: every pass that they need, by which progress is told.
    failures: the error of each run that failed, by its label. The others go on.
    """

    def __init__(
        self, pool: WorkerPool | None, caches: Sequence[PassCache], folder: OutputFolder, notices: Notices
    ) -> None:
        self.failures: dict[str, Exception] = {}
        self._pool, self._caches, self._notices = pool, caches, notices
        self._leases = folder.path / BOOKKEEPING

    def run(self, variants: Mapping[str, RunSettings], stage: Stage) -> dict[str, Run]:
        """Return the runs that reached their delivery, or their end, by label."""
        portable = {label: settings for label, settings in variants.items() if settings.keys is not None}
        done = self._distribute(self._pool, portable, stage) if self._pool and portable else []
        runs, progress = {}, self._notices.progress
        for label, settings in variants.items():
            if label in done:
                runs[label] = open_run(settings.out or "")
                for warning in runs[label].report["warnings"]:
                    self._notices.warn(f"{label}: {warning}")
                continue
            progress.say(label)
            try:
                runs[label] = execute(settings, progress, RunOptions.unattended(stage, 1))
            except Exception as error:
                self._notices.warn(f"{label} failed, and is left out: {error}")
                self.failures[label] = error
        return runs

    def _distribute(self, pool: WorkerPool, variants: Mapping[str, RunSettings], stage: Stage) -> list[str]:
        """Execute each run on a worker, and return those that succeeded."""
        progress, began = self._notices.progress, time.perf_counter()
        outs = [Path(settings.out or "") for settings in variants.values() if stage == "run"]
        lengths = [cache.length for cache in self._caches]
        total = sum(lengths) + len(outs) * max(lengths, default=1)

        def made() -> int:
            frames = sum(min(len(cache.listed() - {0}), cache.length) for cache in self._caches)
            pictures = {(out, file.name) for out in outs for at in (out, out / STAGING) for file in _pictures_in(at)}
            return min(frames + len(pictures), total - 1)

        for stale in self._leases.glob("*.lease"):  # Workers of a wedge that was killed may still be at it.
            stale.unlink()
        (lease := self._leases / f"{uuid.uuid4().hex}.lease").touch()
        try:
            futures = {pool.submit(Task(settings, stage, lease=lease)): label for label, settings in variants.items()}
            busy, shown = set(futures), made()
            progress.begin("wedge", total, shown)
            while busy and not pool.is_deserted():
                busy = wait(busy, 0.5, FIRST_COMPLETED).not_done
                for _ in range(shown, shown := max(made(), shown)):
                    progress.advance("wedge")
        finally:
            lease.unlink(missing_ok=True)
        progress.end("wedge", time.perf_counter() - began)
        if busy:
            self._notices.warn(DESERTED)
            self._pool = None
        failures = {label: failure_of(future) for future, label in futures.items() if future not in busy}
        for label in filter(failures.get, failures):
            self._notices.warn(f"The worker for {label} failed, so it goes on here. {failures[label]}")
        return [label for label, failure in failures.items() if not failure]


def _pictures_in(folder: Path) -> list[Path]:
    try:
        return list((folder / "preview").glob("*.png"))
    except OSError:  # Its take has just been saved.
        return []
