"""Points that lie in or behind a liquid's mesh, which tints them and whose glow and reflections lie over them."""

import numpy as np

from vitriol.core.compute.kernels import Buffer, Floats, Ints, Vecs, in_runs_of, kernel, qd, simd_kernel
from vitriol.core.maths import eased, triple
from vitriol.numerics.simd.lanes import load_run
from vitriol.numerics.simd.rows import vec_at
from vitriol.numerics.simd.vectors import store_run, unit
from vitriol.render.lens import Lens, ray_through
from vitriol.render.light.lighting import Lamp, LightTable, sky_radiance, soft_box
from vitriol.render.motion.vectors import Foremost, Fronts
from vitriol.render.points.cloud import PointCloud, Streak
from vitriol.render.points.light import SplatColour
from vitriol.render.points.node_light import LightSource
from vitriol.render.rays.heap import number
from vitriol.render.rays.paths import fresnel
from vitriol.render.rays.queue import Ray, Rays, limit_ray, ray_result, set_ray
from vitriol.render.rays.tracing import trace
from vitriol.render.scene import SceneView
from vitriol.render.surfaces.hits import material_of, shape_at
from vitriol.render.surfaces.materials import MaterialColumn


class Submerged:
    """The liquid between the camera and each point that is behind its pixel's first surface, in a straight line."""

    def __init__(self, scene: SceneView, rays: Rays, lens: Buffer, cloud: PointCloud, fronts: Fronts) -> None:
        self._scene, self._lens, self._cloud, self._fronts = scene, lens, cloud, fronts
        pixels = np.empty(cloud.count, np.int32)
        picture = fronts.records.constant, fronts.width, fronts.height
        _find_pixels(cloud.streaks.constant, cloud.count, *picture, pixels)
        chosen = np.flatnonzero(pixels >= 0)
        keys = np.sort(pixels[chosen].astype(np.int64) << 32 | chosen)  # Rays are quicker beside their neighbours.
        self._points, self._pixels = keys.astype(np.int32), (keys >> 32).astype(np.int32)
        self._liquid = np.empty(6 * len(chosen), np.float32)  # What it lets by, and then its glow.
        for first, count in rays.batches(len(chosen), 1):
            _aim(lens.constant, cloud.places.constant, self._points[first : first + count], count, rays.records)
            trace(scene, rays, count, 1, through_liquid=True)
            _measure(scene, rays.records.constant, count, self._liquid[6 * first :][: 6 * count])

    def cover(self, splats: Buffer, source: int) -> None:
        """Change the points' `SplatColour`s under a `LightSource` to how they look through the liquid."""
        points = self._points, self._pixels, len(self._points), self._cloud.streaks.constant, self._liquid
        picture = self._lens.constant, self._fronts.records.constant, self._fronts.width
        _cover(self._scene, *points, *picture, int(source), splats)


@kernel
def _find_pixels(streaks: Floats, count: int, fronts: Ints, width: int, height: int, pixels: Ints) -> None:
    in_runs_of(4096)
    for n in range(count):
        x = int(qd.min(qd.max(streaks[n * Streak.SIZE + Streak.X], 0.0), width - 1.0))
        y = int(qd.min(qd.max(streaks[n * Streak.SIZE + Streak.Y], 0.0), height - 1.0))
        beyond = streaks[n * Streak.SIZE + Streak.DEPTH] - number(
            fronts, (y * width + x) * Foremost.SIZE + Foremost.DEPTH
        )
        pixels[n] = qd.select(beyond > 0.0 and streaks[n * Streak.SIZE + Streak.RADIUS] > 0.0, y * width + x, -1)


@simd_kernel
def _aim(lens: Floats, places: Vecs, points: Ints, count: int, rays: Ints) -> None:
    in_runs_of(1024)
    for n in range(count):
        toward = vec_at(places, points[n]) - triple(lens, Lens.BACK)
        set_ray(rays, n * Ray.SIZE, triple(lens, Lens.BACK), unit(toward), 0)
        limit_ray(rays, n * Ray.SIZE, toward.norm())


@simd_kernel
def _measure(scene: SceneView, rays: Ints, count: int, liquid: Floats) -> None:
    in_runs_of(1024)
    for n in range(count):
        _hit, _distance, passed, glow = ray_result(scene, rays, n * Ray.SIZE, 0.0)
        if rays[n * Ray.SIZE + Ray.LIQUID] >= 0:  # That is a shadow's loss at each surface, and a view has Fresnel's.
            passed = passed / qd.max(number(rays, n * Ray.SIZE + Ray.CLEAR), 1e-20)
        store_run(liquid, 6 * n, passed)
        store_run(liquid, 6 * n + 3, glow)


@simd_kernel
def _cover(
    scene: SceneView, points: Ints, pixels: Ints, count: int, streaks: Floats, liquid: Floats, lens: Floats,
    fronts: Ints, width: int, source: int, splats: Floats,
) -> None:  # fmt: skip
    in_runs_of(512)
    for n in range(count):
        at, streak, front = points[n] * SplatColour.SIZE, points[n] * Streak.SIZE, pixels[n] * Foremost.SIZE
        hit, depth = fronts[front + Foremost.HIT], number(fronts, front + Foremost.DEPTH)
        passed, added = load_run(liquid, 6 * n, 3), qd.Vector([0.0, 0.0, 0.0])
        if source == LightSource.ALL or source == LightSource.EMISSION:
            added = load_run(liquid, 6 * n + 3, 3)
        ior = scene.materials[material_of(scene.heap, hit) + MaterialColumn.IOR]
        if ior > 0.0:
            ray = ray_through(lens, pixels[n] % width + 0.5, pixels[n] // width + 0.5)
            u, v, side = (
                number(fronts, front + Foremost.U),
                number(fronts, front + Foremost.V),
                depth * lens[Lens.PIXEL],
            )
            _flat, normal, curvature, _margin, _bulge = shape_at(scene.heap, hit, u, v, ray)
            facing = qd.abs(normal.dot(ray))
            share, mirrored, _onward = fresnel(ray, qd.select(normal.dot(ray) > 0.0, -1.0, 1.0) * normal, 1.0 / ior)
            # Foam lies in the surface, so that takes effect over a point's own size and a pixel's.
            under = (streaks[streak + Streak.DEPTH] - depth) * facing / (side * (1.0 + streaks[streak + Streak.RADIUS]))
            share *= eased(0.5 * under - 0.5)
            passed, added = (1.0 - share) * passed, (1.0 - share) * added
            blur = qd.min(lens[Lens.PIXEL] + 2.0 * curvature * side * qd.rsqrt(qd.max(facing, 0.1)), 1.0)
            if source == LightSource.ALL or source == LightSource.SKY:
                spread = qd.select(scene.rig[LightTable.HAS_IMAGE] != 0.0, 0.5 * qd.sqrt(blur), 0.0)
                added += share * sky_radiance(scene.rig, mirrored, spread, 0)
            for lamp in range(scene.lamps):
                if source == LightSource.ALL or source == lamp:
                    added += share * soft_box(scene.rig, LightTable.LAMPS + lamp * Lamp.SIZE, mirrored, blur)
        store_run(splats, at, passed * load_run(splats, at, 3) + splats[at + SplatColour.STOP] * added)
        splats[at + SplatColour.CLEAR] = splats[at + SplatColour.CLEAR] * passed.sum() / 3.0
