"""Where fire may cross a solid's surface, and how fast."""

import numpy as np

from vitriol.core.compute.kernels import Buffer
from vitriol.geometry.meshing.octahedron_table import CORNERS
from vitriol.geometry.solids.marks import Marks
from vitriol.geometry.solids.matter import Matter
from vitriol.geometry.solids.solid import Solid
from vitriol.sim.clock import Clock
from vitriol.sim.solids.marked_surface import MarkedSurface
from vitriol.sim.world import World

FIREPROOF = -1.0
_FLUSH_CELLS = 0.25  # A firebreak that ends so near under the surface still parts it.


def spread_rates(world: World, clock: Clock, name: str, asked: MarkedSurface) -> tuple[np.ndarray, np.ndarray]:
    """Return the spread of each of the marks' cells, where wood is 1, or `FIREPROOF` for one that cannot burn at all.

    With it come flags for the cells at the edge of a break, which hold some surface that fire would cross.
    asked: the samples of the solid's surface that matter.
    """
    solid, marks = asked.solid, asked.marks
    matter = solid.matter
    by_row, rates = _rates_by_row(matter, marks), np.zeros(len(marks.grids["lit"]), np.float32)
    others = [each for each in world.rigid_names() if each != name and isinstance(world[each], Solid)]
    if not others and (by_row == by_row[0]).all():
        return rates + by_row[0], np.zeros(len(rates), bool)
    points, cells = asked.points, asked.cells
    distance, outward = solid.field.sample_with_gradient(points)
    surface, found = points - distance[:, None] * outward, np.full(len(points), by_row[0])
    if (by_row != by_row[0]).any():
        is_crossed = np.bincount(matter.assets, by_row > 0) > 0
        found = by_row[matter.bare(surface, np.where(is_crossed, 0, -_FLUSH_CELLS * solid.cell))]
    if others and len(points):
        now = Buffer((solid.in_world(surface, solid.time) - world.origin).astype(np.float32))
        found[world.colliders(others).distance(now, solid.time, clock.dt) < _FLUSH_CELLS * solid.cell] = FIREPROOF
    np.maximum.at(rates, cells, found)
    crossed = rates > 0
    # Fire steps across corners, so a thin break must take every cell that it touches.
    breaks, stopped = solid.at_rest(points[found <= 0]), found[found <= 0]
    for corner in CORNERS:
        np.minimum.at(rates, marks.cells_of(breaks + (corner - 0.5) * (1.02 * solid.cell)), stopped)
    return rates, crossed & (rates <= 0)


def _rates_by_row(matter: Matter, marks: Marks) -> np.ndarray:
    fuel = matter.figures("fuel", matter.erodibility() > 0, marks.fuel, "Kindle's fuel")
    return np.where(fuel > 0, matter.figures("spread", 1.0), np.float32(FIREPROOF))
