"""The operator that keeps a fine simulation to a coarse one."""

import dataclasses
import functools
from typing import Any

import numpy as np

from vitriol.core.boxes import longest_side
from vitriol.core.camera import Camera
from vitriol.core.errors import VitriolError, check_range, unknown
from vitriol.core.internal import internal
from vitriol.core.mesh import Mesh
from vitriol.geometry.shapes import Shape
from vitriol.geometry.solids.erosion import Appetite
from vitriol.geometry.solids.solid import Solid
from vitriol.sim.clock import Clock
from vitriol.sim.gases.gas import Gas
from vitriol.sim.guiding.detail import Distance, complete_gas, complete_liquid, outside_view, trim_gas, trim_liquid
from vitriol.sim.guiding.erosion import forget_dropped, guide_erosion
from vitriol.sim.guiding.gases import guide_gas
from vitriol.sim.guiding.liquids import guide_liquid
from vitriol.sim.guiding.pieces import follow_pieces, is_in_draft
from vitriol.sim.liquids.liquid import Liquid
from vitriol.sim.region import Region
from vitriol.sim.solids.fall import HELD
from vitriol.sim.uses import Use
from vitriol.sim.world import World

_FIRM = 0.5  # From this strength on, what falls is what fell in the draft.
_MOMENT = 1e-9


@internal("before_frame")
@dataclasses.dataclass(frozen=True, init=False, eq=False)
class Guide:
    """Guided up-res: keep a simulation to `draft`, the clip of a coarser one, and add only finer detail. It comes last.

    At the end of each frame, its liquids, gases and erosion are drawn to the draft's at scales above the draft's voxel.
    Its solids break where the draft's did, and their pieces and free bodies take the draft's paths.

    names: the elements to guide. By default, each liquid, gas and solid whose name the draft has too.
    strength: from 1, which keeps all that, to 0 for a free run. Under 0.5, pieces and bodies fall by themselves.
    detail: a shape or a camera. Liquids and gases are simulated only in it or its view, and are the draft's elsewhere.
    """

    draft: Any
    names: tuple[str, ...]
    strength: float
    detail: Shape | Mesh | Camera | None

    def __init__(
        self, draft: Any, *names: str, strength: float = 1.0, detail: Shape | Mesh | Camera | None = None
    ) -> None:
        if "frame_duration" not in dir(draft) or not all(isinstance(name, str) for name in names):
            raise VitriolError("Guide needs the clip of a simulation, as in Guide(pour(cell=0.02)).")
        check_range("Guide's strength", strength, 0, 1)
        if not isinstance(detail, Shape | Mesh | Camera | None):
            raise VitriolError(f"Guide's detail is a {type(detail).__name__}; give a Shape, a Mesh or a Camera.")
        vars(self).update(draft=draft, names=names, strength=strength, detail=detail)

    def uses(self) -> list[Use]:
        return [Use(name) for name in self.names]

    def before_frame(self, world: World, clock: Clock) -> None:
        if not self.strength:
            return
        draft, frame = self._draft_at(world, clock.time), self.draft.frame_duration
        for name in self._guided(world, draft, clock):
            ours, outside = world[name], self._outside(world[name], clock.time, clock.time + frame)
            if isinstance(ours, Solid):
                on_drop = None
                if clock.time > -_MOMENT and _appetites(world, clock, name):
                    world.transient[Guide, name] = (previous := ours.field.copy()), draft[name]
                    on_drop = functools.partial(forget_dropped, previous)
                if self.strength >= _FIRM:
                    world.transient[HELD, name] = functools.partial(is_in_draft, draft=draft[name]), on_drop
            elif outside and clock.time > -_MOMENT:
                (trim_liquid if isinstance(ours, Liquid) else trim_gas)(ours, draft[name], outside, frame)

    def __call__(self, world: World, clock: Clock) -> None:
        end = clock.time + clock.dt
        if not (self.strength and clock.ends_frame) or end < -_MOMENT:
            return
        draft, share, is_firm = self._draft_at(world, end), self.strength**2, self.strength >= _FIRM
        for name in sorted(self._guided(world, draft, clock), key=lambda name: not isinstance(world[name], Solid)):
            ours, theirs, outside = world[name], draft[name], self._outside(world[name], end)
            if isinstance(ours, Solid):
                previous, earlier = world.transient.pop((Guide, name), (ours.original, None))
                guide_erosion(ours, previous, theirs, earlier, _appetites(world, clock, name), share, is_firm, clock)
                if is_firm:
                    follow_pieces(ours, theirs, earlier, end)
            elif isinstance(ours, Liquid):
                guide_liquid(world, ours, theirs, share, self.draft.frame_duration, end)
                if outside:
                    complete_liquid(world, ours, theirs, outside, end)
            else:
                guide_gas(ours, theirs, share, world.colliders(), end)
                if outside:
                    complete_gas(ours, theirs, outside)

    def _draft_at(self, world: World, time: float) -> Any:
        frame = max(round(time / self.draft.frame_duration), 0)
        if (held := world.transient.get(self)) is None or held[0] != frame:
            world.transient[self] = held = frame, self.draft[frame]
        return held[1]

    def _outside(self, element: Any, *times: float) -> Distance | None:
        """Return how far points are from the detail at any of some times, unless an element is simulated whole."""
        detail = self.detail
        if detail is None or (isinstance(element, Liquid) and "rest" in element.particles):  # It carries a mesh.
            return None
        if isinstance(detail, Camera):
            return lambda points: np.min([outside_view(detail, time, points) for time in times], axis=0)
        return self._region.far_distance

    @functools.cached_property
    def _region(self) -> Region:
        assert isinstance(self.detail, Shape | Mesh)
        return Region(self.detail, 0.25 * longest_side(self.detail.bounds))

    def _guided(self, world: World, draft: Any, clock: Clock) -> list[str]:
        for name in self.names:
            if name not in draft:
                raise unknown("element of the draft", name, draft)
        own = [name for name in world if name in draft and name not in world.borrowed]
        names = [name for name in self.names or own if isinstance(world[name], Liquid | Gas | Solid)]
        for name in names:
            ours, theirs = world[name], draft[name]
            if type(ours) is not type(theirs):
                raise VitriolError(
                    f"'{name}' is a {type(ours).__name__}, and the draft's is a {type(theirs).__name__}. Give Guide "
                    "the draft's own clip, and not a selection of it."
                )
        unlike = [name for name in names if isinstance(world[name], Solid) and not _match(world[name], draft[name])]
        for name in (name for name in unlike if _appetites(world, clock, name) or world[name].body_names):
            clock.warn(f"'{name}' has other assets than in the draft, so it is not guided. Give both the same.")
        return [name for name in names if name not in unlike]


def _appetites(world: World, clock: Clock, solid: str) -> list[Appetite]:
    return [step.appetite(world) for step in clock.steps if hasattr(step, "appetite") and step.solid == solid]


def _match(ours: Solid, theirs: Solid) -> bool:
    return list(ours.shapes) == list(theirs.shapes) and ours.homes.tolist() == theirs.homes.tolist()
