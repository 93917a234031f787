"""Reading UsdPreviewSurface networks."""

import zipfile
import zlib
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from vitriol.core import limits
from vitriol.core.look.materials import Material
from vitriol.formats.model import Model, Part
from vitriol.formats.textures import mean_colour, paint_points, texture_file, texture_pixels, triple


@dataclass(frozen=True)
class Shading:
    """A material, the primvars that it reads for UVs and colour, and the 2×3 transform of those UVs."""

    path: str = ""
    material: Material | None = None
    uv_set: str = ""
    colour_set: str = ""
    uv_transform: np.ndarray = field(default_factory=lambda: np.eye(2, 3))

    @property
    def name(self) -> str:
        return self.path.rpartition("/")[2]


def read_shading(model: Model, material: Any) -> Shading:
    """Return what a UsdShade.Material's preview surface says."""
    path, surface = str(material.GetPath()), material.ComputeSurfaceSource()[0]
    if not surface or surface.GetShaderId() != "UsdPreviewSurface":
        model.material_notes.append(f"the material {path} has no UsdPreviewSurface, so its look is left out.")
        return Shading(path)
    colour, texture, uv_set, colour_set = _value(surface, "diffuseColor", 0.18), None, "", ""
    placing = np.eye(3)
    node = _upstream(surface, "diffuseColor")
    if node and node.GetShaderId() == "UsdUVTexture":
        texture = _texture(model, _value(node, "file", None))
        if texture is not None:
            colour = _value(node, "scale", 1.0)
        node = _upstream(node, "st")
        if node and node.GetShaderId() == "UsdTransform2d":
            turn = np.radians(_value(node, "rotation", 0.0))
            placing[:2, :2] = [[np.cos(turn), -np.sin(turn)], [np.sin(turn), np.cos(turn)]]
            placing[:2, :2] *= np.array(_value(node, "scale", 1.0))
            placing[:2, 2] = _value(node, "translation", 0.0)
            node = _upstream(node, "in")
        uv_set = str(_value(node, "varname", "")) if node else ""
    elif node:
        colour_set = str(_value(node, "varname", ""))
    if any(_upstream(surface, other) for other in ("roughness", "metallic", "normal", "emissiveColor")):
        model.material_notes.append("of its textures, only those for colour are kept.")
    finish = float(_value(surface, "roughness", 0.5)), float(_value(surface, "metallic", 0.0))
    emission = triple(_value(surface, "emissiveColor", 0.0))
    return Shading(path, Material(triple(colour), texture, *finish, emission), uv_set, colour_set, placing[:2])


def primvar_colour(model: Model, prim: Any, name: str, time: Any) -> tuple[float, float, float] | None:
    """Return the mean of a colour primvar, if the prim has or inherits it."""
    from pxr import UsdGeom

    primvar = UsdGeom.PrimvarsAPI(prim).FindPrimvarWithInheritance(name)
    values = primvar.ComputeFlattened(time) if primvar else None
    return mean_colour(model, np.atleast_2d(np.array(values))[:, :3]) if values else None


def paint_part(model: Model, part: Part, prim: Any, name: str, time: Any) -> None:
    """Give a part the colours of a primvar that the prim has, unless that is one colour for all of it."""
    from pxr import UsdGeom

    primvar = UsdGeom.PrimvarsAPI(prim).GetPrimvar(name)
    if primvar and primvar.GetInterpolation() != "constant" and (values := primvar.ComputeFlattened(time)):
        each = {"uniform": "face", "faceVarying": "corner"}.get(primvar.GetInterpolation(), "point")
        colours = np.array(values, np.float64).reshape(len(values), -1)[:, :3]
        paint_points(model, part, np.broadcast_to(colours, (len(colours), 3)), each)


def _upstream(shader: Any, name: str) -> Any:
    """Return the shader whose output feeds an input, through any node graphs."""
    from pxr import UsdShade

    port = shader.GetInput(name)
    outputs = (
        [source for source in port.GetValueProducingAttributes() if UsdShade.Output.IsOutput(source)] if port else []
    )
    return UsdShade.Shader(outputs[0].GetPrim()) if outputs else None


def _value(shader: Any, name: str, default: Any) -> Any:
    from pxr import Usd

    port = shader.GetInput(name)
    sources = [*port.GetValueProducingAttributes(), port.GetAttr()] if port else []
    values = (source.Get(Usd.TimeCode.EarliestTime()) for source in sources)
    return next((value for value in values if value is not None), default)


def _texture(model: Model, asset: Any) -> Path | np.ndarray | None:
    from pxr import Ar

    name = getattr(asset, "resolvedPath", "") or getattr(asset, "path", asset)
    if not name:
        return None
    if not Ar.IsPackageRelativePath(name):
        return texture_file(model, model.path.parent, name)
    package, inner = Ar.SplitPackageRelativePathOuter(name)
    try:
        data = _unzipped(package, inner)
    except (KeyError, OSError, EOFError, RuntimeError, zipfile.BadZipFile, zlib.error):
        data = b""
    return texture_pixels(model, data, inner)


def _unzipped(package: str, name: str) -> bytes:
    """Return a file in a package, unpacking no more than its entry states."""
    with zipfile.ZipFile(package) as archive:
        entry = archive.getinfo(name)
        limits.UNPACKED.check(f"'{name}' in {package}", entry.file_size, "Pack a smaller image.", bytes_each=3)
        if entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise zipfile.BadZipFile  # Python unpacks the other kinds without a bound.
        with archive.open(entry) as stream:
            return stream.read(entry.file_size)
