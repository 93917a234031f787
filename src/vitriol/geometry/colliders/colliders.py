"""Any set of solids and walls behind one interface for kernels: distance, normal and velocity over a time step."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from vitriol.core.boxes import overlaps
from vitriol.core.compute.kernels import Buffer, Floats, Ints, Static, Vec, Vecs, func, in_runs_of, kernel, qd
from vitriol.geometry.colliders.packing import Member, PackedSdfs, body_count, posed_sdfs
from vitriol.geometry.colliders.remeshed_solid import RemeshedSolid
from vitriol.geometry.colliders.view import (
    BodyColumn,
    BroadPhase,
    CollidersView,
    body_distance,
    body_velocity,
    nearest,
    next_body,
    normal_of,
    param,
    param3,
    slab_of,
    to_body,
)
from vitriol.geometry.skins.warping import PosedSdf
from vitriol.geometry.solids.solid import Solid
from vitriol.geometry.solids.walls import Walls

_FAR = 1e9
_FEW = 4
_MOST_PIECES = 8  # That one point can touch.


@dataclass(frozen=True)
class SdfQuery:
    """For each of some points: the distance to the nearest collider (m), its outward normal and velocity (m/s)."""

    distance: np.ndarray
    normal: np.ndarray
    velocity: np.ndarray


@dataclass(frozen=True)
class BodyTransforms:
    """For each body over a step: its row of `BodyColumn`, its swept bounds, and how often it has been edited."""

    params: np.ndarray
    boxes: np.ndarray
    edits: np.ndarray

    @property
    def state(self) -> bytes:
        """What differs between two steps of the same colliders, unless they are placed, move and are shaped alike."""
        return self.params.tobytes() + self.edits.tobytes()


class Colliders:
    """Some solids, characters and walls, seen from a simulation whose positions are relative to `origin`.

    free: whether they include the solids' free bodies.
    """

    def __init__(self, members: Sequence[Member], origin: np.ndarray, free: bool = True) -> None:
        self.members, self._free = list(members), free
        self.solids = [member for member in members if not isinstance(member, Walls)]
        self.origin = origin
        self._sdfs = PackedSdfs(self.members)
        self._last: tuple[object, BodyTransforms, CollidersView] | None = None
        self._still: dict[int, tuple[bytes, tuple[np.ndarray, np.ndarray]]] = {}
        self._placed: tuple[list[bytes], Buffer, Buffer] | None = None

    def view(self, time: float, dt: float) -> CollidersView:
        """Return the colliders as they move from `time` to `time + dt`."""
        return self._step(time, dt)[1]

    def transforms(self, time: float, dt: float) -> BodyTransforms:
        """Return the bodies' transforms and bounds on the host, to compare with those of another step."""
        return self._step(time, dt)[0]

    def query(self, points: Buffer, time: float, dt: float, own: np.ndarray | None = None) -> SdfQuery:
        """Look up (n, 3) points. Beyond a solid's band of a few cells, its distance is a lower bound.

        own: for each point, a body to leave out.
        """
        return SdfQuery(*(each.read() for each in self.query_buffers(points, time, dt, own)))

    def query_buffers(
        self, points: Buffer, time: float, dt: float, own: np.ndarray | None = None
    ) -> tuple[Buffer, Buffer, Buffer]:
        """Return the same for kernels: the distances, the normals and the velocities."""
        count = len(points)
        found = Buffer.empty(count), Buffer.empty((count, 3)), Buffer.empty((count, 3))
        skipped = Buffer.zeros(0, np.int32) if own is None else Buffer.of(own, np.int32)
        _query(self.view(time, dt), points.constant, count, skipped.constant, len(skipped), *found)
        return found

    def distance(self, points: Buffer, time: float, dt: float) -> np.ndarray:
        """Return only the distances of `query`, in less time."""
        return self.distance_buffer(points, time, dt).read()

    def distance_buffer(self, points: Buffer, time: float, dt: float, wanted: Buffer | None = None) -> Buffer:
        """Return the same, for kernels. Points whose weight in `wanted` is 0 may be left far away."""
        bodies, distance = self.view(time, dt), Buffer.empty(len(points))
        weights = (wanted or Buffer.zeros(0)).constant, wanted is not None
        _measure(bodies, points.constant, len(points), *weights, bool(bodies.solids), distance)
        return distance

    def atlas_points(self, points: np.ndarray, reach: float, time: float, dt: float) -> tuple[np.ndarray, np.ndarray]:
        """Return the points within `reach` of a piece of the one solid, once for each, and their atlas positions."""
        (solid,), local = self.solids, np.ascontiguousarray(points, np.float32)
        counts, pieces = np.zeros(len(local), np.int32), np.empty(len(local) * _MOST_PIECES, np.int32)
        found, reach = np.empty((len(pieces), 3), np.float32), min(reach, self.reach)
        _find_pieces(self.view(time, dt), local, len(local), reach, _MOST_PIECES, counts, pieces, found)
        which, place = np.nonzero(np.arange(_MOST_PIECES) < counts[:, None])
        pieces, found = pieces[which * _MOST_PIECES + place], found[which * _MOST_PIECES + place]
        kept, in_atlas = np.ones(len(which), bool), found + solid.field.origin
        assert isinstance(solid, Solid)
        for piece, bent in solid.bent_pieces().items():
            if (own := pieces == piece).any():
                kept[own], in_atlas[own] = bent.atlas_points(solid, found[own], time)
        return which[kept], in_atlas[kept]

    def first_body(self, solid: Solid) -> int:
        """Return the number of a solid's first piece among the bodies."""
        return sum(self.body_counts()[: self.members.index(solid)])

    def body_counts(self) -> list[int]:
        """Return how many of the bodies each member is."""
        return [body_count(member) for member in self.members]

    @property
    def reach(self) -> float:
        """How far from the colliders their distance is known, in metres."""
        return 0.999 * min((solid.band for solid in self.solids), default=np.inf)

    def top_speed(self, time: float, dt: float, near: np.ndarray | None = None) -> float:
        """Return the greatest speed, in m/s, of any piece over the next `dt` seconds, or of any that meets a box."""
        times, top = np.linspace(time, time + dt, 4), 0.0
        for solid in self.solids:
            if isinstance(solid, RemeshedSolid):
                top = max(top, solid.character.top_speed(time, dt))
                continue
            if solid.skin is not None:
                top = max(top, solid.skin.top_speed(time, dt, None if near is None else near + self.origin))
            if solid.motion or len(solid.rigid.poses):
                poses = np.array([solid.poses_at(each) for each in times])
                boxes = _boxes(solid, posed_sdfs(solid, time))[1]
                corners = boxes[:, np.arange(8) >> np.arange(3)[:, None] & 1, np.arange(3)[:, None]]
                steps = np.diff(poses[:, :, :3], axis=0)
                travel = np.square(steps[..., :3] @ corners + steps[..., 3:]).sum(2)
                if near is not None:
                    travel = travel[:, overlaps(self._swept(boxes, poses), near)]
                top = max(top, float(np.sqrt(travel.max(initial=0))) * 3 / dt)
        return top

    def _swept(self, boxes: np.ndarray, poses: np.ndarray) -> np.ndarray:
        """Return a box, from the origin, round each piece's own box in all of its (t, n, 4, 4) poses."""
        low, high = boxes.swapaxes(0, 1)[..., None] / 2
        middles = (poses[..., :3, :3] @ (low + high))[..., 0] + (poses[..., :3, 3] - self.origin)
        halves = (np.abs(poses[..., :3, :3]) @ (high - low))[..., 0]
        return np.stack([(middles - halves).min(0), (middles + halves).max(0)], 1)

    def _step(self, time: float, dt: float) -> tuple[BodyTransforms, CollidersView]:
        sdfs = self._sdfs
        repacked = sdfs.update(time)
        key = time, dt, [(solid.motion, solid.rigid) for solid in self.solids]
        if repacked or self._last is None or self._last[0] != key:
            described = [self._describe(place, time, dt) for place in range(len(self.members))]
            nothing = np.zeros((0, BodyColumn.STRIDE)), np.zeros((0, 2, 3)), np.zeros(0, int)
            transforms = BodyTransforms(*map(np.concatenate, zip(nothing, *described, strict=True)))
            arrays = *self._placing(transforms), sdfs.table, sdfs.neighbours, sdfs.values
            counts = len(transforms.params), np.count_nonzero(transforms.params[:, BodyColumn.CELL])
            bodies = CollidersView(*(array.constant for array in arrays), *counts, dt)  # type: ignore[call-arg]
            self._last = key, transforms, bodies
        return self._last[1:]

    def _placing(self, transforms: BodyTransforms) -> tuple[Buffer, Buffer]:
        """Return the view's `params` and `layout`, which are the last step's if nothing has moved."""
        key = [each.tobytes() for each in (transforms.params, transforms.boxes, self._sdfs.layout)]
        if self._placed is None or self._placed[0] != key:
            slabs, masks = _broad_phase(transforms.boxes, self.reach)
            layout = np.append(self._sdfs.layout, masks)
            self._placed = key, Buffer.of(np.append(transforms.params, slabs)), Buffer(layout)
        return self._placed[1:]

    def _describe(self, place: int, time: float, dt: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        member = self.members[place]
        if isinstance(member, Walls):
            boxes, edits = member.bounds.tobytes(), np.zeros(1, int)
        elif isinstance(member, Solid) and member.motion is None and not len(member.rigid.poses) and not member.skin:
            boxes, edits = member.pieces.boxes.tobytes(), member.pieces.edits.copy()
        else:
            return self._described(place, time, dt)
        if boxes != self._still.get(place, [None])[0]:
            self._still[place] = boxes, self._described(place, time, dt)[:2]
        return *self._still[place][1], edits

    def _described(self, place: int, time: float, dt: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        if isinstance(member := self.members[place], Walls):
            still, bounds = np.eye(4)[:3].ravel(), (member.bounds - self.origin).clip(-_FAR, _FAR)
            everywhere = np.array([[-np.inf] * 3, [np.inf] * 3])
            return np.concatenate([still, still, bounds.ravel(), [0, 0]])[None], everywhere[None], np.zeros(1, int)
        pieces, poses = member.pieces, np.array([member.poses_at(time), member.poses_at(time + dt)])
        to_field, posed = np.linalg.inv(poses)[:, :, :3], self._sdfs.posed[place]
        shifts, edits, (boxes, unposed) = pieces.shifts.copy(), pieces.edits.copy(), _boxes(member, posed)
        cells, moving = np.full(len(pieces), member.field.cell), (poses[0] != poses[1]).any((1, 2)).astype(int)
        for piece in posed:
            shifts[piece], edits[piece] = 0, self._sdfs.stamps[place, piece][1]
            moving[piece] = self._sdfs.velocity_slots.get((place, piece), moving[piece])
        to_field[..., 3] += to_field[..., :3] @ self.origin + shifts - member.field.origin
        params = np.column_stack([*to_field.reshape(2, -1, 12), boxes.reshape(-1, 6), cells, moving])
        if not self._free and isinstance(member, Solid):
            params[member.first_loose :, BodyColumn.LOW : BodyColumn.CELL] = _FAR
        return params, self._swept(unposed, poses), edits


def _boxes(solid: Solid | RemeshedSolid, posed: dict[int, PosedSdf]) -> tuple[np.ndarray, np.ndarray]:
    """Return each piece's box in the field that it is read from, and in the world before its rigid pose."""
    boxes, offsets = solid.pieces.boxes.copy(), solid.field.origin - solid.pieces.shifts
    for piece, sdf in posed.items():
        boxes[piece], offsets[piece] = sdf.box, solid.field.origin
    return boxes, boxes + offsets[:, None]


def _broad_phase(boxes: np.ndarray, band: float) -> tuple[np.ndarray, np.ndarray]:
    """Return the parameters and the masks that `BroadPhase` describes. A few bodies are all tried everywhere."""
    words, bounded = -(-len(boxes) // BroadPhase.BITS), boxes[np.isfinite(boxes).all((1, 2))]
    low, scale, far = np.zeros(3), np.zeros(3), _FAR
    if len(bounded) > _FEW:  # A box holds the band already, and one more lets coarser grids tell near from far.
        boxes, far = boxes + np.array([[-band], [band]]), 2 * band
        low = bounded.min((0, 1)) - 2 * band
        scale = BroadPhase.SLABS / (bounded.max((0, 1)) + 2 * band - low)
    spans = np.floor((boxes.clip(-_FAR, _FAR) - low) * scale).clip(0, BroadPhase.SLABS - 1).astype(int)
    word, bit = np.divmod(np.arange(len(boxes))[:, None], BroadPhase.BITS)
    rows = (word * 3 + np.arange(3)) * BroadPhase.SLABS
    begun, ended = (
        np.bincount((rows + slab).ravel(), np.repeat(1 << bit, 3), words * 3 * BroadPhase.SLABS).reshape(
            -1, BroadPhase.SLABS
        )
        for slab in spans.swapaxes(0, 1)
    )
    masks = np.stack([begun.cumsum(1), ended[:, ::-1].cumsum(1)[:, ::-1]], -1).astype(np.int32)
    whole = [bounded.min((0, 1), initial=_FAR), bounded.max((0, 1), initial=-_FAR)]
    return np.concatenate([low, scale, [far], *whole]), masks.ravel()


@kernel
def _query(
    bodies: CollidersView,
    points: Vecs,
    count: int,
    own: Ints,
    owned: int,
    distance: Floats,
    normal: Vecs,
    velocity: Vecs,
) -> None:
    in_runs_of(512)
    for n in range(count):
        body, skipped = -1, -1
        if n < owned:
            skipped = own[n]
        found = nearest(bodies, points[n], body, skipped)
        distance[n], normal[n], velocity[n] = found[3], qd.Vector.zero(qd.f32, 3), qd.Vector.zero(qd.f32, 3)
        if body >= 0:
            normal[n] = normal_of(bodies, body, found)
            velocity[n] = body_velocity(bodies, body, points[n])


@func
def _to_nearest_wall(bodies: CollidersView, at: Vec) -> float:
    least = param(bodies, bodies.count, BroadPhase.FAR)
    for body in range(bodies.count):
        low, high = param3(bodies, body, BodyColumn.LOW), param3(bodies, body, BodyColumn.HIGH)
        least = qd.min(least, qd.min(at - low, high - at).min())
    return least


@kernel
def _measure(
    bodies: CollidersView, points: Vecs, count: int, wanted: Floats, masked: Static, solids: Static, distance: Floats
) -> None:
    in_runs_of(qd.static(1024 if solids else 8192))
    for n in range(count):
        if qd.static(solids):
            body, is_wanted = -1, True
            if qd.static(masked):
                is_wanted, distance[n] = wanted[n] != 0, 1e9
            if is_wanted:
                distance[n] = nearest(bodies, points[n], body)[3]
        else:
            distance[n] = _to_nearest_wall(bodies, points[n])


@kernel
def _find_pieces(
    bodies: CollidersView, points: Vecs, count: int, reach: float, most: int, counts: Ints, pieces: Ints, found: Vecs
) -> None:
    in_runs_of(512)
    for n in range(count):
        slab, touched = slab_of(bodies, points[n]), 0
        body = next_body(bodies, slab, slab, 0)
        while body < bodies.count and touched < most:
            at = to_body(bodies, body, BodyColumn.NOW, points[n])
            if body_distance(bodies, body, at)[3] < reach:
                pieces[n * most + touched], found[n * most + touched] = body, at
                touched += 1
            body = next_body(bodies, slab, slab, body + 1)
        counts[n] = touched
