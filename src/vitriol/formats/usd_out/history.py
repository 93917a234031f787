"""Which frame's layer holds each value of a stage, so that a layer need hold only what changed."""

import hashlib
import itertools
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from vitriol.formats.usd_out.attributes import UsdAttribute
from vitriol.formats.usd_out.compacting import INDEXED
from vitriol.formats.usd_out.layers import TRANSFORM

Digests = Mapping[str, Sequence[str]]
"""An element's attributes, by paths from its prim such as ".points" or "/marked.indices": their types and digests."""
SMALL = ""  # The digest of a value that is written whenever its element changes, since it costs less than a clip.
PASSING = "passing"  # That of one that is written on every frame.
_LARGE = 1 << 12  # Bytes.
_POSE = f".{TRANSFORM}"


def digests_of(attributes: Mapping[str, UsdAttribute]) -> dict[str, str]:
    """Return a digest of each attribute of a mesh or of points, equal on two frames if one value serves both."""
    found, known = dict[str, str](), dict[int, str]()
    if "velocities" in attributes and attributes["velocities"].value.any():
        # USD extrapolates points from their last sample, so that must be this frame's.
        found |= dict.fromkeys(("points", "velocities"), PASSING)
    for name, item in attributes.items():
        if name not in found:
            known[id(item)] = found[name] = known.get(id(item)) or _digest(item.value)
    if "velocities" in found and found["velocities"] != PASSING:  # And the two must have their samples together.
        found["velocities"] = found["points"] = found["points"] and f"{found['points']} at rest"
    return found


def _digest(value: Any) -> str:
    if not isinstance(value, np.ndarray) or value.nbytes < _LARGE:
        return SMALL
    digest = hashlib.sha256(f"{value.dtype}{value.shape}".encode())
    digest.update(np.ascontiguousarray(value).data)
    return digest.hexdigest()[:24]


@dataclass(frozen=True)
class Delta:
    """What a frame's layer leaves to earlier ones. Elements are given by their prims' paths.

    held: the attributes of changed elements that have not changed themselves.
    moved: the elements of which only the transform has.
    gone: the type of each attribute, by its whole path, that the last frame had and this one lacks.
    base: the number of a frame that, opened alone, has all that this one leaves out.
    odd: the whole paths of the indexed primvars that it writes with tables of odd length.
    """

    held: dict[str, list[str]] = field(default_factory=dict)
    moved: list[str] = field(default_factory=list)
    gone: dict[str, str] = field(default_factory=dict)
    base: int | None = None
    odd: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class HeldValues:
    """Some attributes of an element, whose values change on the frames `changes` and hold in between.

    early: those of the changes that take effect a frame sooner.
    """

    attributes: list[str]
    changes: list[int]
    early: list[int]


class FrameHistory:
    """What the frames so far have written, in order. Elements are given by their prims' paths."""

    def __init__(self) -> None:
        self._numbers: list[int] = []
        self._now: dict[str, Digests] = {}
        self._passing: set[str] = set()
        self._changes: dict[str, dict[str, list[int]]] = {}  # The frames that write or take away each attribute.
        self._absences: set[tuple[str, int]] = set()
        self._last_absence: list[int] = []

    @property
    def is_empty(self) -> bool:
        return not self._numbers

    def can_hold(self, element: str) -> bool:
        """Say whether the last frame has an element whose values could serve the next."""
        return element in self._now and element not in self._passing

    def can_move(self, element: str) -> bool:
        """Say whether that element is a mesh, whose transform can change alone."""
        return ".faceVertexCounts" in self._now[element]

    def held(self, element: str, attribute: str, type_name: str, digest: str) -> bool:
        """Say whether the last frame has the same value for an attribute."""
        return digest not in (SMALL, PASSING) and self._now.get(element, {}).get(attribute) == [type_name, digest]

    def is_odd(self, element: str, attribute: str) -> bool:
        """Say whether an attribute has changed an odd number of times, however many frames each value was held."""
        return len(self._changes.get(element, {}).get(attribute, ())) % 2 == 1

    def delta(self, changed: Mapping[str, Digests], moved: Collection[str], same: Collection[str]) -> Delta:
        """Return what the next frame leaves out, if those are its elements."""
        held = {path: [a for a, each in own.items() if self.held(path, a, *each)] for path, own in changed.items()}
        gone = {
            path + attribute: type_name
            for path, before in self._now.items()
            if path not in moved and path not in same
            for attribute, (type_name, _) in before.items()
            if attribute not in changed.get(path, ())
        }
        sources = [self._changes[path][attribute][-1] for path, own in held.items() for attribute in own]
        # An element's extent is written whenever more than its transform is.
        sources += [self._changes[path][".extent"][-1] for path in moved]
        sources += [self._changes[path][_POSE][-1] for path in same]
        base = max(sources + self._last_absence) if sources else None
        odd = [
            path + attribute
            for path, own in changed.items()
            for attribute, (type_name, _) in own.items()
            if type_name in INDEXED and attribute not in held[path] and self.is_odd(path, attribute)
        ]
        return Delta({path: own for path, own in held.items() if own}, list(moved), gone, base, sorted(odd))

    def add(self, number: int, changed: Mapping[str, Digests], delta: Delta) -> None:
        """Go on to a frame."""
        self._numbers.append(number)
        for path, before in list(self._now.items()) if delta.gone else ():
            for attribute in (attribute for attribute in before if path + attribute in delta.gone):
                self._changes[path][attribute].append(number)
                self._absences.add((path + attribute, number))
            if path + _POSE in delta.gone:
                del self._now[path]
            self._last_absence = [number]
        for path, own in changed.items():
            self._now[path], changes = own, self._changes.setdefault(path, {})
            is_passing = any(digest == PASSING for _, digest in own.values())
            (self._passing.add if is_passing else self._passing.discard)(path)
            for attribute in (attribute for attribute in own if attribute not in delta.held.get(path, ())):
                changes.setdefault(attribute, []).append(number)
        for path in delta.moved:
            self._changes[path][_POSE].append(number)

    def holds(self) -> dict[str, list[HeldValues]]:
        """Return, by element, the attributes that some frame has and leaves out, grouped by when they change."""
        found = {}
        for path, attributes in self._changes.items():
            groups: dict[tuple[tuple[int, ...], tuple[int, ...]], list[str]] = {}
            for attribute, changes in attributes.items():
                spans = itertools.pairwise([*changes, self._numbers[-1] + 1])
                gone = {number for number in changes if (path + attribute, number) in self._absences}
                is_late = changes[0] > self._numbers[0]
                if (attribute == _POSE and (gone or is_late)) or (attribute == ".extent" and gone):
                    # Both stay on the frames beside its own, or motion blur would draw it out, or shrink its box, to 0.
                    pairs = itertools.pairwise(changes)
                    early = [n for n in changes[:1] if n > self._numbers[0]] + [n for last, n in pairs if last in gone]
                    groups.setdefault((tuple(n for n in changes if n not in gone), tuple(early)), []).append(attribute)
                elif any(end > start + 1 and start not in gone for start, end in spans):
                    groups.setdefault((tuple(changes), ()), []).append(attribute)
            if groups:
                found[path] = [HeldValues(own, [*changes], [*early]) for (changes, early), own in groups.items()]
        return found
