"""The world, which is everything that changes."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, TypeAlias, TypeVar

import numpy as np

from vitriol.core.deforming import Deforming
from vitriol.core.errors import VitriolError, unknown
from vitriol.core.internal import internal
from vitriol.core.particles import Particles
from vitriol.core.record import record
from vitriol.core.tiles import TILE_VALUES
from vitriol.geometry.colliders.colliders import Colliders
from vitriol.geometry.colliders.deforming_solid import DeformingSolid
from vitriol.geometry.solids.marks import Marks
from vitriol.geometry.solids.solid import Solid, Walls
from vitriol.sim.gases.gas import Gas
from vitriol.sim.liquids.liquid import Liquid
from vitriol.sim.swarms.swarm import Swarm

T = TypeVar("T")
Names: TypeAlias = str | Sequence[str] | None
"""One name, several, or None for every solid, character and wall in the world."""


@internal("anchor", "borrow", "collider_names", "colliders", "first_in_step", "move_to", "rigid_names", "scratch")
@record("world")
class World(Mapping[str, Any]):
    """The `elements` of a simulation by name, as in `World(acid=Liquid(0.01), floor=Walls.floor())`.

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
        """Return the element of that name, or `default` if there is none."""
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
                particles.move_origin(self.origin)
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
                    element.particles.move_origin(self.origin)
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
