"""A liquid as an SDF and a velocity field, which is all that later passes need of either solver."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, Literal

import numpy as np

from vitriol.core.compute.kernels import Buffer
from vitriol.core.compute.memory import check_memory
from vitriol.core.errors import VitriolError, check_positive, unknown
from vitriol.core.field import Field
from vitriol.core.maths import smoothstep
from vitriol.core.mesh import Mesh
from vitriol.core.particles import Particles
from vitriol.core.tiles import TILE, TILE_VALUES, Slot, Tiles
from vitriol.core.tracks import transformed
from vitriol.core.volume import Grid, Volume
from vitriol.geometry.meshing.octahedra import contour
from vitriol.geometry.particle_grid import ParticleGrid
from vitriol.geometry.solids.solid import Solid
from vitriol.geometry.voxels.smooth_sdf import smooth_distance
from vitriol.numerics.binning import bin_particles
from vitriol.numerics.extrapolation import extrapolated
from vitriol.post.surface.colour import blur_and_cell, colour_field
from vitriol.post.surface.shares import ShareLevel

Part = Literal["all", "liquid", "hardened"]
_BAND_CELLS = 3.0
_SHARE_SCALE = 0.18  # It makes a share's level as steep as the colour's.
_LEAST_WEIGHT = 0.02  # Of a particle on a node. Less is the far tail of a blur.


def liquid_fields(
    world: Any,
    liquid: str,
    *,
    attributes: Sequence[str] = (),
    hardened: str | None = None,
    frame_duration: float = 1 / 24,
    cell: float | None = None,
    smoothing: float = 1.0,
) -> Volume:
    """Return a world's liquid as the grids "surface", an SDF out to three cells, and "vel", in m/s.

    attributes: particle columns of one or three numbers, which become grids too.
    hardened: a solid that the liquid freezes on to. The surface then goes round its grains as well, without a seam,
        and the grid "hardened" is their share, from 0 to 1.
    frame_duration: in seconds. All but the surface reach further round the liquid than it travels in this time.
    cell, smoothing: as in `liquid_surface`.

    Where it touches the world's other liquids, it is its share of one surface round them all.
    """
    if not hasattr(world, "liquid"):
        raise VitriolError(f"liquid_fields was given a {type(world).__name__}; give a world, as clip[frame].")
    check_positive("frame_duration", frame_duration)
    source = world.liquid(liquid)
    particles, origin = source.particles, source.particles.origin
    blur, cell = blur_and_cell(particles, smoothing, cell)
    position, columns = _columns(particles, attributes, None if hardened is None else world.solid(hardened))
    if not len(position):
        return _volume(Tiles(), np.full(2 * TILE_VALUES, _BAND_CELLS), columns, None, cell, origin)
    if not (np.isfinite(position).all() and np.isfinite(columns["vel"]).all()):
        raise VitriolError(f"'{liquid}' has positions or velocities that are NaN or infinite; remove those particles.")

    width, spacing = max(blur / cell, 1.0), 2 * particles.radius / cell
    lattice = ParticleGrid(position / cell, _reach(width))
    sums = lattice.spread(np.ones(len(position), np.float32), *columns.values())
    sums = lattice.blurred(sums, width**2 - 1)
    if source.level_set is None:
        level = _among_others(world, source, lattice, cell, width)
        level = colour_field(lattice, sums, width, spacing**3).level.read() if level is None else level
    else:
        level = _resampled(world, source, lattice, cell, width, hardened)
    distance = _distance(lattice.tiles, level, len(position) * spacing**3)

    travel = math.sqrt(float(np.einsum("ij,ij->i", columns["vel"], columns["vel"]).max())) * frame_duration / cell
    return _volume(lattice.tiles, distance, columns, _means(lattice, sums, max(travel, _BAND_CELLS) + 1), cell, origin)


def field_mesh(fields: Volume, part: Part = "all") -> Mesh:
    """Return the closed quad mesh of the "surface" of `fields`, with "vel" as "velocity" and other grids as attributes.

    part: "liquid" or "hardened" gives only that side of the grid "hardened". Each runs on under the other's surface.
    """
    if part not in ("all", "liquid", "hardened"):
        raise unknown("part", part, ("all", "liquid", "hardened"))
    surface = scalar_grid(fields, "surface")
    if part == "hardened" or (part == "liquid" and "hardened" in fields.grids):
        share = scalar_grid(fields, "hardened").on(surface.tiles).values
        foreign = smoothstep(2.5 * (share - 0.5 if part == "liquid" else 0.5 - share))
        hidden = surface.values + foreign**2 * (surface.outside - surface.values)
        surface = Field(surface.tiles, hidden, surface.cell, surface.origin)
    mesh = contour(surface)
    points = mesh.world_points
    for name, grid in fields.grids.items():
        if name != "surface":
            values = grid.sample(points) if isinstance(grid, Field) else np.stack([g.sample(points) for g in grid], 1)
            mesh.attributes["velocity" if name == "vel" else name] = values
    return mesh


def scalar_grid(fields: Volume, name: str) -> Field:
    """Return a grid that must be there, with one number a sample."""
    if not isinstance(fields, Volume):
        raise VitriolError(f"A {type(fields).__name__} was given for a liquid's fields; give liquid_fields of it.")
    if name not in fields.grids:
        raise unknown("grid", name, fields.grids)
    if not isinstance(grid := fields.grids[name], Field):
        raise VitriolError(f"The grid '{name}' is a vector; give a single Field.")
    return grid


def _columns(
    particles: Particles, attributes: Sequence[str], solid: Solid | None
) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    """Return the positions and, by their grids' names, the columns of the particles and then of a solid's grains."""
    position, columns = particles.buffer("position").read(), {"vel": particles.buffer("velocity").read()}
    for name in [attributes] if isinstance(attributes, str) else attributes:
        # An attribute need not exist before the first particle does.
        column = particles.buffer(name).read() if len(particles) or name in particles else np.zeros(0, np.float32)
        if column.shape[1:] not in ((), (3,)) or name in ("surface", "vel", "hardened"):
            raise VitriolError(f"The attribute '{name}' cannot be a grid; give it another name, and 1 or 3 numbers.")
        columns[name] = column
    if solid is None:
        return position, columns
    grains, at_rest = solid.grains, solid.grains.world_positions
    left = solid.field.sample(at_rest) < min(4 * particles.radius, 0.99 * solid.field.outside)  # Not melted again.
    now, before = (transformed(solid.transform_at(solid.time - lag), at_rest[left]) for lag in (0, 1e-3))
    theirs = {name: grains[name][left] for name in grains} | {"vel": (now - before) / 1e-3, "hardened": 1.0}
    for name, ours in (columns | {"hardened": np.zeros(len(position))}).items():
        added = np.broadcast_to(theirs.get(name, 0.0), (len(now), *ours.shape[1:]))
        columns[name] = np.concatenate([ours, added], dtype=np.float32)
    return np.concatenate([position, now - particles.origin], dtype=np.float32), columns


def _among_others(world: Any, source: Any, lattice: ParticleGrid, cell: float, width: float) -> np.ndarray | None:
    """Return the level of a liquid's share of the surface round it and the others near, or None if there are none."""
    places, weights = [lattice.at.read()], [lattice.weights]
    for other in (each for each in world.values() if type(each) is type(source) and each is not source):
        at = other.particles.buffer("position").read() / np.float32(cell)
        places.append(at[lattice.tiles.find(np.floor(at / TILE)) >= Slot.FIRST])
        weights.append(np.full(len(places[-1]), other.particle_volume / source.particle_volume, np.float32))
    if sum(map(len, places)) == len(places[0]):
        return None
    both = ParticleGrid(np.concatenate(places), _reach(width), weights=np.concatenate(weights))
    own, volume = both.weights * (np.arange(len(both.weights)) < len(places[0])), source.particle_volume / cell**3
    whole = colour_field(both, both.blurred(both.spread(both.weights), width**2 - 1), width, volume).level.read()
    share = ShareLevel(both, own, both.weights - own, width, volume, mixed=False).level.read()
    return Field(both.tiles, np.maximum(whole, np.float32(_SHARE_SCALE) * share), 1.0).on(lattice.tiles).values


def _reach(width: float) -> int:
    return min(math.ceil(_BAND_CELLS + 1.5 * width), TILE)


def _resampled(
    world: Any, source: Any, lattice: ParticleGrid, cell: float, width: float, hardened: str | None
) -> np.ndarray:
    """Return the level set on the lattice's nodes, in its cells, less the solids but with what has frozen on to one."""
    grids, nodes = source.level_set, (lattice.tiles.samples() * cell).astype(np.float32)
    own = Field(grids.tiles, grids.distance, source.cell, np.full(3, source.cell / 2))
    level = own.sample(nodes) * (source.cell / cell)
    others = world.colliders([name for name in grids.solids if name != hardened])
    outside = others.distance(Buffer(nodes), world.time, 1.0) / cell
    if hardened is not None:
        solid = world.solid(hardened)
        at_rest = transformed(np.linalg.inv(solid.transform_at(solid.time)), nodes + source.particles.origin)
        now, bare = (each.sample(at_rest) / cell for each in (solid.field, solid.original))
        level = np.minimum(level, np.where(now < bare, now + 1 - np.minimum(3 * (bare - now), 1), _BAND_CELLS))
        outside = np.minimum(outside, np.maximum(bare, now))
    depth = np.pad(_BAND_CELLS - np.maximum(level, -outside).clip(-_BAND_CELLS, _BAND_CELLS), (2 * TILE_VALUES, 0))
    return _BAND_CELLS - lattice.blurred(Buffer(depth.astype(np.float32)), width**2 - 0.75).read()


def _distance(tiles: Tiles, level: np.ndarray, volume: float) -> np.ndarray:
    """Return the distance to a level, moved by up to half a cell to hold a volume. All are in cells."""
    level[: 2 * TILE_VALUES] = _BAND_CELLS + 0.5
    distance = smooth_distance(Field(tiles, level, 1.0)).values
    shift = 0.0
    for _ in range(2):  # By the mesh, since counting samples overstates whatever is convex.
        moved = distance + np.float32(shift)
        excess = _quad_volume(contour(Field(tiles, moved, 1.0), smooth=False)) - volume
        shift = float(np.clip(shift + excess / max((np.abs(moved) < 0.5).sum(), 1), -0.5, 0.5))
    return np.clip(distance + np.float32(shift), -_BAND_CELLS, _BAND_CELLS)


def _quad_volume(quads: Mesh) -> float:
    """Return `Mesh.volume` in a quarter of the time. Crossing only short diagonals keeps float32 accurate."""
    a, b, c, d = (quads.points.take(corner, 0) for corner in quads.faces.T)
    return float(np.einsum("ij,ij->i", a - a[:1], np.cross(c - a, d - b)).sum(dtype=np.float64)) / 6


def _means(lattice: ParticleGrid, sums: Buffer, reach: float) -> tuple[Tiles, np.ndarray]:
    """Return the particles' mean values, as (channels, samples) on tiles, carried out to `reach` cells round them."""
    tiles = bin_particles(lattice.at, 1.0, reach + 1, lattice.tiles).tiles
    channels = len(sums) // lattice.size
    check_memory("The velocity round a fast liquid", 16 * channels * len(tiles) * TILE_VALUES, "Use larger cells.")
    source = np.concatenate([[0, 0], lattice.tiles.find(tiles.coords)])
    moved = sums.read().reshape(channels, -1, TILE_VALUES).take(source, 1).reshape(channels, -1)
    means = moved[1:] / np.maximum(moved[0], _LEAST_WEIGHT)
    layers = math.ceil(3**0.5 * reach)  # A layer is a step along one axis.
    return tiles, extrapolated(tiles, means, moved[0] > _LEAST_WEIGHT, layers).read().reshape(channels - 1, -1)


def _volume(
    tiles: Tiles, distance: np.ndarray, columns: Mapping[str, np.ndarray], means: tuple[Tiles, np.ndarray] | None,
    cell: float, origin: np.ndarray,
) -> Volume:  # fmt: skip
    values = (distance * cell).astype(np.float32)
    values[TILE_VALUES : 2 * TILE_VALUES] *= -1
    grids: dict[str, Grid] = {"surface": Field(tiles, values, cell, origin)}
    wide, channels = means or (tiles, np.zeros((3 * len(columns), 2 * TILE_VALUES), np.float32))
    rows = iter(channels)
    for name, column in columns.items():
        x, *more = (Field(wide, next(rows), cell, origin) for _ in range(math.prod(column.shape[1:])))
        grids[name] = (x, more[0], more[1]) if more else x
        if name != "vel":  # Only the velocity is needed far from the surface.
            grids[name] = (x.on(tiles), more[0].on(tiles), more[1].on(tiles)) if more else x.on(tiles)
    return Volume(grids)
