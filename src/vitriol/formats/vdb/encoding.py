"""The smallest parts of an OpenVDB file: numbers, text, metadata and compressed chunks. All are little-endian."""

import os
import struct
import zlib
from collections.abc import Callable, Mapping
from enum import IntEnum
from typing import Any, BinaryIO

from vitriol.formats.model import Unreadable, cut_short

MAGIC = b" BDV\0\0\0\0"
HALF_SUFFIX = "_HalfFloat"
REPEAT_MARK = "\x1e"  # Parts a repeated grid name from its number.
ZIP, ACTIVE_ONLY, BLOSC = 1, 2, 4
"""The bits of a grid's compression flags."""
_METADATA = {"bool": "?", "int64": "q", "vec3i": "3i"}


class Inactive(IntEnum):
    """How a node gives its inactive values. Where there are two, a bit mask picks the second."""

    BACKGROUND = 0
    NEGATED = 1
    GIVEN = 2
    NEGATED_OR_BACKGROUND = 3
    GIVEN_OR_BACKGROUND = 4
    TWO_GIVEN = 5
    STORED = 6


class BinaryReader:
    """An open file that refuses to read past its end. `where` names the part being read, for errors."""

    def __init__(self, file: BinaryIO) -> None:
        self._file, self.size = file, os.fstat(file.fileno()).st_size
        self.position = 0
        self.where = "in its header"

    def damaged(self, sign: str) -> Unreadable:
        return Unreadable(f"is damaged {self.where}: {sign}", "Copy or export it again.")

    def seek(self, position: int) -> None:
        self.position = self._file.seek(position)

    def take(self, count: int) -> bytes:
        if count > self.size - self.position or len(data := self._file.read(count)) < count:
            raise cut_short(self.where)
        self.position += count
        return data

    def numbers(self, layout: str) -> tuple[Any, ...]:
        return struct.unpack(f"<{layout}", self.take(struct.calcsize(f"<{layout}")))

    def text(self) -> str:
        (length,) = self.numbers("I")
        if length > 4096:
            raise self.damaged("a name is impossibly long")
        return self.take(length).decode(errors="replace")

    def metadata(self) -> dict[str, Any]:
        """Read a table of metadata, and return the entries whose types are of use here."""
        found: dict[str, Any] = {}
        for _ in range(*self.numbers("I")):
            name, kind, data = self.text(), self.text(), self.take(*self.numbers("I"))
            if not kind:
                raise self.damaged("its metadata has no type")
            if kind == "string":
                found[name] = data.decode(errors="replace")
            elif kind in _METADATA and len(data) == struct.calcsize(layout := f"<{_METADATA[kind]}"):
                values = struct.unpack(layout, data)
                found[name] = values if len(values) > 1 else values[0]
        return found

    def chunk(self, size: int, flags: int) -> bytes:
        """Read a chunk that must come to `size` bytes."""
        if not flags & (ZIP | BLOSC):
            return self.take(size)
        stored = int.from_bytes(self.take(8), "little", signed=True)
        if stored == -size:
            return self.take(size)
        if not 0 < stored < 2 * size + 256:
            raise self.damaged("a block of voxels has the wrong size")
        data = (_unblosc if flags & BLOSC else inflate)(self.take(stored), size)
        if data is None or len(data) != size:
            raise self.damaged("a block of voxels does not decompress")
        return data


def text(value: str) -> bytes:
    data = value.encode(errors="replace")
    return struct.pack("<I", len(data)) + data


def metadata(entries: Mapping[str, str | bool | int | list[int]]) -> bytes:
    parts = [struct.pack("<I", len(entries))]
    for name, value in sorted(entries.items()):
        if isinstance(value, str):
            parts += [text(name), text("string"), text(value)]
        else:
            kind = "vec3i" if isinstance(value, list) else "bool" if isinstance(value, bool) else "int64"
            data = struct.pack(f"<{_METADATA[kind]}", *(value if isinstance(value, list) else [value]))
            parts += [text(name), text(kind), struct.pack("<I", len(data)), data]
    return b"".join(parts)


def compressor(flags: int, half: bool) -> Callable[[bytes | memoryview], bytes]:
    """Return a function that makes a chunk of some values' bytes."""
    compress: Callable[[bytes | memoryview], bytes] = zlib.compress
    if flags & BLOSC:
        import blosc

        def compress(data: bytes | memoryview) -> bytes:
            # Every build of OpenVDB with blosc has LZ4; the other codecs are optional. `blosc.compress` would spend
            # longer on checking its arguments than this does on a leaf.
            return blosc.blosc_extension.compress(data, 2 if half else 4, 9, blosc.SHUFFLE, "lz4")

    def chunk(data: bytes | memoryview) -> bytes:
        if not data:
            return b"" if half else bytes(8)  # An empty block of halves has no size before it.
        packed = compress(data)
        if len(packed) < len(data):
            return len(packed).to_bytes(8, "little") + packed
        return (-len(data)).to_bytes(8, "little", signed=True) + data

    return chunk


def inflate(packed: bytes, size: int) -> bytes | None:
    """Return a zlib stream's bytes, or None unless it is whole and comes to exactly `size`."""
    stream = zlib.decompressobj()
    try:
        data = stream.decompress(packed, size + 1)
    except zlib.error:
        return None
    return data if stream.eof and len(data) == size else None


def _unblosc(packed: bytes, size: int) -> bytes | None:
    import blosc

    # Blosc allocates whatever its header asks for.
    if len(packed) < 16 or struct.unpack_from("<4xI4xI", packed) != (size, len(packed)):
        return None
    try:
        return blosc.decompress(packed) if size else b""
    except blosc.blosc_extension.error:
        return None
