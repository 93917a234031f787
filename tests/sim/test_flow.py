"""The gas solver, its sources and its forces."""

import numpy as np
import pytest
from gases import centre, filled, outflow, set_velocity, stepped, stored, total
from support import play, unmoved

import vitriol as vt
from vitriol.core.compute import memory
from vitriol.core.record import decode, encode
from vitriol.numerics.gas.state import GasChannel
from vitriol.sim.gases import flow as flow_module

CUBE = vt.Box((-0.3,) * 3, (0.3,) * 3)


def plume(cell, detail=1, **settings):
    world = vt.World(gas=vt.Gas(cell, detail), floor=vt.Walls.floor())
    source = vt.Inject("gas", vt.Sphere((0, 0.15, 0), 0.1), smoke=30, temperature=450)
    return vt.Simulation(world, [source, vt.Buoyancy("gas"), vt.Flow("gas", **settings)])


def test_divergence_is_what_heating_asks_for(monkeypatch):
    seen, project = {}, flow_module.project_gas

    def watched(tiles, velocity, density, wanted, boundary, *rest):
        before = velocity.read().copy()
        solved = project(tiles, velocity, density, wanted, boundary, *rest)

        def error(faces):
            dense = np.zeros((5, 96, 96, 96))
            dense[:, *(tiles.samples() + 40).T] = np.array(
                [*faces.reshape(3, -1) * boundary.face_fraction.read().T, density.read(), wanted.read()]
            )[:, 1024:]
            found = sum(np.roll(dense[axis], -1, axis) - dense[axis] for axis in range(3))
            return np.linalg.norm((found - dense[4])[(dense[3] > 0) & (np.arange(96) >= 40)[:, None]])

        seen["error"], seen["wanted"] = error(velocity.read()) / error(before), wanted.read().max()
        return solved

    monkeypatch.setattr(flow_module, "project_gas", watched)
    play(plume(0.03, tolerance=1e-5), 6)
    assert seen["error"] < 1e-5
    assert seen["wanted"] > 0


def test_in_a_sealed_box_divergence_is_what_heating_asks_for_less_its_mean(monkeypatch):
    seen, project = [], flow_module.project_gas

    def watched(tiles, velocity, density, wanted, boundary, *rest):
        solved, dense = project(tiles, velocity, density, wanted, boundary, *rest), np.zeros((4, 32, 32, 32))
        flux = velocity.read().reshape(3, -1) * boundary.face_fraction.read().T
        dense[:, *(tiles.samples() + 8).T] = np.array([*flux, wanted.read()])[:, 1024:]
        found = sum(np.roll(dense[axis], -1, axis) - dense[axis] for axis in range(3))
        seen.extend(each[8:20, 8:20, 8:20] for each in (found, dense[3]))
        return solved

    monkeypatch.setattr(flow_module, "project_gas", watched)
    world, clock = vt.World(gas=vt.Gas(1 / 32), box=vt.Walls((0, 0, 0), (12 / 32,) * 3)), vt.Clock(0, 1e-3)
    vt.Inject("gas", vt.Sphere((0.15, 0.18, 0.21), 0.1), temperature=350)(world, clock)
    vt.Flow("gas", padding=12, tolerance=1e-5)(world, clock)
    found, asked = seen
    assert asked.mean() > 0.05 * asked.max() > 0
    assert np.linalg.norm(found - (asked - asked.mean())) < 1e-5 * np.linalg.norm(asked)


@pytest.mark.parametrize("detail", [1, 2])
def test_a_puff_rides_the_wind_sharp_and_with_no_new_extremes(detail):
    world, channels, points = filled(CUBE, 0.02 * detail, detail=detail)
    channels[GasChannel.SMOKE] = 5.0 * (np.abs(points).max(1) < 0.14)
    gas, wind = world["gas"], np.array([1.0, -0.4, 0.3])
    before = total(gas, "density")
    play(vt.Simulation(world, [vt.Flow("gas", wind=wind)], cfl=0.7), 24)
    smoke = stored(gas, "density")[0]
    assert 0 <= smoke.min() <= smoke.max() <= 5 + 1e-5
    assert centre(gas) == pytest.approx(wind, abs=0.02)
    assert total(gas, "density") == pytest.approx(before, rel=0.01)
    assert (smoke**2).sum() / smoke.sum() > 0.6 * 5  # Linear interpolation alone would leave about a third.
    assert stored(gas, "density")[1][:, 0].min() > 0.4, "tiles must follow the smoke"


@pytest.mark.parametrize("rise", [20.0, 40.0, 120.0])
def test_air_leaves_a_heated_ball_in_proportion_to_the_heat(rise):
    world, ball, dt = vt.World(gas=vt.Gas(0.02)), vt.Sphere((0, 0, 0), 0.08), 1e-3
    vt.Inject("gas", ball, temperature=293 + rise)(world, vt.Clock(0, dt))
    gained = np.log(stored(world["gas"], "temperature")[0] / 293).sum() * 0.02**3
    vt.Flow("gas", padding=10)(world, vt.Clock(0, dt))
    assert outflow(world["gas"], np.zeros(3), 0.2) * dt == pytest.approx(gained, rel=0.02)


@pytest.mark.parametrize("cooling", [0.0, 3.0])
def test_a_shell_shrinks_round_a_cooling_blob_as_an_ideal_gas_does_and_not_round_a_drifting_one(cooling):
    world, channels, points = filled(CUBE, 0.015)
    radius = np.linalg.norm(points, axis=1)
    channels[GasChannel.HEAT] = 0.5 * np.clip((0.15 - radius) / 0.03 + 0.5, 0, 1)
    channels[GasChannel.SMOKE] = 5 * np.exp(-(((radius - 0.22) / 0.025) ** 2))
    gas, heat = world["gas"], float(channels[GasChannel.HEAT].sum()) * 0.015**3

    def shell():
        smoke, at = stored(gas, "density")
        return smoke @ np.linalg.norm(at - centre(gas), axis=1) ** 3 / smoke.sum() * 4 / 3 * np.pi

    before = shell()
    play(stepped(world, [vt.Cool("gas", cooling), vt.Flow("gas", wind=(0.1, 0, 0))], 2), 12)
    assert before - shell() == pytest.approx(heat * (1 - np.exp(-cooling / 2)), abs=0.12 * heat)


@pytest.mark.parametrize("expansion", [0.0, 1.0])
def test_buoyancy_is_proportional_to_excess_temperature(expansion):
    world, channels, points = filled(CUBE, expansion=expansion)
    warmth = np.where(points[:, 0] < 0, 0.5, 2.0)
    channels[GasChannel.HEAT] = warmth / (1 + expansion * warmth)
    vt.Buoyancy("gas")(world, vt.Clock(0, 0.01))
    lift = world["gas"].velocity_at([(-0.15, 0, 0), (0.15, 0, 0)])
    assert lift == pytest.approx(np.outer([0.5, 2], [0, 0.0981, 0]), rel=1e-4)


@pytest.mark.parametrize("cell", [0.04, pytest.param(1 / 64, marks=pytest.mark.validate)])
def test_doubling_the_padding_hardly_changes_a_plumes_height(cell):
    def height(padding):
        simulation = plume(cell, padding=padding)
        play(simulation, 24)
        smoke, points = stored(simulation.world["gas"], "density")
        return np.quantile(points[:, 1], 0.98, weights=smoke, method="inverted_cdf")

    usual = vt.Flow.padding
    assert 0.7 < height(usual) == pytest.approx(height(2 * usual), rel=0.05)


def test_the_edges_of_the_tiles_hold_no_smoke_that_shows():
    simulation = plume(0.04, detail=2)
    play(simulation, 20)
    field = simulation.world["gas"].field("density")
    smoke, tiles = field.values[1024:], field.tiles
    for step in (*np.eye(3, dtype=int), (-1, 0, 0), (0, 0, -1)):
        edge = tiles.find((tiles.samples() + step) >> 3) == 0
        assert smoke[edge].max() < 0.002 * smoke.max()


@pytest.mark.slow
@pytest.mark.parametrize(("detail", "lean"), [(1, 0), (1, 25), (2, 25)])
def test_smoke_stays_on_its_side_of_a_wall_with_no_thickness(detail, lean):
    sheet = vt.Mesh([(0.32, -1, -1), (0.32, 2, -1), (0.32, 2, 1), (0.32, -1, 1)], [(0, 1, 2, 3)])
    leaning = vt.Motion(rotate=(0, lean / 2, lean), pivot=(0.32, 0.3, 0))
    world = vt.World(
        gas=vt.Gas(0.04, detail), wall=vt.Solid(sheet, 0.02, leaning), room=vt.Walls((-0.4, 0, -0.3), (0.7, 1, 0.3))
    )
    jet = vt.Inject("gas", vt.Sphere((0.1, 0.3, 0), 0.08), smoke=100, velocity=(3, 0, 0))
    play(vt.Simulation(world, [jet, vt.Swirl("gas"), vt.Flow("gas")]), 24)
    smoke, points = stored(world["gas"], "density")
    back = np.linalg.inv(leaning.at(0))[0]
    across = points @ back[:3] + back[3] - 0.32
    assert smoke[across > -0.1].sum() > 0.1 * smoke.sum()
    assert smoke[across > 0].sum() < 1e-4 * smoke.sum()


@pytest.mark.slow
@pytest.mark.parametrize("closed", [False, True])
def test_a_box_moves_through_smoke_at_bounded_speeds(closed):
    box = vt.Solid(
        vt.Box((0.1, 0.25, 0.25), (0.3, 0.45, 0.45)), 0.02, vt.Motion(vt.Track({0: (0, 0, 0), 0.5: (0.5, 0, 0)}))
    )
    room = {"room": vt.Walls((0, 0, 0), (1, 0.7, 0.7))} if closed else {}
    world = vt.World(gas=vt.Gas(0.04), box=box, **room)
    fog = vt.Inject("gas", vt.Box((0, 0, 0), (1, 0.7, 0.7)), smoke=100, stop=0.01)
    simulation = vt.Simulation(world, [fog, vt.Flow("gas")])
    assert play(simulation, 11).notes == ()
    assert 0.8 < np.abs(world["gas"].velocity.read()).max() < 3
    assert world["gas"].velocity_at([(0.79, 0.35, 0.35)])[0, 0] > 0.4
    assert world["gas"].field("density").sample([(0.65, 0.35, 0.35)]) == 0


@pytest.mark.parametrize("substeps", [1, 4, 12])
def test_a_fast_source_leaves_an_even_trail_at_the_asked_rate(substeps):
    ball, world = vt.Sphere((0, 0, 0), 0.06), vt.World(gas=vt.Gas(0.02))
    source = vt.Inject("gas", ball, smoke=500, motion=vt.Motion(vt.Track({0: (0, 0, 0), 1: (12, 0, 0)})), stop=0.15)
    play(stepped(world, [source, vt.Flow("gas")], substeps), 4)
    assert total(world["gas"], "density") == pytest.approx(500 * 0.15 * 4 / 3 * np.pi * 0.06**3, rel=0.04)
    along = world["gas"].field("density").sample([(x, 0, 0) for x in np.arange(0.1, 1.7, 0.01)])
    assert along.min() > 0.95 * along.mean()


def test_meshes_fields_and_particles_are_sources_too():
    ball = vt.Sphere((0.3, 0.2, 0.1), 0.12)
    level = vt.Field.of_distance(ball.distance, ball.bounds, 0.01, 0.03)
    fog = vt.Field(level.tiles, np.clip(0.5 - level.values / 0.02, 0, 1), 0.01)
    for source in (ball.mesh(), level, fog, "water"):
        world = vt.World(gas=vt.Gas(0.02), water=vt.Liquid(0.03))
        play(stepped(world, [vt.Fill("water", ball), vt.Inject("gas", source, smoke=24), unmoved]), 1)
        assert total(world["gas"], "density") == pytest.approx(4 / 3 * np.pi * 0.12**3, rel=0.03)
        assert centre(world["gas"]) == pytest.approx(ball.center, abs=0.003)


def test_a_source_in_a_solid_or_beyond_the_limit_is_named_and_the_run_goes_on():
    world = vt.World(gas=vt.Gas(0.05), rock=vt.Solid(vt.Sphere((0, 0, 0), 0.3), 0.025))
    steps = [
        vt.Inject("gas", vt.Sphere((0, 0, 0), 0.1), smoke=5, name="the vent"),
        vt.Inject("gas", vt.Sphere((3, 0, 0), 0.1), smoke=5, name="the chimney"),
        vt.Flow("gas", limit=vt.Box((-1, -1, -1), (1, 1, 1))),
    ]
    first, second = play(vt.Simulation(world, steps), 3).notes
    assert "the vent" in first
    assert "the chimney" in second


def test_smoke_and_heat_decay_at_their_rates():
    world, channels, _ = filled(CUBE, 0.1, expansion=0)
    channels[GasChannel.SMOKE], channels[GasChannel.HEAT] = 2.0, 1000 / 293
    play(stepped(world, [vt.Dissipate("gas", 3.0), vt.Cool("gas", radiation=2.0)], 3), 12)
    assert stored(world["gas"], "density")[0] == pytest.approx(2 * np.exp(-1.5), rel=1e-4)
    assert stored(world["gas"], "temperature")[0] == pytest.approx(293 + 1000 / (1 + 3 * 2 * 0.5) ** (1 / 3), rel=1e-4)


def test_swirl_turns_a_vortex_faster_and_turbulence_has_its_strength():
    world, _, points = filled(CUBE)
    gas = world["gas"]
    set_velocity(gas, lambda at: np.cross([0, 10.0, 0], at) * np.exp(-(at[:, ::2] ** 2).sum(1) / 0.01)[:, None])
    before = gas.velocity_at([(0.06, 0, 0)])[0]
    vt.Swirl("gas", 10)(world, vt.Clock(0, 0.01))
    curl = 20 * (1 - 0.36) * np.exp(-0.36)
    assert gas.velocity_at([(0.06, 0, 0)])[0] - before == pytest.approx([0, 0, -0.1 * 0.02 * curl], rel=0.25, abs=1e-4)
    set_velocity(gas, np.zeros_like)
    vt.Turbulence("gas", 5.0, size=0.15)(world, vt.Clock(0, 0.1))
    assert not gas.velocity.read().any(), "cold air is left alone"
    vt.Turbulence("gas", 5.0, size=0.15, hot=0)(world, vt.Clock(0, 0.1))
    assert np.sqrt((gas.velocity_at(0.9 * points[::7]) ** 2).sum(1).mean()) == pytest.approx(0.5, rel=0.25)


def test_a_plume_is_the_same_ten_kilometres_away():
    def risen(at):
        world = vt.World(gas=vt.Gas(1 / 32))
        source = vt.Inject("gas", vt.Sphere(at, 0.1), smoke=30, temperature=450)
        play(vt.Simulation(world, [source, vt.Buoyancy("gas"), vt.Flow("gas")]), 12)
        return centre(world["gas"]) - at

    assert risen((1e4, 0, -1e4)) == pytest.approx(risen((0, 0, 0)), abs=1e-3)


def test_a_stored_gas_goes_on_exactly_as_the_live_one_does():
    live, resumed, arrays = plume(0.05, 2, wind=(0.3, 0, 0)), plume(0.05, 2, wind=(0.3, 0, 0)), []
    play(live, 5)
    saved = encode(live.world, lambda array: arrays.append(array.copy()) or len(arrays) - 1)
    resumed.world = decode(saved, arrays.__getitem__)
    assert play(live, 3) == play(resumed, 3)
    assert np.array_equal(live.world["gas"].values.read(), resumed.world["gas"].values.read())


def test_a_runaway_stops_at_the_memory_limit_with_its_frames_intact(tmp_path, monkeypatch):
    settings = {"parameters": {"resolution": 32, "mass": 50, "delay": 0}, "out": tmp_path, "preview": False}
    monkeypatch.setattr(memory, "available_memory", lambda: 6e7)
    with pytest.raises(vt.VitriolError, match=r"memory.*less fuel"):
        vt.run("explosion", **settings)
    assert vt.run("explosion", frames=2, **settings).report["passes"]["blast"]["cached"]


def test_a_fan_moves_a_puff_that_is_far_from_it():
    world = vt.World(gas=vt.Gas(0.05))
    puff = vt.Inject("gas", vt.Sphere((1.2, 0, 0), 0.1), smoke=100, stop=0.02)
    play(
        vt.Simulation(world, [puff, vt.Inject("gas", vt.Sphere((0, 0, 0), 0.15), velocity=(4, 0, 0)), vt.Flow("gas")]),
        24,
    )
    assert centre(world["gas"])[0] > 1.4


def test_chilled_fumes_sink():
    world = vt.World(gas=vt.Gas(0.04))
    fumes = vt.Inject("gas", vt.Sphere((0, 0, 0), 0.1), smoke=10, temperature=200)
    play(vt.Simulation(world, [fumes, vt.Buoyancy("gas"), vt.Flow("gas")]), 16)
    assert stored(world["gas"], "temperature")[0].min() == pytest.approx(200, abs=15)
    assert centre(world["gas"])[1] < -0.08


@pytest.mark.parametrize(("radius", "speed"), [(0.024, 0), (0.08, 20)])
def test_a_small_or_fast_source_reaches_its_temperature(radius, speed):
    world, motion = vt.World(gas=vt.Gas(0.04)), vt.Motion(vt.Track({0: (0, 0, 0), 1: (speed, 0, 0)}))
    play(stepped(world, [vt.Inject("gas", vt.Sphere((0, 0, 0), radius), temperature=900, motion=motion), unmoved]), 1)
    assert stored(world["gas"], "temperature")[0].max() == pytest.approx(900, rel=1e-4)


@pytest.mark.parametrize("rate", [0.0, 2.0])
def test_evaporation_takes_the_same_from_thick_smoke_and_thin_whatever_the_step(rate):
    world, channels, points = filled(CUBE, 0.1, expansion=0)
    channels[GasChannel.SMOKE] = start = 10 * np.abs(points[:, 0])
    play(stepped(world, [vt.Dissipate("gas", rate, evaporation=2.0)]), 12)
    exact = (start + 2 / rate) * np.exp(-rate / 2) - 2 / rate if rate else start - 1
    assert exact.min() < 0 < exact.max()
    assert stored(world["gas"], "density")[0] == pytest.approx(np.maximum(exact, 0), abs=1e-4)


def test_smoke_thins_out_between_a_core_and_the_limit_and_leaves_no_edge():
    def along(**core):
        source = vt.Inject("gas", vt.Sphere((0, 0, 0), 0.12), smoke=50)
        limit = vt.Box((-0.4, -0.4, -0.4), (1.6, 0.4, 0.4))
        world = vt.World(gas=vt.Gas(0.05))
        play(vt.Simulation(world, [source, vt.Flow("gas", limit=limit, wind=(2, 0, 0), **core)]), 30)
        return world["gas"].field("density").sample(np.outer([0.35, 0.7, 1.0, 1.3, 1.55], [1, 0, 0]))

    plain, thinned = along(), along(core=vt.Box((-0.4, -0.4, -0.4), (0.6, 0.4, 0.4)))
    assert plain[-1] > 0.7 * plain[0]
    assert thinned[0] == pytest.approx(plain[0], rel=0.05)
    assert (np.diff(thinned / plain) < 0).all() and thinned[-1] < 0.05 * plain[-1] and thinned[2] > 0.5 * plain[2]


@pytest.mark.parametrize("limit", [None, vt.Box((0, 0, 0), (1, 1, 1))])
def test_a_core_outside_the_limit_is_refused(limit):
    with pytest.raises(vt.VitriolError, match="core must lie inside a limit"):
        vt.Flow("gas", limit=limit, core=CUBE)
