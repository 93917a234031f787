"""A mask along the particles' paths, found by halving each path until the mask's bounds on its parts settle it."""

from collections.abc import Callable, Sequence

import numpy as np

from vitriol.sim.clock import Clock
from vitriol.sim.trails import Segments, follow_trail
from vitriol.sim.where import Where, is_spatial, weights, weights_along
from vitriol.sim.world import World

_HALVINGS = 10
_BATCH = 1 << 19  # Segments halved at once, which bounds the memory when many particles graze a region.


def reached(
    where: Where | None, world: World, element: str, clock: Clock, probes: Sequence[Segments] = ()
) -> np.ndarray:
    """Return which particles have a weight over one half, or have entered such a place since the last step.

    probes: short segments that count as touched by their particles.
    """
    particles = world.carrier(element).particles
    if not is_spatial(where):
        return weights(where, particles, clock) > 0.5
    trail = follow_trail(particles, clock, element in clock.moved)
    along, found = weights_along(where, particles, clock, trail), np.zeros(len(particles), bool)
    paths, rebounds = (parts[along(parts, False)[2] > 0.5] for parts in (trail.paths, trail.rebounds))
    near, began_inside = paths + rebounds, found.copy()
    began_inside[paths.particle] = along(paths.starts, False)[1] > 0.5
    ends = near[near.finish == 1].ends
    found[ends.particle[along(ends, False)[1] > 0.5]] = True
    for parts in probes:
        found[parts.particle[along(parts, True)[1] > 0.5]] = True

    def doubtful(parts: Segments, is_finest: bool) -> np.ndarray:
        _, weight, high = along(parts, is_finest)
        found[parts.particle[weight > 0.5]] = True
        return (high > 0.5) & ~found[parts.particle]

    _subdivide(near[~(found | began_inside)[near.particle]], doubtful)
    return found


def exposure(where: Where | None, world: World, element: str, clock: Clock) -> np.ndarray:
    """Return each particle's mean weight over its path, for an operator that acts at a rate."""
    particles = world.carrier(element).particles
    if not is_spatial(where):
        return weights(where, particles, clock)
    trail = follow_trail(particles, clock, element in clock.moved)
    along, total = weights_along(where, particles, clock, trail), np.zeros(len(particles))

    def gather(parts: Segments, is_finest: bool, scale: float) -> np.ndarray:
        low, weight, high = along(parts, False)
        doubtful = (high > 2 * low) & (high > low + 0.01) & (not is_finest)
        counted = np.flatnonzero((weight > 0) & ~doubtful)
        np.add.at(total, parts.particle[counted], scale * weight[counted] * (parts.finish - parts.begin)[counted])
        return doubtful

    paths, rebounds = (parts[gather(parts, False, 1.0)] for parts in (trail.paths, trail.rebounds))
    # Before the solver, a crossing took its share of the last step, which may have been longer or shorter.
    _subdivide((paths + rebounds).halved(), lambda parts, is_finest: gather(parts, is_finest, trail.seconds / clock.dt))
    return total.astype(np.float32)


def _subdivide(parts: Segments, doubtful: Callable[[Segments, bool], np.ndarray], halvings: int = _HALVINGS) -> None:
    """Show `doubtful` some segments and whether they are the finest, and then the halves of those that it picks."""
    if len(parts) and len(parts := parts[doubtful(parts, not halvings)]) and halvings:
        for first in range(0, len(parts), _BATCH):
            _subdivide(parts[np.arange(first, min(first + _BATCH, len(parts)))].halved(), doubtful, halvings - 1)
