"""Giving a gas's velocity the divergence that it is asked for, with light gas yielding to heavy.

Beyond the tiles lies still air. Pressure falls to zero some way past their edge and not on it, as it would in the
open, so a plume hardly feels where the tiles end.
"""

from enum import IntEnum

import numpy as np

from vitriol.core.kernels import Buffer, Floats, Vecs, func, in_runs_of, kernel, qd
from vitriol.core.tiles import Tiles, TilesView, in_row_beside, rows_beside
from vitriol.numerics import poisson
from vitriol.numerics.boundary import Boundary
from vitriol.numerics.level import face_between
from vitriol.numerics.multigrid import Multigrid, set_row


class Air(IntEnum):
    STILL_AT = 5  # Cells beyond the last.


def project_gas(
    tiles: Tiles, velocity: Buffer, density: Buffer, outflow: Buffer, boundary: Boundary, tolerance: float, sealed: bool
) -> poisson.Solution:
    """Change `velocity` so that each cell's faces sum to its `outflow`, in m/s. `density` is relative to the air's.

    `sealed` says that the last step found a region with no way out, which saves finding that out again.
    """
    system, right = Multigrid(tiles, np.ones(len(tiles), bool)), Buffer.empty(len(density))
    opening, solid = boundary.opening.constant, boundary.velocity.constant
    leak = Buffer.empty(len(system.residual))
    _assemble(tiles.view, velocity.constant, density, outflow.constant, opening, solid, system.matrix, right, leak)
    system.coarsen(leak, Air.STILL_AT)
    pressure = poisson.solve(system, right, tolerance, sealed)
    _apply(tiles.view, density.constant, opening, solid, pressure.values.constant, velocity)
    return pressure


@func
def _yielding(a: float, b: float) -> float:
    """Return how readily a face moves, from its cells' densities. A cell of the still air outside has none."""
    return qd.select(qd.min(a, b) > 0, 2.0, 1.0 / Air.STILL_AT) / qd.max(a + b, 1e-6)


@kernel
def _assemble(
    tiles: TilesView, velocity: Floats, density: Floats, wanted: Floats, opening: Vecs, solid: Vecs, matrix: Floats,
    right: Floats, leak: Floats,
) -> None:  # fmt: skip
    in_runs_of(256)
    for row in range(tiles.slots * 64):
        beside = rows_beside(tiles.neighbours, row)
        for i in range(row * 8, row * 8 + 8):
            # A cell whose upper face is in no tile counts as outside, so that every face that is solved for is stored.
            lowest = i
            for axis in qd.static(range(3)):
                lowest = qd.min(lowest, in_row_beside(beside, i, axis, 1))
            if lowest < 1024:
                density[i] = 0
    in_runs_of(256)
    for row in range(tiles.slots * 64):
        beside = rows_beside(tiles.neighbours, row)
        for i in range(row * 8, row * 8 + 8):
            links, outflow, outward = qd.Vector.zero(qd.f32, 4), 0.0, 0.0
            if density[i] > 0:
                for axis, step in qd.static(((0, -1), (0, 1), (1, -1), (1, 1), (2, -1), (2, 1))):
                    other = in_row_beside(beside, i, axis, step)
                    face = face_between(i, other, step)
                    share = opening[face][axis]
                    outflow += step * (
                        share * velocity[axis * tiles.slots * 512 + face] + (1 - share) * solid[face][axis]
                    )
                    link = share * _yielding(density[i], density[other])
                    links[3] += link
                    outward += qd.select(density[other] > 0, 0.0, link)
                    if qd.static(step < 0):
                        links[axis] = qd.select(density[other] > 0, link, 0.0)
                set_row(matrix, i, links)
            right[i], leak[i] = qd.select(links[3] > 0, wanted[i] - outflow, 0.0), outward


@kernel
def _apply(tiles: TilesView, density: Floats, opening: Vecs, solid: Vecs, pressure: Floats, velocity: Floats) -> None:
    in_runs_of(256)
    for row in range(128, tiles.slots * 64):
        beside = rows_beside(tiles.neighbours, row)
        for i in range(row * 8, row * 8 + 8):
            for axis in qd.static(range(3)):
                face, lower = axis * tiles.slots * 512 + i, in_row_beside(beside, i, axis, -1)
                pushed = velocity[face] - _yielding(density[i], density[lower]) * (pressure[i] - pressure[lower])
                velocity[face] = qd.select(opening[i][axis] > 0, pushed, solid[i][axis])
