"""Making a render or an export from one take, and keeping it with that take."""

import contextlib
import errno
import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from vitriol.formats.saving import DISK_FULL
from vitriol.shot.output.adopting import adopt
from vitriol.shot.output.folder import OutputFolder
from vitriol.shot.output.journal import Journal, Record, record_of
from vitriol.shot.output.names import BOOKKEEPING, PICTURES, REPORT, TAKES, is_take, top_of
from vitriol.shot.output.showing import prepare_to_show
from vitriol.shot.output.switching import switch
from vitriol.shot.output.takes import ATTACHED, SavedTake, attached, render_records
from vitriol.shot.reading import Run, open_delivery

_UNWRITABLE = (errno.EACCES, errno.EPERM, errno.EROFS, *DISK_FULL)
_NOT_OF_THE_STAGE = (*PICTURES, "keyframes/", REPORT)


class HeldTake:
    """A take that stays whole while it is read, whatever later runs do.

    out: the folder that the user named, which is the top level or the take's own.
    run: the take, to read from.
    """

    def __init__(self, out: Path, top: OutputFolder, take: SavedTake | None) -> None:
        self.out, self._top, self._take = out, top, take
        self.run = open_delivery(take.path if take else out)

    def place_for(self, path: Path) -> Path:
        """Return where to write what the user wants at `path`, which is in the take if that is in its folder."""
        return self._take.path / name if self._take and (name := self._name_of(path)) else path

    def check_free(self, paths: Iterable[Path]) -> None:
        if not is_take(self.out):
            self._top.check_free(filter(None, map(self._name_of, paths)))

    def render_folder(self, path: Path) -> OutputFolder:
        """Return the folder for a render at `path`. Other takes' frames of the same name are used if they are right."""
        if not (name := self._name_of(path)):
            return OutputFolder(path)
        folder = OutputFolder(self.place_for(path))
        # A long render's frames reach the top level one by one.
        folder.on_publish = lambda record: self._add([attached(name, record)])
        folder.earlier = [Journal(take.path / name).read() for take in reversed(self._top.takes.saved())]
        return folder

    def attach(self, path: Path) -> Path:
        """Count the file or render that was written for `path` as the take's, and return where the user finds it."""
        if not (name := self._name_of(path)) or not (place := self.place_for(path)).exists():
            return path
        records = render_records(name, place) if place.is_dir() else [record_of(name, place, ATTACHED)]
        return path if self._add(records) else place

    @contextlib.contextmanager
    def with_edits(self) -> Iterator[Run]:
        """Give the run whose stage is the one that the user sees.

        If they have edited that at the top level, it is read there, and runs are kept out meanwhile.
        """
        is_edited = self._is_edited()
        with self._top.locked() if is_edited else contextlib.nullcontext():
            yield open_delivery(self.out) if is_edited and self._take == self._top.takes.current() else self.run

    def _is_edited(self) -> bool:
        if self._take is None or is_take(self.out):
            return False
        names = (name for name in self._take.own_names if not name.startswith(_NOT_OF_THE_STAGE))
        with self._top.changing():
            return self._take == self._top.takes.current() and any(map(self._top.journal.is_users_file, names))

    def _add(self, records: list[Record]) -> bool:
        """Enter files in the take's journal, and show them at the top level if it is there. Return whether it is."""
        take, top = self._take, self._top
        assert take is not None
        with top.explaining_errors(), top.changing():
            take.journal.add([each for each in records if [each] != take.journal.records.get(each["name"], [])[-1:]])
            if is_current := take == top.takes.current():
                switch(top.path, prepare_to_show(top, take, {record["name"]: record for record in records}), ())
        return is_current

    def _name_of(self, path: Path) -> str | None:
        path = path.resolve()
        for folder in (self._take.path, self.out) if self._take else ():
            if folder.resolve() in path.parents:
                name = path.relative_to(folder.resolve())
                return None if name.parts[0] in (TAKES, BOOKKEEPING) else name.as_posix()
        return None


@contextlib.contextmanager
def held_take(run: Run | str | os.PathLike[str]) -> Iterator[HeldTake]:
    """Hold the take that a folder shows, or is. One that cannot be written in is read where it lies."""
    out = open_delivery(run).out
    top, take = OutputFolder(top_of(out)), None
    with contextlib.ExitStack() as stack:
        with top.explaining_errors():
            try:
                if (top.path / BOOKKEEPING).is_dir() and not is_take(top.path):
                    with top.changing():
                        if found := SavedTake(out.resolve()) if is_take(out) else adopt(top):
                            stack.enter_context(found.being_read())
                        take = found
            except OSError as error:
                if error.errno not in _UNWRITABLE:
                    raise
        yield HeldTake(out, top, take)
