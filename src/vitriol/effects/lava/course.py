"""Where a slow liquid will go: along drawn paths, or else downhill."""

import math
import warnings
from collections.abc import Sequence
from typing import TypeAlias

import numpy as np

from vitriol.core.errors import VitriolError, VitriolWarning
from vitriol.effects.scenes.parts import SceneCurve
from vitriol.effects.scenes.scene import Scene
from vitriol.effects.scenes.tracing import cast
from vitriol.effects.settings import Point
from vitriol.geometry.polylines import arc_lengths, points_along
from vitriol.sim.liquids.paths import Paths

Curves: TypeAlias = str | SceneCurve | Sequence[Point] | Sequence[Sequence[Point]] | Sequence[np.ndarray] | np.ndarray
"""A curve prim or its path or pattern; the points of a curve; or a list of such curves."""

_STEPS = 12
_WAYS = np.array([(math.sin(turn), 0.0, math.cos(turn)) for turn in np.arange(12) * math.tau / 12])


def curves_of(scene: Scene, paths: Curves) -> list[np.ndarray]:
    """Return paths as a list of (n, 3) points."""
    found = scene.curve(paths) if isinstance(paths, str) else paths
    if isinstance(found, SceneCurve):
        if found.poses is not None:
            message = f"{found.path} moves, and lava follows it as it is at time zero."
            warnings.warn(message, VitriolWarning, stacklevel=2)
        return list(found.curves)
    for curves in (found, [found]):
        try:
            return list(Paths(curves, 1.0).curves)  # type: ignore[arg-type]
        except VitriolError:
            continue
    raise VitriolError("Lava's paths must be a curve's path, its (x, y, z) points, or a list of such curves.")


def run_of(curve: np.ndarray) -> np.ndarray:
    """Return the metres along a curve to each of its points, as seen from above."""
    return arc_lengths(curve[:, ::2])


def resampled(curve: np.ndarray, count: int) -> np.ndarray:
    run = run_of(curve)
    return points_along(curve, run, np.linspace(0, run[-1], count))


def leading_away(curves: Sequence[np.ndarray], landings: np.ndarray, width: float) -> list[np.ndarray]:
    """Return curves that run away from where liquid lands, however they were drawn, and links to those far from it."""
    found, dense = [], np.concatenate([resampled(curve, 200) for curve in curves])
    for curve in curves:
        points = resampled(curve, 200)
        gaps = np.linalg.norm((points[:, None] - landings)[..., ::2], axis=2).min(1)
        # Of places that are about as near, the first: a loop may come back past its start.
        first = int(np.argmax(gaps <= gaps.min() + 0.5 * width))
        run, start = run_of(curve), run_of(curve)[-1] * first / 199
        halves = [np.vstack([points[first], curve[run > start]]), np.vstack([points[first], curve[run < start][::-1]])]
        found += [half for half in halves if len(half) > 1] or [curve]
    for landing in landings:
        gaps = np.linalg.norm((dense - landing)[:, ::2], axis=1)
        if gaps.min() > 0.75 * width:
            found.append(np.array([landing, dense[gaps.argmin()]]))
    return found


def draped(scene: Scene, curve: np.ndarray, height: float, size: float) -> np.ndarray:
    """Return points on the set under a curve, which liquid enters at `height`. They end where the set does."""
    points = resampled(curve, 2 * _STEPS + 1)
    rise = max(0.06 * size, run_of(curve)[-1] / (2 * _STEPS))
    points[0, 1] = height
    for count, point in enumerate(points):
        point[1] = _ground(scene, np.array([(point[0], height + rise, point[2])]), 2 * size)[0]
        if not math.isfinite(height := point[1]):
            return points[:count]
    return points


def downhill(scene: Scene, start: np.ndarray, size: float) -> np.ndarray:
    """Return the line of steepest descent, which ends `size` metres on, in a hollow, or at the edge of the set."""
    points, step = [start], size / _STEPS
    for _ in range(_STEPS):
        lifted = np.tile(points[-1] + (0, 0.4 * step, 0), (len(_WAYS), 1))
        ahead = lifted + step * _WAYS
        heights = np.where(np.isfinite(cast(scene, lifted, ahead)[0]), np.inf, _ground(scene, ahead, 2 * size))
        way = int(np.where(np.isfinite(heights), heights, np.inf).argmin())
        if not -np.inf < heights[way] < points[-1][1] - 0.02 * step:
            break
        points.append(np.array([ahead[way, 0], heights[way], ahead[way, 2]]))
    return np.array(points)


def travelled(course: np.ndarray, metres: float) -> np.ndarray:
    """Return as much of a course as a liquid covers that would run so far down a slope of one in six."""
    runs = np.diff(run_of(course))
    speeds = np.sqrt(np.clip(-6 * np.diff(course[:, 1]) / np.maximum(runs, 1e-30), 0.2, 4))
    return course[: 1 + np.searchsorted(np.cumsum(runs / speeds), metres)]


def _ground(scene: Scene, points: np.ndarray, depth: float) -> np.ndarray:
    """Return the height of what is under each point, or minus infinity if nothing is within `depth`."""
    return points[:, 1] - depth * cast(scene, points, points - (0, depth, 0))[0]
