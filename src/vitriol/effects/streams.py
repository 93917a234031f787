"""Turning an effect's sources into emitters, with the defaults that the scene suggests."""

import math
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from vitriol.core.errors import VitriolError, VitriolWarning
from vitriol.core.maths import unit
from vitriol.core.tracks import Number, Track, Vector, keyed_values, mapped, number_at
from vitriol.effects.aiming import Moving, Sights, SurfaceSamples, Throw, key_times, target_of
from vitriol.effects.colliders import check_outside
from vitriol.effects.parts import Locator, SceneCurve, ScenePart, bounds_of, box_about
from vitriol.effects.scene import Scene
from vitriol.effects.sources import Jet
from vitriol.effects.tracing import Flight, fly
from vitriol.sim.particles.bursts import gush
from vitriol.sim.particles.emitters import Emit, Nozzle
from vitriol.sim.particles.sources import format_point

_KEYS_A_SECOND = 48
_MOST_NOZZLES = 24  # Of a curve or a mesh. Each is an operator.
_BURST_SHARE = 0.7  # Of the time from one burst to the next.
_LONGEST_GUSH = 60.0  # Seconds, beyond which a rough jet that never stops is smooth.
Opening = tuple[Moving, Moving | None]  # A nozzle's place, and its own direction if it has one.


@dataclass(frozen=True)
class Habit:
    """What an effect's jets do where the artist has not said.

    width: the radius, as a share of the girth of what it hits.
    vigour: its speed, as a multiple of the least that reaches its target.
    seconds: how long it lasts in an action 3.3 m across. bursts: how many it comes in, if it has no `stop`.
    """

    width: float
    vigour: float = 1.25
    seconds: float = math.inf
    bursts: int = 1
    wander: float = 0.0
    roughness: float = 0.0
    fan: float = 0.0


@dataclass(frozen=True, eq=False)
class Stream:
    """One nozzle's flow from `start` to `stop`, with its `flights` at a few moments. `inherit` is as in `Emit`."""

    name: str
    position: Vector
    velocity: Vector
    radius: Number
    start: float
    stop: float
    inherit: float
    roughness: float
    fan: Number
    stretch: float
    flights: Sequence[Flight]

    @property
    def speed(self) -> Number:
        return mapped(self.velocity, lambda velocity: float(np.linalg.norm(velocity)))

    @property
    def flow(self) -> float:
        """The most that it pours, in m³/s."""
        return math.pi * max(keyed_values(self.radius)) ** 2 * self.stretch * max(keyed_values(self.speed))

    def emitters(self, element: str, attributes: Mapping[str, Any], seed: int, **more: Any) -> list[Emit]:
        """Return its emitters. `more` are further settings of a smooth stream's `Emit`."""
        shared: dict[str, Any] = {"attributes": attributes, "name": self.name, "inherit": self.inherit}
        if self.roughness:
            thrown = element, self.position, self.velocity, self.radius, self.start, self.stop
            return gush(*thrown, roughness=self.roughness, seed=seed, **shared)
        direction = mapped(self.velocity, lambda velocity: velocity if np.any(velocity) else (0.0, -1.0, 0.0))
        nozzle = Nozzle(self.position, direction, self.radius, stretch=self.stretch)
        return [Emit(element, nozzle, self.speed, self.start, self.stop, spread=self.fan, **shared | more)]


@dataclass(frozen=True, eq=False)
class Aim:
    """A jet in its scene.

    size: of its action, in metres: that of what it hits, unless the jet or the camera shows that only a part matters.
    girth: the same for a cube of the same bulk.
    subject: a box of that size round where it lands.
    """

    streams: Sequence[Stream]
    size: float
    girth: float
    subject: np.ndarray


def aim(jet: Jet, scene: Scene, habit: Habit, preroll: float = 0.0, size: float | None = None) -> Aim:
    """Return a jet's streams, which start `preroll` seconds early, or refuse it. `size` replaces its action's own."""
    origin = _origin(jet, scene)
    name, (centre, heading) = _name(jet), _opening(origin)
    throw, start = Throw(name, jet.speed, habit.vigour, scene.gravity), jet.start - preroll
    is_mesh = isinstance(origin, list) and isinstance(origin[0], ScenePart)
    open_air = scene.without(origin) if is_mesh else scene  # type: ignore[arg-type]
    target = None if jet.at is None else target_of(scene, jet.at)
    if not is_mesh:
        check_outside(scene, name, centre.at(start), start, target if isinstance(target, list) else ())
    sights = Sights(open_air, throw, centre, target, start) if isinstance(target, list) else None
    middle = sights.middle if sights else target if isinstance(target, Moving) else None
    launcher = _Launcher(open_air, jet, throw, bool(sights and sights.lob))
    first = launcher.flights((centre, heading), middle, np.array([start]))[0]
    if not first.lands and jet.at is None and not len(centre.keys):
        warnings.warn(f"The jet from {name} hits nothing. Turn it, or give it a target.", VitriolWarning, stacklevel=2)

    subject = _subject(
        scene, jet, first, target if isinstance(target, list) else [first.part] if first.part else [], size
    )
    size = size or float(np.ptp(subject, axis=0).max())
    girth = max(float(np.prod(np.ptp(subject, axis=0))) ** (1 / 3), 0.4 * size)
    radius = habit.width * girth if jet.radius is None else jet.radius
    is_smooth = jet.fan is not None or jet.stretch > 1
    roughness = (0.0 if is_smooth else habit.roughness) if jet.roughness is None else jet.roughness
    lasts = habit.seconds * float(np.clip(scene.scale(size).time, 0.4, 2.5))
    stop = (jet.start + lasts if jet.stop is None else jet.stop) - preroll
    bursts = jet.bursts or (habit.bursts if jet.stop is None else 1)
    if stop == math.inf and bursts > 1:
        raise VitriolError(f"The jet from {name} has bursts and never ends; give it a stop.")

    wander = habit.wander if jet.wander is None else jet.wander
    spots: Sequence[Moving | None] = [middle] * bursts
    if sights and wander and bursts > 1:
        spots = sights.spots(bursts, wander, size)
    elif sights and wander:
        spots = [_wandering(sights.spots(3, wander, size), start, min(stop, start + 3))]
    period = (stop - start) / (bursts - 1 + _BURST_SHARE) if bursts > 1 else 0.0
    openings = _openings(
        origin, (centre, heading), max(keyed_values(radius)), None if middle is None else middle.at(start)
    )
    streams = []
    for count, spot in enumerate(spots):
        begin = start + count * period
        end = begin + _BURST_SHARE * period if bursts > 1 else stop
        spans = [(begin, end, roughness)]
        if roughness and end - begin > _LONGEST_GUSH:
            spans = [(begin, begin + _LONGEST_GUSH, roughness), (begin + _LONGEST_GUSH, end, 0.0)]
        for opening in openings:
            own = spot if spot is None or len(openings) == 1 else _beside(spot, opening[0], centre, subject, begin)
            fan = habit.fan if jet.fan is None else jet.fan
            streams += [launcher.stream(opening, own, radius, *span, fan) for span in spans]
    return Aim(streams, size, girth, subject)


@dataclass(frozen=True, eq=False)
class _Launcher:
    """Finds a jet's velocity at any moment, from any of its nozzles."""

    scene: Scene
    jet: Jet
    throw: Throw
    lob: bool

    def stream(
        self, opening: Opening, spot: Moving | None, radius: Number, start: float, stop: float, roughness: float,
        fan: Number,
    ) -> Stream:  # fmt: skip
        moving = [each.keys for each in (*opening, spot) if each is not None]
        times = _sample_times(
            np.concatenate([*moving, *map(key_times, (self.jet.speed, self.jet.direction))]), start, stop
        )
        positions, velocities = [opening[0].at(time) for time in times], self.velocities(opening, spot, times)
        shown = np.unique(times[np.linspace(0, len(times) - 1, 5).astype(int)])
        return Stream(
            self.throw.name, _keyed(times, positions), _keyed(times, velocities), radius, start, stop,
            float(spot is None), roughness, fan, self.jet.stretch, self.flights(opening, spot, shown),
        )  # fmt: skip

    def velocities(self, opening: Opening, spot: Moving | None, times: np.ndarray) -> list[np.ndarray]:
        place, heading = opening
        if spot is None:
            if self.jet.direction is not None or heading is None:
                heading = Moving.of(
                    "A jet's direction", (0, -1, 0) if self.jet.direction is None else self.jet.direction
                )
            ways = [unit(heading.at(time)) for time in times]
            if not np.any(ways[0]):
                raise VitriolError(
                    f"The direction of the jet from {self.throw.name} is zero; give the way that it goes."
                )
            speed = self.throw.speed_along(self.scene, place.at(times[0]), ways[0], times[0])
            return [way * number_at(speed, time) for way, time in zip(ways, times, strict=True)]
        found = [self.throw.toward(place, spot, time, self.lob) for time in times]
        needed, time = max((lacking, time) for (_, lacking), time in zip(found, times, strict=True))
        if needed:
            at = self.jet.at if isinstance(self.jet.at, str) else format_point(spot.at(time))
            step = 10.0 ** (math.floor(math.log10(needed)) - 2)
            raise VitriolError(
                f"The jet from {self.throw.name} cannot reach {at} at {number_at(self.jet.speed or 0, time):.3g} m/s. "
                f"Give it a speed of {math.ceil(1.001 * needed / step) * step:.4g} or more, or leave its speed out."
            )
        return [velocity for velocity, _ in found]

    def flights(self, opening: Opening, spot: Moving | None, times: np.ndarray) -> list[Flight]:
        flights = []
        for time, velocity in zip(times, self.velocities(opening, spot, times), strict=True):
            carried = 0.0 if spot else (opening[0].at(time + 5e-3) - opening[0].at(time - 5e-3)) / 1e-2
            flights.append(fly(self.scene, opening[0].at(time), velocity + carried, time))
        return flights


def origin_bounds(jet: Jet, scene: Scene, preroll: float) -> np.ndarray:
    """Return a box round what a jet comes from as it starts."""
    origin = _origin(jet, scene)
    is_mesh = isinstance(origin, list) and isinstance(origin[0], ScenePart)
    size = np.ptp(bounds_of([part.bounds for part in origin]), axis=0) if is_mesh else np.zeros(3)
    return _opening(origin)[0].at(jet.start - preroll) + np.outer([-0.7, 0.7], size)


def _origin(jet: Jet, scene: Scene) -> Any:
    origin = scene.named(jet.origin) if isinstance(jet.origin, str) else jet.origin
    return [origin] if isinstance(origin, ScenePart) else origin


def _name(jet: Jet) -> str:
    origin = getattr(jet.origin, "path", jet.origin)
    return origin if isinstance(origin, str) else format_point(Moving.of("A jet's origin", origin).at(jet.start))  # type: ignore[arg-type]


def _opening(origin: Any) -> Opening:
    """Return the middle of what a jet comes from."""
    if isinstance(origin, Locator):
        return Moving.on(origin, origin.position), Moving.on(origin, origin.direction, is_point=False)
    if isinstance(origin, SceneCurve):
        return Moving.on(origin, bounds_of(origin.curves).mean(0)), None
    if isinstance(origin, list) and isinstance(origin[0], ScenePart):
        return Moving.on(origin[0], bounds_of([part.bounds for part in origin]).mean(0)), None
    return Moving.of("A jet's origin", origin), None


def _openings(origin: Any, middle: Opening, radius: float, toward: np.ndarray | None) -> list[Opening]:
    """Return the nozzles of a jet: a row along a curve, some on a mesh, or just the one."""
    if isinstance(origin, SceneCurve):
        runs = [np.r_[0, np.linalg.norm(np.diff(curve, axis=0), axis=1).cumsum()] for curve in origin.curves]
        gap, points = max(2.2 * radius, sum(run[-1] for run in runs) / _MOST_NOZZLES), []
        for curve, run in zip(origin.curves, runs, strict=True):
            count = max(int(run[-1] / gap), 1)
            along = (np.arange(count) + 0.5) * run[-1] / count
            points += list(np.column_stack([np.interp(along, run, each) for each in curve.T]))
        return [(Moving.on(origin, point), None) for point in points]
    if not (isinstance(origin, list) and isinstance(origin[0], ScenePart)):
        return [middle]
    samples, chosen = SurfaceSamples(origin), list[int]()
    gaps = np.full(len(samples.points), np.inf)
    if toward is not None:
        facing = np.einsum("nx,nx->n", samples.normals, unit(toward - samples.points))
        if facing.max() < 0:  # An open sheet has no inside, and pours from either face.
            samples.normals, facing = -samples.normals, -facing
        gaps[facing < 0.5 * facing.max()] = 0
    while len(chosen) < _MOST_NOZZLES // 2 and gaps.max() > 2.2 * radius:
        chosen.append(int(gaps.argmax()))
        gaps = np.minimum(gaps, np.linalg.norm(samples.points - samples.points[chosen[-1]], axis=1))
    lifted = samples.points + 2 * radius * samples.normals
    return [
        (Moving.on(samples.part(n), lifted[n]), Moving.on(samples.part(n), samples.normals[n], False)) for n in chosen
    ]


def _beside(spot: Moving, place: Moving, centre: Moving, subject: np.ndarray, time: float) -> Moving:
    """Return the target of one of several nozzles, so that their streams stay side by side within the subject."""
    ahead, offset = unit(spot.at(time) - centre.at(time)), place.at(time) - centre.at(time)
    offset -= ahead * (offset @ ahead)
    reach = 0.25 * float(np.median(np.ptp(subject, axis=0)))
    offset *= math.tanh(np.linalg.norm(offset) / reach) * reach / (np.linalg.norm(offset) or 1.0) if reach else 0.0
    return replace(spot, at=lambda moment: spot.at(moment) + offset)


def _subject(scene: Scene, jet: Jet, flight: Flight, parts: Sequence[ScenePart], size: float | None) -> np.ndarray:
    """Return the box of what a jet hits, cut down to where its action will be."""
    landing, throw = flight.points[-1], float(np.linalg.norm(flight.points[-1] - flight.points[0]))
    whole = bounds_of([part.bounds for part in parts]) if parts else landing + np.array([[-throw], [throw]])
    if parts and parts[0].poses is not None:
        whole = whole + (landing - whole.mean(0)) * ((landing < whole[0]) | (landing > whole[1]))
    if size is None:
        size = min(float(np.ptp(whole, axis=0).max()), 2 * throw, scene.seen_at(landing, jet.start))
        if jet.radius is not None:
            size = min(size, 130 * max(keyed_values(jet.radius)))
    return box_about(landing, whole, size)


def _wandering(spots: Sequence[Moving], start: float, stop: float) -> Moving:
    times = np.linspace(start, stop, 2 * len(spots))  # It rests on each spot, and then moves on.
    weights = Track({time: np.eye(len(spots))[n // 2] for n, time in enumerate(times.tolist())}, "smooth")
    keys = np.concatenate([times, *(spot.keys for spot in spots)])
    return Moving(lambda time: weights.at(time) @ np.array([spot.at(time) for spot in spots]), keys)


def _sample_times(keys: np.ndarray, start: float, stop: float) -> np.ndarray:
    """Return the times from `start` to `stop` at which to key a stream, which owe nothing to the shot's length."""
    if not len(keys):
        return np.array([start])
    last = float(np.clip(keys.max(), start, stop))
    return np.linspace(start, last, 1 + math.ceil((last - start) * _KEYS_A_SECOND))


def _keyed(times: np.ndarray, values: Sequence[np.ndarray]) -> Vector:
    if not np.ptp(values, axis=0).any():
        return tuple(values[0].tolist())
    return Track({time: tuple(value.tolist()) for time, value in zip(times.tolist(), values, strict=True)})
