"""All of an effect's sources together: the size of their action, its voxel size, and how far it may reach."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from vitriol.core.boxes import bounds_of, grown, longest_side
from vitriol.core.mesh import Mesh
from vitriol.effects.build import Build
from vitriol.effects.effect import Poured
from vitriol.effects.framing import bearing_of
from vitriol.effects.scale import Scale
from vitriol.effects.scenes.rooms import check_pool, holds
from vitriol.effects.scenes.scene import Scene
from vitriol.effects.scenes.travel import Travel, extended
from vitriol.effects.sources.budgets import LATE, MORE, OPENING, WIDER, budgeted, settled, unless_outgrown
from vitriol.effects.sources.settings import Pool
from vitriol.effects.sources.streams import Aim, JetDefaults, Stream, aim
from vitriol.geometry.shapes import Shape
from vitriol.shot.layout_items import LayoutItem
from vitriol.sim.particles.sources import Fill
from vitriol.sim.region import box_round, volume_of
from vitriol.sim.simulation import Operator

_LEAST_CELLS = 0.6  # In a stream's radius, under which it falls apart into drops.
_MOST_CELLS = 40_000  # Of liquid in a draft, at eight particles each.
_BESIDE = 0.1  # Of its size: how far from its subject a late stream may land, and count as at the same target.
_CLINGS = 3.0  # The seconds for which a character carries liquid, in an action 3.3 m across.


@dataclass(frozen=True, eq=False)
class Pouring:
    """An effect's sources in a scene.

    streams, added: those that its defaults follow, and those of jets that start late at the same target.
    pools: each with its shapes.
    scale, girth, subject: of the largest action, and the box round all of them, as in `Aim`.
    travel: of the characters that it reaches.
    """

    scene: Scene
    streams: Sequence[Stream]
    pools: Sequence[tuple[Pool, Sequence[Shape | Mesh]]]
    preroll: float
    scale: Scale
    girth: float
    subject: np.ndarray
    travel: Travel | None = None
    added: Sequence[Stream] = ()

    @classmethod
    def of(cls, effect: Poured, scene: Scene, defaults: JetDefaults, size: float | None = None) -> "Pouring":
        """Aim an effect's sources. `size` replaces that of what they hit, unless the effect has its own."""
        size = effect.size or size
        aims = [aim(jet, scene, defaults, effect.preroll, size) for jet in effect.jets]
        added = _additions(aims)
        aims = [each for each in aims if each not in added]
        pools = [(pool, scene.shapes_in(pool.shape, pool.start - effect.preroll)) for pool in effect.pools]
        boxes = [box_round(shapes) for _, shapes in pools]
        for pool, shapes in pools:
            check_pool(scene, shapes, scene.parts_in(pool.shape))
        size = size or max(scene.least_size, *(each.size for each in aims), *(2 * longest_side(box) for box in boxes))
        streams = [stream for each in aims for stream in each.streams]
        girth = max([0.4 * size, *(each.girth for each in aims)])
        subject = bounds_of([each.subject for each in aims] + boxes)
        made = cls(scene, streams, pools, effect.preroll, scene.scale(size), girth, subject)
        made = replace(made, added=[stream for each in added for stream in each.streams])
        named = [part for each in aims for part in each.named]
        wetted = grown(bounds_of([*made.arcs, *boxes]), 0.03 * size)
        if (travel := Travel.through(scene, wetted, made.span[0], size, named)) is None:
            return made
        return replace(made, travel=replace(travel, leads=not named or any(part.deforming for part in named)))

    @property
    def landings(self) -> np.ndarray:
        """Where its streams land, and its pools' middles, as (n, 3)."""
        ends = [arc[-1] for arc in self.arcs]
        return np.array(ends + [shape.bounds.mean(0) for _, shapes in self.pools for shape in shapes])

    @property
    def arcs(self) -> list[np.ndarray]:
        """The points of each flight of its streams in their openings, and of later ones that leave its subject."""
        target = grown(self.subject, _BESIDE * self.scale.size)
        later = [arc for arc in self._later_arcs if not holds(target, arc[[-1, -1]])]
        return [flight.points for stream in self.streams for flight in stream.flights] + later

    @property
    def _later_arcs(self) -> list[np.ndarray]:
        flights = [flight for stream in self.added for flight in stream.flights]
        return [each.points for each in (*flights, *(f for stream in self.all_streams for f in stream.later_flights))]

    @property
    def all_streams(self) -> list[Stream]:
        """Its streams and the added ones by their starts, so that a later one changes no earlier one's seed."""
        return sorted([*self.streams, *self.added], key=lambda stream: stream.start)

    def with_later_arcs(self, box: np.ndarray, margin: float) -> np.ndarray:
        """Return a box as it is, or else grown to hold those later flights that leave it, with a margin in metres."""
        inner, arcs = grown(box, -0.02 * self.scale.size), (bounds_of([arc]) for arc in self._later_arcs)
        return bounds_of([box, *(grown(arc, margin) for arc in arcs if (arc.clip(*inner) != arc).any())])

    @property
    def pool_boxes(self) -> list[np.ndarray]:
        return [box_round(shapes) for _, shapes in self.pools]

    @property
    def bearing(self) -> float | None:
        """Which side its first jet comes from, in degrees from +Z toward +X, unless that is from straight above."""
        if not self.streams:
            return None
        offset = self.arcs[0][0] - self.subject.mean(0)
        return bearing_of(offset, 0.25 * abs(offset[1]))

    @property
    def span(self) -> tuple[float, float]:
        """When its first source starts and its last one stops, in seconds."""
        fills = [pool.start - self.preroll for pool, _ in self.pools]
        return min([s.start for s in self.streams] + fills), max([s.stop for s in self.all_streams] + fills)

    @property
    def carried_until(self) -> float:
        """When characters have shed the last of its liquid, in seconds. A pool wets them for as long as they move."""
        return math.inf if self.pools else self.span[1] + _CLINGS * max(self.scale.time, 0.5)

    @property
    def coarsest(self) -> float:
        """The voxel size beyond which its thinnest stream falls apart into drops."""
        first, thinnest = (
            min([math.inf, *(settled(stream.radius, stream.start) for stream in streams)])
            for streams in (self.streams, self.all_streams)
        )
        return (first if first <= WIDER * thinnest else thinnest) / _LEAST_CELLS

    def volume(self, seconds: float) -> float:
        """Return about how many m³ it has poured once each stream has run for so long at most."""
        held = volume_of(shape for _, shapes in self.pools for shape in shapes)
        opening = sum(each.opening_flow * budgeted(each.stop - each.start, seconds) for each in self.streams)
        whole = sum(each.flow * min(each.stop - each.start, seconds) for each in self.streams)
        for each in self.added:
            left = max(seconds - (each.start - self.span[0]), min(OPENING, seconds))
            whole += each.flow * min(each.stop - each.start, left)
        return unless_outgrown(held + opening, held + whole, MORE)

    def cell(self, draft: float, final: float, seconds: float = 3.0, most: float = _MOST_CELLS) -> float:
        """Return a voxel size: so many cells across the action, finer for a thin stream, and coarser for a flood.

        seconds, most: a draft has at most so many cells of liquid, once each stream has run for so long.
        """
        if self.scene.voxel_size is not None:
            return self.scene.voxel_size
        cell = max(min(self.scale.cell(draft), self.coarsest), (self.volume(seconds) / most) ** (1 / 3))
        return cell * (draft / final if self.scene.take.quality == "final" else 1.0)

    def reach(self, margin: float, depth: float) -> np.ndarray:
        """Return the box that its liquid keeps to.

        margin: the metres round its subject. depth: the most that it follows the set down below that, in metres.
        """
        box = bounds_of([grown(self.subject, margin), *(grown(bounds_of([each]), 0.3 * margin) for each in self.arcs)])
        box = extended(self.with_later_arcs(box, 0.3 * margin), self.travel, 0.5 * margin, self.carried_until)
        under = np.array([box[0] - (0, depth, 0), box[1]])
        box[0, 1] = max(self.scene.ground_in(under, self.subject[0, 1]) - 0.5 * margin, under[0, 1])
        return box

    def operators(self, element: str, attributes: Mapping[str, Any] | None = None, **more: Any) -> list[Operator]:
        """Return its emitters and fills. `more` are further settings of each smooth stream's `Emit`."""
        attributes = attributes or {}
        found: list[Operator] = []
        for seed, stream in enumerate(self.all_streams):
            found += stream.emitters(element, attributes, seed, **more)
        for pool, shapes in self.pools:
            name, start = pool.shape if isinstance(pool.shape, str) else "", pool.start - self.preroll
            found.append(Fill(element, shapes, start, pool.velocity, attributes, name, trim=pool.trim))
        return found

    def draw(self, build: Build, label: str, cell: float) -> None:
        """Put its sources, their arcs and a voxel in the layout."""
        for stream in self.all_streams:
            chosen = {"radius": stream.radius, "speed": stream.speed, "stop": stream.stop + self.preroll}
            chosen = {f"{stream.name}.{name}": value for name, value in (chosen | {"size": self.scale.size}).items()}
            build.layout.append(LayoutItem("source", f"{label} from {stream.name}", stream.mouth, chosen))
            build.draw("arc", label, *(flight.points for flight in (*stream.flights, *stream.later_flights)))
        for _, shapes in self.pools:
            build.draw("source", f"{label} pool", *shapes)
        build.draw_voxel(label, self.landings[0], cell)


def _additions(aims: Sequence[Aim]) -> list[Aim]:
    """Return the jets that start late, and land where the earlier ones act."""
    first = min((each.streams[0].start for each in aims), default=0.0)
    if not (late := [each for each in aims if each.streams[0].start >= first + LATE]):
        return []
    early = [each for each in aims if each not in late]
    target = grown(bounds_of([each.subject for each in early]), _BESIDE * max(each.size for each in early))
    landings = ([flight.points[-1] for stream in each.streams for flight in stream.flights] for each in late)
    return [each for each, points in zip(late, landings, strict=True) if holds(target, bounds_of([np.array(points)]))]
