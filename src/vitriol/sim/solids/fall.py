"""Rigid bodies (RBD): those of a solid that start free, and the parts that erosion brings down."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from vitriol.core.causal import causal
from vitriol.core.errors import VitriolError, check_range
from vitriol.core.mesh import Mesh
from vitriol.core.tracks import Vector, check_vectors, vector_at
from vitriol.geometry.shapes import Shape
from vitriol.geometry.solids.mass import weigh
from vitriol.sim.clock import Clock
from vitriol.sim.region import are_shapes
from vitriol.sim.solids.bodies import FreeBodies, LooseBodies
from vitriol.sim.solids.body_checks import check_bodies
from vitriol.sim.solids.splitting import Splitting
from vitriol.sim.solids.supports import Supports
from vitriol.sim.uses import Use
from vitriol.sim.world import World

_SPLIT_CHECKS_A_SECOND, _OVERLOAD_CHECKS_A_SECOND = 12, 6
HELD = "held"
"""With a solid's name, the key in `World.transient` of `Splitting`'s `is_held` and `on_drop`, from a guide."""
_SMALLEST_CELLS = 60


@causal()
@dataclass(frozen=True, eq=False)
class Fall:
    """Rigid bodies (RBD): move a solid's dynamic bodies, and each part that is cut free from it or gives way.

    They collide with everything, stack, float and can still erode. Put it after `Carve`.

    When something is cut in two, the parts that touch walls, a fixed solid or `anchors`, or that run on beyond the
    solid's region, stay. If none does, or it was a moving piece, the largest stays. Parts that were apart from the
    start stay, unless one rested just above another that has gone. What stays may still tip over or snap, once eaten.

    gravity: in m/s².
    anchors: shapes, placed on the solid at rest.
    friction: the coefficient of bodies that have no substance. Between two bodies, the lower counts.
    smallest: parts under this many m³ count as eroded, unless one holds a whole asset. By default, 60 of the
        solid's cells.
    overload: whether eaten parts tip and snap. If not, only what is cut right through falls.
    """

    solid: str
    gravity: Vector = (0.0, -9.81, 0.0)
    anchors: Sequence[Shape | Mesh] = ()
    friction: float = 0.6
    smallest: float | None = None
    overload: bool = True

    def __post_init__(self) -> None:
        check_vectors("Fall's gravity", self.gravity)
        check_range("Fall's friction", self.friction, 0, 100)
        check_range("Fall's smallest", self.smallest or 0, 0)
        if not isinstance(self.anchors, Sequence) or not are_shapes(self.anchors):
            raise VitriolError("Fall's anchors must be a list of shapes or meshes.")

    def uses(self) -> list[Use]:
        return [Use(self.solid, joint=True)]

    def prepare(self, world: World, clock: Clock) -> None:
        if not world.steps:
            check_bodies(world, self.solid, clock.warn)

    def __call__(self, world: World, clock: Clock) -> None:
        self._split(world, clock)
        if bodies := FreeBodies.of(world, (self,) if clock.joint is None else clock.joint, clock):
            bodies.finish()

    def pace(self, world: World, clock: Clock) -> float:
        """Keep a body that may hit something from moving far beside its own size in one step."""
        if not world.solid(self.solid).mass_properties.masses.any():
            return 0.0
        return LooseBodies(world, [self], clock).pace(clock)

    def _split(self, world: World, clock: Clock) -> None:
        solid, memory = world.solid(self.solid), clock.memory
        if not _is_due(clock, "next", _SPLIT_CHECKS_A_SECOND):
            return
        supports = Supports(world, clock, solid, self.anchors, vector_at(self.gravity, clock.time))
        smallest = _SMALLEST_CELLS if self.smallest is None else self.smallest / solid.cell**3
        guided = world.transient.get((HELD, self.solid), ())
        splitting = Splitting(world, self.solid, clock.time, vector_at(self.gravity, 0), supports, smallest, *guided)
        if len(edited := np.flatnonzero(solid.pieces.edits != memory.get("edits", 0))):
            splitting.drop_detached(edited)
        memory["edits"] = solid.pieces.edits.copy()
        if self.overload and not guided and _is_due(clock, "next overload", _OVERLOAD_CHECKS_A_SECOND):
            seen, memory["loaded"] = memory.get("loaded", 0), solid.pieces.edits[: solid.first_loose].copy()
            for piece in np.flatnonzero(memory["loaded"] != seen):
                splitting.drop_overloaded(int(piece))
            # A crack may leave other parts loose, so its piece is left to be looked at again.
            memory["edits"] = np.append(memory["edits"], solid.pieces.edits[len(memory["edits"]) :])
        weigh(solid, clock.time)


def _is_due(clock: Clock, key: str, rate: float) -> bool:
    """Say whether it is time for something that is done `rate` times a second."""
    if is_due := clock.time >= clock.memory.get(key, -math.inf):
        clock.memory[key] = clock.time + 0.999 / rate
    return is_due
