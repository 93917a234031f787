"""A scene's own lights as the preview's: seen from the action, and at an exposure that shows it."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from vitriol.core.boxes import longest_side
from vitriol.core.maths import unit
from vitriol.effects.scenes.lights import LUMINANCE
from vitriol.effects.scenes.scene import Scene
from vitriol.effects.scenes.tracing import cast, cast_rays
from vitriol.formats.exr import read_panorama
from vitriol.shading.lights import Light, Sky

_MOST_LIGHTS = 6  # Each costs the preview its own shadow rays.
_USABLE, _AIM = (0.4, 3.0), 1.3  # The sum of what each light, and the sky, would make of a white surface facing it.
_FILL = 0.06  # The least share of that which comes from the sky, in place of light that bounces.
_FIXTURE = 0.8  # What blocks a lamp beyond this share of the way to it is its own bulb or shade.


def own_lighting(scene: Scene, subject: np.ndarray, spots: np.ndarray, sky: Sky) -> tuple[list[Light], Sky] | None:
    """Return the lights and sky of a scene's file, or None if none reaches the box `subject`.

    spots: (n, 3) points of the action. sky: the one to supply if the file has no dome.
    """
    middle, size = subject.mean(0), longest_side(subject)
    spots = np.vstack([spots[:: 1 + len(spots) // 6], [middle[0], subject[1, 1], middle[2]]])
    seen = [light for lamp in scene.lamps if (light := lamp.seen_from(middle)) is not None]
    traced = [_traced(scene, light, spots, size) for light in _merged(seen)]
    domes = sorted((lamp.sky() for lamp in scene.lamps if lamp.emission.shape == "dome"), key=_brightness)
    if len(domes) > 1:
        scene.take.say(f"The scene has {len(domes)} dome lights, and the preview takes the brightest.")
    dome = _brightness(domes[-1]) if domes else 0.0
    direct = sum(light.intensity for light, arrives in traced if arrives)
    if not direct and not (dome and _is_open(scene, spots, size)):
        scene.take.say("None of the scene's lights reaches the action, so others are supplied.")
        return None
    total = direct + dome
    gain = 1.0 if _USABLE[0] <= total <= _USABLE[1] else _AIM / total
    if gain != 1:
        stops = f"{abs(math.log2(gain)):.1f} stops {'up' if gain > 1 else 'down'}"
        scene.take.say(f"The preview exposes the scene's lights {stops}, keeping their ratios.")
    # A light that the set hides from the action did not count, and must not blow out what it does reach.
    lights = [replace(light, intensity=min(gain * light.intensity, _USABLE[1])) for light, _ in traced]
    own, least = _scaled(domes[-1], gain) if dome else sky, _FILL * gain * total
    return lights, _scaled(own, max(least / max(_brightness(own), 1e-30), 1.0))


def _merged(lights: Sequence[Light]) -> list[Light]:
    """Return the brightest lights, each with the power of the lesser ones that lie nearest to it."""
    ranked = sorted(lights, key=lambda light: -light.intensity)
    kept, directions = ranked[:_MOST_LIGHTS], np.array([light.direction for light in ranked[:_MOST_LIGHTS]])
    for light in ranked[_MOST_LIGHTS:]:
        n = int((directions @ light.direction).argmax())
        power = np.multiply(kept[n].color, kept[n].intensity) + np.multiply(light.color, light.intensity)
        intensity = kept[n].intensity + light.intensity
        kept[n] = replace(kept[n], color=tuple((power / intensity).tolist()), intensity=intensity)
    return kept


def _traced(scene: Scene, light: Light, spots: np.ndarray, size: float) -> tuple[Light, bool]:
    """Return a light, moved out of its fixture, and whether it reaches any spot."""
    direction = np.array(light.direction)
    starts = spots + 0.05 * size * direction
    if light.position is None:
        return light, bool(np.isinf(cast_rays(scene, starts, direction)[0]).any())
    depths = np.linalg.norm(light.position - starts, axis=1)
    shares = cast(scene, starts, np.tile(light.position, (len(starts), 1)))[0].clip(0, 1)
    if not (arrives := shares > _FIXTURE).any():
        return light, False
    position = light.position - direction * float(((1.01 - shares) * depths)[arrives].max())
    return replace(light, position=tuple(position.tolist())), True


def _is_open(scene: Scene, spots: np.ndarray, size: float) -> bool:
    """Return whether any of the sky can be seen from the highest spot."""
    ways = np.array([(0, 1, 0), (1, 0.4, 0), (-1, 0.4, 0), (0, 0.4, 1), (0, 0.4, -1)])
    starts = spots[spots[:, 1].argmax()] + 0.05 * size * ways
    return bool(np.isinf(cast_rays(scene, starts, unit(ways))[0]).any())


def _brightness(sky: Sky) -> float:
    """Return the mean luminance of a sky's upper half."""
    if sky.image is None:
        return float(np.add(sky.zenith, sky.horizon) @ LUMINANCE / 2)
    rows = read_panorama(sky.image).mean(1, np.float64) @ LUMINANCE
    latitudes = (0.5 - (np.arange(len(rows)) + 0.5) / len(rows)) * np.pi
    return sky.intensity * float(np.average(rows, weights=np.cos(latitudes) * (latitudes >= 0)))


def _scaled(sky: Sky, gain: float) -> Sky:
    if sky.image is not None:
        return replace(sky, intensity=gain * sky.intensity)
    zenith, horizon = (tuple(np.multiply(each, gain).tolist()) for each in (sky.zenith, sky.horizon))
    return Sky(zenith, horizon)
