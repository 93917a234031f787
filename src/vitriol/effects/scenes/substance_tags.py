"""What a file's tags say that its prims are made of."""

import math
from dataclasses import replace

from vitriol.core.errors import VitriolError, unknown
from vitriol.formats.scene_file import Prim, SceneFile, parent_of
from vitriol.shading.looks.substances import SUBSTANCES, Substance
from vitriol.shot.parameters import Parameter, Range

_INERT = "none"
_HOLLOW = Parameter("The tag hollow", bool, True, None, "", Range())
_DYNAMIC = Parameter("The tag dynamic", bool, True, False, "", Range())


def tagged_substances(file: SceneFile) -> dict[str, Substance | None]:
    """Return each prim's substance, by path. It and its density are inherited, and a new substance has its own."""
    stated: dict[str, tuple[Substance | None, float | None]] = {}
    for path, prim in file.prims.items():
        substance, density = stated.get(parent_of(path), (None, None))
        if "dynamic" in prim.tags and _DYNAMIC.checked(_constant(prim, "dynamic")):
            raise VitriolError(f"{path} is tagged dynamic, and free bodies are not simulated yet. Remove the tag.")
        if "substance" in prim.tags:
            substance, density = _substance(prim), density if substance is None else None
        if "density" in prim.tags and not _is_source(prim):
            density = _density(prim)
        stated[path] = substance, density
    made = {pair: replace(pair[0], density=pair[1]) if pair[0] and pair[1] else pair[0] for pair in {*stated.values()}}
    return {path: made[pair] for path, pair in stated.items()}


def tagged_hollows(file: SceneFile) -> dict[str, bool | None]:
    """Return whether each prim is said to be a vessel, by path. That is inherited."""
    stated: dict[str, bool | None] = {}
    for path, prim in file.prims.items():
        is_own = "hollow" in prim.tags
        stated[path] = _HOLLOW.checked(_constant(prim, "hollow")) if is_own else stated.get(parent_of(path))
    return stated


def _is_source(prim: Prim) -> bool:
    """Return whether a prim's density is that of a liquid."""
    return "effect" in prim.tags and str(prim.tags["effect"].value).strip().lower() not in ("melt", "fire")


def _substance(prim: Prim) -> Substance | None:
    name = str(_constant(prim, "substance")).strip().lower()
    if name != _INERT and name not in SUBSTANCES:
        raise unknown(f"substance on {prim.path}:", name, [*SUBSTANCES, _INERT])
    return SUBSTANCES.get(name)


def _density(prim: Prim) -> float:
    value = _constant(prim, "density")
    try:
        density = float(str(value))
    except ValueError:
        density = math.nan
    if not 0 < density < math.inf:
        raise VitriolError(f"The density on {prim.path} is {value!r}; give a number above 0, in kg/m³.")
    return density


def _constant(prim: Prim, name: str) -> object:
    if prim.tags[name].samples:
        raise VitriolError(f"The {name} on {prim.path} changes over time, which it cannot. Remove its keys.")
    return prim.tags[name].value
