"""The particle columns by which operators ask the viscosity solve for a velocity."""

import numpy as np

from vitriol.sim.liquids.liquid import Liquid
from vitriol.sim.world import World

FIRMEST = 0.97
"""The greatest grip. Only what `Wake` holds is firmer."""
GUIDES = ("_held", "_grip", "_steady", "_drag")  # Those of `Wake`, `guide` (with "_goal"), `Steady` and `Stray`.


def is_thick(liquid: Liquid) -> bool:
    """Say whether a liquid needs the viscosity solve."""
    return liquid.viscosity > 0 or any(name in liquid.particles for name in ("viscosity", *GUIDES))


def guide(world: World, liquid: str, grip: np.ndarray | float, goal: np.ndarray | float) -> None:
    """Draw particles toward the velocities `goal` in this step, where no earlier guide has a firmer `grip`."""
    particles = world.liquid(liquid).particles
    if world.first_in_step((guide, liquid)):
        particles["_grip"], particles["_goal"] = 0.0, np.zeros((len(particles), 3))
    firmer = grip > particles["_grip"]
    np.copyto(particles["_grip"], grip, where=firmer)
    np.copyto(particles["_goal"], goal, where=firmer[:, None])
