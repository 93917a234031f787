"""Liquid fuel and its fire, each acting on the other (after Safvati and Ghoniem 2021).

Particles own the liquid: their attribute "fuel" is the share of their first mass that is left. The gas owns vapour.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from vitriol.core.causal import causal
from vitriol.core.compute.device import gpu_in_use
from vitriol.core.compute.kernels import Buffer, Floats, Ints, Rows, Vecs, in_runs_of, kernel, qd, simd_kernel
from vitriol.core.errors import VitriolError
from vitriol.core.tiles import Tiles, TilesView
from vitriol.core.tracks import Number, check_number, number_at
from vitriol.geometry.colliders.visibility import lifted_clear
from vitriol.numerics import masks
from vitriol.numerics.binning import bin_particles
from vitriol.numerics.faces import sample_faces
from vitriol.numerics.gas.state import GasChannel, excess_of, mass_of
from vitriol.numerics.liquid.sdf import PARTICLES_PER_CELL
from vitriol.numerics.masks import decayed
from vitriol.numerics.simd.lane_maths import ramp, reduce_max
from vitriol.numerics.simd.rows import broadcast, load_row, store_row
from vitriol.numerics.splat import Splat
from vitriol.numerics.stencil import corners_at, gather_channel
from vitriol.sim.clock import Clock
from vitriol.sim.gases.bulk import surface_of, with_shares
from vitriol.sim.gases.forces import coarse_heat, relax_toward
from vitriol.sim.gases.placing import cell_weights
from vitriol.sim.liquids.liquid import Liquid
from vitriol.sim.liquids.presence import share_filled
from vitriol.sim.particles.forces import kicks
from vitriol.sim.swarms.air_drag import Air, air_at, apply_drag
from vitriol.sim.swarms.swarm import Swarm
from vitriol.sim.uses import Role, Use
from vitriol.sim.where import Where, weight_buffer, weights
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
        fuel, points = _fuel_of(liquid, self.by), coupling_points(world, clock, self.by, self.gas)
        shares, volume = Buffer.zeros(gas.size), liquid.particle_volume
        Splat(gas.tiles, gas.fine_cell, points).add_to(shares, fuel, volume / gas.fine_cell**3)
        _add_liquid(gas.values, gas.size, shares.constant, float(not world.first_in_step((Feed, self.gas))))
        if (grip := number_at(self.grip, clock.middle)) and len(fuel):
            sums, amounts = Buffer.zeros(4 * len(gas.swelling)), with_shares(liquid.particles.buffer("velocity"), fuel)
            relax_toward(
                gas, Splat(gas.air, gas.cell, points).add_to(sums, amounts, volume / gas.cell**3), grip * clock.dt
            )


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
        points = surface_of(world, clock, gas, within)
        warmth = self._warm(world, clock, points, within)
        cells = cell_weights(world.colliders(), clock, gas, points)
        areas = _unless_moved(world, clock, _exposed_areas, self.liquid)
        chosen, given = weight_buffer(self.where, particles, clock), Buffer.empty(len(fuel))
        _evaporate(
            cells.corners.constant, areas.constant, warmth.constant, chosen.constant, len(fuel),
            number_at(self.flux, clock.middle) * clock.dt / liquid.particle_mass, fuel, given,
        )  # fmt: skip
        vapour = cells.splat.add_to(Buffer.zeros(gas.size), given, liquid.particle_mass / gas.cell_mass)
        boiling = gas.warmth(max(gas.fuel.boiling, gas.ambient))
        gas.hottest = max(gas.hottest, boiling)
        latent, taken = gas.fuel.latent * gas.cell_mass / gas.cell_heat, Buffer.empty(gas.tiles.slots)
        _add_vapour(gas.values, gas.size, gas.expansion, vapour.constant, boiling, latent, taken)
        if liquid.heat_ledger is not None:
            for entry in ("added", "boiled"):
                liquid.book_heat(entry, taken.read().sum(dtype=np.float64) * gas.cell_heat)

    def _warm(self, world: World, clock: Clock, points: Buffer, within: Buffer) -> Buffer:
        """Set and return each particle's "warmth", from the gas over its point if that is near where it is `within`."""
        gas, liquid = world.gas(self.into), world.liquid(self.liquid)
        left_warm = math.exp(-clock.dt / self.stays_warm) if world.first_in_step((Evaporate, self.liquid)) else 1.0
        columns, warmth = columns_of(liquid, "warmth", "burning", "drenched"), Buffer.empty(len(points))
        _warm(
            gas.air.view, coarse_heat(gas).constant, gas.cell, gas.expansion, gas.ambient, points.constant,
            within.constant, len(points), 2 * max(gas.cell, liquid.cell), left_warm, *columns, warmth,
        )  # fmt: skip
        liquid.particles.put("warmth", warmth)
        return warmth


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
        if not len(particles):
            return
        if isinstance(self.by, str):
            gas = world.gas(self.by)
            wind = sample_faces(gas.air, gas.velocity, gas.cell, particles.buffer("position"))
        else:
            wind = Buffer(air_at(world, self.by, particles.world_positions, clock.time))
        fuel, seconds = particles.buffer_or_none("fuel"), kicks(self.where, particles, clock, 0.0)
        given = wind.constant, fuel.constant, len(fuel), seconds.constant, number_at(self.rate, clock.middle)
        _blow(*given, len(particles), particles.buffer("velocity"))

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
        splat = Splat(gas.air, gas.cell, particles.buffer("position"))
        particles.put("swell", splat.sample(gas.swelling, scale=number_at(self.gain, clock.middle)))


def _fuel_of(liquid: Liquid, name: str) -> Buffer:
    if "fuel" not in liquid.particles and len(liquid.particles):
        raise VitriolError(f"'{name}' holds no fuel. Give its source attributes={{\"fuel\": 1.0}}.")
    return liquid.particles.buffer_or_none("fuel")


def columns_of(liquid: Liquid, *names: str) -> list[Any]:
    """Return some columns for a kernel to read, with zeros for any that a liquid lacks."""
    particles = liquid.particles
    return [(particles.buffer(name) if name in particles else Buffer.zeros(len(particles))).constant for name in names]


def tiles_round(world: World, name: str) -> Tiles:
    """Return the tiles, of a liquid's own cells, that a `Splat` of its particles needs."""
    liquid, last = world.liquid(name), world.scratch((tiles_round, name), lambda: list[Tiles | None]([None]))
    last[0] = tiles = bin_particles(liquid.particles.buffer("position"), liquid.cell, 0.51, last[0]).tiles
    return tiles


def _exposed_areas(world: World, clock: Clock, name: str) -> Buffer:
    """Return the m² that each particle exposes to the air. It is found on the liquid's cells, whatever the gas's are.

    A lone particle exposes one side of its own cube. Packed particles share a side of their cell, unless it is buried,
    by its own liquid or by another.
    """
    liquid, colliders = world.liquid(name), world.colliders()
    position = liquid.particles.buffer("position")
    splat, count = Splat(tiles_round(world, name), liquid.cell, position), len(position)
    density = splat.sample(splat.add_to(Buffer.zeros(splat.size), masks.constant(1 / PARTICLES_PER_CELL, count)))
    covered = Buffer.zeros(count)
    for other in (each for each in world.values() if isinstance(each, Liquid) and each is not liquid):
        covered.host[:] += share_filled(other, position.read(), liquid.cell)
    areas, reach = colliders.distance_buffer(position, clock.time, clock.dt), min(1.5 * liquid.cell, colliders.reach)
    _expose(density.constant, covered.constant, count, reach, (liquid.cell / 2) ** 2, areas)
    return areas


def coupling_points(world: World, clock: Clock, liquid: str, gas: str) -> Buffer:
    """Return where a liquid's particles meet a gas, which is given cells there. They are only to read."""
    points = _unless_moved(world, clock, _lifted, liquid, world.gas(gas).fine_cell)
    world.gas(gas).cover(points)
    return points


def _lifted(world: World, clock: Clock, name: str, cell: float) -> Buffer:
    return lifted_clear(world.colliders(), clock.time, clock.dt, world.liquid(name).particles.buffer("position"), cell)


def _unless_moved(world: World, clock: Clock, find: Callable[..., Buffer], *given: Any) -> Buffer:
    """Call a function of where the liquids and colliders are, or return what it gave when they were last just there.

    Several operators of a step ask the same. On a GPU, looking would cost more than the work.
    """
    if gpu_in_use():
        return find(world, clock, *given)
    places = [each.particles.buffer("position").read().tobytes() for each in world.values() if isinstance(each, Liquid)]
    state = clock.time, clock.dt, world.colliders().transforms(clock.time, clock.dt).state, places
    last: list[Any] = world.scratch((find, *given), lambda: [None, None])
    if last[0] != state:
        last[:] = state, find(world, clock, *given)
    return last[1]


@kernel
def _expose(density: Floats, covered: Floats, count: int, reach: float, side: float, areas: Floats) -> None:
    """`areas` has each particle's distance to the solids at first."""
    in_runs_of(4096)
    for n in range(count):
        near = 1 - qd.math.clamp(areas[n] / reach, 0.0, 1.0)
        # At this slope a deep, level pool shows its true area.
        unburied = qd.math.clamp(2.9 * (1 - density[n] - 0.5 * near * near - covered[n]), 0.0, 1.0)
        areas[n] = side * qd.min(0.5 / (density[n] + 1e-12), 1.0) * unburied


@kernel
def _warm(
    air: TilesView, heat: Floats, cell: float, expansion: float, ambient: float, points: Vecs, within: Vecs, count: int,
    shallow: float, left_warm: float, before: Floats, burning: Floats, drenched: Floats, warmth: Floats,
) -> None:  # fmt: skip
    in_runs_of(1024)
    for n in range(count):
        felt = qd.select(burning[n] > 0, 1.0, 0.0)
        if felt == 0 and qd.abs(points[n] - within[n]).max() < shallow:
            indices, weights = corners_at(air, points[n] / cell - qd.Vector([0.5, 0.0, 0.5]))
            found = gather_channel(heat, 0, indices).dot(weights)
            felt = ramp(100.0, 300.0, excess_of(found, expansion, ambient))
        warmth[n] = qd.select(drenched[n] > 0, 0.0, qd.max(felt, left_warm * before[n]))


@kernel
def _evaporate(
    corners: Ints, areas: Floats, warmth: Floats, weights: Floats, count: int, flux: float, fuel: Floats, given: Floats
) -> None:
    in_runs_of(4096)
    for n in range(count):
        left = qd.max(fuel[n] - qd.select(corners[n] > 0, flux * areas[n] * warmth[n] * weights[n], 0.0), 0.0)
        given[n] = fuel[n] - left
        fuel[n] = left


@kernel
def _blow(wind: Vecs, fuel: Floats, fuelled: int, seconds: Floats, rate: float, count: int, velocity: Vecs) -> None:
    in_runs_of(2048)
    for n in range(count):
        dose = rate * seconds[n]
        if n < fuelled:
            dose /= qd.max(fuel[n], 0.01)
        velocity[n] = velocity[n] + decayed(dose) * (wind[n] - velocity[n])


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
