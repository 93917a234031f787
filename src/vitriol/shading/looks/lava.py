"""Lava's look: a sculpt of ropes, plates and cracks, and a dark crust that tears open on glowing ones."""

from dataclasses import dataclass

import numpy as np

from vitriol.core.record import record
from vitriol.core.tracks import Track, check_number
from vitriol.shading.looks.crust import Crust, CrustHeight, Wrinkles
from vitriol.shading.looks.marks import MaskedMix
from vitriol.shading.looks.patterns import Glow, check_pattern
from vitriol.shading.looks.pour import pour_light
from vitriol.shading.materials import Material
from vitriol.shading.shading_points import ShadingPoints
from vitriol.shading.signals import Attribute, Mix, Ramp, Signal, Value, check_constant, check_value, evaluate

_CONTRAST = 7.0
_WHITER = 1.15  # Film shows lava yellower than it is. The true hue would light the set pink.
_PHASE = Track({-37_000: -10_000, 37_000: 10_000})  # A turn in 3.7 s, which no usual spacing of keys divides.
_SEEDS = 2**31 - 16  # The crust's patterns take the next few too.


def crust_sculpt(size: float, seed: int = 0, *, skin: float = 1400.0) -> Signal:
    """Return the height in metres of ropes, plates and cracks, for a mesh with "rest", "normal" and "temperature".

    size: the width of a plate in metres. Ropes are about 0.4 as wide, and bow along "velocity", or where
        that is slow the way that "age" rises.
    skin: the kelvin at which lava skins over. Hotter lava is smooth.
    """
    check_pattern("crust_sculpt", size, seed)
    return CrustHeight(float(size), seed % _SEEDS) * ~_fresh("crust_sculpt", skin)


def lava_crust(
    size: float,
    *,
    glow: Value = 1.0,
    light: float = 5.0,
    cracks: Value = 1.0,
    color: Value = (0.06, 0.06, 0.06),
    skin: float = 1400.0,
    seed: int = 0,
) -> Material:
    """Return dark crust that rides the flow and tears open, for a mesh with "rest", "normal" and "temperature".

    size, skin, seed: as in `crust_sculpt`, whose cracks line up with these if they are the same.
    glow: multiplies the light that it gives off.
    light: as in `Material`.
    cracks: multiplies the cracks' width. At 0 there are none, and only a sculpt's deep grooves glow through the crust.
    color: the crust's reflectance.
    """
    check_pattern("lava_crust", size, seed)
    check_value("lava_crust's color", color)
    check_number("lava_crust's light", light, 0, 1e6)
    check_constant("lava_crust's glow", glow, 1e6)
    check_constant("lava_crust's cracks", cracks, 10)

    fresh, warmth = _fresh("lava_crust", skin), Ramp("temperature", {0.72 * skin: 0.0, skin: 1.0})
    crust = Crust(float(size), warmth, fresh, cracks, _PHASE, seed % _SEEDS)
    shining, tone, mottle = (_Component(crust, 0), _Component(crust, 1), _Component(crust, 2))
    share = shining * MaskedMix(1.0, Mix(1.0, pour_light(size, seed % _SEEDS + 12), fresh), fresh)
    # A crack looks into lava that is hotter than the surface, and the dimmer a place is, the cooler and redder.
    inside = _WHITER * (Attribute("temperature") + Mix(0.1 * skin, 0.0, fresh))
    molten = Ramp(shining, {0.0: 0.0, 0.03: 0.5, 0.2: 1.0})
    return Material(
        color=Mix(0.55 + 0.5 * tone + 0.4 * mottle, 0.2, molten) * color & 1.0,
        roughness=Mix(0.62, 0.4, warmth) - 0.1 * tone + 0.1 * molten,
        metallic=0.5,
        emission=Glow(
            inside * _Component(share, 0, 1 / _CONTRAST), Mix(0.0, glow, 1.0) * (4.5 / _WHITER**_CONTRAST), _CONTRAST
        ),
        light=light,
        displacement=Attribute("displacement", missing=(0.0, 0.0, 0.0)),
        bump=Wrinkles(float(size), seed % _SEEDS) * ~fresh,
    )


def _fresh(owner: str, skin: float) -> Signal:
    check_number(f"{owner}'s skin", skin, 600, 20_000)
    return Ramp("temperature", {0.965 * skin: 0.0, 1.033 * skin: 1.0})


@record("signal_part")
@dataclass(frozen=True, eq=False)
class _Component(Signal):
    """One of a signal's three numbers, to a power."""

    whole: Signal
    axis: int
    power: float = 1.0

    def at(self, sites: ShadingPoints) -> np.ndarray:
        values = np.ascontiguousarray(evaluate(self.whole, sites)[:, self.axis, None])
        return values if self.power == 1 else values ** np.float32(self.power)
