"""A folder that Vitriol writes in: its locks, and files that appear whole."""

import contextlib
import errno
import os
import shutil
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from vitriol.core.compute.stopwatch import part
from vitriol.core.errors import VitriolError, VitriolWarning
from vitriol.formats.saving import DISK_FULL
from vitriol.shot.files import link_or_copy, read_json, write_json
from vitriol.shot.output.journal import Journal, Record, record_of
from vitriol.shot.output.locks import holding, take_lock
from vitriol.shot.output.names import BOOKKEEPING, FX, LOCK, SCENE, STAGE, TAKES, is_take
from vitriol.shot.output.switching import finish_switch
from vitriol.shot.output.takes import Takes

_LEAST_FREE = 8 << 20


class OutputFolder:
    """Publishes files by atomic rename, and never replaces or deletes what it did not write.

    earlier: other folders, whose files are shared if they were made from the same stamp.
    on_publish: hears of each file once it has appeared.
    """

    def __init__(self, path: Path, cache: Path | None = None) -> None:
        self.path = path
        self.cache = cache or path / "cache"
        self.journal = Journal(path)
        self.takes = Takes(path)
        self.earlier: Sequence[Journal] = ()
        self.on_publish: Callable[[Record], Any] = lambda record: None
        self._bookkeeping = path / BOOKKEEPING
        self._scratch = self._bookkeeping / "scratch"

    @contextlib.contextmanager
    def opened(self) -> Iterator[None]:
        """Hold the folder for one run."""
        if is_take(self.path):
            raise VitriolError(f"{self.path} is a saved take, which no run may change. Choose another --out.")
        with self.locked(), self.explaining_errors():
            self.cache.mkdir(parents=True, exist_ok=True)
            with self.changing():
                self.clear_scratch()
                if self.free_bytes() < _LEAST_FREE:
                    raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
                self.journal.compact()
            yield

    @contextlib.contextmanager
    def locked(self) -> Iterator[None]:
        """Keep other runs out. It needs no room on the disk."""
        try:
            self._bookkeeping.mkdir(parents=True, exist_ok=True)
            lock = (self.path / LOCK).open("ab")
        except OSError as error:
            raise VitriolError(f"Cannot write in {self.path}: {error.strerror}. Choose another --out.") from None
        with lock:
            if not take_lock(lock):
                raise VitriolError(f"Another run is using {self.path}. Wait for it, or choose another --out.")
            yield

    @contextlib.contextmanager
    def changing(self) -> Iterator[None]:
        """Have the folder's files and takes to oneself for a moment. Renders and exports add to them during a run."""
        with holding(self._bookkeeping / "change.lock"):
            finish_switch(self.path)
            self.journal.read()
            yield

    @contextlib.contextmanager
    def explaining_errors(self) -> Iterator[None]:
        """Turn a full disk, or a file of the run's that cannot be written, into a message."""
        try:
            yield
        except OSError as error:
            if error.errno in DISK_FULL:
                raise VitriolError(
                    f"There is no room to write in {self.path} ({error.strerror}). "
                    "Finished frames are kept: make room, and run the same command to go on."
                ) from None
            if error.filename and any(map(Path(str(error.filename)).is_relative_to, (self.path, self.cache))):
                raise VitriolError(f"Cannot write {error.filename}: {error.strerror}.") from None
            raise

    def clear_scratch(self) -> None:
        shutil.rmtree(self._scratch, ignore_errors=True)
        self._scratch.mkdir(parents=True, exist_ok=True)

    def free_bytes(self) -> int:
        return shutil.disk_usage(self.path).free

    def check_free(self, names: Iterable[str]) -> None:
        """Refuse to go on if a stranger's file stands where one of these will be written."""
        for name in names:
            path = self.path / name
            blocker = path.parent if path.parent.is_file() else path
            if os.path.lexists(blocker) and (name not in self.journal.records or blocker != path or path.is_dir()):
                raise VitriolError(f"{blocker} was not written by Vitriol. Move it, or choose another --out.")

    def check_spares(self, scene: Path) -> None:
        """Refuse to go on if a run here might replace or delete the user's `scene`."""
        top, written = self.path.resolve(), {STAGE, FX, SCENE, *Journal(self.path).read().records}
        for file in (scene.parent.resolve() / scene.name, scene.resolve()):
            name = file.relative_to(top).as_posix() if file.is_relative_to(top) else ""
            if name in written or name.startswith((f"{TAKES}/", f"{BOOKKEEPING}/")):
                raise VitriolError(f"A run in {self.path} would overwrite the scene, {scene}. Choose another --out.")

    def name_for_edited(self, name: str) -> str:
        """Return the name under which a file that the user edited makes way for a new one, and say so."""
        path, count = self.path / name, 1
        while os.path.lexists(aside := path.with_name(f"{path.stem}.edited{count}{path.suffix}")):
            count += 1
        warnings.warn(f"{path} has changed since it was written; kept as {aside.name}.", VitriolWarning, 2)
        return aside.relative_to(self.path).as_posix()

    def keep(self, name: str, stamp: str) -> Mapping[str, Any] | None:
        """If there is an intact file that was made from `stamp`, have it here and return its facts."""
        if found := self.find(name, stamp):
            self.reuse(*found)
        return found[1]["facts"] if found else None

    def find(self, name: str, stamp: str) -> tuple[Path, Record] | None:
        """Return an intact file whose stamp begins with `stamp`, from here or an earlier folder, and its record."""
        for journal in (self.journal, *self.earlier):
            if (record := journal.intact(name)) and str(record["stamp"]).startswith(stamp):
                return journal.folder / name, record
        return None

    def reuse(self, file: Path, record: Record) -> None:
        """Have a file that was written already under its record's name here."""
        if file != self.path / record["name"]:
            with self._draft(record["name"]) as draft:
                link_or_copy(file, draft)
                self._enter(record)
                draft.replace(self.path / record["name"])

    def publish(
        self, name: str, write: Callable[[Path], Any], stamp: str | None = None, afresh: bool = False
    ) -> Mapping[str, Any]:
        """Have `write` make a file, unless there is one that was made from `stamp` and it is not wanted `afresh`.

        `write` may return a dictionary of facts about the file, which is returned now and whenever the file is kept.
        """
        if stamp is not None and not afresh and (kept := self.keep(name, stamp)) is not None:
            return kept
        with self.publishing(name, write, stamp) as record:
            return record["facts"]

    @contextlib.contextmanager
    def publishing(self, name: str, write: Callable[[Path], Any], stamp: str | None = None) -> Iterator[Record]:
        """Have `write` make a file now, which appears when the block ends well."""
        with self._draft(name) as draft:
            with part(f"writing {draft.suffix}"):
                facts = write(draft)
                record = record_of(name, draft, stamp, facts)
            self._enter(record)
            yield record
            draft.replace(self.path / name)
        self.on_publish(record)

    def last_keys(self) -> dict[str, dict[str, str]]:
        """Return, for each pass, the parts of the key under which it last finished here."""
        stored = read_json(self._bookkeeping / "takes.json")
        return {name: parts for name, parts in stored.items() if isinstance(parts, dict)}

    def remember_key(self, name: str, parts: Mapping[str, str]) -> None:
        write_json(self._bookkeeping / "takes.json", self.last_keys() | {name: dict(parts)})

    @contextlib.contextmanager
    def _draft(self, name: str) -> Iterator[Path]:
        self.check_free([name])
        draft = self._scratch / Path(name).name
        try:
            yield draft
        finally:
            draft.unlink(missing_ok=True)

    def _enter(self, record: Record) -> None:
        path = self.path / record["name"]
        if self.journal.is_users_file(record["name"]):
            path.rename(self.path / self.name_for_edited(record["name"]))
        self.journal.add([record])
        path.parent.mkdir(parents=True, exist_ok=True)
