"""Blurring a traced picture along its motion vectors.

Each pixel is spread evenly along its own streak, so light is kept whichever way its neighbours go. Where it lands, it
lies over that pixel's surface, is of the same layer, or is hidden. What a surface uncovers as it leaves is filled from
the surfaces behind it along its streak. Volumes have a blur of their own, so a layer moves under its veil.
"""

from enum import IntEnum
from typing import Any

import numpy as np

from vitriol.core.compute.kernels import Buffer, Floats, Ints, Static, func, in_order, in_runs_of, kernel, qd
from vitriol.core.maths import eased
from vitriol.numerics.simd.lanes import load_run
from vitriol.numerics.simd.vectors import store_run
from vitriol.render.motion.vectors import Foremost, Fronts

_LONGEST = 0.25  # Of the picture's longer side. It bounds the cost of a cut or a whip pan.


class Mover(IntEnum):
    """A pixel's surface."""

    ACROSS = 0  # Its streak, in pixels.
    DOWN = 1
    LENGTH = 2
    DEPTH = 3
    SIZE = 4


class Landing(IntEnum):
    """The sums of the weights that land on a pixel, which then become the gains on them."""

    OVER = 0
    LAYER = 1  # As a gain, it is that on the pixel's veil, or -1 if the pixel stays as it is.
    UNVEILED = 2  # The layer's, times what its veils let by.
    BEHIND = 3
    SIZE = 4


class Streaks:
    """The blur of one picture. It is linear, so AOVs that sum to the picture still do once they are blurred.

    vectors: as `Fronts` gives them. pixel: a pixel's side at a distance of 1.
    """

    def __init__(self, fronts: Fronts, vectors: np.ndarray, pixel: float) -> None:
        count, longest = fronts.width * fronts.height, _LONGEST * max(fronts.width, fronts.height)
        self._movers, self._landings = Buffer.empty(count * Mover.SIZE), Buffer.empty(count * Landing.SIZE)
        self._picture, records, marks = (fronts.width, fronts.height, pixel), fronts.records, np.empty(count, np.int32)
        _begin(records.constant, vectors.ravel(), count, longest, self._movers, self._landings, marks)
        self._moving = np.flatnonzero(marks != 0).astype(np.int32)
        self._shared = (self._movers.constant, *self._picture)
        _weigh(self._moving, len(self._moving), *self._shared, records.constant, self._landings)
        _balance(*self._shared, records.constant, self._landings)

    def blurred(self, image: np.ndarray, veil: np.ndarray | None = None) -> np.ndarray:
        """Return a (height, width, ...) image blurred. `veil` is the part of it that is due to `Fronts.veil`."""
        if not (len(self._moving) and image.any()):
            return image
        values = np.ascontiguousarray(image, np.float32).reshape(len(self._landings) // Landing.SIZE, -1)
        veils = np.zeros_like(values) if veil is None else np.ascontiguousarray(veil, np.float32)
        sources = self._moving[values.take(self._moving, 0).any(1)] if values.shape[1] == 1 else self._moving
        images = (self._landings.constant, Buffer(values.ravel()).constant, Buffer(veils.ravel()).constant)
        result = Buffer.empty(values.size)
        _stay(*self._shared, *images, values.shape[1], result)
        _spread(sources, len(sources), *self._shared, *images, values.shape[1], result)
        return result.read().reshape(image.shape)


@func
def _line(movers: Static, pixel: int, width: int) -> Any:
    """Return a pixel's streak, which has two taps on each of `steps` rows or columns to either side."""
    own = load_run(movers, pixel * Mover.SIZE, 4)
    run = qd.max(qd.max(qd.abs(own[Mover.ACROSS]), qd.abs(own[Mover.DOWN])), 1.0)
    steep = qd.abs(own[Mover.DOWN]) > qd.abs(own[Mover.ACROSS])
    slope = qd.select(steep, own[Mover.ACROSS], own[Mover.DOWN]) / run
    slope *= qd.select(qd.select(steep, own[Mover.DOWN], own[Mover.ACROSS]) < 0.0, -1.0, 1.0)
    return qd.Struct(
        own=own, x=pixel % width, y=pixel // width, steep=steep, slope=slope, run=run,
        steps=int(qd.ceil(0.5 * run - 0.5)),
    )  # fmt: skip


@func
def _tap(line: Static, tap: int, width: int, height: int) -> Any:
    """Return a tap's pixel, its share of the exposure (0 outside the picture), and its steps from the middle."""
    step, side = (tap >> 1) - line.steps, tap & 1
    aside = step * line.slope
    across = int(qd.floor(aside)) + side
    x, y = line.x + qd.select(line.steep, across, step), line.y + qd.select(line.steep, step, across)
    share = qd.min(0.5 * line.run + 0.5 - qd.abs(step), 1.0) * (1.0 - qd.abs(aside - across)) / line.run
    inside = 0 <= x < width and 0 <= y < height
    return qd.select(inside, y * width + x, 0), qd.select(inside, share, 0.0), float(qd.abs(step))


@func
def _lead(first: Static, second: Static, steps: float, size: float) -> float:
    """Return 1 if the first `Mover` is in front of the second, -1 if it is behind, and 0 if they are one layer.

    At depths that a slope could explain, the faster is in front, as a drop is that runs over a wall.
    """
    nearer = second[Mover.DEPTH] - first[Mover.DEPTH]
    gap = eased(qd.abs(nearer) / (qd.min(first[Mover.DEPTH], second[Mover.DEPTH]) * size * (2.0 + 1.5 * steps)) - 1.0)
    slip = (first[Mover.ACROSS] - second[Mover.ACROSS]) ** 2 + (first[Mover.DOWN] - second[Mover.DOWN]) ** 2
    slip = eased(2.5 * slip / (qd.max(first[Mover.LENGTH], second[Mover.LENGTH]) ** 2 + 1.0) - 0.25)
    faster = qd.select(first[Mover.LENGTH] > second[Mover.LENGTH], slip, -slip)
    return qd.select(nearer > 0.0, gap, -gap) + (1.0 - gap) * faster


@func
def _uncovered(movers: Static, line: Static, tap: int, width: int, height: int, size: float) -> Any:
    """Return a tap's pixel, its share if it lies behind, and its weight in the guess at what is uncovered."""
    other, share, steps = _tap(line, tap, width, height)
    mover = load_run(movers, other * Mover.SIZE, 4)
    share *= qd.max(_lead(line.own, mover, steps, size), 0.0)
    return other, share, share / (1.0 + steps * steps / (1.0 + mover[Mover.LENGTH] ** 2))


@func
def _passed(fronts: Static, pixel: int) -> float:
    return qd.bit_cast(fronts[pixel * Foremost.SIZE + Foremost.VEIL + 3], qd.f32) + 1e-6


@kernel
def _begin(
    fronts: Ints, vectors: Floats, count: int, longest: float, movers: Floats, landings: Floats, marks: Ints
) -> None:
    """Mark the pixels whose streaks leave them. The others land on themselves alone."""
    in_runs_of(4096)
    for pixel in range(count):
        streak = load_run(vectors, 2 * pixel, 2)
        streak *= longest / qd.max(streak.norm(), longest)
        depth = qd.bit_cast(fronts[pixel * Foremost.SIZE + Foremost.DEPTH], qd.f32)
        store_run(movers, pixel * Mover.SIZE, qd.Vector([streak[0], streak[1], streak.norm(), depth]))
        still = qd.select(qd.abs(streak).max() > 1.0, 0.0, 1.0)
        store_run(landings, pixel * Landing.SIZE, qd.Vector([0.0, still, still * _passed(fronts, pixel), 0.0]))
        marks[pixel] = 1 - int(still)


@kernel
def _weigh(
    moving: Ints, count: int, movers: Floats, width: int, height: int, size: float, fronts: Ints, landings: Floats
) -> None:
    in_order()
    for n in range(count):
        line, passed = _line(movers, moving[n], width), _passed(fronts, moving[n])
        for tap in range(4 * line.steps + 2):
            to, share, steps = _tap(line, tap, width, height)
            if share > 0.0:
                lead = _lead(line.own, load_run(movers, to * Mover.SIZE, 4), steps, size)
                layer = share * (1.0 - qd.abs(lead))
                qd.atomic_add(landings[to * Landing.SIZE + Landing.OVER], share * qd.max(lead, 0.0))
                qd.atomic_add(landings[to * Landing.SIZE + Landing.LAYER], layer)
                qd.atomic_add(landings[to * Landing.SIZE + Landing.UNVEILED], layer * passed)


@kernel
def _balance(movers: Floats, width: int, height: int, size: float, fronts: Ints, landings: Floats) -> None:
    """Turn sums into gains, by which each pixel's weights add up to 1."""
    in_runs_of(1024)
    for pixel in range(width * height):
        sums, line = load_run(landings, pixel * Landing.SIZE, 4), _line(movers, pixel, width)
        left, behind, weights = 1.0 - qd.min(sums[Landing.OVER], 1.0), 0.0, 1e-20
        for tap in range(qd.select(left - sums[Landing.LAYER] > 1e-4, 4 * line.steps + 2, 0)):
            _other, share, weight = _uncovered(movers, line, tap, width, height, size)
            behind, weights = behind + share, weights + weight
        behind = qd.min(behind, qd.max(left - sums[Landing.LAYER], 0.0))
        layer, over = left - behind, 1.0 / qd.max(sums[Landing.OVER], 1.0)
        gains = qd.Vector([over, layer, layer * _passed(fronts, pixel) / sums[Landing.UNVEILED], behind / weights])
        if line.steps == 0 and sums[Landing.OVER] == 0.0 and sums[Landing.LAYER] == 1.0:
            gains[Landing.LAYER] = -1.0
        store_run(landings, pixel * Landing.SIZE, gains)


@kernel
def _stay(
    movers: Floats, width: int, height: int, size: float, landings: Floats, values: Floats, veils: Floats,
    channels: int, result: Floats,
) -> None:  # fmt: skip
    """Start each pixel with what does not move: its veil, its surface if that is still, and what it uncovers."""
    in_runs_of(1024)
    for pixel in range(width * height):
        gains, line = load_run(landings, pixel * Landing.SIZE, 4), _line(movers, pixel, width)
        for at in range(pixel * channels, pixel * channels + channels):
            still = qd.select(line.steps == 0, gains[Landing.UNVEILED] * (values[at] - veils[at]), 0.0)
            result[at] = qd.select(gains[Landing.LAYER] < 0.0, values[at], gains[Landing.LAYER] * veils[at] + still)
        for tap in range(qd.select(gains[Landing.BEHIND] > 0.0, 4 * line.steps + 2, 0)):
            other, _share, weight = _uncovered(movers, line, tap, width, height, size)
            for k in range(channels):
                at = pixel * channels + k
                result[at] = result[at] + gains[Landing.BEHIND] * weight * values[other * channels + k]


@kernel
def _spread(
    moving: Ints, count: int, movers: Floats, width: int, height: int, size: float, landings: Floats, values: Floats,
    veils: Floats, channels: int, result: Floats,
) -> None:  # fmt: skip
    in_order()
    for n in range(count):
        line, first = _line(movers, moving[n], width), moving[n] * channels
        for tap in range(4 * line.steps + 2):
            to, share, steps = _tap(line, tap, width, height)
            if share > 0.0:
                lead = _lead(line.own, load_run(movers, to * Mover.SIZE, 4), steps, size)
                over = share * qd.max(lead, 0.0) * landings[to * Landing.SIZE + Landing.OVER]
                layer = share * (1.0 - qd.abs(lead)) * landings[to * Landing.SIZE + Landing.UNVEILED]
                for k in range(channels):
                    value = values[first + k]
                    qd.atomic_add(result[to * channels + k], over * value + layer * (value - veils[first + k]))
