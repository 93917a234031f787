"""An entry's large arrays, each in a file that is named by its contents, so that frames which share one store it once.

A file is `_PREFIX` (its length, and a CRC-32 of its name and of the rest), and then the array's packed form, or else
`_REFERENCE` and JSON that says where a delivered file holds it. One of format 1 has another shape of name, and is bare.
"""

import contextlib
import hashlib
import json
import os
import re
import struct
import zlib
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from vitriol.core.rounding import Code
from vitriol.shot.cache.drafts import Item, size_read, type_read, unrounded
from vitriol.shot.cache.packing import MOST_RATIO, pack, unpack
from vitriol.shot.files import write_atomically
from vitriol.shot.output.names import DELIVERED_FILES

_PREFIX, _REFERENCE = struct.Struct("<QI"), b"\xff"
_LONGEST_REFERENCE = 512
_NAME, _BARE_NAME = re.compile(r"[0-9a-f]{32}"), re.compile(r"[0-9a-f]{8}-\d+-\d+")
_LINK_NAME = re.compile(r"[0-9a-f]{8}-\d+")
_MOST_HELD = 64 << 20
_LOST = FileNotFoundError, ValueError, LookupError, TypeError


class Blobs:
    """The files in one folder. A damaged one raises ValueError, and a missing one OSError."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._sound: dict[str, int] = {}  # When each file that is known to be intact was last modified.
        self._held: dict[str, np.ndarray | None] = {}  # Those of the last frame read, with the arrays that recur.

    def write(self, array: np.ndarray, item: Item) -> str:
        """Store a contiguous array unless it is there, and return its name."""
        digest = hashlib.sha256(json.dumps(item).encode())
        digest.update(bytes_of(array))
        name = digest.hexdigest()[:32]
        if not self.is_sound(name):  # Writing a damaged one again mends every frame that shares it.
            self._write(name, pack(array))
            self._sound[name] = self._path(name).stat().st_mtime_ns
        return name

    def is_sound(self, name: str) -> bool:
        with contextlib.suppress(OSError, ValueError, LookupError, TypeError):
            if not self._is_unchanged(name) and (reference := _reference_in(self._contents(name))):
                self._delivered(reference)
            return True
        return False

    def check_size(self, name: str, size: int) -> None:
        """Refuse a file that is cut short, or could not give an array of `size` bytes."""
        if _BARE_NAME.fullmatch(name):
            fits = self._path(name).stat().st_size == size
        else:
            with self._path(name).open("rb", buffering=0) as stream:
                length, start = os.fstat(stream.fileno()).st_size, stream.read(_LONGEST_REFERENCE)
            reference = _reference_in(start[_PREFIX.size :])
            most = self._link(reference).stat().st_size - reference["offset"] if reference else length * MOST_RATIO
            fits = start[:8] == length.to_bytes(8, "little") and size <= most
        if not fits:
            raise ValueError("An array's file has the wrong size.")

    def read(self, item: Item) -> np.ndarray:
        """Return an array, as floats if it was rounded. It is read-only if it is held for the next frame."""
        name, held = item["blob"], self._held.get(item["blob"])
        if held is not None and self._is_unchanged(name):
            return held.reshape(-1).view(type_read(item)).reshape(item["shape"])
        array = self._array(name, item)
        room = _MOST_HELD - sum(each.nbytes for each in self._held.values() if each is not None)
        array.flags.writeable = not ("constant" in item or (name in self._held and array.nbytes <= room))
        self._held[name] = None if array.flags.writeable else array
        return array

    def hold_only(self, names: Collection[str]) -> None:
        self._held = {name: array for name, array in self._held.items() if name in names}

    def adopt(self, name: str, source: "Blobs") -> None:
        """Take on another folder's file."""
        if _BARE_NAME.fullmatch(name):
            raise ValueError("A name of format 1 does not tell arrays apart.")
        if not self._path(name).exists():
            share(source._path(name), self._path(name))

    def is_packed_and_unshared(self, name: str) -> bool:
        """Say whether a reference in its place would save room."""
        status = self._path(name).stat()
        return bool(_NAME.fullmatch(name)) and status.st_nlink == 1 and status.st_size > _LONGEST_REFERENCE

    def refer(self, item: Item, link: str, offset: int, values: bytes | memoryview) -> None:
        """Replace a file by a reference to the bytes of its `values` in a delivered one."""
        where = {"file": link, "offset": offset, "crc": zlib.crc32(values)}
        described = {key: item[key] for key in ("dtype", "shape", "rounded") if key in item}
        self._write(item["blob"], [_REFERENCE, json.dumps(where | described).encode()])

    def references(self) -> dict[str, Item]:
        """Return where each array lies that is in a delivered file."""
        found: dict[str, Item] = {}
        for entry in [each for each in os.scandir(self.folder) if _NAME.fullmatch(each.name)]:
            with contextlib.suppress(*_LOST):
                if entry.stat().st_size <= _LONGEST_REFERENCE and (where := _reference_in(self._contents(entry.name))):
                    found[entry.name] = where | {"file": self._link(where).name}
        return found

    def take_back(self, name: str, where: Item) -> bool:
        """Pack an array again, if its delivered file holds it there."""
        try:
            array = self._delivered(where)
            array = Code(*where["rounded"][1:]).of(array).astype(where["dtype"]) if "rounded" in where else array
        except _LOST:
            return False
        self._write(name, pack(array))
        return True

    def _path(self, name: str) -> Path:
        if not (_NAME.fullmatch(name) or _BARE_NAME.fullmatch(name)):
            raise ValueError("That is no name of an array.")
        return self.folder / name

    def _link(self, reference: Item) -> Path:
        if not _LINK_NAME.fullmatch(reference["file"]):
            raise ValueError("That is no name of a delivered file.")
        entry = self.folder.parent  # The frames of one length have a folder within their entry's.
        cache = entry.parents[1] if entry.name.startswith(f"{entry.parent.name}-length-") else entry.parent
        return cache / DELIVERED_FILES / reference["file"]

    def _is_unchanged(self, name: str) -> bool:
        return self._sound.get(name) == self._path(name).stat().st_mtime_ns

    def _write(self, name: str, pieces: Sequence[bytes]) -> None:
        prefix = _PREFIX.pack(_PREFIX.size + sum(map(len, pieces)), checksum([name.encode(), *pieces]))
        self._sound.pop(name, None)
        write_atomically(self._path(name), [prefix, *pieces])

    def _contents(self, name: str) -> memoryview:
        with self._path(name).open("rb", buffering=0) as stream:
            modified, data = os.fstat(stream.fileno()).st_mtime_ns, memoryview(stream.read())
        contents = data[_PREFIX.size :]
        self._sound.pop(name, None)
        if data[: _PREFIX.size] != _PREFIX.pack(len(data), checksum([name.encode(), contents])):
            raise ValueError("An array is damaged.")
        if contents[:1] != _REFERENCE:  # A delivered file may change at any time.
            self._sound[name] = modified
        return contents

    def _array(self, name: str, item: Item) -> np.ndarray:
        if _BARE_NAME.fullmatch(name):
            modified, array = self._path(name).stat().st_mtime_ns, _verbatim(self._path(name), 0, item)
            self._sound[name] = modified
            return array
        if reference := _reference_in(contents := self._contents(name)):
            try:
                return self._delivered({**item, **{key: reference[key] for key in ("file", "offset", "crc")}})
            except FileNotFoundError:  # A run may have taken it back just now.
                contents = self._contents(name)
        unpack(contents, array := np.empty(item["shape"], item["dtype"]))
        return unrounded(array, item)

    def _delivered(self, reference: Item) -> np.ndarray:
        return _verbatim(self._link(reference), reference["offset"], reference)


def _reference_in(contents: bytes | memoryview) -> dict[str, Any] | None:
    return json.loads(bytes(contents[1:_LONGEST_REFERENCE])) if contents[:1] == _REFERENCE else None


def _verbatim(file: Path, offset: int, item: Item) -> np.ndarray:
    if (size := size_read(item)) > file.stat().st_size - offset:
        raise ValueError("An array is cut short.")
    array = np.empty(item["shape"], type_read(item))
    with file.open("rb") as stream:
        stream.seek(offset)
        if stream.readinto(bytes_of(array)) != size or zlib.crc32(bytes_of(array)) != item["crc"]:
            raise ValueError("An array is damaged.")
    return array


def checksum(pieces: Iterable[Any]) -> int:
    crc = 0
    for piece in pieces:
        crc = zlib.crc32(piece, crc)
    return crc


def bytes_of(array: np.ndarray) -> memoryview:
    return array.reshape(-1).view(np.uint8).data


def share(source: Path, target: Path) -> None:
    """Link a file, or copy it where the disk cannot. None is ever changed in place."""
    try:
        os.link(source, target)
    except OSError:
        write_atomically(target, [source.read_bytes()])
