"""Following a ray from the camera through liquid to the opaque surface or the sky that it shows."""

import functools
import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from vitriol.core.camera import ASPECT, Camera
from vitriol.core.compute.kernels import Buffer, Floats, Ints, Static, Vec, func, in_runs_of, qd, simd_kernel
from vitriol.core.maths import eased, triple
from vitriol.numerics.simd.lane_maths import vexp
from vitriol.numerics.simd.rows import prefetch_ints
from vitriol.numerics.simd.vectors import max_component, unit
from vitriol.render.lens import Lens, ray_through
from vitriol.render.light.lighting import Lamp, LightTable, sky_radiance, soft_box
from vitriol.render.light.probe_filter import ProbeGrid
from vitriol.render.quality import Quality
from vitriol.render.rays.aov_columns import AovColumn, add_to_aov, record_cover
from vitriol.render.rays.ends import (
    PathEnd,
    PathState,
    end_path,
    load_path,
    note_first_hit,
    prefetch_path,
    store_path,
    switch_to_mirror,
)
from vitriol.render.rays.heap import Leaf, interface_of, numbers, prefetch_hits, put_number, put_vector, vector
from vitriol.render.rays.queue import Ray, Rays, hit_of, set_ray
from vitriol.render.rays.still_hits import StillHits
from vitriol.render.scene import SceneView
from vitriol.render.surfaces.hits import material_of, shape_at, tint_at
from vitriol.render.surfaces.materials import MaterialColumn
from vitriol.render.volumes.veils import Sharing, Veils

_SPACING = 2  # The pixels between probes.


class PathTracer:
    """The paths through one camera's picture, which is `width` by `height` pixels."""

    def __init__(self, camera: Camera, width: int, height: int, quality: Quality) -> None:
        self._size, self.lens = (width, height), Buffer.zeros(Lens.SIZE)
        self.look_through(camera)
        self._quality, self.rays, self.still = quality, Rays(), StillHits()
        self.grid = ProbeGrid(-(-width // _SPACING), -(-height // _SPACING), _SPACING)
        self.veils = Veils(self.lens, self.grid, quality.tolerance)
        self._ends = Buffer.zeros(Ray.BATCH * 2 * PathEnd.SIZE, np.int32)
        self._states, self.aovs = Buffer.zeros(Ray.BATCH * PathState.SIZE, np.int32), Buffer.zeros(0)

    def look_through(self, camera: Camera) -> None:
        width, height = self._size
        pixel = 2 * math.tan(math.radians(camera.fov) / 2) / height
        right, up = np.multiply(camera.offset, height * ASPECT / camera.gate[0])
        picture = width / 2 - right, height / 2 + up, width / 2, height / 2
        self.lens.host[:] = *camera.transform[:3, :3].T.ravel(), pixel, *picture

    def through(
        self, scene: SceneView, pixels: np.ndarray, columns: int, spacing: int, places: np.ndarray, reflections: bool,
        stride: int = 0, sharing: Sharing = Sharing.NODES,
    ) -> Iterator[tuple[np.ndarray, Buffer]]:  # fmt: skip
        """Yield batches of `pixels`, each with the `PathEnd`s of its paths, which last until the next.

        The pixels are `spacing` of the picture's across, and numbered in rows of `columns`. Each has a path at each
        of `places`, a flat array of (x, y) from 0 to 1. With a `stride`, each path gets a row of AOVs that long.
        `sharing` is that of the first rays' veils. Unless it is `PIXELS`, every call with a spacing has the same rays.
        """
        if len(self.aovs) < Ray.BATCH * stride:
            self.aovs = Buffer.zeros(Ray.BATCH * stride)
        samples, lens = len(places) // 2, self.lens.constant
        # Flame is bright enough to show in the faintest reflection.
        faintest = (0.0 if scene.fires else self._quality.faintest_reflection) if reflections else 1.0
        # Only the probes go without reflections. They look for surfaces alone, and serve as the nodes of the veils.
        veiled = int(reflections and scene.volumes > 0)
        for start in range(0, len(pixels), Ray.BATCH // samples):
            batch = pixels[start : start + Ray.BATCH // samples]
            camera_rays(lens, batch, len(batch), columns, spacing, places, samples, self.rays.records)
            settings = (lens, self._quality.crossings, faintest, veiled, self.veils.opacities)
            paths, is_start = np.arange(len(batch) * samples, dtype=np.int32), 1
            while len(paths):
                if not is_start:
                    _resume(self._states.constant, paths, len(paths), self.rays.records)
                name = (spacing, start) if is_start and sharing != Sharing.PIXELS else None
                self.still.trace(scene, self.rays, len(paths), name)
                if veiled:
                    self.veils.cross(scene, self.rays, len(paths), sharing if is_start else Sharing.NOTHING)
                elif is_start and not reflections:
                    self.veils.measure(scene, self.rays, len(batch))
                records = (self._states, self._ends, self.aovs, stride)
                _extend_paths(scene, self.rays.records.constant, paths, len(paths), is_start, *settings, *records)
                paths, is_start = paths.compress(paths >= 0), 0
            yield batch, self._ends


@functools.lru_cache(maxsize=4)
def in_strips(columns: int, rows: int) -> np.ndarray:
    """Return all pixels' numbers in an order that keeps neighbours together, so that their rays share the cache."""
    y, x = np.divmod(np.arange(columns * rows), columns)
    return np.argsort(y // 8 * columns + x, kind="stable").astype(np.int32)


@func
def fresnel(direction: Vec, normal: Vec, ratio: float) -> Any:
    """Return (Fresnel's reflected share, mirrored direction, refracted direction) for unpolarised light.

    The normal faces the ray, and `ratio` is the index of refraction before the surface over that beyond it.
    """
    incident = -direction.dot(normal)
    square = 1.0 - ratio * ratio * (1.0 - incident * incident)
    onward = qd.sqrt(qd.max(square, 0.0))
    share = 1.0
    if square > 0.0:
        across = (ratio * incident - onward) / (ratio * incident + onward)
        along = (incident - ratio * onward) / (incident + ratio * onward)
        share = 0.5 * (across * across + along * along)
    return share, direction + 2.0 * incident * normal, ratio * direction + (ratio * incident - onward) * normal


@func
def _kept_above(direction: Vec, flat: Vec) -> Vec:
    """Bend a direction that a shading normal sent to the wrong side of the polygon."""
    bent, short = direction, 0.02 - direction.dot(flat)
    if short > 0.0:
        bent = unit(direction + flat * short)
    return bent


@simd_kernel
def camera_rays(
    lens: Floats, pixels: Ints, count: int, columns: int, spacing: int, places: Floats, samples: int, rays: Ints
) -> None:
    in_runs_of(512)
    for n in range(count):
        row = pixels[n] // columns
        for sample in range(samples):
            x, y = pixels[n] - row * columns + places[2 * sample], row + places[2 * sample + 1]
            direction = ray_through(lens, x * spacing, y * spacing)
            set_ray(rays, (n * samples + sample) * Ray.SIZE, triple(lens, Lens.BACK), direction, 0)
            # The cells between samples of a volume. So far apart, a voxel's spline sums to within 0.6% at any phase.
            put_number(rays, (n * samples + sample) * Ray.SIZE + Ray.NOTES, 1.25)


@simd_kernel
def _resume(states: Ints, paths: Ints, count: int, rays: Ints) -> None:
    in_runs_of(512)
    for n in range(count):
        at = paths[n] * PathState.SIZE
        prefetch_ints(states, paths[qd.min(n + 12, count - 1)] * PathState.SIZE)
        set_ray(rays, n * Ray.SIZE, vector(states, at + PathState.ORIGIN), vector(states, at + PathState.DIRECTION), 0)
        # The cells between samples of a volume. A faint reflection hides the noise of longer steps.
        weight = max_component(vector(states, at + PathState.WEIGHT))
        put_number(rays, n * Ray.SIZE + Ray.NOTES, 1.25 + 0.75 * eased(1.5 - 5.0 * weight))


@simd_kernel
def _extend_paths(
    scene: SceneView, rays: Ints, paths: Ints, count: int, is_start: int, lens: Floats, crossings: int,
    faintest: float, veiled: int, opacities: Floats, states: Ints, ends: Ints, aovs: Floats, stride: int,
) -> None:  # fmt: skip
    """Take each of `paths` along the ray that was traced for it, and replace it with -1 unless it needs another."""
    in_runs_of(128)
    for turn in range(count):
        index, ray = paths[turn], turn * Ray.SIZE
        soon, later = [rays[qd.min(turn + ahead, count - 1) * Ray.SIZE + Ray.HIT] for ahead in qd.static((5, 16))]
        prefetch_hits(scene.heap, soon, later)
        prefetch_path(states, ends, qd.max(paths[qd.min(turn + 8, count - 1)], 0), is_start)
        path = load_path(rays, ray, index, is_start, lens[Lens.PIXEL], states, ends, aovs, stride)
        hit, distance, u, v = hit_of(rays, ray)
        is_first, done = path.crossed == 0, True
        if veiled:
            veil = numbers(rays, ray + Ray.NOTES, 4)
            added = path.weight * qd.Vector([veil[0], veil[1], veil[2]])
            path.radiance += add_to_aov(aovs, path.aov_row, AovColumn.VOLUMES, added)
            path.weight *= veil[3]
            for n in range(qd.select(is_start != 0 and stride > 0, scene.volumes, 0)):
                aovs[path.aov_row + AovColumn.LAMPS + 3 * scene.lamps + n] = opacities[turn * scene.volumes + n]
        if is_start:
            note_first_hit(path, hit, u, v, -distance * path.direction.dot(triple(lens, Lens.BACK)), ends)
        # Light from the sky and lamps that no ray is traced for.
        untraced = qd.Struct(weight=path.weight, direction=path.direction, blur=path.angle, lamps=path.crossed > 0)
        if hit >= 0:
            surface = _arrive(scene, path, hit, distance, u, v)
            if is_first and stride > 0:
                record_cover(aovs, path.aov_row, path.weight[0], surface.smooth)
            if path.medium >= 0:
                _absorb(path, distance, aovs)
            # Near an outline a shading normal can face away from the ray.
            tilt = surface.smooth.dot(path.direction) + 0.02
            if tilt > 0.0:
                surface.smooth = unit(surface.smooth - path.direction * tilt)
            untraced.weight, untraced.lamps = qd.Vector([0.0, 0.0, 0.0]), False
            if surface.ior == 0.0:
                end_path(path, surface, hit, u, v, ends)
            else:
                if is_start:
                    put_number(states, path.state + PathState.MIRROR_WEIGHT, 0.0)
                if interface_of(scene.heap, hit & ~Leaf.FLAGS) == 0.0:
                    _refract(path, surface, faintest, states, untraced)
                else:  # Two liquids bend light much alike. The crossing is not counted, since an emulsion has many.
                    path.origin = path.origin - surface.margin * surface.flat
                    path.medium, path.crossed = surface.material, qd.max(path.crossed, 1)
                if not surface.leaving:
                    path.absorption, path.glow, path.depth = tint_at(scene, hit, u, v)
                done = path.crossed > crossings
                if done:  # What is still on its way is taken to come from the sky through more of the liquid.
                    untraced.weight += path.weight
                    _add_glow(path, 0.5 * path.glow_left, aovs)
        if max_component(untraced.weight) > 0.0:
            _add_environment(scene, path, untraced, hit, is_first, aovs)
        put_vector(ends, path.own + PathEnd.RADIANCE, path.radiance)
        if done and path.has_mirror:
            switch_to_mirror(path, states, crossings >> 1)  # A reflection is faint, so it gets half of the crossings.
        if done and not path.has_mirror:
            paths[turn] = -1
        else:
            store_path(path, states)


@func
def _arrive(scene: SceneView, path: Static, hit: int, distance: float, u: float, v: float) -> Any:
    """Move a path to its hit. Return the surface there: its material, and `shape_at` on the side that faces the ray."""
    path.origin += distance * path.direction
    path.width += distance * path.angle
    material = material_of(scene.heap, hit)
    ior = scene.materials[material + MaterialColumn.IOR]
    flat, smooth, curvature, margin, bulge = shape_at(scene.heap, hit, u, v, path.origin)
    leaving = flat.dot(path.direction) > 0.0
    if leaving:
        flat, smooth, bulge = -1.0 * flat, -1.0 * smooth, -bulge
        # A ray may enter a tinted body by one liquid's mesh and leave it by another's.
        if ior > 0.0 and (path.medium < 0 or scene.materials[material + MaterialColumn.DRIVEN] == 0.0):
            path.medium = material
            path.absorption, path.glow, path.depth = tint_at(scene, hit, u, v)
    return qd.Struct(
        material=material, ior=ior, flat=flat, smooth=smooth, curvature=curvature, margin=margin, bulge=bulge,
        leaving=leaving,
    )  # fmt: skip


@func
def _absorb(path: Static, distance: float, aovs: Static) -> None:
    """Take a path through a length of its liquid, which glows, and absorbs by the Beer-Lambert law."""
    left = qd.select(max_component(path.glow) > 0.0, qd.exp(-distance / path.depth), 1.0)
    _add_glow(path, path.glow_left * (1.0 - left), aovs)
    path.glow_left *= left
    path.weight *= vexp(-distance * path.absorption)


@func
def _add_glow(path: Static, share: float, aovs: Static) -> None:
    path.radiance += add_to_aov(aovs, path.aov_row, AovColumn.EMISSION, path.weight * path.glow * share)


@func
def _refract(path: Static, surface: Static, faintest: float, states: Static, untraced: Static) -> None:
    """Take a path through a liquid's surface. Its reflection is `untraced`, unless it is the first and a bright one."""
    side, leaving = -1.0, surface.leaving
    if leaving or path.medium != surface.material:  # Where a liquid overlaps itself there is no surface.
        ratio = qd.select(leaving, surface.ior, 1.0 / surface.ior)
        share, mirrored, refracted = fresnel(path.direction, surface.smooth, ratio)
        fan = surface.curvature * path.width / qd.sqrt(qd.max(-surface.smooth.dot(path.direction), 0.1))
        untraced.direction, untraced.blur = _kept_above(mirrored, surface.flat), qd.min(path.angle + 2.0 * fan, 1.0)
        if share >= 1.0:  # Total internal reflection.
            path.direction, path.angle, side = untraced.direction, untraced.blur, 1.0
        else:
            traced, mirror = 0.0, path.state + PathState.MIRROR
            if path.crossed == 0 and not leaving:
                traced = share * eased((share - faintest) / (faintest + 1e-6))
                put_vector(states, mirror, path.origin + surface.margin * surface.flat)
                put_vector(states, mirror + 3, untraced.direction)
                put_vector(states, path.state + PathState.MIRROR_WEIGHT, qd.Vector([traced, path.width, untraced.blur]))
                path.has_mirror = traced > 0.0
            untraced.weight, untraced.lamps = path.weight * (share - traced), not leaving
            path.direction = _kept_above(refracted, -1.0 * surface.flat)
            path.angle = qd.min(path.angle + 0.5 * fan, 1.0)
            path.weight *= 1.0 - share
            path.medium = qd.select(leaving, -1, surface.material)
    path.origin += side * surface.margin * surface.flat
    path.crossed += 1


@func
def _add_environment(
    scene: SceneView, path: Static, untraced: Static, hit: int, is_first: Static, aovs: Static
) -> None:
    is_backdrop = hit < 0 and path.end == path.own
    blur = qd.select(scene.rig[LightTable.HAS_IMAGE] != 0.0 and not is_backdrop, 0.5 * qd.sqrt(untraced.blur), 0.0)
    sky = untraced.weight * sky_radiance(scene.rig, untraced.direction, blur, is_backdrop)
    column = qd.select(is_first and hit < 0, AovColumn.BACKDROP, AovColumn.SKY)
    path.radiance += add_to_aov(aovs, path.aov_row, column, sky)
    for n in range(qd.select(untraced.lamps, scene.lamps, 0)):
        glint = soft_box(scene.rig, LightTable.LAMPS + n * Lamp.SIZE, untraced.direction, untraced.blur)
        path.radiance += add_to_aov(aovs, path.aov_row, AovColumn.LAMPS + 3 * n, untraced.weight * glint)
