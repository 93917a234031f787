"""Each point's local distribution of neighbours, and its principal axes."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from vitriol.core.compute.kernels import Buffer, Floats, Static, Vecs, in_runs_of, kernel, qd, simd_kernel
from vitriol.core.compute.memory import check_memory
from vitriol.core.errors import VitriolError, check_positive, check_range, check_vector, check_whole, unknown
from vitriol.core.selection import Selection
from vitriol.numerics.neighbours import FARTHEST
from vitriol.numerics.shaping.clusters import cluster
from vitriol.numerics.shaping.eigen import axes_in_lanes
from vitriol.numerics.shaping.moments import Moment, exact_sums, merged_sums
from vitriol.numerics.simd.lane_maths import vmax
from vitriol.numerics.simd.lanes import batch_indices, gather, lanes

MODES = ("auto", "exact", "fast")
MOST_POINTS = 150_000_000  # Kernels index the rows of sums with 32 bits.
_BYTES_PER_POINT = 200
_CROSSOVER = 40  # The modes cost about the same when a cube of `merge` radii holds a quarter of this many points.


@dataclass(frozen=True)
class Search:
    """How neighbours are found. `neighborhoods` tells what each setting means."""

    radius: float
    mode: str = "auto"
    merge: float = 0.5
    refine: int = 1
    plane: Any = None

    def __post_init__(self) -> None:
        check_positive("The shaping radius", self.radius)
        check_range("The shaping radius", self.radius, 1e-6, 1e6)
        if self.mode not in MODES:
            raise unknown("shaping mode", str(self.mode), MODES)
        check_range("Shaping's merge", self.merge, 0.02, 1)
        check_whole("Shaping's refine", self.refine, 0, 100)
        if self.plane is not None and not check_vector("Shaping's plane", self.plane).any():
            raise VitriolError("Shaping's plane is zero; give its normal, such as (0, 0, 1).")

    @property
    def normal(self) -> np.ndarray:
        """The plane's unit normal, or zero."""
        normal = np.zeros(3) if self.plane is None else np.divide(self.plane, math.hypot(*self.plane))
        return normal.astype(np.float32)


class Neighborhoods:
    """The distribution of the points within a radius of each of n points, itself included. Arrays are float32.

    `mode` says whether they were found by the "exact" or the "fast" method.
    """

    def __init__(self, search: Search, mode: str, rows: Buffer, axes: Buffer) -> None:
        self.mode = mode
        self._search, self._rows, self._axes = search, rows, axes

    def __len__(self) -> int:
        return len(self._axes) // 9

    @property
    def counts(self) -> np.ndarray:
        """How many points each holds, as (n,)."""
        return self._columns(Moment.WEIGHT, 1)[:, 0]

    @property
    def offsets(self) -> np.ndarray:
        """From each point to its neighbourhood's mean, as (n, 3) metres."""
        return self._columns(Moment.FIRST, 3)

    @property
    def variances(self) -> np.ndarray:
        """Along the major, middle and minor axis, as (n, 3) m²."""
        return self._columns(Moment.SECOND, 3)

    @property
    def axes(self) -> np.ndarray:
        """The major, middle and minor axis as the unit rows of (n, 3, 3). A frame may be of either hand."""
        return self._axes.read().reshape(-1, 3, 3)

    @property
    def covariances(self) -> np.ndarray:
        """As (n, 3, 3) m²."""
        return self.axes.swapaxes(1, 2) * self.variances[:, None] @ self.axes

    @property
    def strand(self) -> np.ndarray:
        """The major axis's share of the variance, as (n,): a third in an even cloud, 1 on a line, and 0 alone."""
        major, middle, minor = self.variances.T
        return major / np.maximum(major + middle + minor, np.float32(1e-37))

    def _columns(self, first: int, width: int) -> np.ndarray:
        return self._rows.read().reshape(-1, int(Moment.WIDTH))[:, first : first + width]


def neighborhoods(
    positions: Any, radius: float, *, axes: Any = None, plane: Any = None, mode: str = "auto", merge: float = 0.5,
    refine: int = 1,
) -> Neighborhoods:  # fmt: skip
    """Return the distribution of the neighbours within `radius` metres of each of (n, 3) positions.

    axes: the (n, 3, 3) axes of the step before. New ones keep their signs, and their direction where it is free.
        Give zeros for a point that had none.
    plane: a normal. Positions are then seen along it, in two dimensions, and it is the minor axis.
    mode: "exact"; "fast", which stands clusters in for points; or "auto", which takes the quicker.
    merge: how wide the fast mode's clusters are, in radii.
    refine: its rounds of k-means.
    """
    search = Search(radius, mode, merge, refine, plane)
    points = _checked_points(positions, float(search.merge * search.radius))
    return analyse(Buffer(points), search, None if axes is None else Buffer(_checked_axes(axes, len(points))))


def analyse(points: Buffer, search: Search, earlier: Buffer | None, velocity: Buffer | None = None) -> Neighborhoods:
    """Return the neighbourhoods of finite points. `earlier` is flat, with nine numbers for each."""
    count, radius, normal = len(points), float(search.radius), search.normal
    if count > MOST_POINTS:
        raise VitriolError(f"Shaping was given {count:,} particles; give it at most {MOST_POINTS:,}.")
    check_memory(f"Shaping {count:,} particles", count * _BYTES_PER_POINT)
    if not count:
        return Neighborhoods(search, "exact", Buffer.zeros(0), Buffer.zeros(0))
    points = in_plane(points, normal) if normal.any() else points
    mode = _faster_mode(points, search) if search.mode == "auto" else search.mode
    if mode == "exact":
        rows = exact_sums(points, radius, velocity)
    else:
        rows = merged_sums(cluster(points, radius, float(search.merge), int(search.refine), velocity), radius)
    axes, past = Buffer.empty(9 * count), Buffer.zeros(9) if earlier is None else earlier
    _find_axes(rows, count, radius, past.constant, 0 if earlier is None else 9, *normal.tolist(), axes, lanes())
    return Neighborhoods(search, mode, rows, axes)


def in_plane(vectors: Buffer, normal: np.ndarray) -> Buffer:
    """Return vectors without their parts along a unit normal."""
    flat = vectors.like(len(vectors))
    _flatten(vectors.constant, len(vectors), *normal.tolist(), flat)
    return flat


def _faster_mode(points: Buffer, search: Search) -> str:
    """Choose the mode from the mean number of neighbours in a random sample."""
    count, crossover = len(points), _CROSSOVER / search.merge**3
    if count <= crossover:
        return "exact"
    size = min(count, max(1000, int(3 * math.sqrt(count))))
    sample = Selection.at(np.random.default_rng(0).choice(count, size, replace=False), count).gather(points)
    weights = Selection.at(np.arange(size) * int(Moment.WIDTH), size * int(Moment.WIDTH))
    others = weights.read(exact_sums(sample, float(search.radius))).mean(dtype=np.float64) - 1
    return "fast" if others * (count - 1) / (size - 1) > crossover else "exact"


def _checked_points(positions: Any, cell: float) -> np.ndarray:
    """Return positions as float32, about a place among them if they came with more precision."""
    points = _numbers("positions", positions, "(n, 3)")
    if points.shape == (0,):
        points = points.reshape(0, 3)
    if points.ndim != 2 or points.shape[1] != 3:
        raise VitriolError(
            f"positions has the shape {points.shape}; give (n, 3). For two dimensions, add zeros and plane=(0, 0, 1)."
        )
    check_places("positions", points)
    if points.dtype == np.float32 or not len(points):
        return np.asarray(points, np.float32)
    # A shift of whole cells leaves the fast mode's clusters as they are, whatever rows come and go.
    middle = np.round(np.median(points[:: len(points) // 256 + 1], 0) / (64 * cell)) * (64 * cell)
    return np.subtract(points, middle, out=np.empty(points.shape, np.float32), casting="same_kind")


def check_places(name: str, points: np.ndarray) -> None:
    """Refuse (n, 3) points unless all are finite and within reach."""
    if len(points) and not -FARTHEST <= float(points.min()) <= float(points.max()) <= FARTHEST:
        bad = np.flatnonzero(~(np.abs(points) <= FARTHEST).all(1))
        raise VitriolError(
            f"{len(bad):,} of the {name} are NaN, infinite or beyond {FARTHEST:g} m, the first in row {bad[0]}. "
            "Remove or mend them."
        )


def _checked_axes(axes: Any, count: int) -> np.ndarray:
    given = _numbers("axes", axes, "(n, 3, 3)")
    if given.shape not in ((count, 3, 3), (count, 9)):
        raise VitriolError(f"axes has the shape {given.shape}; give ({count}, 3, 3), with zeros for new particles.")
    if count and not -2 <= given.min() <= given.max() <= 2:
        raise VitriolError("axes holds NaN or vectors that are far from unit length; give those of the step before.")
    return np.ascontiguousarray(given, np.float32).reshape(-1)


def _numbers(name: str, values: Any, shape: str) -> np.ndarray:
    try:
        array = np.asarray(values)
    except ValueError:
        array = np.array(None)
    if array.dtype.kind not in "iuf":
        raise VitriolError(f"{name} is no array of numbers; give one of the shape {shape}.")
    return array


@kernel
def _flatten(vectors: Vecs, count: int, x: float, y: float, z: float, flat: Vecs) -> None:
    in_runs_of(8192)
    for n in range(count):
        normal = qd.Vector([x, y, z])
        flat[n] = vectors[n] - vectors[n].dot(normal) * normal


@simd_kernel
def _find_axes(
    rows: Floats, count: int, radius: float, earlier: Floats, stride: int, x: float, y: float, z: float, axes: Floats,
    width: Static,
) -> None:  # fmt: skip
    in_runs_of(128)
    for batch in range((count + width - 1) // width):
        chosen = batch_indices(batch * width, count, width)
        row, past, frame = 13 * chosen, stride * chosen, 9 * chosen
        weight = gather(rows, row, 0)
        scale = 1.0 / vmax(weight, 0.0 * weight + 1e-20)
        mean = [gather(rows, row, k) * scale for k in qd.static(range(13))]
        square = vmax(mean[4] + mean[5] + mean[6], 0.0 * weight + 1e-20 * radius * radius)
        # A variance below zero makes a plane's normal the minor axis, even on a line.
        inverse, normal = 1.0 / square, (x, y, z)
        spread = [
            (mean[4 + k] - mean[1 + i] * mean[1 + j]) * inverse - normal[i] * normal[j]
            for k, i, j in qd.static(((0, 0, 0), (1, 1, 1), (2, 2, 2), (3, 0, 1), (4, 0, 2), (5, 1, 2)))
        ]
        # No lattice or wall is square to these, so neighbours with no past choose the same signs.
        tilted = qd.static((0.8, 0.48, 0.36, -0.48, 0.872, -0.096, -0.36, -0.096, 0.928))
        old = [gather(earlier, past, k) + 1e-6 * tilted[k] for k in qd.static(range(9))]
        found = axes_in_lanes(
            spread, 1e-6, (old[0], old[1], old[2]), (old[3], old[4], old[5]), (old[6], old[7], old[8])
        )
        variances = [vmax(found[k], 0.0 * weight) * square for k in qd.static(range(3))]
        for lane in range(width):
            for k in qd.static(range(3)):
                rows[row[lane] + 1 + k], rows[row[lane] + 10 + k] = mean[1 + k][lane], mean[10 + k][lane]
                rows[row[lane] + 4 + k] = variances[k][lane]
            for k in qd.static(range(9)):
                axes[frame[lane] + k] = found[3 + k][lane]
