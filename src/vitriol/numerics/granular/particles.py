"""Which particles of a granular medium the grid carries, which fly free of it, and which are at rest."""

from dataclasses import dataclass
from enum import IntEnum

from vitriol.core.compute.kernels import Buffer, Floats, Ints, Vecs, in_runs_of, kernel, qd
from vitriol.core.tiles import TilesView, offset, tile_of
from vitriol.numerics.binning import Bins
from vitriol.numerics.liquid.transfer import Affines
from vitriol.numerics.stencil import cell_of, corners_near, gather_channel


class GrainState(IntEnum):
    """A particle's state. A new one's is the first."""

    CARRIED = 0
    LOOSE = 1
    AT_REST = 2


@dataclass(frozen=True)
class Bed:
    """What holds particles, on the tiles.

    bearing: 1 in the cells that are under stress, and -1 in those of another liquid.
    distance: to the surface, in cells. velocity: on the faces, in m/s.
    grounded: for each slot, 1 if it lies on something that does not move. Nothing else can come to rest.
    """

    bearing: Buffer
    distance: Buffer
    velocity: Buffer
    grounded: Buffer


def settle(
    bins: Bins, cell: float, dt: float, bed: Bed, position: Buffer, own: Buffer, velocity: Buffer,
    affine: Buffer | None, target: Buffer, states: Buffer,
) -> None:  # fmt: skip
    """Correct what the grid has given particles: `velocity`, `affine` and `target`. Before that they had `own`.

    A loose particle keeps its own velocity, and lands where the bed half fills the space, which leaves it just full.
    One that the grid has all but stopped stays exactly still, and volume correction moves none further than it flows.
    """
    beside = Buffer.zeros(bins.tiles.slots)
    _mark_beside(bins.tiles.view, bed.bearing.constant, beside)
    grids = [each.constant for each in (bed.bearing, bed.distance, bed.velocity, bed.grounded, beside)]
    _settle(
        bins.tiles.view, bins.home.constant, len(position), cell, dt, *grids, position.constant, own.constant, velocity,
        affine or Buffer.zeros((0, 9)), int(affine is not None), target, states,
    )  # fmt: skip


@kernel
def _mark_beside(tiles: TilesView, bearing: Floats, beside: Floats) -> None:
    """Mark the tiles in or next to which something bears."""
    in_runs_of(16)
    for slot in range(2, tiles.slots):
        bears = 0
        for index in range(slot * 512, slot * 512 + 512):
            bears |= qd.select(bearing[index] != 0, 1, 0)
        for step in range(27 * bears):
            beside[tiles.neighbours[slot * 27 + step]] = 1.0


@kernel
def _settle(
    tiles: TilesView, home: Ints, count: int, cell: float, dt: float, bearing: Floats, distance: Floats, flow: Vecs,
    grounded: Floats, beside: Floats, position: Vecs, own: Vecs, velocity: Vecs, affine: Affines, apic: int,
    target: Vecs, states: Ints,
) -> None:  # fmt: skip
    in_runs_of(1024)
    for n in range(count):
        start, state = position[n], states[n]
        corner = 8.0 * tile_of(tiles, home[n])
        at = qd.math.clamp(start / cell - corner, 0.0, 7.9999)
        index = home[n] * 512 + offset(qd.floor(at, qd.i32))
        is_held = state != GrainState.LOOSE and bearing[index] != 0
        if not is_held and beside[home[n]] > 0:
            corners, shares = corners_near(tiles, home[n], at - 0.5)
            is_near = qd.abs(gather_channel(bearing, 0, corners)).dot(shares) > 0.01
            depth = qd.select(state == GrainState.LOOSE, 0.05, 0.55)
            is_held = is_near and gather_channel(distance, 0, corners).dot(shares) < depth
        moving, shift = velocity[n], target[n] - start
        if is_held:
            extra, state = shift - dt * moving, GrainState.CARRIED
            shift = dt * moving + extra * qd.min(dt * moving.norm() / (extra.norm() + 1e-20), 1.0)
            # The surface's faces are light, and would let it trickle for ever.
            still = qd.select(distance[index] > -0.5, 0.2, 0.08)
            if moving.norm() < still * grounded[home[n]] * (moving - own[n]).norm():
                moving, shift, state = 0.0 * moving, 0.0 * shift, GrainState.AT_REST
        else:
            moving, shift, state = own[n], dt * own[n], GrainState.LOOSE
            strides = int(qd.min(4 * shift.norm() / cell, 24.0)) + 1
            for stride in range(1, qd.select(beside[home[n]] > 0 or strides > 24, strides + 1, 0)):
                ahead = (start + dt * moving * stride / strides) / cell - 0.5
                nearest = cell_of(tiles, ahead)
                if state == GrainState.LOOSE and distance[nearest] < 0.7:
                    corners, shares = corners_near(tiles, home[n], ahead - corner)
                    under = gather_channel(bearing, 0, corners)
                    if qd.abs(under).dot(shares) > 0.1 and gather_channel(distance, 0, corners).dot(shares) < 0.05:
                        share, state = stride / strides, GrainState.CARRIED
                        shift = dt * (share * moving + (1 - share) * flow[nearest])
                        if under.dot(shares) > 0:  # It has pushed the bed while it came near, and lost nothing.
                            moving += 0.7 * (flow[nearest] - moving)
        if apic and (not is_held or state == GrainState.AT_REST):
            affine[n] = qd.Vector.zero(qd.f32, 9)
        velocity[n], target[n], states[n] = moving, start + shift, state
