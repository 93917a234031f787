"""Wet films, which change the surfaces under them and are not drawn themselves."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from vitriol.core.camera import Camera
from vitriol.core.compute.kernels import Buffer, Floats, Ints, Static, Vec, func, in_runs_of, qd, simd_kernel
from vitriol.core.errors import VitriolError
from vitriol.core.maths import eased, triple
from vitriol.core.mesh import Mesh
from vitriol.numerics.simd.lane_maths import vmax
from vitriol.numerics.simd.vectors import max_component, unit
from vitriol.render.rays.ends import EndKind, PathEnd
from vitriol.render.rays.heap import Corner, Face, Leaf, number, put_number, put_vector, vector
from vitriol.render.rays.queue import Ray, Rays, hit_of, limit_ray, set_ray
from vitriol.render.rays.tracing import trace
from vitriol.render.scene import RenderScene, SceneView
from vitriol.render.surfaces.hits import colour_at, material_of
from vitriol.render.surfaces.materials import MaterialColumn
from vitriol.shading.lights import Sky
from vitriol.shading.materials import BaseMaterial
from vitriol.shading.wet_material import DRY, SOAKED, WetMaterial


class WetFilms:
    """The elements that have a `WetMaterial`, as a scene of their own in which a short ray from a surface finds one."""

    def __init__(self, camera: Camera, materials: Mapping[str, BaseMaterial]) -> None:
        self.materials = {name: each for name, each in materials.items() if isinstance(each, WetMaterial)}
        self._scene = RenderScene(camera, self.materials, (), Sky()) if self.materials else None
        self._view: SceneView | None = None
        self.look_through(camera)

    def look_through(self, camera: Camera) -> None:
        self._camera, self._eye = camera, camera.transform[:3, 2].astype(np.float32)
        if self._scene:
            self._scene.look_through(camera)

    def load(self, frame: Mapping[str, object]) -> None:
        films = {}
        for name in sorted(self.materials.keys() & frame.keys()):
            if not isinstance(mesh := frame[name], Mesh) or (len(mesh.faces) and "wet" not in mesh.attributes):
                raise VitriolError(f"'{name}' has a WetMaterial, which is for a mesh with the attribute \"wet\".")
            if len(mesh.faces):  # The heap has one number for each corner.
                films[name] = replace(mesh, points=self._lifted(mesh), attributes={"cut": mesh.attributes["wet"]})
        self._view = self._scene.load(films) if self._scene and films else None

    def coat(self, rays: Rays, ends: Buffer, paths: int) -> None:
        """Fill in `PathEnd.WET` for the first `paths`, at their own ends and at their reflections'."""
        if self._scene is None or self._view is None:
            return
        boxes, is_near = (
            np.array([each.branch.box for each in self._scene.stored.values()]),
            np.empty(2 * paths, np.int32),
        )
        _find_near(
            ends.constant, self._eye, np.concatenate([boxes[:, 0].min(0), boxes[:, 1].max(0)]), 2 * paths, is_near
        )
        near = np.flatnonzero(is_near != 0).astype(np.int32)
        for first, count in rays.batches(len(near), 1):
            _aim(ends.constant, self._eye, near[first : first + count], count, rays.records)
            trace(self._view, rays, count, 1, through_liquid=False)
            _note(self._view, rays.records.constant, near[first : first + count], count, DRY, SOAKED, ends)

    def _lifted(self, film: Mesh) -> np.ndarray:
        """Return its points beyond the margin at which rays leave a surface, which under a long lens is the wider."""
        away = np.abs(film.world_points - self._camera.target).max(1, keepdims=True)
        return film.points + 1e-5 * (self._camera.distance + away) * film.attributes.get("normal", 0.0)


@func
def under_film(ends: Static, end: int, normal: Vec, surface: Static) -> None:
    """Darken and polish the `surface` at a path's end as far as a film covers it. That fills half of its relief."""
    wet = number(ends, end + PathEnd.WET)
    if wet > 0.0:
        surface.albedo *= 1.0 + wet * (1.0 - surface.metallic) * (vector(ends, end + PathEnd.WET + 2) - 1.0)
        surface.roughness += wet * qd.min(number(ends, end + PathEnd.WET + 1) - surface.roughness, 0.0)
        surface.normal = unit(surface.normal + wet * normal)


@func
def _reach(point: Vec, eye: Static) -> float:
    """Return how far from a surface a film may lie, which is a few pixels."""
    return 0.002 * (point - triple(eye, 0)).norm() + 4e-5


@simd_kernel
def _find_near(ends: Ints, eye: Floats, box: Floats, count: int, is_near: Ints) -> None:
    in_runs_of(4096)
    for n in range(count):
        is_near[n] = 0
        if ends[n * PathEnd.SIZE + PathEnd.KIND] != EndKind.NOTHING:
            point = vector(ends, n * PathEnd.SIZE + PathEnd.POINT)
            is_near[n] = qd.select(
                max_component(vmax(triple(box, 0) - point, point - triple(box, 3))) < _reach(point, eye), 1, 0
            )


@simd_kernel
def _aim(ends: Ints, eye: Floats, records: Ints, count: int, rays: Ints) -> None:
    in_runs_of(1024)
    for n in range(count):
        point = vector(ends, records[n] * PathEnd.SIZE + PathEnd.POINT)
        set_ray(rays, n * Ray.SIZE, point, vector(ends, records[n] * PathEnd.SIZE + PathEnd.NORMAL), 0)
        limit_ray(rays, n * Ray.SIZE, _reach(point, eye))


@simd_kernel
def _note(films: SceneView, rays: Ints, records: Ints, count: int, dry: float, soaked: float, ends: Ints) -> None:
    in_runs_of(1024)
    for n in range(count):
        hit, _distance, u, v = hit_of(rays, n * Ray.SIZE)
        if hit >= 0:
            at, half = records[n] * PathEnd.SIZE + PathEnd.WET, hit & Leaf.SECOND_HALF
            first = films.heap[(hit & ~Leaf.FLAGS) + Face.CORNERS] + Corner.UV + 2
            wet = (1.0 - u - v) * number(films.heap, first) + u * number(films.heap, first + (1 + half) * Corner.SIZE)
            wet += v * number(films.heap, first + (2 + half) * Corner.SIZE)
            put_number(ends, at, eased((wet - dry) / (soaked - dry)))
            put_number(ends, at + 1, films.materials[material_of(films.heap, hit) + MaterialColumn.ROUGHNESS])
            put_vector(ends, at + 2, colour_at(films, hit, MaterialColumn.COLOR))
