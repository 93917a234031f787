"""Operators that change an attribute of the particles of a liquid or a swarm."""

from dataclasses import dataclass

import numpy as np

from vitriol.core.causal import causal
from vitriol.core.compute.kernels import Buffer, Floats, in_runs_of, kernel, qd
from vitriol.core.errors import VitriolError
from vitriol.core.tracks import Number, check_number, number_at
from vitriol.numerics.masks import Pairs, decayed
from vitriol.sim.clock import Clock
from vitriol.sim.crossing import exposure, reached
from vitriol.sim.liquids.heat_ledger import booking_heat
from vitriol.sim.masks import DECREASE
from vitriol.sim.uses import Use
from vitriol.sim.where import Where
from vitriol.sim.world import World


@causal()
@dataclass(frozen=True)
class Consume:
    """Use up an attribute at `rate` a second, down to zero."""

    element: str
    attribute: str
    rate: Number
    where: Where | None = None

    def __post_init__(self) -> None:
        check_number("Consume's rate", self.rate, 0)

    def uses(self) -> list[Use]:
        return [Use(self.element, where=self.where, along_paths=True, needs=[self.attribute])]

    def __call__(self, world: World, clock: Clock) -> None:
        particles = world.carrier(self.element).particles
        weight, count = exposure(self.where, world, self.element, clock), len(particles)
        if not count:
            return
        values, dose = particles.buffer(self.attribute), number_at(self.rate, clock.middle) * clock.dt
        if values.dtype != np.float32 or len(values.shape) > 1:
            raise VitriolError(f"Consume needs '{self.attribute}' to be one float for each particle, such as 1.0.")
        if DECREASE + self.attribute not in particles:
            particles.put(DECREASE + self.attribute, Buffer.zeros((count, 2)))
        decrease = particles.buffer(DECREASE + self.attribute)
        with booking_heat(world[self.element] if self.attribute == "temperature" else None):
            _consume(weight.constant, count, min(dose, 1e30), clock.middle, values, decrease)


@causal()
@dataclass(frozen=True)
class Assign:
    """Set an attribute to `value` where the weight is over one half, on any part of a particle's path.

    A new attribute starts at zero.
    rate: if given, the attribute instead approaches the value at this rate (1/s) times the weight.
    """

    element: str
    attribute: str
    value: Number
    where: Where | None = None
    rate: Number | None = None

    def __post_init__(self) -> None:
        check_number("Assign's value", self.value)
        check_number("Assign's rate", self.rate or 0, 0)

    def uses(self) -> list[Use]:
        return [Use(self.element, where=self.where, along_paths=True, given=[self.attribute])]

    def __call__(self, world: World, clock: Clock) -> None:
        particles, value = world.carrier(self.element).particles, number_at(self.value, clock.middle)
        if self.attribute not in particles:
            particles[self.attribute] = 0.0
        weight = (reached if self.rate is None else exposure)(self.where, world, self.element, clock)
        dose = -1.0 if self.rate is None else min(number_at(self.rate, clock.middle) * clock.dt, 1e30)
        column = particles.buffer(self.attribute)
        values = column if column.dtype == np.float32 else Buffer.of(column.read())
        if len(column.shape) > 1:
            raise VitriolError(f"Assign sets one number, and '{self.attribute}' has a row of them. Name another.")
        with booking_heat(world[self.element] if self.attribute == "temperature" else None):
            _assign(weight.constant, len(particles), value, dose, values)
        if values is not column:  # Whole numbers, of which a float holds only the small ones.
            np.copyto(column.host, values.read(), "unsafe", values.read() != column.read().astype(np.float32))


@kernel
def _consume(weights: Floats, count: int, dose: float, now: float, values: Floats, decrease: Pairs) -> None:
    in_runs_of(8192)
    for n in range(count):
        used = qd.min(qd.max(values[n], 0.0), dose * weights[n])
        values[n] = values[n] - used
        decrease[n] = qd.Vector([used + qd.select(decrease[n][1] == now, decrease[n][0], 0.0), now])


@kernel
def _assign(weights: Floats, count: int, value: float, dose: float, values: Floats) -> None:
    """With a negative dose, set the values whose weights are over one half."""
    in_runs_of(8192)
    for n in range(count):
        share = qd.select(weights[n] > 0.5, 1.0, 0.0)
        if dose >= 0:
            share = decayed(dose * weights[n])
        if share > 0:
            values[n] = qd.select(share < 1, values[n] + share * (value - values[n]), value)
