"""Erosion: subtracting spheres from a solid's SDF, no faster than a given depth a step.

A plain boolean digs deeper the more often it is applied. Here a sample rises toward the boolean's result by at most
its allowed depth, so the surface recedes at a speed, and the samples around are then redistanced.
"""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from vitriol.core.compute.kernels import Buffer
from vitriol.core.field import read_tiles, write_tiles
from vitriol.core.selection import Selection
from vitriol.core.tiles import TILE, TILE_VALUES, Slot, Tiles
from vitriol.geometry.solids.editing import SPREAD_CELLS, blurred, points_at, redistanced
from vitriol.geometry.solids.matter import Matter
from vitriol.geometry.solids.solid import Solid
from vitriol.numerics import recession
from vitriol.numerics.nearest import nearest_points
from vitriol.numerics.recession import Ring
from vitriol.numerics.reductions import sums_by
from vitriol.numerics.simd.lanes import lanes

_MARGIN_CELLS = 1.75  # Beyond a sphere, far enough for every cube that its surface crosses.


@dataclass(frozen=True)
class Spheres:
    """On the solid's lattice, in cells: a union of spheres is where `distance` is under `radius`.

    nearest: the index of the nearest of the `count` spheres, or -1.
    """

    tiles: Tiles
    distance: Buffer
    radius: float
    nearest: Buffer
    count: int


class Pitting(NamedTuple):
    """By how much, from 0 to 1, a dose varies through a solid at rest, in pits of `size` metres."""

    amount: float = 0.0
    size: float = 1.0
    seed: int = 0


class Appetite(NamedTuple):
    """What an operator may remove: flags for the `rows` of a solid's matter, but for points that are `protected`."""

    rows: np.ndarray
    protected: Callable[[np.ndarray], np.ndarray] | None = None


@dataclass(frozen=True)
class Reached:
    """The samples of some tiles that spheres reach, with each one's sphere and its dose, in metres at a speed of 1."""

    solid: Solid
    spheres: Spheres
    samples: Selection
    nearest: Buffer
    doses: Buffer

    @functools.cached_property
    def points(self) -> np.ndarray:
        """Where they lie in the solid's field."""
        return points_at(self.solid, self.spheres.tiles, self.samples.indices)

    def summed(self, values: Buffer) -> np.ndarray:
        """Return the sum for each sphere of a value for each sample."""
        return sums_by(self.nearest, values, self.spheres.count)


class Removal:
    """What a cut has taken: `by_sphere`, in m³. The rest is of the samples that lost matter, and is fetched if used."""

    def __init__(self, reached: Reached, lost: Buffer, rises: Buffer) -> None:
        self._reached, self._lost, self._rises = reached, lost, rises
        self.by_sphere = reached.summed(lost) * reached.solid.cell**3

    @functools.cached_property
    def points(self) -> np.ndarray:
        """Where they lie in the solid's field."""
        return self._points(slice(None))

    @functools.cached_property
    def volumes(self) -> np.ndarray:
        """What each lost, in m³."""
        return self._chosen.read(self._lost).astype(np.float64) * self._reached.solid.cell**3

    @functools.cached_property
    def rises(self) -> np.ndarray:
        """How far each rose, in metres."""
        return self._chosen.read(self._rises)

    @functools.cached_property
    def nearest(self) -> np.ndarray:
        """The sphere that took each."""
        return self._chosen.read(self._reached.nearest)

    def mass(self, solid: Solid) -> float:
        """Return the kilograms that a solid has just lost."""
        if not (matter := solid.matter).is_layered:
            return float((self.volumes * matter.on_surface(matter.densities, self.points)).sum())
        strata, now = matter.strata(self.points), solid.field.sample(self.points)
        lost = strata.shares(now - self.rises) - strata.shares(now)
        return float((lost * matter.densities[strata.rows]).sum()) * solid.cell**3

    def points_in(self, solid: Solid, chosen: np.ndarray, random: np.random.Generator) -> np.ndarray:
        """Return a point near each chosen sample that lies between the old surface and the new."""
        cell = solid.field.cell
        points = self._points(chosen) + random.uniform(-0.3, 0.3, (len(chosen), 3)) * cell
        thin = np.minimum(self.rises[chosen], cell) / 4
        for _ in range(3):
            distance, gradient = solid.field.sample_with_gradient(points)
            # Where a whole sphere was cut out, a sample is in the removed space already.
            gap = np.where((self.rises[chosen] > cell) & (distance > 0), 0, thin - distance).clip(-cell, cell)
            points += gradient * (gap / np.maximum((gradient**2).sum(1), 0.25))[:, None]
        return points

    @functools.cached_property
    def _chosen(self) -> Selection:
        return Selection.over(self._lost)

    def _points(self, some: np.ndarray | slice) -> np.ndarray:
        reached = self._reached
        return points_at(reached.solid, reached.spheres.tiles, self._chosen.read(reached.samples.order)[some])


def spheres_about(solid: Solid, centres: np.ndarray, radius: float, smoothing: float) -> Spheres:
    """Rasterise spheres at (n, 3) rest points, and blur them by `smoothing` metres without changing their volume."""
    cell = solid.field.cell
    radius, smoothing = radius / cell, smoothing / cell
    at, reach = (centres - solid.field.origin) / cell, radius + _MARGIN_CELLS + smoothing
    wanted = None if smoothing else lambda coords: solid.field.tiles.find(coords) != Slot.OUTSIDE
    tiles, distance, nearest = nearest_points(at, reach, SPREAD_CELLS + 1, wanted)
    if smoothing:
        distance, radius = Buffer(_smoothed(tiles, distance.read() - np.float32(radius), smoothing)), 0.0
    return Spheres(tiles, distance, radius, nearest, len(centres))


def erode(
    solid: Solid,
    spheres: Spheres,
    speeds: np.ndarray,
    doses: np.ndarray,
    pitting: Pitting,
    protected: Callable[[np.ndarray], np.ndarray] | None,
    supplied: Callable[[Reached, Buffer], np.ndarray] | None,
) -> Removal:
    """Carve a solid. Its field stays on the device, but for the samples in reach if their substances differ.

    speeds: for each row of its `matter`. A sample passes through layers at each one's own, and stops at one with none.
    doses: for each sphere, the most that its samples may rise at a speed of 1, in metres.
    supplied: takes the samples in reach and the area of surface that each stands for, in cells², and returns for each
        sphere the share of that depth which there is liquid to eat.
    """
    tiles, cell, matter = spheres.tiles, solid.field.cell, solid.matter
    slots = np.concatenate([[Slot.OUTSIDE, Slot.OUTSIDE], solid.open_tiles(tiles.coords)])
    values, rings = read_tiles(solid.field.buffer, slots), _rings(solid, tiles, slots, protected)
    pieces = np.append([0, 0], solid.pieces.of_tiles(tiles.coords))
    by_tile = matter.by_piece(speeds)[pieces]
    is_plain = not (matter.is_layered or np.isnan(by_tile[2:]).any())
    # What no dose can bring near the surface is left as it is, unless it is immune and so must be marked.
    can_skip = is_plain and by_tile[2:].all() and doses.all()
    deepest = doses.max(initial=0) * (1 + pitting.amount) * by_tile[2:].max(initial=0) if can_skip else 1e30
    goals = values.like(len(values))
    recession.find_reached(
        values.constant, spheres.distance.constant, spheres.nearest.constant, rings.constant, len(values),
        spheres.radius, cell, solid.band, -2 * cell - min(1.001 * deepest, 1e30), goals,
    )  # fmt: skip
    reached = _dosed(solid, spheres, pieces, Selection.over(goals, -1e29), doses, pitting)
    order, count, depths, strata = reached.samples.order, len(reached.samples), reached.doses, None
    if not is_plain:
        old, dose = reached.samples.read(values), reached.doses.read()
        strata = matter.strata(reached.points) if matter.is_layered else None
        depth = dose * matter.on_surface(speeds, reached.points) if strata is None else strata.rise(old, dose, speeds)
        depths, by_tile = Buffer.of(depth), np.ones(len(pieces))
    scaled, shares, layered = (depths.constant, Buffer.of(by_tile).constant), np.ones(spheres.count), Buffer.empty(0)
    if supplied is not None:
        areas = Buffer.empty(count)
        recession.find_areas(order.constant, count, values.constant, goals.constant, *scaled, cell, areas)
        shares = supplied(reached, areas)
    if strata is not None:
        if supplied is not None:
            room = reached.samples.read(goals) - old
            depth = strata.rise(old, dose * shares[reached.nearest.read()] * room / np.maximum(depth, room), speeds)
        layered = Buffer.of(np.append(depth, strata.coats).clip(-1e30, 1e30))
    lost, rises, touched = Buffer.empty(count), Buffer.empty(count), Buffer.zeros(len(slots), np.int32)
    recession.raise_samples(
        order.constant, count, goals.constant, *scaled, reached.nearest.constant, Buffer.of(shares).constant,
        layered.constant, len(layered), cell, values, rings, lost, rises, touched,
    )  # fmt: skip
    if len(edited := pieces[touched.read() > 0]):
        _store(solid, tiles, slots, values, rings, speeds)
        solid.pieces.edits[np.unique(edited)] += 1
    removal = Removal(reached, lost, rises)
    solid.ledger["eroded"] += float(removal.by_sphere.sum())
    return removal


def _rings(
    solid: Solid, tiles: Tiles, slots: np.ndarray, protected: Callable[[np.ndarray], np.ndarray] | None
) -> Buffer:
    """Return the `Ring` of each sample before a cut. It is fixed where that is protected, or not the solid's."""
    is_owned = slots >= Slot.FIRST
    rings = Buffer.empty(len(slots) * TILE_VALUES, np.int32)
    rings.host.reshape(-1, TILE_VALUES)[:] = np.where(is_owned, Ring.IDLE, Ring.FIXED)[:, None]
    if protected is None and solid.limits is None:
        return rings
    if protected is None:
        is_owned[2:] &= solid.leaves_region(tiles.coords)
    if is_owned.any():
        candidates = (np.flatnonzero(is_owned)[:, None] * TILE_VALUES + np.arange(TILE_VALUES)).ravel()
        kept = solid.beyond_region(points := points_at(solid, tiles, candidates))
        rings.host[candidates[kept if protected is None else kept | protected(solid.as_given(points))]] = Ring.FIXED
    return rings


def _dosed(
    solid: Solid, spheres: Spheres, pieces: np.ndarray, samples: Selection, doses: np.ndarray, pitting: Pitting
) -> Reached:
    reached = Reached(solid, spheres, samples, Buffer.empty(len(samples), np.int32), Buffer.empty(len(samples)))
    corners = np.zeros((len(pieces), 3), np.float32)  # Of the tiles, at rest.
    corners[2:] = spheres.tiles.coords * TILE - np.round(solid.pieces.shifts[pieces[2:]] / solid.cell)
    recession.find_doses(
        samples.order.constant, len(samples), spheres.nearest.constant, Buffer.of(doses).constant, pitting.amount,
        Buffer(corners).constant, solid.cell / pitting.size, pitting.seed % 2**30, reached.nearest, reached.doses,
        lanes(),
    )  # fmt: skip
    return reached


def _store(solid: Solid, tiles: Tiles, slots: np.ndarray, raised: Buffer, rings: Buffer, speeds: np.ndarray) -> None:
    """Redistance some raised tiles, and write them to the solid."""
    grains, matter = solid.grains.world_positions, solid.matter
    buried = solid.field.sample(grains) if len(grains) else None
    repaired = redistanced(solid, tiles, raised, rings)
    if matter.is_layered and not speeds.all():
        _keep_immune(solid, matter, tiles, raised.read(), repaired.host, speeds)
    write_tiles(solid.field.buffer, slots, repaired)
    if buried is not None:  # Those that have been melted again.
        solid.grains.keep(solid.field.sample(grains) <= np.maximum(buried + 1e-3 * solid.cell, 0))


def _keep_immune(
    solid: Solid, matter: Matter, tiles: Tiles, raised: np.ndarray, repaired: np.ndarray, speeds: np.ndarray
) -> None:
    """Lower the samples that redistancing has carried into an immune layer."""
    moved = np.flatnonzero(repaired > raised)
    most = matter.strata(points_at(solid, tiles, moved)).rise(raised[moved], np.full(len(moved), 1e9), speeds > 0)
    repaired[moved] = np.minimum(repaired[moved], raised[moved] + most)


def _smoothed(tiles: Tiles, distance: np.ndarray, width: float) -> np.ndarray:
    # Blurring shrinks a convex shape, so move the surface back out until the volume is what it was.
    smooth, volume = blurred(tiles, distance, width), np.clip(0.5 - distance, 0, 1).sum(dtype=np.float64)
    near = smooth[smooth < width + 1]
    low, high = -width, width
    for _ in range(10):
        shift = (low + high) / 2
        low, high = (shift, high) if np.clip(0.5 + shift - near, 0, 1).sum(dtype=np.float64) < volume else (low, shift)
    return smooth - np.float32(shift)
