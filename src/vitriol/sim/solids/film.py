"""The film of liquid on a solid, measured in metres and not in cells.

One particle may stand for a whole cell's wetted area or for a drop, and which it is changes with the cell and the step.
The volume of liquid on each square metre does not, so erosion, its heat and steam go by that.
"""

import math
from dataclasses import dataclass, field

import numpy as np

from vitriol.core.compute.kernels import Buffer, Floats, Ints, Static, Vecs, func, in_runs_of, kernel, qd
from vitriol.core.selection import Selection
from vitriol.core.tiles import Tiles, TilesView, find_tile, offset
from vitriol.geometry.colliders.colliders import Colliders
from vitriol.numerics.masks import within_range
from vitriol.numerics.nearest import nearest_points
from vitriol.numerics.occupancy import cell_keys
from vitriol.numerics.reductions import extremes
from vitriol.numerics.splat import Splat, tiles_touched
from vitriol.sim.liquids.liquid import SOURCE_THICKNESS, Liquid

_LATTICE = 4  # Samples across the depth that is searched, which finds a distance to a few percent.
_MARGIN = 1.2  # In film depths, within which all liquid erodes. It is over 1 since particles lie unevenly.


@dataclass(frozen=True)
class Depths:
    """A depth in metres for each particle: `least`, or its entry in `own` if there is one and that is more."""

    least: float
    own: Buffer = field(default_factory=lambda: Buffer.empty(0))


def distances(colliders: Colliders, position: Buffer, depths: Depths, time: float, dt: float) -> Buffer:
    """Return each particle's distance to some colliders: true up to its depth, and no less beyond.

    Beyond the solids' narrow band, it is the distance to the nearest place that the liquid wets.
    """
    distance, reach = colliders.distance_buffer(position, time, dt), colliders.reach
    shallowest, deepest = extremes(depths.own) if len(depths.own) and colliders.solids else (0.0, 0.0)
    if (deepest := max(deepest, depths.least)) <= reach or not len(position):
        return distance
    touching = within_range(distance, Buffer.zeros((0, 2)), 0.0, -math.inf, reach / 2, 0.0)
    wetting = Selection.over(touching).read(position)
    while deepest > reach:  # One lattice serves the depths within a factor of two.
        cell, above = deepest / _LATTICE, max(deepest / 2, reach)
        close = wetting[np.unique(cell_keys(wetting, cell / 2), return_index=True)[1]]
        surface = colliders.query(Buffer(close), time, dt)
        wetted = close - surface.distance[:, None] * surface.normal
        tiles, _, nearest = nearest_points(wetted / cell, _LATTICE + 1.0)
        _beyond_the_band(
            position.constant, len(position), depths.least, depths.own.constant, len(depths.own), above, deepest, reach,
            tiles.view, nearest.constant, cell, Buffer(wetted).constant, Buffer(surface.normal).constant, distance,
        )  # fmt: skip
        deepest = 0.0 if depths.least > above else above if above >= shallowest else depths.least
    return distance


def films_of(liquid: Liquid, chosen: Selection) -> np.ndarray:
    """Return the depth of liquid that eats at the full rate for some particles, in metres, or 0 if any does."""
    if liquid.film is None and SOURCE_THICKNESS in liquid.particles:
        return chosen.read(liquid.particles.buffer(SOURCE_THICKNESS)) / 2
    return np.full(len(chosen), liquid.film or 0, np.float32)


def _share_within(liquid: Liquid, distance: np.ndarray, depth: np.ndarray) -> np.ndarray:
    """Return the share of each particle, at `distance` from a surface, that lies within `depth` of it."""
    spacing = liquid.cell / 2
    return np.clip((np.maximum(depth, spacing) + spacing / 2 - distance) / spacing, 0, 1)


def share_in_film(
    liquid: Liquid, chosen: Selection, films: np.ndarray, colliders: Colliders, time: float, dt: float
) -> np.ndarray:
    """Return the share of each chosen particle within its film depth of some colliders, or two if approaching."""
    position, velocity = (chosen.gather(liquid.particles.buffer(name)) for name in ("position", "velocity"))
    surface = colliders.query(position, time, dt)
    arriving = np.einsum("nx,nx->n", velocity.read() - surface.velocity, surface.normal) < 0
    return np.where(films > 0, _share_within(liquid, surface.distance, np.where(arriving, 2, _MARGIN) * films), 1)


def reacting_volumes(liquid: Liquid, colliders: Colliders, time: float, dt: float) -> np.ndarray:
    """Return the volume of each particle, in m³, that lies in the layer which reacts with some colliders."""
    depth = np.full(len(liquid.particles), 2 * liquid.film, np.float32) if liquid.film else liquid.source_thickness
    depth = np.where(depth > 0, np.maximum(depth, liquid.cell / 2), liquid.cell)
    depths = Depths(0.0, Buffer.of(depth + liquid.cell / 4))
    distance = distances(colliders, liquid.particles.buffer("position"), depths, time, dt).read()
    return _share_within(liquid, distance, depth).astype(np.float64) * liquid.particle_volume


class LiquidFilm:
    """Local ratios of particles' amounts, each smoothed over about that particle's entry in `widths`, in metres."""

    def __init__(self, points: np.ndarray, widths: np.ndarray) -> None:
        self._lattices = []
        for alike in _octaves(widths):
            width = float(widths[alike].mean(dtype=np.float64))
            self._lattices.append((alike, Splat(Tiles(tiles_touched(points, width)), width, points)))

    def ratio(self, supply: np.ndarray, demand: np.ndarray) -> np.ndarray:
        """Return the smoothed `supply` over the smoothed `demand` at each particle.

        Summed over all demand, that gives exactly the supply that is near any.
        """
        ratio = np.zeros(len(supply), np.float32)
        for alike, splat in self._lattices:
            sums, grid = splat.spread(np.column_stack([supply * alike, demand])), Buffer.empty(splat.size)
            _divide(sums.constant, splat.size, grid)
            ratio += splat.read(grid)
        return ratio


def _octaves(lengths: np.ndarray) -> list[np.ndarray]:
    """Return masks that split some lengths into groups, each within a factor of two and so fit for one lattice."""
    octave = np.log2(lengths / lengths.min()).astype(np.int32)
    return [octave == each for each in np.flatnonzero(np.bincount(octave))]


@func
def depth_of(least: float, own: Static, has_own: int, n: int) -> float:
    """Return one of some `Depths`."""
    depth = least
    if has_own:
        depth = qd.max(own[n], least)
    return depth


@kernel
def _divide(sums: Floats, size: int, ratio: Floats) -> None:
    in_runs_of(16384)
    for n in range(size):
        ratio[n] = qd.select(sums[size + n] > 1e-6, sums[n] / qd.max(sums[size + n], 1e-6), 0.0)


@kernel
def _beyond_the_band(
    position: Vecs, count: int, least: float, own: Floats, has_own: int, above: float, deepest: float, reach: float,
    tiles: TilesView, nearest: Ints, cell: float, wetted: Vecs, normals: Vecs, distance: Floats,
) -> None:  # fmt: skip
    in_runs_of(2048)
    for n in range(count):
        depth = depth_of(least, own, has_own, n)
        if distance[n] >= reach and above < depth and depth <= deepest:
            sample = qd.floor(position[n] / cell + 0.5, qd.i32)
            place = nearest[find_tile(tiles, sample >> 3) * 512 + offset(sample)]
            distance[n] = depth
            if place >= 0:
                # That place is the nearest to the sample and lies a little aside, which its tangent plane makes up for.
                away = position[n] - wetted[place]
                distance[n] = qd.max(away.dot(normals[place]), away.norm() - 0.5 * cell, reach)
