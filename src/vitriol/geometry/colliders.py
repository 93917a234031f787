"""Any set of solids and walls behind one interface for kernels: distance, normal and velocity over a time step."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from vitriol.core.field import sample_tile
from vitriol.core.kernels import Buffer, Floats, Ints, Static, Vec, Vecs, func, in_runs_of, kernel, qd
from vitriol.core.tiles import TILE, probe
from vitriol.core.tracks import transformed
from vitriol.geometry.solid import Solid, Walls

_FAR = 1e9


class Real(IntEnum):
    """Where things lie among a body's numbers. Its space is in metres, about its field's origin."""

    NOW = 0  # The 3×4 transform from the simulation's space to the body's, at the start of the step.
    NEXT = 12  # The same at the end.
    LOW = 24
    HIGH = 27
    CELL = 30  # Zero for walls.
    MOVING = 31
    STRIDE = 32


@dataclass(frozen=True)
class Bodies:
    """Colliders as a kernel argument. Their fields lie end to end."""

    reals: Floats
    layout: Ints  # Three a body: where its hash table starts, the table's mask, and its first slot.
    table: Ints
    neighbours: Ints
    values: Floats
    count: int
    dt: float


@dataclass(frozen=True)
class Nearness:
    """For each of some points: the distance to the nearest collider (m), its outward normal and velocity (m/s)."""

    distance: np.ndarray
    normal: np.ndarray
    velocity: np.ndarray


class Colliders:
    """Some solids and walls, seen from a simulation whose positions are relative to `origin`."""

    def __init__(self, members: Sequence[Solid | Walls], origin: np.ndarray) -> None:
        self.members = list(members)
        self.solids = [member for member in members if isinstance(member, Solid)]
        self.origin = origin
        self._tiles: list[object] | None = None
        self._edits: list[int] = []

    def view(self, time: float, dt: float) -> Bodies:
        """Return the colliders as they move from `time` to `time + dt`."""
        self._pack()
        reals = np.array([self._describe(member, time, dt) for member in self.members], np.float32).ravel()
        arrays = Buffer(reals), self._layout, self._table, self._neighbours, self._values
        return Bodies(*(array.constant for array in arrays), len(self.members), dt)  # type: ignore[call-arg]

    def query(self, points: Buffer, time: float, dt: float) -> Nearness:
        """Look up (n, 3) points. Beyond a solid's band of a few cells, its distance is a lower bound."""
        count = len(points)
        distance, normal, velocity = Buffer.empty(count), Buffer.empty((count, 3)), Buffer.empty((count, 3))
        _query(self.view(time, dt), points.constant, count, distance, normal, velocity)
        return Nearness(distance.read(), normal.read(), velocity.read())

    @property
    def reach(self) -> float:
        """How far from the colliders their distance is known, in metres."""
        return 0.999 * min((solid.field.outside for solid in self.solids), default=np.inf)

    def corners(self, solid: Solid, time: float) -> np.ndarray:
        """Return the eight corners of a box round a solid's tiles, relative to the origin."""
        box = _tile_bounds(solid) + solid.field.origin
        return transformed(solid.transform_at(time), np.stack(np.meshgrid(*box.T), -1).reshape(-1, 3)) - self.origin

    def top_speed(self, time: float, dt: float) -> float:
        """Return the greatest speed of any part of a solid, in m/s, over the next `dt` seconds."""
        times = np.linspace(time, time + dt, 4)
        paths = [np.array([self.corners(solid, t) for t in times]) for solid in self.solids if solid.motion]
        return max(
            (float(np.linalg.norm(np.diff(path, axis=0), axis=-1).max()) * 3 / dt for path in paths), default=0.0
        )

    def _describe(self, member: Solid | Walls, time: float, dt: float) -> np.ndarray:
        if isinstance(member, Walls):
            still = np.eye(4)[:3].ravel()
            return np.concatenate([still, still, (member.bounds - self.origin).clip(-_FAR, _FAR).ravel(), [0, 0]])
        poses = [np.linalg.inv(member.transform_at(t))[:3] for t in (time, time + dt)]
        for pose in poses:
            pose[:, 3] += pose[:, :3] @ self.origin - member.field.origin
        moving = not np.array_equal(poses[0], poses[1])
        return np.concatenate([np.ravel(poses), _tile_bounds(member).ravel(), [member.field.cell, moving]])

    def _pack(self) -> None:
        fields = [solid.field for solid in self.solids]
        tiles: list[object] = [field.tiles for field in fields]
        edits = [solid.edits for solid in self.solids]
        if tiles == self._tiles and edits == self._edits:
            return
        if tiles != self._tiles:
            layout, tables, neighbours = [], [np.zeros(0, np.int32)], [np.zeros(0, np.int32)]
            for member in self.members:
                first_slot, entries = sum(map(len, neighbours)) // 27, 0
                if isinstance(member, Solid):
                    tables.append(member.field.tiles.table)
                    neighbours.append(member.field.tiles.neighbours.ravel() + first_slot)
                    entries = len(tables[-1])
                layout += [sum(map(len, tables)) - entries, entries // 4 - 1, first_slot]
            self._layout = Buffer(np.array(layout, np.int32))
            self._table, self._neighbours = Buffer(np.concatenate(tables)), Buffer(np.concatenate(neighbours))
        if len(fields) == 1:
            self._values = fields[0].buffer
        else:
            self._values = Buffer(np.concatenate([np.zeros(0, np.float32)] + [field.buffer.read() for field in fields]))
        self._tiles, self._edits = tiles, edits


def _tile_bounds(solid: Solid) -> np.ndarray:
    coords = solid.field.tiles.coords
    return np.array([coords.min(0), coords.max(0) + 1]) * (TILE * solid.field.cell)


@func
def real(bodies: Bodies, body: int, what: Static) -> float:
    return bodies.reals[body * Real.STRIDE + what]


@func
def corner(bodies: Bodies, body: int, which: Static) -> Vec:
    return qd.Vector([real(bodies, body, which + axis) for axis in qd.static(range(3))])


@func
def to_body(bodies: Bodies, body: int, when: Static, point: Vec) -> Vec:
    return qd.Vector(
        [
            corner(bodies, body, when + 4 * row).dot(point) + real(bodies, body, when + 4 * row + 3)
            for row in qd.static(range(3))
        ]
    )


@func
def turn_from_body(bodies: Bodies, body: int, when: Static, vector: Vec) -> Vec:
    turned = corner(bodies, body, when) * vector[0] + corner(bodies, body, when + 4) * vector[1]
    return turned + corner(bodies, body, when + 8) * vector[2]


@func
def body_velocity(bodies: Bodies, body: int, point: Vec) -> Vec:
    """Return the mean velocity, over the step, of the body's matter that starts at `point`."""
    velocity = qd.Vector.zero(qd.f32, 3)
    if real(bodies, body, Real.MOVING) > 0:
        shift = to_body(bodies, body, Real.NOW, point) - to_body(bodies, body, Real.NEXT, point)
        velocity = turn_from_body(bodies, body, Real.NEXT, shift) / bodies.dt
    return velocity


@func
def body_distance(bodies: Bodies, body: int, at: Vec) -> qd.math.vec4:
    """Return a vector along the outward normal, of any length, and then the distance, in the body's own space."""
    below, above = at - corner(bodies, body, Real.LOW), corner(bodies, body, Real.HIGH) - at
    inset, cell = qd.min(below, above), real(bodies, body, Real.CELL)
    first_slot = bodies.layout[body * 3 + 2]
    found = qd.Vector.zero(qd.f32, 4)
    if cell == 0:
        found[3] = inset.min()
        for axis in qd.static(range(3)):
            if inset[axis] == found[3]:
                found[axis] = qd.select(below[axis] < above[axis], 1.0, -1.0)
    elif inset.min() < 0:
        found[3] = bodies.values[first_slot * 512] - inset.min()
    else:
        sample = at / cell
        slot = probe(bodies.table, bodies.layout[body * 3], bodies.layout[body * 3 + 1], qd.floor(sample, qd.i32) >> 3)
        found = sample_tile(bodies.neighbours, bodies.values, first_slot + slot, sample)
    return found


@func
def nearest(bodies: Bodies, point: Vec, which: Static) -> qd.math.vec4:
    """Return `body_distance` for the nearest body at the start of the step, and set `which` to that body."""
    best = qd.Vector([0.0, 0.0, 0.0, 1e9])
    for body in range(bodies.count):
        found = body_distance(bodies, body, to_body(bodies, body, Real.NOW, point))
        if found[3] < best[3]:
            best, which = found, body  # noqa: F841
    return best


@func
def unit(vector: Vec) -> Vec:
    return vector / qd.sqrt(qd.max(vector.norm_sqr(), 1e-30))


@kernel
def _query(bodies: Bodies, points: Vecs, count: int, distance: Floats, normal: Vecs, velocity: Vecs) -> None:
    in_runs_of(512)
    for n in range(count):
        body = -1
        found = nearest(bodies, points[n], body)
        distance[n], normal[n], velocity[n] = found[3], qd.Vector.zero(qd.f32, 3), qd.Vector.zero(qd.f32, 3)
        if body >= 0:
            normal[n] = turn_from_body(bodies, body, Real.NOW, unit(found[:3]))
            velocity[n] = body_velocity(bodies, body, points[n])
