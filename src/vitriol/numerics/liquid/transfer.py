"""Particle-to-grid and grid-to-particle transfers on a MAC grid, as FLIP or APIC (Jiang and others 2015).

Cell (i, j, k) spans i to i + 1 cells, and so on, and stores the velocities of its three lower faces. Each tile works
on a 10³ copy of itself with a one-cell apron, where strides are constants and the CPU needs no atomics.
"""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from vitriol.core.compute.device import current_device
from vitriol.core.compute.kernels import (
    Buffer,
    Floats,
    Fours,
    Ints,
    Rows,
    Static,
    VecRows,
    Vecs,
    func,
    in_runs_of,
    kernel,
    qd,
    simd_kernel,
)
from vitriol.core.tiles import TILE_VALUES, TilesView, index_near
from vitriol.numerics.binning import Bins
from vitriol.numerics.liquid.projection import Projection
from vitriol.numerics.liquid.rest_frames import RestFrames, uses_moving_frame
from vitriol.numerics.simd.lane_maths import to_int, vmax, vmin
from vitriol.numerics.simd.lanes import (
    as_fours,
    as_pairs,
    batch_indices,
    from_pairs,
    gather,
    gather_axis,
    gather_fours,
    lanes,
    load_packed,
    packed_part,
    pairs_of,
    scatter_axis,
    store_packed,
    unpacked,
    unsigned,
)
from vitriol.numerics.simd.rows import axis_at, axis_row, broadcast, evens, odds, store_axes, store_row

if TYPE_CHECKING:
    Affines: TypeAlias = Any
else:
    Affines = qd.types.NDArray[qd.types.vector(9, qd.f32), 1]

REACH_CELLS = 1.5
"""How far from the particles tiles must reach, so that each cell that they weigh on has its six neighbours."""


@dataclass(frozen=True)
class MacGrid:
    """What particles put on the grid: face velocities (m/s), and their weight on each face and cell centre."""

    velocity: Buffer
    face_weight: Buffer
    cell_weight: Buffer
    aprons: Buffer  # 8,000 a slot: 1,000 pairs for each axis, and then for the centres.


def to_grid(bins: Bins, cell: float, position: Buffer, velocity: Buffer, affine: Buffer | None) -> MacGrid:
    """Average particles, already in the order of `bins`, onto faces. `affine` is APIC's gradient, in 1/s."""
    tiles, cells = bins.tiles.view, bins.tiles.slots * TILE_VALUES
    chunks = 0 if current_device().is_gpu else 7 * current_device().threads
    aprons = Buffer.empty((tiles.slots + chunks) * 8000)
    grid = MacGrid(Buffer.empty((cells, 3)), Buffer.empty((cells, 3)), Buffer.empty(cells), aprons)
    columns = position.constant, velocity.constant, (affine or Buffer.zeros((0, 9))).constant
    if current_device().is_gpu:
        _scatter_by_particle(
            tiles, bins.home.constant, len(position), *columns, 1 / cell, grid.aprons, affine is not None
        )
    else:
        _scatter_by_tile(tiles, bins.starts.constant, chunks, *columns, 1 / cell, grid.aprons, affine is not None)
    _sum_aprons(tiles, bins.starts.constant, grid.aprons.constant, grid.velocity, grid.face_weight, grid.cell_weight)
    return grid


def to_particles(
    bins: Bins, cell: float, before: MacGrid, flow: Projection, frames: RestFrames, position: Buffer, velocity: Buffer,
    affine: Buffer | None, flip_ratio: float, dt: float,
) -> Buffer:  # fmt: skip
    """Update the particles' velocities from the grid, and return where the flow advects each to in `dt` seconds.

    The flow's drift moves particles without being given to them.
    """
    tiles, target = bins.tiles.view, position.like(len(position))
    packed = Buffer.of(np.column_stack([frames.velocity, frames.wets_static]))
    grids = before.velocity.constant, flow.velocity.constant, flow.drift.constant
    _fill_aprons(tiles, bins.starts.constant, *grids, flip_ratio, before.aprons)
    _gather(
        bins.home.constant, len(position), before.aprons.constant, packed.constant, position.constant, velocity,
        affine or Buffer.zeros((0, 9)), 1 / cell, flip_ratio, dt, target, affine is not None, 2 * lanes(),
    )  # fmt: skip
    return target


@func
def _stencil(in_tile: Static, axis: Static) -> Any:
    """Return, along an axis, some particles' lower faces in the apron and their shares of the way up; then centres."""
    local = vmin(vmax(in_tile, 0.0), 7.9999)
    face, centre, stride = qd.floor(local + 1), qd.floor(local + 0.5), qd.static(10.0 ** (2 - axis))
    # No weight is ever zero, so every face that a particle reads is one that it wrote.
    return face * stride, vmax(local + 1 - face, 1e-6), centre * stride, vmax(local + 0.5 - centre, 1e-6)


@func
def _for_channel(x: Static, y: Static, z: Static, channel: Static) -> Any:
    """Return the lowest node and the shares: the faces' on the channel's own axis, and the centres' on the others."""
    i, j, k = qd.static(2 * int(channel != 0), 2 * int(channel != 1), 2 * int(channel != 2))
    return x[i] + y[j] + z[k], x[i + 1], y[j + 1], z[k + 1]


@func
def _terms(
    x: Static, y: Static, z: Static, n: Static, velocity: Static, affine: Static, scale: float, channel: Static,
    apic: Static,
) -> Any:  # fmt: skip
    """Return some particles' nodes, shares along z, momenta below and above, slopes, and four weights across z."""
    nodes, fx, fy, fz = _for_channel(x, y, z, channel)
    value, by_x, by_y, by_z = 0.0 * fx, 0.0 * fx, 0.0 * fx, 0.0 * fx
    if qd.static(channel < 3):
        value = unpacked(velocity, channel)
        if qd.static(apic):
            by_x, by_y, by_z = [(1 / scale) * gather_axis(affine, n, 3 * channel + a) for a in qd.static(range(3))]
            value = value - (by_x * fx + by_y * fy + by_z * fz)
    low, high = value * (1 - fz), (value + by_z) * fz
    return to_int(nodes), fz, low, high, by_x, by_y, (1 - fx) * (1 - fy), (1 - fx) * fy, fx * (1 - fy), fx * fy


@func
def _scatter(
    tiles: TilesView, slot: int, n: Static, count: int, position: Static, velocity: Static, affine: Static,
    scale: float, aprons: Static, spare: int, apic: Static,
) -> None:  # fmt: skip
    """Add the first `count` of some particles to two nodes along z at a time: weight, momentum, weight, momentum.

    The CPU adds those four at once, which it can only do from an even node. What starts on an odd one goes a node
    early into the apron at `spare`.
    """
    at, speeds = load_packed(position, n[0], n[0] + count, n.n), load_packed(velocity, n[0], n[0] + count, n.n)
    x, y, z = [_stencil(scale * unpacked(at, a) - 8.0 * tiles.coords[slot * 3 + a], a) for a in qd.static(range(3))]
    terms = [_terms(x, y, z, n, speeds, affine, scale, channel, apic) for channel in qd.static(range(4))]
    firsts = [slot * 2000 + (each[0] & 1) * ((spare - slot) * 2000) + (each[0] >> 1) for each in qd.static(terms)]
    # A particle's sums wait for the last one's, so all of its channels go together.
    for lane in range(count):
        for channel in qd.static(range(4)):
            nodes, fz, low, high, by_x, by_y = qd.static(terms[channel][:6])
            up, start = fz[lane], firsts[channel][lane] & 0xFFFFFFF
            four = qd.Vector([1 - up, low[lane], up, high[lane]])
            for corner in qd.static(range(4)):
                added = four
                if qd.static(apic and channel < 3 and corner > 0):
                    offset = (corner >> 1) * by_x[lane] + (corner & 1) * by_y[lane]
                    added += qd.Vector([0.0, 1 - up, 0.0, up]) * offset
                added, step = terms[channel][6 + corner][lane] * added, qd.static((corner >> 1) * 50 + (corner & 1) * 5)
                if qd.static(len(aprons.element_shape())):
                    first = start + (channel * 500 + step)
                    aprons[first] = aprons[first] + added
                else:
                    first = slot * 8000 + channel * 2000 + 2 * nodes[lane] + 4 * step
                    for part in qd.static(range(4)):
                        qd.atomic_add(aprons[first + part], added[part])


@simd_kernel
def _scatter_by_tile(
    tiles: TilesView, starts: Ints, chunks: int, position: Vecs, velocity: Vecs, affine: Affines, scale: float,
    aprons: Fours, apic: Static,
) -> None:  # fmt: skip
    in_runs_of(1)
    for chunk in range(chunks):
        spare = tiles.slots + chunk
        for i in range(2000):
            aprons[spare * 2000 + i] = qd.Vector.zero(qd.f32, 4)
        for turn in range((tiles.slots - chunk + chunks - 1) // chunks):
            slot = chunk + turn * chunks
            first, end = starts[slot], starts[slot + 1]
            if end > first:
                for i in range(2000):
                    aprons[slot * 2000 + i] = qd.Vector.zero(qd.f32, 4)
                for batch in range((end - first + 7) >> 3):
                    n, count = batch_indices(first + batch * 8, end, 8), qd.min(end - first - batch * 8, 8)
                    _scatter(tiles, slot, n, count, position, velocity, affine, scale, aprons, spare, apic)
                last = qd.Vector.zero(qd.f32, 4)
                for i in range(2000):
                    odd = aprons[spare * 2000 + i]
                    aprons[slot * 2000 + i] = aprons[slot * 2000 + i] + qd.Vector([last[2], last[3], odd[0], odd[1]])
                    aprons[spare * 2000 + i], last = qd.Vector.zero(qd.f32, 4), odd


@kernel
def _scatter_by_particle(
    tiles: TilesView, home: Ints, count: int, position: Vecs, velocity: Vecs, affine: Affines, scale: float,
    aprons: Floats, apic: Static,
) -> None:  # fmt: skip
    for i in range(tiles.slots * 8000):
        aprons[i] = 0
    for n in range(count):
        _scatter(tiles, home[n], qd.Vector([n]), 1, position, velocity, affine, scale, aprons, 0, apic)


@simd_kernel
def _sum_aprons(
    tiles: TilesView, starts: Ints, aprons: Floats, velocity: VecRows, face_weight: VecRows, cell_weight: Rows
) -> None:
    """Sum each row's weights and momenta over the aprons that overlap it."""
    in_runs_of(128)
    for row in range(tiles.slots * 64):
        x, y = row >> 3 & 7, row & 7
        lower, upper = [broadcast(0.0) for _ in qd.static(range(4))], [broadcast(0.0) for _ in qd.static(range(4))]
        for i in range(qd.select(x == 0, -1, 0), qd.select(x == 7, 2, 1)):
            for j in range(qd.select(y == 0, -1, 0), qd.select(y == 7, 2, 1)):
                for k in qd.static((-1, 0, 1)):
                    slot = tiles.neighbours[(row >> 6) * 27 + 13 + i * 9 + j * 3 + k]
                    if starts[slot + 1] > starts[slot]:
                        first = unsigned(slot * 8000 + (x - 8 * i + 1) * 200 + (y - 8 * j + 1) * 20)
                        for c in qd.static(range(4)):
                            at = first + c * 2000
                            if qd.static(k == 0):
                                lower[c] += qd.Vector([aprons[at + 2 + n] for n in qd.static(range(8))])
                                upper[c] += qd.Vector([aprons[at + 10 + n] for n in qd.static(range(8))])
                            elif qd.static(k < 0):
                                lower[c] += qd.Vector([aprons[at + 18], aprons[at + 19], 0.0, 0.0, 0.0, 0.0, 0.0, 0.0])
                            else:
                                upper[c] += qd.Vector([0.0, 0.0, 0.0, 0.0, 0.0, 0.0, aprons[at], aprons[at + 1]])
        weights = [evens(lower[c], upper[c]) for c in qd.static(range(4))]
        u, v, w = [odds(lower[c], upper[c]) / vmax(weights[c], 1e-30) for c in qd.static(range(3))]
        store_axes(velocity, row * 8, u, v, w)
        store_axes(face_weight, row * 8, weights[0], weights[1], weights[2])
        store_row(cell_weight, row * 8, weights[3])


@simd_kernel
def _fill_aprons(
    tiles: TilesView, starts: Ints, before: VecRows, after: VecRows, drift: VecRows, flip_ratio: float, aprons: Fours
) -> None:
    """Fill each apron with pairs: what to add to `flip_ratio` times a particle's velocity, and what moves it."""
    in_runs_of(256)
    for row in range(200, tiles.slots * 100):
        slot = row // 100
        if starts[slot + 1] > starts[slot]:
            x, y = row % 100 // 10 - 1, row % 10 - 1
            at = [index_near(tiles.neighbours, slot, qd.Vector([x, y, z])) for z in qd.static((-1, 0, 8))]
            for axis in qd.static(range(3)):
                now = axis_row(after, at[1], axis)
                change, motion = now - flip_ratio * axis_row(before, at[1], axis), now + axis_row(drift, at[1], axis)
                ends = [axis_at(after, at[n], axis) for n in qd.static((0, 2))]
                low = ends[0] - flip_ratio * axis_at(before, at[0], axis), ends[0] + axis_at(drift, at[0], axis)
                high = ends[1] - flip_ratio * axis_at(before, at[2], axis), ends[1] + axis_at(drift, at[2], axis)
                first = slot * 8000 + axis * 2000 + row % 100 * 20
                store_row(aprons, first, qd.Vector([low[0], low[1], change[0], motion[0]]), 4)
                for k in qd.static((1, 3, 5)):
                    pairs = qd.Vector([change[k], motion[k], change[k + 1], motion[k + 1]])
                    store_row(aprons, first + 2 * k + 2, pairs, 4)
                store_row(aprons, first + 16, qd.Vector([change[7], motion[7], high[0], high[1]]), 4)


@func
def _interpolate(aprons: Static, slots: Static, x: Static, y: Static, z: Static, axis: Static) -> Any:
    """Interpolate the changes, and then the motions, for some particles: the value, and its slope on each axis.

    The pairs of two nodes along z are four numbers in a row, which are blended across x and y as they lie.
    """
    nodes, fx, fy, fz = _for_channel(x, y, z, axis)
    firsts = slots * 8000 + axis * 2000 + 2 * to_int(nodes)
    blends = [_across(aprons, firsts, fx, fy, group) for group in qd.static(range(min(firsts.n, 4)))]
    low, high = [_along_z(blends, fz, group) for group in qd.static((0, 2))]
    changes = [from_pairs(low[n], high[n], 0, fz.n) for n in qd.static(range(4))]
    motions = [from_pairs(low[n], high[n], 1, fz.n) for n in qd.static(range(4))]
    return changes, motions


@func
def _along_z(blends: Static, fz: Static, group: Static) -> Any:
    one, other = qd.static(group % len(blends), (group + 1) % len(blends))
    below = [pairs_of(blends[one][n], blends[other][n], 0) for n in qd.static(range(3))]
    rise = [pairs_of(blends[one][n], blends[other][n], 1) - below[n] for n in qd.static(range(3))]
    z = as_pairs(fz, group)
    return below[0] + z * rise[0], below[1] + z * rise[1], below[2] + z * rise[2], rise[0]


@func
def _across(aprons: Static, firsts: Static, fx: Static, fy: Static, group: Static) -> Any:
    a, b, c, d = [gather_fours(aprons, firsts, step, group) for step in qd.static((0, 20, 200, 220))]
    x, y = as_fours(fx, group), as_fours(fy, group)
    near, far = a + y * (b - a), c + y * (d - c)
    return near + x * (far - near), far - near, b - a + x * (d - c - (b - a))


@simd_kernel
def _gather(
    home: Ints, count: int, aprons: Floats, frames: Floats, position: Vecs, velocity: Vecs, affine: Affines,
    scale: float, flip_ratio: float, dt: float, target: Vecs, apic: Static, lanes: Static,
) -> None:  # fmt: skip
    in_runs_of(256)
    for batch in range((count + lanes - 1) // lanes):
        n = batch_indices(batch * lanes, count, lanes)
        slots, start = gather(home, n, 0), load_packed(position, batch * lanes, count, lanes)
        at = [scale * unpacked(start, a) for a in qd.static(range(3))]
        x, y, z = [_stencil(at[a] - 8 * qd.floor(0.125 * at[a]), a) for a in qd.static(range(3))]
        found = [_interpolate(aprons, slots, x, y, z, axis) for axis in qd.static(range(3))]
        # The midpoint rule with the flow expanded about the particle: second order, from one stencil.
        frame = [qd.Vector([frames[4 * slots[0] + a] for _ in qd.static(range(lanes))]) for a in qd.static(range(4))]
        if slots[0] != slots[lanes - 1]:
            for a in qd.static(range(4)):
                frame[a] = gather(frames, 4 * slots, a)
        flow = [found[a][1][0] for a in qd.static(range(3))]
        taken = qd.select(uses_moving_frame(frame, flow, frame[3]), 1.0, 0.0)
        u, v, w = [flow[a] - taken * frame[a] for a in qd.static(range(3))]
        curves = [(0.5 * dt * scale) * (e[1][1] * u + e[1][2] * v + e[1][3] * w) for e in qd.static(found)]
        size = curves[0] * curves[0] + curves[1] * curves[1] + curves[2] * curves[2]
        limiter = vmin(0.5 * qd.sqrt((u * u + v * v + w * w) / vmax(size, 1e-20)), 1.0)
        own = load_packed(velocity, batch * lanes, count, lanes)
        changes = [found[a][0][0] for a in qd.static(range(3))]
        moves = [flow[a] + limiter * curves[a] for a in qd.static(range(3))]
        kept = [flip_ratio * own[p] + packed_part(changes, p) for p in qd.static(range(3))]
        ends = [start[p] + dt * packed_part(moves, p) for p in qd.static(range(3))]
        store_packed(velocity, batch * lanes, count, kept)
        store_packed(target, batch * lanes, count, ends)
        for axis in qd.static(range(3)):
            for along in qd.static(range(3 if apic else 0)):
                scatter_axis(affine, n, 3 * axis + along, found[axis][0][1 + along] * scale)
