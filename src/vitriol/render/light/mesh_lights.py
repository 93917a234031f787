"""The light that glowing meshes cast on what the camera sees.

Every patch's light is summed exactly, and rays find only the share of that sum which is in shadow (Heitz, Hill and
McGuire 2018). No ray carries energy, so there are no fireflies, and what is not shadowed has no noise at all.
Close to a mesh its patches are too coarse, but it is large there, so the probes' sky rays find it instead.
"""

from typing import Any

import numpy as np

from vitriol.core.compute.kernels import Buffer, Floats, Ints, Static, Vec, Vecs, func, in_runs_of, qd, simd_kernel
from vitriol.core.maths import triple
from vitriol.numerics.simd.lane_maths import vmax
from vitriol.numerics.simd.lanes import load_run
from vitriol.numerics.simd.rows import broadcast, set_vec, vec_at
from vitriol.numerics.simd.vectors import reduce_row, unit, vadd
from vitriol.render.light.emitters import AreaLight
from vitriol.render.light.probe_filter import light_at, set_light
from vitriol.render.rays.heap import Face, FaceShading, Leaf, number, put_number, vector
from vitriol.render.rays.queue import Ray, Rays, limit_ray, ray_of, ray_result, set_ray
from vitriol.render.rays.tracing import trace
from vitriol.render.scene import SceneView
from vitriol.render.surfaces.hits import colour_at, material_of
from vitriol.render.surfaces.materials import MaterialColumn
from vitriol.render.volumes.marching import cone_transmittance


def gather_mesh_light(
    scene: SceneView, rays: Rays, places: Vecs, probes: np.ndarray, columns: int, spots: Vecs, first: int, each: int,
    light: Buffer,
) -> None:  # fmt: skip
    """Add to each probe's last source. From `first` on, `spots` has nine points on a sphere for `each` ray."""
    for start, count in rays.batches(len(probes), each):
        batch, totals = probes[start : start + count], Buffer.empty((count, 3))
        _aim(scene, places, batch, count, columns, spots, first, each, rays.records, totals)
        trace(scene, rays, count, each, through_liquid=True)
        _gather(scene, batch, count, each, rays.records.constant, totals.constant, light)


@func
def _ray_share(square: float, near: float) -> float:
    """Return the share of the light from a squared distance that is left to rays."""
    return near**4 / (near**4 + square * square + 1e-30)


@func
def near_emission(scene: SceneView, hit: int, distance: float) -> Vec:
    """Return the part of a hit's emission that its area lights leave out."""
    material = material_of(scene.heap, hit)
    emitted = triple(scene.materials, material + MaterialColumn.EMITTED)
    if scene.materials[material + MaterialColumn.PATCHED] != 0.0:
        if scene.materials[material + MaterialColumn.DRIVEN] != 0.0 and emitted.sum() > 0.0:
            emitted = vector(scene.heap, scene.heap[(hit & ~Leaf.FLAGS) + Face.CORNERS] + FaceShading.EMITTED)
        emitted *= _ray_share(distance * distance, scene.near)
    return emitted


@func
def _shares(patches: Static, group: int, near: float, point: Vec, normal: Vec) -> Any:
    """Return the share of each power in a group that a white surface sends on, by the form factor of a disc."""
    x, y, z = [_column(patches, group, AreaLight.CENTRE + axis) - point[axis] for axis in qd.static(range(3))]
    ahead = [_column(patches, group, AreaLight.FACING + axis) for axis in qd.static(range(3))]
    rise, square = vmax(x * normal[0] + y * normal[1] + z * normal[2], 0.0), x * x + y * y + z * z + 1e-14
    facing, radius = x * ahead[0] + y * ahead[1] + z * ahead[2], _column(patches, group, AreaLight.RADIUS)
    lobe = facing * qd.select(facing < 0.0, -1.0, _column(patches, group, AreaLight.BACK))
    lobe += _column(patches, group, AreaLight.SCATTER) * qd.sqrt(square)
    # This is the inverse square, less what `_ray_share` leaves to rays.
    return 0.31830989 * rise * lobe * square / ((near**4 + square * square) * (square + 2.0 * radius * radius) + 1e-36)


@func
def glow_round(scene: SceneView, point: Vec) -> Vec:
    """Return the mean radiance of a small white ball under all glowing meshes, with no shadows."""
    total = qd.Vector([0.0, 0.0, 0.0])
    for group in range(scene.patch_count // AreaLight.GROUP):
        x, y, z = [_column(scene.patches, group, AreaLight.CENTRE + k) - point[k] for k in qd.static(range(3))]
        ahead = [_column(scene.patches, group, AreaLight.FACING + k) for k in qd.static(range(3))]
        square, radius = x * x + y * y + z * z + 1e-30, _column(scene.patches, group, AreaLight.RADIUS)
        facing = (x * ahead[0] + y * ahead[1] + z * ahead[2]) / qd.sqrt(square)
        lobe = facing * qd.select(facing < 0.0, -1.0, _column(scene.patches, group, AreaLight.BACK))
        lobe += _column(scene.patches, group, AreaLight.SCATTER)
        shares = 0.07957747 * lobe / (square + 2.0 * radius * radius + 1e-12)
        for k in qd.static(range(3)):
            total[k] += reduce_row(shares * _column(scene.patches, group, AreaLight.POWER + k), vadd)
    return total


@func
def _column(patches: Static, group: int, column: int) -> Any:
    return load_run(patches, (group * AreaLight.SIZE + column) * AreaLight.GROUP, 8)


@func
def _three_of(patches: Static, patch: int, column: int) -> Vec:
    """Return three columns of the one patch whose first number is at `patch`."""
    return qd.Vector([patches[patch + (column + k) * AreaLight.GROUP] for k in qd.static(range(3))])


@simd_kernel
def _aim(
    scene: SceneView, places: Vecs, probes: Ints, count: int, columns: int, spots: Vecs, first: int, each: int,
    rays: Ints, totals: Vecs,
) -> None:  # fmt: skip
    """Sum each probe's light, and aim its rays. Each notes the distance to its patch, and that one's radius."""
    in_runs_of(128)
    for turn in range(count):
        probe = probes[turn]
        for nth in range(each):
            rays[ray_of(turn, nth, each) + Ray.HIT] = Ray.IDLE
        normal, about = vec_at(places, 3 * probe + 1), vec_at(places, 3 * probe + 2)
        lift = 1.5 * about[2] + 0.05 * about[1]
        origin, phase = vec_at(places, 3 * probe) + normal * lift, probe % columns % 3 + probe // columns % 3 * 3
        red, green, blue, running = broadcast(0.0), broadcast(0.0), broadcast(0.0), qd.Vector.zero(qd.f32, 17)
        groups = scene.patch_count // AreaLight.GROUP
        for group in range(groups):
            shares = _shares(scene.patches, group, scene.near, origin, normal)
            red += shares * _column(scene.patches, group, AreaLight.POWER)
            green += shares * _column(scene.patches, group, AreaLight.POWER + 1)
            blue += shares * _column(scene.patches, group, AreaLight.POWER + 2)
            running[group + 1] = reduce_row(red + green + blue, vadd)
        total = qd.Vector([reduce_row(red, vadd), reduce_row(green, vadd), reduce_row(blue, vadd)])
        set_vec(totals, turn, total)
        for ray in range(qd.select(total.sum() > 1e-5, each, 0)):
            # A 3×3 block of probes shares the patches out evenly, by the light that each gives.
            wanted, chosen = total.sum() * (9 * ray + phase + 0.5) / (9 * each), 0
            for group in range(1, groups):
                chosen += qd.select(running[group] < wanted, 1, 0)
            r, g, b = [_column(scene.patches, chosen, AreaLight.POWER + k) for k in qd.static(range(3))]
            given = _shares(scene.patches, chosen, scene.near, origin, normal) * (r + g + b)
            reached, patch = running[chosen], chosen * AreaLight.GROUP * AreaLight.SIZE
            for n in qd.static(range(7)):
                reached += given[n]
                patch += qd.select(reached < wanted, 1, 0)
            radius = scene.patches[patch + AreaLight.RADIUS * AreaLight.GROUP]
            facing = _three_of(scene.patches, patch, AreaLight.FACING)
            spot = vec_at(spots, first + (9 * ray + phase) * 7 % (9 * each))
            toward = _three_of(scene.patches, patch, AreaLight.CENTRE) - origin
            toward += 0.7 * radius * (spot - facing * spot.dot(facing))
            length, direction = toward.norm(), unit(toward)
            direction = unit(direction + normal * qd.max(0.03 - direction.dot(normal), 0.0))
            at = ray_of(turn, ray, each)
            set_ray(rays, at, origin, direction, 0)
            limit_ray(rays, at, length)
            put_number(rays, at + Ray.NOTES, length)
            put_number(rays, at + Ray.NOTES + 1, radius)


@simd_kernel
def _gather(scene: SceneView, probes: Ints, count: int, each: int, rays: Ints, totals: Vecs, light: Floats) -> None:
    in_runs_of(128)
    for turn in range(count):
        if rays[ray_of(turn, 0, each) + Ray.HIT] != Ray.IDLE:
            arriving = qd.Vector([0.0, 0.0, 0.0])
            for nth in range(each):
                ray = ray_of(turn, nth, each)
                length, radius = number(rays, ray + Ray.NOTES), number(rays, ray + Ray.NOTES + 1)
                hit, distance, passed, _glow = ray_result(scene, rays, ray, 0.0)
                if hit >= 0:  # A patch's centre may lie under the surface that it stands for.
                    shines = colour_at(scene, hit, MaterialColumn.EMITTED).sum() > 0.0
                    passed *= qd.select(distance < length - qd.select(shines, 2.0 * radius, 0.0), 0.0, 1.0)
                if scene.volumes > 0 and passed.sum() > 0.0:
                    origin, direction = vector(rays, ray + Ray.ORIGIN), vector(rays, ray + Ray.DIRECTION)
                    passed *= cone_transmittance(scene, origin, direction, 0.0, length, 0.5)
                arriving += passed
            before, added = (
                light_at(light, probes[turn], scene.sources - 1, scene.sources),
                vec_at(totals, turn) * arriving,
            )
            set_light(light, probes[turn], scene.sources - 1, scene.sources, before + added / float(each))
