"""Compressing an array without loss.

Rows are packed in blocks of about a megabyte. A block is a byte for its `Filter`, a byte that counts its streams, and
each stream as its length in four bytes and one Zstandard frame.
"""

import math
import struct
import threading
from collections.abc import Iterator
from enum import IntEnum
from typing import Any

import numpy as np

MOST_RATIO = 1 << 17
"""No array is more times the size of its packed form."""
_BLOCK = 1 << 20
_WIDEST = 16  # A longer row is no vector, and counts as so many single values.
_TRIED, _SAMPLE = 1 << 15, 1 << 12  # The bytes from which each filter is tried, and on how many.
_HEAD, _LENGTH = struct.Struct("<BB"), struct.Struct("<I")
_contexts = threading.local()


class Filter(IntEnum):
    """What is done to a block first. The last two take its values as integers, a column at a time."""

    NONE = 0
    PLANES = 1  # A stream for each byte of the values, lowest first, up to the last that is not zero throughout.
    DELTAS = 2  # The same, of each value less the one in the row before.


def pack(array: np.ndarray) -> list[bytes]:
    """Return the pieces of a contiguous array's packed form."""
    rows = _rows(array)
    chosen = _best_filter(rows, array.dtype)
    pieces = []
    for block in _blocks(rows):
        streams = _compressed(block, chosen)
        pieces.append(_HEAD.pack(chosen, len(streams)))
        pieces += [piece for stream in streams for piece in (_LENGTH.pack(len(stream)), stream)]
    return pieces


def unpack(data: bytes | memoryview, array: np.ndarray) -> None:
    """Fill a contiguous array. Raise ValueError unless the data is the packed form of one of its shape and type."""
    data, at = memoryview(data), 0
    try:
        for block in _blocks(_rows(array)):
            number, count = _HEAD.unpack_from(data, at)
            at, chosen, streams = at + _HEAD.size, Filter(number), []
            if not 1 <= count <= (block.itemsize if chosen else 1):
                raise ValueError("A block has the wrong number of streams.")
            for _ in range(count):
                start = at + _LENGTH.size
                at = start + _LENGTH.unpack_from(data, at)[0]
                streams.append(_expanded(data[start:at], block.size if chosen else block.nbytes))
            _restore(block, chosen, streams)
    except struct.error as error:
        raise ValueError("The data ends early.") from error
    if at != len(data):
        raise ValueError("The data has the wrong length.")


def _rows(array: np.ndarray) -> np.ndarray:
    """View an array as rows of integers, which are signed only if it is."""
    if array.dtype.kind not in "iuf" or array.itemsize > 8:
        return array.reshape(-1).view(np.uint8).reshape(-1, 1)
    width = math.prod(array.shape[1:])
    kind = "i" if array.dtype.kind == "i" else "u"
    return array.reshape(-1, width if 0 < width <= _WIDEST else 1).view(f"<{kind}{array.itemsize}")


def _blocks(rows: np.ndarray) -> Iterator[np.ndarray]:
    count = _BLOCK // (rows.shape[1] * rows.itemsize)
    return (rows[at : at + count] for at in range(0, len(rows), count))


def _best_filter(rows: np.ndarray, dtype: np.dtype) -> Filter:
    if dtype.kind not in "iuf" or rows.nbytes < _TRIED:
        return Filter.DELTAS if dtype.kind in "iu" else Filter.NONE
    count = _SAMPLE // (rows.shape[1] * rows.itemsize) // 2 * min(1 + rows.nbytes // _BLOCK * 2, 8)
    sample = np.concatenate([rows[at : at + count] for at in (len(rows) // 3, len(rows) * 2 // 3)])
    sizes = {each: sum(map(len, _compressed(sample, each))) for each in Filter}
    # Each filter costs more time than the one before, and has to earn it.
    return min(Filter, key=lambda each: sizes[each] * (1 + 0.04 * each))


def _compressed(block: np.ndarray, chosen: Filter) -> list[bytes]:
    compress = _zstandard().compressor.compress
    if chosen == Filter.NONE:
        return [compress(block)]
    columns, bits = np.ascontiguousarray(block.T).reshape(-1), 8 * block.itemsize
    if chosen == Filter.DELTAS:
        whole, columns = columns, columns.copy().view(f"<i{block.itemsize}")
        columns[1:] -= whole[:-1].view(columns.dtype)
    if columns.dtype.kind == "i":  # The sign goes to the lowest bit, so that small values have only low bytes.
        columns = (columns + columns ^ columns >> bits - 1).view(f"<u{block.itemsize}")
    shifts = range(0, int(columns.max()).bit_length() or 1, 8)
    return [compress((columns >> shift if shift else columns).astype(np.uint8)) for shift in shifts]


def _expanded(stream: memoryview, size: int) -> np.ndarray:
    import zstandard

    try:
        if zstandard.frame_content_size(stream) != size:  # It would allocate whatever the frame asks for.
            raise ValueError("A stream has the wrong size.")
        return np.frombuffer(_zstandard().decompressor.decompress(stream), np.uint8)
    except zstandard.ZstdError as error:
        raise ValueError("A stream does not decompress.") from error


def _restore(block: np.ndarray, chosen: Filter, streams: list[np.ndarray]) -> None:
    if chosen == Filter.NONE:
        block.reshape(-1).view(np.uint8)[:] = streams[0]
        return
    columns = streams[-1].astype(f"<u{block.itemsize}")
    for plane in reversed(streams[:-1]):
        columns *= 256
        columns |= plane
    if chosen == Filter.DELTAS or block.dtype.kind == "i":
        columns = columns >> 1 ^ -(columns & 1)
    if chosen == Filter.DELTAS:
        np.cumsum(columns, dtype=columns.dtype, out=columns)
    for number, column in enumerate(columns.view(block.dtype).reshape(block.shape[1], -1)):
        block[:, number] = column


def _zstandard() -> Any:
    """Return this thread's compressor and decompressor."""
    if not hasattr(_contexts, "compressor"):
        import zstandard

        _contexts.compressor, _contexts.decompressor = zstandard.ZstdCompressor(1), zstandard.ZstdDecompressor()
    return _contexts
