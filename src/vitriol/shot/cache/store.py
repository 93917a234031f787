"""Frames on disk.

A frame file is `_PREFIX` (magic, format version, the header's length and CRC-32), a JSON header, and its small arrays.
A large array is a blob in `arrays/`. A checkpoint is a file of the same form beside its frame, with the exact values of
the arrays that the frame has rounded.
"""

import contextlib
import hashlib
import json
import os
import re
import struct
import zlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from vitriol.core.compute.memory import check_memory
from vitriol.core.lasting import ConstantArray, LastingArray
from vitriol.core.record import UnknownRecord, decode
from vitriol.shot.cache.blobs import Blobs, bytes_of, checksum, share
from vitriol.shot.cache.consistency import check_record
from vitriol.shot.cache.drafts import Draft, Item, size_of_array, size_read, unrounded
from vitriol.shot.cache.frame_locks import FrameLocks
from vitriol.shot.cache.packing import MOST_RATIO, pack, unpack
from vitriol.shot.cache.side_by_side import side_by_side
from vitriol.shot.files import write_atomically

VERSION = 2
_MAGIC = b"VITRIOL\0"
_PREFIX = struct.Struct("<8sIQI")
_LARGE, _LASTING = 1 << 15, 1 << 11  # The bytes from which any array, and one that recurs, has a file of its own.
_PACKED = 1 << 10  # Those from which one in the frame's file is compressed.
_LATEST = "latest.exact"
_ARRAY = re.compile(r'\{"array": (\d+)\}')
_TRANSFORM = re.compile(r'"transform": \{"array": \d+\}')

Placed = tuple[dict[str, Any], list[Any]]  # What a header says of where an array is, and its pieces in the file.


class UnusableFrame(Exception):
    """A frame is missing, damaged or in a later format."""


@dataclass(frozen=True)
class FrameHeader:
    """What is known of a stored frame without reading its arrays.

    digest: equal for equal contents of one entry. A frame that another entry adopts keeps it.
    size: bytes of arrays, once read.
    facts: whatever the writer stored beside the frame.
    """

    digest: str
    size: int
    facts: Mapping[str, Any]


class FrameStore:
    """The numbered frames of one cache key, in one folder."""

    def __init__(self, folder: Path) -> None:
        self.folder, self.locks, self.blobs = folder, FrameLocks(folder), Blobs(folder / "arrays")
        self._written: dict[object, tuple[np.ndarray, str]] = {}  # The last frame's constants and blobs, by address.

    def write(self, frame: int, value: Any, facts: Mapping[str, Any], checkpoint: bool = False) -> FrameHeader:
        """Store a value exactly, or a `Draft` as it is. It appears whole or not at all, and after its `checkpoint`."""
        draft = value if isinstance(value, Draft) else Draft(value)
        self.blobs.folder.mkdir(parents=True, exist_ok=True)
        placed = side_by_side(self._place, draft.arrays, draft.items)
        arrays = [item | where for item, (where, _) in zip(draft.items, placed, strict=True)]
        pairs = zip(draft.arrays, arrays, strict=True)
        self._written = {_address(array): (array, item["blob"]) for array, item in pairs if "constant" in item}
        content = {"entry": self.folder.name, "frame": frame, "value": draft.value, "arrays": arrays}
        digest = hashlib.sha256(json.dumps(content).encode()).hexdigest()[:32]
        if checkpoint:
            _write_checkpoint(self._path(frame, "exact"), frame, digest, draft)
        inline = [piece for _, pieces in placed for piece in pieces]
        return _write_file(self._path(frame), {**content, "digest": digest, "facts": facts}, inline)

    def write_latest(self, frame: int, draft: Draft) -> None:
        """Give a stored frame a checkpoint if it lacks one, in place of the last that was made this way."""
        with self._frame(frame) as (_, stored):
            is_lacking = self._checkpoint_of(stored) is None
        if is_lacking:
            _write_checkpoint(self.folder / _LATEST, frame, stored["digest"], draft)

    def remove_latest(self) -> None:
        (self.folder / _LATEST).unlink(missing_ok=True)

    def adopt(self, frame: int, source: "FrameStore", facts: Mapping[str, Any]) -> FrameHeader:
        """Store another store's frame, with some facts replaced. The two share its other files, where links can."""
        with source._frame(frame) as (stream, stored):
            inline = stream.read()
        self.blobs.folder.mkdir(parents=True, exist_ok=True)
        try:
            for name in _blob_names(stored):
                self.blobs.adopt(name, source.blobs)
            if checkpoint := source._checkpoint_of(stored):
                share(checkpoint, self._path(frame, "exact"))
        except (FileNotFoundError, ValueError):
            raise UnusableFrame from None
        changed = {"entry": self.folder.name, "facts": stored["facts"] | facts}
        return _write_file(self._path(frame), stored | changed, [inline])

    def header(self, frame: int) -> FrameHeader:
        """Return a frame's header, having checked it and the sizes of its files."""
        with self._frame(frame) as (_, stored):
            return _header(stored)

    def blob_items(self, frame: int) -> list[Item]:
        with self._frame(frame) as (_, stored):
            return [item for item in stored["arrays"] if "blob" in item]

    def element_digests(self, frame: int) -> dict[str, str]:
        """Return a digest of each of a frame's elements, which is equal on frames where that is, from the header.

        Up to a colon, it is equal too where only a transform differs.
        """
        with self._frame(frame) as (_, stored):
            arrays = [repr(item) for item in stored["arrays"]]
            texts = {name: json.dumps(element) for name, element in stored["value"]["items"]}

        def digest(text: str) -> str:
            return hashlib.sha256(_ARRAY.sub(lambda found: arrays[int(found[1])], text).encode()).hexdigest()[:32]

        return {
            n: f"{digest(_TRANSFORM.sub('', e))}:{digest(''.join(_TRANSFORM.findall(e)))}" for n, e in texts.items()
        }

    def read(self, frame: int) -> Any:
        """Return a frame, having checked every byte."""
        with self._frame(frame) as (stream, stored):
            arrays = list(self._arrays(stream, stored))
        return _value(stored, arrays)

    def read_exact(self, frame: int) -> Any | None:
        """Return a frame as it was before any rounding, or None if that needs a checkpoint and it has no sound one."""
        exact: dict[int, np.ndarray] = {}
        with self._frame(frame) as (stream, stored):
            if rounded := [n for n, item in enumerate(stored["arrays"]) if "rounded" in item]:
                if path := self._checkpoint_of(stored):
                    with contextlib.suppress(UnusableFrame), self._opened(path) as (file, kept):
                        if kept["digest"] == stored["digest"]:  # The latest may have been replaced since.
                            exact = dict(zip(rounded, self._arrays(file, kept), strict=True))
                if not exact:
                    return None
            arrays = [exact.get(n, array) for n, array in enumerate(self._arrays(stream, stored))]
        return _value(stored, arrays)

    def sweep(self) -> None:
        """Delete what killed runs left half written, unless another process is writing."""
        if (unfinished := list(self.folder.rglob("*.part"))) and not self.locks.is_busy():
            for path in unfinished:
                path.unlink(missing_ok=True)

    def remove(self, frame: int) -> None:
        self._path(frame).unlink(missing_ok=True)

    def listed(self) -> set[int]:
        """Return the frames that have a file, sound or not."""
        return {int(path.stem) for path in self.folder.glob("*.frame") if path.stem.isdecimal()}

    def _path(self, frame: int, suffix: str = "frame") -> Path:
        return self.folder / f"{frame:05d}.{suffix}"

    def _checkpoint_of(self, stored: Mapping[str, Any]) -> Path | None:
        for path in (self._path(stored["frame"], "exact"), self.folder / _LATEST):
            with contextlib.suppress(UnusableFrame), self._opened(path) as (_, kept):
                if kept["digest"] == stored["digest"]:
                    return path
        return None

    @contextlib.contextmanager
    def _frame(self, frame: int) -> Iterator[tuple[BinaryIO, dict[str, Any]]]:
        with self._opened(self._path(frame)) as (stream, stored):
            if (stored["entry"], stored["frame"]) != (self.folder.name, frame) or "value" not in stored:
                raise UnusableFrame
            yield stream, stored

    @contextlib.contextmanager
    def _opened(self, path: Path) -> Iterator[tuple[BinaryIO, dict[str, Any]]]:
        try:
            with path.open("rb") as stream:
                left = os.fstat(stream.fileno()).st_size - _PREFIX.size
                magic, version, length, crc = _PREFIX.unpack(stream.read(_PREFIX.size))
                if magic != _MAGIC or not 1 <= version <= VERSION or length > left:
                    raise UnusableFrame
                text = stream.read(length)
                if zlib.crc32(text) != crc:
                    raise UnusableFrame
                stored = json.loads(text)
                if not (isinstance(stored["digest"], str) and isinstance(stored["facts"], dict)):
                    raise UnusableFrame
                for item in stored["arrays"]:
                    size = size_of_array(item["dtype"], item["shape"])
                    if "blob" in item:
                        self.blobs.check_size(item["blob"], size)
                    elif size > item.get("packed", size) * MOST_RATIO:
                        raise UnusableFrame
                    else:
                        left -= item.get("packed", size)
                if left != length:
                    raise UnusableFrame
                yield stream, stored
        except (OSError, ValueError, LookupError, TypeError, AttributeError, RecursionError, struct.error) as error:
            raise UnusableFrame from error

    def _arrays(self, stream: BinaryIO, stored: Mapping[str, Any]) -> Iterator[np.ndarray]:
        check_memory(stream.name, _header(stored).size, "Read it on a larger machine.")
        self.blobs.hold_only(_blob_names(stored))
        for item in stored["arrays"]:
            array = self.blobs.read(item) if "blob" in item else _read_inline(stream, item)
            yield array if array.flags.writeable or "constant" in item else array.copy()

    def _place(self, array: np.ndarray, item: Item) -> Placed:
        if size_read(item) < (_LASTING if isinstance(array, LastingArray) else _LARGE):
            return _inline(array)
        if not (isinstance(array, ConstantArray) and array.nbytes >= _LARGE):
            return {"blob": self.blobs.write(np.ascontiguousarray(array), item)}, []
        _, name = self._written.get(_address(array), (None, ""))
        name = name if self.blobs.is_sound(name) else self.blobs.write(np.ascontiguousarray(array), item)
        return {"blob": name, "constant": True}, []


def _inline(array: np.ndarray) -> Placed:
    array = np.ascontiguousarray(array)
    if array.nbytes < _PACKED:
        return {"crc": zlib.crc32(bytes_of(array))}, [bytes_of(array)]
    pieces = pack(array)
    return {"crc": checksum(pieces), "packed": sum(map(len, pieces))}, pieces


def _read_inline(stream: BinaryIO, item: Item) -> np.ndarray:
    array = np.empty(item["shape"], item["dtype"])
    data = stream.read(item.get("packed", array.nbytes))
    if zlib.crc32(data) != item["crc"]:
        raise UnusableFrame
    if "packed" in item:
        unpack(data, array)
    else:
        bytes_of(array)[:] = data
    return unrounded(array, item)


def _write_checkpoint(path: Path, frame: int, digest: str, draft: Draft) -> None:
    if arrays := list(draft.exact.values()):
        placed = side_by_side(_inline, arrays)
        items = [{"dtype": a.dtype.str, "shape": a.shape} | where for a, (where, _) in zip(arrays, placed, strict=True)]
        stored = {"frame": frame, "arrays": items, "digest": digest, "facts": {}}
        _write_file(path, stored, [piece for _, pieces in placed for piece in pieces])


def _write_file(path: Path, stored: Mapping[str, Any], inline: Sequence[Any]) -> FrameHeader:
    text = json.dumps(stored).encode()
    write_atomically(path, [_PREFIX.pack(_MAGIC, VERSION, len(text), zlib.crc32(text)), text, *inline])
    return _header(stored)


def _header(stored: Mapping[str, Any]) -> FrameHeader:
    return FrameHeader(stored["digest"], sum(map(size_read, stored["arrays"])), stored["facts"])


def _blob_names(stored: Mapping[str, Any]) -> set[str]:
    return {item["blob"] for item in stored["arrays"] if "blob" in item}


def _value(stored: Mapping[str, Any], arrays: list[np.ndarray]) -> Any:
    try:
        return _decoded(stored["value"], arrays)
    except MemoryError:
        raise
    except Exception as error:  # Each class has its own way of failing on fields that it did not write.
        raise UnusableFrame from error


def _decoded(value: Any, arrays: list[np.ndarray]) -> Any:
    # An array is handed out once, so a short header cannot have a large one copied without end.
    try:
        return decode(value, dict(enumerate(arrays)).pop, check_record)
    except UnknownRecord:
        import vitriol.shot.cache.record_classes  # noqa: F401  It is slow to load, and a run seldom needs it.

        return decode(value, dict(enumerate(arrays)).pop, check_record)


def _address(array: np.ndarray) -> object:
    return array.ctypes.data, array.shape, array.strides
