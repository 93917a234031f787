"""What a stage's prims and primvars are called."""

import re
import unicodedata
from collections.abc import Iterable, Mapping

ROOT = "/shot"
RESERVED = ("camera", "lights", "materials")
MARKED = "marked"  # The subset of a mesh's faces on which primvars stand for its maps.
UNMARKED = "unmarked"
INDICES = ":indices"  # After the name of an indexed primvar.
TINT = "materialTint"
OPACITY = "materialOpacity"
MATERIAL_PRIMVARS = {
    "displayColor": "color3f",
    TINT: "color3f",
    "materialColor": "color3f",
    "materialEmission": "color3f",
    "materialRoughness": "float",
    "materialMetallic": "float",
    "materialDisplacement": "float",
    OPACITY: "float",
}
_KEPT = ("st", "displayOpacity", *MATERIAL_PRIMVARS)  # Primvars that no attribute may take.


def identifiers(names: Iterable[str], taken: Iterable[str] = ()) -> list[str]:
    """Return a distinct USD identifier for each name. Names that are valid already get first pick."""
    names, used = list(names), set(taken)
    chosen = [""] * len(names)
    for index in sorted(range(len(names)), key=lambda index: _identifier(names[index]) != names[index]):
        stem = chosen[index] = _identifier(names[index])
        count = 1
        while chosen[index] in used:
            count += 1
            chosen[index] = f"{stem}_{count}"
        used.add(chosen[index])
    return chosen


def primvar_names(attributes: Iterable[str], taken: Iterable[str] = ()) -> list[str]:
    """Return the primvars that hold an element's attributes."""
    return identifiers(attributes, [*_KEPT, *taken])


def primvar_name(attribute: str) -> str:
    return primvar_names([attribute])[0]


def prim_paths(names: Iterable[str]) -> dict[str, str]:
    """Return a distinct prim path under /shot for each element's name, in which "/" makes groups."""
    paths: dict[str, str] = {}

    def place(parent: str, below: Mapping[str, list[str]]) -> None:
        # Geometry may not hold geometry, so an element and a group of one name are separate prims.
        leaves = [name for name, steps in below.items() if len(steps) == 1]
        groups: dict[str, dict[str, list[str]]] = {}
        for name, steps in below.items():
            if len(steps) > 1:
                groups.setdefault(steps[0], {})[name] = steps[1:]
        chosen = identifiers([below[name][0] for name in leaves] + list(groups), RESERVED if parent == ROOT else ())
        paths.update((name, f"{parent}/{identifier}") for name, identifier in zip(leaves, chosen, strict=False))
        for group, identifier in zip(groups.values(), chosen[len(leaves) :], strict=True):
            place(f"{parent}/{identifier}", group)

    place(ROOT, {name: name.split("/") for name in names})
    return paths


def _identifier(name: str) -> str:
    unaccented = "".join(letter for letter in unicodedata.normalize("NFKD", name) if not unicodedata.combining(letter))
    word = re.sub(r"[^A-Za-z0-9_]", "_", unaccented)
    return word if word and not word[0].isdigit() else f"_{word}"
