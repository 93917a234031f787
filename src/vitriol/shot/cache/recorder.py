"""What a pass's set-up, or one of its frames, has read and written."""

import importlib
import importlib.util
import os
import sys
import threading
from pathlib import Path
from typing import Any

from vitriol.formats.usd_paths import real_path
from vitriol.shot.cache.fingerprint import Fingerprint
from vitriol.shot.cache.inputs import Input, Kind, present_value
from vitriol.shot.cache.provenance import is_installed

_SYSTEM = ("/proc/", "/sys/", "/dev/")
# Libraries whose every read the hooks see.
_HOOKED = {*sys.stdlib_module_names, "vitriol", "numpy", "scipy", "PIL", "pxr", "quadrants"}


class ReadRecorder:
    """Gathers the inputs that the hooks report, until they are moved to the pass's `InputLog`.

    root: the shot's folder.
    cache: the run's, which holds no input.
    read: each input's value when it was first read.
    maybe_read: the same for files whose paths were handed on, perhaps to compiled code that the hooks miss.
    written: the files and folders that the code made, which are no inputs.
    revised: the files among those that it looked for before it wrote them, as with default settings, and what it found.
    copying, copied: the instruction that last went through the whole environment, and the variables that it read.
    other_threads: those that the pass did not start, such as a Dask worker's own. They are not kept by
        their numbers, since a new thread may take that of one that has ended.
    """

    def __init__(self, root: Path | None, cache: Path) -> None:
        self.root, self._cache = root, cache
        self.read: dict[Input, str] = {}
        self.maybe_read: dict[Input, str] = {}
        self.written: set[str] = set()
        self.copying: tuple[Any, int] | None = None
        self.copied: dict[Input, str] = {}
        self.revised: dict[str, str] = {}
        self._found: dict[str, str | None] = {}  # What was at each path when it was first touched, unless by a write.
        self.other_threads = set(threading.enumerate()) - {threading.current_thread()}

    def expect(self, fingerprint: Fingerprint) -> None:
        """Get ready for code that holds these things, some of which may read where no hook sees it."""
        if "pxr" in fingerprint.libraries:
            importlib.import_module("pxr.Usd")  # Only what has been imported can be wrapped.
        paths = (path for path in fingerprint.paths if path.suffix != ".log")  # A logger may have opened it already.
        for path in (*paths, *(fingerprint.texts if fingerprint.libraries - _HOOKED else ())):
            self.note_maybe_read(path)

    def clear(self) -> None:
        self.read, self.maybe_read, self.written = {}, {}, set()

    def note(self, kind: Kind, path: Any = None, detail: str = "") -> None:
        name = "" if path is None else self._absolute(path)
        if name is not None and (read := Input(kind, name, detail)) not in self.read:
            self.read[read] = present_value(read, self.root)
            self._found.setdefault(name, self.read[read])

    def note_variable(self, read: Input, place: tuple[Any, int]) -> None:
        (self.copied if place == self.copying else self.read).setdefault(read, present_value(read, self.root))

    def note_maybe_read(self, path: Any) -> None:
        if isinstance(path, str | bytes | os.PathLike) and os.path.isfile(path):  # noqa: PTH113  It takes any text.
            if (name := self._absolute(path)) and (read := Input("file", name)) not in self.maybe_read:
                self.maybe_read[read] = present_value(read, self.root)

    def wrote(self, path: Any) -> None:
        if name := self._absolute(path, is_read=False):
            self.written.add(name)
            if found := self._found.setdefault(name, None):
                self.revised[name] = found

    def _absolute(self, given: Any, is_read: bool = True) -> str | None:
        """Return a path in full, or None if what is there can be no input."""
        if not isinstance(given, str | bytes | os.PathLike):  # A file's descriptor.
            return None
        path = Path(real_path(os.fsdecode(given)))
        if is_read and not path.is_absolute():
            self.note("directory")
        path = path.absolute()
        is_own = path.is_relative_to(self._cache) or str(path).startswith(_SYSTEM)
        return None if is_own or is_installed(path) else str(path)
