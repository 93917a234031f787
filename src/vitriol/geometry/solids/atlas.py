"""Points of the atlas in which each of a solid's pieces has a slot: whose they are, and where they lie."""

import numpy as np

from vitriol.core.field import Field
from vitriol.core.poses import Poses, placed
from vitriol.core.tiles import TILE, Slot, Tiles
from vitriol.core.tracks import Motion, transformed
from vitriol.geometry.skins.skin import Skin
from vitriol.geometry.solids.pieces import Pieces, RigidState


class PieceAtlas:
    """The part of a `Solid` that places points of its `field`, for operators."""

    field: Field
    original: Field
    pieces: Pieces
    homes: np.ndarray
    body_names: list[str]
    motion: Motion | Poses | None
    rigid: RigidState
    skin: Skin | None
    freed: dict[int, float]
    limits: np.ndarray | None

    def poses_at(self, time: float) -> np.ndarray:
        """Return each piece's 4×4 transform from rest to the world at `time` seconds."""
        given = np.reshape(np.eye(4) if self.motion is None else self.motion.at(time), (-1, 4, 4))
        if self.skin is None and not len(self.rigid.poses):
            return given
        return np.concatenate([np.append(given, np.eye(4)[None], 0)[: self.first_loose], self.rigid.at(time)])

    @property
    def first_loose(self) -> int:
        """How many pieces are still or animated. The rest are free."""
        return int(self.homes.max()) + 1 - len(self.body_names)

    @property
    def is_whole(self) -> bool:
        """Whether it is one piece that lies in the atlas as it does at rest."""
        return not (len(self.rigid.poses) or isinstance(self.motion, Poses) or self.skin)

    def limits_of(self, piece: int) -> np.ndarray | None:
        """Return the box at rest beyond which one of its first pieces is not voxelised, if there is one."""
        return None if self.limits is None or piece >= self.first_loose else self.limits[piece]

    def piece_at(self, points: np.ndarray) -> np.ndarray:
        if len(self.pieces) == 1:
            return np.zeros(len(points), int)
        return self.pieces.of_tiles(np.floor((points - self.field.origin) / (TILE * self.field.cell)).astype(int))

    def at_rest(self, points: np.ndarray) -> np.ndarray:
        return points if not self.pieces.shifts.any() else points - self.pieces.shifts[self.piece_at(points)]

    def in_world(self, points: np.ndarray, time: float) -> np.ndarray:
        if len(poses := self.poses_at(time)) == 1:
            return transformed(poses[0], self.bent(points, time))
        return placed(poses[self.piece_at(points)], self.bent(points, time))

    def turned(self, points: np.ndarray, vectors: np.ndarray, time: float) -> np.ndarray:
        """Return what some vectors at those points have become in the world."""
        if self.skin is not None:
            vectors = (
                (self.bent(points + 0.1 * self.field.cell * vectors, time) - self.bent(points, time))
                * 10
                / self.field.cell
            )
        return np.einsum("nij,nj->ni", self.poses_at(time)[self.piece_at(points), :3, :3], vectors)

    def bent(self, points: np.ndarray, time: float) -> np.ndarray:
        """Return where points are before their pieces' rigid poses: at rest, or where the skin has taken them."""
        if self.skin is None:
            return self.at_rest(points)
        found, pieces = np.array(self.at_rest(points), np.float64), self.piece_at(points)
        for piece, when in self.bend_times(time).items():
            if (own := pieces == piece).any():
                found[own] = self.skin.moved(found[own], when)
        return found

    def as_given(self, points: np.ndarray) -> np.ndarray:
        """Return where points are on the shapes as they were given, on which users place their masks."""
        found = self.at_rest(points)
        if self.skin is not None and (own := np.isin(self.piece_at(points), list(self.bend_times(0)))).any():
            found = np.array(found, np.float64)
            found[own] = self.skin.as_given(found[own])
        return found

    def bend_times(self, time: float) -> dict[int, float]:
        """Return, for each piece that the skin bends, the second of the animation whose pose it has at `time`."""
        return {} if self.skin is None else {self.first_loose - 1: time} | self.freed

    def original_at(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the distance to the surface as it was before any erosion, and its gradient at rest."""
        if len(self.pieces) == 1:
            return self.original.sample_with_gradient(points)
        first = self.pieces.shifts[self.pieces.roots[self.piece_at(points)]]
        return self.original.sample_with_gradient(self.at_rest(points) + first)

    def beyond_region(self, points: np.ndarray) -> np.ndarray:
        """Flag the points that are outside its region."""
        if self.limits is None:
            return np.zeros(len(points), bool)
        limits = self.limits[self.pieces.roots[self.piece_at(points)]] if len(self.limits) > 1 else self.limits
        rest = self.at_rest(points)
        beyond = [(rest[:, n] < limits[:, 0, n]) | (rest[:, n] > limits[:, 1, n]) for n in range(3)]
        return beyond[0] | beyond[1] | beyond[2]

    def leaves_region(self, coords: np.ndarray) -> np.ndarray:
        """Flag the tiles that have samples outside its region."""
        corners = self.field.origin + (coords * TILE + [[[0]], [[TILE - 1]]]) * self.field.cell
        return self.beyond_region(corners[0]) | self.beyond_region(corners[1])

    def surface_samples(self) -> np.ndarray:
        """Return the storage indices of the samples within half a cell of the surface, each for a cell's area of it."""
        values, half = self.field.buffer.read(), 0.5 * self.field.cell
        samples = np.flatnonzero((-half <= values) & (values < half))
        if self.limits is None or not (leaves := self.leaves_region(self.field.tiles.coords)).any():
            return samples
        doubted = np.flatnonzero(leaves[(samples >> 9) - Slot.FIRST])
        return np.delete(samples, doubted[self.beyond_region(self.field.positions(samples[doubted]))])

    def surface_points(self) -> np.ndarray:
        """Return where those samples lie."""
        return self.field.positions(self.surface_samples())

    def edited(self, points: np.ndarray | None = None) -> None:
        """Note that the field has changed round some points, or anywhere."""
        self.pieces.edits[slice(None) if points is None else np.unique(self.piece_at(points))] += 1

    def open_tiles(self, coords: np.ndarray, shared: Slot = Slot.INSIDE) -> np.ndarray:
        """Allocate those of these tiles that read as the constant `shared` one, and return the slots of all."""
        tiles = self.field.tiles
        lacking = tiles.find(coords) == shared
        if lacking.any():
            self.field = self.field.on_device(Tiles(np.concatenate([tiles.coords, coords[lacking]]), tiles.inside))
        if shared == Slot.OUTSIDE:  # It is growing, which only a solid in one piece does.
            corners = np.array([self.field.tiles.coords.min(0), self.field.tiles.coords.max(0) + 1])
            self.pieces.boxes = corners[None] * (TILE * self.field.cell)
        return self.field.tiles.find(coords)
