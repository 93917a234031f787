"""The light at the nodes of a cloud's lattice.

Rays to the meshes are sent from the nodes that are even on every axis, and from others only at a shadow's edge.
"""

from enum import IntEnum
from typing import Any

import numpy as np

from vitriol.core.compute.kernels import (
    Buffer,
    Floats,
    Ints,
    Static,
    Vec,
    func,
    in_runs_of,
    qd,
    simd_kernel,
)
from vitriol.core.maths import cube_corner, eased, triple
from vitriol.numerics.simd.lane_maths import vmax
from vitriol.numerics.simd.lanes import load_run
from vitriol.numerics.simd.vectors import min_component, store_run, unit
from vitriol.render.light.lighting import Lamp, LightTable, broad_sky, lamp_spread, shadow_ray
from vitriol.render.light.mesh_lights import glow_round
from vitriol.render.points.lattice import (
    DensityLattice,
    DensitySums,
    LatticeBounds,
    LatticeLayout,
    cell_at,
    optical_depth,
    outward_of,
)
from vitriol.render.rays.heap import vector
from vitriol.render.rays.queue import Ray, Rays, limit_ray, ray_of, ray_result, set_ray
from vitriol.render.rays.tracing import trace
from vitriol.render.scene import SceneView
from vitriol.render.surfaces.hits import colour_at
from vitriol.render.surfaces.materials import MaterialColumn
from vitriol.render.volumes.firelight import fire_from
from vitriol.render.volumes.marching import cone_transmittance


class LightSource(IntEnum):
    """Whose light is wanted. Lamps count up from 0."""

    ALL = -1
    SKY = -2
    EMISSION = -3
    VOLUMES = -4


class NodeLight(IntEnum):
    """What a node holds for the points beside it."""

    SINGLE = 0  # Single scattering: the radiance of a white point.
    MULTIPLE = 3  # Light that other points have passed on, which takes their colour too.
    NORMAL = 6  # Short where the cloud has no surface.
    CELL_DEPTH = 9  # The optical depth of a cell.
    LIT = 10  # The share of the lamps' light that arrives.
    SIZE = 11


class _Arriving(IntEnum):
    """What reaches a node past meshes and volumes, from each lamp and then from each of five ways `skyward`."""

    LIGHT = 0  # A lamp's share, or the radiance of the sky and surfaces.
    EXTRA = 3  # The share of a lamp's rays that no solid stops, or the cloud's own optical depth toward the sky.
    SIZE = 4


def light_nodes(scene: SceneView, rays: Rays, lattice: DensityLattice, wanted: np.ndarray, source: int) -> Buffer:
    """Return the `NodeLight` under a `LightSource` of each node that is `wanted`, as the even ones round it must be."""
    nodes, sums, core = lattice.nodes, lattice.sums.constant, float(lattice.span[LatticeBounds.CORE])
    ways = scene.lamps + (5 if source in (LightSource.ALL, LightSource.SKY) else 0)
    arriving, light = Buffer.empty(len(nodes) * ways * _Arriving.SIZE), Buffer.empty(len(nodes) * NodeLight.SIZE)

    def send(chosen: np.ndarray, start: int, end: int, repeats: int) -> None:
        for first, count in rays.batches(len(chosen), each) if (each := (end - start) * repeats) else ():
            batch = (chosen[first : first + count], count, sums, start, end, repeats)
            _aim(scene, *batch, nodes, core, rays.records)
            trace(scene, rays, count, each, through_liquid=True)
            _gather(scene, *batch, rays.records.constant, ways, arriving)

    def finish(chosen: np.ndarray, is_coarse: bool) -> None:
        grids = (nodes, lattice.slots.constant, sums, lattice.sigma.constant, lattice.span)
        _light(scene, chosen, len(chosen), int(is_coarse), *grids, int(source), ways, arriving, light)

    side = int(LatticeLayout.SIDE)
    is_odd = (nodes // side**2 | nodes // side % side | nodes % side) & 1
    coarse, fine = (np.flatnonzero(wanted & (is_odd == odd)).astype(np.int32) for odd in (0, 1))
    send(coarse, 0, ways, 2)
    finish(coarse, True)
    unsure = np.empty((scene.lamps, len(fine)), np.int32)
    _interpolate(fine, len(fine), nodes, lattice.slots.constant, scene.lamps, ways, arriving, unsure.reshape(-1))
    for lamp, row in enumerate(unsure):
        send(fine[row != 0], lamp, lamp + 1, 1)
    finish(fine, False)
    return light


@func
def skyward(n: int, cosine: float, sine: float) -> Vec:
    """Return one of four directions that share the upper sky, or for 4 the one that stands for the ground.

    cosine, sine: of the first one's bearing. Each is a quarter turn from the last.
    """
    length, x, z = qd.select(n & 2, -0.8, 0.8), qd.select(n & 1, -sine, cosine), qd.select(n & 1, cosine, sine)
    return qd.select(n < 4, qd.Vector([length * x, 0.6, length * z]), qd.Vector([0.0, -1.0, 0.0]))


@func
def _middle(sums: Static, n: int) -> Vec:
    """Return the middle of a node's points which, unlike the node itself, is never under the floor that they lie on."""
    return triple(sums, n * DensitySums.SIZE + DensitySums.CENTRE) / sums[n * DensitySums.SIZE + DensitySums.COUNT]


@func
def _cone_of(scene: SceneView, way: int) -> Any:
    """Return the axis and the spread of the cone toward a lamp or a part of the sky."""
    axis, spread, lamp = skyward(way - scene.lamps, 0.7071068, 0.7071068), 1.0, LightTable.LAMPS + way * Lamp.SIZE
    if way < scene.lamps:
        axis, spread = triple(scene.rig, lamp + Lamp.DIRECTION), 2.0 * lamp_spread(scene.rig, lamp)
    return axis, spread


@simd_kernel
def _aim(
    scene: SceneView, chosen: Ints, count: int, sums: Floats, start: int, end: int, repeats: int, nodes: Ints,
    core: float, rays: Ints,
) -> None:  # fmt: skip
    in_runs_of(64)
    for item in range(count):
        centre = _middle(sums, chosen[item])
        lift = 0.2 * min_component(cell_at(centre, core))
        for repeat in range(repeats):
            # Neighbours send their rays different ways, the same in every frame, and each point blends several.
            phase = (0.618034 * (nodes[chosen[item]] % 1597) + 0.5 * repeat) % 1.0
            across, along = qd.cos(6.2831853 * phase), qd.sin(6.2831853 * phase)
            cosine, sine = qd.cos(1.5707963 * phase), qd.sin(1.5707963 * phase)
            for k in range(start, end):
                lamp, direction = LightTable.LAMPS + k * Lamp.SIZE, skyward(k - scene.lamps, cosine, sine)
                length, ray = 1e9, ray_of(item, (k - start) * repeats + repeat, (end - start) * repeats)
                if k < scene.lamps:
                    aside = triple(scene.rig, lamp + Lamp.SIDE) * across + triple(scene.rig, lamp + Lamp.UP) * along
                    aside *= 0.6 * scene.rig[lamp + Lamp.RADIUS]
                    direction = unit(triple(scene.rig, lamp + Lamp.DIRECTION) + aside)
                    direction, length = shadow_ray(scene.rig, scene.lamps, k, centre, direction)
                set_ray(rays, ray, centre + lift * direction, direction, k < scene.lamps)
                limit_ray(rays, ray, length)
                if repeat > 0 and k == scene.lamps + 4:  # Straight down is the same each time.
                    rays[ray + Ray.HIT] = Ray.IDLE


@simd_kernel
def _gather(
    scene: SceneView, chosen: Ints, count: int, sums: Floats, start: int, end: int, repeats: int, rays: Ints, ways: int,
    arriving: Floats,
) -> None:  # fmt: skip
    in_runs_of(64)
    for item in range(count):
        for k in range(start, end):
            total, through = qd.Vector([0.0, 0.0, 0.0, 0.0]), -1.0
            sent = qd.select(k == scene.lamps + 4, 1, repeats)
            for repeat in range(sent):
                ray = ray_of(item, (k - start) * repeats + repeat, (end - start) * repeats)
                hit, distance, passed, _glow = ray_result(scene, rays, ray, 0.0)
                if hit < 0 or k >= scene.lamps:
                    if scene.volumes > 0:
                        if through < 0.0 or k >= scene.lamps:
                            axis, spread = _cone_of(scene, k)
                            centre = _middle(sums, chosen[item])
                            through = cone_transmittance(scene, centre, axis, 0.0, distance, 0.5 * spread)
                        passed *= through
                    if hit >= 0:
                        passed *= colour_at(scene, hit, MaterialColumn.BOUNCE)
                    elif k >= scene.lamps:
                        passed *= broad_sky(scene.rig, vector(rays, ray + Ray.DIRECTION))
                    total += qd.Vector([passed[0], passed[1], passed[2], 1.0])
            store_run(arriving, (chosen[item] * ways + k) * _Arriving.SIZE, total / float(sent))


@simd_kernel
def _interpolate(
    chosen: Ints, count: int, nodes: Ints, slots: Ints, lamps: int, ways: int, arriving: Floats, unsure: Ints
) -> None:
    """Give nodes the mean of the even ones round them. There is one in each cell that holds a point."""
    in_runs_of(256)
    for item in range(count):
        node, parents, found = nodes[chosen[item]], qd.Vector.zero(qd.i32, 8), 0
        steps = qd.Vector([LatticeLayout.SIDE * LatticeLayout.SIDE, LatticeLayout.SIDE, 1])
        odd = qd.Vector([node // steps[0], node // steps[1] % LatticeLayout.SIDE, node % LatticeLayout.SIDE]) & 1
        for corner in range(8):
            if corner & (4 * odd[0] + 2 * odd[1] + odd[2]) == corner:
                parents[found] = slots[node + ((2 * cube_corner(corner) - odd) * steps).sum()] - 1
                found += qd.select(parents[found] >= 0, 1, 0)
        for k in range(ways):
            total = qd.Vector([0.0, 0.0, 0.0, 0.0])
            for n in range(found):
                total += load_run(arriving, (parents[n] * ways + k) * _Arriving.SIZE, 4)
            store_run(arriving, (chosen[item] * ways + k) * _Arriving.SIZE, total / float(found))
            if k < lamps:
                unsure[k * count + item] = qd.select(0.0 < total[_Arriving.EXTRA] < found, 1, 0)


@func
def _surface_at(slots: Static, sums: Static, sigma: Static, core: float, node: int, centre: Vec) -> Any:
    """Return a node's `NodeLight.NORMAL` and `CELL_DEPTH`, and a point just off the cloud from which to trace cones."""
    cell = cell_at(centre, core)
    outward, area = outward_of(slots, sums, sigma, node, centre, core)
    cell_depth = area / (cell[0] * cell[1] * cell[2]) * (2.0 * core / LatticeLayout.CELLS)
    normal = unit(outward / cell) * eased(outward.norm() * 4.0) * (cell_depth / (cell_depth + 0.08))
    return normal, cell_depth, centre + 1.6 * normal * cell


@simd_kernel
def _light(
    scene: SceneView, chosen: Ints, count: int, is_coarse: int, nodes: Ints, slots: Ints, sums: Floats, sigma: Floats,
    span: Floats, source: int, ways: int, arriving: Floats, node_light: Floats,
) -> None:  # fmt: skip
    in_runs_of(64)
    for item in range(count):
        n, centre = chosen[item], _middle(sums, chosen[item])
        normal, cell_depth, lifted = _surface_at(slots, sums, sigma, span[LatticeBounds.CORE], nodes[n], centre)
        solid = normal.norm()
        single, multiple, around = qd.Vector([0.0, 0.0, 0.0]), qd.Vector([0.0, 0.0, 0.0]), qd.Vector([0.0, 0.0, 0.0])
        lit, power, weights = 0.0, 1e-20, 1e-20
        for k in range(ways):
            way, is_lamp = (n * ways + k) * _Arriving.SIZE, k < scene.lamps
            axis, spread = _cone_of(scene, k)
            passed, depth = triple(arriving, way + _Arriving.LIGHT), arriving[way + _Arriving.EXTRA]
            # A loose cloud hides the sky much alike from node to node.
            if qd.select(is_lamp, depth > 0.0, is_coarse != 0 or cell_depth > 0.1):
                depth = optical_depth(sigma, span, lifted, axis, 0.7, spread)
                arriving[way + _Arriving.EXTRA] = qd.select(is_lamp, arriving[way + _Arriving.EXTRA], depth)
            direct, diffused = qd.exp(-depth), 0.3 / (1.0 + 0.25 * depth)
            if is_lamp:
                colour = triple(scene.rig, LightTable.LAMPS + k * Lamp.SIZE + Lamp.COLOR)
                power += colour.sum()
                colour *= passed
                lit += colour.sum() * direct
                if source == LightSource.ALL or source == k:
                    # Loose grains take light from any side, and packed ones as a matt surface does.
                    single += colour * direct * (0.5 * (1.0 - solid) + qd.max(normal.dot(axis), 0.0))
                    multiple += colour * diffused * (1.0 - 0.7 * direct)
            else:
                weight = vmax(1.0 + 1.5 * normal.dot(axis), 0.05)
                around += weight * passed * direct
                multiple += 0.2 * passed * diffused * (1.0 - direct)
                weights += weight
        single += around / weights
        for k in range(qd.select(source == LightSource.ALL or source == LightSource.VOLUMES, scene.fires, 0)):
            toward, _size, colour = fire_from(scene.firelight, k, centre)
            single += colour * (0.5 * (1.0 - solid) + qd.max(normal.dot(toward), 0.0))
        if source == LightSource.ALL or source == LightSource.EMISSION:
            single += glow_round(scene, centre)
        at = n * NodeLight.SIZE
        store_run(node_light, at + NodeLight.SINGLE, single)
        store_run(node_light, at + NodeLight.MULTIPLE, multiple)
        store_run(node_light, at + NodeLight.NORMAL, normal)
        node_light[at + NodeLight.CELL_DEPTH], node_light[at + NodeLight.LIT] = cell_depth, lit / power
