"""Materials as UsdPreviewSurface networks."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from vitriol.formats.usd_modules import Gf, Sdf, UsdShade
from vitriol.formats.usd_out.names import MATERIAL_PRIMVARS, OPACITY
from vitriol.formats.usd_out.primvars import DRIVEN, map_gain
from vitriol.formats.usd_out.signals import DISPLACEMENT
from vitriol.shading.materials import BaseMaterial, ElementKind, LiquidMaterial, Material, VolumeMaterial
from vitriol.shading.point_material import WATER_IOR, PointMaterial
from vitriol.shading.texture import MAPS, Texture
from vitriol.shading.wet_material import WetMaterial


def color_of(values: Any) -> Any:
    return Gf.Vec3f(*map(float, values))


def annotate(schema: Any, **values: Any) -> None:
    """Keep settings that USD has no word for, as `vitriol:` attributes."""
    for name, setting in values.items():
        kind, value = _typed(setting)
        schema.GetPrim().CreateAttribute(f"vitriol:{name}", kind).Set(value)


def element_kind(prim_type: str) -> ElementKind:
    return "volume" if prim_type == "Volume" else "particles" if prim_type == "Points" else "mesh"


def add_material(stage: Any, path: str, material: BaseMaterial, files: Mapping[str, str]) -> Any:
    """Define a material with those of its maps that `files` has, by their part in `MAPS`."""
    result = UsdShade.Material.Define(stage, path)
    TRANSLATORS[material.kind](result, material, files)
    return result


def add_painted_material(stage: Any, path: str, primvars: Mapping[str, str]) -> Any:
    """Define a material that reads each setting in `DRIVEN` from its primvar."""
    result, types = UsdShade.Material.Define(stage, path), Sdf.ValueTypeNames
    surface = _preview_surface(result)
    for part, (label, _) in DRIVEN.items():
        socket = surface.CreateInput(label, types.Color3f if label.endswith("Color") else types.Float)
        socket.ConnectToSource(_primvar(result, primvars[part]))
    return result


def _surface(owner: Any, material: Material, files: Mapping[str, str], **constants: float) -> None:
    types, maps = Sdf.ValueTypeNames, material.maps
    if material.light != 1:
        annotate(owner, light=material.light)
    if material.cut_color is not None:
        annotate(owner, cutColor=material.cut_color)
    surface = _preview_surface(owner, **constants)
    for part, (label, _) in DRIVEN.items():
        socket = surface.CreateInput(label, types.Color3f if label.endswith("Color") else types.Float)
        if part in files:
            socket.ConnectToSource(_map(owner, part, maps[part], files[part], material.wrap, map_gain(material, part)))
        else:
            _drive(owner, socket, material, part)
    if material.displacement is not None:
        surface.CreateInput("displacement", types.Float).ConnectToSource(_primvar(owner, DISPLACEMENT))
        owner.CreateDisplacementOutput().ConnectToSource(surface.CreateOutput("displacement", types.Token))
    if "normal" in files:
        normals = _map(owner, "normal", maps["normal"], files["normal"], material.wrap, 1.0)
        surface.CreateInput("normal", types.Normal3f).ConnectToSource(normals)


def _points(owner: Any, material: PointMaterial, files: Mapping[str, str]) -> None:
    annotate(owner, **{part: getattr(material, part) for part in ("shutter", "opacity", "wetness", "spray", "halo")})
    constants = {}
    if material.opacity:  # USD has no additive surface, and one with no opacity would lose its emission.
        constants["opacity"] = material.opacity * (1 - 0.75 * material.wetness)
    if material.wetness:
        constants["ior"] = WATER_IOR
        annotate(owner, depth=material.depth)
    _surface(owner, material, files, **constants)


def _liquid(owner: Any, material: LiquidMaterial, files: Mapping[str, str]) -> None:
    if not isinstance(material.depth, str):
        annotate(owner, depth=material.depth)
    surface = _preview_surface(owner, roughness=0.03, opacity=0.25, ior=material.ior)
    for part in material.signal_inputs:
        _drive(owner, surface.CreateInput(DRIVEN[part][0], Sdf.ValueTypeNames.Color3f), material, part)


def _film(owner: Any, material: WetMaterial, files: Mapping[str, str]) -> None:
    """A black sheet that is mostly absent, and so needs a higher index to have water's gloss."""
    surface = _preview_surface(owner, diffuseColor=(0, 0, 0), roughness=material.roughness, ior=1.7)
    surface.CreateInput("opacity", Sdf.ValueTypeNames.Float).ConnectToSource(_primvar(owner, OPACITY))
    surface.CreateInput("opacityMode", Sdf.ValueTypeNames.Token).Set("presence")


def _drive(owner: Any, socket: Any, material: BaseMaterial, part: str) -> None:
    """Give a shader's input a material's setting: a constant, or the primvar that holds a signal's values."""
    if part in material.driven:
        socket.ConnectToSource(_primvar(owner, DRIVEN[part][1]))
    else:
        socket.Set(_typed(getattr(material, part))[1])


def _volume(owner: Any, material: VolumeMaterial, files: Mapping[str, str]) -> None:
    """USD has no preview shader for volumes, so this material only carries the settings."""
    settings = dict(vars(material))
    if (ramp := settings.pop("incandescence")) is not None:
        stops, types = sorted(ramp.keys), Sdf.ValueTypeNames
        for name, kind, value in (
            ("grid", types.Token, ramp.by),
            ("ease", types.Token, ramp.ease),
            ("keys", types.FloatArray, [float(stop) for stop in stops]),
            ("colors", types.Color3fArray, [color_of(np.broadcast_to(ramp.keys[stop], 3)) for stop in stops]),
        ):
            owner.GetPrim().CreateAttribute(f"vitriol:incandescence:{name}", kind).Set(value)
    annotate(owner, temperatureScale=settings.pop("temperature_scale"), **settings)


TRANSLATORS: dict[str, Callable[..., None]] = {
    "surface": _surface,
    "points": _points,
    "liquid": _liquid,
    "film": _film,
    "volume": _volume,
}
"""What fills a UsdShade material, by the kind of ours."""


def _typed(value: Any) -> tuple[Any, Any]:
    """Return the USD type and value of a colour or a number."""
    return (Sdf.ValueTypeNames.Color3f, color_of(value)) if np.ndim(value) else (Sdf.ValueTypeNames.Float, float(value))


def _preview_surface(owner: Any, **constants: Any) -> Any:
    surface = _shader(owner, "surface", "UsdPreviewSurface", **{key: _typed(each) for key, each in constants.items()})
    owner.CreateSurfaceOutput().ConnectToSource(surface.CreateOutput("surface", Sdf.ValueTypeNames.Token))
    return surface


def _shader(owner: Any, name: str, identifier: str, **inputs: tuple[Any, Any]) -> Any:
    node = UsdShade.Shader.Define(owner.GetPrim().GetStage(), owner.GetPath().AppendChild(name))
    node.CreateIdAttr(identifier)
    for label, (kind, value) in inputs.items():
        node.CreateInput(label, kind).Set(value)
    return node


def _primvar(owner: Any, name: str) -> Any:
    """Give a material a reader of one of `MATERIAL_PRIMVARS`, and return its output."""
    kind, types = MATERIAL_PRIMVARS[name].replace("color3f", "float3"), Sdf.ValueTypeNames
    reader = _shader(owner, name, f"UsdPrimvarReader_{kind}", varname=(types.String, name))
    return reader.CreateOutput("result", types.Find(kind))


def _map(owner: Any, part: str, texture: Texture, file: str, wrap: tuple[str, str], factor: Any) -> Any:
    """Give a material the image of one of `MAPS`, times a constant, and return its output."""
    types = Sdf.ValueTypeNames
    channel = texture.channel if part in ("color", "normal") else texture.channel[0]
    scale, bias = (np.multiply(values, factor, dtype=float) for values in (texture.scale, texture.bias))
    if channel != "rgb":
        scale, bias = scale[[0] * 3], bias[[0] * 3]
    reader = _shader(owner, "st", "UsdPrimvarReader_float2", varname=(types.String, "st"))
    image = _shader(
        owner,
        MAPS[part],
        "UsdUVTexture",
        file=(types.Asset, f"./{file}"),
        sourceColorSpace=(types.Token, "sRGB" if texture.srgb and not file.endswith(".exr") else "raw"),
        wrapS=(types.Token, wrap[0]),
        wrapT=(types.Token, wrap[1]),
        scale=(types.Float4, Gf.Vec4f(*scale, scale[0] if channel == "a" else 1.0)),
        bias=(types.Float4, Gf.Vec4f(*bias, bias[0] if channel == "a" else 0.0)),
    )
    image.CreateInput("st", types.Float2).ConnectToSource(reader.CreateOutput("result", types.Float2))
    return image.CreateOutput(channel, types.Float3 if channel == "rgb" else types.Float)
