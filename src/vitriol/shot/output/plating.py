"""Drawing a run's frames with the preview over a plate."""

import functools
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from vitriol.core.mesh import Mesh
from vitriol.core.volume import Volume
from vitriol.shading.materials import BaseMaterial, ElementKind, material_for
from vitriol.shot.output.set_roles import IN_PLACE, SetRole

if TYPE_CHECKING:
    from vitriol.render.aovs import Aovs
    from vitriol.render.motion.shutter import Shutter


def _kind(element: Any) -> ElementKind:
    return "mesh" if isinstance(element, Mesh) else "volume" if isinstance(element, Volume) else "particles"


class CleanSet:
    """The set as a plate shows it, drawn again only when it or the camera changes.

    renderer_at: gives a preview of its own for each moment. first: returns the meshes of the run's first frame.
    metres: from the camera to its target.
    """

    def __init__(
        self, roles: Mapping[str, SetRole], renderer_at: Callable[[float], Any], first: Callable[[], Mapping[str, Any]],
        metres: float, materials: Mapping[str, BaseMaterial],
    ) -> None:  # fmt: skip
        self._named = {role: {name for name in roles if roles[name] == role} for role in SetRole}
        self._renderer_at, self._read_first, self._materials = renderer_at, first, materials
        of_set = (materials.keys() & roles.keys()) - self._named[SetRole.EFFECT]
        self._is_animated = any(materials[name].is_animated for name in of_set)
        self._tolerance = IN_PLACE * metres
        self._last: tuple[list[Any], Aovs] | None = None

    def split(
        self, renderer: Any, shown: Mapping[str, Any], time: float, shutter: "Shutter"
    ) -> tuple[np.ndarray, np.ndarray]:
        """Draw a frame, and return it as `split_from_set` does."""
        from vitriol.render.plate import INTACT, split_from_set, with_intact

        whole, damaged = self._named[SetRole.SET], self._named[SetRole.DAMAGED]
        meshes = self._meshes(shown, damaged)
        marked = {name: with_intact(each, self._originals.get(name), self._tolerance) for name, each in meshes.items()}
        full = renderer.layers({**shown, **marked}, time, {INTACT: 1}, shutter)
        kinds = {name: material_for(name, _kind(each), self._materials.get(name)).kind for name, each in shown.items()}
        return split_from_set(full, self._clean(shown, time, shutter), whole, damaged, kinds)

    def _clean(self, shown: Mapping[str, Any], time: float, shutter: "Shutter") -> "Aovs":
        from vitriol.render.motion.shutter import Shutter

        now = self._meshes(shown, self._named[SetRole.SET] | self._named[SetRole.ANIMATED])
        renderer = self._renderer_at(time)
        sources = [renderer, *now.values()]
        if self._is_animated or self._last is None or list(map(id, sources)) != list(map(id, self._last[0])):
            moving = Shutter(shutter.seconds, shutter.drift, {n: each for n, each in shutter.rates.items() if n in now})
            self._last = sources, renderer.layers(now | self._originals, time, {}, moving)
        return self._last[1]

    @functools.cached_property
    def _originals(self) -> dict[str, Mesh]:
        return self._meshes(self._read_first(), self._named[SetRole.DAMAGED])

    @staticmethod
    def _meshes(elements: Mapping[str, Any], names: set[str]) -> dict[str, Mesh]:
        return {name: each for name, each in elements.items() if name in names and isinstance(each, Mesh)}
