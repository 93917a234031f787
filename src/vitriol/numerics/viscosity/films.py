"""Wall friction for films that are too thin for the grid to hold their profile.

The grid's nearest face may be half a cell from a wall, so left alone it lets a film of any thinness slide as one of
that depth would. Lubrication theory gives a film of depth h a flux of h³/3 times the force over the viscosity. Each
column of faces that stands on a wall is given the friction that brings the grid's own flux down to that.
"""

from vitriol.core.compute.kernels import Buffer, Floats, Ints, Vec, func, in_runs_of, kernel, qd
from vitriol.numerics.liquid.wet_cells import WetCells
from vitriol.numerics.viscosity.stress import stencil_fraction
from vitriol.numerics.viscosity.walls import WallsView, normal_at


def film_friction(cells: WetCells, walls: WallsView, gap: Buffer, mass: Buffer, stiffness: Buffer) -> Buffer:
    """Return each face's rate of friction on no-slip walls. `mass` is a fraction of the space that others leave."""
    columns, friction = Buffer.empty(6 * walls.count), Buffer.zeros(3 * cells.count)
    given = (each.constant for each in (cells.beside, gap, mass, stiffness))
    _film_friction(walls, cells.count, *given, columns, friction)
    return friction


@func
def _outward(normal: Vec) -> int:
    """Return the side of a cell that a wall's normal points most nearly to."""
    size = qd.abs(normal)
    axis = qd.select(size[0] >= qd.max(size[1], size[2]), 0, qd.select(size[1] >= size[2], 1, 2))
    return 2 * axis + qd.select(qd.select(axis == 0, normal[0], qd.select(axis == 1, normal[1], normal[2])) > 0, 1, 0)


@kernel
def _film_friction(
    walls: WallsView, count: int, beside: Ints, gap: Floats, mass: Floats, stiffness: Floats, columns: Floats,
    friction: Floats,
) -> None:  # fmt: skip
    """`columns` takes two rates for each listed face, or -1 if no column starts there: the film's, and the wall's."""
    in_runs_of(512)
    for k in range(walls.count):
        i, outward, spacing = walls.listed[k], _outward(normal_at(walls, k, 3)), qd.abs(normal_at(walls, k, 3)).max()
        below, second = beside[i * 6 + (outward ^ 1)], beside[i * 6 + outward]
        for a in range(3):
            height, first, rate, held = gap[i * 3 + a], mass[i * 3 + a], -1.0, -1.0
            # A column starts at the first face that is clear of the wall.
            if height > 0.02 and height <= spacing + 0.02 and first > 0:
                buried, middle, top = (
                    mass[below * 3 + a],
                    mass[second * 3 + a],
                    mass[beside[second * 6 + outward] * 3 + a],
                )
                # The grid's own flux: each link between faces shears under the weight of all that lies beyond it.
                filled, load = first / stencil_fraction(height), spacing * (first + middle + top)
                at_wall = qd.select(
                    height > 0.5, (filled + (buried + first) / stencil_fraction(height - 0.5)) / 3, filled
                )
                flux = load**2 * height / at_wall + spacing**3 * (middle + top) ** 2 * 4 / (filled + first + 2 * middle)
                depth = qd.max(spacing * buried + load, 0.02)  # Less than one particle spread over a cell's face.
                is_film = qd.max(1 - 3 * top / (buried + first), 0.0)  # Deep liquid reaches the top of its column.
                rate = is_film * qd.max(3 * load / depth**3 - load / qd.max(flux, 1e-30), 0.0)
                # Particles read the face in the wall too, so it is held ten times as hard as the film.
                held = is_film * 10 * 3 / depth**2
            columns[k * 6 + a], columns[k * 6 + 3 + a] = rate, held

    # A face takes its own column's rate, or else that of one that stands on it, or else of one that it is second in.
    in_runs_of(1024)
    for i in range(1, count):
        rates, ranks = qd.Vector.zero(qd.f32, 3), qd.Vector.zero(qd.i32, 3)
        for side in range(7):
            k = walls.place[qd.select(side < 6, beside[i * 6 + qd.min(side, 5)], i)] - 1
            if k >= 0:
                outward = _outward(normal_at(walls, k, 3))
                kind = qd.select(side == 6, 3, qd.select(outward == side, 2, qd.select(outward == (side ^ 1), 1, -1)))
                for a in qd.static(range(3)):
                    rate = columns[k * 6 + qd.select(kind == 2, 3, 0) + a]
                    if rate >= 0 and kind * walls.count + k > ranks[a]:
                        ranks[a] = kind * walls.count + k
                        rates[a] = qd.select(kind > 1 or walls.place[i] > 0, rate, 0.0)  # Others have no wall velocity.
        for a in qd.static(range(3)):
            friction[i * 3 + a] = rates[a] * stiffness[i * 3 + a]
