import re
from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial import KDTree
from support import by_id, play, unmoved

import vitriol as vt
from vitriol.sim.particles.lattice import jitter


@pytest.mark.slow
def test_a_fast_jet_lands_at_its_ballistic_range_unbroken_and_passes_no_wall():
    cell, speed, angle = 0.04, 14.0, np.radians(12)
    reach = speed**2 * np.sin(2 * angle) / 9.81
    wall = vt.Solid(vt.Box((reach + 0.6, -1, -0.6), (reach + 0.6 + 2 * cell, 0.6, 0.6)), cell / 2)
    world = vt.World(acid=vt.Liquid(cell), wall=wall)
    mouth = vt.Nozzle((0, 0, 0), (np.cos(angle), np.sin(angle), 0), 0.05)
    play(vt.Simulation(world, [vt.Emit("acid", mouth, speed), vt.Gravity("acid"), vt.Flip("acid")]), 17)
    x, y, z = world["acid"].particles["position"].T
    assert x[(np.abs(y) < 0.02) & (x > 1) & (x < reach + 0.5)].mean() == pytest.approx(reach, rel=0.02)
    assert np.diff(np.sort(x[x < reach])).max() < cell / 2
    assert (x > reach + 0.55).sum() > 100
    assert x[np.hypot(y + 0.15, z) < 0.4].max() < reach + 0.6


@pytest.mark.slow
@pytest.mark.parametrize("substeps", [1, 4, 12])
def test_a_fast_nozzle_leaves_an_even_trail_at_the_asked_rate(substeps):
    nozzle = vt.Nozzle(vt.Track({0: (0, 0, 0), 1: (12, 0, 0)}), (0, -1, 0), 0.05)
    world = vt.World(water=vt.Liquid(0.02))
    steps = [vt.Emit("water", nozzle, 1.0, stop=0.23, inherit=0), vt.Flip("water")]
    play(vt.Simulation(world, steps, min_substeps=substeps, max_substeps=substeps), 7)
    assert world["water"].volume == pytest.approx(np.pi * 0.05**2 * 0.23, rel=0.002)
    along = np.histogram(world["water"].particles["position"][:, 0], np.arange(0.1, 2.7, 0.1))[0]
    assert along.min() > 0.85 * along.mean()


@pytest.mark.slow
def test_a_small_fast_jet_is_the_same_ten_kilometres_away_and_its_ledger_closes():
    def run(offset):
        at = np.array(offset)
        world = vt.World(water=vt.Liquid(0.003), stone=vt.Solid(vt.Sphere(at + (0.06, 0, 0), 0.02), 0.0015))
        steps = [
            vt.Emit("water", vt.Nozzle(at, (1, 0, 0), 0.006), 3.0),
            vt.Gravity("water"),
            vt.Flip("water"),
            vt.Sink("water", ~vt.near(vt.Box(at - (0.01, 0.05, 0.05), at + (0.1, 0.05, 0.05)))),
        ]
        ledger = play(vt.Simulation(world, steps), 2).ledger["water"]
        assert ledger["emitted"] == pytest.approx(ledger["present"] + ledger["drained"], rel=1e-9)
        assert ledger["drained"] > 0
        return ledger["present"], *(world["water"].particles.world_positions - at).std(0)

    assert run((1e4, 0, -1e4)) == pytest.approx(run((0, 0, 0)), rel=0.08)


@pytest.mark.parametrize("place", [(0, 0.5, 0), (3, 0.5, 0)], ids=["in-a-solid", "outside-the-walls"])
def test_a_blocked_source_is_named_and_the_run_goes_on(place):
    rock, tank = vt.Solid(vt.Sphere((0, 0.5, 0), 0.3), 0.025), vt.Walls((-1, 0, -1), (1, 2, 1))
    world = vt.World(water=vt.Liquid(0.05), rock=rock, tank=tank)
    steps = [
        vt.Emit("water", vt.Nozzle(place, (0, 1, 0), 0.1), 1.0, name="the spout"),
        vt.Fill("water", vt.Sphere(place, 0.1), name="the puddle"),
        vt.Flip("water"),
    ]
    notes = play(vt.Simulation(world, steps), 3).notes
    assert len(notes) == 2
    assert "the spout" in notes[0]
    assert "the puddle" in notes[1]
    assert len(world["water"].particles) == 0


def test_a_source_beyond_a_limiting_sink_is_reported():
    steps = [
        vt.Emit("water", vt.Nozzle((5, 0, 0), (0, 1, 0), 0.1), 1.0),
        vt.Sink("water", ~vt.near(vt.Box((0, 0, 0), (1, 1, 1)))),
        unmoved,
    ]
    (note,) = play(vt.Simulation(vt.World(water=vt.Liquid(0.05)), steps), 3).notes
    place = re.search(r"source near \((.*?)\)", note)[1]
    assert [float(number) for number in place.split(",")] == pytest.approx([5, 0, 0], abs=0.05)


def test_a_mesh_of_several_parts_fills_as_the_parts_do_one_by_one():
    parts = [vt.Sphere((0, 0, 0), 0.2).mesh(), vt.Sphere((0.25, 0, 0), 0.15).mesh(), vt.Sphere((1, 0, 0), 0.1).mesh()]
    starts = np.cumsum([0] + [len(part.points) for part in parts])
    faces = np.concatenate([part.faces + start for part, start in zip(parts, starts, strict=False)])
    whole = vt.Mesh(np.concatenate([part.points for part in parts]), faces)

    def filled(meshes):
        world = vt.World(water=vt.Liquid(0.04))
        play(vt.Simulation(world, [*(vt.Fill("water", mesh) for mesh in meshes), unmoved]), 2)
        return sorted(map(tuple, world["water"].particles["position"]))

    assert filled([whole]) == filled(parts)
    assert len(filled([whole])) * 0.02**3 == pytest.approx(0.0494, rel=0.02)


def test_attributes_and_ids_follow_their_particles():
    world = vt.World(water=vt.Liquid(0.05), floor=vt.Walls.floor())
    attributes = {"born": vt.Track({0: 0, 1: 1}), "tint": (1, 0, 0.5)}
    jet = vt.Emit("water", vt.Nozzle((0, 0.5, 0), (1, 0, 0), 0.1), 3.0, attributes=attributes)
    play(vt.Simulation(world, [jet, vt.Gravity("water"), vt.Flip("water")]), 12)
    particles = world["water"].particles
    assert (np.diff(particles["id"]) < 0).any()
    assert by_id(particles, "born") == pytest.approx(np.linspace(0, 0.5, len(particles)), abs=0.012)
    assert (particles["tint"] == (1, 0, 0.5)).all()


def test_a_fill_that_cannot_fit_in_memory_is_refused():
    with pytest.raises(vt.VitriolError, match="memory"):
        play(
            vt.Simulation(vt.World(water=vt.Liquid(1e-4)), [vt.Fill("water", vt.Box((0, 0, 0), (1, 1, 1))), unmoved]), 1
        )


@pytest.mark.parametrize("substeps", [1, 12])
def test_a_gradual_sink_decays_exponentially(substeps):
    world = vt.World(water=vt.Liquid(0.05))
    steps = [vt.Fill("water", vt.Box((0, 0, 0), (1, 1, 1))), vt.Sink("water", vt.during(), rate=3.0), unmoved]
    play(vt.Simulation(world, steps, min_substeps=substeps), 8)
    assert world["water"].volume == pytest.approx(np.exp(-1), rel=0.02)


@pytest.mark.slow
def test_a_gush_flies_as_a_stream_would_but_in_gobs_with_spray():
    def thrown(roughness):
        world = vt.World(acid=vt.Liquid(0.01))
        play(
            vt.Simulation(
                world, [*vt.gush("acid", (0, 0, 0), (3, 0, 0), 0.02, 0, 0.3, roughness=roughness), vt.Flip("acid")]
            ),
            9,
        )
        particles = world["acid"].particles
        x, y, z = particles.world_positions.T
        assert particles["velocity"].mean(0) == pytest.approx((3, 0, 0), abs=0.06)
        assert world["acid"].volume == pytest.approx(np.pi * 0.02**2 * 0.9, rel=0.3)
        beads = np.histogram(x, 24, (0.45, 1.0))[0]
        return np.abs(np.diff(beads)).mean() / beads.mean(), np.mean(np.hypot(y, z) > 0.07)

    (even, tidy), (lumpy, sprayed) = thrown(0), thrown(1)
    assert lumpy > 3 * even and sprayed > 0.01 + tidy


def test_a_gush_is_a_twisting_ribbon_as_dense_as_any_liquid():
    world = vt.World(acid=vt.Swarm(cell=0.006))
    stream, *_ = vt.gush("acid", (0, 0, 0), (3, 0, 0), 0.02, 0, 0.3, roughness=0.7)
    play(vt.Simulation(world, [replace(stream, speed=3, spread=0), vt.Fly("acid")]), 7)
    at = world["acid"].particles.world_positions
    slices = [at[np.abs(at[:, 0] - x) < 0.005, 1:] for x in np.arange(0.1, 0.8, 0.02)]
    variances, axes = np.linalg.eigh([np.cov(each.T) for each in slices])
    assert np.median(np.sqrt(variances[:, 1] / variances[:, 0])) > 2.5
    assert np.abs(np.mean((axes[:, 0, 1] + 1j * axes[:, 1, 1]) ** 2)) < 0.5
    near = KDTree(at).query_ball_point(at[::20], 0.005, return_length=True) - 1
    assert np.percentile(near, 90) == pytest.approx(4 / 3 * np.pi * (0.005 / 0.003) ** 3, rel=0.2)


def test_a_fill_is_jittered_evenly_with_no_pattern_and_keeps_its_cells_full():
    sites = (np.indices((64, 64, 8)).reshape(3, -1).T + 0.5) / 2
    shifts = jitter(sites, 1.0, np.ones(len(sites)))
    assert np.histogram(shifts[:, 2], 4, (-0.25, 0.25))[0] / len(sites) == pytest.approx([0.25] * 4, abs=0.03)
    power = np.abs(np.fft.fft2(shifts[::8, 2].reshape(64, 64))) ** 2
    assert power.max() < 0.01 * power.sum(), "A film would show this wave as rows of dimples"
    centres = np.mgrid[2:30, 2:30, 1:3].reshape(3, -1).T + 0.5
    at = (sites + shifts)[KDTree(sites).query(centres, 64, p=np.inf)[1]]
    assert ((1 - np.abs(at - centres[:, None])).clip(0).prod(2).sum(1) / 8).std() < 0.02


@pytest.mark.parametrize(("velocity", "stop", "word"), [((0, 0, 0), 1, "velocity"), ((1, 0, 0), 0, "stop")])
def test_a_gush_that_cannot_flow_is_refused(velocity, stop, word):
    with pytest.raises(vt.VitriolError, match=word):
        vt.gush("acid", (0, 0, 0), velocity, 0.1, 0, stop)
