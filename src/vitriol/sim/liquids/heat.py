"""A liquid's "temperature", in kelvin: what raises, spreads and lowers it, and the viscosity that follows from it."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from vitriol.core.causal import causal
from vitriol.core.compute.kernels import Buffer, Floats, Ints, func, in_runs_of, kernel, qd
from vitriol.core.errors import LARGEST, VitriolError, check_range
from vitriol.core.maths import ROOM_TEMPERATURE, eased, triple
from vitriol.core.particles import Particles
from vitriol.core.selection import Selection
from vitriol.core.tracks import Number, check_number, number_at
from vitriol.numerics.gas.state import excess_of
from vitriol.numerics.liquid.conduction import diffuse
from vitriol.numerics.masks import decayed
from vitriol.numerics.splat import Splat
from vitriol.sim.clock import Clock
from vitriol.sim.crossing import exposure
from vitriol.sim.gases.forces import coarse_heat
from vitriol.sim.liquids.heat_ledger import booking_heat
from vitriol.sim.liquids.liquid import MAX_VISCOSITY, Liquid
from vitriol.sim.uses import Use
from vitriol.sim.where import Where, weight_buffer
from vitriol.sim.world import Names, World


@causal()
@dataclass(frozen=True)
class Heat:
    """Warm a liquid by `rate` kelvin a second, times the weight, but not beyond `up_to` kelvin.

    by: a gas that does the warming. `rate` is then for gas that is 1000 K hotter than the liquid, and less in cooler.
    """

    liquid: str
    rate: Number
    up_to: Number = math.inf
    where: Where | None = None
    by: str | None = None

    def __post_init__(self) -> None:
        check_number("Heat's rate", self.rate, 0, 1e9)
        check_number("Heat's up_to", self.up_to, 1)

    def uses(self) -> list[Use]:
        liquid = Use(self.liquid, where=self.where, along_paths=True, reads=["temperature"], writes=["temperature"])
        return [liquid] if self.by is None else [liquid, Use(self.by)]

    def __call__(self, world: World, clock: Clock) -> None:
        liquid = world.liquid(self.liquid)
        kelvin, weight = temperature_buffer(liquid.particles), exposure(self.where, world, self.liquid, clock)
        rise = number_at(self.rate, clock.middle) * clock.dt
        limits = len(kelvin), rise, min(number_at(self.up_to, clock.middle), 1e30)
        with booking_heat(liquid):
            if self.by is None:
                _warm(weight.constant, *limits, kelvin)
            elif len((gas := world.gas(self.by)).tiles) and len(kelvin):
                heat = Splat(gas.air, gas.cell, liquid.particles.buffer("position")).sample(coarse_heat(gas))
                _warm_by_gas(heat.constant, gas.expansion, gas.ambient, weight.constant, *limits, kelvin)


@causal()
@dataclass(frozen=True)
class Conduct:
    """Diffuse heat through a liquid. `diffusivity` is in m²/s: 2e-5 for bronze, and far more to melt within a shot."""

    liquid: str
    diffusivity: Number

    def __post_init__(self) -> None:
        check_number("Conduct's diffusivity", self.diffusivity, 0, LARGEST)

    def uses(self) -> list[Use]:
        return [Use(self.liquid, reads=["temperature"], writes=["temperature"])]

    def __call__(self, world: World, clock: Clock) -> None:
        liquid, spread = world.liquid(self.liquid), number_at(self.diffusivity, clock.middle) * clock.dt
        kelvin = temperature_buffer(liquid.particles)
        if spread:
            diffuse(liquid.particles.buffer("position"), [kelvin], liquid.cell, spread)


@causal()
@dataclass(frozen=True)
class Chill:
    """Cool the liquid that is within a cell of `solids` toward their `temperature`, closing the gap at `rate` (1/s).

    It marks what it has cooled with the attribute "chilled", and `Melt` never lowers its viscosity again.
    """

    liquid: str
    solids: Names = None
    temperature: Number = ROOM_TEMPERATURE
    rate: Number = 2.0
    where: Where | None = None

    def __post_init__(self) -> None:
        check_number("Chill's temperature", self.temperature, 1, 1e5)
        check_number("Chill's rate", self.rate, 0)

    def uses(self) -> list[Use]:
        return [Use(self.liquid, where=self.where, reads=["temperature"], writes=["temperature", "chilled"])]

    def __call__(self, world: World, clock: Clock) -> None:
        liquid, colliders = world.liquid(self.liquid), world.colliders(self.solids)
        particles, kelvin = liquid.particles, temperature_buffer(liquid.particles)
        weight, dose = weight_buffer(self.where, particles, clock), number_at(self.rate, clock.middle) * clock.dt
        wanted = None if self.where is None else weight
        distance = colliders.distance_buffer(particles.buffer("position"), clock.time, clock.dt, wanted)
        with booking_heat(liquid):
            _chill(
                distance.constant, min(liquid.cell, colliders.reach), weight.constant, len(kelvin), min(dose, 1e30),
                number_at(self.temperature, clock.middle), kelvin, particles.floats("chilled"),
            )  # fmt: skip


@dataclass(frozen=True)
class Melt:
    """Set each particle's "viscosity" from its temperature, as in `Melt("wax", {300: 1e8, 330: 0.01})`.

    viscosity: Pa·s by kelvin. Its logarithm is linear between the keys, and constant beyond them.
    It also sets "heat", which goes from 0 at the lowest key to 1 at the highest, for the look.
    """

    liquid: str
    viscosity: Mapping[float, float]

    def __post_init__(self) -> None:
        if not isinstance(self.viscosity, Mapping) or len(self.viscosity) < 2:
            raise VitriolError("Melt's viscosity needs two temperatures or more, as in {300: 1e8, 1300: 50}.")
        for kelvin, viscosity in self.viscosity.items():
            check_range("A temperature in Melt's viscosity", kelvin, 1, 1e5)
            check_range(f"Melt's viscosity at {kelvin:g} K", viscosity, 1 / LARGEST, MAX_VISCOSITY)

    def uses(self) -> list[Use]:
        return [Use(self.liquid, reads=["temperature"], writes=["temperature"], replaces=["viscosity", "heat"])]

    def __call__(self, world: World, clock: Clock) -> None:
        particles = world.liquid(self.liquid).particles
        keys, values = np.array(sorted(self.viscosity.items()), np.float64).T
        table = Buffer.of(np.stack([keys, values, np.diff(np.log(values), append=0)], 1))
        kelvin, heat = temperature_buffer(particles), Buffer.empty(len(particles))
        chilled = particles.floats("chilled") if "chilled" in particles else Buffer.zeros(0)
        _melt(
            table.constant, len(keys), kelvin.constant, len(kelvin), chilled.constant, len(chilled),
            particles.floats("viscosity"), heat,
        )  # fmt: skip
        particles.put("heat", heat)


def cool(liquid: Liquid, by: Buffer, chosen: Selection | None = None, entry: str = "lost") -> None:
    """Lower some particles' temperature by so many kelvin, but not below the room's, and book it under `entry`."""
    kelvin = temperature_buffer(liquid.particles)
    with booking_heat(liquid, entry):
        own = kelvin if chosen is None else chosen.gather(kelvin)
        _cool(by.constant, len(own), ROOM_TEMPERATURE, own)
        if chosen is not None:
            chosen.scatter(kelvin, own)


def temperature_buffer(particles: Particles) -> Buffer:
    """Return the column "temperature" for a kernel, in which any particle that had none is now at the room's."""
    if "temperature" not in particles:
        particles["temperature"] = ROOM_TEMPERATURE
    kelvin = particles.buffer("temperature")
    is_bad = Buffer(np.array([len(kelvin.shape) != 1 or kelvin.dtype != np.float32], np.int32))
    if not is_bad.read()[0]:
        _settle_temperatures(kelvin, len(kelvin), ROOM_TEMPERATURE, is_bad)
    if is_bad.read()[0]:
        raise VitriolError("The attribute 'temperature' must be one finite float for each particle, in kelvin above 0.")
    return kelvin


def temperature_of(particles: Particles) -> np.ndarray:
    """Return that column to change with NumPy."""
    return temperature_buffer(particles).host


@kernel
def _settle_temperatures(kelvin: Floats, count: int, room: float, is_bad: Ints) -> None:
    in_runs_of(8192)
    for n in range(count):
        if kelvin[n] == 0:
            kelvin[n] = room
        elif not 0 < qd.bit_cast(kelvin[n], qd.i32) < 0x7149F2CA:  # The bits of 1e30. Those of NaN are beyond them.
            is_bad[0] = 1


@kernel
def _warm(weights: Floats, count: int, rise: float, up_to: float, kelvin: Floats) -> None:
    in_runs_of(8192)
    for n in range(count):
        kelvin[n] = qd.max(kelvin[n], qd.min(kelvin[n] + rise * weights[n], up_to))


@kernel
def _warm_by_gas(
    heat: Floats, expansion: float, ambient: float, weights: Floats, count: int, rise: float, up_to: float,
    kelvin: Floats,
) -> None:  # fmt: skip
    in_runs_of(8192)
    for n in range(count):
        if heat[n] > 0:
            gap = excess_of(heat[n], expansion, ambient) + ambient - kelvin[n]
            kelvin[n] = qd.max(kelvin[n], qd.min(kelvin[n] + gap * decayed(rise * weights[n] / 1000), up_to))


@kernel
def _chill(
    distance: Floats, reach: float, weights: Floats, count: int, dose: float, cold: float, kelvin: Floats,
    chilled: Floats,
) -> None:  # fmt: skip
    in_runs_of(8192)
    for n in range(count):
        if distance[n] < reach:
            lost = qd.max(kelvin[n] - cold, 0.0) * decayed(dose * eased(1 - distance[n] / reach) * weights[n])
            if lost > 0:
                kelvin[n], chilled[n] = kelvin[n] - lost, 1.0


@kernel
def _melt(
    table: Floats, keys: int, kelvin: Floats, count: int, chilled: Floats, any_chilled: int, viscosity: Floats,
    heat: Floats,
) -> None:  # fmt: skip
    """A row of the table is a key, its viscosity, and how much the logarithm of that rises to the next."""
    in_runs_of(4096)
    for n in range(count):
        own, row = kelvin[n], 0
        for key in range(1, keys - 1):
            row += qd.select(own > table[3 * key], 3, 0)
        low, high = triple(table, row), triple(table, row + 3)
        share = _share(own, low[0], high[0])
        is_late = share > 0.5  # From the nearer key, a key's own viscosity is exact, and the factor cannot overflow.
        found = qd.select(is_late, high[1], low[1]) * qd.exp(qd.select(is_late, share - 1, share) * low[2])
        found = qd.min(found, qd.max(low[1], high[1]))
        if any_chilled:
            found = qd.max(found, viscosity[n] * chilled[n])
        viscosity[n], heat[n] = found, _share(own, table[0], table[3 * keys - 3])


@func
def _share(value: float, low: float, high: float) -> float:
    return qd.select(value < high, qd.max(value - low, 0.0) / qd.max(high - low, 1e-7), 1.0)


@kernel
def _cool(by: Floats, count: int, room: float, kelvin: Floats) -> None:
    in_runs_of(8192)
    for n in range(count):
        kelvin[n] = qd.min(kelvin[n], qd.max(kelvin[n] - by[n], room))
