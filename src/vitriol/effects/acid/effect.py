"""Acid that clings to a set, eats it, steams and sets it on fire (Aubel and Ong 2020)."""

from dataclasses import KW_ONLY, dataclass
from typing import Annotated

from vitriol.core.errors import VitriolError
from vitriol.core.tracks import Number
from vitriol.effects.acid.collapse import Collapse
from vitriol.effects.acid.member import AcidMember
from vitriol.effects.effect import Poured
from vitriol.effects.fire.burning import Burns
from vitriol.effects.scenes.scene import Scene
from vitriol.effects.settings import COLOR, Drying, Mask, Parts, Point
from vitriol.shot.clips import Clip
from vitriol.shot.parameters import Range


@dataclass(frozen=True, eq=False)
class Acid(Poured, Burns):
    """Acid that clings to what it hits, eats the parts that have a substance, steams, and sets them on fire.

    Its passes are "spit", "smoulder", "fume", "blaze", "sparks", "surface" and "whitewater". It delivers
    "acid", "steam", "fire", "embers" and "whitewater". "wetting" and "film" make the "wet" on what it does not eat.
    """

    _: KW_ONLY
    bite: Annotated[Number | None, "How fast a fresh splash digs into wood, in m/s.", Range(0, 1e5)] = None
    stickiness: Annotated[Number, "How hard it clings; 0 runs off like water.", Range(0, 10)] = 1.0
    lasts: Annotated[float | None, "The seconds on a surface in which it is spent.", Range(1e-3, 1e6)] = None
    release: Annotated[Number, "The share of eaten matter that turns to acid.", Range(0, 1)] = 0.05
    pitting: Annotated[Number, "How unevenly it eats.", Range(0, 1)] = 0.6
    protect: Annotated[Mask, "Regions that are never eaten."] = ()
    within: Annotated[Mask, "A stencil, outside which nothing is eaten."] = ()
    molten: Annotated[Parts, 'Parts that run off as glowing metal, delivered as the volume "metal".'] = ()
    collapse: Annotated[
        bool | Collapse | Clip,
        'Break the set where it is hit, and let it fall. A clip gives "pieces" and "poses" of your own.',
    ] = False
    color: Annotated[Point, "Of the liquid.", COLOR] = (0.42, 0.92, 0.03)
    steam: Annotated[Number, "Multiplies the steam; 0 leaves it out.", Range(0, 100)] = 1.0
    delay: Annotated[float | None, "How long a place is eaten before it burns, in seconds.", Range(0, 600)] = None
    whitewater: Annotated[Number, "Multiplies its fizz, foam and spray; 0 leaves them out.", Range(0, 100)] = 1.0
    drying: Drying = 12.0

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self.burns and (self.ignitions or self.coverage is not None):
            raise VitriolError("fire is 0, so ignitions and coverage would do nothing. Raise it, or leave them out.")

    @property
    def masks(self) -> dict[str, Mask | None]:
        return super().masks | {"protect": self.protect, "within": self.within}

    @property
    def has_regions(self) -> bool:
        is_placed = self.molten or self.ignitions or self.coverage is not None
        return not (is_placed or self.edit or self.collapse or self.debris)

    def member(self, scene: Scene) -> AcidMember:
        return AcidMember(self, scene)
