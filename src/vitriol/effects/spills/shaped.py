"""What water and sand share: the shaping of what is in the air, drains and a layout."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Annotated

import numpy as np

from vitriol.core.internal import internal
from vitriol.core.tracks import Number, Track
from vitriol.effects.build import Build
from vitriol.effects.effect import Poured
from vitriol.effects.scenes.colliders import drain_beyond
from vitriol.effects.scenes.parts import ScenePart
from vitriol.effects.scenes.scene import Scene
from vitriol.effects.settings import VECTOR, Mask, Point
from vitriol.effects.sources.pouring import Pouring
from vitriol.effects.spills.limits import spill_view
from vitriol.geometry.shapes import Box
from vitriol.shot.parameters import Range
from vitriol.sim.masks import near
from vitriol.sim.particles.sources import Sink
from vitriol.sim.simulation import Operator


@internal("draw", "drains")
@dataclass(frozen=True, eq=False)
class Shaped(Poured):
    """The base of the effects that shaping forces draw into strands (Yuksel, Maxwell and Peterson 2014)."""

    _: KW_ONLY
    shaping: Annotated[
        Number | None, "Multiplies the shaping forces. By default 1 for drops and grains, and 0, or off, for a liquid.",
        Range(0, 20),
    ] = None  # fmt: skip
    shaping_radius: Annotated[Number | None, "How far apart strands form, in metres.", Range(1e-6, 1e4)] = None
    turbulence: Annotated[Number, "Multiplies the eddies that break up a falling stream.", Range(0, 20)] = 1.0
    wind: Annotated[Point | Track | None, "That blows what is in the air, in m/s.", VECTOR] = None
    drain: Annotated[Mask, "Regions in which it vanishes. A prim that serves as one is hidden."] = ()
    count: Annotated[int | None, "About how many drops or grains there are at most.", Range(100, 1e8)] = None
    grain: Annotated[
        float | None, "The radius of a drop or grain, in metres. By default, fewer are larger.", Range(1e-7, 100)
    ] = None

    def takes(self, scene: Scene) -> Sequence[ScenePart]:
        return [*super().takes(scene), *scene.parts_in(self.drain)]

    def drains(self, scene: Scene, element: str, limit: np.ndarray | None) -> list[Operator]:
        """Return the sinks of its drains, and of all that is beyond its limit."""
        inside = [Sink(element, near(shape)) for shape in scene.shapes_in(self.drain)]
        return [*inside, *([] if limit is None else [drain_beyond(element, limit)])]

    def draw(self, build: Build, pouring: Pouring, label: str, cell: float, limit: np.ndarray) -> None:
        pouring.draw(build, label, cell)
        build.draw("limit", label, Box(*limit.tolist()))
        build.draw("mask", "drain", *pouring.scene.shapes_in(self.drain))
        build.views.append(spill_view(pouring))
