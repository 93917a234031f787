"""What a gas's advection and mixing must get right for a flame to behave."""

import numpy as np
import pytest
from gases import filled, set_velocity, stored

import vitriol as vt
from vitriol.core.compute.kernels import Buffer
from vitriol.numerics.advection import advect_velocity, trace
from vitriol.numerics.faces import at_centres
from vitriol.numerics.gas.mixing import mix
from vitriol.numerics.gas.state import GasChannel
from vitriol.numerics.gas.vorticity import vorticity
from vitriol.sim.gases import activation

CELL = 0.02
CUBE = vt.Box((-0.3,) * 3, (0.3,) * 3)


def carried(gas, dt, steps):
    """Carry a gas's velocity by itself, with no pressure."""
    opening = Buffer(np.ones((len(gas.velocity) // 3, 3), np.float32))
    for _ in range(steps):
        moves = trace(gas.air, at_centres(gas.air, gas.velocity), dt / CELL)
        gas.velocity = advect_velocity(gas.air, gas.velocity, opening, moves)


def test_an_updraught_draws_no_fresh_air_through_the_floor():
    world, channels, _ = filled(vt.Box((-0.3, 0.02, -0.3), (0.3, 0.3, 0.3)), CELL)
    gas = world["gas"]
    channels[GasChannel.WASTE] = 1
    set_velocity(gas, lambda at: at * [-10, 20, -10])
    vt.Flow("gas")(vt.World(gas=gas, floor=vt.Walls.floor()), vt.Clock(0, 0.005))
    assert gas.velocity_at([(0, 0.03, 0)])[0, 1] > 0.2
    assert gas.field("oxygen").sample([(0.01, 0.01, 0.01)]) < 1e-4


def test_a_slow_ripple_drifts_without_fading():
    gas = filled(CUBE, CELL)[0]["gas"]
    set_velocity(gas, lambda at: np.outer(np.sin(at[:, 0] * np.pi / 0.16), [0, 0.01, 0]) + np.array([0.2, 0, 0]))
    carried(gas, 0.01, 20)
    x = np.arange(-0.11, 0.2, CELL)
    found = gas.velocity_at(np.outer(x, [1, 0, 0]))[:, 1]
    assert found == pytest.approx(0.01 * np.sin((x - 0.04) * np.pi / 0.16), abs=6e-4)  # Upwind loses 13e-4.


def test_a_flow_is_carried_out_of_the_tiles():
    gas = filled(CUBE, CELL)[0]["gas"]
    set_velocity(gas, lambda at: np.outer(1 + at[:, 1], [0.1, 0, 0]) + np.array([0, 1, 0]))
    top = (gas.air.coords[:, 1].max() + 1) * 8 * CELL - CELL / 2
    carried(gas, 0.01, 1)
    change = gas.velocity_at([(0, top, 0.01)])[0, 0] - 0.1 * (1 + top)
    assert change == pytest.approx(-0.001, rel=0.5)  # The last row is traced at about half its speed.


def test_flow_mixes_only_when_asked():
    def peak(**settings):
        world, channels, points = filled(CUBE, CELL)
        channels[GasChannel.FUEL] = 0.5 * (np.abs(points[:, 1:] - CELL / 2).max(1) < CELL / 2)
        set_velocity(world["gas"], lambda at: np.outer(at[:, 1], [5, 0, 0]))
        vt.Flow("gas", **settings)(world, vt.Clock(0, 0.01))
        return world["gas"].field("vapour").sample([(0.01, 0.01, 0.01)])[0]

    assert 1 - peak(mixing=1) / peak() == pytest.approx(4 * 0.22**2 / 0.5 * 5 * 0.01, rel=0.3)


@pytest.mark.parametrize("detail", [1, 2])
def test_shear_spreads_fuel_at_the_eddy_diffusivity_and_loses_none(detail):
    world, channels, points = filled(CUBE, CELL * detail, detail=detail)
    gas, shear, dt = world["gas"], 50, 0.01
    channels[GasChannel.FUEL] = np.linalg.norm(points, axis=1) < 0.05
    set_velocity(gas, lambda at: np.outer(at[:, 1], [shear, 0, 0]))
    before, room = stored(gas, "vapour")[0], Buffer(np.ones(gas.size, np.float32))
    mix(
        gas.tiles,
        gas.values,
        gas.nested(),
        vorticity(gas.air, at_centres(gas.air, gas.velocity)),
        room,
        dt / gas.cell,
    )
    after = stored(gas, "vapour")[0]
    assert after.sum() == pytest.approx(before.sum(), rel=1e-5)
    diffusivity = (0.22 * CELL) ** 2 * shear / 0.5
    assert (after - before) @ (points**2).sum(1) / before.sum() == pytest.approx(6 * diffusivity * dt, rel=1e-3)


@pytest.mark.parametrize(("fast", "expected"), [(0.5, 3.0), (0.015, 2.0), (1.0, 3.0)])
def test_a_hot_gas_s_pace_is_that_of_its_bulk_but_never_under_two_thirds_of_its_peak(fast, expected):
    world = filled(CUBE, CELL)[0]
    rising = world["gas"].velocity.host.reshape(3, -1)[1]
    rising[:] = np.where(np.random.default_rng(0).random(len(rising)) < fast, -3, 1)
    world["gas"].hottest = 0.0
    assert vt.Flow("gas").pace(world, vt.Clock(0, 0.01)) == pytest.approx(3 / CELL)
    world["gas"].hottest = 1.0
    assert vt.Flow("gas").pace(world, vt.Clock(0, 0.01)) == pytest.approx(expected / CELL)


@pytest.mark.parametrize("detail", [1, 2])
def test_leaving_out_the_tiles_that_no_gas_reaches_changes_nothing(detail, monkeypatch):
    def smoke():
        world = vt.World(gas=vt.Gas(0.04, detail))
        jet = vt.Inject("gas", vt.Sphere((0, 0, 0), 0.08), smoke=100, velocity=(8, 1, 0))
        vt.Simulation(world, [jet, vt.Flow("gas", padding=12)], cfl=6).advance(0.15)
        return world["gas"].field("density")

    tight = smoke()
    monkeypatch.setattr(activation, "found_upstream", lambda coords, *_: np.ones(len(coords)))
    wide = smoke()
    assert len(tight.tiles) < 0.8 * len(wide.tiles)
    assert np.abs(tight.on(wide.tiles).values - wide.values).max() < 1e-4 * wide.values.max()
