"""The ledger's row "heat_j": the heat that a world's liquids hold above the room's temperature, and where it went."""

import contextlib
from collections.abc import Iterator
from typing import Any

import numpy as np

from vitriol.core.compute.kernels import Buffer, Floats, in_runs_of, kernel, qd
from vitriol.core.maths import ROOM_TEMPERATURE
from vitriol.numerics import masks
from vitriol.sim.liquids.liquid import Liquid
from vitriol.sim.world import World


def track_heat(world: World) -> None:
    """Give a world's ledger the row. An operator that moves heat between things calls this before it moves any."""
    for name, element in world.items():
        if isinstance(element, Liquid) and name not in world.borrowed and element.heat_ledger is None:
            element.heat_ledger = {"emitted": element.heat()}


@contextlib.contextmanager
def booking_heat(element: Any, loss: str = "lost") -> Iterator[None]:
    """Book what a block does to the temperatures of a liquid, whose particles it must not add, remove or sort.

    Rises are "added", and falls go under `loss`. It does nothing for other elements, or where heat is not tracked.
    A block that uses NumPy must ask for the column itself, since a kernel takes it first.
    """
    if not isinstance(element, Liquid) or element.heat_ledger is None:
        yield
        return
    before = masks.scaled(element.particles.floats("temperature"), 1.0)
    yield
    after, totals = element.particles.floats("temperature"), Buffer.empty(2 * -(-len(before) // 128))
    _sum_changes(before.constant, after.constant, len(before), ROOM_TEMPERATURE, totals)
    gained, lost = totals.read().reshape(-1, 2).sum(0, dtype=np.float64) * element.particle_capacity
    element.book_heat("added", gained)
    element.book_heat(loss, lost)


@kernel
def _sum_changes(before: Floats, after: Floats, count: int, room: float, totals: Floats) -> None:
    in_runs_of(64)
    for block in range((count + 127) // 128):
        gained, lost = 0.0, 0.0
        for n in range(block * 128, qd.min(block * 128 + 128, count)):
            change = qd.select(after[n] == 0, room, after[n]) - qd.select(before[n] == 0, room, before[n])
            gained, lost = gained + qd.max(change, 0.0), lost - qd.min(change, 0.0)
        totals[2 * block], totals[2 * block + 1] = gained, lost
