import dataclasses
import functools

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from vitriol.core.errors import VitriolError
from vitriol.core.mesh import Mesh
from vitriol.core.particles import Particles
from vitriol.core.tracks import Track
from vitriol.geometry.shapes import Box, Sphere
from vitriol.post.deform.deformer import Deformer
from vitriol.post.deform.push import Push
from vitriol.post.deform.refine import refined

CUBE = refined(Box((0, 0, 0), (1, 1, 1)).mesh(), 0.08)
EYE = Sphere((0.5, 0.5, 1.0), 0.3)
DISTANCE = np.linalg.norm(CUBE.points - EYE.center, axis=1)
REST = (np.indices((10, 10, 10)).reshape(3, -1).T + 0.5) / 10
SPIN = np.array([1.0, 2.0, 0.5])


@functools.cache
def deformer():
    return Deformer(CUBE, Particles({"position": REST, "rest": REST}, radius=0.05))


def tumbled(time):
    turned = Rotation.from_rotvec(time * SPIN).apply(REST)
    return deformer()(Particles({"position": turned + 3, "velocity": np.cross(SPIN, turned)}))


@pytest.mark.parametrize(
    "offset",
    [(0, 0, 0.2), 0.2, np.tile([0, 0, 0.2], (len(CUBE.points), 1)), Mesh(CUBE.points + [0, 0, 0.2], CUBE.faces)],
)
def test_the_keyed_offset_is_reached_turned_and_confined_to_its_mask(offset):
    push, mesh = Push(offset, Track({0: 0.0, 1: 1.0}), EYE), tumbled(1.0)
    moved = push(mesh, 1.0).points - mesh.points
    assert np.abs(moved[DISTANCE < 0.15] - Rotation.from_rotvec(SPIN).apply([0, 0, 0.2])).max() < 1e-5
    assert not moved[DISTANCE >= 0.3].any()
    assert 0 < np.linalg.norm(moved[(DISTANCE > 0.2) & (DISTANCE < 0.25)], axis=1).max() < 0.18
    assert np.array_equal(push(mesh, 0.0).points, mesh.points)


def test_pushes_add_in_any_order_and_velocity_is_the_rate_of_the_points():
    bulge = Push(0.2, Track({0: 0.0, 1: 1.0}, "smooth"), EYE)
    jaw = Push((0, -0.3, 0), Track({0: 1.0, 2: -1.0}), CUBE.points[:, 2] ** 2)
    before, now, after = (jaw(bulge(tumbled(time), time), time) for time in (0.39, 0.4, 0.41))
    assert np.abs((after.points - before.points) / 0.02 - now.attributes["velocity"]).max() < 0.02
    assert np.allclose(bulge(jaw(tumbled(0.4), 0.4), 0.4).points, now.points)


def test_an_unmelted_mesh_is_pushed_by_a_named_mask_and_its_normals_tilt():
    square = refined(Mesh(np.array([[0, 0, 0], [1, 0, 0], [1, 1, 0], [0, 1, 0.0]]), [[0, 1, 2, 3]]), 0.3)
    attributes = {"ramp": square.points[:, 0], "normal": np.tile([0, 0, 1.0], (len(square.points), 1))}
    pushed = Push(1.0, mask="ramp")(dataclasses.replace(square, attributes=attributes), 0.0)
    assert np.allclose(pushed.points[:, 2], square.points[:, 0])
    assert np.allclose(pushed.attributes["normal"][square.points[:, 0] > 0], np.array([-1, 0, 1]) / 2**0.5)


def test_a_push_along_the_normal_opens_no_seam():
    box = Box((-1, -1, -1), (1, 1, 1)).mesh().triangulated()
    soup = Mesh(box.points[box.faces].reshape(-1, 3), np.arange(36).reshape(-1, 3))
    assert np.allclose(Push(3**0.5)(soup, 0.0).points, 2 * soup.points)


def test_bad_input_is_named():
    for act, message in (
        (lambda: Push(EYE.mesh())(CUBE, 0), f"{len(EYE.mesh().points)} points and the mesh has {len(CUBE.points)}"),
        (lambda: Push(0.1, mask=Sphere((9, 9, 9), 1))(CUBE, 0), "holds no point"),
        (lambda: Push(0.1, mask=np.zeros(len(CUBE.points))), "selects nothing"),
        (lambda: Push(0.1, mask=np.ones(3))(CUBE, 0), "3 weights"),
        (lambda: Push(0.1, mask=np.array([2.0])), "from 0 to 1"),
        (lambda: Push(0.1, mask="jaw")(CUBE, 0), "Unknown mask attribute 'jaw'"),
        (lambda: Push((1, 2)), "offset"),
        (lambda: Push(0.1, soft=0.1), "soft"),
        (lambda: Push(0.1)(dataclasses.replace(CUBE, attributes={"rest": CUBE.points + 1}), 0), "before merging"),
    ):
        with pytest.raises(VitriolError, match=message):
            act()
