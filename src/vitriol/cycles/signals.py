"""A material's signals as shader nodes, so that their patterns are as fine as a pixel.

Noise and cells are Blender's own, at the same size and strength: their blotches lie elsewhere than the preview's.
"""

import functools
import itertools
import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from vitriol.core.tracks import Track
from vitriol.cycles.nodes import Operand, ShaderGraph, Socket, constant
from vitriol.formats.usd_out.names import primvar_name
from vitriol.formats.usd_out.signals import baked_signals
from vitriol.shading.blackbody import Kelvin
from vitriol.shading.looks.cells import Cells
from vitriol.shading.looks.crust import Crust, Wrinkles
from vitriol.shading.looks.crust_state import STAGGER
from vitriol.shading.looks.lava import _Component
from vitriol.shading.looks.marks import MaskedMix, Nearby, Rest
from vitriol.shading.looks.patterns import CylinderMask, Glow, Noise
from vitriol.shading.looks.pour import Facing
from vitriol.shading.signals import Attribute, Mix, Ramp, Signal, _Combined

RESERVED = "color density flame heat temperature velocity N Ng uv generated tangent particle pointiness".split()
"""Cycles keeps these names for data of its own, and reads a mesh's as 0, so each is copied to another."""
_NOISE_GAIN = 1.42  # Gives Blender's Perlin noise the deviation of ours.


def own_name(primvar: str) -> str:
    """Return the name of a primvar's copy."""
    return f"vitriol_{primvar}"


class Untranslatable(Exception):
    """A signal has no nodes, or reads what the stage lacks."""


class SignalTranslator:
    """Makes the nodes of one material's signals.

    primvars: how many numbers each of the prim's has.
    times: the seconds on each frame, by its number.
    unit: the metres in one of Blender's.
    is_users: the prim is one of the user's, in their axes. Each primvar is then read from its copy, `own_name`.
    """

    def __init__(
        self, graph: ShaderGraph, material: Any, primvars: Mapping[str, int], times: Mapping[int, float],
        unit: float = 1.0, is_users: bool = False,
    ) -> None:  # fmt: skip
        self.graph, self._primvars, self._times, self._unit, self._is_users = graph, primvars, times, unit, is_users
        self._inputs = {id(signal): name for name, signal in baked_signals(material)}
        self._known: dict[int, tuple[Signal, Operand]] = {}

    def __call__(self, value: Any) -> Operand:
        if isinstance(value, str):
            return self.attribute(value)
        if isinstance(value, Track):
            rows = np.array([np.ravel(value.at(time)) for time in self._times.values()])
            parts = [self.graph.keyed(dict(zip(self._times, column, strict=True))) for column in rows.T]
            return parts[0] if len(parts) == 1 else self.graph.vector(*parts)
        if not isinstance(value, Signal):
            return constant(value)
        if id(value) not in self._known:
            self._known[id(value)] = value, _translate(value, self, self.graph)
        return self._known[id(value)][1]

    def has(self, name: str) -> bool:
        return name in ("world", "normal") or primvar_name(name) in self._primvars

    def attribute(self, name: str) -> Operand:
        graph = self.graph
        if name == "world":
            return graph.position(self._unit)
        if name == "normal":
            return graph.y_up(graph.geometry("Normal")) if self._is_users else graph.add("TexCoord", None, "Normal", 3)
        if not self.has(name):
            raise Untranslatable(f"the attribute '{name}'")
        label = own_name(name) if self._is_users or name in RESERVED else primvar_name(name)
        return graph.attribute(label, self._primvars[primvar_name(name)])

    def optional(self, name: str, missing: Operand) -> Operand:
        return self.attribute(name) if self.has(name) else missing

    def baked(self, signal: Signal) -> Operand:
        """Return the primvar that was baked for a signal that needs the whole mesh."""
        if (name := self._inputs[id(signal)]) not in self._primvars:
            raise Untranslatable(f"the primvar {name}")
        return self.attribute(name)


def glow(graph: ShaderGraph, kelvin: Operand, contrast: float) -> Socket:
    """Return the emission law of `shading/blackbody.py`."""
    held = graph.math("MAXIMUM", kelvin, Kelvin.DARK) & Kelvin.HOTTEST
    hue = graph.add("Blackbody", {0: held}, width=3)
    onset = graph.map_range(held, Kelvin.DARK, Kelvin.DARK + Kelvin.FADE, smooth=True)
    return hue * (onset * (held / Kelvin.REFERENCE) ** contrast)


def ramp(graph: ShaderGraph, by: Operand, keys: Mapping[float, Any], ease: str = "linear") -> Operand:
    stops = sorted(keys)
    total: Operand = constant(keys[stops[0]])
    for low, high in itertools.pairwise(stops):
        if ease == "step":
            share = 1.0 - graph.math("LESS_THAN", by, high)
        else:
            share = graph.map_range(by, low, high, ease == "smooth")
        total = graph.math("MULTIPLY_ADD", share, constant(np.subtract(keys[high], keys[low])), total)
    return total


def _scaled(graph: ShaderGraph, place: Operand, size: float, seed: int) -> Socket:
    shift = constant((np.array([0.8191725, 0.6710436, 0.5497005]) * (seed + 1)) % 1 * 97)
    return graph.math("MULTIPLY_ADD", place, 1 / size, shift)


def _perlin(graph: ShaderGraph, place: Socket, octaves: int = 1, detail: float = 0.5) -> Socket:
    inputs = {"Vector": place, "Scale": 1.0, "Detail": octaves - 1, "Roughness": detail}
    return graph.add("TexNoise", inputs, normalize=False)


def _voronoi_edge(graph: ShaderGraph, place: Socket) -> Socket:
    return graph.add("TexVoronoi", {"Vector": place, "Scale": 1.0}, "Distance", feature="DISTANCE_TO_EDGE")


def _cell_id(graph: ShaderGraph, place: Socket) -> Socket:
    return graph.component(graph.add("TexVoronoi", {"Vector": place, "Scale": 1.0}, "Color", 3), 0)


def _vector_noise(graph: ShaderGraph, place: Socket) -> Socket:
    """Return three noises within about ±1."""
    return graph.add("TexNoise", {"Vector": place, "Scale": 1.0, "Detail": 0.0}, "Color", 3) * 3.0 - 1.5


@functools.singledispatch
def _translate(signal: Signal, nodes: SignalTranslator, graph: ShaderGraph) -> Operand:
    raise Untranslatable(f"the signal {type(signal).__name__}")


@_translate.register
def _(signal: Attribute, nodes: SignalTranslator, graph: ShaderGraph) -> Operand:
    if signal.missing is not None and not nodes.has(signal.name):
        return constant(signal.missing)
    values = nodes.attribute(signal.name)
    return values if signal.axis is None else graph.component(values, signal.axis)


@_translate.register
def _(signal: Ramp, nodes: SignalTranslator, graph: ShaderGraph) -> Operand:
    return ramp(graph, nodes(signal.by), signal.keys, signal.ease)


@_translate.register
def _(signal: Mix, nodes: SignalTranslator, graph: ShaderGraph) -> Operand:
    return graph.mix(nodes(signal.under), nodes(signal.over), graph.clamp(nodes(signal.by)))


@_translate.register
def _(signal: _Combined, nodes: SignalTranslator, graph: ShaderGraph) -> Operand:
    return graph.math(signal.operation.upper(), nodes(signal.first), nodes(signal.second))


@_translate.register
def _(signal: MaskedMix, nodes: SignalTranslator, graph: ShaderGraph) -> Operand:
    return graph.mix(nodes(signal.under), nodes(signal.over), graph.math("GREATER_THAN", nodes(signal.mask), 0.0))


@_translate.register
def _(signal: _Component, nodes: SignalTranslator, graph: ShaderGraph) -> Operand:
    return graph.component(nodes(signal.whole), signal.axis) ** signal.power


@_translate.register
def _(signal: Rest, nodes: SignalTranslator, graph: ShaderGraph) -> Operand:
    place = nodes.attribute("rest") if nodes.has("rest") else graph.add("TexCoord", None, "Object", 3)
    return graph.math("DIVIDE", place, constant(signal.longer))


@_translate.register
def _(signal: Nearby, nodes: SignalTranslator, graph: ShaderGraph) -> Operand:
    return nodes.baked(signal)


@_translate.register
def _(signal: Glow, nodes: SignalTranslator, graph: ShaderGraph) -> Operand:
    return glow(graph, nodes(signal.temperature), signal.contrast) * nodes(signal.brightness)


@_translate.register
def _(signal: Noise, nodes: SignalTranslator, graph: ShaderGraph) -> Operand:
    place = _scaled(graph, nodes(signal.space), signal.size, signal.seed)
    total = _perlin(graph, place, signal.octaves, signal.roughness)
    total *= _NOISE_GAIN / math.sqrt(sum(signal.roughness ** (2 * octave) for octave in range(signal.octaves)))
    return total * graph.math("INVERSE_SQRT", graph.math("MULTIPLY_ADD", total, total, 1.0))


@_translate.register
def _(signal: Cells, nodes: SignalTranslator, graph: ShaderGraph) -> Operand:
    place = _scaled(graph, nodes(signal.space), signal.size, signal.seed)
    return _voronoi_edge(graph, place) * signal.size if signal.gives == "border" else _cell_id(graph, place)


@_translate.register
def _(signal: CylinderMask, nodes: SignalTranslator, graph: ShaderGraph) -> Operand:
    scales = signal.scale_x, signal.scale_x if signal.scale_z is None else signal.scale_z
    wide, deep = (graph.math("MAXIMUM", nodes(scale), 1e-9) for scale in scales)
    soft, ragged, radii = nodes(signal.soft), nodes(signal.ragged), graph.vector(wide, 1.0, deep)
    flat = graph.math("SUBTRACT", nodes.attribute("world"), nodes(signal.center)) * (1.0, 0.0, 1.0) / radii
    reach = graph.math("LENGTH", flat)
    inside = (1.0 - reach) * reach / graph.math("LENGTH", flat / radii)
    young = (2.0 * (wide & deep) / (graph.math("MULTIPLY_ADD", ragged, 4.0, soft) + 1e-12)) & 1.0
    inside += 2.0 * young * ragged * nodes(Noise(signal.grain, "world", 4))
    mask = graph.map_range(inside / (young * soft + 1e-9), -0.5, 0.5, smooth=True)
    return mask * graph.map_range(wide & deep, 1e-9, 1e-8)


@_translate.register
def _(signal: Facing, nodes: SignalTranslator, graph: ShaderGraph) -> Operand:
    return graph.math("ABSOLUTE", graph.math("DOT_PRODUCT", graph.geometry("Normal"), graph.geometry("Incoming")))


def _rest_keys(
    nodes: SignalTranslator, graph: ShaderGraph, size: float, seed: int
) -> list[tuple[Socket, Socket, Socket]]:
    """Return for the last key and the next the place in plates, its weight, and its distance from a seam of rafts.

    It is as `_rafts` and `_place` in `shading.looks.crust`, but for their leaning away from a distorted key.
    """
    rafts, keys = [], []
    for rest, travel in (("rest", "travel"), ("rest_next", "travel_next")):
        place = _scaled(graph, nodes.optional(rest, nodes.attribute("rest")), size, seed)
        stagger = graph.math("MULTIPLY", nodes.optional(travel, (0.0, 0.0, 0.0)), STAGGER / size)
        rafts.append(_NOISE_GAIN * _perlin(graph, place * 0.28, 2, 0.3))
        slipped = graph.map_range(graph.math("LENGTH", stagger), 0, 0.1, smooth=True)
        seam = 1.6 * graph.math("ABSOLUTE", rafts[-1]) + (1.0 - slipped)
        keys.append((place + graph.math("SIGN", rafts[-1]) * stagger, seam))
    gone = 0.5 - graph.math("SINE", graph.math("ARCSINE", 1.0 - 2.0 * graph.clamp(nodes.optional("handover", 0.0))) / 3)
    turn = 0.02 + 0.96 * graph.map_range(rafts[0] + rafts[1], -1.19, 1.19, smooth=True)
    share = graph.map_range((gone - turn) / (2.0 * (turn & 1.0 - turn) & 0.25), -0.5, 0.5, smooth=True)
    return [(place, weight, seam) for (place, seam), weight in zip(keys, (1.0 - share, share), strict=True)]


@_translate.register
def _(signal: Crust, nodes: SignalTranslator, graph: ShaderGraph) -> Operand:
    """As `shading.looks.crust._crust`, without its filtering, its small plates and its breathing."""
    worked, pulled, sunk = (graph.component(nodes.baked(signal), axis) for axis in range(3))
    warmth, fresh = graph.clamp(nodes(signal.warmth)), nodes(signal.fresh)
    flowing = graph.map_range(graph.math("LENGTH", nodes.optional("velocity", (0.0, 0.0, 0.0))), 0, signal.size, True)
    bare = graph.map_range(warmth, 0, 0.5, smooth=True) * worked | fresh
    openness = warmth * (0.45 + 0.4 * warmth + 0.5 * (pulled & 0.8)) + 0.4 * bare
    light: Operand = 0.0
    tone, mottle, skin = light, light, light
    for place, weight, seam in _rest_keys(nodes, graph, signal.size, signal.seed):
        broad, fine = _vector_noise(graph, place * 0.7), _vector_noise(graph, place * 4.3)
        warped = (place + 0.4 * broad + 0.07 * fine) * 0.8
        distance = 1.25 * _voronoi_edge(graph, warped) & seam
        excess = (1.15 * graph.clamp(0.5 + 0.6 * graph.component(broad, 0)) + 0.72 * openness - 0.74) | 0.0
        scale = weight * nodes(signal.cracks) * (1.0 + 0.7 * graph.component(fine, 0))
        half = scale * excess * (0.04 + 0.065 * excess) | 0.0
        depths = graph.math("LESS_THAN", distance, half) * (1.0 - 0.75 * (distance / half) ** 2.0)
        lip = 0.016 + 0.6 * half
        lips = 0.14 * half / lip * graph.math("EXPONENT", 0.0 - distance / lip)
        light = depths * (0.3 + 0.7 * graph.map_range(half, 0, 0.05, smooth=True)) + lips | light
        tone, mottle = (
            weight * _cell_id(graph, warped) + tone,
            weight * (0.5 + 0.5 * graph.component(fine, 1)) + mottle,
        )
        rim = (0.15 - (distance & 0.4)) * nodes(signal.cracks)
        skin = weight * (0.3 * graph.component(broad, 1) + 0.2 * graph.component(fine, 2) + 0.6 * rim) + skin
    assert isinstance(skin, Socket)
    level = graph.map_range(graph.component(nodes.attribute("normal"), 1), 0.67, 0.97, smooth=True)
    skin += graph.math("POWER", fresh, 2.0) * (0.05 - 0.6 * skin * (1.0 - level))
    thin = bare | 0.22 * graph.map_range(warmth, 0.6, 0.95, smooth=True)
    thin = graph.clamp(thin + (skin + 0.4 * sunk - 0.05) * 2.6 * thin * (1.0 - thin))
    hidden = 1.0 - graph.clamp(light) * (1.0 - 0.8 * bare * bare)
    hidden *= 1.0 - thin**4.0 * ((0.55 + 1.2 * skin | 0.12) & 1.0)
    hidden *= 1.0 - sunk**3.0 * (0.15 + 0.85 * warmth) * (1.0 - graph.clamp(nodes(signal.cracks)) * flowing)
    return graph.vector(graph.clamp(1.0 - hidden), tone, mottle)


@_translate.register
def _(signal: Wrinkles, nodes: SignalTranslator, graph: ShaderGraph) -> Operand:
    last, following = (
        weight * _perlin(graph, at * 4.0, 3) for at, weight, _ in _rest_keys(nodes, graph, signal.size, signal.seed)
    )
    return (last + following) * (0.03 * signal.size)
