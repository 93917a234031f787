"""The takes that an output folder has saved: their records and sizes, and approving, trimming and deleting them."""

import contextlib
import functools
import shutil
import time
import uuid
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from vitriol.core.errors import VitriolError
from vitriol.shot.files import file_statuses, read_json, remove_empty_folders, write_json
from vitriol.shot.output.journal import Journal, Record, record_of
from vitriol.shot.output.locks import holding, is_held
from vitriol.shot.output.names import (
    BOOKKEEPING,
    CURRENT,
    DELIVERED,
    DELIVERED_FILES,
    JOURNAL,
    MOVIE,
    RENDER_LOG,
    REPORT,
    SHEET,
    STAGE,
    TAKE,
    TAKES,
    is_take,
    top_of,
)

ATTACHED = "attached"
"""The stamp of a take's renders and exports in its journal."""
_LEFT_BY_A_DRAFT = {MOVIE, SHEET, REPORT}


class SavedTake:
    """One folder in takes/.

    facts: when it was `made`, its `take` and `parameters` as in its report, and whether it was `adopted` from a
        folder that had no takes.
    plan: what `open_run` reads.
    is_whole: whether it has its stage, which a trimmed draft has not.
    """

    def __init__(self, path: Path) -> None:
        self.path, self.number = path, int(path.name)
        self.facts, self.plan = read_json(path / TAKE), read_json(path / DELIVERED)
        self.made: float = self.facts.get("made", 0)
        self.is_whole, books = (path / STAGE).is_file(), path / BOOKKEEPING
        self._approved, self._trimmed, self._readers = books / "approved", books / "trimmed", books / "readers"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, SavedTake) and other.number == self.number

    @functools.cached_property
    def journal(self) -> Journal:
        return Journal(self.path).read()

    @property
    def own_names(self) -> set[str]:
        """The files that runs have given it, trimmed or not, which leaves out its renders and exports."""
        return {name for name, records in self.journal.records.items() if records[-1]["stamp"] != ATTACHED}

    @property
    def is_approved(self) -> bool:
        return self._approved.exists()

    @property
    def is_kept(self) -> bool:
        """Whether it stays whole, with its passes, after another take has replaced it."""
        return (
            self.is_approved or bool(self.facts.get("adopted")) or self.plan.get("take", {}).get("quality") == "final"
        )

    @property
    def is_being_read(self) -> bool:
        return any(map(is_held, self._readers.glob("*")))

    def approve(self) -> None:
        self._approved.touch()

    @contextlib.contextmanager
    def being_read(self) -> Iterator[None]:
        """Keep it from being trimmed or deleted."""
        self._readers.mkdir(exist_ok=True)
        lease = self._readers / uuid.uuid4().hex
        try:
            with holding(lease):
                yield
        finally:
            lease.unlink(missing_ok=True)

    def reopen(self) -> None:
        """Note that files are about to be added, which must be trimmed in their turn."""
        self._trimmed.unlink(missing_ok=True)

    def trim(self) -> None:
        """Leave only its movie, sheet, settings, renders and exports."""
        if not self._trimmed.exists():
            _delete(self.journal, self.own_names - _LEFT_BY_A_DRAFT)
            self._trimmed.touch()

    def delete(self) -> None:
        """Delete all that Vitriol wrote in it. Files that the user added or edited stay."""
        _delete(self.journal, [name for name in self.journal.records if not name.endswith(JOURNAL)])
        for books in sorted(self.path.rglob(BOOKKEEPING), key=lambda each: -len(each.parts)):
            if books.parent != self.path:  # A render that was killed is in no journal but its own.
                _delete(render := Journal(books.parent).read(), render.records)
            shutil.rmtree(books)
        for folder in (*sorted(self.path.rglob("*"), reverse=True), self.path):
            with contextlib.suppress(OSError):
                folder.rmdir()


class Takes:
    """The saved takes of the output folder `top`."""

    def __init__(self, top: Path) -> None:
        self._top = top

    def path_of(self, number: int) -> Path:
        return self._top / TAKES / f"{number:04d}"

    def next_number(self) -> int:
        return 1 + max((int(folder.name) for folder in self._numbered()), default=0)

    def add(self, draft: Path, number: int) -> SavedTake:
        """Move a whole take into its place."""
        self.path_of(number).parent.mkdir(exist_ok=True)
        return SavedTake(draft.rename(self.path_of(number)))

    def saved(self) -> list[SavedTake]:
        """Return them all, oldest first."""
        return sorted(map(SavedTake, filter(is_take, self._numbered())), key=lambda take: take.number)

    def current(self) -> SavedTake | None:
        """Return the take that the top level shows, if it is saved."""
        number = read_json(self._top / CURRENT).get("number")
        if not isinstance(number, int) or not is_take(self.path_of(number)):
            return None
        take = SavedTake(self.path_of(number))
        return take if take.plan.get("id") == read_json(self._top / DELIVERED).get("id") else None

    def superseded(self) -> list[SavedTake]:
        current = self.current()
        return [take for take in self.saved() if take != current]

    def old(self) -> list[SavedTake]:
        """Return the takes that pruning deletes: all but the current one and those that are approved."""
        return [take for take in self.superseded() if not take.is_approved]

    def _numbered(self) -> list[Path]:
        return [each for each in (self._top / TAKES).glob("*") if each.name.isdecimal()]


def take_folder(folder: Path, number: int | None = None) -> Path:
    """Return the folder of a run's take with this number. Without one, it is the take that `folder` is or shows."""
    if number is None:
        return current.path if not is_take(folder) and (current := Takes(folder).current()) else folder
    saved = {take.number: take.path for take in Takes(top_of(folder)).saved()}
    if number not in saved:
        raise VitriolError(f"{top_of(folder)} has no take {number!r}. It has {', '.join(map(str, saved)) or 'none'}.")
    return saved[number]


def write_facts(file: Path, number: int, report: Mapping[str, Any], made: float | None = None) -> None:
    """Write a take's record, with the settings in its report. `made` is the time of one that is adopted."""
    facts = {"number": number, "made": made or time.time(), "adopted": made is not None}
    facts |= {part: report.get(part, {}) for part in ("take", "parameters")}
    write_json(file, facts)


def attached(within: str, record: Record) -> Record:
    """Return the record of a render's file as its take has it, where the render's folder is named `within`."""
    return record | {"name": f"{within}/{record['name']}", "stamp": ATTACHED}


def render_records(name: str, folder: Path) -> list[Record]:
    """Return all the files of the render in `folder`, likewise."""
    records = list(Journal(folder).read().intact_files().values())
    records += [record_of(each, folder / each) for each in (JOURNAL, RENDER_LOG) if (folder / each).is_file()]
    return [attached(name, record) for record in records]


def size_of(takes: Iterable[SavedTake]) -> int:
    """Return the bytes that deleting some takes would free, which leaves out the files that they share with others."""
    sizes, links, folders = {}, dict[tuple[int, int], int](), [take.path for take in takes]
    folders += {top_of(folder) / "cache" / DELIVERED_FILES for folder in folders}  # Its links go with the last take's.
    for status in (status for folder in folders for status in file_statuses(folder)):
        key = status.st_dev, status.st_ino
        sizes[key], links[key] = status.st_size, links.get(key, status.st_nlink) - 1
    return sum(size for key, size in sizes.items() if links[key] <= 0)


def _delete(journal: Journal, names: Iterable[str]) -> None:
    """Delete files unless they were edited. The stage goes first, so that it never opens with frames missing."""
    for name in sorted(names, key=lambda name: name != STAGE):
        if journal.intact(name):
            (journal.folder / name).unlink()
            remove_empty_folders(journal.folder, name)
