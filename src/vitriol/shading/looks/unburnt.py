"""How each kind of substance looks before acid or fire has touched it."""

from collections.abc import Callable

from vitriol.shading.looks.marks import Rest
from vitriol.shading.looks.patterns import Noise
from vitriol.shading.materials import Triple
from vitriol.shading.signals import Attribute, Mix, Ramp, Value

Surface = tuple[Value, Value, Value, "Value | None"]  # Colour, roughness, metallic and bump.


def _wood(size: float, seed: int) -> Surface:
    figure = Noise(1.1 * size, Rest((9.0, 1.0, 1.0)), 2, 0.3, seed)
    fibres = Noise(0.13 * size, Rest((22.0, 1.0, 1.0)), 3, 0.8, seed ^ 1)
    # Growth rings are the level sets of a long, smooth noise: each darkens slowly and ends abruptly.
    saw = {ring / 6 + step: shade for ring in range(-4, 4) for step, shade in ((0.0, 0.0), (0.125, 1.0))}
    tone = 0.42 * Ramp(figure + 0.05 * fibres, saw) + 0.5 * fibres + 0.3 * figure
    color = Ramp(tone, {-0.3: (0.22, 0.13, 0.068), 0.2: (0.15, 0.08, 0.038), 0.7: (0.06, 0.03, 0.016)})
    return color, Ramp(tone, {-0.3: 0.55, 0.7: 0.8}), 0.0, fibres * (-0.006 * size)


def _stone(size: float, seed: int) -> Surface:
    stains, relief = Noise(1.3 * size, Rest(), 3, 0.65, seed), Noise(0.4 * size, Rest(), 4, 0.7, seed ^ 1)
    tint = Ramp(stains, {-0.6: (0.17, 0.165, 0.16), 0: (0.23, 0.215, 0.19), 0.6: (0.29, 0.26, 0.22)})
    height = Ramp(relief, {-1: -1.0, -0.35: -0.2, 1: 0.35})
    return tint * Ramp(relief, {-0.7: 0.6, -0.3: 0.92, 0.6: 1.15}), 0.8, 0.0, height * (0.03 * size)


def _steel(size: float, seed: int) -> Surface:
    blotches = Noise(1.4 * size, Rest((1.0, 1.8, 1.0)), 4, 0.7, seed)
    flecks = Noise(0.12 * size, Rest(), 2, 0.7, seed ^ 1)
    worn = Ramp(Attribute("curvature", missing=0.0) * size, {1.0: 0.0, 5.0: 1.0})
    rust = Ramp(blotches + 0.15 * flecks - 0.4 * worn, {-0.1: 0.0, 0.6: 1.0}, "smooth")
    steel = Ramp(0.08 * flecks - 0.35 * blotches + worn, {-0.2: (0.085, 0.085, 0.09), 1: (0.3, 0.31, 0.33)})
    color = Mix(steel, Ramp(flecks, {-0.5: (0.06, 0.032, 0.021), 0.6: (0.125, 0.055, 0.026)}), rust)
    # Mill scale and dust scatter a little, without which steel would show nothing but highlights by firelight.
    return color, Mix(0.42 + 0.06 * flecks, 0.85, rust), Mix(0.7, 0.05, rust), None


def _grained(size: float, seed: int, color: Triple, roughness: float) -> Surface:
    fibres = Noise(0.13 * size, Rest((22.0, 1.0, 1.0)), 3, 0.8, seed ^ 1)
    return (1 + 0.3 * fibres) * color & 1.0, roughness, 0.0, fibres * (-0.004 * size)


def _pitted(size: float, seed: int, color: Triple, roughness: float) -> Surface:
    stains, pores = Noise(1.3 * size, Rest(), 4, 0.7, seed), Noise(0.12 * size, Rest(), 2, 0.7, seed ^ 1)
    pits = Ramp(pores, {-0.7: 1.0, -0.35: 0.0})
    return (1 + 0.25 * stains - 0.3 * pits) * color & 1.0, roughness, 0.0, pits * (-0.005 * size)


def _tarnished(size: float, seed: int, color: Triple, roughness: float) -> Surface:
    worn = Ramp(Attribute("curvature", missing=0.0) * size, {-3.0: -0.5, 0.0: 0.0, 5.0: 0.6})
    film = Ramp(Noise(1.2 * size, Rest(), 4, 0.7, seed) - worn, {-0.3: 0.0, 0.8: 1.0}, "smooth")
    return Mix(1.0, 0.6, film) * color, Mix(roughness, min(roughness + 0.2, 1.0), film), Mix(0.92, 0.75, film), None


def _mottled(size: float, seed: int, color: Triple, roughness: float) -> Surface:
    clouds = Noise(0.9 * size, Rest(), 3, 0.6, seed)
    return (1 + 0.14 * clouds) * color & 1.0, (1 + 0.25 * clouds) * roughness & 1.0, 0.0, clouds * (0.004 * size)


NATURAL: dict[str, Callable[[float, int], Surface]] = {"wood": _wood, "stone": _stone, "metal": _steel}
"""The kinds that have colours of their own."""
TINTED: dict[str, Callable[[float, int, Triple, float], Surface]] = {
    "wood": _grained, "stone": _pitted, "metal": _tarnished, "organic": _mottled, "ice": _mottled, "liquid": _mottled,
}  # fmt: skip
"""Every kind's pattern, in a colour and a roughness that are given."""
