"""A scene's hierarchy, and the prims that an artist's names for them mean."""

import functools
import posixpath
from collections.abc import Iterator, Sequence

import numpy as np

from vitriol.core.errors import VitriolError, suggestion
from vitriol.effects.scenes.patterns import as_exported, path_rule
from vitriol.formats.opening import reading
from vitriol.formats.scene_file import SceneFile, parent_of

_SHAPES = ("mesh", "curves")


class Outline:
    """The prims of a `file`, by path."""

    def __init__(self, file: SceneFile) -> None:
        self.file = file
        self._children: dict[str, list[str]] = {path: [] for path in file.prims}
        for path in list(file.prims)[1:]:
            self._children.setdefault(parent_of(path), []).append(path)

    def under(self, path: str) -> Iterator[str]:
        """Yield a path and all those under it."""
        yield path
        for child in self._children[path]:
            yield from self.under(child)

    def holds(self, path: str, kind: str) -> bool:
        """Say whether there is a prim of some kind at or under a path."""
        return any(self.file.prims[each].kind == kind for each in self.under(path))

    def shape_of(self, path: str) -> str:
        """Return the mesh or curves that a transform stands for, as Blender writes an object; or else the path."""
        prims, children = self.file.prims, self._children[path]
        if prims[path].kind != "transform" or len(children) != 1 or prims[children[0]].kind not in _SHAPES:
            return path
        with reading(self.file.path):
            own, shapes = (prims[each].transforms(np.zeros(1)) for each in (path, children[0]))
        return children[0] if np.array_equal(own, shapes) else path

    def find(self, typed: str, owner: str = "/") -> list[str]:
        """Return the prims that a path, a pattern or a bare name matches. "../" begins a path from the `owner`."""
        text = typed.strip().strip("<>\"'").replace("|", "/")  # As USD and Maya write paths.
        text = posixpath.normpath(posixpath.join(owner, text)) if text.startswith(("./", "../")) else text
        if exact := [each for each in (typed, text) if each in self.file.prims][:1]:
            return exact
        rule, loose = path_rule(text, under=False), path_rule(as_exported(text.lower()), under=False)
        return [path for path in self.file.prims if rule.fullmatch(path)] or [
            path for path, plain in self._loose_paths.items() if loose.fullmatch(plain)
        ]

    def named(self, typed: str, label: str, owner: str = "/") -> list[str]:
        """Return as `find` does, but refuse a name that means no prim, or several though it is no pattern."""
        if not (found := self.find(typed, owner)):
            known = self.file.prims if "/" in typed else {path.rpartition("/")[2] for path in self.file.prims}
            remedy = suggestion(typed, known) or " `vitriol info` lists a file's prims."
            raise VitriolError(f"{label} names '{typed}', which is no prim of {self.file.path.name}.{remedy}")
        if not is_pattern(typed) and len(found := topmost(found)) > 1:
            raise VitriolError(f"{label} names '{typed}', which may be {found[0]} or {found[1]}. Give its whole path.")
        return found

    @functools.cached_property
    def _loose_paths(self) -> dict[str, str]:
        return {path: as_exported(path.lower()) for path in self.file.prims}


def is_pattern(typed: str) -> bool:
    return "*" in typed or "?" in typed


def topmost(paths: Sequence[str]) -> list[str]:
    """Return those of some paths that lie under none of the others. The root is left out of several."""
    given = set(paths) - {"/"}

    def is_covered(path: str) -> bool:
        return path != "/" and (parent_of(path) in given or is_covered(parent_of(path)))

    return [path for path in paths if path in given and not is_covered(path)] or list(paths)
