"""An SDF's connected components: labelling, removing and extracting them. All need a field `with_interior`."""

import numpy as np

from vitriol.core.field import Field
from vitriol.core.tiles import TILE, TILE_VALUES, Tiles
from vitriol.numerics.extrapolation import extrapolated
from vitriol.numerics.redistance import redistance
from vitriol.numerics.regions import label_samples

_FIRST = 2 * TILE_VALUES


def with_interior(field: Field, coords: np.ndarray | None = None) -> Field:
    """Return a copy in which tiles that were deep inside have values too, or only the tiles at `coords`."""
    return field.on(Tiles(np.concatenate([field.tiles.coords, field.tiles.inside]) if coords is None else coords))


def interior(field: Field) -> np.ndarray:
    """Return the storage indices of the samples that are inside."""
    return np.flatnonzero(field.buffer.read()[_FIRST:] < 0) + _FIRST


def label(field: Field) -> np.ndarray:
    """Return each sample's component, numbered from 1, or 0 outside."""
    return label_samples(field.tiles, field.buffer).host


class LabelRuns:
    """Some `labels`, and their runs of equal ones, which are far fewer than samples. The first sample's is 0.

    sizes: how many samples have each label but 0. examples: the storage index of one of them.
    """

    def __init__(self, labels: np.ndarray) -> None:
        self.labels, self._starts = labels, np.flatnonzero(labels[1:] != labels[:-1]) + 1
        self._own, self._lengths = labels[self._starts], np.diff(self._starts, append=len(labels))
        self.sizes = np.bincount(self._own, self._lengths, 1)
        self.examples = np.zeros(len(self.sizes), int)
        self.examples[self._own] = self._starts + self._lengths - 1

    def samples(self, chosen: np.ndarray | list[int] | int) -> np.ndarray:
        """Return the storage indices, in order, of the samples of some components."""
        runs = np.isin(self._own, chosen)
        lengths = self._lengths[runs]
        return np.arange(lengths.sum()) + (self._starts[runs] - lengths.cumsum() + lengths).repeat(lengths)

    def flags(self, chosen: np.ndarray | list[int] | int) -> np.ndarray:
        """Return the same as a flag for each sample."""
        flags = np.zeros(len(self.labels), bool)
        flags[self.samples(chosen)] = True
        return flags


def resting(field: Field, labels: np.ndarray, down: np.ndarray) -> np.ndarray:
    """Return the labels of the components with another up to three cells under them, along the axis nearest `down`."""
    surface = np.flatnonzero((labels > 0) & (field.values > -1.5 * field.cell))
    step = field.cell * np.sign(down) * (np.arange(3) == np.abs(down).argmax())
    points, by_label = field.positions(surface), Field(field.tiles, labels, field.cell, field.origin)
    under = np.array([by_label.sample(points + cells * step).round() for cells in (2, 3, 4)])
    return np.unique(labels[surface][((under > 0) & (under != labels[surface])).any(0)])


def remove(field: Field, gone: np.ndarray) -> Field:
    """Return the field without the flagged samples, which must be whole components."""
    values, reach = field.buffer.read(), round(3**0.5 * field.outside / field.cell) + 1
    gone_in, values_in = gone.reshape(-1, TILE_VALUES), values.reshape(-1, TILE_VALUES)
    near = Tiles(field.tiles.coords[gone_in[2:].any(1)])
    for _ in range(-(-reach // TILE)):
        near = near.grown()
    near = Tiles(near.coords[field.tiles.find(near.coords) >= 2])
    slots, ones = np.append([0, 0], field.tiles.find(near.coords)), np.ones(near.slots * TILE_VALUES, np.float32)
    within = extrapolated(near, ones, gone_in[slots].ravel(), reach).read() > 0
    within &= extrapolated(near, ones, ((values_in[slots] < 0) & ~gone_in[slots]).ravel(), 1).read() == 0
    # Only those tiles change, and what they are found from lies in the ones beside them.
    part = field.on(Tiles(field.tiles.coords[near.grown().find(field.tiles.coords) >= 2]))
    stale = within.reshape(-1, TILE_VALUES)[near.slots_of(part.tiles)].ravel()
    stale[:_FIRST] = False
    part.values[stale] = field.outside
    left, found = field.copy(), redistance(part, stale).values.reshape(-1, TILE_VALUES)
    left.values.reshape(-1, TILE_VALUES)[field.tiles.find(part.tiles.coords)] = found[2:]
    return left


def cracked(field: Field, crack: np.ndarray) -> Field:
    """Return the field without the samples at some points, and with distances inside that know of the gap."""
    from scipy.spatial import KDTree

    if not len(crack):
        return field
    field, inside = field.copy(), interior(field)
    points = field.positions(inside)
    near = ((points > crack.min(0) - field.outside) & (points < crack.max(0) + field.outside)).all(1)
    distance = KDTree(crack).query(points[near], distance_upper_bound=field.outside + field.cell)[0]
    field.values[inside[near]] = np.maximum(field.values[inside[near]], 0.5 * field.cell - distance)
    return field


def extract(field: Field, kept: np.ndarray) -> Field:
    """Return only the flagged component, on the tiles round it."""
    holding = np.flatnonzero(kept.reshape(-1, TILE_VALUES).any(1)) - 2
    tiles = Tiles(field.tiles.coords[holding]).grown()
    near, flags = field.on(tiles), Field(field.tiles, kept, field.cell).on(tiles).values > 0
    gone = (near.values < 0) & ~flags
    gone[:_FIRST] = False
    return remove(near, gone)
