"""Time the shaping forces beside SciPy, the fast mode beside the exact, and both against the number of particles.

python benchmarks/shaping.py
"""

import itertools
import json
import math
import resource
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

import vitriol as vt

COUNT = 200_000
COUNTS = (100_000, 300_000, 1_000_000, 5_000_000)


def cloud(count: int, side: float = 1.0) -> np.ndarray:
    """Return uniform points in a cube, in no order."""
    points = np.random.default_rng(0).random((count, 3), np.float32)
    points *= side
    return points


def radius_for(neighbours: float) -> float:
    """Return the radius that holds so many of `COUNT` points in a unit cube, on average, counting its faces."""
    radius = 0.0
    for _ in range(20):
        radius = (neighbours / COUNT / (4 * math.pi / 3 - 1.5 * math.pi * radius + 1.6 * radius**2)) ** (1 / 3)
    return radius


def scipy_route(points: np.ndarray, radius: float) -> tuple[np.ndarray, np.ndarray]:
    """Return the eigenvalues and axes by a kd-tree's pairs, one sparse product and a batched `eigh`."""
    from scipy.sparse import coo_array
    from scipy.spatial import cKDTree

    count, (x, y, z) = len(points), points.T.astype(np.float64)
    pairs = cKDTree(points).query_pairs(radius, output_type="ndarray")
    near = coo_array((np.ones(len(pairs)), pairs.T), (count, count))
    terms = np.stack([np.ones(count), x, y, z, x * x, x * y, x * z, y * y, y * z, z * z], 1)
    sums = terms + near @ terms + near.T @ terms
    mean = sums / sums[:, :1]
    return np.linalg.eigh(mean[:, [[4, 5, 6], [5, 7, 8], [6, 8, 9]]] - mean[:, 1:4, None] * mean[:, None, 1:4])


def _medians(*works: Callable[[], Any], rounds: int = 5) -> list[float]:
    """Time some jobs in turn, after a round that loads their kernels."""
    seconds = np.zeros((rounds + 1, len(works)))
    for turn, place in itertools.product(range(rounds + 1), range(len(works))):
        began = time.perf_counter()
        works[place]()
        seconds[turn, place] = time.perf_counter() - began
    return np.median(seconds[1:], 0).tolist()


def _shape(points: np.ndarray, radius: float, mode: str) -> Callable[[], Any]:
    return lambda: vt.shaping_forces(points, radius, toward_major=1.0, mode=mode, return_axes=True)


def _beside_scipy() -> Iterator[tuple[str, str]]:
    points, radius = cloud(COUNT), radius_for(64)
    found = vt.neighborhoods(points, radius, mode="exact")
    if np.median(np.abs(scipy_route(points, radius)[0][:, ::-1] - found.variances)) > 1e-6 * radius**2:
        raise SystemExit("SciPy's variances differ from ours.")
    stray = np.vstack([points, [(1000, 0, 0)]], dtype=np.float32)
    ours, far, theirs = _medians(
        _shape(points, radius, "exact"), _shape(stray, radius, "exact"), lambda: scipy_route(points, radius)
    )
    yield (
        f"Exact shaping of {COUNT:,} points with {found.counts.mean():.0f} neighbours, index and forces included",
        f"{1000 * ours:.0f} ms; {1000 * far:.0f} ms with one more a kilometre away",
    )
    yield "Their axes alone in SciPy", f"{1000 * theirs:.0f} ms: {theirs / ours:.1f} times as long"


def _fast_beside_exact() -> Iterator[tuple[str, str]]:
    points, radius = cloud(COUNT), radius_for(5000)
    exact, fast = (vt.neighborhoods(points, radius, mode=mode) for mode in ("exact", "fast"))
    gaps = exact.variances[:, :2] > 1.2 * exact.variances[:, 1:]
    distinct = np.stack([gaps[:, 0], gaps.all(1), gaps[:, 1]], 1)
    errors = np.degrees(np.arccos(np.abs((exact.axes * fast.axes).sum(2)).clip(0, 1)))[distinct]
    slow, quick = _medians(_shape(points, radius, "exact"), _shape(points, radius, "fast"))
    yield (
        f"The same points with {exact.counts.mean():,.0f} neighbours, in fast mode",
        f"{1000 * quick:.0f} ms, and exact mode {slow / quick:.1f} times as long. "
        f"Axes whose variances are 20% apart differ by a median of {np.median(errors):.1f}°",
    )


def _growth(what: str, spreads: bool) -> tuple[str, str]:
    command = [sys.executable, __file__, str(int(spreads))]
    runs = np.array([json.loads(subprocess.check_output([*command, str(count)])) for count in COUNTS])
    slope = np.polyfit(np.log(COUNTS), np.log(runs[:, 0]), 1)[0]
    return (
        f"Shaping from {COUNTS[0]:,} to {COUNTS[-1]:,} points at one radius, {what}",
        f"{1000 * runs[0, 0]:.0f} ms to {runs[-1, 0]:.2f} s, a log-log slope of {slope:.2f}; "
        f"at most {runs[2:, 1].max():.0f} bytes a particle from a million up, the input included",
    )


def _measure_one(spreads: bool, count: int) -> None:
    radius = radius_for(64 if spreads else 5000)
    for mode in ("exact", "fast"):
        _shape(cloud(1000), radius, mode)()
    before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    points = cloud(count, (count / COUNT) ** (1 / 3) if spreads else 1.0)
    (seconds,) = _medians(_shape(points, radius, "auto"), rounds=3)
    grown = (resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before) * (1 if sys.platform == "darwin" else 1024)
    print(json.dumps([seconds, grown / count]))


def shaping() -> Iterator[tuple[str, str]]:
    yield _growth("in one cube (fast)", False)  # First, since a child's peak memory starts at its parent's.
    yield _growth("with 64 neighbours (exact)", True)
    yield from _beside_scipy()
    yield from _fast_beside_exact()


if __name__ == "__main__":
    if len(sys.argv) == 3:
        _measure_one(sys.argv[1] == "1", int(sys.argv[2]))
    else:
        for row in shaping():
            print(*row, sep=": ")
