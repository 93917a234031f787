"""How much of a volume's own light leaves it, measured by rays from its voxels.

The mips cannot tell: a fireball's light comes from a skin that is thinner than one of their cells.
"""

from typing import Any

import numpy as np

from vitriol.core.compute.kernels import Floats, Ints, Vec, func, in_runs_of, kernel, qd, simd_kernel
from vitriol.core.maths import triple
from vitriol.numerics.simd.lane_maths import to_float
from vitriol.numerics.simd.vectors import reduce_row, vadd
from vitriol.render.rays.heap import number, vector
from vitriol.render.scene import SceneView
from vitriol.render.volumes.bricks import VolumeSlot
from vitriol.render.volumes.voxels import (
    DenseBlock,
    MediumColumn,
    brick_of,
    cell_of,
    extinctions_at,
    in_cells,
    in_view,
    voxel_at,
)

_RAYS = 12_000  # About as many in all, shared among the cells of the finest mip by their light.


def escaping_light(scene: SceneView, placed: VolumeSlot, cells: np.ndarray) -> np.ndarray:
    """Return a row for each of some cells of an unlit volume's finest mip.

    It has a place in view units, a radiant intensity, and the mean of `harmonics` over the light that leaves.
    """
    emitters, powers = np.empty((len(cells), 14), np.float32), np.empty(len(cells), np.float32)
    _find_powers(scene, placed.record, cells, len(cells), powers)
    shares = powers.astype(np.float64) ** 0.75  # A dim cell on the outside may let out more than a bright one within.
    rays = np.clip(np.rint(_RAYS * shares / (shares.sum() + 1e-300)), 1, 128).astype(np.int32)
    _escape(scene, placed.record, cells, len(cells), powers, rays, emitters.reshape(-1))
    emitters[:, 3:6] *= placed.light
    return emitters


@func
def harmonics(direction: Vec) -> Any:
    """Return the spherical harmonics of the first and second degree, each with a mean square of 1."""
    x, y, z = 1.7320508 * direction
    second = 1.2909944  # The root of 5/3.
    return qd.Vector(
        [
            x,
            y,
            z,
            second * x * y,
            second * y * z,
            second * z * x,
            0.5 * second * (x * x - y * y),
            1.118034 * (z * z - 1.0),
        ]
    )


@kernel
def _find_powers(scene: SceneView, medium: int, cells: Ints, count: int, powers: Floats) -> None:
    in_runs_of(1024)
    for n in range(count):
        start = scene.media[medium + MediumColumn.MIPS + DenseBlock.START]
        powers[n] = 64.0 * triple(scene.mips, 4 * (start + cells[n])).sum()


@simd_kernel
def _escape(
    scene: SceneView, medium: int, cells: Ints, count: int, powers: Floats, counts: Ints, emitters: Floats
) -> None:
    """Each of a cell's rays carries an equal share of its light, from a voxel chosen by systematic resampling."""
    in_runs_of(16)
    for n in range(count):
        cell, rays = cell_of(scene.media, medium + MediumColumn.MIPS, cells[n]), counts[n]
        share = powers[n] / rays
        brick, size = brick_of(scene.media, medium, cell >> 1), 1.0 / number(scene.media, medium + MediumColumn.SCALE)
        seed = qd.Vector([0.8191725, 0.6710436, 0.5497005]).dot(to_float(cell & 31))
        light, centre = qd.Vector([0.0, 0.0, 0.0]), 1e-20 * (4.0 * to_float(cell) + 1.5)
        lobe, bias = qd.Vector.zero(qd.f32, 8), qd.Vector.zero(qd.f32, 8)
        total, passed, ray = 0.0, 1e-20, 0
        for k in range(64):
            local = qd.Vector([k >> 4, k >> 2, k]) & 3
            glow = triple(scene.voxels, voxel_at(brick, 4 * (cell & 1) + local))
            total += glow.sum()
            while ray < rays and total > (ray + 0.5) * share:
                draws = (seed + ray) * qd.Vector([0.8812715, 0.7766394, 0.6844301, 0.6031687, 0.5315554])  # Roberts's.
                draws = 2.0 * (draws - qd.floor(draws)) - 1.0
                ring, turn = qd.sqrt(1.0 - draws[0] * draws[0]), 3.1415927 * draws[1]
                direction = qd.Vector([ring * qd.cos(turn), draws[0], ring * qd.sin(turn)])
                place = to_float(4 * cell + local)
                start = place + qd.Vector([draws[2], draws[3], draws[4]])  # As far as the spline spreads a voxel.
                clear = _transmittance(scene, in_view(scene.media, medium, start), direction)
                light += glow * (clear * share / glow.sum())
                centre += place * clear
                lobe += harmonics(direction) * clear
                bias += harmonics(direction)
                passed += clear
                ray += 1
        centre = in_view(scene.media, medium, centre / passed)
        for k in qd.static(range(3)):
            emitters[14 * n + k], emitters[14 * n + 3 + k] = centre[k], light[k] * size * size
        # Less the rays' own mean, so that a clear flame shines evenly however few they are.
        for k in qd.static(range(8)):
            emitters[14 * n + 6 + k] = lobe[k] / passed - bias[k] / rays


@func
def _transmittance(scene: SceneView, origin: Vec, direction: Vec) -> float:
    """Return the share of light that leaves all volumes along a ray. Most that is scattered goes on its way."""
    depth = 0.0
    for n in range(scene.volumes):
        medium = n * MediumColumn.SIZE
        start, centre = in_cells(scene.media, medium, origin), vector(scene.media, medium + MediumColumn.CENTRE)
        along, radius = (centre - start).dot(direction), number(scene.media, medium + MediumColumn.RADIUS)
        half = qd.sqrt(qd.max(radius * radius - (centre - start).norm_sqr() + along * along, 0.0))
        stopping = 1.0 - 0.2 * vector(scene.media, medium + MediumColumn.ALBEDO).sum()
        at, step = qd.max(along - half, 0.0), 1.0
        while at < along + half and depth < 9.0:
            middles = at + step * qd.Vector([0.5, 1.5, 2.5, 3.5, 4.5, 5.5, 6.5, 7.5])
            places = [start[axis] + middles * direction[axis] for axis in qd.static(range(3))]
            depth += stopping * step * reduce_row(extinctions_at(scene.media, scene.voxels, medium, places), vadd)
            at, step = at + 8.0 * step, qd.min(step + 1.0, 4.0)
    return qd.select(depth < 9.0, qd.exp(-depth), 0.0)
