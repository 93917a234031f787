"""A step's granular liquids as one medium on the grid, and the stress that they keep from step to step."""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from vitriol.core.compute.kernels import Buffer
from vitriol.core.selection import Selection
from vitriol.core.tiles import TILE_VALUES, Slot
from vitriol.numerics.granular.extension import Extension
from vitriol.numerics.granular.solve import Medium
from vitriol.numerics.liquid.sdf import PARTICLES_PER_CELL, LiquidSdf, particle_sdf
from vitriol.numerics.liquid.wet_cells import WetCells, rows_near
from vitriol.numerics.regions import label_regions
from vitriol.numerics.splat import Splat
from vitriol.sim.liquids.blends import Blend
from vitriol.sim.liquids.phase import Phase
from vitriol.sim.liquids.solver import LastPressure

if TYPE_CHECKING:
    from vitriol.sim.liquids.step import LiquidStep

_PACKED_CELLS = 0.15  # A cell this far outside the surface is a third full, and bears stress.
_DENSE_CELLS = -0.4  # One of falling grains must be four fifths full, or a stream would clot.
_FEW_PACKED = 0.3  # Of the wet cells. It then pays to list only those near them, since loose grains need no grid.
_SOAKED_CELLS = 12  # How far into packed cells another liquid's buoyancy reaches.


class GranularCells:
    """The wet `cells` of a step's granular `phases`. Arrays on faces are (3, count).

    packed: the cells that they fill enough to bear stress, and `flooded` those where other liquids are instead.
    pascals: the solve's unit of stress.
    """

    packed: np.ndarray
    fixed: np.ndarray

    def __init__(self, step: "LiquidStep", sdf: LiquidSdf) -> None:
        self._step, self.pascals = step, step.density * step.cell / step.clock.kick
        self.phases = [phase for phase in step.phases if phase.liquid.is_granular]
        self.others = [phase for phase in step.phases if not phase.liquid.is_granular]
        first, *rest = (phase.grid.face_weight for phase in self.phases)
        weight = Buffer(sum((each.read() for each in rest), first.read())) if rest else first
        own = particle_sdf(step.tiles, Blend(self.phases).cell_weight, step.boundary) if self.others else sdf
        self._take(WetCells(step.tiles, weight), own.distance, sdf)
        if not any(phase.liquid.cohesions.any() for phase in self.phases):
            self.packed &= ~self._falling() | (self.cells.gather(own.distance) < _DENSE_CELLS)
            self.packed = self._supported()
        if self.others:
            outside = (self.cells.storage > 0) & ~self.packed & ~self.fixed.all(0)
            self._inward = Extension(self.cells.neighbours, outside, self.packed, _SOAKED_CELLS)
        elif self.packed.sum() < _FEW_PACKED * len(self.cells.wet):
            packed = self.cells.scatter(Buffer.zeros(self.cells.size), self.packed)
            self._take(WetCells(step.tiles, weight, rows_near(step.tiles, packed)), own.distance, sdf)
            self.packed = self.cells.gather(packed) > 0

    def _take(self, cells: WetCells, distance: Buffer, sdf: LiquidSdf) -> None:
        self.cells, is_wet = cells, cells.storage > 0
        self.packed = is_wet & (cells.gather(distance) < _PACKED_CELLS)
        self.fixed = is_wet & (self.on_faces(self._step.boundary.face_fraction) < 0.5)
        self.flooded = np.zeros_like(is_wet)
        if self.others:
            self.flooded = ~self.packed & is_wet & (cells.gather(sdf.distance) < 0)

    def on_faces(self, grid: Buffer) -> np.ndarray:
        return self.cells.gather(grid, by_axis=True)

    def patched(self, grid: Buffer, values: np.ndarray, chosen: np.ndarray) -> Buffer:
        """Return a copy of a grid of vectors, with other values on some faces."""
        return self.cells.scatter(Buffer(grid.read().copy()), np.where(chosen, values, self.on_faces(grid)).T)

    def soaked_in(self, values: np.ndarray) -> np.ndarray:
        """Return the flooded cells' values, carried on into the packed ones. What is nearer to the air gets zero."""
        return self._inward.fill(values * self.flooded)

    def medium(self, divergence: Buffer | None) -> Medium:
        step, cells = self._step, self.cells
        mass = self.on_faces(step.grid.face_weight if step.mixture is None else step.mixture.face_mass)
        liquids = [phase.liquid for phase in self.phases]
        cohesion = self._mean([each.cohesions for each in liquids])
        if self.others and any("cohesion" in each.particles for each in liquids):
            # Under water there are no capillary bridges.
            submerged = self.soaked_in(np.ones(cells.count, np.float32))
            cohesion += submerged * (self._mean([each.cohesion for each in liquids]) - cohesion)
        return Medium(
            self.packed, self.fixed, self.on_faces(step.boundary.velocity), mass / np.float32(PARTICLES_PER_CELL),
            self._mean([math.tan(math.radians(each.repose)) for each in liquids]), cohesion / np.float32(self.pascals),
            self._mean([each.viscosities for each in liquids]) / np.float32(self.pascals * step.cell),
            np.zeros(cells.count, np.float32) if divergence is None else cells.gather(divergence),
        )  # fmt: skip

    def last_stress(self) -> np.ndarray:
        """Return the stress that the last step left in these cells, as (6, count)."""
        step, cells = self._step, self.cells
        stress = np.zeros((6, cells.count), np.float32)
        if (last := self.phases[0].liquid.stress) is not None and last["cell"] == step.cell:
            slots = np.append([Slot.OUTSIDE] * Slot.FIRST, step.tiles.find(last["tiles"]))
            number = np.zeros(cells.size, np.int32)
            number[cells.index] = cells.wet
            slot, within = np.divmod(last["index"], TILE_VALUES)
            stress[:, number[slots[slot] * TILE_VALUES + within]] = last["pascals"] / np.float32(self.pascals)
            stress[:, 0] = 0
        return stress

    def keep_stress(self, stress: np.ndarray) -> None:
        """Store it for the next step, and its mean as the granular liquids' pressure."""
        step, kept = self._step, np.flatnonzero(stress.any(0))
        index, pascals = self.cells.storage[kept], stress[:, kept] * np.float32(self.pascals)
        self.phases[0].liquid.stress = {
            "cell": step.cell,
            "tiles": step.tiles.coords,
            "index": index,
            "pascals": pascals,
        }
        pressure = Buffer.zeros(self.cells.size)
        pressure.host[index] = -pascals[:3].mean(0)
        for last in (LastPressure.of(step.world, phase.name) for phase in self.phases):
            last.tiles, last.values, last.cell, last.pascals = step.tiles, pressure, step.cell, 1.0

    def _summed(self, phase: Phase, amounts: np.ndarray) -> np.ndarray:
        """Return each cell's trilinear sum of an amount for each particle, most of which may be zero."""
        chosen = Selection.flagged(amounts != 0)
        splat = Splat(self._step.tiles, self._step.cell, chosen.read(phase.position))
        return self.cells.gather(splat.spread(amounts[chosen.indices]))

    def _falling(self) -> np.ndarray:
        """Return the cells whose grains are nearly all airborne."""
        balance = np.zeros(self.cells.count, np.float32)
        for phase in self.phases:
            balance -= 0.8 * self.cells.gather(phase.grid.cell_weight)
            if "airborne" in (particles := phase.liquid.particles):
                balance += self._summed(phase, particles.buffer("airborne").read() > 0)
        return balance > 0

    def _supported(self) -> np.ndarray:
        """Return the packed cells that are joined to a solid or a liquid. The rest are in free fall, with no stress."""
        listed, around = np.flatnonzero(self.packed), self.cells.neighbours[self.packed]
        number = np.zeros(self.cells.count, np.int32)
        own = number[listed] = np.arange(len(listed), dtype=np.int32)
        below = np.where(self.packed[around[:, ::2]], number[around[:, ::2]], own[:, None])
        region = label_regions(np.column_stack([own, below]), len(listed))
        is_firm = self.fixed.any(0) | self.flooded
        found = np.zeros_like(self.packed)
        found[listed] = (np.bincount(region, is_firm[listed] | is_firm[around].any(1)) > 0)[region]
        return found

    def _mean(self, values: Sequence[float | np.ndarray]) -> np.ndarray:
        """Return each cell's mean of a value for each liquid, or for each of its particles."""
        cells = self.cells
        if len(values) == 1 and not np.ndim(values[0]):
            return np.full(cells.count, values[0], np.float32)
        total, volume = np.zeros((2, cells.count), np.float32)
        for phase, value in zip(self.phases, values, strict=True):
            weight = np.float32(phase.volume) * cells.gather(phase.grid.cell_weight)
            volume += weight
            if np.ndim(value):
                total += np.float32(phase.volume) * self._summed(phase, np.asarray(value))
            else:
                total += np.float32(value) * weight
        return total / np.maximum(volume, 1e-20)
