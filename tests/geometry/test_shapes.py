"""Terrains, and shapes joined as one."""

import numpy as np
import pytest

import vitriol as vt


def is_closed(mesh):
    edges = {(a, b) for face in mesh.faces.tolist() for a, b in zip(face, face[1:] + face[:1], strict=True)}
    return len(edges) == mesh.faces.size and edges == {(b, a) for a, b in edges}


@pytest.mark.parametrize("divisions", [1, 7])
def test_a_terrain_is_a_closed_block_under_its_heights(divisions):
    land = vt.terrain(2, lambda x, z: 3 + 0.5 * x - 0.25 * z, divisions)
    assert is_closed(land) and land.volume == pytest.approx(4 * (0.75 + 0.1), rel=1e-5)
    np.testing.assert_allclose(land.points[land.points[:, 1].argmax()], (1, 3.75, -1))


@pytest.mark.parametrize("height", [0.5, lambda x, z: x * np.nan, lambda x, z: x[0], lambda x, z: None])
def test_a_terrain_needs_a_finite_height_everywhere(height):
    with pytest.raises(vt.VitriolError, match="finite number for each x and z"):
        vt.terrain(1, height)


def test_a_union_counts_an_overlap_once_however_far_away():
    far = np.array([1e5, 0, 0])
    joined = vt.union(vt.Box(far, far + 1), vt.Box(far + 0.5, far + 1.5).mesh(), vt.Box(far + 3, far + 4))
    assert is_closed(joined) and joined.volume == pytest.approx(3 - 0.125)
    assert joined.uv.shape == (len(joined.faces), 3, 2)
    np.testing.assert_allclose(joined.bounds, [far, far + 4], atol=1e-6, rtol=0)


@pytest.mark.parametrize(
    ("parts", "said"), [([], "nothing to join"), (["ear"], "join is a str"), ([vt.ground(1)], "join is not a closed")]
)
def test_a_union_needs_closed_parts(parts, said):
    with pytest.raises(vt.VitriolError, match=said):
        vt.union(*parts)
