"""A liquid's surface as an advected level set (Foster and Fedkiw 2001).

Advection wears thin parts away and changes the volume. So marker particles correct it where the two disagree (after
Enright and others 2002), and `level_set_volume` offsets it until it holds the right volume.
"""

import math
from typing import Any

import numpy as np

from vitriol.core.compute.kernels import Buffer, Floats, Ints, Static, Vecs, func, in_runs_of, kernel, qd
from vitriol.core.maths import triple
from vitriol.core.record import record
from vitriol.core.tiles import TILE_VALUES, Tiles
from vitriol.numerics import advection, faces
from vitriol.numerics.boundary import Boundary, Cut
from vitriol.numerics.extrapolation import extrapolated
from vitriol.numerics.liquid.projection import Projection
from vitriol.numerics.liquid.rest_frames import RestFrames, uses_moving_frame
from vitriol.numerics.liquid.sdf import LiquidSdf
from vitriol.numerics.redistance import redistance_grid

BAND_CELLS = 3.0
REACH_CELLS = 4.5
"""How far from the markers tiles must reach to hold the band, and what moves into it in a step."""


@record("liquid_grids")
class LiquidGrids:
    """distance: to the surface, in cells, at their centres. It runs on for two cells into `solids`.

    velocity: on the lower faces, in m/s, as (3, samples).
    Kernels take them flat, as `sdf` and `flow`.
    """

    def __init__(
        self, tiles: Tiles, distance: np.ndarray | Buffer, velocity: np.ndarray | Buffer, solids: tuple[str, ...] = ()
    ) -> None:
        self.tiles, self.solids = tiles, solids
        self.sdf, self.flow = (each if isinstance(each, Buffer) else Buffer.of(each) for each in (distance, velocity))

    def to_record(self) -> dict[str, Any]:
        return {"tiles": self.tiles, "distance": self.distance, "velocity": self.velocity, "solids": self.solids}

    @property
    def distance(self) -> np.ndarray:
        return self.sdf.read()

    @property
    def velocity(self) -> np.ndarray:
        return self.flow.read().reshape(3, -1)

    @classmethod
    def empty(cls) -> "LiquidGrids":
        size = 2 * TILE_VALUES
        return cls(Tiles(), np.full(size, BAND_CELLS, np.float32), np.zeros((3, size), np.float32))

    def on(self, tiles: Tiles, solids: tuple[str, ...]) -> "LiquidGrids":
        """Return a copy on other tiles, among other solids. New tiles are dry and still."""
        source, size = Buffer.of(np.append([0, 0], self.tiles.find(tiles.coords)), np.int32), tiles.slots * TILE_VALUES
        moved = Buffer.empty(size), Buffer.empty(3 * size)
        _retile(source.constant, self.sdf.constant, self.flow.constant, len(self.sdf), size, *moved)
        return LiquidGrids(tiles, *moved, solids)

    def velocity_at(self, cell: float, points: Buffer) -> Buffer:
        """Return the velocity at (n, 3) points, in metres."""
        return faces.sample_faces(self.tiles, self.flow, cell, points)


def correct_with_markers(
    distance: Buffer, markers: LiquidSdf, new: Buffer, weight: Buffer, boundary: Boundary
) -> Buffer:
    """Blend toward the markers' SDF where it differs by more than their noise, or a tenth of their `weight` is `new`.

    Return each cell's blend weight, from 0 to 1.
    """
    blend = Buffer.empty(len(distance))
    given = (each.constant for each in (markers.distance, new, weight, boundary.cut))
    _correct(len(distance), *given, distance, blend)
    return blend


def for_pressure(distance: Buffer, markers: LiquidSdf) -> LiquidSdf:
    """Return the SDF as the pressure solve takes it, with the markers' excess."""
    clipped = Buffer.empty(len(distance))
    _clip(len(distance), distance.constant, clipped)
    return LiquidSdf(clipped, markers.excess)


def advected(
    grids: LiquidGrids, projected: Projection, frames: RestFrames, weight: Buffer, boundary: Boundary, scale: float
) -> tuple[LiquidGrids, Buffer]:
    """Return the grids advected by one step, and how many cells each sample moved.

    weight: the markers' on each face. Those that have some have a velocity.
    scale: the step's seconds over a cell.
    """
    tiles, size = grids.tiles, len(grids.sdf)
    both, known, flow, moving = (Buffer.empty(n * size) for n in (6, 3, 3, 3))
    _by_axis(size, projected.velocity.constant, projected.drift.constant, weight.constant, both, known)
    _halve(3 * size, extrapolated(tiles, both, known, math.ceil(REACH_CELLS)).constant, flow, moving)
    backtrace, travel = _backtrace(tiles, faces.at_centres(tiles, moving), frames, scale), Buffer.empty(size)
    flow = advection.advect_velocity(tiles, flow, boundary.face_fraction, backtrace)
    _lengths(size, backtrace.back.constant, travel)
    depth = advection.advect(tiles, _from_band(grids.sdf), backtrace)
    return LiquidGrids(tiles, _from_band(depth), flow, grids.solids), travel


def _from_band(values: Buffer) -> Buffer:
    """Return a distance as a depth from the band's edge, which is zero far away, or that as a distance."""
    found = Buffer.empty(len(values))
    _subtract_from(BAND_CELLS, len(values), values.constant, found)
    return found


def _backtrace(tiles: Tiles, centred: Buffer, frames: RestFrames, scale: float) -> advection.Backtrace:
    """Backtrace from every cell centre, in its rest frame."""
    if not frames.velocity.any():
        return advection.trace(tiles, centred, scale)
    by_slot, relative = Buffer.of(np.column_stack([frames.velocity, frames.wets_static])), centred.like(len(centred))
    given = len(centred) // 3, by_slot.constant, centred.constant
    _relative_to_frames(*given, relative)
    backtrace = advection.trace(tiles, relative, scale)
    plain = (
        advection.trace(tiles, centred, scale) if frames.wets_static.any() else advection.Backtrace(centred, centred)
    )
    _add_frames(*given, scale, plain.back.constant, plain.ahead.constant, backtrace.back, backtrace.ahead)
    return backtrace


def redistanced(grids: LiquidGrids, share: Buffer, scale: float, reached: Buffer, boundary: Boundary) -> LiquidGrids:
    """Redistance the SDF. That moves a curved surface a little, so beside it only some of the change is taken.

    share: how much, once it is times `scale`, and at most 1.
    reached: positive in the cells that markers weigh on.
    """
    size, cut = len(grids.sdf), boundary.cut.constant
    # The SDF is extrapolated into solids, or they would bend it, but not from the dry side of a thin wall.
    _where_open(size, cut, reached.constant, Buffer.zeros(size).constant, known := Buffer.empty(size))
    within = _from_band(extrapolated(grids.tiles, _from_band(grids.sdf), known, 2))
    _where_open(size, cut, grids.sdf.constant, within.constant, distance := Buffer.empty(size))
    exact = redistance_grid(grids.tiles, distance, 1.0, BAND_CELLS)
    _take_share(size, distance.constant, share.constant, scale, exact)
    return LiquidGrids(grids.tiles, exact, grids.flow, grids.solids)


@func
def _vector_at(channels: Static, size: int, n: int) -> Any:
    return qd.Vector([channels[n], channels[size + n], channels[2 * size + n]])


@kernel
def _retile(
    source: Ints, old_sdf: Floats, old_flow: Floats, old_size: int, size: int, sdf: Floats, flow: Floats
) -> None:
    in_runs_of(8192)
    for n in range(size):
        old = source[n >> 9] * 512 + (n & 511)
        sdf[n] = old_sdf[old]
        for a in qd.static(range(3)):
            flow[a * size + n] = old_flow[a * old_size + old]


@kernel
def _correct(
    size: int, marked: Floats, new: Floats, weight: Floats, cut: Ints, distance: Floats, blend: Floats
) -> None:
    in_runs_of(8192)
    for n in range(size):
        difference = qd.abs(qd.math.clamp(distance[n], -0.6, 0.6) - qd.math.clamp(marked[n], -0.6, 0.6))
        share, near = qd.math.clamp((difference - 0.4) / 0.4, 0.0, 1.0), qd.math.clamp(distance[n], -1.0, 1.0)
        share = qd.select(new[n] > 0.1 * weight[n], 1.0, share * share * (3 - 2 * share))
        blend[n] = qd.select((cut[n] & Cut.OPEN_OCTANTS) != 0, share, 0.0)
        distance[n] = qd.select(blend[n] > 0, near + share * (marked[n] - near), distance[n])


@kernel
def _clip(size: int, distance: Floats, clipped: Floats) -> None:
    in_runs_of(16384)
    for n in range(size):
        clipped[n] = qd.math.clamp(distance[n], -1.0, 1.0)


@kernel
def _by_axis(size: int, velocity: Vecs, drift: Vecs, weight: Vecs, both: Floats, known: Floats) -> None:
    in_runs_of(8192)
    for n in range(size):
        for a in qd.static(range(3)):
            both[a * size + n], both[(3 + a) * size + n] = velocity[n][a], velocity[n][a] + drift[n][a]
            known[a * size + n] = weight[n][a]


@kernel
def _halve(size: int, both: Floats, first: Floats, second: Floats) -> None:
    in_runs_of(16384)
    for n in range(size):
        first[n], second[n] = both[n], both[size + n]


@kernel
def _lengths(size: int, vectors: Floats, found: Floats) -> None:
    in_runs_of(16384)
    for n in range(size):
        found[n] = _vector_at(vectors, size, n).norm()


@kernel
def _subtract_from(whole: float, size: int, values: Floats, found: Floats) -> None:
    in_runs_of(16384)
    for n in range(size):
        found[n] = whole - values[n]


@kernel
def _relative_to_frames(size: int, frames: Floats, flow: Floats, relative: Floats) -> None:
    in_runs_of(8192)
    for n in range(size):
        for a in qd.static(range(3)):
            relative[a * size + n] = flow[a * size + n] - frames[(n >> 9) * 4 + a]


@kernel
def _add_frames(
    size: int,
    frames: Floats,
    flow: Floats,
    scale: float,
    plain_back: Floats,
    plain_ahead: Floats,
    back: Floats,
    ahead: Floats,
) -> None:
    """Add each frame's own travel, or take the plain trace where the liquid is slower in the world's frame."""
    in_runs_of(8192)
    for n in range(size):
        frame, own, wets_static = triple(frames, (n >> 9) * 4), _vector_at(flow, size, n), frames[(n >> 9) * 4 + 3]
        is_moving = uses_moving_frame(frame, own, wets_static)
        for a in qd.static(range(3)):
            at = a * size + n
            back[at] = qd.select(is_moving, back[at] - scale * frame[a], plain_back[at])
            ahead[at] = qd.select(is_moving, ahead[at] + scale * frame[a], plain_ahead[at])


@kernel
def _where_open(size: int, cut: Ints, outside: Floats, within: Floats, found: Floats) -> None:
    in_runs_of(16384)
    for n in range(size):
        found[n] = qd.select((cut[n] & Cut.OPEN_OCTANTS) != 0, outside[n], within[n])


@kernel
def _take_share(size: int, distance: Floats, share: Floats, scale: float, exact: Floats) -> None:
    in_runs_of(16384)
    for n in range(size):
        partly = distance[n] + qd.min(scale * share[n], 1.0) * (exact[n] - distance[n])
        exact[n] = qd.select(qd.abs(exact[n]) < 1, partly, exact[n])
