"""The lights of a scene's file, in metres with Y up."""

import math
from dataclasses import dataclass

import numpy as np

from vitriol.effects.scenes.loading import SceneLoader
from vitriol.formats.exr import read_panorama
from vitriol.formats.model import Unreadable
from vitriol.formats.opening import reading
from vitriol.formats.scene_file import Emission
from vitriol.shading.lights import Light, Sky

LUMINANCE = np.array([0.2126, 0.7152, 0.0722])


@dataclass(frozen=True, eq=False)
class SceneLight:
    """A light of any shape, with its 4×4 `transform` to the world.

    unit: the metres in which its strength is stated.
    """

    path: str
    emission: Emission
    transform: np.ndarray
    unit: float = 1.0

    def seen_from(self, point: np.ndarray) -> Light | None:
        """Return the distant light that lights a point as this does, if any. A dome has its `sky` instead."""
        emission, position = self.emission, self.transform[:3, 3]
        scales = np.linalg.norm(self.transform[:3, :3], axis=0)
        axes, distance = self.transform[:3, :3] / np.maximum(scales, 1e-300), math.dist(position, point)
        if emission.shape == "distant":
            return _light(axes[:, 2], emission.color, emission.angle, None)
        if emission.shape == "dome" or not distance:
            return None
        along, _, back = (point - position) @ axes / distance
        seen, area = {  # The share of its area that faces the point, and that area over the product of its sizes.
            "point": (1.0, 0.0),
            "sphere": (0.25, math.pi),
            "disk": (max(-back, 0.0), math.pi / 4),
            "rect": (max(-back, 0.0), 1.0),
            "cylinder": (math.sqrt(max(1 - along**2, 0.0)) / math.pi, math.pi),
        }[emission.shape]
        area *= float(np.prod(np.abs(emission.size) * scales[:2]))
        intensity = seen * (self.unit**2 if emission.normalized or not area else area)
        inner, outer = emission.cone
        if outer < 180:
            off_axis = math.degrees(math.acos(np.clip(-back, -1, 1)))
            intensity *= np.clip((outer - off_axis) / (outer - inner + 1e-6), 0, 1)
        disc = seen * area / math.pi  # The squared radius of a disc that looks as large, and keeps near light finite.
        angle = 2 * math.degrees(math.atan(math.sqrt(disc) / distance))
        return _light(position - point, emission.color * intensity / (distance**2 + disc), angle, position)

    def sky(self) -> Sky:
        """Return a dome as a sky."""
        color, image = self.emission.color, self.emission.image
        if image is not None and not np.ptp(pixels := read_panorama(image), axis=(0, 1)).any():
            color, image = color * pixels[0, 0], None  # Blender writes a plain world as an image.
        if image is None:
            return Sky(tuple(color.tolist()), tuple(color.tolist()))
        # Its pole is its own Y. Many files with Z up leave it unturned, and their renderers take Z for the pole.
        _, y, z = self.transform[:3, :3].T
        middle = z if abs(y[1]) >= abs(z[1]) else -y
        if np.ptp(color):
            image, color = pixels * (color / color.max()).astype(np.float32), np.full(3, color.max())
        turn = math.degrees(math.atan2(middle[0], middle[2]))
        return Sky(image=image, intensity=float(color[0]), rotate=turn, show_image=True)


def scene_lights(loader: SceneLoader) -> list[SceneLight]:
    """Return the lights that are on at a take's first frame."""
    file, lights = loader.file, []
    unit = file.space.metres * float(np.cbrt(abs(np.linalg.det(file.authored))))
    first = loader.take.start / loader.rate
    last = max(loader.times[-1], file.frames[1] / loader.rate if file.frames else first)
    with reading(file.path):
        for prim in file.prims.values():
            if prim.emission_at is None or not loader.is_shown(prim):
                continue
            emission, matrices = prim.emission_at(first), loader.transforms(prim)
            if not np.isfinite([*emission.color, *emission.size, *emission.cone, emission.angle]).all():
                raise Unreadable(f"has values that are NaN or infinite on the light {prim.path}", "Remove them.")
            fades = emission.image is None and (prim.emission_at(last).color != emission.color).any()
            if fades or len(matrices) > 1 or not prim.shown(loader.times)[-1]:
                file.model.notes.append(f"the light {prim.path} is animated, and the preview keeps it as it starts.")
            if (emission.color < 0).any():
                file.model.notes.append(f"the light {prim.path} is negative, and is left out of the preview.")
            elif emission.color.any():
                lights.append(SceneLight(prim.path, emission, matrices[0], unit))
    loader.warn()
    return lights


def _light(direction: np.ndarray, irradiance: np.ndarray, angle: float, position: np.ndarray | None) -> Light | None:
    if not (irradiance.any() and direction.any()):
        return None
    strength, unit = float(irradiance @ LUMINANCE), direction / np.linalg.norm(direction)
    place = None if position is None else tuple(position.tolist())
    return Light(tuple(unit.tolist()), tuple((irradiance / strength).tolist()), strength / math.pi, angle, place)
