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

from vitriol.shot.cache.side_by_side import side_by_side

MOST_RATIO = 1 << 17
"""No array is more times the size of its packed form."""
_BLOCK = 1 << 20
_WIDEST = 16  # A longer row is no vector, and counts as so many single values.
_TRIED, _SAMPLE = 1 << 15, 1 << 11  # The bytes from which filters are tried, and those in each run of the sample.
_HEAD, _LENGTH = struct.Struct("<BB"), struct.Struct("<I")
_contexts = threading.local()


class Filter(IntEnum):
    """What is done to a block first. All but the first take its values as integers."""

    NONE = 0
    PLANES = 1  # Column after column, a stream for each byte, lowest first, up to the last that is not all zero.
    SPARSE = 2  # A stream with a bit for each value, and then the planes of those that are not zero.
    DELTAS = 3  # The planes of each value less the one before it in its column.
    ROW_DELTAS = 4  # The same, row after row, which suits a mesh's faces.


_BY_ROWS = (Filter.SPARSE, Filter.ROW_DELTAS)


def pack(array: np.ndarray) -> list[bytes]:
    """Return the pieces of a contiguous array's packed form."""
    rows = _rows(array)
    chosen = _best_filter(rows, array.dtype)
    pieces = []
    for streams in side_by_side(lambda block: _compressed(block, chosen), list(_blocks(rows))):
        pieces.append(_HEAD.pack(chosen, len(streams)))
        pieces += [piece for stream in streams for piece in (_LENGTH.pack(len(stream)), stream)]
    return pieces


def unpack(data: bytes | memoryview, array: np.ndarray) -> None:
    """Fill a contiguous array. Raise ValueError unless the data is the packed form of one of its shape and type."""
    data, at = memoryview(data), 0
    try:
        for block in _blocks(_rows(array)):
            number, count = _HEAD.unpack_from(data, at)
            at, streams = at + _HEAD.size, []
            for _ in range(count):
                start = at + _LENGTH.size
                at = start + _LENGTH.unpack_from(data, at)[0]
                streams.append(data[start:at])
            _restore(block, Filter(number), streams)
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
    is_whole = dtype.kind in "iu"
    if dtype.kind not in "iuf" or rows.nbytes < _TRIED:
        return Filter.DELTAS if is_whole else Filter.NONE
    runs, length = min(2 + rows.nbytes // _BLOCK * 8, 32), _SAMPLE // (rows.shape[1] * rows.itemsize)
    sample = np.concatenate([rows[len(rows) * n // (runs + 1) :][:length] for n in range(1, runs + 1)])
    is_sparse = np.count_nonzero(sample) < 0.75 * sample.size
    tried = [Filter.NONE, Filter.SPARSE if is_sparse else Filter.PLANES, Filter.DELTAS]
    tried += [Filter.ROW_DELTAS] * (dtype == np.int32 and rows.shape[1] > 1)
    # Each costs more time than the one before, and has to earn it.
    return min(tried, key=lambda each: sum(map(len, _compressed(sample, each))) * (1 + 0.03 * each))


def _compressed(block: np.ndarray, chosen: Filter) -> list[bytes]:
    compress = _zstandard().compressor.compress
    if chosen == Filter.NONE:
        return [compress(block)]
    values, streams = (block if chosen in _BY_ROWS else block.T).ravel(), []
    if chosen == Filter.SPARSE:
        streams.append(compress(np.packbits(used := values != 0)))
        values = values[used]
    elif chosen != Filter.PLANES:
        whole = values.view(f"<i{block.itemsize}")
        values = whole.copy()
        values[1:] -= whole[:-1]
    if values.dtype.kind == "i":  # The sign goes to the lowest bit, so that small values have only low bytes.
        values = ((values + values) ^ (values >> 8 * block.itemsize - 1)).view(f"<u{block.itemsize}")
    shifts = range(0, int(values.max(initial=1)).bit_length(), 8)
    return streams + [compress((values >> shift if shift else values).astype(np.uint8)) for shift in shifts]


def _expanded(stream: memoryview, size: int) -> np.ndarray:
    import zstandard

    try:
        if zstandard.frame_content_size(stream) != size:  # It would allocate whatever the frame asks for.
            raise ValueError("A stream has the wrong size.")
        return np.frombuffer(_zstandard().decompressor.decompress(stream), np.uint8)
    except zstandard.ZstdError as error:
        raise ValueError("A stream does not decompress.") from error


def _restore(block: np.ndarray, chosen: Filter, streams: list[memoryview]) -> None:
    if not 1 <= len(streams) - (chosen == Filter.SPARSE) <= (block.itemsize if chosen else 1):
        raise ValueError("A block has the wrong number of streams.")
    if chosen == Filter.NONE:
        block.reshape(-1).view(np.uint8)[:] = _expanded(streams[0], block.nbytes)
        return
    count, is_summed = block.size, chosen in (Filter.DELTAS, Filter.ROW_DELTAS)
    if chosen == Filter.SPARSE:
        used = np.unpackbits(_expanded(streams.pop(0), (count + 7) // 8), count=count).view(bool)
        count = int(np.count_nonzero(used))
    values = _expanded(streams.pop(), count).astype(f"<u{block.itemsize}")
    for plane in reversed(streams):
        values *= 256
        values |= _expanded(plane, count)
    if is_summed or block.dtype.kind == "i":
        values = (values >> 1) ^ -(values & 1)
    values = (np.cumsum(values, dtype=values.dtype, out=values) if is_summed else values).view(block.dtype)
    if chosen == Filter.SPARSE:
        block.fill(0)
        block.reshape(-1)[used] = values
    elif chosen in _BY_ROWS:
        block.reshape(-1)[:] = values
    else:
        for number, column in enumerate(values.reshape(block.shape[1], -1)):
            block[:, number] = column


def _zstandard() -> Any:
    """Return this thread's compressor and decompressor."""
    if not hasattr(_contexts, "compressor"):
        import zstandard

        _contexts.compressor, _contexts.decompressor = zstandard.ZstdCompressor(1), zstandard.ZstdDecompressor()
    return _contexts
