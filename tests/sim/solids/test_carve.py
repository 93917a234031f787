"""Contact, stickiness, the acidity window, carving and release."""

import numpy as np
import pytest
from support import by_id, play

import vitriol as vt
from vitriol.geometry.solids.erosion import spheres_about

CELL = 0.02
SLAB = vt.Box((-0.3, -0.3, -0.3), (0.3, 0, 0.3))


def slab_world(points, solid=None, **columns):
    world = vt.World(acid=vt.Liquid(CELL), set=solid or vt.Solid(SLAB, CELL / 2))
    world["acid"].particles.add(np.asarray(points, float), **columns)
    return world


def carpet(half=0.1, height=0.003):
    x, z = np.meshgrid(*[np.arange(-half, half + 1e-6, CELL / 2)] * 2)
    return np.stack([x, 0 * x + height, z], -1).reshape(-1, 3)


def floor_of_pit(solid, x=0.0, z=0.0):
    heights = np.linspace(0.02, -0.29, 3101)
    return heights[np.argmax(solid.field.sample(np.stack([0 * heights + x, heights, 0 * heights + z], 1)) < 0)]


def settle(world, clock):
    """Keep the particles lying on the slab as it recedes."""
    particles = world["acid"].particles
    particles["position"][:, 1] = floor_of_pit(world["set"]) + 0.003


def fixed_steps(world, steps, count=1):
    return vt.Simulation(world, steps, min_substeps=count, max_substeps=count)


def jet(x=0.0, stop=10.0):
    return vt.Emit("acid", vt.Nozzle((x, 0.1, 0), (0, -1, 0), 0.035), 1.0, stop=stop, attributes={"acidity": 1.0})


def test_colliding_falls_smoothly_to_exactly_zero():
    heights = np.linspace(0, 0.1, 501)
    world = slab_world(np.stack([0 * heights, heights, 0 * heights], 1))
    vt.Contact("acid", band=0.03)(world, vt.Clock(0, 0.01))
    colliding = world["acid"].particles["colliding"]
    assert colliding[0] == pytest.approx(1)
    assert (colliding[heights > 0.0301] == 0).all()
    assert (np.diff(colliding[heights < 0.0299]) < 0).all()
    assert np.abs(np.diff(colliding)).max() < 0.011


def test_stickiness_points_at_the_solid_in_proportion_to_colliding():
    toward = np.random.default_rng(0).normal(size=(300, 3))
    toward /= np.linalg.norm(toward, axis=1, keepdims=True)
    colliding = np.tile([0, 0.25, 0.5], 100)
    world = slab_world(-0.31 * toward, vt.Solid(vt.Sphere((0, 0, 0), 0.3), CELL / 2), colliding=colliding)
    vt.Stick("acid", strength=40)(world, vt.Clock(0, 0.01, 0.01))
    velocity, held = world["acid"].particles["velocity"], colliding > 0
    assert np.linalg.norm(velocity, axis=1) == pytest.approx(0.4 * colliding, rel=1e-4)
    assert ((velocity * toward).sum(1)[held] / (0.4 * colliding[held])).min() > np.cos(np.radians(2))


@pytest.mark.slow
def test_sticky_liquid_stays_on_a_wall_twice_as_long_and_flies_the_same():
    def throw(*sticking):
        world = vt.World(acid=vt.Liquid(CELL), set=vt.Solid(vt.Box((0.3, -0.4, -0.4), (0.4, 0.3, 0.4)), CELL / 2))
        blob = vt.Fill("acid", vt.Sphere((0, 0.15, 0), 0.05), velocity=(2, 0, 0))
        simulation = vt.Simulation(
            world, [blob, vt.Gravity("acid"), vt.Contact("acid"), *sticking, vt.Flip("acid")], min_substeps=5
        )
        play(simulation, 2)
        flight, residence = by_id(world["acid"].particles, "position"), 0
        for _ in range(20):
            play(simulation, 1)
            residence += (world["acid"].particles["colliding"] > 0).mean()
        return flight, residence

    (free_flight, brief), (sticky_flight, long) = throw(), throw(vt.Stick("acid"))
    assert np.array_equal(free_flight, sticky_flight)
    assert long > 2 * brief > 0


def test_one_touching_point_cuts_its_sphere_and_a_free_one_nothing():
    world = slab_world([(0.013, 0.004, 0.002), (0.2, 0.03, 0.2)])
    play(fixed_steps(world, [vt.Contact("acid"), vt.Carve("set", by="acid", rate=np.inf, radius=0.05)]), 1)
    down = np.random.default_rng(0).normal(size=(500, 3))
    down = (down / np.linalg.norm(down, axis=1, keepdims=True))[down[:, 1] < -0.8]
    assert np.abs(world["set"].distance((0.013, 0.004, 0.002) + 0.05 * down[down[:, 1] < -0.4])).max() < 0.1 * CELL / 2
    assert floor_of_pit(world["set"], 0.2, 0.2) == pytest.approx(0, abs=2e-4)


def test_smoothing_halves_the_curvature_of_the_cut_and_keeps_its_volume():
    def cut(smoothing):
        rng = np.random.default_rng(0)
        points = carpet(0.2)[rng.random(41 * 41) < 0.3]
        world = slab_world(points + rng.uniform(0, 0.01, points.shape))
        vt.Carve("set", by="acid", rate=np.inf, radius=0.025, smoothing=smoothing, where=None)(world, vt.Clock(0, 1))
        across = np.arange(-0.15, 0.15, CELL / 2)
        depths = np.array([[floor_of_pit(world["set"], x, z) for x in across] for z in across[::6]])
        return np.diff(depths, 2).std(), world["set"].ledger["eroded"]

    (rough, volume), (smooth, smooth_volume) = cut(0), cut(0.015)
    assert smooth < rough / 2
    assert smooth_volume == pytest.approx(volume, rel=0.1)


def test_spheres_match_a_brute_force_union():
    centres = np.random.default_rng(0).uniform(-0.2, 0.2, (30, 3))
    solid = vt.Solid(SLAB, CELL / 2)
    spheres = spheres_about(solid, centres, 0.09, 0)
    points = solid.field.origin + spheres.tiles.samples() * CELL / 2
    exact = np.min([np.linalg.norm(points - centre, axis=1) for centre in centres], axis=0) * 2 / CELL - 9
    assert np.abs(spheres.distance.read()[1024:] - spheres.radius - np.minimum(exact, 1.75)).max() < 1e-3


@pytest.mark.parametrize("substeps", [1, 4, 12])
def test_the_surface_recedes_at_the_rate_whatever_the_step(substeps):
    world = slab_world(carpet())
    steps = [settle, vt.Contact("acid"), vt.Carve("set", by="acid", rate=0.2)]
    ledger = play(fixed_steps(world, steps, substeps), 24).ledger["set"]
    assert floor_of_pit(world["set"]) == pytest.approx(-0.2, rel=0.03)
    assert ledger["initial"] - ledger["eroded"] == pytest.approx(ledger["present"], rel=1e-6)


@pytest.mark.parametrize("cfl", [2, 3])
def test_the_surface_recedes_at_the_rate_in_the_longest_steps_that_carve_allows(cfl):
    world = slab_world(carpet())
    steps = [settle, vt.Contact("acid"), vt.Carve("set", by="acid", rate=3.9 * 24 * CELL / 2)]
    assert play(vt.Simulation(world, steps, cfl=cfl), 5).substeps == 4
    assert floor_of_pit(world["set"]) == pytest.approx(-5 * 3.9 * CELL / 2, rel=0.03)


@pytest.mark.slow
def test_a_jet_eats_as_much_a_second_at_1_4_and_12_substeps():
    def eaten(substeps):
        world = vt.World(acid=vt.Liquid(0.06), set=vt.Solid(vt.Box((-1, -0.6, -1), (1, 0, 1)), 0.03))
        pour = vt.Emit("acid", vt.Nozzle((0, 0.15, 0), (0, -1, 0), 0.15), 0.5, attributes={"acidity": 1.0})
        steps = [
            pour,
            vt.Gravity("acid"),
            vt.Contact("acid"),
            vt.Stick("acid"),
            vt.Consume("acid", "acidity", 2.0, vt.touching),
            vt.Carve("set", by="acid", rate=0.1, where=vt.touching & vt.between("acidity", 0.1)),
            vt.Flip("acid"),
        ]
        return play(fixed_steps(world, steps, substeps), 36).ledger["set"]["eroded"]

    assert [eaten(1), eaten(4)] == pytest.approx([eaten(12)] * 2, rel=0.1)


@pytest.mark.parametrize("rate", [0.0, 0.2])
def test_liquid_goes_through_a_plate_only_once_it_is_pierced(rate):
    plate = vt.Solid(vt.Box((-0.3, -0.04, -0.3), (0.3, 0, 0.3)), CELL / 2)
    world = vt.World(acid=vt.Liquid(CELL), set=plate, tray=vt.Walls((-0.15, -0.2, -0.15), (0.15, 1, 0.15)))
    steps = [
        jet(),
        vt.Gravity("acid"),
        vt.Contact("acid", "set"),
        vt.Carve("set", by="acid", rate=rate),
        vt.Flip("acid"),
    ]
    simulation = vt.Simulation(world, steps)
    volumes = [play(simulation, 1).ledger["set"]["present"] for _ in range(14)]
    assert (np.diff(volumes) <= 0).all()
    assert (world["acid"].particles["position"][:, 1] < -0.04).any() == (rate > 0)


@pytest.mark.parametrize("substeps", [4, 8])
def test_acidity_is_used_up_by_contact_and_opens_and_closes_a_window(substeps):
    world = slab_world([(0, 0.002, 0), (0, 0.2, 0)], acidity=1.0)
    removed = []
    steps = [
        vt.Contact("acid"),
        vt.Consume("acid", "acidity", 0.8, vt.touching),
        vt.Carve("set", by="acid", rate=0.01, where=vt.touching & vt.between("acidity", 0.41, 0.81)),
        lambda world, clock: removed.append((clock.time + clock.dt, world["set"].ledger["eroded"])),
    ]
    play(fixed_steps(world, steps, substeps), 24)
    assert world["acid"].particles["acidity"] == pytest.approx([0.2, 1], rel=0.001)
    times, totals = np.array(removed).T
    eating = times[np.diff(totals, prepend=0) > 0]
    assert [eating[0], eating[-1]] == pytest.approx([0.19 / 0.8, 0.59 / 0.8], abs=1 / 24 / substeps)


def test_a_share_of_eaten_matter_is_born_as_acid_where_it_was():
    world = slab_world(carpet(0.2), acidity=0.7)
    carve, clock = vt.Carve("set", by="acid", rate=0.3, release=0.4, where=None), vt.Clock(0, 0.02)
    count, before = len(world["acid"].particles), world["set"].field.copy()
    carve(world, clock)
    born = world["acid"].particles["position"][count:]
    assert len(born) * CELL**3 / 8 == pytest.approx(0.4 * (before.volume - world["set"].volume), rel=0.01)
    assert (before.sample(born) < 0).all()
    assert (world["set"].distance(born) > 0).all()
    assert world["acid"].particles["acidity"] == pytest.approx(0.7)
    world["acid"].particles.keep(world["acid"].particles["id"] >= count)
    eaten = world["set"].ledger["eroded"]
    carve(world, clock)
    assert world["set"].ledger["eroded"] > 1.5 * eaten


@pytest.mark.slow
def test_a_finite_spit_stops_even_if_all_that_it_eats_becomes_acid():
    world = vt.World(acid=vt.Liquid(CELL), set=vt.Solid(SLAB, CELL / 2), floor=vt.Walls.floor(-0.3))
    steps = [
        jet(stop=0.1),
        vt.Gravity("acid"),
        vt.Contact("acid", "set"),
        vt.Stick("acid", "set"),
        vt.Consume("acid", "acidity", 4.0, vt.touching),
        vt.Carve("set", by="acid", rate=0.1, release=1.0, where=vt.touching & vt.between("acidity", 0.1)),
        vt.Flip("acid"),
    ]
    simulation = vt.Simulation(world, steps)
    early, late = play(simulation, 36).ledger, play(simulation, 12).ledger
    assert late["acid"]["released"] == pytest.approx(late["set"]["eroded"], rel=0.01)
    assert late["acid"]["present"] == pytest.approx(late["acid"]["emitted"] + late["acid"]["released"])
    assert late["set"]["eroded"] == pytest.approx(early["set"]["eroded"], rel=0.005)


@pytest.mark.parametrize("release", [0.1, 0.5, 1.0])
def test_erosion_ends_wholly_at_any_share_released_unless_acidity_lasts(release):
    def eaten(spending):
        world = slab_world(carpet(0.03), acidity=1.0)
        steps = [
            settle,
            vt.Contact("acid"),
            vt.Consume("acid", "acidity", spending, vt.touching),
            vt.Carve("set", by="acid", rate=0.05, release=release, where=vt.touching & vt.between("acidity", 0.1)),
        ]
        simulation = fixed_steps(world, steps)
        early, late = play(simulation, 6).ledger, play(simulation, 3).ledger
        assert late["acid"]["released"] > 0
        return late["set"]["eroded"] / early["set"]["eroded"]

    assert eaten(4.0) == 1 and eaten(0.0) > 1.3


@pytest.mark.parametrize("window", [np.inf, 0.9])
def test_a_preroll_eats_on_the_step_of_first_contact_unless_a_window_delays_it(window):
    world, seen = slab_world([(0, 0.06, 0)], acidity=1.0), []

    def sink(world, clock):
        world["acid"].particles["position"][:, 1] = max(-0.02 - 0.2 * clock.time, 0.002)

    def note(world, clock):
        seen.append((world["acid"].particles["colliding"].any(), world["set"].ledger["eroded"] > 0, clock.time))

    carve = vt.Carve("set", by="acid", radius=0.03, where=vt.touching & vt.between("acidity", high=window))
    steps = [sink, vt.Contact("acid"), vt.Consume("acid", "acidity", 1.0, vt.touching), carve, note]
    play(vt.Simulation(world, steps, preroll=0.4), 1)
    touched, eaten, times = np.transpose(seen)
    assert 0 < touched.argmax() <= eaten.argmax() and times[eaten.argmax()] < 0
    assert (eaten.argmax() == touched.argmax()) == (window == np.inf)


def test_acidity_that_is_set_by_region_orders_the_depths_that_equal_films_eat():
    places, acidities = np.array([-0.2, 0, 0.2]), np.array([0.25, 1.0, 0.5])
    world = slab_world(np.concatenate([carpet(0.03) + (x, 0, 0) for x in places]), acidity=1.0)
    regions = [
        vt.Assign("acid", "acidity", acidity, vt.near(vt.Sphere((x, 0, 0), 0.08)))
        for x, acidity in zip(places, acidities, strict=True)
    ]
    play(vt.Simulation(world, [*regions, vt.Carve("set", by="acid", where=vt.between("acidity", 1, soft=1))]), 3)
    stone, wood, brick = (-floor_of_pit(world["set"], x) for x in places)
    assert wood == pytest.approx(0.1 * 3 / 24, rel=0.05) and 0 < 1.5 * stone < brick < wood / 1.5


@pytest.mark.parametrize("by_acidity", [False, True])
def test_a_protected_region_is_unchanged_while_its_neighborhood_is_eaten(by_acidity):
    kept = vt.Box((0.05, -1, -1), (1, 1, 1))
    world = slab_world(carpet(0.2), acidity=1.0)
    if by_acidity:
        neutralise = vt.Assign("acid", "acidity", 0, vt.near(kept, 0.07))
        steps = [neutralise, vt.Carve("set", by="acid", where=vt.between("acidity", 0.5))]
    else:
        steps = [vt.Carve("set", by="acid", where=None, protect=kept)]
    play(vt.Simulation(world, steps), 3)
    now, original = world["set"].field, world["set"].original.on(world["set"].field.tiles)
    inside = kept.distance(now.positions()) <= 0
    assert np.array_equal(now.values[1024:][inside], original.values[1024:][inside])
    assert floor_of_pit(world["set"], -0.05) == pytest.approx(-0.0125, rel=0.05)


@pytest.mark.slow
def test_only_what_is_within_a_stencil_is_eaten_however_long_and_narrow():
    slot = vt.Box((-4, -1, -0.015), (4, 1, 0.015))
    world = slab_world(carpet(0.2))
    steps = [vt.Carve("set", by="acid", where=None, within=slot.mesh(), protect=vt.Box((0.05, -1, -1), (1, 1, 1)))]
    play(vt.Simulation(world, steps), 3)
    assert floor_of_pit(world["set"], -0.05) == pytest.approx(-0.0125, rel=0.1)
    assert floor_of_pit(world["set"], -0.05, 0.035) == pytest.approx(0, abs=2e-4)
    assert floor_of_pit(world["set"], 0.1) == pytest.approx(0, abs=2e-4)
    with pytest.raises(vt.VitriolError, match="within must be a Shape or a Mesh"):
        vt.Carve("set", by="acid", within="ACID")


@pytest.mark.slow
def test_equal_jets_eat_materials_in_the_order_of_their_erodibility():
    rates = {"wood": 1.5, "stone": 0.5, "glass": 0.0}
    blocks = {name: vt.Box((n * 0.5 - 0.25, -0.2, -0.2), (n * 0.5 + 0.25, 0, 0.2)) for n, name in enumerate(rates)}
    world = vt.World(acid=vt.Liquid(CELL), set=vt.Solid(blocks, CELL / 2, erodibility=rates))
    steps = [vt.Gravity("acid"), vt.Contact("acid"), vt.Stick("acid"), vt.Carve("set", by="acid"), vt.Flip("acid")]
    play(vt.Simulation(world, [jet(0), jet(0.5), jet(1), *steps]), 12)
    wood, stone, glass = (floor_of_pit(world["set"], x) for x in (0, 0.5, 1))
    assert wood == pytest.approx(3 * stone, rel=0.15)
    assert stone < -0.015
    assert glass == pytest.approx(0, abs=2e-4)


def test_a_hole_travels_with_a_moving_solid():
    motion = vt.Motion(vt.Track({0: (0, 0, 0), 1: (2, 1, 0)}), vt.Track({0: (0, 0, 0), 1: (0, 40, 170)}))
    world = vt.World(acid=vt.Liquid(CELL), set=vt.Solid(SLAB, CELL / 2, motion))
    play(vt.Simulation(world, []), 6)
    world["acid"].particles.add((motion.at(0.25) @ [0.1, 0, 0.05, 1])[None, :3])
    play(fixed_steps(world, [vt.Carve("set", by="acid", rate=np.inf, radius=0.05, where=None)]), 1)
    play(vt.Simulation(world, []), 17)
    probes = np.array([[0.1, -0.05, 0.05, 1], [0.14, -0.03, 0.05, 1], [0.1, -0.03, 0.01, 1]]) @ motion.at(1).T
    assert np.abs(world["set"].distance(probes[:, :3])).max() < 0.1 * CELL


@pytest.mark.parametrize("substeps", [1, 12])
def test_a_gradual_assignment_is_the_same_at_any_step(substeps):
    world = slab_world([(0, 1, 0)], acidity=1.0)
    half = vt.between("acidity", high=-1e4, soft=2e4)
    play(fixed_steps(world, [vt.Assign("acid", "acidity", 0.2, half, rate=4.0)], substeps), 12)
    assert world["acid"].particles["acidity"] == pytest.approx(0.2 + 0.8 / np.e, rel=1e-3)


def test_a_shape_given_as_a_weight_is_refused_with_the_remedy():
    with pytest.raises(vt.VitriolError, match="near"):
        play(vt.Simulation(slab_world([(0, 1, 0)]), [vt.Sink("acid", SLAB)]), 1)
