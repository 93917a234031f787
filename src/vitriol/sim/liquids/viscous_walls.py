"""Finding where a viscous liquid touches colliders, and looking those up for the viscosity solve."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from vitriol.core.compute.kernels import Buffer, Floats, Ints, IVecs, Vecs, in_runs_of, kernel, qd
from vitriol.core.selection import Selection
from vitriol.geometry.colliders.colliders import Colliders, SdfQuery
from vitriol.geometry.colliders.probing import query_within
from vitriol.numerics.boundary import Cut
from vitriol.numerics.liquid.sorted_particles import mark_reached
from vitriol.numerics.liquid.wet_cells import WetCells
from vitriol.numerics.reductions import extremes
from vitriol.numerics.viscosity import walls
from vitriol.numerics.viscosity.films import film_friction
from vitriol.numerics.viscosity.stress import SlipColumn
from vitriol.sim.liquids.phase import Phase

if TYPE_CHECKING:
    from vitriol.sim.liquids.step import LiquidStep

_TOUCHING_CELLS = 0.6  # Liquid feels a wall once a particle is this near, and not as soon as its stencil reaches it.
_REACH_CELLS = 1.4
_SLIP_STIFFNESS = 30.0


class WallCells:
    """The wet cells that are beside a place where liquid touches some colliders.

    is_cut: whether a thin wall parts any of them from a neighbour.
    """

    def __init__(self, step: "LiquidStep", phases: Sequence[Phase], cells: WetCells, colliders: Colliders) -> None:
        self.cells, self.colliders, self.cell, self._clock = cells, colliders, step.cell, step.clock
        self._listed = listed = self._touched(step, phases) if colliders.members else Buffer.empty(0, np.int32)
        count, place, points = len(listed), Buffer.zeros(cells.count, np.int32), Buffer.empty((4 * len(listed), 3))
        _place_points(listed.constant, count, cells.coords.constant, self.cell, place, points)
        self._found, self._cuts, self.is_cut = self._query(points), Buffer.empty(count), False
        self._view = walls.WallsView(*(each.constant for each in (listed, place, *self._found)), count, self.cell)  # type: ignore[call-arg]
        if count and colliders.solids:
            walls.find_cuts(self._view, cells.beside.constant, self._cuts)
            self.is_cut = extremes(self._cuts)[1] > 0

    @property
    def listed(self) -> np.ndarray:
        """Their numbers among the wet cells."""
        return self._listed.read()

    @property
    def normals(self) -> np.ndarray:
        """The normal of the nearest wall to each one's centre."""
        return self._found[1].read().reshape(-1, 4, 3)[:, 3]

    @property
    def cut(self) -> np.ndarray:
        """The numbers of those that a thin wall parts from a neighbour, if it `is_cut`."""
        return self.listed[self._cuts.read() > 0]

    def nearest(self, points: np.ndarray) -> SdfQuery:
        """Look up (n, 3) points, in metres."""
        distance, normal, velocity = (each.read() for each in self._query(Buffer(points)))
        return SdfQuery(distance, normal.reshape(-1, 3), velocity.reshape(-1, 3))

    def no_slip_terms(self, free_slip: "WallCells", fill: Buffer, stiffness: Buffer) -> tuple[Buffer, Buffer, Buffer]:
        """Return the `gap`, `wall` and `friction` of `ViscousFaces`."""
        cells, gap, wall = self.cells, Buffer.empty(len(fill)), Buffer.empty(len(fill))
        walls.measure_gaps(self._view, cells.count, gap, wall)
        if not self._view.count:
            return gap, wall, Buffer.zeros(len(fill))
        if free_slip._view.count:
            whole, fill = fill, Buffer.empty(len(fill))
            walls.fill_of_open_space(free_slip._view, cells.count, whole.constant, fill)
        friction = film_friction(cells, self._view, gap, fill, stiffness)
        if self.is_cut:
            walls.add_thin_wall_drag(self._view, self._cuts.constant, gap.constant, stiffness.constant, friction)
        return gap, wall, friction

    def unlink(self) -> None:
        """Disconnect the wet cells that a thin wall parts."""
        if self.is_cut:
            walls.unlink(self._listed.constant, self._view.count, self._cuts.constant, self.cells.beside)

    def slip_rows(self, mass: Buffer, stiffness: Buffer) -> Buffer | None:
        """Return the `slip` of `ViscousFaces`."""
        if not self._view.count:
            return None
        rows, beside = Buffer.zeros(self.cells.count * SlipColumn.STRIDE), self.cells.beside.constant
        walls.fill_slip_rows(self._view, beside, mass.constant, stiffness.constant, _SLIP_STIFFNESS, rows)
        return rows

    def _query(self, points: Buffer) -> tuple[Buffer, Buffer, Buffer]:
        return query_within(self.colliders, points, _REACH_CELLS * self.cell, self._clock.time, self._clock.dt)

    def _touched(self, step: "LiquidStep", phases: Sequence[Phase]) -> Buffer:
        cells, within = self.cells, _TOUCHING_CELLS * self.cell
        marks, reached = Buffer.zeros(cells.size), Buffer.empty(cells.count)
        for phase in phases:
            near = Selection.over(step.nearness(phase), -within) if self.colliders.solids else None
            points = phase.position if near is None else near.gather(phase.position)
            distance = self.colliders.distance_buffer(points, step.clock.time, step.clock.dt)
            chosen = None if near is None else near.order
            mark_reached(phase.bins, self.cell, phase.position, chosen, distance, within, marks)
        _reach(
            *(each.constant for each in (cells.storage, cells.beside, marks, step.boundary.cut)), cells.count, reached
        )
        return Selection.over(reached).order


@kernel
def _reach(storage: Ints, beside: Ints, marks: Floats, cut: Ints, count: int, reached: Floats) -> None:
    in_runs_of(2048)
    for i in range(count):
        total = 0.0
        if storage[i] > 0 and (cut[storage[i]] & Cut.NEAR) != 0:
            total = marks[storage[i]]
            for side in range(6):
                other = storage[beside[i * 6 + side]]
                total += qd.select(other > 0, marks[other], 0.0)
        reached[i] = total


@kernel
def _place_points(listed: Ints, count: int, coords: IVecs, cell: float, place: Ints, points: Vecs) -> None:
    in_runs_of(2048)
    for k in range(count):
        place[listed[k]] = k + 1
        for n in qd.static(range(4)):
            points[k * 4 + n] = (coords[listed[k]] + qd.select(qd.Vector([0, 1, 2]) == n, 0.0, 0.5)) * cell
