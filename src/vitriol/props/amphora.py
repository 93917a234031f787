"""A painted jar."""

import numpy as np

from vitriol.geometry.shapes import Box, lathe
from vitriol.shading.asset import Asset
from vitriol.shading.materials import Material


def amphora() -> list[Asset]:
    """Return a painted jar on a stone plinth, 1.41 m tall, as the assets "jar" and "plinth"."""
    height = np.linspace(0, 1, 81)
    bulge = np.interp(height, [0, 0.05, 0.1, 0.3, 0.55, 0.7, 0.8, 0.92, 1], [22, 15, 14, 30, 40, 35, 15, 14, 23]) / 100
    radius = np.convolve(np.pad(bulge, 5, "reflect", reflect_type="odd"), np.hanning(11) / 5, "valid")
    outside, inside = np.stack([radius, height * 1.25], 1), np.stack([radius - 0.075, height * 1.25], 1)[:8:-1]
    jar = lathe([(0, 0), *outside, *inside, (0, inside[-1, 1])], (0, 0.16, 0), segments=96)

    v, u = np.mgrid[1:0:1024j, 0:1:1024j]
    zigzag = np.abs(u * 24 % 1 - 0.5) * 2
    black = (v < 0.15) | (v > 0.43) | (np.abs(np.abs(v - 0.3) - 0.045) < 0.004)
    black |= (np.abs(v - 0.275 - 0.05 * zigzag) < 0.009) | ((v < 0.2) & (zigzag < (0.2 - v) * 20))
    paint = np.where(black[..., None], (38, 30, 28), (205, 112, 62)).astype(np.uint8)
    return [
        Asset("jar", jar, Material((1, 1, 1), paint, roughness=0.35)),
        Asset("plinth", Box((-0.42, 0, -0.42), (0.42, 0.16, 0.42)).mesh(), Material((0.5, 0.47, 0.41), roughness=0.55)),
    ]
