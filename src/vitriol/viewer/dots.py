"""Particles, made ready for the browser."""

import math
from dataclasses import dataclass

import numpy as np

from vitriol.core.particles import Particles
from vitriol.render.tone_mapping import tone_map
from vitriol.shading.materials import Material
from vitriol.shading.shade import shade
from vitriol.shading.shading_points import ShadingPoints
from vitriol.viewer.colours import GREY, ColourScale, values_of
from vitriol.viewer.space import DISTANCE, ViewSpace

MOST_PARTICLES = 400_000
_SMALLEST = DISTANCE / 1400  # About a pixel, from where the camera starts.


@dataclass(frozen=True, eq=False)
class Dots:
    """Points with uint8 sRGB colours, and their one radius, in the browser's units."""

    points: np.ndarray
    colours: np.ndarray
    radius: float


def dots_of(
    name: str,
    particles: Particles,
    material: Material,
    time: float,
    scale: ColourScale | None,
    space: ViewSpace,
    most: int = MOST_PARTICLES,
) -> Dots:
    """Return particles in the colours of a scale, if one is given, thinned to about `most` or fewer."""
    positions = particles.buffer("position").read()
    kept = np.isfinite(positions).all(1)
    halvings = max(0, math.ceil(math.log2(max(len(particles), 1) / most)))
    if halvings:  # By a hash of the id, so that the same particles show on every frame.
        kept &= particles.buffer("id").read().astype(np.uint32) * np.uint32(0x9E3779B9) < 2 ** (32 - halvings)
    rows = np.flatnonzero(kept)
    if not len(rows):
        return Dots(np.zeros((0, 3), np.float32), np.zeros((0, 3), np.uint8), _SMALLEST)
    if scale is not None:
        values = values_of(particles, scale.attribute)
        colours = np.full((len(rows), 3), GREY, np.uint8) if values is None else scale.colours(values[rows])
    else:
        parts = shade(name, material, ShadingPoints(particles, time, rows[None]), ("color", "emission"))
        colours = tone_map((parts["color"] + parts["emission"])[None])[0]
    size = particles.radius * space.scale * 2 ** (halvings / 3)
    return Dots(space.of(particles.origin + positions[rows]), colours, max(size, _SMALLEST))
