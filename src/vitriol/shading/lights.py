"""Distant lights and the sky, which the preview, USD, Cycles and the viewer all read."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from vitriol.core.errors import VitriolError, check_positive, check_range, check_vector
from vitriol.core.paths import user_path
from vitriol.core.record import record
from vitriol.shading.materials import Triple
from vitriol.shading.panorama import studio_image

_WIDEST_BACKDROP = 4.0


@record("light")
@dataclass(frozen=True)
class Light:
    """A distant (sun) light that lies toward `direction` and is `angle` degrees across.

    A white surface that faces it has a radiance of `color` times `intensity`.

    position: of a lamp that it stands for, in metres. The preview's shadows are cast from there.
    """

    direction: Triple
    color: Triple = (1.0, 1.0, 1.0)
    intensity: float = 1.0
    angle: float = 10.0
    position: Triple | None = None


@record("sky")
@dataclass(frozen=True, eq=False)
class Sky:
    """The dome light: a gradient from the horizon to the zenith, or an HDRI.

    image: an equirectangular file, or (height, width, 3) linear floats or sRGB uint8, whose middle lies toward +Z.
        It lights the shot and shows in reflections, and the blend is then only the backdrop.
    intensity: multiplies the image.
    rotate: turns the image by so many degrees from +Z toward +X.
    show_image: the image is the backdrop too.
    """

    zenith: Triple = (0.25, 0.28, 0.33)
    horizon: Triple = (0.08, 0.085, 0.095)
    image: Path | np.ndarray | None = None
    intensity: float = 1.0
    rotate: float = 0.0
    show_image: bool = False

    def __post_init__(self) -> None:
        check_range("The sky's intensity", self.intensity, 0, 1e12)
        check_range("The sky's rotate", self.rotate, -1e6, 1e6)
        if isinstance(self.image, str | os.PathLike):
            object.__setattr__(self, "image", user_path(self.image))
        elif self.image is None:
            if self.intensity != 1 or self.rotate or self.show_image:
                raise VitriolError("The sky's intensity, rotate and show_image act on its image. Give it one.")
        elif not isinstance(self.image, np.ndarray):
            raise VitriolError(f"The sky's image is a {type(self.image).__name__}; give a file's path or an array.")

    @classmethod
    def studio(
        cls,
        intensity: float = 1.0,
        rotate: float = 0.0,
        warm: Triple = (1.0, 0.9, 0.78),
        cool: Triple = (0.55, 0.75, 1.0),
        zenith: Triple = (0.004, 0.005, 0.007),
        horizon: Triple = (0.012, 0.013, 0.017),
    ) -> "Sky":
        """Return soft boxes round a dark backdrop: `warm` on the left and `cool` on the right, seen from +Z.

        For a camera that stands elsewhere, give its azimuth as `rotate`.
        """
        image = studio_image(check_vector("The studio's warm", warm), check_vector("The studio's cool", cool))
        return cls(zenith, horizon, image, intensity, rotate)


def check_lighting(lights: Sequence[Light], sky: Sky) -> None:
    """Refuse lights or a sky that cannot be drawn."""
    check_vector("The sky's zenith", sky.zenith)
    check_vector("The sky's horizon", sky.horizon)
    for light in lights:
        direction = check_vector("A light's direction", light.direction)
        check_positive("The length of a light's direction", float(np.linalg.norm(direction)))
        check_vector("A light's color", light.color)
        check_vector("A light's position", (0, 0, 0) if light.position is None else light.position)
        check_range("A light's angle", light.angle, 0, 180)
        check_range("A light's intensity", light.intensity, 0, 1e12)


def fade_distance(box: np.ndarray) -> float:
    """Return how far from the camera's target a floor has faded into the sky, or 0 if this is no floor.

    A floor is a level sheet that reaches past the camera. `box` is its bounds about the target, and both it and the
    result are in units of the camera's distance from there.
    """
    reach = float(min(-box[0, ::2].max(), box[1, ::2].min()))
    return min(reach, _WIDEST_BACKDROP) if reach > 1 and box[1, 1] - box[0, 1] < 0.1 * reach else 0.0


def is_furnished(fade: float, boxes: np.ndarray) -> bool:
    """Say whether any of (n, 2, 3) boxes lies wholly where a floor would fade, and so would seem to hang in the air."""
    nearest = np.clip(0, boxes[:, 0, ::2], boxes[:, 1, ::2])
    return bool((np.linalg.norm(nearest, axis=1) > 0.5 * fade).any())
