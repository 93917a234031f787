"""A viscous liquid spreading on a floor, against the similarity solutions of Huppert (1982)."""

import numpy as np

import vitriol as vt
from validation.results import GRAVITY, Curve, Figure, Plot, Result, watch

SIZE, DENSITY, VISCOSITY = 0.1, 1000, 20
MOBILITY = GRAVITY * DENSITY / (3 * VISCOSITY)
_FRONT = 0.995  # The share of the liquid behind the front. In the exact profiles that is within 1.3% of the tip.


def spread(
    cells: int, shape: vt.Shape, axes: list[int], times: np.ndarray, **sides: vt.Walls
) -> tuple[np.ndarray, float]:
    """Return the front's distance along some axes at each time, in metres, and the liquid's volume."""
    goo = vt.Liquid(SIZE / cells, DENSITY, VISCOSITY)
    world = vt.World(goo=goo, floor=vt.Walls.floor(), **sides)
    simulation = vt.Simulation(world, [vt.Fill("goo", shape), vt.Gravity("goo"), vt.Flip("goo", slip=tuple(sides))])
    front = watch(
        simulation, times, lambda: np.quantile(np.linalg.norm(goo.particles.world_positions[:, axes], axis=1), _FRONT)
    )
    return front, goo.volume


def round_puddle(cells: int, times: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return our radius and Huppert's, from a cylinder with `cells` to its radius."""
    front, volume = spread(cells, vt.Cylinder((0, 0, 0), (0, SIZE, 0), SIZE), [0, 2], times)
    return front, 0.89391 * (MOBILITY * volume**3 * times) ** (1 / 8)


def planar_puddle(cells: int, times: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return our front and Huppert's, from a square of `cells` at the end of a channel with slippery sides."""
    depth = 4 * SIZE / cells
    sides = vt.Walls((0, -9, 0), (9, 9, depth))
    front, volume = spread(cells, vt.Box((0, 0, 0), (SIZE, SIZE, depth)), [0], times, sides=sides)
    return front, 1.41124 * (MOBILITY * (volume / depth) ** 3 * times) ** (1 / 5)


def puddle(cells: int, until: float = 4) -> Result:
    """Compare both fronts from one second on, since the law holds once inertia and the first shape are forgotten."""
    times = np.arange(1, round(24 * until) + 1) / 24
    late, figures, plots = times >= 1, [], []
    for name, scene in (("round", round_puddle), ("planar", planar_puddle)):
        ours, exact = scene(cells, times)
        figures.append(Figure.worst_error(f"Viscous puddle: {name} front", ours[late], exact[late], 0.05))
        law = Curve("Huppert", times, exact)
        plots.append(Plot(name.capitalize(), "Seconds", "Front, m", [Curve("", times, ours)], law, 0.05))
    return Result(figures, plots)
