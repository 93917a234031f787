"""Forces on a gas."""

import math
from dataclasses import dataclass

import numpy as np

from vitriol.core.causal import causal
from vitriol.core.compute.kernels import Buffer, Floats, Rows, in_runs_of, qd, simd_kernel
from vitriol.core.errors import check_positive, check_range
from vitriol.core.tiles import TilesView, rows_beside
from vitriol.core.tracks import Number, Vector, check_number, check_vectors, number_at, vector_at
from vitriol.numerics.faces import add_at_centres, at_centres
from vitriol.numerics.gas.eddies import EDDY_SAMPLES, eddy_coords, eddy_flow, eddy_table
from vitriol.numerics.gas.state import coarse_state
from vitriol.numerics.gas.vorticity import confinement, vorticity
from vitriol.numerics.simd.lane_maths import reduce_max, vabs, vexp
from vitriol.numerics.simd.rows import broadcast, load_row, next_row, store_row
from vitriol.numerics.splat import Splat
from vitriol.sim.clock import Clock
from vitriol.sim.gases.gas import Gas
from vitriol.sim.uses import Role, Use
from vitriol.sim.world import World


class GasForce:
    gas: str

    def uses(self) -> list[Use]:
        return [Use(self.gas, Role.FORCE)]


@causal()
@dataclass(frozen=True)
class Buoyancy(GasForce):
    """Make warm gas rise: it accelerates against `gravity` (m/s²) by its excess temperature over the ambient one."""

    gas: str
    gravity: Vector = (0.0, -9.81, 0.0)

    def __post_init__(self) -> None:
        check_vectors("Buoyancy's gravity", self.gravity)

    def __call__(self, world: World, clock: Clock) -> None:
        gas = world.gas(self.gas)
        lift = -clock.dt * vector_at(self.gravity, clock.middle)
        _buoyancy(gas.air.view, coarse_heat(gas).constant, gas.expansion, *lift.tolist(), gas.velocity)

    def pace(self, world: World, clock: Clock) -> float:
        """Keep a flame that starts from rest within the CFL number."""
        return 2 * math.sqrt(2 * math.hypot(*vector_at(self.gravity, clock.time)) / world.gas(self.gas).cell)


@causal()
@dataclass(frozen=True)
class Swirl(GasForce):
    """Vorticity confinement: feed a gas's smallest eddies, which its cells would damp, at `strength` (1/s)."""

    gas: str
    strength: Number = 5.0

    def __post_init__(self) -> None:
        check_number("Swirl's strength", self.strength, 0, 1000)

    def __call__(self, world: World, clock: Clock) -> None:
        gas = world.gas(self.gas)
        curl = vorticity(gas.air, at_centres(gas.air, gas.velocity))
        amount = number_at(self.strength, clock.middle) * clock.dt
        add_at_centres(gas.air, gas.velocity, confinement(gas.air, curl, amount))


@causal()
@dataclass(frozen=True)
class Turbulence(GasForce):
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
        change, amount = Buffer.empty(3 * len(heat)), number_at(self.strength, clock.middle) * clock.dt
        scale, hot = EDDY_SAMPLES * gas.cell / self.size, self.hot / gas.ambient
        _turbulence(gas.air.view, heat.constant, gas.expansion, hot, table.constant, scale, amount, change)
        add_at_centres(gas.air, gas.velocity, change)


def coarse_heat(gas: Gas) -> Buffer:
    return coarse_state(gas.tiles, gas.values, gas.shift, gas.air, growing=False)[0]


def excess_kelvin(gas: Gas, points: np.ndarray) -> np.ndarray:
    """Return how far a gas's coarse cells are above its ambient temperature, at points in metres from the origin."""
    heat = Splat(gas.air, gas.cell, points).read(coarse_heat(gas))
    return gas.ambient * heat / np.maximum(1 - gas.expansion * heat, 0.08)


def drag_along(gas: Gas, points: np.ndarray, volumes: np.ndarray, velocities: np.ndarray, rate_dt: float) -> None:
    """Draw a gas toward the velocities of points that have volumes (m³). `rate_dt` is a full cell's drag × dt."""
    shares = (volumes / gas.cell**3)[:, None]
    relax_toward(gas, Splat(gas.air, gas.cell, points).spread(np.hstack([shares * velocities, shares])), rate_dt)


def relax_toward(gas: Gas, sums: Buffer, rate_dt: float) -> None:
    """Do that given four channels on its air: the velocities times their shares of each cell, and those shares."""
    _relax_faces(gas.air.view, sums.constant, rate_dt, gas.velocity)


@simd_kernel
def _buoyancy(tiles: TilesView, heat: Rows, expansion: float, x: float, y: float, z: float, velocity: Rows) -> None:
    in_runs_of(512)
    for row in range(128, tiles.slots * 64):
        own, beside = load_row(heat, row * 8), rows_beside(tiles.neighbours, row)
        for axis, lift in qd.static(((0, x), (1, y), (2, z))):
            if lift != 0:
                first, mean = axis * tiles.slots * 512 + row * 8, 0.5 * (own + next_row(heat, 0, own, beside, axis, -1))
                store_row(velocity, first, load_row(velocity, first) + lift * mean / qd.max(1 - expansion * mean, 0.08))


@simd_kernel
def _turbulence(
    tiles: TilesView, heat: Rows, expansion: float, hot: float, table: Floats, scale: float, amount: float, change: Rows
) -> None:
    in_runs_of(256)
    for row in range(tiles.slots * 64):
        own, share = load_row(heat, row * 8), broadcast(1.0)
        if hot > 0:
            share = qd.min(vabs(own) / (qd.max(1 - expansion * own, 0.08) * hot), 1.0)
        if reduce_max(share) > 0.01 and row >= 128:
            found, push = eddy_coords(tiles, row, scale), qd.select(share > 0.01, amount * share, 0.0)
            for axis in range(3):
                store_row(change, axis * tiles.slots * 512 + row * 8, push * eddy_flow(table, found, axis))
        else:
            for axis in range(3):
                store_row(change, axis * tiles.slots * 512 + row * 8, broadcast(0.0))


@simd_kernel
def _relax_faces(tiles: TilesView, sums: Rows, rate_dt: float, velocity: Rows) -> None:
    in_runs_of(512)
    for row in range(128, tiles.slots * 64):
        size, beside = tiles.slots * 512, rows_beside(tiles.neighbours, row)
        shares = load_row(sums, 3 * size + row * 8)
        for axis in qd.static(range(3)):
            first, filled = axis * size + row * 8, shares + next_row(sums, 3 * size, shares, beside, axis, -1)
            if reduce_max(filled) > 1e-9:
                own, before = load_row(sums, first), load_row(velocity, first)
                goal = (own + next_row(sums, axis * size, own, beside, axis, -1)) / qd.max(filled, 1e-9)
                taken = qd.select(filled > 1e-9, 1 - vexp(-0.5 * rate_dt * filled), 0.0)
                store_row(velocity, first, before + taken * (goal - before))
