"""The fuel effect: what lights it, and defaults that suit a scene of any size."""

import numpy as np
import pytest
from gases import stored

import vitriol as vt
from vitriol import effects as fx
from vitriol.effects.sources.puddles import deepened

PUDDLE = vt.Box((-0.5, 0, -0.5), (0.5, 0.1, 0.5))
WALL = vt.Box((1, 0, -1), (1.2, 2, 1))


def burnt_for(scene, fuel, seconds, name="blaze"):
    simulation = scene.build(fuel).setups[name].simulation()
    for _ in range(8):
        report = simulation.advance(seconds / 8)
    return simulation.world, report.ledger["fuel_kg"]["burnt"]


@pytest.mark.slow
@pytest.mark.parametrize("explode", [False, True])
def test_a_small_fire_and_a_large_one_are_alike_by_froudes_law(explode):
    def outcome(size):
        shape = vt.Sphere((0, size, 0), 0.1 * size) if explode else vt.Cylinder((0, 0, 0), (0, size / 20, 0), size / 5)
        scene = fx.Scene([], vt.Take(), floor=0, voxel_size=size / 36)
        fuel, seconds = fx.Fuel(fx.Pool(shape), size=size, explode=explode), (3 * size / 9.81) ** 0.5
        world, burnt = burnt_for(scene, fuel, seconds, "blast" if explode else "blaze")
        smoke, points = stored(world["gas"], "density")
        return burnt / size**3, smoke @ points[:, 1] / smoke.sum() / size, smoke.sum() * size

    small, large = outcome(0.1), outcome(50.0)
    assert min(small) > 0 and small == pytest.approx(large, rel=0.25)


@pytest.mark.slow
def test_a_fire_within_reach_lights_it_there_and_then_and_nothing_lights_cold_fuel():
    scene, fire = fx.Scene([], vt.Take(), floor=0, voxel_size=0.06), fx.Fire((0.45, 0.2, 0.0), start=0.3)
    fuel, cold = fx.Fuel(fx.Pool(PUDDLE), size=2.0, spread=1.0), fx.Fuel(fx.Pool(PUDDLE), size=2.0, lit=False)
    assert fire.among(scene, [fuel, fire]) is None
    assert not cold.is_lit_by(scene, fire) and not fuel.is_lit_by(scene, fx.Fire((30, 0, 0)))
    fuel = fuel.among(scene, [fuel, fire])
    assert burnt_for(scene, fuel, 0.28)[1] == burnt_for(scene, cold, 0.5)[1] == 0
    world, burnt = burnt_for(scene, fuel, 0.5)
    particles = world["liquid"].particles
    assert burnt > 0 and particles.world_positions[particles["burning"] > 0, 0].min() > 0


@pytest.mark.slow
def test_a_jet_burns_from_its_nozzle_to_its_target():
    scene = fx.Scene({"wall": WALL}, vt.Take(), floor=0, voxel_size=0.06)
    world, _ = burnt_for(scene, fx.Fuel(fx.Jet((-2, 1, 0), "wall")), 0.6)
    flame, points = stored(world["gas"], "flame")
    assert np.histogram(points[flame > 0.05, 0], np.linspace(-2, 1, 7))[0].all()


def test_only_a_part_that_burns_is_charred():
    def passes(substance):
        scene = fx.Scene({"wall": WALL}, vt.Take(), substances={"wall": substance})
        return list(scene.build(fx.Fuel(fx.Jet((-2, 1, 0), "wall"))).clips)

    assert passes("wood") == ["blaze", "smoulder", "surface"] and passes("steel") == ["blaze", "wetting", "surface"]


@pytest.mark.parametrize("flip", [1, -1])
def test_a_flat_pool_is_given_a_depth_and_keeps_its_outline(flip):
    points = np.array([(x, 2.0, z) for x in range(3) for z in range(3)])
    corner = vt.Mesh(points, np.array([(0, 1, 4, 3), (1, 2, 5, 4), (3, 4, 7, 6)])[:, ::flip])
    assert deepened(corner, 0.1).volume == pytest.approx(0.3)
    assert deepened(corner, 0.1).bounds[:, 1] == pytest.approx([2.0, 2.1])
    fill = fx.Scene([], vt.Take()).build(fx.Fuel(fx.Pool(corner))).setups["blaze"].operators[0]
    assert fill.shape[0].volume > 0


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"mass": 1.0}, "mass needs explode"),
        ({"explode": True, "spread": 2.0}, "spread does nothing in an explosion"),
        ({"explode": True, "mass": 1.0, "density": 2.0}, "give one"),
        ({"explode": True, "sources": fx.Jet((0, 1, 0))}, "Only a pool"),
        ({"lit": False, "delay": 1.0}, "not lit"),
        ({"kind": "gasolene"}, "gasoline"),
    ],
)
def test_settings_that_would_do_nothing_are_refused(settings, message):
    with pytest.raises(vt.VitriolError, match=message):
        fx.Fuel(**{"sources": fx.Pool(PUDDLE)} | settings)
