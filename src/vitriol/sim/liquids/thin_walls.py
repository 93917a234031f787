"""Keeping the transfers between particles and grid from reaching through a thin wall (after Hu and others 2018).

Each cell belongs to the side of the wall that its centre is on. Where liquid on that side uses one of its faces,
particles on the other side neither add to it nor read it. Both are corrections to the ordinary transfers.
"""

import numpy as np

from vitriol.core.compute.kernels import Buffer
from vitriol.core.selection import Selection
from vitriol.core.tiles import AROUND, TILE, TILE_VALUES
from vitriol.numerics.liquid.projection import Projection
from vitriol.numerics.liquid.sorted_particles import in_own_cells
from vitriol.numerics.liquid.transfer import MacGrid
from vitriol.numerics.splat import Splat
from vitriol.sim.liquids.phase import Phase
from vitriol.sim.liquids.viscous_walls import WallCells

_CORNERS = np.arange(8)[:, None] >> [2, 1, 0] & 1


class ThinWalls:
    """The particles whose stencils cross a wall into other liquid. Arrays are by particle, axis and corner."""

    def __init__(self, phase: Phase, grid: MacGrid, walls: WallCells) -> None:
        tiles, cells, self._cell, self._grid = phase.bins.tiles, walls.cells, walls.cell, grid
        is_cut, is_near = Buffer.zeros(cells.size), Buffer.zeros(cells.size)
        cut, normals = walls.cut, np.zeros((cells.size, 3), np.float32)
        is_cut.host[cells.storage.read()[cut]] = 1
        is_near.host[tiles.indices((cells.coords.read()[cut, None] + AROUND).reshape(-1, 3))] = 1
        normals[cells.storage.read()[walls.listed]] = walls.normals
        near = Selection.over(in_own_cells(phase.bins, self._cell, phase.position, is_near))
        points = near.read(phase.position)
        reaches = Splat(tiles, self._cell, points).read(is_cut) > 0
        self._chosen, points = near.indices[reaches], points[reaches]
        self._wall = walls.nearest(points)

        at = (points / self._cell)[:, None] - 0.5 + 0.5 * np.eye(3)
        coords = np.floor(at).astype(int)[:, :, None] + _CORNERS
        self._offsets = coords - at[:, :, None]
        index = tiles.find(coords.reshape(-1, 3) // TILE).reshape(coords.shape[:3]) * TILE_VALUES
        index += coords % TILE @ [TILE * TILE, TILE, 1]
        self._faces = 3 * index + np.arange(3)[:, None]
        shares = 1 - np.abs(self._offsets)
        self._weights = shares.prod(-1)
        self._slopes = np.roll(shares, 1, -1) * np.roll(shares, 2, -1) * (2 * _CORNERS - 1) / self._cell

        normal = self._wall.normal[:, None, None]
        across = ((normals[index] * normal).sum(-1) < -0.3) & ((self._offsets * normal).sum(-1) < 0.5)
        whole = grid.face_weight.read().ravel()[self._faces] / np.float32(phase.volume * phase.density)
        self._far_weight = whole - self._on_faces(self._weights * across)
        self._shared = across & (self._far_weight > 0.02 * whole)
        self._across = across & self._shared.any((1, 2), keepdims=True)

    def correct_grid(self, velocity: Buffer, affine: Buffer | None) -> None:
        """Take out of the grid's velocities what `to_grid` brought through the wall."""
        given, faces = velocity.read()[self._chosen][..., None], self._grid.velocity.host.ravel()
        if affine is not None:
            gradient = affine.read()[self._chosen].reshape(-1, 3, 1, 3)
            given = given + self._cell * (gradient * self._offsets).sum(-1)
        change = self._on_faces(self._shared * self._weights * (faces[self._faces] - given))
        faces[self._faces[self._shared]] += change[self._shared] / self._far_weight[self._shared]

    def correct_particles(
        self, flow: Projection, flip_ratio: float, dt: float, velocity: Buffer, affine: Buffer | None, target: Buffer
    ) -> None:
        """Take out of the particles what `to_particles` read through the wall."""
        before, after = (each.read().ravel()[self._faces] for each in (self._grid.velocity, flow.velocity))
        change = self._ghost_change(after - flip_ratio * before, 1 - flip_ratio)
        motion = self._ghost_change(after + flow.drift.read().ravel()[self._faces], 1)
        velocity.host[self._chosen] += (change * self._weights).sum(-1)
        target.host[self._chosen] += dt * (motion * self._weights).sum(-1)
        if affine is not None:
            affine.host[self._chosen] += (change[..., None] * self._slopes).sum(2).reshape(-1, 9)

    def _ghost_change(self, values: np.ndarray, moving: float) -> np.ndarray:
        """Return the change that gives each face across the wall the free-slip velocity of the particle's own side.

        moving: the share of the wall's own velocity that the values hold.
        """
        ours, normal, wall = self._weights * ~self._across, self._wall.normal, moving * self._wall.velocity
        relative = (ours * (values - wall[..., None])).sum(-1) / np.maximum(ours.sum(-1), 1e-6)
        sliding = wall + relative - normal * (relative * normal).sum(1, keepdims=True)
        return np.asarray(self._across * (sliding[..., None] - values))

    def _on_faces(self, amounts: np.ndarray) -> np.ndarray:
        """Return, at each corner, the sum of all the particles' amounts on that face."""
        _, face = np.unique(self._faces.ravel(), return_inverse=True)
        return np.bincount(face, amounts.ravel())[face].reshape(amounts.shape)
