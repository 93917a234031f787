import pytest
from support import unmoved

import vitriol as vt
from vitriol.numerics import masks
from vitriol.sim.liquids.constraints import Constraint

BLOCK = vt.Box((0, 0, 0), (0.2, 0.2, 0.2)).mesh()
OPERATORS = [
    vt.Wake("goo", [vt.Cue(1.0)]),
    vt.Steer("goo", BLOCK, {1.0: BLOCK.points * 0.1}),
    vt.Steady("goo"),
    vt.Stray("goo", vt.some(0.5), slowing=2),
    vt.Stray("goo", vt.some(0.5), cooling=2),
    vt.Emit("goo", vt.Nozzle((1, 1, 1), (0, -1, 0), 0.1), 1),
]


def filled(*steps):
    return vt.Simulation(vt.World(goo=vt.Liquid(0.05, viscosity=1)), [vt.Fill("goo", BLOCK, rest=True), *steps])


@pytest.mark.parametrize("operator", OPERATORS, ids=lambda each: type(each).__name__)
def test_an_operator_declares_the_constraints_that_it_sets(operator):
    simulation = filled(operator, unmoved)
    simulation.advance(0.05)
    declared = {kind for use in operator.uses() for kind in use.constrains}
    assert {kind for kind in Constraint if kind in simulation.world["goo"].constraints} == declared


def test_a_constraint_after_the_solver_is_refused():
    with pytest.raises(vt.VitriolError, match="Put the solver after Steady"):
        filled(vt.Flip("goo"), vt.Steady("goo")).advance(0.05)


def test_drags_add_within_a_step_and_start_again_in_the_next():
    def drag(world, clock):
        world["goo"].constraints.drag(world, masks.constant(1.5, len(world["goo"].particles)))

    simulation = filled(drag, drag)
    for _ in range(2):
        simulation.advance(0.05)
        assert (simulation.world["goo"].particles["_drag"] == 3).all()  # The name that released checkpoints hold.
