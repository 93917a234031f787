"""What both liquid solvers share: their settings, and the limits on a step's length."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from typing import TYPE_CHECKING, ClassVar

import numpy as np

from vitriol.core.boxes import bounds_of, grown
from vitriol.core.compute.kernels import Buffer, Ints, Vecs, in_runs_of, kernel, qd
from vitriol.core.errors import VitriolError, check_range
from vitriol.core.field import Field
from vitriol.core.internal import internal
from vitriol.core.tiles import Tiles
from vitriol.geometry.solids.solid import Solid
from vitriol.sim.clock import Clock
from vitriol.sim.liquids.liquid import Liquid
from vitriol.sim.liquids.step_speed import SPRAY_STRIDE
from vitriol.sim.uses import Role, Use
from vitriol.sim.world import Names, World

if TYPE_CHECKING:
    from vitriol.sim.liquids.step import LiquidStep


@dataclass
class LastPressure:
    """What a liquid's last step found, in cells of `cell` metres and in units of so many `pascals`."""

    tiles: Tiles | None = None
    values: Buffer | None = None
    cell: float = 0.0
    pascals: float = 0.0

    @classmethod
    def of(cls, world: World, liquid: str) -> "LastPressure":
        return world.scratch((cls, liquid), cls)


@internal("advance", "flip_ratio", "keeps_grids", "reach_cells")
@dataclass(frozen=True)
class LiquidSolver(ABC):
    """The settings of `Flip` and `LevelSet`, which differ in what carries the surface and the velocity."""

    reach_cells: ClassVar[float]  # How far from the particles its tiles must reach.
    keeps_grids: ClassVar[bool] = False  # Whether its state is more than its particles.

    liquid: str
    solids: Names = None
    _: KW_ONLY
    keep_volume: bool = True
    tolerance: float = 1e-4
    slip: bool | str | Sequence[str] = False

    def __post_init__(self) -> None:
        check_range(f"{type(self).__name__}'s tolerance", self.tolerance, 1e-6, 0.1)

    def uses(self) -> list[Use]:
        reads = ["viscosity", "swell", "cohesion"]
        return [Use(self.liquid, Role.SOLVER, kind=Liquid, joint=True, reads=reads, writes=["airborne"])]

    def pace(self, world: World, clock: Clock) -> float:
        liquid, colliders = world.liquid(self.liquid), world.colliders(self.solids)
        if not len(liquid.particles):
            return 0.0
        speed = top_speed(liquid.particles.buffer("velocity"))
        if not math.isfinite(speed):
            raise VitriolError(
                f"'{self.liquid}' has a velocity that is NaN or infinite. Check the operators that set it."
            )
        near = None
        # A piece that falls far from the liquid must not shorten its steps.
        if any(
            isinstance(solid, Solid) and (len(solid.pieces) > 1 or len(solid.rigid.poses)) for solid in colliders.solids
        ):
            near = grown(bounds_of([liquid.particles.buffer("position").read()]), speed * clock.dt)
        solids = colliders.top_speed(clock.time, clock.dt, near)
        if liquid.bulk_speed is not None:  # What a moving solid throws about is not free.
            speed = min(max(liquid.bulk_speed, speed / SPRAY_STRIDE) + solids, speed)
        return max(speed, solids) / liquid.cell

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
        """Return the pressure, in pascals, that the last step found.

        If part of the liquid touched one with other cells or solids, it is that part's.
        """
        last = LastPressure.of(world, self.liquid)
        if last.tiles is None or last.values is None:
            raise VitriolError(f"'{self.liquid}' has no pressure yet. Ask after a step.")
        return Field(last.tiles, last.values.read() * last.pascals, last.cell, world.origin + last.cell / 2)

    def flip_ratio(self, liquid: Liquid, clock: Clock) -> float | None:
        """Return how much of its own velocity a particle keeps through a step, or None for APIC."""
        return None

    @abstractmethod
    def advance(self, step: "LiquidStep") -> None:
        """Call a step's stages. Its first liquid is this solver's."""


def top_speed(velocity: Buffer) -> float:
    """Return the greatest speed, or NaN if any is not finite."""
    found = Buffer.zeros(1, np.int32)
    _max_speed(velocity.constant, len(velocity), found)
    square = float(found.read().view(np.float32)[0])
    return math.sqrt(square) if math.isfinite(square) else math.nan


@kernel
def _max_speed(velocity: Vecs, count: int, found: Ints) -> None:
    in_runs_of(16)
    for chunk in range((count + 1023) // 1024):
        top = 0  # Squares sort as their bits do, with NaN last.
        for n in range(chunk * 1024, qd.min(chunk * 1024 + 1024, count)):
            square = velocity[n][0] ** 2 + velocity[n][1] ** 2 + velocity[n][2] ** 2
            top = qd.max(top, qd.bit_cast(square, qd.i32) & 0x7FFFFFFF)
        qd.atomic_max(found[0], top)
