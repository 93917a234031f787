"""Lights and sky: the default rig, and what kernels see of any rig."""

import math
from collections.abc import Sequence
from enum import IntEnum

import numpy as np

from vitriol.core.errors import check_positive, check_range, check_vector
from vitriol.core.kernels import Static, Vec, func, qd
from vitriol.core.look import Light, Sky
from vitriol.render.heap import triple

DEFAULT_LIGHTS = (
    Light((-0.15, 0.72, 0.68), (1.0, 0.95, 0.88), 1.35, 16.0),
    Light((0.95, 0.38, 0.05), (0.78, 0.87, 1.0), 0.35, 16.0),
    Light((-0.05, 0.62, -0.8), (0.9, 0.95, 1.0), 0.7, 16.0),
)
"""A warm key from the left, a cool fill from the right and a rim from behind, for `Camera.framing`'s default view."""


class Rig(IntEnum):
    """The layout of the table of lights: the sky, then a `Lamp` for each."""

    ZENITH = 0
    HORIZON = 3
    LAMPS = 6


class Lamp(IntEnum):
    DIRECTION = 0
    SIDE = 3
    UP = 6
    COLOR = 9
    RADIUS = 12  # The sine of half its angle.
    SIZE = 13


def rig_table(lights: Sequence[Light], sky: Sky) -> np.ndarray:
    """Return the table that kernels read."""
    parts = [check_vector("The sky's zenith", sky.zenith), check_vector("The sky's horizon", sky.horizon)]
    for light in lights:
        direction = check_vector("A light's direction", light.direction)
        check_positive("The length of a light's direction", float(np.linalg.norm(direction)))
        check_range("A light's angle", light.angle, 0, 180)
        check_range("A light's intensity", light.intensity, 0, 1e12)
        direction = direction / np.linalg.norm(direction)
        side = np.cross([0.0, 1.0, 0.0] if abs(direction[1]) < 0.999 else [0.0, 0.0, 1.0], direction)
        side /= np.linalg.norm(side)
        color = check_vector("A light's color", light.color) * light.intensity
        parts += [
            direction,
            side,
            np.cross(direction, side),
            color,
            np.array([math.sin(math.radians(light.angle / 2))]),
        ]
    return np.concatenate(parts).astype(np.float32)


def typical_light(table: np.ndarray) -> np.ndarray:
    """Return the radiance of a white surface under a rig, averaged over all the ways that it could face."""
    lamps = table[Rig.LAMPS :].reshape(-1, Lamp.SIZE)
    zenith, horizon = table[: Rig.LAMPS].reshape(2, 3)
    return lamps[:, Lamp.COLOR : Lamp.COLOR + 3].sum(0) / 4 + (zenith + 3 * horizon) / 4


@func
def smoothstep(x: float) -> float:
    held = qd.min(qd.max(x, 0.0), 1.0)
    return held * held * (3.0 - 2.0 * held)


@func
def sky_radiance(rig: Static, height: float, blur: float) -> Vec:
    """Return the sky toward a direction whose y is `height`. A `blur` of 1 gives what a matte surface gathers."""
    # The second is the first, convolved with a cosine, to within 0.01.
    share = (1.0 - blur) * smoothstep(height) + blur * (0.25 + height * (0.35 + 0.1 * height))
    horizon = triple(rig, Rig.HORIZON)
    return horizon + share * (triple(rig, Rig.ZENITH) - horizon)


@func
def lamp_spread(rig: Static, lamp: int) -> float:
    """Return the width over the length of the cone that finds the smoke before a lamp."""
    return qd.min(qd.max(rig[lamp + Lamp.RADIUS], 0.12), 0.6)


@func
def soft_boxes(rig: Static, lamps: int, direction: Vec, blur: float) -> Vec:
    """Return the radiance of the lights as a mirror shows them, spread over `blur` radians.

    The spread keeps each light's power, so a highlight smaller than a pixel dims and widens and does not sparkle.
    """
    radiance = qd.Vector([0.0, 0.0, 0.0])
    for n in range(lamps):
        lamp = Rig.LAMPS + n * Lamp.SIZE
        if direction.dot(triple(rig, lamp + Lamp.DIRECTION)) > 0.0:
            half = qd.max(0.886 * rig[lamp + Lamp.RADIUS], 1e-3)  # A square with the area of the light's disc.
            soft = qd.min(0.5 * blur, 0.45) + 0.15 * half
            wide, edge = qd.max(half, soft), 0.5 / qd.min(half, soft)
            x = (wide - qd.abs(direction.dot(triple(rig, lamp + Lamp.SIDE)))) * edge + 0.5
            y = (wide - qd.abs(direction.dot(triple(rig, lamp + Lamp.UP)))) * edge + 0.5
            radiance += triple(rig, lamp + Lamp.COLOR) * (smoothstep(x) * smoothstep(y) * math.pi / (4.0 * wide * wide))
    return radiance
