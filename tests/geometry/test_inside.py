import numpy as np
import pytest

import vitriol as vt
from vitriol.geometry.voxels.inside import inside_test

POINTS = np.random.default_rng(0).uniform(-12, 12, (20_000, 3))


def joined(*meshes):
    """Return unwelded points and faces."""
    points = np.concatenate([mesh.world_points[mesh.triangulated().faces] for mesh in meshes]).reshape(-1, 3)
    return points, np.arange(len(points)).reshape(-1, 3)


@pytest.mark.parametrize("far", [0, 1e5])
def test_crossings_find_a_union_with_a_cavity_even_on_rays_through_edges_and_corners(far):
    shapes = vt.Box((-8, -8, -8), (4, 4, 4)), vt.Cylinder((0, 0, 0), (9, 7, 3), 3), vt.Box((-6, -6, -6), (-4, -4, -4))
    points, faces = joined(*(shape.mesh() for shape in shapes))
    faces[-12:] = faces[-12:, ::-1]
    asked = np.vstack([POINTS, np.indices((24, 24, 24)).reshape(3, -1).T - 12.0])
    box, rod, cavity = (shape.distance(asked) for shape in shapes)
    is_clear = np.abs([box, rod, cavity]).min(0) > 0.02
    found = inside_test(points + far, faces)(asked + far)
    np.testing.assert_array_equal(found[is_clear], (((box < 0) | (rod < 0)) & (cavity > 0))[is_clear])


def test_a_crack_does_not_let_the_outside_in():
    ball = vt.Sphere((0, 0, 0), 10)
    points, faces = joined(ball.mesh())
    is_clear = np.abs(ball.distance(POINTS)) > 1
    found = inside_test(points, np.delete(faces, np.s_[500::200], 0))(POINTS)
    np.testing.assert_array_equal(found[is_clear], ball.distance(POINTS)[is_clear] < 0)


def test_points_within_rounding_of_a_face_are_on_their_own_side():
    points, faces = joined(vt.Box((0, 0, 0), (3.0003, 5, 5)).mesh())
    assert inside_test(points, faces)(np.array([(3.0002, 1, 2), (3.0004, 1, 2)])).tolist() == [True, False]
