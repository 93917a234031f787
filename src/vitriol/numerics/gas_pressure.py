"""Giving a gas's velocity the divergence that it is asked for, with light gas yielding to heavy.

Beyond the tiles lies still air. Pressure falls to zero some way past their edge and not on it, as it would in the
open, so a plume hardly feels where the tiles end.
"""

from dataclasses import dataclass

import numpy as np

from vitriol.core.kernels import Buffer, Floats, Vecs, func, in_runs_of, kernel, qd
from vitriol.core.tiles import Tiles, TilesView, index_beside
from vitriol.numerics import poisson
from vitriol.numerics.boundary import Boundary
from vitriol.numerics.level import face_between
from vitriol.numerics.multigrid import Multigrid, set_row


@dataclass(frozen=True)
class GasProjection:
    """The solve, and for each cell the outflow (m/s) that a sealed region had no room for, if there was any."""

    pressure: poisson.Solution
    unmet: Buffer | None


def project_gas(
    tiles: Tiles, velocity: Buffer, density: Buffer, outflow: Buffer, boundary: Boundary, tolerance: float, sealed: bool
) -> GasProjection:
    """Change `velocity` so that each cell's faces sum to its `outflow`, in m/s. `density` is relative to the air's.

    `sealed` says that the last step found a region with no way out, which saves finding that out again.
    """
    system, right = Multigrid(tiles, np.ones(len(tiles), bool)), Buffer.empty(len(density))
    opening, solid = boundary.opening.constant, boundary.velocity.constant
    _assemble(tiles.view, velocity.constant, density, outflow.constant, opening, solid, system.matrix, right)
    system.coarsen()
    pressure = poisson.solve(system, right, tolerance, sealed)
    _apply(tiles.view, density.constant, opening, solid, pressure.values.constant, velocity)
    return GasProjection(pressure, pressure.removed)


@func
def _yielding(a: float, b: float) -> float:
    """Return how readily a face moves, from its cells' densities. A cell of the still air outside has none."""
    return qd.select(qd.min(a, b) > 0, 2.0, 0.2) / qd.max(a + b, 1e-6)


@kernel
def _assemble(
    tiles: TilesView, velocity: Floats, density: Floats, wanted: Floats, opening: Vecs, solid: Vecs, matrix: Floats,
    right: Floats,
) -> None:  # fmt: skip
    in_runs_of(2048)
    for i in range(tiles.slots * 512):
        # A cell whose upper face is in no tile counts as outside, so that every face that is solved for is stored.
        lowest = i
        for axis in qd.static(range(3)):
            lowest = qd.min(lowest, index_beside(tiles.neighbours, i, axis, 1))
        if lowest < 1024:
            density[i] = 0
    in_runs_of(1024)
    for i in range(tiles.slots * 512):
        row, outflow = qd.Vector.zero(qd.f32, 4), 0.0
        if density[i] > 0:
            for axis, step in qd.static(((0, -1), (0, 1), (1, -1), (1, 1), (2, -1), (2, 1))):
                other = index_beside(tiles.neighbours, i, axis, step)
                face = face_between(i, other, step)
                share = opening[face][axis]
                outflow += step * (share * velocity[axis * tiles.slots * 512 + face] + (1 - share) * solid[face][axis])
                link = share * _yielding(density[i], density[other])
                row[3] += link
                if qd.static(step < 0):
                    row[axis] = qd.select(density[other] > 0, link, 0.0)
            set_row(matrix, i, row)
        right[i] = qd.select(row[3] > 0, wanted[i] - outflow, 0.0)


@kernel
def _apply(tiles: TilesView, density: Floats, opening: Vecs, solid: Vecs, pressure: Floats, velocity: Floats) -> None:
    in_runs_of(2048)
    for i in range(1024, tiles.slots * 512):
        for axis in qd.static(range(3)):
            face, lower = axis * tiles.slots * 512 + i, index_beside(tiles.neighbours, i, axis, -1)
            pushed = velocity[face] - _yielding(density[i], density[lower]) * (pressure[i] - pressure[lower])
            velocity[face] = qd.select(opening[i][axis] > 0, pushed, solid[i][axis])
