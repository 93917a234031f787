"""The fields that a liquid publishes."""

import numpy as np
import pytest
from support import play

import vitriol as vt


def ball(solver=vt.Flip, velocity=(0, 0, 0), centre=(0, 0, 0)):
    world = vt.World(goo=vt.Liquid(0.02))
    fill = vt.Fill("goo", vt.Sphere(centre, 0.15), velocity=velocity, attributes={"color": (0.2, 0.4, 0.6)})
    play(vt.Simulation(world, [fill, solver("goo")]), 1)
    return world


@pytest.mark.parametrize("solver", [vt.Flip, vt.LevelSet])
def test_the_surface_of_a_ball_far_from_zero_is_its_distance(solver):
    centre = np.array([1e4, 0, 0])
    fields = vt.liquid_fields(ball(solver, centre=centre), "goo", attributes=["color"])
    random = np.random.default_rng(0)
    outward = random.normal(size=(2000, 3))
    outward /= np.linalg.norm(outward, axis=1, keepdims=True)
    off = random.uniform(-0.015, 0.015, 2000)
    distance, slope = fields.grids["surface"].sample_with_gradient(centre + (0.15 + off[:, None]) * outward)
    assert distance == pytest.approx(off, abs=0.005)
    assert np.linalg.norm(slope, axis=1) == pytest.approx(1, abs=0.1)
    assert np.abs(vt.field_mesh(fields).attributes["color"] - (0.2, 0.4, 0.6)).max() < 1e-5


def test_velocity_reaches_further_than_a_frames_travel_in_every_direction():
    velocity = np.array([2.0, -2.0, 2.0])
    fields = vt.liquid_fields(ball(velocity=velocity), "goo", frame_duration=1 / 24)
    mesh = vt.field_mesh(fields)
    beyond = mesh.world_points + np.linalg.norm(velocity) / 24 * mesh.attributes["normal"]
    for part, speed in zip(fields.grids["vel"], velocity, strict=True):
        assert part.sample(beyond) == pytest.approx(speed, rel=0.01)


def test_no_liquid_gives_empty_fields_and_an_empty_mesh():
    fields = vt.liquid_fields(vt.World(goo=vt.Liquid(0.02)), "goo", attributes=["temperature"])
    mesh = vt.field_mesh(fields)
    assert len(mesh.faces) == 0 and mesh.attributes["velocity"].shape == (0, 3) and "temperature" in mesh.attributes


def test_bad_requests_are_named():
    world = ball()
    with pytest.raises(vt.VitriolError, match="Did you mean 'color'"):
        vt.liquid_fields(world, "goo", attributes=["colour"])
    with pytest.raises(vt.VitriolError, match="give a world"):
        vt.liquid_fields(world["goo"], "goo")
    with pytest.raises(vt.VitriolError, match="Unknown grid 'hardened'"):
        vt.field_mesh(vt.liquid_fields(world, "goo"), "hardened")
