"""A liquid's target divergence: round particles that swell, and at sources that emit into full cells."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from vitriol.core.compute.kernels import Buffer, Floats, Rows, in_runs_of, kernel, qd, simd_kernel
from vitriol.core.tiles import Tiles
from vitriol.numerics.liquid.sdf import PARTICLES_PER_CELL
from vitriol.numerics.masks import decayed
from vitriol.numerics.simd.rows import load_row, store_row
from vitriol.numerics.splat import Splat
from vitriol.sim.liquids.phase import Phase
from vitriol.sim.world import World

_GROWTH = "_grown"  # The column of the logarithm of how much each particle has swollen.
_MAX_GROWTH = math.log(4)  # Liquid that swells further has too few particles for a cell, and breaks into spray.
_SUBMERGED = 0.25  # The share of its own volume that a source displaces before it counts as forcing the liquid.


@dataclass(frozen=True)
class TargetDivergence:
    """What each cell's faces should sum to, in m/s, or None for zero.

    forced: whether a submerged source is the cause.
    sealed: above 0 in the cells that have no way out for it, if any has been found.
    """

    values: Buffer | None
    forced: bool = False
    sealed: Buffer | None = None

    def zeroed_in(self, sealed: Buffer) -> "TargetDivergence":
        """Return a copy that asks for none in some sealed cells."""
        values = self.values and Buffer(np.where(sealed.read() > 0, np.float32(0), self.values.read()))
        return TargetDivergence(values, self.forced, sealed)


def swelling(
    phases: Sequence[Phase], tiles: Tiles, cell: float, weight: Buffer, dt: float
) -> tuple[Buffer, Buffer | None]:
    """Return the cells' weights with the particles' growth so far, and the divergence (m/s) that "swell" asks for.

    Without the first, volume correction would draw swollen liquid together again.
    """
    if not (swollen := [phase for phase in phases if "swell" in phase.liquid.particles]):
        return weight, None
    sums, grown, divergence = Buffer.zeros(2 * len(weight)), weight.like(len(weight)), weight.like(len(weight))
    for phase in swollen:
        particles = phase.liquid.particles
        amounts, swell = Buffer.empty(2 * len(particles)), particles.floats("swell")
        _grow(swell.constant, len(particles), cell, dt, _MAX_GROWTH, particles.floats(_GROWTH), amounts)
        Splat(tiles, cell, particles.buffer("position")).add_to(sums, amounts, phase.volume)
    _swell_cells(weight.constant, sums.constant, len(weight), grown, divergence)
    return grown, divergence


def emitted_in_step(world: World, liquid: str) -> list[np.ndarray]:
    """Return the list to which sources add the positions of this step's new particles, for the solver to make room."""
    batches: list[np.ndarray] = world.scratch((emitted_in_step, liquid), list)
    if world.first_in_step((emitted_in_step, liquid)):
        batches.clear()
    return batches


def take_emitted(world: World, liquid: str) -> list[np.ndarray]:
    """Return that list's batches, and empty it."""
    batches = emitted_in_step(world, liquid)
    taken, batches[:] = list(batches), []
    return taken


def with_sources(
    divergence: Buffer | None, phases: Sequence[Phase], tiles: Tiles, cell: float, excess: Buffer, dt: float
) -> TargetDivergence:
    """Add the divergence that makes room for what sources have emitted into full cells in this step.

    That much is taken off the cells' `excess`. Volume correction is too weak for a source, and cannot move viscous
    liquid.
    """
    size, forced = len(excess), False
    for volume, points in [(phase.volume, new) for phase in phases for new in phase.emitted if len(new)]:
        splat, ratio, divergence = Splat(tiles, cell, points), Buffer.empty(size), divergence or Buffer.zeros(size)
        added = splat.spread(np.full(len(points), volume / PARTICLES_PER_CELL))
        _excess_ratio(excess.constant, added.constant, size // 8, ratio)
        share = float(splat.read(ratio).mean())
        scale, forced = 1 / max(share, 1), forced or share > _SUBMERGED  # No source displaces more than it emits.
        _add_divergence(added.constant, ratio.constant, size // 8, scale, cell / dt, excess, divergence)
    return TargetDivergence(divergence, forced)


@kernel
def _grow(swell: Floats, count: int, cell: float, dt: float, most: float, growth: Floats, amounts: Floats) -> None:
    in_runs_of(8192)
    for n in range(count):
        share = decayed(qd.abs(growth[n]))
        amounts[2 * n], amounts[2 * n + 1] = qd.select(growth[n] > 0, share / (1 - share), -share), swell[n] * cell
        growth[n] = qd.math.clamp(growth[n] + swell[n] * dt, -most, most)


@kernel
def _swell_cells(weight: Floats, sums: Floats, size: int, grown: Floats, divergence: Floats) -> None:
    in_runs_of(16384)
    for n in range(size):
        grown[n], divergence[n] = weight[n] + sums[n], sums[size + n] / qd.max(weight[n], 1e-6)


@simd_kernel
def _excess_ratio(excess: Rows, added: Rows, rows: int, ratio: Rows) -> None:
    """A source's cells are not all equally full, so the fuller ones must give way by more than was added to them."""
    in_runs_of(4096)
    for row in range(rows):
        found = load_row(excess, row * 8) / qd.max(load_row(added, row * 8), 1e-9)
        store_row(ratio, row * 8, qd.min(qd.max(found, 0.0), 8.0))


@simd_kernel
def _add_divergence(
    added: Rows, ratio: Rows, rows: int, scale: float, speed: float, excess: Rows, divergence: Rows
) -> None:
    in_runs_of(4096)
    for row in range(rows):
        moved = scale * load_row(ratio, row * 8) * load_row(added, row * 8)
        store_row(excess, row * 8, load_row(excess, row * 8) - moved)
        store_row(divergence, row * 8, load_row(divergence, row * 8) + speed * moved)
