"""The samples of a solid's surface, through which operators read and change its marks."""

import functools
import math
from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from vitriol.core.compute.kernels import Buffer, Ints, in_runs_of, kernel, qd
from vitriol.core.errors import VitriolError
from vitriol.core.field import Field
from vitriol.core.maths import cube_corner, smoothstep
from vitriol.core.tiles import TILE, TILE_VALUES, Slot, TilesView, find_tile, offset, within
from vitriol.geometry.solids.marks import Marks
from vitriol.geometry.solids.solid import Solid
from vitriol.sim.clock import Clock
from vitriol.sim.world import World

_RAMP_SECONDS = 0.2  # In which a flame grows, and dies.


@dataclass(frozen=True, eq=False)
class MarkedSurface:
    """Some `samples` of a solid's `field`, each of which stands for a cell's area of its surface.

    cells: the cell of the marks that each is in.
    """

    solid: Solid
    marks: Marks
    field: Field
    samples: np.ndarray
    cells: np.ndarray

    @classmethod
    def of(cls, solid: Solid, marks: Marks) -> "MarkedSurface":
        """Return the whole of a solid's surface."""
        samples = solid.surface_samples()
        return cls(solid, marks, solid.field, samples, _cells_of(solid, marks, samples)[0])

    @classmethod
    def covered(cls, world: World, solid: str, marks: str) -> "MarkedSurface":
        """Return the whole of a solid's surface, and give the marks any cells that they lack for it."""
        body, maps = world.solid(solid), world.marks(marks)
        if maps.cell < body.cell * (1 - 1e-6):
            raise VitriolError(f"The cell of '{marks}' is finer than its solid's; make it {body.cell:g} or more.")
        if not len(maps.tiles):
            maps.origin = body.field.origin
        samples = body.surface_samples()
        cells, lacking = _cells_of(body, maps, samples)
        if lacking.any():
            maps.cover(body.at_rest(body.field.positions(samples[lacking])))
            cells = _cells_of(body, maps, samples)[0]
        return cls(body, maps, body.field, samples, cells)

    def only(self, chosen: np.ndarray) -> "MarkedSurface":
        return replace(self, samples=self.samples[chosen], cells=self.cells[chosen])

    @functools.cached_property
    def points(self) -> np.ndarray:
        """Where they lie in the field."""
        return self.field.positions(self.samples)

    @functools.cached_property
    def rest(self) -> np.ndarray:
        return self.solid.at_rest(self.points)

    @functools.cached_property
    def shell(self) -> np.ndarray:
        """Its cells, once each."""
        is_held = np.zeros(self.cells.max(initial=0) + 1, bool)
        is_held[self.cells] = True
        return np.flatnonzero(is_held)

    def as_given(self, cells: np.ndarray) -> np.ndarray:
        """Return the middles of some cells of its `shell`, on the solid's shapes as they were given."""
        if self.solid.skin is None:
            return self.marks.centres(cells)
        one = np.unique(self.cells, return_index=True)[1][np.searchsorted(self.shell, cells)]
        return self.marks.centres(cells) + (self.solid.as_given(self.points[one]) - self.rest[one])

    def deepest(self) -> np.ndarray:
        """Return a grid with how far under the top of their own layer each cell's points lie at most, in metres."""
        solid, pieces, coords = self.solid, self.solid.pieces, self.field.tiles.coords
        own, steps = pieces.of_tiles(coords), np.round(pieces.shifts / (TILE * solid.cell)).astype(int)
        slots = solid.original.tiles.find(coords - steps[own] + steps[pieces.roots[own]]).astype(np.int64)
        first = slots[(self.samples >> 9) - Slot.FIRST] * TILE_VALUES + (self.samples & 511)
        depths = self.field.buffer.read()[self.samples] - solid.original.buffer.read()[first]
        eaten, deepest = self.only(chosen := np.flatnonzero(depths > 0)), np.zeros_like(self.marks.grids["char"])
        matter = solid.matter
        np.maximum.at(deepest, eaten.cells, matter.depths(eaten.points) if matter.is_layered else depths[chosen])
        return deepest

    def lifted(self, height: float) -> np.ndarray:
        """Return the points of the field that are `height` metres over the surface there."""
        distance, outward = self.solid.field.sample_with_gradient(self.points)
        return self.points + (height - distance)[:, None] * outward

    def outside(self, world: World, height: float, time: float) -> np.ndarray:
        """Return where those are at `time` seconds, in metres from the world's origin."""
        return (self.solid.in_world(self.lifted(height), time) - world.origin).astype(np.float32)

    def fuel(self, given: Mapping[str, float]) -> np.ndarray:
        """Return each point's fuel, where wood is 1: as it is `given` by asset, or else its substance's."""
        matter = self.solid.matter
        return matter.on_surface(matter.figures("fuel", 1.0, given, "Kindle's fuel"), self.points)


def _cells_of(solid: Solid, marks: Marks, samples: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return `Marks.cells_of` some samples at rest, and flags for those round which it lacks any cells."""
    coords = solid.field.tiles.coords
    # Many samples lie half way between two cells, so each axis is rounded here, as `Marks` would.
    along = solid.field.origin[:, None] + (coords[..., None] * TILE + np.arange(TILE)) * solid.cell
    along -= solid.pieces.shifts[solid.pieces.of_tiles(coords)][..., None]
    rounded = Buffer.of(np.round((along - marks.origin[:, None]) / marks.cell), np.int32)
    cells, lacking = Buffer.empty(len(samples), np.int32), Buffer.empty(len(samples), np.int32)
    _find_cells(marks.tiles.view, Buffer.of(samples, np.int32).constant, len(samples), rounded.constant, cells, lacking)
    return cells.read().astype(np.intp), lacking.read() > 0


def time_of(world: World, clock: Clock, element: str, solid: Solid) -> float:
    """Return the time at which a solid meets a liquid or a gas as that is now: a step on, once its solver has run."""
    return clock.time + clock.dt if element in clock.moved and element not in world.borrowed else solid.time


def flame_strength(lit: np.ndarray, lasts: float, clock: Clock) -> np.ndarray:
    """Return how fully places burn, from 0 to 1, given when they were lit. It is a step's mean, by Simpson's rule."""
    ages = (time - lit for time in (clock.time, clock.middle, clock.time + clock.dt))
    first, middle, last = (smoothstep(age / _RAMP_SECONDS) * smoothstep((lasts - age) / _RAMP_SECONDS) for age in ages)
    return (first + 4 * middle + last) / 6


def once_in(interval: float, clock: Clock) -> Clock | None:
    """Return a clock for all the time since an operator last acted, if this step reaches a multiple of `interval`."""
    if not interval:
        return clock
    since, now = clock.memory.setdefault("since", clock.time), clock.time + clock.dt
    if math.floor(now / interval + 1e-6) == math.floor(since / interval + 1e-6):
        return None
    clock.memory["since"] = now
    return replace(clock, time=since, dt=now - since)


@kernel
def _find_cells(tiles: TilesView, samples: Ints, count: int, rounded: Ints, cells: Ints, lacking: Ints) -> None:
    in_runs_of(1024)
    for n in range(count):
        first, local = ((samples[n] >> 9) - 2) * 24, within(samples[n])
        cell = qd.Vector([rounded[first + 8 * axis + local[axis]] for axis in qd.static(range(3))])
        slot, toward, least = find_tile(tiles, cell >> 3), (cell >> 1 & 2) - 1, 2
        for corner in range(8):
            step = toward * cube_corner(corner)
            least = qd.min(least, tiles.neighbours[slot * 27 + 13 + 9 * step[0] + 3 * step[1] + step[2]])
        cells[n], lacking[n] = slot * 512 + offset(cell), 2 - least
