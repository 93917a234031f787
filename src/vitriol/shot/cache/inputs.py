"""What a pass can read from outside the shot, and the value that each such input has now."""

import glob
import hashlib
import os
import re
import stat
import time
from pathlib import Path
from typing import Literal, NamedTuple

from vitriol.core.errors import VitriolError
from vitriol.formats.sequences import files_matching, is_sequence, numbered_files
from vitriol.shot.output.names import BOOKKEEPING

Kind = Literal["file", "exists", "link", "listing", "glob", "matching", "variable", "variables", "directory"]
LISTINGS = ("listing", "glob", "matching")
MISSING = "missing"
_SETTLED_NS = 2_000_000_000  # A disk's dates may be this coarse, so a younger file could change and keep its own.
_digests: dict[tuple[int, ...], str] = {}


class Input(NamedTuple):
    """One thing that was read. `path` is absolute, or empty; `detail` is a listing's pattern or a variable's name."""

    kind: Kind
    path: str = ""
    detail: str = ""

    def __str__(self) -> str:
        match self.kind:
            case "variable":
                return f"${self.detail}"
            case "variables":
                return "the environment"
            case "directory":
                return "the working folder"
            case kind:
                return f"the files in {self.path}" if kind in LISTINGS else self.path


def present_value(read: Input, root: Path | None) -> str:
    """Return a digest of an input, or a listing's names, one to a line. `root` is the shot's folder."""
    path = Path(read.path)
    try:
        match read.kind:
            case "file":
                return digest_contents(path)
            case "exists":
                return "folder" if stat.S_ISDIR(path.stat().st_mode) else "file"
            case "link":
                return str(path.readlink())
            case "listing":
                return _lines(path, [each.name for each in path.iterdir()])
            case "glob":
                return _lines(path, glob.glob(read.detail, root_dir=path, recursive=True))  # noqa: PTH207  It follows links.
            case "matching":
                return _lines(path, [each.name for each in files_matching(path, re.compile(read.detail))])
            case "variable":  # It may be a secret.
                return _digest(os.environ[read.detail]) if read.detail in os.environ else MISSING
            case "variables":
                return _digest("\0".join(sorted(os.environ)))
            case "directory":
                return location(Path.cwd(), root)
    except (OSError, ValueError):
        return MISSING


def location(path: Path, root: Path | None) -> str:
    """Return a path from the shot's folder if it lies within, so that moving that folder changes nothing."""
    path = path.absolute()
    return (path.relative_to(root) if root and path.is_relative_to(root) else path).as_posix()


def digest_contents(file: Path) -> str:
    """Return a digest of a file's bytes. It is read once in a process, unless it changes."""
    status = file.stat()
    if not stat.S_ISREG(status.st_mode):
        return MISSING
    version = status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
    if version in _digests:
        return _digests[version]
    is_settled = time.time_ns() - status.st_ctime_ns > _SETTLED_NS
    with file.open("rb") as stream:
        digest = hashlib.file_digest(stream, "sha256").hexdigest()[:32]
    if is_settled:
        _digests[version] = digest
    return digest


def digest_file(path: Path) -> str:
    """Digest the name and contents of a file, or of each numbered one."""
    files = [each for _, each in numbered_files(path)] if is_sequence(path) else [path]
    try:
        return _digest(repr([(file.name, file.is_file() and digest_contents(file)) for file in files]))
    except OSError as error:
        raise VitriolError(f"{error.filename} cannot be read: {error.strerror}.") from None


def _lines(folder: Path, names: list[str]) -> str:
    """Return the names, but for hidden files and the output of runs."""

    def counts(name: Path) -> bool:
        steps = (name, *name.parents[:-1])
        return not any(
            step.name.startswith(".") or step.name == "__pycache__" or (folder / step / BOOKKEEPING).is_dir()
            for step in steps
        )

    return "\n".join(sorted(name for name in names if counts(Path(name))))


def _digest(text: str) -> str:
    return hashlib.sha256(os.fsencode(text)).hexdigest()[:32]
