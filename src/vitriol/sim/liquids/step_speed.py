"""The speed that sets a liquid's steps: that of all but what flies free, and is not about to hit anything."""

from enum import IntEnum

import numpy as np

from vitriol.core.compute.kernels import Buffer, Floats, Ints, Rows, VecRows, Vecs, in_runs_of, kernel, qd, simd_kernel
from vitriol.core.errors import LARGEST
from vitriol.core.tiles import Tiles, TilesView, rows_beside
from vitriol.geometry.colliders.sweep import sweep
from vitriol.geometry.colliders.view import CollidersView
from vitriol.numerics.boundary import Boundary
from vitriol.numerics.liquid.sdf import PARTICLES_PER_CELL, LiquidSdf
from vitriol.numerics.simd.lane_maths import reduce_max, vmax
from vitriol.numerics.simd.rows import broadcast, face_row, load_row, next_row
from vitriol.numerics.stencil import cell_of

BULK_CELLS = 2.0
"""How far under the surface the bulk begins."""
SPRAY_STRIDE = 2.0
"""How many times as far as the rest free spray may move in a step."""
_PROBES = 4096  # The most particles whose paths are tried.
_FEW_STRIKES = 16  # Of those.
_WIDEST_TURN = 500.0  # The radius, in cells, of a path that pressure is still said to bend.


class _SpeedBins(IntEnum):
    PER_CELL = 32  # Bins to each cell that is crossed in a step.
    BINS = 256


class SpeedHistogram:
    """A step's counts of speeds, in cells of `cell` metres. They come back from a GPU together."""

    def __init__(self, tiles: Tiles, cell: float, dt: float) -> None:
        self.tiles, self.cell, self.dt, self.scale = tiles, cell, dt, _SpeedBins.PER_CELL * dt / cell
        self.stride = 1 if len(tiles) < 256 else 4  # A sample of the rows serves as well as so many.
        self.counts = Buffer.zeros(_SpeedBins.BINS + 1, np.int32)  # Of strikes, and then the fastest cell's bin.

    def count_cells(self, before: Buffer, velocity: Buffer, sdf: LiquidSdf, boundary: Boundary) -> None:
        """Find the fastest cell that is in the bulk or that pressure acts on, having had the velocity `before` that.

        Long steps there lose a splash's spray, though they keep nearly all of its energy.
        """
        grids = before.constant, velocity.constant, sdf.distance.constant, boundary.face_fraction.constant
        _find_fastest(self.tiles.view, *grids, self.scale, self.dt / self.cell / _WIDEST_TURN, self.stride, self.counts)

    def count_strikes(self, bodies: CollidersView, position: Buffer, velocity: Buffer, cell_weight: Buffer) -> None:
        """Count the particles of jets and sheets that would hit a solid in this step or the next.

        Pressure turns only what is near the solid into a splash. What arrives from further off is just stopped.
        """
        stride = len(position) // _PROBES + 1
        start, target, before, after = (Buffer.empty((len(position) // stride, 3)) for _ in range(4))
        given = self.tiles.view, self.cell, cell_weight.constant, position.constant, velocity.constant
        _aim_probes(*given, stride, len(start), 2 * self.dt, start, target, before, after)
        sweep(bodies, start, target, after, 0.1 * self.cell)
        _count_strikes(before.constant, after.constant, len(start), self.scale, self.counts)

    def speed(self) -> float:
        """Return the speed, in m/s, that those cells and nearly all strikes keep under, or 0 if there are none."""
        counts = self.counts.read()
        slower = counts[:-1].cumsum()
        found = max(int(counts[-1]), int(np.searchsorted(slower, slower[-1] - _FEW_STRIKES)))
        return LARGEST if found == _SpeedBins.BINS - 1 else found / self.scale


@kernel
def _aim_probes(
    tiles: TilesView, cell: float, cell_weight: Floats, position: Vecs, velocity: Vecs, stride: int, count: int,
    seconds: float, start: Vecs, target: Vecs, before: Vecs, after: Vecs,
) -> None:  # fmt: skip
    in_runs_of(2048)
    for n in range(count):
        at = position[n * stride]
        is_drop = cell_weight[cell_of(tiles, at / cell - 0.5)] < 0.25 * PARTICLES_PER_CELL  # It feels no pressure.
        own = velocity[n * stride] * qd.select(is_drop, 0.0, 1.0)
        start[n], target[n], before[n], after[n] = at, at + seconds * own, own, own


@kernel
def _count_strikes(before: Vecs, after: Vecs, count: int, scale: float, histogram: Ints) -> None:
    in_runs_of(4096)
    for n in range(count):
        speed = qd.min(before[n].norm(), 2 * (after[n] - before[n]).norm())  # Under 30°, a glancing blow counts less.
        if speed > 0:
            found = qd.cast(qd.min(scale * speed + 1, _SpeedBins.BINS - 1.0), qd.i32)
            qd.atomic_add(histogram[found], 1)


@simd_kernel
def _find_fastest(
    tiles: TilesView, before: VecRows, velocity: VecRows, distance: Rows, fractions: VecRows, scale: float, turn: float,
    stride: int, histogram: Ints,
) -> None:  # fmt: skip
    in_runs_of(256)
    for n in range(tiles.slots * 64 // stride):
        row = n * stride + ((n * stride >> 3) & stride - 1)
        own = load_row(distance, row * 8)
        if own.min() < 0:
            beside, highest = rows_beside(tiles.neighbours, row), own
            opening, squares, kicks = broadcast(0.0), broadcast(0.0), broadcast(0.0)
            for axis in qd.static(range(3)):
                twice, kick = broadcast(0.0), broadcast(0.0)
                for step in qd.static((-1, 1)):
                    share = face_row(fractions, row * 8, beside, axis, step)
                    highest = vmax(highest, qd.select(share > 0, next_row(distance, 0, own, beside, axis, step), own))
                    now = face_row(velocity, row * 8, beside, axis, step)
                    kick += share * (now - face_row(before, row * 8, beside, axis, step))
                    opening, twice = opening + share, twice + now
                squares, kicks = squares + 0.25 * twice * twice, kicks + 0.25 * kick * kick
            counted = qd.select(qd.sqrt(kicks) > turn * squares, -1.0 * own, qd.select(highest <= -0.5, opening, 0.0))
            top = reduce_max(qd.select(counted > 0, squares, 0.0))
            found = qd.cast(qd.min(scale * qd.sqrt(top) + 1, _SpeedBins.BINS - 1.0), qd.i32)
            if top > 0 and found > histogram[_SpeedBins.BINS]:
                qd.atomic_max(histogram[_SpeedBins.BINS], found)
