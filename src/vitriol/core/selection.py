"""Stream compaction: choosing rows of buffers, so that only those come back from a GPU."""

import functools
from enum import IntEnum
from typing import Any

import numpy as np

from vitriol.core.compute.device import gpu_in_use
from vitriol.core.compute.kernels import AnyArray, Buffer, Floats, Ints, Static, func, in_runs_of, kernel, qd

_FEW = 2048  # The rows that NumPy moves in about the time of a launch.


class _Scan(IntEnum):
    RUN = 256  # The rows to a block, and the blocks to a group.


class Selection:
    """Some of `total` rows. `order` has their indices."""

    def __init__(self, order: Buffer, total: int) -> None:
        self.order, self.total = order, total

    @classmethod
    def over(cls, weights: Buffer, level: float = 0.0) -> "Selection":
        """Return the rows, in order, whose weights are over a level. It waits once for a GPU, to count them."""
        count = len(weights)
        if not count:
            return cls(Buffer.empty(0, np.int32), 0)
        if count < 8 * _FEW and not gpu_in_use():
            return cls.at((weights.read() > np.float32(level)).nonzero()[0], count)
        blocks = -(-count // _Scan.RUN)
        starts, chosen = Buffer.empty(blocks + -(-blocks // _Scan.RUN), np.int32), Buffer.empty(1, np.int32)
        _count(weights.constant, count, level, blocks, starts, chosen)
        order = Buffer.empty(int(chosen.read()[0]), np.int32)
        if len(order):
            _place(weights.constant, count, level, blocks, starts.constant, order)
        return cls(order, count)

    @classmethod
    def at(cls, indices: np.ndarray, total: int) -> "Selection":
        return cls(Buffer(indices.astype(np.int32)), total)

    @classmethod
    def flagged(cls, flags: "np.ndarray | Selection") -> "Selection":
        """Return the rows that a boolean array marks. A selection is returned as it is."""
        return flags if isinstance(flags, Selection) else cls.at(np.flatnonzero(flags), len(flags))

    def __len__(self) -> int:
        return len(self.order)

    @property
    def indices(self) -> np.ndarray:
        return self.order.read()

    @functools.cached_property
    def others(self) -> "Selection":
        """The rows that it leaves out. Its own must be in order, with no repeats."""
        order = Buffer.empty(self.total - len(self), np.int32)
        _between(self.order.constant, len(self), len(order), -(-len(order) // _Scan.RUN), order)
        return Selection(order, self.total)

    def gather(self, column: Buffer) -> Buffer:
        """Return its rows of a column."""
        return gathered(column, self.order)

    def read(self, column: Buffer) -> np.ndarray:
        """Return a copy of its rows of a column, for NumPy."""
        return self.gather(column).host

    def scatter(self, column: Buffer, rows: Buffer | np.ndarray) -> None:
        """Replace its rows of a column."""
        if len(self):
            given = rows if isinstance(rows, Buffer) else Buffer(np.asarray(rows, column.dtype))
            _scatter(given.constant, self.order.constant, len(self), column, column.width)


def gathered(column: Buffer, order: Buffer, rows: Buffer | None = None) -> Buffer:
    """Return the rows of a column at some indices, in a new buffer or in `rows`."""
    count = len(order)
    if count < _FEW and not gpu_in_use():
        taken = column.read().take(order.read(), 0, None if rows is None else rows.host, "clip")
        return Buffer(taken) if rows is None else rows
    rows = column.like(count) if rows is None else rows
    if count:
        _gather(column.constant, order.constant, count, rows, column.width)
    return rows


@func
def row_of(column: Static, n: int, width: Static) -> Any:
    """Return a row of an `AnyArray` as a vector. A GPU keeps rows as vectors, and the CPU as a second axis."""
    if qd.static(len(column.shape) == 2):
        return qd.Vector([column[n, k] for k in qd.static(range(width))])
    elif qd.static(len(column.element_shape())):
        return column[n]
    else:
        return qd.Vector([column[n]])


@func
def set_row(column: Static, n: int, row: Static, width: Static) -> None:
    """Replace a row of an `AnyArray` that has several numbers in each."""
    if qd.static(len(column.shape) == 2):
        for k in qd.static(range(width)):
            column[n, k] = row[k]
    else:
        column[n] = row


@func
def _copy_row(source: Static, origin: int, target: Static, n: int, width: Static) -> None:
    if qd.static(len(source.shape) == 1):  # Scalars, or a GPU's vectors.
        target[n] = source[origin]
    else:
        row = row_of(source, origin, width)
        set_row(target, n, row, width)


@kernel
def _gather(source: AnyArray, order: Ints, count: int, target: AnyArray, width: Static) -> None:
    in_runs_of(1024)
    for n in range(count):
        _copy_row(source, order[n], target, n, width)


@kernel
def _scatter(source: AnyArray, order: Ints, count: int, target: AnyArray, width: Static) -> None:
    in_runs_of(1024)
    for n in range(count):
        _copy_row(source, n, target, order[n], width)


@func
def accumulate(counts: Static, first: int, many: int, stride: int) -> int:
    """Replace some counts by the sums of those before them, and return their total."""
    total = 0
    for n in range(many):
        own = counts[first + n * stride]
        counts[first + n * stride] = total
        total += own
    return total


@kernel
def _count(weights: Floats, count: int, level: float, blocks: int, starts: Ints, chosen: Ints) -> None:
    """Find where each block's rows start within its group's, and after those where each group's do."""
    in_runs_of(64)
    for block in range(blocks):
        own = 0
        for n in range(block * _Scan.RUN, qd.min(block * _Scan.RUN + _Scan.RUN, count)):
            own += qd.select(weights[n] > level, 1, 0)
        starts[block] = own
    in_runs_of(256)
    for group in range((blocks + _Scan.RUN - 1) // _Scan.RUN):
        starts[blocks + group] = accumulate(starts, group * _Scan.RUN, qd.min(_Scan.RUN, blocks - group * _Scan.RUN), 1)
    for _ in range(1):
        chosen[0] = accumulate(starts, blocks, (blocks + _Scan.RUN - 1) // _Scan.RUN, 1)


@kernel
def _place(weights: Floats, count: int, level: float, blocks: int, starts: Ints, order: Ints) -> None:
    in_runs_of(32)
    for block in range(blocks):
        place = starts[blocks + block // _Scan.RUN] + starts[block]
        for n in range(block * _Scan.RUN, qd.min(block * _Scan.RUN + _Scan.RUN, count)):
            if weights[n] > level:
                order[place] = n
                place += 1


@kernel
def _between(chosen: Ints, count: int, left: int, blocks: int, order: Ints) -> None:
    """List the indices that are not chosen. The nth is n, and one more for each that is chosen before it."""
    in_runs_of(32)
    for block in range(blocks):
        passed = 0
        for n in range(block * _Scan.RUN, qd.min(block * _Scan.RUN + _Scan.RUN, left)):
            high = qd.select(chosen[qd.max(qd.min(passed, count - 1), 0)] - passed > n, passed, count)
            while passed < high:
                middle = (passed + high) >> 1
                is_before = chosen[middle] - middle <= n
                passed, high = qd.select(is_before, middle + 1, passed), qd.select(is_before, high, middle)
            order[n] = n + passed
