"""Motion blur in volumes: once they are lit, each voxel becomes the mean of what passes it while the shutter is open.

Rays then need no times, so there is no noise, and reflections are blurred too.
"""

import dataclasses
from enum import IntEnum

import numpy as np

from vitriol.core.compute.kernels import Buffer, Floats, Ints, IVecs, in_runs_of, qd, simd_kernel
from vitriol.core.tiles import TILE, Tiles, within
from vitriol.numerics.simd.lane_maths import to_float, to_int, vabs
from vitriol.numerics.simd.lanes import load_run
from vitriol.numerics.simd.vectors import max_component, store_run
from vitriol.render.motion.shutter import Shutter
from vitriol.render.volumes.bricks import VolumeGrids, fill_aprons
from vitriol.render.volumes.voxels import Brick, blend_voxels, brick_of, list_brick, voxel_at

_LONGEST = 64.0  # In cells. It bounds the cost of a cut or a whip pan.


class StreakNodes(IntEnum):
    """A brick's streaks, in cells, at every second voxel. Each has a fourth number, to make it a run."""

    SIDE = 5
    Y = 4 * SIDE
    X = SIDE * Y
    SIZE = SIDE * X


def swept(source: VolumeGrids, shutter: Shutter) -> VolumeGrids:
    """Return a volume with the tiles that its streaks reach."""
    if not shutter.seconds or (source.velocity is None and not shutter.drift.any()):
        return source
    lengths = np.abs(_streaks(source, source.tiles, 3, shutter)).max(1)
    if not (moves := lengths.max(1) > 1).any():
        return source
    reach = np.ceil(np.maximum(lengths[moves] - 0.1, 0) / (2 * TILE)).astype(int)
    kinds, which = np.unique(reach, axis=0, return_inverse=True)
    boxes = [np.indices(2 * kind + 1).reshape(3, -1).T - kind for kind in kinds]
    tiles = [(source.tiles[moves][which == n, None] + box).reshape(-1, 3) for n, box in enumerate(boxes)]
    return dataclasses.replace(source, swept=Tiles(np.concatenate(tiles)).coords)


def blur(
    source: VolumeGrids, shutter: Shutter, tiles: Buffer, first: int, medium: int, media: Buffer, voxels: Buffer
) -> None:
    """Blur the bricks of a `swept` volume. The other arguments are those that it was filled with."""
    if not (count := len(source.swept)):
        return
    streaks = np.zeros((count, StreakNodes.SIDE**3, 4), np.float32)
    streaks[..., :3] = _streaks(source, source.swept, StreakNodes.SIDE, shutter)
    numbers = Tiles(source.bricks).find(source.swept) - 2
    means, bricks = Buffer.empty(count * 4 * TILE**3), (numbers, count, tiles.constant, first, medium)
    _average(*bricks, media.constant, voxels.constant, streaks.ravel(), means)
    _replace(*bricks, means.constant, media, voxels)
    fill_aprons(tiles.constant, len(tiles), first, medium, media, voxels)


def _streaks(source: VolumeGrids, tiles: np.ndarray, side: int, shutter: Shutter) -> np.ndarray:
    """Return (tiles, side³, 3): the cells that things seem to move, on a lattice from corner to corner of each tile."""
    nodes = np.indices((side,) * 3).reshape(3, -1).T * (TILE * source.cell / (side - 1))
    places = ((source.fields[0].origin + tiles * (TILE * source.cell))[:, None] + nodes).reshape(-1, 3)
    velocity = np.zeros(places.shape, np.float32)
    for axis, part in enumerate(source.velocity or ()):
        velocity[:, axis] = part.sample(places)
    if shutter.drift.any():
        velocity += places @ shutter.drift[:3, :3].T + shutter.drift[:3, 3]
    cells = np.nan_to_num(velocity * np.float32(shutter.seconds / source.cell), False, posinf=0, neginf=0)
    if np.abs(cells).max() > _LONGEST:
        cells *= _LONGEST / np.maximum(np.abs(cells).max(1, keepdims=True), _LONGEST)
    return cells.reshape(len(tiles), -1, 3)


@simd_kernel
def _average(
    numbers: Ints, count: int, tiles: IVecs, first: int, medium: int, media: Ints, voxels: Floats, streaks: Floats,
    means: Floats,
) -> None:  # fmt: skip
    in_runs_of(4)
    for n in range(count):
        tile = qd.Vector([tiles[numbers[n]][axis] for axis in qd.static(range(3))])
        for at in range(512):
            local = within(at)
            node, odd = local >> 1, 0.5 * to_float(local & 1)
            start = n * StreakNodes.SIZE + node[0] * StreakNodes.X + node[1] * StreakNodes.Y + 4 * node[2]
            found = blend_voxels(streaks, start, StreakNodes.X, StreakNodes.Y, odd[0], odd[1], odd[2])
            streak = qd.Vector([found[0], found[1], found[2]])
            # Taps are a cell apart on the longest axis, and the last ones fade in, so no change in their count shows.
            run = qd.max(max_component(vabs(streak)), 1.0)
            total = load_run(voxels, voxel_at(first + numbers[n], local), 4)
            for tap in range(2 * int(qd.ceil(0.5 * run - 0.5))):
                step = (tap >> 1) + 1
                place = to_float(local) + streak * (qd.select(tap & 1, step, -step) / run)
                base, part = to_int(qd.floor(place)), place - qd.floor(place)
                brick = brick_of(media, medium, tile + (base >> 3))
                if brick >= 0:
                    value = blend_voxels(voxels, voxel_at(brick, base & 7), Brick.X, Brick.Y, part[0], part[1], part[2])
                    total += qd.min(0.5 * run + 0.5 - step, 1.0) * value
            store_run(means, 4 * (512 * n + at), total / run)


@simd_kernel
def _replace(
    numbers: Ints, count: int, tiles: IVecs, first: int, medium: int, means: Floats, media: Ints, voxels: Floats
) -> None:
    in_runs_of(16)
    for n in range(count):
        total = qd.Vector([0.0, 0.0, 0.0, 0.0])
        for at in range(512):
            value = load_run(means, 4 * (512 * n + at), 4)
            store_run(voxels, voxel_at(first + numbers[n], within(at)), value)
            total += value
        if total.sum() > 0.0:
            tile = qd.Vector([tiles[numbers[n]][axis] for axis in qd.static(range(3))])
            list_brick(media, medium, tile, first + numbers[n])
