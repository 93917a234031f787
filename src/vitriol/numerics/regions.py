"""Connected components, by union-find."""

from collections.abc import Collection, Mapping, Sequence

import numpy as np

from vitriol.core.compute.device import gpu_in_use
from vitriol.core.compute.kernels import Buffer, Floats, Ints, Static, func, in_runs_of, kernel, qd
from vitriol.core.selection import Selection
from vitriol.core.tiles import Slot, Tiles, TilesView


def label_regions(links: np.ndarray, count: int) -> np.ndarray:
    """Return the region of each of `count` things, where each row of `links` joins those that it lists.

    Regions are numbered from 0, in the order of their first members.
    """
    members = Buffer(np.asarray(links, np.int32).ravel())
    return _regions(members, len(links), links.shape[1], count)


def label_samples(tiles: Tiles, values: Buffer) -> Buffer:
    """Return the component of each of a grid's negative samples, numbered from 1 by their first, or 0 for the rest."""
    labels, counts = Buffer.empty(len(values), np.int32), Buffer.empty(tiles.slots, np.int32)
    _label_within_tiles(values.constant, tiles.slots, labels, counts)
    ends = np.cumsum(counts.read(), dtype=np.int32)
    starts, links, sizes = Buffer(ends - counts.read()), Buffer.empty(tiles.slots * 384, np.int32), counts
    _link_tiles(tiles.view, labels.constant, starts.constant, links, sizes)
    listed = 2 * sizes.read()
    places = np.arange(listed.sum()) + np.repeat(384 * np.arange(tiles.slots) - (listed.cumsum() - listed), listed)
    pairs = Selection.at(places, len(links)).gather(links)
    regions = Buffer(_regions(pairs, len(pairs) // 2, 2, int(ends[-1]) + 1))
    _renumber(starts.constant, regions.constant, len(labels), labels)
    return labels


def label_linked(members: Buffer, width: int, count: int) -> tuple[Buffer, int]:
    """As `label_regions`, on the device, for flat links of `width` members each. It also returns how many there are."""
    roots, is_root = _roots(members, len(members) // width, width, count)
    firsts, labels = Selection.over(is_root).order, Buffer.empty(count, np.int32)
    _number_by_roots(firsts.constant, len(firsts), roots.constant, count, labels)
    return labels, len(firsts)


def _regions(members: Buffer, links: int, width: int, count: int) -> np.ndarray:
    roots = _roots(members, links, width, count)[0].read()
    return (np.cumsum(roots == np.arange(count), dtype=np.int32) - 1)[roots]


def _roots(members: Buffer, links: int, width: int, count: int) -> tuple[Buffer, Buffer]:
    """Return the first member of each one's region, and 1 for those firsts."""
    parents, is_root, joined = Buffer.empty(count, np.int32), Buffer.empty(count), np.ones(1, np.int32)
    _separate(parents, count)
    while joined[0]:
        joined[0] = 0
        _join(members.constant, links, width, parents, count, is_root, joined)
        joined *= links > 1 << 17 or gpu_in_use()  # Otherwise one thread has made them all, and none is undone.
    return parents, is_root


def label_names(linked: Mapping[str, Collection[str]]) -> list[int]:
    """Return a number for each name, which it shares with those that it lists, directly or through a third."""
    names = list(linked)
    links = [(n, names.index(other)) for n, name in enumerate(names) for other in linked[name] if other in linked]
    return label_regions(np.array(links), len(names)).tolist() if links else list(range(len(names)))


def shared_blocks(clouds: Sequence[np.ndarray], size: float) -> Tiles:
    """Return the blocks of side `size` in the connected components that hold points of more than one (n, 3) cloud."""
    own = [Tiles(np.floor(cloud / size)) for cloud in clouds]
    blocks = Tiles(np.concatenate([each.coords for each in own]))
    around, slots = blocks.neighbours[:, :14], np.arange(blocks.slots)[:, None]
    component = label_regions(np.where(around >= Slot.FIRST, around, slots), blocks.slots)
    present = [np.unique(component[blocks.find(each.coords)]) for each in own]
    counts = np.bincount(np.concatenate(present), minlength=blocks.slots)
    return Tiles(blocks.coords[counts[component[Slot.FIRST :]] > 1])


@func
def _root(parents: Static, member: int) -> int:
    root = member
    while parents[root] != root:
        above = parents[parents[root]]
        parents[root] = above
        root = above
    return root


@kernel
def _separate(parents: Ints, count: int) -> None:
    in_runs_of(16384)
    for member in range(count):
        parents[member] = member


@kernel
def _number_by_roots(firsts: Ints, regions: int, roots: Ints, count: int, labels: Ints) -> None:
    in_runs_of(4096)
    for region in range(regions):
        labels[firsts[region]] = region
    in_runs_of(4096)
    for member in range(count):
        if roots[member] != member:
            labels[member] = labels[roots[member]]


@kernel
def _join(members: Ints, links: int, width: int, parents: Ints, count: int, is_root: Floats, joined: Ints) -> None:
    """Run one round of union-find.

    Threads may undo each other's links, which the next round makes again. A parent is never above its child, so
    once a round has nothing to join every root is the first member of its region, whatever the order was.
    """
    in_runs_of(131072)
    for link in range(links):
        first = _root(parents, members[link * width])
        for n in range(1, width):
            other = _root(parents, members[link * width + n])
            if other != first:
                parents[qd.max(first, other)] = qd.min(first, other)
                first = qd.min(first, other)
                joined[0] = 1
    in_runs_of(4096)
    for member in range(count):
        root = member
        while parents[root] != root:
            root = parents[root]
        parents[member], is_root[member] = root, qd.select(root == member, 1.0, 0.0)


@kernel
def _label_within_tiles(values: Floats, slots: int, labels: Ints, counts: Ints) -> None:
    """Number each tile's own components from 1. Until then, `labels` holds the parents of runs along z, or -1."""
    in_runs_of(8)
    for slot in range(slots):
        first, inside, found = slot * 512, 0, 0
        for k in range(512):
            inside += qd.select(values[first + k] < 0 and slot >= 2, 1, 0)
        if inside == 0 or inside == 512:
            found = inside >> 9
            for k in range(512):
                labels[first + k] = found
        else:
            for index in range(first, first + 512):
                labels[index] = -1
                if values[index] < 0:
                    runs_on = (index & 7) > 0 and labels[index - 1] >= 0
                    labels[index] = qd.select(runs_on, labels[index - 1], index)
                    for step in qd.static((8, 64)):
                        # Where both runs go on, their last samples have joined them.
                        if (index & 7 * step) > 0 and labels[index - step] >= 0:
                            if not (runs_on and labels[index - step - 1] >= 0):
                                own, other = _root(labels, index), _root(labels, index - step)
                                labels[qd.max(own, other)] = qd.min(own, other)
            for index in range(first, first + 512):  # A parent comes first, and so has its number by then.
                parent = labels[index]
                found += qd.select(parent == index, 1, 0)
                labels[index] = qd.select(parent < 0, 0, qd.select(parent == index, found, labels[qd.max(parent, 0)]))
        counts[slot] = found


@kernel
def _link_tiles(tiles: TilesView, labels: Ints, starts: Ints, links: Ints, sizes: Ints) -> None:
    """List for each tile the pairs of components that meet on its upper faces, with few repeats."""
    in_runs_of(16)
    for slot in range(tiles.slots):
        listed, last, last_other = 0, 0, 0
        for axis in range(3):
            shift, above = 6 - 3 * axis, tiles.neighbours[slot * 27 + 13 + qd.select(axis == 0, 9, 5 - 2 * axis)]
            for k in range(64):
                face = (k >> shift << (shift + 3)) | (k & ((1 << shift) - 1))
                own, other = labels[slot * 512 + face + (7 << shift)], labels[above * 512 + face]
                if own > 0 and other > 0 and (starts[slot] + own != last or starts[above] + other != last_other):
                    last, last_other = starts[slot] + own, starts[above] + other
                    links[slot * 384 + 2 * listed], links[slot * 384 + 2 * listed + 1] = last, last_other
                    listed += 1
        sizes[slot] = listed


@kernel
def _renumber(starts: Ints, regions: Ints, count: int, labels: Ints) -> None:
    in_runs_of(8192)
    for index in range(count):
        if labels[index] > 0:
            labels[index] = regions[starts[index >> 9] + labels[index]]
