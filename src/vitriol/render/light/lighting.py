"""Lights and sky: the default rig, and what kernels see of any rig."""

import math
from collections.abc import Sequence
from enum import IntEnum
from typing import Any

import numpy as np

from vitriol.core.compute.kernels import Static, Vec, func, qd
from vitriol.core.maths import eased, triple
from vitriol.core.tracks import transformed
from vitriol.formats.exr import read_panorama
from vitriol.numerics.simd.vectors import unit
from vitriol.render.light.environment import RoughnessLevel, blurred_levels, image_toward
from vitriol.shading.lights import Light, Sky

DEFAULT_LIGHTS = (
    Light((-0.15, 0.72, 0.68), (1.0, 0.95, 0.88), 1.35, 16.0),
    Light((0.95, 0.38, 0.05), (0.78, 0.87, 1.0), 0.35, 16.0),
    Light((-0.05, 0.62, -0.8), (0.9, 0.95, 1.0), 0.7, 16.0),
)
"""A warm key from the left, a cool fill from the right and a rim from behind, for `Camera.framing`'s default view."""


class LightTable(IntEnum):
    """The layout of the table of lights: the sky, a `Lamp` for each, their places, and the levels of its image."""

    ZENITH = 0
    HORIZON = 3
    TYPICAL = 6  # The radiance of a white surface, averaged over all the ways that it could face.
    HAS_IMAGE = 9
    SHOWS_IMAGE = 10
    TURN = 11  # The image's, in whole turns.
    LEVELS = 12  # The address and the rows of each.
    LAMPS = LEVELS + 2 * RoughnessLevel.COUNT


class Lamp(IntEnum):
    DIRECTION = 0
    SIDE = 3
    UP = 6
    COLOR = 9
    RADIUS = 12  # The sine of half its angle.
    SIZE = 13


def rig_table(lights: Sequence[Light], sky: Sky) -> np.ndarray:
    """Return the table that kernels read, but for what `place_lamps` fills in."""
    zenith, horizon = np.array(sky.zenith, float), np.array(sky.horizon, float)
    header, typical = np.zeros(LightTable.LAMPS), np.zeros(3)
    parts = [header]
    for light in lights:
        direction = np.divide(light.direction, np.linalg.norm(light.direction))
        side = np.cross([0.0, 1.0, 0.0] if abs(direction[1]) < 0.999 else [0.0, 0.0, 1.0], direction)
        side /= np.linalg.norm(side)
        color = np.array(light.color, float) * light.intensity
        typical += color / 4
        radius = np.array([math.sin(math.radians(light.angle / 2))])
        parts += [direction, side, np.cross(direction, side), color, radius]
    parts.append(np.zeros(4 * len(lights)))
    if sky.image is None:
        typical += (zenith + 3 * horizon) / 4
    else:
        levels = blurred_levels(read_panorama(sky.image) * np.float32(sky.intensity), sky.show_image)
        header[LightTable.HAS_IMAGE : LightTable.LEVELS] = 1, sky.show_image, sky.rotate / 360 % 1
        for n, level in enumerate(levels):
            header[LightTable.LEVELS + 2 * n :][:2] = sum(map(len, parts)), len(level)
            parts.append(level.ravel())
        rings = levels[RoughnessLevel.MATTE].mean(1)
        typical += np.average(rings, 0, np.sin((np.arange(len(rings)) + 0.5) * np.pi / len(rings)))
    header[: LightTable.HAS_IMAGE] = *zenith, *horizon, *typical
    return np.concatenate(parts, dtype=np.float32)


def place_lamps(rig: np.ndarray, lights: Sequence[Light], to_view: np.ndarray) -> None:
    """Put the lights' positions in their table. `to_view` is the 4×4 from the world to kernels' units."""
    for n, light in enumerate(lights):
        if light.position is not None:
            at = LightTable.LAMPS + len(lights) * Lamp.SIZE + 4 * n
            rig[at : at + 4] = *transformed(to_view, np.array(light.position)), 1


@func
def _gradient(rig: Static, height: float, blur: float) -> Vec:
    # The second is the first, convolved with a cosine, to within 0.01.
    share = (1.0 - blur) * eased(height) + blur * (0.25 + height * (0.35 + 0.1 * height))
    horizon = triple(rig, LightTable.HORIZON)
    return horizon + share * (triple(rig, LightTable.ZENITH) - horizon)


@func
def sky_radiance(rig: Static, direction: Vec, blur: float, is_backdrop: int) -> Vec:
    """Return the sky as a surface of roughness `blur` mirrors it. At 1 that is what a matte surface gathers."""
    radiance = _gradient(rig, direction[1], blur)
    if rig[qd.select(is_backdrop != 0, LightTable.SHOWS_IMAGE, LightTable.HAS_IMAGE)] != 0.0:
        radiance = image_level(rig, direction, blur * RoughnessLevel.MATTE)
    return radiance


@func
def image_level(rig: Static, direction: Vec, level: float) -> Vec:
    return image_toward(rig, LightTable.LEVELS, rig[LightTable.TURN], direction, level)


@func
def broad_sky(rig: Static, direction: Vec) -> Vec:
    """Return the sky for one of a few rays that stand for all directions, which must not find a small sun."""
    radiance = _gradient(rig, direction[1], 0.0)
    if rig[LightTable.HAS_IMAGE] != 0.0:
        radiance = image_level(rig, direction, RoughnessLevel.BROAD)
    return radiance


@func
def shadow_ray(rig: Static, lamps: int, n: int, origin: Vec, direction: Vec) -> Any:
    """Return the direction and length of a ray to the nth lamp: the one given, or one that ends on its position."""
    lamp, place = LightTable.LAMPS + n * Lamp.SIZE, LightTable.LAMPS + lamps * Lamp.SIZE + 4 * n
    toward, length = direction, 1e9
    if rig[place + 3] != 0.0:
        offset = triple(rig, place) - origin
        aside = direction - triple(rig, lamp + Lamp.DIRECTION)
        toward = unit(unit(offset) + aside)
        length = offset.norm() * (1.0 - 0.5 * rig[lamp + Lamp.RADIUS])  # A wide lamp's edge may lie in a ceiling.
    return toward, length


@func
def lamp_spread(rig: Static, lamp: int) -> float:
    """Return the width over the length of the cone that finds the smoke before a lamp."""
    return qd.min(qd.max(rig[lamp + Lamp.RADIUS], 0.12), 0.6)


@func
def soft_box(rig: Static, lamp: int, direction: Vec, blur: float) -> Vec:
    """Return the radiance of a light as a mirror shows it, spread over `blur` radians.

    The spread keeps the light's power, so a highlight smaller than a pixel dims and widens and does not sparkle.
    """
    radiance = qd.Vector([0.0, 0.0, 0.0])
    if direction.dot(triple(rig, lamp + Lamp.DIRECTION)) > 0.0:
        half = qd.max(0.886 * rig[lamp + Lamp.RADIUS], 1e-3)  # A square with the area of the light's disc.
        soft = qd.min(0.5 * blur, 0.45) + 0.15 * half
        wide, edge = qd.max(half, soft), 0.5 / qd.min(half, soft)
        x = (wide - qd.abs(direction.dot(triple(rig, lamp + Lamp.SIDE)))) * edge + 0.5
        y = (wide - qd.abs(direction.dot(triple(rig, lamp + Lamp.UP)))) * edge + 0.5
        radiance = triple(rig, lamp + Lamp.COLOR) * (eased(x) * eased(y) * math.pi / (4.0 * wide * wide))
    return radiance
