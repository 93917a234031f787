"""Finding the images and colours that a model refers to."""

import re
import unicodedata
from pathlib import Path

import numpy as np

from vitriol.core.errors import VitriolError
from vitriol.core.srgb import from_srgb
from vitriol.formats.model import Model, Part, Unreadable
from vitriol.formats.point_data import at_points
from vitriol.formats.sequences import files_matching, name_of
from vitriol.formats.texels import histogram, read_pixels
from vitriol.shading.materials import Material, Triple
from vitriol.shading.texture import FIRST_TILE, LAST_TILE, UDIM, Image, Texture

_IMAGES = "png|jpe?g|tga|tiff?|bmp|webp"
_COLOUR_MAP = "texture|diffuse|albedo|base[ _-]?colou?r"


def find_file(folder: Path, name: str, notes: list[str] | None = None) -> Path | None:
    """Return the file that a model in `folder` names, allowing for another system's slashes and case.

    If it is not there, the model may have been moved with its files. One of that name is then sought by ever less of
    its path, and under textures/, and `notes` is told what is taken.
    """
    return next(iter(_find(folder, name, [] if notes is None else notes).values()), None)


def _find(folder: Path, name: str, notes: list[str]) -> dict[int, Path]:
    """Return the files for `find_file`, by UDIM number if the name has that mark."""
    steps = Path(name.replace("\\", "/")).parts
    routes = [steps[start:] for start in range(len(steps))]
    for route in (*routes, ("textures", *steps[-1:])) if steps else ():
        try:
            found = folder
            for step in route:
                if UDIM not in step and not (found / step).exists():
                    step = next((p.name for p in files_matching(found, _any_case(step))), step)
                found /= step
            names = {0: found.name}
            if UDIM in found.name:
                names = tiles_among([p.name for p in files_matching(found.parent, _any_case(found.name))], found.name)
            files = {n: path.resolve() for n, each in names.items() if (path := found.parent / each).is_file()}
        except (OSError, ValueError):
            continue
        if files:
            if route != steps:
                notes.append(f"'{name}' is not there, so {found.absolute()} is used. Check that it is the same file.")
            return files
    return {}


def tiles_among(names: list[str], pattern: str) -> dict[int, str]:
    """Return the names that fit a pattern with a UDIM mark, by their numbers."""
    fits = _any_case(pattern)
    matches = ((fits.fullmatch(unicodedata.normalize("NFC", name)), name) for name in names)
    return {int(match[1]): name for match, name in matches if match and FIRST_TILE <= int(match[1]) <= LAST_TILE}


def texture_file(model: Model, folder: Path, name: str) -> Path | dict[int, Image] | None:
    """Return the image that a material names, or its UDIM tiles, or note why it cannot be used."""
    if not (files := _find(folder, name.replace(UDIM.lower(), UDIM), model.material_notes)):
        model.material_notes.append(f"the texture '{name}' is missing, so a plain value is used. Put it in {folder}.")
    for file in (file for file in files.values() if file not in model.histograms):
        if (pixels := texture_pixels(model, file, file.name)) is None:
            return None
        model.histograms[file] = histogram(pixels)
    return files.get(0) or dict(files) or None


def texture_pixels(model: Model, image: Path | bytes, name: str) -> np.ndarray | None:
    """Return an image as `read_pixels` does, or note that it cannot be read."""
    try:
        return read_pixels(image, f"the texture '{name}'")
    except VitriolError as error:
        model.material_notes.append(f"{error} Until then a plain value is used.")
        return None


def plain_material(image: Path | dict[int, Image]) -> Material:
    """Return a material that shows an image as it was painted."""
    return Material((1.0, 1.0, 1.0), image if isinstance(image, Path) else Texture(image))


def images_beside(path: Path) -> list[Path]:
    """Return the images whose names say that they belong to a model."""
    stem = unicodedata.normalize("NFC", name_of(path))
    starts = [re.escape(stem[: end.start()]) for end in re.finditer(r"(?<=.)($|[ _.-])", stem)]
    names = rf"{re.escape(stem)}|({'|'.join(starts)})[ _.-]*({_COLOUR_MAP})"
    return files_matching(path.parent, re.compile(rf"(?i)({names})\.({_IMAGES})"))


def material_beside(model: Model) -> Material | None:
    """Return a material with the image that belongs to a model, if there is just one."""
    found = images_beside(model.path)
    if len(found) > 1:
        names = ", ".join(image.name for image in found)
        model.material_notes.append(f"it names no material, and its texture could be any of {names}; none is used.")
    elif found and (texture := texture_file(model, model.path.parent, found[0].name)):
        model.material_notes.append(f"it names no material, so {found[0].name}, beside it, is used as its texture.")
        return plain_material(texture)
    return None


def mean_colour(model: Model, colours: np.ndarray, srgb: bool = False) -> Triple:
    """Return one linear colour for (n, 3) colours from 0 to 1, with a note if they differ."""
    if np.ptp(colours, axis=0).any():
        model.material_notes.append(
            "colours that vary over a part are averaged in its material. To see them, use Material(color='color')."
        )
    return as_colour((from_srgb(colours) if srgb else colours).mean(0, dtype=np.float64))


def set_colours(model: Model, part: Part, colours: np.ndarray, domain: str = "point", srgb: bool = False) -> None:
    """Give a part (n, 3) vertex colours, from one for each "point", "corner" or "face". A point takes their mean."""
    if not np.isfinite(colours).all():
        raise Unreadable("has colours that are NaN or infinite", "Remove them and export it again.")
    held = colours.clip(0, 1).astype(np.float64)
    part.colours = at_points(part, from_srgb(held) if srgb else held, domain)
    if part.colours is None:
        model.notes.append(f"the colours of '{part.name}' do not fit its {domain}s, and are left out.")
    elif colours.min(initial=0) < -1e-3 or colours.max(initial=0) > 1 + 1e-3:
        model.notes.append("vertex colours outside 0 to 1 are held to that range.")


def as_colour(values: np.ndarray | list[float]) -> Triple:
    """Return a colour from its first three channels, or from one grey."""
    red, green, blue = np.broadcast_to(np.ravel(values)[:3], 3).astype(float).tolist()
    return red, green, blue


def _any_case(name: str) -> re.Pattern[str]:
    """Return the pattern of a name in any case, in UTF-8 or Windows-1252, with a group for its UDIM mark."""
    pattern = re.escape(unicodedata.normalize("NFC", name)).replace(UDIM, r"(\d{4})")
    bytes_of = {c: c.encode("cp1252", "ignore").decode("ascii", "surrogateescape") for c in pattern if not c.isascii()}
    return re.compile("(?i)" + "".join(f"[{c}{bytes_of[c]}]" if c in bytes_of else c for c in pattern))
