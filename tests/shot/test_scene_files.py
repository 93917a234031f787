"""The files of a layer over a user's scene: their paths, their takes, and the copy of a scene that is not USD."""

import base64
import json
import shutil

import numpy as np
import pytest
from layering import Shape, add_box, bitten, box_quads, deliver, delivery, material_of, new_stage, opened
from PIL import Image
from pxr import Sdf, UsdGeom, UsdUtils
from toy_shots import quad

import vitriol as vt
from vitriol import effects as fx
from vitriol.effects.build import Build
from vitriol.formats.usd_out.scene.overrides import PrimOverrides
from vitriol.shot.output.approving import approve, folder_of_takes, prune

pytestmark = pytest.mark.slow
TOP = (0, 0.5, 0)


def crate_in(file):
    file.parent.mkdir(parents=True, exist_ok=True)
    stage = new_stage(file)
    add_box(stage, "/World/crate", 2)
    stage.Save()
    return stage


def is_bitten(folder, path="/World/crate"):
    stage = opened(folder / "scene.usda")
    return Shape(stage, path, 2).primvar("cut").any()


def test_it_opens_at_the_top_and_in_each_take_after_a_move_with_the_users_file(tmp_path):
    job, name = tmp_path / "job", "sets/caf\u00e9 @ [v2] #1 $HOME.usda"
    crate_in(job / name)
    given, out = (job / name).read_bytes(), job / "fx" / "out"
    deliver(bitten(job / name, TOP), out)
    approve(folder_of_takes(out), 1)
    deliver(bitten(job / name, (0.5, 0, 0)), out)
    shutil.rmtree(out / "takes" / "0002")
    folder_of_takes(out)  # It saves the top level as a take again.
    out = job.rename(tmp_path / "moved") / "fx" / "out"
    assert all(map(is_bitten, (out, out / "takes" / "0001", out / "takes" / "0002")))
    assert (tmp_path / "moved" / name).read_bytes() == given


def test_files_are_reused_until_the_scene_changes_and_leave_with_their_take(tmp_path):
    stage, out = crate_in(tmp_path / "set.usda"), tmp_path / "out"

    def written():
        return {file: file.stat().st_mtime_ns for name in ("**/fx.*", "**/scene.usda") for file in out.glob(name)}

    deliver(bitten(tmp_path / "set.usda", TOP), out)
    first = written()
    deliver(bitten(tmp_path / "set.usda", TOP), out)
    assert written() == first
    # No pass reads a subset, so only the file itself tells of this change.
    UsdGeom.Subset.CreateGeomSubset(UsdGeom.Mesh(stage.GetPrimAtPath("/World/crate")), "lid", "face", [12, 13], "parts")
    stage.Save()
    assert len(Shape(deliver(bitten(tmp_path / "set.usda", TOP), out), "/World/crate", 2).subset("lid")) > 10
    assert not list((out / "takes" / "0001").rglob("*.usd*"))
    vt.run(lambda take: vt.Delivery(still={"box": vt.Mesh(*box_quads(1))}), out=out, frames=1, preview=False)
    prune(folder_of_takes(out))
    assert not written()


def test_only_parts_that_change_are_looked_at_again_or_written_on_each_frame(tmp_path, monkeypatch):
    stage, looks, is_touched = crate_in(tmp_path / "set.usda"), [], PrimOverrides.is_touched
    add_box(stage, "/World/spared", 2, at=(1.5, 0, 0))
    stage.Save()

    def counted(self, meshes, number):
        looks.append((self.prim.GetName(), number))
        return is_touched(self, meshes, number)

    monkeypatch.setattr(PrimOverrides, "is_touched", counted)
    result = deliver(bitten(tmp_path / "set.usda", TOP), tmp_path / "out", 4)
    assert sorted(looks) == [("crate", 1), ("crate", 2), ("spared", 1)]
    assert Shape(result, "/World/crate", 4).polygons == Shape(result, "/World/crate", 2).polygons
    for number, names in enumerate((["crate", "spared"], ["crate"], [], []), 1):
        layer = Sdf.Layer.FindOrOpen(str(tmp_path / f"out/frames/shot.000{number}.usdc"))
        assert [name for name in ("crate", "spared") if layer.GetPrimAtPath(f"/shot/solids/{name}")] == names
        clip = Sdf.Layer.FindOrOpen(str(tmp_path / f"out/frames/fx.000{number}.usdc"))
        assert bool(clip.GetPrimAtPath("/shot/solids/crate")) == (number == 2)


@vt.shot_pass
def chunks():
    return vt.Library(vt.Simulation(vt.World(), []), 3, lambda world: {"chunk": quad(float(world.steps))})


@vt.shot_pass
def debris(library):
    placed = vt.instanced(library, [vt.Placement((5, 0, 0), 0, 1, 0)])
    return lambda frame: {"debris": placed(frame), "spray": quad()}


def test_new_elements_of_every_kind_keep_the_scenes_frame_numbers_at_another_rate(tmp_path):
    crate_in(tmp_path / "set.usda")

    def shot(take):
        more = {"clips": [debris(chunks())], "still": {"tray": quad()}, "hidden": ["spray"]}
        return delivery(
            fx.Scene.load(tmp_path / "set.usda", take), Build(), materials={"debris/chunk": vt.Material()}, **more
        )

    stage = deliver(shot, tmp_path / "out", 3, fps=30, start=11)
    assert [Shape(stage, "/shot/acid", code).points[0, 0] for code in (11, 12, 13)] == [1, 2, 3]
    assert {prim.GetName() for prim in stage.GetPrimAtPath("/shot").GetChildren()} == {
        "acid",
        "debris",
        "spray",
        "tray",
        "materials",
    }
    instancer = UsdGeom.PointInstancer(stage.GetPrimAtPath("/shot/debris"))
    shown = instancer.GetPrototypesRel().GetTargets()[instancer.GetProtoIndicesAttr().Get(12)[0]]
    assert material_of(Shape(stage, shown.AppendChild("chunk"), 12).prim) == "debris_chunk"
    assert (
        len(Shape(stage, "/shot/tray", 12).counts) == 1
        and Shape(stage, "/shot/spray", 12).get("visibility") == "invisible"
    )
    assert not stage.GetLayerStack()[2].GetPrimAtPath("/World")


def test_a_usdz_package_is_layered_as_it_is(tmp_path):
    crate_in(tmp_path / "set.usda")
    assert UsdUtils.CreateNewUsdzPackage(str(tmp_path / "set.usda"), str(tmp_path / "set.usdz"))
    stage = deliver(bitten(tmp_path / "set.usdz", TOP), tmp_path / "out")
    assert stage.GetRootLayer().subLayerPaths[1] == "../set.usdz" and is_bitten(tmp_path / "out")


def test_an_obj_file_is_copied_with_its_quads_materials_and_texture(tmp_path):
    points, quads = box_quads()
    Image.new("RGB", (4, 4), (200, 30, 30)).save(tmp_path / "red.png")
    (tmp_path / "set.mtl").write_text("newmtl red\nmap_Kd red.png\nnewmtl blue\nKd 0 0 1\n")
    lines = ["mtllib set.mtl", "o old crate", *(f"v {x} {y} {z}\nvt {x} {z}" for x, y, z in points)]
    faces = ["f " + " ".join(f"{n + 1}/{n + 1}" for n in quad) for quad in quads]
    (tmp_path / "set.obj").write_text("\n".join([*lines, "usemtl red", *faces[:100], "usemtl blue", *faces[100:]]))
    stage = deliver(bitten(tmp_path / "set.obj", TOP, unit="m", up="y"), tmp_path / "out")
    before, after = Shape(stage, "/old_crate", 1), Shape(stage, "/old_crate", 2)
    assert (
        np.allclose(before.points[before.indices], points[quads.ravel()])
        and before.prim.GetDisplayName() == "old crate"
    )
    assert after.is_closed and after.volume < 0.995 and len(before.polygons & after.polygons) >= 85
    assert [material_of(after.prim.GetChild(name)) for name in ("red", "blue", "marked")] == ["red", "blue", "marked"]
    texture = stage.GetPrimAtPath("/materials/red/texture").GetAttribute("inputs:file").Get().resolvedPath
    assert Image.open(texture).getpixel((0, 0)) == (200, 30, 30)


def test_a_gltf_file_is_copied_with_its_hierarchy_animation_and_camera(tmp_path):
    points, quads = box_quads(2)
    corners = points[quads[:, [0, 1, 2, 0, 2, 3]].ravel()]  # Unwelded, as glTF often is.
    arrays = {"VEC3": corners, "SCALAR": [0, 1]}.items(), [("VEC3", [(0, 0, 0), (2.4, 0, 0)])]
    arrays = [(kind, np.float32(values)) for group in arrays for kind, values in group]
    document = {
        "asset": {"version": "2.0"},
        "scenes": [{"nodes": [0, 2]}],
        "nodes": [
            {"name": "cart", "children": [1]},
            {"name": "crate.001", "mesh": 0, "translation": [0, 1, 0]},
            {"name": "cam", "camera": 0, "translation": [0, 1, 5]},
        ],
        "meshes": [{"primitives": [{"attributes": {"POSITION": 0}, "material": 0}]}],
        "materials": [{"name": "green", "pbrMetallicRoughness": {"baseColorFactor": [0, 1, 0, 1]}}],
        "cameras": [{"type": "perspective", "perspective": {"yfov": 0.5, "aspectRatio": 16 / 9, "znear": 0.1}}],
        "animations": [
            {
                "channels": [{"sampler": 0, "target": {"node": 0, "path": "translation"}}],
                "samplers": [{"input": 1, "output": 2}],
            }
        ],
        "buffers": [
            {"uri": "data:application/octet-stream;base64," + base64.b64encode(a).decode(), "byteLength": a.nbytes}
            for _, a in arrays
        ],
        "bufferViews": [{"buffer": n, "byteLength": a.nbytes} for n, (_, a) in enumerate(arrays)],
        "accessors": [
            {"bufferView": n, "componentType": 5126, "type": kind, "count": len(a)}
            for n, (kind, a) in enumerate(arrays)
        ],
    }
    (tmp_path / "set.gltf").write_text(json.dumps(document))
    stage = deliver(bitten(tmp_path / "set.gltf", (0.15, 1.5, 0)), tmp_path / "out")
    after = Shape(stage, "/cart/crate_001", 2)
    assert after.world.min(0) == pytest.approx((-0.3, 0.5, -0.5)) and material_of(after.prim) == "green"
    assert 1 - after.volume == pytest.approx(2 / 3 * np.pi * 0.16**3, rel=0.35)
    frustum = UsdGeom.Camera(stage.GetPrimAtPath("/cam")).GetCamera(2).frustum
    assert tuple(frustum.position) == (0, 1, 5) and frustum.GetFOV(True) == pytest.approx(np.degrees(0.5))
