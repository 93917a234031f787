"""A particle system, with no pressure between particles: embers, spray, sand."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from vitriol.core.errors import check_positive, check_range
from vitriol.core.particles import BORN, LONG_AGO, Particles
from vitriol.core.record import record
from vitriol.core.selection import Selection
from vitriol.sim.particles.element import ParticleElement

LAST_VELOCITY = "_blown"
"""The column of each particle's velocity as `Blow` last left it."""


@record("swarm")
class Swarm(ParticleElement):
    """A plain particle system (POP), which `Fly` moves. Its `particles` have an "age" and a "lifetime", in seconds.

    radius: of a particle, in metres, for drawing and for collisions.
    cell: the finest detail of its motion, in metres. There is no grid, but a step crosses at most the simulation's
        `cfl` cells, and `Emit` and `Fill` put eight particles in each.
    lifetime: for particles whose source gives them none.
    """

    def __init__(self, radius: float = 0.003, cell: float = 0.1, lifetime: float = math.inf) -> None:
        check_positive("A swarm's radius", radius)
        check_positive("A swarm's cell", cell)
        check_range("A swarm's lifetime", lifetime, 1e-9)
        self.cell, self.lifetime = float(cell), float(lifetime)
        self.particles = Particles(radius=radius)
        self.particles["age"] = self.particles["lifetime"] = self.particles[BORN] = 0.0
        self.ledger = {"emitted": 0, "expired": 0, "drained": 0}

    def add(self, entry: str, positions: np.ndarray, columns: Mapping[str, Any]) -> None:
        """Add particles at positions relative to the origin, and count them in the ledger under `entry`."""
        # Renderers choke on an infinite primvar.
        given = {"lifetime": np.float32(min(self.lifetime, 1e30)), BORN: LONG_AGO, **columns}
        if LAST_VELOCITY in self.particles:
            given[LAST_VELOCITY] = given.get("velocity", 0.0)
        self.particles.add(positions, **given)
        self.ledger[entry] = self.ledger.get(entry, 0) + len(positions)

    def drain(self, drained: np.ndarray | Selection, entry: str = "drained") -> None:
        """Remove the particles that a boolean array marks, and count them under `entry`."""
        chosen = Selection.flagged(drained)
        self.ledger[entry] = self.ledger.get(entry, 0) + len(chosen)
        self.particles.remove(chosen)

    def ledger_row(self) -> dict[str, float]:
        return {**self.ledger, "present": len(self.particles)}

    def usual_solver(self) -> str:
        return "Fly"

    def estimate(self, estimator: Any) -> None:
        estimator.add_particles(self, self.lifetime)
