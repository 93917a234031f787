"""Arithmetic on rows of eight, in the forms that compile to the fewest instructions.

`qd.min` and `qd.max` take three to look out for NaN, and on integers they go a number at a time, as casts do.
"""

from typing import Any

from vitriol.core.kernels import Static, func, qd


@func
def lesser(a: Static, b: Static) -> Any:
    return qd.select(a < b, a, b)


@func
def greater(a: Static, b: Static) -> Any:
    return qd.select(a > b, a, b)


@func
def size_of(row: Static) -> Any:
    return greater(row, -1.0 * row)


@func
def top_of(row: Static) -> float:
    """Return the greatest number in a row."""
    top = row
    for apart in qd.static((4, 2, 1)):
        other = qd.Vector([top[k ^ apart] for k in qd.static(range(8))])
        top = greater(top, other)
    return top[0]


@func
def whole(row: Static) -> Any:
    """Return whole numbers as integers, modulo 2²². Adding 1.5 × 2²³ puts them in a float's lowest bits."""
    raised = row + 12582912.0
    return qd.Vector([qd.bit_cast(raised[k], qd.i32) for k in qd.static(range(8))]) & 0x3FFFFF


@func
def exp_row(row: Static) -> Any:
    powers = row
    return qd.Vector([qd.exp(powers[k]) for k in qd.static(range(8))])


@func
def log_row(row: Static) -> Any:
    numbers = row
    return qd.Vector([qd.log(numbers[k]) for k in qd.static(range(8))])
