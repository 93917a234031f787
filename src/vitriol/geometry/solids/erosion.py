"""Moving a solid's surface: in, by subtracting spheres no faster than a given depth a step, and out, by a volume.

A plain boolean digs deeper the more often it is applied. Here a sample rises toward the boolean's result by at most
its allowed depth, so the surface recedes at a speed, and the samples around are then made distances again.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from vitriol.core.compute.kernels import Buffer, Floats, Ints, IRows, Rows, Vecs, in_runs_of, kernel, qd, wide_kernel
from vitriol.core.tiles import TILE, TILE_VALUES, Slot, Tiles, TilesView, find_tile, rows_beside, tile_of
from vitriol.geometry.solids.solid import Solid
from vitriol.numerics.binning import bin_particles
from vitriol.numerics.splat import Splat
from vitriol.numerics.stencil import upwind_distance
from vitriol.numerics.wide.rows import even_row, load_row, next_row, set_value, store_row

_MARGIN_CELLS = 1.75  # Beyond a sphere, far enough for every cube that its surface crosses.
_SPREAD_CELLS = 3  # How far a step's change is carried into the samples around.
_RAISED, _FIXED = 0, -1
_IDLE = _SPREAD_CELLS + 1


@dataclass(frozen=True)
class Spheres:
    """On the solid's lattice: the `distance` to a union of spheres, in cells, and the `nearest` of them, or -1."""

    tiles: Tiles
    distance: np.ndarray
    nearest: np.ndarray


@dataclass(frozen=True)
class Removal:
    """The samples that lost matter: their rest points, how much (m³), how far they rose (m), and to which sphere."""

    points: np.ndarray
    volumes: np.ndarray
    rises: np.ndarray
    nearest: np.ndarray

    def points_in(self, solid: Solid, chosen: np.ndarray, random: np.random.Generator) -> np.ndarray:
        """Return a point near each chosen sample that lies between the old surface and the new."""
        cell = solid.field.cell
        points = self.points[chosen] + random.uniform(-0.3, 0.3, (len(chosen), 3)) * cell
        thin = np.minimum(self.rises[chosen], cell) / 4
        for _ in range(3):
            distance, gradient = solid.field.sample_with_gradient(points)
            # Where a whole sphere was cut out, a sample is in the removed space already.
            gap = np.where((self.rises[chosen] > cell) & (distance > 0), 0, thin - distance).clip(-cell, cell)
            points += gradient * (gap / np.maximum((gradient**2).sum(1), 0.25))[:, None]
        return points


def spheres_about(solid: Solid, centres: np.ndarray, radius: float, smoothing: float) -> Spheres:
    """Rasterise spheres at (n, 3) rest points, and blur them by `smoothing` metres without changing their volume."""
    cell = solid.field.cell
    radius, smoothing = radius / cell, smoothing / cell
    reach = radius + _MARGIN_CELLS + smoothing
    at = Buffer(((centres - solid.field.origin) / cell).astype(np.float32))
    bins = bin_particles(at, 1.0, reach + _SPREAD_CELLS + 1)
    cells = bins.tiles.slots * TILE_VALUES
    distance, nearest = Buffer(np.full(cells, reach**2, np.float32)), Buffer(np.full(cells, -1, np.int32))
    _rasterise(
        bins.tiles.view, bins.starts.constant, bins.order.constant, at.constant, reach, math.ceil(reach / TILE),
        distance, nearest,
    )  # fmt: skip
    sharp = np.sqrt(distance.read()) - np.float32(radius)
    return Spheres(bins.tiles, _smoothed(bins.tiles, sharp, smoothing) if smoothing else sharp, nearest.read())


def erode(
    solid: Solid,
    spheres: Spheres,
    depth_at: Callable[[np.ndarray, np.ndarray], np.ndarray],
    protected: Callable[[np.ndarray], np.ndarray] | None = None,
) -> Removal:
    """Carve a solid. `depth_at` takes rest points and their nearest spheres, and returns the most they may rise (m)."""
    tiles, cell = spheres.tiles, solid.field.cell
    slots = np.concatenate([[Slot.OUTSIDE, Slot.OUTSIDE], solid.open_tiles(tiles.coords)])
    stored = solid.field.values.reshape(-1, TILE_VALUES)
    before = stored[slots].ravel()
    owned = np.repeat(slots >= Slot.FIRST, TILE_VALUES)

    state = np.where(owned, _IDLE, _FIXED).astype(np.int32)
    if protected is not None:
        candidates = np.flatnonzero(owned)
        state[candidates[protected(solid.at_rest(_points_at(solid, tiles, candidates)))]] = _FIXED
    goal = np.minimum(-spheres.distance * np.float32(cell), solid.field.outside)
    reached = np.flatnonzero((spheres.nearest >= 0) & (goal > before) & (state == _IDLE))
    points, old = _points_at(solid, tiles, reached), before[reached]
    depth = depth_at(points, spheres.nearest[reached])
    # Deeper samples may be held at the band's limit, and raising those would bring the surface to them early.
    new = np.where(old + depth > -2 * cell, np.minimum(goal[reached], old + depth), old).astype(np.float32)
    after = before.copy()
    after[reached] = new
    state[reached] = np.where(new > old, _RAISED, np.where(depth == 0, _FIXED, _IDLE))

    grains = solid.grains.world_positions
    buried = solid.field.sample(grains) if len(grains) else None
    restored, ours = _restored(solid, tiles, after, state), slots >= Slot.FIRST
    solid.field.values.reshape(-1, TILE_VALUES)[slots[ours]] = restored[ours]
    if buried is not None:  # Those that have been melted again.
        solid.grains.keep(solid.field.sample(grains) <= np.maximum(buried + 1e-3 * cell, 0))

    volumes = (np.clip(0.5 - old / cell, 0, 1).astype(np.float64) - np.clip(0.5 - new / cell, 0, 1)) * cell**3
    lost = volumes > 0
    solid.edited(points[new > old])
    solid.ledger["eroded"] += float(volumes.sum())
    return Removal(points[lost], volumes[lost], (new - old)[lost], spheres.nearest[reached][lost])


def accrete(solid: Solid, points: np.ndarray, volume: float, width: float) -> None:
    """Move a solid's surface out by `volume` m³ in all, in mounds of radius `width` metres under some rest points."""
    cell = solid.field.cell
    width = max(width / cell, 1.0)
    rounds = math.ceil(width)  # Each moves the surface by about a cell at most, and so stays within the band.
    for _ in range(rounds):
        distance, slope = solid.field.sample_with_gradient(points)
        at = ((points - distance[:, None] * slope - solid.field.origin) / cell).astype(np.float32)
        tiles = bin_particles(Buffer(at), 1.0, math.ceil(4 * width) + _SPREAD_CELLS + 1).tiles
        solid.open_tiles(tiles.coords, Slot.OUTSIDE)
        slots = np.concatenate([[Slot.OUTSIDE, Slot.OUTSIDE], solid.open_tiles(tiles.coords)])
        values = solid.field.buffer.read().reshape(-1, TILE_VALUES)[slots].ravel()

        # Points to a unit of area, which is the same all along a normal, so the field stays a distance.
        spread = Splat(tiles, 1.0, at + 0.5).spread(np.column_stack([np.ones(len(at)), slope])).read().reshape(4, -1)
        band = np.maximum(1 - np.abs(values / cell), 0)
        area, count, *facing = _blurred(tiles, np.vstack([band, spread]), width)
        moved = np.flatnonzero((count > 1e-4) & (area > 0.005) & (np.abs(values) < 2.5 * cell))
        outward = solid.field.sample_with_gradient(_points_at(solid, tiles, moved))[1]
        moved = moved[np.einsum("ni,in->n", outward, np.array(facing)[:, moved]) > 0]  # Not the back of a thin sheet.
        old, depth = values[moved].astype(np.float64) / cell, count[moved] / area[moved]
        values[moved] = cell * (old - depth * _scale_for(old, depth, volume / rounds / cell**3, len(at)))

        state = np.full(len(values), _IDLE, np.int32)
        state[: 2 * TILE_VALUES], state[moved] = _FIXED, _RAISED
        solid.field.values.reshape(-1, TILE_VALUES)[slots[2:]] = -_restored(solid, tiles, -values, state)[2:]
        gained = np.clip(0.5 - values[moved].astype(np.float64) / cell, 0, 1) - np.clip(0.5 - old, 0, 1)
        solid.ledger["frozen"] = solid.ledger.get("frozen", 0.0) + float(gained.sum()) * cell**3
    solid.edited()


def _points_at(solid: Solid, tiles: Tiles, indices: np.ndarray) -> np.ndarray:
    return solid.field.origin + tiles.samples(indices) * solid.field.cell


def _scale_for(distance: np.ndarray, depth: np.ndarray, volume: float, count: int) -> float:
    """Return what to multiply `depth` by for the samples to gain `volume`, all in cells."""
    wanted = np.clip(0.5 - distance, 0, 1).sum() + volume
    low, high = 0.0, 8 * volume / count
    for _ in range(20):
        scale = (low + high) / 2
        low, high = (scale, high) if np.clip(0.5 - distance + scale * depth, 0, 1).sum() < wanted else (low, scale)
    return scale


def _restored(solid: Solid, tiles: Tiles, raised: np.ndarray, state: np.ndarray) -> np.ndarray:
    """Return values, a row to a slot, that are distances again round those that were raised."""
    values, spare, marks = Buffer.of(raised), Buffer.empty(len(raised)), Buffer.of(state, np.int32)
    for ring in range(1, _SPREAD_CELLS + 1):
        _restore_distance(tiles.view, values.constant, marks, ring, solid.field.cell, solid.field.outside, spare)
        values, spare = spare, values
    return values.read().reshape(-1, TILE_VALUES)


def _blurred(tiles: Tiles, grid: np.ndarray, width: float) -> np.ndarray:
    passes = math.ceil(4 * width**2)
    values, spare = Buffer.of(grid), Buffer.empty(grid.size)
    for _ in range(passes):
        _diffuse(tiles.view, values.constant, grid.size // grid.shape[-1], width**2 / (2 * passes), spare)
        values, spare = spare, values
    return values.read().reshape(grid.shape)


def _smoothed(tiles: Tiles, distance: np.ndarray, width: float) -> np.ndarray:
    # Blurring shrinks a convex shape, so move the surface back out until the volume is what it was.
    smooth, volume = _blurred(tiles, distance, width), np.clip(0.5 - distance, 0, 1).sum(dtype=np.float64)
    near = smooth[smooth < width + 1]
    low, high = -width, width
    for _ in range(10):
        shift = (low + high) / 2
        low, high = (shift, high) if np.clip(0.5 + shift - near, 0, 1).sum(dtype=np.float64) < volume else (low, shift)
    return smooth - np.float32(shift)


@kernel
def _rasterise(
    tiles: TilesView, starts: Ints, order: Ints, centres: Vecs, reach: float, rings: int, squared: Floats, nearest: Ints
) -> None:
    in_runs_of(1)
    for slot in range(2, tiles.slots):
        side = 2 * rings + 1
        for n in range(side * side * side):
            step = qd.Vector([n // (side * side), n // side % side, n % side]) - rings
            other = find_tile(tiles, tile_of(tiles, slot) + step)
            for place in range(starts[other], starts[other + 1]):
                sphere = order[place]
                centre = centres[sphere] - tile_of(tiles, slot) * 8
                low, high = qd.max(qd.ceil(centre - reach, qd.i32), 0), qd.min(qd.floor(centre + reach, qd.i32), 7) + 1
                if (low < high).all():
                    for i in range(low[0], high[0]):
                        for j in range(low[1], high[1]):
                            across = (i - centre[0]) ** 2 + (j - centre[1]) ** 2
                            if across < reach * reach:
                                for k in range(low[2], high[2]):
                                    index, found = slot * 512 + i * 64 + j * 8 + k, across + (k - centre[2]) ** 2
                                    if found < squared[index]:
                                        squared[index], nearest[index] = found, sphere


@wide_kernel
def _diffuse(tiles: TilesView, values: Rows, channels: int, share: float, out: Rows) -> None:
    in_runs_of(256)
    for row in range(tiles.slots * 64):
        beside = rows_beside(tiles.neighbours, row)
        for channel in range(channels):
            start, total = channel * tiles.slots * 512, even_row(0.0)
            own = load_row(values, start + row * 8)
            for axis, step in qd.static(((0, -1), (0, 1), (1, -1), (1, 1), (2, -1), (2, 1))):
                total += next_row(values, start, own, beside, axis, step) - own
            store_row(out, start + row * 8, own + share * total)


@wide_kernel
def _restore_distance(
    tiles: TilesView, values: Rows, ring_of: IRows, ring: int, cell: float, band: float, out: Rows
) -> None:
    """Raise the samples beside changed ones to the distance that their neighbours imply. The surface stays put."""
    in_runs_of(256)
    for row in range(tiles.slots * 64):
        own, rings, beside = load_row(values, row * 8), load_row(ring_of, row * 8), rows_beside(tiles.neighbours, row)
        stirred = qd.select(rings < ring, 1, 0)
        for axis, step in qd.static(((0, -1), (0, 1), (1, -1), (1, 1), (2, -1), (2, 1))):
            other = next_row(ring_of, 0, rings, beside, axis, step)
            stirred += qd.select((other >= 0) & (other < ring), 1, 0)
        stirred = qd.select(rings >= 0, stirred, 0)
        if stirred.sum() > 0:
            sign = qd.select(own < 0, -1.0, 1.0)
            x, y, z = [
                qd.min(
                    sign * next_row(values, 0, own, beside, a, -1), sign * next_row(values, 0, own, beside, a, 1), band
                )
                for a in qd.static(range(3))
            ]
            for k in range(8):
                if stirred[k] > 0 and qd.min(x[k], y[k], z[k]) > 0 and qd.abs(own[k]) > 0.5 * cell:
                    implied = sign[k] * qd.min(upwind_distance(qd.Vector([x[k], y[k], z[k]]) / cell) * cell, band)
                    if implied > own[k] + 0.02 * cell:
                        own[k] = implied
                        set_value(ring_of, row * 8 + k, qd.min(rings[k], ring))
        store_row(out, row * 8, own)
