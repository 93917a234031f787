"""`Scene.load` puts a file's prims where, and when, the file has them."""

import json
import math

import numpy as np
import pytest

import vitriol as vt
from vitriol import effects as fx
from vitriol.core.errors import VitriolError, VitriolWarning
from vitriol.core.tracks import transformed
from vitriol.formats.scenes import read_scene
from vitriol.formats.usd_in.reader import StageReader
from vitriol.shading.looks.substances import SUBSTANCES
from vitriol.shot.take import Delivery, Take

TRIANGLE = """
uniform token subdivisionScheme = "none"
int[] faceVertexCounts = [3]
int[] faceVertexIndices = [0, 1, 2]
point3f[] points = [(0, 0, 0), (1, 0, 0), (0, 1, 0)]
"""


def moved(operation, value, kind="double3"):
    keyed = ".timeSamples" * value.startswith("{")
    return f'\n{kind} xformOp:{operation}{keyed} = {value}\nuniform token[] xformOpOrder = ["xformOp:{operation}"]\n'


def prim(kind, name, *body):
    return f'def {kind} "{name}" {{\n' + "\n".join(body) + "\n}\n"


def stage(folder, *prims, header="", unit=1, up="Y"):
    file = folder / "set.usda"
    file.write_text(f'#usda 1.0\n(\nmetersPerUnit = {unit}\nupAxis = "{up}"\n{header}\n)\n' + "".join(prims))
    return file


def shot_range(first, last, fps):
    return f"startTimeCode = {first}\nendTimeCode = {last}\ntimeCodesPerSecond = {fps}"


def pawns(*more):
    return prim(
        "PointInstancer", "Pawns", "rel prototypes = </Set/Pawns/Pawn>", "int[] protoIndices = [0, 0, 0]", *more,
        prim("Xform", "Pawn", prim("Scope", "Geom", prim("Mesh", "Render", TRIANGLE))),
    )  # fmt: skip


def test_tags_are_read_however_an_exporter_spells_them(tmp_path):
    tags = """
        visibility = "invisible"
        custom string userProperties:vitriol:effect = "acid"
        float vitriol:radius = 0.06
        float[] primvars:vitriol:start = [2]
        string[] primvars:vitriol:substance = ["wax"] (interpolation = "uniform")
        int[] primvars:vitriol:substance:indices = [0, 0, 0]
        rel vitriol:at = </crate>
        double vitriol:speed.timeSamples = {25: 3, 50: 6}
        double vitriol:stop.timeSamples = {25: 1, 50: 1}
    """.replace("visibility", "token visibility")
    header = 'timeCodesPerSecond = 25\ncustomLayerData = {double "vitriol:voxel_size" = 0.02}'
    prims = read_scene(stage(tmp_path, prim("Xform", "mouth", tags), header=header)).prims
    assert {name: tag.value for name, tag in prims["/mouth"].tags.items()} == {
        "effect": "acid", "radius": 0.06, "start": 2, "substance": "wax", "at": "/crate", "speed": 3, "stop": 1
    }  # fmt: skip
    assert (prims["/mouth"].tags["speed"].samples, prims["/mouth"].tags["stop"].samples) == ({1: 3, 2: 6}, {})
    assert prims["/"].tags["voxel_size"].value == 0.02


def test_substances_and_densities_are_inherited_under_the_argument(tmp_path):
    def mesh(name, *tags):
        return prim("Mesh", name, TRIANGLE, *tags)

    meshes = mesh("a"), mesh("b", 'string vitriol:substance = "Stone "'), mesh("c", 'string vitriol:substance = "none"')
    file = stage(
        tmp_path, prim("Xform", "Set", 'string vitriol:substance = "wood"', "int vitriol:density = 9", *meshes)
    )
    a, b, c = (part.substance for part in fx.Scene.load(file, Take()).parts)
    assert (a.kind, a.density, b, c) == ("wood", 9, SUBSTANCES["stone"], None)
    assert fx.Scene.load(file, Take(), substances={"a": "wax"}).parts[0].substance == SUBSTANCES["wax"]
    with pytest.raises(VitriolError, match=r"/Set/b.*'wod'.*wood"):
        fx.Scene.load(read_scene(file).retagged({"/Set/b": {"substance": "wod"}}), Take())


def test_a_locator_in_centimetres_with_z_up_keeps_its_place_and_aim(tmp_path):
    inner = prim("Xform", "mouth", moved("rotateX", "90", "float"))
    file = stage(tmp_path, prim("Xform", "rig", moved("translate", "(100, 200, 300)"), inner), unit=0.01, up="Z")
    scene = fx.Scene.load(file, Take())
    assert np.allclose(scene.locator("/rig/mouth").position, (1, 3, -2))
    assert np.allclose([scene.locator(name).direction for name in ("rig", "mouth")], [(0, -1, 0), (0, 0, -1)])


@pytest.mark.parametrize(
    ("generator", "aim", "point"), [("Blender I/O", (0, -1, 0), (1, 3, -2)), ("", (0, 0, -1), (1, 2, 3))]
)
def test_a_blender_empty_and_its_points_mean_in_gltf_what_they_did_in_blender(generator, aim, point, tmp_path):
    nodes = [{"name": "rig", "children": [1]}, {"name": "mouth.001", "extras": {"vitriol:at": [1, 2, 3]}}]
    described = {"asset": {"version": "2.0", "generator": generator}, "nodes": nodes, "scenes": [{"nodes": [0]}]}
    (tmp_path / "set.gltf").write_text(json.dumps(described))
    file = read_scene(tmp_path / "set.gltf")
    assert np.allclose(fx.Scene.load(file, Take()).locator("/rig/mouth.001").direction, aim)
    assert np.allclose(file.tags_to_world @ file.prims["/rig/mouth.001"].tags["at"].value, point)


@pytest.mark.parametrize(("fps", "time_scale"), [(25, 1), (25, 0.3), (48, 1), (29.97, 2)])
def test_a_door_and_camera_are_on_each_frame_where_the_stage_has_them(fps, time_scale, tmp_path, monkeypatch):
    door = prim("Xform", "door", moved("rotateZ", "{1001: 0, 1011: 720}", "float"), prim("Mesh", "leaf", TRIANGLE))
    lens = "float horizontalAperture = 32\nfloat verticalAperture = 18"
    camera = prim("Camera", "cam", lens, moved("translate", "{1001: (0, 0, 5), 1011: (10, 0, 5)}"))
    reads, mesh = [], StageReader.mesh
    monkeypatch.setattr(StageReader, "mesh", lambda *given: reads.append(1) or mesh(*given))
    take = Take(fps=fps, start=1001, time_scale=time_scale)
    scene = fx.Scene.load(stage(tmp_path, door, camera, header=shot_range(1001, 1037, 25)), take)
    for frame in (1, 2, 7, 11):
        time, angle = frame * take.frame_duration, math.radians(72 * (frame - 1))
        corner = transformed(scene.parts[0].pose_at(time), scene.parts[0].mesh.world_points)[1]
        assert np.allclose(corner, (math.cos(angle), math.sin(angle), 0), atol=1e-5)
        assert scene.camera.at(time).position[0] == pytest.approx(frame - 1)
    assert Delivery(still={"leaf": scene.parts[0].mesh}, frames=scene.frames).length(take) == 37
    assert len(reads) == 1


def test_a_python_shot_runs_on_the_stages_frames(tmp_path):
    from vitriol.shot.planning import planned
    from vitriol.shot.progress import Silence
    from vitriol.shot.workers.settings import RunSettings

    file = stage(tmp_path, prim("Mesh", "a", TRIANGLE), header=shot_range(1001, 1100, 30))

    def shot(take):
        scene = fx.Scene.load(file, take)
        return Delivery(still={"a": scene.parts[0].mesh}, frames=scene.frames)

    with planned(RunSettings(shot, out=tmp_path / "out", device="cpu"), Silence()) as plan:
        assert (plan.context.take.fps, plan.context.take.start, plan.context.length) == (30, 1001, 100)


@pytest.mark.parametrize(
    "growth",
    [moved("scale", "{0: (1, 1, 1), 24: (3, 3, 3)}"),
     "point3f[] points.timeSamples = {0: [(9, 9, 9), (0, 0, 0), (1, 0, 0), (0, 1, 0), (1, 1, 0)],"
     "24: [(9, 9, 9), (0, 0, 0), (3, 0, 0), (0, 3, 0), (3, 3, 0)]}"],
)  # fmt: skip
def test_what_is_not_rigid_deforms_point_for_point_across_its_materials(growth, tmp_path):
    quad = """uniform token subdivisionScheme = "none"
        int[] faceVertexCounts = [3, 3]
        int[] faceVertexIndices = [1, 2, 3, 2, 4, 3]
        point3f[] points = [(9, 9, 9), (0, 0, 0), (1, 0, 0), (0, 1, 0), (1, 1, 0)]"""
    subset = 'uniform token familyName = "materialBind"\nint[] indices = [0]\nrel material:binding = </red>'
    subset = prim("GeomSubset", "half", subset).replace('"half"', '"half" (apiSchemas = ["MaterialBindingAPI"])')
    with pytest.warns(VitriolWarning, match="/red"):
        file = stage(tmp_path, prim("Mesh", "sheet", quad, growth, subset), prim("Material", "red"))
        (part,) = fx.Scene.load(file, Take()).parts
    assert len(part.assets) == 2 and part.poses is None
    assert np.allclose(part.deforming.at(0.5).world_points, 2 * part.mesh.world_points)


def test_point_instances_are_found_named_tagged_and_moved_one_by_one(tmp_path):
    instancer = pawns(
        "point3f[] positions.timeSamples = {0: [(0, 0, 0), (2, 0, 0), (4, 0, 0)],"
        "24: [(0, 0, 0), (2, 0, 0), (4, 8, 0)]}",
        "int64[] ids = [3, 5, 7]", "int64[] invisibleIds = [5]",
        'string[] primvars:vitriol:substance = ["wax", "ice", "wood"] (interpolation = "vertex")',
    )  # fmt: skip
    scene = fx.Scene.load(file := stage(tmp_path, prim("Xform", "Set", instancer)), Take())
    assert [(p.name, p.substance.name) for p in scene.parts] == [("Pawns_3", "wax"), ("Pawns_7", "wood")]
    (last,) = scene.find("/Set/Pawns[7]")
    assert scene.parts[0].poses is None and np.allclose(last.pose_at(0.5)[:3, 3], (0, 4, 0))
    assert scene.locator("/Set/Pawns[7]").position == (4, 0, 0)
    assert scene.find("/Set/Pawns") == scene.find("/Set/Pawns/Pawn") == scene.parts
    assert [part.identity for part in scene.parts] == [p.identity for p in vt.formats.meshes.read_model(file).parts]


def test_instances_are_read_once_for_each_look(tmp_path, monkeypatch):
    def copy(n, colour):
        body = moved("translate", f"({n}, 0, 0)") + f"color3f[] primvars:displayColor = [({colour}, 0, 0)]"
        return f'def Xform "prop{n}" (instanceable = true\nreferences = </asset>) {{\n{body}\n}}\n'

    reads, mesh = [], StageReader.mesh
    monkeypatch.setattr(StageReader, "mesh", lambda *given: reads.append(1) or mesh(*given))
    asset = prim("Xform", "asset", prim("Mesh", "geo", TRIANGLE)).replace("def", "class", 1)
    parts = fx.Scene.load(stage(tmp_path, asset, *(copy(n, n % 2) for n in range(6))), Take()).parts
    assert [(p.name, p.bounds[0, 0], p.assets[0].material.color[0]) for p in parts] == [
        (f"prop{n}", n, n % 2) for n in range(6)
    ]
    assert len(reads) == 2


def test_a_hidden_mesh_is_no_part_of_the_set_but_can_be_named(tmp_path):
    meshes = prim("Mesh", "body", TRIANGLE), prim("Mesh", "mask", TRIANGLE, 'uniform token purpose = "guide"')
    curve = prim("BasisCurves", "lip", 'token visibility = "invisible"\nuniform token type = "linear"',
                 "int[] curveVertexCounts = [2]\npoint3f[] points = [(0, 0, 0), (2, 0, 0)]")  # fmt: skip
    scene = fx.Scene.load(stage(tmp_path, prim("Xform", "car_001", *meshes, curve), unit=0.5), Take())
    assert [part.name for part in scene.parts] == ["body"] and scene.find("/car.001") == scene.parts
    assert scene.find("mask") == scene.named("/car_001/mask") and scene.find("mask")[0].bounds.max() == 0.5
    assert np.allclose(scene.curve("lip").curves, [[(0, 0, 0), (1, 0, 0)]])


def test_animated_visibility_is_reported_and_taken_on_the_first_frame(tmp_path):
    keys = 'token visibility.timeSamples = {0: "invisible", 1: "inherited", 9: "invisible"}'
    with pytest.warns(VitriolWarning, match="visibility of /a is animated.*frame 1"):
        assert len(fx.Scene.load(stage(tmp_path, prim("Mesh", "a", TRIANGLE, keys)), Take()).parts) == 1


def test_the_camera_is_the_one_named_or_rendered_or_else_the_first_to_see_the_scene(tmp_path):
    lens = "float horizontalAperture = 32\nfloat verticalAperture = 18"
    places = {"behind": "(0, 0, -5)", "aside": "(50, 0, 5)", "front": "(0, 0, 5)", "far": "(0, 0, 9)"}
    prims = [prim("Mesh", "a", TRIANGLE), *(prim("Camera", n, lens, moved("translate", p)) for n, p in places.items())]
    said = []
    assert fx.Scene.load(stage(tmp_path, *prims), Take(say=said.append)).camera.position == (0, 0, 5)
    assert "/front is the first that sees" in said[0]
    file = stage(tmp_path, *prims, prim("RenderSettings", "settings", "rel camera = </far>"))
    assert fx.Scene.load(file, Take()).camera.position == (0, 0, 9)
    assert fx.Scene.load(file, Take(), camera="/aside").camera.position == (50, 0, 5)
    with pytest.raises(VitriolError, match="/front"):
        fx.Scene.load(file, Take(), camera="/frnt")


def test_names_are_the_shortest_that_mean_something_and_unique_ones_stay(tmp_path):
    def piece(name):
        return prim("Xform", name, prim("Scope", "Geom", prim("Mesh", "Render", TRIANGLE)))

    sides = [prim("Xform", side, prim("Xform", "Row", piece("King"))) for side in ("Black", "White")]
    file = stage(tmp_path, prim("Xform", "Set", piece("Board"), piece("Clock"), prim("Mesh", "Cube", TRIANGLE), *sides))
    names = ["Board", "Clock", "Cube", "Black_King", "White_King"]
    assert (
        [asset.name for asset in vt.load_assets(file)] == [p.name for p in fx.Scene.load(file, Take()).parts] == names
    )


def test_a_thumbnail_beside_a_set_is_not_taken_for_its_texture(tmp_path):
    from PIL import Image

    Image.new("RGB", (2, 2)).save(tmp_path / "set.png")
    uv = 'texCoord2f[] primvars:st = [(0, 0), (1, 0), (0, 1)] (interpolation = "vertex")'
    scene = fx.Scene.load(stage(tmp_path, *(prim("Mesh", name, TRIANGLE, uv) for name in "ab")), Take())
    assert [part.assets[0].material for part in scene.parts] == [None, None]


def test_a_syntax_error_names_the_files_own_line(tmp_path):
    (tmp_path / "set.usda").write_text('#usda 1.0\ndef "a" {\nint b = \n}\n')
    with pytest.raises(VitriolError, match=r"\(line 3\)"):
        fx.Scene.load(tmp_path / "set.usda", Take())
