"""Estimating a simulation's memory and disk, from its world and its sources, without taking a step.

Particles are counted from the sources, with nothing drained. How far a gas spreads is a guess.
"""

import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from vitriol.core.deforming import Deforming
from vitriol.core.record import encode
from vitriol.core.tracks import number_at
from vitriol.geometry.solids.walls import Walls
from vitriol.sim.element import Element, ask
from vitriol.sim.gases.flow import Flow
from vitriol.sim.library import Library
from vitriol.sim.liquids.liquid import Liquid
from vitriol.sim.particles.emitters import Emit
from vitriol.sim.particles.sources import BYTES_PER_PARTICLE, Fill
from vitriol.sim.region import as_list, as_mesh
from vitriol.sim.simulation import Simulation
from vitriol.sim.swarms.embers import Spark
from vitriol.sim.swarms.swarm import Swarm
from vitriol.sim.world import World

_STORED_PER_PARTICLE = 44  # Bytes, with a few attributes.
_STORED_PER_CELL, _HELD_PER_CELL = 6, 150  # Bytes for each fine cell of a gas, which is delivered in half floats.
_MESHED_PER_SAMPLE = 2  # Bytes of mesh for each sample of a solid.
_GAS_SHARE = 0.15  # Of the box that it may fill, at the end.
_OPEN_CELLS = 100**3  # The box taken for a gas that has no limit.
_FLAME_VOLUME = 0.1  # In m³, for embers.


@dataclass
class Forecast:
    """rows: each element's name, its voxel size in metres, and how much of it there will be. The rest are in bytes,
    before any compression.
    """

    rows: list[tuple[str, float, str]] = field(default_factory=list)
    memory: float = 0.0
    disk: float = 0.0
    meshes: float = 0.0  # What a pass that meshes its solids would store.


def forecast(maker: Any, frames: int, frame_duration: float) -> Forecast | None:
    """Return the needs of a `Simulation` or a `Library` over a shot, or None for anything else."""
    if isinstance(maker, Library):
        maker, frames = maker.simulation, math.ceil(maker.seconds / frame_duration)
    if not isinstance(maker, Simulation):
        return None
    total, frame_ends = Forecast(), frame_duration * np.arange(1, frames + 1)
    for name, element in maker.world.items():
        ask(element, Element.estimate, Estimator(name, maker, frame_ends, total))
    return total


@dataclass(frozen=True)
class Estimator:
    """Adds the element of one `name` to a `total`. Its `estimate` hook calls the methods that describe it."""

    name: str
    simulation: Simulation
    frame_ends: np.ndarray  # In seconds.
    total: Forecast

    def add_particles(self, carrier: Liquid | Swarm, lifetime: float = math.inf) -> None:
        """Add the particles that are there, and those that its sources will give."""
        ends = self.frame_ends
        times = np.linspace(-self.simulation.preroll, ends[-1], 201)
        born = np.full(len(times), float(len(carrier.particles)))
        for step in self.simulation.steps:
            if isinstance(step, Fill) and step.element == self.name:
                born += (times >= step.time) * _volume(step, self.simulation.world) / carrier.particle_volume
            elif isinstance(step, Emit) and step.element == self.name:
                spans = times.clip(step.start, step.stop).tolist()
                born[1:] += np.cumsum([step.count(carrier, *spans[n : n + 2]) for n in range(len(spans) - 1)])
            elif isinstance(step, Spark) and step.swarm == self.name:
                born += [_FLAME_VOLUME * number_at(step.rate, time) * number_at(step.lifetime, time) for time in times]
        alive = np.interp(ends, times, born) - np.interp(np.maximum(ends - lifetime, -1e30), times, born, left=0)
        amount = f"{_rounded(alive.max())} particles" if alive.any() else "no source that can be counted"
        self.total.rows.append((self.name, carrier.cell, amount))
        self.total.memory += alive.max() * BYTES_PER_PARTICLE
        self.total.disk += alive.sum() * _STORED_PER_PARTICLE

    def add_gas(self, cell: float, detail: int) -> None:
        """Add a sparse grid that fills a share of the box that its solver and the walls keep it in."""
        flows = [step for step in self.simulation.steps if isinstance(step, Flow) and step.gas == self.name]
        limits = [flow.limit.bounds for flow in flows if flow.limit]
        in_box = _box_volume([*limits, *_walls(self.simulation.world)]) / cell**3
        cells = _GAS_SHARE * (in_box if math.isfinite(in_box) else _OPEN_CELLS) * detail**3
        finer = f", {detail} times as fine" if detail > 1 else ""
        self.total.rows.append((self.name, cell, f"perhaps {_rounded(cells)} cells{finer}"))
        self.total.memory += cells * _HELD_PER_CELL
        self.total.disk += cells * _STORED_PER_CELL * len(self.frame_ends) / 2

    def add_sdf(self, cell: float, samples: int) -> None:
        """Add the row of an SDF, and its mesh on every frame."""
        self.total.rows.append((self.name, cell, f"{_rounded(samples)} samples"))
        self.total.meshes += _MESHED_PER_SAMPLE * samples * len(self.frame_ends)

    def add_record(self, element: Any) -> None:
        """Add a record that is stored once, at its present size."""
        sizes: list[int] = []
        encode(element, lambda array: sizes.append(array.nbytes))
        self.total.memory += 4 * sum(sizes)
        self.total.disk += sum(sizes)


def _volume(fill: Fill, world: World) -> float:
    given = fill.shape.at(fill.time) if isinstance(fill.shape, Deforming) else fill.shape
    total = 0.0
    for mesh in map(as_mesh, as_list(given)):
        inside = _box_volume([mesh.bounds, *_walls(world)]) / max(_box_volume([mesh.bounds]), 1e-300)
        total += abs(mesh.volume) * inside
    return total


def _walls(world: World) -> list[np.ndarray]:
    return [each.bounds for each in world.values() if isinstance(each, Walls)]


def _box_volume(boxes: list[np.ndarray]) -> float:
    """Return the volume that some boxes have in common."""
    corners = np.array([Walls().bounds, *boxes])
    return float(np.prod((corners[:, 1].min(0) - corners[:, 0].max(0)).clip(1e-30)))


def _rounded(count: float) -> str:
    return f"{float(f'{count:.2g}'):,.0f}"
