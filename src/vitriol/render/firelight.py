"""A few round lights that stand for all that flame and fuel give off, to light surfaces with."""

from enum import IntEnum
from typing import Any

import numpy as np

from vitriol.core.kernels import Static, Vec, func, qd
from vitriol.render.heap import triple, unit


class Fire(IntEnum):
    """The layout of a light."""

    CENTRE = 0
    RADIUS = 3
    INTENSITY = 4  # Radiance times area, in view units.
    SIZE = 7


def fire_table(sparks: np.ndarray, halvings: int) -> np.ndarray:
    """Return up to 2 ** `halvings` lights for (n, 6) places and intensities.

    Each keeps its part's power, centre and spread. The cuts move smoothly with the fire, so the light flickers only
    as the fire does.
    """
    sparks = sparks[sparks[:, 3:].sum(1) > 1e-20].astype(np.float64)
    parts = [sparks] if len(sparks) else []
    for _ in range(halvings):
        parts = [half for part in parts for half in _halves(part) if len(half)]
    rows = []
    for part in parts:
        centre, spread = _moments(part)
        rows.append([*centre, np.sqrt(np.trace(spread)) + 1e-3, *part[:, 3:].sum(0)])
    return np.array(rows, np.float32).reshape(-1, Fire.SIZE)


def _moments(sparks: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    weights = sparks[:, 3:].sum(1) / sparks[:, 3:].sum()
    centre = np.einsum("n,ni->i", weights, sparks[:, :3])
    apart = sparks[:, :3] - centre
    return centre, np.einsum("ni,nj->ij", apart * weights[:, None], apart)


def _halves(sparks: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    centre, spread = _moments(sparks)
    # This leans toward the longest axis, but does not jump as that does when two are nearly equal.
    across = spread @ spread @ [0.53, 0.71, 0.46]
    beyond = np.einsum("ni,i->n", sparks[:, :3] - centre, across) > 0
    return sparks[beyond], sparks[~beyond]


@func
def fire_from(fires: Static, n: int, point: Vec) -> Any:
    """Return a light as a lamp seen from a point: its direction, the sine of half its angle, and its colour."""
    toward = triple(fires, n * Fire.SIZE + Fire.CENTRE) - point
    square, size = toward.norm_sqr(), fires[n * Fire.SIZE + Fire.RADIUS] ** 2
    falloff = 0.31830989 * qd.rsqrt(square * square + size * size)  # The inverse square, levelling off inside it.
    return unit(toward), qd.sqrt(size / (size + square)), triple(fires, n * Fire.SIZE + Fire.INTENSITY) * falloff
