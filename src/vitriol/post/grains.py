"""Sand's grains: many for each of its particles where they show, and one where they do not.

A grain is a fixed offset from its particle, so nothing is simulated and sand at rest does not flicker.
"""

import functools
import math
from enum import IntEnum

import numpy as np

from vitriol.core.compute.kernels import Buffer, Floats, Ints, Vecs, in_runs_of, kernel, qd
from vitriol.core.field import Field
from vitriol.core.maths import smoothstep, triple
from vitriol.core.particles import BORN, Particles
from vitriol.geometry.colliders.colliders import Colliders, SdfQuery
from vitriol.numerics.binning import bin_particles
from vitriol.numerics.liquid.sdf import PARTICLES_PER_CELL
from vitriol.numerics.splat import Splat

SHOWN_CELLS = 0.85
"""The mean depth to which particles have all their grains."""
IN_FLIGHT = 0.4
"""The share of its grains that an airborne one has. A stream then lets some light through."""
_OPTICAL_DEPTH = 4.0  # Of the layer that shows.
_BLUR_CELLS, _STEP_CELLS = 1.25, 0.7  # The lattice on which the fill is found, and the step of its differences.
_NEAR_CELLS = 1.2  # Particles within this of a solid are mirrored in it, so that it is no surface of the sand.
_OFFSETS = 1 << 14


class _Cluster(IntEnum):
    """What shapes a particle's grains. Lengths are in cells."""

    INWARD = 0  # The sand's surface normal.
    DEPTH = 3  # Under that surface.
    PULL = 4  # How far grains that are outside it are drawn to it.
    WALL = 5  # The nearest solid's normal.
    GAP = 8  # The distance to that.
    FLAT = 9  # What is left of a grain's height above it, where the sand is a thin layer.
    STREAK = 10  # In flight, how far its grains lie along its path.
    STRIDE = 13


def grain_radius(cell: float, each: float) -> float:
    """Return the radius at which so many grains for each particle hide what is under them, in the units of `cell`."""
    return cell * math.sqrt(_OPTICAL_DEPTH / (math.pi * PARTICLES_PER_CELL * SHOWN_CELLS * each))


def grains_of(
    particles: Particles, cell: float, each: float, radius: float, colliders: Colliders, time: float, streak: float
) -> Particles:
    """Return the grains of a granular liquid's particles, with their attributes and an "age" in seconds.

    each: how many a particle has at the surface or in flight.
    streak: the seconds of its path over which those of one in flight are spread.
    """
    position, ids = particles.buffer("position").read(), particles.buffer("id").read()
    clusters, shown = _clusters(particles, cell, colliders, time, streak)
    counts = (np.maximum(shown * each, min(each, 1)) + ids * 0.6180339887 % 1).astype(np.int32)
    starts, total = np.cumsum(counts, dtype=np.int32) - counts, int(counts.sum())
    places = Buffer.empty((total, 3))
    _place(position, ids, starts, counts, len(ids), clusters.ravel(), _offsets(), cell, radius / cell, places)

    named = [name for name in particles if not name.startswith("_") and name not in ("position", "id")]
    columns = {name: particles.buffer(name).read() for name in named}
    born = particles.buffer(BORN).read() if BORN in particles else np.zeros(len(ids), np.float32)
    columns["age"] = np.float32(time) - np.where(born < -1e8, 0, born)
    first = ids.astype(np.int64) * (math.ceil(each) + 1) - starts
    columns = {name: np.repeat(values, counts, 0) for name, values in columns.items()}
    columns |= {
        "position": places.read(),
        "id": ((np.repeat(first, counts) + np.arange(total)) % 2**31).astype(np.int32),
    }
    return Particles.from_record(columns, origin=particles.origin, radius=radius)


def _clusters(
    particles: Particles, cell: float, colliders: Colliders, time: float, streak: float
) -> tuple[np.ndarray, np.ndarray]:
    """Return each particle's `_Cluster`, and the share of its grains that show."""
    position, rows = particles.buffer("position"), np.zeros((len(particles), _Cluster.STRIDE), np.float32)
    if not len(particles):
        return rows, np.zeros(0)
    walls = colliders.query(position, time, 1e-3)
    is_near = walls.distance < min(_NEAR_CELLS * cell, 0.9 * colliders.reach)
    fill, slope = _fill(position.read(), cell, walls, is_near)
    airborne = particles.buffer("airborne").read() if "airborne" in particles else np.zeros(len(fill), np.float32)
    steepness = np.linalg.norm(slope, axis=1)
    depth = 0.5 * np.log(
        fill.clip(0.01, 0.99) / (1 - fill.clip(0.01, 0.99))
    )  # This inverts the blur of a flat surface.
    rows[:, _Cluster.INWARD : _Cluster.DEPTH], rows[:, _Cluster.DEPTH] = slope / (steepness[:, None] + 1e-9), depth
    rows[:, _Cluster.PULL] = 0.9 * (1 - airborne) * smoothstep((fill - 0.15) / 0.2) * smoothstep(steepness / 0.2)
    rows[:, _Cluster.WALL : _Cluster.GAP], rows[:, _Cluster.GAP] = (
        walls.normal,
        np.where(is_near, walls.distance / cell, 9),
    )
    on_solid = is_near * (1 - airborne) * (1 - smoothstep((walls.distance / cell - 0.4) / 0.5))
    rows[:, _Cluster.FLAT] = 1 - on_solid * (1 - np.minimum(fill / 0.55, 1))
    rows[:, _Cluster.STREAK :] = particles.buffer("velocity").read() * (airborne * np.float32(streak / cell))[:, None]
    # A solid that is not underneath may be glass.
    behind_glass = is_near & (walls.distance < SHOWN_CELLS * cell) & (walls.normal[:, 1] < 0.95)
    return rows, np.where(
        airborne > 0, IN_FLIGHT, np.maximum(1 - smoothstep((depth - SHOWN_CELLS) / 0.4 + 0.5), behind_glass)
    )


def _fill(position: np.ndarray, cell: float, walls: SdfQuery, is_near: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the share of the space round each particle that is sand, and its gradient in 1/cells."""
    mirrored = position[is_near] - 2 * np.maximum(walls.distance[is_near, None], 0) * walls.normal[is_near]
    points, side = np.concatenate([position, mirrored], dtype=np.float32), _BLUR_CELLS * cell
    tiles = bin_particles(Buffer(points), side, 2.6).tiles
    grid = Splat(tiles, side, points).spread(np.full(len(points), 1 / (PARTICLES_PER_CELL * _BLUR_CELLS**3)))
    field, steps = Field(tiles, grid, side, (side / 2,) * 3), _STEP_CELLS * cell * np.eye(3)
    ahead, behind = ([field.sample(position + sign * step) for step in steps] for sign in (1, -1))
    return np.mean([*ahead, *behind], 0), np.subtract(ahead, behind).T / np.float32(2 * _STEP_CELLS)


@functools.cache
def _offsets() -> np.ndarray:
    """Return rows of four normal deviates, with no far tails."""
    deviates = np.random.default_rng(0).standard_normal((2 * _OFFSETS, 4), np.float32)
    return deviates[np.linalg.norm(deviates, axis=1) < 3.2][:_OFFSETS].ravel()


@kernel
def _place(
    position: Vecs, ids: Ints, starts: Ints, counts: Ints, count: int, clusters: Floats, offsets: Floats, cell: float,
    radius: float, places: Vecs,
) -> None:  # fmt: skip
    in_runs_of(256)
    for n in range(count):
        row = n * _Cluster.STRIDE
        inward, wall = triple(clusters, row + _Cluster.INWARD), triple(clusters, row + _Cluster.WALL)
        streak, gap = triple(clusters, row + _Cluster.STREAK), clusters[row + _Cluster.GAP]
        flat, length = clusters[row + _Cluster.FLAT], streak.norm()
        mixed = ids[n] * 747796405
        mixed = (mixed ^ (mixed >> 15)) * 277803737
        for k in range(counts[n]):
            entry = 4 * (((mixed >> 12) + k * ((mixed >> 3) | 1)) & 16383)
            # In flight most keep close, so that strands show. A few stray: as dust, or over the floor round a heap.
            spread = qd.select(k % 4 == 3, 0.3 + 2.0 * (1 - flat) + 0.45 * length, 0.3 + 0.35 * (1 - flat))
            offset = spread * triple(offsets, entry) + offsets[entry + 3] * streak
            outside = qd.math.clamp(-clusters[row + _Cluster.DEPTH] - offset.dot(inward), 0.0, 0.9)
            offset += clusters[row + _Cluster.PULL] * outside * inward
            if gap < 9:
                height = gap + offset.dot(wall)
                offset += (qd.max(flat * qd.abs(height), radius) - height) * wall
            places[starts[n] + k] = position[n] + cell * offset
