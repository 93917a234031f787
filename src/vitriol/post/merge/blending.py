"""Joining two distance fields under smooth weights. Lengths are in cells."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from vitriol.core.compute.kernels import Floats, Ints, IVecs, Static, func, in_runs_of, kernel, qd
from vitriol.core.field import Field
from vitriol.core.maths import cube_corner, smoothstep
from vitriol.core.tiles import TILE_VALUES, Slot, Tiles, TilesView, find_tile, offset
from vitriol.numerics.simd.rows import load_row, store_row

COARSE = 4
"""The cells between the nodes of a `BlendWeight`, so that 4³ of them cover a tile."""


def ramp(low: float, high: float, values: np.ndarray) -> np.ndarray:
    """Return a smooth step from 0 at `low` to 1 at `high`."""
    return smoothstep((values - np.float32(low)) / np.float32(high - low))


def coarse(points: np.ndarray) -> np.ndarray:
    """Return where points lie among a weight's nodes."""
    return (points + np.float32(0.5)) / np.float32(COARSE) + np.float32(0.5)


@dataclass(frozen=True)
class BlendWeight:
    """A value from 0 to 1 on coarse nodes. It is read by a quadratic spline, which has no kink for shading to show."""

    nodes: Field

    @classmethod
    def constant(cls, value: float) -> "BlendWeight":
        return cls(Field.filled(Tiles(), 1.0, value))

    def at(self, points: np.ndarray) -> np.ndarray:
        return self.nodes.sample(coarse(points))

    def around(self, coords: np.ndarray) -> np.ndarray:
        """Return the 64 nodes that weigh on each tile."""
        found = np.empty((len(coords), 64), np.float32)
        given = self.nodes.tiles.view, self.nodes.buffer.constant, np.ascontiguousarray(coords, np.int32)
        _gather_nodes(*given, len(coords), found.ravel())
        return found


def blended(
    first: Field, second: Field, fillet: float, added: BlendWeight, inside: BlendWeight, outside: BlendWeight
) -> tuple[Field, Field]:
    """Return the distance to `first` with `second` joined on, and the share of `second` in it.

    fillet: the corner between them is rounded where their distances differ by less than this.
    added: how much of `second` is joined on.
    inside, outside: how far `second` replaces `first`, on either side of the surface of `first`.
    """
    tiles = _common_tiles(first, second)
    result, sources = first.on(tiles), second.tiles.find(tiles.coords)
    nodes = np.stack([weight.around(tiles.coords) for weight in (added, inside, outside)], 1)
    adds, carves, replaces = (nodes[:, n].any(1) for n in range(3))
    carves &= (sources != Slot.INSIDE) & (result.values.reshape(-1, TILE_VALUES)[Slot.FIRST :].min(1) < 0)
    busy = np.flatnonzero((adds & (sources != Slot.OUTSIDE)) | carves | replaces)
    share = Field.filled(Tiles(tiles.coords[busy]), 1.0)
    _blend(
        (busy + Slot.FIRST).astype(np.int32), sources[busy], len(busy), nodes[busy].ravel(), second.buffer.constant,
        fillet, first.outside, result.buffer, share.buffer,
    )  # fmt: skip
    return result, share


def hold_volume(result: Field, share: Field, volume: float, most: float) -> None:
    """Move a surface in or out by up to `most` times `share`, toward holding `volume` cells³."""
    values, slots = result.values.reshape(-1, TILE_VALUES), result.tiles.find(share.tiles.coords)
    shares = share.values.reshape(-1, TILE_VALUES)[Slot.FIRST :]
    own = values[slots]
    area = np.count_nonzero(np.abs(values) < 0.5)
    wet = float(shares[np.abs(own) < 0.5].sum(dtype=np.float64))
    # While the share covers little of the surface, it is not made to answer for the whole.
    depth = (result.volume - volume) * wet / max(wet**2 + (0.15 * area) ** 2, 1e-9)
    values[slots] = own + np.float32(min(max(depth, -most), most)) * shares


def _common_tiles(a: Field, b: Field) -> Tiles:
    """Return the tiles in which two distance fields are not the same constant."""
    both = b.tiles.find(a.tiles.inside) == Slot.INSIDE
    alone = b.tiles.inside[a.tiles.find(b.tiles.inside) != Slot.INSIDE]
    return Tiles(np.concatenate([a.tiles.coords, b.tiles.coords, a.tiles.inside[~both], alone]), a.tiles.inside[both])


@func
def _spline(sample: int) -> Any:
    """Return the weights of the three nodes from `sample // 4` on."""
    f = ((sample & 3) + 0.5) / 4
    return qd.Vector([0.5 * (1 - f) * (1 - f), 0.5 + f - f * f, 0.5 * f * f])


@func
def _weight_row(nodes: Static, start: int, x: int, y: int) -> Any:
    across, up, line = _spline(x), _spline(y), qd.Vector.zero(qd.f32, 4)
    for i, j in qd.static(qd.ndrange(3, 3)):
        first = start + ((x >> 2) + i) * 16 + ((y >> 2) + j) * 4
        line += across[i] * up[j] * qd.Vector([nodes[first + k] for k in qd.static(range(4))])
    row = qd.Vector.zero(qd.f32, 8)
    for z in qd.static(range(8)):
        along = _spline(z)
        row[z] = along[0] * line[z >> 2] + along[1] * line[(z >> 2) + 1] + along[2] * line[(z >> 2) + 2]
    return row


@kernel
def _gather_nodes(tiles: TilesView, values: Floats, coords: IVecs, count: int, found: Floats) -> None:
    """A tile's nodes are eight blocks of 2³, and no block straddles two of the nodes' own tiles."""
    in_runs_of(1024)
    for block in range(8 * count):
        corner = 2 * cube_corner(block & 7)
        first = 2 * coords[block >> 3] + corner
        start = find_tile(tiles, first >> 3) * 512
        for n in range(8):
            x, y, z = corner + cube_corner(n)
            found[(block >> 3) * 64 + x * 16 + y * 4 + z] = values[start + offset(first + cube_corner(n))]


@kernel
def _blend(
    slots: Ints, sources: Ints, count: int, nodes: Floats, second: Floats, fillet: float, band: float, values: Floats,
    share: Floats,
) -> None:  # fmt: skip
    in_runs_of(512)
    for row in range(count * 64):
        job, x, y = row >> 6, row >> 3 & 7, row & 7
        first = slots[job] * 512 + (row & 63) * 8
        a, b = load_row(values, first), load_row(second, sources[job] * 512 + (row & 63) * 8)
        added = band + _weight_row(nodes, job * 192, x, y) * (b - band)
        replaced = qd.select(a < 0, _weight_row(nodes, job * 192 + 64, x, y), _weight_row(nodes, job * 192 + 128, x, y))
        # The fillet also ends at the band's edge, since a distance that is cut off there says nothing.
        close = qd.max(qd.min(fillet - qd.abs(a - added), 2 * (band - qd.max(a, added))), 0.0)
        joined = qd.min(a, added) - close * close / qd.max(4 * fillet, 1e-6)
        part = qd.min(qd.max(0.5 + (a - added) / qd.max(2 * fillet, 2.0), 0.0), 1.0)
        part = part * part * (3 - 2 * part)
        store_row(values, first, joined + replaced * (b - joined))
        store_row(share, 1024 + row * 8, part + replaced * (1 - part))
