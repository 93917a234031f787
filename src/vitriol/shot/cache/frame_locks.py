"""Keeping processes that share a cache from making the same frame.

A lock only saves work: a frame appears whole, and is the same whoever makes it. So one can be taken from a holder that
has gone silent, as a host does that has lost its network. If that comes back, it has at worst made a frame twice.
"""

import contextlib
import errno
import functools
import os
import sys
import threading
import time
import uuid
from collections.abc import Callable, Iterator
from pathlib import Path

from vitriol.core.compute.stopwatch import part

WAITING = "waiting for other processes"
SILENCE = 60.0
"""The seconds without a heartbeat after which a lock is taken from its holder."""
_HEARTBEAT = 1.0
_LONGEST_GLANCE = 5.0  # Seconds. A watcher that was itself suspended has seen no silence.
_POLL = 0.02
_PATIENCE = 3.0  # Seconds of waiting, after which a process gives up the locks that it is not using.
_held: dict["FileLock", int] = {}  # Each with its open file.
_changing = threading.Lock()


class FileLock:
    """A file that exists while a process holds it, and in which that writes a heartbeat.

    The system's lock on it tells at once of a holder that was killed. On a disk without locks, only silence does.
    in_use: its holder is at work under it, and is not just keeping it for later.
    """

    def __init__(self, path: Path) -> None:
        self.path, self.in_use = path, False
        self._heard, self._heard_at, self._silence = b"", 0.0, 0.0

    @property
    def is_ours(self) -> bool:
        """Whether this process took it, and has not lost it."""
        with contextlib.suppress(OSError):
            return self in _held and os.path.samestat(os.fstat(_held[self]), self.path.stat())
        return False

    def take(self) -> bool:
        """Hold it until `release`. Return False if another process does."""
        if self.is_ours:
            return True
        self.release()
        if self._is_alive(clear=True):
            return False
        self.path.parent.mkdir(parents=True, exist_ok=True)
        try:
            file = os.open(self.path, os.O_RDWR | os.O_CREAT | os.O_EXCL, 0o666)
        except FileExistsError:
            return False
        _start_heartbeat()
        with _changing:
            _held[self] = file
        if _flock(file, shared=False) is False or not self.is_ours:  # Another found it unlocked, and is clearing it.
            self._close()
            return False
        _beat(file)
        return True

    def clear(self) -> None:
        """Delete its file, if that has no holder."""
        if not self.is_ours:
            self._is_alive(clear=True)

    def is_taken(self) -> bool:
        """Say whether another process holds it, and has been heard from."""
        return not self.is_ours and self._is_alive(clear=False)

    def release(self) -> None:
        if self.is_ours:
            if sys.platform == "win32":  # It cannot delete an open file.
                self._close()
            with contextlib.suppress(OSError):
                self.path.unlink()
        self._close()

    def _close(self) -> None:
        with _changing:
            if self in _held:
                os.close(_held.pop(self))

    def _is_alive(self, clear: bool) -> bool:
        """Say whether it has a holder that lives. With `clear`, delete the file of one that does not."""
        try:
            if sys.platform == "win32":  # There, that fails as long as the holder lives.
                with contextlib.suppress(PermissionError):
                    self.path.unlink()
            with self.path.open("rb") as file:
                if not (is_free := _flock(file.fileno(), shared=True)) and not self._is_silent(file.read()):
                    return True
                # Of two that cleared it at once, the slower would delete the file that the other had made since.
                if clear and is_free and _flock(file.fileno(), shared=False) is False:
                    return True
                if clear and os.path.samestat(os.fstat(file.fileno()), self.path.stat()):
                    self.path.unlink()
        except OSError as error:  # It may just have been released, which each system says in its own way.
            if error.errno not in (errno.ENOENT, errno.ESTALE) and sys.platform != "win32":
                raise
        return False

    def _is_silent(self, beat: bytes) -> bool:
        """Silence is timed by the watcher, since two hosts' clocks may differ."""
        now, is_same = time.monotonic(), bool(self._heard_at) and beat == self._heard
        self._silence = self._silence + min(now - self._heard_at, _LONGEST_GLANCE) if is_same else 0.0
        self._heard, self._heard_at = beat, now
        return self._silence > SILENCE


class FrameLocks(dict[int | str | None, FileLock]):
    """The locks of one entry, by frame. That of None is for frames that must be made in order, by one process."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def __missing__(self, frame: int | str | None) -> FileLock:
        return self.setdefault(frame, FileLock(self._folder / f"{'all' if frame is None else frame}.lock"))

    @contextlib.contextmanager
    def held(self, frame: int | None, wait: bool = True) -> Iterator[bool]:
        """Work under a lock. Yield False if another process has it and `wait` is off. That of None is then kept."""
        lock, was_in_use = self[frame], self[frame].in_use
        if wait:
            wait_until(lock.take)
        lock.in_use = wait or lock.take()
        try:
            yield lock.in_use
        finally:
            lock.in_use = was_in_use
            if frame is not None and not was_in_use:
                lock.release()

    def is_busy(self) -> bool:
        """Say whether another process holds any."""
        return any(lock.is_taken() for lock in self._on_disk())

    def clear_abandoned(self) -> None:
        """Delete the files of those whose holders have ended."""
        for lock in self._on_disk():
            with contextlib.suppress(OSError):  # They keep nobody out.
                lock.clear()

    def release(self) -> None:
        for lock in self.values():
            lock.release()

    def _on_disk(self) -> list[FileLock]:
        known = {lock.path: lock for lock in self.values()}
        return [known.get(path, FileLock(path)) for path in self._folder.glob("*.lock")]


def wait_until(happened: Callable[[], bool]) -> None:
    """Wait for other processes. They may be waiting too, for what this one has only set aside."""
    began = time.monotonic()
    while not happened():
        if time.monotonic() - began > _PATIENCE:
            for lock in [lock for lock in _held if not lock.in_use]:
                lock.release()
        pause()


def pause() -> None:
    """Give other processes a moment."""
    with part(WAITING):
        time.sleep(_POLL)


def _flock(file: int, shared: bool) -> bool | None:
    """Try for the system's lock on a file. Return None where there are none."""
    if sys.platform == "win32":
        return None
    import fcntl

    try:
        fcntl.flock(file, (fcntl.LOCK_SH if shared else fcntl.LOCK_EX) | fcntl.LOCK_NB)
    except OSError as error:
        return False if isinstance(error, BlockingIOError | PermissionError) else None
    return True


def _beat(file: int) -> None:
    with contextlib.suppress(OSError):  # A full disk is reported by whoever stores a frame.
        os.lseek(file, 0, os.SEEK_SET)
        os.write(file, uuid.uuid4().bytes)


@functools.cache
def _start_heartbeat() -> None:
    def beat() -> None:
        while True:
            time.sleep(_HEARTBEAT)
            with _changing:
                files = [os.dup(file) for file in _held.values()]
            for file in files:
                _beat(file)
                with contextlib.suppress(OSError):
                    os.close(file)  # Closing any handle makes a network disk send what was written.

    threading.Thread(target=beat, name="heartbeat", daemon=True).start()
