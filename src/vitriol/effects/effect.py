"""What all effects share."""

import warnings
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from typing import TYPE_CHECKING, Annotated

from vitriol.core.errors import VitriolError, VitriolWarning
from vitriol.core.internal import internal
from vitriol.effects.build import Build, Edit
from vitriol.effects.scenes.parts import ScenePart
from vitriol.effects.scenes.scene import Scene
from vitriol.effects.settings import Settings
from vitriol.effects.sources.origins import JetOrigin
from vitriol.effects.sources.settings import Jet, Pool, Sources
from vitriol.shading.looks.substances import SUBSTANCES, Substance
from vitriol.shot.parameters import Range
from vitriol.sim.region import as_list

if TYPE_CHECKING:
    from vitriol.effects.fire.effect import Fire
    from vitriol.effects.meetings.member import Member


@internal("among", "build", "checked_in", "is_lit_by", "member", "starts", "takes")
@dataclass(frozen=True, eq=False)
class Effect(Settings, ABC):
    """The base of every effect: an artist's settings in SI units, which `Scene.deliver` turns into passes."""

    _: KW_ONLY
    edit: Annotated[
        Mapping[str, Edit], "By a simulation's name, a function that takes its `Setup` and returns another."
    ] = field(default_factory=dict)

    @property
    def starts(self) -> list[float]:
        """When each of its sources begins, in seconds."""
        return []

    def among(self, scene: Scene, effects: Sequence["Effect"]) -> "Effect | None":
        """Return it as it is beside the scene's other effects, or None if one of them does all its work."""
        return self

    def is_lit_by(self, scene: Scene, fire: "Fire") -> bool:
        """Say whether a fire in its scene lights it."""
        return False

    def takes(self, scene: Scene) -> Sequence[ScenePart]:
        """Return the parts that it takes out of the set, so that nothing collides with them."""
        return ()

    @abstractmethod
    def member(self, scene: Scene) -> "Member | None":
        """Return what it brings to a meeting, or None if it meets nothing, as a swarm does."""

    def build(self, scene: Scene, build: Build) -> None:
        """Add the passes, outputs, layout and view of an effect that is no member."""
        raise NotImplementedError

    def checked_in(self, scene: Scene) -> Scene:
        """Check it against a scene, and return that as it sees it."""
        if not isinstance(self.edit, Mapping):
            raise VitriolError('An effect\'s edit names the simulation, as in edit={"spit": my_function}.')
        if scene.frames is not None and (last := max(self.starts, default=0)) >= scene.frames / 24:
            late = f"{type(self).__name__} has a start of {last:g} s, and the shot ends at {scene.frames / 24.0:g} s."
            warnings.warn(f"{late} Give it in seconds from one frame before the first.", VitriolWarning, stacklevel=2)
        return scene


@internal("has_regions", "jets", "pools", "substance")
@dataclass(frozen=True, eq=False)
class Poured(Effect):
    """The base of the effects whose liquid or grains come from `sources`."""

    sources: Annotated[Sources, "A `Jet` or a `Pool`, or a list of them."]
    _: KW_ONLY
    size: Annotated[
        float | None, "Of the action, in metres, which its other defaults follow. By default, that of what it hits.",
        Range(1e-4, 1e5),
    ] = None  # fmt: skip
    density: Annotated[float | None, "In kg/m³, in place of its substance's.", Range(1e-3, 1e6)] = None
    preroll: Annotated[
        float, "The seconds to simulate before time zero, by which its sources start early.", Range(0, 600)
    ] = 0

    def __post_init__(self) -> None:
        super().__post_init__()
        if not as_list(self.sources) or len(self.jets) + len(self.pools) < len(as_list(self.sources)):
            raise VitriolError(f"{type(self).__name__}'s sources must be a Jet or a Pool, or a list of them.")

    def checked_in(self, scene: Scene) -> Scene:
        pools = [
            shape.bounds for pool in self.pools for shape in scene.shapes_in(pool.shape, pool.start - self.preroll)
        ]
        mouths = [JetOrigin.of(jet, scene).bounds(jet.start - self.preroll) for jet in self.jets]
        return super().checked_in(scene.with_open_air([*mouths, *pools]))

    def substance(self, name: str) -> Substance:
        """Return one of `SUBSTANCES`, with its own density if it has one."""
        return replace(SUBSTANCES[name], density=self.density or SUBSTANCES[name].density)

    @property
    def starts(self) -> list[float]:
        return [source.start - self.preroll for source in as_list(self.sources)]

    @property
    def has_regions(self) -> bool:
        """Whether sources that are far apart can be simulated apart. Nothing that it is given may be for just one."""
        return False

    @property
    def jets(self) -> list[Jet]:
        return [source for source in as_list(self.sources) if isinstance(source, Jet)]

    @property
    def pools(self) -> list[Pool]:
        return [source for source in as_list(self.sources) if isinstance(source, Pool)]

    def takes(self, scene: Scene) -> Sequence[ScenePart]:
        return [*super().takes(scene), *(part for pool in self.pools for part in scene.parts_in(pool.shape))]
