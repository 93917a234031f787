"""The marks of an effect as a node group, which lays them over any shader of the user's."""

from typing import Any

from vitriol.cycles.nodes import Operand, ShaderGraph, Socket
from vitriol.cycles.shaders import DeliveredPrim, Times, emission_gain
from vitriol.cycles.signals import SignalTranslator
from vitriol.formats.usd_out.scene.marks import UNMARKED_VALUES
from vitriol.shading.looks.marks import MaskedMix
from vitriol.shading.materials import Material

_LUMINANCE = 0.2126, 0.7152, 0.0722
_BLACK = 1e-3


class _Unmarked(SignalTranslator):
    """Makes the nodes of a material as it is where nothing has happened."""

    def __call__(self, value: Any) -> Operand:
        return self(value.under) if isinstance(value, MaskedMix) else super().__call__(value)

    def attribute(self, name: str) -> Operand:
        return UNMARKED_VALUES[name] if name in UNMARKED_VALUES else super().attribute(name)


def marks_group(material: Material, prim: DeliveredPrim, times: Times) -> list[dict[str, Any]]:
    """Return nodes that change a shader's inputs as marks change `material`, which was made from that shader.

    Those labelled "in NAME" and "out NAME" are the group's sockets. The output "Left" is how much of the user's surface
    still shows, and "Height" a bump in Blender's units. With no marks, each input comes out as it went in.
    """
    graph = ShaderGraph()
    settings = graph, material, prim.primvars, times, prim.unit, True
    marked, clean = SignalTranslator(*settings), _Unmarked(*settings)

    def given(name: str, zero: Operand) -> Socket:
        width = 1 if zero == 0.0 else 3
        return graph.add("Math" if width == 1 else "VectorMath", {1: zero}, 0, width, label=f"in {name}")

    def colour(value: Operand) -> Socket:
        return graph.math("ADD", value, (_BLACK,) * 3)

    # What darkens multiplies the user's colour, and what lightens adds to it. A channel that the material lacks may
    # not be lacking in the shader, so it goes as the luminance does.
    now, before = colour(marked(material.color)), colour(clean(material.color))
    left = graph.math("DOT_PRODUCT", now, _LUMINANCE) / graph.math("DOT_PRODUCT", before, _LUMINANCE) & 1.0
    gain = now / before & 1.5 * left & 1.0
    outputs = {"Color": given("Color", (0.0,) * 3) * gain + (now - before * gain)}
    for name, value in (("Roughness", material.roughness), ("Metallic", material.metallic)):
        change = graph.math("ABSOLUTE", graph.math("SUBTRACT", marked(value), clean(value)))
        outputs[name] = graph.mix(marked(value), given(name, 0.0), 1.0 - graph.map_range(change, 0.0, 0.1) & left)
    if material.overpaint is not None:
        amount, *paints = map(marked, vars(material.overpaint).values())
        covered = graph.clamp(amount)
        outputs = {name: graph.mix(outputs[name], paint, covered) for name, paint in zip(outputs, paints, strict=True)}
        left *= 1.0 - covered
    glow = graph.math("SUBTRACT", colour(marked(material.emission)), colour(clean(material.emission)) * left) | 0.0
    outputs |= {"Left": left, "Emission": (glow - _BLACK * (1.0 - left) | 0.0) * emission_gain(graph, material.light)}
    bumps = (0.0, 0.0) if material.bump is None else (marked(material.bump), clean(material.bump))
    outputs["Height"] = graph.math("SUBTRACT", *bumps) / prim.unit
    for name, socket in outputs.items():
        kind, zero = ("Math", 0.0) if socket.width == 1 else ("VectorMath", (0.0,) * 3)
        graph.add(kind, {0: socket, 1: zero}, label=f"out {name}")
    return graph.nodes
