"""Stencils a row at a time. In a `simd_kernel`, a row of `Rows` is loaded, worked on and stored in single instructions.

All of these also take a flat array, which is what a GPU has. Indices count numbers, and not rows.
"""

from typing import Any

from vitriol.core.compute.kernels import Static, Vec, can_prefetch, func, qd


@func
def load_row(values: Static, first: int, width: Static = 8) -> Any:
    """Return `width` values from `first`, which is a multiple of that: eight for `Rows`, and four for `Fours`."""
    if qd.static(len(values.element_shape())):
        return values[first >> qd.static(width.bit_length() - 1)]
    else:
        return qd.Vector([values[first + k] for k in qd.static(range(width))])


@func
def store_row(values: Static, first: int, row: Static, width: Static = 8) -> None:
    if qd.static(len(values.element_shape())):
        values[first >> qd.static(width.bit_length() - 1)] = row
    else:
        for k in qd.static(range(width)):
            values[first + k] = row[k]


@func
def prefetch(values: Static, index: int) -> None:
    """Have a CPU start to fetch the 16 floats round an index, which may lie past the end. It is for parallel loops.

    By itself it follows only a few long runs through memory, and a kernel on tiles reads many short ones.
    """
    if qd.static(can_prefetch()):
        if qd.static(len(values.element_shape())):
            qd.atomic_max(values[index >> qd.static(values.element_shape()[0].bit_length() - 1)][0], -3e38)
        else:
            qd.atomic_max(values[index], -3e38)


@func
def prefetch_ints(values: Static, index: int) -> None:
    """As `prefetch`, for a flat array of integers."""
    if qd.static(can_prefetch()):
        qd.atomic_max(values[index], -2147483647)


@func
def value_at(values: Static, index: int) -> Any:
    """Return one number of an array that may be `Rows`."""
    if qd.static(len(values.element_shape())):
        return values[index >> 3][index & 7]
    else:
        return values[index]


@func
def set_value(values: Static, index: int, value: Static) -> None:
    if qd.static(len(values.element_shape())):
        values[index >> 3][index & 7] = value
    else:
        values[index] = value


@func
def vec_at(vectors: Static, n: int) -> Any:
    return qd.Vector([vectors[n][axis] for axis in qd.static(range(3))])


@func
def set_vec(vectors: Static, n: int, value: Vec) -> None:
    for axis in qd.static(range(3)):
        vectors[n][axis] = value[axis]


@func
def next_row(values: Static, start: int, own: Static, beside: Static, axis: Static, step: Static) -> Any:
    """Return the values one sample along `axis` from the row `own`, of the channel that begins at `values[start]`."""
    found = own
    if qd.static(axis < 2):
        found = load_row(values, start + beside[qd.static(2 * axis + int(step > 0))])
    else:
        found = shifted(own, value_at(values, start + beside[qd.static(4 + int(step > 0))]), step)
    return found


@func
def evens(low: Static, high: Static) -> Any:
    """Return every other number of two rows laid end to end, from the first."""
    return qd.Vector([low[0], low[2], low[4], low[6], high[0], high[2], high[4], high[6]])


@func
def odds(low: Static, high: Static) -> Any:
    return qd.Vector([low[1], low[3], low[5], low[7], high[1], high[3], high[5], high[7]])


@func
def axis_row(vectors: Static, first: int, axis: Static) -> Any:
    """Return one component of eight vectors, which may be `VecRows`, or flat and three to a vector."""
    if qd.static(len(vectors.element_shape()) == 0):
        return qd.Vector([vectors[3 * (first + k) + axis] for k in qd.static(range(8))])
    elif qd.static(vectors.element_shape()[0] == 8):
        row = (first >> 3) * 3
        parts = vectors[row], vectors[row + 1], vectors[row + 2]
        return qd.Vector([parts[qd.static((3 * k + axis) >> 3)][(3 * k + axis) & 7] for k in qd.static(range(8))])
    else:
        return qd.Vector([vectors[first + k][axis] for k in qd.static(range(8))])


@func
def axis_at(vectors: Static, index: int, axis: Static) -> float:
    if qd.static(3 not in vectors.element_shape()):
        return value_at(vectors, 3 * index + axis)
    else:
        return vectors[index][axis]


@func
def store_axes(vectors: Static, first: int, x: Static, y: Static, z: Static) -> None:
    """Store eight vectors, given a row of each component."""
    if qd.static(3 not in vectors.element_shape()):
        for part in qd.static(range(3)):
            mixed = [(x, y, z)[qd.static(n % 3)][n // 3] for n in qd.static(range(8 * part, 8 * part + 8))]
            store_row(vectors, first * 3 + part * 8, qd.Vector(mixed))
    else:
        for k in qd.static(range(8)):
            set_vec(vectors, first + k, qd.Vector([x[k], y[k], z[k]]))


@func
def copy_vectors(source: Static, start: int, target: Static, first: int) -> None:
    """Copy a row of eight vectors, in arrays that may be `VecRows`."""
    for n in range(qd.static(24 // source.element_shape()[0])):
        if qd.static(source.element_shape()[0] == 8):
            target[(first >> 3) * 3 + n] = source[(start >> 3) * 3 + n]
        else:
            target[first + n] = source[start + n]


@func
def next_axis_row(vectors: Static, own: Static, beside: Static, axis: Static, along: Static, step: Static) -> Any:
    """As `next_row`, for the component `axis` of vectors."""
    found = own
    if qd.static(along < 2):
        found = axis_row(vectors, beside[qd.static(2 * along + int(step > 0))], axis)
    else:
        found = shifted(own, axis_at(vectors, beside[qd.static(4 + int(step > 0))], axis), step)
    return found


@func
def face_row(vectors: Static, first: int, beside: Static, axis: Static, step: Static) -> Any:
    """Return the values on the lower (-1) or upper (1) faces of a row's cells."""
    found = axis_row(vectors, first, axis)
    if qd.static(step > 0):
        found = next_axis_row(vectors, found, beside, axis, axis, 1)
    return found


@func
def shifted(row: Static, beyond: Static, step: Static) -> Any:
    """Return the numbers one place above (1) or below (-1) a row's, where `beyond` is the one off that end."""
    if qd.static(step > 0):
        return qd.Vector([row[1], row[2], row[3], row[4], row[5], row[6], row[7], beyond])
    else:
        return qd.Vector([beyond, row[0], row[1], row[2], row[3], row[4], row[5], row[6]])


@func
def broadcast(value: float) -> Any:
    return qd.Vector([value for _ in qd.static(range(8))])
