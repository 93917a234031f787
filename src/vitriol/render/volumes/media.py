"""A frame's volumes, laid out in the arrays that kernels read."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from vitriol.core.compute.device import current_device
from vitriol.core.compute.kernels import Buffer
from vitriol.core.errors import VitriolError
from vitriol.core.tiles import TILE
from vitriol.render.motion.shutter import Shutter
from vitriol.render.volumes.blur import blur, swept
from vitriol.render.volumes.bricks import VolumeGrids, VolumeSlot, fill, fill_aprons
from vitriol.render.volumes.voxels import Brick, DenseBlock, MediumColumn

_ANCHOR = 1 << (MediumColumn.LEVELS - 2)  # The tiles across a cell of the coarsest mip.
_ROOMIEST = 64**3  # In tiles.
_UNTOUCHED = 1 << 26  # Room for a volume to grow in, which on the CPU takes no memory until it does.


class Media:
    """The volumes of one frame at a time."""

    def __init__(self) -> None:
        self.records = Buffer.zeros(0, np.int32)
        self.voxels, self.mips = Buffer.zeros(0), Buffer.zeros(0)
        self.placed: list[VolumeSlot] = []
        self._sources: list[VolumeGrids] = []

    def load(self, sources: Sequence[VolumeGrids], to_view: np.ndarray, shutter: Shutter) -> None:
        """Store volumes, as yet unlit and sharp. `to_view` is 4×4, from the world to view units."""
        self._sources = sources = [swept(part, shutter) for source in sources for part in _compact(source)]
        records = np.zeros((len(sources), MediumColumn.SIZE), np.int32)
        words, bricks, cells = records.size, 0, 0
        self.placed = []
        for n, (source, record) in enumerate(zip(sources, records, strict=True)):
            anchor = source.bricks.min(0) // _ANCHOR * _ANCHOR  # Small coordinates keep float32 precise.
            tiles = source.bricks - anchor
            low, high = tiles.min(0) * TILE, (tiles.max(0) + 1) * TILE
            corner = to_view[:3] @ [*(source.fields[0].origin + anchor * TILE * source.cell), 1]
            scale = 1 / (to_view[0, 0] * source.cell)
            centre = (low + high) / 2
            radius = np.linalg.norm((tiles + 0.5) * TILE - centre, axis=1).max() + TILE
            numbers = [*(-corner * scale), scale, *centre, radius, *source.material.color]
            numbers += [*(corner + (low + 1) / scale), *(corner + (high + 1) / scale)]
            record[: MediumColumn.TILES] = np.array(numbers, np.float32).view(np.int32)
            words += _lay_out(record[MediumColumn.TILES :], words, low // TILE, high // TILE)
            sizes: list[int] = []
            for level in range(MediumColumn.LEVELS):
                block, side = record[MediumColumn.MIPS + level * DenseBlock.SIZE :], 4 << level
                sizes.append(_lay_out(block, cells + sum(sizes), low // side - 1, -(-high // side) + 1))
            smoke, flame, fuel = (len(field.tiles) + len(field.tiles.inside) > 0 for field in source.fields[:3])
            scatters = smoke and max(source.material.color) > 0
            light = source.material.light if flame or fuel or source.emission is not None else 0.0
            stored = (n * MediumColumn.SIZE, bricks, Buffer(tiles), Buffer.empty(len(tiles), np.int32), sizes[0])
            bounds = (float(1 / scale), corner + centre / scale, float(radius / scale))
            self.placed.append(VolumeSlot(source.name, *stored, scatters, light, *bounds))
            bricks, cells = bricks + len(tiles), cells + sum(sizes)
        if max(bricks * Brick.SIZE, 4 * cells) >= 2**30:
            raise VitriolError("A frame has more than 4 GB of volumes to draw. Lower the resolution.")
        self.records = Buffer(np.concatenate([records.ravel(), np.full(words - records.size, -1, np.int32)]))
        self.mips = Buffer.zeros(4 * cells)
        if len(self.voxels) < bricks * Brick.SIZE:  # Fresh memory costs more than filling it does.
            spare = bricks * Brick.SIZE // 2 + (0 if current_device().is_gpu else _UNTOUCHED)
            self.voxels = Buffer.empty(min(bricks * Brick.SIZE + spare, 2**30))
        for source, placed in zip(sources, self.placed, strict=True):
            fill(source, placed, self.records, self.voxels, self.mips)
            fill_aprons(placed, 0, self.records, self.voxels)

    def blur(self) -> None:
        """Blur the lit volumes by the shutter that they were loaded with, and ready them for the camera's rays.

        Their mips, and so their light, stay sharp.
        """
        for source, placed in zip(self._sources, self.placed, strict=True):
            blur(source, placed, self.records, self.voxels)
            fill_aprons(placed, 3, self.records, self.voxels)


def _compact(source: VolumeGrids) -> list[VolumeGrids]:
    """Cut a volume that is nearly all empty space into parts, because the mips fill each part's box."""
    extent = np.ptp(source.tiles, axis=0) + 1
    if np.prod(extent, dtype=np.float64) <= _ROOMIEST + 10 * len(source.tiles):
        return [source]
    along = source.tiles[:, extent.argmax()]
    layers = np.unique(along)
    # The widest gap, where the cut cannot show, or else the middle.
    cut = layers[np.argmax(np.diff(layers) - np.abs(layers[:-1] - layers.mean()) / extent.max())]
    sides = (along <= cut, along > cut)
    return [part for side in sides for part in _compact(replace(source, tiles=source.tiles[side]))]


def _lay_out(block: np.ndarray, start: int, low: np.ndarray, high: np.ndarray) -> int:
    """Write a `DenseBlock`, and return how many entries it has."""
    block[: DenseBlock.SIZE] = [start, *low, *(high - low)]
    return int(np.prod(high - low, dtype=np.int64))
