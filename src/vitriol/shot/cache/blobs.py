"""An entry's large arrays, each in a file that is named by its contents, so that frames which share one store it once.

A file is `_PREFIX` (its length, and a CRC-32 of its name and of the rest) and the array's packed form. One of format 1
has a name of another shape, and holds the bare array.
"""

import contextlib
import hashlib
import os
import re
import struct
import zlib
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from vitriol.shot.cache.packing import MOST_RATIO, pack, unpack
from vitriol.shot.files import write_atomically

_PREFIX = struct.Struct("<QI")
_NAME, _BARE_NAME = re.compile(r"[0-9a-f]{32}"), re.compile(r"[0-9a-f]{8}-\d+-\d+")
_MOST_HELD = 64 << 20


class Blobs:
    """The files in one folder. A damaged one raises ValueError, and a missing one OSError."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._sound: dict[str, int] = {}  # When each file that is known to be intact was last modified.
        self._held: dict[str, np.ndarray | None] = {}  # Those of the last frame read, with the arrays that recur.

    def write(self, array: np.ndarray) -> str:
        """Store a contiguous array unless it is there, and return its name."""
        digest = hashlib.sha256(repr((array.dtype.str, array.shape)).encode())
        digest.update(bytes_of(array))
        name = digest.hexdigest()[:32]
        if not self.is_sound(name):  # Writing a damaged one again mends every frame that shares it.
            pieces = pack(array)
            prefix = _PREFIX.pack(_PREFIX.size + sum(map(len, pieces)), checksum([name.encode(), *pieces]))
            write_atomically(self.folder / name, [prefix, *pieces])
            self._sound[name] = (self.folder / name).stat().st_mtime_ns
        return name

    def is_sound(self, name: str) -> bool:
        with contextlib.suppress(OSError, ValueError):
            return self._is_unchanged(name) or self._packed(name) is not None
        return False

    def check_size(self, name: str, size: int) -> None:
        """Refuse a file that is cut short, or could not hold an array of `size` bytes."""
        if _BARE_NAME.fullmatch(name):
            fits = self._path(name).stat().st_size == size
        else:
            with self._path(name).open("rb", buffering=0) as stream:
                length = os.fstat(stream.fileno()).st_size
                fits = stream.read(8) == length.to_bytes(8, "little") and size <= length * MOST_RATIO
        if not fits:
            raise ValueError("An array's file has the wrong size.")

    def read(self, item: Mapping[str, Any]) -> np.ndarray:
        """Return the array that an item of a header describes. It is read-only if it is held for the next frame."""
        name, held = item["blob"], self._held.get(item["blob"])
        if held is not None and self._is_unchanged(name):
            return held.reshape(-1).view(item["dtype"]).reshape(item["shape"])
        array = np.empty(item["shape"], item["dtype"])
        if _BARE_NAME.fullmatch(name):
            with self._path(name).open("rb") as stream:
                if stream.readinto(bytes_of(array)) != array.nbytes or zlib.crc32(bytes_of(array)) != item["crc"]:
                    raise ValueError("An array is damaged.")
                self._sound[name] = os.fstat(stream.fileno()).st_mtime_ns
        else:
            unpack(self._packed(name), array)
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

    def _path(self, name: str) -> Path:
        if not (_NAME.fullmatch(name) or _BARE_NAME.fullmatch(name)):
            raise ValueError("That is no name of an array.")
        return self.folder / name

    def _is_unchanged(self, name: str) -> bool:
        return self._sound.get(name) == self._path(name).stat().st_mtime_ns

    def _packed(self, name: str) -> memoryview:
        with self._path(name).open("rb", buffering=0) as stream:
            modified, data = os.fstat(stream.fileno()).st_mtime_ns, memoryview(stream.read())
        packed = data[_PREFIX.size :]
        if data[: _PREFIX.size] != _PREFIX.pack(len(data), checksum([name.encode(), packed])):
            self._sound.pop(name, None)
            raise ValueError("An array is damaged.")
        self._sound[name] = modified
        return packed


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
