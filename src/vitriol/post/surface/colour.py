"""The SPH colour field of some particles, whose isosurface is their surface.

Each particle is blurred and divided by the density round it, which gives 1 within liquid of any thickness or density,
and ln 2 exactly on the surface of a deep body. That isosurface is too fat round anything thinner than the blur, which
is what lets a coarse grid see every sheet and droplet.
"""

import math
from typing import NamedTuple

import numpy as np

from vitriol.core.compute.kernels import Buffer, Rows, in_runs_of, qd, simd_kernel
from vitriol.core.errors import VitriolError, check_positive, check_range
from vitriol.core.particles import Particles
from vitriol.geometry.particle_grid import SPLINE_VARIANCE, ParticleGrid
from vitriol.numerics.simd.lane_maths import fast_pow, ramp
from vitriol.numerics.simd.rows import broadcast, load_row, store_row

WIDE = 3.0
_BLUR = 1.5  # In particle spacings. Less leaves single particles showing; more closes gaps that the solver resolves.
_DROPLET = (3 / (4 * math.pi)) ** (1 / 3)  # The radius of one particle's volume, in spacings.


def blur_and_cell(particles: Particles, smoothing: float, cell: float | None) -> tuple[float, float]:
    """Return the width of the blur and the cell to find it on, in metres, which by default are the same."""
    check_range("smoothing", smoothing, 0.5, 4)
    check_positive("The particles' radius", particles.radius)
    blur = _BLUR * smoothing * 2 * particles.radius
    cell = blur if cell is None else cell
    check_positive("cell", cell)
    if cell < blur / 3 * (1 - 1e-6):
        raise VitriolError(f"cell is {cell:g}; make it at least {blur / 3:g}, or lower smoothing, for finer detail.")
    return blur, cell


class ColourField(NamedTuple):
    """The colour field and its companions, on a `ParticleGrid`.

    level: ln 2 less the colour. pull: about what share of the way to the particles a point must be drawn in.
    wide_density: the particles, blurred with `WIDE` times the variance.
    packing: the mean density of the particles in that reach: 0.63 at a deep surface, and under 0.5 in a sheet.
    """

    level: Buffer
    pull: Buffer
    wide_density: Buffer
    packing: Buffer


def colour_field(lattice: ParticleGrid, moved: Buffer, width: float, volume: float, mist: float = 0.0) -> ColourField:
    """Return the particles' colour. `width` is the blur's, in cells, and `volume` a particle's, in cells³.

    mist: the share of space that particles fill where their surface has shrunk to nothing.
    """
    fine, smooth, wide = width**2 - 2 * SPLINE_VARIANCE, width**2 - SPLINE_VARIANCE, (WIDE - 1) * width**2
    density = lattice.blurred(Buffer(moved.read()[: lattice.size]), 0.5, smooth - 0.5)
    around = lattice.read(density, lattice.at)[0] + np.float32(mist / volume * (1 / math.log(2) - 1))
    colour = lattice.blurred(lattice.spread(lattice.weights / around), fine)

    # The same again with a wider blur, which is far less noisy but is right only where the liquid is deep.
    wide_density = lattice.blurred(density, wide, smooth)
    level, filled, pull, packing = (Buffer.empty(lattice.size) for _ in range(4))
    _divide(density.constant, wide_density.constant, lattice.size, level)
    wide_colour = lattice.blurred(level, wide, smooth)
    _blend(
        colour.constant, wide_colour.constant, wide_density.constant, lattice.size, volume, width, level, filled, pull,
        packing,
    )  # fmt: skip

    # A lone particle needs the most pull. Its facets lie within its level, the more so on coarse cells.
    fat_droplet = width * math.sqrt(-2 * math.log(math.log(2))) * (1 + 0.25 / width**2)
    most = max(1 - _DROPLET * volume ** (1 / 3) / fat_droplet, 0.0)
    _weigh_excess(
        wide_density.constant, lattice.blurred(filled, fine + wide).constant, lattice.size, volume, most, pull
    )
    return ColourField(level, pull, wide_density, packing)


@simd_kernel
def _divide(above: Rows, below: Rows, size: int, ratio: Rows) -> None:
    in_runs_of(1024)
    for row in range(size >> 3):
        store_row(ratio, 8 * row, load_row(above, 8 * row) / qd.max(load_row(below, 8 * row), 1e-20))


@simd_kernel
def _blend(
    colours: Rows, wide_colours: Rows, wide_density: Rows, size: int, volume: float, width: float, level: Rows,
    filled: Rows, thin: Rows, packing: Rows,
) -> None:  # fmt: skip
    """Mix the two colours, and mark how much of each cell the result fills and how thin the liquid is there."""
    in_runs_of(1024)
    for row in range(size >> 3):
        colour, wide_colour = load_row(colours, 8 * row), load_row(wide_colours, 8 * row)
        above = colour - qd.log(2.0)
        packed = volume * load_row(wide_density, 8 * row) / qd.max(wide_colour, 1e-20)
        deep = qd.select(colour > broadcast(0.0), ramp(0.42, 0.56, packed), broadcast(0.0))
        store_row(packing, 8 * row, packed)
        # Measured on a flat surface, the wide colour has this level and is 1.3 times less steep.
        change = 1.3 * (wide_colour - 0.815 + 0.028 / width**2) - above
        # A great difference is no noise but a droplet or a crack, which the wide blur cannot see.
        above = above + deep * change * (1 - ramp(0.35, 0.7, qd.max(change, -1.0 * change)))
        store_row(level, 8 * row, -1.0 * above)
        # Nodes overstate the peak of anything thin, since reading between them blurs it further.
        store_row(filled, 8 * row, qd.min(qd.max(0.5 + 2 * width * (above - (1 - deep) * 0.115), 0.0), 1.0))
        store_row(thin, 8 * row, 1 - deep)


@simd_kernel
def _weigh_excess(density: Rows, fills: Rows, size: int, volume: float, most: float, pull: Rows) -> None:
    """Multiply `pull` by the share of its thickness that the liquid must lose to hold its particles' volume."""
    in_runs_of(512)
    for row in range(size >> 3):
        filled, thin = load_row(fills, 8 * row), load_row(pull, 8 * row)
        if thin.max() > 0:
            held = qd.min(qd.max(0.9 * volume * load_row(density, 8 * row) / qd.max(filled, 1e-20), 1e-6), 5.0)
            # A drop shrinks along three axes and a sheet along one; how full the space around is tells them apart.
            # The numbers are a least-squares fit to drops, jets and sheets from 1 to 9 particles thick.
            share = qd.max(1 - fast_pow(held, 0.12 + 4.7 * filled), -0.2)
            # Scattered particles join into a thread or a coat, which must be thinner than any one of them.
            store_row(pull, 8 * row, thin * qd.min(share, most + (0.95 - most) * ramp(0.055, 0.11, filled)))
