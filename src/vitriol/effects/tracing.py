"""Finding what a throw or a line of sight meets in a scene."""

from typing import NamedTuple

import numpy as np

from vitriol.core.boxes import bounds_of
from vitriol.core.tracks import transformed
from vitriol.effects import ballistics
from vitriol.effects.parts import ScenePart
from vitriol.effects.scene import Scene
from vitriol.numerics.mesh_query import MeshQuery

_ARC_STEPS = 48
_LONGER = 2.0**50  # libigl misses a triangle whose area times the length of the ray's direction is under 1e-6.


class Flight(NamedTuple):
    """A throw's points as far as it gets, and the part on which it ends. `lands` is also true of the scene's floor."""

    points: np.ndarray
    part: ScenePart | None
    lands: bool


def cast(
    scene: Scene, starts: np.ndarray, ends: np.ndarray, times: np.ndarray | float = 0.0
) -> tuple[np.ndarray, list[ScenePart | None]]:
    """Return the share of each segment that is clear, which is infinite if all is, and the part that ends it."""
    shares, met = np.full(len(starts), np.inf), list[ScenePart | None]([None] * len(starts))
    lows, highs, times = np.minimum(starts, ends), np.maximum(starts, ends), np.broadcast_to(times, len(starts))
    for part in scene.near(bounds_of([starts, ends])):
        which = np.flatnonzero((lows <= part.swept_bounds[1]).all(1) & (highs >= part.swept_bounds[0]).all(1))
        if not len(which):
            continue
        lines, query = np.stack([starts[which], ends[which]], 1), part.query
        if part.poses is not None:
            lines = np.array(
                [transformed(np.linalg.inv(part.pose_at(times[n])), line) for n, line in zip(which, lines, strict=True)]
            )
        elif part.deforming is not None:
            posed = part.deforming.at(float(times[which].mean()))
            query = MeshQuery(posed.world_points, posed.triangulated().faces)
        found = _LONGER * query.cast(lines[:, 0], _LONGER * (lines[:, 1] - lines[:, 0]), 1 / _LONGER)[1]
        for n, share in zip(which, found, strict=True):
            if share < shares[n]:
                shares[n], met[n] = share, part
    if scene.floor is not None:
        above, below = starts[:, 1] - scene.floor, scene.floor - ends[:, 1]
        for n in np.flatnonzero((above > 0) & (below >= 0) & (above < shares.clip(0, 2) * (above + below))):
            shares[n], met[n] = above[n] / (above[n] + below[n]), None
    return shares, met


def fly(scene: Scene, position: np.ndarray, velocity: np.ndarray, time: float, seconds: float | None = None) -> Flight:
    """Follow a throw that leaves at `time` until it lands, for so many `seconds` or until it is under the scene."""
    if seconds is None:
        drop = position[1] - min(scene.bounds[0, 1], np.inf if scene.floor is None else scene.floor)
        seconds = 1.05 * ballistics.fall_time(drop, velocity[1], scene.gravity)
    elapsed = np.linspace(0, seconds, _ARC_STEPS + 1)
    points = ballistics.arc(position, velocity, elapsed, scene.gravity)
    shares, met = cast(scene, points[:-1], points[1:], time + elapsed[1:])
    for n in np.flatnonzero(np.isfinite(shares))[:1]:
        # Its points are found again over the flight alone, so that they owe nothing to how deep the scene is.
        landed = elapsed[n] + shares[n] * elapsed[1]
        if (
            landed < 0.9 * seconds
            and landed > 0
            and (again := fly(scene, position, velocity, time, 1.05 * landed)).lands
        ):
            return again
        return Flight(np.vstack([points[: n + 1], points[n] + shares[n] * (points[n + 1] - points[n])]), met[n], True)
    return Flight(points, None, False)
