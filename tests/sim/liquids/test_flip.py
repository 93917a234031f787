"""The liquid solver against analytic answers and invariants."""

import numpy as np
import pytest
from support import by_id, play

import vitriol as vt
from vitriol.core.record import decode, encode
from vitriol.sim.liquids import step as liquid_step


def tank(cells, water, size=(1, 1, 1), **settings):
    world = vt.World(water=vt.Liquid(1 / cells), tank=vt.Walls((0, 0, 0), size))
    return vt.Simulation(world, [vt.Fill("water", water), vt.Gravity("water"), vt.Flip("water", **settings)])


def dam(cells, depth=1.0, **settings):
    return tank(cells, vt.Box((0, 0, 0), (0.4, 0.6, depth)), (1, 1, depth), **settings)


def surface_volume(world):
    return vt.liquid_surface(world["water"], walls=world["tank"]).volume


@pytest.mark.parametrize("apic", [False, True])
def test_a_blob_falls_as_a_stone_does(apic):
    world = vt.World(water=vt.Liquid(0.02))
    fill = vt.Fill("water", vt.Sphere((0, 0, 0), 0.1), velocity=(1, 2, 0))
    play(vt.Simulation(world, [fill, vt.Gravity("water"), vt.Flip("water", apic=apic)]), 12)
    points = world["water"].particles["position"]
    assert points.mean(0) == pytest.approx([0.5, 1 - 9.81 / 8, 0], abs=2e-3)
    assert np.linalg.norm(points - points.mean(0), axis=1).max() < 0.11


def test_apic_keeps_a_spin_that_plain_averaging_loses():
    def spin_left(**settings):
        world = vt.World(water=vt.Liquid(0.025))
        particles = world["water"].particles
        vt.Fill("water", vt.Sphere((0, 0, 0), 0.15))(world, vt.Clock(0, 1))
        particles["velocity"] = np.cross([0, 1.0, 0], particles["position"])
        before = np.cross(particles["position"], particles["velocity"])[:, 1].sum()
        play(vt.Simulation(world, [vt.Flip("water", **settings)]), 30, fps=120)
        return np.cross(particles["position"], particles["velocity"])[:, 1].sum() / before

    assert spin_left(apic=True) > 0.9
    assert spin_left(damping=1e6) < 0.6


@pytest.mark.slow
def test_a_standing_wave_has_airys_period():
    simulation = tank(32, vt.Box((0, 0, 0), (1, 0.5, 0.125)), (1, 1, 0.125))
    play(simulation, 1)
    particles = simulation.world["water"].particles
    x, y, _ = particles["position"].T * np.pi
    particles["velocity"] = 0.06 * np.stack([np.sin(x) * np.cosh(y), -np.cos(x) * np.sinh(y), 0 * x], 1)
    sway = []
    for _ in range(66):
        simulation.advance(1 / 48)
        sway.append(particles["position"][:, 0].mean() - 0.5)
    last = np.flatnonzero(np.diff(np.sign(sway)))[1]
    period = (last + 1 + sway[last] / (sway[last] - sway[last + 1])) / 48
    assert period == pytest.approx(2 * np.pi / np.sqrt(9.81 * np.pi * np.tanh(np.pi / 2)), rel=0.02)


def test_the_grid_is_left_without_divergence(monkeypatch):
    seen, project = {}, liquid_step.project

    def watched(tiles, before, weight, level, boundary, *rest):
        seen.update(tiles=tiles, level=level, boundary=boundary, before=before)
        seen["after"] = project(tiles, before, weight, level, boundary, *rest)
        return seen["after"]

    monkeypatch.setattr(liquid_step, "project", watched)
    play(dam(16), 6)

    def dense(buffer):
        values, (i, j, k) = buffer.read()[1024:], (seen["tiles"].samples() + 8).T
        out = np.zeros((32, 32, 32, *values.shape[1:]))
        out[i, j, k] = values
        return out

    def divergence(velocity):
        flux = dense(velocity) * dense(seen["boundary"].face_fraction)
        total = sum(np.roll(flux[..., axis], -1, axis) - flux[..., axis] for axis in range(3))
        return np.linalg.norm(total[dense(seen["level"].distance) < -0.02])

    assert divergence(seen["after"].velocity) < 1e-4 * divergence(seen["before"])


@pytest.mark.slow
@pytest.mark.parametrize(("cells", "depth"), [(24, 0.5), pytest.param(48, 1.0, marks=pytest.mark.validate)])
def test_the_dam_keeps_its_volume_for_five_seconds(cells, depth):
    simulation = dam(cells, depth)
    play(simulation, 1)
    start = surface_volume(simulation.world)
    for _ in range(119):
        play(simulation, 1)
        assert surface_volume(simulation.world) == pytest.approx(start, rel=0.03)


@pytest.mark.slow
def test_without_the_correction_volume_drifts():
    simulation = dam(24, 0.25, keep_volume=False)
    play(simulation, 120)
    height = 2 * simulation.world["water"].particles["position"][:, 1].mean()
    assert abs(height / (simulation.world["water"].volume / 0.25) - 1) > 0.05


@pytest.mark.slow
@pytest.mark.parametrize("cells", [32, *(pytest.param(n, marks=pytest.mark.validate) for n in (64, 128))])
def test_the_dams_pressure_takes_twelve_iterations_at_most(cells, monkeypatch):
    simulation, solves, solve = dam(cells), [], liquid_step.project
    play(simulation, 11)
    monkeypatch.setattr(liquid_step, "project", lambda *given: solves.append(solve(*given)) or solves[-1])
    play(simulation, 1)
    assert 0 < max(found.pressure.iterations for found in solves) <= 12
    assert max(found.pressure.residual for found in solves) <= 1e-4


@pytest.mark.slow
def test_slow_motion_is_the_same_flow():
    def after_a_quarter_second(frames):
        simulation = dam(48, 0.125)
        play(simulation, frames, fps=4 * frames)
        particles = simulation.world["water"].particles
        return particles["position"][:, 0].max(), (particles["velocity"] ** 2).mean()

    assert after_a_quarter_second(6) == pytest.approx(after_a_quarter_second(60), rel=0.05)


def test_substeps_are_even_and_obey_the_cfl_number():
    steps = []
    world = vt.World(water=vt.Liquid(0.01))
    fill = vt.Fill("water", vt.Sphere((0, 0, 0), 0.03), velocity=(5, 0, 0))
    report = play(vt.Simulation(world, [fill, lambda _, clock: steps.append(clock.dt), vt.Flip("water")]), 1)
    assert report.substeps == 11
    assert steps == pytest.approx([1 / 24 / 11] * 11)


def test_a_fast_drop_takes_strides_twice_as_long_and_still_flies_as_a_stone_does():
    world = vt.World(water=vt.Liquid(0.01))
    fill = vt.Fill("water", vt.Sphere((0, 0, 0), 0.01), velocity=(5, 0, 0))
    simulation = vt.Simulation(world, [fill, vt.Gravity("water"), vt.Flip("water")])
    assert play(simulation, 3).substeps == 6
    assert world["water"].particles["position"].mean(0) == pytest.approx([5 / 8, -9.81 / 128, 0], abs=2e-3)


@pytest.mark.slow
@pytest.mark.parametrize("target", [vt.Walls.floor(), vt.Solid(vt.Box((-0.6, -0.03, -0.6), (0.6, 0, 0.6)), 0.015)])
def test_a_thin_jet_flies_in_long_steps_and_splashes_as_widely_as_in_short_ones(target):
    def splashed(**settings):
        world = vt.World(water=vt.Liquid(0.01), target=target)
        jet = vt.Emit("water", vt.Nozzle((0, 0.4, 0), (0, -1, 0), 0.012), speed=2.8)
        simulation = vt.Simulation(world, [jet, vt.Flip("water")], **settings)
        substeps = [play(simulation, frames).substeps for frames in (2, 5)]
        return substeps, np.linalg.norm(world["water"].particles.world_positions[:, ::2], axis=1).mean()

    (flying, striking), width = splashed()
    assert flying <= 4 and striking >= 6
    assert width == pytest.approx(splashed(min_substeps=6)[1], rel=0.1)


@pytest.mark.slow
@pytest.mark.parametrize(("cells", "kept"), [(32, 0.793), pytest.param(64, 0.857, marks=pytest.mark.validate)])
def test_the_dam_keeps_the_energy_that_it_does_when_its_fastest_drop_sets_the_step(cells, kept):
    simulation = dam(cells)
    play(simulation, 24)
    particles = simulation.world["water"].particles
    energy = (particles["velocity"] ** 2).sum(1) / 2 + 9.81 * particles["position"][:, 1]
    assert energy.mean(dtype=np.float64) / (9.81 * 0.3) == pytest.approx(kept, rel=0.05)


@pytest.mark.slow
def test_a_wave_throws_as_much_spray_as_when_its_fastest_drop_sets_the_step(monkeypatch):
    def spray():
        play(simulation := dam(48), 19)
        x, y, _ = simulation.world["water"].particles["position"].T
        return np.count_nonzero((y > 0.6) & (x < 0.8))

    usual = spray()
    monkeypatch.setattr("vitriol.sim.liquids.solver.SPRAY_STRIDE", 1.0)
    assert usual == pytest.approx(spray(), rel=0.1) and usual > 1000


def test_a_cap_on_substeps_is_reported_once():
    fill = vt.Fill("water", vt.Sphere((0, 0, 0), 0.03), velocity=(5, 0, 0))
    report = play(vt.Simulation(vt.World(water=vt.Liquid(0.01)), [fill, vt.Flip("water")], max_substeps=3), 2)
    assert report.substeps == 3
    assert len(report.notes) == 1
    assert "cap of 3 substeps" in report.notes[0]


def test_a_full_sealed_tank_is_solved_though_its_lid_presses_in():
    lid = vt.Solid(
        vt.Box((-0.1, 0.4, -0.1), (0.6, 0.8, 0.6)), 1 / 32, vt.Motion(vt.Track({0: (0, 0, 0), 1: (0, -0.05, 0)}))
    )
    world = vt.World(water=vt.Liquid(1 / 16), lid=lid, tank=vt.Walls((0, 0, 0), (0.5, 1, 0.5)))
    steps = [vt.Fill("water", vt.Box((0, 0, 0), (0.5, 0.5, 0.5))), vt.Gravity("water"), vt.Flip("water")]
    assert play(vt.Simulation(world, steps), 4).notes == ()
    assert np.abs(world["water"].particles["velocity"]).max() < 0.1


def test_a_velocity_that_is_not_a_number_is_an_error():
    simulation = dam(8)
    play(simulation, 1)
    simulation.world["water"].particles["velocity"][3] = np.nan
    with pytest.raises(vt.VitriolError, match="NaN"):
        play(simulation, 1)


@pytest.mark.slow
def test_a_stored_world_goes_on_exactly_as_the_live_one_does():
    def build():
        turning = vt.Motion(rotate=vt.Track({0: (0, 0, 0), 0.2: (0, 0, 20)}))
        world = vt.World(
            acid=vt.Liquid(0.03), set=vt.Solid(vt.Sphere((0, 0.2, 0), 0.2), 0.015, turning), floor=vt.Walls.floor()
        )
        steps = [
            vt.Emit("acid", vt.Nozzle((0.05, 0.6, 0), (0, -1, 0), 0.06), 2.0, attributes={"acidity": 1}),
            vt.Gravity("acid"),
            vt.Contact("acid", "set"),
            vt.Stick("acid", "set"),
            vt.Carve("set", by="acid", rate=0.3, release=0.5, pitting=0.5),
            vt.Flip("acid", apic=True),
        ]
        return vt.Simulation(world, steps)

    live, resumed, arrays = build(), build(), []
    play(live, 6)
    stored = encode(live.world, lambda array: arrays.append(array.copy()) or len(arrays) - 1)
    resumed.world = decode(stored, arrays.__getitem__)
    assert play(live, 4) == play(resumed, 4)
    assert live.world["acid"].ledger["released"] > 0
    for name in live.world["acid"].particles:
        assert np.array_equal(by_id(live.world["acid"].particles, name), by_id(resumed.world["acid"].particles, name))
    assert np.array_equal(live.world["set"].field.values, resumed.world["set"].field.values)
