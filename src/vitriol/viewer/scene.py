"""The browser's scene: one node for each element that is switched on, and the lights."""

import itertools
import warnings
import zlib
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import viser

from vitriol.core.errors import VitriolError, VitriolWarning
from vitriol.core.mesh import Mesh
from vitriol.core.particles import Particles
from vitriol.core.volume import Volume
from vitriol.geometry.solids.solid import Solid
from vitriol.shading.lights import Light
from vitriol.shading.materials import BaseMaterial, ElementKind, Material, material_for
from vitriol.viewer.colours import ALL_GREY, ColourScale, attributes_of
from vitriol.viewer.dots import dots_of
from vitriol.viewer.page import wait_for_meshes
from vitriol.viewer.picking import Drawn
from vitriol.viewer.smoke import AMOUNTS, splats_of
from vitriol.viewer.space import ViewSpace
from vitriol.viewer.surfaces import SolidMesher, jpeg_of, surface_of
from vitriol.viewer.watching import ViewerItem

_BACKDROP = np.linspace((44, 48, 56), (20, 21, 25), 256).astype(np.uint8)[:, None].repeat(2, 1)
_FILL = 0.16  # Enough light from all round to see a night shot by, and little enough for flames to stand out.
_KEY = 1.2  # Less than π, since the browser's tone map is brighter than the preview's.


class _SceneNode:
    """One element in the browser. Its path is a number, since viser reads the slashes in a name."""

    def __init__(self, name: str, number: int) -> None:
        self.name = name
        self.paths = itertools.cycle([f"/{number}a", f"/{number}b"])
        self.handle: Any = None
        self.drawn: object = None  # What a still mesh was last drawn with.
        self.shape: Drawn | None = None  # What the browser has, for clicks to meet.
        self.crc: int | None = None
        self.notes: list[str] = []
        self.textures: dict[int, bytes] = {}
        self.mesher = SolidMesher()


class ViewerScene:
    def __init__(self, server: viser.ViserServer) -> None:
        self._server, self._scene = server, server.scene
        self._nodes: dict[str, _SceneNode] = {}
        self._stale: list[Any] = []
        self._loading: list[Any] = []
        self._lights: list[Any] = []
        self.space: ViewSpace | None = None
        self._scene.set_up_direction("+y")
        self._scene.set_background_image(_BACKDROP, "png")
        self._scene.configure_default_lights(False, cast_shadow=False)
        self._scene.configure_environment_map("city", environment_intensity=_FILL)

    def begin(self, lights: Sequence[Light], keep_view: bool) -> None:
        """Forget the last run, and light the next."""
        self._stale += self._lights
        self.show({}, 0.0, None)
        self._nodes, self.space, self._lights = {}, self.space if keep_view else None, []
        for n, light in enumerate(lights):
            peak = max(*light.color, 1e-9)
            red, green, blue = (round(255 * (max(channel, 0) / peak) ** (1 / 2.2)) for channel in light.color)
            power, toward = _KEY * light.intensity * peak, light.direction
            self._lights.append(
                self._scene.add_light_directional(
                    f"/light{n}", color=(red, green, blue), intensity=power, position=toward
                )
            )

    @property
    def shapes(self) -> dict[str, Drawn]:
        """What is drawn now, by name."""
        return {name: node.shape for name, node in self._nodes.items() if node.handle and node.shape}

    def show(self, items: Mapping[str, ViewerItem], time: float, scale: ColourScale | None) -> list[str]:
        """Draw these and nothing else, wait until the browsers have them, and return what the user should know."""
        for name, item in items.items():
            node = self._nodes.setdefault(name, _SceneNode(name, len(self._nodes)))
            own = scale if scale is None or scale.attribute in attributes_of(item.element) else ALL_GREY
            drawn = (own, time if item.material and item.material.is_animated else None) if item.still else None
            if drawn is None or drawn != node.drawn:
                node.drawn, node.notes = drawn, []
                self._draw(node, item, time, own)
        for name in self._nodes.keys() - items.keys():
            self._replace(self._nodes[name], None)
            self._nodes[name].drawn = None
        # A glTF is blank while it loads, so the one before stays until then. Waiting also keeps frames from queueing.
        self._wait()
        with self._server.atomic():
            while self._loading:
                self._loading.pop().visible = True
            while self._stale:
                self._stale.pop().remove()
        self._server.flush()
        return [note for name in items for note in self._nodes[name].notes]

    def _draw(self, node: _SceneNode, item: ViewerItem, time: float, scale: ColourScale | None) -> None:
        element = node.mesher(item.element) if isinstance(item.element, Solid) else item.element
        # Dots are as flat as a mesh's colours, so they take a mesh's default and its stand-in.
        kind: ElementKind = "volume" if isinstance(element, Volume) else "mesh"
        # A pass may hold another kind of element than the delivery does under the same name.
        for given in (item.material if item.material and kind in item.material.shades else None, None):
            material = material_for(node.name, kind, given)
            try:
                with warnings.catch_warnings(action="ignore", category=VitriolWarning):  # The run gave them.
                    if isinstance(element, Volume):
                        self._draw_volume(node, element, material, scale)
                    elif isinstance(element, Particles):
                        self._draw_particles(node, element, material.stand_in(kind), time, scale)
                    else:
                        self._draw_mesh(node, element, material, time, scale)
                return
            except VitriolError as error:
                node.notes.append(f"'{node.name}' is drawn without its material. {error}")
        self._replace(node, None)

    def _draw_mesh(
        self, node: _SceneNode, mesh: Mesh, given: BaseMaterial, time: float, scale: ColourScale | None
    ) -> None:
        assert self.space is not None
        material = given.stand_in("mesh")
        if not len(mesh.faces):
            return self._replace(node, None)
        if material.texture is not None and id(material) not in node.textures:
            try:
                node.textures = {id(material): jpeg_of(material)}
            except VitriolError as error:
                node.notes.append(str(error))
        node.shape = surface = surface_of(
            node.name, mesh, given, time, scale, self.space, node.textures.get(id(material))
        )
        if len(surface.faces) < (whole := len(mesh.faces) * (mesh.faces.shape[1] - 2)):
            node.notes.append(f"'{node.name}' is thinned to {len(surface.faces):,} of its {whole:,} triangles.")
        if not len(surface.faces):
            return self._replace(node, None)
        if (crc := zlib.crc32(data := surface.glb())) != node.crc:
            handle = self._scene.add_glb(next(node.paths), data, visible=False, cast_shadow=False, receive_shadow=False)
            self._replace(node, handle)
            self._loading.append(handle)
            node.crc = crc

    def _draw_particles(
        self, node: _SceneNode, particles: Particles, material: Material, time: float, scale: ColourScale | None
    ) -> None:
        assert self.space is not None
        node.shape = dots = dots_of(node.name, particles, material, time, scale, self.space)
        if len(dots.points) < len(particles):
            node.notes.append(f"'{node.name}' is thinned to {len(dots.points):,} of its {len(particles):,} particles.")
        if not len(dots.points):
            return self._replace(node, None)
        path, shading = self._path(node, viser.PointCloudHandle), "flat" if scale else "gradient"
        node.handle = self._scene.add_point_cloud(
            path, dots.points, dots.colours, point_size=dots.radius, point_shape="circle", precision="float32",
            point_shading=shading,  # type: ignore[arg-type]
        )  # fmt: skip

    def _draw_volume(self, node: _SceneNode, volume: Volume, material: Any, scale: ColourScale | None) -> None:
        assert self.space is not None
        node.shape = splats = splats_of(volume, material, self.space, scale=scale)
        if volume.grids and not volume.grids.keys() & set(AMOUNTS):
            node.notes.append(f"'{node.name}' has no density, flame or fuel to draw.")
        if splats.coarser > 1:
            node.notes.append(f"'{node.name}' is thinned to cells {splats.coarser} times as large.")
        if not len(splats.centres):
            return self._replace(node, None)
        # The browser finds no axes for a splat that is exactly round on the screen, and leaves it out.
        covariances = splats.deviations[:, None, None] ** 2 * np.array([[1, 0.02, 0], [0.02, 1, 0.02], [0, 0.02, 1]])
        path = self._path(node, viser.GaussianSplatHandle)
        node.handle = self._scene.add_gaussian_splats(
            path, splats.centres, covariances, splats.colours, splats.opacities[:, None]
        )

    def _path(self, node: _SceneNode, kind: type) -> str:
        """Return the path at which points or splats take the place of the last ones, which they do at once."""
        if isinstance(node.handle, kind):
            return str(node.handle.name)  # type: ignore[attr-defined]
        self._replace(node, None)
        return next(node.paths)

    def _replace(self, node: _SceneNode, handle: Any) -> None:
        self._stale += [] if node.handle is None else [node.handle]
        node.handle, node.crc = handle, None

    def _wait(self) -> None:
        self._server.flush()
        for client in self._server.get_clients().values():
            wait_for_meshes(client, [handle.name for handle in self._loading])
