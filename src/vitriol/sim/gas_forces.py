"""Forces on a gas."""

import math
from dataclasses import dataclass

import numpy as np

from vitriol.core.errors import check_positive, check_range
from vitriol.core.kernels import Buffer, Floats, Vecs, in_runs_of, kernel, qd
from vitriol.core.tiles import TilesView, index_beside, sample_at
from vitriol.core.tracks import Number, Vector, check_number, check_vectors, number_at, vector_at
from vitriol.numerics.advection import add_at_centres, at_centres
from vitriol.numerics.eddies import EDDY_SAMPLES, eddy_at, eddy_table
from vitriol.numerics.gas_state import coarse_state
from vitriol.numerics.splat import Splat
from vitriol.numerics.vorticity import confinement, vorticity
from vitriol.sim.clock import Clock
from vitriol.sim.gas import Gas
from vitriol.sim.world import World


@dataclass(frozen=True)
class Buoyancy:
    """Make warm gas rise: it accelerates against `gravity` (m/s²) by its excess temperature over the ambient one."""

    gas: str
    gravity: Vector = (0.0, -9.81, 0.0)

    def __post_init__(self) -> None:
        check_vectors("Buoyancy's gravity", self.gravity)

    def __call__(self, world: World, clock: Clock) -> None:
        gas = world.gas(self.gas)
        lift = -clock.dt * vector_at(self.gravity, clock.middle)
        _lift(gas.air.view, coarse_heat(gas).constant, gas.expansion, *lift.tolist(), gas.velocity)

    def pace(self, world: World, clock: Clock) -> float:
        """Keep a flame that starts from rest within the CFL number."""
        return 2 * math.sqrt(2 * math.hypot(*vector_at(self.gravity, clock.time)) / world.gas(self.gas).cell)


@dataclass(frozen=True)
class Swirl:
    """Feed a gas's smallest eddies, which its cells would damp, at `strength` (1/s). This is vorticity confinement."""

    gas: str
    strength: Number = 5.0

    def __post_init__(self) -> None:
        check_number("Swirl's strength", self.strength, 0, 1000)

    def __call__(self, world: World, clock: Clock) -> None:
        gas = world.gas(self.gas)
        curl = vorticity(gas.air, at_centres(gas.air, gas.velocity))
        add_at_centres(
            gas.air, gas.velocity, confinement(gas.air, curl, number_at(self.strength, clock.middle) * clock.dt)
        )


@dataclass(frozen=True)
class Turbulence:
    """Stir a gas with eddies of `size` metres and an RMS `strength` in m/s², which renew `rate` times a second.

    hot: the excess temperature, in kelvin, from which it acts in full. Cold air is left alone, unless this is 0.
    """

    gas: str
    strength: Number
    size: float
    rate: float = 4.0
    hot: float = 50.0

    def __post_init__(self) -> None:
        check_number("Turbulence's strength", self.strength)
        check_positive("Turbulence's size", self.size)
        check_range("Turbulence's rate", self.rate, 0, 1e6)
        check_range("Turbulence's hot", self.hot, 0, 1e4)

    def __call__(self, world: World, clock: Clock) -> None:
        gas = world.gas(self.gas)
        heat, table = coarse_heat(gas), eddy_table(self.rate * clock.middle, clock.seed[0] + 1 + clock.seed[-1])
        change, amount = Buffer.zeros(3 * len(heat)), number_at(self.strength, clock.middle) * clock.dt
        scale = EDDY_SAMPLES * gas.cell / self.size
        _stir(gas.air.view, heat.constant, gas.expansion, self.hot / gas.ambient, table.constant, scale, amount, change)
        add_at_centres(gas.air, gas.velocity, change)


def coarse_heat(gas: Gas) -> Buffer:
    return coarse_state(gas.tiles, gas.contents, gas.nested(), gas.air)[0]


def drag_along(gas: Gas, points: np.ndarray, volumes: np.ndarray, velocities: np.ndarray, dose: float) -> None:
    """Draw a gas toward the velocities of points that have volumes (m³). `dose` is the e-folds in a full cell."""
    shares = (volumes / gas.cell**3)[:, None]
    sums = Splat(gas.air, gas.cell, points).spread(np.hstack([shares * velocities, shares]))
    _relax_faces(gas.air.view, sums.constant, dose, gas.velocity)


@kernel
def _lift(tiles: TilesView, heat: Floats, expansion: float, x: float, y: float, z: float, velocity: Floats) -> None:
    in_runs_of(4096)
    for i in range(1024, tiles.slots * 512):
        lift = qd.Vector([x, y, z])
        for axis in qd.static(range(3)):
            if lift[axis] != 0:
                face, mean = (
                    axis * tiles.slots * 512 + i,
                    (heat[i] + heat[index_beside(tiles.neighbours, i, axis, -1)]) / 2,
                )
                velocity[face] = velocity[face] + lift[axis] * mean / qd.max(1 - expansion * mean, 0.08)


@kernel
def _stir(
    tiles: TilesView,
    heat: Floats,
    expansion: float,
    hot: float,
    table: Vecs,
    scale: float,
    amount: float,
    change: Floats,
) -> None:
    in_runs_of(2048)
    for i in range(tiles.slots * 512):
        share = 1.0
        if hot > 0:
            share = qd.min(qd.abs(heat[i]) / (qd.max(1 - expansion * heat[i], 0.08) * hot), 1.0)
        if share > 0.01 and i >= 1024:
            push = amount * share * eddy_at(table, sample_at(tiles, i) * scale)
            for axis in qd.static(range(3)):
                change[axis * tiles.slots * 512 + i] = push[axis]


@kernel
def _relax_faces(tiles: TilesView, sums: Floats, dose: float, velocity: Floats) -> None:
    in_runs_of(4096)
    for i in range(1024, tiles.slots * 512):
        size = tiles.slots * 512
        for axis in qd.static(range(3)):
            lower = index_beside(tiles.neighbours, i, axis, -1)
            filled = sums[3 * size + i] + sums[3 * size + lower]
            if filled > 1e-9:
                goal = (sums[axis * size + i] + sums[axis * size + lower]) / filled
                velocity[axis * size + i] = goal + (velocity[axis * size + i] - goal) * qd.exp(-0.5 * dose * filled)
