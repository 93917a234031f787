"""Arithmetic on whole vectors in a `simd_kernel`, where the library's would take one number at a time.

`qd.min` and `qd.max` take three instructions, to look out for NaN. On integers they go number by number, as casts do.
"""

from typing import Any

from vitriol.core.compute.kernels import Static, func, qd


@func
def vmin(first: Static, second: Static) -> Any:
    a, b = first, second
    return qd.select(a < b, a, b)


@func
def vmax(first: Static, second: Static) -> Any:
    a, b = first, second
    return qd.select(a > b, a, b)


@func
def vclamp(values: Static, low: Static, high: Static) -> Any:
    raised = qd.select(values > low, values, low)
    return qd.select(raised < high, raised, high)


@func
def vabs(given: Static) -> Any:
    row = given
    return vmax(row, -1.0 * row)


@func
def reduce_max(row: Static) -> float:
    """Return the greatest number in a row."""
    top = row
    for apart in qd.static((4, 2, 1)):
        other = qd.Vector([top[k ^ apart] for k in qd.static(range(8))])
        top = vmax(top, other)
    return top[0]


@func
def reduce_min(row: Static) -> float:
    return -reduce_max(-1.0 * row)


@func
def reduce_sum(row: Static) -> float:
    four = qd.Vector([row[0], row[1], row[2], row[3]]) + qd.Vector([row[4], row[5], row[6], row[7]])
    return (four[0] + four[2]) + (four[1] + four[3])


@func
def vdot(a: Static, b: Static) -> Any:
    """Return the dot product in each lane of two vectors that are given as their x, y and z."""
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@func
def vcross(a: Static, b: Static) -> Any:
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]


@func
def to_float(numbers: Static) -> Any:
    return qd.Vector([qd.cast(numbers[k], qd.f32) for k in qd.static(range(numbers.n))])


@func
def truncate(numbers: Static) -> Any:
    """Cast any floats, toward zero and number by number. `to_int` is quicker for those that it takes."""
    return qd.Vector([qd.cast(numbers[k], qd.i32) for k in qd.static(range(numbers.n))])


@func
def to_int(given: Static) -> Any:
    """Return floats that are whole, and within four million of 0, as integers, all at once."""
    shifted = given + 12582912.0  # Its last bit is then worth 1.
    return qd.Vector([qd.bit_cast(shifted[k], qd.i32) for k in qd.static(range(shifted.n))]) - 0x4B400000


@func
def vexp(row: Static) -> Any:
    """Return e to some powers, to within rounding. Those under -87 give 0."""
    powers = qd.min(qd.max(row, -88.0), 88.0)
    twos = qd.floor(powers * 1.442695041 + 0.5)
    x, bits = powers - twos * 0.693147181, (to_int(twos) + 127) << 23
    rest = 1 + x * (1 + x * (1 / 2 + x * (1 / 6 + x * (1 / 24 + x * (1 / 120 + x * (1 / 720 + x * (1 / 5040)))))))
    scale = qd.Vector([qd.bit_cast(bits[k], qd.f32) for k in qd.static(range(bits.n))])
    return rest * qd.select(powers > -87, scale, 0.0)


@func
def vlog(row: Static) -> Any:
    """Return the natural logarithms of positive numbers, to within rounding."""
    numbers = row
    bits = qd.Vector([qd.bit_cast(numbers[k], qd.i32) for k in qd.static(range(numbers.n))])
    twos = (bits + -0x3F3504F3) >> 23  # What is left then lies between the roots of a half and of two.
    left = bits - (twos << 23)
    rest = qd.Vector([qd.bit_cast(left[k], qd.f32) for k in qd.static(range(left.n))])
    ratio = (rest - 1) / (rest + 1)
    x = ratio * ratio
    return 0.693147181 * to_float(twos) + ratio * (2 + x * (2 / 3 + x * (2 / 5 + x * (2 / 7 + x * (2 / 9)))))


@func
def fast_log(values: Static) -> Any:
    """Return the natural logarithms of numbers from 1e-6 to 1e6, to within 2e-5."""
    root = qd.sqrt(qd.sqrt(qd.sqrt(qd.sqrt(values))))
    ratio = (root - 1) / (root + 1)
    x = ratio * ratio
    return 32 * ratio * (1 + x * (1 / 3 + x * (1 / 5 + x * (1 / 7 + x * (1 / 9 + x * (1 / 11 + x / 13))))))


@func
def fast_pow(base: Static, exponent: Static) -> Any:
    """Raise positive numbers to powers. Results up to 1e3 are right to 1e-4 of their size, or to 1e-6."""
    return fast_exp(exponent * fast_log(base))


@func
def fast_exp(powers: Static) -> Any:
    """Return exponentials, all at once and as exactly as `fast_pow` does."""
    x = qd.max(powers, -16.0) / 16
    result = 1 + x * (1 + x * (1 / 2 + x * (1 / 6 + x * (1 / 24 + x * (1 / 120 + x / 720)))))
    for _ in qd.static(range(4)):
        result = result * result
    return result


@func
def ramp(low: float, high: float, value: Static) -> Any:
    """Return a smooth step from 0 at `low` to 1 at `high`, of a number or a whole vector."""
    held = qd.min(qd.max((value - low) / (high - low), 0.0), 1.0)
    return held * held * (3.0 - 2.0 * held)
