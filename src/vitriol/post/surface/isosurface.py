"""The surface of a liquid, from its particles.

An isosurface of their colour field is meshed, then shrunk toward them by an estimate, which `volume` corrects.
"""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from vitriol.core.compute.kernels import (
    Buffer,
    Floats,
    Ints,
    IVecs,
    Static,
    Vecs,
    func,
    in_runs_of,
    kernel,
    qd,
    simd_kernel,
)
from vitriol.core.field import Field
from vitriol.core.tiles import TILE, TilesView, index_near, tile_of, within
from vitriol.geometry.meshing.octahedra import contour
from vitriol.geometry.particle_grid import NO_WALL, UNWALLED, ParticleGrid, locate_tiles, mirrored
from vitriol.geometry.splines import spline_sample
from vitriol.numerics.simd.lane_maths import fast_log, ramp, vclamp, vdot
from vitriol.numerics.simd.lanes import batch_indices, gather_axis, lanes, scatter_axis
from vitriol.post.surface.anisotropy import ellipsoids
from vitriol.post.surface.colour import colour_field
from vitriol.post.surface.mean_shifts import MeanShifts
from vitriol.post.surface.volume import hold_volume


class Isosurface:
    """Particles on a lattice that fits between walls, and their surface. Its own lengths are in the lattice's cells.

    position, walls, blur, cell: in metres from one origin.
    volume: in m³, of a particle whose entry in `weights` is 1, as all are by default.

    The `lattice` holds the points of their anisotropic kernels, and `source` says which particle each is of.
    """

    def __init__(
        self, position: Buffer, volume: float, walls: np.ndarray, blur: float, cell: float,
        weights: np.ndarray | None = None,
    ) -> None:  # fmt: skip
        anchor, cells, self._limits = _fit_walls(walls, cell)
        self._frame, at = np.array([anchor, cells], np.float32), np.empty((len(position), 3), np.float32)
        _to_cells(position.constant, len(at), self._frame, self._limits, at)
        self.cell, self.width, self.volume = cell, max(blur / cell, 1.0), float(volume / cells.prod())
        weights, self._count = np.ones(len(at), np.float32) if weights is None else weights, len(at)
        at, weights, self.source = ellipsoids(at, weights, self.volume, self.width, self._limits)
        self.lattice = ParticleGrid(at, min(math.ceil(3 * self.width), TILE), self._limits, weights=weights)

    def sums(self, weights: np.ndarray, *columns: np.ndarray) -> Buffer:
        """Return a grid of the `weights` of the lattice's points, and then of the particles' values times those.

        It is as blurred as their surface is.
        """
        grid = self.lattice.spread(np.ones(self._count, np.float32), *columns, source=(self.source, weights))
        return self.lattice.blurred(grid, self.width**2 - 1)

    def mesh(self, sums: Buffer, mist: float = 0.0) -> tuple[Buffer, np.ndarray, np.ndarray]:
        """Return the points, quads and normals, given the `sums` of the weights. `mist` is as in `colour_field`."""
        lattice, width = self.lattice, self.width
        colour = colour_field(lattice, sums, width, self.volume, mist)
        level_mesh = contour(self.through_walls(colour.level), smooth=False)
        count, normals = len(level_mesh.points), level_mesh.attributes["normal"]
        settled, inward = Buffer(level_mesh.points), Buffer.empty((count, 3))
        _project(
            lattice.tiles.view, lattice.limits, self._frame, colour.level.constant, colour.pull.constant, width**2,
            count, settled, inward, normals, lanes(),
        )  # fmt: skip
        if count:
            shifts = MeanShifts(settled, inward, lattice, colour, width)
            hold_volume(shifts, level_mesh.faces, lattice, self.volume, width)
        return settled, level_mesh.faces, normals

    def through_walls(self, level: Buffer) -> Field:
        """Return a grid as a field whose zero level runs straight through the walls before it closes."""
        _extend_past_walls(self.lattice.tiles.view, self._limits, level)
        return Field(self.lattice.tiles, level, 1.0)

    def within_walls(self, at: np.ndarray) -> np.ndarray:
        """Return points with those that are past a wall put on it."""
        return np.clip(at, self._limits[0] - 0.5, self._limits[1] + 0.5).astype(np.float32)

    def read(self, grid: Buffer, at: np.ndarray) -> np.ndarray:
        """Return a grid's values at any points, as (channels, points)."""
        return self.lattice.read(grid, Buffer(self.within_walls(at)))

    def metres(self, at: Buffer) -> np.ndarray:
        points = np.empty((len(at), 3), np.float32)
        _to_metres(at.constant, len(at), self._frame, points)
        return points


def averages(sums: np.ndarray, columns: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    """Return some columns' means, from (channels, points) sums: of the weights, and then of each column's numbers."""
    count, means, start = np.maximum(sums[0], np.float32(1e-30)), {}, 1
    for name, column in columns.items():
        end = start + math.prod(column.shape[1:])
        means[name] = np.stack([each / count for each in sums[start:end]], 1).reshape(len(count), *column.shape[1:])
        start = end
    return means


def _fit_walls(walls: np.ndarray, cell: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return where node 0 lies, the cell along each axis, and the first and last node between the walls.

    Cells are stretched a little so that a whole number of them fits between two walls.
    """
    anchor, cells, limits = np.zeros(3), np.full(3, float(cell)), UNWALLED.astype(np.int32)
    for axis, (low, high) in enumerate(walls.T):
        if np.isfinite(high - low):
            cells[axis] = (high - low) / max(round((high - low) / cell), 1)
        if np.isfinite(low) or np.isfinite(high):
            # Node 0 stays beside the origin, where float32 is exact, however far off the walls are.
            anchor[axis] = ((low if np.isfinite(low) else high) + cells[axis] / 2) % cells[axis]
            nodes = (np.array([low, high]) - anchor[axis]) / cells[axis] + [0.5, -0.5]
            limits[:, axis] = np.clip(nodes.round(), -NO_WALL, NO_WALL)
    return anchor, cells, limits


@kernel
def _to_cells(position: Vecs, count: int, frame: Vecs, limits: IVecs, at: Vecs) -> None:
    in_runs_of(4096)
    for n in range(count):
        at[n] = qd.min(qd.max((position[n] - frame[0]) / frame[1], limits[0] - 0.5), limits[1] + 0.5)


@kernel
def _to_metres(at: Vecs, count: int, frame: Vecs, points: Vecs) -> None:
    in_runs_of(4096)
    for n in range(count):
        points[n] = frame[0] + at[n] * frame[1]


@kernel
def _extend_past_walls(tiles: TilesView, limits: IVecs, level: Floats) -> None:
    """Copy the last nodes one further, so that the surface runs straight through a wall before it closes."""
    in_runs_of(8)
    for slot in range(2, tiles.slots):
        first, last = limits[0] - tile_of(tiles, slot) * 8, limits[1] - tile_of(tiles, slot) * 8
        if first.max() > 0 or last.min() < 7:
            for index in range(slot * 512, slot * 512 + 512):
                source = qd.min(qd.max(within(index), first), last)
                if qd.abs(source - within(index)).max() == 1:
                    level[index] = level[index_near(tiles.neighbours, slot, source)]


@func
def _colour_at(tiles: TilesView, limits: Static, level: Static, pull: Static, homes: Static, side: Static) -> Any:
    """Return the colour and the pull at located points, and the slope down the colour's logarithm along each axis.

    Across thin liquid a spline's slope ripples from cell to cell, so a moving sheet would shimmer. There the slope is
    the mean of two, on either side, whose ripples cancel.
    """
    zero = 0.0 * homes[4]
    colour, pulled, dx, dy, dz, share, turn = zero, zero, zero, zero, zero, zero + 1, 0
    while turn < 3 and share.max() > 0:
        aside = qd.select(turn == 0, 0.0, 0.6 * turn - 0.9)
        x, y, z = [
            mirrored(limits, a, homes[4 + a] + qd.select(side[a] == zero, zero + aside, 0.5 * side[a]), homes[1 + a])
            for a in qd.static(range(3))
        ]
        value, by_x, by_y, by_z, thin = spline_sample(tiles.neighbours, level, pull, homes[0], x, y, z)
        found = qd.max(qd.log(2.0) - value, 1e-3)
        weight = share / found
        if turn == 0:
            colour, pulled, share = found, thin, 0.5 * ramp(0.0, 0.1, thin)
            weight = (1 - 2 * share) / found
        dx, dy, dz, turn = dx + weight * by_x, dy + weight * by_y, dz + weight * by_z, turn + 1
    return colour, pulled, dx, dy, dz


@simd_kernel
def _project(
    tiles: TilesView, limits: Ints, frame: Vecs, level: Floats, pull: Floats, variance: float, count: int, at: Vecs,
    inward: Vecs, normals: Vecs, lanes: Static,
) -> None:  # fmt: skip
    """Move points on to the smooth isosurface, then in toward the particles, and lay those past a wall on it.

    Both moves are along the mean shift, which leads to the centre of the particles nearby. Any fixed share of it
    short of the whole is a one-to-one map of space, which keeps the two sides of a sheet from crossing.
    What is left of it is given as a step `inward`.
    """
    in_runs_of(128)
    for batch in range((count + lanes - 1) // lanes):
        n = batch_indices(batch * lanes, count, lanes)
        given = [gather_axis(at, n, a) for a in qd.static(range(3))]
        zero = 0.0 * given[0]
        ends = [(zero + 1.0 * limits[a], zero + 1.0 * limits[3 + a]) for a in qd.static(range(3))]
        here = [vclamp(given[a], ends[a][0], ends[a][1]) for a in qd.static(range(3))]
        past = [given[a] - here[a] for a in qd.static(range(3))]
        side = [
            qd.select(given[a] <= ends[a][0], zero - 1, qd.select(given[a] >= ends[a][1], zero + 1, zero))
            for a in qd.static(range(3))
        ]
        homes = locate_tiles(tiles, limits, here)
        colour, pulled, dx, dy, dz = _colour_at(tiles, limits, level, pull, homes, side)
        gradient = dx, dy, dz
        shift = [-variance * each for each in qd.static(gradient)]
        # For a Gaussian, the logarithm of the colour falls with the square of the shift.
        squared = 1 + 2 * variance * fast_log(colour / qd.log(2.0)) / qd.max(vdot(shift, shift), 1e-6)
        left = qd.sqrt(vclamp(squared, zero + 0.25, zero + 1.5)) * (1 - pulled)
        # The points up to one cell past a wall all lie on the contact line, so the normal turns among those.
        walled = [qd.select(past[a] * side[a] > zero + 0.6, side[a], zero) for a in qd.static(range(3))]
        is_walled, is_sloped = vdot(walled, walled) > zero, vdot(gradient, gradient) > zero + 1e-12
        normal = [
            qd.select(is_walled, walled[a], qd.select(is_sloped, gradient[a] / frame[1][a], gather_axis(normals, n, a)))
            for a in qd.static(range(3))
        ]
        length = qd.sqrt(vdot(normal, normal))
        for a in qd.static(range(3)):
            low, high = ends[a][0] - 0.49, ends[a][1] + 0.49
            free = vclamp(here[a] + (1 - left) * shift[a], low, high)
            # Points on a wall keep their order, within a hair of it, so that no two of them coincide.
            scatter_axis(at, n, a, qd.select(side[a] == zero, free, here[a] + 0.494 * side[a] + 0.003 * past[a]))
            scatter_axis(inward, n, a, qd.select(side[a] == zero, vclamp(here[a] + shift[a], low, high) - free, zero))
            scatter_axis(normals, n, a, normal[a] / length)
