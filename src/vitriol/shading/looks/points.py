"""Ready looks for particles that are drawn as points."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from vitriol.core.errors import VitriolError, check_range, check_vector
from vitriol.core.particles import Particles
from vitriol.core.record import record
from vitriol.core.tracks import Track
from vitriol.shading.looks.patterns import Glow, check_pattern
from vitriol.shading.materials import Triple
from vitriol.shading.point_material import PointMaterial
from vitriol.shading.shading_points import ShadingPoints
from vitriol.shading.signals import Attribute, Mix, Ramp, Signal, Value, check_value

_WHITE = 0.7, 0.92, 0.5, 0.9  # The share of white in spray, foam, bubbles and mist.


@record("signal_speckle")
@dataclass(frozen=True, eq=False)
class Speckle(Signal):
    """A random number from 0 to 1 for each particle, which follows its id and so never changes."""

    seed: int = 0

    def __post_init__(self) -> None:
        check_pattern("Speckle", 1.0, self.seed)

    def at(self, sites: ShadingPoints) -> np.ndarray:
        if not isinstance(sites.element, Particles):
            raise VitriolError("Speckle is for particles. On a mesh, use Noise.")
        return sites.derived(("speckle", self.seed), self._of)

    def _of(self, particles: Particles) -> np.ndarray:
        bits = particles.buffer("id").read().astype(np.uint32) + np.uint32((int(self.seed) + 1) * 0x9E3779B9 % 2**32)
        for shift, factor in ((16, 0x85EBCA6B), (13, 0xC2B2AE35)):  # MurmurHash3's finaliser.
            bits = (bits ^ bits >> shift) * np.uint32(factor)
        return ((bits >> 8).astype(np.float32) / 2**24)[:, None]


def water_drops(
    color: Triple = (0.55, 0.82, 0.92), *, depth: float = 0.05, spray: float = 1.0, shutter: float = 1 / 96
) -> PointMaterial:
    """Return the look of pouring and splashing water: clear where drops crowd, and white where they fly apart.

    color: the share of white light left after `depth` metres of it.
    spray: from 0 to 1, how white thin, fast parts go.
    shutter: the seconds of motion that a streak shows.
    """
    return PointMaterial(color, roughness=0.03, wetness=1.0, depth=depth, spray=spray, shutter=shutter)


def foam_and_spray(color: Triple = (0.5, 0.8, 0.89), *, shutter: float = 1 / 96) -> PointMaterial:
    """Return the look of whitewater, by its "kind": white foam, paler spray and mist, and bubbles dimmed by liquid.

    color: the liquid's, which tints them.
    shutter: the seconds of motion that a streak shows.
    """
    tint = check_vector("foam_and_spray's color", color).clip(0, 1)
    whites = np.multiply(_WHITE, 1 - 0.65 * np.ptp(tint) ** 2)  # A strong colour shows even through bubbles' walls.
    kinds = {float(kind): tuple((white + (1 - white) * tint).tolist()) for kind, white in enumerate(whites)}
    by_kind = Ramp(Attribute("kind", missing=1), kinds)
    return PointMaterial(by_kind, roughness=0.4, opacity=0.6, shutter=shutter)


def sand_grains(color: Value = (0.62, 0.43, 0.22), *, variety: float = 1.0, shutter: float = 1 / 200) -> PointMaterial:
    """Return the look of dry sand, whose mean albedo is about `color`.

    variety: from 0 to 1, how much grains differ. At 1 a few are nearly black, and a few pale.
    shutter: the seconds of motion that a streak shows.
    """
    check_value("sand_grains' color", color)
    check_range("sand_grains' variety", variety, 0, 1)
    minerals = {0.0: (0.1, 0.1, 0.12), 0.16: (0.8, 0.74, 0.68), 0.8: (1.2, 1.22, 1.2), 1.0: (1.5, 1.75, 2.3)}
    keys = {share: tuple(1 + variety * (part - 1) for part in tint) for share, tint in minerals.items()}
    return PointMaterial((Ramp(Speckle(), keys) * color) & 1.0, roughness=1.0, shutter=shutter)


def light_motes(
    emission: Value = (0.06, 0.3, 1.0),
    *,
    glow: float = 1.0,
    light: float = 1.0,
    halo: float = 0.4,
    shutter: float = 1 / 48,
) -> PointMaterial:
    """Return the look of specks of light, which add up and hide nothing.

    emission: the radiance of a mote, times `glow`. Motes that would cover a pixel twice give it twice that.
    light: multiplies the light that they cast on the set.
    halo: from 0 to 1, the share of their light that is spread into a glow round them.
    shutter: the seconds of motion that a streak shows.
    """
    check_value("light_motes' emission", emission)
    check_range("light_motes' glow", glow, 0, 1e6)
    source: Any = Attribute(emission) if isinstance(emission, str) else emission
    if isinstance(source, Track):
        source = Mix(source, source, 0.0)  # A track has no arithmetic of its own.
    shine = source * glow if isinstance(source, Signal) else tuple((glow * np.broadcast_to(source, 3)).tolist())
    return PointMaterial(
        (0.0, 0.0, 0.0), roughness=1.0, emission=shine, light=light, opacity=0.0, halo=halo, shutter=shutter
    )


def embers(*, glow: float = 1.0, shutter: float = 1 / 48) -> PointMaterial:
    """Return the look of embers, for particles with a "temperature". Their size is their own radius.

    glow: multiplies their light.
    shutter: the seconds of motion that a streak shows.
    """
    check_range("embers' glow", glow, 0, 1e6)
    shine = Glow("temperature", 10 * glow, 5.0)
    return PointMaterial((0.02, 0.02, 0.02), roughness=1.0, emission=shine, light=0.0, opacity=0.0, shutter=shutter)
