"""What the layer over a user's scene does to their prims."""

from dataclasses import replace

import numpy as np
import pytest
from layering import BITE, Shape, add_box, bitten, box_quads, deliver, delivery, material_of, new_stage, paint
from pxr import Sdf, Usd, UsdGeom

import vitriol as vt
from vitriol import effects as fx
from vitriol.effects.build import Build

pytestmark = pytest.mark.slow
TYPES = Sdf.ValueTypeNames
HALF_BALL = 2 / 3 * np.pi * BITE**3


def assert_bitten(shape, volume=1.0, scale=1.0):
    """The voxels are a quarter of the bite's radius, so its volume is known to within about a third."""
    assert shape.is_closed
    assert volume - shape.volume / scale**3 == pytest.approx(np.sign(volume) * HALF_BALL, rel=0.35)


@pytest.fixture(scope="module")
def crate(tmp_path_factory):
    """A box with every kind of primvar and subset, bitten in its top, and another box that the bite misses."""
    folder, (points, quads) = tmp_path_factory.mktemp("crate"), box_quads()
    stage = new_stage(folder / "set.usda")
    mesh, corners, centres = add_box(stage, "/World/crate"), points[quads.ravel()], points[quads].mean(1)
    add_box(stage, "/World/spared", at=(1.5, 0, 0))
    side = np.arange(len(quads)) // 25
    mesh.CreateNormalsAttr(np.trunc(2.001 * centres).repeat(4, 0).tolist())
    mesh.SetNormalsInterpolation("faceVarying")
    add = UsdGeom.PrimvarsAPI(mesh).CreatePrimvar
    table, rows = np.unique(corners[:, ::2] + 10 * side.repeat(4)[:, None], axis=0, return_inverse=True)
    add("st", TYPES.TexCoord2fArray, "faceVarying").Set(table.tolist())
    add("st", TYPES.TexCoord2fArray).SetIndices(rows.ravel().tolist())
    add("lightmap", TYPES.TexCoord2fArray, "vertex").Set(points[:, :2].tolist())
    add("height", TYPES.DoubleArray, "varying").Set(points[:, 1].tolist())
    add("pair", TYPES.FloatArray, "vertex", 2).Set(points[:, 1:].ravel().tolist())
    add("side", TYPES.IntArray, "uniform").Set(side.tolist())
    add("label", TYPES.StringArray, "uniform").Set([f"side {n}" for n in side])
    add("heat", TYPES.FloatArray, "constant").Set([0.25])
    add("depth", TYPES.FloatArray, "constant").Set([7.0])
    paint(mesh, "red", (0.8, 0.1, 0.1))
    lid = UsdGeom.Subset.CreateGeomSubset(mesh, "lid", "face", list(range(75, 100)), "materialBind", "nonOverlapping")
    paint(lid, "blue", (0.1, 0.1, 0.8))
    UsdGeom.Subset.CreateGeomSubset(mesh, "upper", "face", np.flatnonzero(centres[:, 1] > 0.1).tolist(), "halves")
    UsdGeom.Subset.CreateGeomSubset(mesh, "pins", "point", np.flatnonzero((abs(points) == 0.5).all(1)).tolist(), "pins")
    UsdGeom.Subset.CreateGeomSubset(mesh, "hinge", "edge", quads[-1, :2].tolist(), "hinges")
    stage.Save()
    result = deliver(bitten(folder / "set.usda", (0, 0.5, 0)), folder / "out")
    return (
        Shape(stage, "/World/crate", 1),
        Shape(result, "/World/crate", 1),
        Shape(result, "/World/crate", 2),
        stage,
        result,
    )


def test_an_untouched_prim_has_no_opinion_though_the_effect_might_have_changed_it(crate):
    layer = crate[-1].GetLayerStack()[2]
    assert layer.identifier.endswith("fx.usda") and [
        prim.name for prim in layer.GetPrimAtPath("/World").nameChildren
    ] == ["crate"]
    assert {prim.GetName() for prim in crate[-1].GetPrimAtPath("/shot").GetChildren()} == {"acid", "materials"}


def test_a_prim_is_the_original_until_it_is_touched(crate):
    given, before = crate[:2]
    for attribute in given.prim.GetAuthoredAttributes():
        assert before.prim.GetAttribute(attribute.GetName()).Get(1) == attribute.Get(1), attribute.GetName()
    for name in ("lid", "upper", "pins", "hinge"):
        assert np.array_equal(before.subset(name), given.subset(name))
    assert not len(before.subset("marked")) and not before.primvar("cut").any()


def test_polygons_away_from_the_damage_are_the_very_ones_and_meet_it_without_cracks(crate):
    given, _, after = crate[:3]
    far = {given.points[face].tobytes() for face in given.faces if given.points[face][:, 1].max() < 0.2}
    assert len(far) == 85 and far <= after.polygons
    assert_bitten(after)
    assert np.array_equal(after.get("extent"), [after.points.min(0), after.points.max(0)])


def test_every_primvar_is_carried_to_the_damage(crate):
    after = crate[2]
    is_cut, corners = after.primvar("cut") > 0, after.points[after.indices]
    old_corners = ~is_cut.repeat(after.counts)
    old, side = np.unique(after.indices[old_corners]), after.primvar("side")
    assert is_cut.any() and (side[is_cut] == 3).all()
    assert np.array_equal(after.primvar("label"), [f"side {n}" for n in side])
    assert np.allclose(after.primvar("st"), corners[:, ::2] + 10 * side.repeat(after.counts)[:, None], atol=1e-4)
    assert UsdGeom.PrimvarsAPI(after.prim).GetPrimvar("st").IsIndexed()
    assert np.allclose(after.primvar("lightmap")[old], after.points[old, :2], atol=1e-5)
    assert np.allclose(after.primvar("height")[old], after.points[old, 1], atol=1e-5)
    assert np.allclose(after.primvar("pair").reshape(-1, 2)[old], after.points[old, 1:], atol=1e-5)
    normals, inward = after.get("normals"), (0, 0.5, 0) - corners[~old_corners]
    assert np.allclose(normals[old_corners], np.trunc(2.001 * after.centres).repeat(after.counts, 0)[old_corners])
    assert np.mean(np.sum(normals[~old_corners] * inward, 1) / np.linalg.norm(inward, axis=1)) > 0.9
    assert after.primvar("depth") == [7] and after.primvar("fx_depth").max() == pytest.approx(BITE, rel=0.25)


def test_subsets_follow_and_only_marked_faces_leave_the_users_materials(crate):
    given, _, after = crate[:3]
    marked, side = after.subset("marked"), after.primvar("side")
    assert set(np.flatnonzero(after.primvar("cut"))) <= set(marked)
    assert set(after.subset("lid")) == set(np.flatnonzero(side == 3)) - set(marked) != set()
    assert set(after.subset("unmarked")) == set(np.flatnonzero(side != 3))
    assert np.array_equal(after.subset("upper"), np.flatnonzero(after.centres[:, 1] > 0.1))
    for name in ("pins", "hinge"):
        assert sorted(after.points[after.subset(name)].tolist()) == sorted(given.points[given.subset(name)].tolist())
    bound = [material_of(prim) for prim in (after.prim, *map(after.prim.GetChild, ("lid", "unmarked", "marked")))]
    assert bound == ["red", "blue", "red", "marked"]
    assert after.primvar("materialColor")[(after.primvar("cut") > 0).repeat(after.counts)].max() < 0.1


def test_a_moving_mirrored_left_handed_prim_in_centimetres_with_z_up_and_ticks(tmp_path):
    stage = new_stage(tmp_path / "set.usda", 0.01, "Z")
    stage.SetTimeCodesPerSecond(120), stage.SetFramesPerSecond(30)
    stage.SetStartTimeCode(404), stage.SetEndTimeCode(440)
    mesh = add_box(stage, "/World/crate", scale=100, left_handed=True)
    move = mesh.AddTranslateOp()
    move.Set((0, 0, 0), 400), move.Set((20, 0, 0), 440)
    mesh.AddScaleOp().Set((-1, 1, 1))
    mesh.GetPointsAttr().Set(mesh.GetPointsAttr().Get(), 408)  # The user's own samples must not win.
    stage.Save()
    result = deliver(bitten(tmp_path / "set.usda", (0.24, 0.5, 0)), tmp_path / "out", 3)
    assert (result.GetTimeCodesPerSecond(), result.GetFramesPerSecond()) == (120, 30)
    assert (result.GetStartTimeCode(), result.GetEndTimeCode(), result.GetDefaultPrim().GetName()) == (
        404,
        440,
        "World",
    )
    assert (UsdGeom.GetStageUpAxis(result), UsdGeom.GetStageMetersPerUnit(result)) == ("Z", 0.01)
    given, before, after = (Shape(s, "/World/crate", code) for s, code in ((stage, 412), (result, 404), (result, 412)))
    assert np.array_equal(before.points, given.points) and np.array_equal(after.matrix, given.matrix)
    assert_bitten(after, -1, 100)
    hole = after.centres[after.primvar("cut") > 0].mean(0)
    assert hole[:2] == pytest.approx((-24, 0), abs=2.5) and 30 < hole[2] < 50
    assert len(given.polygons & after.polygons) >= 85 and not after.get("velocities").any()
    acid = Shape(result, "/shot/acid", 412)  # The shot's third frame, at (3, 3, 3) m with Y up.
    assert acid.world[0] == pytest.approx((300, -300, 300))
    assert acid.matrix[:3, :3] @ acid.get("velocities")[0] == pytest.approx((100, 0, 0))


def test_a_polygon_of_no_area_still_closes_a_t_junction_beside_the_damage(tmp_path):
    stage, (points, quads) = new_stage(tmp_path / "set.usda"), box_quads(1)
    (a, b, c, d), middle = quads[0], len(points)
    faces = [[a, b, middle], [a, middle, d], [middle, c, d], [middle, b, c], *quads[1:].tolist()]
    mesh = add_box(stage, "/World/crate", 1)
    mesh.GetPointsAttr().Set([*points.tolist(), points[[a, b]].mean(0).tolist()])
    mesh.GetFaceVertexCountsAttr().Set(list(map(len, faces)))
    mesh.GetFaceVertexIndicesAttr().Set(np.concatenate(faces).tolist())
    stage.Save()
    assert Shape(stage, "/World/crate", 1).is_closed
    assert_bitten(Shape(deliver(bitten(tmp_path / "set.usda", (0, 0.5, 0)), tmp_path / "out"), "/World/crate", 2))


def test_only_the_eaten_one_of_nested_instances_stops_being_one(tmp_path):
    stage = new_stage(tmp_path / "set.usda")
    stage.CreateClassPrim("/Crate"), stage.CreateClassPrim("/Pair")
    add_box(stage, "/Crate/mesh", 2)
    for path, source, x in (
        ("/Pair/a", "/Crate", 0),
        ("/Pair/b", "/Crate", 1.2),
        ("/World/one", "/Pair", 0),
        ("/World/two", "/Pair", 2.4),
    ):
        node = UsdGeom.Xform.Define(stage, path)
        node.AddTranslateOp().Set((x, 0, 0))
        node.GetPrim().GetReferences().AddInternalReference(source)
        node.GetPrim().SetInstanceable(True)
    stage.Save()
    result = deliver(bitten(tmp_path / "set.usda", (1.2, 0.5, 0)), tmp_path / "out")
    assert_bitten(Shape(result, "/World/one/b/mesh", 2))
    assert [result.GetPrimAtPath(f"/World/{path}").IsInstance() for path in ("one", "one/a", "one/b", "two")] == [
        0,
        1,
        0,
        1,
    ]
    assert all(len(Shape(result, f"/World/{path}/mesh", 2).counts) == 24 for path in ("one/a", "two/a", "two/b"))


def test_an_eaten_point_instance_is_deactivated_and_added_as_a_mesh(tmp_path):
    stage = new_stage(tmp_path / "set.usda")
    for path, ids, step, prototype in (
        ("rows", [5, 7, 9], (0, 0, 1.2), "row"),
        ("rows/row", [0, 1], (1.2, 0, 0), "crate"),
    ):
        instancer = UsdGeom.PointInstancer.Define(stage, f"/World/{path}")
        instancer.CreatePositionsAttr(np.outer(range(len(ids)), step).tolist())
        instancer.CreateProtoIndicesAttr([0] * len(ids)), instancer.CreateIdsAttr(ids)
        instancer.CreatePrototypesRel().AddTarget(f"/World/{path}/{prototype}")
    rows = UsdGeom.PointInstancer(stage.GetPrimAtPath("/World/rows"))
    rows.DeactivateId(9)
    rows.AddTranslateOp().Set((0, 1, 0))
    UsdGeom.PrimvarsAPI(rows).CreatePrimvar("age", TYPES.FloatArray, "vertex").Set([10, 20, 30])
    paint(add_box(stage, "/World/rows/row/crate", 2, at=(0, 2, 0)), "red", (0.8, 0.1, 0.1))
    stage.Save()
    result = deliver(bitten(tmp_path / "set.usda", (1.2, 3.5, 1.2)), tmp_path / "out")
    masks = [
        UsdGeom.PointInstancer(result.GetPrimAtPath(f"/World/{p}")).ComputeMaskAtTime(2)
        for p in ("rows", "rows_7/row", "rows/row")
    ]
    assert list(map(list, masks)) == [[True, False, False], [True, False], []]
    copy = Shape(result, "/World/rows_7/row_1/crate", 2)
    assert_bitten(copy)
    assert copy.world.min(0) == pytest.approx((0.7, 2.5, 0.7)) and material_of(copy.prim) == "red"
    assert list(UsdGeom.PrimvarsAPI(copy.prim).FindPrimvarWithInheritance("age").Get()) == [20]
    assert len(Shape(result, "/World/rows/row/crate", 2).counts) == 24


def test_shapes_cages_and_sheets_become_plain_meshes_and_what_is_gone_is_empty_or_invisible(tmp_path):
    stage = new_stage(tmp_path / "set.usda")
    UsdGeom.Cube.Define(stage, "/World/cube").CreateSizeAttr(1)
    cage = add_box(stage, "/World/cage", 2, at=(1.5, 0, 0))
    (
        cage.CreateSubdivisionSchemeAttr("catmullClark"),
        cage.CreateCornerIndicesAttr([0]),
        cage.CreateCornerSharpnessesAttr([10]),
    )
    points, quads = box_quads(2)
    UsdGeom.PrimvarsAPI(cage).CreatePrimvar("x", TYPES.FloatArray, "vertex").Set(points[:, 0].tolist())
    UsdGeom.PrimvarsAPI(cage).CreatePrimvar("side", TYPES.IntArray, "uniform").Set((np.arange(24) // 4).tolist())
    UsdGeom.PrimvarsAPI(cage).CreatePrimvar("st", TYPES.TexCoord2fArray, "faceVarying").Set(
        points[quads.ravel(), :2].tolist()
    )
    sheet = UsdGeom.Plane.Define(stage, "/World/sheet")
    sheet.CreateAxisAttr("Y"), sheet.AddTranslateOp().Set((0, 2, 0))
    add_box(stage, "/World/crumb", 1, 0.1, (0, 1.2, 0))
    add_box(stage, "/World/pool", 1, at=(0, -2, 0)).GetVisibilityAttr().Set("inherited", 2)
    UsdGeom.Xform.Define(stage, "/shot").AddTranslateOp().Set((9, 9, 9))
    stage.Save()
    spots = (0, 0.5, 0), (1.5, 0.5, 0), (0, 2, 0), (0, 1.2, 0)
    result = deliver(bitten(tmp_path / "set.usda", *spots, taken=["/World/pool"]), tmp_path / "out")
    assert Shape(result, "/World/cube", 1).volume == pytest.approx(1)
    assert_bitten(Shape(result, "/World/cube", 2))

    before, after = Shape(result, "/World/cage", 1), Shape(result, "/World/cage", 2)
    assert len(before.counts) == 24 * 16 and len(before.polygons & after.polygons) > 250
    assert after.get("subdivisionScheme") == "none" and not len(after.get("cornerIndices"))
    assert after.is_closed and after.volume < before.volume - HALF_BALL / 2
    assert np.allclose(before.primvar("x"), before.points[:, 0], atol=1e-6)
    assert np.allclose(before.primvar("st"), before.points[before.indices, :2], atol=1e-6)
    assert (after.primvar("side")[after.primvar("cut") > 0] == 3).all() and len(after.get("normals")) == len(
        after.indices
    )

    holed = Shape(result, "/World/sheet", 2)
    assert np.linalg.norm(holed.points, axis=1).min() > BITE / 2 and holed.get("doubleSided")
    assert [len(Shape(result, "/World/crumb", code).counts) for code in (1, 2)] == [6, 0]
    assert result.GetPrimAtPath("/World/pool").GetAttribute("visibility").Get(2) == "invisible"
    assert not result.GetPrimAtPath("/shot").GetChildren() and Shape(result, "/shot_2/acid", 2).world[
        0
    ] == pytest.approx((2, 2, 2))


def test_the_layer_beats_a_variant_and_the_users_own_clips_as_a_sublayer_of_any_stage(tmp_path):
    clip = Usd.Stage.CreateNew(str(tmp_path / "clip.usda"))
    points = add_box(clip, "/crate").GetPointsAttr()
    points.Set(points.Get(), 0), points.Set(points.Get(), 9)
    clip.Save()
    stage = new_stage(tmp_path / "set.usda")
    variants = stage.GetDefaultPrim().GetVariantSets().AddVariantSet("model")
    variants.AddVariant("box"), variants.SetVariantSelection("box")
    with variants.GetVariantEditContext():
        add_box(stage, "/World/crate", scale=0.5)
    clips = Usd.ClipsAPI(stage.GetPrimAtPath("/World/crate"))
    clips.SetClipAssetPaths(["./clip.usda"]), clips.SetClipPrimPath("/crate"), clips.SetClipActive([(0, 0)])
    stage.Save()
    deliver(bitten(tmp_path / "set.usda", (0, 0.5, 0)), tmp_path / "out")
    lighting = new_stage(tmp_path / "lighting.usda")
    lighting.GetRootLayer().subLayerPaths = ["./out/fx.usda", "./set.usda"]
    assert Shape(lighting, "/World/crate", 1).volume == pytest.approx(1)
    assert_bitten(Shape(lighting, "/World/crate", 2))


@vt.shot_pass
def slumped(name):
    """A box that is meshed anew, whose top is hot and sinks at 1.2 m/s from the second frame on."""
    rest, quads = box_quads(7)

    def melt(frame):
        heat = ((rest[:, 1] > 0.4) * (frame > 1)).astype(np.float32)
        velocity = np.outer(heat, (0, -1.2, 0))
        columns = {"rest": rest.astype(np.float32), "heat": heat, "velocity": velocity}
        return {name: vt.Mesh(rest + velocity * (frame - 1) / 24, quads, None, columns)}

    return melt


def test_a_melt_goes_on_the_users_prim_with_their_uvs_and_glows(tmp_path):
    stage, (points, quads) = new_stage(tmp_path / "set.usda"), box_quads(3)
    mesh, side = add_box(stage, "/World/bust", 3, scale=0.5), np.arange(len(quads)).repeat(4) // 9
    mesh.AddScaleOp().Set((2, 2, 2))
    uv = points[quads.ravel(), ::2] + 10 * side[:, None]
    UsdGeom.PrimvarsAPI(mesh).CreatePrimvar("st", TYPES.TexCoord2fArray, "faceVarying").Set(uv.tolist())
    UsdGeom.ModelAPI.Apply(stage.GetDefaultPrim()).SetExtentsHint([(-0.5,) * 3, (0.5,) * 3])
    paint(mesh, "bronze", (0.5, 0.3, 0.1))
    stage.Save()

    def shot(take):
        scene = fx.Scene.load(tmp_path / "set.usda", take)
        build, look = Build(taken=scene.parts), vt.Material(emission=vt.Ramp("heat", {0: (0, 0, 0), 1: (4, 1, 0)}))
        build.show("solids/bust", build.add("melt", slumped("bust")), "bust", look)
        return delivery(scene, build)

    result = deliver(shot, tmp_path / "out")
    before, after = Shape(result, "/World/bust", 1), Shape(result, "/World/bust", 2)
    assert before.polygons == Shape(stage, "/World/bust", 1).polygons and not before.primvar("heat").any()
    assert after.is_closed and len(after.counts) == 6 * 49 and after.world[:, 1].max() == pytest.approx(0.45)
    rest, hot = 2 * after.primvar("rest"), after.primvar("heat") > 0
    islands = (np.arange(6 * 49) // 49).repeat(4)[:, None]
    assert np.allclose(after.primvar("st"), rest[after.indices, ::2] + 10 * islands, atol=1e-4)
    assert np.allclose(after.get("velocities"), np.outer(hot, (0, -0.6, 0)), atol=1e-6)
    assert np.array_equal(after.subset("marked"), [n for n, face in enumerate(after.faces) if hot[face].any()])
    assert np.allclose(after.primvar("materialEmission"), np.outer(hot[after.indices], (4, 1, 0)))
    assert material_of(after.prim) == "bronze" and result.GetDefaultPrim().GetAttribute("extentsHint").Get() is None


@vt.shot_pass
def shattered(box):
    """A box in fragments, which lie in place until the second frame."""
    solid = vt.Solid(vt.fracture({"box": box}, 0.6), 0.1)
    mesh = vt.Reconstruction(solid)(solid)["box"]
    return lambda frame: {"box": replace(mesh, points=mesh.points * (1 if frame == 1 else 1.1))}


def test_a_fractured_prim_is_the_original_until_a_fragment_moves(tmp_path):
    add_box(stage := new_stage(tmp_path / "set.usda"), "/World/box")
    stage.Save()

    def shot(take):
        scene = fx.Scene.load(tmp_path / "set.usda", take)
        build = Build(taken=scene.parts)
        build.show("solids/box", build.add("wreck", shattered(scene.parts[0].mesh)), "box", None)
        return delivery(scene, build)

    result = deliver(shot, tmp_path / "out")
    assert Shape(result, "/World/box", 1).polygons == Shape(stage, "/World/box", 1).polygons
    assert Shape(result, "/World/box", 2).primvar("broken").any()


@pytest.mark.parametrize(("stated", "rate"), [(None, 30), (24, 24)])
def test_a_still_scene_that_states_no_rate_plays_at_the_runs(tmp_path, stated, rate):
    add_box(stage := new_stage(tmp_path / "set.usda"), "/World/box")
    if stated:
        stage.SetTimeCodesPerSecond(stated)
    stage.Save()
    result = deliver(bitten(tmp_path / "set.usda", (0, 0.5, 0)), tmp_path / "out", fps=30)
    assert result.GetTimeCodesPerSecond() == rate and result.GetEndTimeCode() == 2
    assert_bitten(Shape(result, "/World/box", 2))
    assert ("motion blur" in (tmp_path / "out/report.json").read_text()) == bool(stated)
