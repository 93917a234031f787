"""Shader graphs, worked out by a small interpreter of Blender's nodes, and the primvars that feed them."""

from dataclasses import dataclass
from types import SimpleNamespace

import numpy as np
import pytest
from pxr import Usd, UsdShade
from toy_shots import bake, quad

import vitriol as vt
from vitriol.cycles.marks import marks_group
from vitriol.cycles.nodes import ShaderGraph
from vitriol.cycles.shaders import DeliveredPrim, shader_of
from vitriol.cycles.signals import SignalTranslator
from vitriol.cycles.stage import DeliveredStage

MATH = {
    "ADD": np.add, "SUBTRACT": np.subtract, "MULTIPLY": np.multiply, "DIVIDE": np.divide, "MINIMUM": np.minimum,
    "MAXIMUM": np.maximum, "LESS_THAN": np.less, "MULTIPLY_ADD": lambda a, b, c: a * b + c,
    "LENGTH": lambda a: np.linalg.norm(a, axis=1, keepdims=True), "INVERSE_SQRT": lambda a: a**-0.5,
    "DOT_PRODUCT": lambda a, b: (a * b).sum(1, keepdims=True), "ABSOLUTE": np.abs,
}  # fmt: skip


def interpreted(socket, mesh, frame, **given):
    values = []

    def read(value):
        if not isinstance(value, dict):
            return np.array(value, float, ndmin=2)
        found = values[value["node"]]
        is_split = socket.graph.nodes[value["node"]]["type"] == "ShaderNodeSeparateXYZ"
        return found[:, value["output"], None] if is_split else found

    for node in socket.graph.nodes:
        inputs, settings = [read(value) for _, value in node["inputs"]], node["settings"]
        match node["type"].removeprefix("ShaderNode"):
            case _ if settings.get("label", "").startswith("in "):
                result = read(given[settings["label"][3:]])
            case _ if "label" in settings:
                result = inputs[0]
            case "Math" | "VectorMath":
                result = MATH[settings["operation"]](*inputs) * 1.0
            case "MapRange":
                result = np.clip((inputs[0] - inputs[1]) / (inputs[2] - inputs[1]), 0, 1)
                result = result**2 * (3 - 2 * result) if settings["interpolation_type"] == "SMOOTHSTEP" else result
            case "SeparateXYZ" | "CombineXYZ":
                result = np.hstack(np.broadcast_arrays(*inputs))
            case "Attribute":
                result = mesh.attributes[settings["attribute_name"]].reshape(len(mesh.points), -1)
            case "NewGeometry":
                result = mesh.points[:, [0, 2, 1]] * (1, -1, 1)
            case "Value":
                result = read(dict(settings["keys"])[frame])
            case "TexNoise":
                result = read(0.0)
        values.append(result)
    return read({"node": socket.node, "output": socket.output})


@pytest.mark.parametrize(
    "signal",
    [
        vt.Ramp("wet", {0.2: (1, 0, 0), 0.5: (0, 2, 0), 0.9: (0, 0, 3)}, "smooth"),
        vt.Ramp(vt.Attribute("world", axis=2), {-0.5: 1, 0: 4, 0.5: 2}, "step"),
        vt.Mix((1, 2, 3), "rest", 3 * vt.Attribute("wet") - 1) & vt.Attribute("absent", missing=2.5),
        ~vt.Attribute("wet") | vt.Track({0: 0.0, 2: 1.0}),
        vt.CylinderMask((0.1, 0, -0.2), vt.Track({0: 0, 2: 1.4}), 0.4, soft=0.3),
    ],
)
def test_nodes_give_what_their_signal_does(signal):
    random = np.random.default_rng(0)
    attributes = {"wet": random.random(200), "rest": random.random((200, 3))}
    mesh = vt.Mesh(random.uniform(-1, 1, (200, 3)), np.array([[0, 1, 2]]), attributes=attributes)
    socket = SignalTranslator(ShaderGraph(), None, {"wet": 1, "rest": 3}, {11: 0.5, 12: 1.0})(signal)
    assert np.allclose(interpreted(socket, mesh, 12), signal(mesh, 1.0).reshape(200, -1), atol=1e-4)


@pytest.mark.parametrize("exported", [(0.6, 0.3, 0.1), (1.0, 1.0, 1.0), (0.8, 0.0, 0.0)])
@pytest.mark.parametrize("theirs", [(0.6, 0.3, 0.1), (0.05, 0.9, 0.4)])
def test_marks_leave_any_shader_as_it_was_or_char_it_whatever_colour_was_exported(exported, theirs):
    char, soot = vt.Attribute("char"), (0.01, 0.01, 0.01)
    material = vt.Material(vt.Mix(exported, soot, char), roughness=vt.Mix(0.4, 0.9, char), emission=char * (3, 1, 0))
    nodes = marks_group(material, DeliveredPrim("crate", "Mesh", {"char": 1}), {1: 0.0})
    mesh = vt.Mesh(np.eye(3), np.array([[0, 1, 2]]), attributes={"vitriol_char": np.array([0.0, 0.5, 1.0])})

    def output(name):
        number = [node["settings"].get("label") for node in nodes].index(f"out {name}")
        socket = SimpleNamespace(graph=SimpleNamespace(nodes=nodes), node=number, output=0)
        return interpreted(socket, mesh, 1, Color=theirs, Roughness=0.1, Metallic=1.0)

    assert np.allclose(output("Color")[0], theirs) and output("Color")[2].max() < 0.1
    assert np.allclose(output("Roughness")[[0, 2], 0], (0.1, 0.9)) and np.isclose(output("Metallic")[0, 0], 1)
    assert np.allclose(output("Emission"), [(0, 0, 0), (1.5, 0.5, 0), (3, 1, 0)])
    if theirs == exported:
        assert np.allclose(
            output("Color"),
            material.color(vt.Mesh(mesh.points, mesh.faces, None, {"char": np.array([0, 0.5, 1])}), 0),
            atol=2e-3,
        )


def test_a_signal_without_nodes_falls_back_to_its_primvar_with_a_warning():
    @dataclass(frozen=True)
    class Mine(vt.Signal):
        def at(self, sites):
            return np.ones((1, 1))

    with pytest.warns(vt.VitriolWarning, match="roughness of 'rock'"):
        nodes = shader_of(vt.Material(roughness=Mine()), DeliveredPrim("rock", "Mesh"), {1: 0.0})
    assert nodes[0]["settings"] == {"attribute_name": "materialRoughness"}


def test_the_stage_holds_displacement_and_what_shaders_cannot_work_out(tmp_path, recwarn):
    def shot(take):
        burnt = vt.refined(quad(), 0.05)
        burnt.attributes["char"] = (burnt.points[:, 0] < 0.3).astype(np.float32)
        looks = {"raised": vt.Material(displacement=(0.5, 0, 0.25)), "burnt": vt.scorched(vt.Material(), 0.3)}
        return vt.Delivery([], {"raised": quad(), "burnt": burnt}, looks)

    out = bake(shot, tmp_path, frames=1)[0].out
    stage = Usd.Stage.Open(str(out / "shot.usda"))
    shader = UsdShade.Material(stage.GetPrimAtPath("/shot/materials/raised")).ComputeDisplacementSource()[0]
    primvar = shader.GetInput("displacement").GetConnectedSource()[0].GetInput("varname").Get()
    assert np.allclose(stage.GetAttributeAtPath(f"/shot/raised.primvars:{primvar}").Get(), [0.25] * 4)
    x = np.array(stage.GetAttributeAtPath("/shot/burnt.points").Get())[:, 0]
    near = np.array(stage.GetAttributeAtPath("/shot/burnt.primvars:materialInput1").Get())
    assert near[(x > 0.31) & (x < 0.4)].min() > 0 == near[x > 0.8].max()
    recwarn.clear()
    nodes = DeliveredStage(vt.open_run(out)).describe()["shaders"]["burnt"]
    assert {node["settings"].get("attribute_name") for node in nodes} == {None, "char", "materialInput1"}
    assert not recwarn.list


def test_an_overpaint_covers_the_settings_under_it():
    random = np.random.default_rng(0)
    smear, paint = random.random((50, 1)), random.random((50, 3))
    mesh = vt.Mesh(np.zeros((50, 3)), np.array([[0, 1, 2]]), attributes={"smear": smear, "paint": paint})
    look = vt.Material((1, 0, 0), roughness=0.8, overpaint=vt.Overpaint(roughness=0.2, metallic=0.0))
    graph = ShaderGraph()
    nodes = shader_of(look, DeliveredPrim("wax", "Mesh", {"smear": 1, "paint": 3}), {1: 0.0})
    (at,) = (n for n, node in enumerate(nodes) if node["type"] == "ShaderNodeBsdfPrincipled")
    graph.nodes, inputs = nodes[:at], dict(nodes[at]["inputs"])
    color, roughness = (
        interpreted(SimpleNamespace(graph=graph, **inputs[name]), mesh, 1) for name in ("Base Color", "Roughness")
    )
    assert np.allclose(color, (1 - smear) * (1, 0, 0) + smear * paint) and np.allclose(roughness, 0.8 - 0.6 * smear)
