"""UsdLux lights, and the camera that a stage's render settings name."""

import math
import tempfile
from pathlib import Path
from typing import Any

import numpy as np

from vitriol.formats.model import Model
from vitriol.formats.scene_file import Emission
from vitriol.formats.texels import is_float
from vitriol.formats.textures import texture_pixels
from vitriol.formats.usd_in.assets import image_of, unzipped
from vitriol.formats.usd_in.nodes import AssetPath, value_of
from vitriol.formats.usd_modules import UsdLux
from vitriol.shading.texture import Image

LIGHTS: dict[str, Any] = {
    "DistantLight": "distant", "DomeLight": "dome", "DomeLight_1": "dome", "SphereLight": "sphere",
    "RectLight": "rect", "DiskLight": "disk", "CylinderLight": "cylinder",
}  # fmt: skip
_AS_RADIANCE = 10_000  # The schema's default is 50,000.


def read_emission(model: Model, prim: Any, time: float) -> Emission:
    """Return what a prim of a type in `LIGHTS` gives off at a time code."""

    def attribute(name: str) -> Any:
        old, new = prim.GetAttribute(name), prim.GetAttribute(f"inputs:{name}")  # USD 21.02 added the namespace.
        return old if old and not (new and new.HasAuthoredValue()) else new

    def get(name: str, default: Any = 0.0) -> Any:
        value = attribute(name).Get(time) if attribute(name) else None
        return default if value is None else value

    shape, strength = LIGHTS[prim.GetTypeName()], get("intensity", 1.0) * 2.0 ** min(get("exposure"), 100.0)
    color = strength * get("diffuse", 1.0) * np.array(get("color", (1.0, 1.0, 1.0)))
    if get("enableColorTemperature"):
        color *= UsdLux.BlackbodyTemperatureAsRgb(get("colorTemperature", 6500.0))
    if shape == "dome":
        asset = value_of(attribute("texture:file"))
        return Emission(shape, color, image=_panorama(model, asset) if isinstance(asset, AssetPath) else None)
    if shape == "distant":
        # By the schema its strength is a radiance, but most renderers take an irradiance, and files follow them.
        angle = min(max(get("angle"), 0.0), 180.0)
        if strength >= _AS_RADIANCE and angle and not get("normalize"):
            color *= math.pi * math.sin(math.radians(angle / 2)) ** 2
        return Emission(shape, color, angle=angle)
    across, outer = 2 * get("radius"), get("shaping:cone:angle", 180.0)
    size = {"rect": (get("width"), get("height")), "cylinder": (get("length"), across)}.get(shape, (across, across))
    if not (attribute("shaping:cone:angle") and attribute("shaping:cone:angle").HasAuthoredValue()):
        outer = 180.0
    inner = outer * (1 - min(max(get("shaping:cone:softness"), 0.0), 1.0))
    return Emission(shape, color, size, get("normalize", False), cone=(inner, outer))


def _panorama(model: Model, asset: AssetPath) -> Image | None:
    if asset.packaged and is_float(name := Path(asset.packaged[1])):
        with tempfile.TemporaryDirectory() as folder:  # Their decoders read only files.
            (file := Path(folder, name.name)).write_bytes(unzipped(*asset.packaged))
            return texture_pixels(model, file, asset.written)
    return None if isinstance(image := image_of(model, asset), dict) else image


def render_camera(stage: Any, settings: list[Any]) -> str | None:
    """Return the path of the camera of the stage's chosen RenderSettings prim, or else of the first that has one."""
    chosen = str(stage.GetMetadata("renderSettingsPrimPath") or "")
    for prim in sorted(settings, key=lambda prim: str(prim.GetPath()) != chosen):
        products = map(stage.GetPrimAtPath, prim.GetRelationship("products").GetForwardedTargets())
        for owner in filter(None, (prim, *products)):
            if (camera := owner.GetRelationship("camera")) and (targets := camera.GetForwardedTargets()):
                return str(targets[0])
    return None
