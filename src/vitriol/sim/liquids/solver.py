"""What both liquid solvers share: pressure, viscosity, surface tension, collisions and the length of a step."""

import math
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass

import numpy as np

from vitriol.core import limits
from vitriol.core.compute.kernels import Buffer, Floats, Vecs, in_runs_of, kernel, qd
from vitriol.core.errors import VitriolError, check_range, unknown
from vitriol.core.field import Field
from vitriol.core.particles import Particles
from vitriol.core.tiles import Tiles
from vitriol.geometry.colliders.colliders import Colliders
from vitriol.geometry.colliders.cut_cells import CutCells
from vitriol.geometry.colliders.sweep import sweep
from vitriol.geometry.solids.solid import Solid
from vitriol.numerics.binning import Bins, bin_particles
from vitriol.numerics.boundary import Boundary
from vitriol.numerics.liquid import capillarity
from vitriol.numerics.liquid.level import Level
from vitriol.numerics.liquid.projection import Demands, Projection, project
from vitriol.numerics.liquid.transfer import Deposit
from vitriol.numerics.poisson import Solution
from vitriol.numerics.splat import Splat
from vitriol.sim.clock import Clock
from vitriol.sim.liquids.guides import is_thick
from vitriol.sim.liquids.thickness import TOLERANCE, Thickness
from vitriol.sim.uses import Role, Use
from vitriol.sim.world import Names, World

_SKIN_CELLS = 0.1
_BYTES_A_TILE = 130_000
_FEWER_TILES = "Use larger cells, or a Sink for spray. Finished frames are kept."
_MOST_GROWTH = math.log(4)  # Liquid that swells further has too few particles for a cell, and breaks into spray.


@dataclass
class _Workspace:
    """What one step leaves for the next. No result depends on it."""

    cut_cells: CutCells
    tiles: Tiles | None = None
    pressure: Solution | None = None
    pascals: float = 0.0


@dataclass(frozen=True)
class LiquidSolver:
    """The settings and stages of `Flip` and `LevelSet`, which differ in what carries the surface and the velocity."""

    liquid: str
    solids: Names = None
    _: KW_ONLY
    keep_volume: bool = True
    tolerance: float = 1e-4
    slip: bool | str | Sequence[str] = False

    def __post_init__(self) -> None:
        check_range(f"{type(self).__name__}'s tolerance", self.tolerance, 1e-6, 0.1)

    def uses(self) -> list[Use]:
        return [Use(self.liquid, Role.SOLVER, reads=["viscosity", "swell"])]

    def _sort(self, world: World, clock: Clock, reach_cells: float) -> tuple[Bins, Boundary]:
        """Sort the particles into tiles that reach so far round them, and cut those with the solids."""
        liquid, work = world.liquid(self.liquid), self._workspace(world)
        reach = max(reach_cells, capillarity.REACH_CELLS) if liquid.surface_tension else reach_cells
        bins = bin_particles(liquid.particles.buffer("position"), liquid.cell, reach, work.tiles)
        limits.LIQUID_TILES.check(f"'{self.liquid}'", len(bins.tiles), _FEWER_TILES, _BYTES_A_TILE)
        liquid.particles.reorder(bins.order)
        return bins, work.cut_cells.boundary(bins.tiles, clock.time, clock.dt)

    def _move(self, world: World, clock: Clock, target: Buffer) -> None:
        """Move the particles that nothing holds toward `target`, as far as the solids let them."""
        liquid, bodies = world.liquid(self.liquid), world.colliders(self.solids).view(clock.time, clock.dt)
        particles = liquid.particles
        position, velocity = particles.buffer("position"), particles.buffer("velocity")
        held = np.flatnonzero(particles["_held"]) if "_held" in particles else None
        places = None if held is None else position.read()[held]
        sweep(bodies, position, target, velocity, _SKIN_CELLS * liquid.cell)
        if held is not None:
            position.host[held], velocity.host[held] = places, 0

    def _solve(
        self, world: World, clock: Clock, tiles: Tiles, grid: Deposit, level: Level, outflow: Buffer | None,
        boundary: Boundary,
    ) -> Projection:  # fmt: skip
        """Apply pressure and surface tension; to a thick liquid, then viscosity and pressure again."""
        liquid, work = world.liquid(self.liquid), self._workspace(world)
        thick = is_thick(liquid)
        work.tiles, work.pascals = tiles, liquid.density * liquid.cell / clock.kick
        correction, jump = self.keep_volume * liquid.cell / clock.dt, None
        if liquid.surface_tension:
            scale = liquid.surface_tension / liquid.cell / work.pascals
            jump = capillarity.surface_curvature(tiles, level, boundary, scale)

        def projected(velocity: Buffer, correction: float, demands: Demands) -> Projection:
            found = project(tiles, velocity, grid.face_weight, level, boundary, self.tolerance, correction, demands)
            remedy = "A solid may be crushing it: give it a way out, or raise the tolerance."
            clock.check_solve(f"The pressure in '{self.liquid}'", found.pressure.residual, self.tolerance, remedy)
            return found

        solved = projected(grid.velocity, 0.0 if thick else correction, Demands(outflow, jump, thick))
        work.pressure = solved.pressure
        if not thick:
            return solved
        thickness = Thickness.of(liquid, tiles, grid, boundary, *self._sticky_and_slippery(world), clock)
        velocity, viscous = thickness.solve(solved.velocity, clock.dt / liquid.cell)
        remedy = "Narrow its range, or use more substeps."
        clock.check_solve(f"The viscosity of '{self.liquid}'", viscous.error, 10 * TOLERANCE, remedy)
        solved = projected(velocity, correction, Demands(outflow, None, True, thickness.yielding()))
        thickness.turn(solved, viscous)
        return solved

    def _sticky_and_slippery(self, world: World) -> tuple[Colliders, Colliders]:
        names = world.collider_names(self.solids)
        slippery = names if self.slip is True else world.collider_names(self.slip or ())
        for name in slippery:
            if name not in names:
                raise unknown(f"solid in {type(self).__name__}'s slip", name, names)
        return world.colliders([name for name in names if name not in slippery]), world.colliders(slippery)

    def pace(self, world: World, clock: Clock) -> float:
        liquid, colliders = world.liquid(self.liquid), world.colliders(self.solids)
        if not len(liquid.particles):
            return 0.0
        speed = _top_speed(liquid.particles.buffer("velocity"))
        if not math.isfinite(speed):
            raise VitriolError(
                f"'{self.liquid}' has a velocity that is NaN or infinite. Check the operators that set it."
            )
        near = None
        # A piece that falls far off hurries no one.
        if any(isinstance(solid, Solid) and len(solid.pieces) > 1 for solid in colliders.solids):
            position, reach = liquid.particles.buffer("position").read(), speed * clock.dt
            near = np.array([position.min(0) - reach, position.max(0) + reach])
        return max(speed, colliders.top_speed(clock.time, clock.dt, near)) / liquid.cell

    def longest_step(self, world: World, clock: Clock) -> float:
        """Return the capillary limit, in seconds (Brackbill, Kothe and Zemach 1992).

        Viscosity lengthens it (Galusinski and Vigneaux 2008).
        """
        liquid = world.liquid(self.liquid)
        if not liquid.surface_tension:
            return math.inf
        inertial = math.sqrt(liquid.density * liquid.cell**3 / (2 * math.pi * liquid.surface_tension))
        viscous = liquid.least_viscosity * liquid.cell / (2 * liquid.surface_tension)
        return viscous + math.hypot(viscous, inertial)

    def pressure(self, world: World) -> Field:
        """Return the pressure, in pascals, that the last step found."""
        work, cell = self._workspace(world), world.liquid(self.liquid).cell
        if work.tiles is None or work.pressure is None:
            raise VitriolError(f"'{self.liquid}' has no pressure yet. Ask after a step.")
        return Field(work.tiles, work.pressure.values.read() * work.pascals, cell, world.origin + cell / 2)

    def _workspace(self, world: World) -> _Workspace:
        colliders, cell = world.colliders(self.solids), world.liquid(self.liquid).cell
        return world.scratch((LiquidSolver, self.liquid, colliders), lambda: _Workspace(CutCells(colliders, cell)))


def swollen(particles: Particles, tiles: Tiles, cell: float, weight: Buffer, dt: float) -> tuple[Buffer, Buffer | None]:
    """Return the cells' weights counting how far particles have swollen, and the outflow (m/s) that they ask for.

    Without the first, volume correction would draw swollen liquid together again.
    """
    if "swell" not in particles:
        return weight, None
    if "_grown" not in particles:
        particles["_grown"] = 0.0
    swell, grown = particles["swell"], particles["_grown"]
    amounts = np.stack([np.expm1(grown), swell * np.float32(cell)], 1)
    extra, outflow = Splat(tiles, cell, particles["position"]).spread(amounts).read().reshape(2, -1)
    particles["_grown"] = np.clip(grown + swell * dt, -_MOST_GROWTH, _MOST_GROWTH)
    return Buffer(weight.read() + extra), Buffer(outflow / np.maximum(weight.read(), 1e-6))


def _top_speed(velocity: Buffer) -> float:
    chunks = len(velocity) // 1024 + 1
    survey = Buffer.empty(2 * chunks)
    _survey_speeds(velocity.constant, len(velocity), chunks, survey)
    found = survey.read()
    return math.sqrt(found[::2].max()) if np.isfinite(found).all() else math.nan


@kernel
def _survey_speeds(velocity: Vecs, count: int, chunks: int, found: Floats) -> None:
    in_runs_of(16)
    for chunk in range(chunks):
        top, total = 0.0, 0.0  # A maximum may drop a NaN; a sum cannot.
        for n in range(chunk * 1024, qd.min(chunk * 1024 + 1024, count)):
            top = qd.max(top, velocity[n].norm_sqr())
            total += velocity[n].norm_sqr()
        found[2 * chunk], found[2 * chunk + 1] = top, total
