"""The viscosity solve's boundary conditions: no-slip walls, free-slip ones, and walls thinner than a cell."""

from dataclasses import dataclass
from typing import Any

from vitriol.core.compute.kernels import Floats, Ints, Static, func, in_runs_of, kernel, qd
from vitriol.core.maths import triple
from vitriol.numerics.viscosity.stress import SlipColumn, six_faces, stencil_fraction


@dataclass(frozen=True)
class WallsView:
    """The `count` wet cells that are `listed` as beside some walls, and each wet cell's `place` in that list, plus 1.

    distance, normal, velocity: of the nearest wall to each one's three lower faces and then its centre, in metres.
    """

    listed: Ints
    place: Ints
    distance: Floats
    normal: Floats
    velocity: Floats
    count: int
    cell: float


@func
def distance_at(walls: WallsView, k: int, point: Static) -> float:
    """Return, in cells, the distance from one of a listed cell's four points."""
    return walls.distance[k * 4 + point] / walls.cell


@func
def normal_at(walls: WallsView, k: int, point: Static) -> Any:
    return triple(walls.normal, k * 12 + point * 3)


@kernel
def find_cuts(walls: WallsView, beside: Ints, cuts: Floats) -> None:
    """Give each listed cell a bit for each neighbour whose centre is on the other side of a wall."""
    in_runs_of(1024)
    for k in range(walls.count):
        bits, ours = 0, normal_at(walls, k, 3)
        for side in qd.static(range(6)):
            other = walls.place[beside[walls.listed[k] * 6 + side]] - 1
            if other >= 0:
                theirs = normal_at(walls, other, 3)
                # Normals also oppose across a narrow channel, but there they face each other.
                apart = (theirs - ours)[side // 2] * (side % 2 * 2 - 1)
                if distance_at(walls, k, 3) + distance_at(walls, other, 3) < 1 and ours.dot(theirs) < -0.3:
                    bits |= qd.select(apart > -0.2, 1 << side, 0)
        cuts[k] = float(bits)


@kernel
def unlink(listed: Ints, count: int, cuts: Floats, beside: Ints) -> None:
    """Disconnect the listed cells from the neighbours that they are cut from."""
    in_runs_of(4096)
    for k in range(count):
        for side in range(6):
            if int(cuts[k]) >> side & 1:
                beside[listed[k] * 6 + side] = 0


@kernel
def measure_gaps(walls: WallsView, count: int, gap: Floats, wall: Floats) -> None:
    """Fill the `gap` and `wall` of `ViscousFaces`."""
    in_runs_of(2048)
    for i in range(count):
        k = walls.place[i] - 1
        for a in qd.static(range(3)):
            found, speed = 1.0, 0.0
            if k >= 0:
                found, speed = distance_at(walls, k, a), walls.velocity[k * 12 + a * 4]
                # A thin wall may pass between a cell's centre and one of its faces.
                if normal_at(walls, k, a).dot(normal_at(walls, k, 3)) < -0.3:
                    found = -qd.abs(found)
            gap[i * 3 + a], wall[i * 3 + a] = found, speed


@kernel
def fill_of_open_space(walls: WallsView, count: int, fill: Floats, found: Floats) -> None:
    """Find each face's `fill` as a fraction of the space that some walls leave."""
    in_runs_of(2048)
    for i in range(count):
        for a in qd.static(range(3)):
            share = 1.0
            if walls.place[i] > 0:
                gap = distance_at(walls, walls.place[i] - 1, a)
                share = qd.max(qd.select(gap > 0, stencil_fraction(gap), 1 - stencil_fraction(-gap)), 0.05)
            found[i * 3 + a] = fill[i * 3 + a] / share


@kernel
def add_thin_wall_drag(walls: WallsView, cuts: Floats, gap: Floats, stiffness: Floats, friction: Floats) -> None:
    """Add the drag that a face inside the wall would give, if the wall were thick enough to have one."""
    in_runs_of(2048)
    for k in range(walls.count):
        bits = int(cuts[k]) >> qd.Vector([0, 2, 4])
        across = ((bits & 1) + (bits >> 1 & 1)) * qd.abs(normal_at(walls, k, 3))
        for a in qd.static(range(3)):
            face = walls.listed[k] * 3 + a
            rate = (across.sum() + across[a]) / (stencil_fraction(gap[face]) * qd.max(gap[face], 0.02))
            friction[face] = friction[face] + rate * stiffness[face]


@kernel
def fill_slip_rows(
    walls: WallsView, beside: Ints, mass: Floats, stiffness: Floats, penalty: float, rows: Floats
) -> None:
    """Write the rows that stop the cells on a wall from moving along its normal, and let them slide."""
    in_runs_of(1024)
    for k in range(walls.count):
        i, distance, normal = walls.listed[k], distance_at(walls, k, 3), normal_at(walls, k, 3)
        masses, shares = six_faces(mass, beside, i), qd.Vector.zero(qd.f32, 6)
        is_whole = distance > -0.4 and distance <= 0.6
        for a in qd.static(range(3)):
            # Each component is read where its own axis comes nearest to the wall, from whichever faces are wet.
            toward = qd.math.clamp(-distance * normal[a], -0.499, 0.499)
            low, high = (
                qd.select(masses[2 * a] > 0, 0.5 - toward, 0.0),
                qd.select(masses[2 * a + 1] > 0, 0.5 + toward, 0.0),
            )
            is_whole = is_whole and low + high > 0
            scale = normal[a] / qd.max(low + high, 1e-9)
            shares[2 * a], shares[2 * a + 1] = low * scale, high * scale
        root = qd.select(is_whole, qd.sqrt(penalty * masses.dot(six_faces(stiffness, beside, i)) / 6), 0.0)
        for n in qd.static(range(6)):
            rows[i * SlipColumn.STRIDE + n] = root * shares[n]
        rows[i * SlipColumn.STRIDE + SlipColumn.TARGET] = root * normal.dot(triple(walls.velocity, k * 12 + 9))


@kernel
def release_slip_rows(
    beside: Ints, count: int, opening: Floats, pressure: Floats, spare: Floats, slip: Floats, rows: Floats
) -> None:
    """Copy the rows but for those near cells that leave a wall, where `opening` is positive. That is overwritten."""
    # A wall's penalties reach beyond the cells that have a pressure.
    for source, target in qd.static(((opening, spare), (spare, opening), (opening, spare))):
        in_runs_of(2048)
        for i in range(1, count):
            leaves = source[i] > 0
            for side in range(qd.select(pressure[i] <= 0, 6, 0)):
                leaves = leaves or source[beside[i * 6 + side]] > 0
            target[i] = qd.select(leaves, 1.0, 0.0)
    in_runs_of(8192)
    for n in range(count * SlipColumn.STRIDE):
        rows[n] = qd.select(spare[n // SlipColumn.STRIDE] > 0, 0.0, slip[n])


@kernel
def fill_divergence_rows(
    beside: Ints, count: int, gap: Floats, stiffness: Floats, pressure: Floats, fraction: Floats, solid: Floats,
    divergence: Floats, bulk: float, slip: Floats, rows: Floats,
) -> None:  # fmt: skip
    """Copy `slip`, with rows that hold the divergence of the pressed cells on a no-slip wall that have none."""
    in_runs_of(1024)
    for i in range(count):
        first, is_taken = i * SlipColumn.STRIDE, False
        for n in range(first, first + SlipColumn.STRIDE):
            rows[n], is_taken = slip[n], is_taken or slip[n] != 0
        if pressure[i] != 0 and not is_taken and six_faces(gap, beside, i).min() <= 0.02:
            root, opened = qd.sqrt(bulk * triple(stiffness, i * 3).sum() / 3), six_faces(fraction, beside, i)
            outward = qd.Vector([-1.0, 1.0, -1.0, 1.0, -1.0, 1.0])
            for side in qd.static(range(6)):
                rows[first + side] = root * opened[side] * outward[side]
            through_solid = ((1 - opened) * six_faces(solid, beside, i)).dot(outward)
            rows[first + SlipColumn.TARGET] = root * (divergence[i] - through_solid)
