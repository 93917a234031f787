from dataclasses import replace

import numpy as np
import pytest
from meshes import assert_closed_manifold
from scipy.spatial.transform import Rotation

from vitriol.core.compute.kernels import Buffer
from vitriol.core.errors import VitriolError
from vitriol.core.mesh import Mesh
from vitriol.geometry.meshes.booleans import subtract
from vitriol.geometry.shapes import Box, Cylinder, Sphere
from vitriol.render.surfaces.normals import corner_normals

TABLE = Box((-0.6, -0.05, -0.4), (0.6, 0.0, 0.4))
FULL = 1.2 * 0.05 * 0.8


def drill(radius):
    return Cylinder((0.1, -1, 0), (0.1, 1, 0), radius)


def area_vectors(mesh):
    a, b, c = mesh.points[mesh.faces.T]
    return np.cross(b - a, c - a) / 2


@pytest.mark.parametrize("radius", [0.002, 0.03, 0.1, 0.39])
def test_a_growing_hole_has_its_cutters_volume_and_only_its_wall_is_marked(radius):
    holed = subtract(TABLE, drill(radius))
    assert_closed_manifold(holed)
    assert FULL - holed.volume == pytest.approx(np.pi * radius**2 * 0.05, rel=0.01)
    area, cut = np.linalg.norm(area_vectors(holed), axis=1), holed.attributes["cut"][holed.faces]
    assert area[cut.all(1)].sum() == pytest.approx(2 * np.pi * radius * 0.05, rel=0.01)
    assert area[cut.any(1) & ~cut.all(1)].sum() < 2 * 2 * np.pi * radius * 3e-4


def test_a_shallow_dent_leaves_the_top_shading_flat():
    dented = subtract(TABLE, Sphere((0, 0.28, 0), 0.3))
    assert_closed_manifold(dented)
    assert FULL - dented.volume == pytest.approx(np.pi * 0.02**2 * (0.3 - 0.02 / 3), rel=0.1)
    normals = corner_normals(Buffer(dented.points.astype(np.float32)), dented.faces).read().reshape(-1, 3, 3)
    top = (np.abs(dented.points[dented.faces, 1]) < 1e-7).all(1) & (area_vectors(dented)[:, 1] > 1e-4)
    assert area_vectors(dented)[top, 1].sum() > 0.9
    assert np.abs(normals[top] - (0, 1, 0)).max() < 1e-3


@pytest.mark.parametrize("mirror", [1, -1])
def test_transforms_are_honoured_far_from_zero(mirror):
    place = np.eye(4)
    place[:3] = np.column_stack([Rotation.from_rotvec((0.3, 0.5, 0.2)).as_matrix() * (2 * mirror, 2, 2), [1e4] * 3])
    cutter = drill(0.1).mesh()
    holed = subtract(
        replace(TABLE.mesh(), transform=place), Mesh(replace(cutter, transform=place).world_points, cutter.faces)
    )
    assert_closed_manifold(holed)
    assert np.array_equal(holed.transform, place)
    assert np.abs(drill(0.1).distance(holed.points[holed.attributes["cut"] == 1])).max() < 3e-4
    assert FULL - mirror * holed.volume / 8 == pytest.approx(np.pi * 0.01 * 0.05, rel=0.01)


def test_uvs_and_attributes_stay_where_they_were():
    table = TABLE.mesh()
    attributes = {"rest": table.points * 2, "part": np.full(8, 7), "normal": table.points}
    holed = subtract(Mesh(table.points, table.faces, table.points[table.faces][..., ::2], attributes), drill(0.2))
    old = ~holed.attributes["cut"][holed.faces].all(1)
    assert np.allclose(holed.uv[old], holed.points[holed.faces[old]][..., ::2], atol=1e-6)
    assert np.allclose(holed.attributes["rest"], holed.points * 2, atol=1e-6)
    assert (holed.attributes["part"] == 7).all()
    assert "normal" not in holed.attributes


def test_a_second_cut_keeps_the_first_ones_mark():
    twice = subtract(subtract(TABLE, drill(0.1)), Box((0.5, -1, -1), (1, 1, 1)))
    assert_closed_manifold(twice)
    marked = (twice.attributes["cut"][twice.faces] > 0.99).all(1)
    wall = np.linalg.norm(area_vectors(twice)[marked], axis=1).sum()
    assert wall == pytest.approx((2 * np.pi * 0.1 + 0.8) * 0.05, rel=0.01)


def test_a_cutter_that_takes_nothing_returns_the_mesh_and_one_that_takes_all_leaves_none():
    table, shrunk = TABLE.mesh(), replace(drill(0.1).mesh(), transform=np.diag([0.0, 1, 0, 1]))
    for cutter in (None, shrunk, Sphere((0, 1, 0), 0.5), Sphere((0.69, 0.09, 0.49), 0.1)):
        assert subtract(table, cutter) is table
    assert not len(subtract(table, Sphere((0, 0, 0), 2)).faces)


def test_loose_faces_are_welded_and_an_open_mesh_is_refused():
    table = TABLE.mesh()
    loose = Mesh(table.points[table.faces.ravel()], np.arange(24).reshape(6, 4))
    assert_closed_manifold(subtract(loose, drill(0.1)))
    with pytest.raises(VitriolError, match="mesh to subtract is not a closed solid"):
        subtract(Mesh(table.points, table.faces[1:]), drill(0.1))
    with pytest.raises(VitriolError, match="cutter to subtract is a float"):
        subtract(table, 0.1)
