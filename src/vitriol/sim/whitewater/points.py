"""The points of whitewater: their kinds and columns, and how they are added to a swarm."""

from dataclasses import replace
from enum import IntEnum

import numpy as np

from vitriol.core.compute.kernels import Buffer
from vitriol.core.particles import BORN, RADIUS, solver_column
from vitriol.geometry.colliders.sweep import sweep
from vitriol.sim.clock import Clock
from vitriol.sim.liquids.liquid import Liquid
from vitriol.sim.swarms.swarm import Swarm
from vitriol.sim.world import World

HOST, OFFSET = "_host", solver_column("_offset")
"""The columns of the liquid particle that carries a point (its id plus one, or 0), and of the way from that to it."""
AIR_DENSITY, AIR_VISCOSITY = 1.2, 1.8e-5
_TENSION, _VISCOSITY = 0.072, 1e-3  # Water's, in N/m and Pa·s.
_LIFETIME = 1.0  # In seconds, in a swarm that has none.
_SPREAD = 0.35  # The deviation of the logarithm of the radius.


class WhitewaterKind(IntEnum):
    """The values of the attribute "kind"."""

    SPRAY = 0
    FOAM = 1
    BUBBLE = 2
    MIST = 3


def tension_of(liquid: Liquid) -> float:
    """Return a liquid's surface tension over its density, in m³/s². A solver leaves out what it cannot resolve."""
    return max(liquid.surface_tension, _TENSION) / liquid.density


def viscosity_of(liquid: Liquid) -> np.ndarray:
    """Return its kinematic viscosity, in m²/s, at each particle. None is thinner than water."""
    return np.broadcast_to(np.maximum(liquid.viscosities, _VISCOSITY) / liquid.density, len(liquid.particles))


def lifetime_of(swarm: Swarm) -> float:
    """Return the mean seconds for which a swarm's foam lasts."""
    return swarm.lifetime if np.isfinite(swarm.lifetime) else _LIFETIME


def add_columns(swarm: Swarm) -> None:
    """Give a swarm whitewater's columns, so that its first frames have them too."""
    count = len(swarm.particles)
    blanks = {"kind": np.zeros(count, np.int32), HOST: np.zeros(count, np.int32), OFFSET: np.zeros((count, 3))}
    for name, blank in (blanks | {RADIUS: np.zeros(count)}).items():
        if name not in swarm.particles:
            swarm.particles[name] = blank


def whole_frame(clock: Clock) -> Clock | None:
    """Return a clock for all of a frame, on its last step. A replayed liquid is known only at the frame's end."""
    since = clock.memory.setdefault("since", clock.time)
    if not clock.ends_frame:
        return None
    del clock.memory["since"]
    return replace(clock, time=since, dt=clock.time + clock.dt - since)


def moved_clear(world: World, clock: Clock, starts: np.ndarray, ends: np.ndarray, margin: float) -> np.ndarray:
    """Return how far points get from `starts` toward `ends`, among the solids as they are when the step ends."""
    if not len(starts) or not (colliders := world.colliders()).members:
        return ends
    position, target = Buffer(np.array(starts, np.float32)), Buffer(np.array(ends, np.float32))
    sweep(colliders.view(clock.time + clock.dt, 0.0), position, target, Buffer.zeros(starts.shape), margin)
    return position.read()


def add_points(
    swarm: Swarm, clock: Clock, position: np.ndarray, velocity: np.ndarray, kind: np.ndarray | int,
    radius: np.ndarray | float, lifetime: float,
) -> None:  # fmt: skip
    """Add points as they are when the step ends. They vary about a `radius`, by area, and about a `lifetime`."""
    count, random = len(position), clock.random
    columns = {
        "velocity": velocity,
        "kind": np.broadcast_to(kind, count).astype(np.int32),
        "lifetime": lifetime * random.gamma(3.0, 1 / 3, count),
        RADIUS: radius * np.exp(_SPREAD * random.standard_normal(count).clip(-3, 3) - _SPREAD**2),
        BORN: clock.time + clock.dt,
    }
    swarm.add("emitted", position, columns)
