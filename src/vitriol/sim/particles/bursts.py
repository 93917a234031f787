"""A burst of liquid, made of plain emitters."""

import functools
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from vitriol.core.causal import causal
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
_HEAD_SECONDS = 0.5  # The longest burst that tapers all along.
_STEADY, _TAIL_SECONDS = 0.65, 0.05  # The share of that taper at which a longer one stays, and its tail.
_SHAKE = 0.014  # Radians.
_RIBBON, _RIMS = 2.2, 1.6  # About half of its width when flat, in radii, and how much of it gathers at its edges.
_TWIST = 0.55  # Radians from key to key.
_TAPER = [0, 0.3, 0.8, 1], [1.2, 1.0, 0.9, 0.3]  # The radius by the share of the time gone: a head, and a thin tail.


@causal(begins="start", moments=["stop"])
@dataclass(frozen=True)
class Gush(Emit):
    """A part of a gush. Its blobs, tail and spray are one source, whose `thickness` in metres is the mean so far.

    flatness, roll: its cross-section, which at 1 is two ropes with a web between them, and that one's turn in radians.
    made_from: for the first part, the arguments of `gush`, by which a list is printed.
    """

    thickness: Number = field(kw_only=True)
    flatness: Number = field(default=0.0, kw_only=True)
    roll: Number = field(default=0.0, kw_only=True)
    made_from: Mapping[str, Any] | None = field(default=None, kw_only=True, repr=False, compare=False)

    def _thickness(self, emitter: Nozzle | SourceSurface, speed: float, time: float) -> float:
        return number_at(self.thickness, time)

    def _cross_section(self, serial: np.ndarray, share: np.ndarray, begin: float, end: float) -> np.ndarray:
        """Return the disc drawn out into a ribbon of the same area. The grid is too coarse to flatten a stream."""
        u, v = super()._cross_section(serial, share, begin, end).T
        flat, roll = (
            np.interp(share[:, 0], (0, 1), (number_at(each, begin), number_at(each, end)))
            for each in (self.flatness, self.roll)
        )
        wide, slope = _RIBBON * np.tanh(_RIMS * u), _RIBBON * _RIMS / np.cosh(_RIMS * u) ** 2
        place = (u + flat * (wide - u) + 1j * v / (1 + flat * (slope - 1))) * np.exp(1j * roll)
        return np.stack([place.real, place.imag], 1)


@causal(begins="start", moments=["stop"])
class Spray(Gush):
    """The drops beside a gush. Coarse cells may leave none, which is no mistake."""

    def prepare(self, world: World, clock: Clock) -> None:
        """Accept a nozzle of any size."""


def gush(
    element: str, position: Vector, velocity: Vector, radius: Number, start: float, stop: float, *,
    roughness: float = 1.0, attributes: Mapping[str, Any] | None = None, name: str = "", seed: int = 0,
    inherit: Number = 1.0, spray: float = 0.15,
) -> list[Emit]:  # fmt: skip
    """Return the emitters of one burst: a twisting ribbon that surges and shakes into blobs, and its spray.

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
    times, head = _key_times(start, stop)
    launches = np.array([vector_at(velocity, time) for time in times])
    if not (speed := np.linalg.norm(launches, axis=1)).any():
        raise VitriolError("A gush's velocity is zero; give the way that it flies, in m/s.")
    widths, ways = np.array([number_at(radius, time) for time in times]), unit(launches)
    ways[speed == 0] = ways[(speed > 0).argmax()]

    def track(values: np.ndarray) -> Track:
        return Track(dict(zip(times.tolist(), values.tolist(), strict=True)), "smooth")

    def so_far(values: np.ndarray) -> Number:
        """Return what is worked out from the keys up to each, but from all of the head's at the least."""
        values = np.concatenate([np.full(head, values[head - 1]), values[head:]])
        return track(values) if np.ptp(values) else float(values[0])

    shakes, surges, gusts = _irregularities(len(times), head, roughness, int(seed))
    aim, speeds = track(ways + shakes), track(speed * gusts)
    nozzle = Nozzle(position, aim, track(radii := widths * _taper(times) * surges))
    flow = radii**2 * speed * gusts
    keys = zip(radii.tolist(), speed * gusts, strict=True)
    thickness = np.array([stream_thickness(Nozzle((0, 0, 0), (1, 0, 0), wide), fast, start) for wide, fast in keys])
    mean = np.cumsum(thickness * flow) / np.maximum(np.cumsum(flow), 1e-300)
    shared: dict[str, Any] = {"start": start, "stop": stop, "attributes": attributes or {}, "name": name}
    shared |= {"thickness": so_far(mean), "inherit": inherit}
    flat, roll = map(track, _twists(len(times), roughness, int(seed)))
    steps: list[Emit] = [
        Gush(element, nozzle, speeds, spread=2.0, flatness=flat, roll=roll, made_from=made_from, **shared)
    ]
    widest, fastest = so_far(np.maximum.accumulate(widths)), so_far(np.maximum.accumulate(speed))
    # Spray that shared the stream's cells would be drawn along with it, so it starts to either side.
    for side in np.array([[2.2, 1.6], [-2.2, -1.6]]) @ np.array(perpendiculars(ways[0])) if roughness else ():
        trail = Nozzle(_beside(position, widest, side), aim, scaled(radius, spray * roughness**0.5))
        steps.append(Spray(element, trail, speeds, scatter=scaled(fastest, 0.06 * roughness), **shared))
    return steps


def _key_times(start: float, stop: float) -> tuple[np.ndarray, int]:
    """Return when it surges, and how many of those times are in its head. Only the last depends on a later `stop`."""
    end = min(stop, start + _HEAD_SECONDS)
    head = np.linspace(start, end, 2 + round((end - start) / _KEY_SECONDS))
    rest = end + _KEY_SECONDS * np.arange(1, round((stop - end) / _KEY_SECONDS))
    return np.concatenate([head, rest, [stop] * (stop > end)]), len(head)


def _irregularities(count: int, head: int, roughness: float, seed: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return each key's change of aim, and the factors of its radius and speed. More keys change no earlier one."""
    random, spans = np.random.default_rng(seed), roughness * np.array([0.38, 0.04])
    shakes = random.normal(0, _SHAKE, (head, 3))
    factors = np.array([random.uniform(1 - span, 1 + span, head) for span in spans]).T
    rest = random.uniform(-1, 1, (count - head, 5))
    shakes, factors = np.vstack([shakes, 3**0.5 * _SHAKE * rest[:, :3]]), np.vstack([factors, 1 + spans * rest[:, 3:]])
    return roughness * shakes, factors[:, 0], factors[:, 1]


def _twists(count: int, roughness: float, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Return each key's flatness and roll. More keys change no earlier one."""
    flat, turn = np.random.default_rng([seed, 1]).random((count, 2)).T
    return min(roughness / 0.7, 1) * (0.25 + 0.75 * flat), seed + np.cumsum(_TWIST * (3 * turn - 0.5))


def _taper(times: np.ndarray) -> np.ndarray:
    """Return the factor of its radius at each key. A long one holds steady between its head and its tail."""
    begun, left = times - times[0], times[-1] - times
    if begun[-1] <= _HEAD_SECONDS:
        return np.interp(begun / begun[-1], *_TAPER)
    head = np.interp(np.minimum(begun / _HEAD_SECONDS, _STEADY), *_TAPER)
    return head * np.interp(left, [0, _TAIL_SECONDS], [_TAPER[1][-1], 1])


def _beside(position: Vector, distance: Number, side: np.ndarray) -> Vector:
    if not isinstance(distance, Track):
        return mapped(position, functools.partial(np.add, distance * side))
    times = sorted({*distance.keys, *(position.keys if isinstance(position, Track) else ())})
    return Track({time: vector_at(position, time) + distance.at(time) * side for time in times})
