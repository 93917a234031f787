"""The gas (pyro) solver."""

import functools
import math
from dataclasses import KW_ONLY, dataclass

import numpy as np

from vitriol.core.causal import causal
from vitriol.core.compute.kernels import Buffer
from vitriol.core.errors import VitriolError, check_range
from vitriol.core.tracks import Number, Vector, check_number, check_vectors, number_at, vector_at
from vitriol.geometry.colliders.cut_cells import CutCells
from vitriol.geometry.colliders.open_cells import ClosedCells, find_open_cells, open_mask
from vitriol.geometry.shapes import Box
from vitriol.numerics.advection import Backtrace, trace
from vitriol.numerics.boundary import Boundary
from vitriol.numerics.faces import add_uniform, at_centres
from vitriol.numerics.gas.bulk_speed import bulk_speed
from vitriol.numerics.gas.mixing import mix
from vitriol.numerics.gas.pressure import clamp_narrow_faces, project_gas, target_divergence
from vitriol.numerics.gas.refinement import FineBacktrace, Wisps
from vitriol.numerics.gas.reflection import advect_reflected
from vitriol.numerics.gas.sealed import open_fractions
from vitriol.numerics.gas.state import TileSummary, coarse_state, summarise_tiles
from vitriol.numerics.gas.vorticity import max_vorticity, vorticity, with_eddy_viscosity
from vitriol.numerics.peaks import max_abs
from vitriol.sim.clock import Clock
from vitriol.sim.gases.activation import air_tiles, fine_tiles
from vitriol.sim.gases.bulk import Bulk, bulk_of
from vitriol.sim.gases.feathering import feather
from vitriol.sim.gases.gas import Gas
from vitriol.sim.gases.placing import push_out_of_liquid, push_out_of_solids
from vitriol.sim.gases.transport import advect_gas, dilute
from vitriol.sim.liquids.liquid import Liquid
from vitriol.sim.uses import Role, Use
from vitriol.sim.world import Names, World

_MAX_CFL = 100  # In cells a step. The tiles that a longer backtrace may reach would fill any memory.


@causal()
@dataclass(frozen=True)
class Flow:
    """The gas (pyro) solver: project and advect a gas round `solids`. Put it after the sources, burning and forces.

    solids: the names of the solids and walls that it meets; all of them by default.
    limit: a box, beyond which the gas fades away within six cells. Without one it goes as far as it goes.
    wind: the velocity of the open air, in m/s.
    wisps: how much eddies finer than the velocity's cells stir a gas that has detail.
    padding: the cells of moving air that are kept round the visible gas.
    tolerance: the pressure solve's relative residual.
    mixing: how much eddies finer than the cells mix heat, fuel and air. 1 is physical, and dims a coarse flame.
    liquids: the names of those whose bulk it cannot enter, and is pushed by; all of them by default. It passes through
        spray, films under a cell thick, and mist of under 50 kg/m³. What is given off under one comes out on top.
    core: a box inside the limit. From its sides out to the limit's, smoke and flame thin away, so that no edge shows.
    """

    gas: str
    solids: Names = None
    _: KW_ONLY
    limit: Box | None = None
    wind: Vector = (0.0, 0.0, 0.0)
    wisps: Number = 0.5
    padding: int = 4
    tolerance: float = 1e-3
    mixing: Number = 0.0
    liquids: Names = None
    core: Box | None = None

    def __post_init__(self) -> None:
        for name in ("limit", "core"):
            if not isinstance(box := getattr(self, name), Box | None):
                raise VitriolError(f"Flow's {name} is a {type(box).__name__}; give a Box.")
        if self.core is not None and (self.limit is None or (_margins(self.core, self.limit) < 0).any()):
            raise VitriolError("Flow's core must lie inside a limit. Give a larger limit, or leave the core out.")
        check_vectors("Flow's wind", self.wind)
        check_number("Flow's wisps", self.wisps, 0, 4)
        check_number("Flow's mixing", self.mixing, 0, 4)
        check_range("Flow's padding", self.padding, 2, 256)
        check_range("Flow's tolerance", self.tolerance, 1e-6, 0.1)

    def uses(self) -> list[Use]:
        return [Use(self.gas, Role.SOLVER, kind=Gas), *(Use(name, kind=Liquid) for name in self._liquids or ())]

    @property
    def _liquids(self) -> list[str] | None:
        return None if self.liquids is None else [self.liquids] if isinstance(self.liquids, str) else list(self.liquids)

    def prepare(self, world: World, clock: Clock) -> None:
        if self.gas in world:  # Its sources act before the first step's solve, and must know.
            world.gas(self.gas).liquids = self._liquids

    def __call__(self, world: World, clock: Clock) -> None:
        gas, colliders = world.gas(self.gas), world.colliders(self.solids)
        self._apply_wind(gas, clock)
        gas.limit, gas.liquids = None if self.limit is None else self.limit.bounds, self._liquids
        if not len(gas.tiles) and not len(gas.air):
            return
        if (bulk := bulk_of(world, clock, gas)) is not None:
            push_out_of_liquid(gas, bulk, colliders, clock)
        if self.core is not None and self.limit is not None:
            feather(gas, self.core.bounds, _margins(self.core, self.limit), clock.dt)
        summary = summarise_tiles(gas.tiles, gas.values, gas.fine_cell)
        closed = world.scratch((ClosedCells, self.gas, colliders), lambda: ClosedCells(colliders, gas.fine_cell))
        cut_cells = world.scratch((Flow, self.gas, colliders), lambda: CutCells(colliders, gas.cell))
        gas.move_air(air_tiles(gas, summary, colliders, self.padding, clock.memory.get("wind")))
        boundary = cut_cells.boundary(gas.air, clock.time, clock.dt)
        if bulk is not None:
            boundary = bulk.blocking(gas, boundary)
        pressure, density, growth, unmet = self._project(gas, closed, boundary, clock)

        centred, dt_over_cell = at_centres(gas.air, gas.velocity), clock.dt / gas.cell
        backtrace, curl = trace(gas.air, centred, dt_over_cell), vorticity(gas.air, centred)
        is_open = self._advect_scalars(gas, closed, bulk, summary, growth, unmet, backtrace, curl, clock)
        if mixing := number_at(self.mixing, clock.middle):
            mix(gas.tiles, gas.values, gas.nested(), curl, is_open, mixing * clock.dt / gas.cell)
        diffused = with_eddy_viscosity(gas.air, gas.velocity, curl, boundary.face_fraction, dt_over_cell)
        share = 0.5 * min(clock.dt / clock.last_dt, 1) if clock.last_dt else 0.0  # A first pressure is only a jolt.
        gas.velocity = advect_reflected(gas.air, diffused, pressure, density, boundary.face_fraction, backtrace, share)

    def pace(self, world: World, clock: Clock) -> float:
        gas = world.gas(self.gas)
        if not len(gas.air):
            return 0.0
        if not math.isfinite(speed := max_abs(gas.velocity)):
            raise VitriolError(f"'{self.gas}' has a velocity that is NaN or infinite. Check the operators that set it.")
        if (
            gas.hottest
        ):  # A hot gas's peak flickers. A cold one's is a vortex's core or a jet, which must keep its shape.
            speed = bulk_speed(gas.velocity, speed)
        return max(speed, world.colliders(self.solids).top_speed(clock.time, clock.dt)) / gas.cell

    def _apply_wind(self, gas: Gas, clock: Clock) -> None:
        """Change the velocity of all the air, the constant tiles included, by as much as the wind has."""
        wind = vector_at(self.wind, clock.middle).astype(np.float32)
        if (change := wind - clock.memory.get("wind", np.zeros(3, np.float32))).any():
            add_uniform(gas.velocity, change, gas.velocity)
            clock.memory["wind"] = wind

    def _project(
        self, gas: Gas, closed: ClosedCells, boundary: Boundary, clock: Clock
    ) -> tuple[Buffer, Buffer, Buffer, Buffer | None]:
        """Return each coarse cell's pressure, density and log growth, and the growth that a sealed region denies."""
        heat, growth = coarse_state(gas.tiles, gas.values, gas.shift, gas.air, growing=True)
        density, gas.swelling, divergence = target_divergence(heat, growth, gas.expansion, clock.dt, gas.cell)
        sealed = clock.memory.get("sealed", False)
        volumes = functools.partial(_open_fractions, gas, closed, clock)
        solved = project_gas(gas.air, gas.velocity, density, divergence, boundary, self.tolerance, sealed, volumes)
        clock.memory["sealed"] = solved.removed is not None
        clock.memory["shut in"] = False
        remedy = "A solid may be crushing it: give it a way out, or raise the tolerance."
        clock.check_solve(f"The pressure in '{self.gas}'", solved.residual, self.tolerance, remedy)
        if closed.colliders.solids:
            clamp_narrow_faces(gas.velocity, boundary)
        if solved.removed is None:
            return solved.values, density, growth, None
        # A pocket in an eaten solid is sealed too, but must not change how the open air round it is advected.
        amounts = np.abs(heat.read()) + np.abs(growth.read())
        clock.memory["shut in"] = bool(amounts[solved.removed.read() != 0].sum() >= 0.5 * amounts.sum())
        # A pocket with next to no volume would be denied far more than any cell asked for.
        denied = solved.removed.read() * np.float32(clock.dt / gas.cell)
        denied = denied.clip(min(2 * growth.read().min(), -0.1), max(2 * growth.read().max(), 0.1))
        return solved.values, density, growth, Buffer(denied)

    def _advect_scalars(
        self, gas: Gas, closed: ClosedCells, bulk: Bulk | None, summary: TileSummary,
        growth: Buffer, unmet: Buffer | None, backtrace: Backtrace, curl: Buffer, clock: Clock,
    ) -> Buffer:  # fmt: skip
        """Advect smoke, heat and fuel on to the fine tiles that they can reach. Return 1 for each open cell."""
        speed, colliders = max_abs(gas.velocity), closed.colliders
        if not (cfl := speed * clock.dt / gas.cell) < _MAX_CFL:
            raise VitriolError(
                f"'{self.gas}' has blown up, to {speed:.3g} m/s. Use less fuel or force, or more substeps."
            )
        reach = math.ceil(cfl * gas.detail) + 1
        fine = FineBacktrace(gas.air, gas.shift, backtrace.back, curl, self._wisps(gas, curl, clock))
        active = fine_tiles(gas, summary, colliders, fine, reach, clock)
        conserved = dilute(gas, active.tiles, summary, growth, unmet, cfl)
        cells = find_open_cells(closed, clock.time, clock.dt, gas.tiles, reach)
        if push_out_of_solids(gas, cells, colliders, clock):
            conserved.channels[:] = summarise_tiles(gas.tiles, gas.values, gas.fine_cell).channels
        if bulk is not None:
            cells = bulk.closing(gas, cells)
        back, bodies = fine.on(gas.tiles, gas.nested()), colliders.view(clock.time, clock.dt)
        advect_gas(gas, conserved, back, active.bounds, reach, cells, bodies, active.stirred, clock.memory["shut in"])
        return cells.after

    def _wisps(self, gas: Gas, curl: Buffer, clock: Clock) -> Wisps:
        wisps = number_at(self.wisps, clock.middle)
        if gas.detail == 1 or not wisps:
            return Wisps()
        # An eddy that the cells miss is about as fast as the velocity differs between them.
        phase = clock.memory["phase"] = clock.memory.get("phase", 0.0) + 0.1 * max_vorticity(curl) * clock.dt / gas.cell
        return Wisps(wisps * clock.dt / gas.fine_cell, phase, clock.seed[0])


def _margins(core: Box, limit: Box) -> np.ndarray:
    """Return how far a limit's lower and upper sides lie outside its core's, in metres."""
    return (limit.bounds - core.bounds) * [[-1], [1]]


def _open_fractions(gas: Gas, closed: ClosedCells, clock: Clock) -> np.ndarray:
    is_open = open_mask(closed.bits(gas.tiles, clock.time, clock.dt))
    return open_fractions(gas.tiles, gas.nested(), gas.air, is_open)
