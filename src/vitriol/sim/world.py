"""The world: a simulation's whole state."""

import math
import weakref
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, TypeAlias, TypeVar

import numpy as np

from vitriol.core.compute.device import gpu_in_use
from vitriol.core.compute.kernels import Buffer
from vitriol.core.deforming import Deforming
from vitriol.core.errors import VitriolError, unknown
from vitriol.core.internal import internal
from vitriol.core.particles import Particles
from vitriol.core.record import record
from vitriol.core.remeshed import Remeshed
from vitriol.geometry.colliders.colliders import Colliders
from vitriol.geometry.colliders.remeshed_solid import RemeshedSolid
from vitriol.geometry.solids.marks import Marks
from vitriol.geometry.solids.solid import Solid
from vitriol.geometry.solids.walls import Walls
from vitriol.numerics.reductions import extremes
from vitriol.sim.element import Element, ask
from vitriol.sim.gases.gas import Gas
from vitriol.sim.liquids.liquid import Liquid
from vitriol.sim.swarms.swarm import Swarm

_MANY = 1 << 16  # The numbers that are worth a launch.
T = TypeVar("T")
Names: TypeAlias = str | Sequence[str] | None
"""One name, several, or None for every solid, character and wall in the world."""


@internal(
    "anchor", "borrow", "collider_names", "colliders", "first_in_step", "first_nan", "give_back", "move_to",
    "rigid_names", "scratch", "scratch_of", "set_time", "transient",
)  # fmt: skip
@record("world")
class World(Mapping[str, Any]):
    """A simulation's state: its `elements` by name, as in `World(acid=Liquid(0.01), floor=Walls.floor())`.

    Saving a world is a checkpoint. Particle positions are float32 about `origin`, which the world sets near its
    first solid, wall or source, so a scene far from zero loses no precision.
    """

    def __init__(self, /, **elements: Any) -> None:
        for name, element in elements.items():
            if not getattr(type(element), "is_element", False):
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
        self.transient: dict[Any, Any] = {}  # What operators tell each other within a frame. It is never stored.
        self._scratch: dict[Any, Any] = {}
        for element in elements.values():
            if (point := ask(element, Element.anchor_point)) is not None:
                self.anchor(point)

    def to_record(self) -> dict[str, Any]:
        kept = ("origin", "anchored", "time", "steps", "last_dt", "memory", "notes")
        return {"elements": self._own()} | {name: getattr(self, name) for name in kept}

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

    def give_back(self, name: str) -> None:
        """Take a borrowed element out of the world, if it is there."""
        if self.borrowed.pop(name, None) is not None:
            del self._elements[name]
            self._scratch.clear()

    def colliders(self, names: Names = None) -> Colliders:
        """Return the named solids, characters and walls as one collider."""
        chosen = self.collider_names(names)
        return self.scratch(chosen, lambda: Colliders([self._collider(name) for name in chosen], self.origin))

    def collider_names(self, names: Names = None) -> tuple[str, ...]:
        """Return the names that `names` stands for. By default, characters count only if a grid solver needs them."""
        if names is None:
            return self.scratch(Element.collider, self._usual_colliders)
        return (names,) if isinstance(names, str) else tuple(names)

    def rigid_names(self) -> list[str]:
        """Return the names of the solids and walls."""
        return [name for name, element in self.items() if isinstance(ask(element, Element.collider), Solid | Walls)]

    def scratch(self, key: Any, make: Callable[[], T]) -> T:
        """Return working data that is never stored, and is made again when missing."""
        if key not in self._scratch:
            self._scratch[key] = make()
        return self._scratch[key]

    def scratch_of(self, operator: object, make: Callable[[], T]) -> T:
        """Return one operator's scratch. A user's own may make others in each step, at the addresses of dead ones."""
        kept: dict[int, tuple[weakref.ref[Any], Any]] = self.scratch(World.scratch_of, dict)
        for address in [address for address, (owner, _) in kept.items() if owner() is None]:
            del kept[address]
        if id(operator) not in kept:
            kept[id(operator)] = weakref.ref(operator), make()
        return kept[id(operator)][1]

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
                ask(element, Element.set_origin, self.origin)

    def move_to(self, time: float) -> None:
        """End a step at `time` seconds."""
        self.last_dt = time - self.time
        self.steps += 1
        self.set_time(time)

    def set_time(self, time: float) -> None:
        """Put it and its own elements at `time` seconds."""
        self.time = time
        for element in self._own().values():
            ask(element, Element.set_time, time)

    def ledger(self) -> dict[str, dict[str, float]]:
        """Return each liquid's and solid's gains and losses so far, and what is present, in m³.

        A gas gives its counts of cells, and adds "fuel_kg", in which emitted = liquid + vapour + burnt + outflow.
        A swarm gives counts of particles. Where heat moves between things, "heat_j" has the liquids' joules above the
        room's temperature: emitted + added = present + drained + boiled + melted + frozen + lost (to air and solids).
        """
        own = self._own()
        rows = {name: dict(row) for name, element in own.items() if (row := ask(element, Element.ledger_row))}
        shared = {row: entries for each in own.values() for row, entries in ask(each, Element.shared_rows).items()}
        return rows | {row: self._shared_row(row, entries) for row, entries in shared.items()}

    def first_nan(self) -> str | None:
        """Return what is NaN, or infinite where it cannot be, as in "the velocity of 'water'"."""
        for name, element in self._own().items():
            for part, values, must_be_finite in ask(element, Element.nan_checks):
                if values.size and values.dtype.kind == "f":
                    most = _greatest_size(values)
                    if not math.isfinite(most) if must_be_finite else math.isnan(most):
                        return f"the {part} of '{name}'"
        return None

    def _usual_colliders(self) -> tuple[str, ...]:
        if not self._finest_voxel():
            return tuple(self.rigid_names())
        return tuple(name for name, element in self.items() if ask(element, Element.collider) is not None)

    def _own(self) -> dict[str, Any]:
        return {name: element for name, element in self._elements.items() if name not in self.borrowed}

    def _shared_row(self, row: str, entries: Sequence[str]) -> dict[str, float]:
        """Each class of element is summed first, so rounding does not depend on how classes mix in the world."""
        by_class: dict[type, list[Mapping[str, float]]] = {}
        for element in self._own().values():
            by_class.setdefault(type(element), []).append(ask(element, Element.share_of, row))
        return {key: sum(sum(share.get(key, 0) for share in shares) for shares in by_class.values()) for key in entries}

    def _collider(self, name: str) -> Solid | Walls | RemeshedSolid:
        if (collider := ask(self[name], Element.collider)) is None:
            raise self._wrong_type(name, Solid, Walls, Deforming)
        if not isinstance(collider, Deforming):
            return collider
        voxel = self._finest_voxel()
        cell = voxel / 2 if voxel else float(np.ptp(collider.at(0).bounds, axis=0).max()) / 64
        if isinstance(collider, Remeshed):
            return self.scratch((Deforming, name), lambda: RemeshedSolid(collider, cell, self.origin))
        return self.scratch((Deforming, name), lambda: Solid({name: collider}, cell))

    def _finest_voxel(self) -> float | None:
        return min(filter(None, (ask(element, Element.voxel_size) for element in self._own().values())), default=None)

    def _typed(self, name: str, *kinds: type) -> Any:
        if not isinstance(element := self[name], kinds):
            raise self._wrong_type(name, *kinds)
        return element

    def _wrong_type(self, name: str, *kinds: type) -> VitriolError:
        wanted = " or ".join(kind.__name__ for kind in kinds)
        return VitriolError(f"The world's '{name}' is a {type(self[name]).__name__}; name a {wanted} here.")


def _greatest_size(values: np.ndarray) -> float:
    """Return the greatest absolute value, or NaN if there is one."""
    if values.size > _MANY and values.dtype == np.float32 and not gpu_in_use():
        return extremes(Buffer(values.ravel()))[1]
    return float(np.maximum(values.max(), -values.min()))
