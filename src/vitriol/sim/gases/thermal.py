"""What a gas loses with time: heat and smoke."""

import math
from dataclasses import dataclass

from vitriol.core.causal import causal
from vitriol.core.compute.kernels import Rows, in_runs_of, qd, simd_kernel
from vitriol.core.tracks import Number, check_number, number_at
from vitriol.numerics.gas.state import GasChannel, mass_of
from vitriol.numerics.simd.lane_maths import reduce_max, vabs, vexp, vlog
from vitriol.numerics.simd.rows import load_row, store_row
from vitriol.sim.clock import Clock
from vitriol.sim.uses import Use
from vitriol.sim.world import World


@causal()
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

    def uses(self) -> list[Use]:
        return [Use(self.gas)]

    def __call__(self, world: World, clock: Clock) -> None:
        gas = world.gas(self.gas)
        radiated = 3 * number_at(self.radiation, clock.middle) * clock.dt * (gas.ambient / 1000) ** 3
        _cool(gas.values, gas.size, gas.expansion, math.exp(-number_at(self.rate, clock.middle) * clock.dt), radiated)


@causal()
@dataclass(frozen=True)
class Dissipate:
    """Thin a gas's smoke or steam away at `rate` (1/s).

    evaporation: the extinction, in 1/m, that is also lost in a second. It clears haze first, and so leaves wisps.
    """

    gas: str
    rate: Number
    evaporation: Number = 0.0

    def __post_init__(self) -> None:
        check_number("Dissipate's rate", self.rate, 0, 1e6)
        check_number("Dissipate's evaporation", self.evaporation, 0, 1e12)

    def uses(self) -> list[Use]:
        return [Use(self.gas)]

    def __call__(self, world: World, clock: Clock) -> None:
        gas, decay = world.gas(self.gas), number_at(self.rate, clock.middle) * clock.dt
        lost = number_at(self.evaporation, clock.middle) * clock.dt * mean_decay(decay)
        _dissipate(gas.values, gas.size, math.exp(-decay), lost)


def mean_decay(decay: float) -> float:
    """Return the share that is left of what was added evenly through a step, in which all falls by e to the `decay`."""
    return -math.expm1(-decay) / decay if decay else 1.0


@simd_kernel
def _cool(gas: Rows, size: int, expansion: float, left: float, radiated: float) -> None:
    in_runs_of(512)
    for row in range(size >> 3):
        heat = load_row(gas, GasChannel.HEAT * size + row * 8)
        if reduce_max(vabs(heat)) > 0:
            swell = load_row(gas, GasChannel.SWELL * size + row * 8)
            mass = mass_of(heat, swell, expansion)
            before = heat / mass
            after = before * left
            if radiated > 0 and reduce_max(after) > 0.2:  # The exact decay under a fourth power.
                cubed = qd.select(after > 0.2, after * after * after, 0.0)
                after *= vexp(vlog(1 + radiated * cubed) / -3.0)
            store_row(gas, GasChannel.HEAT * size + row * 8, heat + mass * (after - before))
            store_row(gas, GasChannel.SWELL * size + row * 8, swell + expansion * mass * (after - before))


@simd_kernel
def _dissipate(gas: Rows, size: int, left: float, lost: float) -> None:
    in_runs_of(128)
    for sheet in range(size >> 6):
        for row in range(sheet * 8, sheet * 8 + 8):
            first = GasChannel.SMOKE * size + row * 8
            store_row(gas, first, qd.max(left * load_row(gas, first) - lost, 0.0))
