"""Liquid fuel that burns in flight, in pools or as a fireball (Safvati and Ghoniem 2021)."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, replace
from typing import Annotated, Literal

from vitriol.core.boxes import grown
from vitriol.core.errors import VitriolError
from vitriol.core.tracks import Number, Track
from vitriol.effects.effect import Effect, Poured
from vitriol.effects.fire.effect import Fire
from vitriol.effects.fuel.member import FuelMember
from vitriol.effects.fuel.plan import FuelPlan
from vitriol.effects.scenes.parts import ScenePart
from vitriol.effects.scenes.scene import Scene
from vitriol.effects.settings import COLOR, VECTOR, Drying, Mask, Point
from vitriol.shot.parameters import Range
from vitriol.sim.solids.scorch import Ignition, check_ignitions


@dataclass(frozen=True, eq=False)
class Fuel(Poured):
    """Liquid fuel: a jet that burns in flight, splashes and burns on; a pool that fire runs across; or an explosion.

    It lights itself, unless a `Fire` is within its reach or lava meets its pool. It sets wood alight.
    Its passes are "blaze", or "blast" if it explodes, then "smoulder" and "surface". It delivers "fuel" and "fire".
    "wetting" and "film" make the "wet" on what it does not burn.
    """

    _: KW_ONLY
    lit: Annotated[bool, "False keeps it cold, whatever `Fire` is near, until lava touches it."] = True
    delay: Annotated[float | None, "From a source's start until it lights itself, in seconds.", Range(0, 600)] = None
    ignitions: Annotated[Sequence[Ignition], "Places and times at which it is lit, in place of that."] = ()
    kind: Annotated[Literal["heptane", "gasoline"], "What burns."] = "heptane"
    fierceness: Annotated[Number, "Multiplies how fast it turns to vapour, and so the flames.", Range(0, 20)] = 1.0
    spread: Annotated[Number | None, "How fast fire runs over it, in m/s.", Range(0, 1e4)] = None
    stickiness: Annotated[Number, "How hard it clings; 0 runs off like water.", Range(0, 10)] = 1.0
    soot: Annotated[Number, "Multiplies the smoke.", Range(0, 100)] = 1.0
    cooling: Annotated[float, "Multiplies how fast the fire cools, and a fireball contracts.", Range(0, 100)] = 1.0
    wind: Annotated[Point | Track, "In m/s.", VECTOR] = (0.0, 0.0, 0.0)
    limit: Annotated[Mask | None, "The box that its gas keeps to. By default, what the camera sees."] = None
    color: Annotated[Point, "Of the liquid.", COLOR] = (0.6, 0.35, 0.1)
    glow: Annotated[Point | None, "A colour in which it glows as a volume. It is then delivered as points.", COLOR] = (
        None
    )
    detail: Annotated[Literal[1, 2, 4] | None, "How many times finer flames are than air: 2, or 4 if coarse."] = None
    explode: Annotated[bool, "Fling its pools out and round as a mist, and burn that as a fireball."] = False
    mass: Annotated[
        float | None, "Of an explosion's fuel, in kg. 1 kg makes a fireball about 6 m across.", Range(1e-12, 1e7)
    ] = None
    radial: Annotated[float | None, "An explosion's outward push, in m/s².", Range(0, 1e6)] = None
    vortex: Annotated[float | None, "An explosion's push round its axis, in m/s².", Range(-1e6, 1e6)] = None
    burn_away: Annotated[float, "Multiplies how fast wood is used up; 0 only chars it.", Range(0, 1000)] = 1.0
    drying: Drying = 12.0

    def __post_init__(self) -> None:
        super().__post_init__()
        check_ignitions("Fuel", self.ignitions)
        if self.explode:
            self._refuse_unused("spread stickiness drying", "does nothing in an explosion. Leave it out.")
        else:
            self._refuse_unused("mass radial vortex", "needs explode. Turn it on.")
        if self.glow is not None:
            self._refuse_unused("color drying", "does not show when it has a glow. Give one of them.")
        if self.explode and self.jets:
            raise VitriolError("Only a pool of fuel can explode. Give the jet a Fuel of its own.")
        if self.mass is not None and self.density is not None:
            raise VitriolError("Fuel has both a mass and a density; give one.")
        if not self.lit and (self.ignitions or self.delay is not None):
            raise VitriolError("Fuel is not lit, so its ignitions and delay would do nothing. Leave them out.")

    def takes(self, scene: Scene) -> Sequence[ScenePart]:
        return [*super().takes(scene), *scene.proxies_in(self.limit)]

    def is_lit_by(self, scene: Scene, fire: Fire) -> bool:
        """Say whether a `Fire` is within its reach, and so lights it."""
        if not self.lit:
            return False
        plan, place = FuelPlan.of(self, scene.without(self.takes(scene))), fire.place(scene)
        low, high = grown(plan.action, 0.15 * plan.scale.size)
        return bool(((low <= place) & (place <= high)).all())

    def among(self, scene: Scene, effects: Sequence[Effect]) -> "Fuel":
        fires = [each for each in effects if isinstance(each, Fire) and self.is_lit_by(scene, each)]
        matches = [Ignition(tuple(fire.place(scene).tolist()), fire.start) for fire in fires]
        return replace(self, ignitions=[*self.ignitions, *matches])

    def member(self, scene: Scene) -> FuelMember:
        return FuelMember(self, scene)
