"""Liquid fuel and its fire."""

import numpy as np
import pytest
from gases import assert_ledger_closes, centre, stepped, stored, total
from support import by_id, play, unmoved

import vitriol as vt
from vitriol.numerics.gas.state import GasChannel

BALL = vt.Sphere((0, 0, 0), 0.15)
FUEL = {"fuel": 1.0}


def mist(cell=0.05):
    return vt.World(fuel=vt.Liquid(0.6 * cell, density=0.5), gas=vt.Gas(cell, fuel="heptane"))


def blast(grip=200.0, blow=3.0, swell=0.5, flux=0.03, frames=10, **burning):
    """Light a ball of mist that is at rest."""
    world = mist()
    steps = [
        vt.Fill("fuel", BALL, attributes=FUEL),
        vt.Blow("fuel", by="gas", rate=blow),
        vt.Swell("fuel", by="gas", gain=swell),
        vt.Flip("fuel"),
        vt.Feed("gas", by="fuel", grip=grip),
        vt.Evaporate("fuel", into="gas", flux=flux),
        vt.Inject("gas", vt.Sphere((0, 0, 0), 0.2), temperature=700, stop=0.05),
        vt.Burn("gas", **burning),
        vt.Buoyancy("gas"),
        vt.Flow("gas", limit=vt.Box((-1, -1, -1), (1, 0.4, 1))),
    ]
    simulation = vt.Simulation(world, steps)
    for _ in range(frames):
        assert_ledger_closes(simulation.advance(1 / 24))
    return world


@pytest.fixture(scope="module")
def lit():
    return blast()


def test_the_gas_sees_all_the_liquid_and_cold_liquid_stays_liquid():
    world = vt.World(fuel=vt.Liquid(0.03), gas=vt.Gas(0.06, 2), floor=vt.Walls.floor(-0.2))
    steps = [
        vt.Fill("fuel", BALL, attributes={"fuel": 0.6}),
        vt.Gravity("fuel"),
        vt.Flip("fuel"),
        vt.Feed("gas", by="fuel"),
    ]
    fuel = play(vt.Simulation(world, [*steps, vt.Evaporate("fuel", "gas", 9), vt.Flow("gas")]), 8).ledger["fuel_kg"]
    assert total(world["gas"], "fuel") == pytest.approx(0.6 * world["fuel"].volume, rel=1e-4)
    assert (fuel["liquid"], fuel["vapour"]) == (pytest.approx(fuel["emitted"]), 0)


def test_a_warm_pool_gives_vapour_at_about_its_flux_and_loses_as_much():
    world = vt.World(fuel=vt.Liquid(0.02), gas=vt.Gas(0.04, 2), tank=vt.Walls((0, 0, 0), (1, 1, 1)))
    pool = vt.Fill("fuel", vt.Box((0, 0, 0), (1, 0.1, 1)), attributes={"fuel": 1, "warmth": 1})
    fuel = stepped(world, [pool, vt.Evaporate("fuel", "gas", 0.5), unmoved]).advance(0.01).ledger["fuel_kg"]
    assert fuel["vapour"] == pytest.approx(fuel["emitted"] - fuel["liquid"], rel=1e-4)
    assert fuel["vapour"] == pytest.approx(0.5 * 0.01, rel=0.15)
    assert centre(world["gas"], "vapour")[1] > 0.08


def test_a_burn_first_changes_particles_on_the_next_step():
    world, seen = mist(), []
    vt.Fill("fuel", BALL, attributes=FUEL)(world, vt.Clock(0, 1))
    vt.Inject("gas", BALL, fuel=0.05, temperature=330)(world, vt.Clock(0, 0.01))
    world["gas"].values.host.reshape(GasChannel.COUNT, -1)[GasChannel.FRONT, 1024:] = 4
    steps = [vt.Flip("fuel"), vt.Feed("gas", by="fuel"), vt.Evaporate("fuel", "gas"), vt.Burn("gas")]
    note = lambda world, _: seen.append((world["gas"].ledger["burnt"] > 0, world["fuel"].particles["fuel"].min() < 1))  # noqa: E731
    play(stepped(world, [*steps, note], 2), 1)
    assert seen == [(True, False), (True, True)]


@pytest.mark.parametrize("dt", [0.01, 5.0])
def test_particles_relax_to_the_wind_and_spent_ones_sooner(dt):
    world = mist()
    world["fuel"].particles.add(np.zeros((2, 3)), fuel=[1.0, 0.25])
    world["gas"].velocity.host.reshape(3, -1)[0] = 4.0
    vt.Blow("fuel", by="gas", rate=10.0)(world, vt.Clock(0, dt, dt))
    assert world["fuel"].particles["velocity"][:, 0] == pytest.approx(
        4 - 4 * np.exp(-10 * dt * np.array([1, 4])), rel=1e-4
    )


def test_a_particles_inertia_is_in_proportion_to_its_fuel():
    world, fuel = mist(), np.linspace(0.1, 1, 10)
    world["fuel"].particles.add(np.zeros((10, 3)), fuel=fuel)
    vt.Blow("fuel", by=lambda points, _: 0 * points + (1, 0, 0), rate=1.0)(world, vt.Clock(0, 0.1, 0.1))
    assert -0.1 / np.log1p(-world["fuel"].particles["velocity"][:, 0]) == pytest.approx(fuel, rel=1e-4)
    assert world["fuel"].fuel == pytest.approx(fuel.sum() * world["fuel"].particle_mass)


def test_a_drop_falls_through_still_air_at_its_terminal_speed():
    world = mist()
    steps = [
        vt.Fill("fuel", vt.Sphere((0, 0, 0), 0.06)),
        vt.Gravity("fuel"),
        vt.Blow("fuel", "gas", 4.0),
        vt.Flip("fuel"),
    ]
    play(vt.Simulation(world, steps), 36)
    assert world["fuel"].particles["velocity"][:, 1].mean() == pytest.approx(-9.81 / 4, rel=0.05)


@pytest.mark.parametrize("gain", [0.0, 0.5])
def test_liquid_swells_at_the_gain_times_the_gas_and_stays_swollen(gain):
    world = mist()
    vt.Fill("fuel", BALL)(world, vt.Clock(0, 1))
    world["gas"].cover(np.random.default_rng(0).uniform(-0.4, 0.4, (500, 3)))
    world["gas"].swelling.host[1024:] = 3.0
    particles = world["fuel"].particles
    before = np.linalg.norm(particles["position"], axis=1).mean()
    play(stepped(world, [vt.Swell("fuel", "gas", gain), vt.Flip("fuel")], 4), 12)
    assert (np.linalg.norm(particles["position"], axis=1).mean() / before) ** 3 == pytest.approx(
        np.exp(1.5 * gain), rel=0.08
    )


@pytest.mark.parametrize("gain", [0.0, 0.25, 0.5])
def test_the_liquids_divergence_is_the_gain_times_that_of_a_heated_gas(gain):
    world, clock = mist(), vt.Clock(0, 0.01, 0.01)
    vt.Fill("fuel", BALL)(world, clock)
    vt.Inject("gas", vt.Sphere((0, 0, 0), 0.35), temperature=302)(world, clock)
    for step in (vt.Flow("gas"), vt.Swell("fuel", "gas", gain), vt.Flip("fuel", keep_volume=False)):
        step(world, clock)
    particles = world["fuel"].particles
    core = np.linalg.norm(particles["position"], axis=1) < 0.09
    slopes = np.linalg.lstsq(
        np.pad(particles["position"][core], [(0, 0), (0, 1)], constant_values=1), particles["velocity"][core]
    )[0]
    assert np.trace(slopes) == pytest.approx(gain * np.log(302 / 293) / 0.01, rel=0.01, abs=1e-6)


@pytest.mark.slow
def test_a_ball_at_rest_bursts_when_lit_and_every_shared_channel_matters(lit):
    def spread(world):
        return by_id(world["fuel"].particles, "position").std(0).mean()

    assert (lit["fuel"].particles["velocity"] ** 2).mean() > 0.1
    assert lit["gas"].ledger["burnt"] > 0.05 * lit["fuel"].fuel_ledger["emitted"]
    assert spread(blast(swell=0)) < 0.97 * spread(lit)
    assert abs(spread(blast(blow=0)) / spread(lit) - 1) > 0.03
    assert abs(blast(grip=0)["gas"].ledger["burnt"] / lit["gas"].ledger["burnt"] - 1) > 0.01
    assert spread(blast(flux=0)) < 0.9 * spread(lit)


GAINS = {"grip": 200, "blow": 3, "swell": 0.5, "flux": 0.03, "rate": 40, "speed": 3, "heat": 1, "ignition": 310}


@pytest.mark.slow
@pytest.mark.parametrize("name", GAINS)
def test_a_tenth_more_of_any_gain_changes_the_burn_by_under_three_tenths(name, lit):
    assert blast(**{name: 1.1 * GAINS[name]})["gas"].ledger["burnt"] == pytest.approx(
        lit["gas"].ledger["burnt"], rel=0.3
    )


@pytest.mark.validate
def test_a_tenth_more_of_the_fronts_push_or_depth_changes_the_burn_by_under_three_tenths():
    usual, *others = (
        blast(push=push, depth=depth)["gas"].ledger["burnt"] for push, depth in ((0.3, 0.1), (0.33, 0.1), (0.3, 0.11))
    )
    assert usual not in others and others == pytest.approx([usual] * 2, rel=0.3)


@pytest.mark.parametrize("sign", [1, -1])
def test_a_vortex_in_the_liquid_turns_the_gas_the_same_way(sign):
    world = mist()
    steps = [vt.Fill("fuel", BALL, attributes=FUEL), vt.Vortex("fuel", (0, 0, 0), 5.0 * sign), vt.Flip("fuel")]
    play(vt.Simulation(world, [*steps, vt.Feed("gas", by="fuel"), vt.Flow("gas")]), 4)
    ring = 0.1 * np.array([(1, 0, 0), (0, 0, 1), (-1, 0, 0), (0, 0, -1)])
    assert (sign * np.cross(ring, world["gas"].velocity_at(ring))[:, 1] > 0.03).all()


@pytest.mark.slow
def test_flame_follows_the_liquids_arc_where_a_jet_of_gas_rises():
    muzzle, launch = np.zeros(3), np.array([5.0, 1.5, 0])
    fire = [vt.Inject("gas", vt.Sphere((0.1, 0.03, 0), 0.1), temperature=700), vt.Burn("gas"), vt.Buoyancy("gas")]

    def flame(*source):
        world = vt.World(fuel=vt.Liquid(0.04, 700), gas=vt.Gas(0.06, fuel="heptane"))
        play(vt.Simulation(world, [*source, *fire, vt.Flow("gas")]), 13)
        values, points = stored(world["gas"], "flame")
        slab = np.abs(points[:, 0] - 2) < 0.15
        at_two_metres = values[slab] @ points[slab, 1] / values[slab].sum() if values[slab].sum() > 0.5 else np.inf
        return at_two_metres, centre(world["gas"], "flame")[0], world["gas"].velocity_at([(1, 0.1, 0)])[0, 0]

    def liquid(grip):
        jet = vt.Emit("fuel", vt.Nozzle(muzzle, launch, 0.06), np.hypot(5, 1.5), attributes={"fuel": 1, "warmth": 1})
        return jet, vt.Gravity("fuel"), vt.Flip("fuel"), vt.Feed("gas", "fuel", grip), vt.Evaporate("fuel", "gas", 0.01)

    arc = 1.5 * 0.4 - 9.81 / 2 * 0.4**2
    (height, reach, speed), (_, short, _) = flame(*liquid(300)), flame(*liquid(0))
    assert height == pytest.approx(arc, abs=0.12)
    assert speed == pytest.approx(5, rel=0.2)
    assert reach > short
    assert flame(vt.Inject("gas", vt.Sphere(muzzle, 0.06), fuel=0.005, velocity=launch))[0] > arc + 0.5


@pytest.mark.slow
def test_a_pool_keeps_burning_with_a_flame_over_a_diameter_tall():
    world = vt.World(fuel=vt.Liquid(0.04, 700), gas=vt.Gas(0.06, fuel="heptane"), floor=vt.Walls.floor())
    steps = [
        vt.Fill("fuel", vt.Cylinder((0, 0, 0), (0, 0.04, 0), 0.3), attributes=FUEL),
        vt.Inject("gas", vt.Sphere((0.1, 0.1, 0), 0.15), temperature=900, stop=0.2),
        vt.Feed("gas", by="fuel"),
        vt.Evaporate("fuel", "gas"),
        vt.Burn("gas"),
        vt.Buoyancy("gas"),
        vt.Flow("gas", limit=vt.Box((-1, 0, -1), (1, 2.2, 1))),
        unmoved,
    ]
    play(vt.Simulation(world, steps, cfl=3), 60)
    flame, points = stored(world["gas"], "flame")
    assert np.quantile(points[:, 1], 0.9, weights=flame, method="inverted_cdf") > 0.6
    assert world["fuel"].particles["warmth"].mean() > 0.5


def test_liquid_without_fuel_is_refused_with_the_remedy():
    with pytest.raises(vt.VitriolError, match="attributes"):
        play(vt.Simulation(mist(), [vt.Fill("fuel", BALL), vt.Feed("gas", by="fuel"), unmoved]), 1)


def test_operators_of_one_kind_add_up():
    world = vt.World(a=vt.Liquid(0.03), b=vt.Liquid(0.03), gas=vt.Gas(0.05))
    fills = [vt.Fill(name, BALL, attributes={"fuel": 1, "warmth": 1}) for name in "ab"]
    idle = vt.Evaporate("a", "gas", 0)
    play(stepped(world, [*fills, vt.Feed("gas", "a"), vt.Feed("gas", "b"), idle, idle, unmoved]), 6)
    assert total(world["gas"], "fuel") == pytest.approx(2 * world["a"].volume, rel=1e-4)
    assert world["a"].particles["warmth"] == pytest.approx(np.exp(-0.25 / 0.7), rel=1e-4)


def test_the_gas_finds_liquid_that_has_been_moved_within_a_step():
    world, clock = vt.World(fuel=vt.Liquid(0.05), first=vt.Gas(0.05), second=vt.Gas(0.05)), vt.Clock(0, 0.01)
    vt.Fill("fuel", BALL, attributes=FUEL)(world, clock)
    vt.Feed("first", by="fuel")(world, clock)
    world["fuel"].particles["position"][:, 0] += 2
    vt.Feed("second", by="fuel")(world, clock)
    fields = [world[name].field("fuel") for name in ("first", "second")]
    middles = [np.average(each.positions()[:, 0], weights=each.values[1024:]) for each in fields]
    assert middles == pytest.approx([0, 2], abs=0.01)


def test_fuel_that_never_lights_is_reported():
    (note,) = play(stepped(mist(), [vt.Inject("gas", BALL, fuel=0.001), vt.Burn("gas"), unmoved]), 30).notes
    assert "not lit" in note
