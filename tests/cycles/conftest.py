import pytest

import vitriol as vt
from vitriol.cycles.blender import find_blender


@pytest.fixture(scope="module")
def blender():
    try:
        return find_blender()
    except vt.VitriolError:
        pytest.skip("needs Blender 5 or bpy")
