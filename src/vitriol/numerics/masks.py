"""Particles' weights, as kernels on buffers.

Bounds are three runs of weights in one buffer: the least along each particle's path, that at its middle, and the most.
"""

from enum import IntEnum
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from vitriol.core.compute.kernels import AnyArray, Buffer, Floats, Ints, Static, Vec, Vecs, func, in_runs_of, kernel, qd
from vitriol.core.field import Field, sample_field
from vitriol.core.maths import eased, triple
from vitriol.core.selection import row_of
from vitriol.core.tiles import TilesView
from vitriol.numerics.simd.lane_maths import vmin

if TYPE_CHECKING:
    Pairs: TypeAlias = Any
else:
    Pairs = qd.types.NDArray[qd.math.vec2, 1]
_LARGEST = 1e38  # Kernels may assume that there is no infinity.


class RegionKind(IntEnum):
    SPHERE = 0
    BOX = 1
    CYLINDER = 2
    FIELD = 3  # An SDF, and a box round it.


class _RegionColumn(IntEnum):
    """Offsets into a region's numbers, which begin with a 3×3 matrix."""

    FIRST = 9
    SECOND = 12
    ORIGIN = 15
    RADIUS = 18
    CELL = 19


def constant(weight: float, count: int) -> Buffer:
    weights = Buffer.empty(count)
    _fill(weight, count, weights)
    return weights


def scaled(given: Buffer, factor: float, is_squared: bool = False) -> Buffer:
    """Return some weights, or their squares, times a factor."""
    weights = given.like(len(given))
    _scale(given.constant, len(given), factor, int(is_squared), weights)
    return weights


def lesser(first: Buffer, second: Buffer, count: int) -> Buffer:
    """Return the lesser of two masks of `count` particles, as bounds if either is."""
    weights = Buffer.empty(max(len(first), len(second)))
    strides = (count * (len(each) > count) for each in (first, second))
    _lesser(first.constant, second.constant, *strides, count, len(weights) // max(count, 1), weights)
    return weights


def complement(given: Buffer, count: int) -> Buffer:
    """Return one minus the weights, or the bounds, of `count` particles."""
    weights = given.like(len(given))
    _complement(given.constant, count, len(given) // max(count, 1), weights)
    return weights


def within_range(column: Buffer, decrease: Buffer, now: float, low: float, high: float, soft: float) -> Buffer:
    """Return the weights of values, or of rows' lengths, that are from `low` to `high`.

    decrease: empty, or for each how far it fell in a step and that step's middle, which counts if it is `now`.
    """
    if column.dtype != np.float32 or len(column.shape) > 1:
        given, column = column, Buffer.empty(len(column))
        _as_numbers(given.constant, len(given), given.width, len(given.shape) > 1, column)
    weights, limits = column.like(len(column)), (min(max(each, -_LARGEST), _LARGEST) for each in (low, high))
    _within_range(column.constant, len(column), decrease.constant, len(decrease), now, *limits, soft, weights)
    return weights


def drawn(ids: Buffer, seed: int, share: float, soft: float) -> Buffer:
    """Return the weights of a fixed, random share of some ids."""
    weights = Buffer.empty(len(ids))
    _draw(ids.constant, len(ids), (0x9E3779B9 * (seed + 1) + 2**31) % 2**32 - 2**31, share, soft, weights)
    return weights


def struck(ids: Buffer, seed: int, weights: Buffer, dose: float) -> Buffer:
    """Return 1 for the ids to which a random event happens, of which `dose` times each one's weight are expected."""
    flags = Buffer.empty(len(ids))
    _strike(ids.constant, len(ids), seed, weights.constant, min(dose, _LARGEST), flags)
    return flags


def rest_points(rest: Buffer, given: Buffer) -> tuple[Buffer, Buffer]:
    """Return the `given` points, or the `rest` ones where those are zero, and weights that are 0 where both are."""
    points, weights = rest.like(len(rest)), Buffer.empty(len(rest))
    _rest_points(rest.constant, given.constant, len(rest), points, weights)
    return points, weights


def near_region(
    points: Buffer, radii: Buffer, kind: RegionKind, turn: np.ndarray, places: np.ndarray, radius: float, field: Field,
    distance: float, soft: float,
) -> Buffer:  # fmt: skip
    """Return the weights of points within `distance` of a region, or with any `radii` the bounds of balls about them.

    turn: the 3×3 matrix that takes points to the region's space.
    places: there, its centre twice, its corners or its ends, and then the origin of its field.
    """
    numbers = Buffer.of(np.concatenate([turn.ravel(), places.ravel().clip(-1e18, 1e18), [radius, field.cell]]))
    weights, size = Buffer.empty(len(points) + 2 * len(radii)), float(np.abs(places[:2]).max()) + radius
    _near(
        points.constant, len(points), radii.constant, len(radii), int(kind), numbers.constant, field.tiles.view,
        field.buffer.constant, distance, soft, size * (kind != RegionKind.BOX), weights,
    )  # fmt: skip
    return weights


@func
def _falloff(beyond: float, soft: float) -> float:
    weight = qd.select(beyond <= 0, 1.0, 0.0)
    if soft > 0 and beyond > 0:
        weight = eased(1.0 - qd.min(beyond, soft) / soft)
    return weight


@func
def decayed(dose: float) -> float:
    """Return 1 - exp(-dose), with no loss of digits for a small one."""
    share = dose * (1.0 - dose * (0.5 - dose * (1.0 / 6.0 - dose / 24.0)))
    if dose > 0.05:
        share = 1.0 - qd.exp(-qd.min(dose, 60.0))
    return share


@func
def _uniform(number: int, salt: int) -> float:
    bits = qd.cast(number, qd.u32) + qd.cast(salt, qd.u32)
    bits = (bits ^ (bits >> 15)) * qd.u32(0x2C1B3C6D)
    bits = (bits ^ (bits >> 15)) * qd.u32(0x297A2D39)
    bits = (bits ^ (bits >> 15)) * qd.u32(0x9E3779B9)
    return (qd.cast(bits >> 9, qd.f32) + 0.5) / 8388608.0


@kernel
def _fill(weight: float, count: int, weights: Floats) -> None:
    in_runs_of(16384)
    for n in range(count):
        weights[n] = weight


@kernel
def _scale(given: Floats, count: int, factor: float, is_squared: int, weights: Floats) -> None:
    in_runs_of(16384)
    for n in range(count):
        weights[n] = factor * qd.select(is_squared, given[n] * given[n], given[n])


@kernel
def _lesser(
    first: Floats, second: Floats, first_stride: int, second_stride: int, count: int, runs: int, weights: Floats
) -> None:
    in_runs_of(16)
    for block in range((count + 511) // 512):
        for run in range(runs):
            for n in range(block * 512, qd.min(block * 512 + 512, count)):
                weights[run * count + n] = vmin(first[run * first_stride + n], second[run * second_stride + n])


@kernel
def _complement(given: Floats, count: int, runs: int, weights: Floats) -> None:
    in_runs_of(16)
    for block in range((count + 511) // 512):
        for run in range(runs):
            for n in range(block * 512, qd.min(block * 512 + 512, count)):
                weights[run * count + n] = 1.0 - given[(runs - 1 - run) * count + n]


@kernel
def _as_numbers(column: AnyArray, count: int, width: Static, has_rows: int, numbers: Floats) -> None:
    in_runs_of(8192)
    for n in range(count):
        row = qd.cast(row_of(column, n, width), qd.f32)
        numbers[n] = qd.select(has_rows, row.norm(), row[0])


@kernel
def _within_range(
    values: Floats, count: int, decrease: Pairs, decreased: int, now: float, low: float, high: float, soft: float,
    weights: Floats,
) -> None:  # fmt: skip
    in_runs_of(8192)
    for n in range(count):
        value, fall = values[n], 0.0
        if decreased:
            fall = qd.select(decrease[n][1] == now, decrease[n][0], 0.0)
        middle = value + 0.5 * fall
        weight = _falloff(qd.max(low - middle, middle - high), soft)
        if soft == 0 and fall > 0:
            inside = qd.math.clamp(high - value, 0.0, fall) - qd.math.clamp(low - value, 0.0, fall)
            weight = qd.select(inside < fall, inside / fall, 1.0)
        weights[n] = weight


@kernel
def _draw(ids: Ints, count: int, salt: int, share: float, soft: float, weights: Floats) -> None:
    in_runs_of(8192)
    for n in range(count):
        weights[n] = _falloff(_uniform(ids[n], salt) - share, soft)


@kernel
def _strike(ids: Ints, count: int, salt: int, weights: Floats, dose: float, flags: Floats) -> None:
    in_runs_of(8192)
    for n in range(count):
        flags[n] = qd.select(_uniform(ids[n], salt) < decayed(dose * weights[n]), 1.0, 0.0)


@kernel
def _rest_points(rest: Vecs, given: Vecs, count: int, points: Vecs, weights: Floats) -> None:
    in_runs_of(8192)
    for n in range(count):
        point = given[n]
        if qd.abs(point).max() == 0:
            point = rest[n]
        points[n], weights[n] = point, qd.select(qd.abs(point).max() > 0, 1.0, 0.0)


@func
def _corner_distance(beyond: Static) -> float:
    return qd.max(beyond, 0.0).norm() + qd.min(beyond.max(), 0.0)


@func
def _region_distance(kind: Static, first: Vec, second: Vec, radius: float, at: Vec) -> float:
    """Return the distance to a primitive, or to the box round a field."""
    if qd.static(kind == RegionKind.SPHERE):
        return (at - first).norm() - radius
    elif qd.static(kind == RegionKind.CYLINDER):
        length = (second - first).norm()
        along = (at - first).dot(second - first) / length
        across = (at - first - along / length * (second - first)).norm()
        return _corner_distance(qd.Vector([across - radius, qd.max(-along, along - length)]))
    else:
        return _corner_distance(qd.max(first - at, at - second))


@kernel
def _near(
    points: Vecs, count: int, radii: Floats, bounded: int, kind: Static, numbers: Floats, tiles: TilesView,
    values: Floats, distance: float, soft: float, size: float, weights: Floats,
) -> None:  # fmt: skip
    """Each stage has a loop of its own, which is then simple enough to be vectorised."""
    in_runs_of(8)
    for block in range((count + 511) // 512):
        start, end = block * 512, qd.min(block * 512 + 512, count)
        turn = qd.Matrix.rows([triple(numbers, 3 * row) for row in qd.static(range(3))])
        first, second = triple(numbers, _RegionColumn.FIRST), triple(numbers, _RegionColumn.SECOND)
        radius = numbers[_RegionColumn.RADIUS]
        for n in range(start, end):
            at = turn @ points[n]
            found = _region_distance(kind, first, second, radius, at)
            if qd.static(kind == RegionKind.FIELD):
                in_cells = (at - triple(numbers, _RegionColumn.ORIGIN)) / numbers[_RegionColumn.CELL]
                sampled = sample_field(tiles, values, in_cells)[3]
                found = qd.select(found > 0, qd.max(sampled, found), sampled)
            weights[n] = qd.abs(at).max()
            weights[bounded + n] = found - distance
        for n in range(start, qd.select(bounded, end, start)):
            beyond = weights[count + n]
            ball = radii[n] + 1e-6 * (size + weights[n] + distance)  # Rounding must decide nothing.
            weights[n], weights[2 * count + n] = beyond + ball, beyond - ball
        for run in range(qd.select(bounded, 3, 1)):
            for n in range(run * count + start, run * count + end):
                weights[n] = _falloff(weights[n], soft)
