"""A few round lights that stand for all that flame and fuel give off, to light surfaces with."""

import dataclasses
from collections.abc import Sequence
from enum import IntEnum
from typing import Any

import numpy as np

from vitriol.core.compute.kernels import Buffer, Static, Vec, func, qd
from vitriol.core.maths import triple
from vitriol.numerics.simd.vectors import unit
from vitriol.render.scene import SceneView
from vitriol.render.volumes.escape import harmonics

_SLANTS = np.array([[1, 1, 1], [-1, 1, 1], [1, 1, -1], [-1, 1, -1]])


class FireLight(IntEnum):
    """The layout of a light."""

    CENTRE = 0
    RADIUS = 3
    INTENSITY = 4  # Radiance times area, in view units.
    LOBE = 7  # The ways in which smoke lets it out: the mean of `harmonics` over the light that leaves.
    SIZE = 15


def with_firelight(scene: SceneView, emitters: Sequence[np.ndarray], halvings: int) -> SceneView:
    """Return a scene that has the lights of `fire_table`."""
    table = fire_table(np.concatenate([_padded(each) for each in emitters]), halvings)
    fires = Buffer(table.ravel())
    return dataclasses.replace(scene, firelight=fires.constant, fires=len(table), sources=scene.sources + len(table))


def fire_table(emitters: np.ndarray, halvings: int) -> np.ndarray:
    """Return up to 2 ** `halvings` lights for (n, 6) places and intensities, which a `LOBE` may follow.

    Each keeps its part's power, centre and spread. The cuts move smoothly with the fire, so the light flickers only
    as the fire does.
    """
    emitters = _padded(emitters[emitters[:, 3:6].sum(1) > 1e-20]).astype(np.float64)
    parts = [emitters] if len(emitters) else []
    for level in range(halvings):
        parts = [half for part in parts for half in _halves(part, _SLANTS[level % len(_SLANTS)]) if len(half)]
    rows = []
    for part in parts:
        centre, spread = _moments(part)
        lobe = np.average(part[:, 6:], 0, part[:, 3:6].sum(1))
        rows.append([*centre, np.sqrt(np.trace(spread)) + 1e-3, *part[:, 3:6].sum(0), *lobe])
    return np.array(rows, np.float32).reshape(-1, FireLight.SIZE)


def _padded(emitters: np.ndarray) -> np.ndarray:
    return np.pad(emitters, ((0, 0), (0, 14 - emitters.shape[1])))


def _moments(emitters: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    weights = emitters[:, 3:6].sum(1) / emitters[:, 3:6].sum()
    centre = np.einsum("n,ni->i", weights, emitters[:, :3])
    apart = emitters[:, :3] - centre
    return centre, np.einsum("ni,nj->ij", apart * weights[:, None], apart)


def _halves(emitters: np.ndarray, slant: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    centre, spread = _moments(emitters)
    # This leans toward the longest axis, but does not jump as that does when two are nearly equal.
    across = spread @ slant
    beyond = np.einsum("ni,i->n", emitters[:, :3] - centre, across) > 0
    return emitters[beyond], emitters[~beyond]


@func
def fire_from(fires: Static, n: int, point: Vec) -> Any:
    """Return a light as a lamp seen from a point: its direction, the sine of half its angle, and its colour."""
    toward = triple(fires, n * FireLight.SIZE + FireLight.CENTRE) - point
    square, size = toward.norm_sqr(), fires[n * FireLight.SIZE + FireLight.RADIUS] ** 2
    falloff = 0.31830989 * qd.rsqrt(square * square + size * size)  # The inverse square, levelling off inside it.
    colour = triple(fires, n * FireLight.SIZE + FireLight.INTENSITY) * falloff
    return unit(toward), qd.sqrt(size / (size + square)), colour


@func
def through_smoke(scene: SceneView, n: int, point: Vec) -> float:
    """Return the factor by which smoke changes a light on its way to a point.

    A light's power is already what escapes the smoke, so smoke steers that power and does not take from it again.
    """
    fire = n * FireLight.SIZE
    toward, gain = harmonics(unit(point - triple(scene.firelight, fire + FireLight.CENTRE))), 1.0
    for k in qd.static(range(8)):
        gain += toward[k] * scene.firelight[fire + FireLight.LOBE + k]
    return qd.max(gain, 0.0)
