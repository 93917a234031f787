"""The SDFs of a set of colliders, laid end to end for kernels."""

from collections.abc import Sequence
from typing import TypeAlias

import numpy as np

from vitriol.core.compute.kernels import Buffer, Floats, in_runs_of, kernel, qd
from vitriol.core.field import Field
from vitriol.core.tiles import TILE_VALUES
from vitriol.geometry.colliders.remeshed_solid import RemeshedSolid
from vitriol.geometry.skins.warping import PosedSdf
from vitriol.geometry.solids.solid import Solid
from vitriol.geometry.solids.walls import Walls

Member: TypeAlias = Solid | RemeshedSolid | Walls
_ATLAS = -1


class PackedSdfs:
    """The `layout`, `table`, `neighbours` and `values` of a `CollidersView`, as of the last `update`.

    posed: for each member, the SDFs of its pieces that bend.
    stamps: by member and piece, each of those and how often it has changed.
    velocity_slots: likewise, the slot among the values at which its velocities start.
    """

    def __init__(self, members: Sequence[Member]) -> None:
        self._members = members
        self._solids = {place: member for place, member in enumerate(members) if not isinstance(member, Walls)}
        self._bends = any(not isinstance(solid, Solid) or solid.skin is not None for solid in self._solids.values())
        self.posed: list[dict[int, PosedSdf]] = [{} for _ in members]
        self.stamps: dict[tuple[int, int], tuple[PosedSdf, int]] = {}
        self.velocity_slots: dict[tuple[int, int], int] = {}
        self._tiles: list[object] | None = None
        self._edits: list[object] = []
        self._packed: list[tuple[Buffer, object]] = []

    def update(self, time: float) -> bool:
        """Pack the SDFs as they are at `time`, and say whether any has changed."""
        posed: dict[tuple[int, int], PosedSdf] = {}
        if self._bends:
            self.posed = [posed_sdfs(member, time) for member in self._members]
            posed = {(place, piece): sdf for place, own in enumerate(self.posed) for piece, sdf in own.items()}
        fields, counts = dict[tuple[int, int], Field](), {}
        for place, solid in self._solids.items():
            counts[place] = sum(edits := solid.pieces.edits.tolist())
            if len(self.posed[place]) < len(edits):
                fields[place, _ATLAS] = solid.field
        fields.update((key, sdf.field) for key, sdf in posed.items())
        tiles: list[object] = [field.tiles for field in fields.values()]
        if (edits := [*counts.values(), *posed.values()]) == self._edits and tiles == self._tiles:
            return False
        for key, sdf in posed.items():
            last, stamp = self.stamps.get(key, (None, 0))
            self.stamps[key] = sdf, stamp + (sdf is not last)
        if tiles != self._tiles:
            self._index(fields)
        stamps = [posed.get(key, counts[key[0]]) for key in fields]
        parts: list[tuple[Buffer, object]] = list(zip([field.buffer for field in fields.values()], stamps, strict=True))
        self.velocity_slots = {}
        for key, sdf in posed.items():
            if sdf.velocities is not None:
                self.velocity_slots[key] = sum(len(part) for part, _ in parts) // TILE_VALUES
                parts += [(sdf.velocities, sdf), (Buffer.zeros(-len(sdf.velocities) % TILE_VALUES), sdf)]
        self._join(parts)
        self._tiles, self._edits = tiles, edits
        return True

    def _join(self, parts: list[tuple[Buffer, object]]) -> None:
        """Lay buffers end to end on the device. Each has a stamp, and is copied again only when that changes."""
        sizes = [len(part) for part, _ in parts]
        if len(parts) == 1:
            self.values, self._packed = parts[0][0], []
            return
        if not self._packed or sizes != [len(part) for part, _ in self._packed]:
            self.values, self._packed = Buffer.empty(sum(sizes)), []
        for n, part in enumerate(parts):
            if not self._packed or part != self._packed[n]:
                _copy_run(part[0].constant, sizes[n], sum(sizes[:n]), self.values)
        self._packed = parts

    def _index(self, fields: dict[tuple[int, int], Field]) -> None:
        """Join the fields' tables, and give each body its own field's, or else its atlas's."""
        rows, tables, neighbours = {}, [np.zeros(0, np.int32)], [np.zeros(0, np.int32)]
        for key, field in fields.items():
            rows[key] = sum(map(len, tables)), len(field.tiles.table) // 4 - 1, sum(map(len, neighbours)) // 27
            tables.append(field.tiles.table)
            neighbours.append(field.tiles.neighbours.ravel() + rows[key][2])
        layout = [
            rows.get((place, piece)) or rows.get((place, _ATLAS), (0, -1, 0))
            for place, count in enumerate(map(body_count, self._members))
            for piece in range(count)
        ]
        self.layout = np.array(layout, np.int32).ravel()
        self.table, self.neighbours = Buffer(np.concatenate(tables)), Buffer(np.concatenate(neighbours))


def posed_sdfs(member: Member, time: float) -> dict[int, PosedSdf]:
    """Return the SDFs of the pieces that are not read from an atlas, since they bend."""
    if isinstance(member, Solid):
        return {piece: bent.sdf(member, time) for piece, bent in member.bent_pieces().items()}
    return {} if isinstance(member, Walls) else {0: member.sdf(time)}


def body_count(member: Member) -> int:
    return len(member.pieces) if isinstance(member, Solid) else 1


@kernel
def _copy_run(source: Floats, count: int, first: int, target: Floats) -> None:
    in_runs_of(64)
    for block in range((count + 255) // 256):
        for n in range(block * 256, qd.min(block * 256 + 256, count)):
            target[first + n] = source[n]
