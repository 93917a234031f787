"""Quadratic B-splines on tiles, whose values and gradients change smoothly from cell to cell."""

from typing import Any

from vitriol.core.kernels import Static, Vec, func, qd


@func
def spline_weights(at: Vec) -> Any:
    """Return the first of the 3³ nodes round `at` (in cells), and their weights and slopes, by node and axis."""
    base = qd.floor(at - 0.5, qd.i32)
    f = at - 0.5 - base
    weights = qd.Matrix.rows([0.5 * (1 - f) * (1 - f), 0.5 + f - f * f, 0.5 * f * f])
    return base, weights, qd.Matrix.rows([f - 1, 1 - 2 * f, f])


@func
def spline_indices(neighbours: Static, slot: int, nodes: Static) -> Any:
    """Return the storage indices of 3³ nodes, x slowest, given by node and axis from the corner of a tile."""
    tiles, places = nodes >> 3, nodes & 7
    indices = qd.Vector.zero(qd.i32, 27)
    for i, j in qd.static(qd.ndrange(3, 3)):
        tile, place = slot * 27 + 13 + tiles[i, 0] * 9 + tiles[j, 1] * 3, places[i, 0] * 64 + places[j, 1] * 8
        for k in qd.static(range(3)):
            indices[i * 9 + j * 3 + k] = neighbours[tile + tiles[k, 2]] * 512 + place + places[k, 2]
    return indices


@func
def spline_sample(values: Static, start: int, indices: Static, weights: Static, slopes: Static) -> qd.math.vec4:
    """Return the gradient, per cell, and then the value of the field that begins at `values[start]`."""
    total = qd.Vector.zero(qd.f32, 4)
    for i in qd.static(range(3)):
        value, along_y, along_z = 0.0, 0.0, 0.0
        for j in qd.static(range(3)):
            a = values[start + indices[i * 9 + j * 3]]
            b = values[start + indices[i * 9 + j * 3 + 1]]
            c = values[start + indices[i * 9 + j * 3 + 2]]
            row = a * weights[0, 2] + b * weights[1, 2] + c * weights[2, 2]
            value += row * weights[j, 1]
            along_y += row * slopes[j, 1]
            along_z += (a * slopes[0, 2] + b * slopes[1, 2] + c * slopes[2, 2]) * weights[j, 1]
        share = weights[i, 0]
        total += qd.Vector([value * slopes[i, 0], along_y * share, along_z * share, value * share])
    return total
