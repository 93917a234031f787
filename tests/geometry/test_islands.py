import dataclasses

import numpy as np
import pytest
from meshes import pieces

from vitriol.core.mesh import Mesh
from vitriol.geometry.meshes.islands import island_volumes, keep_points
from vitriol.geometry.shapes import Box
from vitriol.numerics.regions import label_regions


def remove_islands(mesh, smallest):
    island = label_regions(mesh.faces, len(mesh.points))
    return keep_points(mesh, (abs(island_volumes(mesh, island)) >= smallest)[island])


def cubes(*sides, hollow=()):
    boxes = [Box((100 * n, 0, 0), (100 * n + side, side, side)).mesh() for n, side in enumerate(sides)]
    faces = [box.faces[:, :: -1 if n in hollow else 1] + 8 * n for n, box in enumerate(boxes)]
    points = np.concatenate([box.points for box in boxes])
    return Mesh(points, np.concatenate(faces), np.concatenate([box.uv for box in boxes]), {"x": points[:, 0]})


def test_volumes_are_signed_and_follow_the_transform():
    mesh = dataclasses.replace(cubes(2, 0.001, 1, hollow=[2]), transform=np.diag([2.0, 1, 1, 1]))
    for each in (mesh, mesh.triangulated()):
        assert island_volumes(each, label_regions(each.faces, 24)) == pytest.approx([16, 2e-9, -2], rel=1e-5)


def test_small_pieces_and_hollows_go_and_the_others_are_unchanged():
    mesh = cubes(0.5, 2, 0.9, 3, 0.5, 1.5, hollow=[4, 5])
    kept = remove_islands(mesh, 1.0)
    faces = np.repeat([False, True, False, True, False, True], 6)
    assert len(kept.points) == 24
    assert np.array_equal(kept.points[kept.faces], mesh.points[mesh.faces[faces]])
    assert np.array_equal(kept.uv, mesh.uv[faces])
    assert np.array_equal(kept.attributes["x"], kept.points[:, 0])


def test_removing_everything_leaves_an_empty_mesh_that_can_be_cleaned_again():
    assert remove_islands(remove_islands(cubes(1, 2), 100), 100).faces.shape == (0, 4)


def test_labels_agree_with_a_graph_search_on_shuffled_faces():
    faces = np.random.default_rng(0).integers(0, 60_000, (12_000, 3))
    island = label_regions(faces, 60_000)
    assert (island[faces] == island[faces[:, :1]]).all()
    assert island.max() + 1 == pieces(Mesh(np.zeros((60_000, 3)), faces))
