"""A burst of liquid, made of plain emitters."""

import functools
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from vitriol.core.errors import VitriolError, check_positive, check_range
from vitriol.core.maths import unit
from vitriol.core.tracks import Number, Track, Vector, check_vectors, keyed_values, mapped, number_at, scaled, vector_at
from vitriol.geometry.shapes import perpendiculars
from vitriol.sim.clock import Clock
from vitriol.sim.particles.emitters import Emit, Nozzle, stream_thickness
from vitriol.sim.particles.surfaces import SourceSurface
from vitriol.sim.world import World

_KEY_SECONDS = 0.022  # Seconds between surges: about two to a frame, so that several blobs are in the air at once.
_MAX_KEYS = 100_000
_TAPER = [0, 0.3, 0.8, 1], [1.2, 1.0, 0.9, 0.3]  # The radius by the share of the time gone: a head, and a thin tail.


@dataclass(frozen=True)
class Gush(Emit):
    """A part of a gush. Its blobs, tail and spray are one source, whose `thickness` in metres is the stream's mean.

    made_from: for the first part, the arguments of `gush`, by which a list is printed.
    """

    thickness: float = field(kw_only=True)
    made_from: Mapping[str, Any] | None = field(default=None, kw_only=True, repr=False, compare=False)

    def _thickness(self, emitter: Nozzle | SourceSurface, speed: float, time: float) -> float:
        return self.thickness


class Spray(Gush):
    """The drops beside a gush. Coarse cells may leave none, which is no mistake."""

    def prepare(self, world: World, clock: Clock) -> None:
        """Accept a nozzle of any size."""


def gush(
    element: str, position: Vector, velocity: Vector, radius: Number, start: float, stop: float, *,
    roughness: float = 1.0, attributes: Mapping[str, Any] | None = None, name: str = "", seed: int = 0,
    inherit: Number = 1.0, spray: float = 0.15,
) -> list[Emit]:  # fmt: skip
    """Return the emitters of one burst: a stream that surges and shakes, so that it breaks into blobs, and its spray.

    It leaves `position` at about `velocity` m/s, about `radius` metres in radius, from `start` to `stop` seconds.
    roughness: from 0, a smooth tapered stream with no spray, to 2.
    spray: the radius of its two trails of drops, as a share of its own. Over a third of a cell, they are ropes.
    attributes, name, inherit: as in `Emit`.
    seed: picks its surges, which the take's seed does not change.
    """
    made_from = dict(locals())  # Its arguments, as yet.
    check_vectors("A gush's position", position)
    check_vectors("A gush's velocity", velocity)
    check_positive("A gush's radius", max(keyed_values(radius)))
    check_range("A gush's start", start, -1e6, 1e6)
    check_range("A gush's stop", stop, start + 1e-6, start + _MAX_KEYS * _KEY_SECONDS)
    check_range("A gush's roughness", roughness, 0, 2)
    check_range("A gush's spray", spray, 0, 1)
    check_range("A gush's seed", seed, 0)
    times, random = np.linspace(start, stop, 2 + round((stop - start) / _KEY_SECONDS)), np.random.default_rng(int(seed))
    launches = np.array([vector_at(velocity, time) for time in times])
    if not (speed := np.linalg.norm(launches, axis=1)).any():
        raise VitriolError("A gush's velocity is zero; give the way that it flies, in m/s.")
    widths, ways = np.array([number_at(radius, time) for time in times]), unit(launches)
    ways[speed == 0] = ways[speed.argmax()]

    def track(values: np.ndarray) -> Track:
        return Track(dict(zip(times.tolist(), values.tolist(), strict=True)), "smooth")

    def random_scale(by: float) -> np.ndarray:
        return random.uniform(1 - by * roughness, 1 + by * roughness, len(times))

    aim = track(ways + roughness * random.normal(0, 0.014, (len(times), 3)))
    radii = track(widths * np.interp((times - start) / (stop - start), *_TAPER) * random_scale(0.38))
    speeds = track(speed * random_scale(0.04))
    shared: dict[str, Any] = {"start": start, "stop": stop, "attributes": attributes or {}, "name": name}
    nozzle = Nozzle(position, aim, radii)
    thickness = [stream_thickness(nozzle, number_at(speeds, time), time) for time in times]
    flow = [nozzle.area_at(time) * number_at(speeds, time) for time in times]
    shared |= {"thickness": float(np.average(thickness, weights=flow)), "inherit": inherit}
    steps: list[Emit] = [Gush(element, nozzle, speeds, spread=2.0, made_from=made_from, **shared)]
    # Spray that shared the stream's cells would be drawn along with it, so it starts to either side.
    for side in np.array([[2.2, 1.6], [-2.2, -1.6]]) @ np.array(perpendiculars(ways[0])) if roughness else ():
        beside = mapped(position, functools.partial(np.add, widths.max() * side))
        trail = Nozzle(beside, aim, scaled(radius, spray * roughness**0.5))
        steps.append(Spray(element, trail, speeds, scatter=0.06 * speed.max() * roughness, **shared))
    return steps
