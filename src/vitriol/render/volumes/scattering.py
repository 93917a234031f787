"""Lighting smoke: the light that each voxel scatters is added to the light that it gives off.

What lies further than a few cells is gathered along cones, at the finest mip's cells. What lies nearer is measured
in the bricks, at every second voxel, which keeps the shadows of small billows.
"""

import itertools
import math
from enum import IntEnum

import numpy as np

from vitriol.core.compute.kernels import (
    Buffer,
    Floats,
    Ints,
    IVecs,
    Vec,
    Vecs,
    func,
    in_runs_of,
    kernel,
    qd,
    simd_kernel,
)
from vitriol.core.maths import triple
from vitriol.numerics.simd.lane_maths import to_float
from vitriol.numerics.simd.lanes import load_run
from vitriol.numerics.simd.rows import vec_at
from vitriol.numerics.simd.vectors import store_run
from vitriol.render.light.lighting import Lamp, LightTable, broad_sky, lamp_spread, shadow_ray
from vitriol.render.rays.heap import number, vector
from vitriol.render.rays.queue import Rays, limit_ray, ray_of, ray_result, set_ray
from vitriol.render.rays.tracing import trace
from vitriol.render.scene import SceneView
from vitriol.render.surfaces.hits import colour_at
from vitriol.render.surfaces.materials import MaterialColumn
from vitriol.render.volumes.bricks import fill_aprons
from vitriol.render.volumes.escape import escaping_light
from vitriol.render.volumes.marching import cone
from vitriol.render.volumes.media import Media, VolumeSlot
from vitriol.render.volumes.voxels import (
    DenseBlock,
    MediumColumn,
    blend_four,
    blend_one,
    brick_of,
    cell_of,
    entry_of,
    extinction_at,
    in_view,
    mip_cube,
    voxel_at,
)


class InScatter(IntEnum):
    """The columns of the light that reaches a cell of the finest mip."""

    AROUND = 0  # The mean radiance from the sky, surfaces and fire.
    BURIED = 3  # The share of directions that smoke closes.
    LAMPS = 4  # For each: the optical depth toward it, and the share of it that surfaces let by.


def _icosahedron() -> np.ndarray:
    corners = [(0, a, b * (1 + math.sqrt(5)) / 2) for a, b in itertools.product((-1, 1), repeat=2)]
    points = np.concatenate([np.roll(corners, turn, 1) for turn in range(3)])
    return (points / np.linalg.norm(points[0])).astype(np.float32)


def illuminate(scene: SceneView, rays: Rays, media: Media, placed: VolumeSlot) -> np.ndarray:
    """Light a volume's bricks. Return its `escaping_light`."""
    if not (placed.scatters or placed.light):
        return np.zeros((0, 6), np.float32)
    marks = np.empty(placed.cells, np.int32)
    _mark(scene, placed.record, placed.cells, int(placed.scatters), marks)
    emitters = np.zeros((0, 6), np.float32)
    if placed.light:
        emitters = escaping_light(scene, placed, np.flatnonzero(marks & 1).astype(np.int32))
    if not placed.scatters:
        return emitters
    cells = np.flatnonzero(marks & 2).astype(np.int32)
    far = Buffer.zeros(placed.cells * (InScatter.LAMPS + 2 * scene.lamps))
    each, directions = 12 + scene.lamps, _icosahedron()
    for first, count in rays.batches(len(cells), each):
        batch = cells[first : first + count]
        _aim(scene, placed.record, batch, count, directions, rays.records)
        trace(scene, rays, count, each, through_liquid=True)
        _gather_far(scene, placed.record, batch, count, directions, rays.records.constant, far)
    bricks = (placed.record, placed.tiles.constant, len(placed.tiles))
    nodes = Buffer.empty(len(placed.tiles) * 256)
    _gather_near(scene, *bricks, far.constant, nodes)
    _scatter(scene.media, *bricks, placed.first_brick, nodes.constant, media.voxels)
    fill_aprons(*bricks[1:], placed.first_brick, placed.record, media.records, media.voxels)
    return emitters


@kernel
def _mark(scene: SceneView, medium: int, cells: int, scatters: int, marks: Ints) -> None:
    """Mark the finest mip's cells that are in or beside smoke with 2, and add 1 to those that give off light."""
    in_runs_of(1024)
    for entry in range(cells):
        block = medium + MediumColumn.MIPS
        start, y = scene.media[block + DenseBlock.START], scene.media[block + DenseBlock.COUNTS + 2]
        x, smoke = y * scene.media[block + DenseBlock.COUNTS + 1], 0.0
        for n in qd.static(range(27)):
            beside = entry + (n // 9 - 1) * x + (n // 3 % 3 - 1) * y + n % 3 - 1  # The empty border lets this wrap.
            smoke += scene.mips[4 * (start + qd.min(qd.max(beside, 0), cells - 1)) + 3]
        glows = qd.select(triple(scene.mips, 4 * (start + entry)).sum() > 0.0, 1, 0)
        marks[entry] = qd.select(smoke > 0.0 and scatters != 0, 2, 0) + glows


@func
def _toward_smoke(scene: SceneView, block: int, entry: int) -> Vec:
    """Return the centre of the smoke in and beside a cell of the finest mip, in such cells from it."""
    home, moment, total = cell_of(scene.media, block, entry), qd.Vector([0.0, 0.0, 0.0]), 1e-20
    for n in range(27):
        step = qd.Vector([n // 9, n // 3 % 3, n % 3]) - 1
        beside = entry_of(scene.media, block, home + step, 0)
        if beside >= 0:
            smoke = scene.mips[4 * (scene.media[block + DenseBlock.START] + beside) + 3]
            moment += smoke * to_float(step)
            total += smoke
    return moment / total


@func
def _shading_at(scene: SceneView, medium: int, place: Vec) -> float:
    """Return a cell's optical depth, limited so that light takes a few cells to fade.

    A faster fade would fall between the nodes, and draw their planes on dense smoke as contour lines.
    """
    depth = extinction_at(scene.media, scene.voxels, medium, place)
    return depth * qd.rsqrt(1.0 + 14.0 * depth * depth)


@func
def _diffused(depth: float, albedo: Vec) -> Vec:
    """Return the share of light that has scattered many times and crosses an optical depth."""
    return qd.exp(-depth * 0.6 * qd.sqrt(1.0 - albedo)) / (1.0 + 0.18 * depth)


@simd_kernel
def _aim(scene: SceneView, medium: int, cells: Ints, count: int, directions: Vecs, rays: Ints) -> None:
    """Aim rays all round, and then at the lamps, from the cells in and beside smoke."""
    in_runs_of(64)
    for n in range(count):
        # A cell on the edge of smoke may lie inside the floor or wall that the smoke rests on.
        cell = to_float(cell_of(scene.media, medium + MediumColumn.MIPS, cells[n]))
        cell += _toward_smoke(scene, medium + MediumColumn.MIPS, cells[n])
        eye = in_view(scene.media, medium, 4.0 * cell + 1.5)
        for nth in range(12 + scene.lamps):
            ray = ray_of(n, nth, 12 + scene.lamps)
            direction, length = vec_at(directions, qd.min(nth, 11)), 1e9
            if nth >= 12:
                direction = triple(scene.rig, LightTable.LAMPS + (nth - 12) * Lamp.SIZE + Lamp.DIRECTION)
                direction, length = shadow_ray(scene.rig, scene.lamps, nth - 12, eye, direction)
            set_ray(rays, ray, eye, direction, nth >= 12)
            limit_ray(rays, ray, length)


@simd_kernel
def _gather_far(
    scene: SceneView, medium: int, cells: Ints, count: int, directions: Vecs, rays: Ints, far: Floats
) -> None:
    in_runs_of(64)
    for n in range(count):
        entry, block = cells[n], medium + MediumColumn.MIPS
        cell = 1.0 / number(scene.media, medium + MediumColumn.SCALE)
        point = in_view(scene.media, medium, 4.0 * to_float(cell_of(scene.media, block, entry)) + 1.5)
        own = load_run(scene.mips, 4 * (scene.media[block + DenseBlock.START] + entry), 4)
        albedo, at = vector(scene.media, medium + MediumColumn.ALBEDO), entry * (InScatter.LAMPS + 2 * scene.lamps)
        around, clear = qd.Vector([0.0, 0.0, 0.0]), 0.0
        for ray in range(12 + scene.lamps):
            direction, skipped, spread = vec_at(directions, qd.min(ray, 11)), 3.0, 1.0
            if ray >= 12:
                lamp = LightTable.LAMPS + (ray - 12) * Lamp.SIZE
                direction, skipped = triple(scene.rig, lamp + Lamp.DIRECTION), 6.25
                spread = lamp_spread(scene.rig, lamp)
            hit, distance, passed, glow = ray_result(scene, rays, ray_of(n, ray, 12 + scene.lamps), 0.0)
            length = qd.select(ray < 12, distance, 1e9)
            fire, depth = cone(scene, point, direction, skipped * cell, length, spread, True)
            if ray < 12:
                beyond = broad_sky(scene.rig, direction)
                if hit >= 0:
                    beyond = colour_at(scene, hit, MaterialColumn.BOUNCE)
                    beyond += colour_at(scene, hit, MaterialColumn.EMITTED)
                direct = qd.exp(-depth)
                # White smoke loses nothing, so under an even sky it is as bright as the sky throughout.
                scattered = albedo * albedo * (1.0 - direct) / (1.0 + depth * (1.0 - albedo))
                around += (glow + passed * beyond) * (direct + scattered) + fire
                clear += direct
            else:
                far[at + InScatter.LAMPS + 2 * (ray - 12)] = depth
                far[at + InScatter.LAMPS + 2 * (ray - 12) + 1] = qd.select(hit < 0, passed.sum() / 3.0, 0.0)
        clear /= 12.0 * (1.0 + 3.0 * own[3])
        around = around / 12.0 + own[:3] * (3.0 / (1.0 + 3.0 * own[3]))
        gathered = qd.Vector([around[0], around[1], around[2], 1.0 - clear])
        store_run(far, at, gathered)


@kernel
def _gather_near(scene: SceneView, medium: int, tiles: IVecs, count: int, far: Floats, nodes: Floats) -> None:
    """Give 4³ nodes of each brick the radiance that smoke there scatters, and a weight that is 0 away from smoke."""
    in_runs_of(256)
    for node in range(64 * count):
        place = 8.0 * tiles[node >> 6] + 2.0 * (qd.Vector([node >> 4, node >> 2, node]) & 3)
        entry, x, y, part = mip_cube(scene.media, medium, 0, place)
        start, result = scene.media[medium + MediumColumn.MIPS + DenseBlock.START], qd.Vector([0.0, 0.0, 0.0, 0.0])
        if blend_one(scene.mips, 4 * (start + entry) + 3, 4 * x, 4 * y, 4, part) > 0.0:
            albedo, size = vector(scene.media, medium + MediumColumn.ALBEDO), InScatter.LAMPS + 2 * scene.lamps
            gathered, clear = blend_four(far, entry * size, x * size, y * size, size, part), 0.0
            for side in range(8):
                step = 3.0 * (qd.Vector([side >> 2, side >> 1, side]) & 1) - 1.5
                clear += 1.0 / (1.0 + 3.0 * _shading_at(scene, medium, place + step)) / 8.0
            light = gathered[:3] * (clear + (1.0 - clear) * albedo * albedo)
            # Multiple scattering, fitted to the brightness of a deep slab, which Chandrasekhar's H-function gives.
            gain = gathered[3] * 1.55 * albedo / (0.3 + 1.6 * qd.sqrt(1.0 - albedo))
            for n in range(scene.lamps):
                lamp, at = LightTable.LAMPS + n * Lamp.SIZE, entry * size + InScatter.LAMPS + 2 * n
                direction = triple(scene.rig, lamp + Lamp.DIRECTION)
                seen = blend_one(far, at + 1, x * size, y * size, size, part)
                if seen > 0.0:
                    depth = blend_one(far, at, x * size, y * size, size, part)
                    for k in range(3):
                        depth += 2.0 * _shading_at(scene, medium, place + (2 * k + 1.25) * direction)
                    arriving = qd.exp(-depth) + gain * _diffused(depth, albedo)
                    light += triple(scene.rig, lamp + Lamp.COLOR) * (0.25 * seen) * arriving
            light *= albedo
            result = qd.Vector([light[0], light[1], light[2], 1.0])
        store_run(nodes, 4 * node, result)


@kernel
def _scatter(media: Ints, medium: int, tiles: IVecs, count: int, first: int, nodes: Floats, voxels: Floats) -> None:
    """Add the nodes' light to the voxels, by a quadratic B-spline. Straight lines would show the nodes' planes."""
    in_runs_of(16)
    for n in range(count):
        if brick_of(media, medium, tiles[n]) >= 0:
            owners = qd.Vector.zero(qd.i32, 27)
            for part in range(27):
                owners[part] = brick_of(media, medium, tiles[n] + qd.Vector([part // 9, part // 3 % 3, part % 3]) - 1)
            for x in range(8):
                for y in range(8):
                    row = qd.Vector.zero(qd.f32, 4 * 6)  # The nodes from -1 to 4 along z, blended across x and y.
                    for i in range((x - 1) >> 1, (x >> 1) + 2):
                        for j in range((y - 1) >> 1, (y >> 1) + 2):
                            weight = _spline(x - 2 * i) * _spline(y - 2 * j)
                            for k in qd.static(range(-1, 5)):
                                owner = owners[13 + 9 * (i >> 2) + 3 * (j >> 2) + (k >> 2)]
                                if owner >= 0:
                                    node = 64 * (owner - first) + 16 * (i & 3) + 4 * (j & 3) + (k & 3)
                                    for channel in qd.static(range(4)):
                                        row[4 * k + 4 + channel] += weight * nodes[4 * node + channel]
                    for z in range(8):
                        at = voxel_at(first + n, qd.Vector([x, y, z]))
                        if voxels[at + 3] > 0.0:
                            total = qd.Vector([0.0, 0.0, 0.0, 1e-9])
                            for k in range((z - 1) >> 1, (z >> 1) + 2):
                                total += _spline(z - 2 * k) * load_run(row, 4 * k + 4, 4)
                            lit = triple(voxels, at) + total[:3] * (voxels[at + 3] / total[3])
                            for channel in qd.static(range(3)):
                                voxels[at + channel] = lit[channel]


@func
def _spline(apart: int) -> float:
    """Return the weight of a node that is up to two voxels away."""
    return qd.select(apart == 0, 0.75, qd.select(apart & 1, 0.5, 0.125))
