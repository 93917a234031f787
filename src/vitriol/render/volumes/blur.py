"""Motion blur in volumes: once they are lit, each voxel becomes the mean of what passes it while the shutter is open.

Rays then need no times, so there is no noise, and reflections are blurred too.
"""

import dataclasses
from typing import Any

import numpy as np

from vitriol.core.compute.kernels import Buffer, Floats, Ints, IVecs, Static, func, in_runs_of, kernel, qd, simd_kernel
from vitriol.core.field import sample_field
from vitriol.core.maths import cube_corner, triple
from vitriol.core.tiles import TILE, Tiles, TilesView
from vitriol.numerics.simd.lane_maths import to_float, to_int, vabs, vmin
from vitriol.numerics.simd.lanes import load_run
from vitriol.numerics.simd.rows import prefetch
from vitriol.numerics.simd.vectors import max_component, store_run
from vitriol.render.motion.shutter import Shutter
from vitriol.render.volumes.bricks import VolumeGrids, VolumeSlot, fill_aprons
from vitriol.render.volumes.voxels import Brick, blend_one, brick_from, list_brick, voxel_at

_LONGEST = 64.0  # In cells. It bounds the cost of a cut or a whip pan.
_NODES = np.indices((3, 3, 3)).reshape(3, -1) * (TILE // 2)  # The places in a tile at which streaks are found.


def swept(source: VolumeGrids, shutter: Shutter) -> VolumeGrids:
    """Return a volume with the tiles that its streaks reach."""
    if not shutter.seconds or (source.velocity is None and not shutter.drift.any()):
        return source
    lengths = np.abs(_streaks(source, source.tiles, shutter)).max(1).T
    if not (moves := lengths.max(1) > 1).any():
        return source
    reach = np.ceil(np.maximum(lengths[moves] - 0.1, 0) / (2 * TILE)).astype(int)
    _, firsts, which = np.unique(reach @ [256, 16, 1], return_index=True, return_inverse=True)
    boxes = [np.indices(2 * kind + 1).reshape(3, -1).T - kind for kind in reach[firsts]]
    tiles = [(source.tiles[moves][which == n, None] + box).reshape(-1, 3) for n, box in enumerate(boxes)]
    return dataclasses.replace(source, swept=Tiles(np.concatenate(tiles)).coords)


def blur(source: VolumeGrids, shutter: Shutter, placed: VolumeSlot, media: Buffer, voxels: Buffer) -> None:
    """Blur the bricks of a `swept` volume, but for their aprons."""
    if not (count := len(source.swept)):
        return
    fill_aprons(placed, 2, media, voxels)
    numbers, streaks = Tiles(source.bricks).find(source.swept) - 2, _streaks(source, source.swept, shutter)
    bricks = (numbers, count, placed.tiles.constant, placed.first_brick, placed.record)
    _blur(*bricks, streaks.ravel(), Buffer.empty(count * 4 * TILE**3), placed.octants, media, voxels)


def _streaks(source: VolumeGrids, tiles: np.ndarray, shutter: Shutter) -> np.ndarray:
    """Return (3, 27, tiles): the cells that things seem to move, at the `_NODES` of each tile."""
    origin, velocity = source.fields[0].origin, np.zeros((3, _NODES.shape[1], len(tiles)), np.float32)
    for along, part in zip(velocity, source.velocity or (), strict=False):
        lattice = np.array([*(origin - part.origin), source.cell]) / part.cell
        grid = (part.tiles.view, part.buffer.constant, lattice.astype(np.float32))
        _sample_nodes(*grid, np.ascontiguousarray(tiles), len(tiles), along.reshape(-1))
    if shutter.drift.any():
        turn = shutter.drift[:3, :3]
        velocity += ((origin + tiles * (TILE * source.cell)) @ turn.T + shutter.drift[:3, 3]).T[:, None]
        velocity += (turn @ _NODES * source.cell)[..., None]
    cells = velocity * np.float32(shutter.seconds / source.cell)
    if not np.abs(cells).max() <= _LONGEST:
        cells = np.nan_to_num(cells, False, posinf=0, neginf=0)
        cells *= _LONGEST / np.maximum(np.abs(cells).max(0), _LONGEST)
    return cells


@kernel
def _sample_nodes(field: TilesView, values: Floats, lattice: Floats, tiles: IVecs, count: int, found: Floats) -> None:
    """lattice: the volume's origin and then its cell, in the field's cells."""
    in_runs_of(64)
    for n in range(count):
        for x, y, z in qd.ndrange(3, 3, 3):
            place = triple(lattice, 0) + lattice[3] * (8 * tiles[n] + 4 * qd.Vector([x, y, z]))
            found[(9 * x + 3 * y + z) * count + n] = sample_field(field, values, place)[3]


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
        for block in range(64):
            for line in qd.static(range(6)):
                prefetch(voxels, later + qd.min(96 * block + 16 * line, Brick.SIZE))
            octant, eighth = cube_corner(block >> 3), cube_corner(block & 7)
            node, part = (9 * octant[0] + 3 * octant[1] + octant[2]) * count + n, 0.5 * to_float(eighth) + 0.125
            streak = qd.Vector(
                [
                    blend_one(streaks, 27 * axis * count + node, 9 * count, 3 * count, count, part)
                    for axis in qd.static(range(3))
                ]
            )
            local = 4 * octant + 2 * eighth
            rows = _along_streak(media, voxels, medium, 8 * tile + local, streak)
            for k in qd.static(range(4)):
                store_run(
                    means, 2048 * n + 256 * (local[0] + (k >> 1)) + 32 * (local[1] + (k & 1)) + 4 * local[2], rows[k]
                )
            filled |= qd.select(((rows[0] + rows[1]) + (rows[2] + rows[3])).sum() > 0.0, 1 << (block >> 3), 0)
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
