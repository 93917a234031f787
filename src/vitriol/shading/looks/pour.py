"""The look of lava that has no crust yet: streaks of cooler skin, drawn out along the pour, and a darker limb."""

from dataclasses import dataclass

import numpy as np

from vitriol.core.maths import unit
from vitriol.core.record import record
from vitriol.shading.looks.patterns import Noise
from vitriol.shading.shading_points import ShadingPoints
from vitriol.shading.signals import Attribute, Mix, Ramp, Signal, evaluate

_MEAN_FACING = 2 / 3  # Over a ball's disc, and over the light that leaves a surface.


@record("signal_facing")
@dataclass(frozen=True, eq=False)
class Facing(Signal):
    """The cosine between "normal" and the way to the camera. Where there is no camera, it is its mean."""

    def at(self, sites: ShadingPoints) -> np.ndarray:
        if sites.eye is None:
            return np.full((1, 1), _MEAN_FACING, np.float32)
        normals = evaluate("normal", sites) @ np.linalg.pinv(getattr(sites.element, "transform", np.eye(4))[:3, :3])
        cosines = np.einsum("ni,ni->n", unit(normals), unit(sites.eye - sites.attribute("world")))
        return np.abs(cosines, dtype=np.float32)[:, None]


def pour_light(size: float, seed: int) -> Signal:
    """Return the factor on the light of bare lava whose plates will be `size` metres wide.

    A jet is gone between two keys, so its pattern is fixed to when each part was poured and to which side it is on.
    """
    fall = 0.2 * (size / 0.15) ** 0.3  # The seconds in which a jet goes about four plates.
    moment = Attribute("poured", missing=0.0) * (0.0, size / fall, 0.0)
    upward = Attribute("normal", axis=1)
    side = (Attribute("normal") * (1.0, 0.0, 1.0) + upward * (0.8, 0.0, 0.0)) * size
    # Blotches as wide as the jet would make all that it lights flicker.
    heat = Noise(0.45 * size, side + moment, 2, seed=seed)
    streaks = Noise(0.24 * size, side + 0.3 * moment + heat * (0.05 * size), 3, 0.7, seed + 1)
    age = Attribute("age", missing=1.5 * fall)
    cooled = Ramp(age, {0.0: 0.12, 1.5 * fall: -0.05})
    skin: Signal = Ramp(0.8 * streaks + 0.45 * heat + cooled, {-0.45: 0.015, -0.2: 0.13, 0.05: 0.6, 0.3: 1.3, 0.6: 2.2})
    skin = Mix(skin, 0.7, Ramp(age, {3 * fall: 0.0, 5 * fall: 1.0}))  # Once it has landed, its normals no longer hold.
    skin = Mix(skin, 1.0, Ramp(upward, {0.67: 0.0, 0.97: 1.0}, "smooth"))  # A pool has no sides, and keys serve it.
    # A slanting view passes through more of the cool skin, which also gives off less that way.
    return skin * Ramp(Facing(), {0.1: 0.12, 0.4: 0.45, _MEAN_FACING: 1.0, 1.0: 1.35})
