"""Cut cells: the face fractions and solid velocities that colliders give a grid, cached where nothing has changed.

A cut cell is sampled at 27 points. One pressure cannot serve both sides of a wall, so a cell whose open points
fall into two groups is closed altogether: however thin a wall is, it blocks every face across it.
"""

import numpy as np

from vitriol.core.compute.kernels import (
    Buffer,
    Ints,
    IRows,
    Static,
    VecRows,
    Vecs,
    func,
    in_runs_of,
    kernel,
    qd,
    simd_kernel,
)
from vitriol.core.maths import cube_corner
from vitriol.core.tiles import TILE, TILE_VALUES, Tiles, TilesView, offset, rows_beside, sample_at
from vitriol.geometry.colliders.colliders import BodyTransforms, Colliders
from vitriol.geometry.colliders.view import (
    BodyColumn,
    CollidersView,
    body_velocity,
    distance_to,
    distances_round,
    param,
    two_nearest,
)
from vitriol.geometry.solids.sdf_edits import SdfEdits
from vitriol.numerics.boundary import Boundary, Cut
from vitriol.numerics.simd.rows import axis_row, copy_vectors, load_row, next_row, store_axes, store_row


class CutCells:
    """The boundary that some colliders make on a grid of `cell` metres."""

    def __init__(self, colliders: Colliders, cell: float) -> None:
        self.colliders, self.cell = colliders, cell
        self._tiles = Tiles()
        self._arrays = _allocate(self._tiles)
        self._before: tuple[BodyTransforms | None, float] = None, 0.0
        self._sdf_edits = SdfEdits(colliders)

    def boundary(self, tiles: Tiles, time: float, dt: float) -> Boundary:
        """Return the boundary on `tiles` for the step from `time`."""
        source = self._tiles.slots_of(tiles)
        stale = (np.flatnonzero(self._changed(tiles, time, dt) | (source[2:, None] == 0)) + 16).astype(np.int32)
        if tiles is not self._tiles:
            arrays = _allocate(tiles)
            _copy_tiles(Buffer(source), tiles.slots, *(array.constant for array in self._arrays), *arrays)
            self._tiles, self._arrays = tiles, arrays
        fraction, velocity, cut = self._arrays
        if len(stale):
            # Points this far out on both sides of a wall cannot be neighbours, even if it is thinner than their gap.
            margin = max([0.0] + [0.25 - 0.5 * solid.cell / self.cell for solid in self.colliders.solids])
            bodies = self.colliders.view(time, dt)
            _cut(bodies, tiles.view, Buffer(stale), len(stale), self.cell, margin, fraction, velocity, cut)
        closed = fraction.like(len(fraction))
        _close_split_cells(tiles.view, fraction.constant, cut.constant, closed)
        return Boundary(closed, velocity, cut)

    def _changed(self, tiles: Tiles, time: float, dt: float) -> np.ndarray:
        """Return which eighths of each tile are near a piece that moved or was carved since the last call."""
        now, (before, last_dt) = self.colliders.transforms(time, dt), self._before
        self._before, (carved, located) = (now, dt), self._sdf_edits.since_last(now)
        if before is None or len(before.params) != len(now.params):
            return np.ones((len(tiles), 8), bool)
        moved = (now.params != before.params).any(1) | (now.params[:, BodyColumn.MOVING] > 0) & (dt != last_dt)
        whole = moved | (now.edits != before.edits) & ~located
        swept = np.concatenate([now.boxes[whole], before.boxes[whole]], 1) / self.cell
        # A body changes the cells whose centres are within two of it, and its box has the band round it already.
        margin = min(0.5 + 3**0.5 * max(2 - self.colliders.reach / self.cell, 0), 3)
        changed = np.zeros((tiles.slots, 8), bool)
        if len(swept):
            changed[2:] = _eighths_within(tiles, swept.min(1) - margin, swept.max(1) + margin)
        if len(carved):
            low, high = np.floor((carved / self.cell + [[-0.01], [0.01]]) / 4).astype(int).swapaxes(0, 1)
            steps = np.indices((high - low).max(0) + 1).reshape(3, -1).T
            eighths = np.minimum(low[:, None] + steps, high[:, None]).reshape(-1, 3)
            changed[tiles.find(eighths >> 1), (eighths & 1) @ [4, 2, 1]] = True
        return changed[2:]


def _eighths_within(tiles: Tiles, low: np.ndarray, high: np.ndarray) -> np.ndarray:
    """Flag the eighths of each tile that have a cell's centre in any of some boxes, whose corners are in cells."""
    bits = []
    for axis in range(3):
        coords, which = np.unique(tiles.coords[:, axis], return_inverse=True)
        first = (TILE * coords[:, None] + (0.5, 4.5))[..., None]
        bits.append(np.packbits((first + 3 >= low[:, axis]) & (first <= high[:, axis]), axis=2)[which])
    return (bits[0][:, :, None, None] & bits[1][:, None, :, None] & bits[2][:, None, None]).any(4).reshape(-1, 8)


def _allocate(tiles: Tiles) -> tuple[Buffer, Buffer, Buffer]:
    cells = tiles.slots * TILE_VALUES
    if len(tiles):
        return Buffer.empty((cells, 3)), Buffer.empty((cells, 3)), Buffer.empty(cells, np.int32)
    return (
        Buffer(np.ones((cells, 3), np.float32)),
        Buffer.zeros((cells, 3)),
        Buffer(np.full(cells, Cut.OPEN_OCTANTS, np.int32)),
    )


@func
def _is_split(points: int) -> bool:
    """Say whether the set bits of a 3×3×3 mask, x slowest, form more than one face-connected group."""
    group, before = points & -points, 0
    while group != before:
        before = group
        along_z = ((group & 0x36DB6DB) << 1) | ((group & 0x6DB6DB6) >> 1)
        along_y = ((group & 0xFC7E3F) << 3) | ((group & 0x7E3F1F8) >> 3)
        group = (group | along_z | along_y | ((group & 0x3FFFF) << 9) | (group >> 9)) & points
    return group != points


@func
def _face_fraction(samples: Static, axis: Static, clear: int) -> float:
    """Return the open fraction of the cell's lower face on `axis`, from its four quarters, if any point is `clear`."""
    across, along = qd.static((3, 1) if axis == 0 else (9, 1) if axis == 1 else (9, 3))
    share = 0.0
    for i, j in qd.static(qd.ndrange(2, 2)):
        corners = qd.Vector([samples[(i + (n >> 1)) * across + (j + (n & 1)) * along] for n in qd.static(range(4))])
        size = qd.abs(corners).sum()
        share += 0.125 * (size + corners.sum()) / (size + 1e-20)
    return qd.select(share > 0.02 and (clear & qd.static((0x1FF, 0x1C0E07, 0x1249249)[axis])) != 0, share, 0.0)


@func
def _in_cells(distance: float, cell: float) -> float:
    return distance * (1 / cell) - 1e-3  # The offset closes a face that lies exactly on a wall.


@kernel
def _cut(
    bodies: CollidersView,
    tiles: TilesView,
    stale: Ints,
    count: int,
    cell: float,
    margin: float,
    fraction: Vecs,
    velocity: Vecs,
    cut: Ints,
) -> None:
    in_runs_of(128)
    for job in range(count * 64):  # `stale` lists eighths of tiles.
        eighth = stale[job >> 6]
        i = (eighth >> 3) * 512 + offset(4 * cube_corner(eighth & 7) + (qd.Vector([job >> 4, job >> 2, job]) & 3))
        low = qd.cast(sample_at(tiles, i), qd.f32)
        samples, centre, body = qd.Vector.zero(qd.f32, 27), (low + 0.5) * cell, 0
        nearest, second = two_nearest(bodies, centre, body)
        central, clear, bits, moving = _in_cells(nearest, cell), 0, 0, qd.Vector.zero(qd.f32, 3)
        owners = qd.Vector([body, body, body])  # Of the faces. Those of a cell that is not cut all take its centre's.
        if qd.abs(central) <= 0.9:
            # It is alone if no other body comes within half a cell of this one.
            if not (second > 1.45 * cell and distances_round(bodies, body, centre, 0.5 * cell, samples)):
                for n in range(27):
                    point, owner = (low + 0.5 * qd.Vector([n // 9, n // 3 % 3, n % 3])) * cell, body
                    if second > 1.45 * cell:
                        samples[n] = distance_to(bodies, body, point)[3]
                    else:
                        samples[n] = two_nearest(bodies, point, owner)[0]
                    owners = qd.select(qd.Vector([4, 10, 12]) == n, owner, owners)
            for n in qd.static(range(27)):
                samples[n] = _in_cells(samples[n], cell)
                clear |= qd.select(samples[n] > margin, 1 << n, 0)
        if central < 1.9 and bodies.count > 0:  # A clear cell's face is closed if the cell beyond it is split.
            for axis in range(3):
                if param(bodies, owners[axis], BodyColumn.MOVING) > 0:
                    face = qd.select(qd.Vector([0, 1, 2]) == axis, 0, 1)
                    moving += (1 - face) * body_velocity(bodies, owners[axis], (low + 0.5 * face) * cell)
        shares = qd.Vector.zero(qd.f32, 3)
        if central > 0.9:
            shares, bits = qd.Vector.one(qd.f32, 3), Cut.OPEN_OCTANTS
        elif central >= -0.9:
            for axis in qd.static(range(3)):
                shares[axis] = _face_fraction(samples, axis, clear)
            pairs = [samples[n + n // 2] + samples[n + n // 2 + 1] for n in qd.static(range(18))]
            for octant in qd.static(range(8)):
                first = qd.static((octant >> 2) * 6 + (octant & 3))
                total = pairs[first] + pairs[first + 2] + pairs[first + 6] + pairs[first + 8]
                bits |= qd.select(total > 0, 1 << octant, 0)
            bits |= qd.select(_is_split(clear), Cut.SPLIT, 0)
        bits |= qd.select(central < 1.35, Cut.NEAR, 0) | Cut.CLEARANCE * int(qd.math.clamp(4 * central, 0.0, 7.0))
        fraction[i], velocity[i], cut[i] = shares, moving, bits


@simd_kernel
def _copy_tiles(
    source: Ints, slots: int, old_fraction: VecRows, old_velocity: VecRows, old_cut: IRows, fraction: VecRows,
    velocity: VecRows, cut: IRows,
) -> None:  # fmt: skip
    in_runs_of(1024)
    for row in range(slots * 64):
        old = source[row >> 6] * 512 + (row & 63) * 8
        copy_vectors(old_fraction, old, fraction, row * 8)
        copy_vectors(old_velocity, old, velocity, row * 8)
        store_row(cut, row * 8, load_row(old_cut, old))


@simd_kernel
def _close_split_cells(tiles: TilesView, fraction: VecRows, cut: IRows, closed: VecRows) -> None:
    in_runs_of(1024)
    for row in range(tiles.slots * 64):
        own, beside = load_row(cut, row * 8), rows_beside(tiles.neighbours, row)
        split = [(own | next_row(cut, 0, own, beside, axis, -1)) & Cut.SPLIT for axis in qd.static(range(3))]
        shares = [qd.select(split[axis] > 0, 0.0, axis_row(fraction, row * 8, axis)) for axis in qd.static(range(3))]
        store_axes(closed, row * 8, shares[0], shares[1], shares[2])
