"""What viscosity and guides do in a liquid's step: from particles and colliders to the solve, and back to the grid."""

from dataclasses import dataclass

import numpy as np

from vitriol.core.compute.kernels import Buffer
from vitriol.core.errors import VitriolError
from vitriol.core.tiles import Tiles
from vitriol.geometry.colliders.colliders import Colliders
from vitriol.numerics.boundary import Boundary, Cut
from vitriol.numerics.liquid.level import PARTICLES_PER_CELL
from vitriol.numerics.liquid.projection import Projection, Yielding
from vitriol.numerics.liquid.transfer import Deposit
from vitriol.numerics.liquid.wet_cells import WetCells
from vitriol.numerics.splat import Splat
from vitriol.numerics.viscosity.solve import Thickened, thicken
from vitriol.numerics.viscosity.stress import Medium, Slide
from vitriol.sim.clock import Clock
from vitriol.sim.liquids.guides import GUIDES
from vitriol.sim.liquids.liquid import MOST_VISCOSITY, Liquid

TOLERANCE = 2e-3
_TOUCHING_CELLS = 0.6  # Liquid feels a wall once a particle is this near, and not as soon as its stencil reaches it.
_SLIDE_STIFFNESS = 30.0
_RIGID = 1e9  # A column of 100 cells this stiff sags a cell in half a million steps. More would only add rounding.
_MOST_CONTRAST = 1e4  # What float32 leaves the pressure solve.


@dataclass(frozen=True)
class Thickness:
    """A liquid's wet cells, with its viscosity, guides and walls on their faces."""

    cells: WetCells
    medium: Medium

    @classmethod
    def of(
        cls, liquid: Liquid, tiles: Tiles, grid: Deposit, boundary: Boundary, sticky: Colliders, slippery: Colliders,
        clock: Clock,
    ) -> "Thickness":  # fmt: skip
        cells = WetCells(tiles, grid.face_weight)
        mass = cells.of(grid.face_weight.read()) / np.float32(PARTICLES_PER_CELL)
        viscosity, grip, goal, drag = _on_faces(liquid, tiles, cells)
        stiffness = np.minimum(viscosity * np.float32(clock.kick / (liquid.density * liquid.cell**2)), _RIGID)
        # At a grip of one half, a guide wins over viscosity on scales above a few cells.
        guide = grip / (1.001 - grip) * mass * (1 + 0.1 * stiffness)
        if drag is not None:  # A guide toward rest.
            both = guide + mass * drag * np.float32(clock.kick)
            guide, goal = both, goal * guide / np.maximum(both, 1e-20)
        near = cells.of(boundary.cut.read()) & Cut.NEAR != 0
        gap, wall = _sticky_walls(liquid, cells, near & _touched(liquid, tiles, cells, sticky, clock), sticky, clock)
        sliding = near & _touched(liquid, tiles, cells, slippery, clock)
        slides = _slippery_walls(liquid, cells, sliding, slippery, clock, mass, stiffness) if sliding.any() else None
        return cls(cells, Medium(mass, stiffness, gap, wall, guide, goal, slides))

    def solve(self, velocity: Buffer, dt_over_cell: float) -> tuple[Buffer, Thickened]:
        """Let viscosity act on the grid's face velocities. Return them, and how the solve went."""
        solved = thicken(self.cells, self.medium, self.cells.of(velocity.read()), TOLERANCE, dt_over_cell)
        return self.cells.onto(velocity, solved.velocity), solved

    def turn(self, projected: Projection, solved: Thickened) -> None:
        """Apply `solved.turning` to the projection that followed it."""
        for grid, change in zip((projected.velocity, projected.drift), solved.turning or (), strict=False):
            self.cells.onto(grid, self.cells.of(grid.read()) + change)

    def yielding(self) -> Yielding:
        """Return how the faces give way to pressure and volume correction, which must not bend a stiff part."""
        medium, shape = self.medium, (self.cells.size, 3)
        burden = 1 + 0.1 * medium.stiffness + medium.guide / np.maximum(medium.mass, 1e-20)
        lightest = burden.min(initial=np.inf, where=medium.mass > 0.25)
        mobility = np.clip(lightest / burden, 1 / _MOST_CONTRAST, 1)
        grids = Buffer.empty(shape), Buffer.empty(shape)
        for grid in grids:
            grid.host.fill(1)
        return Yielding(*map(self.cells.onto, grids, (mobility, 1 / burden)))


def _on_faces(
    liquid: Liquid, tiles: Tiles, cells: WetCells
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray | None]:
    """Return the viscosity (Pa·s), the grip of guides (0 to 1), the velocity they ask for (m/s) and any drag (1/s)."""
    particles, shape = liquid.particles, (cells.count, 3)
    viscosity, grip, goal = np.full(shape, liquid.viscosity, np.float32), *np.zeros((2, *shape), np.float32)
    columns = {name: particles[name] for name in GUIDES if name in particles and particles[name].any()}
    if "_grip" in columns:
        columns |= dict(zip("xyz", particles["_goal"].T * particles["_grip"], strict=True))
    if "viscosity" in particles:
        # A plain mean would let one cold particle freeze all that its stencil reaches.
        columns["viscosity"] = np.log(np.maximum(_own_viscosity(liquid), 1e-9), dtype=np.float32)
    if not columns:
        return viscosity, grip, goal, None

    splat = Splat(tiles, liquid.cell, particles.buffer("position").read())
    sums = splat.spread(np.stack([np.ones(len(particles), np.float32), *columns.values()], 1)).read()
    weight, *totals = map(cells.on_faces, sums.reshape(len(columns) + 1, -1))
    means = {name: total / np.maximum(weight, 1e-20) for name, total in zip(columns, totals, strict=True)}
    if "viscosity" in means:
        viscosity = np.exp(means["viscosity"])
    if "_steady" in means:
        grip[:, ::2] = means["_steady"][:, ::2]
    if "_grip" in means:
        grip = np.maximum(grip, means["_grip"])
        goal = np.stack([means[name][:, axis] for axis, name in enumerate("xyz")], 1) / np.maximum(grip, 1e-20)
    if "_held" in means:  # A face on the edge of a held part is half held, and must not give at all.
        held = np.minimum(2.2 * means["_held"], 1) ** 3
        grip, goal = np.maximum(grip, held), goal * (1 - held)
    return viscosity, np.minimum(grip, 1), goal, means.get("_drag")


def _own_viscosity(liquid: Liquid) -> np.ndarray:
    own = liquid.particles.buffer("viscosity").read()
    if not (own.ndim == 1 and 0 <= own.min() <= own.max() <= np.float32(MOST_VISCOSITY)):
        raise VitriolError(
            f"The attribute 'viscosity' runs from {own.min():g} to {own.max():g}; "
            f"make it one number for each particle, from 0 to {MOST_VISCOSITY:g} Pa·s."
        )
    return np.where(own > 0, own, liquid.viscosity)


def _touched(liquid: Liquid, tiles: Tiles, cells: WetCells, colliders: Colliders, clock: Clock) -> np.ndarray:
    """Return which cells are beside a particle that touches some colliders."""
    if not colliders.members:
        return np.zeros(cells.count, bool)
    position = liquid.particles.buffer("position")
    touching = position.read()[colliders.distance(position, clock.time, clock.dt) < _TOUCHING_CELLS * liquid.cell]
    reached = cells.of(Splat(tiles, liquid.cell, touching).spread(np.ones(len(touching))).read()) > 0
    reached[cells.neighbours[reached]] = True
    reached[0] = False
    return reached


def _sticky_walls(
    liquid: Liquid, cells: WetCells, chosen: np.ndarray, colliders: Colliders, clock: Clock
) -> tuple[np.ndarray, np.ndarray]:
    gap, wall = np.ones((cells.count, 3), np.float32), np.zeros((cells.count, 3), np.float32)
    if chosen.any():
        faces = (cells.coords[chosen][:, None] + 0.5 - 0.5 * np.eye(3)) * liquid.cell
        found = colliders.query(Buffer(faces.reshape(-1, 3).astype(np.float32)), clock.time, clock.dt)
        gap[chosen] = found.distance.reshape(-1, 3) / liquid.cell
        wall[chosen] = np.einsum("naa->na", found.velocity.reshape(-1, 3, 3))
    return gap, wall


def _slippery_walls(
    liquid: Liquid, cells: WetCells, chosen: np.ndarray, colliders: Colliders, clock: Clock, mass: np.ndarray,
    stiffness: np.ndarray,
) -> np.ndarray:  # fmt: skip
    """Return rows that stop the layer of cells on a wall from moving along its normal, and leave them free across."""
    listed = np.flatnonzero(chosen)
    middles = ((cells.coords[listed] + 0.5) * liquid.cell).astype(np.float32)
    found = colliders.query(Buffer(middles), clock.time, clock.dt)
    distance = found.distance / liquid.cell
    above = cells.neighbours[listed, 1::2]
    masses, firmness = (np.stack([each[listed], each[above, [0, 1, 2]]], 2) for each in (mass, mass * stiffness))
    # Each component is read where its own axis comes nearest to the wall, from whichever faces are wet.
    toward = np.clip(-distance[:, None] * found.normal, -0.499, 0.499)[..., None]
    shares = (0.5 + toward * [-1, 1]) * (masses > 0)
    whole = (distance > -0.4) & (distance <= 0.6) & shares.any(2).all(1)
    shares /= np.maximum(shares.sum(2, keepdims=True), 1e-9)
    root = np.sqrt(_SLIDE_STIFFNESS * firmness.mean((1, 2)) * whole)[:, None]
    slides = np.zeros((cells.count, Slide.STRIDE), np.float32)
    slides[listed, :6] = root * (shares * found.normal[..., None]).reshape(-1, 6)
    slides[listed, Slide.GOAL] = root[:, 0] * (found.normal * found.velocity).sum(1)
    return slides
