"""Steering a liquid through rough key poses, with its own flow between them, and keeping it upright."""

import functools
import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from vitriol.core.causal import causal
from vitriol.core.compute.kernels import Buffer, Floats, Ints, Vecs, in_runs_of, kernel, qd
from vitriol.core.errors import VitriolError, check_range, unknown
from vitriol.core.maths import smoothstep, triple
from vitriol.core.mesh import Mesh
from vitriol.core.particles import Particles
from vitriol.core.tracks import Number, check_number, number_at
from vitriol.geometry.meshes.warp import Warp
from vitriol.numerics import masks
from vitriol.sim.clock import Clock
from vitriol.sim.liquids.constraints import MAX_STRENGTH, Constraint
from vitriol.sim.uses import Use
from vitriol.sim.where import Where, weight_buffer
from vitriol.sim.world import World

Pose: TypeAlias = Mesh | np.ndarray | str
_CATCH_UP = 6.0  # How fast a particle that is off its path returns to it, in 1/s.


@causal()
@dataclass(frozen=True, eq=False)
class Steer:
    """A guide for liquid: lead what fills `mesh` through key poses. Its `Fill` needs `rest=True`.

    poses: by time in seconds. Each is a mesh with the same points in other places, or a blend shape: (n, 3) offsets
        in metres, or the name of an attribute of `mesh` that holds them. Only their broad form counts.
    start: when the liquid leaves the rest pose.
    release: the seconds after the last key over which it is let go.
    strength: 1 follows the poses however stiff the liquid is, and 0 ignores them.
    Particles that `Wake` still holds stay where they are, and those with no "rest" go their own way.
    """

    liquid: str
    mesh: Mesh
    poses: Mapping[float, Pose]
    start: float = 0.0
    release: float = 0.5
    strength: Number = 1.0
    where: Where | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.mesh, Mesh):
            raise VitriolError(f"Steer's mesh is a {type(self.mesh).__name__}; give the Mesh that the poses move.")
        if not isinstance(self.poses, Mapping) or not self.poses:
            raise VitriolError("Steer's poses must map times to poses, as in {1.0: load_mesh('sad.obj')}.")
        check_range("Steer's start", self.start, 0, 1e9)
        check_range("Steer's release", self.release, 0)
        check_number("Steer's strength", self.strength, 0, 1)
        for time, pose in self.poses.items():
            if not self.start < time < 1e9:
                raise VitriolError(f"Steer has a key pose at {time:g} s; put it after its start, {self.start:g} s.")
            _offsets(self.mesh, pose, time)

    def uses(self) -> list[Use]:
        return [Use(self.liquid, constrains=[Constraint.GUIDE], where=self.where, needs=["rest"])]

    def __call__(self, world: World, clock: Clock) -> None:
        liquid = world.liquid(self.liquid)
        if not len(particles := liquid.particles):
            return
        if "rest" not in particles:
            raise VitriolError(f"Steer needs to know where '{self.liquid}' began. Give its Fill rest=True.")
        late = clock.middle - max(self.poses)
        fade = float(smoothstep(np.array(1 - late / max(self.release, 1e-9)))) if clock.middle > self.start else 0.0
        count = len(particles)
        strengths, velocity = Buffer.zeros(count), Buffer.zeros((count, 3))
        if strength := fade * number_at(self.strength, clock.middle):
            now, then = self._blend([clock.time, clock.time + clock.dt])
            blend = Buffer.of(np.stack([now, (then - now) / clock.dt], 1))
            ids, rest, position = (particles.buffer(name).constant for name in ("id", "rest", "position"))
            _steer(
                self._offsets_of(world, particles).constant, blend.constant, len(now), ids, rest, position,
                weight_buffer(self.where, particles, clock).constant, count, MAX_STRENGTH * strength**2,
                catch_up_rate(clock.dt), strengths, velocity,
            )  # fmt: skip
        liquid.constraints.guide(world, strengths, velocity)  # Even with no strength, or the last step's would stay.

    @functools.cached_property
    def _blend(self) -> Callable[[list[float]], np.ndarray]:
        """Each pose's share at some times, from a cubic spline that starts and ends at rest."""
        from scipy.interpolate import CubicSpline

        keys = [self.start, *sorted(self.poses)]
        spline = CubicSpline(keys, np.eye(len(keys))[:, 1:], bc_type="clamped")
        return lambda times: spline(np.clip(times, keys[0], keys[-1])).astype(np.float32)

    @functools.cached_property
    def _warp(self) -> Warp:
        offsets = [_offsets(self.mesh, self.poses[time], time) for time in sorted(self.poses)]
        return Warp(self.mesh.world_points, np.hstack(offsets))

    def _offsets_of(self, world: World, particles: Particles) -> Buffer:
        """Return each id's offset in each pose, which is looked up once."""
        known: list[Buffer] = world.scratch((Steer, self), list)
        if not known or len(known[0]) < 3 * len(self.poses) * particles.next_id:
            offsets = np.zeros((particles.next_id, 3 * len(self.poses)), np.float32)
            offsets[particles["id"]] = self._warp(particles.origin + particles["rest"]).reshape(len(particles), -1)
            known[:] = [Buffer(offsets.ravel())]
        return known[0]


@causal()
@dataclass(frozen=True)
class Steady:
    """Damp a liquid's sideways motion, so that a melting model sinks upright and does not topple.

    strength: from 0 to 1. At 0.3 a part ten cells wide can still spread, and at 1 it can only move up and down.
    What `Animate` leads is steadied against its animation.
    """

    liquid: str
    strength: Number = 0.3
    where: Where | None = None

    def __post_init__(self) -> None:
        check_number("Steady's strength", self.strength, 0, 1)

    def uses(self) -> list[Use]:
        return [Use(self.liquid, constrains=[Constraint.DAMP], where=self.where)]

    def __call__(self, world: World, clock: Clock) -> None:
        liquid = world.liquid(self.liquid)
        weight, strength = weight_buffer(self.where, liquid.particles, clock), number_at(self.strength, clock.middle)
        liquid.constraints.damp(world, masks.scaled(weight, MAX_STRENGTH * strength**2, is_squared=True))


def catch_up_rate(dt: float) -> float:
    """Return the m/s at which a particle returns to its path, for each metre that it is off it."""
    return float(-np.expm1(-_CATCH_UP * dt) / dt)


def _same_faces(first: Mesh, second: Mesh) -> bool:
    """Say whether most edges join the same vertices. A moved quad may have been split along its other diagonal."""
    ours, theirs = (np.sort([m.faces, np.roll(m.faces, 1, 1)], 0).T @ [1 << 32, 1] for m in (first, second))
    return bool(np.isin(theirs, ours).mean() > 0.6) if theirs.size else True


def _offsets(mesh: Mesh, pose: Pose, time: float) -> np.ndarray:
    """Return how far a pose moves each of a mesh's points, in the world."""
    if isinstance(pose, os.PathLike) or (isinstance(pose, str) and "." in pose and pose not in mesh.attributes):
        raise VitriolError(f"The key pose at {time:g} s is the file name {pose}; give load_mesh of it.")
    if isinstance(pose, str) and pose not in mesh.attributes:
        raise unknown("blend shape", pose, mesh.attributes)
    given = pose.world_points if isinstance(pose, Mesh) else mesh.attributes[pose] if isinstance(pose, str) else pose
    given = np.asarray(given)
    if given.dtype.kind not in "fiu" or given.ndim != 2 or given.shape[1] != 3 or not np.isfinite(given).all():
        raise VitriolError(f"The key pose at {time:g} s must be a mesh, or three finite numbers for each point.")
    if len(given) != len(mesh.points):
        raise VitriolError(
            f"The key pose at {time:g} s has {len(given):,} vertices, and the model has {len(mesh.points):,}. "
            "Make the pose by moving the model's own vertices, and export both alike."
        )
    if isinstance(pose, Mesh) and not _same_faces(mesh, pose):
        raise VitriolError(
            f"The key pose at {time:g} s has its vertices in another order than the model. "
            "Export both with the option that keeps vertex order."
        )
    return given - mesh.world_points if isinstance(pose, Mesh) else given @ mesh.transform[:3, :3].T


@kernel
def _steer(
    offsets: Floats, blend: Floats, poses: int, ids: Ints, rest: Vecs, position: Vecs, weights: Floats, count: int,
    strength: float, catch_up: float, strengths: Floats, velocity: Vecs,
) -> None:  # fmt: skip
    """`blend` has each pose's share, and how fast that changes."""
    in_runs_of(4096)
    for n in range(count):
        gap, moving = rest[n] - position[n], qd.Vector.zero(qd.f32, 3)
        for pose in range(poses):
            offset = triple(offsets, 3 * (ids[n] * poses + pose))
            gap, moving = gap + blend[2 * pose] * offset, moving + blend[2 * pose + 1] * offset
        strengths[n] = qd.select(qd.abs(rest[n]).max() > 0, strength * weights[n] * weights[n], 0.0)
        velocity[n] = moving + catch_up * gap
