"""Advecting points along a liquid's surface from one frame to the next, or to the one before."""

import functools
from typing import Any

import numpy as np

from vitriol.core.compute.kernels import Buffer, Floats, Static, Vec, Vecs, func, in_runs_of, kernel, qd
from vitriol.core.errors import VitriolError
from vitriol.core.field import Field, sample_field
from vitriol.core.tiles import TilesView
from vitriol.core.volume import Volume
from vitriol.geometry.meshing.octahedra import contour
from vitriol.numerics.stencil import corners_at, gather_channel
from vitriol.post.surface.fields import scalar_grid


class SurfaceFlow:
    """One frame's surface and velocity. Points are buffers of (n, 3) metres from an `origin` in the world."""

    def __init__(self, fields: Volume) -> None:
        self.surface = scalar_grid(fields, "surface")
        velocity = fields.grids.get("vel")
        if not isinstance(velocity, tuple) or not all(_same_lattice(velocity[0], part) for part in velocity):
            raise VitriolError("A liquid's fields need the grid 'vel', as three Fields on one set of tiles.")
        self._parts, self._lattice = velocity, velocity[0]
        self._velocity = Buffer(np.concatenate([part.buffer.read() for part in velocity]))

    def advect(self, points: Buffer, origin: np.ndarray, seconds: float) -> None:
        """Move points with the velocity, by the midpoint rule. Negative seconds go back."""
        grid = self._lattice
        shift = np.array([origin - grid.origin], np.float32)
        _advect(grid.tiles.view, self._velocity.constant, shift, grid.cell, seconds, points, len(points))

    def velocity_at(self, points: Buffer, origin: np.ndarray) -> np.ndarray:
        """Return the velocity at points, as (n, 3)."""
        places = points.read() + origin
        return np.stack([part.sample(places) for part in self._parts], 1)

    def snap(self, points: Buffer, origin: np.ndarray) -> None:
        """Move the points that are within the surface's band to the nearest place on it."""
        grid = self.surface
        shift = np.array([origin - grid.origin], np.float32)
        _snap(grid.tiles.view, grid.buffer.constant, shift, grid.cell, points, len(points))

    def land(self, points: np.ndarray, origin: np.ndarray) -> None:
        """Move the points that have lost the surface, as those of liquid not yet poured have, to its nearest vertex."""
        lost = np.flatnonzero(np.abs(self.surface.sample(points + origin)) > 0.1 * self.surface.cell)
        if len(lost) and len(vertices := self._vertices.data):
            shift = self.surface.origin - origin
            landed = Buffer((vertices[self._vertices.query(points[lost] - shift)[1]] + shift).astype(np.float32))
            self.snap(landed, origin)
            points[lost] = landed.read()

    @functools.cached_property
    def _vertices(self) -> Any:
        from scipy.spatial import cKDTree

        return cKDTree(contour(self.surface, margin=0.0, smooth=False).points, balanced_tree=False)


def _same_lattice(a: Field, b: Field) -> bool:
    return a.cell == b.cell and np.array_equal(a.origin, b.origin) and a.tiles.same_as(b.tiles)


@func
def _flow(tiles: TilesView, velocity: Static, at: Vec) -> Vec:
    indices, weights = corners_at(tiles, at)
    return qd.Vector(
        [gather_channel(velocity, axis * tiles.slots * 512, indices).dot(weights) for axis in qd.static(range(3))]
    )


@kernel
def _advect(
    tiles: TilesView, velocity: Floats, shift: Vecs, cell: float, seconds: float, points: Vecs, count: int
) -> None:
    in_runs_of(512)
    for n in range(count):
        at = (points[n] + shift[0]) / cell
        step = seconds / cell * _flow(tiles, velocity, at)
        if step.norm_sqr() > 0.01:  # A path of a tenth of a cell is straight.
            step = seconds / cell * _flow(tiles, velocity, at + 0.5 * step)
        points[n] = points[n] + step * cell


@kernel
def _snap(tiles: TilesView, distance: Floats, shift: Vecs, cell: float, points: Vecs, count: int) -> None:
    in_runs_of(512)
    for n in range(count):
        point, tries = points[n], 8
        while tries > 0:
            found = sample_field(tiles, distance, (point + shift[0]) / cell) / cell
            tries -= 1
            # A mesh's own points are about this far off, and on still liquid they must stay where they are.
            if qd.abs(found[3]) < 0.06 or found[:3].norm_sqr() < 1e-8:
                tries = 0
            else:
                slope = found[:3].norm()
                point -= found[:3] * (cell * found[3] / (slope * qd.max(slope, 0.7)))
        points[n] = point
