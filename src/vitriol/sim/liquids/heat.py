"""A liquid's "temperature", in kelvin: what raises, spreads and lowers it, and the viscosity that follows from it."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from types import EllipsisType

import numpy as np

from vitriol.core.causal import causal
from vitriol.core.compute.kernels import Buffer, Floats, Ints, in_runs_of, kernel, qd
from vitriol.core.errors import LARGEST, VitriolError, check_range
from vitriol.core.maths import ROOM_TEMPERATURE, smoothstep
from vitriol.core.particles import Particles
from vitriol.core.tracks import Number, check_number, number_at
from vitriol.numerics.liquid.conduction import diffuse
from vitriol.sim.clock import Clock
from vitriol.sim.crossing import exposure
from vitriol.sim.gases.forces import excess_kelvin
from vitriol.sim.liquids.heat_ledger import booking_heat
from vitriol.sim.liquids.liquid import MAX_VISCOSITY, Liquid
from vitriol.sim.uses import Use
from vitriol.sim.where import Where, weights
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
        kelvin = temperature_of(liquid.particles)
        rise = number_at(self.rate, clock.middle) * clock.dt * exposure(self.where, world, self.liquid, clock).read()
        if self.by is not None:
            gas, points = world.gas(self.by), liquid.particles.buffer("position").read()
            hotter = excess_kelvin(gas, points) if len(gas.tiles) and len(points) else 0.0
            rise = np.maximum(hotter + gas.ambient - kelvin, 0) * (hotter > 0) * -np.expm1(-rise / 1000)
        with booking_heat(liquid):
            kelvin += np.clip(number_at(self.up_to, clock.middle) - kelvin, 0, rise)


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
        particles, kelvin = liquid.particles, temperature_of(liquid.particles)
        if "chilled" not in particles:
            particles["chilled"] = 0.0
        distance = colliders.distance(particles.buffer("position"), clock.time, clock.dt)
        contact = smoothstep(1 - distance / min(liquid.cell, colliders.reach)) * weights(self.where, particles, clock)
        excess = np.maximum(kelvin - np.float32(number_at(self.temperature, clock.middle)), 0)
        lost = excess * -np.expm1(-number_at(self.rate, clock.middle) * clock.dt * contact)
        with booking_heat(liquid):
            kelvin -= lost
        particles["chilled"][lost > 0] = 1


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
        kelvin = temperature_of(particles)
        viscosity = np.minimum(np.exp(np.interp(kelvin, keys, np.log(values))), MAX_VISCOSITY)
        if "chilled" in particles and "viscosity" in particles:
            viscosity = np.maximum(viscosity, particles["viscosity"] * particles["chilled"])
        particles["viscosity"] = viscosity
        particles["heat"] = np.interp(kelvin, keys[[0, -1]], [0.0, 1.0])


def cool(liquid: Liquid, by: np.ndarray, chosen: np.ndarray | EllipsisType = ..., entry: str = "lost") -> None:
    """Lower some particles' temperature by so many kelvin, but not below the room's, and book it under `entry`."""
    kelvin = temperature_of(liquid.particles)
    with booking_heat(liquid, entry):
        kelvin[chosen] -= np.clip(kelvin[chosen] - ROOM_TEMPERATURE, 0, by)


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
