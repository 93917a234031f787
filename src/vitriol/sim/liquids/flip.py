"""The FLIP and APIC solver, in which particles hold the surface and the velocity."""

import math
from dataclasses import KW_ONLY, dataclass

from vitriol.core.causal import causal
from vitriol.core.tracks import Number, check_number, number_at
from vitriol.numerics.liquid.transfer import REACH_CELLS
from vitriol.sim.clock import Clock
from vitriol.sim.liquids.granular import advance_granular
from vitriol.sim.liquids.joint import solve_jointly
from vitriol.sim.liquids.liquid import Liquid
from vitriol.sim.liquids.solver import LiquidSolver
from vitriol.sim.liquids.step import LiquidStep
from vitriol.sim.world import World


@causal()
@dataclass(frozen=True)
class Flip(LiquidSolver):
    """The FLIP solver: move a liquid, keeping its volume, outside `solids`. List it after sources and forces.

    All of a list's liquids, and the free bodies of its `Fall`s, are solved together at the last of their solvers.

    solids: the names of the solids and walls that it meets; all of them by default.
    damping: how fast particles lose motion finer than a cell, in 1/s. 7.3 is a FLIP ratio of 0.97 at 240 Hz.
    apic: use APIC, which is smoother and keeps swirls, in place of FLIP, which splashes more. It ignores `damping`.
        By default a viscous liquid uses it, since FLIP would slow its spin.
    keep_volume: spread crowded particles and gather sparse ones.
    tolerance: the pressure solve's relative residual.
    slip: the solids and walls that a viscous liquid slides along, or True for all. It sticks to the others.
    Where particles have the attribute "swell", in 1/s, the liquid expands at that rate.
    """

    reach_cells = REACH_CELLS

    _: KW_ONLY
    damping: Number = 7.3
    apic: bool | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        check_number("Flip's damping", self.damping, 0)

    def __call__(self, world: World, clock: Clock) -> None:
        solve_jointly(self, world, clock)

    def flip_ratio(self, liquid: Liquid, clock: Clock) -> float | None:
        apic = liquid.is_viscous or liquid.is_granular if self.apic is None else self.apic
        return None if apic else math.exp(-number_at(self.damping, clock.middle) * clock.dt)

    def advance(self, step: LiquidStep) -> None:
        advance_particles(step)


def advance_particles(step: LiquidStep) -> None:
    """Take a step in which the particles hold the surface and the velocity."""
    for phase in step.phases:
        phase.liquid.level_set = None
        phase.use_ratio(phase.solver.flip_ratio(phase.liquid, step.clock))
    if any(phase.liquid.is_granular for phase in step.phases):
        return advance_granular(step)
    step.transfer_to_grid([phase.velocity for phase in step.phases])
    sdf, divergence = step.build_sdf()
    pressed, divergence = step.project(sdf, divergence)
    step.extrapolate(pressed)
    flow = step.apply_viscosity(pressed, sdf, divergence)
    step.keep_momentum(flow)
    step.measure_bulk(flow, sdf)
    targets = step.transfer_to_particles(flow)
    step.part_emulsions(sdf, pressed, targets)
    step.advect_particles(targets)
    step.drain_sealed(divergence)
