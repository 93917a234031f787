import numpy as np
import pytest

import vitriol as vt
from vitriol.sim.where import falloff

CLOCK = vt.Clock(0.5, 0.1)
POINTS = np.random.default_rng(0).uniform(-1, 1, (5000, 3)).astype(np.float32)


def shapes_about(centre):
    ball = vt.Sphere(centre + 0.1, 0.5)
    return ball, vt.Box(centre - (0.3, 0.5, 0.1), centre + 0.4), vt.Cylinder(centre - 0.4, centre + (0.3, 0, 0.5), 0.3)


@pytest.mark.parametrize("far", [0.0, 1e5])
@pytest.mark.parametrize("moves", [False, True])
def test_near_follows_each_shapes_own_distance_however_far_from_zero(far, moves):
    origin = np.full(3, far)
    motion = vt.Motion((0.2, 0.1, 0), (20, 0, 70), origin) if moves else None
    particles, pose = vt.Particles({"position": POINTS}, origin), motion.at(0) if motion else np.eye(4)
    at_rest = (particles.world_positions - pose[:3, 3]) @ pose[:3, :3]
    for shape in shapes_about(origin):
        expected = falloff(shape.distance(at_rest) - 0.1, 0.3)
        assert 0.1 < expected.mean() < 0.9
        assert np.abs(vt.near(shape, 0.1, 0.3, motion)(particles, CLOCK) - expected).max() < 1e-4


def test_between_reads_whole_numbers_and_the_lengths_of_rows_and_combines_with_a_function():
    particles = vt.Particles({"position": POINTS, "velocity": POINTS})
    mask = vt.between("id", 10, 3000) & ~vt.between("velocity", low=0.9) & (lambda own, _: own["position"][:, 0] > 0)
    expected = (particles["id"] >= 10) & (particles["id"] <= 3000) & (np.linalg.norm(POINTS, axis=1) < 0.9)
    np.testing.assert_array_equal(mask(particles, CLOCK), expected & (POINTS[:, 0] > 0))


def test_a_mask_of_the_wrong_length_is_refused():
    world = vt.World(spray=vt.Swarm())
    world["spray"].add("emitted", POINTS, {})
    with pytest.raises(vt.VitriolError, match="give one for each particle"):
        vt.Drag("spray", 1.0, where=lambda particles, clock: np.ones(7))(world, CLOCK)


def test_a_weight_that_is_nan_is_refused_and_not_taken_as_full():
    world = vt.World(acid=vt.Liquid(0.1))
    world["acid"].particles.add(POINTS, acidity=1.0)
    with pytest.raises(vt.VitriolError, match="A mask gave a weight that is NaN"):
        vt.Consume("acid", "acidity", 1.0, lambda particles, _: np.where(particles["id"], 0, np.nan))(world, CLOCK)
