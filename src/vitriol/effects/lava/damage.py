"""What lava does to a set: which parts it melts, how they look, and the fire of those that burn."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from vitriol.core.boxes import bounds_of, grown, longest_side
from vitriol.effects.build import Build
from vitriol.effects.damage import Damage
from vitriol.effects.fire.air import breeze
from vitriol.effects.fire.burning import BurningParts, Burns
from vitriol.effects.scenes.parts import ScenePart
from vitriol.effects.scenes.scene import Scene
from vitriol.effects.scenes.tracing import cast
from vitriol.effects.setup import Setup
from vitriol.geometry.solids.marks import Marks
from vitriol.shading.looks.marks import MaskedMix, Rest
from vitriol.shading.looks.patterns import Glow, Noise
from vitriol.shading.looks.scorch import scorched
from vitriol.shading.looks.substances import Substance
from vitriol.shading.materials import Material
from vitriol.shading.signals import Attribute, Ramp
from vitriol.shot.clips import Clip
from vitriol.sim.replay import Replay
from vitriol.sim.simulation import Operator

_SOFT, _GLOWS = 350.0, 800.0  # The kelvin under which ice and wax melt, and over which a melting face glows.
Melted = Mapping[ScenePart, Substance]
"""Parts, each with its substance as lava meets it: its erodibility is 1 for stone, and only what burns has fuel."""


def meltable(scene: Scene, reach: np.ndarray, size: float, kelvin: float, ground: Sequence[ScenePart] | None) -> Melted:
    """Return the parts within a box that melt under so many kelvin or burn, but for the `ground`."""
    found, spared = {}, []
    for part in scene.near(reach):
        if (substance := part.substance) is None:
            continue
        melts_at, burns = substance.melts_at or np.inf, bool(substance.fuel and substance.spread)
        if not (burns or melts_at < kelvin) or part in (ground or ()):
            continue
        if ground is None and melts_at > _SOFT and _is_ground(scene, part, size, burns):
            spared.append(part.path)
        else:
            rate = float(np.interp(melts_at, (_SOFT, 1100), (3, 1)))
            found[part] = replace(substance, erodibility=rate, fuel=substance.fuel * burns)
    if spared:
        scene.take.say(
            f"The lava takes {spared[0]} for its ground, and does not melt it. Its `ground` can name others."
        )
    return found


def _is_ground(scene: Scene, part: ScenePart, size: float, burns: bool) -> bool:
    """Say whether a part is a floor or a terrain, through which lava would only drain out of the shot."""
    wide, tall, deep = np.ptp(part.bounds, axis=0)
    if tall > 0.6 * min(wide, deep) and min(wide, deep) < size:
        return False
    middle, depth = part.bounds.mean(0)[None], tall + 2 * size
    gap = depth * cast(scene.without([part]), middle, middle - (0, depth, 0))[0][0] - tall / 2
    is_shelf = burns and gap > 0.05 * size
    return bool(np.isinf(gap) or (max(wide, deep) > 0.7 * size and not is_shelf))


def add_damage(
    effect: Burns, scene: Scene, build: Build, melted: Melted, poured: Clip, solids: Sequence[str],
    subject: np.ndarray, cell: float,
) -> None:  # fmt: skip
    """Deliver what is left of the "barrier" in `poured`, and set alight what burns of it within the box `subject`."""
    size, marked = 0.5 * longest_side(subject), None

    def look(part: ScenePart, material: Material) -> Material:
        substance = melted[part]
        if substance.fuel:
            return scorched(material, 0.07 * size, substance, light=1)
        if (substance.melts_at or 0) < _GLOWS:
            return replace(material, cut_color=substance.inside, etched=False)
        cut, burnt = Attribute("cut", missing=0.0), scorched(material, 0.07 * size, substance, light=1)
        heat = cut * (0.62 + 0.6 * Noise(0.07 * size, Rest(), 4, 0.65))
        glow = Glow(Ramp(heat, {0.2: 600.0, 0.55: 950.0, 1.2: 1400.0}), 3.0, 9.0)
        return replace(burnt, emission=MaskedMix(burnt.emission, glow, cut))

    if (burning := [part for part, substance in melted.items() if substance.fuel]) and effect.burns:
        scale = scene.scale(size)
        scorch = effect.scorch(scene, None, 0.15 * scale.speed, 0.15 * size, delay=0.1, depth=0.3 * cell)
        steps: list[Operator] = [Replay(poured, "barrier"), replace(scorch, solid="barrier")]
        marked = build.simulate("smoulder", Setup({"marks": Marks(1.4 * cell)}, steps))
        box = bounds_of([part.swept_bounds for part in burning]).clip(*grown(subject, size / 2))
        air = effect.air(scene, build, scale, box, 2 * cell, breeze(scale, None, 0.3))
        alight = BurningParts(burning, poured, marked, solids, 2 * cell, box.mean(0), 2.0, "barrier")
        effect.burn(scene, build, air, alight, 0.0022, 4.0)
    build.damage.append(Damage(list(melted), poured, "barrier", marked, look))
