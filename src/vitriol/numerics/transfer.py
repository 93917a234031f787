"""Moving velocity between sorted particles and a staggered grid, as FLIP or APIC (Jiang and others 2015).

Cell (i, j, k) spans i to i + 1 cells, and so on, and stores the velocities of its three lower faces. Each tile works
on a 10³ copy of itself with a one-cell apron, where strides are constants and the CPU needs no atomics.
"""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TypeAlias

from vitriol.core.device import current_device
from vitriol.core.field import blend
from vitriol.core.kernels import Buffer, Floats, Ints, Static, Vec, Vecs, func, in_runs_of, kernel, qd
from vitriol.core.tiles import TILE_VALUES, TilesView, index_near, tile_of, within
from vitriol.numerics.binning import Bins

if TYPE_CHECKING:
    Affines: TypeAlias = Any
else:
    Affines = qd.types.NDArray[qd.types.vector(9, qd.f32), 1]

REACH_CELLS = 1.5
"""How far from the particles tiles must reach, so that each cell that they weigh on has its six neighbours."""


@dataclass(frozen=True)
class Deposit:
    """What particles put on the grid: face velocities (m/s), and their weight on each face and cell centre."""

    velocity: Buffer
    face_weight: Buffer
    cell_weight: Buffer
    aprons: Buffer  # 7,000 a slot: 1,000 pairs for each axis, then 1,000 cell weights.


def to_grid(bins: Bins, cell: float, position: Buffer, velocity: Buffer, affine: Buffer | None) -> Deposit:
    """Average particles, already in the order of `bins`, onto faces. `affine` is APIC's gradient, in 1/s."""
    tiles, cells = bins.tiles.view, bins.tiles.slots * TILE_VALUES
    grid = Deposit(
        Buffer.empty((cells, 3)), Buffer.empty((cells, 3)), Buffer.empty(cells), Buffer.empty(tiles.slots * 7000)
    )
    columns = position.constant, velocity.constant, (affine or Buffer.zeros((0, 9))).constant
    if current_device().is_gpu:
        _scatter_by_particle(tiles, bins.home.constant, len(position), *columns, cell, grid.aprons, affine is not None)
    else:
        _scatter_by_tile(tiles, bins.starts.constant, *columns, cell, grid.aprons, affine is not None)
    _fold(tiles, bins.starts.constant, grid.aprons.constant, grid.velocity, grid.face_weight, grid.cell_weight)
    return grid


def to_particles(
    bins: Bins,
    cell: float,
    before: Deposit,
    after: Buffer,
    drift: Buffer,
    position: Buffer,
    velocity: Buffer,
    affine: Buffer | None,
    keep: float,
    dt: float,
) -> Buffer:
    """Update the particles' velocities from the grid, and return where the flow carries each in `dt` seconds.

    `keep` is the FLIP ratio. `drift` is a velocity that moves particles without being given to them.
    """
    tiles, target = bins.tiles.view, position.like(len(position))
    _unfold(tiles, bins.starts.constant, before.velocity.constant, after.constant, drift.constant, keep, before.aprons)
    _gather(
        tiles, bins.home.constant, len(position), before.aprons.constant, position.constant, velocity,
        affine or Buffer.zeros((0, 9)), cell, keep, dt, target, affine is not None,
    )  # fmt: skip
    return target


@func
def _stencil(tiles: TilesView, slot: int, position: Vec, cell: float, bases: Static, shares: Static) -> None:
    """Find a particle's lower apron corner and its share of the way up, for faces (row 0) and centres (row 1)."""
    local = qd.math.clamp(position * (1 / cell) - tile_of(tiles, slot) * 8, 0.0, 7.9999)
    for row in qd.static(range(2)):
        at = local + (1.0 - 0.5 * row)
        base = qd.cast(at, qd.i32)
        for axis in qd.static(range(3)):
            bases[row, axis] = base[axis] * qd.static(10 ** (2 - axis))
            # No weight is ever zero, so every face that a particle reads is one that it wrote.
            shares[row, axis] = qd.max(at[axis] - base[axis], 1e-6)


@func
def _pick(rows: Static, channel: Static) -> Static:
    """Return the face row's entry on the channel's own axis, and the centre row's on the others."""
    return qd.Vector([rows[qd.static(int(axis != channel)), axis] for axis in qd.static(range(3))])


@func
def _add(array: Static, index: int, value: float, atomic: Static) -> None:
    if qd.static(atomic):
        array[index] += value
    else:
        array[index] = array[index] + value


@func
def _scatter(
    tiles: TilesView, slot: int, n: int, position: Static, velocity: Static, affine: Static, cell: float,
    aprons: Static, apic: Static, atomic: Static,
) -> None:  # fmt: skip
    bases, shares = qd.Matrix.zero(qd.i32, 2, 3), qd.Matrix.zero(qd.f32, 2, 3)
    _stencil(tiles, slot, position[n], cell, bases, shares)
    own = velocity[n]
    for channel in qd.static(range(4)):
        f = _pick(shares, channel)
        stride = qd.static(2 if channel < 3 else 1)
        first = slot * 7000 + channel * 2000 + stride * qd.cast(_pick(bases, channel).sum(), qd.i32)
        slope = qd.Vector.zero(qd.f32, 3)
        if qd.static(apic and channel < 3):
            slope = qd.Vector([affine[n][channel * 3 + axis] for axis in qd.static(range(3))]) * cell
        for i, j, k in qd.static(qd.ndrange(2, 2, 2)):
            weight = (f[0] if qd.static(i) else 1 - f[0]) * (f[1] if qd.static(j) else 1 - f[1])
            weight *= f[2] if qd.static(k) else 1 - f[2]
            index = first + stride * (i * 100 + j * 10 + k)
            _add(aprons, index, weight, atomic)
            if qd.static(channel < 3):
                value = own[channel]
                if qd.static(apic):
                    value += slope.dot(qd.Vector([i, j, k]) - f)
                _add(aprons, index + 1, weight * value, atomic)


@kernel
def _scatter_by_tile(
    tiles: TilesView,
    starts: Ints,
    position: Vecs,
    velocity: Vecs,
    affine: Affines,
    cell: float,
    aprons: Floats,
    apic: Static,
) -> None:
    in_runs_of(1)
    for slot in range(2, tiles.slots):
        if starts[slot + 1] > starts[slot]:
            for i in range(slot * 7000, slot * 7000 + 7000):
                aprons[i] = 0
            for n in range(starts[slot], starts[slot + 1]):
                _scatter(tiles, slot, n, position, velocity, affine, cell, aprons, apic, False)


@kernel
def _scatter_by_particle(
    tiles: TilesView,
    home: Ints,
    count: int,
    position: Vecs,
    velocity: Vecs,
    affine: Affines,
    cell: float,
    aprons: Floats,
    apic: Static,
) -> None:
    for i in range(tiles.slots * 7000):
        aprons[i] = 0
    for n in range(count):
        _scatter(tiles, home[n], n, position, velocity, affine, cell, aprons, apic, True)


@kernel
def _fold(
    tiles: TilesView, starts: Ints, aprons: Floats, velocity: Vecs, face_weight: Vecs, cell_weight: Floats
) -> None:
    in_runs_of(512)
    for index in range(tiles.slots * 512):
        local = within(index)
        low, high = qd.select(local == 0, -1, 0), qd.select(local == 7, 2, 1)
        weight, momentum, central = qd.Vector.zero(qd.f32, 3), qd.Vector.zero(qd.f32, 3), 0.0
        for i in range(low[0], high[0]):
            for j in range(low[1], high[1]):
                for k in range(low[2], high[2]):
                    slot = tiles.neighbours[(index >> 9) * 27 + 13 + i * 9 + j * 3 + k]
                    if starts[slot + 1] > starts[slot]:
                        node = (local[0] - 8 * i) * 100 + (local[1] - 8 * j) * 10 + local[2] - 8 * k + 111
                        for axis in qd.static(range(3)):
                            weight[axis] += aprons[slot * 7000 + axis * 2000 + 2 * node]
                            momentum[axis] += aprons[slot * 7000 + axis * 2000 + 2 * node + 1]
                        central += aprons[slot * 7000 + 6000 + node]
        velocity[index] = momentum / qd.max(weight, 1e-30)
        face_weight[index] = weight
        cell_weight[index] = central


@kernel
def _unfold(
    tiles: TilesView, starts: Ints, before: Vecs, after: Vecs, drift: Vecs, keep: float, aprons: Floats
) -> None:
    """Fill each apron with pairs: what to add to `keep` times a particle's velocity, and what moves it."""
    in_runs_of(128)
    for row in range(200, tiles.slots * 100):
        slot = row // 100
        if starts[slot + 1] > starts[slot]:
            i, j = row % 100 // 10, row % 10
            for k in range(10):
                index = index_near(tiles.neighbours, slot, qd.Vector([i, j, k]) - 1)
                change, motion = after[index] - keep * before[index], after[index] + drift[index]
                for axis in qd.static(range(3)):
                    pair = slot * 7000 + axis * 2000 + 2 * (i * 100 + j * 10 + k)
                    aprons[pair], aprons[pair + 1] = change[axis], motion[axis]


@func
def _corners(aprons: Static, first: int) -> qd.types.vector(8, qd.f32):  # type: ignore[valid-type]
    return qd.Vector([aprons[first + (n >> 2) * 200 + (n >> 1 & 1) * 20 + (n & 1) * 2] for n in qd.static(range(8))])


@kernel
def _gather(
    tiles: TilesView, home: Ints, count: int, aprons: Floats, position: Vecs, velocity: Vecs, affine: Affines,
    cell: float, keep: float, dt: float, target: Vecs, apic: Static,
) -> None:  # fmt: skip
    in_runs_of(1024)
    for n in range(count):
        bases, shares = qd.Matrix.zero(qd.i32, 2, 3), qd.Matrix.zero(qd.f32, 2, 3)
        _stencil(tiles, home[n], position[n], cell, bases, shares)
        own, flow, slope = keep * velocity[n], qd.Vector.zero(qd.f32, 3), qd.Matrix.zero(qd.f32, 3, 3)
        for axis in qd.static(range(3)):
            f = _pick(shares, axis)
            first = home[n] * 7000 + axis * 2000 + 2 * _pick(bases, axis).sum()
            changes, motions = _corners(aprons, first), _corners(aprons, first + 1)
            change, motion = blend(changes, f), blend(motions, f)
            own[axis] += change[3]
            flow[axis] = motion[3]
            for along in qd.static(range(3)):
                slope[axis, along] = motion[along]
                if qd.static(apic):
                    affine[n][axis * 3 + along] = change[along] / cell
        # The midpoint rule with the flow expanded about the particle: second order, from one stencil.
        bend = (0.5 * dt / cell) * (slope @ flow)
        if bend.norm_sqr() > 0.25 * flow.norm_sqr():
            bend *= 0.5 * qd.sqrt(flow.norm_sqr() / bend.norm_sqr())
        velocity[n] = own
        target[n] = position[n] + dt * (flow + bend)
