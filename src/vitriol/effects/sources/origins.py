"""What a jet comes from, and the nozzles on that."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from vitriol.core.boxes import bounds_of
from vitriol.core.maths import unit
from vitriol.effects.scenes.parts import Locator, SceneCurve, ScenePart
from vitriol.effects.scenes.samples import SurfaceSamples
from vitriol.effects.scenes.scene import Scene
from vitriol.effects.sources.aiming import Animated
from vitriol.effects.sources.settings import Jet
from vitriol.geometry.polylines import arc_lengths, points_along
from vitriol.sim.particles.sources import format_point

_MOST_NOZZLES = 24  # Along a curve, and half as many on a mesh. Each is an operator.
_APART = 2.2  # Radii between nozzles, at the least.


class Opening(NamedTuple):
    """A nozzle's place, and its own direction if it has one."""

    place: Animated
    heading: Animated | None = None


@dataclass(frozen=True, eq=False)
class JetOrigin:
    """A locator, a point, a `curve` or some `parts`, with the `middle` of it and its `name` in messages."""

    name: str
    middle: Opening
    curve: SceneCurve | None = None
    parts: Sequence[ScenePart] = ()

    @classmethod
    def of(cls, jet: Jet, scene: Scene) -> "JetOrigin":
        if not isinstance(jet.origin, str | Locator | SceneCurve | ScenePart):
            place = Animated.of("A jet's origin", jet.origin)
            return cls(format_point(place.at(jet.start)), Opening(place))
        name = jet.origin if isinstance(jet.origin, str) else jet.origin.path
        found = scene.named(jet.origin) if isinstance(jet.origin, str) else jet.origin
        if isinstance(found, Locator):
            return cls(name, Opening(Animated.on(found, found.position), Animated.on(found, found.direction, False)))
        if isinstance(found, SceneCurve):
            return cls(name, Opening(Animated.on(found, bounds_of(found.curves).mean(0))), curve=found)
        parts = [found] if isinstance(found, ScenePart) else found
        return cls(
            name, Opening(Animated.on(parts[0], bounds_of([part.bounds for part in parts]).mean(0))), parts=parts
        )

    def bounds(self, time: float) -> np.ndarray:
        """Return a box round it, with some room."""
        size = np.ptp(bounds_of([part.bounds for part in self.parts]), axis=0) if self.parts else np.zeros(3)
        return self.middle.place.at(time) + np.outer([-0.7, 0.7], size)

    def openings(self, radius: float, toward: np.ndarray | None) -> list[Opening]:
        """Return its nozzles. Those of a mesh are on the side that faces the point `toward`, if there is one."""
        if self.curve is not None:
            return _along(self.curve, radius)
        return _over(self.parts, radius, toward) if self.parts else [self.middle]


def _along(prim: SceneCurve, radius: float) -> list[Opening]:
    runs = [arc_lengths(curve) for curve in prim.curves]
    gap, points = max(_APART * radius, sum(run[-1] for run in runs) / _MOST_NOZZLES), []
    for curve, run in zip(prim.curves, runs, strict=True):
        count = max(int(run[-1] / gap), 1)
        points += list(points_along(curve, run, (np.arange(count) + 0.5) * run[-1] / count))
    return [Opening(Animated.on(prim, point)) for point in points]


def _over(parts: Sequence[ScenePart], radius: float, toward: np.ndarray | None) -> list[Opening]:
    samples, chosen = SurfaceSamples(parts), list[int]()
    points, normals, gaps = samples.points, samples.normals, np.full(len(samples.points), np.inf)
    if toward is not None:
        facing = np.einsum("nx,nx->n", normals, unit(toward - points))
        if facing.max() < 0:  # An open sheet has no inside, and pours from either face.
            normals, facing = -normals, -facing
        gaps[facing < 0.5 * facing.max()] = 0
    while len(chosen) < _MOST_NOZZLES // 2 and gaps.max() > _APART * radius:
        chosen.append(int(gaps.argmax()))
        gaps = np.minimum(gaps, np.linalg.norm(points - points[chosen[-1]], axis=1))
    lifted = points + 2 * radius * normals
    return [
        Opening(Animated.on(samples.part(n), lifted[n]), Animated.on(samples.part(n), normals[n], False))
        for n in chosen
    ]
