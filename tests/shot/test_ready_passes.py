"""The passes that mesh a liquid, a solid and a melt."""

import numpy as np
import pytest
from support import unmoved

import vitriol as vt
from vitriol import effects as fx

BLOCK = vt.Box((0, 0, 0), (0.2, 0.1, 0.2))


@vt.shot_pass
def still(filled_at=0.0, rest=False):
    shapes = {"left": vt.Box((1, 0, 0), (1.2, 0.2, 0.2)), "right": vt.Box((2, 0, 0), (2.2, 0.2, 0.2))}
    world = vt.World(
        acid=vt.Liquid(0.02), set=vt.Solid(shapes, 0.02), floor=vt.Walls.floor(), side=vt.Walls(low=(0, -9, -9))
    )
    fill = vt.Fill("acid", BLOCK, filled_at, attributes={"acidity": 0.5}, rest=rest)
    return vt.Simulation(world, [fill, vt.Subtract("set", vt.Box((0.9, 0.1, -1), (1.3, 1, 1))), unmoved])


def run(out, clip):
    return vt.run(lambda take: vt.Delivery([clip()]), out=out, frames=2, preview=False, workers=1)


@pytest.mark.parametrize("attributes", [None, ["acidity"]])
def test_a_liquid_is_meshed_against_all_walls_with_its_attributes_once_it_exists(tmp_path, attributes):
    done = run(tmp_path, lambda: vt.meshed_liquid(still(filled_at=0.05), "acid", attributes=attributes))
    before, mesh = done.frame(1)["acid"], done.frame(2)["acid"]
    assert not len(before.faces) and mesh.volume == pytest.approx(0.004, rel=0.05)
    assert mesh.attributes.keys() == {"normal", "velocity", "acidity"}
    np.testing.assert_allclose(mesh.attributes["acidity"], 0.5, rtol=1e-4)
    assert np.linalg.norm(mesh.world_points - (0, 0, 0.1), axis=1).min() < 0.01
    assert (mesh.bounds[0, :2] > -0.002).all()


def test_drops_of_water_are_delivered_as_a_mesh_of_what_was_poured(tmp_path):
    def shot(take):
        jet = fx.Jet((0, 1, 0), direction=(0, -1, 0), speed=1, radius=0.03, start=0.05)
        return fx.Scene([], take, floor=0.0).deliver(fx.Water(jet, form="drops", count=20_000, shaping=0))

    done = vt.run(shot, out=tmp_path, frames=5, preview=False, workers=1)
    assert not len(done.frame(1)["water"].faces) and not len(done.frame(1)["water_drops"])
    assert done.frame(5)["water"].volume == pytest.approx(np.pi * 0.03**2 * (5 / 24 - 0.05), rel=0.1)
    assert isinstance(done.delivery.materials["water"], vt.LiquidMaterial)


def test_only_a_swarm_is_meshed_as_one(tmp_path):
    with pytest.raises(vt.VitriolError, match="'acid' is a Liquid; name a Swarm"):
        run(tmp_path, lambda: vt.meshed_swarm(still(), "acid"))


def test_each_named_asset_of_a_solid_is_a_mesh_under_it(tmp_path):
    frame = run(tmp_path, lambda: vt.meshed_solid(still(), "set")).frame(2)
    assert {name: mesh.volume for name, mesh in frame.items()} == pytest.approx(
        {"set/left": 0.004, "set/right": 0.008}, rel=0.05
    )


def test_a_melt_that_has_not_moved_is_its_model(tmp_path):
    mesh = run(tmp_path, lambda: vt.meshed_melt(still(rest=True), "acid", BLOCK.mesh(), detail=2)).frame(2)["acid"]
    assert np.abs(BLOCK.distance(mesh.world_points)).max() < 0.006
    np.testing.assert_allclose(mesh.attributes["acidity"], 0.5, rtol=1e-4)


def test_a_melt_carries_the_paint_of_the_material_that_it_is_given(tmp_path):
    def clip():
        return vt.meshed_melt(still(rest=True), "acid", BLOCK.mesh(), detail=2, material=vt.Material((0.6, 0.1, 0.2)))

    mesh = run(tmp_path, clip).frame(2)["acid"]
    assert np.allclose(mesh.attributes["paint"], (0.6, 0.1, 0.2), atol=1e-4) and not mesh.attributes["smear"].any()


@pytest.mark.parametrize(
    ("clip", "said"),
    [
        (lambda: vt.meshed_liquid(still(), "acd"), "Did you mean 'acid'"),
        (lambda: vt.meshed_liquid(still(), "set"), "name a Liquid"),
        (lambda: vt.meshed_liquid(still, "acid"), "clip to mesh is a function"),
        (lambda: vt.meshed_solid(still(), "acid"), "name a Solid"),
        (lambda: vt.meshed_melt(still(), "acid", BLOCK.mesh()), "rest=True"),
        (lambda: vt.meshed_melt(still(), "acid", BLOCK), "model is a Box"),
        (lambda: vt.meshed_melt(still(), "acid", BLOCK.mesh(), detail=0), "detail is 0"),
        (lambda: vt.meshed_melt(still(), "acid", BLOCK.mesh(), material="red"), "material is a str"),
    ],
)
def test_a_mistake_is_named(tmp_path, clip, said):
    with pytest.raises(vt.VitriolError, match=said):
        run(tmp_path, clip)
