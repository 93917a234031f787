"""Sand that clumps and streaks as it falls, and heaps where it lands."""

from dataclasses import KW_ONLY, dataclass
from typing import Annotated

from vitriol.core.errors import VitriolError
from vitriol.effects.scenes.scene import Scene
from vitriol.effects.settings import COLOR, Point
from vitriol.effects.spills.sand_member import SandMember
from vitriol.effects.spills.shaped import Shaped
from vitriol.shot.parameters import Range
from vitriol.sim.liquids.liquid import MAX_REPOSE


@dataclass(frozen=True, eq=False)
class Sand(Shaped):
    """Sand that falls in streaks, heaps, buries what it lands on and avalanches. With cohesion it is wet sand, or mud.

    Its passes are "pour" and "grains", and it delivers the points "sand". Water that it meets wets it.
    """

    _: KW_ONLY
    repose: Annotated[float, "The slope of its heaps, in degrees.", Range(0, MAX_REPOSE)] = 33.0
    cohesion: Annotated[
        float, "The shear that it bears with no load, in Pa. At 1,000 a wall of 0.3 m stands.", Range(0, 1e9)
    ] = 0.0
    color: Annotated[Point, "Of the grains.", COLOR] = (0.62, 0.42, 0.2)

    def __post_init__(self) -> None:
        super().__post_init__()
        if not (self.repose or self.cohesion):
            raise VitriolError("Sand with no repose and no cohesion is a liquid. Give it either, or use Water.")

    @property
    def has_regions(self) -> bool:
        return not (self.edit or self.count)

    def member(self, scene: Scene) -> SandMember:
        return SandMember(self, scene)
