"""A layered material for metal that melts, made of signals alone."""

import numpy as np

from vitriol.core.errors import VitriolError, check_positive
from vitriol.core.look import Material
from vitriol.core.signals import Attribute, Mix, Ramp, Signal, Value, check_value
from vitriol.core.tracks import check_number
from vitriol.render.patterns import Glow, Noise


def molten_metal(
    size: float,
    *,
    cold: Value = (0.26, 0.155, 0.07),
    hot: Value = (0.8, 0.33, 0.19),
    patina: Value = (0.06, 0.15, 0.125),
    age: Value = 0.5,
    glow: Value = 1.0,
    light: float = 2.0,
    kelvin: Value = 1650.0,
    mask: Value = 0.0,
    seed: int = 0,
) -> Material:
    """Return aged bronze that turns to copper and then glows, for a mesh with "heat", "curvature" and "rest".

    size: the model's height in metres, which scales the patterns.
    cold, hot: the metal's reflectance before and after it is heated.
    patina: the colour of the crust in its hollows.
    age: from 0, clean, to 1, mostly crusted.
    glow: multiplies the light that it gives off.
    light: as in `Material`.
    kelvin: the temperature of its hottest streaks at a heat of 1.
    mask: more heat, such as a `CylinderMask`. The greater of this and "heat" counts.
    """
    if not isinstance(size, int | float | np.number):
        raise VitriolError(f"molten_metal's size is {size!r}; give the model's height in metres.")
    check_positive("molten_metal's size", size)
    for name, value in {"cold": cold, "hot": hot, "patina": patina, "mask": mask}.items():
        check_value(f"molten_metal's {name}", value)
    for name, value, highest in (("age", age, 1), ("glow", glow, 1e6), ("kelvin", kelvin, 20_000)):
        if not isinstance(value, Signal | str):
            check_number(f"molten_metal's {name}", value, 0, highest)  # type: ignore[arg-type]

    blotches = Noise(0.12 * size, octaves=5, detail=0.75, seed=seed)
    eddies = Noise(0.085 * size, octaves=3, detail=0.4, seed=seed + 1)
    relief = Ramp(Attribute("curvature") * size, {-30: -1.0, -6: -0.4, 5: 0.0, 30: 1.0})
    heat = Attribute("heat") | mask
    # Each change comes along a ragged front, but a heat of 0 or 1 is left as it is.
    front = heat + blotches * Ramp(heat, {0: 0.0, 0.2: 0.14, 0.5: 0.1, 1: 0.0})

    weathered = 0.5 * blotches - relief + age
    crust = Ramp(weathered, {0.55: 0.0, 1.3: 1.0}, "smooth") * Ramp(age, {0: 0.0, 0.2: 1.0})
    crust = crust * Ramp(front, {0.03: 1.0, 0.25: 0.0}, "smooth")
    polish = Ramp(weathered - 0.25 * blotches, {-0.3: 1.0, 0.85: 0.0}, "smooth")
    copper = Ramp(front, {0.1: 0.0, 0.38: 1.0}, "smooth")
    metal = Mix(Mix(0.3, 1.6, polish) * cold & 1.0, hot, copper)

    # Hollows hold their heat and ridges lose it. That, and a glow no brighter than the highlights, keeps the form.
    fire = Ramp(front, {0.4: 0.0, 0.55: 0.45, 1: 1.0})
    streaks = Ramp(eddies - 0.8 * relief, {-0.6: 0.64, 0.1: 0.73, 0.9: 1.0})
    return Material(
        color=Mix(metal, Ramp(eddies, {-0.5: 0.6, 0.5: 1.4}) * patina, crust),
        roughness=Mix(Mix(Mix(0.55, 0.3, polish), 0.24, copper), 0.85, crust),
        metallic=1 - crust,
        emission=Glow(Mix(600.0, streaks * kelvin, fire), Mix(0.0, glow, 0.5), contrast=7.0),
        light=light,
    )
