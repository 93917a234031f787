"""The surface of a liquid, from its particles.

Each particle is blurred and divided by the density round it, which makes a colour field: 1 within liquid of any
thickness or density, and ln 2 exactly on the surface of a deep body. That level is meshed. It is too fat round
anything thinner than the blur, which is what lets a coarse grid see every sheet and droplet; the mesh is then drawn
in toward the particles until it holds their volume.
"""

import math
from collections.abc import Sequence
from typing import Protocol

import numpy as np

from vitriol.core.errors import VitriolError, check_positive, check_range
from vitriol.core.field import Field
from vitriol.core.kernels import Buffer, Floats, IVecs, Vecs, func, in_runs_of, kernel, qd
from vitriol.core.maths import eased
from vitriol.core.mesh import Mesh
from vitriol.core.particles import Particles
from vitriol.core.tiles import TILE, TilesView, index_near, tile_of, within
from vitriol.geometry.octahedra import contour
from vitriol.geometry.solid import Walls
from vitriol.geometry.splines import spline_sample, spline_weights
from vitriol.post.cloud import NO_WALL, SPLINE_VARIANCE, Cloud, slot_at, stencil

_BLUR = 1.5  # In particle spacings. Less leaves single particles showing; more closes gaps that the solver resolves.
_DROPLET = (3 / (4 * math.pi)) ** (1 / 3)  # The radius of one particle's volume, in spacings.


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
    """Return the closed surface of particles that each fill a cube of side twice their `radius`.

    walls: the walls or floor that hold the liquid. It lies flat against them.
    cell: the meshing cell, in metres. The default is the width of the blur, 1.5 particle spacings times `smoothing`.
    smoothing: scales the blur, from 0.5 (every particle shows) to 4 (syrup).
    attributes: particle columns to average on to the points, beside "normal" and "velocity".
    """
    particles = particles if isinstance(particles, Particles) else particles.particles
    if not isinstance(walls, Walls | None):
        raise VitriolError(f"walls is a {type(walls).__name__}; give Walls, such as the world's own.")
    check_range("smoothing", smoothing, 0.5, 4)
    check_positive("The particles' radius", particles.radius)
    spacing = 2 * particles.radius
    blur = _BLUR * smoothing * spacing
    cell = blur if cell is None else cell
    check_positive("cell", cell)
    if cell < blur / 3 * (1 - 1e-6):
        raise VitriolError(f"cell is {cell:g}; make it at least {blur / 3:g}, or lower smoothing, for finer detail.")
    columns = {name: particles.buffer(name).read() for name in ("velocity", *attributes)}
    anchor, cells, limits = _lattice((walls or Walls()).bounds - particles.origin, cell)
    transform = np.eye(4)
    transform[:3, 3] = particles.origin
    if not len(particles):
        empty = {name: column.astype(np.float32) for name, column in {"normal": columns["velocity"], **columns}.items()}
        return Mesh(np.zeros((0, 3), np.float32), np.zeros((0, 4), np.int32), None, empty, transform)

    position = particles.buffer("position")
    if not np.isfinite(position.read()).all():
        raise VitriolError("Some particles have positions that are NaN or infinite; remove them before meshing.")
    frame = np.array([anchor, cells], np.float32)
    at = np.empty((len(particles), 3), np.float32)
    _to_cells(position.constant, len(at), frame, limits, at)
    width = max(blur / cell, 1.0)
    cloud = Cloud(at, limits, min(math.ceil(3 * width), TILE))

    moved = cloud.spread(np.column_stack([np.ones(len(at), np.float32), *map(cloud.sorted, columns.values())]))
    moved = cloud.blurred(moved, width**2 - 1)
    level, pull = _colour_field(cloud, moved, width, float(spacing**3 / cells.prod()))
    _extend_past_walls(cloud.tiles.view, limits, level)
    fat = contour(Field(cloud.tiles, level, 1.0))

    count = len(fat.points)
    settled, points, normals = Buffer(fat.points), np.empty_like(fat.points), fat.attributes["normal"]
    _settle(cloud.tiles.view, limits, frame, level.constant, pull.constant, width**2, count, settled, points, normals)
    return Mesh(points, fat.faces, None, {"normal": normals, **_averages(cloud, moved, settled, columns)}, transform)


def _lattice(walls: np.ndarray, cell: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return where node 0 lies, the cell along each axis, and the first and last node between the walls.

    Cells are stretched a little so that a whole number of them fits between two walls.
    """
    anchor, cells = np.zeros(3), np.full(3, float(cell))
    limits = np.array([[-NO_WALL] * 3, [NO_WALL] * 3], np.int32)
    for axis, (low, high) in enumerate(walls.T):
        if np.isfinite(high - low):
            cells[axis] = (high - low) / max(round((high - low) / cell), 1)
        if np.isfinite(low) or np.isfinite(high):
            # Node 0 stays beside the origin, where float32 is exact, however far off the walls are.
            anchor[axis] = ((low if np.isfinite(low) else high) + cells[axis] / 2) % cells[axis]
            nodes = (np.array([low, high]) - anchor[axis]) / cells[axis] + [0.5, -0.5]
            limits[:, axis] = np.clip(nodes.round(), -NO_WALL, NO_WALL)
    return anchor, cells, limits


def _colour_field(cloud: Cloud, moved: Buffer, width: float, volume: float) -> tuple[Buffer, Buffer]:
    """Return ln 2 less the colour, and what share of the way to the particles a point must be drawn in.

    `width` is the blur's, in cells, and `volume` a particle's, in cells³.
    """
    fine, smooth, wide = width**2 - 2 * SPLINE_VARIANCE, width**2 - SPLINE_VARIANCE, 2 * width**2
    density = cloud.blurred(Buffer(moved.read()[: cloud.size]), 0.5, smooth - 0.5)
    colour = cloud.blurred(cloud.spread(1 / cloud.read(density, cloud.at)), fine)

    # The same again with a wider blur, which is far less noisy but is right only where the liquid is deep.
    wide_density = cloud.blurred(density, wide, smooth)
    level, filled, pull = (Buffer.empty(cloud.size) for _ in range(3))
    _divide(density.constant, wide_density.constant, cloud.size, level)
    wide_colour = cloud.blurred(level, wide, smooth)
    _blend(colour.constant, wide_colour.constant, wide_density.constant, cloud.size, volume, width, level, filled, pull)

    # A lone particle needs the most pull. Its facets lie within its level, the more so on coarse cells.
    fat_droplet = width * math.sqrt(-2 * math.log(math.log(2))) * (1 + 0.25 / width**2)
    most = max(1 - _DROPLET * volume ** (1 / 3) / fat_droplet, 0.0)
    _weigh_excess(wide_density.constant, cloud.blurred(filled, fine + wide).constant, cloud.size, volume, most, pull)
    return level, pull


def _averages(cloud: Cloud, moved: Buffer, at: Buffer, columns: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    sums = cloud.read(moved, at)
    count, averages, start = np.maximum(sums[:, :1], 1e-30), {}, 1
    for name, column in columns.items():
        end = start + math.prod(column.shape[1:])
        averages[name] = (sums[:, start:end] / count).reshape(len(sums), *column.shape[1:])
        start = end
    return averages


@kernel
def _to_cells(position: Vecs, count: int, frame: Vecs, limits: IVecs, at: Vecs) -> None:
    in_runs_of(4096)
    for n in range(count):
        at[n] = qd.min(qd.max((position[n] - frame[0]) / frame[1], limits[0] - 0.5), limits[1] + 0.5)


@func
def _ramp(low: float, high: float, value: float) -> float:
    return eased((value - low) / (high - low))


@kernel
def _divide(above: Floats, below: Floats, size: int, ratio: Floats) -> None:
    in_runs_of(8192)
    for n in range(size):
        ratio[n] = above[n] / qd.max(below[n], 1e-20)


@kernel
def _blend(
    colour: Floats,
    wide_colour: Floats,
    wide_density: Floats,
    size: int,
    volume: float,
    width: float,
    level: Floats,
    filled: Floats,
    thin: Floats,
) -> None:
    """Mix the two colours, and mark how much of each cell the result fills and how thin the liquid is there."""
    in_runs_of(8192)
    for n in range(size):
        above, deep = colour[n] - qd.log(2.0), 0.0
        if colour[n] > 0:
            # The mean density of the particles in reach is 0.63 at a deep surface and under 0.5 in a sheet.
            deep = _ramp(0.42, 0.56, volume * wide_density[n] / qd.max(wide_colour[n], 1e-20))
            # Measured on a flat surface, the wide colour has this level and is 1.3 times less steep.
            change = 1.3 * (wide_colour[n] - 0.815 + 0.028 / width**2) - above
            # A great difference is no noise but a droplet or a crack, which the wide blur cannot see.
            above += deep * change * (1 - _ramp(0.35, 0.7, qd.abs(change)))
        level[n] = -above
        # Nodes overstate the peak of anything thin, since reading between them blurs it further.
        filled[n] = qd.min(qd.max(0.5 + 2 * width * (above - (1 - deep) * 0.115), 0.0), 1.0)
        thin[n] = 1 - deep


@kernel
def _weigh_excess(density: Floats, filled: Floats, size: int, volume: float, most: float, pull: Floats) -> None:
    """Multiply `pull` by the share of its thickness that the liquid must lose to hold its particles' volume."""
    in_runs_of(8192)
    for n in range(size):
        held = qd.max(0.9 * volume * density[n] / qd.max(filled[n], 1e-20), 1e-6)
        # A drop shrinks along three axes and a sheet along one; how full the space around is tells them apart.
        # The numbers are a least-squares fit to drops, jets and sheets from 1 to 9 particles thick.
        pull[n] = pull[n] * qd.min(qd.max(1 - held ** (0.12 + 4.7 * filled[n]), -0.2), most)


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


@kernel
def _settle(
    tiles: TilesView,
    limits: IVecs,
    frame: Vecs,
    level: Floats,
    pull: Floats,
    variance: float,
    count: int,
    at: Vecs,
    points: Vecs,
    normals: Vecs,
) -> None:
    """Move points on to the smooth level and then in toward the particles, and lay those past a wall on it.

    Both moves are along the mean shift, which leads to the centre of the particles nearby. Any fixed share of it
    short of the whole is a one-to-one map of space, which keeps the two sides of a sheet from crossing.
    """
    in_runs_of(1024)
    for n in range(count):
        first, last = qd.cast(limits[0], qd.f32), qd.cast(limits[1], qd.f32)
        here = qd.min(qd.max(at[n], first), last)
        past = at[n] - here
        side = qd.select(at[n] <= first, -1.0, qd.select(at[n] >= last, 1.0, 0.0))
        base, weights, slopes = spline_weights(here + 0.5 * side)
        indices = stencil(tiles, limits, slot_at(tiles, limits, here), base)
        found = spline_sample(level, 0, indices, weights, slopes)
        colour = qd.max(qd.log(2.0) - found[3], 1e-3)
        shift = -variance * found[:3] / colour
        # For a Gaussian, the logarithm of the colour falls with the square of the shift.
        squared = 1 + 2 * variance * qd.log(colour / qd.log(2.0)) / qd.max(shift.norm_sqr(), 1e-6)
        left = qd.sqrt(qd.min(qd.max(squared, 0.25), 1.5)) * (1 - spline_sample(pull, 0, indices, weights, slopes)[3])
        free = qd.min(qd.max(here + (1 - left) * shift, first - 0.49), last + 0.49)
        normal = qd.select(found[:3].norm_sqr() > 1e-12, found[:3] / frame[1], normals[n])
        # Points on a wall keep their order, within a hair of it, so that no two of them coincide.
        at[n] = qd.select(side == 0, free, here + 0.494 * side + 0.003 * past)
        points[n] = frame[0] + at[n] * frame[1]
        normals[n] = qd.select(qd.abs(past).max() > 1, qd.select(qd.abs(past) > 1, side, 0.0), normal).normalized()
