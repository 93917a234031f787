"""A smoke ring in still air. An ideal fluid would keep all of its energy, so what is lost is the solver's own doing."""

import numpy as np
from scipy.special import ellipe, ellipk

import vitriol as vt
from validation.results import Curve, Figure, Plot, Result, watch

RADIUS, CORE, CIRCULATION = 0.1, 0.025, 0.5  # In metres and m²/s. Its vorticity is Gaussian across the core.
SPEED = CIRCULATION / (4 * np.pi * RADIUS) * (np.log(8 * RADIUS / CORE) - 0.558)  # Saffman (1970).
RADII = 10  # How far it would travel while it is watched.
TIMES = np.linspace(0, RADII, 21)[1:] * RADIUS / SPEED
_AXIS = np.array([0.2, 1.0, 0.1]) / np.linalg.norm([0.2, 1.0, 0.1])  # Along no axis of the grid.


def _potential(points: np.ndarray) -> np.ndarray:
    """Return the vector potential of the ring at (n, 3) points, as the sum of those of thin loops through its core."""
    height = points @ _AXIS
    across = points - np.outer(height, _AXIS)
    out = np.maximum(np.linalg.norm(across, axis=1), 1e-9)
    nodes, weights = np.polynomial.hermite.hermgauss(6)
    total = np.zeros(len(points))
    for radius, up, weight in zip(
        np.repeat(RADIUS + CORE * nodes, 6), np.tile(CORE * nodes, 6), np.outer(weights, weights).ravel(), strict=True
    ):
        m = 4 * out * radius / ((out + radius) ** 2 + (height - up) ** 2 + (0.4 * CORE) ** 2)
        total += weight / np.pi * np.sqrt(radius / (out * m)) * ((2 - m) * ellipk(m) - 2 * ellipe(m))
    return (CIRCULATION / (2 * np.pi) * total / out)[:, None] * np.cross(_AXIS, across)


def launched(cells: int, cfl: float = 2.0) -> vt.Simulation:
    """Return the ring, with `cells` along its radius, in the smoke that it carries."""
    gas = vt.Gas(RADIUS / cells, expansion=0)
    world, flow, instant = vt.World(gas=gas), vt.Flow("gas", padding=cells), vt.Clock(0, 1e-6)
    vt.Inject("gas", vt.Sphere((0, 0, 0), 1.5 * RADIUS), smoke=1e7)(world, instant)
    flow(world, instant)
    corners, steps = gas.air.samples() * gas.cell + gas.origin, gas.cell * np.eye(3)

    def on_edges(axis: int, shift: np.ndarray | float = 0.0) -> np.ndarray:
        return _potential(corners + steps[axis] / 2 + shift)[:, axis]

    for axis, faces in enumerate(gas.velocity.host.reshape(3, -1)):  # A discrete curl has no divergence.
        a, b = (axis + 1) % 3, (axis + 2) % 3
        faces[-len(corners) :] = (on_edges(b, steps[a]) - on_edges(b) - on_edges(a, steps[b]) + on_edges(a)) / gas.cell
    flow(world, instant)
    return vt.Simulation(world, [flow], cfl=cfl)


def energies(simulation: vt.Simulation, times: np.ndarray) -> np.ndarray:
    """Return the kinetic energy at each time, over that at the start."""
    gas = simulation.world.gas("gas")

    def energy() -> float:
        return float(np.square(gas.velocity.read()).sum(dtype=np.float64))

    start = energy()
    return watch(simulation, times, energy) / start


def ring(cells: int) -> Result:
    radii, kept = TIMES * SPEED / RADIUS, energies(launched(cells), TIMES)
    figure = Figure(f"Smoke ring: energy after {RADII} radii", float(kept[-1]), 0.65, 1.0, ".2f")
    ideal = Curve("Ideal fluid", radii, np.ones(len(radii)))
    return Result([figure], [Plot("Smoke ring", "Radii travelled", "Energy kept", [Curve("", radii, kept)], ideal)])
