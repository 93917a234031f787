import numpy as np
import pytest

import vitriol as vt

POINTS = np.array([[1.0, 0, 0], [0, 0, 0.5], [0, 3, 0]])


def velocity_after(operator, seconds=1.0, steps=4, velocity=(0, 0, 0), points=POINTS):
    world, dt = vt.World(water=vt.Liquid(0.1)), seconds / steps
    world["water"].particles.add(points, velocity=np.array([velocity], float), heat=np.linspace(0, 1, len(points)))
    for step in range(steps):
        operator(world, vt.Clock(step * dt, dt, last_dt=dt))
    return world["water"].particles["velocity"]


@pytest.mark.parametrize("steps", [1, 16])
def test_drag_and_wind_decay_exponentially_at_any_step(steps):
    assert velocity_after(vt.Drag("water", 2.0), steps=steps, velocity=(3, 0, 0))[:, 0] == pytest.approx(
        3 * np.exp(-2), 1e-4
    )
    assert velocity_after(vt.Wind("water", (0, 0, 5), 1.0), steps=steps)[:, 2] == pytest.approx(5 - 5 / np.e, 1e-4)


def test_a_keyed_force_gives_its_integral():
    ramp = vt.Track({0: (0, 0, 0), 1: (0, -4, 0)})
    assert velocity_after(vt.Gravity("water", ramp))[:, 1] == pytest.approx(-2)


def test_radial_and_vortex_forces_point_the_right_way_and_fade():
    assert velocity_after(vt.Radial("water", (0, 0, 0), -2, reach=2)) == pytest.approx(
        np.array([[-1, 0, 0], [0, 0, -2 * 0.84375], [0, 0, 0]])
    )
    assert velocity_after(vt.Vortex("water", (0, 0, 0), 2)) == pytest.approx(
        np.array([[0, 0, -2], [2, 0, 0], [0, 0, 0]])
    )


def test_a_radial_force_flings_a_cloud_with_no_torque_and_a_vortex_only_turns_it():
    centre, axis = np.array([0.1, -0.2, 0.3]), np.array([0.6, 0, 0.8])
    points = np.random.default_rng(0).normal((0.4, 0, 0), (0.5, 0.2, 0.3), (500, 3))
    away = points - centre
    outward, arms = away / np.linalg.norm(away, axis=1)[:, None], np.linalg.norm(np.cross(axis, away), axis=1)
    for seconds in (0.5, 1.0):
        flung = velocity_after(vt.Radial("water", centre, 3.0), seconds, points=points)
        turned = velocity_after(vt.Vortex("water", centre, 3.0, axis), seconds, points=points)
        assert (flung * outward).sum(1) == pytest.approx(3 * seconds, rel=1e-5)
        assert np.abs(np.cross(away, flung).mean(0)).max() < 1e-6
        assert np.cross(away, turned) @ axis == pytest.approx(3 * seconds * arms, rel=1e-4)
        assert np.abs((turned * outward).sum(1)).max() < 1e-5


def test_curl_noise_has_its_strength_and_no_divergence():
    points = np.random.default_rng(0).uniform(-8, 8, (4000, 3))

    def curl_noise(at):
        return velocity_after(vt.CurlNoise("water", 1.0, 1.0, rate=0), points=at)

    slopes = np.array([(curl_noise(points + step) - curl_noise(points - step)) / 0.02 for step in 0.01 * np.eye(3)])
    assert np.einsum("ana->n", slopes).std() < 0.01 * slopes.std()
    push = velocity_after(vt.CurlNoise("water", 3.0, 0.5, rate=0), points=points)
    assert np.sqrt((push**2).sum(1).mean()) == pytest.approx(3, rel=0.1)


@pytest.mark.parametrize(
    ("where", "expected"),
    [
        (vt.between("heat", 0.4, 0.6), [0, 1, 0]),
        (vt.between("heat", high=0, soft=1), [1, 0.5, 0]),
        (vt.near(vt.Sphere((0, 0, 0), 0.6)) | vt.between("heat", 0.9), [0, 1, 1]),
        (~vt.near(vt.Sphere((0, 0, 0), 0.2).mesh(), 0.4) & vt.during(0.1, 0.6), [0.5, 0, 0.5]),
        (vt.near(vt.Sphere((0, 0, 0), 0.1), motion=vt.Motion((0, 3, 0))), [0, 0, 1]),
    ],
)
def test_where_scales_a_force(where, expected):
    assert velocity_after(vt.Gravity("water", (1, 0, 0), where))[:, 0] == pytest.approx(expected)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: vt.Drag("water", -1), "Drag's rate is -1"),
        (lambda: vt.Gravity("water", -9.81), "three finite numbers"),
        (lambda: vt.Carve("set", "water", release=vt.Track({0: 0, 1: 2})), "release is 2"),
        (lambda: vt.touching and vt.during(), "Use &"),
        (lambda: velocity_after(vt.Drag("watr", 1)), "Did you mean 'water'"),
    ],
)
def test_bad_settings_are_named(make, message):
    with pytest.raises(vt.VitriolError, match=message):
        make()
