"""A character made of liquid, which keeps to its animation until it softens."""

import functools
import math
from dataclasses import KW_ONLY, dataclass

import numpy as np

from vitriol.core.boxes import longest_side
from vitriol.core.causal import causal
from vitriol.core.compute.kernels import Buffer
from vitriol.core.deforming import GIVEN, Deforming
from vitriol.core.errors import VitriolError, check_range
from vitriol.core.field import Field
from vitriol.core.maths import smoothstep
from vitriol.core.mesh import Mesh
from vitriol.core.remeshed import Remeshed
from vitriol.geometry.meshing.octahedra import contour
from vitriol.geometry.skins.rest_pose import at_rest
from vitriol.geometry.skins.skin import Skin
from vitriol.geometry.voxels.vessels import find_vessels
from vitriol.geometry.voxels.voxelize import distance_field
from vitriol.sim.clock import Clock
from vitriol.sim.liquids.constraints import MAX_STRENGTH, Constraint
from vitriol.sim.liquids.steering import catch_up_rate
from vitriol.sim.masks import between
from vitriol.sim.particles.sources import emit, lattice_sdf, mean_thickness, rest_sites
from vitriol.sim.uses import Role, Use
from vitriol.sim.where import Where, weights
from vitriol.sim.world import World

_PLACE = "_place"  # The column of where each particle should be, which trails its place in the animation.
_NAME = "the character"
_FIRM = between("heat", high=0.02, soft=0.78)
_SAGS_BELOW = 0.5  # The "bound" under which nothing holds a particle up, and it is only led along.
_LEAD = 0.75  # The strength of that, over "bound".
_MOST_LAG = 0.15  # This and the next are in the character's sizes.
_LOST = 0.2  # From this far off its place a particle loosens, and at twice that it has left.


@causal(begins="time")
@dataclass(frozen=True, eq=False)
class Animate:
    """A source and a guide: fill a `character` with liquid at `time` seconds, and keep that to its animation.

    Particles get "rest", and "bound", which never rises. At 1 they follow the animation exactly, through any solid.
    Below that they lag and sag, and at 0 they have left it. Leave the character out of the world.

    where: how firm each particle is, which "bound" follows down. By default it falls as "heat" goes from 0 to 0.8.
    lag: the seconds by which the softest trail the animation. By default it is 0.04 for a character of a metre.
    thicken: widen sheets and thin parts to 1.5 cells, so that they can flow.
    Cues, and masks with `rest=True`, go by the pose of the character's `mesh`.
    """

    liquid: str
    character: Deforming
    time: float = 0.0
    _: KW_ONLY
    where: Where = _FIRM
    lag: float | None = None
    thicken: bool = True

    def __post_init__(self) -> None:
        if not isinstance(self.character, Deforming):
            kind = type(self.character).__name__
            raise VitriolError(f"Animate's character is a {kind}; give a Deforming. For a still mesh, use Fill.")
        check_range("Animate's time", self.time, -1e6)
        check_range("Animate's lag", self.lag or 0, 0, 1e6)
        if isinstance(self.character, Remeshed):
            at_rest({_NAME: self.character})  # Refuses it.

    def uses(self) -> list[Use]:
        kinds = [Constraint.HOLD, Constraint.GUIDE, Constraint.DAMP]
        return [Use(self.liquid, Role.SOURCE, constrains=kinds, where=self.where, writes=["rest", "bound"])]

    def prepare(self, world: World, clock: Clock) -> None:
        """Refuse an element that is no liquid, however late it is filled."""
        world.liquid(self.liquid)

    def pace(self, world: World, clock: Clock) -> float:
        """Until there are particles that have its speed, the solver cannot see that."""
        is_due = not clock.memory and clock.time + clock.dt > self.time
        return self.character.top_speed(clock.time, clock.dt) / world.liquid(self.liquid).cell if is_due else 0.0

    def __call__(self, world: World, clock: Clock) -> None:
        liquid = world.liquid(self.liquid)
        if is_new := not clock.memory:
            if clock.middle < self.time:
                return
            self._fill(world, clock)
        particles = liquid.particles
        ids = particles["id"]
        ours = np.flatnonzero((ids >= clock.memory["first"]) & (ids < clock.memory["end"]) & (particles["bound"] > 0))
        bound, (frame, velocity) = np.zeros(len(ids), np.float32), np.zeros((2, len(ids), 3), np.float32)
        if len(ours):
            gaps = particles[_PLACE][ours] - particles["position"][ours]
            near = smoothstep(2 - np.linalg.norm(gaps, axis=1) / np.float32(_LOST * self._size))
            firm = near if is_new else weights(self.where, particles, clock)[ours]  # It may read what is set later.
            particles["bound"][ours] = bound[ours] = np.minimum(particles["bound"][ours], np.minimum(firm, near))
            frame[ours] = self._advance_places(world, clock, ours) * smoothstep(2 * near[:, None])
            velocity[ours] = frame[ours] + catch_up_rate(clock.dt) * gaps
            held = bound[ours] == 1
            frame[ours[held]] += gaps[held] / np.float32(clock.dt)
        liquid.constraints.move_frame(world, bound > 0, frame)
        liquid.constraints.hold(world, Buffer.of(bound == 1))
        liquid.constraints.guide(world, Buffer.of(MAX_STRENGTH * _upheld(bound) ** 2), Buffer(velocity))
        liquid.constraints.damp(world, Buffer.of(_LEAD * bound))

    def _fill(self, world: World, clock: Clock) -> None:
        """Fill the rest pose, in which limbs are apart and no solid is in the way, and then pose the particles."""
        liquid = world.liquid(self.liquid)
        world.anchor(self.character.at(clock.time).bounds.mean(0))
        body, inside, skin = self._rig(world)
        points = rest_sites(_NAME, [body], inside, liquid, clock)
        rest = points + world.origin
        posed = (skin.moved(rest, clock.time) - world.origin).astype(np.float32)
        columns = {"rest": points, GIVEN: skin.as_given(rest) - world.origin, _PLACE: posed, "bound": np.float32(1)}
        columns["velocity"] = (skin.moved(rest, clock.time + clock.dt) - world.origin - posed) / clock.dt
        first = liquid.particles.next_id
        emit(world, self.liquid, _NAME, posed, columns, mean_thickness(inside))
        clock.memory.update(first=first, end=liquid.particles.next_id)

    def _advance_places(self, world: World, clock: Clock, ours: np.ndarray) -> np.ndarray:
        """Take some particles' places to the end of the step, and return their velocities."""
        particles, skin = world.liquid(self.liquid).particles, self._rig(world)[2]
        before = particles[_PLACE][ours]
        exact = skin.moved(particles["rest"][ours] + world.origin, clock.time + clock.dt) - world.origin
        longest = 0.04 * math.sqrt(self._size) if self.lag is None else self.lag
        lag = longest * (1 - _upheld(particles["bound"][ours, None]))
        behind = (before - exact) * (lag / (lag + clock.dt))
        behind /= np.maximum(np.linalg.norm(behind, axis=1, keepdims=True) / (_MOST_LAG * self._size), 1)
        particles[_PLACE][ours] = exact + behind
        return (particles[_PLACE][ours] - before) / np.float32(clock.dt)

    @functools.cached_property
    def _rest(self) -> Deforming:
        return at_rest({_NAME: self.character})[_NAME]

    @functools.cached_property
    def _size(self) -> float:
        return longest_side(self._rest.mesh.bounds)

    def _rig(self, world: World) -> tuple[Mesh, Field, Skin]:
        """Return the closed mesh that is filled, its SDF, and the skin that moves what is in it."""

        def rig() -> tuple[Mesh, Field, Skin]:
            body, cell = self._rest.mesh, world.liquid(self.liquid).cell
            if self.thicken:
                up, hollow = np.array([0.0, 1.0, 0.0]), {_NAME: self.character.hollow}
                found = find_vessels({_NAME: body}, cell, up, hollow, "its Deforming, or its melt", deforming=[_NAME])
                field = distance_field([body], cell, body.bounds.mean(0), vessels=[found.get(_NAME)])
                body = contour(field, smooth=False)
            inside = lattice_sdf([body], self.liquid, cell / 2, world.origin)
            return body, inside, Skin.of({_NAME: self._rest}, {_NAME: self.character}, inside)

        return world.scratch((Animate, self), rig)


def _upheld(bound: np.ndarray) -> np.ndarray:
    """Return how far particles are held up and on time, from 0 to 1."""
    return np.maximum(bound - _SAGS_BELOW, 0) / np.float32(1 - _SAGS_BELOW)
