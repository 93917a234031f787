"""The world, which is everything that changes, and the clock that operators read."""

import functools
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeAlias, TypeVar

import numpy as np

from vitriol.core.deforming import Deforming
from vitriol.core.errors import VitriolError, check_positive, check_range, unknown
from vitriol.core.particles import LONG_AGO, Particles
from vitriol.core.record import Stored, record
from vitriol.core.tiles import TILE_VALUES
from vitriol.geometry.colliders import Colliders
from vitriol.geometry.deforming_solid import DeformingSolid
from vitriol.geometry.marks import Marks
from vitriol.geometry.solid import Solid, Walls
from vitriol.numerics.level import PARTICLES_PER_CELL
from vitriol.numerics.level_set import LiquidGrids
from vitriol.sim.gas import Gas
from vitriol.sim.swarm import Swarm

T = TypeVar("T")
Names: TypeAlias = str | Sequence[str] | None
"""One name, several, or None for every solid, character and wall in the world."""
MOST_VISCOSITY = 1e20


@record("liquid")
class Liquid(Stored):
    """A liquid, carried by eight particles to each cell of `cell` metres.

    density: in kg/m³.
    viscosity: in Pa·s: 10 for honey, and 1e8 is rigid. A particle's own "viscosity", if above 0, replaces it.
    surface_tension: in N/m: 0.072 for water.
    """

    def __init__(
        self, cell: float, density: float = 1000.0, viscosity: float = 0.0, surface_tension: float = 0.0
    ) -> None:
        check_positive("A liquid's cell", cell)
        check_positive("A liquid's density", density)
        check_range("A liquid's viscosity", viscosity, 0, MOST_VISCOSITY)
        check_range("A liquid's surface_tension", surface_tension, 0, 1e9)
        self.cell, self.density = float(cell), float(density)
        self.viscosity, self.surface_tension = float(viscosity), float(surface_tension)
        self.particles = Particles(radius=cell / 4)
        self.ledger = {"emitted": 0.0, "released": 0.0, "drained": 0.0}
        self.fuel_ledger = {"emitted": 0.0, "drained": 0.0}
        self.level_set: LiquidGrids | None = None

    @property
    def delivered(self) -> Particles:
        """What stands for it in a delivery."""
        return self.particles

    @property
    def particle_volume(self) -> float:
        """The volume that one particle stands for, in m³."""
        return self.cell**3 / PARTICLES_PER_CELL

    @property
    def particle_mass(self) -> float:
        """The mass that one particle starts with, in kg."""
        return self.density * self.particle_volume

    @property
    def least_viscosity(self) -> float:
        """The viscosity of its runniest particle, in Pa·s."""
        if "viscosity" not in self.particles or not len(self.particles):
            return self.viscosity
        own = self.particles.buffer("viscosity").read()
        return float(np.where(own > 0, own, np.float32(self.viscosity)).min())

    @property
    def fuel(self) -> float:
        """The fuel that its particles hold, in kg."""
        return self._fuel_in(slice(None))

    @property
    def volume(self) -> float:
        """The volume of all particles, in m³."""
        return len(self.particles) * self.particle_volume

    def add(self, entry: str, positions: np.ndarray, columns: Mapping[str, Any]) -> None:
        """Add particles at positions relative to the origin, and book them in the ledger under `entry`."""
        count = len(self.particles)
        if "_born" in columns and "_born" not in self.particles:
            self.particles["_born"] = LONG_AGO
        self.particles.add(positions, **({"_born": LONG_AGO} if "_born" in self.particles else {}) | dict(columns))
        self.ledger[entry] = self.ledger.get(entry, 0.0) + len(positions) * self.particle_volume
        self.fuel_ledger["emitted"] += self._fuel_in(slice(count, None))

    def drain(self, drained: np.ndarray, entry: str = "drained") -> None:
        """Remove the particles that a boolean array marks, and book them under `entry`."""
        self.ledger[entry] = self.ledger.get(entry, 0.0) + int(drained.sum()) * self.particle_volume
        self.fuel_ledger["drained"] += self._fuel_in(drained)
        self.particles.keep(~drained)

    def _fuel_in(self, chosen: slice | np.ndarray) -> float:
        if "fuel" not in self.particles:
            return 0.0
        return float(self.particles.buffer("fuel").read()[chosen].sum(dtype=np.float64)) * self.particle_mass


@record("world")
class World(Mapping[str, Any]):
    """Liquids, gases, solids and walls by name, as in `World(acid=Liquid(0.01), floor=Walls.floor())`.

    Saving a world is a checkpoint. Particle positions are float32 about `origin`, which the world sets near its
    first solid, wall or source, so a scene far from zero loses no precision.
    """

    def __init__(self, /, **elements: Liquid | Gas | Swarm | Solid | Deforming | Walls | Marks) -> None:
        for name, element in elements.items():
            if not isinstance(element, Liquid | Gas | Swarm | Solid | Deforming | Walls | Marks):
                raise VitriolError(
                    f"The world's '{name}' is a {type(element).__name__}; "
                    "give a Liquid, Gas, Swarm, Solid, Deforming, Walls or Marks."
                )
        self._elements = elements
        self.origin = np.zeros(3)
        self.anchored = False
        self.time = 0.0
        self.steps = 0
        self.last_dt = 0.0
        self.memory: dict[int, dict[str, Any]] = {}
        self.notes: list[str] = []
        self.borrowed: dict[str, int] = {}  # The elements that `Replay` has put here, and from which frame.
        self._scratch: dict[Any, Any] = {}
        for element in elements.values():
            if isinstance(element, Solid):
                self.anchor(element.poses_at(0)[0, :3] @ np.append(element.field.origin, 1))
            elif isinstance(element, Deforming):
                self.anchor(element.at(0).bounds.mean(0))

    def to_record(self) -> dict[str, Any]:
        kept = ("origin", "anchored", "time", "steps", "last_dt", "memory", "notes")
        own = {name: element for name, element in self.items() if name not in self.borrowed}
        return {"elements": own} | {name: getattr(self, name) for name in kept}

    @classmethod
    def from_record(cls, elements: dict[str, Any], **stored: Any) -> "World":
        world = cls()
        vars(world).update(stored, _elements=elements)
        return world

    def __getitem__(self, name: str) -> Any:
        if name not in self._elements:
            raise unknown("element of the world", name, self._elements)
        return self._elements[name]

    def __contains__(self, name: object) -> bool:
        return name in self._elements

    def get(self, name: str, default: Any = None) -> Any:
        return self._elements.get(name, default)

    def __iter__(self) -> Iterator[str]:
        return iter(self._elements)

    def __len__(self) -> int:
        return len(self._elements)

    def liquid(self, name: str) -> Liquid:
        """Return the liquid of this name."""
        return self._typed(name, Liquid)

    def swarm(self, name: str) -> Swarm:
        """Return the swarm of this name."""
        return self._typed(name, Swarm)

    def carrier(self, name: str) -> Liquid | Swarm:
        """Return the liquid or swarm of this name, for an operator that needs only particles."""
        return self._typed(name, Liquid, Swarm)

    def deforming(self, name: str) -> Deforming:
        """Return the deforming mesh of this name."""
        return self._typed(name, Deforming)

    def gas(self, name: str) -> Gas:
        """Return the gas of this name."""
        return self._typed(name, Gas)

    def solid(self, name: str) -> Solid:
        """Return the solid of this name."""
        return self._typed(name, Solid)

    def marks(self, name: str) -> Marks:
        """Return the marks of this name."""
        return self._typed(name, Marks)

    def borrow(self, name: str, element: Any, frame: int) -> None:
        """Put another pass's element in the world, in place of the last one that was."""
        if name in self._elements and name not in self.borrowed:
            raise VitriolError(f"The world has a '{name}' of its own, so none can be replayed. Leave one out.")
        if isinstance(particles := getattr(element, "particles", None), Particles):
            if (particles.origin != self.origin).any():
                particles["position"], particles.origin = particles.world_positions - self.origin, self.origin
        self._elements[name], self.borrowed[name] = element, frame
        self._scratch.clear()

    def colliders(self, names: Names = None) -> Colliders:
        """Return the named solids, characters and walls as one collider."""
        chosen = self.collider_names(names)
        return self.scratch(chosen, lambda: Colliders([self._collider(name) for name in chosen], self.origin))

    def collider_names(self, names: Names = None) -> tuple[str, ...]:
        """Return the names that `names` stands for."""
        if names is None:
            kinds = Solid | Walls | Deforming if self._finest_cell() else Solid | Walls
            return tuple(name for name, element in self.items() if isinstance(element, kinds))
        return (names,) if isinstance(names, str) else tuple(names)

    def rigid_names(self) -> list[str]:
        """Return the names of the solids and walls."""
        return [name for name, element in self.items() if isinstance(element, Solid | Walls)]

    def scratch(self, key: Any, make: Callable[[], T]) -> T:
        """Return working data that is never stored, and is made again when missing."""
        if key not in self._scratch:
            self._scratch[key] = make()
        return self._scratch[key]

    def first_in_step(self, key: Any) -> bool:
        """Say whether this is the first time in this step that anything has asked about `key`."""
        last, self._scratch["step of", key] = self._scratch.get(("step of", key)), self.steps
        return last != self.steps

    def anchor(self, point: np.ndarray) -> None:
        """Set the origin near a point, unless it is set. Near zero it stays zero."""
        if self.anchored:
            return
        self.anchored = True
        if np.abs(point).max() > 16:
            self.origin = np.round(point)
            self._scratch.clear()
            for element in self.values():
                if isinstance(element, Liquid | Swarm):
                    element.particles["position"] = element.particles.world_positions - self.origin
                    element.particles.origin = self.origin
                elif isinstance(element, Gas):
                    element.origin = self.origin

    def move_to(self, time: float) -> None:
        """End a step at `time` seconds."""
        self.last_dt, self.time = time - self.time, time
        self.steps += 1
        for name, element in self.items():
            if isinstance(element, Solid | Deforming) and name not in self.borrowed:
                element.time = time

    def ledger(self) -> dict[str, dict[str, float]]:
        """Return each liquid's and solid's gains and losses so far, and what is present, in m³.

        A gas gives its counts of cells, and adds "fuel_kg", in which emitted = liquid + vapour + burnt + outflow.
        A swarm gives counts of particles.
        """
        own = {name: element for name, element in self.items() if name not in self.borrowed}
        counted = {name: element for name, element in own.items() if isinstance(element, Liquid | Solid)}
        rows = {name: element.ledger | {"present": element.volume} for name, element in counted.items()}
        liquids = [element for element in own.values() if isinstance(element, Liquid)]
        gases = [element for element in own.values() if isinstance(element, Gas)]
        rows |= {n: s.ledger | {"present": len(s.particles)} for n, s in own.items() if isinstance(s, Swarm)}
        for name, gas in own.items():
            if isinstance(gas, Gas):
                rows[name] = {"air_cells": len(gas.air) * TILE_VALUES, "fine_cells": len(gas.tiles) * TILE_VALUES}
        if gases:
            rows["fuel_kg"] = {
                "emitted": sum(each.fuel_ledger["emitted"] for each in liquids)
                + sum(g.ledger["injected"] for g in gases),
                "liquid": sum(each.fuel for each in liquids),
                "vapour": sum(gas.vapour for gas in gases),
                "burnt": sum(gas.ledger["burnt"] for gas in gases),
                "outflow": sum(each.fuel_ledger["drained"] for each in liquids)
                + sum(g.ledger["outflow"] for g in gases),
            }
        return rows

    def _collider(self, name: str) -> Solid | Walls | DeformingSolid:
        element = self._typed(name, Solid, Walls, Deforming)
        if not isinstance(element, Deforming):
            return element
        cell = self._finest_cell() or float(np.ptp(element.mesh.bounds, axis=0).max()) / 64
        return self.scratch((Deforming, name), lambda: DeformingSolid(element, cell, self.origin))

    def _finest_cell(self) -> float | None:
        """Return the cell that a character needs to meet the liquids and gases, if the world has any of its own."""
        own = [element for name, element in self.items() if name not in self.borrowed]
        return min((element.cell / 2 for element in own if isinstance(element, Liquid | Gas)), default=None)

    def _typed(self, name: str, *kinds: type) -> Any:
        if not isinstance(self[name], kinds):
            wanted = " or ".join(kind.__name__ for kind in kinds)
            raise VitriolError(f"The world's '{name}' is a {type(self[name]).__name__}; name a {wanted} here.")
        return self[name]


@dataclass
class Clock:
    """One operator's view of one step, which runs from `time` for `dt` seconds.

    memory: the operator's own dictionary, which is kept from step to step and in checkpoints.
    """

    time: float
    dt: float
    last_dt: float = 0.0
    memory: dict[str, Any] = field(default_factory=dict)
    seed: tuple[int, ...] = (0,)
    notes: list[str] = field(default_factory=list)

    @property
    def middle(self) -> float:
        """The time half way through the step, at which operators read their tracks."""
        return self.time + self.dt / 2

    @property
    def kick(self) -> float:
        """The seconds that a force acts for: from the middle of the last step to the middle of this one.

        A velocity is the mean over its step (the leapfrog rule), which makes a fall exact for any steps.
        """
        return (self.last_dt + self.dt) / 2

    def kicks(self, particles: Particles) -> np.ndarray:
        """Return `kick` for each particle. For one emitted in this step it runs from its birth, and may be negative."""
        if "_born" not in particles:
            return np.full(len(particles), self.kick, np.float32)
        return np.minimum(np.float32(self.middle) - particles.buffer("_born").read(), np.float32(self.kick))

    @functools.cached_property
    def random(self) -> np.random.Generator:
        """Random numbers that depend only on the run's seed, the step and the operator's place in the list."""
        return np.random.default_rng(self.seed)

    def warn(self, text: str) -> None:
        """Tell the user something, once in a run."""
        if text not in self.notes:
            self.notes.append(text)
