"""One effect in a meeting: what it brings, its share of the live world, and what it makes of that afterwards."""

import functools
import math
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from vitriol.core.boxes import bounds_of, grown, longest_side
from vitriol.core.maths import ROOM_TEMPERATURE
from vitriol.core.tracks import Number, Vector
from vitriol.effects.build import Build
from vitriol.effects.effect import Effect
from vitriol.effects.fire.air import Air, Flames, breeze, gas_limit
from vitriol.effects.fire.burning import BurningParts, scorched_look
from vitriol.effects.meetings.share import Share
from vitriol.effects.scale import Scale
from vitriol.effects.scenes.parts import ScenePart
from vitriol.effects.scenes.scene import Scene
from vitriol.effects.scenes.travel import Travel
from vitriol.effects.sources.pouring import Pouring
from vitriol.effects.sources.puddles import is_held
from vitriol.shading.looks.substances import Substance
from vitriol.shading.materials import LiquidMaterial, Material, VolumeMaterial
from vitriol.shot.clips import Clip

if TYPE_CHECKING:
    from vitriol.effects.meetings.meeting import Meeting

_THAWS_CHARACTER = 0.012  # In place of a `thaw_rate`. A runner must keep its trunk for the length of a shot.


@dataclass(frozen=True)
class ClearSurface:
    """How a member's clear liquid is meshed, and delivered as `label`.

    look: when it is pure. attributes, smoothing: as in `liquid_surface`.
    molten: the look of the particles that carry "metal", which are delivered as that volume and not meshed.
    """

    label: str
    look: LiquidMaterial
    attributes: Sequence[str] = ()
    smoothing: float = 1.0
    molten: VolumeMaterial | None = None
    is_meshed: bool = True


class Member(ABC):
    """An effect laid out in its scene. Making one is cheap: nothing is voxelised or simulated.

    Its attributes say what it brings. The meeting settles what is common, and then calls `share` and `finish`.

    subject: the box round its action. reach: the box that it keeps to when alone. cell: the voxel size that it wants.
    """

    pass_name: str  # Of the live pass, when it is alone.
    set_name = "set"  # Likewise, of the solid that it damages.
    liquid: str | None = None  # The name that it wants for its liquid. `Meeting.names` has the one that it gets.
    substance: Substance | None = None  # Of its liquid, with the density that it is given.
    kelvin = ROOM_TEMPERATURE  # The hottest that its liquid or its flame is.
    volume, jetted = 0.0, 0.0  # Of its liquid, and of what of that comes from jets, in m³.
    most_cells = 60_000  # Of its liquid that a draft can afford. Some cost more than others.
    coarsest = math.inf  # The voxel size beyond which its liquid loses its shape.
    set_share, collider_share = 1.0, 1.0  # The voxel sizes of those solids, as shares of `cell`.
    cfl, preroll = 2.0, 0.0
    surface: ClearSurface | None = None
    whitewater: Number = 0.0  # Multiplies that of its liquid.
    drying = 0.0  # The seconds in which what its liquid wets dries, or 0 if it wets nothing.
    wind: Vector | None = None  # That blows its spray, in m/s.
    travel: Travel | None = None  # Of the characters that carry its action, which its views and gases follow.
    is_watery = False  # Whether its liquid mixes with water.
    is_granular = False  # Whether its liquid is sand, which water wets.
    corrodes = False  # Whether its liquid eats parts, by their erodibility.
    melts = False  # Whether its liquid melts through parts.
    hardens = False  # Whether its liquid freezes on to the still colliders, which are then the solid "ground".
    steam_fading = 2.4  # How fast its steam thins out, in units of its scale's time.
    thaw_rate = 0.09  # Of its size in a beat, for `thawing`.
    has_flame = False  # Whether it burns with no part to feed it, so that its gas must be live.

    def __init__(
        self, effect: Effect, scene: Scene, scale: Scale, subject: np.ndarray, reach: np.ndarray, cell: float
    ) -> None:
        self.effect, self.scene, self.scale = effect, scene, scale
        self.subject, self.reach, self.cell = subject, reach, cell
        self.open_air: Sequence[np.ndarray] = scene.open_air
        self.held_pools: Sequence[np.ndarray] = ()  # The boxes of its pools that have walls or banks all round.

    @property
    def extent(self) -> np.ndarray:
        """The box in which it can meet another effect."""
        return self.reach

    def damages(self, reach: np.ndarray) -> Mapping[ScenePart, Substance | None]:
        """Return the parts that it eats, melts or burns within a box, each with its substance as it meets it."""
        return {}

    def thaws(self, reach: np.ndarray) -> list[ScenePart]:
        """Return the parts within a box that its heat melts to a liquid of their own."""
        near = self.scene.near(grown(self.subject, 0.3 * self.scale.size).clip(*reach))
        return [part for part in near if any(map(self.softens, part.layers))]

    def softens(self, layer: Substance) -> bool:
        """Say whether its heat would thaw a substance."""
        return layer.is_soft and min(layer.melting) < self.thaws_with / 2

    @property
    def thaws_with(self) -> float:
        """The kelvin that it brings to bear on parts."""
        return self.kelvin

    def thawing(self, meeting: "Meeting") -> Number:
        """Return how fast its liquid or flames would melt ice, in m/s, if they stayed 1000 K hotter."""
        has_character = any(part.deforming for part in self.thaws(meeting.reach))
        return (_THAWS_CHARACTER if has_character else self.thaw_rate) * self.scale.size / self.beat

    @property
    def beat(self) -> float:
        """The seconds in which heat does something that can be seen. It is never under one, and grows with size."""
        return math.sqrt(max(self.scale.time, 1.0))

    @property
    def skin(self) -> tuple[float, float]:
        """How deep another liquid chills its own, in metres, and in how many seconds."""
        return 0.05 * self.scale.size, self.beat

    def pieces(self, meeting: "Meeting", build: Build) -> Clip | None:
        """Return a clip of "pieces" and "poses" that stand for the set, if it breaks that beforehand."""
        return None

    @functools.cached_property
    def air(self) -> Air:
        """The air that its steam rises in."""
        limit, core = gas_limit(self.scene, self.subject, self.scale.size, 2 * self.cell, self.travel)
        return Air(self.scale, limit, breeze(self.scale, None, 0.3), self.travel, core)

    @property
    def steam_cell(self) -> float:
        """The voxel size of that air, in metres."""
        return float(np.clip(self.scale.size / 32, 2 * self.cell, 2.5 * self.cell))

    def burning(self, meeting: "Meeting") -> BurningParts | None:
        """Return the fire that it sets on parts."""
        return None

    def flames(self, meeting: "Meeting") -> Flames | None:
        """Return the gas that it would burn in alone. The meeting's one gas is chosen from these."""
        return meeting.burning[self].flames if self in meeting.burning else None

    @abstractmethod
    def share(self, meeting: "Meeting") -> Share:
        """Return its own elements and operators. What it does to others is in `reactions.py`."""

    def own_marks(self, meeting: "Meeting", build: Build) -> Clip | None:
        """Return a pass with "marks" on the set, if it makes those apart from the meeting."""
        return None

    def look(self, meeting: "Meeting", part: ScenePart, material: Material) -> Material:
        """Return the look of a part that it damages."""
        # The set has one wet map, and water must not stain it green.
        wetting = [each for each in meeting.members if each.is_watery]
        by_acid = bool(wetting) and all(each.corrodes for each in wetting)
        return scorched_look(part, material, self.scale.size, by_acid, part in meeting.buried)

    @abstractmethod
    def finish(self, meeting: "Meeting", live: Clip, build: Build) -> None:
        """Add its later passes, outputs, layout and view."""


class PouredMember(Member):
    """A member whose liquid comes from a `pouring`, and whose jets are budgeted for so many `seconds`."""

    def __init__(
        self, effect: Effect, pouring: Pouring, substance: Substance, reach: np.ndarray, cell: float, seconds: float
    ) -> None:
        super().__init__(effect, pouring.scene, pouring.scale, pouring.subject, reach, cell)
        self.pouring, self.preroll, self.travel = pouring, pouring.preroll, pouring.travel
        self.jetted = replace(pouring, pools=[]).volume(seconds)
        self.held_pools = [box for box in pouring.pool_boxes if is_held(self.scene, box)]
        self.liquid, self.substance = substance.name, substance
        self.density, self.volume, self.coarsest = substance.density, pouring.volume(seconds), pouring.coarsest

    @property
    def extent(self) -> np.ndarray:
        """Pools that stand still between walls go nowhere, unless another effect reaches them."""
        pools = self.pouring.pools
        is_still = len(self.held_pools) == len(pools) and not any(any(pool.velocity) for pool, _ in pools)
        if self.pouring.streams or self.has_flame or self.travel or not is_still:
            return self.reach
        return bounds_of([grown(box, 0.4 * longest_side(box)) for box in self.held_pools])  # Its walls are within that.
