"""Moving what a gas holds, with every kilogram of its fuel accounted for."""

import math
from enum import IntEnum

import numpy as np

from vitriol.core.kernels import Buffer, Floats, Ints, in_runs_of, kernel, qd
from vitriol.core.tiles import TILE, TILE_VALUES, Tiles, TilesView, sample_at
from vitriol.geometry.shapes import Box
from vitriol.numerics.advection import Moves, advect
from vitriol.numerics.gas_state import Channel, Contents, Survey, faintest, growth_now, held
from vitriol.numerics.nesting import Nest, parent_of
from vitriol.numerics.refinement import stop_at_solids
from vitriol.sim.gas import Gas

_NEAR_SOLID = 1 << int(Channel.COUNT)
_MOST_RESTORED = 1.5


class Fade(IntEnum):
    CELLS = 6  # How far beyond its limit a gas is gone.


def thin_out(
    gas: Gas, tiles: Tiles, found: Survey, unmet: Buffer, limit: Box | None, travel: float
) -> tuple[np.ndarray, float]:
    """Move a gas to other tiles, fade it beyond `limit`, and dilute what is about to swell.

    Return the channels that each slot has, and the fuel that there should be once the gas has moved. `travel` is the
    farthest move, in coarse cells.
    """
    gas.check_room(len(tiles), len(gas.air))
    sources = np.concatenate([np.zeros(2, np.int32), gas.tiles.find(tiles.coords)])
    box = np.array([[-1e9] * 3, [1e9] * 3]) if limit is None else (limit.bounds - gas.origin) / gas.fine_cell
    old, channels = gas.contents, found.channels[sources]
    gas.tiles, gas.values = tiles, Buffer.zeros(Channel.COUNT * tiles.slots * TILE_VALUES)
    kept, corners = np.zeros(tiles.slots, np.float32), box.astype(np.float32).ravel()
    _thin_out(tiles.view, old, sources, channels, gas.nested(), unmet.constant, corners, travel, gas.values, kept)
    fuel = float(kept.sum(dtype=np.float64))
    gas.ledger["outflow"] += max(float(found.fuel.sum()) - fuel, 0.0) * gas.cell_mass
    return channels, fuel


def carry(
    gas: Gas, moves: Moves, channels: np.ndarray, reach: int, room: Buffer, closed: np.ndarray, fuel: float
) -> None:
    """Advect a gas by moves of up to `reach` cells, and scale its vapour to the total `fuel`.

    Interpolation gains or loses a little of everything. For fuel, which sets a fire's power, that is put right.
    """
    tiles, lying = gas.tiles, channels & (1 << Channel.LIQUID)
    channels = channels ^ lying | np.where(closed, _NEAR_SOLID, 0).astype(np.int32)
    for _ in range(math.ceil(reach / TILE)):
        channels = np.bitwise_or.reduce(channels[tiles.neighbours], 1)
    stop_at_solids(tiles, moves, room, np.flatnonzero(channels & _NEAR_SOLID))
    liquid = gas.channel(Channel.LIQUID)
    traces = faintest(gas.fine_cell) / 20
    traces[Channel.FRONT] = 1e-3
    gas.values = advect(tiles, gas.values, channels, traces[: Channel.LIQUID], moves, room, _NEAR_SOLID)
    if fuel or lying.any():
        values = gas.values.host.reshape(int(Channel.COUNT), -1)
        if lying.any():
            values[Channel.LIQUID] = liquid
        arrived = float(values[Channel.FUEL].sum(dtype=np.float64))
        # More is lost only where a solid has swallowed the gas, and that does not come back elsewhere.
        restored = min(fuel, _MOST_RESTORED * arrived)
        values[Channel.FUEL] *= restored / max(arrived, 1e-30)
        gas.ledger["outflow"] += (fuel - restored) * gas.cell_mass


@kernel
def _thin_out(
    tiles: TilesView, old: Contents, sources: Ints, channels: Ints, nested: Nest, unmet: Floats, box: Floats,
    travel: float, values: Floats, kept: Floats,
) -> None:  # fmt: skip
    in_runs_of(4)
    for slot in range(2, tiles.slots):
        size, fuel, waiting = tiles.slots * 512, 0.0, 0
        if channels[slot] != 0:
            for i in range(slot * 512, slot * 512 + 512):
                source, at = sources[slot] * 512 + (i & 511), sample_at(tiles, i) + 0.5
                beyond = qd.max(
                    qd.Vector([box[0], box[1], box[2]]) - at, at - qd.Vector([box[3], box[4], box[5]])
                ).max()
                left = 1.0
                if beyond > 0:
                    beyond /= 1 << nested.shift
                    left = qd.select(beyond < Fade.CELLS, qd.exp(-0.25 * beyond * qd.max(travel, 0.2)), 0.0)
                swell, growth = held(old, Channel.SWELL, source), -unmet[parent_of(tiles, nested, i)]
                thinned = left
                if swell != 0 or growth != 0:
                    shrink = qd.exp(-growth - growth_now(old, source))
                    thinned *= shrink
                    swell = (1 + swell) * shrink - 1
                    if qd.abs(swell) > 1e-5:
                        values[Channel.SWELL * size + i], waiting = swell * left, 1
                fuel += left * held(old, Channel.FUEL, source)
                for channel in qd.static((Channel.SMOKE, Channel.HEAT, Channel.FUEL, Channel.WASTE)):
                    if channels[slot] >> channel & 1:
                        values[channel * size + i] = thinned * held(old, channel, source)
                for channel in qd.static((Channel.FLAME, Channel.FRONT, Channel.LIQUID)):
                    if channels[slot] >> channel & 1:
                        values[channel * size + i] = left * held(old, channel, source)
        kept[slot] = fuel
        channels[slot] = channels[slot] & ~(1 << Channel.SWELL) | waiting << Channel.SWELL
