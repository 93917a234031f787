"""The preview renderer."""

from collections.abc import Collection, Mapping, Sequence

import numpy as np

from vitriol.core.camera import Camera
from vitriol.core.errors import check_range, unknown
from vitriol.core.mesh import Mesh
from vitriol.core.particles import Particles
from vitriol.core.volume import Volume
from vitriol.render.aovs import AovAccumulator, Aovs, blurred_aovs
from vitriol.render.bloom import with_bloom
from vitriol.render.lens import Lens
from vitriol.render.light.shadows import Probes, ProbesView
from vitriol.render.motion.shutter import CLOSED, Shutter
from vitriol.render.motion.streaks import Streaks
from vitriol.render.motion.vectors import Fronts
from vitriol.render.quality import QUALITIES
from vitriol.render.rays.paths import PathTracer
from vitriol.render.rays.sampling import sample_pixels
from vitriol.render.scene import RenderScene, SceneView
from vitriol.render.surfaces.shading_cache import ShadingCache
from vitriol.render.surfaces.wet_films import WetFilms
from vitriol.render.tone_mapping import tone_map
from vitriol.render.volumes.firelight import with_firelight
from vitriol.render.volumes.scattering import illuminate
from vitriol.shading.lights import Light, Sky
from vitriol.shading.materials import BaseMaterial

Frame = Mapping[str, Mesh | Particles | Volume]


def picture_of(radiance: np.ndarray) -> np.ndarray:
    """Return radiance as (height, width, 3) uint8 sRGB, with a glow round what is bright, tone mapped."""
    return tone_map(with_bloom(radiance))


class Preview:
    """Pictures of a run's frames, `width` by `height` pixels, at the quality "draft" or "final".

    `materials` is keyed by a frame's names. Without one, "liquid" and particles are water and the rest is grey.
    A mesh that is the same object as in the frame before is taken to be unchanged. While those named in
    `still` are, the camera's rays are traced to them only once.
    A frame's `time`, in seconds, is for the tracks in materials, and its `shutter` gives motion blur.
    """

    def __init__(
        self,
        width: int,
        height: int,
        camera: Camera,
        materials: Mapping[str, BaseMaterial],
        lights: Sequence[Light],
        sky: Sky,
        quality: str = "draft",
        still: Collection[str] = (),
    ) -> None:
        check_range("The preview's width", width, 1, 8192)
        check_range("The preview's height", height, 1, 8192)
        if quality not in QUALITIES:
            raise unknown("quality", quality, QUALITIES)
        self.width, self.height = width, height
        self._quality = QUALITIES[quality]
        self._paths = PathTracer(camera, width, height, self._quality)
        self._scene = RenderScene(camera, materials, lights, sky, still)
        self._films = WetFilms(camera, materials)
        self._probes = Probes(self._paths.grid, self._quality)
        self._fronts = Fronts(width, height)
        self._cache = ShadingCache(width * height, len(self._quality.pattern[0]))

    def look_through(self, camera: Camera) -> None:
        """Draw later frames with another camera, as a new preview would."""
        for part in (self._paths, self._scene, self._films):
            part.look_through(camera)

    def radiance(self, frame: Frame, time: float = 0.0, shutter: Shutter = CLOSED) -> np.ndarray:
        """Return a frame as (height, width, 3) float32 linear radiance, with the top row first."""
        return self._traced(self._prepare(frame, time, False, shutter), shutter)

    def render(self, frame: Frame, time: float = 0.0, shutter: Shutter = CLOSED) -> np.ndarray:
        """Return a frame as `picture_of` does."""
        return picture_of(self.radiance(frame, time, shutter))

    def layers(
        self, frame: Frame, time: float = 0.0, attributes: Mapping[str, int] | None = None, shutter: Shutter = CLOSED
    ) -> Aovs:
        """Return a frame's AOVs. `attributes` gives how many numbers a point has in each one that is wanted."""
        return self._traced_layers(self._prepare(frame, time, True, shutter), attributes or {}, shutter)

    def vectors(self, shutter: Shutter) -> np.ndarray | None:
        """Return the motion vectors of the surfaces that were last drawn, as `Fronts` does."""
        return self._fronts.vectors(self._scene, self._paths.lens, shutter) if shutter.seconds else None

    def _prepare(self, frame: Frame, time: float, with_aovs: bool, shutter: Shutter) -> SceneView:
        self._films.load(frame)
        frame = {name: each for name, each in frame.items() if name not in self._films.materials}
        view = self._scene.load(frame, time, with_aovs, shutter)
        if emitters := self._emitters(view):
            view = with_firelight(view, emitters, self._quality.fire_halvings)
        self._scene.media.blur()
        self._paths.still.begin(self._scene.split)
        self._paths.veils.begin(self._scene.media.placed, with_aovs)
        return view

    def _traced(self, view: SceneView, shutter: Shutter) -> np.ndarray:
        image, streaks = self._sample(view, None), self._streaks(shutter)
        return streaks.blurred(image, self._fronts.veil[..., :3]) if streaks else image

    def _traced_layers(self, view: SceneView, attributes: Mapping[str, int], shutter: Shutter) -> Aovs:
        accumulator = AovAccumulator(self._scene, view, self.width * self.height, attributes)
        aovs, streaks = accumulator.finish(self._sample(view, accumulator)), self._streaks(shutter)
        return blurred_aovs(aovs, streaks, self._fronts.veil, self._scene.stored) if streaks else aovs

    def _streaks(self, shutter: Shutter) -> Streaks | None:
        vectors = self.vectors(shutter)
        return None if vectors is None else Streaks(self._fronts, vectors, float(self._paths.lens.read()[Lens.PIXEL]))

    def _emitters(self, view: SceneView) -> list[np.ndarray]:
        """Light the volumes, and return all that a few lights will stand for, as `fire_table` takes it."""
        media, seen = self._scene.media, (self._paths.lens, self._quality.tolerance)
        return [illuminate(view, self._paths.rays, media, placed, *seen) for placed in media.placed]

    def _light_probes(self, view: SceneView) -> ProbesView:
        return self._probes.measure(view, self._paths)

    def _sample(self, view: SceneView, accumulator: AovAccumulator | None) -> np.ndarray:
        probes = self._light_probes(view)
        size, takers = (self.width, self.height), (accumulator, self._fronts, self._films)
        image = sample_pixels(self._scene, view, probes, self._paths, size, self._quality, self._cache, *takers)
        return image.read().reshape(self.height, self.width, 3)
