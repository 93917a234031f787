"""What a simulation will need, from its world and its sources, without taking a step.

Particles are counted from the sources, with nothing drained. How far a gas spreads is a guess.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from vitriol.core.deforming import Deforming
from vitriol.core.record import encode
from vitriol.core.tracks import number_at
from vitriol.geometry.shapes import Shape
from vitriol.geometry.solids.solid import Solid, Walls
from vitriol.sim.gases.flow import Flow
from vitriol.sim.gases.gas import Gas
from vitriol.sim.library import Library
from vitriol.sim.liquids.liquid import Liquid
from vitriol.sim.particles.pouring import Emit
from vitriol.sim.particles.sources import BYTES_PER_PARTICLE, Fill
from vitriol.sim.simulation import Simulation
from vitriol.sim.swarms.sparking import Spark
from vitriol.sim.swarms.swarm import Swarm
from vitriol.sim.world import World

_STORED_PER_PARTICLE = 44  # Bytes, with a few attributes.
_STORED_PER_CELL, _HELD_PER_CELL = 14, 150  # Bytes for each fine cell of a gas.
_MESHED_PER_SAMPLE = 5  # Bytes of mesh for each sample of a solid.
_GAS_SHARE = 0.15  # Of the box that it may fill, at the end.
_OPEN_CELLS = 100**3  # The box taken for a gas that has no limit.
_FLAME_VOLUME = 0.1  # In m³, for embers.


@dataclass
class Forecast:
    """rows: each element's name, its cell in metres, and how much of it there will be. The rest are in bytes."""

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
    found, ends = Forecast(), frame_duration * np.arange(1, frames + 1)
    for name, element in maker.world.items():
        if isinstance(element, Liquid | Swarm):
            counts = _particles(name, element, maker, ends)
            amount = f"{_rounded(counts.max())} particles" if counts.any() else "no source that can be counted"
            found.rows.append((name, element.cell, amount))
            found.memory += counts.max() * BYTES_PER_PARTICLE
            found.disk += counts.sum() * _STORED_PER_PARTICLE
        elif isinstance(element, Gas):
            cells = _GAS_SHARE * _room(name, element, maker) * element.detail**3
            finer = f", {element.detail} times as fine" if element.detail > 1 else ""
            found.rows.append((name, element.cell, f"perhaps {_rounded(cells)} cells{finer}"))
            found.memory += cells * _HELD_PER_CELL
            found.disk += cells * _STORED_PER_CELL * frames / 2
        else:
            size = _bytes_in(element)
            if isinstance(element, Solid):
                found.rows.append((name, element.cell, f"{_rounded(len(element.field.buffer))} samples"))
                found.meshes += _MESHED_PER_SAMPLE * len(element.field.buffer) * frames
            found.memory += 4 * size
            found.disk += size
    return found


def _particles(name: str, carrier: Liquid | Swarm, simulation: Simulation, ends: np.ndarray) -> np.ndarray:
    """Return how many are alive at the end of each frame."""
    times = np.linspace(-simulation.preroll, ends[-1], 201)
    born = np.full(len(times), float(len(carrier.particles)))
    life = carrier.lifetime if isinstance(carrier, Swarm) else math.inf
    for step in simulation.steps:
        if isinstance(step, Fill) and step.element == name:
            born += (times >= step.time) * _volume(step, simulation.world) / carrier.particle_volume
        elif isinstance(step, Emit) and step.element == name:
            spans = times.clip(step.start, step.stop).tolist()
            born[1:] += np.cumsum([step.count(carrier, *spans[n : n + 2]) for n in range(len(spans) - 1)])
        elif isinstance(step, Spark) and step.swarm == name:
            born += [_FLAME_VOLUME * number_at(step.rate, time) * number_at(step.lifetime, time) for time in times]
    return np.interp(ends, times, born) - np.interp(np.maximum(ends - life, -1e30), times, born, left=0)


def _volume(fill: Fill, world: World) -> float:
    given = fill.shape.at(fill.time) if isinstance(fill.shape, Deforming) else fill.shape
    total = 0.0
    for shape in given if isinstance(given, Sequence) else [given]:
        mesh = shape.mesh() if isinstance(shape, Shape) else shape
        inside = _box_volume([mesh.bounds, *_walls(world)]) / max(_box_volume([mesh.bounds]), 1e-300)
        total += abs(mesh.volume) * inside
    return total


def _room(name: str, gas: Gas, simulation: Simulation) -> float:
    """Return the cells in the box that a gas is kept in."""
    limits = [
        step.limit.bounds for step in simulation.steps if isinstance(step, Flow) and step.gas == name and step.limit
    ]
    cells = _box_volume([*limits, *_walls(simulation.world)]) / gas.cell**3
    return cells if math.isfinite(cells) else _OPEN_CELLS


def _walls(world: World) -> list[np.ndarray]:
    return [each.bounds for each in world.values() if isinstance(each, Walls)]


def _box_volume(boxes: list[np.ndarray]) -> float:
    """Return the volume that some boxes have in common."""
    corners = np.array([Walls().bounds, *boxes])
    return float(np.prod((corners[:, 1].min(0) - corners[:, 0].max(0)).clip(1e-30)))


def _bytes_in(element: Any) -> int:
    sizes: list[int] = []
    encode(element, lambda array: sizes.append(array.nbytes))
    return sum(sizes)


def _rounded(count: float) -> str:
    return f"{float(f'{count:.2g}'):,.0f}"
