"""Thickening a thin kill volume (a drain) until a liquid's solver can resolve it.

Liquid flows to a drain only where the emptied layer is deep enough to be a free surface, and particles rest a little
way off solids. So particles beside a thin drain look for it along the six axes, which leaves its outline as it is.
"""

from typing import TypeAlias

import numpy as np

from vitriol.core.compute.kernels import Buffer
from vitriol.core.particles import BORN
from vitriol.sim.clock import Clock
from vitriol.sim.masks import nearby
from vitriol.sim.trails import Segments
from vitriol.sim.where import Distance, Where, regions_of
from vitriol.sim.world import World

_Rays: TypeAlias = tuple[np.ndarray, np.ndarray]  # Starts and directions.
_AXES = np.concatenate([np.eye(3), -np.eye(3)])
# In cells:
_THICKNESS = 1.5  # Three layers of particles, so that some cell is over half empty.
_ON_A_SOLID = 0.8  # Two layers.
_RESTING = 0.25  # A drain this near a solid lies on it.
_TOLERANCE = 0.005
_LEAVING = 2.0  # A second. Particles that leave faster are spared, so a fountain may rise from a drain.
_MAX_STEPS = 48


def probes_to_thin_drains(where: Where | None, world: World, element: str, clock: Clock) -> list[Segments]:
    """Return, for the particles in the thickened parts of a mask's regions, short segments through the surface."""
    liquid, time = world.liquid(element), clock.time + clock.dt * (element in clock.moved)
    particles, cell, probes = liquid.particles, liquid.cell, []
    if not len(particles):
        return []

    def to_solids(points: np.ndarray) -> np.ndarray:
        return world.colliders().distance(Buffer((points - world.origin).astype(np.float32)), time, clock.dt)

    for to_drain in regions_of(where, time):
        if not len(chosen := nearby(to_drain, particles, 1.1 * _THICKNESS * cell)):
            continue
        position = chosen.read(particles.buffer("position")) + particles.origin
        beyond = to_drain(position)
        near = np.flatnonzero((beyond > 0) & (beyond < _THICKNESS * cell))
        if BORN in particles:  # The others have not left their source yet.
            near = near[chosen.read(particles.buffer(BORN))[near] <= np.float32(time)]
        which, axis = np.nonzero(chosen.read(particles.buffer("velocity"))[near] @ _AXES.T > -_LEAVING * cell)
        rays, hits = _thin_hits(to_drain, to_solids, (position[near[which]], _AXES[axis]), cell)
        half, now = 4 * _TOLERANCE * cell * _AXES[axis[rays]], np.ones(len(rays))
        probes.append(Segments(chosen.indices[near[which[rays]]], hits - half, hits + half, now, now))
    return probes


def _thin_hits(to_drain: Distance, to_solids: Distance, rays: _Rays, cell: float) -> tuple[np.ndarray, np.ndarray]:
    """Return which rays start in the drain once it is thickened, and where they meet it."""
    (start, direction), tolerance = rays, _TOLERANCE * cell
    share = (1 - direction[:, 1]) / 2  # A level drain grows upward, so that a pool falls to it and no further.
    reach = np.maximum(share * _THICKNESS, _ON_A_SOLID) * cell
    gap, has_hit = _trace(to_drain, rays, reach, tolerance)
    met = np.flatnonzero(has_hit)
    if not len(met):
        return met, start[met]
    start, direction, share, gap = start[met], direction[met], share[met], gap[met]
    hit = start + gap[:, None] * direction
    inward = np.stack([to_drain(hit - step) - to_drain(hit + step) for step in np.eye(3) * tolerance / 2], 1)
    inward /= np.maximum(np.linalg.norm(inward, axis=1, keepdims=True), 1e-30)

    def is_thinner_than(thickness: np.ndarray | float) -> np.ndarray:
        return to_drain(hit + np.reshape(thickness, (-1, 1)) * inward) > 2 * tolerance

    clearance, has_hit = _trace(to_solids, (start, direction), gap + _ON_A_SOLID * cell, tolerance)
    is_on_solid = has_hit & (to_drain(start + clearance[:, None] * direction) < _RESTING * cell)
    # A thick region that is flush with a floor is there to catch what falls off it.
    is_open = (clearance > gap + 4 * tolerance) | is_thinner_than(_THICKNESS * cell)
    lacking = np.maximum(_THICKNESS * cell - gap / np.maximum(share, 1e-9), 0)
    is_covered = is_open & (clearance < _ON_A_SOLID * cell)
    is_within = np.where(is_on_solid, is_covered, (lacking > 0) & is_thinner_than(lacking))
    is_within &= clearance > gap - 4 * tolerance
    return met[is_within], hit[is_within]


def _trace(distance: Distance, rays: _Rays, reach: np.ndarray, tolerance: float) -> tuple[np.ndarray, np.ndarray]:
    """Sphere-trace rays to just short of a surface. Return how far each is clear, and whether it hit within `reach`."""
    start, direction = rays
    travel, has_hit, going = np.zeros(len(start)), np.zeros(len(start), bool), np.arange(len(start))
    for _ in range(_MAX_STEPS):
        if not len(going):
            break
        clear = distance(start[going] + travel[going, None] * direction[going])
        travel[going] += np.maximum(clear - tolerance, 0)
        has_hit[going] = clear < 2 * tolerance
        going = going[~has_hit[going] & (travel[going] < reach[going])]
    return travel, has_hit
