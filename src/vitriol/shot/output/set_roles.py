"""Which of a delivery's elements are the set, which a plate shows already, and which are the effect."""

import fnmatch
from collections.abc import Iterable, Sequence
from enum import StrEnum

from vitriol.core.errors import unknown
from vitriol.shot.take import Delivery

IN_PLACE = 0.002
"""A point within this share of the camera's distance from its "rest" has not moved."""
MARKS = ("char", "wet")


class SetRole(StrEnum):
    """What an element is to a plate."""

    EFFECT = "effect"  # The plate lacks it.
    SET = "set"  # The plate has it as it is.
    DAMAGED = "damaged"  # The plate has it as on the first frame. What is cut or has moved is the effect.
    ANIMATED = "animated"  # It is damaged and animated too, so it is all the effect, which covers the plate's.


def user_paths(delivery: Delivery) -> dict[str, str]:
    """Return the path in the user's scene of each element that stands for a part of it."""
    link = delivery.scene
    return {name: path for name, path in {**link.prims, **link.paths}.items() if path.startswith("/")} if link else {}


def set_roles(delivery: Delivery, names: Iterable[str], cg: Sequence[str] = ()) -> dict[str, SetRole]:
    """Return the role of each element that is drawn. `cg` has paths or patterns of parts that the plate lacks."""
    roles = {name: _role(delivery, name) for name in names if name not in delivery.hidden}
    paths = user_paths(delivery)
    parts = {name: {name, paths.get(name, name)} for name, role in roles.items() if role != SetRole.EFFECT}
    for pattern in cg:
        if not (found := [name for name, labels in parts.items() if any(_fits(each, pattern) for each in labels)]):
            raise unknown("part of the set for --cg:", pattern, {paths.get(name, name) for name in parts})
        roles |= dict.fromkeys(found, SetRole.EFFECT)
    return roles


def _fits(path: str, pattern: str) -> bool:
    return f"{path}/".startswith(f"{pattern.rstrip('/')}/") or fnmatch.fnmatchcase(path, pattern)


def _role(delivery: Delivery, name: str) -> SetRole:
    link, material = delivery.scene, delivery.materials.get(name)
    if material is not None and material.kind == "liquid":  # Held out, glass would hide what is behind it.
        return SetRole.EFFECT
    if name in delivery.still:
        return SetRole.SET
    if link is None or name not in link.prims:
        return SetRole.DAMAGED if name.startswith("solids/") else SetRole.EFFECT
    if name in link.animated:
        return SetRole.ANIMATED
    is_free = any(name in body.elements for body in link.bodies)
    return SetRole.DAMAGED if is_free or name in link.changed else SetRole.SET
