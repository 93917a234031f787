"""Choosing a gas's active tiles for a step: coarse ones round what shows, and the fine ones that gas may reach."""

from dataclasses import dataclass

import numpy as np

from vitriol.core.compute.kernels import Buffer
from vitriol.core.tiles import TILE, Slot, Tiles
from vitriol.geometry.colliders.colliders import Colliders
from vitriol.geometry.colliders.open_cells import swept_tiles
from vitriol.geometry.solids.walls import Walls
from vitriol.numerics.faces import add_uniform
from vitriol.numerics.gas.refinement import FineBacktrace
from vitriol.numerics.gas.state import TileSummary
from vitriol.numerics.gas.upstream import found_upstream
from vitriol.numerics.nesting import in_parents, tiles_within
from vitriol.numerics.peaks import tile_max_abs
from vitriol.sim.clock import Clock
from vitriol.sim.gases.gas import Gas
from vitriol.sim.gases.transport import Transport

_SWEPT_SECONDS = 0.5  # For so long after a solid stops or passes, the air that it drove is still fast.


@dataclass(frozen=True)
class FineTiles:
    """Some `tiles`, their `bounds` as for `found_upstream`, and whether a solid has lately `stirred` each slot."""

    tiles: Tiles
    bounds: Buffer
    stirred: np.ndarray


def air_tiles(gas: Gas, summary: TileSummary, colliders: Colliders, padding: int, wind: np.ndarray | None) -> Tiles:
    """Return the coarse tiles within `padding` cells of the visible gas and the fast air."""
    showing = in_parents(gas.tiles.coords, summary.showing[Slot.FIRST :], gas.shift)
    coords, octants = map(np.concatenate, zip(showing, _fast_air(gas, wind), strict=True))
    return _tiles_at(gas, _allowed(tiles_within(coords, octants, padding), gas.cell, gas, colliders))


def fine_tiles(
    gas: Gas, summary: TileSummary, colliders: Colliders, backtrace: FineBacktrace, reach: int, clock: Clock
) -> FineTiles:
    """Return the fine tiles within `reach` cells of the visible gas, less those whose backtraces can find none."""
    near = tiles_within(gas.tiles.coords, summary.showing[Slot.FIRST :], reach)
    coords = _allowed(near, gas.fine_cell, gas, colliders)
    gas.check_size(len(coords), len(gas.air))
    stirred = _recently_swept(coords, swept_tiles(colliders, clock.time, clock.dt, coords, gas.fine_cell, reach), clock)
    # A solid that moves may take a path anywhere within reach, and a sealed space shares out its gas.
    kept, bounds = stirred | clock.memory["shut in"], backtrace.bounds(coords).host.reshape(-1, 6)
    bounds[kept] = reach - 1
    kept |= found_upstream(coords, Buffer(bounds.ravel()), gas.tiles, np.sign(summary.channels), summary.octants) > 0
    return FineTiles(_tiles_at(gas, coords[kept]), Buffer(bounds[kept].ravel()), np.append([False] * 2, stirred[kept]))


def _allowed(tiles: Tiles, cell: float, gas: Gas, colliders: Colliders) -> np.ndarray:
    """Return the coordinates of some tiles, less those wholly beyond the limit or a wall."""
    walls = [each for each in colliders.members if isinstance(each, Walls)]
    boxes = [each.bounds + np.array([[0], [0.99 * gas.cell]]) for each in walls]
    if gas.limit is not None:
        boxes.append(gas.limit + (int(Transport.FADE_CELLS) + 1) * gas.cell * np.array([[-1], [1]]))
    if not boxes:
        return tiles.coords
    low, high = np.floor((np.array(boxes) - gas.origin) / (cell * TILE) + 1e-4).swapaxes(0, 1)
    return tiles.coords[((tiles.coords >= low.max(0)) & (tiles.coords <= high.min(0))).all(1)]


def _tiles_at(gas: Gas, coords: np.ndarray) -> Tiles:
    tiles = Tiles(coords)
    return next((old for old in (gas.air, gas.tiles) if old.same_as(tiles)), tiles)  # Reuse its hash table.


def _fast_air(gas: Gas, wind: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
    """Return the tiles, and their eighths, in which a source has set the air moving fast, visible or not."""
    if not gas.blown:
        return np.zeros((0, 3), np.int32), np.zeros(0, np.int32)
    own = gas.velocity if wind is None else add_uniform(gas.velocity, -wind, gas.velocity.like(len(gas.velocity)))
    speeds = tile_max_abs(own).reshape(3, -1)[:, 2:].max(0)
    fast = gas.air.coords[speeds > max(0.15 * speeds.max(initial=0), gas.cell)]
    return fast, np.full(len(fast), 0x81)  # Two opposite corners.


def _recently_swept(coords: np.ndarray, swept: np.ndarray, clock: Clock) -> np.ndarray:
    """Say for each of some sorted tiles whether a moving solid has swept it lately."""
    if not swept.any() and "swept" not in clock.memory:
        return swept
    times = np.full(len(coords) + Slot.FIRST, -np.inf)
    if "swept" in clock.memory:
        times[Tiles(coords).find(clock.memory.pop("swept"))] = clock.memory.pop("swept at")
    times = np.where(swept, clock.time, times[Slot.FIRST :])
    if (stirred := times > clock.time - _SWEPT_SECONDS).any():
        clock.memory["swept"], clock.memory["swept at"] = coords[stirred], times[stirred]
    return stirred
