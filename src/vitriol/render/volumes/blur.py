"""Motion blur in volumes: once they are lit, each voxel becomes the mean of what passes it while the shutter is open.

Rays then need no times, so there is no noise, and reflections are blurred too.
"""

import dataclasses
from typing import Any

import numpy as np

from vitriol.core.compute.kernels import Buffer, Floats, Ints, IVecs, Static, func, in_runs_of, kernel, qd, simd_kernel
from vitriol.core.field import sample_field
from vitriol.core.maths import cube_corner, triple
from vitriol.core.tiles import TILE, Slot, Tiles, TilesView
from vitriol.numerics.simd.lane_maths import to_float, to_int, vabs, vmax, vmin
from vitriol.numerics.simd.lanes import load_run
from vitriol.numerics.simd.rows import prefetch
from vitriol.numerics.simd.vectors import max_component, reduce_row, store_run
from vitriol.render.motion.shutter import Shutter
from vitriol.render.volumes.bricks import VolumeGrids, VolumeSlot, fill_aprons
from vitriol.render.volumes.voxels import Brick, blend_four, brick_from, bricks_from, list_brick, voxel_at


def swept(source: VolumeGrids, shutter: Shutter) -> VolumeGrids:
    """Return a volume with the tiles that its streaks reach, and the streaks in those."""
    if not shutter.seconds or (source.velocity is None and not shutter.drift.any()):
        return source
    own, lengths = _streaks(source, source.tiles, shutter)
    if not (moves := _leave_cell(lengths)).any():
        return source
    reach = np.ceil(np.maximum(lengths[moves, :3] - 0.1, 0) / (2 * TILE)).astype(int)
    _, firsts, which = np.unique(reach @ [256, 16, 1], return_index=True, return_inverse=True)
    boxes = [np.indices(2 * kind + 1).reshape(3, -1).T - kind for kind in reach[firsts]]
    reached = [(source.tiles[moves][which == n, None] + box).reshape(-1, 3) for n, box in enumerate(boxes)]
    tiles = Tiles(np.concatenate(reached)).coords
    rows = Tiles(source.tiles).find(tiles) - Slot.FIRST
    more, longer = _streaks(source, tiles[is_new := rows < 0], shutter)
    rows[is_new] = len(own) + np.arange(len(more))
    moves = np.concatenate([moves, _leave_cell(longer)])[rows]
    return dataclasses.replace(source, swept=tiles[moves], streaks=np.concatenate([own, more]).take(rows[moves], 0))


def blur(source: VolumeGrids, placed: VolumeSlot, media: Buffer, voxels: Buffer) -> None:
    """Blur the bricks of a `swept` volume, but for their aprons."""
    if not (count := len(source.swept)):
        return
    fill_aprons(placed, 2, media, voxels)
    numbers = Tiles(source.bricks).find(source.swept) - 2
    bricks = (numbers, count, placed.tiles.constant, placed.first_brick, placed.record)
    _blur(*bricks, source.streaks.ravel(), Buffer.empty(count * 4 * TILE**3), placed.octants, media, voxels)


def _leave_cell(lengths: np.ndarray) -> np.ndarray:
    """Return which tiles have a streak that is over a cell long. A shorter one leaves its voxel as it is."""
    return np.maximum(np.maximum(lengths[:, 0], lengths[:, 1]), lengths[:, 2]) > 1


def _streaks(source: VolumeGrids, tiles: np.ndarray, shutter: Shutter) -> tuple[np.ndarray, np.ndarray]:
    """Return (tiles, 27, 4): the cells that things seem to move, at 3³ nodes in each tile. The last number is spare.

    Also return (tiles, 4): the longest on each axis.
    """
    streaks, lengths = np.zeros((len(tiles), 27, 4), np.float32), np.empty((len(tiles), 4), np.float32)
    origin, tiles, gain = source.fields[0].origin, np.ascontiguousarray(tiles), shutter.seconds / source.cell
    for axis, part in enumerate(source.velocity or ()):
        lattice = np.array([*(origin - part.origin), source.cell]) / part.cell
        grid = (part.tiles.view, part.buffer.constant, lattice.astype(np.float32))
        _sample_nodes(*grid, tiles, len(tiles), axis, streaks.reshape(-1))
    turn = shutter.drift[:3, :3]
    corners = (origin + tiles * (TILE * source.cell)) @ turn.T + shutter.drift[:3, 3]
    drift = corners.astype(np.float32).ravel(), (turn.T * (source.cell * TILE / 2)).astype(np.float32).ravel()
    _to_cells(*drift, float(gain), len(tiles), streaks.reshape(-1), lengths.reshape(-1))
    return streaks, lengths


@kernel
def _sample_nodes(
    field: TilesView, values: Floats, lattice: Floats, tiles: IVecs, count: int, axis: int, found: Floats
) -> None:
    """lattice: the volume's origin and then its cell, in the field's cells."""
    in_runs_of(64)
    for n in range(count):
        for x, y in qd.ndrange(3, 3):
            for z in qd.static(range(3)):
                place = triple(lattice, 0) + lattice[3] * (8 * tiles[n] + 4 * qd.Vector([x, y, z]))
                found[4 * (27 * n + 9 * x + 3 * y + z) + axis] = sample_field(field, values, place)[3]


@kernel
def _to_cells(corners: Floats, steps: Floats, gain: float, count: int, streaks: Floats, lengths: Floats) -> None:
    """Turn velocities into streaks. The camera's drift is `corners` at tiles' first nodes, and grows by `steps`."""
    in_runs_of(256)
    for n in range(count):
        longest = qd.Vector([0.0, 0.0, 0.0])
        for x, y, z in qd.ndrange(3, 3, 3):
            at = 4 * (27 * n + 9 * x + 3 * y + z)
            drift = triple(corners, 3 * n) + x * triple(steps, 0) + y * triple(steps, 3) + z * triple(steps, 6)
            streak = (triple(streaks, at) + drift) * gain
            for axis in qd.static(range(3)):  # NaN and infinity count as rest.
                if qd.bit_cast(streak[axis], qd.i32) & 0x7F800000 == 0x7F800000:
                    streak[axis] = 0.0
            streak *= 64.0 / vmax(max_component(vabs(streak)), 64.0)  # This bounds the cost of a cut or a whip pan.
            store_run(streaks, at, streak)
            longest = vmax(longest, vabs(streak))
        store_run(lengths, 4 * n, longest)


@simd_kernel
def _blur(
    numbers: Ints, count: int, tiles: IVecs, first: int, medium: int, streaks: Floats, means: Floats, octants: Ints,
    media: Ints, voxels: Floats,
) -> None:  # fmt: skip
    """Blocks of 2³ voxels share a streak, and so the weights of their taps."""
    in_runs_of(4)
    for n in range(count):
        tile, filled = qd.Vector([tiles[numbers[n]][axis] for axis in qd.static(range(3))]), 0
        later = numbers[qd.min(n + 2, count - 1)]
        later = (first + qd.select(octants[later] != 0, later, numbers[n])) * Brick.SIZE
        for part in range(8):
            octant = cube_corner(part)
            node = 4 * (27 * n + 9 * octant[0] + 3 * octant[1] + octant[2])
            is_reached = _is_reached(media, medium, 8 * tile + 4 * octant, streaks, node)
            for block in range(8):
                for line in qd.static(range(5)):
                    prefetch(voxels, later + 80 * (8 * part + block) + 16 * line)
                eighth = cube_corner(block)
                local, rows = 4 * octant + 2 * eighth, [qd.Vector.zero(qd.f32, 8) for _ in qd.static(range(4))]
                if is_reached:
                    x, y, z, _spare = blend_four(streaks, node, 36, 12, 4, 0.5 * to_float(eighth) + 0.125)
                    blurred = _along_streak(media, voxels, medium, 8 * tile + local, qd.Vector([x, y, z]))
                    for k in qd.static(range(4)):
                        rows[k] += blurred[k]
                    filled |= qd.select(((rows[0] + rows[1]) + (rows[2] + rows[3])).sum() > 0.0, 1 << part, 0)
                at = 2048 * n + 256 * local[0] + 32 * local[1] + 4 * local[2]
                for k in qd.static(range(4)):
                    store_run(means, at + 256 * (k >> 1) + 32 * (k & 1), rows[k])
        octants[numbers[n]] = filled
    in_runs_of(16)
    for n in range(count):
        tile, brick = qd.Vector([tiles[numbers[n]][axis] for axis in qd.static(range(3))]), first + numbers[n]
        if octants[numbers[n]] != 0:
            for half in range(128):
                to = voxel_at(brick, qd.Vector([half >> 4, half >> 1 & 7, 4 * (half & 1)]))
                store_run(voxels, to, load_run(means, 2048 * n + 16 * half, 16))
        list_brick(media, medium, tile, qd.select(octants[numbers[n]] != 0, brick, -1), 255)


@func
def _is_reached(media: Static, medium: int, corner: Static, streaks: Static, node: int) -> Any:
    """Return whether the streaks through an eighth of a tile may meet anything. It has its first voxel at `corner`."""
    longest, lane = qd.Vector.zero(qd.f32, 4), qd.Vector([0, 1, 2, 3, 4, 5, 6, 7])
    for k in qd.static(range(8)):
        longest = vmax(longest, vabs(load_run(streaks, node + 36 * (k >> 2) + 12 * (k >> 1 & 1) + 4 * (k & 1), 4)))
    x, y, z = [corner[axis] - 4 + 4 * (lane >> axis & 1) for axis in qd.static(range(3))]
    # Those of under seven cells keep to the eighths beside it.
    is_long = vmax(vmax(longest[0], longest[1]), longest[2]) > 6.9
    return is_long | (reduce_row(bricks_from(media, medium, x, y, z), vmax) >= 0)


@func
def _along_streak(media: Static, voxels: Static, medium: int, corner: Static, streak: Static) -> Any:
    """Return the means of a block's voxels, as four rows of two along z."""
    # Taps are a cell apart on the longest axis, and the last ones fade in, so no change in their count shows.
    run = qd.max(max_component(vabs(streak)), 1.0)
    steps, stride = int(qd.ceil(0.5 * run - 0.5)), streak * (1.0 / run)
    totals = [qd.Vector.zero(qd.f32, 8) for _ in qd.static(range(4))]
    for step in range(-steps, steps + 1):
        offset = stride * float(step)
        base, part = corner + to_int(qd.floor(offset)), offset - qd.floor(offset)
        brick = brick_from(media, medium, base)
        if brick >= 0:
            at, weight = voxel_at(brick, base & 7), vmin(0.5 * run + 0.5 - qd.abs(step), 1.0) / run
            deep = [_between(voxels, at + k // 3 * Brick.X + k % 3 * Brick.Y, part[2]) for k in qd.static(range(9))]
            up = [deep[k] + part[1] * (deep[k + 1] - deep[k]) for k in qd.static((0, 1, 3, 4, 6, 7))]
            for k in qd.static(range(4)):
                totals[k] += (weight - weight * part[0]) * up[k] + weight * part[0] * up[k + 2]
    return totals[0], totals[1], totals[2], totals[3]


@func
def _between(voxels: Static, at: int, share: float) -> Any:
    near = load_run(voxels, at, 8)
    return near + share * (load_run(voxels, at + 4, 8) - near)
