"""Whether a run is going, told without taking any lock, since even a moment's hold could turn a run away."""

import contextlib
import math
import os
import sys
import time
from pathlib import Path
from typing import Literal

from vitriol.shot.output.names import LOCK
from vitriol.shot.reading import Run

State = Literal["Running", "Stopped", "Finished"]
_SILENCE = 10.0  # Seconds without a heartbeat, after which a run that holds no lock here has stopped.


class Activity:
    """Watches one run for signs of life."""

    def __init__(self, run: Run) -> None:
        self._run, self._heard_at = run, -math.inf
        self._beats: set[bytes] | None = self._heartbeats()

    def state(self) -> State:
        """Look again, which also brings the run's `report` up to date."""
        is_held = is_locked(self._run.out / LOCK)  # Before the report, which a run completes before it lets go.
        self._run.read_report()
        if self._run.report.get("complete"):
            return "Finished"
        if is_held:
            self._heard_at, self._beats = -math.inf, None
            return "Running"
        # A farm's tasks do not lock the folder, and another machine's lock may not show.
        beats = self._heartbeats()
        if self._beats is not None and beats - self._beats:
            self._heard_at = time.monotonic()
        self._beats = beats
        return "Running" if time.monotonic() - self._heard_at < _SILENCE else "Stopped"

    def _heartbeats(self) -> set[bytes]:
        found = set()
        for folder in self._run.pass_folders:
            for file in folder.glob("*.lock"):
                with contextlib.suppress(OSError):
                    found.add(file.read_bytes())
        return found


def is_locked(path: Path) -> bool:
    """Say whether any process holds a file's lock."""
    try:
        with path.open("rb", buffering=0) as file:
            if sys.platform == "win32":
                file.read(1)  # There a lock keeps readers out.
                return False
            os.lockf(file.fileno(), os.F_TEST, 0)  # It sees `flock` on macOS and over NFS, but not on Linux's disks.
            inode = os.fstat(file.fileno()).st_ino
    except (BlockingIOError, PermissionError):
        return os.access(path, os.R_OK)
    except OSError:
        return False
    with contextlib.suppress(OSError):
        # A long list is read in parts, and skips a row if an earlier one goes meanwhile.
        rows = (line.split() for _ in range(3) for line in Path("/proc/locks").read_text().splitlines())
        # The device is left out, since an overlay or a subvolume gives `stat` another.
        return any(row[1] == "FLOCK" and row[5].endswith(f":{inode}") for row in rows)
    return False
