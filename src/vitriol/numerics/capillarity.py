"""The curvature of a liquid's surface, which surface tension turns into a jump in pressure.

Blurring a shape moves its surface in by half the blur's variance times the curvature (Merriman, Bence and Osher 1992),
so how far the true surface lies outside the blurred one measures it. Unlike derivatives of a blurred field, this
pushes back on every bump however small, without which a drop grows spikes. Blurs do not cross solids, so the surface
meets them at a right angle.
"""

import math

from vitriol.core.kernels import Buffer, Floats, Vecs, in_runs_of, kernel, qd
from vitriol.core.tiles import Tiles, TilesView, index_beside
from vitriol.numerics.boundary import Boundary
from vitriol.numerics.level import Level

REACH_CELLS = 3.0
"""How far from the particles tiles must reach to hold the blur."""
_BLURS = 3  # Each is half a cell².


def surface_curvature(tiles: Tiles, level: Level, boundary: Boundary) -> Buffer:
    """Return a field that, read on the surface, is the sum of its two curvatures: 2/R on a ball of R cells."""
    colour = Buffer((0.5 - level.distance.read()).clip(0, 1))
    spare = colour.like(len(colour))
    for _ in range(_BLURS):
        _blur(tiles.view, boundary.opening.constant, colour, spare)
        colour, spare = spare, colour
    variance = _BLURS / 2
    # The colour's own ramp and reading between cells widen the profile by a quarter of a cell² more.
    return Buffer((0.5 - colour.read()) * (2 / variance * math.sqrt(2 * math.pi * (variance + 0.25))))


@kernel
def _blur(tiles: TilesView, opening: Vecs, first: Floats, second: Floats) -> None:
    """Blur `first` along each axis in turn, leaving the result in `second`."""
    for axis, source, target in qd.static(((0, first, second), (1, second, first), (2, first, second))):
        in_runs_of(2048)
        for i in range(tiles.slots * 512):
            total = source[i]
            for step in qd.static((-1, 1)):
                other = index_beside(tiles.neighbours, i, axis, step)
                # A cut cell must blur as fast as a whole one, or a flat surface would seem bent there.
                total += qd.min(opening[other if qd.static(step > 0) else i][axis], 0.25) * (source[other] - source[i])
            target[i] = total
