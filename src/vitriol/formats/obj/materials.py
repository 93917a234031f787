"""MTL libraries of materials."""

import dataclasses
import re
from pathlib import Path
from typing import Any

import numpy as np

from vitriol.formats.maps import UvMapping, uv_transform, with_maps
from vitriol.formats.model import Model, decode_text, parse_numbers
from vitriol.formats.opening import read_whole
from vitriol.formats.texels import mean_value
from vitriol.formats.textures import as_colour, find_file, texture_file
from vitriol.shading.materials import Material
from vitriol.shading.texture import Texture

_MAP_OPTION = re.compile(r"-(?:(?:[ost]|mm)(?:\s+[-+.\d][-+.\deE]*(?=\s)){1,3}|[a-z]+\s+\S+)\s+")
_LATE_OPTIONS = re.compile(rf"(.*?\.\w+\"?)\s+((?:{_MAP_OPTION.pattern})+)")  # Maya writes "bump dents.png -bm 1".
_MAPS = {
    "color": ("map_kd",),
    "roughness": ("map_pr", "map_ns"),
    "metallic": ("map_pm",),
    "normal": ("norm", "map_kn", "map_bump", "bump"),
}
# Blender's own meanings for the keys that elsewhere are maps of gloss and of the surroundings.
_FROM_BLENDER = {"map_ns": "map_pr", "map_refl": "map_pm", "refl": "map_pm"}


def read_materials(model: Model, libraries: list[str], names: list[str]) -> list[tuple[Material | None, UvMapping]]:
    """Return each of the named materials, and its UV mapping."""
    folder, whole = model.path.parent, True
    described: dict[str, tuple[Path, dict[str, str]]] = {}
    for library in libraries:
        # One line may name a file with spaces in its name, or several files.
        for name in [library] if find_file(folder, library) else re.split(r"(?i)(?<=\.mtl)\s+", library):
            if path := find_file(folder, name, model.material_notes):
                described |= {key: (path.parent, settings) for key, settings in _read_library(path).items()}
            else:
                whole = False
                model.material_notes.append(f"its material file '{name}' is missing. Put it in {folder}.")
    for name in names[1:]:
        if whole and name not in described:
            model.material_notes.append(f"no MTL file describes its material '{name}', so that has the default look.")
    return [_material(model, name, *described[name]) if name in described else (None, UvMapping()) for name in names]


def rest_of(line: str) -> str:
    """Return all that follows a line's keyword, for names may hold spaces and '#'."""
    return "".join(line.split(None, 1)[1:]).strip().strip('"')


def _read_library(path: Path) -> dict[str, dict[str, str]]:
    library: dict[str, dict[str, str]] = {}
    settings: dict[str, str] = {}
    text = decode_text(read_whole(path))
    renamed = _FROM_BLENDER if re.match(r"#.*Blender", text) else {}
    for line in text.split("\n"):
        key = "".join(line.split()[:1]).lower()
        if key == "newmtl":
            settings = library[rest_of(line)] = {}
        else:
            settings[renamed.get(key, key)] = rest_of(line)
    return library


def _material(model: Model, name: str, folder: Path, settings: dict[str, str]) -> tuple[Material, UvMapping]:
    def setting(key: str, default: float) -> tuple[float, float, float]:
        try:
            values = as_colour([float(word) for word in settings.get(key, str(default)).partition("#")[0].split()])
            if np.isfinite(values).all():
                return values
        except ValueError:
            pass
        model.material_notes.append(f"'{key} {settings[key]}' in the material '{name}' cannot be read and is ignored.")
        return default, default, default

    maps = {}
    for part, keys in _MAPS.items():
        key = next((key for key in keys if settings.get(key)), None)
        if key and (found := _map(model, folder, part, key, settings[key])):
            if "bump" in key and not _holds_normals(found[0]):
                model.material_notes.append(f"the bump map of '{name}' holds heights, and is left out. Use normals.")
            else:
                maps[part] = found
    # Blender's mapping from the specular exponent. Beside a map, exporters write a Kd that they do not mean.
    roughness = setting("pr", 1 - float(np.clip(setting("ns", 250)[0] / 1000, 0, 1)) ** 0.5)[0]
    material = Material(setting("kd", 0.5), None, roughness, setting("pm", 0)[0], setting("ke", 0))
    if settings.get("map_ke"):
        model.material_notes.append(f"the emission of '{name}' is a map, and is left out.")
        material = dataclasses.replace(material, emission=(0.0, 0.0, 0.0))
    return with_maps(model, name, material, maps)


def _holds_normals(bump: Texture) -> bool:
    """Whether a map points along +z on the whole. A height map is grey, or is the colour map again."""
    x, y, z = mean_value(dataclasses.replace(bump, scale=2.0, bias=-1.0), {})
    return bool(z > 0.5 and np.hypot(x, y) < 0.6 * z)


def _map(model: Model, folder: Path, part: str, kind: str, statement: str) -> tuple[Texture, UvMapping] | None:
    if late := _LATE_OPTIONS.fullmatch(f"{statement} "):
        statement = late[2] + late[1]
    options: dict[str, list[str]] = {}
    while option := _MAP_OPTION.match(statement):
        key, *options[key] = option[0].split()
        statement = statement[option.end() :]
    if (image := texture_file(model, folder, statement.strip('"'))) is None:
        return None
    reading: dict[str, Any] = dict(zip(("bias", "scale"), parse_numbers(options.get("-mm", [])), strict=False))
    if part == "normal":
        tilt = np.array([*parse_numbers(options.get("-bm", ["1"]) * 2), 1.0])
        reading = {"scale": 2 * tilt, "bias": -tilt}
    elif part != "color":
        reading["channel"] = {"g": "g", "b": "b", "m": "a"}.get(options.get("-imfchan", "r")[0], "r")
    if kind == "map_ns":
        reading |= {"scale": -reading.get("scale", 1.0), "bias": 1 - reading.get("bias", 0.0)}
    scale = parse_numbers([*options.get("-s", []), "1", "1"][:2])
    shift = parse_numbers([*options.get("-o", []), "0", "0"][:2])
    mode = "clamp" if options.get("-clamp") == ["on"] else "repeat"
    return Texture(image, srgb=part == "color", **reading), UvMapping("", uv_transform(scale, 0, shift), (mode, mode))
