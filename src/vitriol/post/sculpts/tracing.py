"""Advecting points along a liquid's surface from one frame to the next, or to the one before."""

import functools
from typing import Any

import numpy as np

from vitriol.core.compute.kernels import Buffer, Floats, Fours, Static, Vecs, func, in_runs_of, kernel, qd, simd_kernel
from vitriol.core.errors import VitriolError
from vitriol.core.field import Field, sample_field
from vitriol.core.tiles import TilesView, find_tile
from vitriol.core.volume import Volume
from vitriol.geometry.meshing.octahedra import contour
from vitriol.numerics.simd.lane_maths import to_int, vclamp, vdot
from vitriol.numerics.simd.lanes import batch_indices, gather, gather_axis, lanes, scatter_axis, unsigned
from vitriol.numerics.simd.rows import load_row
from vitriol.post.surface.fields import scalar_grid


class SurfaceFlow:
    """One frame's surface and velocity. Points are buffers of (n, 3) metres from an `origin` in the world."""

    def __init__(self, fields: Volume) -> None:
        self.surface = scalar_grid(fields, "surface")
        velocity = fields.grids.get("vel")
        if not isinstance(velocity, tuple) or not all(_same_lattice(velocity[0], part) for part in velocity):
            raise VitriolError("A liquid's fields need the grid 'vel', as three Fields on one set of tiles.")
        self._lattice = velocity[0]
        self._velocity = Buffer.zeros(4 * len(velocity[0].buffer))  # Four to a sample, so that one load reads it.
        for axis, part in enumerate(velocity):
            self._velocity.host[axis::4] = part.buffer.read()

    def advect(self, points: Buffer, origin: np.ndarray, seconds: float) -> None:
        """Move points with the velocity, by the midpoint rule. Negative seconds go back."""
        self._trace(points, origin, seconds, 0)

    def velocity_at(self, points: Buffer, origin: np.ndarray) -> np.ndarray:
        """Return the velocity at points, as (n, 3)."""
        self._trace(found := Buffer(points.read().copy()), origin, 0.0, 1)
        return found.read()

    def _trace(self, points: Buffer, origin: np.ndarray, seconds: float, only_reads: int) -> None:
        grid = self._lattice
        shift = (origin - grid.origin).astype(np.float32)
        given = grid.tiles.view, self._velocity.constant, shift, grid.cell
        _advect(*given, seconds, only_reads, points, len(points), lanes())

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
def _flow(tiles: TilesView, velocity: Static, at: Static) -> Any:
    """Return the trilinear velocity at a batch of points, by axis."""
    zero = 0.0 * at[0]
    # The tile of the nearest sample, which exists whenever the point is in the set.
    homes = [to_int(qd.floor(0.125 * vclamp(at[a] + 0.5, zero - 1e7, zero + 1e7))) for a in qd.static(range(3))]
    bases = [qd.floor(at[a]) for a in qd.static(range(3))]
    # From -1 to 7, but for a point that is beyond all tiles.
    i, j, k = [((to_int(bases[a]) - 8 * homes[a] + 1) & 15) - 1 for a in qd.static(range(3))]
    u, v, w = [at[a] - bases[a] for a in qd.static(range(3))]
    x, y, z, cube = zero, zero, zero, qd.Vector([0, 1, 2, 3, 4, 5, 6, 7])
    for lane in range(u.n):
        middle = 27 * find_tile(tiles, qd.Vector([homes[0][lane], homes[1][lane], homes[2][lane]])) + 13
        p, q, r = i[lane] + (cube >> 2), j[lane] + (cube >> 1 & 1), k[lane] + (cube & 1)
        slots = gather(tiles.neighbours, middle + (p >> 3) * 9 + (q >> 3) * 3 + (r >> 3), 0)
        index = slots << 9 | (p & 7) << 6 | (q & 7) << 3 | r & 7
        corners = [load_row(velocity, unsigned(4 * index[n]), 4) for n in qd.static(range(8))]
        lines = [corners[n] * (1 - w[lane]) + corners[n + 1] * w[lane] for n in qd.static(range(0, 8, 2))]
        low, high = [lines[n] * (1 - v[lane]) + lines[n + 1] * v[lane] for n in qd.static((0, 2))]
        found = low * (1 - u[lane]) + high * u[lane]
        x[lane], y[lane], z[lane] = found[0], found[1], found[2]
    return x, y, z


@simd_kernel
def _advect(
    tiles: TilesView, velocity: Fours, shift: Floats, cell: float, seconds: float, only_reads: int, points: Vecs,
    count: int, lanes: Static,
) -> None:  # fmt: skip
    """Move points, or if it `only_reads` replace them with the velocity there."""
    in_runs_of(64)
    for batch in range((count + lanes - 1) // lanes):
        n = batch_indices(batch * lanes, count, lanes)
        start = [gather_axis(points, n, a) for a in qd.static(range(3))]
        zero = 0.0 * start[0]
        x, y, z, ahead, turns = zero, zero, zero, zero, 2
        while turns > 0:
            at = [(start[a] + shift[a] + ahead * (x, y, z)[a]) / cell for a in qd.static(range(3))]
            x, y, z = _flow(tiles, velocity, at)
            # A path of a tenth of a cell is straight.
            is_long = vdot((x, y, z), (x, y, z)) * (seconds / cell) ** 2 > zero + 0.01
            ahead = qd.select(is_long, zero + 0.5 * seconds, zero)
            turns = qd.select(ahead.sum() == 0, 0, turns - 1)
        for a in qd.static(range(3)):
            scatter_axis(points, n, a, (1 - only_reads) * start[a] + (seconds + only_reads) * (x, y, z)[a])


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
