"""Moving a solid's surface out by a volume, as liquid freezes on to it."""

import math

import numpy as np

from vitriol.core.compute.kernels import Buffer
from vitriol.core.field import read_tiles, write_tiles
from vitriol.core.tiles import TILE_VALUES, Slot
from vitriol.geometry.solids.editing import SPREAD_CELLS, blurred, points_at, redistanced
from vitriol.geometry.solids.solid import Solid
from vitriol.numerics.binning import bin_particles
from vitriol.numerics.recession import Ring
from vitriol.numerics.splat import Splat


def accrete(solid: Solid, points: np.ndarray, volume: float, width: float) -> None:
    """Move a solid's surface out by `volume` m³ in all, in mounds of radius `width` metres under some rest points."""
    cell = solid.field.cell
    width = max(width / cell, 1.0)
    rounds = math.ceil(width)  # Each moves the surface by about a cell at most, and so stays within the band.
    for _ in range(rounds):
        distance, slope = solid.field.sample_with_gradient(points)
        at = ((points - distance[:, None] * slope - solid.field.origin) / cell).astype(np.float32)
        tiles = bin_particles(Buffer(at), 1.0, math.ceil(4 * width) + SPREAD_CELLS + 1).tiles
        solid.open_tiles(tiles.coords, Slot.OUTSIDE)
        slots = np.concatenate([[Slot.OUTSIDE, Slot.OUTSIDE], solid.open_tiles(tiles.coords)])
        values = read_tiles(solid.field.buffer, slots).host

        # Points to a unit of area, which is the same all along a normal, so the field stays a distance.
        spread = Splat(tiles, 1.0, at + 0.5).spread(np.column_stack([np.ones(len(at)), slope])).read().reshape(4, -1)
        band = np.maximum(1 - np.abs(values / cell), 0)
        area, count, *facing = blurred(tiles, np.vstack([band, spread]), width)
        moved = np.flatnonzero((count > 1e-4) & (area > 0.005) & (np.abs(values) < 2.5 * cell))
        outward = solid.field.sample_with_gradient(points_at(solid, tiles, moved))[1]
        moved = moved[np.einsum("ni,in->n", outward, np.array(facing)[:, moved]) > 0]  # Not the back of a thin sheet.
        old, depth = values[moved].astype(np.float64) / cell, count[moved] / area[moved]
        values[moved] = cell * (old - depth * _scale_for(old, depth, volume / rounds / cell**3, len(at)))

        rings = np.full(len(values), Ring.IDLE, np.int32)
        rings[: 2 * TILE_VALUES], rings[moved] = Ring.FIXED, Ring.RAISED
        repaired = redistanced(solid, tiles, Buffer.of(-values), Buffer.of(rings, np.int32))
        write_tiles(solid.field.buffer, slots, Buffer(-repaired.read()))
        gained = np.clip(0.5 - values[moved].astype(np.float64) / cell, 0, 1) - np.clip(0.5 - old, 0, 1)
        solid.ledger["frozen"] = solid.ledger.get("frozen", 0.0) + float(gained.sum()) * cell**3
    solid.edited()


def _scale_for(distance: np.ndarray, depth: np.ndarray, volume: float, count: int) -> float:
    """Return what to multiply `depth` by for the samples to gain `volume`, all in cells."""
    wanted = np.clip(0.5 - distance, 0, 1).sum() + volume
    low, high = 0.0, 8 * volume / count
    for _ in range(20):
        scale = (low + high) / 2
        low, high = (scale, high) if np.clip(0.5 - distance + scale * depth, 0, 1).sum() < wanted else (low, scale)
    return scale
