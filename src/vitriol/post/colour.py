"""The colour field of some particles, one level of which is their surface.

Each particle is blurred and divided by the density round it, which gives 1 within liquid of any thickness or density,
and ln 2 exactly on the surface of a deep body. That level is too fat round anything thinner than the blur, which is
what lets a coarse grid see every sheet and droplet.
"""

import math

from vitriol.core.errors import VitriolError, check_positive, check_range
from vitriol.core.kernels import Buffer, Floats, func, in_runs_of, kernel, qd
from vitriol.core.maths import eased
from vitriol.core.particles import Particles
from vitriol.post.cloud import SPLINE_VARIANCE, Cloud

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


def colour_field(cloud: Cloud, moved: Buffer, width: float, volume: float) -> tuple[Buffer, Buffer]:
    """Return ln 2 less the colour, and what share of the way to the particles a point must be drawn in.

    `width` is the blur's, in cells, and `volume` a particle's, in cells³.
    """
    fine, smooth, wide = width**2 - 2 * SPLINE_VARIANCE, width**2 - SPLINE_VARIANCE, 2 * width**2
    density = cloud.blurred(Buffer(moved.read()[: cloud.size]), 0.5, smooth - 0.5)
    colour = cloud.blurred(cloud.spread(1 / cloud.read(density, cloud.at)), fine)

    # The same again with a wider blur, which is far less noisy but is right only where the liquid is deep.
    wide_density = cloud.blurred(density, wide, smooth)
    level, filled, pull = (Buffer.empty(cloud.size) for _ in range(3))
    _divide(density.constant, wide_density.constant, cloud.size, level)
    wide_colour = cloud.blurred(level, wide, smooth)
    _blend(colour.constant, wide_colour.constant, wide_density.constant, cloud.size, volume, width, level, filled, pull)

    # A lone particle needs the most pull. Its facets lie within its level, the more so on coarse cells.
    fat_droplet = width * math.sqrt(-2 * math.log(math.log(2))) * (1 + 0.25 / width**2)
    most = max(1 - _DROPLET * volume ** (1 / 3) / fat_droplet, 0.0)
    _weigh_excess(wide_density.constant, cloud.blurred(filled, fine + wide).constant, cloud.size, volume, most, pull)
    return level, pull


@func
def _ramp(low: float, high: float, value: float) -> float:
    return eased((value - low) / (high - low))


@kernel
def _divide(above: Floats, below: Floats, size: int, ratio: Floats) -> None:
    in_runs_of(8192)
    for n in range(size):
        ratio[n] = above[n] / qd.max(below[n], 1e-20)


@kernel
def _blend(
    colour: Floats,
    wide_colour: Floats,
    wide_density: Floats,
    size: int,
    volume: float,
    width: float,
    level: Floats,
    filled: Floats,
    thin: Floats,
) -> None:
    """Mix the two colours, and mark how much of each cell the result fills and how thin the liquid is there."""
    in_runs_of(8192)
    for n in range(size):
        above, deep = colour[n] - qd.log(2.0), 0.0
        if colour[n] > 0:
            # The mean density of the particles in reach is 0.63 at a deep surface and under 0.5 in a sheet.
            deep = _ramp(0.42, 0.56, volume * wide_density[n] / qd.max(wide_colour[n], 1e-20))
            # Measured on a flat surface, the wide colour has this level and is 1.3 times less steep.
            change = 1.3 * (wide_colour[n] - 0.815 + 0.028 / width**2) - above
            # A great difference is no noise but a droplet or a crack, which the wide blur cannot see.
            above += deep * change * (1 - _ramp(0.35, 0.7, qd.abs(change)))
        level[n] = -above
        # Nodes overstate the peak of anything thin, since reading between them blurs it further.
        filled[n] = qd.min(qd.max(0.5 + 2 * width * (above - (1 - deep) * 0.115), 0.0), 1.0)
        thin[n] = 1 - deep


@kernel
def _weigh_excess(density: Floats, filled: Floats, size: int, volume: float, most: float, pull: Floats) -> None:
    """Multiply `pull` by the share of its thickness that the liquid must lose to hold its particles' volume."""
    in_runs_of(8192)
    for n in range(size):
        held = qd.max(0.9 * volume * density[n] / qd.max(filled[n], 1e-20), 1e-6)
        # A drop shrinks along three axes and a sheet along one; how full the space around is tells them apart.
        # The numbers are a least-squares fit to drops, jets and sheets from 1 to 9 particles thick.
        share = qd.max(1 - held ** (0.12 + 4.7 * filled[n]), -0.2)
        # Scattered particles join into a thread or a coat, which must be thinner than any one of them.
        pull[n] = pull[n] * qd.min(share, most + (0.95 - most) * _ramp(0.055, 0.11, filled[n]))
