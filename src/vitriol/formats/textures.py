"""Finding the images and colours that a model refers to."""

import re
import unicodedata
from pathlib import Path, PureWindowsPath

import numpy as np

from vitriol.core.errors import VitriolError
from vitriol.core.look.materials import Material, Triple
from vitriol.core.srgb import from_srgb
from vitriol.formats.model import Model, Part, Unreadable
from vitriol.formats.opening import open_image
from vitriol.formats.sequences import name_of

_IMAGES = {".png", ".jpg", ".jpeg", ".tga", ".tif", ".tiff", ".bmp", ".webp"}
_COLOUR_MAP = re.compile(r"(.+?)[ _.-]*(texture|diffuse|albedo|base[ _-]?colou?r)")


def find_file(folder: Path, name: str) -> Path | None:
    """Return the file that a model in `folder` names, allowing for another system's slashes, case and folders."""
    steps = PureWindowsPath(name).parts
    for route in (steps, steps[-1:], ("textures", *steps[-1:])):
        found = folder
        for step in route:
            try:
                if not (found / step).exists():
                    step = next((p.name for p in sorted(found.iterdir()) if _folded(p.name) == _folded(step)), step)
            except (OSError, ValueError):
                break
            found /= step
        else:
            if found.is_file():
                return found.resolve()
    return None


def texture_file(model: Model, folder: Path, name: str) -> Path | None:
    """Return the image that a material names, or note why it cannot be used."""
    path = find_file(folder, name)
    if path is None:
        model.material_notes.append(f"the texture '{name}' is missing, so a plain colour is used. Put it in {folder}.")
    return path if path and texture_pixels(model, path, name) is not None else None


def texture_pixels(model: Model, image: Path | bytes, name: str) -> np.ndarray | None:
    """Return an image as (height, width, 3) uint8, or note that it cannot be read."""
    try:
        with open_image(image, f"the texture '{name}'") as opened:
            return np.array(opened.convert("RGB"))
    except VitriolError as error:
        model.material_notes.append(f"{error} Until then a plain colour is used.")
        return None
    except (OSError, ValueError, SyntaxError):
        model.material_notes.append(f"the texture '{name}' cannot be read, so a plain colour is used. Save it as PNG.")
        return None


def images_beside(path: Path) -> list[Path]:
    """Return the images whose names say that they belong to a model."""
    stem = _folded(name_of(path))

    def belongs(image: Path) -> bool:
        named = _COLOUR_MAP.fullmatch(_folded(image.stem))
        return _folded(image.stem) == stem or bool(named and re.match(re.escape(named[1]) + r"($|[ _.-])", stem))

    return sorted(p for p in path.parent.iterdir() if p.suffix.lower() in _IMAGES and belongs(p))


def material_beside(model: Model) -> Material | None:
    """Return a material with the image that belongs to a model, if there is just one."""
    found = images_beside(model.path)
    if len(found) > 1:
        names = ", ".join(image.name for image in found)
        model.material_notes.append(f"it names no material, and its texture could be any of {names}; none is used.")
    elif found and (texture := texture_file(model, model.path.parent, found[0].name)):
        model.material_notes.append(f"it names no material, so {found[0].name}, beside it, is used as its texture.")
        return Material((1.0, 1.0, 1.0), texture)
    return None


def mean_colour(model: Model, colours: np.ndarray, srgb: bool = False) -> Triple:
    """Return one linear colour for (n, 3) colours from 0 to 1, with a note if they differ."""
    if np.ptp(colours, axis=0).any():
        model.material_notes.append(
            "colours that vary over a part are averaged in its material. To see them, use Material(color='color')."
        )
    return triple((from_srgb(colours) if srgb else colours).mean(0, dtype=np.float64))


def paint_points(model: Model, part: Part, colours: np.ndarray, each: str = "point", srgb: bool = False) -> None:
    """Give a part (n, 3) colours that its file has for `each` "point", "corner" or "face". A point takes their mean."""
    if len(colours) != len({"point": part.points, "corner": part.indices, "face": part.counts}[each]):
        model.notes.append(f"the colours of '{part.name}' do not fit its {each}s, and are left out.")
        return
    if not np.isfinite(colours).all():
        raise Unreadable("has colours that are NaN or infinite", "Remove them and export it again.")
    if colours.min(initial=0) < -1e-3 or colours.max(initial=0) > 1 + 1e-3:
        model.notes.append("vertex colours outside 0 to 1 are held to that range.")
    colours = from_srgb(colours.clip(0, 1)) if srgb else colours.clip(0, 1)
    if each != "point":
        corners, count = np.repeat(colours, part.counts, 0) if each == "face" else colours, len(part.points)
        totals = np.stack([np.bincount(part.indices, channel, count) for channel in corners.T], 1)
        colours = totals / np.maximum(np.bincount(part.indices, minlength=count), 1)[:, None]
    part.colours = colours


def triple(values: np.ndarray | list[float]) -> Triple:
    """Return a colour from its first three channels, or from one grey."""
    red, green, blue = np.broadcast_to(np.ravel(values)[:3], 3).astype(float).tolist()
    return red, green, blue


def _folded(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()
