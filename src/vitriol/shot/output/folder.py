"""A run's output folder: its lock, and the record of which files in it are the run's own."""

import contextlib
import errno
import json
import os
import shutil
import sys
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import IO, Any

from vitriol.core.compute.stopwatch import part
from vitriol.core.errors import VitriolError, VitriolWarning
from vitriol.formats.saving import NO_ROOM
from vitriol.shot.cache.store import file_crc, write_atomically

BOOKKEEPING = ".vitriol"
_LEAST_FREE = 8 << 20


class OutputFolder:
    """Publishes files by atomic rename, and never replaces or deletes what it did not write.

    Each file is entered in a journal before it appears, so a kill cannot leave one that looks like a stranger's.
    The journal is outside `cache/`, which users may delete.
    """

    def __init__(self, path: Path, cache: Path | None = None) -> None:
        self.path = path
        self.cache = cache or path / "cache"
        self._books = path / BOOKKEEPING
        self._journal = self._books / "written.jsonl"
        self._scratch = self._books / "scratch"
        self._written: dict[str, list[dict[str, Any]]] = {}
        self._current: set[str] = set()

    @contextlib.contextmanager
    def opened(self) -> Iterator[None]:
        """Hold the folder for one run."""
        with self.locked(), self.explaining_errors():
            shutil.rmtree(self._scratch, ignore_errors=True)
            self._scratch.mkdir(exist_ok=True)
            if self.free_bytes() < _LEAST_FREE:
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
            self._read_journal()
            yield

    @contextlib.contextmanager
    def locked(self) -> Iterator[None]:
        """Keep other runs out. It needs no room on the disk."""
        try:
            self._books.mkdir(parents=True, exist_ok=True)
            self.cache.mkdir(parents=True, exist_ok=True)
            lock = (self._books / "lock").open("ab")
        except OSError as error:
            raise VitriolError(f"Cannot write in {self.path}: {error.strerror}. Choose another --out.") from None
        with lock:
            if not _take_lock(lock):
                raise VitriolError(f"Another run is using {self.path}. Wait for it, or choose another --out.")
            yield

    @contextlib.contextmanager
    def explaining_errors(self) -> Iterator[None]:
        """Turn a full disk, or a file of the run's that cannot be written, into a message."""
        try:
            yield
        except OSError as error:
            if error.errno in NO_ROOM:
                raise VitriolError(
                    f"There is no room to write in {self.path} ({error.strerror}). "
                    "Finished frames are kept: make room, and run the same command to go on."
                ) from None
            if error.filename and any(map(Path(str(error.filename)).is_relative_to, (self.path, self.cache))):
                raise VitriolError(f"Cannot write {error.filename}: {error.strerror}.") from None
            raise

    def free_bytes(self) -> int:
        return shutil.disk_usage(self.path).free

    def size_of(self, *starts: str) -> int:
        """Return the bytes of this run's files whose names begin with any of `starts`."""
        return sum(self._written[name][-1]["size"] for name in self._current if name.startswith(starts))

    def check_free(self, names: Iterable[str]) -> None:
        """Refuse to go on if a stranger's file stands where one of these will be written."""
        for name in names:
            path = self.path / name
            blocker = path.parent if path.parent.is_file() else path
            if os.path.lexists(blocker) and (name not in self._written or blocker != path or path.is_dir()):
                raise VitriolError(f"{blocker} was not written by Vitriol. Move it, or choose another --out.")

    def clear_of_users(self, name: str) -> str:
        """Return `name`, or that file's in a folder below if a user's work stands there, which must not even move."""
        found, count = name, 0
        while os.path.lexists(self.path / found) and not self._intact(found):
            count += 1
            found = (Path(name).parent / f"unsculpted{count if count > 1 else ''}" / Path(name).name).as_posix()
        return found

    def keep(self, name: str, stamp: str) -> Mapping[str, Any] | None:
        """If a file is intact and was made from `stamp`, count it as this run's and return its facts."""
        record = self._intact(name)
        if record is None or record["stamp"] != stamp:
            return None
        self._current.add(name)
        return record["facts"]

    def keep_with_files(self, name: str, stamp: str) -> Mapping[str, Any] | None:
        """Do as `keep` does, for a file that is of use only with the "files" that its facts list."""
        facts = self.keep(name, stamp)
        return None if facts is None or any(self.keep(file, stamp) is None for file in facts["files"]) else facts

    def keep_any(self, name: str, start: str) -> None:
        """Count a file as this run's if it is intact and its stamp begins with `start`."""
        if (record := self._intact(name)) and str(record["stamp"]).startswith(start):
            self._current.add(name)

    def publish(
        self, name: str, write: Callable[[Path], Any], stamp: str | None = None, afresh: bool = False
    ) -> Mapping[str, Any]:
        """Have `write` make a file, unless the one there was made from `stamp` and it is not wanted `afresh`.

        `write` may return a dictionary of facts about the file, which is returned now and whenever the file is kept.
        """
        if stamp is not None and not afresh and (kept := self.keep(name, stamp)) is not None:
            return kept
        self.check_free([name])
        path, draft = self.path / name, self._scratch / Path(name).name
        try:
            with part(f"writing {path.suffix}"):
                facts = write(draft)
                status = draft.stat()
                record = {"name": name, "size": status.st_size, "modified": status.st_mtime_ns, "crc": file_crc(draft)}
            record |= {"stamp": stamp, "facts": facts if isinstance(facts, dict) else {}}
            self._set_aside_if_edited(name)
            with self._journal.open("a", encoding="ascii") as journal:
                journal.write("\n" + json.dumps(record))  # A full disk may have cut the last line short.
            self._written.setdefault(name, []).append(record)
            path.parent.mkdir(exist_ok=True)
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)
        self._current.add(name)
        return self._written[name][-1]["facts"]

    def remove_stale(self) -> None:
        """Delete the files of earlier runs that this one neither wrote nor kept, unless they were edited."""
        for name in self._written.keys() - self._current:
            if self._intact(name):
                (self.path / name).unlink()
                if (self.path / name).parent != self.path:
                    with contextlib.suppress(OSError):
                        (self.path / name).parent.rmdir()
            del self._written[name]
        self._written = {name: [self._intact(name) or records[-1]] for name, records in self._written.items()}
        self._write_journal()

    def last_takes(self) -> dict[str, dict[str, str]]:
        """Return, for each pass, the parts of the key under which it last finished here."""
        try:
            return {name: dict(parts) for name, parts in json.loads((self._books / "takes.json").read_bytes()).items()}
        except (OSError, ValueError, TypeError, AttributeError):
            return {}

    def remember_take(self, name: str, parts: Mapping[str, str]) -> None:
        write_atomically(self._books / "takes.json", [json.dumps({**self.last_takes(), name: parts}).encode()])

    def _intact(self, name: str) -> dict[str, Any] | None:
        path = self.path / name
        if not path.is_file():
            return None
        status = path.stat()
        records = [record for record in reversed(self._written.get(name, [])) if record["size"] == status.st_size]
        if not records or records[0]["modified"] == status.st_mtime_ns:
            return next(iter(records), None)
        crc = file_crc(path)  # Copying a folder changes its times.
        return next((record for record in records if record["crc"] == crc), None)

    def _set_aside_if_edited(self, name: str) -> None:
        path = self.path / name
        if path.exists() and not self._intact(name):
            count = 1
            while os.path.lexists(aside := path.with_name(f"{path.stem}.edited{count}{path.suffix}")):
                count += 1
            path.rename(aside)
            warnings.warn(f"{path} has changed since it was written; kept as {aside.name}.", VitriolWarning, 2)

    def _read_journal(self) -> None:
        fields = {"name", "size", "modified", "crc", "stamp", "facts"}
        for line in self._journal.read_bytes().splitlines() if self._journal.exists() else ():
            with contextlib.suppress(ValueError, TypeError, KeyError):  # A kill can cut the last line short.
                record = json.loads(line)
                name = Path(record["name"])
                if record.keys() == fields and not name.anchor and ".." not in name.parts:
                    self._written.setdefault(record["name"], []).append(record)
        # A file that the user deleted is no longer ours, whatever takes its name later.
        self._written = {name: records for name, records in self._written.items() if (self.path / name).exists()}
        self._write_journal()

    def _write_journal(self) -> None:
        records = (record for records in self._written.values() for record in records)
        write_atomically(self._journal, (json.dumps(record).encode() + b"\n" for record in records))


def _take_lock(file: IO[bytes]) -> bool:
    """Lock a file until it is closed, which the system does for a process that is killed."""
    try:
        if sys.platform == "win32":
            import msvcrt

            msvcrt.locking(file.fileno(), msvcrt.LK_NBLCK, 1)
        else:
            import fcntl

            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except (BlockingIOError, PermissionError):
        return False
    except OSError:
        warnings.warn("This disk has no locks; take care that no other run uses the same folder.", VitriolWarning, 2)
    return True
