"""How much of the open space round a point is liquid, which gives its depth and the way to the surface."""

import numpy as np

from vitriol.core.compute.kernels import Buffer, Floats, Vecs, in_runs_of, kernel, qd
from vitriol.core.field import blend
from vitriol.core.tiles import AROUND, Tiles, TilesView
from vitriol.geometry.particle_grid import ParticleGrid
from vitriol.numerics.binning import bin_particles
from vitriol.numerics.stencil import corners_at, gather_channel
from vitriol.sim.liquids.liquid import Liquid
from vitriol.sim.world import World

_FINER = 0.8**0.5  # A quadratic spline on such cells, read back linearly, blurs as two linear ones do on whole cells.
# Probes that are a ramp apart, in the lattice's cells, and weights that give them about the spline's shape.
_RAMP = 0.7
_PROBES, _WEIGHTS = (_RAMP * AROUND).astype(np.float32), np.array([0.56, 0.22], np.float32)[abs(AROUND)].prod(1)
_ENOUGH = 60  # Particles in a cell, beyond which more add nothing to a mean.


def tiles_round(points: np.ndarray, cell: float) -> Tiles:
    """Return the tiles that a `Splat` of some points needs, to be read anywhere as a field."""
    return bin_particles(Buffer(np.asarray(points, np.float32)), cell, 2.6).tiles


def stride_for(liquid: Liquid, cell: float) -> int:
    """Return how many of a liquid's particles one can stand for on a lattice. It is odd, so it follows no row."""
    return max(int(cell**3 / liquid.particle_volume / _ENOUGH) - 1, 0) | 1


class Fullness:
    """The volume fraction of all a world's liquids, at `time` seconds, blurred over a `cell` in metres.

    It is 1 deep in liquid, a half at the surface and 0 in the air. Solids and other liquids are not air.
    """

    def __init__(self, world: World, time: float, cell: float) -> None:
        self._colliders, self._time, self.cell, self._spacing = world.colliders(), time, cell, _FINER * cell
        liquids = [each for each in world.values() if isinstance(each, Liquid)]
        strides = [stride_for(each, cell) for each in liquids]
        taken = [each.particles.buffer("position").read()[::n] for each, n in zip(liquids, strides, strict=True)]
        shares = [each.particle_volume * n / self._spacing**3 for each, n in zip(liquids, strides, strict=True)]
        at = np.concatenate(taken)
        at *= np.float32(1 / self._spacing)
        lattice = ParticleGrid(at, 3)
        weights = np.repeat(np.array(shares, np.float32), list(map(len, taken)))
        self._tiles, self._liquid = lattice.tiles, lattice.spread(weights)
        # The share of each node that no solid fills, plus 1. It is 0 until a point needs it, and -1 while it waits.
        self._open = Buffer.zeros(lattice.size)

    def at(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the fraction and its gradient, per metre, at (n, 3) points from the world's origin."""
        at, scale = Buffer(np.asarray(points, np.float32)), 1 / self._spacing
        given = self._tiles.view, self._liquid.constant, at.constant, len(at), scale
        if self._colliders.members:
            _ask(*given, self._open)
            self._probe(np.flatnonzero(self._open.read() < 0))
        full, slope = np.empty(len(at), np.float32), np.empty((len(at), 3), np.float32)
        _read(*given, self._open.constant, full, slope)
        return full, slope

    def _probe(self, nodes: np.ndarray) -> None:
        if not len(nodes):
            return
        places, ramp = (
            self._tiles.samples(nodes).astype(np.float32),
            min(_RAMP * self._spacing, 2 * self._colliders.reach),
        )
        self._open.host[nodes] = 2
        if len(near := np.flatnonzero(self._distance(places) < 1.4 * self._spacing)):
            distance = self._distance(places[near] + _PROBES[:, None]).reshape(len(_PROBES), -1)
            self._open.host[nodes[near]] = 1 + np.einsum("p,pn->n", _WEIGHTS, np.clip(0.5 + distance / ramp, 0, 1))

    def _distance(self, places: np.ndarray) -> np.ndarray:
        return self._colliders.distance(Buffer(places.reshape(-1, 3) * np.float32(self._spacing)), self._time, 0.0)


@kernel
def _ask(tiles: TilesView, liquid: Floats, points: Vecs, count: int, scale: float, opening: Floats) -> None:
    in_runs_of(1024)
    for n in range(count):
        indices, _ = corners_at(tiles, points[n] * scale)
        if gather_channel(liquid, 0, indices).max() > 0:
            for k in qd.static(range(8)):
                if opening[indices[k]] == 0 and indices[k] >= 1024:
                    opening[indices[k]] = -1


@kernel
def _read(
    tiles: TilesView, liquid: Floats, points: Vecs, count: int, scale: float, opening: Floats, full: Floats, slope: Vecs
) -> None:
    in_runs_of(1024)
    for n in range(count):
        at = points[n] * scale
        indices, _ = corners_at(tiles, at)
        known = gather_channel(opening, 0, indices)
        held = blend(gather_channel(liquid, 0, indices), at - qd.floor(at))
        room = blend(qd.select(known > 0, known - 1, 1.0), at - qd.floor(at))
        share = held[3] / qd.max(room[3], 0.1)
        full[n], slope[n] = share, (held[:3] - qd.min(share, 1.0) * room[:3]) * (scale / qd.max(room[3], 0.1))
