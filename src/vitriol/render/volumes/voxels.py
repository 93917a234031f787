"""The layout of a frame's volumes, and reading them.

A voxel is four numbers: the radiance that one cell's length gives off, then the optical depth of that length.
A volume is kept twice. Bricks hold its tiles in full, each with the next tiles' first layers, so that a sample needs
one look-up. The camera's rays read them by a cubic B-spline, which keeps their total and shows no voxel's shape.
The mips are a pyramid of dense averages over 4, 8, 16... cells, which wide rays read in few steps.
Places are in cells of the volume's own lattice. The mips are aligned to that, so they do not shift as it grows.
"""

from enum import IntEnum
from typing import Any

from vitriol.core.compute.kernels import IVec, Static, Vec, func, qd
from vitriol.numerics.simd.lane_maths import to_int, vmax
from vitriol.numerics.simd.lanes import gather, load_run, unsigned
from vitriol.numerics.simd.vectors import reduce_row
from vitriol.render.rays.heap import number, vector


class Brick(IntEnum):
    """A tile's voxels, and an apron of its neighbours' on the far side of each axis.

    Their optical depths follow by themselves, with an apron of one layer, so that shadows read a seventh as much.
    """

    SIDE = 11
    Y = 4 * SIDE
    X = SIDE * Y
    DEPTHS = SIDE * X
    DEPTHS_Y = 9
    DEPTHS_X = 81
    SIZE = DEPTHS + 740  # In whole lines of the cache.


class DenseBlock(IntEnum):
    """A dense box of entries, with z fastest."""

    START = 0
    LOW = 1
    COUNTS = 4
    SIZE = 7


class MediumColumn(IntEnum):
    """A volume's record. These come first in the array `media`, and the tables of bricks follow."""

    SHIFT = 0  # A point in view units, times the scale, plus this, is in cells.
    SCALE = 3
    CENTRE = 4  # Of a sphere round it, in cells.
    RADIUS = 7
    ALBEDO = 8
    LOW = 11  # The box round all that its voxels reach, in view units.
    HIGH = 14
    TILES = 17  # The `DenseBlock` of each tile's entry, as `list_brick` writes it.
    MIPS = 24  # A `DenseBlock` for each level, with an empty border.
    LEVELS = 6
    SIZE = 66


@func
def in_cells(media: Static, medium: int, point: Vec) -> Vec:
    """Return where on a volume's lattice a point in view units lies."""
    return point * number(media, medium + MediumColumn.SCALE) + vector(media, medium + MediumColumn.SHIFT)


@func
def in_view(media: Static, medium: int, place: Vec) -> Vec:
    """Return the point in view units at a place on a volume's lattice."""
    return (place - vector(media, medium + MediumColumn.SHIFT)) / number(media, medium + MediumColumn.SCALE)


@func
def entry_of(media: Static, block: int, cell: IVec, margin: Static) -> int:
    """Return a cell's number in a block, or -1 unless both it and the cell `margin` further on every axis are in it."""
    local, counts = cell - load_run(media, block + DenseBlock.LOW, 3), load_run(media, block + DenseBlock.COUNTS, 3)
    spare = counts - (1 + margin) - local
    outside = local[0] | local[1] | local[2] | spare[0] | spare[1] | spare[2]
    return qd.select(outside < 0, -1, (local[0] * counts[1] + local[1]) * counts[2] + local[2])


@func
def cell_of(media: Static, block: int, entry: int) -> IVec:
    """Return the cell that has a number in a block."""
    counts = load_run(media, block + DenseBlock.COUNTS, 3)
    local = qd.Vector([entry // (counts[1] * counts[2]), entry // counts[2] % counts[1], entry % counts[2]])
    return local + load_run(media, block + DenseBlock.LOW, 3)


@func
def brick_of(media: Static, medium: int, tile: IVec) -> int:
    """Return the number of a tile's brick, or -1."""
    return _listed(media, medium, tile) >> 8


@func
def brick_from(media: Static, medium: int, voxel: IVec) -> int:
    """Return the number of a voxel's brick, or -1 if the 4³ voxels from there on are known to be empty."""
    listed, high = _listed(media, medium, voxel >> 3), voxel & 4
    return qd.select(listed >> (high[0] | high[1] >> 1 | high[2] >> 2) & 1, listed >> 8, -1)


@func
def _listed(media: Static, medium: int, tile: IVec) -> int:
    listed = entry_of(media, medium + MediumColumn.TILES, tile, 0)
    if listed >= 0:
        listed = media[media[medium + MediumColumn.TILES + DenseBlock.START] + listed]
    return listed


@func
def list_brick(media: Static, medium: int, tile: IVec, brick: int, reaching: int) -> None:
    """Enter a brick, or -1, in its volume's table. Until then it counts as empty.

    reaching: a bit for each eighth of the tile from which a sample may reach a voxel that is not empty.
    """
    table = medium + MediumColumn.TILES
    media[media[table + DenseBlock.START] + entry_of(media, table, tile, 0)] = brick << 8 | reaching


@func
def bricks_from(media: Static, medium: int, x: Static, y: Static, z: Static) -> Any:
    """As `brick_from`, for a row of voxels."""
    table = unsigned(medium) + MediumColumn.TILES
    entries, outside = 0 * x, 0 * x
    for axis in qd.static(range(3)):
        local, count = (
            ((x, y, z)[axis] >> 3) - media[table + DenseBlock.LOW + axis],
            media[table + DenseBlock.COUNTS + axis],
        )
        entries, outside = entries * count + local, outside | local | (count - 1 - local)
    listed = gather(media, qd.select(outside < 0, 0, entries) + media[table + DenseBlock.START], 0) | outside >> 31
    return qd.select(listed >> (x & 4 | (y & 4) >> 1 | (z & 4) >> 2) & 1 == 1, listed >> 8, -1)


@func
def voxel_at(brick: int, local: IVec) -> int:
    """Return the address of a voxel of a brick."""
    return brick * Brick.SIZE + local[0] * Brick.X + local[1] * Brick.Y + local[2] * 4


@func
def depth_at(brick: Static, x: Static, y: Static, z: Static) -> Any:
    """Return the address of one of a brick's `DEPTHS`, or a row of those."""
    return brick * Brick.SIZE + Brick.DEPTHS + x * Brick.DEPTHS_X + y * Brick.DEPTHS_Y + z


@func
def blend_one(values: Static, at: int, x: int, y: int, z: int, f: Vec) -> float:
    """Interpolate at `f` in the cube of numbers that starts at `at` and has the strides x, y and z."""
    low = qd.Vector([values[at], values[at + z], values[at + y], values[at + y + z]])
    high = qd.Vector([values[at + x], values[at + x + z], values[at + x + y], values[at + x + y + z]])
    face = low + f[0] * (high - low)
    near, far = face[0] + f[1] * (face[2] - face[0]), face[1] + f[1] * (face[3] - face[1])
    return near + f[2] * (far - near)


@func
def blend_four(values: Static, at: int, x: int, y: int, z: int, f: Vec) -> Any:
    """Interpolate four neighbouring numbers as `blend_one` does one."""
    edges = [_between(values, at + (n >> 1) * x + (n & 1) * y, z, f[2]) for n in qd.static(range(4))]
    low, high = edges[0] + f[1] * (edges[1] - edges[0]), edges[2] + f[1] * (edges[3] - edges[2])
    return low + f[0] * (high - low)


@func
def _between(values: Static, at: int, stride: int, share: float) -> Any:
    first = load_run(values, at, 4)
    return first + share * (load_run(values, at + stride, 4) - first)


@func
def blend_voxels(values: Static, at: int, x: int, y: int, across: float, up: float, deep: float) -> Any:
    """As `blend_four` where the stride of z is 4, so that two voxels make a row."""
    rows = [load_run(values, at + (n >> 1) * x + (n & 1) * y, 8) for n in qd.static(range(4))]
    low, high = rows[0] + up * (rows[1] - rows[0]), rows[2] + up * (rows[3] - rows[2])
    row = low + across * (high - low)
    near, far = qd.Vector([row[0], row[1], row[2], row[3]]), qd.Vector([row[4], row[5], row[6], row[7]])
    return near + deep * (far - near)


@func
def spline_weights(f: Static) -> Any:
    """Return the cubic B-spline's weights of four voxels in a line, at a share `f` of the way from second to third."""
    g = 1.0 - f
    first, last = g * g * g * (1.0 / 6.0), f * f * f * (1.0 / 6.0)
    return first, g + last - 2.0 * first, f + first - 2.0 * last, last


@func
def spline_voxels(voxels: Static, at: int, across: Static, up: Static, deep: Static) -> Any:
    """Return the sum of the 4³ voxels from an address on, with four weights along each axis."""
    row = qd.Vector.zero(qd.f32, 16)
    for x in qd.static(range(4)):
        sheet = up[0] * load_run(voxels, unsigned(at) + x * Brick.X, 16)
        for y in qd.static(range(1, 4)):
            sheet += up[y] * load_run(voxels, unsigned(at) + x * Brick.X + y * Brick.Y, 16)
        row += across[x] * sheet
    parts = [deep[z] * qd.Vector([row[4 * z + k] for k in qd.static(range(4))]) for z in qd.static(range(4))]
    return (parts[0] + parts[1]) + (parts[2] + parts[3])


@func
def extinctions_at(media: Static, voxels: Static, medium: int, places: Static) -> Any:
    """Return the optical depth of a cell, in full detail, at eight places that are given as rows of x, y and z."""
    x, y, z = [to_int(qd.floor(places[axis])) for axis in qd.static(range(3))]
    across, up, deep = [places[axis] - qd.floor(places[axis]) for axis in qd.static(range(3))]
    bricks, found = bricks_from(media, medium, x, y, z), qd.Vector.zero(qd.f32, 8)
    first = qd.select(bricks < 0, 0, depth_at(bricks, x & 7, y & 7, z & 7))
    for edge in range(qd.select(reduce_row(bricks, vmax) >= 0, 4, 0)):
        at = first + ((edge >> 1) * Brick.DEPTHS_X + (edge & 1) * Brick.DEPTHS_Y)
        low, high = gather(voxels, at, 0), gather(voxels, at, 1)
        weight = qd.select(edge >> 1, across, 1.0 - across) * qd.select(edge & 1, up, 1.0 - up)
        found += weight * (low + deep * (high - low))
    return qd.select(bricks < 0, 0.0, found)


@func
def mip_cube(media: Static, medium: int, level: int, place: Vec) -> Any:
    """Return the first of a mip level's 8 entries round a place or -1, the strides of x and y, and the fraction."""
    block = medium + MediumColumn.MIPS + level * DenseBlock.SIZE
    at = (place + 0.5) * qd.bit_cast((125 - level) << 23, qd.f32) - 0.5  # One over `4 << level`.
    base = qd.floor(at)
    y = media[block + DenseBlock.COUNTS + 2]
    return entry_of(media, block, to_int(base), 1), y * media[block + DenseBlock.COUNTS + 1], y, at - base
