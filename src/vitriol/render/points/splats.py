"""Splatting motion-blurred points, nearest first, behind whatever solids hide them."""

from dataclasses import replace
from enum import IntEnum
from typing import Any

import numpy as np

from vitriol.core.compute.device import current_device
from vitriol.core.compute.kernels import Buffer, Floats, Ints, Static, func, in_runs_of, kernel, qd
from vitriol.core.maths import triple
from vitriol.numerics.simd.lane_maths import vmin
from vitriol.render.lens import Lens
from vitriol.render.points.cloud import PointCloud, PointStyle, Streak, reach_of
from vitriol.render.points.light import SplatColour
from vitriol.render.rays.heap import vector
from vitriol.render.rays.paths import camera_rays
from vitriol.render.rays.queue import Ray, Rays, hit_of
from vitriol.render.rays.tracing import trace
from vitriol.render.scene import SceneView

_TURNED_GRID = np.array([[0.375, 0.125], [0.875, 0.375], [0.125, 0.625], [0.625, 0.875]], np.float32)


class SplatPixel(IntEnum):
    """What a pixel gathers."""

    COLOR = 0
    HIDDEN = 3  # The share of the background that points hide.
    WET = 4  # The share of the rest that is seen through water.
    THICKNESS = 5  # Of that water, in view units.
    NORMAL = 6  # Of its front, times `WET`.
    LIT = 9  # Likewise.
    STYLE = 10  # The nearest water's.
    FLOW = 11  # Its streak, across and down.
    HALO = 13  # The light that is yet to be spread.
    SIZE = 16


def solid_depths(scene: SceneView, rays: Rays, lens: Buffer, cloud: PointCloud, width: int, height: int) -> Buffer:
    """Return the depths of solids at four places in each pixel that points reach. Only outlines get four rays."""
    blocks = np.zeros((height // 8 + 1, width // 8 + 1), np.int32)
    _find_blocks(cloud.streaks.constant, cloud.rows.constant, cloud.count, *blocks.shape, blocks.reshape(-1))
    columns, solids = 8 * blocks.shape[1], replace(scene, liquids=-1)

    def depths(pixels: np.ndarray, places: np.ndarray) -> np.ndarray:
        found, size = np.empty((len(pixels), len(places)), np.float32), Ray.BATCH // len(places)
        for first in range(0, len(pixels), size):
            batch, part = pixels[first : first + size], found[first : first + size].reshape(-1)
            camera_rays(lens.constant, batch, len(batch), columns, 1, places.ravel(), len(places), rays.records)
            trace(solids, rays, len(part), 1, through_liquid=True)
            _find_depths(lens.constant, rays.records.constant, len(part), part)
        return found

    (y, x), within = np.nonzero(blocks), (np.arange(8)[:, None] * columns + np.arange(8)).ravel()
    corners = ((8 * (y * columns + x))[:, None] + within).ravel().astype(np.int32)
    grid = np.zeros((8 * len(blocks) + 2) * columns, np.float32)
    grid[corners] = depths(corners, np.zeros((1, 2), np.float32))[:, 0]
    result, is_outline = Buffer.empty(4 * width * height), np.empty(len(corners), np.int32)
    _fill_pixels(grid, corners, len(corners), columns, width, height, result, is_outline)
    outline = corners[is_outline != 0]
    result.host.reshape(height, width, 4)[np.divmod(outline, columns)] = np.sort(depths(outline, _TURNED_GRID), 1)
    return result


def cull_hidden(cloud: PointCloud, depths: Buffer, lens: Buffer, width: int, height: int) -> None:
    """Take the points that are wholly behind `solid_depths` out of the picture. They still cast shadows and light."""
    _cull(depths.constant, float(lens.read()[Lens.PIXEL]), width, height, cloud.count, cloud.streaks, cloud.rows)


def splat(cloud: PointCloud, splats: Buffer, depths: Buffer, lens: Buffer, width: int, height: int) -> np.ndarray:
    """Return the `SplatPixel` of a cloud, as (height, width, ...)."""
    film = Buffer.zeros(height * width * SplatPixel.SIZE)
    # A GPU wants many threads, and its driver may cut short one that runs long.
    band, batch = (1, 1024) if current_device().is_gpu else (-(-height // 16), cloud.count + 1)
    points = [each.constant for each in (cloud.streaks, cloud.rows, cloud.styles, cloud.table, splats)]
    picture = (depths.constant, float(lens.read()[Lens.PIXEL]), width, height, band)
    for first in range(0, cloud.count, batch):
        _splat(*points, first, min(first + batch, cloud.count), *picture, film)
    return film.read().reshape(height, width, SplatPixel.SIZE)


@kernel
def _find_blocks(streaks: Floats, rows: Ints, count: int, down: int, across: int, blocks: Ints) -> None:
    """Mark the blocks of 8 by 8 corners of pixels that streaks may reach."""
    in_runs_of(2048)
    for n in range(count):
        left, right = reach_of(streaks, n * Streak.SIZE, 0)
        for row in range(rows[n] >> 19, qd.min((((rows[n] & 65535) + 1) >> 3) + 1, down)):
            for column in range(left >> 3, qd.min(((right + 1) >> 3) + 1, across)):
                if blocks[row * across + column] == 0:
                    blocks[row * across + column] = 1


@kernel
def _cull(depths: Floats, pixel_size: float, width: int, height: int, count: int, streaks: Floats, rows: Ints) -> None:
    in_runs_of(2048)
    for n in range(count):
        left, right = reach_of(streaks, n * Streak.SIZE, 0)
        row, depth, is_hidden = rows[n] >> 16, _front_of(streaks, n * Streak.SIZE, pixel_size), True
        while is_hidden and row <= qd.min(rows[n] & 65535, height - 1):
            column = left
            while is_hidden and column <= qd.min(right, width - 1):
                is_hidden, column = depth > depths[4 * (row * width + column) + 3], column + 1
            row += 1
        if is_hidden:
            streaks[n * Streak.SIZE + Streak.RADIUS], rows[n] = 0.0, Streak.NO_ROWS


@func
def _front_of(streaks: Static, at: int, pixel_size: float) -> float:
    """Return the depth at which solids hide a point. A grain that lies on a solid is in front of it."""
    return streaks[at + Streak.DEPTH] * (1.0 - (streaks[at + Streak.RADIUS] + 0.5) * pixel_size)


@kernel
def _fill_pixels(
    grid: Floats, corners: Ints, count: int, columns: int, width: int, height: int, depths: Floats, is_outline: Ints
) -> None:
    """Give the pixel after each of some `corners` the greatest of its four depths in `grid`, which is 0 if unknown."""
    in_runs_of(2048)
    for n in range(count):
        at, x, y = corners[n], corners[n] % columns, corners[n] // columns
        four = qd.Vector([grid[at], grid[at + 1], grid[at + columns], grid[at + columns + 1]])
        is_outline[n] = 0
        if x < width and y < height:
            is_outline[n] = qd.select(0.0 < 1.02 * four.min() < four.max(), 1, 0)
            for k in qd.static(range(4)):
                depths[4 * (y * width + x) + k] = four.max()


@kernel
def _find_depths(lens: Floats, rays: Ints, count: int, depths: Floats) -> None:
    in_runs_of(1024)
    for n in range(count):
        hit, distance, _u, _v = hit_of(rays, n * Ray.SIZE)
        ahead = -vector(rays, n * Ray.SIZE + Ray.DIRECTION).dot(triple(lens, Lens.BACK))
        depths[n] = qd.select(hit < 0, 1e30, distance * ahead)


@func
def _bell(t: float) -> float:
    """Return the share of a parabola from -1 to 1 that lies before `t`."""
    above = qd.select(t > -1.0, t, -1.0)
    held = qd.select(above < 1.0, above, 1.0)
    return 0.5 + held * (0.75 - 0.25 * held * held)


@func
def _swept(t: float, half: float) -> float:
    """Return `_bell` averaged from `half` before `t` to `half` after."""
    ends = qd.Vector([t + half, t - half])
    above = qd.select(ends > -1.0, ends, -1.0)
    held = qd.select(above < 1.0, above, 1.0)
    areas = held * (0.5 + held * (0.375 - 0.0625 * held * held)) + (above - held)
    return (areas[0] - areas[1]) * (0.5 / half)


@kernel
def _splat(
    streaks: Floats, rows: Ints, styles: Ints, table: Floats, splats: Floats, begin: int, end: int, depths: Floats,
    pixel_size: float, width: int, height: int, band: int, film: Floats,
) -> None:  # fmt: skip
    # A band of rows belongs to one thread, which takes the points in order: the same bits on any number of threads.
    in_runs_of(1)
    for strip in range((height + band - 1) // band):
        top, bottom = strip * band, qd.min(strip * band + band, height)
        for n in range(begin, end):
            if rows[n] >> 16 < bottom and rows[n] & 65535 >= top:
                at = n * Streak.SIZE
                radius, depth = streaks[at + Streak.RADIUS], streaks[at + Streak.DEPTH]
                point = _load_splat(splats, n, styles[n], table)
                thickness = point.clear * 1.3333 * radius * depth * pixel_size
                depth = _front_of(streaks, at, pixel_size)
                # The streak is walked along its longer axis, u. Shares are differences of integrals, so they sum to
                # the point's area wherever it lies among the pixels, and nothing twinkles.
                steep = int(qd.abs(streaks[at + Streak.DOWN]) >= qd.abs(streaks[at + Streak.ACROSS]))
                u, v = streaks[at + steep], streaks[at + 1 - steep]
                run, rise = streaks[at + Streak.ACROSS + steep], streaks[at + Streak.DOWN - steep]
                reach = qd.sqrt(0.6 + 1.77 * radius * radius)  # Wide enough that no share is over 1.
                half, slope = qd.max(0.5 * qd.abs(run), 0.05 * reach), rise * run / (run * run + 1e-6)
                scale, area = 1.0 / reach, 3.14159265 * radius * radius
                u_low, u_high = qd.select(steep, top, 0), qd.select(steep, bottom, width)
                v_low, v_high = qd.select(steep, 0, top), qd.select(steep, width, bottom)
                u_stride, v_stride = qd.select(steep, width, 1), qd.select(steep, 1, width)
                first, last = (
                    int(qd.max(u - half - reach, float(u_low))),
                    int(qd.min(u + half + reach + 1.0, float(u_high))),
                )
                aside = reach + qd.abs(slope) * (half + reach + 0.5)
                least, most = int(qd.max(v - aside, float(v_low))), int(qd.min(v + aside + 1.0, float(v_high)))
                if _is_covered(
                    film, first * u_stride + least * v_stride, last - first, u_stride, most - least, v_stride
                ):
                    last = first
                before = _swept((first - u) * scale, half * scale)
                for i in range(first, last):
                    after = _swept((i + 1 - u) * scale, half * scale)
                    along, before = area * qd.select(after > before, after - before, 0.0), after
                    middle = v + (i + 0.5 - u) * slope
                    start = qd.max(int(middle - reach), v_low)
                    left = _bell((start - middle) * scale)
                    for j in range(start, qd.min(int(middle + reach + 1.0), v_high)):
                        right, pixel = _bell((j + 1 - middle) * scale), i * u_stride + j * v_stride
                        share, left = along * (right - left), right
                        if depth > depths[4 * pixel]:
                            share *= _unoccluded(depths, pixel, depth)
                        _mix(film, pixel * SplatPixel.SIZE, share, point, thickness, streaks, splats)


@func
def _is_covered(film: Static, pixel: int, lines: int, apart: int, length: int, stride: int) -> Any:
    """Return whether nearer points have hidden all of a box of pixels, as they have for most of a heap."""
    least, line = 1.0, 0
    while line < lines and least >= 0.998:
        for k in range(length):
            least = vmin(least, film[(pixel + line * apart + k * stride) * SplatPixel.SIZE + SplatPixel.HIDDEN])
        line += 1
    return least >= 0.998


@func
def _load_splat(splats: Static, n: int, style: int, table: Static) -> Any:
    at, halo = n * SplatColour.SIZE, table[style + PointStyle.HALO]
    colour, stop, clear = triple(splats, at), splats[at + SplatColour.STOP], splats[at + SplatColour.CLEAR]
    return qd.Struct(
        index=n, style=style, halo=halo, colour=(1.0 - halo) * colour, spilled=halo * colour, stop=stop, clear=clear
    )


@func
def _unoccluded(depths: Static, pixel: int, depth: float) -> float:
    """Return the share of a pixel whose solids lie beyond a depth that is behind the nearest of its four samples."""
    share = 0.0
    for k in qd.static(range(1, 4)):
        share += qd.select(depth < depths[4 * pixel + k], 0.25, 0.0)
    return share


@func
def _mix(film: Static, to: int, share: float, point: Static, thickness: float, streaks: Static, splats: Static) -> None:
    """Composite a point that covers a `share` of a pixel under what is there."""
    hidden, wet = film[to + SplatPixel.HIDDEN], film[to + SplatPixel.WET]
    if hidden < 0.998:
        seen = share * (1.0 - hidden)
        for k in qd.static(range(3)):
            film[to + k] = film[to + k] + seen * (1.0 - 0.5 * wet) * point.colour[k]
        if point.halo > 0.0:
            for k in qd.static(range(3)):
                film[to + SplatPixel.HALO + k] = film[to + SplatPixel.HALO + k] + seen * point.spilled[k]
        film[to + SplatPixel.HIDDEN] = hidden + seen * point.stop
        if point.clear * share > 0.0:
            if wet == 0.0:
                film[to + SplatPixel.STYLE] = point.style
                film[to + SplatPixel.FLOW] = streaks[point.index * Streak.SIZE + Streak.ACROSS]
                film[to + SplatPixel.FLOW + 1] = streaks[point.index * Streak.SIZE + Streak.DOWN]
            film[to + SplatPixel.THICKNESS] = film[to + SplatPixel.THICKNESS] + share * thickness
            front, normal = share * point.clear * (1.0 - wet), point.index * SplatColour.SIZE + SplatColour.NORMAL
            film[to + SplatPixel.WET] = wet + front
            for k in qd.static(range(4)):
                film[to + SplatPixel.NORMAL + k] = film[to + SplatPixel.NORMAL + k] + front * splats[normal + k]
