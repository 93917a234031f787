"""The light that reaches a cloud of points."""

from enum import IntEnum
from typing import Any

import numpy as np

from vitriol.core.compute.kernels import (
    Buffer,
    Floats,
    Ints,
    Static,
    Vec,
    Vecs,
    func,
    in_runs_of,
    kernel,
    qd,
    simd_kernel,
)
from vitriol.core.maths import eased, triple
from vitriol.numerics.simd.lane_maths import vmax
from vitriol.numerics.simd.rows import vec_at
from vitriol.numerics.simd.vectors import min_component, store_run, unit
from vitriol.render.lens import Lens
from vitriol.render.light.lighting import Lamp, LightTable, broad_sky, lamp_spread, shadow_ray
from vitriol.render.light.mesh_lights import glow_round
from vitriol.render.points.cloud import PointCloud, PointStyle
from vitriol.render.points.lattice import (
    DensityLattice,
    DensitySums,
    LatticeBounds,
    LatticeLayout,
    cell_at,
    corner_of,
    in_lattice,
    optical_depth,
    outward_of,
)
from vitriol.render.rays.heap import numbers, put_number, vector
from vitriol.render.rays.paths import PathTracer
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


class SplatColour(IntEnum):
    """What a point gives to the pixels that it covers."""

    COLOR = 0
    STOP = 3  # The share of what is behind that it hides.
    CLEAR = 4  # The share that is clear water.
    NORMAL = 5
    LIT = 8
    SIZE = 9


def shade_points(
    scene: SceneView, rays: Rays, cloud: PointCloud, lattice: DensityLattice | None, source: int
) -> Buffer:
    """Return each point's `SplatColour` under a `LightSource`. A cloud that stops no light needs no lattice."""
    splats = Buffer.empty(cloud.count * SplatColour.SIZE)
    slots, node_light, core = Buffer.zeros(0, np.int32), Buffer.zeros(0), 1.0
    if lattice is not None:
        slots, core = lattice.slots, float(lattice.span[LatticeBounds.CORE])
        node_light = Buffer.empty(len(lattice.nodes) * NodeLight.SIZE)
        grids = (slots.constant, lattice.sums.constant, lattice.sigma.constant, lattice.span)
        each = scene.lamps + (5 if source in (LightSource.ALL, LightSource.SKY) else 0)
        for first, count in rays.batches(len(lattice.nodes), max(each, 1)):
            batch = (lattice.nodes[first : first + count], first, count, each)
            _aim(scene, *batch, lattice.sums.constant, core, rays.records)
            trace(scene, rays, count, each, through_liquid=True)
            _light_nodes(scene, *batch, rays.records.constant, *grids, int(source), node_light)
    points = (cloud.places.constant, cloud.styles.constant, cloud.table.constant, cloud.count)
    emits = float(source in (LightSource.ALL, LightSource.EMISSION))
    own = cloud.order, cloud.color, cloud.emission, cloud.speeds, emits
    _shade_points(*points, *own, core, slots.constant, node_light.constant, splats)
    return splats


def veil_points(scene: SceneView, paths: PathTracer, cloud: PointCloud, source: int, splats: Buffer) -> None:
    """Change the points' `SplatColour`s to how they look through the volumes before them."""
    veil, rays = float(source in (LightSource.ALL, LightSource.VOLUMES)), paths.rays
    for first, count in rays.batches(cloud.count if scene.volumes else 0, 1):
        _look_at(paths.lens.constant, cloud.places.constant, cloud.rows.constant, first, count, rays.records)
        paths.veils.cross(scene, rays, count, from_camera=True, jitter=0.0)
        _attenuate(rays.records.constant, first, count, veil, splats)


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


@simd_kernel
def _aim(
    scene: SceneView, nodes: Ints, first: int, count: int, each: int, sums: Floats, core: float, rays: Ints
) -> None:
    in_runs_of(128)
    for item in range(count):
        centre = _middle(sums, first + item)
        # Neighbours send their rays different ways, the same in every frame, and each point blends eight of them.
        phase, lift = 0.618034 * (nodes[item] % 1597) % 1.0, 0.2 * min_component(cell_at(centre, core))
        across, along = qd.cos(6.2831853 * phase), qd.sin(6.2831853 * phase)
        cosine, sine = qd.cos(1.5707963 * phase), qd.sin(1.5707963 * phase)
        for k in range(each):
            lamp, direction = LightTable.LAMPS + k * Lamp.SIZE, skyward(k - scene.lamps, cosine, sine)
            length = 1e9
            if k < scene.lamps:
                aside = triple(scene.rig, lamp + Lamp.SIDE) * across + triple(scene.rig, lamp + Lamp.UP) * along
                aside *= 0.6 * scene.rig[lamp + Lamp.RADIUS]
                direction = unit(triple(scene.rig, lamp + Lamp.DIRECTION) + aside)
                direction, length = shadow_ray(scene.rig, scene.lamps, k, centre, direction)
            set_ray(rays, ray_of(item, k, each), centre + lift * direction, direction, k < scene.lamps)
            limit_ray(rays, ray_of(item, k, each), length)


@func
def _surface_at(slots: Static, sums: Static, sigma: Static, core: float, node: int, centre: Vec) -> Any:
    """Return a node's `NodeLight.NORMAL` and `CELL_DEPTH`, and a point just off the cloud from which to trace cones."""
    cell = cell_at(centre, core)
    outward, area = outward_of(slots, sums, sigma, node, centre, core)
    cell_depth = area / (cell[0] * cell[1] * cell[2]) * (2.0 * core / LatticeLayout.CELLS)
    normal = unit(outward / cell) * eased(outward.norm() * 4.0) * (cell_depth / (cell_depth + 0.08))
    return normal, cell_depth, centre + 1.6 * normal * cell


@simd_kernel
def _light_nodes(
    scene: SceneView, nodes: Ints, first: int, count: int, each: int, rays: Ints, slots: Ints, sums: Floats,
    sigma: Floats, span: Floats, source: int, node_light: Floats,
) -> None:  # fmt: skip
    in_runs_of(128)
    for item in range(count):
        n, centre = first + item, _middle(sums, first + item)
        normal, cell_depth, lifted = _surface_at(slots, sums, sigma, span[LatticeBounds.CORE], nodes[item], centre)
        solid = normal.norm()
        single, multiple, around = qd.Vector([0.0, 0.0, 0.0]), qd.Vector([0.0, 0.0, 0.0]), qd.Vector([0.0, 0.0, 0.0])
        lit, power, weights = 0.0, 1e-20, 1e-20
        for k in range(each):
            lamp, is_lamp, ray = LightTable.LAMPS + k * Lamp.SIZE, k < scene.lamps, ray_of(item, k, each)
            axis, spread = skyward(k - scene.lamps, 0.7071068, 0.7071068), 1.0
            if is_lamp:
                axis, spread = triple(scene.rig, lamp + Lamp.DIRECTION), 2.0 * lamp_spread(scene.rig, lamp)
            hit, distance, passed, _glow = ray_result(scene, rays, ray, 0.0)
            depth = 0.0
            if hit < 0 or not is_lamp:
                depth = optical_depth(sigma, span, lifted, axis, 0.7, spread)
                if scene.volumes > 0:
                    passed *= cone_transmittance(scene, centre, axis, 0.0, distance, 0.5 * spread)
            direct, diffused = qd.exp(-depth), 0.3 / (1.0 + 0.25 * depth)
            if is_lamp:
                colour = triple(scene.rig, lamp + Lamp.COLOR)
                power += colour.sum()
                if hit < 0:
                    colour *= passed
                    lit += colour.sum() * direct
                    if source == LightSource.ALL or source == k:
                        # Loose grains take light from any side, and packed ones as a matt surface does.
                        single += colour * direct * (0.5 * (1.0 - solid) + qd.max(normal.dot(axis), 0.0))
                        multiple += colour * diffused * (1.0 - 0.7 * direct)
            else:
                beyond = broad_sky(scene.rig, vector(rays, ray + Ray.DIRECTION))
                weight = vmax(1.0 + 1.5 * normal.dot(axis), 0.05)
                if hit >= 0:
                    beyond = colour_at(scene, hit, MaterialColumn.BOUNCE)
                around += weight * passed * beyond * direct
                multiple += 0.2 * passed * beyond * diffused * (1.0 - direct)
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


@kernel
def _shade_points(
    places: Vecs, styles: Ints, table: Floats, count: int, order: Ints, colors: Vecs, emission: Vecs, speeds: Floats,
    emits: float, core: float, slots: Ints, node_light: Floats, splats: Floats,
) -> None:  # fmt: skip
    in_runs_of(1024)
    for n in range(count):
        row, style, at = order[n], styles[n], n * SplatColour.SIZE
        opacity, colour = table[style + PointStyle.OPACITY], emits * emission[row]
        light, clear = qd.Vector.zero(qd.f32, 11), 0.0
        if opacity > 0.0:
            place = in_lattice(places[n], core)
            for corner in qd.static(range(8)):
                node, weight = corner_of(place, corner)
                first = (slots[node] - 1) * NodeLight.SIZE
                light += weight * qd.Vector([node_light[first + k] for k in qd.static(range(11))])
            albedo, wetness = colors[row], table[style + PointStyle.WETNESS]
            if wetness > 0.0:
                loose = 1.0 / (1.0 + (light[NodeLight.CELL_DEPTH] / 0.1) ** 2)
                foam = 0.05 * eased(speeds[row] / 5.0) + 0.7 * loose * eased(speeds[row] / 2.5)
                clear = wetness * (1.0 - table[style + PointStyle.SPRAY] * foam)
                albedo += wetness * (1.0 - 0.7 * albedo)  # Drops throw light forward, so spray outshines paper.
            colour += opacity * (1.0 - clear) * albedo * (light[0:3] + qd.min(albedo, 1.0) * light[3:6])
        for k in qd.static(range(3)):
            splats[at + SplatColour.COLOR + k] = colour[k]
            splats[at + SplatColour.NORMAL + k] = light[NodeLight.NORMAL + k]
        splats[at + SplatColour.STOP], splats[at + SplatColour.CLEAR] = opacity * (1.0 - clear), opacity * clear
        splats[at + SplatColour.LIT] = light[NodeLight.LIT]


@simd_kernel
def _look_at(lens: Floats, places: Vecs, rows: Ints, first: int, count: int, rays: Ints) -> None:
    in_runs_of(1024)
    for n in range(count):
        toward, shows = (
            vec_at(places, first + n) - triple(lens, Lens.BACK),
            rows[first + n] >> 16 <= rows[first + n] & 65535,
        )
        set_ray(rays, n * Ray.SIZE, triple(lens, Lens.BACK), unit(toward), 0)
        limit_ray(rays, n * Ray.SIZE, qd.select(shows, toward.norm(), 0.0))
        put_number(rays, n * Ray.SIZE + Ray.NOTES, 2.0)


@kernel
def _attenuate(rays: Ints, first: int, count: int, veil: float, splats: Floats) -> None:
    """Dim points by the volumes before them, whose own light must not be hidden with the background."""
    in_runs_of(2048)
    for n in range(count):
        found, at = numbers(rays, n * Ray.SIZE + Ray.NOTES, 4), (first + n) * SplatColour.SIZE
        for k in qd.static(range(3)):
            splats[at + k] = found[3] * splats[at + k] + veil * splats[at + SplatColour.STOP] * found[k]
        splats[at + SplatColour.CLEAR] = found[3] * splats[at + SplatColour.CLEAR]
