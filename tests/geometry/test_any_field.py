import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from meshes import assert_closed_manifold

from vitriol.core.field import Field
from vitriol.core.tiles import Tiles
from vitriol.geometry.meshing.octahedra import contour

coordinate = st.integers(-1, 1)


@given(st.lists(st.tuples(coordinate, coordinate, coordinate), min_size=1, max_size=2), st.integers(0, 999))
def test_any_field_meshes_to_a_closed_surface_that_gives_its_signs_back(coords, seed):
    rng, tiles = np.random.default_rng(seed), Tiles(np.array(coords))
    field = Field.filled(tiles, 0.1, 1.0, -1.0)
    field.values[1024:] = rng.uniform(-rng.uniform(0.05, 1), 1, 512 * len(tiles)).round(1)  # With exact zeros.
    field.values[1024] = -1
    mesh = contour(field)
    assert_closed_manifold(mesh)
    chosen = np.append(rng.integers(1024, len(field.values), 7), 1024)
    # The solid angle of a closed surface, by Van Oosterom and Strackee's formula, is 4π inside it and 0 outside.
    for index, point in zip(chosen, field.positions(chosen), strict=True):
        rays = mesh.world_points - point
        a, b, c = (rays / np.linalg.norm(rays, axis=1)[:, None])[mesh.triangulated().faces.T]
        halves = np.arctan2((a * np.cross(b, c)).sum(1), 1 + (a * b + b * c + c * a).sum(1))
        assert round(halves.sum() / (2 * np.pi)) == (field.values[index] < 0)
