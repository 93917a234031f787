"""A stage's lights and UsdPreviewSurface materials."""

import math
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from vitriol.core.camera import Camera
from vitriol.core.errors import VitriolWarning
from vitriol.core.look.crowd import Crowd, crowds_of
from vitriol.core.look.materials import Light, LiquidMaterial, Material, Sky, VolumeMaterial
from vitriol.core.look.paint import driven, is_coarse, misses_pattern, paint, spacing_of
from vitriol.core.look.point_material import WATER_IOR, PointMaterial
from vitriol.core.look.signals import varies
from vitriol.core.look.sites import Sites
from vitriol.core.mesh import Mesh
from vitriol.core.particles import Particles
from vitriol.formats.usd_out.names import PAINTS, ROOT, identifiers
from vitriol.formats.usd_out.signals import HEIGHT, is_painted, shader_primvars

# For each setting that a signal can drive: the surface's input, and the primvar that feeds it.
DRIVEN = {
    "color": ("diffuseColor", "displayColor"),
    "emission": ("emissiveColor", "materialEmission"),
    "roughness": ("roughness", "materialRoughness"),
    "metallic": ("metallic", "materialMetallic"),
}


@dataclass(frozen=True)
class Look:
    """`materials` and `textures` are by element name; a texture or `dome` is a path from the stage's folder."""

    camera: Camera
    lights: Sequence[Light] = ()
    sky: Sky = field(default_factory=Sky)
    materials: Mapping[str, Material | LiquidMaterial | VolumeMaterial] = field(default_factory=dict)
    textures: Mapping[str, str] = field(default_factory=dict)
    dome: str | None = None


def primvars_of(
    elements: Mapping[str, Any], materials: Mapping[str, Any], time: float = 0.0
) -> dict[str, dict[str, np.ndarray]]:
    """Return, by element, what signals give each point at `time` seconds, under the names that the shaders read."""
    varied = {name: element for name, element in elements.items() if is_painted(materials.get(name))}
    meshes = {name: element for name, element in varied.items() if isinstance(element, Mesh) and len(element.points)}
    drops = [[name] for name, element in varied.items() if isinstance(element, Particles) and len(element)]
    primvars = {}
    for group in crowds_of(meshes, materials) + drops:
        subject = Crowd([meshes[name] for name in group]) if len(group) > 1 else varied[group[0]]
        material = materials[group[0]]
        span = 3 * float(np.median([spacing_of(meshes[name]) for name in group])) if group[0] in meshes else 0.0
        painted = paint(group[0], material, sites := Sites(subject, time, span=span), driven(material))
        more = shader_primvars(group[0], material, sites) if group[0] in meshes else {}
        starts = subject.starts if isinstance(subject, Crowd) else [0, sites.count]
        for name, start, end in zip(group, starts, starts[1:], strict=False):
            own = {part: values[start:end] for part, values in painted.items()}
            primvars[name] = {DRIVEN[part][1]: values for part, values in own.items()}
            primvars[name] |= {label: values[start:end] for label, values in more.items()}
            if name in meshes and is_coarse(mesh := meshes[name]):
                alone = Sites(mesh, time, span=span) if len(group) > 1 else sites
                if misses_pattern(name, material, mesh, alone, own):
                    message = f"'{name}' has too few points to carry its material's pattern to USD."
                    warnings.warn(f"{message} Use vt.refined on it.", VitriolWarning, 2)
            if "color" in own and material.texture is not None:  # A texture's scale has four channels.
                primvars[name]["materialTint"] = np.pad(own["color"], ((0, 0), (0, 1)), constant_values=1)
    return primvars


def add_look(stage: Any, look: Look, paths: Mapping[str, str]) -> None:
    """Define the lights and materials, and bind each material to the prim at its element's path."""
    from pxr import UsdGeom, UsdShade

    _add_lights(stage, look.lights, look.sky, look.dome)
    UsdGeom.Scope.Define(stage, f"{ROOT}/materials")
    for identifier, (name, material) in zip(identifiers(look.materials), look.materials.items(), strict=True):
        prim = stage.GetPrimAtPath(paths[name])
        if prim:
            texture = look.textures.get(name) if prim.HasAttribute("primvars:st") else None
            if isinstance(material, VolumeMaterial):
                bound = _add_volume_material(stage, f"{ROOT}/materials/{identifier}", material)
            else:
                bound = _add_material(stage, f"{ROOT}/materials/{identifier}", material, texture)
            UsdShade.MaterialBindingAPI.Apply(prim).Bind(bound)
            if not varies(material.color):
                UsdGeom.Gprim(prim).CreateDisplayColorAttr([_color(material.color)])


def _color(values: Any) -> Any:
    from pxr import Gf

    return Gf.Vec3f(*map(float, values))


def _place(schema: Any, transform: np.ndarray) -> None:
    from pxr import Gf

    schema.AddTransformOp().Set(Gf.Matrix4d(transform.T.tolist()))


def _annotate(schema: Any, **values: Any) -> None:
    """Keep settings that USD has no word for, as `vitriol:` attributes."""
    from pxr import Sdf

    for name, value in values.items():
        kind, value = ("color3f", _color(value)) if np.ndim(value) else ("float", float(value))
        schema.GetPrim().CreateAttribute(f"vitriol:{name}", Sdf.ValueTypeNames.Find(kind)).Set(value)


def _add_lights(stage: Any, lights: Sequence[Light], sky: Sky, image: str | None) -> None:
    from pxr import UsdGeom, UsdLux

    UsdGeom.Scope.Define(stage, f"{ROOT}/lights")
    for number, light in enumerate(lights, 1):
        sun = UsdLux.DistantLight.Define(stage, f"{ROOT}/lights/light_{number}")
        sun.CreateColorAttr(_color(light.color))
        sun.CreateAngleAttr(float(light.angle))
        # A normalised light's intensity is its irradiance, of which a white surface returns 1/π as radiance.
        sun.CreateNormalizeAttr(True)
        sun.CreateIntensityAttr(math.pi * float(light.intensity))
        _place(sun, Camera(light.direction, (0.0, 0.0, 0.0)).transform)  # Both point down their -Z.
    dome = UsdLux.DomeLight.Define(stage, f"{ROOT}/lights/sky")
    if image is None:
        dome.CreateColorAttr(_color(np.add(sky.zenith, sky.horizon) / 2))
    else:
        dome.CreateTextureFileAttr(f"./{image}")
        dome.CreateTextureFormatAttr(UsdLux.Tokens.latlong)
        dome.CreateIntensityAttr(float(sky.intensity))
        dome.AddRotateYOp().Set(float(sky.rotate))
        _annotate(dome, showImage=sky.show_image)
    _annotate(dome, zenith=sky.zenith, horizon=sky.horizon)


def _add_volume_material(stage: Any, path: str, material: VolumeMaterial) -> Any:
    """USD has no preview shader for volumes, so this material only carries the settings."""
    from pxr import Sdf, UsdShade

    result, settings = UsdShade.Material.Define(stage, path), dict(vars(material))
    if (ramp := settings.pop("incandescence")) is not None:
        stops, types = sorted(ramp.keys), Sdf.ValueTypeNames
        for name, kind, value in (
            ("grid", types.Token, ramp.by),
            ("ease", types.Token, ramp.ease),
            ("keys", types.FloatArray, [float(stop) for stop in stops]),
            ("colors", types.Color3fArray, [_color(np.broadcast_to(ramp.keys[stop], 3)) for stop in stops]),
        ):
            result.GetPrim().CreateAttribute(f"vitriol:incandescence:{name}", kind).Set(value)
    _annotate(result, temperatureScale=settings.pop("temperature_scale"), **settings)
    return result


def _add_material(stage: Any, path: str, material: Material | LiquidMaterial, texture: str | None) -> Any:
    from pxr import Sdf, UsdShade

    result, types = UsdShade.Material.Define(stage, path), Sdf.ValueTypeNames
    settings, others = _surface_settings(material)
    _annotate(result, **others)
    surface = _shader(result, "surface", "UsdPreviewSurface")
    for label, value in settings.items():
        is_color = label.endswith("Color")
        socket = surface.CreateInput(label, types.Color3f if is_color else types.Float)
        if varies(value):
            socket.ConnectToSource(_primvar(result, dict(DRIVEN.values())[label]))
        else:
            socket.Set(_color(value) if is_color else float(value))
    result.CreateSurfaceOutput().ConnectToSource(surface.CreateOutput("surface", types.Token))
    if getattr(material, "displacement", None) is not None:
        surface.CreateInput("displacement", types.Float).ConnectToSource(_primvar(result, HEIGHT))
        result.CreateDisplacementOutput().ConnectToSource(surface.CreateOutput("displacement", types.Token))
    if texture is not None:
        surface.GetInput("diffuseColor").ConnectToSource(_texture(result, texture, material.color))
    return result


def _surface_settings(material: Material | LiquidMaterial) -> tuple[dict[str, Any], dict[str, Any]]:
    """Return the inputs of a UsdPreviewSurface, and the settings that it has no input for."""
    settings: dict[str, Any] = {"diffuseColor": material.color}
    others: dict[str, Any] = {}
    if isinstance(material, LiquidMaterial):
        settings |= {"emissiveColor": material.emission, "roughness": 0.03, "opacity": 0.25, "ior": material.ior}
        others["depth"] = material.depth
    else:
        settings |= {label: getattr(material, part) for part, (label, _) in DRIVEN.items()}
        if material.light != 1:
            others["light"] = material.light
        if material.cut_color is not None:
            others["cutColor"] = material.cut_color
    if isinstance(material, PointMaterial):
        others |= {part: getattr(material, part) for part in ("shutter", "opacity", "wetness", "spray", "halo")}
        if material.opacity:  # USD has no additive surface, and one with no opacity would lose its emission.
            settings["opacity"] = material.opacity * (1 - 0.75 * material.wetness)
        if material.wetness:
            settings["ior"], others["depth"] = WATER_IOR, material.depth
    return settings, others


def _shader(owner: Any, name: str, identifier: str, **inputs: tuple[Any, Any]) -> Any:
    from pxr import UsdShade

    node = UsdShade.Shader.Define(owner.GetPrim().GetStage(), owner.GetPath().AppendChild(name))
    node.CreateIdAttr(identifier)
    for label, (kind, value) in inputs.items():
        node.CreateInput(label, kind).Set(value)
    return node


def _primvar(owner: Any, name: str) -> Any:
    """Give a material a reader of one of `PAINTS`, and return its output."""
    from pxr import Sdf

    kind, types = PAINTS[name].replace("color3f", "float3"), Sdf.ValueTypeNames
    reader = _shader(owner, name, f"UsdPrimvarReader_{kind}", varname=(types.String, name))
    return reader.CreateOutput("result", types.Find(kind))


def _texture(owner: Any, file: str, tint: Any) -> Any:
    """Give a material a tinted image, and return its output."""
    from pxr import Gf, Sdf

    types = Sdf.ValueTypeNames
    reader = _shader(owner, "st", "UsdPrimvarReader_float2", varname=(types.String, "st"))
    image = _shader(
        owner,
        "texture",
        "UsdUVTexture",
        file=(types.Asset, f"./{file}"),
        sourceColorSpace=(types.Token, "sRGB"),
        wrapS=(types.Token, "repeat"),
        wrapT=(types.Token, "repeat"),
    )
    scale = image.CreateInput("scale", types.Float4)
    if varies(tint):
        scale.ConnectToSource(_primvar(owner, "materialTint"))
    else:
        scale.Set(Gf.Vec4f(*_color(tint), 1.0))
    image.CreateInput("st", types.Float2).ConnectToSource(reader.CreateOutput("result", types.Float2))
    return image.CreateOutput("rgb", types.Float3)
