"""The ten shaping forces (Yuksel, Maxwell and Peterson 2014)."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from vitriol.core.compute.kernels import Buffer, Floats, Ints, Vec, Vecs, func, in_runs_of, kernel, qd
from vitriol.core.errors import VitriolError, unknown
from vitriol.core.maths import triple
from vitriol.numerics.shaping.neighborhoods import Neighborhoods, neighborhoods

DIRECTIONS = (
    *(f"{way}_{axis}" for way in ("along", "toward", "around") for axis in ("major", "middle", "minor")),
    "toward_center",
)
_IDLE_IN_A_PLANE = ("along_minor", "around_major", "around_middle")


def shaping_forces(
    positions: Any, radius: float, *, axes: Any = None, return_axes: bool = False, plane: Any = None,
    mode: str = "auto", merge: float = 0.5, refine: int = 1, **weights: Any,
) -> Any:  # fmt: skip
    """Return the shaping forces on (n, 3) positions, as (n, 3) float32, or with `return_axes` the forces and the axes.

    weights: any of `Shaping`'s ten, such as `toward_major=30.0`, each a number or an array of n.
    radius, plane, mode, merge, refine: as in `neighborhoods`.
    axes: hand back each step's, to keep the turning forces' signs.
    """
    check_directions(weights, None)
    given = {name: _checked_weight(name, weight, positions) for name, weight in weights.items()}
    check_directions([name for name, weight in given.items() if weight.any()], plane)
    found = neighborhoods(positions, radius, axes=axes, plane=plane, mode=mode, merge=merge, refine=refine)
    masks = {name: Buffer(weight) for name, weight in given.items() if weight.ndim}
    forces = forces_in(found, {name: 1.0 if each.ndim else float(each) for name, each in given.items()}, masks).read()
    return (forces, found.axes) if return_axes else forces


def check_directions(names: Iterable[str], plane: Any) -> None:
    """Refuse the names of weights that do not exist, or that could do nothing in a plane."""
    for name in names:
        if name not in DIRECTIONS:
            raise unknown("shaping force", name, DIRECTIONS)
        if plane is not None and name in _IDLE_IN_A_PLANE:
            raise VitriolError(
                f"{name} points out of the plane, whose normal is the minor axis. Leave one of them out."
            )


def forces_in(found: Neighborhoods, weights: Mapping[str, float], masks: Mapping[str, Buffer]) -> Buffer:
    """Return the forces for some weights by name. Those that have masks are multiplied by them."""
    count, search, joined = len(found), found._search, Buffer.empty(len(masks) * len(found))
    for place, mask in enumerate(masks.values()):
        _lay(mask.constant, count, place * count, joined)
    starts = [list(masks).index(name) * count if name in masks else -1 for name in DIRECTIONS]
    numbers = Buffer.of(np.array([*(weights.get(name, 0.0) for name in DIRECTIONS), *search.normal]))
    forces = Buffer.empty((count, 3))
    _push(
        found._rows.constant, found._axes.constant, count, float(search.radius), numbers.constant, joined.constant,
        Buffer.of(np.array(starts), np.int32).constant, forces,
    )  # fmt: skip
    return forces


def _checked_weight(name: str, weight: Any, positions: Any) -> np.ndarray:
    try:
        values = np.asarray(weight, np.float64)
        fits = values.shape in ((), np.shape(positions)[:1]) and bool((np.abs(values) < 1e30).all())
    except (TypeError, ValueError):
        fits = False
    if not fits:
        raise VitriolError(f"{name} must be a finite number, or an array with one for each of the positions.")
    return values.astype(np.float32)


@func
def _spring(stretch: Vec) -> Vec:
    """Return a pull that levels off at a third. Linear ones would make three of the seven forces give all the rest."""
    return stretch * (1.0 / qd.sqrt(1.0 + 9.0 * stretch.norm_sqr()))


@kernel
def _lay(mask: Floats, count: int, first: int, joined: Floats) -> None:
    in_runs_of(16384)
    for n in range(count):
        joined[first + n] = mask[n]


@kernel
def _push(
    rows: Floats, axes: Floats, count: int, radius: float, numbers: Floats, masks: Floats, starts: Ints, forces: Vecs
) -> None:
    """`numbers` has the ten weights, and then the plane's normal."""
    in_runs_of(2048)
    for n in range(count):
        w = qd.Vector([numbers[k] for k in qd.static(range(10))])
        for k in qd.static(range(10)):
            if starts[k] >= 0:
                w[k] *= masks[starts[k] + n]
        offset = -triple(rows, 13 * n + 1) / radius
        force = -w[9] * _spring(offset)
        for k in qd.static(range(3)):
            axis = triple(axes, 9 * n + 3 * k)
            along = offset.dot(axis) * axis
            force += w[6 + k] * axis.cross(offset)
            if w[k] != 0:
                force += w[k] * _spring(along)
            if w[3 + k] != 0:
                force -= w[3 + k] * _spring(offset - along)
        forces[n] = force - force.dot(triple(numbers, 10)) * triple(numbers, 10)
