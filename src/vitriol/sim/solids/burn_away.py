"""Using up what burns."""

import math
from dataclasses import KW_ONLY, dataclass

import numpy as np

from vitriol.core.causal import causal
from vitriol.core.compute.kernels import Buffer
from vitriol.core.errors import check_positive, check_range
from vitriol.core.internal import internal
from vitriol.core.tiles import AROUND
from vitriol.core.tracks import Number, check_number, number_at
from vitriol.geometry.solids.erosion import Appetite, Pitting, Reached, erode, spheres_about
from vitriol.geometry.solids.marks import NEVER, Marks
from vitriol.geometry.solids.matter import Matter
from vitriol.sim.clock import Clock
from vitriol.sim.solids.marked_surface import MarkedSurface, flame_strength, once_in
from vitriol.sim.uses import Use
from vitriol.sim.world import World

_DEEPEST_CELLS = 0.5  # In one cut, which the spheres then always reach.
_MINERAL = ("stone", "metal", "ice")  # Their fuel is what lies on them.
_DIRECTIONS = AROUND / np.maximum(np.linalg.norm(AROUND, axis=1), 1)[:, None]
_INHERITED = ("lit", "beyond")


@causal()
@internal("appetite")
@dataclass(frozen=True)
class BurnAway:
    """Use up a solid where `Scorch` has lit it: its surface recedes, and its marks follow. `Fall` drops what is freed.

    It recedes at flux / (share × density) m/s, times its substance's fuel. Stone and metal are never used up.
    The ledger's "wood_kg" has what is burnt = vapour + ash, and the solid counts that as eroded.

    flux, lasts: as in `Kindle`, whose vapour this is.
    share: of the lost mass, what becomes that vapour. At 1 wood recedes 2 mm a minute, as it really does. At 0.01 a
        plank burns through in seconds, with flames no larger.
    pitting: from 0 to 1, how much the rate varies through the solid, in pits of `pit_size` metres.
    interval: as in `Scorch`.
    """

    solid: str
    marks: str
    flux: Number = 0.02
    share: float = 1.0
    _: KW_ONLY
    lasts: float = 10.0
    pitting: float = 0.0
    pit_size: float = 0.05
    interval: float = 0.0

    def __post_init__(self) -> None:
        check_number("BurnAway's flux", self.flux, 0, 1e6)
        check_range("BurnAway's share", self.share, 1e-9, 1)
        check_positive("BurnAway's lasts", self.lasts)
        check_range("BurnAway's pitting", self.pitting, 0, 1)
        check_positive("BurnAway's pit_size", self.pit_size)
        check_range("BurnAway's interval", self.interval, 0, 1e6)

    def uses(self) -> list[Use]:
        return [Use(self.solid), Use(self.marks)]

    def __call__(self, world: World, clock: Clock) -> None:
        solid, marks = world.solid(self.solid), world.marks(self.marks)
        marks.ledger = marks.ledger or {"burnt": 0.0, "vapour": 0.0, "ash": 0.0}
        if (span := once_in(self.interval, clock)) is None or not (marks.grid("lit") < np.float32(NEVER)).any():
            return
        load = number_at(self.flux, span.middle) * span.dt / self.share
        fastest = load * (1 + self.pitting) * max([1.0, *solid.matter.figures("fuel", 1.0), *marks.fuel.values()])
        cuts = math.ceil(fastest / _densities(solid.matter).min() / (_DEEPEST_CELLS * solid.cell))
        for _ in range(cuts):
            if not (burnt := self._cut(world, span, load / cuts)):
                break
            for entry, share in (("burnt", 1.0), ("vapour", self.share), ("ash", 1 - self.share)):
                marks.ledger[entry] += share * burnt

    def _cut(self, world: World, clock: Clock, load: float) -> float:
        """Take `load` kg from each m² of wood that is in full flame, and return the kilograms."""
        whole = MarkedSurface.covered(world, self.solid, self.marks)
        solid, marks, matter = whole.solid, whole.marks, whole.solid.matter
        densities, fuels = _densities(matter), _fuels(matter, marks)
        strength = flame_strength(marks.grids["lit"][whole.cells], self.lasts, clock)
        alight, strength = whole.only(strength > 0), strength[strength > 0]
        gaps = world.colliders().distance(Buffer(alight.outside(world, solid.cell, solid.time)), solid.time, clock.dt)
        fuel = matter.on_surface(fuels, alight.points)
        strength *= (fuel > 0) & (gaps > 0.7 * solid.cell)  # As for `Kindle`, what is in a crack has no air.
        if not (wanted := load * solid.cell**2 * float((strength * fuel).sum(dtype=np.float64))):
            return 0.0
        # One sphere for each cell of the marks on each piece reaches all the samples, and is a quarter of the work.
        burning = np.flatnonzero(strength)
        keys = alight.cells[burning] * len(solid.pieces) + solid.piece_at(alight.points[burning])
        chosen = burning[np.unique(keys, return_index=True)[1]]

        def supplied(reached: Reached, areas: Buffer) -> np.ndarray:
            """Spheres reach past the edge of the fire, and must take no more for that."""
            some = np.flatnonzero(areas.read())
            loads = reached.doses.read()[some] * matter.on_surface(fuels, reached.points[some])
            taken = float((areas.read()[some] * loads).sum(dtype=np.float64)) * solid.cell**2
            return np.full(len(chosen), min(wanted / max(taken, 1e-30), 1.5))

        pitting = Pitting(self.pitting, self.pit_size, clock.seed[0])
        spheres = spheres_about(solid, alight.points[chosen], marks.cell + 0.75 * solid.cell, 0.0)
        was_bare = np.bincount(whole.cells, minlength=len(marks.grids["lit"])) > 0
        removal = erode(solid, spheres, fuels / densities, load * strength[chosen], pitting, None, supplied)
        _follow(MarkedSurface.of(solid, marks), was_bare, removal.points)
        return removal.mass(solid)

    def appetite(self, world: World) -> Appetite:
        return Appetite(_fuels(world.solid(self.solid).matter, world.marks(self.marks)) > 0)


def _fuels(matter: Matter, marks: Marks) -> np.ndarray:
    return matter.figures("fuel", 1.0, marks.fuel, "Kindle's fuel") * np.isfinite(_densities(matter))


def _densities(matter: Matter) -> np.ndarray:
    """Return each layer's kg/m³, or infinity for one that fire does not use up."""
    return np.where([each is not None and each.kind in _MINERAL for each in matter.layers], np.inf, matter.densities)


def _follow(surface: MarkedSurface, was_bare: np.ndarray, removed: np.ndarray) -> None:
    """Give the cells that a cut has laid bare the fire of those that were over them."""
    solid, marks = surface.solid, surface.marks
    fresh, is_cut = surface.only(~was_bare[surface.cells]), ~was_bare
    is_cut[marks.cells_of(solid.at_rest(removed))] = True
    around = marks.cells_of((fresh.rest[:, None] + solid.cell * AROUND).reshape(-1, 3)).reshape(-1, len(AROUND))
    outward = solid.field.sample_with_gradient(fresh.points)[1] @ _DIRECTIONS.T
    over = around[np.arange(len(around)), np.where(was_bare[around], outward, -np.inf).argmax(1)]
    for name in _INHERITED:
        marks.grid(name)[fresh.cells[was_bare[over]]] = marks.grid(name)[over[was_bare[over]]]
    deepest = surface.only(is_cut[surface.cells]).deepest()
    for name in ("depth", "spared"):  # `Scorch` must not take it for acid's work.
        np.maximum(marks.grid(name), deepest, out=marks.grid(name))
