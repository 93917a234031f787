"""Carrying rays through volumes: thin ones through the bricks, and cones through the haze."""

from typing import Any

from vitriol.core.kernels import Static, Vec, func, qd
from vitriol.render.heap import number, vector
from vitriol.render.scene import SceneView
from vitriol.render.voxels import Block, Medium, blend_four, brick_of, haze_cube, in_cells, integers, voxel_at


@func
def march(
    scene: SceneView, origin: Vec, direction: Vec, length: float, step: float, phase: float, hidden: Static, at: int
) -> Any:
    """Return the radiance that volumes add along a ray, and the share that they let through.

    step: the cells between samples. `phase`, from 0 to 1, shifts the samples along the ray.
    hidden: from `at` on, unless that is negative, gains the share of light that each volume stops.
    """
    inverse = 1.0 / qd.select(qd.abs(direction) < 1e-9, 1e-9, direction)
    radiance, passed, start = qd.Vector([0.0, 0.0, 0.0]), 1.0, 0.0
    while start < length and passed > 0.0:
        # A stretch ends where the ray enters or leaves a volume. Volumes that overlap take turns, in short ones.
        stop, present, finest = length, 0, 0.0
        for n in range(scene.volumes):
            enter, leave = _span(scene, n * Medium.SIZE, origin, inverse)
            if enter < leave and start < leave:
                stop = qd.min(stop, qd.select(enter > start, enter, leave))
                if enter <= start:
                    present, finest = present + 1, qd.max(finest, number(scene.media, n * Medium.SIZE + Medium.SCALE))
        if present > 1:
            stop = qd.min(stop, start * 1.00001 + 2.0 * step / finest)
        for n in range(qd.select(present > 0, scene.volumes, 0)):
            medium = n * Medium.SIZE
            enter, leave = _span(scene, medium, origin, inverse)
            if enter <= start < leave:
                scale, base = number(scene.media, medium + Medium.SCALE), in_cells(scene.media, medium, origin)
                near, far, before = start * scale, stop * scale, passed
                k = qd.floor(near / step - phase, qd.i32)
                while (k + phase) * step < far and passed > 0.0:
                    low, high = (k + phase) * step, (k + 1 + phase) * step
                    low, high = qd.select(low > near, low, near), qd.select(high < far, high, far)
                    place = base + 0.5 * (low + high) * direction
                    cell = qd.floor(place, qd.i32)
                    brick = brick_of(scene.media, medium, cell >> 3)
                    k += 1
                    if brick < 0:
                        wall = (cell & ~7) + qd.select(inverse > 0.0, 8, 0)
                        k = qd.max(k, qd.ceil(((wall - base) * inverse).min() / step - phase - 0.5, qd.i32))
                    else:
                        value = blend_four(scene.voxels, voxel_at(brick, cell & 7), 324, 36, 4, place - cell)
                        depth = value[3] * (high - low)
                        escaping = _escaping(depth)
                        radiance += value[:3] * (passed * escaping * (high - low))
                        passed *= 1.0 - depth * escaping
                        passed = qd.select(passed < 2e-4, 0.0, passed)
                if at >= 0:
                    hidden[at + n] = hidden[at + n] + before - passed
        start = stop
    return radiance, passed


@func
def cone(
    scene: SceneView, origin: Vec, direction: Vec, skipped: float, length: float, spread: float, thinned: float
) -> Any:
    """Return the radiance that flame and fuel add along a widening ray, and its optical depth.

    skipped: a length at its start that is left out.
    spread: its width over its length.
    thinned: the share of scattered light that is taken to go on its way.
    """
    radiance, total = qd.Vector([0.0, 0.0, 0.0]), 0.0
    for n in range(scene.volumes):
        medium = n * Medium.SIZE
        scale, base = number(scene.media, medium + Medium.SCALE), in_cells(scene.media, medium, origin)
        centre = vector(scene.media, medium + Medium.CENTRE) - base
        along, radius = centre.dot(direction), number(scene.media, medium + Medium.RADIUS)
        reach = radius + qd.min(1.5 * spread * qd.max(along + radius, 0.0), 128.0)
        inside = reach * reach - centre.norm_sqr() + along * along
        if inside > 0.0:
            near, far = along - qd.sqrt(inside), qd.min(along + qd.sqrt(inside), length * scale)
            stopping = 1.0 - thinned * vector(scene.media, medium + Medium.ALBEDO).sum() / 3.0
            # Steps and levels depend only on the distance gone, so the result is smooth from one origin to the next.
            at, level = skipped * scale, 0
            while at < far and total < 40.0:
                width = qd.select(spread * at > 4.0, spread * at, 4.0)
                if width > 5.0 * (1 << level) and level < Medium.LEVELS - 1:
                    level += 1
                elif at + width > near:
                    width = qd.min(width, 160.0, length * scale - at)
                    entry, x, y, part = haze_cube(scene.media, medium, level, base + (at + 0.5 * width) * direction)
                    if entry >= 0:
                        entry += scene.media[medium + Medium.HAZE + level * Block.SIZE + Block.START]
                        value = width * blend_four(scene.haze, 4 * entry, 4 * x, 4 * y, 4, part)
                        if value[0] + value[1] + value[2] > 0.0:
                            radiance += value[:3] * (qd.exp(-total) * _escaping(stopping * value[3]))
                        total += stopping * value[3]
                    at += qd.max(width, 0.01 + 1e-6 * at)
                else:
                    at += width
    return radiance, total


@func
def _escaping(depth: float) -> float:
    """Return (1 - exp(-depth)) / depth: the share of the light given off evenly along a step that leaves it."""
    share = 1.0 - depth * (0.5 - depth * (1.0 / 6.0 - depth / 24.0))
    if depth > 0.25:
        share = (1.0 - qd.exp(-depth)) / depth
    return share


@func
def _span(scene: SceneView, medium: int, origin: Vec, inverse: Vec) -> Any:
    """Return the distances at which a ray enters and leaves a volume's box."""
    low = 8.0 * integers(scene.media, medium + Medium.TILES + Block.LOW) - in_cells(scene.media, medium, origin)
    high = low + 8.0 * integers(scene.media, medium + Medium.TILES + Block.COUNTS)
    scale = number(scene.media, medium + Medium.SCALE)
    return qd.min(low * inverse, high * inverse).max() / scale, qd.max(low * inverse, high * inverse).min() / scale
