import numpy as np
import pytest

from vitriol.core.compact import Compact
from vitriol.core.mesh import Mesh
from vitriol.shot.cache.drafts import Draft

CELL = 0.01


@pytest.mark.parametrize("sides", [3, 4])
def test_a_compact_mesh_comes_back_with_its_seams_and_with_rest_exact(sides):
    random, count = np.random.default_rng(0), 9000
    rest, faces = random.random((count, 3), np.float32), random.integers(0, count, (2 * count, sides))
    uv = random.random((count, 2), np.float32)[faces]
    uv[::50] += 1
    points = rest.astype(float)
    points[:100] += random.normal(size=(100, 3))
    own = random.random(count, np.float32)
    mesh = Mesh(points, faces, uv, {"rest": rest, "wet": own, "mine": own})
    draft = Draft(Compact.if_large(mesh, CELL), rounding=True)
    read = draft.view()
    for name in ("rest", "mine"):
        np.testing.assert_array_equal(read.attributes[name], mesh.attributes[name])
    np.testing.assert_allclose(read.uv, uv, rtol=0, atol=2**-19, strict=True)
    np.testing.assert_array_equal(read.points[100:], points[100:], strict=True)
    np.testing.assert_allclose(read.points, points, rtol=0, atol=CELL / 4096)
    np.testing.assert_allclose(read.attributes["wet"], own, rtol=0, atol=2**-10)
    assert sum(array.nbytes for array in draft.arrays if array.shape[-1] == 2) < uv.nbytes / 4
