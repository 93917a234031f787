"""The light that reaches smoke from further than a few cells, gathered along cones at the finest mip's cells.

It is gathered at every second of those on each axis, and then at the others only where interpolating would show.
"""

import itertools
import math
from enum import IntEnum
from typing import Any

import numpy as np

from vitriol.core.compute.kernels import (
    Buffer,
    Floats,
    Ints,
    IVec,
    Static,
    Vec,
    Vecs,
    func,
    in_runs_of,
    kernel,
    qd,
    simd_kernel,
)
from vitriol.core.maths import cube_corner, triple
from vitriol.numerics.simd.lane_maths import to_float, vmax, vmin
from vitriol.numerics.simd.lanes import load_run
from vitriol.numerics.simd.rows import vec_at
from vitriol.numerics.simd.vectors import max_component, store_run, unit
from vitriol.render.lens import Lens
from vitriol.render.light.lighting import Lamp, LightTable, broad_sky, lamp_spread, shadow_ray
from vitriol.render.rays.heap import number, vector
from vitriol.render.rays.queue import Rays, limit_ray, ray_of, ray_result, set_ray
from vitriol.render.rays.tracing import trace
from vitriol.render.scene import SceneView
from vitriol.render.surfaces.hits import colour_at
from vitriol.render.surfaces.materials import MaterialColumn
from vitriol.render.volumes.bricks import VolumeSlot
from vitriol.render.volumes.marching import cone
from vitriol.render.volumes.voxels import (
    DenseBlock,
    MediumColumn,
    blend_voxels,
    cell_of,
    entry_of,
    in_view,
    mip_cube,
)

_ERROR = 0.05  # The spread of coarse cells' light, as it shows in the root of a radiance, at a tolerance of 1.


class CellMark(IntEnum):
    """What is known of a cell of the finest mip."""

    GLOWING = 1
    SMOKY = 2  # In or beside smoke that scatters.
    COARSE = 4  # Odd on every axis.


class InScatter(IntEnum):
    """The columns of the light that reaches a cell of the finest mip."""

    AROUND = 0  # The mean radiance from the sky, surfaces and fire.
    BURIED = 3  # The share of directions that smoke closes.
    LAMPS = 4  # For each: the optical depth toward it, and the share of it that surfaces let by.


def _icosahedron() -> np.ndarray:
    corners = [(0, a, b * (1 + math.sqrt(5)) / 2) for a, b in itertools.product((-1, 1), repeat=2)]
    points = np.concatenate([np.roll(corners, turn, 1) for turn in range(3)])
    return (points / np.linalg.norm(points[0])).astype(np.float32)


def far_light(
    scene: SceneView, rays: Rays, placed: VolumeSlot, marks: np.ndarray, lens: Buffer, tolerance: float
) -> Buffer:
    """Return the `InScatter` of each of a volume's finest mip's cells that `marks` has as `CellMark.SMOKY`."""
    # Lamps are read in pairs, so there is room for one more at the end.
    far, directions = Buffer.zeros(placed.cells * (InScatter.LAMPS + 2 * scene.lamps) + 2), _icosahedron()

    def gather(cells: np.ndarray, start: int, each: int) -> None:
        for first, count in rays.batches(len(cells), each) if each else ():
            batch = (placed.record, cells[first : first + count], count, directions, start, each)
            _aim(scene, *batch, rays.records)
            trace(scene, rays, count, each, through_liquid=True)
            _gather(scene, *batch, rays.records.constant, far)

    cells = np.flatnonzero(marks & int(CellMark.SMOKY)).astype(np.int32)
    is_coarse = marks[cells] & int(CellMark.COARSE) != 0
    gather(cells[is_coarse], 0, 12)
    gather(cells[is_coarse], 12, scene.lamps)
    fine = cells[~is_coarse]
    errors = np.empty((2, len(fine)), np.float32)
    _interpolate(scene, placed.record, fine, len(fine), marks, lens.constant, far, errors.reshape(-1))
    gather(fine[errors[0] >= _ERROR * tolerance], 0, 12)
    gather(fine[errors[1] >= _ERROR * tolerance], 12, scene.lamps)
    _add_own(scene, placed.record, cells, len(cells), far)
    return far


def marked_cells(scene: SceneView, placed: VolumeSlot) -> np.ndarray:
    """Return the `CellMark`s of each of a volume's finest mip's cells."""
    marks = np.empty(placed.cells, np.int32)
    _mark(scene, placed.record, placed.cells, int(placed.scatters), marks)
    return marks


@kernel
def _mark(scene: SceneView, medium: int, cells: int, scatters: int, marks: Ints) -> None:
    in_runs_of(1024)
    for entry in range(cells):
        block = medium + MediumColumn.MIPS
        start, y = scene.media[block + DenseBlock.START], scene.media[block + DenseBlock.COUNTS + 2]
        x, smoke = y * scene.media[block + DenseBlock.COUNTS + 1], 0.0
        for n in qd.static(range(27)):
            beside = entry + (n // 9 - 1) * x + (n // 3 % 3 - 1) * y + n % 3 - 1  # The empty border lets this wrap.
            smoke += scene.mips[4 * (start + qd.min(qd.max(beside, 0), cells - 1)) + 3]
        glows = qd.select(triple(scene.mips, 4 * (start + entry)).sum() > 0.0, CellMark.GLOWING, 0)
        marks[entry] = glows
        if smoke > 0.0 and scatters != 0:
            marks[entry] = glows + CellMark.SMOKY + CellMark.COARSE * (cell_of(scene.media, block, entry) & 1).min()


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


@simd_kernel
def _aim(
    scene: SceneView, medium: int, cells: Ints, count: int, directions: Vecs, start: int, each: int, rays: Ints
) -> None:
    """Aim `each` ray from `start` on, of the twelve all round and then those at the lamps."""
    in_runs_of(64)
    for n in range(count):
        # A cell on the edge of smoke may lie inside the floor or wall that the smoke rests on.
        cell = to_float(cell_of(scene.media, medium + MediumColumn.MIPS, cells[n]))
        cell += _toward_smoke(scene, medium + MediumColumn.MIPS, cells[n])
        eye = in_view(scene.media, medium, 4.0 * cell + 1.5)
        for nth in range(start, start + each):
            ray = ray_of(n, nth - start, each)
            direction, length = vec_at(directions, qd.min(nth, 11)), 1e9
            if nth >= 12:
                direction = triple(scene.rig, LightTable.LAMPS + (nth - 12) * Lamp.SIZE + Lamp.DIRECTION)
                direction, length = shadow_ray(scene.rig, scene.lamps, nth - 12, eye, direction)
            set_ray(rays, ray, eye, direction, nth >= 12)
            limit_ray(rays, ray, length)


@simd_kernel
def _gather(
    scene: SceneView,
    medium: int,
    cells: Ints,
    count: int,
    directions: Vecs,
    start: int,
    each: int,
    rays: Ints,
    far: Floats,
) -> None:
    in_runs_of(64)
    for n in range(count):
        entry, block = cells[n], medium + MediumColumn.MIPS
        cell = 1.0 / number(scene.media, medium + MediumColumn.SCALE)
        point = in_view(scene.media, medium, 4.0 * to_float(cell_of(scene.media, block, entry)) + 1.5)
        albedo, at = vector(scene.media, medium + MediumColumn.ALBEDO), entry * (InScatter.LAMPS + 2 * scene.lamps)
        around, clear = qd.Vector([0.0, 0.0, 0.0]), 0.0
        for ray in range(start, start + each):
            direction, skipped, spread = vec_at(directions, qd.min(ray, 11)), 3.0, 1.0
            if ray >= 12:
                lamp = LightTable.LAMPS + (ray - 12) * Lamp.SIZE
                direction, skipped = triple(scene.rig, lamp + Lamp.DIRECTION), 6.25
                spread = lamp_spread(scene.rig, lamp)
            hit, distance, passed, glow = ray_result(scene, rays, ray_of(n, ray - start, each), 0.0)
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
        if start == 0:
            store_run(far, at, qd.Vector([around[0], around[1], around[2], 12.0 - clear]) / 12.0)


@simd_kernel
def _interpolate(
    scene: SceneView, medium: int, cells: Ints, count: int, marks: Ints, lens: Floats, far: Floats, errors: Floats
) -> None:
    """Give cells the mean of the coarse ones round them. Bound the error of the light from all round, then of lamps."""
    in_runs_of(128)
    for n in range(count):
        block, size = medium + MediumColumn.MIPS, InScatter.LAMPS + 2 * scene.lamps
        cell, at = cell_of(scene.media, block, cells[n]), cells[n] * size
        between = 1 - (cell & 1)
        axes, found = 4 * between[0] + 2 * between[1] + between[2], 0.0
        least, most = qd.Vector([1e30, 1e30]), qd.Vector([0.0, 0.0])
        for corner in range(8):
            if corner & axes == corner:
                parent = entry_of(scene.media, block, cell - between + 2 * cube_corner(corner), 0)
                light = qd.Vector([0.0, 0.0])
                if parent >= 0 and marks[qd.max(parent, 0)] & CellMark.SMOKY != 0:
                    for k in range(size):
                        far[at + k] = far[at + k] + far[parent * size + k]
                    light, found = _brightness(scene, far, parent * size), found + 1.0
                least, most = vmin(least, light), vmax(most, light)
        for k in range(size):
            far[at + k] = far[at + k] / vmax(found, 1.0)
        shown = _share_shown(scene, medium, cell, triple(lens, Lens.BACK))
        spread = shown * (most - least) / qd.sqrt(shown * most.sum() + 0.01)
        errors[n], errors[count + n] = spread[0], spread[1]


@func
def _brightness(scene: SceneView, far: Static, at: int) -> Any:
    """Return about how much of an `InScatter` white smoke sends on: of the light from all round, and of the lamps'."""
    lamps = 0.0
    for n in range(scene.lamps):
        colour, own = triple(scene.rig, LightTable.LAMPS + n * Lamp.SIZE + Lamp.COLOR), at + InScatter.LAMPS + 2 * n
        lamps += 0.25 * max_component(colour) * far[own + 1] / (1.0 + far[own])
    return qd.Vector([max_component(triple(far, at)), lamps])


@func
def _share_shown(scene: SceneView, medium: int, cell: IVec, eye: Vec) -> float:
    """Return about how much of the light that reaches a cell of the finest mip is scattered to the camera."""
    block, depth = medium + MediumColumn.MIPS, 0.0
    for corner in range(8):
        entry, x, y, part = mip_cube(scene.media, medium, 0, 4.0 * to_float(cell + cube_corner(corner)) - 0.5)
        if entry >= 0:
            depth += blend_voxels(
                scene.mips, 4 * (scene.media[block + DenseBlock.START] + entry), 4 * x, 4 * y, part[0], part[1], part[2]
            )[3]
    point, skipped = (
        in_view(scene.media, medium, 4.0 * to_float(cell) + 1.5),
        6.0 / number(scene.media, medium + MediumColumn.SCALE),
    )
    hidden = cone(scene, point, unit(eye - point), skipped, (eye - point).norm(), 0.3, False)[1]
    return (
        max_component(vector(scene.media, medium + MediumColumn.ALBEDO))
        * depth
        / ((1.0 + depth) * (1.0 + hidden * (1.0 + hidden)))
    )


@kernel
def _add_own(scene: SceneView, medium: int, cells: Ints, count: int, far: Floats) -> None:
    """Add what the cones skip: each cell's own light and smoke."""
    in_runs_of(1024)
    for n in range(count):
        own = load_run(scene.mips, 4 * (scene.media[medium + MediumColumn.MIPS + DenseBlock.START] + cells[n]), 4)
        at, clear = cells[n] * (InScatter.LAMPS + 2 * scene.lamps), 1.0 / (1.0 + 3.0 * own[3])
        for k in qd.static(range(3)):
            far[at + k] = far[at + k] + 3.0 * clear * own[k]
        far[at + InScatter.BURIED] = 1.0 - clear * (1.0 - far[at + InScatter.BURIED])
