"""Free bodies, from a scene's tags to the transforms on its prims."""

import json
from dataclasses import replace

import numpy as np
import pytest
from layering import Shape, add_box, deliver, new_stage
from meshes import write_obj
from pxr import Gf, Sdf, Usd, UsdGeom

import vitriol as vt
from vitriol import effects as fx
from vitriol.effects.bodies.freeing import freed
from vitriol.effects.tags.tagged import TaggedScene
from vitriol.shot.progress import Silence

RAIN = {"form": "drops", "count": 2000, "size": 1, "bounce": 0, "surface": False, "particles": True}
KINDS = {bool: Sdf.ValueTypeNames.Bool, str: Sdf.ValueTypeNames.String}


def tag(target, **tags):
    for name, value in tags.items():
        kind = KINDS.get(type(value), Sdf.ValueTypeNames.Double)
        target.GetPrim().CreateAttribute(f"vitriol:{name}", kind).Set(value)
    return target


def group(stage, path, at=(0, 0, 0), **tags):
    (node := UsdGeom.Xform.Define(stage, path)).AddTranslateOp().Set(at)
    return tag(node, **tags)


def block(stage, path, low, high, **tags):
    return tag(add_box(stage, path, 1, np.subtract(high, low), tuple(np.add(low, high) / 2)), **tags)


def sheet(stage, half, up=1):
    mesh = UsdGeom.Mesh.Define(stage, "/World/ground")
    mesh.CreatePointsAttr(
        [np.insert([a * half, b * half], up, 0).tolist() for a, b in ((-1, -1), (-1, 1), (1, 1), (1, -1))]
    )
    mesh.CreateFaceVertexCountsAttr([4])
    mesh.CreateFaceVertexIndicesAttr([0, 1, 2, 3])
    mesh.CreateSubdivisionSchemeAttr("none")


def instancer(stage, path, positions, size=1.0, **tags):
    node = UsdGeom.PointInstancer.Define(stage, path)
    node.CreatePrototypesRel().AddTarget(UsdGeom.Xform.Define(stage, f"{path}/shape").GetPath())
    add_box(stage, f"{path}/shape/box", 1, size)
    node.CreateProtoIndicesAttr([0] * len(positions))
    node.CreatePositionsAttr(positions)
    return tag(node, **tags)


def world_points(stage, path, code):
    prim = stage.GetPrimAtPath(path)
    matrix = np.array(UsdGeom.Xformable(prim).ComputeLocalToWorldTransform(code))
    return np.array(prim.GetAttribute("points").Get(code)) @ matrix[:3, :3] + matrix[3, :3]


def run(shot, out, frames):
    return vt.run(shot, out=out, frames=frames, preview=False, workers=1, progress=Silence())


def bodies_of(scene):
    return {path: [part.path for part in parts] for path, parts in scene.bodies.items()}


def boxes(**corners):
    return {name: vt.Box(*each) for name, each in corners.items()}


@pytest.fixture
def yard(tmp_path):
    stage = new_stage(tmp_path / "yard.usda")
    group(stage, "/World/cart", dynamic=True, density=300.0)
    for n, (name, tags) in enumerate(
        {"bed": {}, "axle": {}, "load": {"dynamic": True}, "post": {"dynamic": False}}.items()
    ):
        block(stage, f"/World/cart/{name}", (2 * n, 0, 0), (2 * n + 1, 1, 1), **tags)
    group(stage, "/World/drum", (0, 0, 3))
    tag(add_box(stage, "/World/drum/mesh", 1), dynamic=True, substance="steel", density=2000.0)
    instancer(stage, "/World/pawns", [(0, 0, 6), (2, 0, 6)], dynamic=True)
    stage.Save()
    return tmp_path / "yard.usda"


def test_the_nearest_tag_decides_a_meshs_body_and_each_point_instance_is_its_own(yard):
    scene = fx.Scene.load(yard, vt.Take())
    assert bodies_of(scene) == {
        "/World/cart": ["/World/cart/bed", "/World/cart/axle"],
        "/World/cart/load": ["/World/cart/load"],
        "/World/drum": ["/World/drum/mesh"],
        "/World/pawns[0]": ["/World/pawns[0]/box"],
        "/World/pawns[1]": ["/World/pawns[1]/box"],
    }
    assert scene.find("bed")[0].density == 300 and scene.find("drum")[0].substance.density == 2000


def test_set_and_python_name_the_same_bodies_as_tags_do(yard):
    given = {"cart.dynamic": False, "cart.density": "none", "load.dynamic": False, "*/axle.dynamic": True}
    by_tags = TaggedScene.read(yard, vt.Take(), given).scene()
    by_python = fx.Scene.load(yard, vt.Take(), dynamic={"cart": False, "axle": True}, densities={"axle": 80})
    assert bodies_of(by_tags) == bodies_of(by_python) and "/World/cart/axle" in by_tags.bodies
    assert "/World/cart" not in by_tags.bodies and by_python.find("axle")[0].density == 80
    whole = fx.Scene.load(yard, vt.Take(), dynamic=["/World/*"])
    assert {path: len(parts) for path, parts in whole.bodies.items()} == {
        "/World/cart": 4, "/World/drum": 1, "/World/pawns[0]": 1, "/World/pawns[1]": 1,
    }  # fmt: skip


@pytest.mark.parametrize("shift", [0.0, 0.4])
def test_bodies_that_start_inside_each_other_are_named(shift):
    shapes = boxes(one=((0, 0, 0), (1, 1, 1)), other=((shift, 0, 0), (1 + shift, 1, 1)), next=((0, 0.99, 0), (1, 2, 1)))
    with pytest.raises(vt.VitriolError, match="/one and /other start inside each other"):
        fx.Scene(shapes, vt.Take(), dynamic="*", floor=0).deliver()
    fx.Scene(shapes, vt.Take(), dynamic=["one", "next"], floor=0).deliver()


def test_keys_throw_a_body_and_those_that_bend_it_or_part_it_are_refused(tmp_path):
    stage = new_stage(tmp_path / "set.usda")
    path = group(stage, "/World/toy").GetOrderedXformOps()[0]
    path.Set((0, 0, 0), 1), path.Set((6, 0, 0), 25)
    head, _ = (block(stage, f"/World/toy/{name}", (0, y, 0), (1, y + 1, 1)) for name, y in (("head", 1), ("foot", 0)))
    stage.Save()

    def load():
        return freed(fx.Scene.load(tmp_path / "set.usda", vt.Take(), dynamic="toy"))

    assert all(part.poses is None and np.allclose(part.throw, (6, 0, 0, 0, 0, 0)) for part in load().parts)
    nod = head.GetOrderedXformOps()[0]
    nod.Set((0, 1, 0), 1), nod.Set((0, 2, 0), 9), stage.Save()
    with pytest.raises(vt.VitriolError, match="move apart, and are in the one rigid body /World/toy"):
        load()
    points = np.array(head.GetPointsAttr().Get())
    head.GetPointsAttr().Set(points.tolist(), 1), head.GetPointsAttr().Set((2 * points).tolist(), 9), stage.Save()
    with pytest.raises(vt.VitriolError, match="/World/toy/head deforms"):
        load()


def test_what_only_a_free_body_holds_up_goes_with_it():
    shapes = boxes(
        ground=((-9, -1, -9), (9, 0, 9)), crate=((0, 0, 0), (1, 1, 1)), jar=((0, 1, 0), (0.3, 1.3, 0.3)),
        cork=((0.1, 1.25, 0.1), (0.2, 1.4, 0.2)), handle=((1, 0.5, 0.4), (1.1, 0.6, 0.6)),
        plank=((-2, 1, 0.7), (0.5, 1.1, 0.9)), post=((-2, 0, 0.7), (-1.8, 1, 0.9)), held=((0.7, 1, 0), (1, 1.3, 0.3)),
    )  # fmt: skip
    scene = freed(fx.Scene(shapes, vt.Take(), dynamic={"crate": True, "held": False}))
    assert bodies_of(scene) == {"/crate": ["/crate", "/handle"], "/jar": ["/jar", "/cork"]}


def test_each_effect_takes_the_bodies_that_it_reaches_and_the_rest_fall_apart():
    shapes = boxes(wood=((0, 0, 0), (1, 1, 1)), inert=((1.1, 0, 0), (1.5, 0.4, 0.4)), far=((90, 1, 0), (91, 2, 1)))
    scene = fx.Scene(shapes, vt.Take(), substances={"wood": "wood"}, dynamic="*", floor=0)
    jet = fx.Jet((0.5, 2, 2), at="wood")
    assert list(scene.build(fx.Water(jet)).setups["flow"].elements["bodies"].dynamic) == ["/wood", "/inert"]
    spit = scene.build(fx.Acid(jet)).setups["spit"].elements
    assert (list(spit["set"].dynamic), list(spit["bodies"].dynamic)) == (["/wood"], ["/inert"])
    delivery = scene.deliver(fx.Acid(jet))
    assert "solids/far" in {name for clip in delivery.clips if clip.call.name == "bodies" for name in clip.selection}
    assert [item.label for item in delivery.layout if item.kind == "substance"] == [
        "dynamic wood",
        "dynamic",
        "dynamic",
    ]


def test_a_tank_has_no_lid_for_a_body_that_is_dropped_into_it():
    scene = fx.Scene(boxes(block=((0.3, 1.2, 0.3), (0.7, 1.6, 0.7))), vt.Take(), dynamic="block", voxel_size=0.1)
    water = fx.Water(fx.Pool(vt.Box((0, 0, 0), (1, 0.5, 1))), tank=vt.Box((0, 0, 0), (1, 1, 1)))
    tank = scene.build(water).setups["flow"].elements["tank"].solid()
    assert np.sign(tank.distance(np.array([(0.5, 1.05, 0.5), (0.5, -0.05, 0.5)]))).tolist() == [1, -1]


def test_voxels_are_refined_for_a_small_body_and_one_too_small_for_that_is_named():
    def cell(side):
        shapes = boxes(pebble=((1.2, 0, 0), (1.2 + side, side, side)))
        scene = fx.Scene(shapes, vt.Take(), dynamic="pebble", floor=0)
        return scene.build(fx.Water(fx.Pool(vt.Box((0, 0, 0), (1, 1, 1))))).setups["flow"].elements["water"].cell

    assert cell(0.04) == pytest.approx(0.04 / 2) and cell(0.5) > 0.025
    with pytest.raises(vt.VitriolError, match=r"'/pebble' is too small .* voxel_size"):
        cell(0.01)


@pytest.mark.slow
def test_the_meshes_of_bodies_that_only_move_are_stored_once(tmp_path):
    crates = [vt.wooden_crate(f"crate_{n}") for n in range(3)]
    crates = [replace(e, mesh=replace(e.mesh, transform=vt.Motion((n, 0.3, 0)).at(0))) for n, e in enumerate(crates)]
    done = run(lambda take: fx.Scene(crates, take, dynamic="*", floor=0, voxel_size=0.05).deliver(), tmp_path, 3)
    assert done.frame(3)["solids/crate_2"].bounds[0, 1] == pytest.approx(0.3 - 9.81 / 128, abs=1e-3)
    files = [tmp_path / "frames/shot.0003.usdc", *tmp_path.glob("cache/bodies-*/00003.frame")]
    assert len(files) == 2 and sum(file.stat().st_size for file in files) < crates[0].mesh.points.nbytes


@pytest.mark.slow
@pytest.mark.parametrize("eaten", [(0.1, 0.3), (-1, 0.39)])
def test_an_inert_part_comes_down_when_what_it_stands_on_is_eaten(eaten):
    shapes = boxes(post=((0, 0, 0), (0.3, 0.4, 0.3)), jar=((0.05, 0.4, 0.05), (0.25, 0.6, 0.25)))
    scene = fx.Scene(shapes, vt.Take(), substances={"post": "wood"}, floor=0, voxel_size=0.03)
    spit = scene.build(fx.Acid(fx.Jet((0.1, 1, 1), at="post"))).setups["spit"]
    assert spit.elements["set"].erodibility == {"jar": 0}
    cut = vt.Subtract("set", vt.Box((-1, eaten[0], -1), (1, eaten[1], 1)))
    steps = [cut, *(each for each in spit.operators if isinstance(each, vt.Fall))]
    simulation = fx.Setup({name: spit.elements[name] for name in ("set", "floor")}, steps).simulation()
    first = vt.Reconstruction(simulation.world["set"])
    for _ in range(16):
        simulation.advance(1 / 24)
    assert first(simulation.world["set"])["jar"].bounds[1, 1] == pytest.approx(
        0.6 - eaten[1] + max(eaten[0], 0), abs=0.02
    )


@pytest.fixture(scope="module")
def dropped(tmp_path_factory):
    """A stage in centimetres with Z up, with bodies of every kind of prim over a sheet, and what comes back."""
    folder = tmp_path_factory.mktemp("dropped")
    stage = new_stage(folder / "set.usda", 0.01, "Z")
    sheet(stage, 5000, 2)
    skewed = group(stage, "/World/skewed", (0, 0, 60))
    skewed.AddRotateXYZOp().Set((20, 30, 0)), skewed.AddScaleOp().Set((2, 1, -0.7))
    tag(add_box(stage, "/World/skewed/tumbler", 1, 20.0), dynamic=True).AddRotateZOp().Set(25)
    group(stage, "/World/skewed/locator")
    group(stage, "/World/cart", (100, 0, 30), dynamic=True)
    for name, x, tags in (
        ("bed", 0, {}),
        ("axle", 20, {}),
        ("load", 60, {"dynamic": True}),
        ("post", 100, {"dynamic": False}),
    ):
        block(stage, f"/World/cart/{name}", (x, 0, x / 5 * bool(tags)), (x + 20, 20, 40), **tags)
    stage.CreateClassPrim("/shape"), add_box(stage, "/shape/box", 1, 20.0)
    copy = group(stage, "/World/copy", (0, 100, 40), dynamic=True).GetPrim()
    copy.GetReferences().AddInternalReference("/shape"), copy.SetInstanceable(True)
    for name, y, scale in (("pawns", 200, (2, 2, 2)), ("squashed", 300, (2, 1, 2))):
        node = instancer(stage, f"/World/{name}", [(0, 0, 20), (40, 0, 30)], 10.0, dynamic=True)
        node.CreateOrientationsAttr([Gf.Quath(1), Gf.Quath(Gf.Rotation((1, 0, 0), 25).GetQuat())])
        node.AddTranslateOp().Set((0, y, 0)), node.AddScaleOp().Set(scale)
    block(stage, "/World/resting", (-100, 0, 0), (-80, 20, 20), dynamic=True)
    stage.Save()
    return stage, deliver(folder / "set.usda", folder / "out", 30), folder / "out"


def simulated(out, name, frame):
    """Return an element's points from the shot's own stage, in centimetres with Z up."""
    stage = Usd.Stage.Open(str(out / "shot.usda"))
    return 100 * world_points(stage, f"/shot/solids/{name}", frame)[:, [0, 2, 1]] * (1, -1, 1)


def assert_same_points(one, other, tolerance=2e-3):
    assert np.linalg.norm(one[:, None] - other, axis=2).min(1).max() < tolerance


@pytest.mark.slow
@pytest.mark.parametrize("path", ["skewed/tumbler", "cart/bed", "cart/axle", "cart/load", "copy/box"])
def test_a_body_falls_by_galileos_law_on_its_own_prim_and_comes_to_rest_on_a_sheet(dropped, path):
    given, result, _ = dropped
    first, falling, last = (world_points(s, f"/World/{path}", n) for s, n in ((given, 1), (result, 4), (result, 30)))
    assert first - falling == pytest.approx(np.tile((0, 0, 981 / 2 * (4 / 24) ** 2), (8, 1)), abs=0.15)
    assert last[:, 2].min() == pytest.approx(0, abs=0.3)
    between = world_points(result, f"/World/{path}", 8.5)  # It is rigid between frames too.
    for points in (last, between):
        assert np.linalg.norm(points - points[0], axis=1) == pytest.approx(
            np.linalg.norm(first - first[0], axis=1), abs=0.2
        )
    assert (
        UsdGeom.BBoxCache(30, ["default"])
        .ComputeWorldBound(result.GetPrimAtPath(f"/World/{path}"))
        .ComputeCentroid()[2]
        < 25
    )


@pytest.mark.slow
def test_the_layer_agrees_with_the_simulation_and_copies_no_mesh(dropped):
    given, result, out = dropped
    assert_same_points(world_points(result, "/World/skewed/tumbler", 12), simulated(out, "tumbler", 12))
    assert_same_points(world_points(result, "/World/cart/post", 12), world_points(given, "/World/cart/post", 1))
    assert result.GetPrimAtPath("/World/copy").IsInstance()
    text = (out / "fx.usda").read_text()
    assert "points" not in text and "resting" not in text
    assert not Sdf.Layer.FindOrOpen(str(out / "frames/shot.0012.usdc")).GetAttributeAtPath("/shot/solids/bed.points")
    assert "/World/cart" in json.loads((out / "report.json").read_text())["delivery"]["scene"]["moved"]


@pytest.mark.slow
def test_point_instances_move_in_their_instancers_arrays_unless_those_cannot_hold_a_turn(dropped):
    given, result, _ = dropped
    pawns, corners = UsdGeom.PointInstancer.Get(result, "/World/pawns"), world_points(given, "/shape/box", 1) / 2
    assert not pawns.GetPrim().GetMetadata("inactiveIds")
    for matrix in pawns.ComputeInstanceTransformsAtTime(30, 30):
        placed = np.array(matrix * pawns.ComputeLocalToWorldTransform(30))
        assert np.sort((corners @ placed[:3, :3] + placed[3, :3])[:, 2]) == pytest.approx([0] * 4 + [20] * 4, abs=0.3)
    assert world_points(result, "/World/squashed_1/shape/box", 30)[:, 2].min() == pytest.approx(0, abs=0.3)


@pytest.mark.slow
def test_a_body_that_leaves_an_effects_reach_slides_on_as_coulomb_says_and_meets_a_far_wall(tmp_path):
    stage = new_stage(tmp_path / "set.usda")
    sheet(stage, 100)
    block(stage, "/World/pool", (-1, 0, 1), (-0.7, 0.2, 1.3), effect="water")
    block(stage, "/World/wall", (9, 0, -1), (9.5, 2, 1))
    path = block(stage, "/World/puck", (0, 0, 0), (0.4, 0.2, 0.4), dynamic=True, substance="wax").GetOrderedXformOps()[
        0
    ]
    path.Set((0.2, 0.1, 0.2), 1), path.Set((8.2, 0.1, 0.2), 25)
    tag(stage.GetPrimAtPath("/World"), voxel_size=0.1)
    stage.Save()
    result = deliver(tmp_path / "set.usda", tmp_path / "out", 44)
    sliding, stopped = (world_points(result, "/World/puck", n) for n in (24, 44))
    assert sliding[:, 0].min() == pytest.approx(8 - 0.25 * 9.81 / 2, rel=0.03)
    assert 8.5 < stopped[:, 0].max() < 9.02 and stopped[:, 1].min() == pytest.approx(0, abs=0.01)


@pytest.mark.slow
def test_an_obj_files_bodies_move_in_its_copy_and_drops_meet_them_where_they_are(tmp_path):
    file = write_obj(tmp_path / "slab.obj", vt.Box((0, 1, 0), (1, 1.2, 1)).mesh().triangulated())
    given = {"*.dynamic": True, "floor": 0, "unit": "m", "up": "y"}
    result = deliver(file, tmp_path / "out", 16, parameters=given)
    (mesh,) = (prim for prim in result.Traverse() if prim.IsA(UsdGeom.Mesh))
    assert world_points(result, mesh.GetPath(), 16)[:, 1].max() == pytest.approx(0.2, abs=0.005)

    def shot(take):
        scene = fx.Scene.load(file, take, unit="m", up="y", dynamic="*", floor=0)
        return scene.deliver(fx.Water(fx.Jet((0.5, 0.7, 0.5), start=0.5), **RAIN))

    x, y, z = run(shot, tmp_path / "rain", 22).frame(22)["water_particles"].world_positions.T
    assert y[(abs(x - 0.5) < 0.3) & (abs(z - 0.5) < 0.3)].min() == pytest.approx(0.2, abs=0.02)


@pytest.mark.slow
def test_drops_meet_the_bodies_of_every_meeting(tmp_path):
    def shot(take):
        slabs = {name: vt.Box((x, 0, 0), (x + 1, 0.4, 1)) for name, x in (("near", 0), ("far", 60))}
        scene = fx.Scene(slabs, take, dynamic="*", floor=0, voxel_size=0.1)
        pools = [fx.Water(fx.Pool(vt.Box((x - 0.5, 0, 0), (x - 0.1, 0.2, 1)))) for x in (0, 60)]
        rain = fx.Water(fx.Jet((0.5, 0.6, 0.5), direction=(0, -1, 0)), **RAIN)
        return scene.deliver(rain, *pools)

    x, y, z = run(shot, tmp_path / "rain", 9).frame(9)["water_particles"].world_positions.T
    assert y[(abs(x - 0.5) < 0.3) & (abs(z - 0.5) < 0.3)].min() == pytest.approx(0.4, abs=0.03)


@pytest.mark.slow
def test_a_body_that_is_eaten_or_marked_keeps_its_motion_on_its_prim_with_the_damage_riding_on_it(tmp_path):
    stage = new_stage(tmp_path / "set.usda")
    block(stage, "/World/crate", (0, 2, 0), (1, 3, 1), dynamic=True, substance="wood")
    stage.Save()

    def bite(setup):
        return setup.insert(vt.Subtract("set", vt.Sphere((0.5, 3, 0.5), 0.3)), before=vt.Fall)

    def shot(take):
        scene = fx.Scene.load(tmp_path / "set.usda", take, floor=0, voxel_size=0.07)
        return scene.deliver(fx.Acid(fx.Jet((0.5, 3.6, 2), "crate", start=5), fire=0, steam=0, edit={"spit": bite}))

    result = deliver(shot, tmp_path / "out", 8)
    crate = Shape(result, "/World/crate", 8)
    assert crate.matrix[1, 3] == pytest.approx(2.5 - 9.81 / 18, abs=0.01)
    assert np.abs(crate.points).max() == pytest.approx(0.5) and not crate.get("velocities").any()
    assert 1 - crate.volume == pytest.approx(2 / 3 * np.pi * 0.3**3, rel=0.3)


@pytest.mark.slow
def test_a_tagged_block_floats_at_archimedes_draught_and_a_steel_one_sinks(tmp_path):
    stage = new_stage(tmp_path / "set.usda")
    tank = block(stage, "/World/tank", (0, 0, 0), (1.2, 0.8, 0.6))
    water = block(stage, "/World/water", (0, 0, 0), (1.2, 0.3, 0.6), effect="water", voxel_size=0.03)
    water.GetPrim().CreateRelationship("vitriol:tank").AddTarget(tank.GetPath())
    block(stage, "/World/raft", (0.1, 0.2, 0.1), (0.6, 0.4, 0.5), dynamic=True, density=600.0)
    block(stage, "/World/ingot", (0.8, 0.1, 0.2), (1.0, 0.25, 0.4), dynamic=True, substance="steel")
    stage.Save()
    result, draughts = deliver(tmp_path / "set.usda", tmp_path / "out", 48), []
    for frame in range(13, 49):  # The tank sloshes once in that time.
        water, raft = (world_points(result, path, frame) for path in ("/shot/water", "/World/raft"))
        is_top = (np.abs(water - (0.6, 0.3, 0.3)) < (0.57, 0.04, 0.27)).all(1)
        is_clear = (np.abs(water - raft.mean(0)) > np.ptp(raft, axis=0) / 2 + 0.03).any(1)
        draughts.append(water[is_top & is_clear, 1].mean() - (raft[:, 1].mean() - 0.1))
    assert np.mean(draughts) == pytest.approx(0.6 * 0.2, rel=0.03)
    assert world_points(result, "/World/ingot", 48)[:, 1].min() == pytest.approx(0, abs=0.005)
