"""The viscosity solve's boundary conditions: no-slip walls, free-slip ones, and walls thinner than a cell."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from vitriol.core.compute.kernels import Buffer
from vitriol.core.selection import Selection
from vitriol.geometry.colliders.colliders import Colliders, SdfQuery
from vitriol.geometry.colliders.probing import query_within
from vitriol.numerics.boundary import Boundary, Cut
from vitriol.numerics.liquid.sorted_particles import mark_reached
from vitriol.numerics.liquid.wet_cells import WetCells
from vitriol.numerics.viscosity.films import film_friction
from vitriol.numerics.viscosity.stress import IN_WALL, SlipColumn, stencil_fraction
from vitriol.sim.clock import Clock
from vitriol.sim.liquids.phase import Phase

if TYPE_CHECKING:
    from vitriol.sim.liquids.step import LiquidStep

_TOUCHING_CELLS = 0.6  # Liquid feels a wall once a particle is this near, and not as soon as its stencil reaches it.
_REACH_CELLS = 1.4
_SLIP_STIFFNESS = 30.0
_FACES = -0.5 * np.eye(3)


@dataclass(frozen=True)
class WallCells:
    """The wet cells, by number, that are beside a place where liquid touches some colliders."""

    cells: WetCells
    listed: np.ndarray
    colliders: Colliders
    cell: float
    clock: Clock

    @classmethod
    def touching(
        cls, step: "LiquidStep", phases: Sequence[Phase], cells: WetCells, colliders: Colliders
    ) -> "WallCells":
        reached, cell, clock = np.zeros(cells.count, bool), step.cell, step.clock
        if colliders.members:
            marks, within = Buffer.zeros(cells.size), _TOUCHING_CELLS * cell
            for phase in phases:
                near = Selection.over(step.nearness(phase), -within) if colliders.solids else None
                points = phase.position if near is None else near.gather(phase.position)
                touching = np.flatnonzero(colliders.distance(points, clock.time, clock.dt) < within).astype(np.int32)
                chosen = touching if near is None else near.indices[touching]
                mark_reached(phase.bins, cell, phase.position, Buffer(chosen), marks)
            reached = cells.gather(marks) > 0
            reached[cells.neighbours[reached]] = True
            reached &= cells.gather(step.boundary.cut) & Cut.NEAR != 0
        return cls(cells, np.flatnonzero(reached), colliders, cell, clock)

    def nearest(self, points: np.ndarray) -> SdfQuery:
        """Look up (n, 3) points, in metres."""
        return query_within(self.colliders, points, _REACH_CELLS * self.cell, self.clock.time, self.clock.dt)

    def query(self, offsets: np.ndarray) -> SdfQuery:
        """Look up points at some offsets from each one's centre. Results are by cell and point, in cells."""
        points = ((self.cells.coords[self.listed][:, None] + 0.5 + offsets) * self.cell).astype(np.float32)
        if not len(points):
            return SdfQuery(points[..., 0], points, points)
        found = self.nearest(points.reshape(-1, 3))
        distance = found.distance.reshape(points.shape[:2]) / np.float32(self.cell)
        return SdfQuery(distance, found.normal.reshape(points.shape), found.velocity.reshape(points.shape))

    @functools.cached_property
    def centres(self) -> SdfQuery:
        """The nearest wall to each one's centre, with distances in cells."""
        found = self.query(np.zeros((1, 3)))
        return SdfQuery(found.distance[:, 0], found.normal[:, 0], found.velocity[:, 0])

    @functools.cached_property
    def cut(self) -> np.ndarray:
        """Which of each one's six neighbours have their centres on the other side of a wall, as (n, 6)."""
        cut = np.zeros((len(self.listed), 6), bool)
        if self.colliders.solids:
            number, distance, normal = np.full(self.cells.count, -1), self.centres.distance, self.centres.normal
            number[self.listed] = np.arange(len(self.listed))
            others = number[self.cells.neighbours[self.listed]]
            own, side = np.nonzero((others >= 0) & (distance[:, None] + distance[others] < 1))
            ours, theirs = normal[own], normal[others[own, side]]
            # Normals also oppose across a narrow channel, but there they face each other.
            apart = (theirs - ours)[np.arange(len(own)), side // 2] * (side % 2 * 2 - 1)
            cut[own, side] = (np.einsum("na,na->n", ours, theirs) < -0.3) & (apart > -0.2)
        return cut


def no_slip_terms(
    walls: WallCells, free_slip: WallCells, mass: np.ndarray, stiffness: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the `gap`, `wall` and `friction` of `ViscousFaces`."""
    cells, listed = walls.cells, walls.listed
    gap, wall = np.ones((cells.count, 3), np.float32), np.zeros((cells.count, 3), np.float32)
    found, normal = walls.query(_FACES), walls.centres.normal
    # A thin wall may pass between a cell's centre and one of its faces.
    is_across = np.einsum("nfa,na->nf", found.normal, normal) < -0.3
    gap[listed] = np.where(is_across, -np.abs(found.distance), found.distance)
    wall[listed] = np.einsum("naa->na", found.velocity)
    open_volume, sides = np.ones_like(mass), free_slip.query(_FACES).distance
    fraction = np.where(sides > 0, stencil_fraction(sides), 1 - stencil_fraction(-sides))
    open_volume[free_slip.listed] = fraction.clip(0.05)
    friction = film_friction(cells, listed, normal, gap, mass / open_volume)
    if walls.cut.any():
        # The drag that a face inside the wall would give, if the wall were thick enough to have one.
        across = walls.cut.reshape(-1, 3, 2).sum(2) * np.abs(normal)
        links = across.sum(1, keepdims=True) + across
        friction[listed] += links / (stencil_fraction(gap[listed]) * gap[listed].clip(IN_WALL))
    return gap, wall, friction * stiffness


def slip_rows(walls: WallCells, mass: np.ndarray, stiffness: np.ndarray) -> np.ndarray | None:
    """Return penalty rows that stop the cells on a wall from moving along its normal, and let them slide."""
    cells, listed = walls.cells, walls.listed
    if not len(listed):
        return None
    distance, normal, velocity = walls.centres.distance, walls.centres.normal, walls.centres.velocity
    masses, coefficient = (cells.six_faces(each, listed) for each in (mass, mass * stiffness))
    # Each component is read where its own axis comes nearest to the wall, from whichever faces are wet.
    toward = np.clip(-distance[:, None] * normal, -0.499, 0.499)[..., None]
    shares = (0.5 + toward * [-1, 1]) * (masses > 0)
    whole = (distance > -0.4) & (distance <= 0.6) & shares.any(2).all(1)
    shares /= np.maximum(shares.sum(2, keepdims=True), 1e-9)
    root = np.sqrt(_SLIP_STIFFNESS * coefficient.mean((1, 2)) * whole)[:, None]
    rows = np.zeros((cells.count, SlipColumn.STRIDE), np.float32)
    rows[listed, :6] = root * (shares * normal[..., None]).reshape(-1, 6)
    rows[listed, SlipColumn.TARGET] = root[:, 0] * (normal * velocity).sum(1)
    return rows


def divergence_rows(
    cells: WetCells, listed: np.ndarray, boundary: Boundary, divergence: np.ndarray, stiffness: np.ndarray
) -> np.ndarray:
    """Return `SlipColumn` rows that hold the divergence of some cut cells at `divergence`, each with a `stiffness`."""
    fraction = cells.six_faces(cells.gather(boundary.face_fraction), listed)
    solid = cells.six_faces(cells.gather(boundary.velocity), listed)
    rows, outward = np.zeros((len(listed), SlipColumn.STRIDE), np.float32), np.array([-1, 1], np.float32)
    rows[:, :6] = (fraction * outward).reshape(-1, 6)
    rows[:, SlipColumn.TARGET] = divergence - ((1 - fraction) * solid * outward).sum((1, 2))
    return np.sqrt(stiffness)[:, None] * rows
