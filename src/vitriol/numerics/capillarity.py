"""The curvature of a liquid's surface, which surface tension turns into a jump in pressure.

It is the divergence of the normal of the liquid's fullness, blurred until single particles no longer show. Blurs do
not cross solids, so the surface meets them at a right angle.
"""

from vitriol.core.kernels import Buffer, Floats, Static, Vecs, func, in_runs_of, kernel, qd
from vitriol.core.tiles import Tiles, TilesView, index_beside
from vitriol.numerics.boundary import Boundary
from vitriol.numerics.level import Level, face_between

REACH_CELLS = 4.0
"""How far from the particles tiles must reach to hold the blur."""
BLURS = 2


def surface_curvature(tiles: Tiles, level: Level, boundary: Boundary) -> Buffer:
    """Return, in the cells round the surface, the sum of its two curvatures there: 2/R on a ball of R cells."""
    view, opening = tiles.view, boundary.opening.constant

    def blurred(grid: Buffer, passes: int) -> Buffer:
        spare = grid.like(len(grid))
        for _ in range(passes):
            _blur(view, opening, grid, spare, len(grid) // (tiles.slots * 512))
            grid, spare = spare, grid
        return grid

    colour, size = Buffer.empty(len(level.distance)), len(level.distance)
    _colour(level.distance.constant, size, colour)
    colour, slope, weighted = blurred(colour, BLURS), Buffer.empty((size, 3)), Buffer.zeros(2 * size)
    _bend(view, opening, colour.constant, slope, weighted)
    _divide(blurred(weighted, 1).constant, size, colour)
    return colour


@kernel
def _colour(distance: Floats, size: int, colour: Floats) -> None:
    """Turn distance back into fullness. Crowding and thin spots under the surface are gone from it."""
    in_runs_of(8192)
    for i in range(size):
        colour[i] = qd.math.clamp(0.5 - distance[i], 0.0, 1.0)


@func
def _blur_along(tiles: TilesView, opening: Static, source: Static, n: int, axis: Static) -> float:
    i, total = n % (tiles.slots * 512), source[n]
    for step in qd.static((-1, 1)):
        other = index_beside(tiles.neighbours, i, axis, step)
        total += 0.25 * opening[face_between(i, other, step)][axis] * (source[n - i + other] - source[n])
    return qd.select(i >= 1024, total, 0.0)


@kernel
def _blur(tiles: TilesView, opening: Vecs, source: Floats, target: Floats, channels: int) -> None:
    """Blur by half a cell² along each axis. `source` is overwritten."""
    in_runs_of(2048)
    for n in range(channels * tiles.slots * 512):
        target[n] = _blur_along(tiles, opening, source, n, 0)
    in_runs_of(2048)
    for n in range(channels * tiles.slots * 512):
        source[n] = _blur_along(tiles, opening, target, n, 1)
    in_runs_of(2048)
    for n in range(channels * tiles.slots * 512):
        target[n] = _blur_along(tiles, opening, source, n, 2)


@kernel
def _bend(tiles: TilesView, opening: Vecs, colour: Floats, slope: Vecs, weighted: Floats) -> None:
    """Find each cell's curvature times a weight that peaks on the surface, and then that weight."""
    in_runs_of(2048)
    for i in range(tiles.slots * 512):
        found = qd.Vector.zero(qd.f32, 3)
        for axis, step in qd.static(((0, -1), (0, 1), (1, -1), (1, 1), (2, -1), (2, 1))):
            other = index_beside(tiles.neighbours, i, axis, step)
            found[axis] += 0.5 * step * opening[face_between(i, other, step)][axis] * (colour[other] - colour[i])
        slope[i] = found

    in_runs_of(1024)
    for i in range(1024, tiles.slots * 512):
        weight = slope[i].norm_sqr() + 0.01 * colour[i] * (1 - colour[i])
        if weight > 1e-5:
            outflow, room = 0.0, 0.0
            for axis, step in qd.static(((0, -1), (0, 1), (1, -1), (1, 1), (2, -1), (2, 1))):
                other = index_beside(tiles.neighbours, i, axis, step)
                across, share = 0.5 * (slope[i] + slope[other]), opening[face_between(i, other, step)][axis]
                across[axis] = colour[other] - colour[i]
                outflow -= share * across[axis] / qd.sqrt(across.norm_sqr() + 1e-10)
                room = qd.max(room, share)
            weighted[i], weighted[tiles.slots * 512 + i] = weight * outflow, weight * room


@kernel
def _divide(weighted: Floats, size: int, curvature: Floats) -> None:
    in_runs_of(8192)
    for i in range(size):
        curvature[i] = weighted[i] / qd.max(weighted[size + i], 1e-6)
