"""A stage's camera, lights, UsdPreviewSurface materials and textures."""

import hashlib
import math
import shutil
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from vitriol.core.errors import VitriolError
from vitriol.core.look import Camera, Light, LiquidMaterial, Material, Sky, VolumeMaterial
from vitriol.formats.usd_frames import ROOT, identifiers

_PORTABLE = (".png", ".jpg", ".jpeg")
_GATE = 0.36, 0.2025  # A 36 mm gate at 16:9. USD measures lenses in tenths of the stage's unit.


@dataclass(frozen=True)
class Look:
    """`materials` and `textures` are by element name; a texture is a file's path from the stage's folder."""

    camera: Camera
    lights: Sequence[Light] = ()
    sky: Sky = field(default_factory=Sky)
    materials: Mapping[str, Material | LiquidMaterial | VolumeMaterial] = field(default_factory=dict)
    textures: Mapping[str, str] = field(default_factory=dict)


def texture_name(texture: Path | np.ndarray) -> str:
    """Return a file name for a texture's copy, which differs if its contents do."""
    if isinstance(texture, np.ndarray):
        return f"texture-{hashlib.sha256(repr(texture.shape).encode() + texture.tobytes()).hexdigest()[:12]}.png"
    path = Path(texture)
    suffix = path.suffix.lower() if path.suffix.lower() in _PORTABLE else ".png"
    return f"{identifiers([path.stem])[0][:60]}-{hashlib.sha256(path.read_bytes()).hexdigest()[:12]}{suffix}"


def write_texture(texture: Path | np.ndarray, file: Path) -> None:
    """Copy a texture, as PNG unless it is in a format that every USD reader knows."""
    from PIL import Image, UnidentifiedImageError

    if isinstance(texture, np.ndarray):
        Image.fromarray(texture).save(file)
    elif Path(texture).suffix.lower() in _PORTABLE:
        shutil.copyfile(texture, file)
    else:
        try:
            with Image.open(texture) as image:
                image.convert("RGB").save(file)
        except UnidentifiedImageError:
            raise VitriolError(f"The texture {texture} is not an image that can be read. Save it as PNG.") from None


def add_look(stage: Any, look: Look, paths: Mapping[str, str]) -> None:
    """Define the camera, lights and materials, and bind each material to the prim at its element's path."""
    from pxr import UsdGeom, UsdShade

    _add_camera(stage, look.camera)
    _add_lights(stage, look.lights, look.sky)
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


def _add_camera(stage: Any, camera: Camera) -> None:
    from pxr import Gf, UsdGeom

    lens = UsdGeom.Camera.Define(stage, f"{ROOT}/camera")
    distance = math.dist(camera.position, camera.target)
    lens.CreateHorizontalApertureAttr(_GATE[0])
    lens.CreateVerticalApertureAttr(_GATE[1])
    lens.CreateFocalLengthAttr(_GATE[1] / 2 / math.tan(math.radians(camera.fov) / 2))
    lens.CreateFocusDistanceAttr(distance)
    lens.CreateClippingRangeAttr(Gf.Vec2f(distance / 100, distance * 1000))
    _place(lens, camera.transform)


def _add_lights(stage: Any, lights: Sequence[Light], sky: Sky) -> None:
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
    dome.CreateColorAttr(_color(np.add(sky.zenith, sky.horizon) / 2))
    _annotate(dome, zenith=sky.zenith, horizon=sky.horizon)


def _add_volume_material(stage: Any, path: str, material: VolumeMaterial) -> Any:
    """USD has no preview shader for volumes, so this material only carries the settings."""
    from pxr import UsdShade

    result, settings = UsdShade.Material.Define(stage, path), asdict(material)
    _annotate(result, kelvinScale=settings.pop("kelvin_scale"), **settings)
    return result


def _add_material(stage: Any, path: str, material: Material | LiquidMaterial, texture: str | None) -> Any:
    from pxr import Gf, Sdf, UsdShade

    types = Sdf.ValueTypeNames

    def shader(name: str, identifier: str, **inputs: tuple[Any, Any]) -> Any:
        node = UsdShade.Shader.Define(stage, f"{path}/{name}")
        node.CreateIdAttr(identifier)
        for label, (kind, value) in inputs.items():
            node.CreateInput(label, kind).Set(value)
        return node

    result = UsdShade.Material.Define(stage, path)
    if isinstance(material, LiquidMaterial):
        emission, numbers = material.glow, {"roughness": 0.03, "opacity": 0.25, "ior": material.ior}
        _annotate(result, depth=material.depth)
    else:
        emission, numbers = material.emission, {"roughness": material.roughness, "metallic": material.metallic}
        if material.cut_color is not None:
            _annotate(result, cutColor=material.cut_color)
    surface = shader(
        "surface",
        "UsdPreviewSurface",
        diffuseColor=(types.Color3f, _color(material.color)),
        emissiveColor=(types.Color3f, _color(emission)),
        **{name: (types.Float, float(value)) for name, value in numbers.items()},
    )
    result.CreateSurfaceOutput().ConnectToSource(surface.CreateOutput("surface", types.Token))
    if texture is not None:
        reader = shader("st", "UsdPrimvarReader_float2", varname=(types.String, "st"))
        image = shader(
            "texture",
            "UsdUVTexture",
            file=(types.Asset, f"./{texture}"),
            sourceColorSpace=(types.Token, "sRGB"),
            wrapS=(types.Token, "repeat"),
            wrapT=(types.Token, "repeat"),
            scale=(types.Float4, Gf.Vec4f(*map(float, material.color), 1.0)),
        )
        image.CreateInput("st", types.Float2).ConnectToSource(reader.CreateOutput("result", types.Float2))
        surface.GetInput("diffuseColor").ConnectToSource(image.CreateOutput("rgb", types.Float3))
    return result
