"""AOVs for compositing: light by its source, mattes, depth, normals and attributes."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace

import numpy as np

from vitriol.core.compute.kernels import Buffer
from vitriol.core.errors import VitriolError
from vitriol.render.motion.streaks import Streaks
from vitriol.render.rays.aov_columns import AovColumn
from vitriol.render.rays.ends import PathEnd
from vitriol.render.scene import RenderScene, SceneView
from vitriol.render.surfaces.shading_cache import shading_points_of
from vitriol.shading.shading_points import attribute_names


@dataclass(frozen=True)
class Aovs:
    """A frame's AOVs, as (height, width, ...) float32. All but `depth` are premultiplied by coverage.

    Light, `alpha` and `mattes` are blurred by the motion of surfaces, and the others are not.

    beauty: linear radiance without the backdrop. `lights` sum to it, and `mattes` to `alpha`.
    backdrop: the sky where it is seen directly. Added to `beauty`, it gives the preview's radiance.
    depth: metres along the camera's axis to the nearest surface in the pixel, or 0 where there is none.
    normal: in the world, on the side that faces the camera.
    """

    beauty: np.ndarray
    alpha: np.ndarray
    backdrop: np.ndarray
    lights: dict[str, np.ndarray]
    mattes: dict[str, np.ndarray]
    depth: np.ndarray
    normal: np.ndarray
    attributes: dict[str, np.ndarray]


def blurred_aovs(aovs: Aovs, streaks: Streaks, veil: np.ndarray, surfaces: Collection[str]) -> Aovs:
    """Return AOVs with motion blur. `veil` is as in `Fronts`, and mattes that are not of `surfaces` are part of it."""
    glow = veil[..., :3]
    return replace(
        aovs,
        beauty=streaks.blurred(aovs.beauty, glow),
        alpha=np.clip(streaks.blurred(aovs.alpha, 1 - veil[..., 3]), 0, 1),
        backdrop=streaks.blurred(aovs.backdrop),
        lights={name: streaks.blurred(each, glow if name == "volumes" else None) for name, each in aovs.lights.items()},
        mattes={name: streaks.blurred(each, None if name in surfaces else each) for name, each in aovs.mattes.items()},
    )


def check_width(attribute: str, element: str, found: int, wanted: int) -> None:
    if found != wanted:
        raise VitriolError(
            f"The attribute '{attribute}' has {found} numbers a point on '{element}' and "
            f"{wanted} elsewhere, so it cannot be one layer. Use two names."
        )


class AovAccumulator:
    """Sums the samples of one frame into AOVs. `attributes` gives the width of each one that is wanted."""

    def __init__(self, scene: RenderScene, view: SceneView, pixels: int, attributes: Mapping[str, int]) -> None:
        self._scene, self._lamps = scene, view.lamps
        self.stride = AovColumn.LAMPS + 3 * view.lamps + view.volumes
        self._sums, self._samples = np.zeros((pixels, self.stride), np.float32), np.zeros(pixels, np.float32)
        self._depth = np.full(pixels, np.inf, np.float32)
        self._mattes = {name: np.zeros(pixels, np.float32) for name in scene.stored}
        self._attributes = {name: np.zeros((pixels, width), np.float32) for name, width in attributes.items()}

    def add(self, pixels: np.ndarray, samples: int, ends: Buffer, aovs: Buffer) -> None:
        """Take in a batch of pixels, which have `samples` paths each."""
        paths = len(pixels) * samples
        columns = aovs.read()[: paths * self.stride].reshape(paths, self.stride)
        self._sums[pixels] += np.einsum("psc->pc", columns.reshape(len(pixels), samples, -1))
        self._samples[pixels] += samples
        seen = columns[:, AovColumn.COVER] > 0
        records = ends.read().reshape(-1, 2 * PathEnd.SIZE)[:paths]
        nearest = np.where(seen, records[:, PathEnd.FIRST_DEPTH].view(np.float32), np.inf).reshape(-1, samples).min(1)
        self._depth[pixels] = np.minimum(self._depth[pixels], nearest)
        found = np.flatnonzero(seen)
        hits, cover = records[found, PathEnd.FIRST], columns[found, AovColumn.COVER]
        u, v = (records[found, column].view(np.float32) for column in (PathEnd.FIRST_U, PathEnd.FIRST_V))
        for name, stored, rows, points in shading_points_of(self._scene, hits, u, v, np.zeros_like(u), False):
            into = pixels[found[rows] // samples]
            np.add.at(self._mattes[name], into, cover[rows])
            for attribute in self._attributes.keys() & attribute_names(stored.source):
                image, values = self._attributes[attribute], points.attribute(attribute)
                check_width(attribute, name, values.shape[1], image.shape[1])
                for column in range(image.shape[1]):
                    np.add.at(image[:, column], into, (values[:, column] * cover[rows]).astype(np.float32))

    def finish(self, radiance: np.ndarray) -> Aovs:
        """Return the AOVs of a picture that is (height, width, 3)."""

        def mean(sums: np.ndarray) -> np.ndarray:
            return (sums.T / self._samples).T.reshape(*radiance.shape[:2], *sums.shape[1:])

        columns = mean(self._sums)
        starts = {f"{n + 1}": AovColumn.LAMPS + 3 * n for n in range(self._lamps)}
        starts |= {"sky": AovColumn.SKY, "emission": AovColumn.EMISSION, "volumes": AovColumn.VOLUMES}
        mattes = {name: mean(matte) for name, matte in self._mattes.items()}
        opacities = columns[..., AovColumn.LAMPS + 3 * self._lamps :]
        for n, placed in enumerate(self._scene.media.placed):
            mattes[placed.name] = mattes.get(placed.name, 0) + opacities[..., n]
        backdrop = columns[..., AovColumn.BACKDROP :][..., :3]
        return Aovs(
            beauty=np.maximum(radiance - backdrop, 0),
            alpha=np.minimum(columns[..., AovColumn.COVER] + opacities.sum(-1), 1),
            backdrop=backdrop,
            lights={name: columns[..., start : start + 3] for name, start in starts.items()},
            mattes=mattes,
            depth=np.nan_to_num(self._depth, posinf=0).reshape(radiance.shape[:2]) * np.float32(self._scene.metres),
            normal=columns[..., AovColumn.NORMAL :][..., :3],
            attributes={name: mean(image) for name, image in self._attributes.items()},
        )
