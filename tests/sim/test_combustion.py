"""Burning, and the flame front."""

import numpy as np
import pytest
from gases import assert_ledger_closes, centre, filled, stepped, stored, total
from support import play

import vitriol as vt
from vitriol.numerics.gas.state import Front, GasChannel

CUBE = vt.Box((-0.3,) * 3, (0.3,) * 3)
PROPANE = vt.FUELS["propane"]
PERFECT = 1 / (1 + PROPANE.air)
CELL = 0.02


def premixed(share=PERFECT / 2, lit=0.06, kelvin=400.0, box=CUBE):
    """Return a still, unswelling mixture whose front is a ball of radius `lit`."""
    world, channels, points = filled(box, CELL, expansion=0)
    channels[GasChannel.FUEL], channels[GasChannel.HEAT] = share, kelvin / 293 - 1
    channels[GasChannel.FRONT] = np.clip(Front.EDGE + (lit - np.linalg.norm(points, axis=1)) / CELL, 0, 50)
    world["gas"].hottest = kelvin / 293 - 1
    return world, channels, points


def test_oxygen_is_what_fuel_and_waste_leave():
    world, channels, _ = filled(CUBE, 0.1)
    channels[GasChannel.FUEL, :5], channels[GasChannel.WASTE, :5] = [0, 0.3, 0.3, 1, 0], [0, 0, 0.5, 0, 1]
    assert stored(world["gas"], "oxygen")[0][:5] == pytest.approx([1, 0.7, 0.2, 0, 0], abs=1e-6)


@pytest.mark.parametrize("share", [PERFECT / 2, PERFECT, 0.5])
def test_a_mixture_burns_to_its_limit_and_makes_its_waste_heat_and_soot(share):
    world, _, _ = premixed(share, lit=9, kelvin=298)
    gas, before = world["gas"], world["gas"].vapour
    play(stepped(world, [vt.Burn("gas", rate=500, ignition=0)], 3), 2)
    burnt = min(share, (1 - share) / PROPANE.air)
    assert gas.ledger["burnt"] == pytest.approx(before * burnt / share, rel=1e-4)
    assert gas.vapour == pytest.approx(before - gas.ledger["burnt"], abs=1e-5 * before)
    assert stored(gas, "vapour")[0].min() >= 0
    assert stored(gas, "waste")[0] == pytest.approx(burnt / PERFECT, rel=1e-3)
    assert stored(gas, "temperature")[0] == pytest.approx(298 + (PROPANE.flame - 298) * burnt / PERFECT, rel=0.004)
    assert stored(gas, "density")[0] == pytest.approx(burnt * 1.2 * PROPANE.soot * 8700, rel=1e-3)


def test_waste_moves_with_the_gas():
    world, channels, points = premixed(lit=9)
    channels[:, np.linalg.norm(points, axis=1) > 0.12] = 0
    play(stepped(world, [vt.Burn("gas", rate=500)]), 1)
    play(vt.Simulation(world, [vt.Flow("gas", wind=(1, 0, 0))]), 6)
    assert centre(world["gas"], "waste") == pytest.approx([0.25, 0, 0], abs=0.005)


def test_a_rich_ball_burns_at_its_skin():
    world, channels, points = premixed(lit=9)
    radius = np.linalg.norm(points, axis=1)
    channels[GasChannel.FUEL] = np.clip((0.2 - radius) / 0.06, 0, 1)
    play(stepped(world, [vt.Burn("gas")]), 3)
    waste = stored(world["gas"], "waste")[0]
    assert waste[radius < 0.14].max() == 0
    assert waste[(radius > 0.185) & (radius < 0.195)].min() > 0.6


@pytest.mark.slow
@pytest.mark.parametrize(("detail", "size"), [(1, (0.32, 0.32, 0.32)), (2, (0.305, 0.335, 0.28))])
def test_a_fire_in_a_sealed_box_goes_out_with_fuel_left(detail, size):
    world, volume = vt.World(gas=vt.Gas(0.04, detail), box=vt.Walls((0, 0, 0), size)), np.prod(size)
    source = vt.Inject(
        "gas", vt.Sphere((0.15, 0.08, 0.15), 0.06), fuel=6 * volume * 1.2 / PROPANE.air, temperature=800, stop=0.5
    )
    simulation = vt.Simulation(
        world, [source, vt.Burn("gas"), vt.Buoyancy("gas"), vt.Turbulence("gas", 20, 0.15), vt.Flow("gas")]
    )
    early, late = play(simulation, 48), play(simulation, 12)
    assert_ledger_closes(late)
    fuel = late.ledger["fuel_kg"]
    assert fuel["burnt"] == pytest.approx(early.ledger["fuel_kg"]["burnt"], rel=0.02)
    assert fuel["burnt"] == pytest.approx(volume * 1.2 / PROPANE.air, rel=0.15)
    assert fuel["vapour"] > 0.3 * fuel["emitted"]


@pytest.mark.parametrize("substeps", [1, 2, 9])
def test_the_front_spreads_at_its_speed_and_nothing_burns_outside_it(substeps):
    world, _, points = premixed(box=vt.Box((-0.45,) * 3, (0.45,) * 3), lit=0.15)
    play(stepped(world, [vt.Burn("gas", speed=1.0, rate=1.0)], substeps), 6)
    front, waste = stored(world["gas"], "front")[0], stored(world["gas"], "waste")[0]
    radius = ((front < 0).sum() * CELL**3 * 3 / (4 * np.pi)) ** (1 / 3)
    assert radius - 0.15 == pytest.approx(0.25, rel=0.05)
    assert np.linalg.norm(points[front < 0], axis=1).max() < radius + CELL
    assert not waste[front >= 0].any()
    assert waste[front < -CELL].all()


@pytest.mark.parametrize("barrier", [GasChannel.FUEL, GasChannel.HEAT])
def test_the_front_stops_at_a_gap_in_the_fuel_and_at_cold_fuel(barrier):
    world, channels, points = premixed()
    channels[barrier, np.abs(points[:, 0] - 0.15) < 0.011] = 0
    play(stepped(world, [vt.Burn("gas", speed=5.0)]), 6)
    waste = stored(world["gas"], "waste")[0]
    assert waste[points[:, 0] < 0.13].all()
    assert not waste[points[:, 0] > 0.14].any()


def test_the_burn_grows_with_depth():
    world, _, points = premixed(lit=0.2)
    vt.Burn("gas", rate=1.0, speed=0, depth=0.1)(world, vt.Clock(0, 0.01))
    depth = 0.2 - np.linalg.norm(points, axis=1)
    assert stored(world["gas"], "waste")[0] == pytest.approx(0.5 * 0.01 * np.clip(depth / 0.1, 0, 1), abs=4e-5)


def test_without_expansion_buoyancy_or_push_a_fire_moves_no_air():
    world, _, _ = premixed()
    play(stepped(world, [vt.Burn("gas"), vt.Flow("gas")]), 3)
    assert total(world["gas"], "waste") > 0.01
    assert not world["gas"].velocity.read().any()


def test_the_front_pushes_the_gas_its_own_way():
    def pushed(gain, *more):
        world, channels, points = premixed()
        channels[GasChannel.FRONT] = np.clip(Front.EDGE - (points @ [0.8, 0.6, 0]) / CELL, 0, 6)
        channels[:, np.linalg.norm(points, axis=1) > 0.15] = 0
        play(stepped(world, [vt.Burn("gas", speed=1.0, push=gain, heat=0), *more], 8), 2)
        return world["gas"].velocity_at([(0.032, 0.024, 0), (-0.08, -0.06, 0), (0.16, 0.12, 0)])

    swept, behind, ahead = pushed(0.5)
    assert swept == pytest.approx([0.4, 0.3, 0], abs=0.07)
    assert not np.any([behind, ahead])
    assert pushed(1.0)[0] == pytest.approx(2 * swept, abs=1e-5)
    assert 0.1 < pushed(0.5, vt.Flow("gas"))[0] @ [0.8, 0.6, 0] < 0.5


@pytest.mark.slow
def test_a_burner_burns_as_much_a_second_at_1_4_and_12_substeps():
    def burnt(substeps):
        world = vt.World(gas=vt.Gas(0.1), floor=vt.Walls.floor())
        burner = vt.Inject("gas", vt.Sphere((0, 0.3, 0), 0.25), fuel=0.002, temperature=800)
        simulation = stepped(world, [burner, vt.Burn("gas"), vt.Buoyancy("gas"), vt.Flow("gas")], substeps)
        for _ in range(18):
            assert_ledger_closes(report := simulation.advance(1 / 24))
        return report.ledger["fuel_kg"]["burnt"]

    assert [burnt(1), burnt(4)] == pytest.approx([burnt(12)] * 2, rel=0.1)


@pytest.mark.parametrize("substeps", [1, 3, 12])
def test_a_slow_burn_glows_as_much_whatever_the_step(substeps):
    world, _, _ = premixed(lit=9, kelvin=298)
    rate, afterglow, seconds = 0.5, 0.03, 0.25
    play(stepped(world, [vt.Burn("gas", rate, ignition=0, afterglow=afterglow)], substeps), 6)
    exact = 0.5 * rate * (np.exp(-rate * seconds) - np.exp(-seconds / afterglow)) / (1 / afterglow - rate)
    assert np.median(stored(world["gas"], "flame")[0]) == pytest.approx(exact, rel=0.02)


def test_a_blast_takes_steps_by_its_burning_and_a_quiet_flame_does_not():
    def substeps(**settings):
        return (
            vt.Simulation(vt.World(gas=vt.Gas(0.05)), [vt.Burn("gas", **settings), vt.Flow("gas")]).advance(1).substeps
        )

    assert substeps(rate=20, speed=10) == 1
    assert 20 / substeps(rate=20, speed=10, push=0.3) < 0.3
    assert substeps(rate=1e6, speed=2, push=0.3) == 2 / 0.05
