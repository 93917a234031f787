"""Liquid fuel and its fire, each acting on the other (after Safvati and Ghoniem 2021).

Particles own the liquid: their attribute "fuel" is the share of their first mass that is left. The gas owns vapour.
"""

import math
from dataclasses import dataclass

import numpy as np

from vitriol.core.causal import causal
from vitriol.core.compute.kernels import Buffer, Floats, Rows, in_runs_of, qd, simd_kernel
from vitriol.core.errors import VitriolError
from vitriol.core.maths import smoothstep
from vitriol.core.tiles import Tiles
from vitriol.core.tracks import Number, check_number, number_at
from vitriol.numerics.gas.state import GasChannel, mass_of
from vitriol.numerics.liquid.sdf import PARTICLES_PER_CELL
from vitriol.numerics.simd.lane_maths import reduce_max
from vitriol.numerics.simd.rows import broadcast, load_row, store_row
from vitriol.numerics.splat import Splat, tiles_touched
from vitriol.sim.clock import Clock
from vitriol.sim.gases.bulk import surfaced
from vitriol.sim.gases.forces import drag_along, excess_kelvin
from vitriol.sim.gases.placing import cell_weights, off_solids
from vitriol.sim.liquids.liquid import Liquid
from vitriol.sim.liquids.presence import share_filled
from vitriol.sim.swarms.air_drag import Air, air_at, apply_drag
from vitriol.sim.swarms.swarm import Swarm
from vitriol.sim.uses import Role, Use
from vitriol.sim.where import Where, weights
from vitriol.sim.world import World

_STRONG_DRAG = 4.0  # In 1/s. Under more, a drop falls too slowly for its error to show.


@causal()
@dataclass(frozen=True)
class Feed:
    """Splat liquid fuel into a gas, as its field "fuel", and drag the gas along with that liquid.

    grip: how fast gas in a cell that is full of liquid takes on its velocity, in 1/s.
    """

    gas: str
    by: str
    grip: Number = 300.0

    def __post_init__(self) -> None:
        check_number("Feed's grip", self.grip, 0, 1e9)

    def uses(self) -> list[Use]:
        return [Use(self.gas, Role.FORCE), Use(self.by, needs=["fuel"])]

    def __call__(self, world: World, clock: Clock) -> None:
        gas, liquid = world.gas(self.gas), world.liquid(self.by)
        volumes = _fuel_of(liquid, self.by) * np.float32(liquid.particle_volume)
        points = coupling_points(world, clock, self.by, self.gas)
        shares = Splat(gas.tiles, gas.fine_cell, points).spread(volumes / gas.fine_cell**3)
        _add_liquid(gas.values, gas.size, shares.constant, float(not world.first_in_step((Feed, self.gas))))
        if grip := number_at(self.grip, clock.middle):
            drag_along(gas, points, volumes, liquid.particles.buffer("velocity").read(), grip * clock.dt)


@causal()
@dataclass(frozen=True)
class Evaporate:
    """Turn liquid fuel that a fire heats into vapour.

    flux: the most that leaves its surface, in kg/(m² s). A burning pool gives about 0.05, and spray many times that.
    stays_warm: the seconds for which liquid does, since its own vapour then shields it from the fire.
    It sets the attribute "warmth", from 0 in air under 100 K above ambient to 1 at 300 K. Emit warm liquid with it.
    Liquid that `Catch` has set "burning" stays at 1, and what `Douse` has "drenched" at 0.
    Its latent heat cools the gas, as far as the fuel's boiling point. The rest is taken to be the flames' radiation.
    """

    liquid: str
    into: str
    flux: Number = 0.05
    where: Where | None = None
    stays_warm: float = 0.7

    def __post_init__(self) -> None:
        check_number("Evaporate's flux", self.flux, 0, 1e9)
        check_number("Evaporate's stays_warm", self.stays_warm, 1e-6, 1e9)

    def uses(self) -> list[Use]:
        reads = ["warmth", "burning", "drenched"]
        liquid = Use(self.liquid, where=self.where, needs=["fuel"], reads=reads, writes=["warmth"])
        return [liquid, Use(self.into, Role.SOURCE)]

    def __call__(self, world: World, clock: Clock) -> None:
        gas, liquid = world.gas(self.into), world.liquid(self.liquid)
        particles, fuel = liquid.particles, _fuel_of(liquid, self.liquid)
        if not len(particles):
            return
        within = coupling_points(world, clock, self.liquid, self.into)
        points = surfaced(world, clock, gas, within)
        self._warm(world, clock, points, np.abs(points - within).max(1) < 2 * max(gas.cell, liquid.cell))
        cells, area = cell_weights(world.colliders(), clock, gas, points), _exposed_areas(world, clock, liquid)
        rate = number_at(self.flux, clock.middle) * area * particles["warmth"] * weights(self.where, particles, clock)
        left = np.maximum(fuel - cells.reached * rate * (clock.dt / liquid.particle_mass), 0).astype(np.float32)
        vapour = cells.splat.spread((fuel - left) * (liquid.particle_mass / gas.cell_mass))
        particles["fuel"] = left
        boiling = gas.warmth(max(gas.fuel.boiling, gas.ambient))
        gas.hottest = max(gas.hottest, boiling)
        latent, taken = gas.fuel.latent * gas.cell_mass / gas.cell_heat, Buffer.empty(gas.tiles.slots)
        _add_vapour(gas.values, gas.size, gas.expansion, vapour.constant, boiling, latent, taken)
        if liquid.heat_ledger is not None:
            for entry in ("added", "boiled"):
                liquid.book_heat(entry, taken.read().sum(dtype=np.float64) * gas.cell_heat)

    def _warm(self, world: World, clock: Clock, points: np.ndarray, is_shallow: np.ndarray) -> None:
        """Set each particle's "warmth" from the gas over its point."""
        gas, particles = world.gas(self.into), world.liquid(self.liquid).particles
        felt = is_shallow * smoothstep((excess_kelvin(gas, points + (0, 0.5 * gas.cell, 0)) - 100) / 200)
        if "burning" in particles:
            felt = np.maximum(felt, particles["burning"] > 0)
        left_warm = math.exp(-clock.dt / self.stays_warm) if world.first_in_step((Evaporate, self.liquid)) else 1.0
        particles["warmth"] = np.maximum(felt, left_warm * particles["warmth"]) if "warmth" in particles else felt
        if "drenched" in particles:
            particles["warmth"][particles["drenched"] > 0] = 0


@causal()
@dataclass(frozen=True)
class Blow:
    """Air drag: draw a liquid's or a swarm's velocity toward the air's, at `rate` (1/s). Put it after other forces.

    by: a gas's name, or a function of (n, 3) points in the world and the time that returns their velocities in m/s.
    Liquid with less "fuel" is lighter, and goes sooner. So do a swarm's particles with a "heft" under 1.
    """

    element: str
    by: Air
    rate: Number = 1.0
    where: Where | None = None

    def __post_init__(self) -> None:
        if not (isinstance(self.by, str) or callable(self.by)):
            raise VitriolError(f"Blow's by is a {type(self.by).__name__}; give a gas's name, or a function.")
        check_number("Blow's rate", self.rate, 0, 1e9)

    def uses(self) -> list[Use]:
        return [Use(self.element, Role.FORCE, where=self.where, reads=["fuel", "heft"])]

    def __call__(self, world: World, clock: Clock) -> None:
        particles = world.carrier(self.element).particles
        if isinstance(world[self.element], Swarm):
            rates = np.float32(number_at(self.rate, clock.middle)) * weights(self.where, particles, clock)
            apply_drag(world, clock, particles, self.by, rates)
            return
        weight = np.maximum(particles["fuel"], 0.01) if "fuel" in particles else 1.0
        seconds = clock.kicks(particles).clip(0) * weights(self.where, particles, clock)
        share = -np.expm1(-number_at(self.rate, clock.middle) * seconds / weight)
        wind = air_at(world, self.by, particles.world_positions, clock.time)
        particles["velocity"] += share[:, None] * (wind - particles["velocity"])

    def pace(self, world: World, clock: Clock) -> float:
        """Keep a liquid's steps short. Drag acts on all of a step's fall, which slows a drop by half of that."""
        is_liquid = isinstance(world.get(self.element), Liquid)
        return 20 * min(number_at(self.rate, clock.time), _STRONG_DRAG) if is_liquid else 0.0


@causal()
@dataclass(frozen=True)
class Swell:
    """Make a liquid expand and contract with the gas that it is in, at `gain` times the gas's rate.

    It sets the attribute "swell", in 1/s, which `Flip` takes as the liquid's divergence.
    """

    liquid: str
    by: str
    gain: Number = 0.2

    def __post_init__(self) -> None:
        check_number("Swell's gain", self.gain, 0, 100)

    def uses(self) -> list[Use]:
        return [Use(self.liquid, replaces=["swell"]), Use(self.by)]

    def __call__(self, world: World, clock: Clock) -> None:
        gas, particles = world.gas(self.by), world.liquid(self.liquid).particles
        rate = Splat(gas.air, gas.cell, particles.buffer("position").read()).read(gas.swelling)
        particles["swell"] = number_at(self.gain, clock.middle) * rate


def _fuel_of(liquid: Liquid, name: str) -> np.ndarray:
    if "fuel" in liquid.particles:
        return liquid.particles.buffer("fuel").read()
    if len(liquid.particles):
        raise VitriolError(f"'{name}' holds no fuel. Give its source attributes={{\"fuel\": 1.0}}.")
    return np.zeros(0, np.float32)


def _exposed_areas(world: World, clock: Clock, liquid: Liquid) -> np.ndarray:
    """Return the m² that each particle exposes to the air. It is found on the liquid's cells, whatever the gas's are.

    A lone particle exposes one side of its own cube. Packed particles share a side of their cell, unless it is buried,
    by its own liquid or by another.
    """
    position, colliders = liquid.particles.buffer("position"), world.colliders()
    splat = Splat(Tiles(tiles_touched(position.read(), liquid.cell)), liquid.cell, position.read())
    density = splat.read(splat.spread(np.full(len(position), 1 / PARTICLES_PER_CELL)))
    others = [each for each in world.values() if isinstance(each, Liquid) and each is not liquid]
    covered = sum(share_filled(each, position.read(), liquid.cell) for each in others)
    reach = min(1.5 * liquid.cell, colliders.reach)
    solid = 0.5 * (1 - np.clip(colliders.distance(position, clock.time, clock.dt) / reach, 0, 1)) ** 2
    unburied = np.clip(
        2.9 * (1 - density - solid - covered), 0, 1
    )  # At this slope a deep, level pool shows its true area.
    return (liquid.cell / 2) ** 2 * np.minimum(0.5 / (density + 1e-12), 1) * unburied


def coupling_points(world: World, clock: Clock, liquid: str, gas: str) -> np.ndarray:
    """Return where a liquid's particles meet a gas, which is given cells there."""
    points = off_solids(world, clock, world.gas(gas), world.liquid(liquid).particles.buffer("position").read())
    world.gas(gas).cover(points)
    return points


@simd_kernel
def _add_liquid(gas: Rows, size: int, shares: Rows, kept: float) -> None:
    in_runs_of(1024)
    for row in range(size >> 3):
        first = GasChannel.LIQUID * size + row * 8
        store_row(gas, first, kept * load_row(gas, first) + load_row(shares, row * 8))


@simd_kernel
def _add_vapour(
    gas: Rows, size: int, expansion: float, amounts: Rows, warmth: float, latent: float, taken: Floats
) -> None:
    in_runs_of(16)
    for slot in range(size >> 9):
        total = broadcast(0.0)
        for row in range(slot * 64, slot * 64 + 64):
            amount = load_row(amounts, row * 8)
            if reduce_max(amount) > 0:
                _, heat, fuel, _, swell = [load_row(gas, n * size + row * 8) for n in qd.static(range(5))]
                spare = qd.max(heat - warmth * mass_of(heat, swell, expansion), 0.0)
                cooling = qd.min(latent * amount, spare)
                given = warmth * amount - cooling
                store_row(gas, GasChannel.FUEL * size + row * 8, fuel + amount)
                store_row(gas, GasChannel.HEAT * size + row * 8, heat + given)
                store_row(gas, GasChannel.SWELL * size + row * 8, swell + amount + expansion * given)
                total += cooling
        taken[slot] = total.sum()
