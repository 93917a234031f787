"""What a click meets, and what is said of it."""

import numpy as np
import pytest
from toy_pages import page, switch
from toy_shots import bake, quad

import vitriol as vt
from vitriol.core.tiles import Tiles
from vitriol.shot.layout_items import LayoutItem
from vitriol.viewer import serving
from vitriol.viewer.session import Session
from vitriol.viewer.watching import FolderWatcher

SCENE = """#usda 1.0
(metersPerUnit = 1
upAxis = "Y")
def Xform "World" {
    def Cube "crate" {
        custom string vitriol:substance = "wood"
        custom bool vitriol:dynamic = true
        double size = 1
        double3 xformOp:translate = (0, 1, 0)
        uniform token[] xformOpOrder = ["xformOp:translate"]
    }
    def Cube "safe" {
        custom string vitriol:substance = "steel"
        double size = 1
        double3 xformOp:translate = (0, -0.5, 0)
        uniform token[] xformOpOrder = ["xformOp:translate"]
    }
    def Cube "wall" {
        double size = 1
        double3 xformOp:translate = (2, -0.5, 0)
        uniform token[] xformOpOrder = ["xformOp:translate"]
    }
}
"""


@pytest.fixture
def server():
    with serving.serving(0) as server:
        yield server


@pytest.fixture
def click(tmp_path, server):
    def click(x, y):
        """Return what is said of a ray along -Z."""
        return session.pick(session.scene.space.of(np.array([x, y, 9.0])), np.array([0, 0, -1.0]))

    (tmp_path / "out").mkdir()
    session = click.session = Session(server, FolderWatcher(tmp_path / "out"))
    return click


@pytest.mark.slow
def test_a_click_tells_a_parts_path_and_substance(tmp_path, click):
    (tmp_path / "set.usda").write_text(SCENE)
    bake(tmp_path / "set.usda", tmp_path / "out", frames=1, parameters={"voxel_size": 0.2})
    page(click.session)
    assert click(0, 1) == ["Element: solids/crate", "Path: /World/crate", "Substance: wood, a free body"]
    assert click(0, -0.5) == ["Element: solids/safe", "Path: /World/safe", "Substance: steel"]
    assert click(2, -0.5)[1:] == ["Path: /World/wall", "Substance: none"] and click(9, 9) == []


@vt.shot_pass
def layers():
    smoke = vt.Field.filled(Tiles([(0, 0, 0)]), 0.05, origin=(0, 0, 2))
    smoke.values[1024:] = 50
    bead = vt.Particles({"position": [(0.2, 0.2, 1)]}, radius=0.02)
    return lambda n: {"smoke": vt.Volume({"density": smoke}), "bead": bead, "card": quad(), "far": quad((0, 0, -1))}


def test_a_click_meets_the_nearest_thing_that_is_switched_on(tmp_path, click):
    bake(lambda take: vt.Delivery([layers()], frames=1), tmp_path / "out")
    page(click.session)
    assert click(0.8, 0.3) == ["Element: card"]
    for name in ("smoke", "bead", "card", "far"):
        assert click(0.2, 0.2) == [f"Element: {name}"]
        switch(click.session, name, False)
    assert click(0.2, 0.2) == []


@vt.shot_pass
def voxels():
    solid = vt.Solid({"log": vt.Sphere((0, 0, 0), 0.5), "pot": vt.Sphere((0.9, 0, 0), 0.5)}, 0.1)
    return lambda n: {"set": solid}


@vt.shot_pass
def meshed(clip):
    return lambda n: {"solids/log": quad()}


@pytest.mark.slow
def test_a_simulations_solid_tells_its_parts_apart(tmp_path, click):
    layout = [LayoutItem("substance", "wood", quad(), elements=["solids/log"])]
    bake(lambda take: vt.Delivery([meshed(voxels())], frames=1, layout=layout), tmp_path / "out", passes="voxels")
    page(click.session)
    assert click(0.1, 0) == ["Element: voxels: set", "Part: solids/log", "Substance: wood"]
    assert click(0.8, 0)[1:] == ["Part: solids/pot"]
