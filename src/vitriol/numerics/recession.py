"""The kernels of erosion. Lengths are in metres, but for `distance`, which is in cells."""

from enum import IntEnum

from vitriol.core.compute.kernels import Floats, Ints, Vecs, func, in_runs_of, kernel, qd
from vitriol.core.tiles import within
from vitriol.numerics.noise import gradient_noise


class Ring(IntEnum):
    """What redistancing knows of a sample. Between `RAISED` and `IDLE` it counts the cells from a raised one."""

    FIXED = -1
    RAISED = 0
    IDLE = 4


@kernel
def find_reached(
    values: Floats, distance: Floats, nearest: Ints, rings: Ints, count: int, radius: float, cell: float, band: float,
    lowest: float, goals: Floats,
) -> None:  # fmt: skip
    """Set how far spheres would cut each free sample over `lowest`. The rest get far less than the band's limit."""
    in_runs_of(8192)
    for n in range(count):
        goal = qd.min((radius - distance[n]) * cell, band)
        is_reached = (nearest[n] >= 0) & (goal > values[n]) & (values[n] > lowest) & (rings[n] == Ring.IDLE)
        goals[n] = qd.select(is_reached, goal, -1e30)


@kernel
def find_doses(
    reached: Ints, count: int, nearest: Ints, given: Floats, pitting: float, corners: Vecs, scale: float, seed: int,
    spheres: Ints, doses: Floats,
) -> None:  # fmt: skip
    """Give each reached sample its sphere, and that one's dose times the grain there."""
    in_runs_of(512)
    for n in range(count):
        index = reached[n]
        dose = given[nearest[index]]
        if pitting > 0:
            dose *= 1.0 + pitting * qd.tanh(
                3.0 * gradient_noise((corners[index >> 9] + within(index)) * scale, seed)[3]
            )
        spheres[n], doses[n] = nearest[index], dose


@func
def _raised(old: float, depth: float, goal: float, cell: float) -> float:
    # Deeper samples may be held at the band's limit, and raising those would bring the surface to them early.
    return qd.select(old + depth > -2.0 * cell, qd.min(goal, old + depth), old)


@func
def _lost(old: float, new: float, cell: float) -> float:
    """Return the share of its cell that a sample loses in rising."""
    return (qd.math.clamp(new, -0.5 * cell, 0.5 * cell) - qd.math.clamp(old, -0.5 * cell, 0.5 * cell)) / cell


@kernel
def find_areas(
    reached: Ints, count: int, values: Floats, goals: Floats, doses: Floats, speeds: Floats, cell: float, areas: Floats
) -> None:
    """Find the area, in cells², that each stands for: what it would lose, over the depth. Speeds are by tile."""
    in_runs_of(2048)
    for n in range(count):
        index = reached[n]
        old, depth = values[index], doses[n] * speeds[index >> 9]
        areas[n] = _lost(old, _raised(old, depth, goals[index], cell), cell) * cell / qd.select(depth > 0, depth, 1.0)


@kernel
def raise_samples(
    reached: Ints, count: int, goals: Floats, doses: Floats, speeds: Floats, spheres: Ints, shares: Floats,
    layered: Floats, is_layered: int, cell: float, values: Floats, rings: Ints, lost: Floats, rises: Floats,
    touched: Ints,
) -> None:  # fmt: skip
    """Raise each by its sphere's share of its depth.

    layered: for a solid that is, how far each rises instead, and then the level up to which only a coat has gone.
    touched: set to 1 for the tiles that change.
    """
    in_runs_of(2048)
    for n in range(count):
        index = reached[n]
        old, goal, depth = values[index], goals[index], doses[n] * speeds[index >> 9]
        rise, coat = shares[spheres[n]] * qd.min(depth, goal - old), -1e30
        if is_layered:
            rise, coat = layered[n], layered[count + n]
        new = _raised(old, rise, goal, cell)
        values[index], lost[n], rises[n] = new, _lost(old, new, cell), new - old
        if new > old:
            touched[index >> 9] = 1
            if new > coat + 1e-3 * cell:  # Redistancing round the loss of a coat would err by more than its thickness.
                rings[index] = Ring.RAISED
        elif depth == 0:
            rings[index] = Ring.FIXED
