"""Keeping the marks that acid leaves on a solid, and spreading fire over it (Aubel and Ong 2020)."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass

import numpy as np

from vitriol.core.causal import causal
from vitriol.core.errors import LARGEST, VitriolError, check_positive, check_range, check_vector
from vitriol.core.maths import ROOM_TEMPERATURE, smoothstep
from vitriol.core.mesh import Mesh
from vitriol.core.tiles import TILE_VALUES
from vitriol.core.tracks import Number, check_number, number_at
from vitriol.geometry.shapes import Shape
from vitriol.geometry.solids.marks import NEVER, SHOWN, Marks
from vitriol.numerics.automaton import spread
from vitriol.numerics.extrapolation import extrapolated
from vitriol.numerics.mesh_query import MeshQuery
from vitriol.shading.looks.substances import SUBSTANCES
from vitriol.sim.clock import Clock
from vitriol.sim.felt_heat import felt_kelvin, heat_source
from vitriol.sim.gases.gas import Gas
from vitriol.sim.particles.sources import format_point
from vitriol.sim.region import Region, are_shapes, as_list
from vitriol.sim.solids.firebreaks import spread_rates
from vitriol.sim.solids.marked_surface import MarkedSurface, once_in, time_of
from vitriol.sim.uses import Use
from vitriol.sim.where import Where, weights
from vitriol.sim.world import World

Coverage = Shape | Mesh | Sequence[Shape | Mesh]
_GRIDS = ("eaten", "bitten", "wetted", "lit", "beyond", "depth", "touched")
_ETCHING_KELVIN, _BURNING_KELVIN = 450.0, 1050.0  # Above the room's.
_FURTHEST_IGNITION_CELLS = 6
_BESIDE_CELLS = 3  # An ignition on the very edge of what burns still lights it.
_IGNITES = SUBSTANCES["wood"].ignites_at
_COOLS = 0.25  # The seconds of heating that a second with none undoes, so that a flickering flame still lights.
_HALF_GREY = 0.214  # Linear, of what a painter sees as half way to white.


@causal(begins="time")
@dataclass(frozen=True)
class Ignition:
    """A fire that starts at `time` seconds on the surface nearest to `position`, where the solid lies at rest."""

    position: Sequence[float]
    time: float = 0.0

    def __post_init__(self) -> None:
        check_vector("An ignition's position", self.position)
        check_range("An ignition's time", self.time, -1e6, 1e6)


def check_ignitions(owner: str, ignitions: object) -> None:
    if not isinstance(ignitions, Sequence) or not all(isinstance(each, Ignition) for each in ignitions):
        raise VitriolError(f"{owner}'s ignitions must be a list, as in [Ignition((0, 1, 0), time=0.5)].")


@causal()
@dataclass(frozen=True, eq=False)
class Scorch:
    """Wet maps and fire spread: mark where a liquid wets and erodes a solid, and spread fire over its surface.

    What has no fuel neither lights nor chars. No fire crosses it, or a place that another of the world's solids covers.

    by: the liquid, or None for a fire that only `ignitions` start.
    delay: the seconds after which an eaten place catches fire by itself, or None for only the `ignitions` to light it.
    speed: how fast fire spreads over the surface, in m/s, times the `spread` of its substance.
    coverage: the most that can burn, where the solid lies at rest: the inside of shapes or meshes, or, of a mesh
        with the attribute "color", what is painted nearer to white than to black.
    reach: without a coverage, fire keeps within so many metres of the erosion and the ignitions, over the surface.
    drying, lasts: the seconds in which a wet place dries to a third, and for which a place burns.
    depth: the metres to which a place must be eaten before `delay` begins. By default, most of a cell of the solid.
    head_start: how many seconds old the erosion that it finds at the start is, as after a pre-roll.
    patience: warn if no liquid has reached the solid this many seconds after the first appears.
    burning: the liquid that is alight. A place that it wets counts as eaten, so chars, and catches after `delay`.
    heat: the names of liquids and gases that light a place once they have kept it over its substance's `ignites_at` for
        `exposure` seconds, as lava, burning fuel or a flame under a shelf does. `reach` counts from there too.
    interval: act only once in so many seconds, such as a frame, which saves time beside a solver's short steps.
    """

    marks: str
    solid: str
    by: str | None = None
    _: KW_ONLY
    delay: float | None = 0.5
    ignitions: Sequence[Ignition] = ()
    speed: Number = 0.2
    coverage: Coverage | None = None
    reach: float = 0.1
    drying: float = 3.0
    lasts: float = 10.0
    depth: float | None = None
    head_start: float = 0.0
    patience: float = 1.25
    burning: Where | None = None
    heat: str | Sequence[str] = ()
    exposure: float = 0.5
    interval: float = 0.0

    def __post_init__(self) -> None:
        check_range("Scorch's delay", self.delay or 0, 0)
        check_number("Scorch's speed", self.speed, 0, LARGEST)
        check_range("Scorch's reach", self.reach, 0, 1e9)
        check_positive("Scorch's drying", self.drying)
        check_positive("Scorch's lasts", self.lasts)
        check_positive("Scorch's depth", 1.0 if self.depth is None else self.depth)
        check_range("Scorch's head_start", self.head_start, 0, 1e6)
        check_range("Scorch's patience", self.patience, 0)
        check_range("Scorch's exposure", self.exposure, 0, 1e6)
        check_range("Scorch's interval", self.interval, 0, 1e6)
        check_ignitions("Scorch", self.ignitions)
        if self.coverage is not None and not (as_list(self.coverage) and are_shapes(self.coverage)):
            raise VitriolError(
                "Scorch's coverage must be a Shape or a Mesh, or a list of them. For a file, use load_mesh."
            )

    def uses(self) -> list[Use]:
        return [Use(self.marks), Use(self.solid), *([] if self.by is None else [Use(self.by)]), *map(Use, self._heat)]

    @property
    def _heat(self) -> Sequence[str]:
        return [self.heat] if isinstance(self.heat, str) else self.heat

    def __call__(self, world: World, clock: Clock) -> None:
        if (span := once_in(self.interval, clock)) is not None:
            self._mark(world, span)

    def _mark(self, world: World, clock: Clock) -> None:
        marks, solid, now = world.marks(self.marks), world.solid(self.solid), clock.time + clock.dt
        early = 0.0 if "touched" in marks.grids else self.head_start
        surface = MarkedSurface.covered(world, self.solid, self.marks)
        for name in _GRIDS:
            marks.grid(name)
        shell, grids = surface.shell, marks.grids

        deepest = surface.deepest()
        grids["bitten"][deepest > grids["depth"] + 0.05 * solid.field.cell] = now - early
        grids["depth"] = np.maximum(grids["depth"], deepest)
        is_eaten = deepest - grids.get("spared", 0) > (self.depth or 0.7 * solid.field.cell)
        grids["eaten"][is_eaten & (grids["eaten"] > now)] = now - early
        if self.by is not None:
            self._wet(world, clock, marks, self.by)
        due, heated = self._due(clock, surface), self._heated(world, clock, surface)
        covered = self._covered(clock, surface, [*due, *heated.tolist()])
        asked = grids["eaten"] < np.float32(NEVER)
        asked[covered] = True
        rates, edges = spread_rates(world, clock, self.solid, surface.only(asked[surface.cells]))
        self._burn(clock, marks, covered, rates, due, heated, early)
        # What burns is charred right up to a break, so the cells there take their marks from those round them.
        shell = shell[~edges[shell] | (marks.grids["lit"][shell] < np.float32(NEVER))]
        self._update_maps(marks, shell, rates[shell] >= 0, now)

    def _wet(self, world: World, clock: Clock, marks: Marks, by: str) -> None:
        solid, liquid = world.solid(self.solid), world.liquid(by)
        position, time = liquid.particles.buffer("position").read(), time_of(world, clock, by, solid)
        which, points = world.colliders(self.solid).atlas_points(position, liquid.cell, time, clock.dt)
        distance, slope = solid.field.sample_with_gradient(points)
        cells = marks.cells_of(solid.at_rest(points) - distance[:, None] * slope)
        marks.grids["wetted"][cells[cells >= 2 * TILE_VALUES]] = clock.time + clock.dt
        if self.burning is not None:
            alight = cells[(cells >= 2 * TILE_VALUES) & (weights(self.burning, liquid.particles, clock)[which] > 0.5)]
            marks.grids["eaten"][alight] = np.minimum(marks.grids["eaten"][alight], clock.time + clock.dt)
        if len(points):
            clock.memory["reached"] = True
        elif "reached" not in clock.memory and (len(position) or "first" in clock.memory):
            if clock.time > clock.memory.setdefault("first", clock.time) + self.patience:
                clock.warn(
                    f"'{self.by}' has not reached '{self.solid}' after {self.patience:g} s. Check its aim and speed."
                )

    def _heated(self, world: World, clock: Clock, surface: MarkedSurface) -> np.ndarray:
        """Return the cells that have now been hot for long enough to catch."""
        if not self._heat:
            return np.zeros(0, int)
        marks, solid, sources = surface.marks, surface.solid, [heat_source(world, name) for name in self._heat]
        unlit = surface.only(marks.grids["lit"][surface.cells] >= np.float32(NEVER))
        # A gas's cells are closed or cooled right beside a solid.
        heights = [(1.0 if isinstance(each, Gas) else 0.5) * each.cell for each in sources]
        times = [time_of(world, clock, name, solid) for name in self._heat]
        probes = zip(sources, heights, times, strict=True)
        kelvin = np.max([felt_kelvin([each], unlit.outside(world, height, time)) for each, height, time in probes], 0)
        matter = solid.matter
        limits = np.where(matter.figures("spread", 1.0) > 0, matter.figures("ignites_at", _IGNITES), np.inf)
        hot, kelvin = unlit.only(kelvin > limits.min()), kelvin[kelvin > limits.min()]
        cells = np.unique(hot.cells[kelvin > matter.on_surface(limits, hot.points)])
        if "damp" in marks.grids:
            cells = cells[marks.grids["damp"][cells] < clock.time + 1e-6]
        seconds = marks.grid("heated")
        marks.grids["heated"] = np.maximum(seconds - np.float32(_COOLS * clock.dt), 0)
        marks.grids["heated"][cells] = seconds[cells] + np.float32(clock.dt)
        return cells[marks.grids["heated"][cells] >= self.exposure - 1e-6]

    def _due(self, clock: Clock, surface: MarkedSurface) -> dict[int, Ignition]:
        """Return the ignitions that are due in this step, by their cells. Of two in one, the earlier counts."""
        due, marks, shell = {}, surface.marks, surface.shell
        in_order = enumerate(sorted(self.ignitions, key=lambda each: each.time))  # A later one renumbers none.
        for number, ignition in sorted(in_order, key=lambda pair: -pair[1].time):
            is_due = ignition.time <= clock.time + clock.dt + 1e-6
            if is_due and f"ignition {number}" not in clock.memory and len(shell):
                clock.memory[f"ignition {number}"] = True
                gaps = np.linalg.norm(surface.as_given(shell) - ignition.position, axis=1)
                if gaps.min() > _FURTHEST_IGNITION_CELLS * marks.cell:
                    clock.warn(
                        f"{_named(ignition)} is {gaps.min():.3g} m from '{self.solid}' and lights nothing. Move it."
                    )
                else:
                    due[int(shell[gaps.argmin()])] = ignition
        return due

    def _covered(self, clock: Clock, surface: MarkedSurface, due: list[int]) -> np.ndarray:
        """Return the cells of the surface that may burn."""
        marks, shell, grids = surface.marks, surface.shell, surface.marks.grids
        if self.coverage is None:
            grids["beyond"][grids["eaten"] < np.float32(NEVER)] = grids["beyond"][due] = 0
            grids["beyond"] = spread(marks.tiles, grids["beyond"], shell, marks.cell, 0.0, self.reach)
            return shell[grids["beyond"][shell] <= self.reach]
        if len(new := shell[marks.grid("covered")[shell] < 0]):
            centres = surface.as_given(new)
            grids["covered"][new] = np.any([_inside(mask, centres) for mask in as_list(self.coverage)], 0)
            if grids["covered"].max() <= 0:
                clock.warn(
                    f"The fire's coverage holds none of '{self.solid}', so nothing burns. Check its place and paint."
                )
        return shell[grids["covered"][shell] > 0]

    def _burn(
        self, clock: Clock, marks: Marks, covered: np.ndarray, rates: np.ndarray, due: dict[int, Ignition],
        heated: np.ndarray, early: float,
    ) -> None:  # fmt: skip
        lit, now = marks.grids["lit"], clock.time + clock.dt + 1e-6
        dry = covered[marks.grids["damp"][covered] < clock.time + 1e-6] if "damp" in marks.grids else covered
        burning = dry[rates[dry] >= 0]
        caught = np.intersect1d(heated, burning) if len(heated) else heated
        lit[caught] = np.minimum(lit[caught], clock.time + clock.dt)
        if self.delay is not None:
            catches = marks.grids["eaten"][burning] + np.float32(self.delay)
            lit[burning] = np.minimum(lit[burning], np.where(catches <= now, catches, np.float32(NEVER)))
        for cell, ignition in due.items():
            gaps = np.linalg.norm(marks.centres(burning) - marks.centres(np.array([cell])), axis=1)
            if cell not in covered:
                clock.warn(f"{_named(ignition)} is outside the fire's coverage and lights nothing. Move one of them.")
            elif cell not in dry:
                clock.warn(f"{_named(ignition)} is on something that is wet, and lights nothing. Move it.")
            elif gaps.min(initial=np.inf) > _BESIDE_CELLS * marks.cell:
                clock.warn(f"{_named(ignition)} is on something that does not burn, and lights nothing. Move it.")
            else:
                nearest = burning[gaps.argmin()]
                lit[nearest] = min(lit[nearest], max(ignition.time, clock.time - early))
        if speed := number_at(self.speed, clock.middle):
            # What has dried out catches again from a neighbour that is alight, and not from one that has burnt out.
            is_spent = lit < (clock.time - self.lasts if "damp" in marks.grids else -np.inf)
            crossed = dry[(rates[dry] > 0) & ~is_spent[dry]]
            costs = marks.cell / speed / rates[crossed].astype(np.float64)
            alight = np.where(is_spent, np.float32(NEVER), lit)
            marks.grids["lit"] = np.minimum(spread(marks.tiles, alight, crossed, costs, clock.time - early, now), lit)

    def _update_maps(self, marks: Marks, shell: np.ndarray, chars: np.ndarray, now: float) -> None:
        """Turn times into what a material reads, and extrapolate it to the cells round the surface."""
        known = np.zeros(len(marks.grids["lit"]), bool)
        known[shell] = True
        times = {name: marks.grids[name][shell] for name in ("eaten", "bitten", "wetted", "lit")}
        marked = np.flatnonzero(np.abs(list(times.values())).min(0) < np.float32(NEVER))
        shell, chars = shell[marked], chars[marked]
        ages = {name: (now - each[marked]).clip(-1e4, 1e4) for name, each in times.items()}
        burning = smoothstep(ages["lit"] / 0.35)
        glowing = burning * np.exp(-np.maximum(ages["lit"] - self.lasts, 0) / 2)
        shown = np.zeros((3, len(known)), np.float32)
        shown[0, shell] = np.exp(-ages["wetted"] / self.drying) * (1 - burning * smoothstep(ages["wetted"] / 0.3))
        shown[1, shell] = np.maximum(smoothstep(ages["lit"] / 0.9), 0.6 * chars * smoothstep(ages["eaten"] / 0.5))
        shown[2, shell] = np.maximum(_ETCHING_KELVIN * np.exp(-ages["bitten"] / 0.6), _BURNING_KELVIN * glowing)
        shown = extrapolated(marks.tiles, shown, known, 3 * bool(len(shell))).host.reshape(3, -1)
        is_shown = shown[0] + shown[1] + shown[2] > 0
        near = extrapolated(marks.tiles, is_shown, is_shown, 2 * bool(len(shell))).read()
        shown[1], shown[2] = np.maximum(shown[1], marks.grids["char"]), shown[2] + np.float32(ROOM_TEMPERATURE)
        marks.grids |= dict(zip(SHOWN, shown, strict=True)) | {"touched": np.maximum(marks.grids["touched"], near)}


def _named(ignition: Ignition) -> str:
    return f"The ignition at {format_point(np.array(ignition.position))}"


def _inside(mask: Shape | Mesh, points: np.ndarray) -> np.ndarray:
    if isinstance(mask, Mesh) and "color" in mask.attributes:
        corners, weights = MeshQuery(mask.world_points, mask.triangulated().faces).barycentric(points)
        paint = np.reshape(mask.attributes["color"], (len(mask.points), -1))[:, :3].max(1)
        return (paint[corners] * weights).sum(1) > _HALF_GREY
    return Region(mask).distance(points) <= 0
