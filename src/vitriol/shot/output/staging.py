"""The hidden folder in which a run builds its take. What an interrupted run left there is used by the next."""

import contextlib
import shutil
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from vitriol.shot.files import remove_empty_folders
from vitriol.shot.output.folder import OutputFolder
from vitriol.shot.output.journal import Journal, Record
from vitriol.shot.output.names import BOOKKEEPING, SCULPTED, STAGE, STAGING


class Staging(OutputFolder):
    """The take that a run is making for the folder `top`.

    files: where each of its files lies so far, and its record. Those of earlier takes are shared only once it is
        whole, so a run that changes nothing writes nothing.
    """

    def __init__(self, top: OutputFolder) -> None:
        super().__init__(top.path / STAGING, top.cache)
        self.files: dict[str, tuple[Path, Record]] = {}
        self._top = top

    def begin(self, earlier: Sequence[Journal]) -> None:
        self.earlier = earlier
        self.clear_scratch()
        self.journal.read().compact()

    def reuse(self, file: Path, record: Record) -> None:
        self.files[record["name"]] = file, record

    @contextlib.contextmanager
    def publishing(self, name: str, write: Callable[[Path], Any], stamp: str | None = None) -> Iterator[Record]:
        self._top.check_free([name])
        with super().publishing(name, write, stamp) as record:
            yield record
        self.files[name] = self.path / name, record

    def file(self, name: str) -> Path:
        return self.files[name][0]

    def size_of(self, *starts: str) -> int:
        """Return the bytes of the files whose names begin with any of `starts`."""
        return sum(record["size"] for name, (_, record) in self.files.items() if name.startswith(starts))

    def unsculpted_name(self, name: str) -> str:
        """Return `name`, or that file's in a folder below if a user's work stands there, which must not even move."""
        found, count = name, 0
        while self._top.journal.is_users_file(found):
            count += 1
            found = (Path(name).parent / f"unsculpted{count if count > 1 else ''}" / Path(name).name).as_posix()
        return found

    def keep_with_files(self, name: str, stamp: str) -> Mapping[str, Any] | None:
        """Do as `keep` does, for a file that is of use only with the "files" that its facts list."""
        if (facts := self.keep(name, stamp)) is None:
            return None
        if any(file.startswith(SCULPTED) and self._top.journal.is_users_file(file) for file in facts["files"]):
            return None
        found = [self.find(file, stamp) for file in facts["files"]]
        if None in found:
            return None
        for each in filter(None, found):
            self.reuse(*each)
        return facts

    def collect_files(self) -> None:
        """Hold the take's files, and none that an interrupted run with other settings left."""
        for file in [file for file in self.path.rglob("*") if not file.is_dir()]:
            name = file.relative_to(self.path).as_posix()
            if name not in self.files and not name.startswith(BOOKKEEPING):
                file.unlink()
                remove_empty_folders(self.path, name)
        for file, record in self.files.values():
            super().reuse(file, record)
        self.journal.rewrite([record for _, record in self.files.values()])
        self._scratch.rmdir()

    def merge_into(self, folder: Path) -> None:
        """Give a saved take the files that it lacks, with the stage last, and delete this folder."""
        take = OutputFolder(folder)
        take.journal.read()
        take.clear_scratch()
        for name in sorted(self.files, key=lambda name: name == STAGE):
            if not take.journal.intact(name):
                take.reuse(*self.files[name])
        shutil.rmtree(self.path, ignore_errors=True)
