"""Turning a volume's grids and material into bricks and mip levels."""

import functools
import itertools
from dataclasses import dataclass, field
from enum import IntEnum
from typing import Any

import numpy as np

from vitriol.core.compute.kernels import Buffer, Floats, Ints, IVecs, Static, func, in_runs_of, kernel, qd, simd_kernel
from vitriol.core.errors import VitriolError
from vitriol.core.field import Field
from vitriol.core.maths import cube_corner, triple
from vitriol.core.tiles import TILE, TILE_VALUES, Slot, Tiles
from vitriol.core.volume import Volume
from vitriol.numerics.simd.lane_maths import vmax
from vitriol.numerics.simd.lanes import load_run
from vitriol.numerics.simd.rows import vec_at
from vitriol.numerics.simd.vectors import reduce_row, store_run
from vitriol.render.volumes.voxels import (
    Brick,
    DenseBlock,
    MediumColumn,
    brick_of,
    cell_of,
    depth_at,
    entry_of,
    list_brick,
    voxel_at,
)
from vitriol.shading.blackbody import Kelvin, flame_luminance, hue
from vitriol.shading.incandescence import emission_of
from vitriol.shading.materials import VolumeMaterial

_GRIDS = ("density", "flame", "fuel", "temperature")
_CORNERS = np.array(list(itertools.product((0, 1), repeat=3)), np.int32)
_FAINTEST = 1e-6  # The optical depth or radiance of a cell that is worth drawing.


class Gain(IntEnum):
    """A material, for the length of one cell."""

    DENSITY = 0
    FLAME = 1
    CONTRAST = 2
    KELVIN = 3
    GLOW = 4
    EMISSION = 7


@dataclass(frozen=True)
class VolumeGrids:
    """The grids of `_GRIDS` on one lattice, and the tiles in which there is something to see."""

    name: str
    fields: tuple[Field, ...]
    tiles: np.ndarray
    material: VolumeMaterial
    emission: np.ndarray | None = None  # The incandescence, for each value of the density.
    velocity: tuple[Field, Field, Field] | None = None
    swept: np.ndarray = field(default_factory=lambda: np.zeros((0, 3), np.int32))  # The tiles that have motion blur.
    streaks: np.ndarray = field(default_factory=lambda: np.zeros((0, 27, 4), np.float32))  # In each of those.

    @property
    def cell(self) -> float:
        return self.fields[0].cell

    @functools.cached_property
    def bricks(self) -> np.ndarray:
        """The tiles that need a brick: its own, and those before them, whose aprons hold their first voxels."""
        return Tiles(np.concatenate([self.tiles, self.swept])[:, None] - _CORNERS).coords


@dataclass(frozen=True)
class VolumeSlot:
    """Where one volume lies in the arrays."""

    name: str
    record: int
    first_brick: int
    tiles: Buffer
    octants: Buffer  # For each brick, a bit for each eighth of its tile that is not empty.
    cells: int  # In the finest of its mips.
    scatters: bool
    light: float  # The gain on the light that it casts on surfaces; 0 if it gives off none.
    cell: float  # In view units, as are the next two, which give a sphere round it.
    centre: np.ndarray
    radius: float

    @property
    def bricks(self) -> tuple[IVecs, int, int, int]:
        """The arguments of a kernel over its bricks: their tiles, how many, the first's number, and its record."""
        return self.tiles.constant, len(self.tiles), self.first_brick, self.record


def source_of(name: str, volume: Volume, material: VolumeMaterial) -> VolumeGrids | None:
    """Return what there is to draw of a volume, if anything."""
    gains = {"density": material.density, "flame": material.flame, "fuel": max(material.emission)}
    grids, seen = {}, {}
    for key in _GRIDS:
        grid = volume.grids.get(key)
        if isinstance(grid, tuple):
            raise VitriolError(f"The grid '{key}' of '{name}' is a vector; give one Field.")
        if grid is None:
            continue
        peaks = grid.buffer.read().reshape(-1, TILE_VALUES).max(1)
        if not np.isfinite(peaks).all():
            raise VitriolError(
                f"The grid '{key}' of '{name}' has values that are NaN or infinite, so it cannot be drawn."
            )
        shows = peaks * (gains.get(key, 0.0) * grid.cell) > _FAINTEST
        coords = np.concatenate([grid.tiles.coords[shows[Slot.FIRST :]], grid.tiles.inside[: None if shows[1] else 0]])
        if len(coords):
            seen[key] = coords
        if len(coords) or key == "temperature":
            grids[key] = grid
    if not seen:
        return None
    lattice = min((grids[key] for key in seen), key=lambda grid: grid.cell)
    seen = {key: _covering(coords, grids[key], lattice) for key, coords in seen.items()}
    fields = []
    for key in _GRIDS:
        grid, where = grids.get(key), seen.get("flame" if key == "temperature" else key)
        if grid is None or where is None:
            grid = Field.filled(Tiles(), lattice.cell, Kelvin.REFERENCE * (key == "temperature"), 0, lattice.origin)
        elif not _aligned(grid, lattice):
            other, grid = grid, Field.filled(Tiles(where), lattice.cell, grid.outside, 0, lattice.origin)
            padded = other.on(Tiles(np.concatenate([other.tiles.coords, other.tiles.inside])).grown())
            grid.values[Slot.FIRST * TILE_VALUES :] = padded.sample(grid.positions())
        fields.append(grid)
    tiles = Tiles(np.concatenate([*seen.values()])).coords
    glows = material.incandescence is not None and "density" in seen
    emission = emission_of(volume, material, fields[0]) if glows else None
    velocity = volume.grids.get("vel")
    return VolumeGrids(
        name, tuple(fields), tiles, material, emission, velocity if isinstance(velocity, tuple) else None
    )


def _aligned(grid: Field, lattice: Field) -> bool:
    return abs(grid.cell / lattice.cell - 1) < 1e-7 and np.abs(grid.origin - lattice.origin).max() < 1e-3 * grid.cell


def _covering(coords: np.ndarray, grid: Field, lattice: Field) -> np.ndarray:
    """Return the tiles of a lattice that the values in some tiles of a grid reach."""
    if _aligned(grid, lattice):
        return coords
    low, high = (
        np.floor((grid.origin - lattice.origin + (coords * TILE + end) * grid.cell) / (lattice.cell * TILE)).astype(int)
        for end in (-1, TILE)
    )
    steps = np.indices((high - low).max(0) + 1).reshape(3, -1).T
    return Tiles(np.minimum(low[:, None] + steps, high[:, None])).coords


def fill(source: VolumeGrids, placed: VolumeSlot, media: Buffer, voxels: Buffer, mips: Buffer) -> None:
    """Write a volume's bricks but for their aprons, its table of them and its mips."""
    material, is_own = source.material, Tiles(source.tiles).find(source.bricks) != Slot.OUTSIDE
    slots = np.stack([each.tiles.find(source.bricks) * is_own for each in source.fields], 1).ravel()
    density, flame, glow = (np.multiply(x, source.cell) for x in (material.density, material.flame, material.emission))
    table = np.array([density, flame, material.contrast, material.temperature_scale, *glow, 0.0], np.float32)
    emission = np.zeros(0, np.float32)
    if source.emission is not None:
        emission, table[Gain.EMISSION] = source.emission.ravel(), source.cell
    grids = (*(each.buffer.constant for each in source.fields), emission)
    _fill_bricks(*grids, slots, table, *placed.bricks, placed.octants, media, voxels, mips)
    for level in range(1, MediumColumn.LEVELS):
        _halve(media.constant, placed.record + MediumColumn.MIPS + level * DenseBlock.SIZE, mips)


def fill_aprons(placed: VolumeSlot, layers: int, media: Buffer, voxels: Buffer) -> None:
    """Copy some layers of their neighbours' voxels to a volume's bricks, and list those that have no others.

    With no `layers`, it fills the apron of the `Brick.DEPTHS` instead.
    """
    _fill_aprons(*placed.bricks, placed.octants.constant, layers, media, voxels)


@func
def _amounts(values: Static, slot: int, at: int) -> Any:
    """Read four values of a grid whose background counts as nothing, since it has no end."""
    four = load_run(values, slot * 512 + at, 4)
    return qd.select(four > qd.select(slot != 0, 0.0, 3.4e38), four, 0.0)


@simd_kernel
def _fill_bricks(
    density: Floats, flame: Floats, fuel: Floats, temperature: Floats, emission: Floats, slots: Ints, gains: Floats,
    tiles: IVecs, count: int, first: int, medium: int, octants: Ints, media: Ints, voxels: Floats, mips: Floats,
) -> None:  # fmt: skip
    in_runs_of(16)
    for n in range(count):
        own, filled = qd.Vector([slots[4 * n + k] for k in qd.static(range(4))]), 0
        for part in range(qd.select(own[0] | own[1] | own[2], 8, 0)):
            corner, total = cube_corner(part), qd.Vector([0.0, 0.0, 0.0, 0.0])
            for i, j in qd.ndrange(4, 4):
                x, y, z = 4 * corner + qd.Vector([i, j, 0])
                at, to = 64 * x + 8 * y + z, voxel_at(first + n, qd.Vector([x, y, z]))
                depths = gains[Gain.DENSITY] * _amounts(density, own[0], at)
                depths = qd.select(depths > 1e-7, depths, 0.0)
                store_run(voxels, depth_at(first + n, x, y, z), depths)
                row = qd.Vector([depths[k >> 2] if qd.static(k & 3 == 3) else 0.0 for k in qd.static(range(16))])
                store_run(voxels, to, row)
                total[3] += (depths[0] + depths[1]) + (depths[2] + depths[3])
                fuels, flames = _amounts(fuel, own[2], at), gains[Gain.FLAME] * _amounts(flame, own[1], at)
                for k in range(qd.select(gains[Gain.EMISSION] + (fuels + flames).sum() > 0.0, 4, 0)):
                    light = triple(gains, Gain.GLOW) * fuels[k]
                    if gains[Gain.EMISSION] > 0.0:
                        light += gains[Gain.EMISSION] * triple(emission, 3 * (own[0] * 512 + at + k))
                    kelvin = gains[Gain.KELVIN] * temperature[own[3] * 512 + at + k]
                    if flames[k] > 1e-9 and kelvin > Kelvin.DARK:
                        light += qd.min(flames[k] * flame_luminance(kelvin, gains[Gain.CONTRAST]), 1e12) * hue(kelvin)
                    store_run(voxels, to + 4 * k, light)
                    total += qd.Vector([light[0], light[1], light[2], 0.0])
            filled |= qd.select(total.sum() > 0.0, 1 << part, 0)
            entry = entry_of(media, medium + MediumColumn.MIPS, 2 * vec_at(tiles, n) + corner, 0)
            store_run(mips, 4 * (media[medium + MediumColumn.MIPS + DenseBlock.START] + entry), total / 64.0)
        octants[n] = filled
        if filled != 0:
            list_brick(media, medium, vec_at(tiles, n), first + n, 255)


@simd_kernel
def _fill_aprons(
    tiles: IVecs, count: int, first: int, medium: int, octants: Ints, layers: int, media: Ints, voxels: Floats
) -> None:
    in_runs_of(16)
    for n in range(count):
        tile, owners = qd.Vector([tiles[n][0], tiles[n][1], tiles[n][2]]), qd.Vector.zero(qd.i32, 8) - 1
        filled = qd.Vector.zero(qd.i32, 8)
        for part in range(8):
            # A neighbour that another thread lists meanwhile has no octants to give.
            owner = brick_of(media, medium, tile + cube_corner(part))
            facing = qd.select(part & 4, 0x0F, 0xFF) & qd.select(part & 2, 0x33, 0xFF) & qd.select(part & 1, 0x55, 0xFF)
            if owner >= 0:
                filled[part] = octants[owner - first] & facing
                owners[part] = qd.select(filled[part], owner, -1)
        is_listed = brick_of(media, medium, tile) >= 0
        is_needed = is_listed or reduce_row(owners, vmax) >= 0
        for x in range(qd.select(is_needed and layers == 0, 9, 0)):
            for y in range(9):
                part, row = (x >> 3) * 4 + (y >> 3) * 2, depth_at(first + n, x, y, 0)
                source = depth_at(0, x & 7, y & 7, 0)
                if part > 0 or not is_listed:
                    _copy(voxels, owners[part], source, row, 8)
                _copy(voxels, owners[part + 1], source, row + 8, 1)
        for x in range(qd.select(is_needed and layers > 0, 8 + layers, 0)):
            for y in range(8 + layers):
                part, row = (x >> 3) * 4 + (y >> 3) * 2, voxel_at(first + n, qd.Vector([x, y, 0]))
                source = (x & 7) * Brick.X + (y & 7) * Brick.Y
                if part > 0 or filled[0] == 0:
                    _copy(voxels, owners[part], source, row, 16)
                    _copy(voxels, owners[part], source + 16, row + 16, 16)
                _copy(voxels, owners[part + 1], source, row + 32, 8)
                _copy(voxels, owners[part + 1], source + 8, row + 40, 4)
        if reduce_row(owners, vmax) >= 0:
            deep = [_reaching(filled[2 * k], filled[2 * k + 1], 0x55, 1) for k in qd.static(range(4))]
            up = [_reaching(deep[2 * k], deep[2 * k + 1], 0x33, 2) for k in qd.static(range(2))]
            list_brick(media, medium, tile, first + n, _reaching(up[0], up[1], 0x0F, 4))


@func
def _reaching(own: int, beyond: int, lower: int, apart: int) -> int:
    """Add to a tile's octants each that lies just before one, along the axis on which their bits are so far `apart`."""
    return own | own >> apart & lower | (beyond & lower) << apart


@func
def _copy(voxels: Static, brick: int, offset: int, to: int, count: Static) -> None:
    """Copy some numbers from within a brick, or zeros if that is -1."""
    values = qd.Vector.zero(qd.f32, count)
    if brick >= 0:
        values = load_run(voxels, brick * Brick.SIZE + offset, count)
    store_run(voxels, to, values)


@kernel
def _halve(media: Ints, block: int, mips: Floats) -> None:
    """Fill a mip level from the one before."""
    in_runs_of(512)
    for entry in range(
        media[block + DenseBlock.COUNTS] * media[block + DenseBlock.COUNTS + 1] * media[block + DenseBlock.COUNTS + 2]
    ):
        cell, total = cell_of(media, block, entry), qd.Vector([0.0, 0.0, 0.0, 0.0])
        for part in range(8):
            finer = entry_of(media, block - DenseBlock.SIZE, 2 * cell + cube_corner(part), 0)
            if finer >= 0:
                total += 0.125 * load_run(mips, 4 * (media[block - DenseBlock.SIZE + DenseBlock.START] + finer), 4)
        store_run(mips, 4 * (media[block + DenseBlock.START] + entry), total)
