"""Stencils a row at a time. Loading a row's eight values together, and storing last, is about twice as fast."""

from typing import Any

from vitriol.core.kernels import Static, func, qd


@func
def load_row(values: Static, first: int) -> Any:
    return qd.Vector([values[first + k] for k in qd.static(range(8))])


@func
def store_row(values: Static, first: int, row: Static) -> None:
    for k in qd.static(range(8)):
        values[first + k] = row[k]


@func
def next_row(values: Static, start: int, own: Static, beside: Static, axis: Static, step: Static) -> Any:
    """Return the values one sample along `axis` from the row `own`, of the channel that begins at `values[start]`."""
    found = own
    if qd.static(axis < 2):
        found = load_row(values, start + beside[qd.static(2 * axis + int(step > 0))])
    elif qd.static(step > 0):
        found = qd.Vector([own[1], own[2], own[3], own[4], own[5], own[6], own[7], values[start + beside[5]]])
    else:
        found = qd.Vector([values[start + beside[4]], own[0], own[1], own[2], own[3], own[4], own[5], own[6]])
    return found
