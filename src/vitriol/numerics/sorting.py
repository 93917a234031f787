"""A parallel radix sort. It is stable, so its result is the same on every device and for any number of threads."""

from enum import IntEnum

import numpy as np

from vitriol.core.compute.device import current_device
from vitriol.core.compute.kernels import Buffer, Ints, in_runs_of, kernel, qd
from vitriol.core.selection import accumulate


class _Runs(IntEnum):
    GROUP = 256  # The runs whose counts one thread adds up.


def sorted_pairs(pairs: Buffer, bits: int) -> Buffer:
    """Return flat pairs of a value and a key of so many `bits`, in the order of their keys. The given are spoilt."""
    count, device = len(pairs) // 2, current_device()
    passes = -(-bits // (8 if device.is_gpu else 11))
    width = -(-bits // passes)
    runs = max(1, -(-count // 256) if device.is_gpu else min(count // 8192, 2 * device.threads))
    groups = -(-runs // _Runs.GROUP)
    places, spare = Buffer.empty((runs + groups + 1) << width, np.int32), pairs.like(len(pairs))
    for shift in range(0, bits, width):
        _sort_by_digit(pairs.constant, count, shift, 1 << width, runs, groups, places, spare)
        pairs, spare = spare, pairs
    return pairs


@kernel
def _sort_by_digit(
    pairs: Ints, count: int, shift: int, digits: int, runs: int, groups: int, places: Ints, ordered: Ints
) -> None:
    """`places` has where each digit starts: for each run within its group, for each group, and for all."""
    in_runs_of(1)
    for run in range(runs):
        length = (count + runs - 1) // runs
        for digit in range(digits):
            places[run * digits + digit] = 0
        for n in range(run * length, qd.min(run * length + length, count)):
            entry = run * digits + (pairs[2 * n + 1] >> shift & digits - 1)
            places[entry] = places[entry] + 1
    in_runs_of(4096)
    for entry in range(groups * digits):
        first = entry // digits * _Runs.GROUP
        end = qd.min(first + _Runs.GROUP, runs)
        places[runs * digits + entry] = accumulate(places, first * digits + entry % digits, end - first, digits)
    in_runs_of(4096)
    for digit in range(digits):
        places[(runs + groups) * digits + digit] = accumulate(places, runs * digits + digit, groups, digits)
    for _ in range(1):
        accumulate(places, (runs + groups) * digits, digits, 1)
    in_runs_of(1)
    for run in range(runs):
        length = (count + runs - 1) // runs
        for digit in range(digits):
            before = places[(runs + run // _Runs.GROUP) * digits + digit] + places[(runs + groups) * digits + digit]
            places[run * digits + digit] = places[run * digits + digit] + before
        for n in range(run * length, qd.min(run * length + length, count)):
            value, key = pairs[2 * n], pairs[2 * n + 1]
            entry = run * digits + (key >> shift & digits - 1)
            place = places[entry]
            places[entry] = place + 1
            ordered[2 * place], ordered[2 * place + 1] = value, key
