"""Boiling a liquid away, and the steam that it gives to a gas."""

from dataclasses import KW_ONLY, dataclass

import numpy as np

from vitriol.core.causal import causal
from vitriol.core.tracks import Number, check_number, number_at
from vitriol.numerics.occupancy import cell_keys
from vitriol.sim.clock import Clock
from vitriol.sim.gases.bulk import bulk_of, surfaced
from vitriol.sim.gases.forces import drag_along
from vitriol.sim.gases.gas import Gas
from vitriol.sim.gases.injection import flickering, inject
from vitriol.sim.gases.placing import off_solids
from vitriol.sim.liquids.heat import temperature_of
from vitriol.sim.liquids.heat_ledger import booking_heat, track_heat
from vitriol.sim.liquids.liquid import Liquid
from vitriol.sim.particles.rounding import whole_particles
from vitriol.sim.uses import Role, Use
from vitriol.sim.world import World


@causal()
@dataclass(frozen=True)
class Boil:
    """Hold a liquid at its `boils_at`, and turn any further heat into vapour at its `heat_of_vaporisation`.

    The ledger counts that as "boiled". The attribute "boiling" is the share of each particle that goes in a second.

    into: a gas, which gets the vapour as steam. Steam that is made under the liquid comes out at the surface above.
        In a later pass that replays the liquid, this is all that it does.
    opacity: the light that steam stops, in m²/kg. Fog's is about 150, and most vapour is unseen.
    temperature: of the steam, in kelvin, by which it rises. By default the boiling point.
    flicker: as in `Inject`.
    speed: at which it leaves upward where it is thickest, in m/s. It stands for the vapour's own volume.
    """

    liquid: str
    into: str | None = None
    _: KW_ONLY
    opacity: Number = 1.0
    temperature: Number | None = None
    flicker: Number = 0.0
    speed: Number = 0.0

    def __post_init__(self) -> None:
        check_number("Boil's opacity", self.opacity, 0, 1e12)
        check_number("Boil's temperature", 1.0 if self.temperature is None else self.temperature, 1, 3000)
        check_number("Boil's flicker", self.flicker, 0, 1)
        check_number("Boil's speed", self.speed, 0, 1e6)

    def uses(self) -> list[Use]:
        liquid = Use(self.liquid, reads=["temperature"], writes=["temperature"], replaces=["boiling"])
        return [liquid] if self.into is None else [liquid, Use(self.into, Role.SOURCE)]

    def prepare(self, world: World, clock: Clock) -> None:
        track_heat(world)

    def __call__(self, world: World, clock: Clock) -> None:
        liquid = world.liquid(self.liquid)
        if self.liquid not in world.borrowed:
            track_heat(world)
            _boil(liquid, clock)
        if self.into is None:
            return
        points, flows = _vapour(liquid)
        if not len(points):
            return
        gas, speed = world.gas(self.into), number_at(self.speed, clock.middle)
        if (bulk := bulk_of(world, clock, gas)) is not None:
            points = surfaced(world, clock, gas, bulk.risen(points))
        if speed:  # The air in the first cell over a surface hardly moves, and steam would gather in it.
            points[:, 1] += gas.cell * clock.random.uniform(0.8, 2.0, len(points))
        opacity, flicker = number_at(self.opacity, clock.middle), number_at(self.flicker, clock.middle)
        kelvin = liquid.boils_at if self.temperature is None else number_at(self.temperature, clock.middle)
        volume = len(points) * liquid.cell**3
        give_steam(world, clock, self.into, self.liquid, points, flows, volume, opacity, kelvin, flicker)
        if speed:
            _puff(world, clock, gas, points, flows, speed, flicker)

    def pace(self, world: World, clock: Clock) -> float:
        return 0.0 if self.into is None else number_at(self.speed, clock.time) / world.gas(self.into).cell


def give_steam(
    world: World, clock: Clock, into: str, liquid: str, points: np.ndarray, flows: np.ndarray, volume: float,
    opacity: float, kelvin: float, flicker: float,
) -> None:  # fmt: skip
    """Give a gas the steam of so many kg/s at some points, which together stand for `volume` m³."""
    if not len(points):
        return
    gas, area = world.gas(into), opacity * float(flows.sum()) * clock.dt
    shares = flows * flickering(gas, points, flicker, clock)
    volumes, points = shares * (volume / shares.sum()), off_solids(world, clock, gas, points)
    inject(world, clock, gas, f"Steam from '{liquid}'", points, volumes, area / volume, 0.0, kelvin)


def _puff(
    world: World, clock: Clock, gas: Gas, points: np.ndarray, flows: np.ndarray, speed: float, flicker: float
) -> None:
    """Push a gas upward where steam comes out, the faster the more there is."""
    points = surfaced(world, clock, gas, off_solids(world, clock, gas, points))
    _, first, which = np.unique(cell_keys(points, gas.cell), return_index=True, return_inverse=True)
    points, flows = points[first], np.bincount(which, flows)
    shares = np.minimum(flows * flows.sum() / (flows**2).sum(), 1) ** 0.5
    velocities = np.outer(speed * shares * flickering(gas, points, flicker, clock, fine=False), (0, 1, 0))
    drag_along(gas, points, shares * gas.cell**3, velocities, 2 * speed / gas.cell * clock.dt)


def boil_off(world: World, clock: Clock, name: str, joules: np.ndarray, steams: bool) -> None:
    """Flash to vapour as much of each particle as its `joules` from outside can, leaving the rest as cool as it was.

    steams: whether to set the attribute "steaming", which `Boil` gives off as it does "boiling".
    """
    track_heat(world)
    liquid = world.liquid(name)
    particles, shares = liquid.particles, np.minimum(joules / (liquid.heat_to_boil * liquid.particle_mass), 1)
    if steams and (shares.any() or "steaming" in particles):
        is_first = world.first_in_step(("steaming", name)) or "steaming" not in particles
        particles["steaming"] = (shares / clock.dt + (0 if is_first else particles["steaming"])).astype(np.float32)
    for entry in ("added", "boiled"):
        liquid.book_heat(entry, joules.sum())
    liquid.ledger.setdefault("boiled", 0.0)
    if name not in world.borrowed and len(gone := whole_particles(shares, clock)):
        liquid.drain(np.isin(np.arange(len(shares)), gone), "boiled")


def _boil(liquid: Liquid, clock: Clock) -> None:
    particles, kelvin = liquid.particles, temperature_of(liquid.particles)
    liquid.ledger.setdefault("boiled", 0.0)
    particles["boiling"] = 0.0
    if not len(hot := np.flatnonzero(kelvin > np.float32(liquid.boils_at))):
        return
    # A particle with more heat than it takes to boil all of it leaves as hotter vapour.
    shares = np.minimum((kelvin[hot] - liquid.boils_at) * (liquid.specific_heat / liquid.heat_of_vaporisation), 1)
    with booking_heat(liquid, "boiled"):
        particles["temperature"][hot] = liquid.boils_at
    gone = np.zeros(len(particles), bool)
    gone[hot[whole_particles(shares, clock)]] = True
    if left := shares[~gone[hot]].sum(dtype=np.float64):  # Those that stay tell of the vapour of all.
        particles["boiling"][hot] = shares * (shares.sum(dtype=np.float64) / left / clock.dt)
    liquid.drain(gone, "boiled")


def _vapour(liquid: Liquid) -> tuple[np.ndarray, np.ndarray]:
    """Return a point for each cell in which a liquid boils, in metres from the world's origin, and its kg/s."""
    particles = liquid.particles
    rates = np.sum([particles.buffer(name).read() for name in ("boiling", "steaming") if name in particles], 0).ravel()
    points, rates = particles.buffer("position").read()[np.flatnonzero(rates)], rates[rates > 0]
    _, first, which = np.unique(cell_keys(points, liquid.cell), return_index=True, return_inverse=True)
    return points[first], np.bincount(which, rates) * liquid.particle_mass
