"""A step's granular liquids as one medium on the grid, and the stress that they keep from step to step."""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from vitriol.core.compute.kernels import Buffer, Floats, Ints, in_runs_of, kernel, qd
from vitriol.core.selection import Selection
from vitriol.core.tiles import Slot
from vitriol.numerics.granular import packing
from vitriol.numerics.granular.extension import extend
from vitriol.numerics.granular.solve import Medium
from vitriol.numerics.granular.terms import Flag
from vitriol.numerics.liquid.sdf import PARTICLES_PER_CELL, LiquidSdf, particle_sdf
from vitriol.numerics.liquid.wet_cells import WetCells, rows_near
from vitriol.numerics.splat import Splat
from vitriol.sim.liquids.blends import Blend
from vitriol.sim.liquids.phase import Phase
from vitriol.sim.liquids.solver import LastPressure

if TYPE_CHECKING:
    from vitriol.sim.liquids.step import LiquidStep

_FEW_PACKED = 0.3  # Of the wet cells. It then pays to list only those near them, since loose grains need no grid.
_SOAKED_CELLS = 12  # How far into packed cells another liquid's buoyancy reaches.


class GranularCells:
    """The wet `cells` of a step's granular `phases`. Arrays on faces are (3, count).

    medium: what the solve needs of them, with the target `divergence`, if any.
    pascals: the solve's unit of stress.
    """

    def __init__(self, step: "LiquidStep", sdf: LiquidSdf, divergence: Buffer | None) -> None:
        self._step, self.pascals = step, step.density * step.cell / step.clock.kick
        self.phases = [phase for phase in step.phases if phase.liquid.is_granular]
        self.others = [phase for phase in step.phases if not phase.liquid.is_granular]
        first, *rest = (phase.grid.face_weight for phase in self.phases)
        weight = Buffer(sum((each.read() for each in rest), first.read())) if rest else first
        own = particle_sdf(step.tiles, Blend(self.phases).cell_weight, step.boundary) if self.others else sdf
        self.cells, fraction = WetCells(step.tiles, weight), step.boundary.face_fraction
        flags = packing.classify(self.cells, own.distance, fraction, sdf.distance if self.others else None)
        if not any(each.liquid.cohesion or len(Selection.over(_column(each, "cohesion"))) for each in self.phases):
            packing.keep_supported(self.cells, flags, own.distance, self._falling())
        if not self.others and packing.packed_share(self.cells, flags) < _FEW_PACKED:
            near, inside = (
                rows_near(step.tiles, packing.packed_grid(self.cells, flags, 1.0)),
                packing.packed_grid(self.cells, flags, -1.0),
            )
            self.cells = WetCells(step.tiles, weight, near)
            flags = packing.classify(self.cells, inside, fraction, None, limit=0.0)
        self.medium = self._medium(flags, divergence)
        if self.others and any("cohesion" in each.liquid.particles for each in self.phases):
            # Under water there are no capillary bridges.
            submerged, cohesion = self.soaked_in(np.ones(self.cells.count, np.float32)), self.medium.cohesion.host
            cohesion += submerged * (
                self._mean([each.liquid.cohesion for each in self.phases], 1 / self.pascals).read() - cohesion
            )

    def on_faces(self, grid: Buffer) -> np.ndarray:
        return self.cells.gather(grid, by_axis=True).host.reshape(3, -1)

    def patched(self, grid: Buffer, values: np.ndarray, chosen: np.ndarray) -> Buffer:
        """Return a copy of a grid of vectors, with other values on some faces."""
        rows = Buffer.of(np.where(chosen, values, self.on_faces(grid)))
        return self.cells.scatter(Buffer(grid.read().copy()), rows, by_axis=True)

    def soaked_in(self, values: np.ndarray) -> np.ndarray:
        """Return the flooded cells' values, carried on into the packed ones. What is nearer to the air gets zero."""
        packed, flooded, fixed = map(self.medium.flagged, (Flag.PACKED, Flag.FLOODED, Flag.FIXED))
        layers = np.where(packed, 0, np.where((self.cells.storage.read() > 0) & ~fixed.all(0), 1, -1))
        given = Buffer.of(values * flooded), Buffer.of(np.broadcast_to(layers, values.shape), np.int32)
        return extend(self.cells, *given, _SOAKED_CELLS).read().reshape(values.shape)

    def last_stress(self) -> Buffer:
        """Return the stress that the last step left in these cells, as (6, count)."""
        step, cells, stress = self._step, self.cells, Buffer.zeros(6 * self.cells.count)
        if (last := self.phases[0].liquid.stress) is not None and last["cell"] == step.cell:
            slots = Buffer.of(np.append([Slot.OUTSIDE] * Slot.FIRST, step.tiles.find(last["tiles"])), np.int32)
            # A stored frame gives arrays.
            index, pascals = (
                each if isinstance(each, Buffer) else Buffer(each.ravel()) for each in (last["index"], last["pascals"])
            )
            kept, number = (
                (slots.constant, index.constant, len(index), pascals.constant),
                Buffer.zeros(cells.size, np.int32),
            )
            _restore(*kept, self.pascals, cells.storage.constant, cells.count, number, stress)
        return stress

    def keep_stress(self, stress: Buffer) -> None:
        """Store it for the next step, and its mean as the granular liquids' pressure."""
        step, cells, sizes = self._step, self.cells, Buffer.empty(self.cells.count)
        _measure(stress.constant, cells.count, sizes)
        kept = Selection.over(sizes)
        index, pascals, pressure = kept.gather(cells.storage), Buffer.empty(6 * len(kept)), Buffer.zeros(cells.size)
        _keep(
            stress.constant,
            cells.count,
            kept.order.constant,
            index.constant,
            len(kept),
            self.pascals,
            pascals,
            pressure,
        )
        self.phases[0].liquid.stress = {
            "cell": step.cell,
            "tiles": step.tiles.coords,
            "index": index,
            "pascals": pascals,
        }
        for last in (LastPressure.of(step.world, phase.name) for phase in self.phases):
            last.tiles, last.values, last.cell, last.pascals = step.tiles, pressure, step.cell, 1.0

    def _medium(self, flags: Buffer, divergence: Buffer | None) -> Medium:
        step, cells, liquids = self._step, self.cells, [phase.liquid for phase in self.phases]
        weight = cells.gather(step.grid.face_weight if step.mixture is None else step.mixture.face_mass, by_axis=True)
        return Medium(
            flags, cells.gather(step.boundary.velocity, by_axis=True),
            _added(Buffer.zeros(len(weight)), weight, 1 / PARTICLES_PER_CELL),
            self._mean([math.tan(math.radians(each.repose)) for each in liquids], 1.0),
            self._mean([each.cohesion for each in liquids], 1 / self.pascals, "cohesion"),
            self._mean([each.viscosity for each in liquids], 1 / (self.pascals * step.cell), "viscosity"),
            Buffer.zeros(cells.count) if divergence is None else cells.gather(divergence),
        )  # fmt: skip

    def _summed(self, phase: Phase, own: Buffer, usual: float, counts: bool = False) -> Buffer:
        """Return each cell's trilinear sum of the particles' `own` amounts, or else the `usual` one. Most may be zero.

        counts: whether to take each positive amount as 1.
        """
        amounts = Buffer.empty(len(own))
        _own_or(own.constant, len(own), usual, int(counts), amounts)
        chosen = Selection.over(amounts)
        splat = Splat(self._step.tiles, self._step.cell, chosen.gather(phase.position))
        return self.cells.gather(splat.add_to(Buffer.zeros(self.cells.size), chosen.gather(amounts)))

    def _falling(self) -> Buffer:
        """Return what is positive in the cells whose grains are nearly all airborne."""
        balance = Buffer.zeros(self.cells.count)
        for phase in self.phases:
            _added(balance, self.cells.gather(phase.grid.cell_weight), -0.8)
            if len(airborne := _column(phase, "airborne")):
                _added(balance, self._summed(phase, airborne, 0.0, counts=True), 1.0)
        return balance

    def _mean(self, values: Sequence[float], scale: float, column: str = "") -> Buffer:
        """Return, times `scale`, each cell's mean of a value for each liquid, or of its particles' own in a column."""
        total, volume = Buffer.zeros(self.cells.count), Buffer.zeros(self.cells.count)
        if len(values) == 1 and column not in self.phases[0].liquid.particles:
            return _added(total, volume, 0.0, values[0] * scale)
        for phase, value in zip(self.phases, values, strict=True):
            weight, own = self.cells.gather(phase.grid.cell_weight), _column(phase, column)
            _added(volume, weight, phase.volume)
            summed, each = (self._summed(phase, own, value), 1.0) if len(own) else (weight, value)
            _added(total, summed, each * phase.volume * scale)
        _divide(volume.constant, len(total), total)
        return total


def _column(phase: Phase, name: str) -> Buffer:
    particles = phase.liquid.particles
    return particles.floats(name) if name in particles else Buffer.zeros(0)


def _added(total: Buffer, values: Buffer, scale: float, constant: float = 0.0) -> Buffer:
    _add(values.constant, len(total), scale, constant, total)
    return total


@kernel
def _add(values: Floats, count: int, scale: float, constant: float, total: Floats) -> None:
    in_runs_of(16384)
    for n in range(count):
        total[n] = total[n] + scale * values[n] + constant


@kernel
def _divide(volume: Floats, count: int, total: Floats) -> None:
    in_runs_of(16384)
    for n in range(count):
        total[n] = total[n] / qd.max(volume[n], 1e-20)


@kernel
def _own_or(own: Floats, count: int, usual: float, counts: int, amounts: Floats) -> None:
    in_runs_of(16384)
    for n in range(count):
        amounts[n] = qd.select(own[n] > 0, qd.select(counts, 1.0, own[n]), usual)


@kernel
def _restore(
    slots: Ints,
    index: Ints,
    kept: int,
    pascals: Floats,
    unit: float,
    storage: Ints,
    count: int,
    number: Ints,
    stress: Floats,
) -> None:
    in_runs_of(8192)
    for i in range(count):
        if storage[i] > 0:
            number[storage[i]] = i
    in_runs_of(4096)
    for n in range(kept):
        i = number[slots[index[n] >> 9] * 512 + (index[n] & 511)]
        for k in range(qd.select(i > 0, 6, 0)):
            stress[k * count + i] = pascals[k * kept + n] / unit


@kernel
def _measure(stress: Floats, count: int, sizes: Floats) -> None:
    in_runs_of(8192)
    for i in range(count):
        sizes[i] = qd.select(qd.Vector([stress[k * count + i] for k in qd.static(range(6))]) != 0, 1.0, 0.0).sum()


@kernel
def _keep(
    stress: Floats, count: int, cells: Ints, index: Ints, kept: int, unit: float, pascals: Floats, pressure: Floats
) -> None:
    in_runs_of(4096)
    for n in range(kept):
        for k in qd.static(range(6)):
            pascals[k * kept + n] = stress[k * count + cells[n]] * unit
        pressure[index[n]] = -(pascals[n] + pascals[kept + n] + pascals[2 * kept + n]) / 3
