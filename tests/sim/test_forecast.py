import numpy as np
import pytest
from support import play, unmoved

import vitriol as vt
from vitriol.sim.forecast import forecast


def test_particles_are_counted_as_the_sources_make_them():
    def simulation():
        world = vt.World(water=vt.Liquid(0.02), dust=vt.Swarm(lifetime=0.25), tank=vt.Walls((0, 0, 0), (1, 1, 1)))
        spout = vt.Nozzle((0.5, 0.5, 0.5), (0, 1, 0), 0.05)
        steps = [
            vt.Fill("water", vt.Box((-0.2, 0, 0), (0.2, 0.2, 0.2))),
            vt.Emit("water", spout, vt.Track({0: 0.0, 1: 2.0}), start=0.1, stop=0.8),
            vt.Emit("dust", spout, 0.1, rate=40_000),
            vt.Fly("dust"),
            unmoved,
        ]
        return vt.Simulation(world, steps)

    found, played = forecast(simulation(), 24, 1 / 24), simulation()
    play(played, 24)
    for name, cell, amount in found.rows:
        assert cell == played.world[name].cell
        assert int(amount.split()[0].replace(",", "")) == pytest.approx(len(played.world[name].particles), rel=0.05)
    assert len(found.rows) == 2 and forecast(np.sin, 24, 1 / 24) is None


def test_a_gas_grows_with_its_limit_and_detail():
    def needs(side, detail):
        steps = [vt.Flow("gas", limit=vt.Box((0, 0, 0), (side, 1, 1)))]
        return forecast(vt.Simulation(vt.World(gas=vt.Gas(0.02, detail)), steps), 24, 1 / 24).memory

    assert needs(3, 2) == pytest.approx(24 * needs(1, 1))
