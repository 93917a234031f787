"""The surface of a liquid, from its particles.

An isosurface of their colour field is meshed, then shrunk toward them by an estimate, which `volume` corrects.
"""

import math
from collections.abc import Sequence
from typing import Protocol

import numpy as np

from vitriol.core.compute.kernels import Buffer, Floats, Ints, IVecs, Static, Vecs, in_runs_of, kernel, qd, simd_kernel
from vitriol.core.errors import VitriolError
from vitriol.core.field import Field
from vitriol.core.mesh import Mesh
from vitriol.core.particles import Particles
from vitriol.core.tiles import TILE, TilesView, index_near, tile_of, within
from vitriol.core.tracks import translation
from vitriol.geometry.meshing.octahedra import contour
from vitriol.geometry.solids.walls import Walls
from vitriol.geometry.splines import spline_sample
from vitriol.numerics.simd.lane_maths import fast_log, vclamp, vdot
from vitriol.numerics.simd.lanes import batch_indices, gather_axis, lanes, scatter_axis
from vitriol.post.surface.colour import blur_and_cell, colour_field
from vitriol.post.surface.mean_shifts import MeanShifts
from vitriol.post.surface.particle_grid import NO_WALL, UNWALLED, ParticleGrid, locate_tiles, mirrored
from vitriol.post.surface.volume import hold_volume


class HasParticles(Protocol):
    @property
    def particles(self) -> Particles: ...


def liquid_surface(
    particles: Particles | HasParticles,
    *,
    walls: Walls | None = None,
    cell: float | None = None,
    smoothing: float = 1.0,
    attributes: Sequence[str] = (),
) -> Mesh:
    """Particle surfacing: return the closed mesh of particles that each fill a cube of side twice their `radius`.

    walls: the walls or floor that hold the liquid. It lies flat against them.
    cell: the voxel size, in metres. The default is the width of the blur, 1.5 particle spacings times `smoothing`.
    smoothing: scales the blur, from 0.5 (every particle shows) to 4 (syrup).
    attributes: particle columns to average on to the points, beside "normal" and "velocity".
    """
    particles = particles if isinstance(particles, Particles) else particles.particles
    if not isinstance(walls, Walls | None):
        raise VitriolError(f"walls is a {type(walls).__name__}; give Walls, such as the world's own.")
    spacing = 2 * particles.radius
    blur, cell = blur_and_cell(particles, smoothing, cell)
    columns = {name: particles.buffer(name).read() for name in ("velocity", *attributes)}
    anchor, cells, limits = _fit_walls((walls or Walls()).bounds - particles.origin, cell)
    if not len(particles):
        empty = {name: column.astype(np.float32) for name, column in {"normal": columns["velocity"], **columns}.items()}
        return Mesh(
            np.zeros((0, 3), np.float32), np.zeros((0, 4), np.int32), None, empty, translation(particles.origin)
        )

    position = particles.buffer("position")
    if not np.isfinite(position.read()).all():
        raise VitriolError("Some particles have positions that are NaN or infinite; remove them before meshing.")
    frame = np.array([anchor, cells], np.float32)
    at = np.empty((len(particles), 3), np.float32)
    _to_cells(position.constant, len(at), frame, limits, at)
    width = max(blur / cell, 1.0)
    lattice = ParticleGrid(at, min(math.ceil(3 * width), TILE), limits)

    moved = lattice.spread(np.ones(len(at), np.float32), *columns.values())
    moved = lattice.blurred(moved, width**2 - 1)
    volume = float(spacing**3 / cells.prod())
    colour = colour_field(lattice, moved, width, volume)
    _extend_past_walls(lattice.tiles.view, limits, colour.level)
    level_mesh = contour(Field(lattice.tiles, colour.level, 1.0), smooth=False)

    count, normals = len(level_mesh.points), level_mesh.attributes["normal"]
    settled, inward = Buffer(level_mesh.points), Buffer.empty((count, 3))
    _project(
        lattice.tiles.view, lattice.limits, frame, colour.level.constant, colour.pull.constant, width**2, count,
        settled, inward, normals, lanes(),
    )  # fmt: skip
    if count:
        hold_volume(MeanShifts(settled, inward, lattice, colour, width), level_mesh.faces, lattice, volume, width)
    points = np.empty_like(normals)
    _to_metres(settled.constant, count, frame, points)
    values = {"normal": normals, **_averages(lattice, moved, settled, columns)}
    return Mesh(points, level_mesh.faces, None, values, translation(particles.origin))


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


def _averages(
    lattice: ParticleGrid, moved: Buffer, at: Buffer, columns: dict[str, np.ndarray]
) -> dict[str, np.ndarray]:
    sums = lattice.read(moved, at)
    count, averages, start = np.maximum(sums[0], 1e-30), {}, 1
    for name, column in columns.items():
        end = start + math.prod(column.shape[1:])
        averages[name] = np.stack([each / count for each in sums[start:end]], 1).reshape(len(count), *column.shape[1:])
        start = end
    return averages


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
        x, y, z = [mirrored(limits, a, homes[4 + a] + 0.5 * side[a], homes[1 + a]) for a in qd.static(range(3))]
        value, dx, dy, dz, pulled = spline_sample(tiles.neighbours, level, pull, homes[0], x, y, z)
        gradient, colour = (dx, dy, dz), qd.max(qd.log(2.0) - value, 1e-3)
        shift = [-variance * each / colour for each in qd.static(gradient)]
        # For a Gaussian, the logarithm of the colour falls with the square of the shift.
        squared = 1 + 2 * variance * fast_log(colour / qd.log(2.0)) / qd.max(vdot(shift, shift), 1e-6)
        left = qd.sqrt(vclamp(squared, zero + 0.25, zero + 1.5)) * (1 - pulled)
        walled = [qd.select(past[a] * side[a] > zero + 1, side[a], zero) for a in qd.static(range(3))]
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
