"""The record of which files in a folder Vitriol wrote, and from what."""

import contextlib
import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from vitriol.shot.files import file_crc, stays_inside, write_atomically
from vitriol.shot.output.names import JOURNAL

Record = dict[str, Any]
_FIELDS = {"name", "size", "modified", "crc", "stamp", "facts"}


def record_of(name: str, file: Path, stamp: str | None = None, facts: Any = None) -> Record:
    status = file.stat()
    record = {"name": name, "size": status.st_size, "modified": status.st_mtime_ns, "crc": file_crc(file)}
    return record | {"stamp": stamp, "facts": facts if isinstance(facts, dict) else {}}


class Journal:
    """A folder's records by file name, oldest first.

    Each file is entered before it appears, so a kill cannot leave one that looks like a stranger's.
    """

    def __init__(self, folder: Path) -> None:
        self.folder, self._file = folder, folder / JOURNAL
        self.records: dict[str, list[Record]] = {}

    def read(self) -> "Journal":
        self.records = {}
        for line in self._file.read_bytes().splitlines() if self._file.exists() else ():
            with contextlib.suppress(ValueError, TypeError, KeyError):  # A kill can cut the last line short.
                record = json.loads(line)
                if record.keys() == _FIELDS and stays_inside(record["name"]):
                    self.records.setdefault(record["name"], []).append(record)
        return self

    def add(self, records: Iterable[Record]) -> None:
        with self._file.open("a", encoding="ascii") as journal:
            for record in records:
                journal.write("\n" + json.dumps(record))  # A full disk may have cut the last line short.
                self.records.setdefault(record["name"], []).append(record)

    def rewrite(self, records: Iterable[Record]) -> None:
        self.records = {record["name"]: [record] for record in records}
        write_atomically(self._file, (json.dumps(each).encode() + b"\n" for (each,) in self.records.values()))

    def compact(self) -> None:
        """Keep one record a file. A file that the user deleted is no longer ours, whatever takes its name later."""
        present = [name for name in self.records if (self.folder / name).exists()]
        self.rewrite([self.intact(name) or self.records[name][-1] for name in present])

    def intact(self, name: str) -> Record | None:
        """Return a file's record, if the file is as it was written."""
        path = self.folder / name
        if name not in self.records or not path.is_file():
            return None
        status = path.stat()
        records = [record for record in reversed(self.records[name]) if record["size"] == status.st_size]
        if not records or records[0]["modified"] == status.st_mtime_ns:
            return next(iter(records), None)
        crc = file_crc(path)  # Copying a folder changes its times.
        if found := next((record for record in records if record["crc"] == crc), None):
            found["modified"] = status.st_mtime_ns
        return found

    def intact_files(self) -> dict[str, Record]:
        return {name: record for name in self.records if (record := self.intact(name))}

    def is_users_file(self, name: str) -> bool:
        """Say whether a file that the user made or edited stands under a name."""
        path = self.folder / name
        return (path.exists() or path.is_symlink()) and not self.intact(name)
