"""The smoke ring in docs/validation.md."""

import pytest

from validation import ring
from vitriol.numerics.advection import advect_velocity
from vitriol.sim.gases import flow

pytestmark = pytest.mark.slow


def test_reflection_doubles_the_energy_that_a_smoke_ring_keeps_in_no_more_steps(monkeypatch):
    def kept(cfl):
        simulation = ring.launched(8, cfl)
        energies = ring.energies(simulation, ring.TIMES)
        assert energies.max() < 1
        return energies[-1], simulation.world.steps

    reflected, steps = kept(2.7)  # It stays faster, so the same number of steps are longer in cells.
    monkeypatch.setattr(flow, "advect_reflected", lambda t, v, p, d, f, back, share: advect_velocity(t, v, f, back))
    plain, plain_steps = kept(2.0)
    assert reflected > 2 * plain and steps <= plain_steps


@pytest.mark.validate
def test_a_finer_ring_keeps_its_energy_too():
    assert not ring.ring(12).missed
