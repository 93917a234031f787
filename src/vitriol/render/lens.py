"""The camera as kernels see it."""

from enum import IntEnum
from typing import Any

from vitriol.core.compute.kernels import Static, Vec, func, qd
from vitriol.core.maths import triple
from vitriol.numerics.simd.vectors import unit


class Lens(IntEnum):
    """The layout of the camera's table."""

    RIGHT = 0
    UP = 3
    BACK = 6  # Also its position, in view units.
    PIXEL = 9  # A pixel's side at a distance of 1.
    CENTRE = 10  # Where its axis meets the picture, in pixels from the top left corner.
    MIDDLE = 12  # Of the picture.
    SIZE = 14


@func
def ray_through(lens: Static, x: float, y: float) -> Vec:
    """Return the direction of a place in the picture, in pixels from its top left corner."""
    across = triple(lens, Lens.RIGHT) * (x - lens[Lens.CENTRE]) - triple(lens, Lens.UP) * (y - lens[Lens.CENTRE + 1])
    return unit(across * lens[Lens.PIXEL] - triple(lens, Lens.BACK))


@func
def pixel_of(lens: Static, point: Vec) -> Any:
    """Return where in the picture a point lies."""
    scale = 1.0 / (qd.max(1.0 - point.dot(triple(lens, Lens.BACK)), 1e-3) * lens[Lens.PIXEL])
    x, y = point.dot(triple(lens, Lens.RIGHT)) * scale, point.dot(triple(lens, Lens.UP)) * scale
    return lens[Lens.CENTRE] + x, lens[Lens.CENTRE + 1] - y


@func
def streak_of(lens: Static, drift: Static, point: Vec, velocity: Vec, seconds: float) -> Any:
    """Return where in the picture a point lies as a shutter opens, and as it closes. `drift` is a `Shutter`'s."""
    apparent = qd.Vector([triple(drift, 4 * row).dot(point) + drift[4 * row + 3] for row in qd.static(range(3))])
    half = (velocity + apparent) * (0.5 * seconds)
    x0, y0 = pixel_of(lens, point - half)
    x1, y1 = pixel_of(lens, point + half)
    return qd.Vector([x0, y0]), qd.Vector([x1, y1])
