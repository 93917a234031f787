"""How much of the open space round a point is liquid, which gives its depth and the way to the surface."""

import itertools

import numpy as np

from vitriol.core.compute.kernels import Buffer
from vitriol.core.field import Field
from vitriol.core.tiles import Tiles
from vitriol.numerics.binning import bin_particles
from vitriol.numerics.splat import Splat
from vitriol.sim.liquids.liquid import Liquid
from vitriol.sim.world import World

# Eight probes, each with a ramp, have the variance of a splat that is read back. These are in cells.
_PROBES = 0.47 * np.array(list(itertools.product((-1, 1), repeat=3)), np.float32)
_RAMP = 1.15
_ENOUGH = 60  # Particles in a cell, beyond which more add nothing to a mean.


def tiles_round(points: np.ndarray, cell: float) -> Tiles:
    """Return the tiles that a `Splat` of some points needs, to be read anywhere as a field."""
    return bin_particles(Buffer(np.array(points, np.float32)), cell, 2.6).tiles


def stride_for(liquid: Liquid, cell: float) -> int:
    """Return how many of a liquid's particles one can stand for on a lattice. It is odd, so it follows no row."""
    return max(int(cell**3 / liquid.particle_volume / _ENOUGH) - 1, 0) | 1


class Fullness:
    """The volume fraction of all a world's liquids, at `time` seconds, blurred over a `cell` in metres.

    It is 1 deep in liquid, a half at the surface and 0 in the air. Solids and other liquids are not air.
    """

    def __init__(self, world: World, time: float, cell: float) -> None:
        liquids = [each for each in world.values() if isinstance(each, Liquid)]
        strides = [stride_for(each, cell) for each in liquids]
        taken = [each.particles.buffer("position").read()[::n] for each, n in zip(liquids, strides, strict=True)]
        volumes = np.repeat(np.multiply([each.particle_volume for each in liquids], strides), list(map(len, taken)))
        points, shares = np.concatenate(taken), volumes / cell**3
        tiles = tiles_round(points, cell)
        self._field = Field(tiles, Splat(tiles, cell, points).spread(shares), cell, (cell / 2,) * 3)
        self._colliders, self._time, self.cell = world.colliders(), time, cell

    def at(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the fraction and its gradient, per metre, at (n, 3) points from the world's origin."""
        full, slope = self._field.sample_with_gradient(points)
        if not (self._colliders.members and len(wet := np.flatnonzero(full > 0))):
            return full, slope
        near = wet[self._distance(points[wet]) < 1.4 * self.cell]
        if len(near):
            distance = self._distance(points[near, None] + self.cell * _PROBES).reshape(-1, len(_PROBES))
            shares = np.clip(0.5 + distance / min(_RAMP * self.cell, 2 * self._colliders.reach), 0, 1)
            unblocked = np.maximum(shares.mean(1) ** 1.2, 0.1)  # Without the power, a full corner would seem open.
            opening = shares @ _PROBES * np.float32(0.8 / (self.cell * (_PROBES[:, 0] ** 2).sum()))
            full[near] /= unblocked
            slope[near] = (slope[near] - np.minimum(full[near], 1)[:, None] * opening) / unblocked[:, None]
        return full, slope

    def _distance(self, points: np.ndarray) -> np.ndarray:
        return self._colliders.distance(Buffer(np.array(points.reshape(-1, 3), np.float32)), self._time, 0.0)
