"""The film of liquid on a solid, measured in metres and not in cells.

One particle may stand for a whole cell's wetted area or for a drop, and which it is changes with the cell and the step.
The volume of liquid on each square metre does not, so erosion, its heat and steam go by that.
"""

import numpy as np

from vitriol.core.compute.kernels import Buffer
from vitriol.core.tiles import TILE, TILE_VALUES, Tiles
from vitriol.geometry.colliders.colliders import Colliders
from vitriol.numerics.nearest import nearest_points
from vitriol.numerics.splat import Splat, tiles_touched
from vitriol.sim.liquids.liquid import Liquid

_LATTICE = 4  # Samples across the depth that is searched, which finds a distance to a few percent.
_KEY = np.array([1 << 42, 1 << 21, 1])


def distances(colliders: Colliders, position: Buffer, depth: float, time: float, dt: float) -> np.ndarray:
    """Return each particle's distance to some colliders, which is right out to `depth` metres and no less beyond.

    Past the few cells that solids know, it is the distance to the nearest place that the liquid wets.
    """
    distance = colliders.distance(position, time, dt)
    known = distance < colliders.reach
    if depth <= colliders.reach or known.all():
        return distance
    found, points, cell = np.where(known, distance, np.float32(depth)), position.read(), depth / _LATTICE
    if len(close := points[distance < colliders.reach / 2]):
        close = close[np.unique(np.floor(2 * close / cell).astype(np.int64) @ _KEY, return_index=True)[1]]
        surface = colliders.query(Buffer(close), time, dt)
        wetted = close - surface.distance[:, None] * surface.normal
        tiles, _, nearest = nearest_points(wetted / cell, _LATTICE + 1.0)
        far = np.flatnonzero(~known)
        sample = np.rint(points[far] / cell).astype(np.int64)
        place = nearest[tiles.find(sample // TILE) * TILE_VALUES + sample % TILE @ [TILE**2, TILE, 1]]
        far, place = far[place >= 0], place[place >= 0]
        # That place is the nearest to the sample and lies a little aside, which its tangent plane makes up for.
        away = points[far] - wetted[place]
        above = np.einsum("nx,nx->n", away, surface.normal[place])
        found[far] = np.maximum(np.maximum(above, np.linalg.norm(away, axis=1) - cell / 2), colliders.reach)
    return found


def reacting(liquid: Liquid, colliders: Colliders, time: float, dt: float) -> np.ndarray:
    """Return the volume of each particle, in m³, that lies in the layer which reacts with some colliders."""
    spacing = liquid.cell / 2
    depth = max(2 * liquid.film or liquid.source_thickness or liquid.cell, spacing) + spacing / 2
    distance = distances(colliders, liquid.particles.buffer("position"), depth, time, dt)
    return np.clip((np.float32(depth) - distance) / spacing, 0, 1).astype(np.float64) * liquid.particle_volume


class Film:
    """Some particles, among which amounts are shared over about `width` metres."""

    def __init__(self, points: np.ndarray, width: float) -> None:
        self._splat = Splat(Tiles(tiles_touched(points, width)), width, points)

    def ratio(self, amounts: np.ndarray, claims: np.ndarray) -> np.ndarray:
        """Return how much of the amounts round each particle falls to a unit of its claim.

        All claims together get exactly the amounts that are near any.
        """
        given, claimed = self._splat.spread(np.column_stack([amounts, claims])).read().reshape(2, -1)
        return self._splat.read(Buffer(given / np.where(claimed > 1e-6, claimed, np.float32(np.inf))))
