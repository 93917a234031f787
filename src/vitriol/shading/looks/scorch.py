"""What acid and fire do to a surface: a wet stain, scorch marks and glowing burn patterns, over any material."""

import dataclasses
from dataclasses import dataclass
from typing import Any

import numpy as np

from vitriol.core.errors import VitriolError
from vitriol.core.tracks import check_number
from vitriol.shading.looks.cells import Cells
from vitriol.shading.looks.interior import Interior
from vitriol.shading.looks.marks import MaskedMix, Nearby, Rest
from vitriol.shading.looks.patterns import Glow, Noise, check_pattern
from vitriol.shading.looks.substances import Substance, as_substance
from vitriol.shading.materials import Material
from vitriol.shading.overpaint import Overpaint
from vitriol.shading.signals import Attribute, Mix, Ramp, Signal, Value, check_constant, check_value, varies

_COLD = 450.0  # Nothing glows up to so many kelvin.


@dataclass(frozen=True)
class _ScorchMasks:
    """The masks that every substance's burnt look uses."""

    size: float
    seed: int
    blotches: Signal
    flecks: Signal
    scorch: Signal  # From 0, unmarked, through 0.5, browned, to 1, burnt black.
    edge: Signal  # 1 on thin edges, and negative in creases.
    depth: Signal  # In units of `size`.


@dataclass(frozen=True)
class _BurnLook:
    """A substance's own way of burning."""

    singe: Signal  # Multiplies the colour on the way to `burnt`.
    burnt: Value
    roughness: Value
    metallic: Value
    bump: Signal  # In metres.
    ember_mask: Signal  # Near 1 at the places that glow first, and 0 or less at those that never do.
    kelvin: float  # Of the brightest embers.


def scorched(
    material: Material,
    size: float,
    substance: str | Substance = "wood",
    *,
    glow: Value = 1.0,
    light: float = 2.0,
    seed: int = 0,
    tint: Value = (0.36, 0.45, 0.25),
    buried: bool = False,
) -> Material:
    """Return a material with the marks of acid and fire. It is unchanged where a mesh is cold, dry and untouched.

    It reads "wet", "char", "cut", "broken", "temperature", "curvature", "depth" and "rest", and needs none of them.

    size: the width of the largest blotches, in metres. 0.1 suits a model about a metre tall.
    substance: a `Substance`, or its name. If it has layers, a wound shows each at its "depth", and is only stained by
        fire unless that layer burns well.
    glow: multiplies the light that embers give off.
    light: multiplies the material's own `light`.
    tint: multiplies the colour where it is wet. The default is acid's green.
    buried: whether it lay inside another asset, as a bone does. It then comes out as clean as a layer would.
    """
    if not isinstance(material, Material):
        raise VitriolError(f"scorched's material is a {type(material).__name__}; give a Material.")
    substance = as_substance(substance)
    check_pattern("scorched", size, seed)
    check_number("scorched's light", light, 0, 1e6)
    check_value("scorched's glow", glow)
    check_constant("scorched's glow", glow, 1e6)

    wet, char, cut, broken = (Attribute(name, missing=0.0) for name in ("wet", "char", "cut", "broken"))
    heat: Signal = Ramp(Attribute("temperature", missing=0.0), {_COLD: 0.0, 700: 0.42, 950: 0.62, 1400: 1.0, 2500: 1.5})
    marked = char | cut
    reached = marked | Ramp(Nearby(marked, 0.5 * size), {0.01: 0.0, 0.15: 0.28, 0.5: 0.6, 1: 0.7}) | 0.9 * heat
    interior = Interior(substance, size, seed) if substance.under or buried else None
    if interior:
        bare, most = 1.0 if buried else interior.shown, interior.by_layer(_most_scorch)
        heat = heat * Mix(1.0, Ramp(most, {0.2: 0.0, 0.45: 0.8, 1: 1.0}), bare)
        stained = Ramp(char, {0: 0.0, 0.6: 0.25, 1: 1.0}) & most
        reached, marked = Mix(reached | 0.4 * interior.thinned, stained, bare), Mix(marked, stained, bare)
    blotches, flecks = Noise(size, Rest(), 4, 0.7, seed ^ 2), Noise(0.16 * size, Rest(), 2, 0.6, seed ^ 3)
    # The front is ragged, but what is unmarked or burnt through is left as it is.
    scorch = reached + (blotches + 0.35 * flecks) * Ramp(reached, {0: 0.0, 0.3: 0.36, 0.6: 0.36, 1: 0.0})
    edge = Ramp(Attribute("curvature", missing=0.0) * size, {-5: -0.4, 0.3: 0.0, 5: 1.0})
    masks = _ScorchMasks(size, seed, blotches, flecks, scorch, edge, Attribute("depth", missing=0.0) * (1 / size))
    burning = _main_fuel(substance)
    burn = _BURNS[burning.kind](masks, burning)

    # A colour multiplies the texture, so it can lighten a broken face but cannot replace what is painted there.
    inside = substance.fractured(material.color, size, seed)
    clean = inside if material.texture is None else Mix(1.0, 1.3, broken) * material.color
    if material.cut_color is not None and material.texture is None:
        clean = Mix(clean, material.cut_color, cut)
    black = Ramp(scorch, {0.45: 0.0, 0.8: 1.0}, "smooth")
    soaked = wet + (blotches + 0.5 * flecks) * Ramp(wet, {0: 0.0, 0.4: 0.5, 1: 0.3})
    stain = Ramp(soaked, {0: 0.0, 0.9: 1.0}, "smooth") * (~heat | 0.0)
    tinted = stain * Mix(1.0, 0.35, bare) if interior else stain

    # Embers catch abruptly, so that eaten matter is either black or bright, which hides its stretched texture.
    ember_heat = burn.ember_mask + heat - 1.0
    shares = {-0.04: 0.45, 0.07: 0.63, 0.3: 0.79, 0.9: 1.0}
    kelvin = Ramp(ember_heat, {-0.2: 600.0} | {step: share * burn.kelvin for step, share in shares.items()})
    embers = Glow(kelvin, Ramp(heat, {0: 0.0, 0.3: 2.2}) * glow, 7.5)
    glowing: Signal = MaskedMix((0.0, 0.0, 0.0), embers, heat)
    if varies(material.emission) or np.asarray(material.emission).any():  # Or else cold places need no pattern.
        glowing += ~black * material.emission

    touched, bump = reached | wet, 0.0 if material.bump is None else material.bump

    def marred(color: Value, roughness: Value, metallic: Value) -> dict[str, Any]:
        return {
            "color": MaskedMix(
                color, Mix(burn.singe * color & 1.0, burn.burnt, black) * Mix(1.0, tint, tinted), touched
            ),
            "roughness": MaskedMix(roughness, Mix(Mix(roughness, burn.roughness, black), 0.16, 0.9 * stain), touched),
            "metallic": MaskedMix(metallic, Mix(metallic, burn.metallic, black), touched),
        }

    outside = dataclasses.replace(
        material,
        **marred(clean, material.roughness, material.metallic),
        emission=MaskedMix(material.emission, glowing, touched),
        bump=MaskedMix(bump, burn.bump * Ramp(marked, {0.3: 0.0, 0.9: 1.0}) + bump, Ramp(marked, {0.3: 0.0, 1: 1.0})),
        light=light * material.light,
        etched=False,
    )
    if interior is None:
        return outside
    layers = interior.clean
    return interior.over(outside, Overpaint(layers.amount, **marred(layers.color, layers.roughness, layers.metallic)))


def _most_scorch(layer: Substance) -> float:
    """Return how far fire marks a bared layer. Only what carries fire blackens, and flesh does so in patches."""
    if not (layer.fuel and layer.spread):
        return 0.1 * (layer.fuel > 0)
    return 1.0 if layer.kind == "wood" else 0.45


def _main_fuel(substance: Substance) -> Substance:
    """Return the layer whose way of burning stands for all: the thickest that carries fire, or else the first."""
    pairs = zip(substance.layers, np.diff([*substance.depths, np.inf]), strict=True)
    return max(pairs, key=lambda pair: pair[1] if pair[0].fuel and pair[0].spread else 0)[0]


def _charcoal(masks: _ScorchMasks, substance: Substance) -> _BurnLook:
    """Wood browns, and then shrinks into blocks along the grain, with embers in the cracks between them."""
    size = masks.size
    fibres = Noise(0.09 * size, Rest((9.0, 1.0, 1.0)), 2, 0.6, masks.seed ^ 4)
    border = Cells(0.2 * size, Rest((2.0, 1.0, 1.0)), seed=masks.seed) * (1 / (0.2 * size))
    border = border + 0.09 * masks.flecks + 0.06 * fibres
    block = Ramp(border, {-0.03: 0.0, 0.15: 1.0}, "smooth")
    crack = Ramp(border, {-0.02: 1.0, 0.16: 0.0}) * Ramp(masks.scorch, {0.5: 0.0, 0.9: 1.0})
    rim = Ramp(masks.depth, {0: 0.0, 0.03: 0.2, 0.12: 0.16, 0.4: 0.0, 1.5: 0.1})
    ash = Ramp(masks.flecks - masks.blotches, {0.45: 0.0, 1.1: 0.05})
    return _BurnLook(
        singe=Ramp(masks.scorch, {0: (1.0, 1.0, 1.0), 0.25: (0.62, 0.48, 0.36), 0.55: (0.2, 0.13, 0.1)}),
        burnt=(ash + 0.009) * block + 0.003,
        roughness=Mix(1.0, 0.7, block),
        metallic=0.55,  # A dark metal has less sheen than a dark dielectric, as pores do.
        bump=(block + 0.4 * fibres) * (0.011 * size),
        ember_mask=0.5 * crack + 0.55 * masks.blotches - 0.2 * fibres + 0.4 * masks.edge + rim - 0.36,
        kelvin=1700.0,
    )


def _soot(masks: _ScorchMasks, substance: Substance) -> _BurnLook:
    """Stone blackens and is pitted, and the deepest pits hold a dull heat."""
    pores = Noise(0.2 * masks.size, Rest(), 3, 0.6, masks.seed ^ 4)
    pit = Ramp(pores, {-0.1: 0.0, 0.75: 1.0}) * Ramp(masks.scorch, {0.5: 0.0, 0.9: 1.0})
    sunk = Ramp(masks.depth, {0: 0.0, 0.05: 0.12, 1: 0.25})
    return _BurnLook(
        singe=Ramp(masks.scorch, {0: (1.0, 1.0, 1.0), 0.25: (0.62, 0.58, 0.53), 0.55: (0.24, 0.22, 0.2)}),
        burnt=Mix(0.018 + 0.012 * masks.flecks, 0.006, pit),
        roughness=0.9,
        metallic=0.55,
        bump=pores * (-0.035 * masks.size),
        ember_mask=0.7 * pit + 0.45 * masks.blotches + 0.35 * masks.edge + sunk - 0.32,
        kelvin=1550.0,
    )


def _temper(masks: _ScorchMasks, substance: Substance) -> _BurnLook:
    """Steel runs through straw, purple and blue to black scale, and its edges come near to melting."""
    scale = Noise(0.3 * masks.size, Rest(), 2, 0.5, masks.seed ^ 4)
    rim = Ramp(masks.depth, {0: 0.0, 0.02: 0.36, 0.12: 0.3, 0.4: 0.05})
    oxides = {0: (1.0, 1.0, 1.0), 0.14: (1.5, 1.15, 0.6), 0.27: (1.25, 0.65, 0.4), 0.38: (0.75, 0.5, 0.8)}
    return _BurnLook(
        singe=Ramp(masks.scorch, oxides | {0.5: (0.45, 0.7, 1.2), 0.7: (0.45, 0.6, 0.8)}),
        burnt=(1 + 0.6 * masks.flecks) * (0.028, 0.028, 0.033),
        roughness=0.5 + 0.2 * scale,
        metallic=0.8,
        bump=scale * (0.025 * masks.size),
        ember_mask=0.3 * scale + 0.35 * masks.blotches + 0.12 * masks.flecks + 0.75 * masks.edge + rim - 0.04,
        kelvin=2000.0,
    )


def _blister(masks: _ScorchMasks, substance: Substance) -> _BurnLook:
    """Flesh, wax and plastic brown and blister to a glossy tar, and deep wounds show their raw inside."""
    blisters = Noise(0.22 * masks.size, Rest(), 2, 0.45, masks.seed ^ 4)
    raw = Ramp(masks.depth + 0.12 * masks.blotches - 0.1 * blisters, {0.06: 0.0, 0.35: 0.3})
    return _BurnLook(
        singe=Ramp(masks.scorch, {0: (1.0, 1.0, 1.0), 0.25: (0.85, 0.55, 0.4), 0.55: (0.32, 0.14, 0.08)}),
        burnt=Mix(0.012 + 0.006 * masks.flecks, substance.inside, raw),
        roughness=0.35 - 0.2 * blisters,
        metallic=0.0,
        bump=blisters * (0.04 * masks.size),
        ember_mask=0.45 * masks.blotches - 0.4 * blisters + 0.5 * masks.edge - 0.2,
        kelvin=1600.0,
    )


def _frost(masks: _ScorchMasks, substance: Substance) -> _BurnLook:
    """Ice and glass do not blacken: they are etched to a pale, scalloped frost."""
    scallops = Noise(0.35 * masks.size, Rest(), 2, 0.4, masks.seed ^ 4)
    return _BurnLook(
        singe=Ramp(masks.scorch, {0: (1.0, 1.0, 1.0), 0.55: (1.15, 1.15, 1.15)}),
        burnt=(0.92 + 0.08 * masks.flecks) * substance.inside,
        roughness=0.3 + 0.15 * scallops,
        metallic=0.0,
        bump=scallops * (0.03 * masks.size),
        ember_mask=0.2 * masks.blotches + 0.4 * masks.edge - 0.1,
        kelvin=1500.0,
    )


_BURNS = {"wood": _charcoal, "stone": _soot, "metal": _temper, "organic": _blister, "ice": _frost, "liquid": _soot}
