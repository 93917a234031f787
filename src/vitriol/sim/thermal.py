"""What a gas loses with time: heat and smoke."""

import math
from dataclasses import dataclass

from vitriol.core.kernels import in_runs_of, kernel, qd
from vitriol.core.tracks import Number, check_number, number_at
from vitriol.numerics.gas_state import Channel, Contents, add_heat, held, mass, put, warmth
from vitriol.sim.clock import Clock
from vitriol.sim.world import World


@dataclass(frozen=True)
class Cool:
    """Take heat from a gas, which contracts as it cools.

    rate: at which any excess temperature decays, in 1/s.
    radiation: a further rate for gas that is 1000 K above ambient, which grows as the cube of that excess.
    """

    gas: str
    rate: Number = 0.0
    radiation: Number = 0.0

    def __post_init__(self) -> None:
        check_number("Cool's rate", self.rate, 0, 1e6)
        check_number("Cool's radiation", self.radiation, 0, 1e6)

    def __call__(self, world: World, clock: Clock) -> None:
        gas = world.gas(self.gas)
        radiated = 3 * number_at(self.radiation, clock.middle) * clock.dt * (gas.ambient / 1000) ** 3
        _cool(gas.contents, math.exp(-number_at(self.rate, clock.middle) * clock.dt), radiated)


@dataclass(frozen=True)
class Dissipate:
    """Thin a gas's smoke or steam away at `rate` (1/s)."""

    gas: str
    rate: Number

    def __post_init__(self) -> None:
        check_number("Dissipate's rate", self.rate, 0, 1e6)

    def __call__(self, world: World, clock: Clock) -> None:
        _dissipate(world.gas(self.gas).contents, math.exp(-number_at(self.rate, clock.middle) * clock.dt))


@kernel
def _cool(gas: Contents, left: float, radiated: float) -> None:
    in_runs_of(4096)
    for i in range(gas.size):
        if held(gas, Channel.HEAT, i) != 0:
            before = warmth(gas, i)
            after = before * left
            if radiated > 0 and after > 0.2:  # The exact decay under a fourth power.
                after *= qd.exp(qd.log(1 + radiated * after**3) / -3)
            add_heat(gas, i, mass(gas, i) * (after - before))


@kernel
def _dissipate(gas: Contents, left: float) -> None:
    in_runs_of(8192)
    for i in range(gas.size):
        put(gas, Channel.SMOKE, i, left * held(gas, Channel.SMOKE, i))
