"""Still water, against the hydrostatic pressure."""

import numpy as np

import vitriol as vt
from validation.results import GRAVITY, Curve, Figure, Plot, Result, watch

DENSITY = 1000


def still_water(cells: int, level: float, width: float, apic: bool = False) -> vt.Simulation:
    """Return a square tank filled to `level` metres, with `cells` to a metre."""
    world = vt.World(water=vt.Liquid(1 / cells, DENSITY), tank=vt.Walls((0, 0, 0), (width, 1, width)))
    fill = vt.Fill("water", vt.Box((0, 0, 0), (width, level, width)))
    return vt.Simulation(world, [fill, vt.Gravity("water"), vt.Flip("water", apic=apic)])


def pressures(simulation: vt.Simulation, heights: np.ndarray) -> np.ndarray:
    """Return the pressure, in pascals, at some heights in the tank."""
    return vt.Flip("water").pressure(simulation.world).sample(np.array([(0.2, y, 0.3) for y in heights]))


def tank(cells: int) -> Result:
    """Compare the pressure after two seconds, in a tank whose far walls and surface cut through cells."""
    level = 0.5 + 0.5 / cells
    simulation, depths = still_water(cells, level, 0.47), np.linspace(0.05, 0.45, 9)
    ours = watch(simulation, np.arange(1, 49) / 24, lambda: pressures(simulation, level - depths))[-1]
    exact = DENSITY * GRAVITY * depths
    law = Curve("ρ g depth", depths, np.ones_like(depths))
    return Result(
        [Figure.worst_error("Still tank: pressure", ours, exact, 0.01, "+.3%")],
        [Plot("Still tank", "Depth, m", "Pressure over ρ g depth", [Curve("", depths, ours / exact)], law, 0.01)],
    )
