"""The preview renderer."""

from collections.abc import Mapping, Sequence

import numpy as np

from vitriol.core.errors import check_range, unknown
from vitriol.core.look import Camera, Light, LiquidMaterial, Material, Sky, VolumeMaterial
from vitriol.core.mesh import Mesh
from vitriol.core.particles import Particles
from vitriol.core.volume import Volume
from vitriol.render.bloom import with_bloom
from vitriol.render.film import develop
from vitriol.render.firelight import with_firelight
from vitriol.render.paths import Paths
from vitriol.render.quality import QUALITIES
from vitriol.render.sampling import expose
from vitriol.render.scattering import illuminate
from vitriol.render.scene import Scene
from vitriol.render.shadows import Probes


class Preview:
    """Pictures of a run's frames, `width` by `height` pixels, at the quality "draft" or "final".

    `materials` is keyed by a frame's names. Without one, "liquid" and particles are water and the rest is grey.
    A mesh that is the same object as in the frame before is taken to be unchanged.
    """

    def __init__(
        self,
        width: int,
        height: int,
        camera: Camera,
        materials: Mapping[str, Material | LiquidMaterial | VolumeMaterial],
        lights: Sequence[Light],
        sky: Sky,
        quality: str = "draft",
    ) -> None:
        check_range("The preview's width", width, 1, 8192)
        check_range("The preview's height", height, 1, 8192)
        if quality not in QUALITIES:
            raise unknown("quality", quality, QUALITIES)
        self.width, self.height = width, height
        self._quality = QUALITIES[quality]
        self._paths = Paths(camera, width, height, self._quality)
        self._scene = Scene(camera, materials, lights, sky)
        self._probes = Probes(width, height, self._quality)

    def radiance(self, frame: Mapping[str, Mesh | Particles | Volume]) -> np.ndarray:
        """Return a frame as (height, width, 3) float32 linear radiance, with the top row first."""
        scene = self._scene.load(frame)
        if scene.volumes:
            sparks = [illuminate(scene, self._scene.media, placed) for placed in self._scene.media.placed]
            scene = with_firelight(scene, np.concatenate(sparks), self._quality.fire_halvings)
        probes = self._probes.measure(scene, self._paths)
        image = expose(scene, probes, self._paths, self.width, self.height, self._quality)
        return image.read().reshape(self.height, self.width, 3)

    def render(self, frame: Mapping[str, Mesh | Particles | Volume]) -> np.ndarray:
        """Return a frame as (height, width, 3) uint8 sRGB, with a glow round what is bright, tone mapped."""
        return develop(with_bloom(self.radiance(frame)))
