"""Artists' paths and the penalties for straying from them."""

import numpy as np
import pytest
from support import play

import vitriol as vt


@pytest.mark.slow
@pytest.mark.parametrize("flat", [False, True])
def test_distance_matches_brute_force_far_from_zero(flat):
    random, far = np.random.default_rng(1), np.array([1e4, 0, 0])
    curves = [np.cumsum(random.normal(0, 0.1, (count, 3)), 0) + far for count in (40, 9, 2, 1)]
    points, seen = random.normal(0, 0.6, (300, 3)) + far, np.array([1, not flat, 1])
    share = np.linspace(0, 1, 2001)[:, None, None]
    dense = np.concatenate([curves[-1], *((c[:-1] + share * np.diff(c, axis=0)).reshape(-1, 3) for c in curves)])
    exact = [np.linalg.norm((dense - point) * seen, axis=1).min() for point in points]
    assert vt.Paths(curves, 0.1, flat=flat).distance(points) == pytest.approx(exact, abs=1e-4)


@pytest.mark.parametrize("curves", [[], [(0, 0, 0), (1, 0, 0)], [[(0, 0)]], [[(0, 0, np.nan)]], "road.obj", 3])
def test_bad_curves_are_refused(curves):
    with pytest.raises(vt.VitriolError, match="list of curves"):
        vt.Paths(curves, 0.1)


def test_cooling_is_nothing_in_the_corridor_and_rises_to_the_set_rate():
    world, off = vt.World(goo=vt.Liquid(0.02)), np.linspace(0, 0.4, 41)
    world["goo"].particles.add(np.outer(off, [1, 0, 0]), temperature=1400.0)
    road = vt.Paths([[(0, 0, -1), (0, 0, 1)]], 0.21, soft=0.2)
    play(vt.Simulation(world, [vt.Stray("goo", road, cooling=300)]), 12)
    lost = 1400 - world["goo"].particles["temperature"]
    assert (lost[off < 0.105] == 0).all()
    assert (np.diff(lost[(off > 0.105) & (off < 0.305)]) > 0).all()
    assert lost[off > 0.305] == pytest.approx(150, abs=0.01)


@pytest.mark.parametrize("solver", [vt.Flip, vt.LevelSet])
def test_slowing_gives_a_terminal_speed_of_gravity_over_the_rate(solver):
    world, road = vt.World(goo=vt.Liquid(0.02, viscosity=50)), vt.Paths([[(0, 0, 0)]], 0.4, flat=True)
    fills = [vt.Fill("goo", vt.Sphere((x, 0, 0), 0.07)) for x in (0, 1)]
    play(vt.Simulation(world, [*fills, vt.Stray("goo", road, slowing=50), vt.Gravity("goo"), solver("goo")]), 6)
    particles = world["goo"].particles
    strayed, falling = particles["position"][:, 0] > 0.5, -particles["velocity"][:, 1]
    assert falling[strayed] == pytest.approx(9.81 / 50, rel=0.02)
    assert falling[~strayed] == pytest.approx(9.81 / 4, rel=0.05)


def test_slowing_is_nothing_in_the_corridor_and_rises_outside_it():
    def speeds(slowing):
        world, road = vt.World(goo=vt.Liquid(0.02)), vt.Paths([[(0, 0, -9), (0, 0, 9)]], 0.4, soft=0.8)
        drops = [vt.Fill("goo", vt.Sphere((0.16 * n, 0, 0), 0.035), velocity=(0, 0, 0.5)) for n in range(7)]
        play(vt.Simulation(world, [*drops, vt.Stray("goo", road, slowing=slowing), vt.Flip("goo")]), 2)
        particles = world["goo"].particles
        drop = np.round(particles["position"][:, 0] / 0.16).astype(int)
        return np.bincount(drop, particles["velocity"][:, 2]) / np.bincount(drop)

    free, slowed = speeds(0), speeds(10)
    assert free == pytest.approx(0.5, rel=1e-3) and slowed[:2] == pytest.approx(0.5, rel=1e-3)
    assert (np.diff(slowed[1:]) < -0.005).all()


def flow(road, slowing):
    world = vt.World(goo=vt.Liquid(0.03, viscosity=15), floor=vt.Walls.floor())
    steps = [
        vt.Emit("goo", vt.Nozzle((0, 0.12, 0), (0, -1, 0), 0.07), 0.6),
        vt.Stray("goo", road, slowing=slowing),
        vt.Gravity("goo", (0, -9.7, 1.5)),
        vt.Flip("goo"),
    ]
    play(vt.Simulation(world, steps), 48)
    return world["goo"].particles


@pytest.mark.slow
def test_liquid_keeps_to_a_path_and_moves_with_it():
    left, right = (vt.Paths([[(0, 0, 0), (side, 0, 1.2)]], 0.24, soft=0.05, flat=True) for side in (-1, 1))
    free, led = flow(left, 0), flow(left, 400)
    assert (led["stray"] > 0.5).mean() < 0.5 * (free["stray"] > 0.5).mean()
    for particles, side in ((led, -1), (flow(right, 400), 1), (free, 0)):
        x, _, z = particles["position"][particles["position"][:, 2] > 0.25].T
        assert x.mean() == pytest.approx(side * z.mean() / 1.2, abs=0.12 if side else 0.02)  # In the corridor.


def test_a_curve_force_accelerates_along_the_nearest_segment_and_only_on_the_path():
    world = vt.World(goo=vt.Liquid(0.02))
    world["goo"].particles.add(np.array([(0.5, 0.3, 0.02), (1.02, 0, 0.7), (1, 0, 1.02), (0.3, 0, 0.6)]))
    bend = vt.Paths([[(0, 0, 0), (1, -0.2, 0), (1, 0, 1)]], 0.1, flat=True)
    play(vt.Simulation(world, [vt.CurveForce("goo", bend, 2.0)]), 24)
    expected = 2.0 * np.array([(1, 0, 0), (0, 0, 1), (0, 0, 1), (0, 0, 0)])
    assert world["goo"].particles["velocity"] == pytest.approx(expected, abs=0.05)
