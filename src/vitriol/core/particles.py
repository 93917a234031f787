"""Particles as named columns with stable ids."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from vitriol.core.compute.device import gpu_in_use
from vitriol.core.compute.kernels import AnyArray, Buffer, kernel
from vitriol.core.errors import VitriolError, unknown
from vitriol.core.internal import internal
from vitriol.core.record import record
from vitriol.core.selection import Selection, gathered

BORN = "_born"
"""The column of the times, in seconds, at which particles were emitted."""
LONG_AGO = -1e9
"""The birth time of a particle whose source gives it no moment within a step. It is before any pre-roll."""
RADIUS = "_radius"
"""The column of each particle's own radius, in metres, if they differ. One that is 0 has the usual."""
LAST_SEEN = "_seen_"
"""The start of the name of a column of earlier positions. A new particle's is where it is added."""
_ZERO = np.zeros(())
_MANY = 4096
SOLVER_COLUMNS: set[str] = set()


def solver_column(name: str) -> str:
    """Declare a column that only one solver reads, and that it can start again from zero. Only checkpoints keep it."""
    SOLVER_COLUMNS.add(name)
    return name


@internal(
    "buffer", "buffer_or_none", "floats", "move_origin", "next_id", "put", "remove", "reorder", "split_off",
    "take_back",
)  # fmt: skip
@record("particles")
class Particles:
    """Columns of float32 or int32, each a value or a row for every particle: `particles["acidity"] *= 0.5`.

    "position" (metres from `origin`), "velocity" (m/s) and "id" always exist. Assigning to a new name adds a
    column, which then follows sorting, deletion, caching and export. Names that start with "_" are not exported.
    Order changes from step to step; an id is never changed or reused. `radius` is for drawing, in metres.
    """

    def __init__(
        self,
        columns: Mapping[str, np.ndarray] | None = None,
        origin: Any = (0.0, 0.0, 0.0),
        radius: float = 0.005,
        next_id: int = 0,
    ) -> None:
        self.origin = np.array(origin, np.float64)
        self.radius = float(radius)
        self.next_id = next_id
        self._columns = {"position": Buffer.zeros((0, 3)), "velocity": Buffer.zeros((0, 3))}
        self._columns["id"] = Buffer.zeros(0, np.int32)
        if columns is not None:
            self.add(**columns)

    def to_record(self) -> dict[str, Any]:
        columns = {name: column.read() for name, column in self._columns.items()}
        return {"columns": columns, "origin": self.origin, "radius": self.radius, "next_id": self.next_id}

    @classmethod
    def from_record(cls, columns: Mapping[str, np.ndarray], **settings: Any) -> "Particles":
        particles = cls(**settings)
        particles._columns = {name: Buffer(column) for name, column in columns.items()}
        return particles

    def __len__(self) -> int:
        return len(self._columns["id"])

    def __iter__(self) -> Iterator[str]:
        return iter(self._columns)

    def __contains__(self, name: object) -> bool:
        return name in self._columns

    def __getitem__(self, name: str) -> np.ndarray:
        return self.buffer(name).host

    def __setitem__(self, name: str, values: Any) -> None:
        values = np.asarray(values)
        if name not in self._columns:
            self._add_column(name, values, len(self))
        column = self[name]
        if values is not column:
            _fill(name, column, values)

    def __delitem__(self, name: str) -> None:
        del self._columns[name]

    def buffer(self, name: str) -> Buffer:
        """Return a column for a kernel."""
        if name not in self._columns:
            raise unknown("particle attribute", name, self._columns)
        return self._columns[name]

    def buffer_or_none(self, name: str) -> Buffer:
        """Return a column of floats for a kernel, or an empty buffer if there is none."""
        return self._columns[name] if name in self._columns else Buffer.zeros(0)

    def floats(self, name: str) -> Buffer:
        """Return a column for a kernel that takes one float for each. Whole numbers become floats, and none zeros."""
        if name not in self._columns:
            self.put(name, Buffer.zeros(len(self)))
        if len((column := self._columns[name]).shape) > 1:
            raise VitriolError(f"The particle attribute '{name}' has a row of numbers for each; give it one.")
        if column.dtype != np.float32:
            self.put(name, Buffer.of(column.read()))
        return self._columns[name]

    def put(self, name: str, column: Buffer) -> None:
        """Make a buffer, which has a row for each particle and nothing else holds, a column."""
        self._columns[name] = column

    @property
    def world_positions(self) -> np.ndarray:
        """The positions with the origin added, as a float64 copy."""
        positions = self.buffer("position").read().astype(np.float64)
        if self.origin.any():
            positions += self.origin
        return positions

    @property
    def radii(self) -> np.ndarray:
        """Each one's radius, in metres. It is `radius`, except that whitewater's points have their own."""
        own = self.buffer(RADIUS).read() if RADIUS in self else np.zeros(len(self), np.float32)
        return np.where(own > 0, own, np.float32(self.radius))

    def add(self, /, position: np.ndarray, **columns: Any) -> None:
        """Append particles at (n, 3) positions. A column left out is zero for them, and a new one for the others."""
        count = len(position)
        if self.next_id + count >= 2**31:
            raise VitriolError("Over two billion particles were emitted, which is more than ids allow. Emit fewer.")
        ids = np.arange(self.next_id, self.next_id + count)
        given: dict[str, Any] = {"id": ids, "position": position, **columns}
        given = {name: values if isinstance(values, Buffer) else np.asarray(values) for name, values in given.items()}
        given |= {name: given["position"] for name in self._columns if name.startswith(LAST_SEEN)}
        for name, values in given.items():
            if name not in self._columns:
                self._add_column(name, values, count)
        if count:
            self._columns = {name: self._extended(name, given.get(name, _ZERO), count) for name in self._columns}
            self.next_id = max(self.next_id, int(given["id"].max()) + 1)

    def keep(self, kept: np.ndarray) -> None:
        """Delete the particles for which the boolean array `kept` is false."""
        if not kept.all():
            self.reorder(Buffer(np.flatnonzero(kept).astype(np.int32)))

    def remove(self, chosen: Selection) -> None:
        if chosen.total != len(self):
            raise VitriolError(f"{chosen.total} flags were given for {len(self)} particles; give one for each.")
        if len(chosen):
            self.reorder(chosen.others.order)

    def split_off(self, chosen: np.ndarray) -> "Particles":
        """Remove the particles that a boolean array marks, and return them."""
        taken = Particles(origin=self.origin, radius=self.radius, next_id=self.next_id)
        taken._columns = dict(self._columns)
        taken.reorder(Buffer(np.flatnonzero(chosen).astype(np.int32)))
        self.keep(~chosen)
        return taken

    def take_back(self, taken: "Particles") -> None:
        """Undo `split_off`. A column that only one side now has is zero for the other."""
        for lacking, other in ((self, taken), (taken, self)):
            for name, column in other._columns.items():
                if name not in lacking:
                    lacking._columns[name] = Buffer.zeros((len(lacking), *column.shape[1:]), column.dtype)
        self._columns = {name: _joined(column, taken._columns[name]) for name, column in self._columns.items()}

    def move_origin(self, origin: np.ndarray) -> None:
        """Measure positions from another point in the world."""
        for name in self._columns:
            if name == "position" or name.startswith(LAST_SEEN):
                self[name] = self.buffer(name).read() + self.origin - origin
        self.origin = origin

    def reorder(self, order: Buffer) -> None:
        """Replace the particles by those at the indices in `order`."""
        for name, column in self._columns.items():
            # Sources would otherwise copy each large column again after every sort.
            has_room = len(order) >= _MANY and not gpu_in_use()
            self._columns[name] = gathered(column, order, Buffer(_with_room(column, len(order))) if has_room else None)

    def _add_column(self, name: str, values: np.ndarray | Buffer, count: int) -> None:
        if values.dtype.kind not in "biuf" or len(values.shape) > 2:
            raise VitriolError(f"The particle attribute '{name}' must be a number or a row of numbers for each.")
        # A lone Python integer is most often a float typed without its point.
        whole = values.dtype.kind in "iu" and len(values.shape) > 0
        row = values.shape[1:] if len(values.shape) == 2 or values.shape == (count,) else values.shape
        self._columns[name] = Buffer.zeros((len(self), *row), np.int32 if whole else np.float32)

    def _extended(self, name: str, values: np.ndarray | Buffer, count: int) -> Buffer:
        column = self._columns[name]
        if isinstance(values, Buffer):
            return _joined(column, values)
        if gpu_in_use():
            return _joined(column, Buffer(_fill(name, np.empty((count, *column.shape[1:]), column.dtype), values)))
        rows = _lengthened(column, count)
        _fill(name, rows[-count:], values)
        return Buffer(rows)


def _fill(name: str, rows: np.ndarray, values: np.ndarray) -> np.ndarray:
    try:
        if values.ndim > rows.ndim:  # NumPy would drop leading axes of one.
            raise ValueError
        rows[...] = values
    except ValueError:
        raise VitriolError(f"The particle attribute '{name}' has shape {values.shape}; give {rows.shape}.") from None
    return rows


class _Storage(np.ndarray):
    """The memory of a column, with rows to spare after the `used` ones, so that several sources copy it only once."""

    used: int


def _with_room(like: Buffer, count: int) -> np.ndarray:
    """Return unfilled rows at the start of a new `_Storage`."""
    storage = _Storage((count + count // 16 + 64, *like.shape[1:]), like.dtype)
    storage.used = count
    return np.ndarray((count, *like.shape[1:]), like.dtype, storage)


def _lengthened(column: Buffer, more: int) -> np.ndarray:
    """Return a column's rows and some unfilled ones, in place if there is room."""
    old = column.read()
    count, total, storage = len(old), len(old) + more, old.base
    if isinstance(storage, _Storage) and storage.used == count and len(storage) >= total:
        storage.used = total
        return np.ndarray((total, *old.shape[1:]), old.dtype, storage)
    rows = _with_room(column, total)
    rows[:count] = old
    return rows


def _joined(column: Buffer, added: Buffer) -> Buffer:
    if not gpu_in_use():
        rows = _lengthened(column, len(added))
        rows[len(column) :] = added.read()
        return Buffer(rows)
    joined = column.like(len(column) + len(added))
    _append(column.constant, len(column), added.constant, len(joined), joined)
    return joined


@kernel
def _append(old: AnyArray, count: int, added: AnyArray, total: int, joined: AnyArray) -> None:
    for n in range(total):
        if n < count:
            joined[n] = old[n]
        else:
            joined[n] = added[n - count]
