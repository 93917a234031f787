"""Ray marching through volumes' bricks, and cone tracing through their mip levels."""

from typing import Any

from vitriol.core.compute.kernels import Static, Vec, can_prefetch, func, qd
from vitriol.numerics.simd.lane_maths import to_int, vmax, vmin
from vitriol.numerics.simd.lanes import load_run, unsigned
from vitriol.numerics.simd.rows import prefetch
from vitriol.numerics.simd.vectors import max_component, min_component, reciprocal, reduce_row, store_run
from vitriol.render.rays.heap import number, vector
from vitriol.render.scene import SceneView
from vitriol.render.volumes.voxels import (
    Brick,
    DenseBlock,
    MediumColumn,
    blend_voxels,
    bricks_from,
    in_cells,
    mip_cube,
    spline_voxels,
    spline_weights,
)


@func
def march(
    scene: SceneView, origin: Vec, direction: Vec, length: float, step: float, phase: float, hidden: Static, at: int
) -> Any:
    """Return the radiance that volumes add along a ray, and the share that they let through.

    step: the cells between samples. `phase`, from 0 to 1, shifts the samples along the ray.
    hidden: from `at` on, unless that is negative, gains the share of light that each volume stops.
    """
    inverse = reciprocal(direction, 1e-9)
    radiance, passed, start = qd.Vector([0.0, 0.0, 0.0, 0.0]), 1.0, 0.0
    while start < length and passed > 0.0:
        stop, finest = _next_stretch(scene, origin, inverse, start, length)
        pace = finest / step
        k, end = qd.floor(start * pace - phase), qd.select(finest > 0.0, stop * pace - phase, -1.0)
        while k < vmin(end, 1.6e7) and passed > 0.0:  # Beyond that a float cannot count.
            # Finding a step's voxels is a long chain, and sixteen side by side take little longer than one.
            begins = qd.Vector([1.0 * lane for lane in qd.static(range(16))]) + (k + phase)
            low, high = vmax(begins * (1.0 / pace), start), vmin((begins + 1.0) * (1.0 / pace), stop)
            middles, lengths = 0.5 * (low + high), high - low
            sums, weights = qd.Vector.zero(qd.f32, 64), qd.Vector.zero(qd.f32, 16)
            for turn in range(qd.select(at < 0, 1, 2)):  # The second shares out what the first finds to be stopped.
                anything = False
                for n in range(scene.volumes):
                    medium = n * MediumColumn.SIZE
                    enter, leave = _span(scene, medium, origin, inverse)
                    if enter <= start < leave:
                        before = sums
                        anything |= _sample(scene, medium, origin, direction, middles, lengths, sums)
                        if turn == 1:
                            for lane in range(16):
                                gained = sums[4 * lane + 3] - before[4 * lane + 3]
                                hidden[at + n] = hidden[at + n] + weights[lane] * gained
                for lane in range(qd.select(anything and turn == 0, 16, 0)):
                    value = load_run(sums, 4 * lane, 4)
                    escaping = _escaping(value[3])
                    weights[lane] = passed * escaping
                    radiance += value * (passed * escaping)
                    passed *= 1.0 - value[3] * escaping
                sums = qd.Vector.zero(qd.f32, 64)
            k, passed = k + 16.0, qd.select(passed < 2e-4, 0.0, passed)
        start = stop
    return qd.Vector([radiance[0], radiance[1], radiance[2]]), passed


@func
def _next_stretch(scene: SceneView, origin: Vec, inverse: Vec, start: float, length: float) -> Any:
    """Return where a ray next enters or leaves a volume, and the scale of the finest volume up to there."""
    stop, finest = length, 0.0
    for n in range(scene.volumes):
        enter, leave = _span(scene, n * MediumColumn.SIZE, origin, inverse)
        if enter < leave and start < leave:
            stop = vmin(stop, qd.select(enter > start, enter, leave))
            if enter <= start:
                finest = vmax(finest, number(scene.media, n * MediumColumn.SIZE + MediumColumn.SCALE))
    return stop, finest


@func
def _sample(
    scene: SceneView, medium: int, origin: Vec, direction: Vec, middles: Static, lengths: Static, sums: Static
) -> Any:
    """Add a volume's voxels over sixteen steps of a ray to `sums`. Return whether there were any."""
    scale, base = number(scene.media, medium + MediumColumn.SCALE), in_cells(scene.media, medium, origin)
    base = base - 1.0  # The spline's first voxel is the one before the cell's.
    places = [base[axis] + middles * (scale * direction[axis]) for axis in qd.static(range(3))]
    x, y, z = [to_int(qd.floor(places[axis])) for axis in qd.static(range(3))]
    across, up, deep = [spline_weights(places[axis] - qd.floor(places[axis])) for axis in qd.static(range(3))]
    bricks = qd.select(lengths > 0.0, bricks_from(scene.media, medium, x, y, z), -1)
    voxels, cells = bricks * Brick.SIZE + (x & 7) * Brick.X + (y & 7) * Brick.Y + (z & 7) * 4, lengths * scale
    halves = [qd.Vector([bricks[first + k] for k in qd.static(range(8))]) for first in qd.static((0, 8))]
    found = reduce_row(vmax(halves[0], halves[1]), vmax) >= 0
    for lane in range(qd.select(found, qd.static(16 if can_prefetch() else 0), 0)):
        for x_end, y_end in qd.static(qd.ndrange(2, 2)):
            prefetch(scene.voxels, unsigned(vmax(voxels[lane], 0)) + (3 * (x_end * Brick.X + y_end * Brick.Y) + 8))
    for lane in range(qd.select(found, 16, 0)):
        if voxels[lane] >= 0:
            value = spline_voxels(scene.voxels, voxels[lane], _of(across, lane), _of(up, lane), _of(deep, lane))
            store_run(sums, 4 * lane, load_run(sums, 4 * lane, 4) + cells[lane] * value)
    return found


@func
def _of(rows: Static, lane: int) -> Any:
    return qd.Vector([rows[k][lane] for k in qd.static(range(4))])


@func
def cone(
    scene: SceneView, origin: Vec, direction: Vec, skipped: float, length: float, spread: float, glows: Static
) -> Any:
    """Return the radiance that flame and fuel add along a widening ray, and its optical depth.

    skipped: a length at its start that is left out.
    spread: its width over its length.
    glows: without it the radiance is left at 0, and some of the light that is scattered is taken to go on its way.
    """
    radiance, total = qd.Vector([0.0, 0.0, 0.0]), 0.0
    for n in range(scene.volumes):
        medium = n * MediumColumn.SIZE
        scale, base = number(scene.media, medium + MediumColumn.SCALE), in_cells(scene.media, medium, origin)
        centre = vector(scene.media, medium + MediumColumn.CENTRE) - base
        along, radius = centre.dot(direction), number(scene.media, medium + MediumColumn.RADIUS)
        reach = radius + qd.min(1.5 * spread * qd.max(along + radius, 0.0), 128.0)
        inside = reach * reach - centre.norm_sqr() + along * along
        if inside > 0.0:
            near, far = along - qd.sqrt(inside), qd.min(along + qd.sqrt(inside), length * scale)
            albedo = vector(scene.media, medium + MediumColumn.ALBEDO)
            stopping = 1.0 - qd.static(0.0 if glows else 0.6) * albedo.sum() / 3.0
            # Steps and levels depend only on the distance gone, so the result is smooth from one origin to the next.
            at, level = skipped * scale, 0
            while at < far and total < 40.0:
                width = qd.select(spread * at > 4.0, spread * at, 4.0)
                if width > 5.0 * (1 << level) and level < MediumColumn.LEVELS - 1:
                    level += 1
                elif at + width > near:
                    width = vmin(vmin(width, 160.0), length * scale - at)
                    entry, x, y, part = mip_cube(scene.media, medium, level, base + (at + 0.5 * width) * direction)
                    if entry >= 0:
                        entry += scene.media[medium + MediumColumn.MIPS + level * DenseBlock.SIZE + DenseBlock.START]
                        value = width * blend_voxels(scene.mips, 4 * entry, 4 * x, 4 * y, part[0], part[1], part[2])
                        if qd.static(glows):
                            if value[0] + value[1] + value[2] > 0.0:
                                escaping = qd.exp(-total) * _escaping(stopping * value[3])
                                radiance += qd.Vector([value[0], value[1], value[2]]) * escaping
                        total += stopping * value[3]
                    at += vmax(width, 0.01 + 1e-6 * at)
                else:
                    at += width
    return radiance, total


@func
def cone_transmittance(
    scene: SceneView, origin: Vec, direction: Vec, skipped: float, length: float, spread: float
) -> float:
    """Return the share of a light that comes along a `cone`, some of it after scattering."""
    depth, passed = cone(scene, origin, direction, skipped, length, spread, False)[1], 1.0
    if depth > 0.0:
        passed = qd.exp(-depth)
    return passed


@func
def _escaping(depth: float) -> float:
    """Return (1 - exp(-depth)) / depth: the share of the light given off evenly along a step that leaves it."""
    share = 1.0 - depth * (0.5 - depth * (1.0 / 6.0 - depth * (1.0 / 24.0)))
    if depth > 0.25:
        x = 0.25 * vmin(depth, 40.0)  # A series, to the fourth power, is quicker than a call of `exp`.
        root = 1.0 + x * (1.0 + x * (1 / 2 + x * (1 / 6 + x * (1 / 24 + x * (1 / 120 + x * (1 / 720))))))
        grown = (root * root) * (root * root)
        share = (grown - 1.0) / (grown * depth)
    return share


@func
def _span(scene: SceneView, medium: int, origin: Vec, inverse: Vec) -> Any:
    """Return the distances at which a ray enters and leaves a volume's box."""
    low = vector(scene.media, medium + MediumColumn.LOW) - origin
    high = vector(scene.media, medium + MediumColumn.HIGH) - origin
    return max_component(vmin(low * inverse, high * inverse)), min_component(vmax(low * inverse, high * inverse))
