"""Free bodies in a liquid's step: pressure, viscosity and spray push them, and they push back."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from vitriol.core.compute.kernels import Buffer
from vitriol.core.tiles import TILE, TILE_VALUES, Tiles
from vitriol.geometry.colliders.colliders import Colliders
from vitriol.geometry.colliders.sweep import Blows
from vitriol.geometry.colliders.wetted import GridBodies, wetted_faces
from vitriol.numerics.boundary import Boundary
from vitriol.numerics.coupling import Attached, BodyCoupling, BodyFaces
from vitriol.numerics.liquid.mixture import Mixture
from vitriol.numerics.liquid.momentum import tile_momentum
from vitriol.numerics.liquid.projection import Projection
from vitriol.numerics.liquid.rest_frames import RestFrames
from vitriol.numerics.liquid.sdf import LiquidSdf
from vitriol.numerics.regions import label_regions
from vitriol.numerics.viscosity.bodies import ViscousBodies
from vitriol.numerics.viscosity.stress import SlipColumn, ViscousFaces
from vitriol.sim.clock import Clock
from vitriol.sim.liquids.phase import Phase
from vitriol.sim.liquids.viscous_walls import WallCells
from vitriol.sim.solids.bodies import FreeBodies

_ROUNDS = 3  # The most pressure solves that alternate with contacts.
_AGREED_CELLS = 0.1  # They stop once contacts move no wet face further than this in a step.


class Floating:
    """The free bodies among a step's colliders, on a grid of `cell` metres whose unit of density is given."""

    faces: BodyFaces | None = None  # From `wet`, if liquid presses on any.
    _held = np.zeros(0, int)  # The slots in which viscosity or a constraint ties liquid to anything else.

    def __init__(self, bodies: FreeBodies, colliders: Colliders, cell: float, density: float, clock: Clock) -> None:
        self.bodies, self._cell, self._unit, self._clock = bodies, cell, density * cell**3, clock
        self._on_grid, self._given = self.among(colliders), np.zeros((len(bodies), 6))

    def among(self, colliders: Colliders) -> GridBodies:
        numbers, step = self.bodies.numbers(colliders), (self._clock.time, self._clock.dt)
        boxes = np.concatenate([colliders.transforms(*step).boxes, np.zeros((1, 2, 3))])[numbers]
        return GridBodies(colliders.view(*step), numbers, boxes, self.bodies.centres)

    def with_gaps(self, tiles: Tiles) -> Tiles:
        """Return the liquid's tiles, with those in which the bodies that it reaches lie on something."""
        side, points = TILE * self._cell, self.bodies.contact_points
        if not len(points) or not (reached := self._on_grid.overlapping(tiles.coords * side, side).any(0)).any():
            return tiles
        blocks = Tiles(np.floor(points / self._cell / 2)).coords  # Of two cells, each with a margin of one.
        blocks = blocks[self._on_grid.overlapping(2 * self._cell * blocks, 2 * self._cell)[:, reached].any(1)]
        corners = 2 * blocks[:, None] + np.where(np.arange(8)[:, None] >> [2, 1, 0] & 1, 2, -1)
        return Tiles(np.concatenate([tiles.coords, corners.reshape(-1, 3) // TILE]))

    def wet(
        self, tiles: Tiles, boundary: Boundary, sdf: LiquidSdf, mixture: Mixture | None
    ) -> tuple[Boundary, Buffer] | None:
        """Find the faces that liquid presses on. If there are any, return a new boundary, and pressure offsets.

        With those, a cut cell solves for the pressure on the body's surface, so that buoyancy is smooth in the draught.
        A face across which the surface is no deeper is given back what it should not have.
        """
        if not self._on_grid.overlapping((TILE * tiles.coords[sdf.wet_tiles] - 1) * self._cell, 10 * self._cell).any():
            return None
        faces, heads = wetted_faces(self._on_grid, self.bodies.support, tiles, self._cell, boundary, sdf)
        if not len(faces.index):
            return None
        self.faces, self._walls = faces, Buffer(boundary.velocity.read().copy())
        own, offsets = heads.read()[faces.cells] * np.float32(self._clock.kick), Buffer.zeros(len(heads))
        if mixture is not None:
            density = mixture.cell_mass.read()[faces.cells] / mixture.grid.cell_weight.read()[faces.cells].clip(1e-20)
            own *= density[..., None]
        offsets.host[faces.cells] = whole = own.sum(2)
        lacking = (own[np.arange(len(own)), :, faces.index % 3] - whole) @ [1, -1]
        self._push(self._unit * faces.totals(faces.closed * lacking, len(self.bodies)))
        return replace(boundary, velocity=self._walls), offsets

    def solve_pressure(self, project: Callable[[BodyCoupling | None], Projection]) -> Projection:
        """Alternate a projection with the bodies' contacts, and leave the boundary with their new velocities."""
        if (faces := self.faces) is None:
            return project(None)
        bodies = self.bodies
        for left in reversed(range(_ROUNDS)):
            self._move_walls(faces)
            coupling = BodyCoupling(faces, bodies.velocities, self._unit * bodies.inverse_masses)
            flow = project(coupling)
            self._push(impulses := self._unit * coupling.impulses(flow.pressure.values))
            change = np.abs(faces.speeds(bodies.resolve_contacts())).max() * self._clock.dt
            if change < _AGREED_CELLS * self._cell or not left:
                break
            self._push(-impulses)
        self._move_walls(faces)
        return flow

    def in_viscosity(
        self, faces: ViscousFaces, stuck: WallCells, sliding: WallCells
    ) -> tuple[ViscousFaces, ViscousBodies | None]:
        """Return the faces with a guess of the bodies' velocities on their walls, and the bodies if any is wet."""
        axes, cell = np.tile(np.eye(3), (len(stuck.listed), 1)), self._cell
        points = (np.repeat(stuck.cells.coords.read()[stuck.listed], 3, 0) + 0.5 - 0.5 * axes) * cell
        near = self.attached(stuck.colliders, (3 * stuck.listed[:, None] + np.arange(3)).ravel(), points, axes)
        points = (sliding.cells.coords.read()[sliding.listed] + 0.5) * cell
        slip = self.attached(sliding.colliders, sliding.listed, points, sliding.normals)
        is_tied = (faces.gap.read() < 1) | (faces.friction.read() > 0)
        is_tied[near.index] = False
        self._held = (
            stuck.cells.storage.read()[(is_tied | (faces.guide.read() > 0)).reshape(-1, 3).any(1)] // TILE_VALUES
        )
        if not len(near.index) + len(slip.index):
            return faces, None
        # In stiff liquid the last step's velocity is far nearer to the answer, and the tolerance is relative.
        guess, is_wet = np.zeros((len(self.bodies), 6)), np.concatenate([near.body, slip.body])
        guess[is_wet] = (self.bodies.last_velocities - self.bodies.velocities)[is_wet]
        wall, velocities = faces.wall.read().copy(), self.bodies.velocities + guess
        wall[near.index] = near.speeds(velocities)
        faces = replace(faces, wall=Buffer(wall))
        if faces.slip is not None:  # A row is its normal, times the root of its stiffness.
            rows = faces.slip.read().reshape(-1, SlipColumn.STRIDE).copy()
            root = np.linalg.norm(rows[slip.index, :6].reshape(-1, 3, 2).sum(2), axis=1)
            slip = replace(slip, levers=root[:, None] * slip.levers)
            rows[slip.index, SlipColumn.TARGET] = slip.speeds(velocities)
            faces = replace(faces, slip=Buffer(rows.ravel()))
        return faces, ViscousBodies(self.bodies.masses / self._unit, guess, near, slip)

    def drag(self, changes: np.ndarray) -> None:
        """Take the (n, 6) changes of velocity that viscosity has found."""
        self._push(np.einsum("nij,nj->ni", self.bodies.masses, changes))

    def keep_momentum(
        self, tiles: Tiles, mass: Buffer, before: Buffer, flow: Projection, boundary: Boundary,
        frames: RestFrames,
    ) -> None:  # fmt: skip
        """Make the particles lose exactly the momentum that the bodies have gained, where nothing else has taken any.

        The solve weighs faces by their open area and particles by their own mass, which differ by some percent beside a
        body. Each connected body of liquid, with the bodies that it wets, shares what is left over as one velocity.
        """
        if (faces := self.faces) is None:
            return
        others = Buffer(boundary.face_fraction.read().copy())
        others.host.ravel()[faces.index] = 1
        sums, count = tile_momentum(tiles, mass, before, flow.velocity, flow.pressure.values, others), len(self.bodies)
        sums.is_walled[self._held] = True
        pairs = np.unique(faces.body.astype(np.int64) << 32 | frames.body[faces.cells.max(1) // TILE_VALUES])
        group = label_regions(np.column_stack([pairs >> 32, count + pairs % 2**32]), count + tiles.slots)
        member = np.append(group[:count], group[count + frames.body])

        def total(of_bodies: np.ndarray, of_slots: np.ndarray) -> np.ndarray:
            return np.stack([np.bincount(member, column) for column in np.vstack([of_bodies, of_slots]).T], 1)

        masses, nothing = np.tile(self.bodies.masses[:, :1, 0], 3), np.zeros((count, 3))
        is_free = (total(nothing, sums.is_walled) == 0) & (total(masses, 0 * sums.mass) > 0)
        if (is_free := is_free & (total(nothing, sums.mass) > 0)).any():
            surplus = total(self._given[:, :3], self._unit * sums.gain)
            shifts = (-surplus * is_free / np.maximum(total(masses, self._unit * sums.mass), 1e-30))[member]
            self.drag(np.pad(shifts[:count], ((0, 0), (0, 3))))
            flow.velocity.host.reshape(-1, TILE_VALUES, 3)[...] += shifts[count:, None].astype(np.float32)

    def take_blows(self, phase: Phase, blows: Blows) -> None:
        """Give the bodies the momentum that particles lost in hitting them.

        Each body and its particles collide as one, inelastically, or a light one would be thrown faster than they came.
        """
        lost, count = np.linalg.norm(blows.change, axis=1), len(self.bodies)
        normals, mass = blows.change / np.maximum(lost, 1e-30)[:, None], np.full(len(lost), phase.liquid.particle_mass)
        points = phase.position.read()[blows.particle] - self._clock.dt * self.bodies.velocities[blows.body, :3]
        hits = Attached(blows.particle, blows.body, self._on_grid.levers(blows.body, points, normals))
        together = self.bodies.masses + hits.masses(mass, count)
        changes = np.linalg.solve(together, hits.totals(-mass * lost, count)[..., None])[..., 0]
        self.drag(changes)
        phase.velocity.host[blows.particle] += normals * hits.speeds(changes)[:, None]

    def attached(self, colliders: Colliders, index: np.ndarray, points: np.ndarray, directions: np.ndarray) -> Attached:
        body = self.among(colliders).nearest_to(points) if len(points) else np.zeros(0, int)
        own = body >= 0
        return Attached(index[own], body[own], self._on_grid.levers(body[own], points[own], directions[own]))

    def _push(self, impulses: np.ndarray) -> None:
        self._given += impulses
        self.bodies.push(impulses)

    def _move_walls(self, faces: BodyFaces) -> None:
        self._walls.host.ravel()[faces.index] = faces.speeds(self.bodies.velocities)
