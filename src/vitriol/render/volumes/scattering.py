"""Lighting smoke: the light that each voxel scatters is added to the light that it gives off.

What lies further than a few cells is `far_light`. What lies nearer is measured in the bricks,
 at every second voxel, which keeps the shadows of small billows.
"""

from typing import Any

import numpy as np

from vitriol.core.compute.kernels import (
    Buffer,
    Floats,
    Ints,
    IVecs,
    Static,
    Vec,
    func,
    in_runs_of,
    qd,
    simd_kernel,
)
from vitriol.core.maths import triple
from vitriol.numerics.simd.lane_maths import fast_exp, to_float
from vitriol.numerics.simd.lanes import load_run
from vitriol.numerics.simd.rows import broadcast, prefetch, vec_at
from vitriol.numerics.simd.vectors import reduce_row, store_run, vadd
from vitriol.render.light.lighting import Lamp, LightTable
from vitriol.render.rays.heap import vector
from vitriol.render.rays.queue import Rays
from vitriol.render.scene import SceneView
from vitriol.render.volumes.bricks import VolumeSlot
from vitriol.render.volumes.escape import escaping_light
from vitriol.render.volumes.far_light import CellMark, InScatter, far_light, marked_cells
from vitriol.render.volumes.media import Media
from vitriol.render.volumes.voxels import (
    Brick,
    DenseBlock,
    MediumColumn,
    blend_four,
    blend_voxels,
    brick_of,
    extinctions_at,
    mip_cube,
    voxel_at,
)


def illuminate(
    scene: SceneView, rays: Rays, media: Media, placed: VolumeSlot, lens: Buffer, tolerance: float
) -> np.ndarray:
    """Light a volume's bricks but for their aprons. Return its `escaping_light`. `tolerance` is a `Quality`'s."""
    emitters = np.zeros((0, 6), np.float32)
    if not (placed.scatters or placed.light):
        return emitters
    marks = marked_cells(scene, placed)
    if placed.light:
        emitters = escaping_light(scene, placed, np.flatnonzero(marks & int(CellMark.GLOWING)).astype(np.int32))
    if placed.scatters:
        far, nodes = far_light(scene, rays, placed, marks, lens, tolerance), Buffer.empty(len(placed.tiles) * 256)
        _gather_near(scene, *placed.bricks, far.constant, nodes)
        _scatter(scene.media, *placed.bricks, placed.octants.constant, nodes.constant, media.voxels)
    return emitters


@func
def _shading_at(scene: SceneView, medium: int, places: Static, mean: float) -> Any:
    """Return cells' optical depths at rows of x, y and z, limited so that light takes a few cells to fade.

    A faster fade would fall between the nodes, and draw their planes on dense smoke as contour lines.
    mean: that of the cells round about, which serves where the smoke is too thin to shadow itself.
    """
    depths = broadcast(mean)
    if mean > 0.002:
        depths = extinctions_at(scene.media, scene.voxels, medium, places)
    return depths / qd.sqrt(1.0 + 14.0 * depths * depths)


@func
def _arriving(depth: float, albedo: Vec, gain: Vec) -> Vec:
    """Return the share of a lamp that crosses an optical depth: directly, and by scattering many times."""
    rates = 0.6 * qd.sqrt(1.0 - albedo)
    left = fast_exp(-depth * qd.Vector([rates[0], rates[1], rates[2], 1.0]))
    return left[3] + gain * qd.Vector([left[0], left[1], left[2]]) / (1.0 + 0.18 * depth)


@simd_kernel
def _gather_near(
    scene: SceneView, tiles: IVecs, count: int, first: int, medium: int, far: Floats, nodes: Floats
) -> None:
    """Give 4³ nodes of each brick the radiance that smoke there scatters, and a weight that is 0 away from smoke."""
    in_runs_of(8)
    for n in range(count):
        tile, start = vec_at(tiles, n), scene.media[medium + MediumColumn.MIPS + DenseBlock.START]
        albedo, size = vector(scene.media, medium + MediumColumn.ALBEDO), InScatter.LAMPS + 2 * scene.lamps
        # Multiple scattering, fitted to the brightness of a deep slab, which Chandrasekhar's H-function gives.
        deep, lane = 1.55 * albedo / (0.3 + 1.6 * qd.sqrt(1.0 - albedo)), qd.Vector([0, 1, 2, 3, 4, 5, 6, 7])
        for node in range(qd.select(brick_of(scene.media, medium, tile) >= 0, 64, 0)):
            prefetch(scene.voxels, (first + n + 2) * Brick.SIZE + Brick.DEPTHS + 12 * node)
            place = to_float(8 * tile + 2 * (qd.Vector([node >> 4, node >> 2, node]) & 3))
            entry, x, y, part = mip_cube(scene.media, medium, 0, place)
            mean = blend_voxels(scene.mips, 4 * (start + entry), 4 * x, 4 * y, part[0], part[1], part[2])[3]
            result = qd.Vector([0.0, 0.0, 0.0, 0.0])
            if mean > 0.0:
                strides = x * size, y * size
                gathered = blend_four(far, entry * size, strides[0], strides[1], size, part)
                corners = [place[axis] + qd.select(lane >> axis & 1 == 1, 1.5, -1.5) for axis in qd.static(range(3))]
                clear = reduce_row(0.125 / (1.0 + 3.0 * _shading_at(scene, medium, corners, mean)), vadd)
                light = qd.Vector([gathered[0], gathered[1], gathered[2]]) * (clear + (1.0 - clear) * albedo * albedo)
                for pair in range((scene.lamps + 1) >> 1):
                    lamps = blend_four(
                        far, entry * size + InScatter.LAMPS + 4 * pair, strides[0], strides[1], size, part
                    )
                    one, other = [
                        LightTable.LAMPS + qd.min(2 * pair + k, scene.lamps - 1) * Lamp.SIZE
                        for k in qd.static(range(2))
                    ]
                    steps = qd.Vector([1.25, 3.25, 5.25, 5.25, 1.25, 3.25, 5.25, 5.25])
                    places = [
                        place[axis] + steps * qd.select(lane < 4, scene.rig[one + axis], scene.rig[other + axis])
                        for axis in qd.static(range(3))
                    ]
                    depths = _shading_at(scene, medium, places, mean)
                    for k in qd.static(range(2)):
                        if 2 * pair + k < scene.lamps:
                            near = depths[4 * k] + depths[4 * k + 1] + depths[4 * k + 2]
                            colour = triple(scene.rig, (one, other)[k] + Lamp.COLOR) * (0.25 * lamps[2 * k + 1])
                            light += colour * _arriving(lamps[2 * k] + 2.0 * near, albedo, gathered[3] * deep)
                light *= albedo
                result = qd.Vector([light[0], light[1], light[2], 1.0])
            store_run(nodes, 4 * (64 * n + node), result)


@simd_kernel
def _scatter(
    media: Ints, tiles: IVecs, count: int, first: int, medium: int, octants: Ints, nodes: Floats, voxels: Floats
) -> None:
    """Add the nodes' light to the voxels, by a quadratic B-spline. Straight lines would show the nodes' planes."""
    in_runs_of(16)
    for n in range(count):
        if octants[n] != 0:
            owners = qd.Vector.zero(qd.i32, 27)
            for part in range(27):
                owners[part] = brick_of(
                    media, medium, vec_at(tiles, n) + qd.Vector([part // 9, part // 3 % 3, part % 3]) - 1
                )
            for x in range(8):
                for y in range(qd.select(octants[n] >> (x & 4) & 15, 8, 0)):
                    # The nodes from -1 to 4 along z, blended across x and y.
                    before, own, after = (
                        qd.Vector.zero(qd.f32, 4),
                        qd.Vector.zero(qd.f32, 16),
                        qd.Vector.zero(qd.f32, 4),
                    )
                    for i in range((x - 1) >> 1, (x >> 1) + 2):
                        for j in range((y - 1) >> 1, (y >> 1) + 2):
                            weight, middle = _spline(x - 2 * i) * _spline(y - 2 * j), 13 + 9 * (i >> 2) + 3 * (j >> 2)
                            row = 64 * (i & 3) + 16 * (j & 3) - 256 * first
                            if owners[middle - 1] >= 0:
                                before += weight * load_run(nodes, 256 * owners[middle - 1] + row + 12, 4)
                            if owners[middle] >= 0:
                                own += weight * load_run(nodes, 256 * owners[middle] + row, 16)
                            if owners[middle + 1] >= 0:
                                after += weight * load_run(nodes, 256 * owners[middle + 1] + row, 4)
                    inner = [qd.Vector([own[4 * k + c] for c in qd.static(range(4))]) for k in qd.static(range(4))]
                    line = before, inner[0], inner[1], inner[2], inner[3], after
                    for k in qd.static(range(4)):
                        at = voxel_at(first + n, qd.Vector([x, y, 2 * k]))
                        _add_light(voxels, at, 0.75 * line[k + 1] + 0.125 * (line[k] + line[k + 2]))
                        _add_light(voxels, at + 4, 0.5 * (line[k + 1] + line[k + 2]))


@func
def _add_light(voxels: Static, at: int, given: Static) -> None:
    """Add to a voxel what it scatters, `given` a sum of nodes."""
    own, total = load_run(voxels, at, 4), given
    store_run(voxels, at, own + total * qd.Vector([1.0, 1.0, 1.0, 0.0]) * (own[3] / (total[3] + 1e-9)))


@func
def _spline(apart: int) -> float:
    """Return the weight of a node that is up to two voxels away."""
    return qd.select(apart == 0, 0.75, qd.select(apart & 1, 0.5, 0.125))
