"""A frame's points as one list, nearest first, with the streak that each makes in the picture."""

from collections.abc import Mapping, Sequence
from enum import IntEnum
from typing import Any

import numpy as np

from vitriol.core.compute.kernels import Buffer, Floats, Ints, Static, Vecs, func, in_runs_of, kernel, qd
from vitriol.core.errors import VitriolError
from vitriol.core.maths import triple
from vitriol.core.particles import Particles
from vitriol.numerics.simd.rows import prefetch
from vitriol.render.lens import Lens, streak_of
from vitriol.shading.point_material import PointMaterial
from vitriol.shading.shade import shade
from vitriol.shading.shading_points import ShadingPoints


class PointStyle(IntEnum):
    """What the points of one element share. Lengths are in view units."""

    RADIUS = 0
    OPACITY = 1
    WETNESS = 2
    SPRAY = 3
    LIGHT = 4
    HALO = 5
    ABSORPTION = 6
    SIZE = 9


class Streak(IntEnum):
    """A point in the picture, in pixels."""

    X = 0
    Y = 1
    ACROSS = 2  # Its motion while the shutter is open.
    DOWN = 3
    RADIUS = 4
    DEPTH = 5  # In view units.
    SIZE = 6
    NO_ROWS = 30000 << 16  # The `PointCloud.rows` of one that does not show, whose radius is 0.


class PointCloud:
    """The points that can matter to a picture.

    places, streaks, styles (each one's address in `table`) and rows (its first and last, 16 bits each) are nearest
    first. `order` gives each one's row in `color`, `emission` and `speeds`, which run through the elements in turn.
    """

    def __init__(
        self, elements: Mapping[str, Particles], materials: Mapping[str, PointMaterial], to_view: np.ndarray,
        lens: Buffer, drift: np.ndarray, time: float,
    ) -> None:  # fmt: skip
        self.elements, scale = elements, float(to_view[0, 0])
        starts = np.cumsum([0, *map(len, elements.values())]).tolist()
        places, streaks = np.empty((starts[-1], 3), np.float32), np.empty(starts[-1] * Streak.SIZE, np.float32)
        keys, self.speeds = np.empty(2 * starts[-1], np.int32), np.empty(starts[-1], np.float32)
        table, shaded = np.zeros((len(elements), PointStyle.SIZE), np.float32), []
        for row, first, (name, particles) in zip(table, starts, elements.items(), strict=False):
            material = materials[name]
            motion = [particles.buffer(column).read() for column in ("position", "velocity")]
            place = np.append(particles.origin, particles.radius)
            if not all(np.isfinite(values).all() for values in (*motion, place)):
                raise VitriolError(
                    f"'{name}' has positions or velocities that are NaN or infinite, so it cannot be drawn."
                )
            shaded.append(shade(name, material, ShadingPoints(particles, time), ["color", "emission"]))
            radii = particles.radii * np.float32(scale)
            _fill_style(row, material, particles.radius * scale, shaded[-1]["color"], scale)
            # The target as two floats, so that a shot far from zero keeps its detail.
            target = -to_view[:3, 3] / scale - particles.origin
            shift = np.concatenate([target, target - target.astype(np.float32)], dtype=np.float32)
            settings = (shift, scale, float(material.shutter), radii, lens.constant, drift, first, len(particles))
            _project(motion[0], motion[1], *settings, places, streaks, self.speeds, keys)
        self.color, self.emission = (joined([each[part] for each in shaded]) for part in ("color", "emission"))
        self.table = Buffer(table.ravel())
        self.stops_light = bool(table[:, PointStyle.OPACITY].any())
        self.is_wet = bool(table[:, PointStyle.WETNESS].any())
        emits = [each["emission"].any() for each in shaded]
        self.casts_light = bool(table[emits, PointStyle.LIGHT].any())

        # Positive floats sort as their bits do, and the low half of a key is the point's row.
        ranked = np.sort(keys.view(np.int64))
        self.order = ranked[np.searchsorted(ranked, 0) :].astype(np.int32)
        self.count = count = len(self.order)
        self.places, self.streaks = Buffer.empty((count, 3)), Buffer.empty(count * Streak.SIZE)
        self.styles, self.rows = Buffer.empty(count, np.int32), Buffer.empty(count, np.int32)
        ends = np.array(starts[1:], np.int32)
        _arrange(
            self.order, count, ends, places.reshape(-1), streaks, self.places, self.streaks, self.styles, self.rows
        )


def _fill_style(row: np.ndarray, material: PointMaterial, radius: float, colours: np.ndarray, scale: float) -> None:
    row[: PointStyle.HALO] = radius, material.opacity, material.wetness, material.spray, material.light
    row[PointStyle.HALO] = material.halo
    if material.wetness:
        tint = np.clip(colours.mean(0, np.float64), 1e-6, 1)
        row[PointStyle.ABSORPTION :] = -np.log(tint) / (material.depth * scale)


def joined(parts: Sequence[np.ndarray]) -> np.ndarray:
    """Return arrays end to end, as float32 that a kernel can take."""
    return np.require(parts[0] if len(parts) == 1 else np.concatenate(parts), np.float32, ["C", "W"])


@kernel
def _project(
    positions: Vecs, velocities: Vecs, target: Floats, scale: float, shutter: float, radii: Floats, lens: Floats,
    drift: Floats, first: int, count: int, places: Vecs, streaks: Floats, speeds: Floats, keys: Ints,
) -> None:  # fmt: skip
    in_runs_of(1024)
    for n in range(count):
        place = (positions[n] - triple(target, 0) - triple(target, 3)) * scale
        depth = 1.0 - place.dot(triple(lens, Lens.BACK))
        opens, closes = streak_of(lens, drift, place, velocities[n] * scale, shutter)
        x0, y0, x1, y1 = opens[0], opens[1], closes[0], closes[1]
        x, y, seen = 0.5 * (x0 + x1), 0.5 * (y0 + y1), radii[n] / (qd.max(depth, 0.01) * lens[Lens.PIXEL])
        shows = (
            depth > 0.01
            and qd.abs(x - lens[Lens.MIDDLE]) < lens[Lens.MIDDLE] + 0.5 * qd.abs(x1 - x0) + 2.0 * seen + 2.0
            and qd.abs(y - lens[Lens.MIDDLE + 1]) < lens[Lens.MIDDLE + 1] + 0.5 * qd.abs(y1 - y0) + 2.0 * seen + 2.0
        )
        row = first + n
        streak = qd.Vector([x, y, x1 - x0, y1 - y0, qd.select(shows, seen, 0.0), depth])
        for part in qd.static(range(6)):
            streaks[row * Streak.SIZE + part] = streak[part]
        places[row], speeds[row] = place, velocities[n].norm()
        # What is out of the picture but near may still shadow or light it.
        keys[2 * row] = row
        keys[2 * row + 1] = qd.select(shows or place.norm_sqr() < 16.0, qd.bit_cast(qd.max(depth, 1e-3), qd.i32), -1)


@kernel
def _arrange(
    order: Ints, count: int, ends: Ints, all_places: Floats, all_streaks: Floats, places: Vecs, streaks: Floats,
    styles: Ints, rows: Ints,
) -> None:  # fmt: skip
    in_runs_of(1024)
    for n in range(count):
        row, element, at = order[n], 0, n * Streak.SIZE
        prefetch(all_places, 3 * order[qd.min(n + 16, count - 1)])
        prefetch(all_streaks, Streak.SIZE * order[qd.min(n + 16, count - 1)] + 2)
        while row >= ends[element]:
            element += 1
        places[n], styles[n] = triple(all_places, 3 * row), element * PointStyle.SIZE
        for part in qd.static(range(6)):
            streaks[at + part] = all_streaks[row * Streak.SIZE + part]
        top, bottom = reach_of(streaks, at, 1)
        rows[n] = qd.select(streaks[at + Streak.RADIUS] > 0.0, top << 16 | bottom, Streak.NO_ROWS)


@func
def reach_of(streaks: Static, at: int, axis: Static) -> Any:
    """Return the first and last column (0) or row (1) that a streak may reach. A slanted one has pointed ends."""
    middle = streaks[at + Streak.X + axis]
    reach = 0.5 * qd.abs(streaks[at + Streak.ACROSS + axis]) + 2.7 * streaks[at + Streak.RADIUS] + 2.1
    return int(qd.min(qd.max(middle - reach, 0.0), 3e4)), int(qd.min(qd.max(middle + reach, 0.0), 3e4))
