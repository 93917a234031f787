"""The preview of frames that have particles with a `PointMaterial`."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np

from vitriol.core.camera import Camera
from vitriol.core.compute.kernels import Buffer
from vitriol.core.errors import VitriolError
from vitriol.core.particles import Particles
from vitriol.render.aovs import Aovs, check_width
from vitriol.render.lens import Lens
from vitriol.render.light.shadows import ProbesView
from vitriol.render.motion.shutter import CLOSED, Shutter
from vitriol.render.points.cast_light import point_emitters, shadow_probes
from vitriol.render.points.cloud import PointCloud, PointStyle, Streak, joined
from vitriol.render.points.lattice import DensityLattice
from vitriol.render.points.light import SplatColour, shade_points, veil_points
from vitriol.render.points.node_light import LightSource
from vitriol.render.points.splats import SplatPixel, cull_hidden, solid_depths, splat
from vitriol.render.points.submerged import Submerged
from vitriol.render.points.wet import composite
from vitriol.render.preview import Frame, Preview
from vitriol.render.scene import SceneView
from vitriol.shading.lights import Light, Sky
from vitriol.shading.point_material import PointMaterial
from vitriol.shading.shading_points import ShadingPoints


class PointPreview(Preview):
    """A preview that draws points over the traced picture, after giving that their shadows and their light."""

    def __init__(
        self, width: int, height: int, camera: Camera, materials: Mapping[str, Any], lights: Sequence[Light], sky: Sky,
        quality: str = "draft", still: Collection[str] = (),
    ) -> None:  # fmt: skip
        super().__init__(width, height, camera, materials, lights, sky, quality, still)
        self._materials = {name: each for name, each in materials.items() if isinstance(each, PointMaterial)}
        self._lens = self._paths.lens
        self._cloud: PointCloud | None = None
        self._lattice: DensityLattice | None = None
        self._submerged: Submerged | None = None

    @property
    def _core(self) -> float:
        return 0.58 * max(self.width, self.height) * float(self._lens.read()[Lens.PIXEL])

    def radiance(self, frame: Frame, time: float = 0.0, shutter: Shutter = CLOSED) -> np.ndarray:
        view = self._prepare(frame, time, False, shutter)
        behind = self._traced(view, shutter)
        if (cloud := self._cloud) is None:
            return behind
        depths = self._depths(view, cloud)
        film = self._film(cloud, self._splats(view, cloud, LightSource.ALL), depths)
        return composite(view, self._lens, cloud, film, behind, LightSource.ALL)

    def layers(
        self, frame: Frame, time: float = 0.0, attributes: Mapping[str, int] | None = None, shutter: Shutter = CLOSED
    ) -> Aovs:
        view = self._prepare(frame, time, True, shutter)
        under = self._traced_layers(view, attributes or {}, shutter)
        if (cloud := self._cloud) is None:
            return under
        depths, lights = self._depths(view, cloud), {}
        for name, behind in under.lights.items():
            source = int(name) - 1 if name.isdigit() else LightSource[name.upper()]
            film = self._film(cloud, splats := self._splats(view, cloud, source), depths)
            behind = behind + under.backdrop if source == LightSource.SKY else behind
            lights[name] = composite(view, self._lens, cloud, film, behind, source)
        showing = (1 - film[..., SplatPixel.HIDDEN]) * (1 - film[..., SplatPixel.WET])
        backdrop = under.backdrop * showing[..., None]
        lights["sky"] = np.maximum(lights["sky"] - backdrop, 0)
        normals = splats.read().reshape(-1, SplatColour.SIZE)[:, SplatColour.NORMAL :][:, :3]

        def over(values: np.ndarray, image: np.ndarray) -> np.ndarray:
            spread = self._mean(cloud, values, depths) * (1 - showing[..., None])
            return (spread + np.atleast_3d(image) * showing[..., None]).reshape(image.shape)

        mattes = {name: matte * showing for name, matte in under.mattes.items()}
        for n, name in enumerate(cloud.elements):
            mattes[name] = over(cloud.styles.read()[:, None] == n * PointStyle.SIZE, 0 * showing)
        distances = cloud.streaks.read()[Streak.DEPTH :: Streak.SIZE, None] * self._scene.metres
        nearer = (showing < 0.5) | ((showing < 1) & (under.depth == 0))
        return Aovs(
            beauty=np.sum(list(lights.values()), 0),
            alpha=1 - showing * (1 - under.alpha),
            backdrop=backdrop,
            lights=lights,
            mattes=mattes,
            depth=np.where(nearer, self._mean(cloud, distances, depths)[..., 0], under.depth),
            normal=over(normals, under.normal),
            attributes={
                name: over(_column(cloud, name, each.shape[2]), each) for name, each in under.attributes.items()
            },
        )

    def _prepare(self, frame: Frame, time: float, with_aovs: bool, shutter: Shutter) -> SceneView:
        elements, self._submerged = {}, None
        for name in sorted(self._materials.keys() & frame.keys()):
            if not isinstance(particles := frame[name], Particles):
                raise VitriolError(f"'{name}' is a {type(particles).__name__}, and a PointMaterial is for particles.")
            if len(particles):
                elements[name] = particles
        view = self._scene.to_view, self._lens, shutter.drift_in(self._scene.to_view)
        self._cloud = PointCloud(elements, self._materials, *view, time) if elements else None
        if self._cloud is not None and self._cloud.stops_light:
            self._lattice = self._lattice or DensityLattice()
            self._lattice.load(self._cloud, self._core)
        traced = {name: each for name, each in frame.items() if name not in self._materials}
        return super()._prepare(traced, time, with_aovs, shutter)

    def _emitters(self, view: SceneView) -> list[np.ndarray]:
        emitters = super()._emitters(view)
        if self._cloud is not None and self._cloud.casts_light:
            emitters.append(point_emitters(self._cloud, self._core))
        return emitters

    def _light_probes(self, view: SceneView) -> ProbesView:
        probes = super()._light_probes(view)
        if self._cloud is not None and self._cloud.stops_light and self._lattice is not None:
            shadow_probes(view, probes, self._lattice, self._quality.tolerance)
        return probes

    def _splats(self, view: SceneView, cloud: PointCloud, source: int) -> Buffer:
        lattice = self._lattice if cloud.stops_light else None
        splats = shade_points(view, self._paths.rays, cloud, lattice, source)
        if view.liquids >= 0:
            self._submerged = self._submerged or Submerged(view, self._paths.rays, self._lens, cloud, self._fronts)
            self._submerged.cover(splats, source)
        veil_points(view, self._paths, cloud, source, splats)
        return splats

    def _depths(self, view: SceneView, cloud: PointCloud) -> Buffer:
        """Return the `solid_depths`, and spare the points behind them from being lit."""
        depths = solid_depths(view, self._paths.rays, self._lens, cloud, self.width, self.height)
        cull_hidden(cloud, depths, self._lens, self.width, self.height)
        return depths

    def _film(self, cloud: PointCloud, splats: Buffer, depths: Buffer) -> np.ndarray:
        return splat(cloud, splats, depths, self._lens, self.width, self.height)

    def _mean(self, cloud: PointCloud, values: np.ndarray, depths: Buffer) -> np.ndarray:
        """Return the mean, in each pixel, of (points, k) values over the points that cover it."""
        result = np.zeros((self.height, self.width, values.shape[1]), np.float32)
        for first in range(0, values.shape[1] if cloud.stops_light else 0, 3):
            splats, part = np.zeros((cloud.count, SplatColour.SIZE), np.float32), values[:, first : first + 3]
            splats[:, SplatColour.STOP] = cloud.table.read()[cloud.styles.read() + PointStyle.OPACITY]
            splats[:, : part.shape[1]] = part * splats[:, SplatColour.STOP, None]
            film = self._film(cloud, Buffer(splats.ravel()), depths)
            sums = film[..., :3] + film[..., SplatPixel.HALO :]
            result[..., first : first + 3] = sums[..., : part.shape[1]] / (film[..., SplatPixel.HIDDEN, None] + 1e-30)
        return result


def _column(cloud: PointCloud, attribute: str, width: int) -> np.ndarray:
    """Return an attribute of each point, nearest first. It is 0 on elements that lack it."""
    parts = []
    for name, particles in cloud.elements.items():
        has_it = attribute in particles
        parts.append(ShadingPoints(particles).attribute(attribute) if has_it else np.zeros((len(particles), width)))
        check_width(attribute, name, parts[-1].shape[1], width)
    return joined(parts)[cloud.order]
