"""Writing, copying and measuring files, for the cache and the output folder alike."""

import contextlib
import json
import os
import shutil
import uuid
import zlib
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any


def write_atomically(path: Path, pieces: Iterable[Any]) -> None:
    """Write bytes under another name, and rename them once they are complete."""
    partial = path.with_name(f"{path.name}.{uuid.uuid4().hex[:12]}.part")
    pieces = list(pieces)
    try:
        for is_last in (False, False, True):
            with partial.open("wb") as stream:
                stream.writelines(pieces)
            try:
                partial.replace(path)
                return
            except FileNotFoundError:  # Another run that shares the cache took it for a killed one's, and swept it.
                if is_last:
                    raise
    finally:
        partial.unlink(missing_ok=True)


def file_crc(path: Path) -> int:
    crc = 0
    with path.open("rb") as stream:
        while chunk := stream.read(1 << 20):
            crc = zlib.crc32(chunk, crc)
    return crc


def link_or_copy(source: Path, target: Path) -> None:
    """Give a file a second name, or copy it where the disk has no hard links."""
    target.parent.mkdir(parents=True, exist_ok=True)
    try:
        os.link(source, target)
    except OSError:
        copy_file(source, target)


def copy_file(source: Path, target: Path) -> None:
    """Copy a file with its date, by which a journal knows it."""
    target.parent.mkdir(parents=True, exist_ok=True)
    status = source.stat()
    shutil.copyfile(source, target)
    os.utime(target, ns=(status.st_atime_ns, status.st_mtime_ns))


def remove_empty_folders(folder: Path, name: str) -> None:
    """Remove the folders that a deleted file lay in, as far as they are empty."""
    with contextlib.suppress(OSError):
        for parent in Path(name).parents[:-1]:
            (folder / parent).rmdir()


def read_json(file: Path) -> dict[str, Any]:
    """Return a file's JSON object, which is empty if the file is missing or damaged."""
    try:
        found = json.loads(file.read_bytes())
    except (OSError, ValueError):
        return {}
    return found if isinstance(found, dict) else {}


def json_text(value: Any, indent: int | None = None) -> str:
    """Return JSON, with NumPy's values as plain ones, and others such as paths as text."""
    return json.dumps(value, indent=indent, default=lambda x: x.tolist() if hasattr(x, "tolist") else str(x))


def write_json(file: Path, value: Any) -> None:
    write_atomically(file, [json_text(value).encode()])


def stays_inside(name: str) -> bool:
    """Say whether a name from a record leads to a file within the record's folder."""
    return not Path(name).anchor and ".." not in Path(name).parts


def file_statuses(folder: Path) -> Iterator[os.stat_result]:
    for parent, _, names in os.walk(folder):
        for name in names:
            with contextlib.suppress(OSError):  # Another run or a render may be renaming its drafts.
                yield Path(parent, name).lstat()


def folder_size(folder: Path) -> int:
    return sum(status.st_size for status in file_statuses(folder))
