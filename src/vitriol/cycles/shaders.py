"""Each kind of material, and the sky, as a graph of Cycles's nodes."""

import math
import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from vitriol.core.errors import VitriolWarning
from vitriol.core.mesh import INTERFACE, THICKNESS
from vitriol.cycles.holdouts import holds, with_holdout
from vitriol.cycles.maps import map_value
from vitriol.cycles.nodes import Operand, ShaderGraph, Socket, constant, width_of
from vitriol.cycles.signals import SignalTranslator, Untranslatable, glow, ramp
from vitriol.formats.usd_out.names import TINT, primvar_name
from vitriol.formats.usd_out.primvars import DRIVEN
from vitriol.shading.blackbody import Kelvin
from vitriol.shading.lights import Sky
from vitriol.shading.materials import CUT_SHADE, WIDTHS, BaseMaterial, LiquidMaterial, Material, VolumeMaterial
from vitriol.shading.overpaint import PAINT
from vitriol.shading.point_material import WATER_IOR, PointMaterial
from vitriol.shading.signals import varies
from vitriol.shading.wet_material import DRY, SOAKED, WetMaterial

Times = Mapping[int, float]  # The seconds on each frame, by its number.
Outputs = dict[str, Socket]  # The inputs of a material's output node.
FIRELIGHT = 8.0
"""The luminance of the triangles that cast volumes' light. Cycles can weigh a mesh light only by a constant."""
_PACKED_GAIN, _LOOSE_POWER = 1.4, 2.3  # Fitted, so that a heap and a stream match a matt solid of their colour.


@dataclass(frozen=True)
class DeliveredPrim:
    """What the stage holds of one element.

    kind: "Mesh", "Points" or "Volume".
    primvars: how many numbers each of its primvars or grids has.
    textures: the file of each of its maps, from the stage's folder.
    fade: for a floor that fades into the sky: the camera's target, its distance, and how many of those it reaches.
    intact: for a damaged part of a set that is held out: the last two arguments of `with_holdout`.
    unit, is_users: as for `SignalTranslator`.
    """

    name: str
    kind: str
    primvars: Mapping[str, int] = field(default_factory=dict)
    textures: Mapping[str, str] = field(default_factory=dict)
    fade: tuple[tuple[float, ...], float, float] | None = None
    intact: tuple[float, tuple[str, ...]] | None = None
    unit: float = 1.0
    is_users: bool = False


def shader_of(material: BaseMaterial, prim: DeliveredPrim, times: Times) -> list[dict[str, Any]]:
    """Return a material's nodes."""
    graph = ShaderGraph()
    if prim.kind == "Points":
        material = material.stand_in("particles")
    outputs = TRANSLATORS[material.kind](graph, material, prim, times)
    if prim.intact is not None:
        outputs["Surface"] = with_holdout(outputs["Surface"], *prim.intact)
    graph.add("OutputMaterial", outputs)
    return graph.nodes


def sky_shader(sky: Sky, image: str | None) -> list[dict[str, Any]]:
    """Return the world's nodes. `image` is the dome's, as a path from the stage's folder."""
    graph = ShaderGraph()
    direction = graph.add("TexCoord", None, "Generated", 3)
    height = graph.map_range(graph.component(direction, 2), smooth=True)
    radiance = graph.mix(constant(sky.horizon), constant(sky.zenith), height)
    if image is not None:
        # Blender has an image's middle toward +X, and USD toward its own +Z, which is Blender's -Y.
        turn = {"Vector": direction, "Angle": math.radians(90 - sky.rotate)}
        turned = graph.add("VectorRotate", turn, width=3, rotation_type="Z_AXIS")
        pictured = graph.add("TexEnvironment", {"Vector": turned}, width=3, image={"file": image}) * sky.intensity
        radiance = pictured if sky.show_image else graph.mix(pictured, radiance, graph.ray("Camera"))
    graph.add("OutputWorld", {"Surface": graph.shader("Background", {"Color": radiance})})
    return graph.nodes


def _is_looked_at(graph: ShaderGraph) -> Socket:
    """Return 1 for the camera's rays, even in a mirror or through water, and 0 for those that gather light."""
    return graph.ray("Camera") | graph.ray("Singular")


def emission_gain(graph: ShaderGraph, light: float) -> Operand:
    """Return the gain on emission: 1 where it is looked at, and else `light`."""
    return 1.0 if light == 1 else graph.mix(light, 1.0, _is_looked_at(graph))


def _per_point(graph: ShaderGraph, material: BaseMaterial, part: str) -> Operand:
    value = getattr(material, part)
    is_driven = varies(value) or part in material.driven
    return graph.attribute(DRIVEN[part][1], WIDTHS[part]) if is_driven else constant(value)


def _surface(graph: ShaderGraph, material: Material, prim: DeliveredPrim, times: Times) -> Outputs:
    nodes = SignalTranslator(graph, material, prim.primvars, times, prim.unit, prim.is_users)
    maps = {part: map_value(graph, material.maps[part], file, material.wrap) for part, file in prim.textures.items()}

    def setting(part: str) -> Operand:
        try:
            value = nodes(getattr(material, part)) if prim.kind == "Mesh" else _per_point(graph, material, part)
        except Untranslatable as lack:
            remedy = "Its values at the points stand in" if part in WIDTHS else "It is left out"
            warnings.warn(f"The {part} of '{prim.name}' needs {lack}, which Cycles lacks. {remedy}.", VitriolWarning, 2)
            if part != "color" or part not in maps:  # Other primvars have their maps in them already.
                return _per_point(graph, material, part) if part in WIDTHS else 0.0
            value = graph.attribute(TINT, 3)
        if part not in maps:
            return value
        return maps[part] * value if part == "color" else graph.clamp(graph.component(maps[part], 0) * value)

    color, roughness, metallic, emission = map(setting, ("color", "roughness", "metallic", "emission"))
    covered: Operand = 0.0
    if material.overpaint is not None and prim.kind == "Mesh":
        try:
            amount, *paint = map(nodes, vars(material.overpaint).values())
        except Untranslatable as lack:
            remedy = "Its values at the points stand in"
            warnings.warn(
                f"The overpaint of '{prim.name}' needs {lack}, which Cycles lacks. {remedy}.", VitriolWarning, 2
            )
            amount, paint = 1.0, [_per_point(graph, material, part) for part in PAINT]
        covered = graph.clamp(amount)
        under = color, roughness, metallic
        color, roughness, metallic = (graph.mix(*pair, covered) for pair in zip(under, paint, strict=True))
    cut: Operand = 0.0
    if material.etched and prim.kind == "Mesh" and nodes.has("cut"):
        cut = graph.clamp(nodes.attribute("cut"))
        bare = graph.math("MULTIPLY", color, CUT_SHADE) if material.cut_color is None else constant(material.cut_color)
        color, roughness = graph.mix(color, bare, cut), graph.mix(roughness, 0.75, cut)
        metallic = (1.0 - 0.7 * cut) * metallic
    inputs = {"Base Color": color, "Roughness": roughness, "Metallic": metallic}
    if isinstance(emission, Socket) or np.any(emission):
        inputs |= {"Emission Color": emission, "Emission Strength": emission_gain(graph, material.light)}
    outputs, normal = {}, {}
    if "normal" in maps:
        strength = graph.math("SUBTRACT", 1.0, cut)
        if material.overpaint is not None:
            strength = graph.mix(strength, 0.0, covered)
        normal["Normal"] = graph.add("NormalMap", {"Color": maps["normal"] * 0.5 + 0.5, "Strength": strength}, width=3)
    if material.bump is not None and prim.kind == "Mesh":
        normal["Normal"] = graph.add("Bump", {"Height": setting("bump"), "Distance": 1 / prim.unit, **normal}, width=3)
    if material.displacement is not None and prim.kind == "Mesh":
        moved = setting("displacement")
        kind, name = ("Displacement", "Height") if width_of(moved) == 1 else ("VectorDisplacement", "Vector")
        outputs["Displacement"] = graph.add(kind, {name: moved, "Midlevel": 0.0, "Scale": 1.0}, width=3, space="OBJECT")
    surface = graph.shader("BsdfPrincipled", inputs | normal)
    return outputs | {"Surface": surface if prim.fade is None else _faded(graph, surface, prim.unit, *prim.fade)}


def _faded(
    graph: ShaderGraph, surface: Socket, unit: float, target: tuple[float, ...], metres: float, reach: float
) -> Socket:
    """Blend a floor into the sky, as the preview does, so that it has no edge."""
    away = graph.math("LENGTH", (graph.position(unit) - target) * (1.0, 0.0, 1.0)) / metres
    near = 1.0 - graph.map_range(away / (away + 1.0), 0.15, reach / (reach + 1), smooth=True)
    fades = graph.ray("Camera") - holds(graph, "floor")
    # A ray that passes through is still the camera's, so it finds the backdrop.
    return graph.mix(surface, graph.shader("BsdfTransparent", {}), (1.0 - near * near) * fades)


def _medium(graph: ShaderGraph, absorbed: Operand, scattered: Operand, emitted: Operand) -> Socket:
    names = (f"{name} Coefficients" for name in ("Absorption", "Scatter", "Emission"))
    return graph.shader("VolumeCoefficients", dict(zip(names, (absorbed, scattered, emitted), strict=True)))


def _liquid(graph: ShaderGraph, material: LiquidMaterial, prim: DeliveredPrim, times: Times) -> Outputs:
    # A path tracer cannot find a sun through refraction, so light passes straight on and is only tinted.
    straight = graph.ray("Shadow") | graph.ray("Diffuse")
    if INTERFACE in prim.primvars:
        straight |= graph.math("GREATER_THAN", graph.math("ABSOLUTE", graph.attribute(INTERFACE)), 0.0)
    if material.is_tinted:
        return {"Surface": _tinted_liquid(graph, material, prim, straight)}
    glass = graph.shader("BsdfGlass", {"Roughness": 0.0, "IOR": material.ior})
    surface = graph.mix(glass, graph.shader("BsdfTransparent", {}), straight)
    color, depth, glow = np.array(material.color, float), float(material.depth), np.array(material.emission, float)
    absorbed = -np.log(np.clip(color, 1e-6, 1)) / depth
    # A channel that is hardly absorbed would glow without limit. This matches the preview at twice `depth`.
    held = np.maximum(2 * absorbed * depth, 1e-6)
    emitted = glow * (1 - math.exp(-2)) * held / -np.expm1(-held) / (2 * depth)
    return {
        "Surface": surface,
        "Volume": _medium(graph, constant(absorbed * prim.unit), 0.0, constant(emitted * prim.unit)),
    }


def _tinted_liquid(graph: ShaderGraph, material: LiquidMaterial, prim: DeliveredPrim, straight: Socket) -> Socket:
    """A volume cannot read its mesh's attributes, so the face where a ray enters stands for the liquid behind it."""
    depth = graph.attribute(primvar_name(material.depth)) if isinstance(material.depth, str) else material.depth
    depths = graph.attribute(THICKNESS) / depth if THICKNESS in prim.primvars else 1.0
    entering = 1.0 - graph.geometry("Backfacing", 1)
    if INTERFACE in prim.primvars:  # A ray that comes from a liquid that it mixes with has been tinted already.
        entering *= 1.0 - graph.math("LESS_THAN", graph.attribute(INTERFACE), 0.0)
    depths = entering * depths
    color = graph.math("MAXIMUM", _per_point(graph, material, "color"), (1e-6,) * 3) & 1.0
    tint = graph.vector(*(graph.component(color, axis) ** depths for axis in range(3)))
    bent = graph.shader("BsdfRefraction", {"Color": tint, "Roughness": 0.0, "IOR": material.ior})
    mirror = graph.shader("BsdfAnisotropic", {"Color": 1.0, "Roughness": 0.0})
    glass = graph.mix(bent, mirror, graph.add("Fresnel", {"IOR": material.ior}))
    surface = graph.mix(glass, graph.shader("BsdfTransparent", {"Color": tint}), straight)
    met = (1.0 - graph.math("POWER", 1 / math.e, depths)) * emission_gain(graph, 0.0)
    glow = graph.shader("Emission", {"Color": _per_point(graph, material, "emission"), "Strength": met})
    return graph.shader("AddShader", {0: surface, 1: glow})


def glows_of(material: VolumeMaterial, prim: DeliveredPrim) -> dict[str, dict[str, Any]]:
    """Return the grids of emission that Blender bakes, by name. Each is a "grid" times the last of some "nodes"."""
    graphs: dict[str, ShaderGraph] = {}

    def sampled(graph: ShaderGraph, name: str) -> Socket:
        return graph.add("Math", {1: 0.0}, operation="ADD", label=name)

    if "flame" in prim.primvars and material.flame:
        graph = graphs["flame"] = ShaderGraph()
        kelvin = sampled(graph, "temperature") if "temperature" in prim.primvars else float(Kelvin.REFERENCE)
        hot = glow(graph, graph.math("MULTIPLY", kelvin, material.temperature_scale), material.contrast)
        graph.math("MULTIPLY", hot, material.flame)
    if "fuel" in prim.primvars and any(material.emission):
        graphs["fuel"] = ShaderGraph()
        graphs["fuel"].vector(*map(float, material.emission))
    if "density" in prim.primvars and (shine := material.incandescence) is not None:
        graph = graphs["density"] = ShaderGraph()
        graph.math("MULTIPLY", ramp(graph, sampled(graph, str(shine.by)), shine.keys, shine.ease), material.density)
    return {f"vitriol_{grid}_glow": {"grid": grid, "nodes": graph.nodes} for grid, graph in graphs.items()}


def firelight_shader() -> list[dict[str, Any]]:
    """Return the nodes of the triangles that cast volumes' light. Where it is looked at, a volume shows itself."""
    graph = ShaderGraph()
    hue = graph.attribute("hue", 3) * (1.0 - _is_looked_at(graph))
    light = graph.shader("Emission", {"Color": hue, "Strength": FIRELIGHT})
    surface = graph.shader("AddShader", {0: graph.shader("BsdfTransparent", {}), 1: light})
    graph.add("OutputMaterial", {"Surface": surface})
    return graph.nodes


def _volume(graph: ShaderGraph, material: VolumeMaterial, prim: DeliveredPrim, times: Times) -> Outputs:
    extinction = (graph.attribute("density") | 0.0) * material.density if "density" in prim.primvars else 0.0
    glows = [graph.attribute(name, 3) for name in glows_of(material, prim)]
    shows = 1.0 - holds(graph, "effect")  # Held out, it only hides what is behind it.
    scattered = graph.math("MULTIPLY", shows * extinction, constant(material.color))
    medium = _medium(graph, graph.math("SUBTRACT", extinction, scattered), scattered, 0.0)
    if glows:  # Cycles skips a branch of a mix whose share is 0, so shadow rays do not read these grids.
        light = graph.shader("Emission", {"Color": sum(glows[1:], glows[0]), "Strength": 1.0})
        seen = graph.shader("MixShader", {0: _is_looked_at(graph) * shows, 2: light})
        medium = graph.shader("AddShader", {0: medium, 1: seen})
    return {"Volume": medium}


def _grain_albedo(graph: ShaderGraph, color: Operand) -> Socket:
    """Return the albedo at which a mass of grains has a colour.

    Light meets several grains before it leaves, and more among loose ones, so each is paler than they are together.
    """
    loose = 1.0 - graph.math("SUBTRACT", (1.0, 1.0, 1.0), color) ** _LOOSE_POWER
    return graph.mix(graph.math("MULTIPLY", color, _PACKED_GAIN) & 1.0, loose, graph.attribute("airborne"))


def _points(graph: ShaderGraph, material: PointMaterial, prim: DeliveredPrim, times: Times) -> Outputs:
    """Each point is a small ball, for which baked values are exact."""
    color, emission = (_per_point(graph, material, part) for part in ("color", "emission"))
    albedo = _grain_albedo(graph, color) if "airborne" in prim.primvars else color
    clear, body = graph.shader("BsdfTransparent", {}), graph.shader("BsdfDiffuse", {"Color": albedo})
    if material.wetness:
        drop = graph.shader("BsdfGlass", {"Color": graph.mix(1.0, color, 0.1), "Roughness": 0.15, "IOR": WATER_IOR})
        drop = graph.mix(drop, graph.shader("BsdfDiffuse", {"Color": graph.mix(1.0, color, 0.3)}), 0.4 * material.spray)
        drop = graph.mix(drop, clear, 0.85 * graph.ray("Shadow"))
        body = graph.mix(body, drop, material.wetness)
    surface = graph.mix(clear, body, material.opacity)
    if isinstance(emission, Socket) or np.any(emission):
        strength = (1.0 - graph.geometry("Backfacing", 1)) * emission_gain(graph, material.light)
        emitter = graph.shader("Emission", {"Color": emission, "Strength": strength})
        surface = graph.shader("AddShader", {0: surface, 1: emitter})
    return {"Surface": surface}


def _film(graph: ShaderGraph, material: WetMaterial, prim: DeliveredPrim, times: Times) -> Outputs:
    """Light crosses it on the way in and on the way out, and is tinted half as much each time."""
    wet = graph.map_range(graph.attribute("wet"), DRY, SOAKED, smooth=True)
    clear = graph.shader("BsdfTransparent", {"Color": graph.mix(1.0, constant(np.sqrt(material.color)), wet)})
    gloss = graph.shader("BsdfAnisotropic", {"Color": 1.0, "Roughness": material.roughness})
    seen = wet * (1.0 - graph.geometry("Backfacing", 1))
    return {"Surface": graph.mix(clear, gloss, seen * graph.add("Fresnel", {"IOR": WATER_IOR}))}


TRANSLATORS: dict[str, Callable[..., Outputs]] = {
    "surface": _surface,
    "points": _points,
    "liquid": _liquid,
    "film": _film,
    "volume": _volume,
}
"""What makes a material's nodes, by its kind."""
