"""A scalar field on sparse tiles, and sampling it."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from vitriol.core.compute.kernels import Buffer, Floats, Ints, Static, Vec, Vecs, func, in_runs_of, kernel, qd
from vitriol.core.compute.memory import check_memory
from vitriol.core.errors import check_positive
from vitriol.core.internal import internal
from vitriol.core.maths import shifted_by
from vitriol.core.record import record
from vitriol.core.tiles import TILE, TILE_VALUES, Slot, Tiles, TilesView, find_tile, index_near, offset


@internal("filled", "on", "on_device", "positions", "sample_with_gradient")
@record("field")
class Field:
    """A sparse voxel grid of float32, such as an SDF or a density. `cell` is its voxel size, in metres.

    Sample (i, j, k) lies at `origin + cell * (i, j, k)`. An SDF is in metres, negative inside, and limited to
    ±`outside`; its tiles hold every sample that is nearer than that to the surface.
    """

    def __init__(self, tiles: Tiles, values: np.ndarray | Buffer, cell: float, origin: Any = (0.0, 0.0, 0.0)) -> None:
        """`values` holds 512 a slot, the two constant tiles first."""
        check_positive("cell", cell)
        self.tiles = tiles
        self.buffer = values if isinstance(values, Buffer) else Buffer(np.asarray(values, np.float32).ravel())
        self.cell = float(cell)
        self.origin = np.array(origin, np.float64)

    @classmethod
    def filled(
        cls, tiles: Tiles, cell: float, outside: float = 0.0, inside: float = 0.0, origin: Any = (0.0, 0.0, 0.0)
    ) -> "Field":
        """Return a field that is `outside` everywhere but in the tiles listed as inside."""
        values = np.full((tiles.slots, TILE_VALUES), outside, np.float32)
        values[Slot.INSIDE] = inside
        return cls(tiles, values, cell, origin)

    @classmethod
    def of_distance(
        cls,
        distance: Callable[[np.ndarray], np.ndarray],
        bounds: np.ndarray,
        cell: float,
        band: float,
        origin: Any = (0.0, 0.0, 0.0),
    ) -> "Field":
        """Sample a signed distance function of (n, 3) points, whose surface lies within `bounds` (low, high)."""
        origin = np.array(origin, np.float64)
        low = np.floor((bounds[0] - band - origin) / (cell * TILE)).astype(int)
        high = np.floor((bounds[1] + band - origin) / (cell * TILE)).astype(int)
        coords = np.stack(np.meshgrid(*map(np.arange, low, high + 1), indexing="ij"), -1).reshape(-1, 3)
        central = distance(origin + (coords * TILE + 3.5) * cell)
        near = np.abs(central) < band + 3.5 * 3**0.5 * cell
        field = cls.filled(Tiles(coords[near], coords[~near & (central < 0)]), cell, band, -band, origin)
        field.values[2 * TILE_VALUES :] = np.clip(distance(field.positions()), -band, band)
        return field

    def to_record(self) -> dict[str, Any]:
        return {"tiles": self.tiles, "values": self.buffer.read(), "cell": self.cell, "origin": self.origin}

    @property
    def values(self) -> np.ndarray:
        """All stored samples, flat and in no promised order, to read or change."""
        return self.buffer.host

    @property
    def outside(self) -> float:
        """The value far from every tile."""
        return float(self.buffer.read()[0])

    def copy(self) -> "Field":
        """Return a field with values of its own."""
        return Field(self.tiles, self.buffer.read().copy(), self.cell, self.origin)

    def on(self, tiles: Tiles) -> "Field":
        """Return a copy on another tile set. Tiles that are new take the constant that they read as before."""
        return Field(tiles, self.buffer.read().reshape(-1, TILE_VALUES)[self._slots(tiles)], self.cell, self.origin)

    def on_device(self, tiles: Tiles) -> "Field":
        """Return the same, made by a kernel, so that it stays on a GPU."""
        return Field(tiles, read_tiles(self.buffer, self._slots(tiles)), self.cell, self.origin)

    def _slots(self, tiles: Tiles) -> np.ndarray:
        slots = self.tiles.slots_of(tiles)
        slots[Slot.INSIDE] = Slot.INSIDE
        return slots

    def positions(self, indices: np.ndarray | None = None) -> np.ndarray:
        """Return where the samples at some storage indices lie, or all but the constant tiles', as (n, 3) float64."""
        return self.origin + self.tiles.samples(indices) * self.cell

    def dense(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the values in a box round all its tiles, indexed [x, y, z], and where the first lies, in metres."""
        if not len(coords := np.concatenate([self.tiles.coords, self.tiles.inside])):
            return np.zeros((0, 0, 0), np.float32), self.origin
        low, sides = coords.min(0), np.ptp(coords, axis=0) + 1
        check_memory("A dense copy of the field", 8.0 * TILE_VALUES * math.prod(sides.tolist()), "Use its `sample`.")
        slots = self.tiles.find(np.indices(sides).reshape(3, -1).T + low)
        cubes = self.buffer.read().reshape(-1, TILE_VALUES)[slots].reshape(*sides, TILE, TILE, TILE)
        return cubes.transpose(0, 3, 1, 4, 2, 5).reshape(sides * TILE), self.origin + low * (TILE * self.cell)

    def sample(self, points: np.ndarray) -> np.ndarray:
        """Return the trilinear value at (n, 3) points."""
        return self._sampled(points)[0].host

    def sample_with_gradient(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the trilinear value and its gradient, per metre, at (n, 3) points."""
        values, gradients = self._sampled(points)
        return values.host, gradients.read() / np.float32(self.cell)

    def _sampled(self, points: np.ndarray) -> tuple[Buffer, Buffer]:
        at = Buffer(self._in_cells(points))
        values, gradients = Buffer.empty(len(at)), at.like(len(at))
        _sample_points(self.tiles.view, self.buffer.constant, at.constant, len(at), values, gradients)
        return values, gradients

    def _in_cells(self, points: np.ndarray) -> np.ndarray:
        local = shifted_by(np.reshape(points, (-1, 3)), -self.origin)
        return np.divide(local, self.cell, out=np.empty(local.shape, np.float32), casting="same_kind")

    @property
    def volume(self) -> float:
        """The volume, in m³, where a distance field is negative."""
        filled = Buffer.empty(self.tiles.slots, np.int32)
        _count_filled(self.buffer.constant, self.tiles.slots, 1 / self.cell, filled)
        return (
            int(filled.read()[2:].sum(dtype=np.int64)) / 2**21 + len(self.tiles.inside) * TILE_VALUES
        ) * self.cell**3


def read_tiles(values: Buffer, slots: np.ndarray) -> Buffer:
    """Return a copy of the tiles at some slots of a field's values, which stay on their device."""
    copied = Buffer.empty(len(slots) * TILE_VALUES)
    _copy_tiles(values.constant, Buffer.of(slots, np.int32).constant, len(slots), 0, copied)
    return copied


def write_tiles(values: Buffer, slots: np.ndarray, copied: Buffer) -> None:
    """Undo `read_tiles`, but for the constant tiles."""
    _copy_tiles(copied.constant, Buffer.of(slots, np.int32).constant, len(slots), 1, values)


@func
def blend(corners: Static, f: Vec) -> qd.math.vec4:
    """Interpolate a cube's 8 corners (x slowest) at `f`, giving the gradient and then the value."""
    dz = qd.Vector([corners[2 * n + 1] - corners[2 * n] for n in qd.static(range(4))])
    z = qd.Vector([corners[2 * n] + f[2] * dz[n] for n in qd.static(range(4))])
    dy0, dy1 = z[1] - z[0], z[3] - z[2]
    y0, y1 = z[0] + f[1] * dy0, z[2] + f[1] * dy1
    dz0, dz1 = dz[0] + f[1] * (dz[1] - dz[0]), dz[2] + f[1] * (dz[3] - dz[2])
    return qd.Vector([y1 - y0, dy0 + f[0] * (dy1 - dy0), dz0 + f[0] * (dz1 - dz0), y0 + f[0] * (y1 - y0)])


@func
def sample_tile(neighbours: Static, values: Static, slot: int, at: Vec) -> qd.math.vec4:
    """Return the gradient, per cell, and value at `at`, in cells from the origin, which lies in the tile at `slot`."""
    base = qd.floor(at, qd.i32)
    local = base & 7
    corners = qd.Vector.zero(qd.f32, 8)
    if local.max() < 7:
        first = slot * 512 + offset(local)
        for n in qd.static(range(8)):
            corners[n] = values[first + (n >> 2) * 64 + (n >> 1 & 1) * 8 + (n & 1)]
    else:
        for n in qd.static(range(8)):
            corners[n] = values[index_near(neighbours, slot, local + qd.Vector([n >> 2, n >> 1 & 1, n & 1]))]
    return blend(corners, at - base)


@func
def sample_field(tiles: TilesView, values: Static, at: Vec) -> qd.math.vec4:
    """Return the gradient, per cell, and value at `at`, in cells from the origin.

    A point in a constant tile reads that constant, so a set must reach one sample below the values that matter.
    """
    return sample_tile(tiles.neighbours, values, find_tile(tiles, qd.floor(at, qd.i32) >> 3), at)


@kernel
def _sample_points(tiles: TilesView, values: Floats, at: Vecs, count: int, out: Floats, gradients: Vecs) -> None:
    in_runs_of(256)
    for n in range(count):
        found = sample_field(tiles, values, at[n])
        out[n] = found[3]
        gradients[n] = found[:3]


@kernel
def _count_filled(values: Floats, slots: int, scale: float, filled: Ints) -> None:
    """Add up the share of each cell that is inside, by tile and in fixed point, which loses nothing in the sum."""
    in_runs_of(32)
    for slot in range(slots):
        total = 0
        for n in range(slot * 512, slot * 512 + 512):
            total += qd.cast(qd.min(qd.max(0.5 - values[n] * scale, 0.0), 1.0) * 2097152.0 + 0.5, qd.i32)
        filled[slot] = total


@kernel
def _copy_tiles(source: Floats, slots: Ints, count: int, is_back: int, target: Floats) -> None:
    in_runs_of(256)
    for sheet in range(count * 8):
        theirs = slots[sheet >> 3] * 512 + (sheet & 7) * 64
        if not is_back or theirs >= 1024:
            origin, first = qd.select(is_back, sheet * 64, theirs), qd.select(is_back, theirs, sheet * 64)
            for n in range(64):
                target[first + n] = source[origin + n]
