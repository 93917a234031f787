"""A weightless drop of water that oscillates, against Rayleigh's period for its second mode."""

import numpy as np

import vitriol as vt
from validation.results import Curve, Figure, Plot, Result, watch

RADIUS, DENSITY, TENSION = 0.008, 1000, 0.072


def drop(cells: int) -> Result:
    """Time one whole swing of a stretched drop with `cells` to its radius, from when it is first round."""
    ball, water = vt.Sphere((0, 0, 0), RADIUS).mesh(), vt.Liquid(RADIUS / cells, DENSITY, surface_tension=TENSION)
    stretched = vt.Mesh(ball.points * [0.95, 1.108, 0.95], ball.faces)
    simulation = vt.Simulation(vt.World(water=water), [vt.Fill("water", stretched), vt.Flip("water")])

    def stretch() -> float:
        x, y, z = water.particles["position"].var(0)
        return np.log(2 * y / (x + z)) / 2

    times = np.arange(1, 71) / 256
    shapes = watch(simulation, times, stretch)
    crossed = np.flatnonzero(np.diff(np.sign(shapes)))
    round_at = times[crossed] + shapes[crossed] / (shapes[crossed] - shapes[crossed + 1]) / 256
    period = round_at[2] - round_at[0] if len(round_at) > 2 else np.inf
    exact = 2 * np.pi * np.sqrt(DENSITY * water.volume * 3 / (4 * np.pi) / (8 * TENSION))
    law = Curve("Rayleigh", times, shapes[0] * np.cos(2 * np.pi * times / exact))
    return Result(
        [Figure.worst_error("Drop: period", period, exact, 0.05)],
        [Plot("Oscillating drop", "Seconds", "log(height / width)", [Curve("", times, shapes)], law)],
    )
