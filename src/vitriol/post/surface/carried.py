"""The attributes that a liquid's particles give its piece of a shared surface. Lengths are in cells."""

import itertools
from collections.abc import Collection, Mapping

import numpy as np

from vitriol.core.compute.kernels import Buffer
from vitriol.core.mesh import THICKNESS
from vitriol.post.surface.isosurface import Isosurface, averages
from vitriol.post.surface.partition import LiquidPiece

_DEPTHS = np.array([0, 1, 2, 3.5, 5.5, 8, 11.5, 16, 22], np.float32)  # In blurs. A line is read between each two.


class CarriedAttributes:
    """Some columns of a surface's particles, whose kernels' points count by their `weights`.

    inward: the names of those to average along a line into the liquid, and not only round a point.
    """

    def __init__(
        self, surface: Isosurface, weights: np.ndarray, columns: Mapping[str, np.ndarray], inward: Collection[str]
    ) -> None:
        self._surface = surface
        self._local = {name: column for name, column in columns.items() if name not in inward}
        self._inward = {name: column for name, column in columns.items() if name in inward}
        self._local_sums, self._inward_sums = self._sums(weights, self._local), self._sums(weights, self._inward)

    def at(self, piece: LiquidPiece) -> dict[str, np.ndarray]:
        """Return their means at a piece's points, and `THICKNESS` if any are inward."""
        surface, values = self._surface, dict[str, np.ndarray]()
        if self._local_sums is not None:
            values |= averages(surface.read(self._local_sums, piece.points), self._local)
        if self._inward_sums is not None:
            sums = self._summed_inward(piece, self._inward_sums)
            values |= averages(sums, self._inward) | {THICKNESS: np.float32(surface.volume * surface.cell) * sums[0]}
        return values

    def _sums(self, weights: np.ndarray, columns: Mapping[str, np.ndarray]) -> Buffer | None:
        """Return a grid of weighted sums with faint, wide tails, since a piece may reach past its own particles."""
        if not columns:
            return None
        surface = self._surface
        near = surface.sums(weights, *columns.values())
        return Buffer(near.read() + np.float32(1e-4) * surface.lattice.blurred(near, 3 * surface.width**2).read())

    def _summed_inward(self, piece: LiquidPiece, grid: Buffer) -> np.ndarray:
        """Return a grid's integral along the line in from each point, until the liquid ends."""
        surface, going = self._surface, np.arange(len(piece.points))
        sums = np.zeros((len(grid) // surface.lattice.size, len(going)), np.float32)
        reached = np.ones(len(going), np.float32)
        for near, far in itertools.pairwise(_DEPTHS * np.float32(surface.width)):
            end = piece.points[going] - far * (normals := piece.normals[going])
            found = surface.read(grid, end + (far - near) / 2 * normals)
            past = np.linalg.norm(surface.within_walls(end) - end, axis=1)
            reached *= np.clip(1 - past / (far - near), 0 if near else 0.1, 1)
            sums[:, going] += (far - near) * reached * found
            reached *= np.clip(8 * surface.volume * found[0], 0, 1)  # It fades out in a gap, so that nothing pops.
            going, reached = going[reached > 1e-3], reached[reached > 1e-3]
        return sums
