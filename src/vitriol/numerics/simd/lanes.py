"""Working on a batch of particles at once in a `simd_kernel`, each in one lane of a vector.

One particle's arithmetic is a long chain in which each step waits for the last. Eight side by side take no longer.
"""

from typing import Any

from vitriol.core.compute.device import current_device
from vitriol.core.compute.kernels import Static, func, qd


def lanes() -> int:
    """Return how many make a batch. A GPU's threads are its lanes."""
    return 1 if current_device().is_gpu else 8


@func
def batch_indices(first: int, end: int, width: Static) -> Any:
    """Return the indices from `first`. Lanes past the `end` repeat the last, and so must store what it does."""
    return qd.Vector([qd.min(first + k, end - 1) for k in qd.static(range(width))])


@func
def unsigned(index: int) -> int:
    """Return an index that is not negative, in a way that tells the compiler so.

    It can then see that `index + 1` is the next number in memory, and load several at once.
    """
    return index & 0x3FFFFFFF


@func
def load_run(values: Static, at: int, count: Static) -> Any:
    """Return neighbouring numbers of a flat array, which a SIMD kernel loads at once."""
    first = unsigned(at)
    return qd.Vector([values[first + k] for k in qd.static(range(count))])


@func
def gather(values: Static, indices: Static, offset: Static) -> Any:
    """Return the numbers at a constant offset from each of some indices in a flat array."""
    return qd.Vector([values[unsigned(indices[k]) + offset] for k in qd.static(range(indices.n))])


@func
def gather_fours(values: Static, indices: Static, offset: Static, group: Static) -> Any:
    """Return four numbers in a row for the lane `group`, and then for every fourth lane after it.

    One load then does the work of four. Four groups hold a batch, which `pairs_of` and `from_pairs` turn into lanes.
    """
    starts = [unsigned(indices[k]) + offset for k in qd.static(range(group, indices.n, 4))]
    return qd.Vector([values[starts[n >> 2] + (n & 3)] for n in qd.static(range(4 * len(starts)))])


@func
def as_fours(given: Static, group: Static) -> Any:
    """Return a group's lanes, each four times over."""
    return qd.Vector([given[group + (n & ~3)] for n in qd.static(range(max(given.n, 4)))])


@func
def pairs_of(low: Static, high: Static, half: Static) -> Any:
    """Return the first two (0) or the last two (1) of each lane's four numbers, for two neighbouring groups."""
    return qd.Vector([(low, high)[n >> 1 & 1][(n & ~3) + 2 * half + (n & 1)] for n in qd.static(range(low.n))])


@func
def as_pairs(given: Static, group: Static) -> Any:
    """Return the lanes of a group and of the next, each twice over, to match `pairs_of`."""
    return qd.Vector([given[(group + (n & ~3) + (n >> 1 & 1)) % given.n] for n in qd.static(range(max(given.n, 4)))])


@func
def from_pairs(low: Static, high: Static, part: Static, width: Static) -> Any:
    """Return one of each lane's two numbers, from the pairs of groups 0 and 1 and those of groups 2 and 3."""
    return qd.Vector([(low, high)[k >> 1 & 1][(k & ~3) + 2 * (k & 1) + part] for k in qd.static(range(width))])


@func
def load_packed(vectors: Static, first: int, end: int, width: Static) -> Any:
    """Return a batch of vectors of three as they lie in memory, in three parts. Any past the `end` repeat the last."""
    start = first & 0x1FFFFFFF
    parts = [qd.Vector.zero(qd.f32, width) for _ in qd.static(range(3))]
    if start + width <= end:
        for p in qd.static(range(3)):
            parts[p] = qd.Vector([vectors[start + n // 3][n % 3] for n in qd.static(range(p * width, (p + 1) * width))])
    else:
        for p in qd.static(range(3)):
            some = qd.Vector.zero(qd.f32, width)
            for n in range(p * width, (p + 1) * width):
                some[n - p * width] = vectors[qd.min(start + n // 3, end - 1)][n % 3]
            parts[p] = some
    return parts[0], parts[1], parts[2]


@func
def store_packed(vectors: Static, first: int, end: int, parts: Static) -> None:
    """Store such a batch, as far as the `end`."""
    start = first & 0x1FFFFFFF
    width = qd.static(parts[0].n)
    if start + width <= end:
        for p in qd.static(range(3)):
            for n in qd.static(range(p * width, (p + 1) * width)):
                vectors[start + n // 3][n % 3] = parts[p][n - p * width]
    else:
        for p in qd.static(range(3)):
            some = parts[p]
            for n in range(p * width, qd.min((p + 1) * width, 3 * (end - start))):
                vectors[start + n // 3][n % 3] = some[n - p * width]


@func
def unpacked(parts: Static, axis: Static) -> Any:
    """Return one component of a packed batch, as lanes."""
    width = qd.static(parts[0].n)
    return qd.Vector([parts[(3 * k + axis) // width][(3 * k + axis) % width] for k in qd.static(range(width))])


@func
def packed_part(axes: Static, part: Static) -> Any:
    """Return one of the three parts of the packed batch that has these lanes for x, y and z."""
    width = qd.static(axes[0].n)
    return qd.Vector([axes[n % 3][n // 3] for n in qd.static(range(part * width, (part + 1) * width))])


@func
def gather_axis(vectors: Static, indices: Static, axis: Static) -> Any:
    return qd.Vector([vectors[indices[k]][axis] for k in qd.static(range(indices.n))])


@func
def scatter_axis(vectors: Static, indices: Static, axis: Static, given: Static) -> None:
    values = given
    for k in qd.static(range(indices.n)):
        vectors[indices[k]][axis] = values[k]
