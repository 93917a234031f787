"""How far water and sand may run over a set, and how they are best seen."""

import math

import numpy as np

from vitriol.core.boxes import bounds_of, grown
from vitriol.core.tracks import keyed_values
from vitriol.effects.framing import Lighting, View
from vitriol.effects.scenes.tracing import fly
from vitriol.effects.sources import ballistics
from vitriol.effects.sources.pouring import Pouring
from vitriol.shading.lights import Sky
from vitriol.sim.region import box_round

_DAYLIGHT = Lighting(sky=Sky(zenith=(0.3, 0.38, 0.5), horizon=(0.035, 0.043, 0.058)))
_MOST_STEPS = 100
FILM = 1 / 200  # The depth, in sizes, at which a spill stops spreading: about half of a voxel.


def spill_limit(pouring: Pouring) -> np.ndarray:
    """Return the box that a spill keeps to: its sources, the vessels that carry it, and the set that it can run over.

    The set is followed outward until its area is all that the spill could wet: at most five sizes square, or eight if
    the camera sees them. So a long trough is whole, and an endless floor is not.
    """
    scene, size = pouring.scene, pouring.scale.size
    vessels = [p.swept_bounds for box in _falls(pouring) for p in scene.near(box) if p.poses or p.deforming]
    mouths = [stream.mouth.bounds for stream in pouring.streams]
    core = bounds_of([pouring.subject, *mouths, *pouring.arcs, *_falls(pouring), *vessels])
    seen = 0.0 if scene.camera is None else scene.seen_at(core.mean(0), 0.0) / size
    depth = size * (10.0 if pouring.pools else float(np.clip(seen, 3, 10)))
    box = core + size * np.array([(-1, 0, -1), (1, 3, 1)]) - [(0, depth, 0), (0, 0, 0)]
    area = min(pouring.volume(pouring_seconds(pouring)) / (FILM * size), (size * np.clip(seen, 5, 8)) ** 2)
    for _ in range(_MOST_STEPS):
        wider = grown(box, (size / 2, 0, size / 2))
        held = [part.swept_bounds.clip(*wider) for part in scene.near(box)] + [wider] * (scene.floor is not None)
        covered = bounds_of([core, *held])
        wanted = bounds_of([box, grown(covered, size).clip(*wider)])
        if (wanted == box).all() or np.ptp(covered, axis=0)[::2].prod() > area:
            break
        box = wanted
    box[0, 1] = max(ground_in(pouring, box), box[0, 1]) - size * float(np.clip(seen / 2, 1, 3))
    return pouring.with_later_arcs(box, size)


def ground_in(pouring: Pouring, box: np.ndarray) -> float:
    """Return the height of the lowest thing in a box that a spill could land on."""
    return max(pouring.scene.ground_in(box, pouring.subject[0, 1]), box[0, 1])


def pouring_seconds(pouring: Pouring) -> float:
    """Return for how long a jet that never stops is budgeted: a usual shot's length, or the scene's if more."""
    time = pouring.scale.time
    return max(_shot_seconds(time, time), (pouring.scene.frames or 0) / 24) + pouring.preroll


def falling_seconds(pouring: Pouring, ground: float) -> float:
    """Return the longest that anything from the sources takes to fall to a height."""
    gravity = pouring.scene.gravity
    starts = [(stream.flights[0].points[0, 1], keyed_values(stream.velocity)) for stream in pouring.streams]
    starts += [(shape.bounds[1, 1], [pool.velocity]) for pool, shapes in pouring.pools for shape in shapes]
    return max(ballistics.fall_time(y - ground, max(v[1] for v in thrown), gravity) for y, thrown in starts)


def spill_view(pouring: Pouring) -> View:
    """Return a view of what is hit, the end of each jet's arc, and where each pool falls."""
    size, time, (start, stop) = pouring.scale.size, pouring.scale.time, pouring.span
    around = grown(pouring.subject, 0.08 * size)
    arcs = [arc.clip(*around) for arc in pouring.arcs]
    subject = bounds_of(
        [pouring.subject, *arcs, *(grown(box, (size / 5, size / 20, size / 5)) for box in _falls(pouring))]
    )
    seconds = _shot_seconds(stop if math.isfinite(stop) else start + time, time)
    elevation = 28.0 if pouring.pools else 18.0
    return View(subject, pouring.landings, pouring.bearing, seconds, start + 0.6 * time, elevation, _DAYLIGHT)


def _shot_seconds(poured: float, time: float) -> float:
    """Return the length of a shot in which all is poured after so many seconds, and then has time to settle."""
    return max(poured + 2 * float(np.clip(time, 1, 2)), 3.0)


def _falls(pouring: Pouring) -> list[np.ndarray]:
    """Return the box of each pool, drawn out to where it lands."""
    boxes = []
    for pool, shapes in pouring.pools:
        box = box_round(shapes)
        flight = fly(pouring.scene, box.mean(0), np.array(pool.velocity, float), pool.start - pouring.preroll)
        boxes.append(bounds_of([box, flight.points]) if flight.lands else box)
    return boxes
