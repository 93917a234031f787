"""Drawing a run's frames with the preview over a plate."""

import functools
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from vitriol.core.mesh import Mesh
from vitriol.core.volume import Volume
from vitriol.shot.output.set_roles import IN_PLACE, SetRole

if TYPE_CHECKING:
    from vitriol.render.aovs import Aovs
    from vitriol.render.motion.shutter import Shutter


class CleanSet:
    """The set as a plate shows it, drawn again only when it or the camera changes.

    renderer_at: gives a preview of its own for each moment. first: returns the meshes of the run's first frame.
    is_animated: whether any material is.
    """

    def __init__(
        self, roles: Mapping[str, SetRole], renderer_at: Callable[[float], Any], first: Callable[[], Mapping[str, Any]],
        metres: float, is_animated: bool,
    ) -> None:  # fmt: skip
        self._named = {role: {name for name in roles if roles[name] == role} for role in SetRole}
        self._renderer_at, self._read_first, self._is_animated = renderer_at, first, is_animated
        self._tolerance = IN_PLACE * metres
        self._last: tuple[list[Any], Aovs] | None = None

    def split(
        self, renderer: Any, shown: Mapping[str, Any], time: float, shutter: "Shutter"
    ) -> tuple[np.ndarray, np.ndarray]:
        """Draw a frame, and return it as `split_from_set` does."""
        from vitriol.render.plate import INTACT, split_from_set, with_intact

        whole, damaged = self._named[SetRole.SET], self._named[SetRole.DAMAGED]
        marked = {n: with_intact(each, self._tolerance) for n, each in self._meshes(shown, damaged).items()}
        full = renderer.layers({**shown, **marked}, time, {INTACT: 1}, shutter)
        volumes = [name for name, each in shown.items() if isinstance(each, Volume)]
        return split_from_set(full, self._clean(shown, time, shutter), whole, damaged, volumes)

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
