"""A gas's pressure projection, with variable density and a target divergence.

Beyond the tiles lies still air. Pressure falls to zero some way past their edge and not on it, as it would in the
open, so a plume hardly feels where the tiles end.
"""

from collections.abc import Callable
from enum import IntEnum
from typing import Any

import numpy as np

from vitriol.core.compute.kernels import Buffer, Floats, Rows, Static, VecRows, func, in_runs_of, qd, simd_kernel
from vitriol.core.tiles import Tiles, TilesView, rows_beside
from vitriol.numerics import poisson
from vitriol.numerics.boundary import Boundary
from vitriol.numerics.multigrid import Multigrid
from vitriol.numerics.poisson_matrix import set_links
from vitriol.numerics.simd.lane_maths import reduce_max, vabs, vmax
from vitriol.numerics.simd.rows import axis_row, broadcast, load_row, next_row, store_row


class AirCell(IntEnum):
    STILL_AT = 5  # Cells beyond the last.


def project_gas(
    tiles: Tiles,
    velocity: Buffer,
    density: Buffer,
    divergence: Buffer,
    boundary: Boundary,
    tolerance: float,
    sealed: bool,
    volumes: Callable[[], np.ndarray],
) -> poisson.Solution:
    """Change `velocity` so that each cell's faces sum to its `divergence`, in m/s. `density` is relative to the air's.

    `sealed` says that the last step found a region with no way out, which saves finding that out again.
    `volumes` returns the share of each cell that holds gas, by which such a region is compressed.
    """
    system, right = Multigrid(tiles, np.ones(len(tiles), bool)), Buffer.empty(len(density))
    fractions, solid = boundary.face_fraction.constant, boundary.velocity.constant
    leak, links, flux = Buffer.empty(len(system.residual)), velocity.like(len(velocity)), velocity.like(len(velocity))
    _weigh_faces(tiles.view, velocity.constant, density, fractions, solid, links, flux)
    cells = density.constant, links.constant, flux.constant, divergence.constant
    _assemble(tiles.view, *cells, system.matrix, right, leak)
    system.coarsen(leak, AirCell.STILL_AT)
    pressure = poisson.solve(system, right, tolerance, sealed, volumes)
    _apply(tiles.view, links.constant, flux.constant, fractions, pressure.values.constant, velocity)
    return pressure


def target_divergence(
    heat: Buffer, growth: Buffer, expansion: float, dt: float, cell: float
) -> tuple[Buffer, Buffer, Buffer]:
    """Return each cell's density relative to air, and its target divergence in 1/s and, times the cell, in m/s."""
    found = heat.like(len(heat)), heat.like(len(heat)), heat.like(len(heat))
    _target_divergence(heat.constant, growth.constant, len(heat) // 8, expansion, dt, cell, *found)
    return found


def clamp_narrow_faces(velocity: Buffer, boundary: Boundary) -> None:
    """Keep gas in faces that are mostly shut no faster than the fastest elsewhere.

    Their flux is tiny, but their speed would shorten the step. Expansion is released within a step, so that would
    make them faster still.
    """
    fastest = Buffer.empty(len(boundary.cut) // 512)
    _clamp_narrow(velocity, boundary.face_fraction.constant, len(fastest), 3e38, fastest)
    _clamp_narrow(velocity, boundary.face_fraction.constant, len(fastest), float(fastest.read().max()), fastest)


@simd_kernel
def _target_divergence(
    heat: Rows, growth: Rows, rows: int, expansion: float, dt: float, cell: float, density: Rows, rate: Rows,
    divergence: Rows,
) -> None:  # fmt: skip
    in_runs_of(1024)
    for row in range(rows):
        light, swell = qd.max(1 - expansion * load_row(heat, row * 8), 0.08), load_row(growth, row * 8) / dt
        store_row(density, row * 8, light)
        store_row(rate, row * 8, swell)
        store_row(divergence, row * 8, swell * cell)


@simd_kernel
def _clamp_narrow(velocity: Rows, fractions: VecRows, slots: int, most: float, fastest: Floats) -> None:
    """Hold the narrow faces to `most`, and find the greatest speed in each slot's others."""
    in_runs_of(8)
    for slot in range(slots):
        peak = broadcast(0.0)
        for row in range(slot * 64, slot * 64 + 64):
            for axis in qd.static(range(3)):
                first, share = axis * slots * 512 + row * 8, axis_row(fractions, row * 8, axis)
                own, narrow = load_row(velocity, first), qd.select(share > 0, qd.select(share < 0.5, 1.0, 0.0), 0.0)
                peak = vmax(peak, (1 - narrow) * vabs(own))
                if reduce_max(narrow) > 0:
                    store_row(velocity, first, qd.select(narrow > 0, qd.min(qd.max(own, -most), most), own))
        fastest[slot] = peak.max()


@func
def _mobility(a: Static, b: Static) -> Any:
    """Return one over the density on a row of faces. A cell of the still air outside has a density of 0."""
    return qd.select(qd.min(a, b) > 0, 2.0, 1.0 / AirCell.STILL_AT) / qd.max(a + b, 1e-6)


@simd_kernel
def _weigh_faces(
    tiles: TilesView, velocity: Rows, density: Rows, fractions: VecRows, solid: VecRows, links: Rows, flux: Rows
) -> None:
    in_runs_of(256)
    for row in range(tiles.slots * 64):
        # A cell whose upper face is in no tile counts as outside, so that every face that is solved for is stored.
        beside = rows_beside(tiles.neighbours, row)
        above = qd.min(beside[1], beside[3])
        if qd.min(above, beside[5]) < 1024:
            ends = qd.Vector([above, above, above, above, above, above, above, qd.min(above, beside[5])])
            store_row(density, row * 8, load_row(density, row * 8) * qd.select(ends < 1024, 0.0, 1.0))
    in_runs_of(256)
    for row in range(tiles.slots * 64):
        size, beside, own = tiles.slots * 512, rows_beside(tiles.neighbours, row), load_row(density, row * 8)
        for axis in qd.static(range(3)):
            share, through = axis_row(fractions, row * 8, axis), load_row(velocity, axis * size + row * 8)
            lower = next_row(density, 0, own, beside, axis, -1)
            link = share * _mobility(own, lower)
            if reduce_max(1 - share) > 0:
                through = share * through + (1 - share) * axis_row(solid, row * 8, axis)
            store_row(links, axis * size + row * 8, link)
            store_row(flux, axis * size + row * 8, through)


@simd_kernel
def _assemble(
    tiles: TilesView, density: Rows, links: Rows, flux: Rows, wanted: Rows, matrix: Rows, right: Rows,
    leak: Rows,
) -> None:  # fmt: skip
    in_runs_of(256)
    for row in range(tiles.slots * 64):
        size, beside, own = tiles.slots * 512, rows_beside(tiles.neighbours, row), load_row(density, row * 8)
        inside, missing = qd.select(own > 0, 1.0, 0.0), load_row(wanted, row * 8)
        diagonal, outward = broadcast(0.0), broadcast(0.0)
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


@simd_kernel
def _apply(tiles: TilesView, links: Rows, flux: Rows, fractions: VecRows, pressure: Rows, velocity: Rows) -> None:
    in_runs_of(256)
    for row in range(128, tiles.slots * 64):
        size, beside, own = tiles.slots * 512, rows_beside(tiles.neighbours, row), load_row(pressure, row * 8)
        for axis in qd.static(range(3)):
            first, share = axis * size + row * 8, axis_row(fractions, row * 8, axis)
            push = load_row(links, first) * (own - next_row(pressure, 0, own, beside, axis, -1))
            # What flows through a closed face is the solid itself.
            after = qd.select(share > 0, load_row(velocity, first) - push / qd.max(share, 1e-6), load_row(flux, first))
            store_row(velocity, first, after)
