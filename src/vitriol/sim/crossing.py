"""Evaluating a mask along each particle's path.

Kernels settle the paths on which the mask's bounds agree. The few that are left are split until their parts' do.
"""

from collections.abc import Callable, Sequence

import numpy as np

from vitriol.core.compute.kernels import Buffer, Floats, in_runs_of, kernel, qd
from vitriol.core.selection import Selection
from vitriol.sim.clock import Clock
from vitriol.sim.trails import Segments, Trail, follow_trail
from vitriol.sim.where import Along, PathMask, Where, is_spatial, mask_on_trail, weight_buffer
from vitriol.sim.world import World

_PARTS, _MAX_DEPTH = 4, 5
_BATCH = 1 << 18  # Segments split at once, which bounds the memory when many particles graze a region.


def reached(where: Where | None, world: World, element: str, clock: Clock, probes: Sequence[Segments] = ()) -> Buffer:
    """Return over one half for the particles whose weight is, or which have entered such a place since the last step.

    probes: short segments that count as touched by their particles.
    """
    particles = world.carrier(element).particles
    if not is_spatial(where):
        return weight_buffer(where, particles, clock)
    trail = follow_trail(particles, clock, element in clock.moved)
    mask = mask_on_trail(where, particles, clock, trail)
    flags, doubtful = _settled(mask, trail, is_mean=False)
    if len(doubtful):
        doubtful.scatter(flags, _entered(mask.among(doubtful), *trail.segments(doubtful)))
    for parts in filter(len, probes):
        own = Segments(np.arange(len(parts)), parts.start, parts.end, parts.begin, parts.finish)
        met = parts.particle[mask.among(Selection.at(parts.particle, len(flags)))(own, True)[1] > 0.5]
        Selection.at(met, len(flags)).scatter(flags, np.ones(len(met)))
    return flags


def exposure(where: Where | None, world: World, element: str, clock: Clock) -> Buffer:
    """Return each particle's mean weight over its path, for an operator that acts at a rate."""
    particles = world.carrier(element).particles
    if not is_spatial(where):
        return weight_buffer(where, particles, clock)
    trail = follow_trail(particles, clock, element in clock.moved)
    mask = mask_on_trail(where, particles, clock, trail)
    means, doubtful = _settled(mask, trail, is_mean=True)
    if len(doubtful):
        # Before the solver, a crossing took its share of the last step, which may have been longer or shorter.
        doubtful.scatter(means, _means(mask.among(doubtful), *trail.segments(doubtful), trail.seconds / clock.dt))
    return means


def _settled(mask: PathMask, trail: Trail, is_mean: bool) -> tuple[Buffer, Selection]:
    """Return what the bounds of each whole path give, and the particles for which they are too far apart."""
    count = len(trail.begin)
    found, doubts = Buffer.empty(count), Buffer.empty(count)
    if mask.bounds is None:
        return found, Selection.at(np.arange(count), count)
    _settle(mask.bounds.constant, trail.begin.constant, count, int(is_mean), found, doubts)
    return found, Selection.over(doubts)


def _entered(along: Along, paths: Segments, rebounds: Segments) -> np.ndarray:
    found = np.zeros(len(paths), bool)
    paths, rebounds = (parts[along(parts, False)[2] > 0.5] if len(parts) else parts for parts in (paths, rebounds))
    near, began_inside = paths + rebounds, found.copy()
    began_inside[paths.particle] = along(paths.starts, False)[1] > 0.5
    ends = near[near.finish == 1].ends
    found[ends.particle[along(ends, False)[1] > 0.5]] = True

    def undecided(parts: Segments, is_finest: bool) -> np.ndarray:
        _, weight, high = along(parts, is_finest)
        found[parts.particle[weight > 0.5]] = True
        return (high > 0.5) & ~found[parts.particle]

    _subdivide(near[~(found | began_inside)[near.particle]], undecided)
    return found


def _means(along: Along, paths: Segments, rebounds: Segments, scale: float) -> np.ndarray:
    total = np.zeros(len(paths))

    def accumulate(parts: Segments, is_finest: bool, scale: float) -> np.ndarray:
        low, weight, high = along(parts, False)
        undecided = (high > 2 * low) & (high > low + 0.01) & (not is_finest)
        counted = np.flatnonzero((weight > 0) & ~undecided)
        np.add.at(total, parts.particle[counted], scale * weight[counted] * (parts.finish - parts.begin)[counted])
        return undecided

    whole = paths + rebounds
    crossing = whole[accumulate(whole, False, 1.0)].split(2)
    _subdivide(crossing, lambda parts, is_finest: accumulate(parts, is_finest, scale))
    return total


def _subdivide(parts: Segments, undecided: Callable[[Segments, bool], np.ndarray], depth: int = _MAX_DEPTH) -> None:
    """Call `undecided` with some segments and whether they are the finest, and split those that it marks."""
    if len(parts) and len(marked := np.flatnonzero(undecided(parts, not depth))) and depth:
        for first in range(0, len(marked), _BATCH):
            _subdivide(parts[marked[first : first + _BATCH]].split(_PARTS), undecided, depth - 1)


@kernel
def _settle(bounds: Floats, begin: Floats, count: int, is_mean: int, found: Floats, doubts: Floats) -> None:
    in_runs_of(8192)
    for n in range(count):
        low, high = bounds[n], bounds[2 * count + n]
        if is_mean:
            found[n] = bounds[count + n] * (1.0 - begin[n])
            doubts[n] = qd.select(high > 2 * low and high > low + 0.01, 1.0, 0.0)
        else:
            found[n], doubts[n] = low, qd.select(low <= 0.5 and high > 0.5, 1.0, 0.0)
