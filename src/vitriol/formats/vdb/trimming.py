"""Leaving out the velocity of air that has nothing in it to blur."""

import numpy as np

from vitriol.core.field import Field
from vitriol.core.tiles import TILE, Slot
from vitriol.core.volume import Volume

_BLOCK = 2  # The voxels of velocity along a block, in which distances are measured.
_MARGIN = 2  # The voxels that cubic interpolation reads on each side.
_MOST_BLOCKS = 1 << 22


def trim_velocity(volume: Volume, seconds: float) -> Volume:
    """Return smoke whose "vel" is its background, the wind, wherever the air is over `seconds` from any other grid.

    A volume that is not laid out as a gas's is returned as it is, and so is one too scattered to measure quickly.
    """
    velocity = volume.grids.get("vel")
    others = [grid[0] if isinstance(grid, tuple) else grid for name, grid in volume.grids.items() if name != "vel"]
    if "density" not in volume.grids or not isinstance(velocity, tuple) or not len((first := velocity[0]).tiles):
        return volume
    is_plain = all(part.tiles.same_as(first.tiles) for part in velocity)
    if not is_plain or any(len(field.tiles.inside) or field.cell > first.cell for field in (*others, first)):
        return volume
    side, coords = TILE // _BLOCK, first.tiles.coords
    low, tiles = coords.min(0), np.ptp(coords, axis=0) + 1
    if np.prod(tiles * side, dtype=float) > _MOST_BLOCKS:
        return volume
    by_tile = _blocks_away(others, first, low, tiles * side).reshape(tiles[0], side, tiles[1], side, tiles[2], side)
    x, y, z = (coords - low).T
    gaps = ((by_tile[x, :, y, :, z, :] - 1) * _BLOCK + 1 - _MARGIN) * np.float32(first.cell / seconds)
    slowest = gaps.astype(np.float32).repeat(_BLOCK, 3).repeat(_BLOCK, 2).repeat(_BLOCK, 1).ravel()
    parts, start = [part.buffer.read().copy() for part in velocity], Slot.FIRST * TILE**3
    is_far = np.logical_and.reduce([np.abs(part[start:]) < slowest for part in parts])
    is_far &= max(abs(part[0]) for part in parts) < slowest
    for part in parts:
        np.putmask(part[start:], is_far, part[0])
    u, v, w = (Field(old.tiles, part, old.cell, old.origin) for old, part in zip(velocity, parts, strict=True))
    return Volume({**volume.grids, "vel": (u, v, w)})


def _blocks_away(fields: list[Field], lattice: Field, low: np.ndarray, shape: np.ndarray) -> np.ndarray:
    """Return, for a box of blocks from a lattice's tile `low` on, the chessboard distance to the fields' tiles."""
    from scipy.ndimage import distance_transform_cdt

    is_clear = np.ones(shape, bool)
    for field in fields:
        corners = (field.origin - lattice.origin + field.tiles.coords * (TILE * field.cell)) / lattice.cell - low * TILE
        first, last = (
            np.floor((corners + reach + 0.5) / _BLOCK).clip(0, shape - 1).astype(np.int64)
            for reach in (0, (TILE - 1) * field.cell / lattice.cell)
        )
        for step in np.ndindex(*(last - first).max(0, initial=0) + 1):
            is_clear[*np.minimum(first + step, last).T] = False
    return np.full(shape, np.inf) if is_clear.all() else distance_transform_cdt(is_clear, "chessboard")
