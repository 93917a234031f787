"""The joint solve: which of a world's liquids share a grid in a step, and stepping each such group."""

import contextlib
import copy
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from vitriol.core.tiles import Slot
from vitriol.numerics.regions import shared_blocks
from vitriol.sim.clock import Clock
from vitriol.sim.liquids.expansion import take_emitted
from vitriol.sim.liquids.phase import Phase
from vitriol.sim.liquids.solver import LiquidSolver
from vitriol.sim.liquids.step import LiquidStep
from vitriol.sim.solids.bodies import FreeBodies
from vitriol.sim.solids.fall import Fall
from vitriol.sim.world import World

_BLOCK_CELLS = 2  # Liquids touch where they are in neighbouring blocks of so many of the coarsest cells.


def solve_jointly(solver: LiquidSolver, world: World, clock: Clock) -> None:
    """Step all the list's liquids and free bodies, if this solver is its last."""
    members = (solver,) if clock.joint is None else clock.joint
    solvers = [each for each in members if isinstance(each, LiquidSolver)]
    phases = [Phase(each, world.liquid(each.liquid), take_emitted(world, each.liquid)) for each in solvers]
    for phase in phases:
        phase.liquid.bulk_speed = None
        if not len(phase.liquid.particles):
            phase.liquid.level_set = None
    bodies = FreeBodies.of(world, [each for each in members if isinstance(each, Fall)], clock)
    with _groups([phase for phase in phases if len(phase.liquid.particles)], world, clock) as groups:
        for group in groups:
            group[0].solver.advance(LiquidStep(group, world, clock, bodies))
    if bodies is not None:
        bodies.finish()


@contextlib.contextmanager
def _groups(phases: Sequence[Phase], world: World, clock: Clock) -> Iterator[Sequence[Sequence[Phase]]]:
    """Yield the groups that share a grid.

    Liquids that differ in their cells, solids or solver share one only where they touch, so each keeps its own
    elsewhere. Those parts are split from the rest for the step.
    """
    kinds = {(phase.liquid.cell, world.collider_names(phase.solver.solids)) for phase in phases}
    if len(phases) < 2 or (len(kinds) == 1 and not any(phase.solver.keeps_grids for phase in phases)):
        yield [phases] if phases else []
        return
    size = _BLOCK_CELLS * max(phase.liquid.cell for phase in phases)
    shared = shared_blocks([phase.position.read() for phase in phases], size)

    def meets(points: np.ndarray) -> np.ndarray:
        return shared.find(np.floor(points / size)) >= Slot.FIRST

    together, apart, parted = [], [], []
    for phase in phases:
        inside = meets(phase.position.read())
        if not inside.any():
            apart.append(phase)
        elif inside.all() or phase.solver.keeps_grids or phase.liquid.is_granular:
            together.append(phase)
        else:
            part = copy.copy(phase.liquid)
            part.particles = phase.liquid.particles.split_off(inside)
            parted.append((phase.liquid.particles, part.particles))
            together.append(replace(phase, liquid=part, emitted=[new[meets(new)] for new in phase.emitted]))
            apart.append(replace(phase, emitted=[new[~meets(new)] for new in phase.emitted]))
    _say_if_coarsened(together, clock)
    try:
        yield [[phase] for phase in apart] + [together] * bool(together)
    finally:
        for rest, taken in parted:
            rest.take_back(taken)


def _say_if_coarsened(together: Sequence[Phase], clock: Clock) -> None:
    for phase in together:
        coarsest = max(together, key=lambda each: each.liquid.cell)
        if coarsest.liquid.cell > 2.001 * phase.liquid.cell:
            clock.warn(
                f"Where '{phase.name}' touches '{coarsest.name}', it is solved in that one's cells of "
                f"{coarsest.liquid.cell:g} m. Make those smaller to keep its detail there."
            )
