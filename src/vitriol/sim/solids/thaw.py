"""Melting a solid with the heat of a liquid or a gas, into a liquid of its own."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np

from vitriol.core.causal import causal
from vitriol.core.compute.kernels import Buffer
from vitriol.core.errors import LARGEST, VitriolError, unknown
from vitriol.core.internal import internal
from vitriol.core.maths import ROOM_TEMPERATURE
from vitriol.core.tracks import Number, check_number, number_at
from vitriol.geometry.solids.erosion import Appetite, Pitting, Reached, Removal, erode, spheres_about
from vitriol.geometry.solids.solid import Solid
from vitriol.shading.looks.substances import Substance
from vitriol.sim.clock import Clock
from vitriol.sim.gases.gas import Gas
from vitriol.sim.liquids.heat import temperature_of
from vitriol.sim.liquids.heat_ledger import booking_heat, track_heat
from vitriol.sim.liquids.liquid import Liquid
from vitriol.sim.particles.rounding import whole_particles
from vitriol.sim.solids.film import LiquidFilm
from vitriol.sim.uses import Use
from vitriol.sim.world import World

Supplied = Callable[[Reached, Buffer], np.ndarray]
_LEAST_EXCESS = 1.0  # The kelvin over a melting point under which nothing melts, so that a melt does not eat on.
_MOST_SPENT = 0.5  # Of a liquid's heat over the melting point, in one step.
_RADIUS_CELLS = 2.0  # Of the solid, within which heat reaches it.


@causal()
@internal("appetite")
@dataclass(frozen=True)
class Thaw:
    """Melt the assets of a solid, by their `substances`, with the heat of the liquid or gas `by`.

    The surface recedes at transfer × (its kelvin over `melts_at`) / (the joules that warm and melt a cubic metre).
    A liquid cools by that heat, and so melts only as much as it can pay for. A gas is not cooled.

    into: the liquid that takes the melt, at the substance's density; or one for each substance that is to melt, as in
        {"ice": "water", "wax": "wax"}. The melt starts at the top of its `melting` curve, if `by` is as hot.
    transfer: the heat transfer coefficient, in W/(m² K). Flowing water's is about 1,000, and a shot needs far more.
    """

    solid: str
    by: str
    into: str | Mapping[str, str]
    transfer: Number = 1e4

    def __post_init__(self) -> None:
        if not isinstance(self.into, str | Mapping) or not self.into:
            raise VitriolError('Thaw\'s into must name a liquid, or one for each substance, as in {"ice": "water"}.')
        check_number("Thaw's transfer", self.transfer, 0, LARGEST)

    def uses(self) -> list[Use]:
        melts = [self.into] if isinstance(self.into, str) else dict.fromkeys(self.into.values())
        heated = Use(self.by, reads=["temperature"], writes=["temperature"])
        return [Use(self.solid), heated, *(Use(name, kind=Liquid, writes=["temperature"]) for name in melts)]

    def prepare(self, world: World, clock: Clock) -> None:
        track_heat(world)
        if self.by in world and not isinstance(world[self.by], Liquid | Gas):
            raise VitriolError(f"Thaw's '{self.by}' is a {type(world[self.by]).__name__}; name a Liquid or a Gas.")
        self._melts(world.solid(self.solid))

    def __call__(self, world: World, clock: Clock) -> None:
        track_heat(world)
        solid, dose = world.solid(self.solid), number_at(self.transfer, clock.middle) * clock.dt
        for substance, into in self._melts(solid).items() if dose else ():
            melting = _Thawing(world, clock, self.solid, substance, dose)
            is_gas = isinstance(world[self.by], Gas)
            if melted := melting.by_gas(self.by, into) if is_gas else melting.by_liquid(self.by):
                melting.release(*melted, world.liquid(into))

    def appetite(self, world: World) -> Appetite:
        solid = world.solid(self.solid)
        return Appetite(np.array([each in self._melts(solid) for each in solid.matter.layers]))

    def pace(self, world: World, clock: Clock) -> float:
        """Keep the recession under a cell a step, which the spheres always reach."""
        solid, source = world.solid(self.solid), world.get(self.by)
        if isinstance(source, Gas):
            hottest = source.ambient * (1 + source.hottest)
        else:
            hottest = source.temperatures().max(initial=0) if isinstance(source, Liquid) else 0.0
        speeds = [_recession(substance, np.array(hottest)) for substance in self._melts(solid)]
        return 2 * number_at(self.transfer, clock.time) * float(max(speeds)) / solid.cell

    def _melts(self, solid: Solid) -> dict[Substance, str]:
        """Return the liquid that each substance melts into."""
        layers = dict.fromkeys(layer for each in solid.substances.values() for layer in each.layers)
        found = [each for each in layers if each.melting]
        if not found:
            raise VitriolError(f"Nothing in '{self.solid}' melts. Give the Solid substances, such as wax or ice.")
        if isinstance(self.into, str):
            return dict.fromkeys(found, self.into)
        for name in sorted(self.into.keys() - {each.name for each in found}):
            raise unknown(f"substance that melts in '{self.solid}':", name, {each.name for each in found})
        return {each: self.into[each.name] for each in found if each.name in self.into}


@dataclass(frozen=True)
class _Thawing:
    """One step of the melting of one substance of the solid `name`. `dose` is in J/(m² K)."""

    world: World
    clock: Clock
    name: str
    substance: Substance
    dose: float

    @property
    def solid(self) -> Solid:
        return self.world.solid(self.name)

    @property
    def melts_at(self) -> float:
        return min(self.substance.melting)

    def by_liquid(self, name: str) -> tuple[Removal, np.ndarray] | None:
        """Melt what a liquid touches, and cool that. Return what is removed, and the kelvin that melted each sample."""
        liquid, clock = self.world.liquid(name), self.clock
        column, position = temperature_of(liquid.particles), liquid.particles.buffer("position").read()
        if not len(hot := np.flatnonzero(column > self.melts_at + _LEAST_EXCESS)):
            return None
        radius = max(liquid.cell, _RADIUS_CELLS * self.solid.cell)
        near, centres = self.world.colliders(self.name).atlas_points(position[hot], radius, clock.time, clock.dt)
        ours = self._is_ours(centres)
        touching, owners = np.unique(hot[near[ours]], return_inverse=True)
        if not len(touching):
            return None
        kelvin, film = column[touching], LiquidFilm(position[touching], np.full(len(touching), radius))
        excess = kelvin - np.float32(self.melts_at)

        def supplied(reached: Reached, areas: Buffer) -> np.ndarray:
            wetted = np.bincount(owners, reached.summed(areas), len(touching)) * self.solid.cell**2
            asked = wetted * excess * (self.dose / liquid.particle_capacity)
            return np.minimum(film.ratio(_MOST_SPENT * excess, asked), 1)[owners]

        removal = self._erode(centres[ours], kelvin[owners], radius, supplied)
        by = owners[removal.nearest]
        spent = np.bincount(by, removal.volumes * _cost(self.substance, kelvin[by]), len(touching))
        with booking_heat(liquid, "melted"):
            liquid.particles["temperature"][touching] -= excess * film.ratio(spent / liquid.particle_capacity, excess)
        return removal, kelvin[by]

    def by_gas(self, name: str, into: str) -> tuple[Removal, np.ndarray] | None:
        """Melt where a gas is hot. Return what is removed, and the kelvin that melted each sample."""
        gas, solid = self.world.gas(name), self.solid
        if not len(gas.tiles) or gas.ambient * (1 + gas.hottest) <= self.melts_at:
            return None
        points = solid.surface_points()
        points = points[self._is_ours(points)]
        outward, field = solid.field.sample_with_gradient(points)[1], gas.field("temperature")
        at = solid.in_world(points, self.clock.time)
        outward = solid.in_world(points + solid.cell * outward, self.clock.time) - at
        # The nearest cells of the gas are partly closed, and read as cold.
        kelvin = np.max([field.sample(at + outward * (n * gas.cell / solid.cell)) for n in (0.5, 1.0, 1.5)], axis=0)
        if not (hot := kelvin > max(self.melts_at, gas.ambient) + _LEAST_EXCESS).any():
            return None
        removal = self._erode(points[hot], kelvin[hot], _RADIUS_CELLS * solid.cell, None)
        kelvin = kelvin[hot][removal.nearest]
        for entry in ("added", "melted"):
            self.world.liquid(into).book_heat(entry, (removal.volumes * _cost(self.substance, kelvin)).sum())
        return removal, kelvin

    def release(self, removal: Removal, kelvin: np.ndarray, melt: Liquid) -> None:
        """Turn what was removed into particles, which move as the solid does."""
        owed = removal.volumes * (self.substance.density / melt.particle_mass)
        if not len(chosen := whole_particles(owed, self.clock, f"owed of {self.substance.name}")):
            return
        born = self.solid.in_world(removal.points_in(self.solid, chosen, self.clock.random), self.clock.time)
        born = (born - self.world.origin).astype(np.float32)
        velocity = self.world.colliders(self.name).query(Buffer(born), self.clock.time, self.clock.dt).velocity
        melt.add("released", born, {"velocity": velocity, "temperature": _poured(self.substance, kelvin[chosen])})

    @property
    def _rows(self) -> np.ndarray:
        """Flags for the rows of the solid's matter that are of this substance."""
        return np.array([each == self.substance for each in self.solid.matter.layers])

    def _is_ours(self, points: np.ndarray) -> np.ndarray:
        matter, rows = self.solid.matter, self._rows
        ours = matter.on_surface(rows, points) > 0
        # Its last trace must go too, or that would shield what melts under it.
        return ours | rows[matter.bare(points, wholly=True)] if matter.is_layered else ours

    def _erode(self, centres: np.ndarray, kelvin: np.ndarray, radius: float, supplied: Supplied | None) -> Removal:
        spheres, doses = spheres_about(self.solid, centres, radius, 0.0), self.dose * _recession(self.substance, kelvin)
        return erode(self.solid, spheres, self._rows.astype(np.float32), doses, Pitting(), None, supplied)


def _poured(substance: Substance, kelvin: np.ndarray) -> np.ndarray:
    """Return the temperature of the melt that something at `kelvin` makes."""
    return np.minimum(kelvin, max(substance.melting))


def _cost(substance: Substance, kelvin: np.ndarray) -> np.ndarray:
    """Return the J/m³ of that melt. The solid is at the room's temperature, or as ice is, at its melting point."""
    rise = np.maximum(_poured(substance, kelvin) - min(ROOM_TEMPERATURE, *substance.melting), _LEAST_EXCESS)
    return substance.density * (substance.heat_of_fusion + substance.specific_heat * rise.astype(np.float64))


def _recession(substance: Substance, kelvin: np.ndarray) -> np.ndarray:
    """Return the m/s at which a surface recedes for each W/(m² K)."""
    return np.maximum(kelvin - min(substance.melting), 0) / _cost(substance, kelvin)
