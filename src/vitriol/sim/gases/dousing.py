"""Water on fire: in a flame, on a burning solid, and on liquid fuel."""

from dataclasses import KW_ONLY, dataclass

import numpy as np

from vitriol.core.causal import causal
from vitriol.core.errors import VitriolError, check_positive, check_range
from vitriol.core.tiles import TILE, Slot, Tiles
from vitriol.core.tracks import Number, check_number, number_at
from vitriol.geometry.solids.marks import NEVER, Marks
from vitriol.numerics.gas.quenching import quench
from vitriol.numerics.splat import Splat, tiles_touched
from vitriol.sim.clock import Clock
from vitriol.sim.gases.gas import Gas
from vitriol.sim.liquids.boiling import boil_off, give_steam
from vitriol.sim.liquids.heat_ledger import track_heat
from vitriol.sim.liquids.liquid import Liquid
from vitriol.sim.liquids.presence import TOUCHES, in_flight, share_filled
from vitriol.sim.solids.marked_surface import MarkedSurface, once_in, time_of
from vitriol.sim.solids.wetting import put_out, soaked
from vitriol.sim.uses import Role, Use
from vitriol.sim.world import World

_FATAL_SPRAY, _HEAVY_SPRAY = 0.003, 0.02  # The shares of space that stop a flame, and that soak wood or drench fuel.
_COVERS = 0.25  # The share of water over fuel that is just under its surface.
_DRENCHED_SECONDS = 0.3
_CHAR_HEAT = 2e5  # In J/m²: that of a third of a millimetre of glowing wood.
_HEATS_SECONDS, _STEAMS_SECONDS = 0.5, 0.8  # In which char gains that heat once it is lit, and gives it up once wet.


@causal()
@dataclass(frozen=True)
class Douse:
    """Put out `fire` with the liquid `by`. List one for each thing that burns, before what spreads or burns it.

    fire: the name of one of these.
        A gas, which jets and spray cool, and in which they kill the flame. A pool does not. Vapour that they have made
        too lean to burn is "outflow".
        Marks on a `solid`. What is wet goes out, keeps its char, and cannot catch until it is dry.
        Liquid fuel, which is "drenched" and goes out under the water or in heavy spray. A slick on top burns on.
    reach: the metres round its drops in which spray acts, or to which it soaks over a solid. By default four cells.
    rate: how fast gas would cool in a space that was full of drops, in 1/s. The default is for drops of 1 mm.
    drying: the seconds for which a solid stays too wet to burn.
    wets: False for sand, which smothers only what it covers, and does not boil.
    into, opacity: as in `Boil`, for the steam of quenched char. That of a quenched flame comes from a `Boil`.
    interval: as in `Scorch`, for marks.

    The heat that it takes boils water away. The ledger's "heat_j" has it as "added" and "boiled".
    """

    fire: str
    by: str
    solid: str | None = None
    _: KW_ONLY
    reach: float | None = None
    rate: Number = 1000.0
    drying: float = 10.0
    wets: bool = True
    into: str | None = None
    opacity: Number = 1.0
    interval: float = 0.0

    def __post_init__(self) -> None:
        check_positive("Douse's reach", 1.0 if self.reach is None else self.reach)
        check_number("Douse's rate", self.rate, 0, 1e9)
        check_range("Douse's drying", self.drying, 0, 1e6)
        check_number("Douse's opacity", self.opacity, 0, 1e12)
        check_range("Douse's interval", self.interval, 0, 1e6)
        if self.fire == self.by:
            raise VitriolError(f"Douse would put out '{self.by}' with itself. Name what burns, and then the water.")
        if self.into is not None and self.solid is None:
            raise VitriolError(f"Douse's into is for marks. For a flame's steam, list Boil(\"{self.by}\", into=...).")

    def uses(self) -> list[Use]:
        fire = Use(self.fire, writes=["drenched", "burning", "warmth"], kind=object if self.solid is None else Marks)
        steam = [] if self.into is None else [Use(self.into, Role.SOURCE)]
        return [fire, Use(self.by, writes=["steaming"]), *([] if self.solid is None else [Use(self.solid)]), *steam]

    def prepare(self, world: World, clock: Clock) -> None:
        if self.fire in world and self.solid is None and not isinstance(world[self.fire], Gas | Liquid):
            raise VitriolError(
                f"Douse needs a gas, liquid fuel, or marks and their solid, and '{self.fire}' is a "
                f'{type(world[self.fire]).__name__}. For wood, write Douse("marks", "{self.by}", solid=...).'
            )
        track_heat(world)

    def __call__(self, world: World, clock: Clock) -> None:
        water = world.liquid(self.by)
        reach = 4 * water.cell if self.reach is None else self.reach
        if self.solid is not None:
            if self.fire not in world.borrowed and (span := once_in(self.interval, clock)) is not None:
                self._wet(world, span, self.solid, reach)
            if self.into is not None:
                self._steam(world, clock, self.solid, self.into)
        elif isinstance(world[self.fire], Liquid):
            self._drench(world, clock, reach)
        else:
            self._quench(world, clock, reach)

    def _spray(self, world: World, clock: Clock) -> np.ndarray:
        if not self.wets:
            return np.zeros(len(world.liquid(self.by).particles), bool)
        return in_flight(world, clock, self.by)

    def _quench(self, world: World, clock: Clock, reach: float) -> None:
        gas, water, cell = world.gas(self.fire), world.liquid(self.by), reach / 2
        joules = np.zeros(len(water.particles))
        if len(gas.tiles) and len(drops := np.flatnonzero(self._spray(world, clock))):
            points = water.particles.buffer("position").read()[drops]
            tiles, side = Tiles(tiles_touched(points, cell)).grown(), TILE * gas.fine_cell
            splat, middles = Splat(tiles, cell, points), (gas.tiles.coords + 0.5) * side
            near = np.flatnonzero((np.abs(middles - middles.clip(points.min(0), points.max(0))) < reach + side).all(1))
            heat, fuel = quench(
                gas.tiles, gas.values, near + Slot.FIRST, gas.expansion, tiles,
                splat.spread(np.full(len(drops), water.particle_volume / cell**3)), gas.fine_cell / cell,
                number_at(self.rate, clock.middle) * clock.dt, _FATAL_SPRAY,
            )  # fmt: skip
            gas.ledger["outflow"] += float(fuel.sum()) * gas.cell_mass
            if heat.any():
                joules[drops] = _shared(heat * gas.cell_heat, middles[near], points, max(reach, side))
        boil_off(world, clock, self.by, joules, steams=True)

    def _drench(self, world: World, clock: Clock, reach: float) -> None:
        particles, water = world.liquid(self.fire).particles, world.liquid(self.by)
        if not len(particles):
            return
        position, cell = particles.buffer("position").read(), max(water.cell, world.liquid(self.fire).cell)
        is_wet = share_filled(water, position + (0, cell, 0), cell) > _COVERS
        is_wet |= share_filled(water, position, reach / 2, self._spray(world, clock)) > _HEAVY_SPRAY
        left = particles["drenched"] if "drenched" in particles else 0.0
        lapse = clock.dt * world.first_in_step((Douse, self.fire))
        particles["drenched"] = np.where(is_wet, _DRENCHED_SECONDS, np.maximum(left - lapse, 0))
        for name in ("burning", "warmth"):
            if name in particles:
                particles[name][is_wet] = 0

    def _wet(self, world: World, clock: Clock, solid: str, reach: float) -> None:
        water, marks, now = world.liquid(self.by), world.marks(self.fire), clock.time + clock.dt
        if not len(water.particles) and marks.grid("lack").min() >= 1:
            return
        surface = MarkedSurface.covered(world, solid, self.fire)
        outside = surface.outside(world, 0.5 * water.cell, time_of(world, clock, self.by, surface.solid))
        wet = np.unique(surface.cells[share_filled(water, outside, water.cell) > TOUCHES])
        if not self.wets:
            put_out(surface, wet, now)
            return
        sprayed = share_filled(water, outside, 1.5 * water.cell, self._spray(world, clock)) > _HEAVY_SPRAY
        wet = np.union1d(wet, soaked(surface, np.unique(surface.cells[sprayed]), reach, clock.dt))
        marks.grid("wetted")[wet] = now
        lit = put_out(surface, wet, now + self.drying)
        hot, glow = wet[lit < np.float32(NEVER)], np.clip((now - lit[lit < np.float32(NEVER)]) / _HEATS_SECONDS, 0, 1)
        marks.grid("quenched")[hot], marks.grid("glow")[hot] = now, glow
        heat = _CHAR_HEAT * surface.solid.cell**2 * marks.grid("glow")[surface.cells] * np.isin(surface.cells, hot)
        if heat.any() and len(position := water.particles.buffer("position").read()):
            joules = _shared(heat[heat > 0], outside[heat > 0], position, max(reach, 2 * water.cell))
            boil_off(world, clock, self.by, joules, steams=False)

    def _steam(self, world: World, clock: Clock, solid: str, into: str) -> None:
        body, marks, water = world.solid(solid), world.marks(self.fire), world.liquid(self.by)
        if "quenched" not in marks.grids:
            return
        ages = (clock.middle - marks.grids["quenched"]) / _STEAMS_SECONDS
        if not (steams := (ages > 0) & (ages < 4) & (marks.grids["glow"] > 0)).any():
            return
        surface = MarkedSurface.of(body, marks)
        surface = surface.only(steams[surface.cells])
        kilograms = _CHAR_HEAT * body.cell**2 / water.heat_to_boil * marks.grids["glow"][surface.cells]
        flows = kilograms * np.exp(-ages[surface.cells]) / _STEAMS_SECONDS
        points = surface.outside(world, body.cell, clock.time)
        opacity, volume = number_at(self.opacity, clock.middle), len(points) * body.cell**2 * world.gas(into).cell
        give_steam(world, clock, into, self.by, points, flows, volume, opacity, water.boils_at, 0.5)


def _shared(amounts: np.ndarray, sources: np.ndarray, points: np.ndarray, reach: float) -> np.ndarray:
    """Share the whole of the amounts at some `sources` among `points`: those within about `reach`, if there are any."""
    tiles = Tiles(tiles_touched(sources, reach))
    weights = Splat(tiles, reach, points).read(Splat(tiles, reach, sources).spread(amounts / amounts.max()))
    weights = weights.astype(np.float64) if weights.any() else np.ones(len(points))
    return weights * (amounts.sum(dtype=np.float64) / weights.sum())
