"""Giving a gas's velocity the divergence that it is asked for, with light gas yielding to heavy.

Beyond the tiles lies still air. Pressure falls to zero some way past their edge and not on it, as it would in the
open, so a plume hardly feels where the tiles end.
"""

from collections.abc import Callable
from enum import IntEnum
from typing import Any

import numpy as np

from vitriol.core.kernels import Buffer, Floats, Static, Vecs, func, in_runs_of, kernel, qd
from vitriol.core.tiles import Tiles, TilesView, rows_beside
from vitriol.numerics import poisson
from vitriol.numerics.boundary import Boundary
from vitriol.numerics.multigrid import Multigrid, set_links
from vitriol.numerics.rows import load_row, next_row, store_row


class Air(IntEnum):
    STILL_AT = 5  # Cells beyond the last.


def project_gas(
    tiles: Tiles,
    velocity: Buffer,
    density: Buffer,
    outflow: Buffer,
    boundary: Boundary,
    tolerance: float,
    sealed: bool,
    volumes: Callable[[], np.ndarray],
) -> poisson.Solution:
    """Change `velocity` so that each cell's faces sum to its `outflow`, in m/s. `density` is relative to the air's.

    `sealed` says that the last step found a region with no way out, which saves finding that out again.
    `volumes` returns the share of each cell that holds gas, by which such a region is compressed.
    """
    system, right = Multigrid(tiles, np.ones(len(tiles), bool)), Buffer.empty(len(density))
    opening, solid = boundary.opening.constant, boundary.velocity.constant
    leak, links, flux = Buffer.empty(len(system.residual)), velocity.like(len(velocity)), velocity.like(len(velocity))
    _weigh_faces(tiles.view, velocity.constant, density, opening, solid, links, flux)
    _assemble(tiles.view, density.constant, links.constant, flux.constant, outflow.constant, system.matrix, right, leak)
    system.coarsen(leak, Air.STILL_AT)
    pressure = poisson.solve(system, right, tolerance, sealed, volumes)
    _apply(tiles.view, links.constant, flux.constant, opening, pressure.values.constant, velocity)
    return pressure


@func
def _yielding(a: Static, b: Static) -> Any:
    """Return how readily a row of faces moves, from its cells' densities. A cell of the still air outside has none."""
    return qd.select(qd.min(a, b) > 0, 2.0, 1.0 / Air.STILL_AT) / qd.max(a + b, 1e-6)


@func
def _of_row(vectors: Static, row: int, axis: Static) -> Any:
    return qd.Vector([vectors[row * 8 + k][axis] for k in qd.static(range(8))])


@kernel
def _weigh_faces(
    tiles: TilesView, velocity: Floats, density: Floats, opening: Vecs, solid: Vecs, links: Floats, flux: Floats
) -> None:
    in_runs_of(256)
    for row in range(tiles.slots * 64):
        # A cell whose upper face is in no tile counts as outside, so that every face that is solved for is stored.
        beside = rows_beside(tiles.neighbours, row)
        if qd.min(beside[1], beside[3]) < 1024:
            for k in qd.static(range(8)):
                density[row * 8 + k] = 0
        if beside[5] < 1024:
            density[row * 8 + 7] = 0
    in_runs_of(256)
    for row in range(tiles.slots * 64):
        size, beside, own = tiles.slots * 512, rows_beside(tiles.neighbours, row), load_row(density, row * 8)
        for axis in qd.static(range(3)):
            share, through = _of_row(opening, row, axis), load_row(velocity, axis * size + row * 8)
            lower = next_row(density, 0, own, beside, axis, -1)
            link = share * _yielding(own, lower)
            if share.min() < 1:
                through = share * through + (1 - share) * _of_row(solid, row, axis)
            store_row(links, axis * size + row * 8, link)
            store_row(flux, axis * size + row * 8, through)


@kernel
def _assemble(
    tiles: TilesView, density: Floats, links: Floats, flux: Floats, wanted: Floats, matrix: Floats, right: Floats,
    leak: Floats,
) -> None:  # fmt: skip
    in_runs_of(256)
    for row in range(tiles.slots * 64):
        size, beside, own = tiles.slots * 512, rows_beside(tiles.neighbours, row), load_row(density, row * 8)
        inside, missing = qd.select(own > 0, 1.0, 0.0), load_row(wanted, row * 8)
        diagonal, outward = qd.Vector.zero(qd.f32, 8), qd.Vector.zero(qd.f32, 8)
        for axis in qd.static(range(3)):
            through, below = load_row(flux, axis * size + row * 8), load_row(links, axis * size + row * 8)
            missing += through - next_row(flux, axis * size, through, beside, axis, 1)
            above = next_row(links, axis * size, below, beside, axis, 1)
            diagonal += below + above
            outward += qd.select(next_row(density, 0, own, beside, axis, 1) > 0, 0.0, above)
            lost = qd.select(next_row(density, 0, own, beside, axis, -1) > 0, 0.0, below)
            outward += lost
            set_links(matrix, row * 8, axis, inside * (below - lost))
        diagonal, outward = inside * diagonal, inside * outward
        missing = qd.select(diagonal > 0, missing, 0.0)
        set_links(matrix, row * 8, 3, diagonal)
        store_row(right, row * 8, missing)
        store_row(leak, row * 8, outward)


@kernel
def _apply(tiles: TilesView, links: Floats, flux: Floats, opening: Vecs, pressure: Floats, velocity: Floats) -> None:
    in_runs_of(256)
    for row in range(128, tiles.slots * 64):
        size, beside, own = tiles.slots * 512, rows_beside(tiles.neighbours, row), load_row(pressure, row * 8)
        for axis in qd.static(range(3)):
            first, share = axis * size + row * 8, _of_row(opening, row, axis)
            push = load_row(links, first) * (own - next_row(pressure, 0, own, beside, axis, -1))
            # What flows through a closed face is the solid itself.
            after = qd.select(share > 0, load_row(velocity, first) - push / qd.max(share, 1e-6), load_row(flux, first))
            store_row(velocity, first, after)
