import numpy as np
import pytest
from pxr import Usd, UsdGeom
from scipy.spatial import cKDTree
from toy_shots import bake, quad

import vitriol as vt

CORNERS = np.array([[100, 200, 10], [140, 200, 10], [100, 230, 10], [105, 205, 60]], float)
FACES = np.array([[0, 2, 1], [0, 1, 3], [1, 2, 3], [2, 0, 3]])


def in_centimetres(folder):
    stage = Usd.Stage.CreateNew(str(folder / "spike.usda"))
    UsdGeom.SetStageUpAxis(stage, "Z")
    UsdGeom.SetStageMetersPerUnit(stage, 0.01)
    mesh = UsdGeom.Mesh.Define(stage, "/spike")
    mesh.CreatePointsAttr(CORNERS.tolist())
    mesh.CreateFaceVertexCountsAttr([3] * 4)
    mesh.CreateFaceVertexIndicesAttr(FACES.ravel().tolist())
    mesh.CreateSubdivisionSchemeAttr("none")
    stage.Save()
    return {"mesh": folder / "spike.usda"}, "shot.cm-z.usda", 0.01


def in_millimetres(folder):
    loops = ["".join(f"vertex {x} {y} {z}\n" for x, y, z in CORNERS[face]) for face in FACES]
    facets = "".join(f"facet normal 0 0 0\nouter loop\n{loop}endloop\nendfacet\n" for loop in loops)
    (folder / "spike.stl").write_text(f"solid spike\n{facets}endsolid\n")
    return {"mesh": folder / "spike.stl", "unit": "mm", "up": "z"}, "shot.mm-z.usda", 0.001


def placing(stage, prim, frame):
    return np.array(UsdGeom.Xformable(stage.GetPrimAtPath(prim)).ComputeLocalToWorldTransform(frame))


def assert_overlays(out, name, metres, frame):
    stage, plain = Usd.Stage.Open(str(out / name)), Usd.Stage.Open(str(out / "shot.usda"))
    assert (UsdGeom.GetStageUpAxis(stage), UsdGeom.GetStageMetersPerUnit(stage)) == ("Z", metres)
    assert (stage.GetEndTimeCode(), stage.GetTimeCodesPerSecond()) == (frame, plain.GetTimeCodesPerSecond())
    matrix = placing(stage, "/shot/solids/spike", frame)
    points = np.array(stage.GetPrimAtPath("/shot/solids/spike").GetAttribute("points").Get(frame))
    assert cKDTree(points @ matrix[:3, :3] + matrix[3, :3]).query(CORNERS)[0].max() < 1e-3
    for prim in plain.Traverse():
        if prim.IsA(UsdGeom.Xformable) and prim.GetName() != "camera":
            wanted = placing(plain, prim.GetPath(), frame)[:, [0, 2, 1]] * [1, -1, 1] / metres
            np.testing.assert_allclose(placing(stage, prim.GetPath(), frame)[:, :3], wanted, atol=1e-6)
    ours, theirs = (UsdGeom.Camera(each.GetPrimAtPath("/shot/camera")).GetCamera(frame) for each in (plain, stage))
    wanted = np.array(ours.frustum.ComputeCorners())[:, [0, 2, 1]] * [1, -1, 1] / metres
    np.testing.assert_allclose(np.array(theirs.frustum.ComputeCorners()), wanted, rtol=1e-4)
    return stage


@vt.shot_pass
def standing(mesh):
    return lambda n: {"solids/spike": mesh}


def shot(take, mesh: str = "", unit: str | None = None, up: str | None = None):
    return vt.Delivery([standing(vt.load_mesh(mesh, unit, up))])


@pytest.mark.parametrize("original", [in_centimetres, in_millimetres])
def test_a_delivery_overlays_the_model_that_was_loaded(tmp_path, original):
    values, name, metres = original(tmp_path)
    values["mesh"] = str(values["mesh"])
    run, _ = bake(shot, tmp_path / "out", parameters=values, frames=2, start=11, fps=30)
    assert sum(name in line for line in run.report["said"]) == 1
    assert_overlays(run.out.rename(tmp_path / "moved"), name, metres, 12)


def test_a_shot_has_only_the_stages_that_it_needs_or_asks_for(tmp_path):
    def asking(take, unit: float = 1.0):
        return vt.Delivery(still={"a": quad()}, spaces=[vt.Space(unit)])

    for unit, names in ((0.3048, {"shot.usda", "shot.0.3048m-y.usda"}), (1.0, {"shot.usda"})):
        bake(asking, tmp_path, parameters={"unit": unit}, frames=1)
        assert {file.name for file in tmp_path.glob("*.usda")} == names


@pytest.mark.validate
@pytest.mark.parametrize("original", [in_centimetres, in_millimetres])
def test_acid_overlays_its_model(tmp_path, original):
    values, name, metres = original(tmp_path)
    run = vt.run("acid", parameters=values | {"resolution": 16}, out=tmp_path / "out", frames=1, preview=False)
    stage = assert_overlays(run.out, name, metres, 1)
    assert stage.GetPrimAtPath("/shot/steam/density").GetAttribute("filePath").Get(1).resolvedPath
