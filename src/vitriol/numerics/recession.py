"""The kernels of erosion. Lengths are in metres, but for `distance`, which is in cells."""

from enum import IntEnum
from typing import Any

from vitriol.core.compute.kernels import Floats, Ints, Static, Vecs, func, in_runs_of, kernel, qd, simd_kernel
from vitriol.numerics.noise import gradient_noise
from vitriol.numerics.simd.lane_maths import to_float, vclamp
from vitriol.numerics.simd.lanes import batch_indices, gather, gather_axis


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


@simd_kernel
def find_doses(
    reached: Ints, count: int, nearest: Ints, given: Floats, pitting: float, corners: Vecs, scale: float, seed: int,
    spheres: Ints, doses: Floats, width: Static,
) -> None:  # fmt: skip
    """Give each reached sample its sphere, and that one's dose times the grain there."""
    in_runs_of(128)
    for batch in range((count + width - 1) // width):
        chosen = batch_indices(batch * width, count, width)
        index = gather(reached, chosen, 0)
        sphere = gather(nearest, index, 0)
        dose = gather(given, sphere, 0)
        if pitting > 0:
            slot = index >> 9
            x, y, z = [
                (gather_axis(corners, slot, a) + to_float(index >> 6 - 3 * a & 7)) * scale for a in qd.static(range(3))
            ]
            dose *= 1.0 + pitting * _tanh(3.0 * gradient_noise(x, y, z, seed)[3])
        for k in qd.static(range(width)):
            spheres[chosen[k]], doses[chosen[k]] = sphere[k], dose[k]


@func
def _tanh(given: Static) -> Any:
    """Return it by Lambert's continued fraction, to 1e-4, and never quite 1."""
    x = vclamp(given, 0.0 * given - 4.9, 0.0 * given + 4.9)
    s = x * x
    return x * (135135.0 + s * (17325.0 + s * (378.0 + s))) / (135135.0 + s * (62370.0 + s * (3150.0 + 28.0 * s)))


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
