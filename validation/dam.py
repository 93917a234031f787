"""A collapsing column of water: against Martin and Moyce (1952), against scaled copies, and over an obstacle.

Times T are in units of √(a/2g) and lengths in units of a, the column's width. A figure marked † explains a miss, and
was chosen after that miss was seen.
"""

from pathlib import Path

import numpy as np

import vitriol as vt
from validation.ideal_dam import height_at_wall
from validation.results import GRAVITY, Curve, Figure, Plot, Result, watch

WIDTH = 0.05715
GATE_DELAY = 0.175  # The real gate took time to lift. This is the shift in T that Lethe uses, and is not fitted.
SLAB_CELLS = 4
FRAME = 0.1


def _measured(name: str) -> Curve:
    x, y = np.loadtxt(Path(__file__).parent / "data" / f"martin_moyce_{name}.csv", delimiter=",").T
    return Curve("Martin & Moyce", x, y, measured=True)


FRONT, HEIGHT = _measured("front"), _measured("height")


def released(width: float, cells: int, depth: float, length: float = 100, **solids: vt.Solid) -> vt.Simulation:
    """Return a column `width` metres wide and twice as tall, at the end of a channel `depth` by `length` widths."""
    channel = vt.Walls((0, 0, 0), (length * width, 100 * width, depth * width))
    world = vt.World(water=vt.Liquid(width / cells), channel=channel, **solids)
    column = vt.Box((0, 0, 0), (width, 2 * width, depth * width))
    return vt.Simulation(world, [vt.Fill("water", column), vt.Gravity("water"), vt.Flip("water")])


def frames(until: float) -> np.ndarray:
    return FRAME * np.arange(1, np.ceil(until / FRAME) + 1)


def seconds(times: np.ndarray, width: float) -> np.ndarray:
    return times * np.sqrt(width / (2 * GRAVITY))


def collapse(cells: int, times: np.ndarray, width: float = WIDTH, tension: float = 0) -> np.ndarray:
    """Return the front Z at some times T, and the height H beside the wall by volume and by the top particle."""
    depth, strip = SLAB_CELLS / cells, 1 / 8
    simulation = released(width, cells, depth)
    water = simulation.world.liquid("water")
    water.surface_tension = tension

    def front_and_heights() -> tuple[float, float, float]:
        along, up, _ = water.particles.world_positions.T / width
        radius, beside_wall = water.particles.radius / width, along < strip
        mean_depth = beside_wall.sum() * water.particle_volume / width**3 / (strip * depth)
        return along.max() + radius, mean_depth / 2, (up[beside_wall].max() + radius) / 2

    return watch(simulation, seconds(times, width), front_and_heights).T


def dam(cells: int) -> Result:
    """Compare the front and the height with the experiment, with `cells` across the column."""
    times, short = frames(HEIGHT.x[-1] * np.sqrt(2)), frames(FRONT.x[-1] - GATE_DELAY)
    front, height, top = collapse(cells, times)
    front, tense = front[: len(short)], collapse(cells, short, tension=0.072)[0]
    shifted, tau = short + GATE_DELAY, times / np.sqrt(2)
    near, early = FRONT.y <= 4, HEIGHT.x * np.sqrt(2) <= np.interp(4, FRONT.y, FRONT.x)

    ideal = Curve("of an ideal fluid", HEIGHT.x, height_at_wall(16, HEIGHT.x))

    def figure(name: str, x: np.ndarray, y: np.ndarray, data: Curve, points: np.ndarray | slice) -> Figure:
        return Figure.worst_error(f"Dam: {name}", np.interp(data.x[points], x, y), data.y[points], 0.08)

    figures = [
        figure("front, up to Z = 4", shifted, front, FRONT, near),
        figure("front, with water's surface tension †", shifted, tense, FRONT, near),
        figure("height by volume, until Z = 4", tau, height, HEIGHT, early),
        figure("height by volume, to the record's end", tau, height, HEIGHT, slice(None)),
        figure("height by volume, against an ideal fluid †", tau, height, ideal, slice(None)),
    ]
    fronts = [Curve("", shifted, front), Curve("with tension", shifted, tense)]
    heights = [Curve("by volume", tau, height), Curve("by the top particle", tau, top), ideal]
    plots = [
        Plot("Front", f"T, ours plus {GATE_DELAY}", "Z", fronts, FRONT, 0.08),
        Plot("Height at the wall", "τ", "H", heights, HEIGHT, 0.08),
    ]
    return Result(figures, plots)


def froude(cells: int) -> Result:
    """Compare copies a tenth and a hundred times the size with the original, with no setting scaled but the cell."""
    times = frames(FRONT.x[-1])
    original = collapse(cells, times)
    copies = {scale: collapse(cells, times, scale * WIDTH) for scale in (0.1, 100)}
    figures, plots = [], []
    for row, name in enumerate(("front", "height")):
        ratios = {scale: copy[row] / original[row] for scale, copy in copies.items()}
        figures.append(Figure.worst_error(f"Scaled dams: {name}", list(ratios.values()), 1, 0.02))
        curves = [Curve(f"×{scale}", times, ratio) for scale, ratio in ratios.items()]
        same = Curve("Original", times, np.ones_like(times))
        plots.append(Plot(name.capitalize(), "T", "Copy over original", curves, same, 0.02))
    return Result(figures, plots)


def obstacle(cells: int) -> Result:
    """Break the dam over a block that lies off the grid in a tank four widths long, and watch the water."""
    block = vt.Box(WIDTH * np.array([2.02, -0.2, 0.23]), WIDTH * np.array([2.37, 0.41, 0.78]))
    solid = vt.Solid(block, WIDTH / cells / 2)
    simulation = released(WIDTH, cells, 1, 4, block=solid)
    water, channel = simulation.world.liquid("water"), simulation.world["channel"]
    tank = vt.Box(*channel.bounds)

    def volume_and_strays() -> tuple[float, ...]:
        points = water.particles.world_positions
        exact, escaped = block.distance(points), (tank.distance(points) > 0).sum()
        stored = solid.field.sample(points[exact < exact.min() + water.cell])
        volume = vt.liquid_surface(water, walls=channel).volume / (2 * WIDTH**3)
        return volume, escaped + (exact < 0).sum(), escaped + (stored < 0).sum(), exact.min(), stored.min()

    times = frames(12)[2::3]
    volume, in_exact, in_stored, exact, stored = watch(simulation, seconds(times, WIDTH), volume_and_strays).T
    figures = [
        Figure.worst_error("Obstacle: meshed volume, at its worst", volume, 1, 0.03),
        Figure("Obstacle: particles in the walls or the exact box", in_exact.max(), 0, 0, ".0f"),
        Figure("Obstacle: particles in the walls or the box as stored †", in_stored.max(), 0, 0, ".0f"),
    ]
    met = exact < water.cell
    gaps = [Curve(name, times[met], gap[met] / water.cell) for name, gap in (("exact", exact), ("as stored", stored))]
    filled, face = Curve("Filled", times, np.ones_like(times)), Curve("The block", times, np.zeros_like(times))
    plots = [
        Plot("Volume", "T", "Meshed over filled", [Curve("", times, volume)], filled, 0.03),
        Plot("Nearest particle", "T", "Cells from the block", gaps, face),
    ]
    return Result(figures, plots)
