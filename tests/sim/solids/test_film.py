"""Erosion, its heat and its steam go by the liquid's volume, whatever the cell and the step."""

import functools

import numpy as np
import pytest
from support import play

import vitriol as vt
from vitriol.core.compute.kernels import Buffer
from vitriol.sim.solids.film import Depths, distances

SLAB = vt.Box((-0.2, -0.1, -0.2), (0.2, 0, 0.2))
FRESH = vt.touching & vt.between("acidity", 0.1)
STEP = vt.Clock(0, 0.01)


def pool(cell, depth, **attributes):
    """Still liquid that covers the whole top of a slab."""
    world = vt.World(acid=vt.Liquid(cell), set=vt.Solid(SLAB, cell / 2))
    vt.Fill("acid", vt.Box((-0.2, 0, -0.2), (0.2, depth, 0.2)), attributes=attributes)(world, vt.Clock(0, 1))
    return world


def recession(solid):
    x, z = np.meshgrid(*[np.linspace(-0.08, 0.08, 9)] * 2)
    return solid.distance(np.stack([x, 0 * x, z], -1).reshape(-1, 3)).mean()


@pytest.mark.parametrize("cell", [0.02, 0.01])
@pytest.mark.parametrize(("depth", "share"), [(0.01, 1 / 3), (0.02, 2 / 3), (0.06, 1)])
def test_a_film_eats_in_proportion_to_its_depth_up_to_the_full_rate(cell, depth, share):
    world = pool(cell, depth)
    vt.Carve("set", "acid", 0.1, None, film=0.03)(world, STEP)
    assert recession(world["set"]) == pytest.approx(share * 0.1 * STEP.dt, rel=0.05)


@pytest.mark.parametrize("band", [None, 0.006])
def test_deep_liquid_eats_at_the_full_rate_from_its_first_step_in_any_band(band):
    world = pool(0.01, 0.1)
    for steps in (1, 2):
        vt.Contact("acid", band=band)(world, STEP)
        vt.Carve("set", "acid", 0.1)(world, STEP)
        assert recession(world["set"]) == pytest.approx(steps * 0.1 * STEP.dt, rel=0.05)


@pytest.mark.parametrize("cell", [0.02, 0.01])
@pytest.mark.parametrize("radius", [None, 0.04])
def test_scattered_drops_eat_by_their_volume_and_not_their_footprints(cell, radius):
    world = vt.World(acid=vt.Liquid(cell), set=vt.Solid(SLAB, cell / 2))
    count = round(4e-5 / world["acid"].particle_volume)
    world["acid"].particles.add(np.random.default_rng(0).uniform((-0.15, 0, -0.15), (0.15, 0.002, 0.15), (count, 3)))
    vt.Carve("set", "acid", 0.1, None, radius, film=0.01)(world, STEP)
    assert world["set"].ledger["eroded"] == pytest.approx(4e-5 / 0.01 * 0.1 * STEP.dt, rel=0.05)


def test_distances_are_found_beyond_what_a_solid_knows():
    world = vt.World(set=vt.Solid(vt.Sphere((0, 0, 0), 0.1), 0.004))
    points = np.random.default_rng(0).uniform(-0.18, 0.18, (200_000, 3)).astype(np.float32)
    exact = np.linalg.norm(points, axis=1) - 0.1
    points, exact = points[exact > 0], exact[exact > 0]
    found = distances(world.colliders(), Buffer(points), Depths(0.05), 0, 0.01).read()
    # The nearest place is that of a sample, up to 0.22 of the depth aside.
    assert np.minimum(found, 0.05) == pytest.approx(np.minimum(exact, 0.05), abs=0.005)
    assert np.abs(found - exact)[exact < 0.05].mean() < 0.03 * 0.05


@pytest.mark.parametrize("cell", [0.02, 0.01])
def test_the_layer_that_touches_and_steams_is_twice_the_film(cell):
    world = pool(cell, 0.08)
    liquid, contact = world["acid"], vt.Contact("acid")
    contact(world, STEP)
    assert vt.touching(liquid.particles, STEP).sum() * liquid.particle_volume == pytest.approx(0.16 * cell)
    vt.Carve("set", "acid", 0.0, film=0.02)(world, STEP)
    contact(world, STEP)
    assert vt.touching(liquid.particles, STEP).sum() * liquid.particle_volume == pytest.approx(0.16 * 0.04, rel=0.03)
    steaming = vt.Steam("gas", "set", "acid", rim=False).sources(world, STEP)[1].sum()
    assert steaming == pytest.approx(0.16 * 0.04, rel=0.03)


@pytest.mark.parametrize("cell", [0.02, 0.01])
def test_the_heat_of_melting_comes_from_the_whole_layer_that_touches(cell):
    world = pool(cell, 0.08, temperature=1400.0)
    liquid = world["acid"]
    for rate in (0.0, 0.1):
        vt.Contact("acid")(world, STEP)
        vt.Carve("set", "acid", rate, latent=400, film=0.02)(world, STEP)
    lost = 1400 - liquid.particles["temperature"].astype(float)
    assert lost.sum() * liquid.particle_volume == pytest.approx(400 * world["set"].ledger["eroded"], rel=1e-3)
    assert np.count_nonzero(lost) * liquid.particle_volume == pytest.approx(0.16 * 0.04, rel=0.1)


@pytest.mark.parametrize("fps", [24, 50, 240])
@pytest.mark.parametrize(
    ("window", "seconds"), [({"low": 0.1, "high": 0.8}, 0.175), ({"low": 0.9, "soft": 0.8}, 0.125)]
)
def test_a_window_on_what_is_consumed_is_open_as_long_at_any_step(fps, window, seconds):
    world, open_for = vt.World(acid=vt.Liquid(0.02)), []
    world["acid"].particles.add(np.zeros((1, 3)), acidity=1.0)

    def note(world, clock):
        open_for.append(vt.between("acidity", **window)(world["acid"].particles, clock)[0] * clock.dt)

    play(vt.Simulation(world, [vt.Consume("acid", "acidity", 4.0), note]), fps // 2, fps=fps)
    assert sum(open_for) == pytest.approx(seconds, rel=0.01)


@functools.cache
def jet(cell, fps, spending, size=1.0, tank=False):
    """Return what a jet eats in a third of a second, and the volume that steams times the time, at a size of 1."""
    slab = vt.Box(*(size * np.array([(-0.3, -0.1, -0.3), (0.3, 0, 0.3)])).tolist())
    world, steamed = vt.World(acid=vt.Liquid(size * cell), set=vt.Solid(slab, size * cell / 2)), []
    steam = vt.Steam("gas", "set", "acid", where=vt.between("acidity", 0.1), rim=False)
    steps = [
        *[vt.Fill("acid", vt.Box((2, 0, 0), (2.3, 0.3, 0.3)), attributes={"acidity": 0})] * tank,
        vt.Emit(
            "acid", vt.Nozzle((0, 0.05 * size, 0), (0, -1, 0), 0.035 * size), 1.5 * size, attributes={"acidity": 1}
        ),
        vt.Gravity("acid", (0, -9.81 * size, 0)),
        vt.Contact("acid"),
        vt.Stick("acid", strength=30 * size),
        vt.Consume("acid", "acidity", spending, vt.touching),
        vt.Carve("set", "acid", 0.1 * size, FRESH),
        lambda world, clock: steamed.append(steam.sources(world, clock)[1].sum() * clock.dt),
        vt.Flip("acid"),
    ]
    eaten = play(vt.Simulation(world, steps), fps // 3, fps=fps).ledger["set"]["eroded"]
    return eaten / size**3, sum(steamed) / size**3


@pytest.mark.slow
@pytest.mark.parametrize("spending", [0.0, 4.0])
@pytest.mark.parametrize(("cell", "fps"), [(0.01, 24), (0.02, 240)])
def test_a_jet_eats_and_steams_alike_at_half_the_cell_and_a_tenth_of_the_step(cell, fps, spending):
    assert min(jet(0.02, 24, spending)) > 0
    assert jet(cell, fps, spending) == pytest.approx(jet(0.02, 24, spending), rel=0.1)


@pytest.mark.parametrize("size", [0.01, 100])
def test_the_default_film_follows_the_size_of_the_scene(size):
    assert jet(0.02, 24, 4.0, size) == pytest.approx(jet(0.02, 24, 4.0), rel=0.03)


def test_liquid_elsewhere_changes_neither_what_a_jet_eats_nor_its_steam():
    assert jet(0.02, 24, 0.0, tank=True) == pytest.approx(jet(0.02, 24, 0.0), rel=0.03)


def test_each_source_on_one_solid_eats_as_it_would_alone():
    def eaten(*shapes):
        world = vt.World(acid=vt.Liquid(0.01), set=vt.Solid(SLAB, 0.005))
        for shape in shapes:
            vt.Fill("acid", shape)(world, vt.Clock(0, 1))
        for rate in (0.0, 0.1):
            vt.Contact("acid")(world, STEP)
            vt.Carve("set", "acid", rate)(world, STEP)
        return world["set"].ledger["eroded"]

    drop, block = vt.Box((-0.18, 0, -0.05), (-0.15, 0.02, 0.05)), vt.Box((0, 0, -0.18), (0.18, 0.2, 0.18))
    assert eaten(drop, block) - eaten(block) == pytest.approx(eaten(drop), rel=0.03)


def test_stored_liquid_that_knows_no_source_eats_at_the_full_rate_beside_new_liquid():
    world = pool(0.02, 0.01)
    del world["acid"].particles["_source_thickness"]
    for steps in (1, 2):
        vt.Contact("acid")(world, STEP)
        vt.Carve("set", "acid", 0.1)(world, STEP)
        assert recession(world["set"]) == pytest.approx(steps * 0.1 * STEP.dt, rel=0.05)
        vt.Fill("acid", vt.Box((0.16, 0.01, 0.16), (0.2, 0.05, 0.2)))(world, vt.Clock(0, 1))


def test_the_gobs_tail_and_spray_of_a_gush_are_one_source():
    world = vt.World(acid=vt.Liquid(0.01))
    play(vt.Simulation(world, [*vt.gush("acid", (0, 0, 0), (1, 0, 0), 0.05, 0, 0.1), vt.Flip("acid")]), 3)
    thickness = world["acid"].source_thickness
    assert thickness.min() == thickness.max() == pytest.approx(0.05 / 2, rel=0.2)


@pytest.mark.parametrize(("height", "eats"), [(0.004, True), (0.018, False)])
def test_a_sheet_that_flies_off_eats_only_within_its_film_though_coarse_spheres_reach(height, eats):
    world = pool(0.02, 0.01)
    particles = world["acid"].particles
    particles["position"][:, 1], particles["velocity"] = height - particles.origin[1], (0.0, 1.0, 0.0)
    vt.Carve("set", "acid", 0.1, None, film=0.009)(world, STEP)
    assert recession(world["set"]) == pytest.approx(eats * 0.1 * STEP.dt, abs=0.05 * 0.1 * STEP.dt)


def test_a_negative_film_is_refused():
    with pytest.raises(vt.VitriolError, match="Carve's film"):
        vt.Carve("set", "acid", film=-0.01)


def test_an_endless_band_holds_all_of_the_liquid():
    world = pool(0.02, 0.3)
    vt.Contact("acid", band=np.inf)(world, STEP)
    assert (world["acid"].particles["colliding"] == 1).all()
