"""Wet films, which change the surfaces under them and are not drawn themselves."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from vitriol.core.camera import Camera
from vitriol.core.compute.kernels import Buffer, Floats, Ints, Static, Vec, func, in_runs_of, qd, simd_kernel
from vitriol.core.errors import VitriolError
from vitriol.core.maths import eased, triple
from vitriol.core.mesh import Mesh
from vitriol.numerics.simd.vectors import unit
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
        self._camera, self._eye = camera, camera.transform[:3, 2].astype(np.float32)

    def load(self, frame: Mapping[str, object]) -> None:
        films = {}
        for name in sorted(self.materials.keys() & frame.keys()):
            if not isinstance(mesh := frame[name], Mesh) or (len(mesh.faces) and "wet" not in mesh.attributes):
                raise VitriolError(f"'{name}' has a WetMaterial, which is for a mesh with the attribute \"wet\".")
            if len(mesh.faces):  # The heap has one number for each corner.
                films[name] = replace(mesh, points=self._lifted(mesh), attributes={"cut": mesh.attributes["wet"]})
        self._view = self._scene.load(films) if self._scene and films else None

    def coat(self, rays: Rays, ends: Buffer, paths: int) -> None:
        """Fill in `PathEnd.WET` for the first `paths`, at their own ends and then at their reflections'."""
        for which in range(2 if self._view else 0):
            assert self._view is not None
            _aim(ends.constant, self._eye, paths, which, rays.records)
            trace(self._view, rays, paths, 1, through_liquid=False)
            _note(self._view, rays.records.constant, paths, which, DRY, SOAKED, ends)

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


@simd_kernel
def _aim(ends: Ints, eye: Floats, paths: int, which: int, rays: Ints) -> None:
    in_runs_of(1024)
    for n in range(paths):
        end = (2 * n + which) * PathEnd.SIZE
        rays[n * Ray.SIZE + Ray.HIT] = Ray.IDLE
        if ends[end + PathEnd.KIND] != EndKind.NOTHING:
            point = vector(ends, end + PathEnd.POINT)
            set_ray(rays, n * Ray.SIZE, point, vector(ends, end + PathEnd.NORMAL), 0)
            limit_ray(rays, n * Ray.SIZE, 0.002 * (point - triple(eye, 0)).norm() + 4e-5)  # A few pixels.


@simd_kernel
def _note(films: SceneView, rays: Ints, paths: int, which: int, dry: float, soaked: float, ends: Ints) -> None:
    in_runs_of(1024)
    for n in range(paths):
        hit, _distance, u, v = hit_of(rays, n * Ray.SIZE)
        if hit >= 0:
            at, half = (2 * n + which) * PathEnd.SIZE + PathEnd.WET, hit & Leaf.SECOND_HALF
            first = films.heap[(hit & ~Leaf.FLAGS) + Face.CORNERS] + Corner.UV + 2
            wet = (1.0 - u - v) * number(films.heap, first) + u * number(films.heap, first + (1 + half) * Corner.SIZE)
            wet += v * number(films.heap, first + (2 + half) * Corner.SIZE)
            put_number(ends, at, eased((wet - dry) / (soaked - dry)))
            put_number(ends, at + 1, films.materials[material_of(films.heap, hit) + MaterialColumn.ROUGHNESS])
            put_vector(ends, at + 2, colour_at(films, hit, MaterialColumn.COLOR))
